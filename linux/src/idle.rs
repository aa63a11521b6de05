//! What happens while no thread can run: time passes, input comes, or the run ends.

use std::time::Duration;

use pwb_emu::Machine;

use crate::abi::generic::SIGKILL;
use crate::call::{Call, Failure, Reply};
use crate::file::Console;
use crate::kernel::{End, Kernel};
use crate::process::Thread;
use crate::signal::Signal;
use crate::syscalls;

/// How long the processes that outlive the first may sleep in all. A daemon would otherwise never let the run end.
pub const GRACE: Duration = Duration::from_secs(10);

impl Kernel {
    /// Passes the time until a blocked call may get further. That takes no time on the host unless it waits for input.
    pub(crate) fn idle(&mut self, machine: &mut Machine) -> Reply<()> {
        let timeout = self.alarms.next_while_idle().map(|time| time.saturating_sub(machine.now()));
        if let Some(end) = self.end.take_if(|_| timeout.is_none_or(|timeout| timeout > self.grace)) {
            self.report_survivors();
            return Err(Failure::Ended(end));
        }
        if self.end.is_some() {
            self.grace -= timeout.unwrap_or_default();
        } else if self.wait_for_input(machine, timeout.unwrap_or(Duration::MAX))? {
            return Ok(());
        }
        let Some(timeout) = timeout else { return Err(Failure::Ended(self.deadlock(machine))) };
        machine.idle(timeout);
        self.ring_alarms(machine);
        machine.halted().map_or(Ok(()), |halt| Err(Failure::Halted(halt)))
    }

    /// Whether some thread waits for standard input, and that has come within `timeout` of real time.
    pub(crate) fn wait_for_input(&mut self, machine: &mut Machine, timeout: Duration) -> Reply<bool> {
        let caller = self.last_thread;
        let has_come =
            self.input.is_watched() && Console::wait_for_input(&mut Call::new(self, machine, caller), timeout)?;
        if has_come {
            self.input.wake();
        }
        Ok(has_come)
    }

    fn report_survivors(&mut self) {
        let first_threads = self.tasks.processes().filter_map(|process| self.tasks.get(*process.threads.first()?));
        for name in Vec::from_iter(first_threads.map(Thread::printable_name)) {
            self.notices.give(format!("the child process {name} was still waiting when the run ended"));
        }
    }

    /// Says where every thread is. Those that are in the same place share one stack.
    fn deadlock(&mut self, machine: &mut Machine) -> End {
        let mut stacks: Vec<(String, Vec<String>)> = Vec::new();
        for thread in Vec::from_iter(self.tasks.thread_ids()) {
            let mut call = Call::new(self, machine, thread);
            let state = match (call.process().is_stopped, call.thread().awaits_vfork) {
                (true, _) => "stopped".into(),
                (_, true) => "in vfork".into(),
                _ => format!("in {}", syscalls::name_of(&mut call)),
            };
            let (tid, pid, name) = (call.thread().tid, call.thread().pid, call.thread().printable_name());
            let stack = format!("of process {pid} ({name}), {state}\n{}", machine.backtrace(thread));
            match stacks.iter_mut().find(|(known, _)| *known == stack) {
                Some((_, tids)) => tids.push(tid.to_string()),
                None => stacks.push((stack, vec![tid.to_string()])),
            }
        }
        let mut message =
            format!("{} (a deadlock: every thread waits for something that can never happen)", Signal(SIGKILL));
        for (stack, tids) in stacks {
            message += &format!("\n{} {} {stack}", if tids.len() == 1 { "thread" } else { "threads" }, tids.join(", "));
        }
        End::Signaled { signal: SIGKILL as i32, message }
    }
}
