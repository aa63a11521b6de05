//! Why guest code stopped running.

use pwb_counters::trace::Step;

use crate::BadAccess;
use crate::arch::Cause;

/// What the run loop hands to the operating system.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The thread asks for a system call. The instruction has been counted, and the pc is past it.
    Syscall,
    /// The thread has used up its time slice.
    SliceEnded,
    /// The thread's alarm has run out. It can go on with the rest of its slice.
    Alarm,
    /// The user should be told these lines. The thread can go on with the rest of its slice.
    Notices(Vec<String>),
    /// The instruction at the pc failed, and has not been counted.
    Fault(Fault),
    /// The instruction at the pc is left to the caller, who may then [`complete`](crate::Machine::complete) it.
    Deferred(Step, Cause),
    /// The whole run must end.
    Halt(Halt),
}

/// A failure that the guest may handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A load, store or fetch was refused.
    Access(BadAccess),
    /// MIPS: this address is not aligned for the access.
    Unaligned(u64),
    /// No processor of this kind has the instruction, or user code may not use it on MIPS.
    IllegalInstruction,
    /// x86: a general protection fault.
    Protection,
    /// An integer division by zero, or one whose quotient does not fit.
    Division,
    /// MIPS: signed arithmetic overflowed.
    Overflow,
    /// A floating-point exception that the guest had enabled.
    FloatingPoint,
    /// A breakpoint or trap instruction. On x86 it has been counted, and the pc is past it.
    Breakpoint,
}

/// A reason to end the run that the guest cannot handle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// It has run as many instructions as the user allowed.
    InstructionLimit,
    /// It has run as long as the user allowed.
    Timeout,
    /// pwb received this signal from the user.
    Interrupted(i32),
    /// An inspector has ended it.
    Abandoned,
    /// The user has asked for it from outside.
    Stopped,
    /// The guests have touched more memory than pwb provides.
    OutOfMemory,
    /// The instruction at the pc, given as text, is one that Unicorn lacks or runs wrongly.
    Unsupported(String),
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// The program exited with this status.
    Exited(u8),
    /// A signal killed it.
    Signaled {
        /// The signal, in the host's numbering.
        signal: i32,
        /// The signal's name and cause, and then where the program was.
        message: String,
    },
    /// The machine stopped it.
    Halted {
        /// Why.
        halt: Halt,
        /// Where the program was.
        backtrace: String,
    },
}
