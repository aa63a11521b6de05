//! Signals: what a process does about each, and which ones a thread holds back.
//!
//! Signals and flags have their generic numbers here, whatever the guest's architecture.

mod deliver;
mod encoding;
mod fault;
mod file;
mod pending;
mod send;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

pub use deliver::Frame;
pub use file::SignalFile;
pub use pending::{Info, Pending, Source};
pub use send::Target;

use crate::abi::generic::*;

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

    fn is_harmless(self) -> bool {
        matches!(self.0, SIGCHLD | SIGCONT | SIGURG | SIGWINCH)
    }

    /// Whether it is queued each time that it is sent.
    fn is_real_time(self) -> bool {
        self.0 as usize > NAMES.len()
    }
}

/// The signals that stop a process, unless it has chosen otherwise.
const STOPPING: SignalSet =
    Signal(SIGSTOP).bit() | Signal(SIGTSTP).bit() | Signal(SIGTTIN).bit() | Signal(SIGTTOU).bit();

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
    pub flags: u32,
    pub restorer: u64,
    pub mask: SignalSet,
}

impl Action {
    pub fn has(self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    fn has_handler(self) -> bool {
        self.handler > IGNORING_HANDLER
    }
}

/// A clone shares the table.
#[derive(Clone, Default)]
pub struct Actions(Rc<RefCell<BTreeMap<Signal, Action>>>);

impl Actions {
    pub fn get(&self, signal: Signal) -> Action {
        self.0.borrow().get(&signal).copied().unwrap_or_default()
    }

    pub fn set(&self, signal: Signal, action: Action) {
        self.0.borrow_mut().insert(signal, action);
    }

    pub fn ignores(&self, signal: Signal) -> bool {
        match self.get(signal).handler {
            DEFAULT_HANDLER => signal.is_harmless(),
            handler => handler == IGNORING_HANDLER,
        }
    }

    /// Whether children vanish when they end, without being waited for.
    pub fn disowns_children(&self) -> bool {
        let action = self.get(Signal(SIGCHLD));
        action.handler == IGNORING_HANDLER || action.has(SA_NOCLDWAIT)
    }

    pub fn copy(&self) -> Self {
        Self(Rc::new(RefCell::clone(&self.0)))
    }

    /// A copy for a new program, in which what was ignored still is.
    pub fn without_handlers(&self) -> Self {
        let (table, ignore) = (self.0.borrow(), Action { handler: IGNORING_HANDLER, ..Action::default() });
        let ignored = table.iter().filter(|(_, action)| action.handler == IGNORING_HANDLER);
        Self(Rc::new(RefCell::new(ignored.map(|(&signal, _)| (signal, ignore)).collect())))
    }
}

/// A stack for handlers; of size 0 if there is none.
#[derive(Clone, Copy, Default)]
pub struct SignalStack {
    pub start: u64,
    pub size: u64,
    /// It is put away while a handler runs.
    pub disarms: bool,
}

impl SignalStack {
    fn is_in_use(self, stack_pointer: u64) -> bool {
        !self.disarms && stack_pointer > self.start && stack_pointer - self.start <= self.size
    }
}

#[derive(Default)]
pub struct ThreadSignals {
    pub blocked: SignalSet,
    /// What `blocked` goes back to after a call that has a mask of its own.
    pub usual_mask: Option<SignalSet>,
    /// Those that were sent to this thread alone.
    pub pending: Pending,
    pub stack: SignalStack,
}

impl ThreadSignals {
    pub fn restore_mask(&mut self) {
        self.blocked = self.usual_mask.take().unwrap_or(self.blocked);
    }
}
