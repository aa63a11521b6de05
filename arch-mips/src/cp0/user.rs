//! Coprocessor 0 for a Linux program.
//!
//! On the chip only the kernel can reach it. Here a program may read the registers that describe the core and the time,
//! and may program its TC's counters and group, so that counter code from a driver runs as it is.

use pwb_counters::trace::Step;
use pwb_emu::arch::{Emulation, Hardware};
use pwb_emu::{Fault, Register};

use super::Cp0;
use super::name::{COUNT, Name};
use crate::decode::Privileged;

impl Cp0 {
    /// Deals with an instruction that user mode may not run.
    pub fn emulate(&mut self, step: &Step, hardware: &mut dyn Hardware) -> Emulation {
        match self.carry_out(step, hardware) {
            Some(()) => Emulation::Noticed(std::mem::take(&mut self.notices)),
            None => Emulation::Fault(Fault::IllegalInstruction),
        }
    }

    fn carry_out(&mut self, step: &Step, hardware: &mut dyn Hardware) -> Option<()> {
        let (word, tc) = (self.decoder.word(&step.bytes), hardware.context());
        let (name, general) = (Name::in_word(word, word.rd()), Register::General(word.rt() as u8));
        let meter = &mut self.meter(tc, step, hardware);
        let value = match (Privileged::decode(word)?, word.rd()) {
            (Privileged::Mfc0, _) => self.read(tc, name, meter)?,
            (Privileged::Mtc0, _) => return self.write(tc, name, meter.hardware.cpu().get(general) as u32, meter),
            // To Linux each TC is a CPU.
            (Privileged::Rdhwr, 0) => tc as u32,
            (Privileged::Rdhwr, 2) => self.read(tc, COUNT, meter)?,
            (Privileged::Rdhwr, number) => self.constant(number)?,
            _ => return None,
        };
        meter.hardware.cpu().set(general, value.into());
        Some(())
    }
}
