//! The ids of processes, users and groups.

use pwb_counters::ThreadId;
use rustix::io::Errno;

use crate::call::{Call, Pointer, Reply, require};
use crate::process::{Process, USER};

impl Call<'_> {
    /// The thread with this id, or for 0 the caller.
    pub(super) fn named_thread(&self, tid: i32) -> Reply<ThreadId> {
        Ok(if tid == 0 { self.caller } else { self.kernel.tasks.thread_named(tid).ok_or(Errno::SRCH)? })
    }

    /// The process with this id, or for 0 the caller's.
    pub(super) fn named_process(&mut self, pid: i32) -> Reply<&mut Process> {
        Ok(self.kernel.tasks.named(self.caller, pid).ok_or(Errno::SRCH)?)
    }
}

pub fn getpid(call: &mut Call) -> Reply {
    Ok(call.process().pid.into())
}

pub fn getppid(call: &mut Call) -> Reply {
    Ok(call.process().parent.into())
}

pub fn gettid(call: &mut Call) -> Reply {
    Ok(call.thread().tid.into())
}

pub fn getpgid(call: &mut Call, pid: i32) -> Reply {
    Ok(call.named_process(pid)?.group.into())
}

pub fn getsid(call: &mut Call, pid: i32) -> Reply {
    Ok(call.named_process(pid)?.session.into())
}

pub fn setpgid(call: &mut Call, pid: i32, group: i32) -> Reply {
    require(group >= 0, Errno::INVAL)?;
    let (own, session) = (call.process().pid, call.process().session);
    let exists =
        call.kernel.tasks.processes().any(|process| (process.group, process.session) == (group as u32, session));
    let process = call.named_process(pid)?;
    require(process.pid == own || process.parent == own, Errno::SRCH)?;
    require(process.session == session, Errno::PERM)?;
    let group = if group == 0 { process.pid } else { group as u32 };
    require(process.session != process.pid && (exists || group == process.pid), Errno::PERM)?;
    process.group = group;
    Ok(0)
}

pub fn setsid(call: &mut Call) -> Reply {
    let process = call.process();
    require(process.group != process.pid, Errno::PERM)?;
    (process.group, process.session) = (process.pid, process.pid);
    Ok(process.pid.into())
}

/// Every call that sets user or group ids, none of which can change them.
pub fn set_ids(_: &mut Call, first: u32, second: u32, third: u32) -> Reply {
    require([first, second, third].iter().all(|id| [USER, u32::MAX].contains(id)), Errno::PERM)?;
    Ok(0)
}

pub fn get_ids(call: &mut Call, real: Pointer, effective: Pointer, saved: Pointer) -> Reply {
    [real, effective, saved].into_iter().try_for_each(|to| call.write_integers(to, 4, &[USER.into()]))?;
    Ok(0)
}

pub fn getgroups(call: &mut Call, size: i32, to: Pointer) -> Reply {
    require(size >= 0, Errno::INVAL)?;
    if size > 0 {
        call.write_integers(to, 4, &[USER.into()])?;
    }
    Ok(1)
}
