//! Taking an exception and returning from it. In the call tree, a handler is called by what it interrupted.

use pwb_emu::{BadAccess, Machine, Protection, Register};

use super::state::*;
use super::{Board, Done, Upset};
use crate::cp0::name::{BAD_VADDR, EBASE, EPC, ERROR_EPC, INT_CTL};
use crate::segments::is_unmapped;

// The host's signals, which give a run that cannot go on the exit status that it would have under Linux.
const SIGILL: i32 = 4;
const SIGTRAP: i32 = 5;
const SIGBUS: i32 = 7;
const SIGFPE: i32 = 8;
pub const SIGKILL: i32 = 9;
const SIGSEGV: i32 = 11;
pub const SIGPIPE: i32 = 13;

/// Cause.ExcCode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Interrupt = 0,
    TlbLoad = 2,
    TlbStore = 3,
    AddressLoad = 4,
    AddressStore = 5,
    BusFetch = 6,
    BusData = 7,
    Syscall = 8,
    Break = 9,
    Reserved = 10,
    Coprocessor = 11,
    Overflow = 12,
    Trap = 13,
    FloatingPoint = 15,
    Thread = 25,
}

/// VPEControl.EXCPT.
#[derive(Clone, Copy)]
pub enum ThreadFault {
    Underflow,
    Overflow,
    BadQualifier,
    GatingStorage,
    YieldScheduler,
    GatingScheduler,
}

/// In the order of [`ThreadFault`].
const THREAD_FAULTS: [&str; 6] = [
    "yield 0 on the last thread",
    "fork with no free TC",
    "yield for an input outside YQMask",
    "an access to an ITC cell that is set to trap",
    "an intercepted yield",
    "an intercepted wait for an ITC cell",
];

#[derive(Clone, Copy, Debug)]
pub struct Exception {
    code: Code,
    /// The address, the coprocessor, the [`ThreadFault`] or the interrupt lines.
    detail: u32,
    /// The instruction is in a delay slot.
    pub in_slot: bool,
}

impl Code {
    pub fn with(self, detail: u32) -> Exception {
        Exception { code: self, detail, in_slot: false }
    }
}

impl From<Exception> for Upset {
    fn from(exception: Exception) -> Self {
        Self::Exception(exception)
    }
}

impl From<Code> for Upset {
    fn from(code: Code) -> Self {
        code.with(0).into()
    }
}

impl From<ThreadFault> for Upset {
    fn from(fault: ThreadFault) -> Self {
        Code::Thread.with(fault as u32).into()
    }
}

impl From<BadAccess> for Upset {
    fn from(bad: BadAccess) -> Self {
        Exception::of_access(bad).into()
    }
}

impl Exception {
    pub fn interrupt(lines: u32) -> Self {
        Code::Interrupt.with(lines)
    }

    pub fn of_access(BadAccess { address, needed, .. }: BadAccess) -> Self {
        let code = match (is_unmapped(address), needed) {
            (true, Protection::EXECUTE) => Code::BusFetch,
            (true, _) => Code::BusData,
            (false, Protection::WRITE) => Code::TlbStore,
            (false, _) => Code::TlbLoad,
        };
        code.with(address as u32)
    }

    /// Whether it is a failure, and not a way to ask for the kernel's services.
    pub fn is_error(self) -> bool {
        !matches!(self.code, Code::Interrupt | Code::Syscall | Code::Coprocessor | Code::Thread)
    }

    /// Ends a run that has no handler for this exception, which it took at `pc`.
    pub fn unhandled(self, pc: u32) -> Upset {
        let detail = self.detail;
        let (signal, what) = match self.code {
            Code::Interrupt => (SIGTRAP, format!("an interrupt on line {}", self.line())),
            Code::TlbLoad => (SIGSEGV, format!("a read of {detail:#x}, which is not mapped")),
            Code::TlbStore => (SIGSEGV, format!("a write to {detail:#x}, which is not mapped")),
            Code::AddressLoad | Code::AddressStore => (SIGBUS, format!("an unaligned access to {detail:#x}")),
            Code::BusFetch | Code::BusData => (SIGBUS, format!("a bus error: the board has nothing at {detail:#x}")),
            Code::Syscall => (SIGTRAP, "syscall".into()),
            Code::Break | Code::Trap => (SIGTRAP, "a breakpoint or trap instruction".into()),
            Code::Reserved => (SIGILL, "a reserved instruction".into()),
            Code::Coprocessor => (SIGILL, format!("an instruction for coprocessor {detail}, which may not be used")),
            Code::Overflow => (SIGFPE, "an integer overflow".into()),
            Code::FloatingPoint => (SIGFPE, "a floating-point exception".into()),
            Code::Thread => (SIGILL, THREAD_FAULTS[detail as usize].into()),
        };
        Upset::Fatal(signal, format!("unhandled exception {} at {pc:#x} ({what})", self.code as u32))
    }

