//! The fixed segments of the MIPS32 address space. Only the lower 32 bits of an address matter.

pub const KSEG0: u64 = 0x8000_0000;
pub const KSEG1: u64 = 0xa000_0000;
pub const SEGMENT_SIZE: u64 = KSEG1 - KSEG0;

/// Whether an address lies in kseg0 or kseg1, which need no TLB.
pub fn is_unmapped(address: u64) -> bool {
    address as u32 >> 30 == 2
}

/// Whether it lies in kseg1.
pub fn is_uncached(address: u64) -> bool {
    address as u32 >> 29 == 5
}
