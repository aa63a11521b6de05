//! The x87 and SSE registers, as bytes of the image that `fxsave` writes.

use pwb_counters::ThreadId;
use pwb_emu::Register;
use pwb_emu::inspect::Pause;

const USED_OFFSET: usize = 4;
pub const MXCSR_OFFSET: usize = 24;
pub const STACK_OFFSET: usize = 32;
pub const XMM_OFFSET: usize = 160;

/// The word of the image that holds a byte, and the byte's shift in it.
fn place(offset: usize) -> (Register, usize) {
    (Register::FloatImage((offset / 8) as u8), offset % 8 * 8)
}

pub fn read(pause: &mut Pause, thread: ThreadId, offset: usize, length: usize) -> u128 {
    let places = (offset..offset + length).map(place);
    places.rfold(0, |value, (word, shift)| value << 8 | u128::from(pause.register(thread, word) >> shift & 0xff))
}

pub fn write(pause: &mut Pause, thread: ThreadId, offset: usize, length: usize, value: u128) {
    for ((word, shift), byte) in (offset..offset + length).map(place).zip(value.to_le_bytes()) {
        let others = pause.register(thread, word) & !(0xff << shift);
        pause.set_register(thread, word, others | u64::from(byte) << shift);
    }
}

const VALID: u128 = 0;
const ZERO: u128 = 1;
const SPECIAL: u128 = 2;
const EMPTY: u128 = 3;

/// Two bits for each register by its number, whereas the image has the registers from the top of the stack.
pub fn tags(pause: &mut Pause, thread: ThreadId) -> u128 {
    let (status, used) = (read(pause, thread, 2, 2), read(pause, thread, USED_OFFSET, 1));
    let top = (status >> 11 & 7) as usize;
    let tag = |n: usize| {
        let value = read(pause, thread, STACK_OFFSET + 16 * ((n + 8 - top) % 8), 10);
        let tag = match (value >> 64 & 0x7fff, value as u64) {
            _ if used >> n & 1 == 0 => EMPTY,
            (0, 0) => ZERO,
            (1..0x7fff, significand) if significand >> 63 == 1 => VALID,
            _ => SPECIAL,
        };
        tag << (2 * n)
    };
    (0..8).map(tag).sum()
}

/// The image keeps only whether each register is empty.
pub fn set_tags(pause: &mut Pause, thread: ThreadId, tags: u128) {
    let used = (0..8).filter(|n| tags >> (2 * n) & EMPTY != EMPTY).map(|n| 1 << n).sum();
    write(pause, thread, USED_OFFSET, 1, used);
}
