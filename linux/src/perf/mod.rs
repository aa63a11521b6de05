//! `perf_event_open`, for counting. It is written over the description of its counters that a core supplies.
//!
//! An [`Event`] is what a descriptor stands for. It has a member in the [`Context`] of the thread that it was opened
//! for, and of each thread that inherited it; a read adds them up. A member follows its own thread's totals in the
//! model, so nothing has to be done when threads are switched or end.

mod attributes;
mod context;
mod event;

use std::collections::BTreeMap;
use std::rc::Rc;

use pwb_counters::ThreadId;
use pwb_emu::Machine;
use rustix::io::Errno;

use self::attributes::{Attributes, EXCLUSIVE, PINNED, refuse};
use self::context::{Context, Group, Member};
use self::event::Event;
pub use self::event::ioctl;
use crate::abi::generic::O_RDWR;
use crate::call::{Call, Fd, Pointer, Reply, require};
use crate::file::OpenFile;
use crate::syscalls::install;

/// All perf events of a run.
#[derive(Default)]
pub struct Perf {
    contexts: BTreeMap<ThreadId, Context>,
    opened: u64,
}

impl Perf {
    /// Answers the alarm that ends a turn on the counters.
    pub fn end_turn(&mut self, machine: &mut Machine, thread: ThreadId) {
        self.change(machine, thread, Context::rotate);
    }

    /// Passes events on to a new thread, before it runs.
    pub fn inherit(&mut self, machine: &mut Machine, parent: ThreadId, child: ThreadId, is_same_process: bool) {
        let inherited = self.contexts.get(&parent).map(|context| context.inherited_by(child, is_same_process));
        if let Some(inherited) = inherited.filter(|context| !context.groups.is_empty()) {
            self.contexts.insert(child, inherited);
            self.change(machine, child, |_| {});
        }
    }

    /// Acts on a thread's successful `execve`, before the new program runs.
    pub fn exec(&mut self, machine: &mut Machine, thread: ThreadId) {
        self.change(machine, thread, Context::exec);
    }

    /// Enables or disables every event that a thread has opened.
    pub fn switch_all(&mut self, machine: &mut Machine, owner: ThreadId, is_enabled: bool) {
        let is_owned = |member: &&mut Member| member.event().is_some_and(|event| event.owner == owner);
        self.change_all(machine, |context, _| {
            context.members().filter(is_owned).for_each(|member| member.set_enabled(is_enabled));
        });
    }

    fn change(&mut self, machine: &mut Machine, thread: ThreadId, change: impl FnOnce(&mut Context)) {
        if let Some(context) = self.contexts.get_mut(&thread) {
            change(context);
            schedule(context, machine, thread);
        }
    }

    fn change_all(&mut self, machine: &mut Machine, mut change: impl FnMut(&mut Context, &mut Machine)) {
        for (&thread, context) in &mut self.contexts {
            change(context, machine);
            schedule(context, machine, thread);
        }
        self.contexts.retain(|_, context| !context.groups.is_empty());
    }
}

/// A turn that has begun goes on, or a guest that switches its events often would keep the first of them for good.
fn schedule(context: &mut Context, machine: &mut Machine, thread: ThreadId) {
    if context.schedule(machine) {
        let turn = machine.pmu().rotation;
        machine.alarm(thread).get_or_insert(turn);
    }
}

pub fn open(call: &mut Call, attributes: Pointer, pid: i32, cpu: i32, leader: Fd, flags: u64) -> Reply {
    const NO_GROUP: u64 = 1;
    const CLOSE_ON_EXEC: u64 = 8;
    require(flags & !(NO_GROUP | CLOSE_ON_EXEC) == 0, Errno::INVAL)?;
    let attributes = Attributes::read(call, attributes)?;
    let thread = target(call, pid, cpu)?;
    let leader = (leader.0 != -1 && flags & NO_GROUP == 0).then(|| call.file(leader)).transpose()?;
    let leader = leader.as_ref().map(|file| file.downcast::<Event>().ok_or(Errno::BADF)).transpose()?;
    install(call, 0, flags & CLOSE_ON_EXEC != 0, |call| {
        let perf = &mut call.kernel.perf;
        let event = Rc::new(Event { id: perf.opened + 1, attributes, thread, owner: call.caller });
        let context = perf.contexts.entry(thread).or_insert_with(|| Context::new(thread));
        context.forget_closed();
        match leader {
            None => context.groups.push(Group(vec![Member::new(&event)])),
            Some(leader) => {
                require(!attributes.has(PINNED | EXCLUSIVE), Errno::INVAL)?;
                let group = context.groups.iter_mut().find(|group| group.0[0].is(leader) && leader.thread == thread);
                let group = group.ok_or(Errno::INVAL)?;
                if !group.has_room_for(&attributes) {
                    return refuse(call, Errno::INVAL, "the group's events do not fit the counters; see `pwb events`");
                }
                group.0.push(Member::new(&event));
            }
        }
        perf.opened += 1;
        perf.change(call.machine, thread, |_| {});
        Ok(OpenFile::new(event, O_RDWR))
    })
}

/// The thread that is to be counted.
fn target(call: &mut Call, pid: i32, cpu: i32) -> Reply<ThreadId> {
    let cpus = call.kernel.scheduler.cpus() as i32;
    require((-1..cpus).contains(&cpu) && (pid, cpu) != (-1, -1), Errno::INVAL)?;
    match pid {
        _ if pid == -1 || (cpu != -1 && cpus > 1) => refuse(call, Errno::ACCESS, "it counts threads, and not a CPU"),
        0 => Ok(call.caller),
        tid => Ok(call.kernel.tasks.thread_named(tid).ok_or(Errno::SRCH)?),
    }
}
