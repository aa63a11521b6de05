//! Waiting for children.

use rustix::io::Errno;

use super::time::write_usage;
use crate::call::{Call, Pointer, Reply, require};
use crate::process::{Change, Process};

const NO_HANG: u32 = 1;
const STOPPED: u32 = 2;
const EXITED: u32 = 4;
const CONTINUED: u32 = 8;
const NO_WAIT: u32 = 0x100_0000;
/// `__WNOTHREAD`, `__WALL` and `__WCLONE`. Every child can be waited for, whatever these say.
const KINDS_OF_CHILD: u32 = 0xe000_0000;

#[derive(Clone, Copy)]
enum Choice {
    Any,
    Process(u32),
    Group(u32),
}

/// The first chosen child that has something to report, or `None` if the caller will not wait for one.
fn next_change(call: &mut Call, choice: Choice, options: u32, usage: Pointer) -> Reply<Option<(u32, Change)>> {
    let (own, tasks) = (call.process().pid, &call.kernel.tasks);
    let is_chosen = |child: &&Process| match choice {
        Choice::Any => true,
        Choice::Process(pid) => child.pid == pid,
        Choice::Group(group) => child.group == group,
    };
    let is_wanted = |change: &Change| match change {
        Change::Exited(_) | Change::Killed(_) => options & EXITED != 0,
        Change::Stopped(_) => options & STOPPED != 0,
        Change::Continued => options & CONTINUED != 0,
    };
    let children = tasks.get_process(own).into_iter().flat_map(|process| &process.children);
    let mut chosen = children.filter_map(|&pid| tasks.get_process(pid)).filter(is_chosen).peekable();
    require(chosen.peek().is_some(), Errno::CHILD)?;
    let found = chosen.find_map(|child| Some((child.pid, child.change.filter(is_wanted)?)));
    let Some((pid, change)) = found else {
        let queue = call.process().child_changed.clone();
        return if options & NO_HANG != 0 { Ok(None) } else { Err(call.block_on(&queue)) };
    };
    if let Some(usage) = usage.given() {
        let child = call.kernel.tasks.process(pid);
        let time = child.cpu_time(call.machine) + child.children_usage.total(call.machine);
        write_usage(call, usage, time)?;
    }
    if options & NO_WAIT == 0 {
        let child = call.kernel.tasks.process(pid);
        child.change = None;
        if child.has_ended() {
            let child = call.kernel.tasks.remove_process(pid);
            [child.usage, child.children_usage].into_iter().for_each(|usage| call.process().children_usage.add(usage));
        }
    }
    Ok(Some((pid, change)))
}

pub fn wait4(call: &mut Call, pid: i32, to: Pointer, options: u32, usage: Pointer) -> Reply {
    require(options & !(NO_HANG | STOPPED | CONTINUED | KINDS_OF_CHILD) == 0, Errno::INVAL)?;
    let choice = match pid {
        -1 => Choice::Any,
        0 => Choice::Group(call.process().group),
        1.. => Choice::Process(pid as u32),
        _ => Choice::Group(pid.unsigned_abs()),
    };
    let Some((pid, change)) = next_change(call, choice, options | EXITED, usage)? else { return Ok(0) };
    let signals = call.abi.constants.signals;
    let status = match change {
        Change::Exited(status) => u32::from(status) << 8,
        Change::Killed(signal) => signals.to_guest(signal.0),
        Change::Stopped(signal) => signals.to_guest(signal.0) << 8 | 0x7f,
        Change::Continued => 0xffff,
    };
    to.given().map(|to| call.write_integers(to, 4, &[status.into()])).transpose()?;
    Ok(pid.into())
}

pub fn waitid(call: &mut Call, kind: u32, id: u32, to: Pointer, options: u32, usage: Pointer) -> Reply {
    const CHANGES: u32 = STOPPED | EXITED | CONTINUED;
    require(options & !(CHANGES | NO_HANG | NO_WAIT | KINDS_OF_CHILD) == 0 && options & CHANGES != 0, Errno::INVAL)?;
    let choice = match kind {
        0 => Choice::Any,
        1 => Choice::Process(id),
        2 => Choice::Group(if id == 0 { call.process().group } else { id }),
        _ => return Err(Errno::INVAL.into()),
    };
    let info = match next_change(call, choice, options, usage)? {
        Some((pid, change)) => call.encode_info(&call.kernel.child_info(pid, change)),
        // Up to the end of `si_status`.
        None => vec![0; call.abi.signals.info_header.size() + 12],
    };
    to.given().map(|to| call.write_bytes(to, &info)).transpose()?;
    Ok(0)
}
