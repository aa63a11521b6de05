//! Keeps track of where each temporary's value is, and hands out the host's registers.
//!
//! | Registers | Use |
//! | --- | --- |
//! | RAX, RCX, RDX | Within one op |
//! | RBP | The guest's registers |
//! | R13 | Unicorn's TLB |
//! | R14, R15, RBX, R12 | The globals that are *pinned*, from block to block |
//! | The others | Any value, up to the next label |
//!
//! A value that has to reach memory is stored as soon as it is made, so a register can be dropped at any branch.

use super::super::ir::Ir;
use super::super::sys::*;
use super::liveness::Live;
use crate::unicorn::assembler::*;

pub const ENV: Reg = RBP;
pub const TLB: Reg = R13;
pub const PINNED: [Reg; 4] = [R15, R14, RBX, R12];
/// No call keeps them.
pub const LENT: [Reg; 6] = [RSI, RDI, R8, R9, R10, R11];

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Home,
    /// With whether its home has it too.
    Lent(Reg, bool),
    Number(i64),
    Pinned(Reg),
}

pub struct Registers {
    pub asm: Assembler,
    pub ir: Ir,
    /// By the index of the temporary.
    places: Vec<Place>,
    /// By register: its temporary, and the op that last used it.
    holders: [Option<(usize, u32)>; 16],
    /// The temporaries that may be numbers.
    numbers: Vec<usize>,
    /// The op that is being written, and its number.
    pub live: Live,
    now: u32,
    /// The end of the last instruction that set the flags from its result, and the size and register of that.
    pub flags: Option<(usize, Size, Reg)>,
}

impl Registers {
    /// `pinned` are the indices of those globals.
    pub fn new(ir: Ir, asm: Assembler, pinned: [usize; PINNED.len()], first: Live) -> Self {
        let mut places = vec![Place::Home; ir.context().nb_temps as usize];
        pinned.iter().zip(PINNED).for_each(|(&temp, reg)| places[temp] = Place::Pinned(reg));
        places[ir.index_of(ir.env().0)] = Place::Pinned(ENV);
        Self { asm, ir, places, holders: [None; _], numbers: Vec::new(), live: first, now: 0, flags: None }
    }

    pub fn start_op(&mut self, live: Live) {
        (self.live, self.now) = (live, self.now + 1);
    }

    fn temp(&self, argument: usize) -> usize {
        self.ir.index_of(self.live.op.arg(argument))
    }

    /// Where a temporary is kept in memory, and its size. Those that are not globals have a word of the frame each.
    pub fn home(ir: Ir, temp: usize) -> (Operand, Size) {
        let it = &ir.context().temps[temp];
        let size = if it.type_() == TCG_TYPE_I32 { Size::Word } else { Size::Quad };
        match temp.checked_sub(ir.context().nb_globals as usize) {
            Some(nth) => (at(RSP, (nth * size_of::<u64>()) as isize), size),
            None => (at(ENV, it.mem_offset), size),
        }
    }

    /// Where an argument is now.
    pub fn peek(&self, argument: usize) -> Operand {
        match self.places[self.temp(argument)] {
            Place::Home => Self::home(self.ir, self.temp(argument)).0,
            Place::Lent(reg, _) | Place::Pinned(reg) => reg.into(),
            Place::Number(number) => Operand::Number(number),
        }
    }

    /// An input, which stays where it is until the op ends. One that is read again later is loaded.
    pub fn input(&mut self, argument: usize) -> Operand {
        let temp = self.temp(argument);
        match self.places[temp] {
            Place::Home if self.live.is_read_later(argument) => {
                let (reg, (home, size)) = (self.lend(), Self::home(self.ir, temp));
                self.asm.load(size, reg, home);
                (self.places[temp], self.holders[usize::from(reg.0)]) =
                    (Place::Lent(reg, true), Some((temp, self.now)));
            }
            Place::Lent(reg, _) => self.holders[usize::from(reg.0)] = Some((temp, self.now)),
            _ => {}
        }
        self.peek(argument)
    }

    /// The register of an input that the first output may take, since the input is not needed afterwards.
    pub fn reusable(&self, argument: usize) -> Option<Reg> {
        match (self.places[self.temp(argument)], self.places[self.temp(0)]) {
            (Place::Pinned(reg), Place::Pinned(output)) => (reg == output).then_some(reg),
            (Place::Lent(..), Place::Pinned(_)) => None,
            (Place::Lent(reg, _), _) => (!self.live.is_read_later(argument)).then_some(reg),
            _ => None,
        }
    }

