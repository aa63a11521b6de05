//! The MIPS instructions that raise an exception in Unicorn, and what happens instead.

use pwb_counters::trace::Step;
use pwb_emu::arch::{Arch, Cause, Emulation, Exception, Hardware};
use pwb_emu::{Fault, Register};

use crate::decode::{MipsDecoder, Word};
use crate::unaligned;

pub struct Mips {
    pub decoder: MipsDecoder,
}

impl Arch for Mips {
    fn emulate(&mut self, step: &Step, cause: Cause, hardware: &mut dyn Hardware) -> Emulation {
        let word = (!step.compressed).then(|| self.decoder.word(&step.bytes));
        match (cause, word) {
            (Cause::Exception(Exception::Syscall), _) => Emulation::Syscall,
            (Cause::Exception(Exception::Fault(Fault::IllegalInstruction)), Some(word)) => reserved(word, hardware),
            (Cause::Exception(Exception::Fault(Fault::Breakpoint)), _) => {
                Emulation::Fault(self.decoder.trap_reason(step))
            }
            (Cause::Exception(Exception::Fault(Fault::Unaligned(address))), _) => {
                unaligned::fix_up(self.decoder, step, address, hardware)
            }
            (Cause::Exception(Exception::Fault(fault)), _) => Emulation::Fault(fault),
            (Cause::Trap, _) => Emulation::Unsupported,
        }
    }
}

fn reserved(word: Word, hardware: &mut dyn Hardware) -> Emulation {
    let value = match (word.opcode(), word.function(), word.rd()) {
        // rdhwr: the processor's number, the step of `synci`, the cycle counter and its resolution.
        (31, 59, 0) => 0,
        (31, 59, 1) => 32,
        (31, 59, 2) => hardware.cycles() / 2,
        (31, 59, 3) => 2,
        _ => return Emulation::Fault(Fault::IllegalInstruction),
    };
    hardware.cpu().set(Register::General(word.rt() as u8), value);
    Emulation::Done
}
