//! The values that a marker is given, and those that a call passes and returns.

use pwb_counters::Isa;
use pwb_objects::markers::{Argument, Location, Term};
use pwb_objects::{Site, SiteKind};

use super::Pause;
use crate::Register;

/// How a call passes integers and pointers.
struct Convention {
    stack_pointer: u8,
    /// The registers of the first arguments.
    registers: &'static [u8],
    /// Where the others start, from the stack pointer at the function's entry.
    first_on_stack: u64,
    /// None if the call pushes it.
    return_address: Option<u8>,
    /// The result, and the second word of a long one.
    result: [u8; 2],
}

const O32: Convention = Convention {
    stack_pointer: 29,
    registers: &[4, 5, 6, 7],
    first_on_stack: 16,
    return_address: Some(31),
    result: [2, 3],
};
const I386: Convention =
    Convention { stack_pointer: 4, registers: &[], first_on_stack: 4, return_address: None, result: [0, 2] };
const X86_64: Convention = Convention { registers: &[7, 6, 2, 1, 8, 9], first_on_stack: 8, ..I386 };

/// How many arguments of a function are read when nothing says how many it has.
const ARGUMENTS: usize = 6;

/// The low `size` bytes of `bits` as a number.
fn extend(bits: u64, size: usize, is_signed: bool) -> i64 {
    let spare = 64 - 8 * size as u32;
    if is_signed { (bits << spare) as i64 >> spare } else { (bits << spare >> spare) as i64 }
}

impl Pause<'_> {
    fn convention(&self) -> &'static Convention {
        match self.isa() {
            Isa::Mips | Isa::Mipsel => &O32,
            Isa::I386 => &I386,
            Isa::X86_64 => &X86_64,
        }
    }

    fn general(&mut self, number: u8) -> u64 {
        self.register(self.thread(), Register::General(number))
    }

    fn load(&mut self, address: u64, size: usize) -> Option<u64> {
        let (mut bytes, isa) = ([0; 8], self.isa());
        let address = extend(address, isa.pointer_size(), false) as u64;
        self.space(self.thread()).read(address, &mut bytes[..size]).ok()?;
        if isa.is_big_endian() {
            bytes[..size].reverse();
        }
        Some(u64::from_le_bytes(bytes))
    }

    /// The arguments at the site that is paused at: a marker's own, or the first six words that a function is passed.
    /// None stands for one that cannot be read.
    pub fn arguments(&mut self, site: &Site) -> Vec<Option<i64>> {
        let bias = self.address(self.thread()).wrapping_sub(site.address);
        match &site.kind {
            SiteKind::Marker(marker) => marker.arguments.iter().map(|it| self.evaluate(it.as_ref()?, bias)).collect(),
            SiteKind::Entry => {
                let size = self.isa().pointer_size();
                (0..ARGUMENTS).map(|nth| Some(extend(self.argument_word(nth)?, size, true))).collect()
            }
            SiteKind::Instruction => Vec::new(),
        }
    }

    fn argument_word(&mut self, nth: usize) -> Option<u64> {
        let (convention, size) = (self.convention(), self.isa().pointer_size());
        if let Some(&number) = convention.registers.get(nth) {
            return Some(self.general(number));
        }
        let offset = convention.first_on_stack + ((nth - convention.registers.len()) * size) as u64;
        let address = self.stack_pointer().wrapping_add(offset);
        self.load(address, size)
    }

    fn evaluate(&mut self, argument: &Argument, bias: u64) -> Option<i64> {
        let mut sum = |terms: &[Term]| {
            let values = terms.iter().map(|term| match *term {
                Term::Constant(value) => value as u64,
                Term::Linked(address) => address.wrapping_add(bias),
                Term::Register(number, scale) => self.general(number).wrapping_mul(scale.into()),
            });
            values.fold(0, u64::wrapping_add)
        };
        let bits = match &argument.location {
            Location::Value(terms) => sum(terms),
            Location::Memory(terms) => {
                let address = sum(terms);
                self.load(address, argument.size)?
            }
            &Location::Register(number, shift) => self.general(number) >> shift,
            &Location::Pair(low, high) => self.general(low) | self.general(high) << 32,
        };
        Some(extend(bits, argument.size, argument.is_signed))
    }

    /// The paused thread's stack pointer.
    pub fn stack_pointer(&mut self) -> u64 {
        self.general(self.convention().stack_pointer)
    }

    /// At a function's entry: the address that it will return to, and the stack pointer that its caller had.
    pub fn return_point(&mut self) -> Option<(u64, u64)> {
        let (stack_pointer, size) = (self.stack_pointer(), self.isa().pointer_size());
        match self.convention().return_address {
            Some(number) => Some((self.general(number) & !1, stack_pointer)),
            None => Some((self.load(stack_pointer, size)?, stack_pointer.wrapping_add(size as u64))),
        }
    }

    /// Just after a return: the word that was returned.
    pub fn result(&mut self) -> i64 {
        extend(self.general(self.convention().result[0]), self.isa().pointer_size(), true)
    }
}
