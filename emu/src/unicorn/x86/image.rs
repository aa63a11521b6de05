//! The state of the x87 and SSE units, as `fxsave` lays it out.

use std::arch::asm;
use std::mem::offset_of;

use crate::unicorn::mxcsr;

/// The x87's flags in its status word, and their masks in its control word.
pub const EXCEPTIONS: u16 = 0x3f;
/// The two bits of the status word that say that an exception is pending.
pub const PENDING: u16 = 0x8080;
const TOP_SHIFT: u16 = 11;

/// Processors differ in whether they believe the bits that say that an exception is pending.
pub fn consistent(status: u16, control: u16) -> u16 {
    if status & !control & EXCEPTIONS == 0 { status & !PENDING } else { status | PENDING }
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Image {
    pub control: u16,
    pub status: u16,
    /// A bit for each register that is not empty, not counted from the top.
    pub tags: u16,
    pub last_opcode: u16,
    pub last_instruction: u64,
    pub last_operand: u64,
    pub mxcsr: u32,
    pub valid_mxcsr: u32,
    /// From the top.
    pub stack: [u128; 8],
    pub xmm: [[u64; 2]; 16],
    pub unused: [u128; 6],
}

impl Image {
    pub fn xmm_count(long_mode: bool) -> usize {
        if long_mode { 16 } else { 8 }
    }

    /// How many of its bytes the guest's `fxsave` writes.
    pub fn used(long_mode: bool) -> u16 {
        (offset_of!(Self, xmm) + Self::xmm_count(long_mode) * size_of::<u128>()) as u16
    }

    pub fn of_host() -> Self {
        let mut image = Self::default();
        // SAFETY: the image has the size and the alignment, and the instruction does not wait.
        unsafe { asm!("fxsave [{}]", in(reg) &raw mut image, options(nostack, preserves_flags)) };
        image
    }

    /// Writes the host's units, but leaves their SSE exceptions masked.
    ///
    /// # Safety
    /// Until they are reset, no x87 instruction may wait without first looking for an exception that is unmasked.
    pub unsafe fn restore(&mut self) {
        self.mxcsr = self.mxcsr & mxcsr::VALID | mxcsr::MASKS;
        self.status = consistent(self.status, self.control);
        // SAFETY: as for `of_host`, and MXCSR is valid.
        unsafe { asm!("fxrstor [{}]", in(reg) self, clobber_abi("C"), options(nostack, readonly)) };
    }

    pub fn rounding(&self) -> u16 {
        self.control >> 10 & 3
    }

    pub fn masks(&self, exceptions: u16) -> bool {
        self.control & exceptions == exceptions
    }

    pub fn change_status(&mut self, cleared: u16, set: u16) {
        self.status = self.status & !cleared | set;
    }

    /// The number of the register that is so far from the top.
    fn number(&self, index: usize) -> u16 {
        ((self.status >> TOP_SHIFT) + index as u16) % 8
    }

    /// A register of the stack, unless it is empty.
    pub fn register(&self, index: usize) -> Option<u128> {
        (self.tags >> self.number(index) & 1 != 0).then_some(self.stack[index])
    }

    fn move_top_to(&mut self, index: usize) {
        self.change_status(7 << TOP_SHIFT, self.number(index) << TOP_SHIFT);
        self.stack.rotate_left(index);
    }

    pub fn pop(&mut self) {
        self.tags &= !(1 << self.number(0));
        self.move_top_to(1);
    }

    pub fn push(&mut self, value: u128) {
        self.move_top_to(7);
        self.tags |= 1 << self.number(0);
        self.stack[0] = value;
    }
}
