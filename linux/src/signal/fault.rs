//! The signal that a failed instruction turns into.

use pwb_emu::{BadAccess, Fault, Halt, Protection, Refusal, Register};

use super::{Info, Signal, Source};
use crate::abi::generic::*;
use crate::call::{Call, Failure, Reply};

const SEGV_MAPERR: i32 = 1;
const SEGV_ACCERR: i32 = 2;
const BUS_ADRALN: i32 = 1;
const BUS_ADRERR: i32 = 2;
const ILL_ILLOPN: i32 = 2;
const FPE_INTDIV: i32 = 1;
const FPE_INTOVF: i32 = 2;
const FPE_FLTUNK: i32 = 14;
const TRAP_BRKPT: i32 = 1;

impl Call<'_> {
    /// Runs the handler for a failed instruction, or ends the process.
    pub fn take_fault(&mut self, fault: Fault) -> Reply<()> {
        let pc = self.cpu().get(Register::Pc);
        let (signal, code, address, cause) = match fault {
            Fault::Access(access) => {
                let (signal, code) = match access.cause {
                    Refusal::OutOfMemory => return Err(Failure::Halted(Halt::OutOfMemory)),
                    Refusal::BeyondFile => (SIGBUS, BUS_ADRERR),
                    Refusal::Protected => (SIGSEGV, SEGV_ACCERR),
                    Refusal::Unmapped => (SIGSEGV, SEGV_MAPERR),
                };
                (signal, code, access.address, self.describe(access))
            }
            Fault::Unaligned(address) => (SIGBUS, BUS_ADRALN, address, format!("an unaligned access to {address:#x}")),
            Fault::IllegalInstruction => (SIGILL, ILL_ILLOPN, pc, "an illegal instruction".into()),
            Fault::Protection => (SIGSEGV, SI_KERNEL, 0, "a general protection fault".into()),
            Fault::Division => (SIGFPE, FPE_INTDIV, pc, "an integer division by zero or out of range".into()),
            Fault::Overflow => (SIGFPE, FPE_INTOVF, pc, "an integer overflow".into()),
            Fault::FloatingPoint => (SIGFPE, FPE_FLTUNK, pc, "a floating-point exception".into()),
            Fault::Breakpoint => (SIGTRAP, TRAP_BRKPT, pc, "a breakpoint or trap instruction".into()),
        };
        self.force(Info { signal: Signal(signal), code, source: Source::Fault(fault, address), cause: cause.into() })
    }

    /// Acts at once on a signal that the thread cannot go on without, so that blocking or ignoring it is fatal.
    pub(super) fn force(&mut self, info: Info) -> Reply<()> {
        let action = self.process().actions.get(info.signal);
        if action.has_handler() && self.thread().signals.blocked & info.signal.bit() == 0 {
            return self.start_handler(&info, action);
        }
        Err(self.crash(info.signal, &info.cause))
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
