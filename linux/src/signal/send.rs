//! Sending a signal to a thread or a process.

use pwb_counters::ThreadId;

use super::{Info, STOPPING, Signal, SignalSet, Source};
use crate::abi::generic::*;
use crate::call::Call;
use crate::kernel::Kernel;
use crate::process::Change;
use crate::timer::TimerId;

/// Where a signal goes.
#[derive(Clone, Copy)]
pub enum Target {
    Thread(ThreadId),
    /// Whichever of its threads does not block the signal.
    Process(u32),
}

impl Kernel {
    /// The thread that gets it acts on it before any guest code runs again. Returns false if the queue is full.
    pub(crate) fn send(&mut self, target: Target, info: Info) -> bool {
        let (signal, tasks) = (info.signal, &self.tasks);
        let pid = match target {
            Target::Thread(thread) => tasks.get(thread).map(|thread| thread.pid),
            Target::Process(pid) => Some(pid),
        };
        let Some(process) = pid.and_then(|pid| tasks.get_process(pid)).filter(|process| !process.has_ended()) else {
            return true;
        };
        let is_open = |&id: &ThreadId| tasks.get(id).is_some_and(|thread| thread.signals.blocked & signal.bit() == 0);
        let taker = match target {
            Target::Thread(thread) => Some(thread).filter(is_open),
            Target::Process(_) => {
                // A profiler's timer is meant for the thread that is using the time.
                let is_timer = matches!(info.source, Source::Timer { id, .. } if id != TimerId::REAL);
                let running = self.scheduler.running().filter(|id| is_timer && process.threads.contains(id));
                running.chain(process.threads.iter().copied()).find(is_open)
            }
        };
        let (pid, is_ignored) = (process.pid, process.actions.ignores(signal));
        if signal.0 == SIGCONT {
            self.discard_signals(pid, STOPPING);
            self.resume(pid);
        } else if signal.bit() & STOPPING != 0 {
            self.discard_signals(pid, Signal(SIGCONT).bit());
        }
        if is_ignored && taker.is_some() {
            return true;
        }
        self.tasks.process(pid).signal_sent.wake();
        self.woken.borrow_mut().extend(taker);
        match target {
            Target::Thread(thread) => self.tasks.thread(thread).signals.pending.add(info),
            Target::Process(pid) => self.tasks.process(pid).pending.add(info),
        }
    }

    pub(crate) fn discard_signals(&mut self, pid: u32, signals: SignalSet) {
        self.tasks.process(pid).pending.discard(signals);
        for thread in self.tasks.process(pid).threads.clone() {
            self.tasks.thread(thread).signals.pending.discard(signals);
        }
    }

    pub(super) fn suspend(&mut self, pid: u32, signal: Signal) {
        let process = self.tasks.process(pid);
        process.is_stopped = true;
        process.threads.iter().for_each(|&thread| self.scheduler.withdraw(thread));
        self.tell_parent(pid, Change::Stopped(signal));
    }

    fn resume(&mut self, pid: u32) {
        let process = self.tasks.process(pid);
        if std::mem::take(&mut process.is_stopped) {
            self.woken.borrow_mut().extend(&process.threads);
            self.tell_parent(pid, Change::Continued);
        }
    }
}

impl Call<'_> {
    /// Sends a signal to the caller. It takes effect when the call returns, or when the caller stops blocking it.
    pub fn raise(&mut self, signal: Signal, cause: &'static str) {
        let source = Source::Process { pid: self.process().pid, value: 0 };
        self.kernel.send(Target::Thread(self.caller), Info { signal, code: SI_USER, source, cause: cause.into() });
    }
}
