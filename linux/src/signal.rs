//! Signals: what a process does about each, which ones a thread holds back, and what a fault turns into.
//!
//! Signals have their generic numbers here, whatever the guest's architecture.

use std::collections::BTreeMap;
use std::fmt;

use pwb_emu::{BadAccess, Fault, Halt, Protection, Refusal};

use crate::abi::generic::*;
use crate::call::{Call, Failure, Reply};
use crate::kernel::End;

const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM",
    "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO",
    "PWR", "SYS",
];

const DEFAULT_HANDLER: u64 = 0;
const IGNORING_HANDLER: u64 = 1;

/// A signal, from 1 to 128.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signal(pub u32);

/// Bit `n - 1` stands for signal `n`.
pub type SignalSet = u128;

impl Signal {
    pub const fn bit(self) -> SignalSet {
        1 << (self.0 - 1)
    }

    /// Stopping counts as harmless, since nothing outside the run could let the process go on.
    fn is_harmless(self) -> bool {
        matches!(self.0, SIGCHLD | SIGCONT | SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU | SIGURG | SIGWINCH)
    }
}

/// The signals that cannot be caught, ignored or blocked.
pub const UNSTOPPABLE: SignalSet = Signal(SIGKILL).bit() | Signal(SIGSTOP).bit();

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMES.get(self.0 as usize - 1) {
            Some(name) => write!(f, "SIG{name}"),
            None => write!(f, "signal {}", self.0),
        }
    }
}

/// What a process does about a signal.
#[derive(Clone, Copy, Default)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: SignalSet,
}

#[derive(Clone, Default)]
pub struct Actions(BTreeMap<Signal, Action>);

impl Actions {
    pub fn get(&self, signal: Signal) -> Action {
        self.0.get(&signal).copied().unwrap_or_default()
    }

    pub fn set(&mut self, signal: Signal, action: Action) {
        self.0.insert(signal, action);
    }

    pub fn ignores(&self, signal: Signal) -> bool {
        match self.get(signal).handler {
            DEFAULT_HANDLER => signal.is_harmless(),
            handler => handler == IGNORING_HANDLER,
        }
    }
}

/// A stack for handlers; of size 0 if there is none.
#[derive(Clone, Copy, Default)]
pub struct SignalStack {
    pub start: u64,
    pub size: u64,
}

#[derive(Default)]
pub struct ThreadSignals {
    pub blocked: SignalSet,
    /// What `blocked` goes back to after a call that has a mask of its own.
    pub usual_mask: Option<SignalSet>,
    /// Each with its cause.
    pub pending: BTreeMap<Signal, &'static str>,
    pub stack: SignalStack,
}

impl Call<'_> {
    /// Sends a signal to the caller. It takes effect when the call returns, or when the caller stops blocking it.
    pub fn raise(&mut self, signal: Signal, cause: &'static str) {
        self.thread().signals.pending.insert(signal, cause);
    }

    /// Whether a signal waits that must end a blocked call.
    pub fn is_interrupted(&mut self) -> bool {
        let signals = &self.thread().signals;
        let open: Vec<_> =
            signals.pending.keys().copied().filter(|signal| signal.bit() & signals.blocked == 0).collect();
        open.into_iter().any(|signal| !self.process().actions.ignores(signal))
    }

    /// Acts on the pending signals that the caller does not block.
    pub fn take_signals(&mut self) -> Reply<()> {
        loop {
            let signals = &mut self.thread().signals;
            let next = signals.pending.iter().find(|(signal, _)| signal.bit() & signals.blocked == 0);
            let Some((&signal, &cause)) = next else { return Ok(()) };
            signals.pending.remove(&signal);
            if !self.process().actions.ignores(signal) {
                return Err(self.die(signal, cause));
            }
        }
    }

    /// What becomes of a thread whose instruction failed.
    pub fn take_fault(&mut self, fault: Fault) -> Failure {
        let (signal, cause) = match fault {
            Fault::Access(BadAccess { cause: Refusal::OutOfMemory, .. }) => return Failure::Halted(Halt::OutOfMemory),
            Fault::Access(access) if access.cause == Refusal::BeyondFile => (SIGBUS, self.describe(access)),
            Fault::Access(access) => (SIGSEGV, self.describe(access)),
            Fault::Unaligned(address) => (SIGBUS, format!("an unaligned access to {address:#x}")),
            Fault::IllegalInstruction => (SIGILL, "an illegal instruction".into()),
            Fault::Protection => (SIGSEGV, "a general protection fault".into()),
            Fault::Division => (SIGFPE, "an integer division by zero or out of range".into()),
            Fault::Overflow => (SIGFPE, "an integer overflow".into()),
            Fault::FloatingPoint => (SIGFPE, "a floating-point exception".into()),
            Fault::Breakpoint => (SIGTRAP, "a breakpoint or trap instruction".into()),
        };
        self.die(Signal(signal), &cause)
    }

    /// Ends the caller's process.
    pub fn die(&mut self, signal: Signal, cause: &str) -> Failure {
        if self.process().actions.get(signal).handler > IGNORING_HANDLER {
            self.notice(format!("the program has a handler for {signal}, but pwb does not run signal handlers"));
        }
        let message = format!("{signal} ({cause})\n{}", self.machine.backtrace(self.caller));
        Failure::Ended(End::Signaled { signal: signal.0 as i32, message })
    }

    fn describe(&mut self, BadAccess { address, needed, cause }: BadAccess) -> String {
        let access = match needed {
            Protection::WRITE => "a write to",
            Protection::EXECUTE => "a jump to",
            _ => "a read of",
        };
        let reason = match cause {
            Refusal::Unmapped if self.process().memory.borrow().is_just_below_stack(address) => "overflows the stack",
            Refusal::Protected => "the page's protection forbids",
            Refusal::BeyondFile => "is beyond the end of the mapped file",
            _ => "is not mapped",
        };
        format!("{access} {address:#x}, which {reason}")
    }
}
