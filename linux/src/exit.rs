//! The end of threads and processes, and how a parent learns what becomes of its children.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;

use crate::abi::generic::*;
use crate::address_space::AddressSpace;
use crate::call::Call;
use crate::kernel::{End, Kernel};
use crate::process::{Change, FIRST_PID, ORPHANAGE};
use crate::signal::{Info, Signal, Source, Target};

impl Call<'_> {
    /// Ends the caller alone. Its process ends with its last thread, and with the status that its first gave.
    pub fn exit_thread(&mut self, status: u8) {
        let is_leader = self.thread().tid == self.thread().pid;
        let process = self.process();
        if is_leader {
            process.leader_status = Some(status);
        }
        match process.threads.len() {
            1 => {
                let status = process.leader_status.unwrap_or(status);
                self.exit_process(End::Exited(status));
            }
            _ => self.remove_thread(),
        }
    }

    pub fn exit_process(&mut self, end: End) {
        let pid = self.process().pid;
        if pid == FIRST_PID {
            self.machine.announce_end(Some(self.caller), &end);
        }
        self.remove_other_threads();
        self.release_futexes();
        self.replace_memory();
        self.process().descriptors = Rc::default();
        self.remove_thread();
        self.kernel.remove_timers(pid, |_| true);
        self.kernel.orphan_children(pid);
        let change = match end {
            End::Exited(status) => Change::Exited(status),
            End::Signaled { signal, .. } => Change::Killed(Signal(signal as u32)),
            End::Halted { .. } => Change::Killed(Signal(SIGKILL)),
        };
        if pid == FIRST_PID {
            self.kernel.end = Some(end);
        }
        self.kernel.tell_parent(pid, change);
    }

    pub fn remove_other_threads(&mut self) {
        for thread in
            self.process().threads.clone().into_iter().filter(|&thread| thread != self.caller).collect::<Vec<_>>()
        {
            Call::new(self.kernel, self.machine, thread).remove_thread();
        }
    }

    fn remove_thread(&mut self) {
        self.leave_call();
        self.release_futexes();
        self.release_vfork_parent();
        self.kernel.scheduler.withdraw(self.caller);
        self.kernel.tasks.remove_thread(self.caller);
        self.machine.end_thread(self.caller);
    }

    pub fn release_vfork_parent(&mut self) {
        if let Some(parent) = self.thread().vfork_parent.take().filter(|&id| self.kernel.tasks.get(id).is_some()) {
            self.kernel.tasks.thread(parent).awaits_vfork = false;
            self.kernel.woken.borrow_mut().push_back(parent);
        }
    }

    /// Gives the caller's process an empty address space, and frees the old one unless another process has it too.
    pub fn replace_memory(&mut self) {
        let empty = AddressSpace::new(self.machine.memory().create_space(), self.abi);
        if let Some(old) = Rc::into_inner(mem::replace(&mut self.process().memory, Rc::new(RefCell::new(empty)))) {
            old.into_inner().clear(self.machine.memory());
        }
    }
}

impl Kernel {
    fn orphan_children(&mut self, pid: u32) {
        for pid in mem::take(&mut self.tasks.process(pid).children) {
            let child = self.tasks.process(pid);
            child.parent = ORPHANAGE;
            if child.has_ended() {
                self.tasks.remove_process(pid);
            } else if let Some(signal) = child.orphan_signal {
                let cause = "its parent ended".into();
                self.send(Target::Process(pid), Info { signal, code: SI_KERNEL, source: Source::Kernel, cause });
            }
        }
    }

    /// Keeps a change for `wait` to report. A process that has ended vanishes if nobody will wait for it.
    pub(crate) fn tell_parent(&mut self, pid: u32, change: Change) {
        let child = self.tasks.process(pid);
        child.change = Some(change);
        let (parent_pid, has_ended, exit_signal) = (child.parent, child.has_ended(), child.exit_signal);
        let parent = self.tasks.get_process(parent_pid);
        let is_disowned = parent.is_none_or(|parent| parent.actions.disowns_children());
        if let Some(parent) = parent {
            parent.child_changed.wake();
            let hears_of_stops = !parent.actions.get(Signal(SIGCHLD)).has(SA_NOCLDSTOP);
            if let Some(signal) = if has_ended { exit_signal } else { hears_of_stops.then_some(Signal(SIGCHLD)) } {
                self.send(Target::Process(parent_pid), Info { signal, ..self.child_info(pid, change) });
            }
        }
        if has_ended && is_disowned {
            self.tasks.remove_process(pid);
        }
    }

    /// A change as `SIGCHLD` and `waitid` describe it.
    pub(crate) fn child_info(&self, pid: u32, change: Change) -> Info {
        let number = |signal: Signal| self.abi.constants.signals.to_guest(signal.0);
        let (code, status) = match change {
            Change::Exited(status) => (CLD_EXITED, status.into()),
            Change::Killed(signal) => (CLD_KILLED, number(signal)),
            Change::Stopped(signal) => (CLD_STOPPED, number(signal)),
            Change::Continued => (CLD_CONTINUED, number(Signal(SIGCONT))),
        };
        let source = Source::Process { pid, value: status.into() };
        Info { signal: Signal(SIGCHLD), code, source, cause: "a child ended".into() }
    }
}
