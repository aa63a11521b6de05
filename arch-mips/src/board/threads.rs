//! The MT instructions: starting and ending threads, and reaching the registers of another TC.

use pwb_emu::{Machine, Register};

use super::exceptions::ThreadFault;
use super::state::*;
use super::{Board, Done, general};
use crate::cp0::name::{Name, TC_SCHEDULE, USER_LOCAL, YQ_MASK};
use crate::decode::Word;

/// What `mftr` or `mttr` names.
enum Operand {
    System(Name),
    /// A register, and the first of the 32 bits that are meant.
    User(Register, u32),
}

impl Operand {
    fn decode(word: Word, number: u32) -> Option<Self> {
        let (is_user, is_high) = (word.0 & 1 << 5 != 0, word.0 & 1 << 4 != 0);
        let register = match (word.0 & 7, number as u8) {
            _ if !is_user => return Some(Self::System(Name::in_word(word, number))),
            (0, _) => general(number),
            (1, number @ ..16) if number % 4 == 0 => Register::Lo(number / 4),
            (1, number @ ..16) if number % 4 == 1 => Register::Hi(number / 4),
            (1, 16) => Register::DspControl,
            (2, number) => return Some(Self::User(Register::Float(number), flag(32, is_high))),
            (3, 31) => Register::FloatControl,
            _ => return None,
        };
        Some(Self::User(register, 0))
    }
}

impl Board {
    /// The TC that VPEControl.TargTC names, if there is one and `tc` may reach it.
    fn target(&self, tc: usize) -> Option<usize> {
        let own = self.tcs[tc].vpe;
        let target = (self.vpes[own].control & TARGET) as usize;
        (self.tcs.get(target)?.vpe == own || self.vpes[own].configuration & MVP != 0).then_some(target)
    }

    /// With 32-bit floating-point registers, the high half of one is the odd register of its pair.
    fn locate(&self, machine: &mut Machine, tc: usize, operand: Operand) -> Operand {
        match operand {
            Operand::User(Register::Float(number), 32) if self.get(machine, tc, Register::WideFloat) == 0 => {
                Operand::User(Register::Float(number | 1), 0)
            }
            operand => operand,
        }
    }

    pub(super) fn move_from_thread(&mut self, machine: &mut Machine, tc: usize, word: Word) -> Option<()> {
        let operand = Operand::decode(word, word.rt())?;
        let value = match self.target(tc).map(|target| (target, self.locate(machine, target, operand))) {
            None => !0,
            Some((target, Operand::System(name))) => self.read(machine, target, name)?,
            Some((target, Operand::User(register, shift))) => {
                (machine.cpu(self.tcs[target].thread).get(register) >> shift) as u32
            }
        };
        self.set(machine, tc, general(word.rd()), value);
        Some(())
    }

    pub(super) fn move_to_thread(&mut self, machine: &mut Machine, tc: usize, word: Word) -> Option<()> {
        let (operand, value) = (Operand::decode(word, word.rd())?, self.get(machine, tc, general(word.rt())));
        let Some(target) = self.target(tc) else { return Some(()) };
        match self.locate(machine, target, operand) {
            Operand::System(name) => self.write(machine, tc, target, name, value)?,
            Operand::User(register, shift) => {
                let cpu = machine.cpu(self.tcs[target].thread);
                let kept = cpu.get(register) & !(u64::from(u32::MAX) << shift);
                cpu.set(register, kept | u64::from(value) << shift);
            }
        }
        Some(())
    }

    /// Points a TC at `address`. If that is not where it was, it is a new thread, with an empty call stack.
    pub(super) fn restart(&mut self, machine: &mut Machine, tc: usize, address: u32) {
        let thread = self.tcs[tc].thread;
        if self.get(machine, tc, Register::Pc) != address {
            use Register::*;
            let numbered = (0..32).flat_map(|n| [General(n), Float(n), Hi(n % 4), Lo(n % 4)]);
            let registers = numbered.chain([ThreadPointer, DspControl, FloatControl, WideFloat]);
            let values: Vec<_> = registers.map(|register| (register, machine.cpu(thread).get(register))).collect();
            machine.restart_thread(thread, self.space);
            values.into_iter().for_each(|(register, value)| machine.cpu(thread).set(register, value));
            self.tcs[tc].handlers = 0;
        }
        self.tcs[tc].blocked = None;
        self.set(machine, tc, Register::Pc, address);
        self.set(machine, tc, Register::Link, 0);
    }

    /// The other TCs of the same VPE that `fork` and `yield` manage, with whether each is active.
    fn dynamic_peers(&self, tc: usize) -> impl Iterator<Item = (usize, bool)> {
        let is_peer = move |&(number, other): &(usize, &Tc)| {
            number != tc && other.vpe == self.tcs[tc].vpe && other.has(DYNAMIC) && !other.is_halted
        };
        self.tcs.iter().enumerate().filter(is_peer).map(|(number, other)| (number, other.has(ACTIVE)))
    }

    pub(super) fn fork(&mut self, machine: &mut Machine, tc: usize, word: Word) -> Done {
        const INHERITED: u32 = TKSU | 0xff;
        let (child, _) = self.dynamic_peers(tc).find(|&(_, is_active)| !is_active).ok_or(ThreadFault::Overflow)?;
        let [start, argument] = [word.rs(), word.rt()].map(|number| self.get(machine, tc, general(number)));
        self.restart(machine, child, start);
        self.set(machine, child, general(word.rd()), argument);
        self.tcs[child].status = merge(self.tcs[child].status, self.tcs[tc].status, INHERITED) | ACTIVE | DIRTY;
        for name in [USER_LOCAL, TC_SCHEDULE] {
            self.read(machine, tc, name).and_then(|value| self.write(machine, tc, child, name, value));
        }
        Ok(())
    }

    /// `yield`. One that blocks has not run, and runs again when an input is high.
    pub(super) fn give_way(&mut self, machine: &mut Machine, tc: usize, word: Word) -> Done {
        const END: i32 = 0;
        const POLL: i32 = -2;
        let vpe = &self.vpes[self.tcs[tc].vpe];
        let (request, enabled) = (self.get(machine, tc, general(word.rs())), vpe.stored(YQ_MASK));
        let inputs = self.devices.inputs(machine.cycles()) & enabled;
        let is_intercepted = vpe.control & YSI != 0 && self.tcs[tc].has(DIRTY);
        match request as i32 {
            POLL => {}
            1.. if request & !enabled != 0 => return Err(ThreadFault::BadQualifier.into()),
            END if !self.dynamic_peers(tc).any(|(_, is_active)| is_active) => return Err(ThreadFault::Underflow.into()),
            _ if is_intercepted => return Err(ThreadFault::YieldScheduler.into()),
            END => self.tcs[tc].status &= !ACTIVE,
            1.. if request & inputs == 0 => {
                self.tcs[tc].blocked = Some(Blocked::Yield(request));
                return Ok(());
            }
            _ => {}
        }
        self.set(machine, tc, general(word.rd()), inputs);
        machine.complete(None);
        Ok(())
    }
}
