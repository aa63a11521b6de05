//! Carries out the instructions that Unicorn leaves, or finds the exception that they raise.

use pwb_counters::trace::Step;
use pwb_emu::arch::{Cause, Decoder, Exception};
use pwb_emu::{Fault, Machine, Register};

use super::exceptions::Code;
use super::state::*;
use super::{Board, Done, Upset, general};
use crate::cp0::Mode;
use crate::cp0::name::{COUNT, HWR_ENA, MVP_CONTROL, Name, STATUS, VPE_CONTROL};
use crate::decode::{Class, Privileged, Word};

impl Board {
    pub(super) fn carry_out(&mut self, machine: &mut Machine, tc: usize, step: &Step, cause: Cause) -> Done {
        let done = match cause {
            Cause::Trap => Err(self.unsupported(step)),
            Cause::Exception(Exception::Syscall) => Err(Code::Syscall.into()),
            Cause::Exception(Exception::Fault(fault)) => match fault {
                Fault::Access(bad) => self.access_device(machine, tc, step, bad),
                Fault::Unaligned(address) => Err(self.address_error(step, address).with(address as u32).into()),
                Fault::Breakpoint => self.trap(machine, tc, step),
                Fault::Overflow | Fault::Division => Err(Code::Overflow.into()),
                Fault::FloatingPoint => Err(Code::FloatingPoint.into()),
                Fault::IllegalInstruction if !step.compressed => self.privileged(machine, tc, step),
                _ => Err(Code::Reserved.into()),
            },
        };
        done.map_err(|mut upset| {
            if let Upset::Exception(exception) = &mut upset {
                exception.in_slot = u64::from(self.get(machine, tc, Register::Pc) & !1) != step.address & !1;
            }
            upset
        })
    }

    pub(super) fn unsupported(&self, step: &Step) -> Upset {
        Upset::Unsupported(self.decoder.disassemble(&step.bytes, step.address, step.compressed))
    }

    fn address_error(&self, step: &Step, address: u64) -> Code {
        match self.decoder.op(&step.bytes, step.compressed).class {
            Class::Store | Class::StoreConditional | Class::FloatStore if address != step.address => Code::AddressStore,
            _ => Code::AddressLoad,
        }
    }

    /// `break`, `sdbbp` or a conditional trap.
    fn trap(&mut self, machine: &mut Machine, tc: usize, step: &Step) -> Done {
        let word = self.decoder.word(&step.bytes);
        let half = u32::from(self.decoder.half(&step.bytes, 0));
        let debug_code = match (step.compressed, word.opcode(), word.function()) {
            (true, ..) if half & 31 == 1 => half >> 5 & 63,
            (false, 28, 63) => word.0 >> 6 & 0xf_ffff,
            (true, ..) | (_, 0, 13) => return Err(Code::Break.into()),
            _ => return Err(Code::Trap.into()),
        };
        if debug_code == 1 { self.call_host(machine, tc) } else { Err(self.unsupported(step)) }
    }

    fn privileged(&mut self, machine: &mut Machine, tc: usize, step: &Step) -> Done {
        use Privileged::*;
        let word = self.decoder.word(&step.bytes);
        let is_kernel = self.tcs[tc].has(TCU0) || !matches!(self.mode(tc), Mode::User | Mode::Supervisor);
        let exists = |kind: &Privileged| !kind.needs_threads() || self.cp0.family.is_multithreaded();
        let kind = match Privileged::decode(word).filter(exists) {
            Some(kind) if kind.needs_kernel() && !is_kernel => return Err(Code::Coprocessor.with(0).into()),
            Some(kind) => kind,
            None if matches!(word.opcode(), 18 | 50 | 54 | 58 | 62) => return Err(Code::Coprocessor.with(2).into()),
            None => return Err(Code::Reserved.into()),
        };
        let (name, rt) = (Name::in_word(word, word.rd()), general(word.rt()));
        let value = self.get(machine, tc, rt);
        self.pending_branch = self.cp0.meter(tc, step, machine).pending;
        let modelled = match kind {
            Mfc0 => self.read(machine, tc, name).map(|value| self.set(machine, tc, rt, value)),
            Mtc0 => self.write(machine, tc, tc, name, value),
            Rdhwr => {
                let is_enabled = is_kernel || self.vpes[self.tcs[tc].vpe].stored(HWR_ENA) >> word.rd() & 1 != 0;
                let value = self.hardware_register(machine, tc, word.rd()).filter(|_| is_enabled);
                self.set(machine, tc, rt, value.ok_or(Code::Reserved)?);
                Some(())
            }
            SwitchInterrupts => self.switch(machine, tc, word, STATUS, IE),
            SwitchThreads => self.switch(machine, tc, word, VPE_CONTROL, TE),
            SwitchVpes => self.switch(machine, tc, word, MVP_CONTROL, EVP),
            // With no shadow registers, the previous set is the present one.
            MoveShadow => {
                self.set(machine, tc, general(word.rd()), value);
                Some(())
            }
            Mftr => self.move_from_thread(machine, tc, word),
            Mttr => self.move_to_thread(machine, tc, word),
            Fork => Some(self.fork(machine, tc, word)?),
            Yield => return self.give_way(machine, tc, word),
            Eret | Wait | Cache => Some(()),
            Unmodelled => None,
        };
        modelled.ok_or_else(|| self.unsupported(step))?;
        machine.complete(None);
        match kind {
            Eret => self.return_from_exception(machine, tc),
            Wait => self.tcs[tc].blocked = Some(Blocked::Wait),
            Cache => self.console.notice("the cache instruction has no effect on pwb's model of the caches".into()),
            _ => {}
        }
        Ok(())
    }

    fn hardware_register(&mut self, machine: &mut Machine, tc: usize, number: u32) -> Option<u32> {
        match number {
            0 => Some(self.tcs[tc].vpe as u32),
            2 => self.read(machine, tc, COUNT),
            _ => self.cp0.constant(number),
        }
    }

    /// Sets or clears one bit of a register, and gives the program the register as it was.
    fn switch(&mut self, machine: &mut Machine, tc: usize, word: Word, name: Name, bit: u32) -> Option<()> {
        const ENABLES: u32 = 1 << 5;
        let old = self.read(machine, tc, name)?;
        self.set(machine, tc, general(word.rt()), old);
        self.write(machine, tc, tc, name, merge(old, flag(bit, word.0 & ENABLES != 0), bit))
    }
}
