//! The MIPS instructions that raise an exception in Unicorn, and what happens instead.

use pwb_counters::trace::Step;
use pwb_emu::Fault;
use pwb_emu::arch::{Arch, Cause, Emulation, Exception, Hardware};

use crate::cp0::Cp0;
use crate::decode::MipsDecoder;
use crate::unaligned;

pub struct Mips {
    pub decoder: MipsDecoder,
    pub cp0: Cp0,
}

impl Arch for Mips {
    fn emulate(&mut self, step: &Step, cause: Cause, hardware: &mut dyn Hardware) -> Emulation {
        match cause {
            Cause::Exception(Exception::Syscall) => Emulation::Syscall,
            Cause::Exception(Exception::Fault(fault)) => match fault {
                Fault::IllegalInstruction if !step.compressed => self.cp0.emulate(step, hardware),
                Fault::Breakpoint => Emulation::Fault(self.decoder.trap_reason(step)),
                Fault::Unaligned(address) => unaligned::fix_up(self.decoder, step, address, hardware),
                fault => Emulation::Fault(fault),
            },
            Cause::Trap => Emulation::Unsupported,
        }
    }
}
