//! The types by which gdbstub knows a processor.

use std::num::NonZeroUsize;

use gdbstub::arch::{Arch, RegId, Registers};

/// One architecture serves for all, since the description says what the registers are.
pub enum Described {}

impl Arch for Described {
    type Usize = u64;
    type Registers = AllRegisters;
    type BreakpointKind = usize;
    type RegId = SlotNumber;
}

/// The bytes of every slot. Those of an absent one are None.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AllRegisters(pub Vec<Option<u8>>);

impl Registers for AllRegisters {
    type ProgramCounter = u64;

    /// gdbstub needs this only for breakpoints with conditions, which are left to GDB.
    fn pc(&self) -> u64 {
        0
    }

    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        self.0.iter().copied().for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, bytes: &[u8]) -> Result<(), ()> {
        self.0 = bytes.iter().copied().map(Some).collect();
        Ok(())
    }
}

#[derive(Debug)]
pub struct SlotNumber(pub usize);

impl RegId for SlotNumber {
    fn from_raw_id(number: usize) -> Option<(Self, Option<NonZeroUsize>)> {
        Some((Self(number), None))
    }
}
