//! Sending signals, choosing what they do, and waiting for them.

use rustix::io::Errno;

use super::Width;
use crate::abi::Field;
use crate::abi::generic::*;
use crate::call::{Call, Failure, Pointer, Reply, require};
use crate::process::Process;
use crate::signal::{Action, Frame, Info, Source, Target, UNSTOPPABLE};

impl Call<'_> {
    /// Blocks the set at `from`, if there is one, in place of the usual signals until the call is over.
    pub(super) fn read_mask_for_call(&mut self, from: Pointer, size: u64) -> Reply<()> {
        let Some(from) = from.given() else { return Ok(()) };
        self.require_set_size(size)?;
        let mask = self.read_signal_set(from)?;
        self.mask_during_call(mask & !UNSTOPPABLE);
        Ok(())
    }
}

pub fn sigaction(call: &mut Call, number: u32, new: Pointer, old: Pointer, set_size: u64) -> Reply {
    call.require_set_size(set_size)?;
    let (signal, layout, flags) = (call.signal(number)?, call.abi.structures.sigaction, call.abi.signals.action_flags);
    let (pid, actions) = (call.process().pid, call.process().actions.clone());
    let (before, was_ignored) = (actions.get(signal), actions.ignores(signal));
    if let Some(new) = new.given() {
        require(signal.bit() & UNSTOPPABLE == 0, Errno::INVAL)?;
        let (record, mask) = (call.read_structure(new, layout)?, call.read_signal_set(new.offset(layout.size()))?);
        let [handler, restorer] = [Field::Handler, Field::Restorer].map(|field| record.unsigned(field));
        let flags = flags.flags_to_generic(record.unsigned(Field::Flags) as u32);
        actions.set(signal, Action { handler, flags, restorer, mask: mask & !UNSTOPPABLE });
        if actions.ignores(signal) {
            call.kernel.discard_signals(pid, signal.bit());
        } else if was_ignored {
            call.repeat_timers_for(signal);
        }
    }
    if let Some(old) = old.given() {
        call.write_structure(old, layout, |field| match field {
            Field::Handler => before.handler,
            Field::Flags => flags.flags_to_guest(before.flags).into(),
            _ => before.restorer,
        })?;
        call.write_signal_set(old.offset(layout.size()), before.mask)?;
    }
    Ok(0)
}

pub fn sigprocmask(call: &mut Call, operation: u32, new: Pointer, old: Pointer, set_size: u64) -> Reply {
    call.require_set_size(set_size)?;
    let before = call.thread().signals.blocked;
    if let Some(new) = new.given() {
        let set = call.read_signal_set(new)? & !UNSTOPPABLE;
        call.thread().signals.blocked = match call.abi.constants.mask_operations.to_generic(operation) {
            Some(SIG_BLOCK) => before | set,
            Some(SIG_UNBLOCK) => before & !set,
            Some(SIG_SETMASK) => set,
            _ => return Err(Errno::INVAL.into()),
        };
    }
    old.given().map(|old| call.write_signal_set(old, before)).transpose()?;
    Ok(0)
}

pub fn sigpending(call: &mut Call, to: Pointer, set_size: u64) -> Reply {
    call.require_set_size(set_size)?;
    let pending = call.pending_signals();
    call.write_signal_set(to, pending)?;
    Ok(0)
}

pub fn sigaltstack(call: &mut Call, new: Pointer, old: Pointer) -> Reply {
    let before = call.encode_signal_stack();
    new.given().map(|new| call.read_signal_stack(new)).transpose()?;
    old.given().map(|old| call.write_bytes(old, &before)).transpose()?;
    Ok(0)
}

pub fn sigsuspend(call: &mut Call, mask: Pointer, set_size: u64) -> Reply {
    call.read_mask_for_call(mask.given().ok_or(Errno::FAULT)?, set_size)?;
    call.wait_out(None).map(|()| 0)
}

pub fn sigtimedwait(call: &mut Call, set: Pointer, to: Pointer, time: Pointer, set_size: u64, width: Width) -> Reply {
    call.require_set_size(set_size)?;
    let (wanted, timeout) = (call.read_signal_set(set)? & !UNSTOPPABLE, call.read_timeout(time, width)?);
    let Some(info) = call.take_pending(wanted) else {
        let queue = call.process().signal_sent.clone();
        call.wait_on(&queue);
        call.wait_out(timeout)?;
        return Err(Errno::AGAIN.into());
    };
    to.given().map(|to| call.write_bytes(to, &call.encode_info(&info))).transpose()?;
    Ok(call.abi.constants.signals.to_guest(info.signal.0).into())
}

pub fn sigreturn(call: &mut Call, frame: Frame) -> Reply {
    call.return_from_handler(frame)?;
    Err(Failure::Diverted)
}

/// No process outside the run can be a target.
fn send(call: &mut Call, targets: &[Target], number: u32, (code, value): (i32, u64)) -> Reply {
    let (signal, pid) = (call.optional_signal(number)?, call.process().pid);
    require(!targets.is_empty(), Errno::SRCH)?;
    let Some(signal) = signal else { return Ok(0) };
    for &target in targets {
        let is_own = match target {
            Target::Thread(thread) => call.process().threads.contains(&thread),
            Target::Process(receiver) => receiver == pid,
        };
        let cause = if is_own { "sent by the program itself".into() } else { format!("sent by process {pid}").into() };
        let info = Info { signal, code, source: Source::Process { pid, value }, cause };
        require(call.kernel.send(target, info) || code == SI_USER, Errno::AGAIN)?;
    }
    Ok(0)
}

fn process_named(call: &mut Call, pid: i32) -> Option<Target> {
    Some(Target::Process(call.named_process(pid).ok().filter(|_| pid > 0)?.pid))
}

/// A `pid` of 0 stands for any.
fn thread_named(call: &Call, pid: i32, tid: i32) -> Option<Target> {
    let tasks = &call.kernel.tasks;
    let is_in_process = |&id: &_| pid == 0 || tasks.get(id).is_some_and(|thread| thread.pid == pid as u32);
    tasks.thread_named(tid).filter(is_in_process).map(Target::Thread)
}

pub fn kill(call: &mut Call, pid: i32, number: u32) -> Reply {
    let (own, group) = (call.process().pid, if pid == 0 { call.process().group } else { pid.unsigned_abs() });
    let is_meant = |process: &&Process| if pid == -1 { process.pid != own } else { process.group == group };
    let targets: Vec<_> = match pid {
        1.. => process_named(call, pid).into_iter().collect(),
        _ => call.kernel.tasks.processes().filter(is_meant).map(|process| Target::Process(process.pid)).collect(),
    };
    send(call, &targets, number, (SI_USER, 0))
}

pub fn tgkill(call: &mut Call, pid: i32, tid: i32, number: u32) -> Reply {
    require(pid >= 0 && tid > 0, Errno::INVAL)?;
    send(call, thread_named(call, pid, tid).as_slice(), number, (SI_TKILL, 0))
}

/// A `tid` of 0 stands for the whole process.
pub fn sigqueueinfo(call: &mut Call, pid: i32, tid: i32, number: u32, from: Pointer) -> Reply {
    let (code, value) = call.read_info(from)?;
    require((code < 0 && code != SI_TKILL) || pid as u32 == call.process().pid, Errno::PERM)?;
    let target = if tid == 0 { process_named(call, pid) } else { thread_named(call, pid, tid) };
    send(call, target.as_slice(), number, (code, value))
}