    /// A register for the first output. It may be that of the input `over`, but is none of those in `avoid`.
    pub fn output(&mut self, over: usize, avoid: &[Operand]) -> Reg {
        let is_free = |reg: &Reg| !avoid.contains(&(*reg).into());
        match self.places[self.temp(0)] {
            Place::Pinned(reg) => Some(reg).filter(is_free).unwrap_or(RAX),
            _ => match self.reusable(over).filter(is_free) {
                Some(reg) => reg,
                None if self.live.is_read_later(0) => self.lend(),
                None => RAX,
            },
        }
    }

    /// Whether the first output is the same temporary as an input, has this size, and is needed only at home.
    pub fn changes_home(&self, argument: usize, size: Size) -> bool {
        let is_at_home = self.places[self.temp(0)] == Place::Home && Self::home(self.ir, self.temp(0)).1 == size;
        self.temp(0) == self.temp(argument) && is_at_home && !self.live.is_read_later(0)
    }

    /// A register that holds nothing, and that this op has not used.
    fn lend(&mut self) -> Reg {
        let last_use = |reg: &Reg| self.holders[usize::from(reg.0)].map(|(_, used)| used);
        let reg = LENT.into_iter().min_by_key(last_use).expect("there are registers");
        self.vacate(reg);
        reg
    }

    fn vacate(&mut self, reg: Reg) {
        if let Some((temp, _)) = self.holders[usize::from(reg.0)].take()
            && let Place::Lent(_, false) = std::mem::replace(&mut self.places[temp], Place::Home)
        {
            let (home, size) = Self::home(self.ir, temp);
            self.asm.store(size, home, reg);
        }
    }

    fn forget(&mut self, temp: usize) {
        match self.places[temp] {
            Place::Pinned(_) => return,
            Place::Lent(reg, _) => self.holders[usize::from(reg.0)] = None,
            _ => {}
        }
        self.places[temp] = Place::Home;
    }

    /// Frees the inputs that are not read again.
    pub fn release_inputs(&mut self) {
        let Live { outputs, inputs, .. } = self.live;
        for input in usize::from(outputs)..usize::from(outputs + inputs) {
            if !self.live.is_read_later(input) {
                self.forget(self.temp(input));
            }
        }
    }

    /// Ends an op with its one result.
    pub fn finish(&mut self, value: impl Into<Operand>) {
        self.release_inputs();
        self.give(0, value.into());
    }

    /// Gives an output its value, after the inputs have been released.
    pub fn give(&mut self, output: usize, value: Operand) {
        let temp = self.temp(output);
        let (home, size) = Self::home(self.ir, temp);
        if let Place::Pinned(reg) = self.places[temp] {
            return self.asm.load(size, reg, value);
        }
        self.forget(temp);
        let (is_stored, is_read) = (self.live.is_stored(output), self.live.is_read_later(output));
        match value {
            _ if !is_read && !is_stored => {}
            _ if !is_read => self.asm.store(size, home, value),
            Operand::Number(number) => {
                is_stored.then(|| self.asm.store(size, home, value));
                self.places[temp] = Place::Number(number);
                self.numbers.push(temp);
            }
            _ => {
                let reg = match value {
                    Operand::Reg(reg) if LENT.contains(&reg) && self.holders[usize::from(reg.0)].is_none() => reg,
                    _ => self.lend(),
                };
                self.asm.load(size, reg, value);
                is_stored.then(|| self.asm.store(size, home, reg));
                (self.places[temp], self.holders[usize::from(reg.0)]) =
                    (Place::Lent(reg, is_stored), Some((temp, self.now)));
            }
        }
    }

    /// Saves what a call would lose. The registers still have their values.
    pub fn vacate_all(&mut self) {
        LENT.into_iter().for_each(|reg| self.vacate(reg));
    }

    /// Forgets all that is known of the globals, or of every temporary. What is still needed is at home.
    pub fn flush(&mut self, only_globals: bool) {
        let holders = self.holders.map(|holder| holder.map(|(temp, _)| temp));
        let mut numbers = std::mem::take(&mut self.numbers);
        let is_meant = |ir: Ir, temp| !only_globals || ir.is_global(temp);
        for temp in holders.into_iter().flatten().chain(numbers.iter().copied()) {
            is_meant(self.ir, temp).then(|| self.forget(temp));
        }
        numbers.retain(|&temp| !is_meant(self.ir, temp));
        self.numbers = numbers;
    }
}
