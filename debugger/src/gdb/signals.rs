//! Faults and ends as signals, which GDB numbers in a way of its own.

use gdbstub::common::Signal;
use gdbstub::stub::MultiThreadStopReason;
use pwb_emu::{End, Fault, Halt, Refusal};

/// In Linux's order, from 1.
const STANDARD: [Signal; 31] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGILL,
    Signal::SIGTRAP,
    Signal::SIGABRT,
    Signal::SIGBUS,
    Signal::SIGFPE,
    Signal::SIGKILL,
    Signal::SIGUSR1,
    Signal::SIGSEGV,
    Signal::SIGUSR2,
    Signal::SIGPIPE,
    Signal::SIGALRM,
    Signal::SIGTERM,
    Signal::UNKNOWN,
    Signal::SIGCHLD,
    Signal::SIGCONT,
    Signal::SIGSTOP,
    Signal::SIGTSTP,
    Signal::SIGTTIN,
    Signal::SIGTTOU,
    Signal::SIGURG,
    Signal::SIGXCPU,
    Signal::SIGXFSZ,
    Signal::SIGVTALRM,
    Signal::SIGPROF,
    Signal::SIGWINCH,
    Signal::SIGIO,
    Signal::SIGPWR,
    Signal::SIGSYS,
];

fn of_number(number: i32) -> Signal {
    match number {
        1..=31 => STANDARD[number as usize - 1],
        32 => Signal::SIG32,
        33..=63 => Signal(Signal::SIG33.0 + (number - 33) as u8),
        64 => Signal::SIG64,
        _ => Signal::UNKNOWN,
    }
}

pub fn of_fault(fault: Fault) -> Signal {
    match fault {
        Fault::Access(bad) if bad.cause == Refusal::BeyondFile => Signal::SIGBUS,
        Fault::Access(_) | Fault::Protection => Signal::SIGSEGV,
        Fault::Unaligned(_) => Signal::SIGBUS,
        Fault::IllegalInstruction => Signal::SIGILL,
        Fault::Division | Fault::Overflow | Fault::FloatingPoint => Signal::SIGFPE,
        Fault::Breakpoint => Signal::SIGTRAP,
    }
}

/// The last thing that GDB hears.
pub fn of_end(end: &End) -> MultiThreadStopReason<u64> {
    match end {
        End::Exited(status) => MultiThreadStopReason::Exited(*status),
        End::Signaled { signal, .. } => MultiThreadStopReason::Terminated(of_number(*signal)),
        End::Halted { .. } => MultiThreadStopReason::Terminated(Signal::SIGKILL),
    }
}

/// The signal to stop with, and its cause, if the user may want to look round before this end.
pub fn before_end(end: &End) -> Option<(Signal, String)> {
    match end {
        End::Signaled { signal, message } => Some((of_number(*signal), message.lines().next()?.into())),
        End::Halted { halt: Halt::InstructionLimit, .. } => {
            Some((Signal::SIGXCPU, "the run has reached --max-instructions".into()))
        }
        End::Halted { halt: Halt::Unsupported(instruction), .. } => {
            Some((Signal::SIGILL, format!("the emulator cannot run `{instruction}`")))
        }
        _ => None,
    }
}
