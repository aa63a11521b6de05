//! The values that a marker is given, and those that a call passes and returns.

use pwb_objects::markers::{Argument, Location, Term};
use pwb_objects::{Convention, Site};

use super::Pause;
use crate::Register;

/// The low `size` bytes of `bits` as a number.
fn extend(bits: u64, size: usize, is_signed: bool) -> i64 {
    let spare = 64 - 8 * size as u32;
    if is_signed { (bits << spare) as i64 >> spare } else { (bits << spare >> spare) as i64 }
}

impl Pause<'_> {
    fn general(&mut self, number: u8) -> u64 {
        self.register(self.thread(), Register::General(number))
    }

    fn load(&mut self, address: u64, size: usize) -> Option<u64> {
        let isa = self.isa();
        let address = extend(address, isa.pointer_size(), false) as u64;
        self.space(self.thread()).read_number(address, size, isa.is_big_endian())
    }

    /// The arguments of the marker or function that is paused at. None stands for one that cannot be read.
    pub fn arguments(&mut self, site: &Site) -> Vec<Option<i64>> {
        let (bias, isa) = (self.address(self.thread()).wrapping_sub(site.address), self.isa());
        let arguments = self.catalog().signature(site, isa).arguments;
        arguments.iter().map(|argument| self.evaluate(argument.as_ref()?, bias)).collect()
    }

    /// A value of the paused thread's, or the bits of one with a fraction. `bias` is that of its object.
    pub fn evaluate(&mut self, argument: &Argument, bias: u64) -> Option<i64> {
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
        self.general(Convention::of(self.isa()).stack_pointer)
    }

    /// At a function's entry: the address that it will return to, and the stack pointer that its caller had.
    pub fn return_point(&mut self) -> Option<(u64, u64)> {
        let (stack_pointer, size) = (self.stack_pointer(), self.isa().pointer_size());
        match Convention::of(self.isa()).return_address {
            Some(number) => Some((self.general(number) & !1, stack_pointer)),
            None => Some((self.load(stack_pointer, size)?, stack_pointer.wrapping_add(size as u64))),
        }
    }
}