    /// The interrupt line that has priority.
    fn line(self) -> u32 {
        (self.detail >> LINES.trailing_zeros()).checked_ilog2().unwrap_or_default()
    }

    fn vector(self, vpe: &Vpe) -> u32 {
        let is_booting = vpe.status & BEV != 0;
        let base = if is_booting { 0xbfc0_0200 } else { 0x8000_0000 | vpe.stored(EBASE) };
        base + match self.code {
            Code::TlbLoad | Code::TlbStore if vpe.status & EXL == 0 => 0,
            Code::Interrupt if vpe.cause & IV != 0 => 0x200 + flag(self.line() * vpe.stored(INT_CTL), !is_booting),
            _ => 0x180,
        }
    }
}

impl Board {
    /// Sends a TC to the vector for an exception.
    pub(super) fn raise(&mut self, machine: &mut Machine, number: usize, exception: Exception) -> Done {
        const CODE_AND_COPROCESSOR: u32 = 0x1f << 2 | 3 << 28;
        let pc = self.get(machine, number, Register::Pc);
        let vector = exception.vector(&self.vpes[self.tcs[number].vpe]);
        let mut first = [0; 32];
        let is_empty = self.memory(machine).read(vector.into(), &mut first).is_err() || first == [0; 32];
        let tc = &mut self.tcs[number];
        let vpe = &mut self.vpes[tc.vpe];
        // A handler that fails on its way in, as when the stack has run out, would start again for ever.
        let fails_again = tc.handlers > 0 && vpe.latest.is_some_and(|(_, last)| last == pc);
        if is_empty || (vpe.status & EXL != 0 && (pc == vector || fails_again)) {
            return Err(exception.unhandled(pc));
        }
        if vpe.status & EXL == 0 {
            vpe.store(EPC, pc);
            vpe.cause = merge(vpe.cause, flag(BD, exception.in_slot), BD);
        } else {
            // EPC still holds the first exception's address, so one `eret` ends both.
            tc.leave_handler(machine);
        }
        let Exception { code, detail, .. } = exception;
        let coprocessor = flag(detail << 28, code == Code::Coprocessor);
        vpe.cause = merge(vpe.cause, (code as u32) << 2 | coprocessor, CODE_AND_COPROCESSOR);
        match code {
            Code::TlbLoad | Code::TlbStore | Code::AddressLoad | Code::AddressStore => vpe.store(BAD_VADDR, detail),
            Code::Thread => vpe.control = merge(vpe.control, detail << 16, 7 << 16),
            _ => {}
        }
        (vpe.status, vpe.exclusive, vpe.latest) = (vpe.status | EXL, number, Some((exception, pc)));
        (tc.blocked, tc.handlers) = (None, tc.handlers + 1);
        machine.enter_signal_handler(tc.thread);
        self.set(machine, number, Register::Pc, vector);
        Ok(())
    }

    /// Does what `eret` does, once it has been counted.
    pub(super) fn return_from_exception(&mut self, machine: &mut Machine, tc: usize) {
        let vpe = &mut self.vpes[self.tcs[tc].vpe];
        let (level, address) = if vpe.status & ERL != 0 { (ERL, ERROR_EPC) } else { (EXL, EPC) };
        let address = vpe.stored(address);
        vpe.status &= !level;
        self.set(machine, tc, Register::Pc, address);
        self.set(machine, tc, Register::Link, 0);
        self.tcs[tc].leave_handler(machine);
    }
}

impl Tc {
    /// An `eret` with no exception before it, as into user mode, is only a jump.
    pub fn leave_handler(&mut self, machine: &mut Machine) {
        if self.handlers > 0 {
            self.handlers -= 1;
            machine.leave_signal_handler(self.thread);
        }
    }
}
