//! The host's SSE control and status register.
//!
//! Reading or writing it takes as long as many additions, so it holds the guest's rounding mode and gathers the guest's
//! flags for as long as guest code runs. Its exceptions always stay masked. Host code that the guest calls back must do
//! no floating-point arithmetic, except in `asm!` or under [`with_default`].

use std::arch::asm;

/// The six flags, from the lowest: invalid, denormal, division by zero, overflow, underflow and inexact.
pub const FLAGS: u32 = 0x3f;
/// Each flag has its mask this much higher.
pub const MASKS_SHIFT: u32 = 7;
pub const MASKS: u32 = FLAGS << MASKS_SHIFT;
/// Round to nearest, with every exception masked.
pub const DEFAULT: u32 = MASKS;
pub const DENORMALS_ARE_ZERO: u32 = 1 << 6;
pub const ROUNDING_SHIFT: u32 = 13;
pub const FLUSH_TO_ZERO: u32 = 1 << 15;
/// The bits that exist.
pub const VALID: u32 = 0xffff;

pub fn get() -> u32 {
    let mut value = 0;
    // SAFETY: writes only the variable.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack, preserves_flags)) };
    value
}

/// Sets all but the masks.
pub fn set(value: u32) {
    // SAFETY: no reserved bit is set and nothing can trap. The module's rule keeps compiled arithmetic away.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &(value & VALID | MASKS), options(nostack, readonly)) };
}

/// Does the host's own work in the middle of the guest's.
pub fn with_default<T>(work: impl FnOnce() -> T) -> T {
    let guest = get();
    set(DEFAULT);
    let result = work();
    set(guest);
    result
}
