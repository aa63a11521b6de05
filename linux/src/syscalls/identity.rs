//! The ids of processes, users and groups.

use pwb_counters::ThreadId;
use rustix::io::Errno;

use crate::call::{Call, Pointer, Reply, require};
use crate::process::Process;
use crate::user::Who;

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

/// An id that a guest gives, where -1 means none. So does the -1 of the calls that have 16-bit ids.
pub fn given_id(id: u32) -> Option<u32> {
    (id != u32::MAX && id != u16::MAX.into()).then_some(id)
}

pub fn real_id(call: &mut Call, who: Who) -> Reply {
    Ok(call.process().credentials.ids(who).real().into())
}

pub fn effective_id(call: &mut Call, who: Who) -> Reply {
    Ok(call.process().credentials.ids(who).effective().into())
}

/// `setuid` and `setgid`.
pub fn set_id(call: &mut Call, who: Who, id: u32) -> Reply {
    let others = if call.process().credentials.is_superuser() { id } else { u32::MAX };
    set_ids(call, who, others, given_id(id).ok_or(Errno::INVAL)?, others)
}

/// `setreuid` and `setregid`.
pub fn set_two_ids(call: &mut Call, who: Who, real: u32, effective: u32) -> Reply {
    let old = *call.process().credentials.ids(who);
    let saves = given_id(real).is_some() || given_id(effective).is_some_and(|id| id != old.real());
    set_ids(call, who, real, effective, if saves { given_id(effective).unwrap_or(old.effective()) } else { u32::MAX })
}

pub fn set_ids(call: &mut Call, who: Who, real: u32, effective: u32, saved: u32) -> Reply {
    call.process().credentials.set(who, [real, effective, saved].map(given_id)).map(|()| 0)
}

/// `size` is that of an id.
pub fn get_ids(call: &mut Call, who: Who, real: Pointer, effective: Pointer, saved: Pointer, size: usize) -> Reply {
    let mut pairs = [real, effective, saved].into_iter().zip(call.process().credentials.ids(who).0);
    pairs.try_for_each(|(to, id)| call.write_integers(to, size, &[id.into()])).map(|()| 0)
}

/// A guest is in no group but its own.
pub fn getgroups(call: &mut Call, count: i32, to: Pointer, size: usize) -> Reply {
    require(count >= 0, Errno::INVAL)?;
    if count > 0 {
        let group = effective_id(call, Who::Group)?;
        call.write_integers(to, size, &[group])?;
    }
    Ok(1)
}

pub fn setgroups(call: &mut Call) -> Reply {
    require(call.process().credentials.is_superuser(), Errno::PERM).map(|()| 0)
}
