//! Acting on signals: starting a handler and coming back from it, stopping, and dying.

use pwb_emu::{Cpu, PAGE_SIZE, Protection, Register};
use rustix::io::Errno;

use super::{Action, DEFAULT_HANDLER, Info, STOPPING, Signal, SignalSet, SignalStack, Source, UNSTOPPABLE};
use crate::abi::generic::*;
use crate::abi::{Delivery, Interrupted};
use crate::address_space::{READ_WRITE, zeros};
use crate::call::{Call, Failure, Pointer, Reply};
use crate::kernel::End;
use crate::process::FIRST_PID;

/// The two kinds of frame that a 32-bit handler can get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Frame {
    Plain,
    WithInfo,
}

impl Call<'_> {
    /// Those that were sent to the caller or to its process.
    pub fn pending_signals(&mut self) -> SignalSet {
        self.thread().signals.pending.set() | self.process().pending.set()
    }

    /// Whether a handler is waiting to run, which ends a blocked call.
    pub fn is_interrupted(&mut self) -> bool {
        let open = self.pending_signals() & !self.thread().signals.blocked;
        let mut signals = (1..=SignalSet::BITS - open.leading_zeros()).map(Signal);
        signals.any(|signal| signal.bit() & open != 0 && self.process().actions.get(signal).has_handler())
    }

    /// Takes one of `wanted` off the queues.
    pub fn take_pending(&mut self, wanted: SignalSet) -> Option<Info> {
        let mut info = self.thread().signals.pending.take(wanted).or_else(|| self.process().pending.take(wanted))?;
        if let Source::Timer { id, overrun, .. } = &mut info.source {
            *overrun = self.repeat_timer(*id);
        }
        Some(info)
    }

    /// Acts on the pending signals that the caller does not block.
    pub fn take_signals(&mut self) -> Reply<()> {
        loop {
            let open = if self.is_held() { Signal(SIGKILL).bit() } else { !self.thread().signals.blocked };
            let Some(info) = self.take_pending(open) else { return Ok(()) };
            let (process, signal) = (self.process(), info.signal);
            let (pid, action) = (process.pid, process.actions.get(signal));
            if action.has_handler() {
                self.interrupt_call(action);
                self.start_handler(&info, action)?;
            } else if process.actions.ignores(signal) {
            } else if signal.bit() & STOPPING == 0 {
                return Err(self.die(signal, &info.cause));
            } else if signal.0 == SIGSTOP || process.group != FIRST_PID {
                // As in any group that no shell looks after, the terminal's signals do not stop the first.
                self.kernel.suspend(pid, signal);
            }
        }
    }

    /// Ends the call in which the caller is blocked, if there is one.
    fn interrupt_call(&mut self, action: Action) {
        let wait = &self.thread().wait;
        if !wait.is_blocked {
            return;
        }
        match wait.progress {
            0 if wait.always_restarts || action.has(SA_RESTART) => {
                let (size, cpu) = (self.abi.signals.syscall_size, self.cpu());
                let pc = cpu.get(Register::Pc);
                cpu.set(Register::Pc, pc.wrapping_sub(size));
            }
            0 => self.finish(Err(Errno::INTR)),
            progress => self.finish(Ok(progress)),
        }
        self.leave_call();
    }

    pub(super) fn start_handler(&mut self, info: &Info, action: Action) -> Reply<()> {
        let (signal, stack_pointer) = (info.signal, self.stack_pointer());
        let signals = &self.thread().signals;
        let (stack, mask) = (signals.stack, signals.usual_mask.unwrap_or(signals.blocked));
        let switches = action.has(SA_ONSTACK) && stack.size > 0 && !stack.is_in_use(stack_pointer);
        let top = if switches {
            stack.start.wrapping_add(stack.size)
        } else {
            stack_pointer.wrapping_sub(self.abi.signals.red_zone)
        };
        let delivery = Delivery {
            isa: self.abi.isa,
            signal: self.abi.constants.signals.to_guest(signal.0),
            handler: action.handler,
            return_address: self.return_address(action)?,
            room: if switches || stack.is_in_use(stack_pointer) { stack.start } else { 0 }..top,
            wants_info: action.has(SA_SIGINFO),
            info: self.encode_info(info),
            mask: self.encode_signal_set(mask),
            signal_stack: self.encode_signal_stack(),
            fault: if let Source::Fault(fault, _) = info.source { Some(fault) } else { None },
        };
        if (self.abi.signals.push_frame)(self, &delivery).is_none() {
            let cause = format!("{}, and the stack has no room for the handler of {signal}", info.cause);
            return if signal.0 == SIGSEGV { Err(self.crash(signal, &cause)) } else { self.reject_frame(cause) };
        }
        let signals = &mut self.thread().signals;
        signals.usual_mask = None;
        signals.blocked |= action.mask | if action.has(SA_NODEFER) { 0 } else { signal.bit() };
        if stack.disarms {
            signals.stack = SignalStack::default();
        }
        if action.has(SA_RESETHAND) {
            self.process().actions.set(signal, Action { handler: DEFAULT_HANDLER, ..action });
        }
        self.machine.enter_signal_handler(self.caller);
        self.pass_on_signals();
        Ok(())
    }

    /// Leaves the signals to its process that the caller now blocks to the threads that do not.
    fn pass_on_signals(&mut self) {
        let left = self.process().pending.set() & self.thread().signals.blocked;
        if left != 0 {
            let (threads, tasks) = (self.process().threads.clone(), &mut self.kernel.tasks);
            let taker = threads.into_iter().find(|&thread| left & !tasks.thread(thread).signals.blocked != 0);
            self.kernel.woken.borrow_mut().extend(taker);
        }
    }

    /// The code that makes a handler's `sigreturn`: the C library's, or else the kernel's, in a page above the stack.
    fn return_address(&mut self, action: Action) -> Reply<u64> {
        const SPACING: u64 = 16;
        if action.has(SA_RESTORER) && action.restorer != 0 {
            return Ok(action.restorer);
        }
        let (abi, mut space) = (self.abi, self.space());
        let page = abi.addresses.end..abi.addresses.end + PAGE_SIZE;
        if space.region_at(page.start).is_none() {
            space.map(zeros(page.clone(), READ_WRITE));
            for (index, code) in (0..).zip(abi.signals.return_code) {
                self.write_integers(Pointer(page.start + index * SPACING), 4, code)?;
            }
            self.space().protect(page.clone(), Protection::READ | Protection::EXECUTE);
        }
        Ok(page.start + SPACING * u64::from(action.has(SA_SIGINFO)))
    }

    /// Goes back to what the frame at the stack pointer describes.
    pub fn return_from_handler(&mut self, frame: Frame) -> Reply<()> {
        let abi = self.abi;
        let Some(restored) = (abi.signals.pop_frame)(self, abi.isa, frame == Frame::WithInfo) else {
            return self.reject_frame("a return from a signal handler whose frame is gone".into());
        };
        self.machine.leave_signal_handler(self.caller);
        self.thread().signals.blocked = self.decode_signal_set(&restored.mask) & !UNSTOPPABLE;
        if let Some(address) = restored.signal_stack {
            // Linux also lets this fail, as it does for a handler that returns to another on the same stack.
            let _ = self.read_signal_stack(Pointer(address));
        }
        Ok(())
    }

    fn reject_frame(&mut self, cause: String) -> Reply<()> {
        self.force(Info { signal: Signal(SIGSEGV), code: SI_KERNEL, source: Source::Kernel, cause: cause.into() })
    }

    pub(super) fn stack_pointer(&mut self) -> u64 {
        let register = self.abi.convention.stack_pointer;
        self.cpu().get(register)
    }

    /// Ends the caller's process.
    pub fn die(&mut self, signal: Signal, cause: &str) -> Failure {
        let is_first = self.process().pid == FIRST_PID;
        let place = if is_first { self.machine.backtrace(self.caller) } else { String::new() };
        Failure::Ended(End::Signaled { signal: signal.0 as i32, message: format!("{signal} ({cause})\n{place}") })
    }

    /// The same for a fault of its own, of which the user hears even if its parent keeps quiet.
    pub fn crash(&mut self, signal: Signal, cause: &str) -> Failure {
        if self.process().pid != FIRST_PID {
            let (backtrace, name) = (self.machine.backtrace(self.caller), self.thread().printable_name());
            let place = backtrace.lines().next().unwrap_or_default().trim();
            self.notice(format!("the child process {name} died of {signal} ({cause}) {place}"));
        }
        self.die(signal, cause)
    }
}

impl Interrupted for Call<'_> {
    fn registers(&mut self) -> &mut dyn Cpu {
        self.cpu()
    }

    fn read(&mut self, address: u64, length: usize) -> Option<Vec<u8>> {
        self.read_bytes(Pointer(address), length).ok()
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        self.write_bytes(Pointer(address), bytes).ok()
    }
}
