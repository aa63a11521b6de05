//! The made-up machine, and the limits and scheduling of a process on it.

use pwb_emu::{MEMORY_LIMIT, PAGE_SIZE};
use rustix::io::Errno;

use super::buffers::in_chunks;
use crate::abi::generic::RLIMIT_STACK;
use crate::call::{Call, Pointer, Reply, require};
use crate::process::{Limit, UNLIMITED};

pub fn uname(call: &mut Call, to: Pointer) -> Reply {
    let fields = ["Linux", "pwb", "6.1.0", "#1 SMP", call.abi.platform.machine, "(none)"];
    call.write_bytes(to, fields.map(|field| format!("{field:\0<65}")).concat().as_bytes())?;
    Ok(0)
}

pub fn sysinfo(call: &mut Call, to: Pointer) -> Reply {
    let (word, encoding) = (call.abi.word(), call.abi.encoding());
    let pages = MEMORY_LIMIT.min(call.abi.addresses.end) / PAGE_SIZE;
    let (uptime, processes) = (call.now().as_secs(), call.kernel.tasks.processes().count() as u64);
    let mut bytes = Vec::new();
    [uptime, 0, 0, 0, pages, pages, 0, 0, 0, 0].into_iter().for_each(|value| encoding.push(&mut bytes, word, value));
    encoding.push(&mut bytes, 2, processes);
    bytes.resize(13 * word, 0);
    encoding.push(&mut bytes, 4, PAGE_SIZE);
    bytes.resize(if word == 8 { 112 } else { 64 }, 0);
    call.write_bytes(to, &bytes)?;
    Ok(0)
}

pub fn getrandom(call: &mut Call, to: Pointer, length: u64, flags: u32) -> Reply {
    require(flags < 8, Errno::INVAL)?;
    in_chunks(length, |done, chunk| {
        call.kernel.random.fill(chunk);
        call.write_bytes(to.offset(done as usize), chunk)?;
        Ok(chunk.len())
    })
}

/// Returns the limit as it was.
fn exchange_limit(call: &mut Call, pid: i32, resource: u32, new: Option<Limit>) -> Reply<Limit> {
    let resource = call.abi.constants.resources.to_generic(resource).ok_or(Errno::INVAL)?;
    let process = call.named_process(pid)?;
    let limit = process.limits.get_mut(resource as usize).ok_or(Errno::INVAL)?;
    let Some(new) = new else { return Ok(*limit) };
    require(new.soft <= new.hard, Errno::INVAL)?;
    require(new.hard <= limit.hard, Errno::PERM)?;
    let old = std::mem::replace(limit, new);
    if resource == RLIMIT_STACK {
        process.memory.clone().borrow_mut().grow_stack(call.machine.memory(), new.soft);
    }
    Ok(old)
}

pub fn getrlimit(call: &mut Call, resource: u32, to: Pointer, largest: u64) -> Reply {
    let limit = exchange_limit(call, 0, resource, None)?;
    call.write_words(to, &[limit.soft, limit.hard].map(|value| value.min(call.abi.constants.unlimited).min(largest)))?;
    Ok(0)
}

pub fn setrlimit(call: &mut Call, resource: u32, from: Pointer) -> Reply {
    let words = call.read_integers(from, call.abi.word(), 2)?;
    let widen = |value| if value >= call.abi.constants.unlimited { UNLIMITED } else { value };
    let limit = Limit { soft: widen(words[0]), hard: widen(words[1]) };
    exchange_limit(call, 0, resource, Some(limit))?;
    Ok(0)
}

pub fn prlimit(call: &mut Call, pid: i32, resource: u32, from: Pointer, to: Pointer) -> Reply {
    let new = from.given().map(|from| call.read_integers(from, 8, 2)).transpose()?;
    let old = exchange_limit(call, pid, resource, new.map(|new| Limit { soft: new[0], hard: new[1] }))?;
    to.given().map(|to| call.write_integers(to, 8, &[old.soft, old.hard])).transpose()?;
    Ok(0)
}

pub fn getpriority(call: &mut Call) -> Reply {
    Ok((20 - call.process().niceness) as u64)
}

pub fn setpriority(call: &mut Call, _which: u32, _who: u32, niceness: i32) -> Reply {
    require(niceness >= call.process().niceness, Errno::ACCESS)?;
    call.process().niceness = niceness.min(19);
    Ok(0)
}

pub fn sched_getaffinity(call: &mut Call, tid: i32, size: u32, to: Pointer) -> Reply {
    let (word, cpus) = (call.abi.word() as u32, call.kernel.scheduler.cpus());
    require(size.is_multiple_of(word) && size >= cpus.div_ceil(8), Errno::INVAL)?;
    let affinity = call.kernel.scheduler.affinity(call.named_thread(tid)?);
    let words: Vec<_> = (0..cpus).step_by(8 * word as usize).map(|first| affinity >> first).collect();
    call.write_words(to, &words)?;
    Ok(words.len() as u64 * u64::from(word))
}

pub fn sched_setaffinity(call: &mut Call, tid: i32, size: u32, from: Pointer) -> Reply {
    let (word, thread) = (call.abi.word(), call.named_thread(tid)?);
    let mut bytes = call.read_bytes(from, size.min(8) as usize)?;
    bytes.resize(8, 0);
    let words = bytes.chunks(word).zip((0..).step_by(8 * word));
    let wanted: u64 = words.map(|(bytes, first)| call.abi.encoding().unsigned(bytes) << first).sum();
    let scheduler = &mut call.kernel.scheduler;
    require(wanted & scheduler.all_cpus() != 0, Errno::INVAL)?;
    scheduler.set_affinity(thread, wanted & scheduler.all_cpus());
    Ok(0)
}

pub fn sched_yield(call: &mut Call) -> Reply {
    call.kernel.scheduler.end_turn(call.caller);
    Ok(0)
}

/// Every store is seen by all threads at once, so no barrier has anything to do.
pub fn membarrier(_: &mut Call, command: u32) -> Reply {
    const QUERY: u32 = 0;
    const SUPPORTED: u32 = 0x7f;
    require(command & !SUPPORTED == 0 && command.count_ones() <= 1, Errno::INVAL)?;
    Ok(if command == QUERY { SUPPORTED.into() } else { 0 })
}

/// Every thread has the usual policy, which has one priority.
pub fn sched_getparam(call: &mut Call, _pid: i32, to: Pointer) -> Reply {
    call.write_integers(to, 4, &[0])?;
    Ok(0)
}

pub fn sched_setscheduler(_: &mut Call, _pid: i32, policy: u32) -> Reply {
    require(!is_real_time(policy), Errno::PERM)?;
    Ok(0)
}

/// One end of the range of a policy's priorities, given that end for the real-time policies.
pub fn sched_priority_bound(_: &mut Call, policy: u32, real_time_bound: u64) -> Reply {
    Ok(if is_real_time(policy) { real_time_bound } else { 0 })
}

fn is_real_time(policy: u32) -> bool {
    const SCHED_FIFO: u32 = 1;
    const SCHED_RR: u32 = 2;
    matches!(policy, SCHED_FIFO | SCHED_RR)
}

pub fn getcpu(call: &mut Call, processor: Pointer, node: Pointer) -> Reply {
    let cpu = call.kernel.scheduler.cpu_of(call.caller);
    processor.given().map(|to| call.write_integers(to, 4, &[cpu.into()])).transpose()?;
    node.given().map(|to| call.write_integers(to, 4, &[0])).transpose()?;
    Ok(0)
}
