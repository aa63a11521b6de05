//! Scans x86 code for function starts, and for the jumps into cold parts.
//!
//! Nothing is disassembled. Any byte that could be an opcode with a 32-bit distance is tried, and the place that it
//! leads to decides: stray bytes seldom lead into the code at all, and hardly ever to just after a function's end.

use std::ops::Range;

use pwb_counters::Isa;
use rustc_hash::FxHashSet;

use super::padding;
use crate::image::Image;
use crate::spans::Spans;

const CALL: u8 = 0xe8;
const JMP: u8 = 0xe9;

/// `push %ebp; mov %esp, %ebp`, and the same with 64 bits.
const PROLOGUES: [&[u8]; 2] = [&[0x55, 0x89, 0xe5], &[0x55, 0x48, 0x89, 0xe5]];

/// How far before a function's start its predecessor may end.
const MAX_PADDING: u64 = 64;

#[derive(Default)]
pub struct Scan {
    pub starts: Vec<u64>,
    /// The start of a fragment and the address of a jump to it, in ascending order.
    pub owners: Vec<(u64, u64)>,
}

/// Looks for starts within `unknown`, and for the owners of the code at `fragments`.
pub fn scan(image: &Image, unknown: &[Range<u64>], mut fragments: FxHashSet<u64>) -> Scan {
    let mut scan = Scan::default();
    if unknown.is_empty() && fragments.is_empty() {
        return scan;
    }
    let unknown: Spans<()> = unknown.iter().cloned().collect();
    let mut candidates = FxHashSet::default();
    for region in image.code().ranges() {
        let code = image.within(&region);
        for offset in may_be_opcodes(code) {
            let (address, Some(bytes)) = (region.start + offset as u64, code.get(offset..offset + 7)) else { break };
            let target = |length: usize| {
                let distance = i32::from_le_bytes(std::array::from_fn(|index| bytes[length - 4 + index]));
                (address + length as u64).wrapping_add_signed(distance.into())
            };
            let mut jump = |target| {
                if fragments.remove(&target) {
                    scan.owners.push((target, address));
                }
            };
            let start = match *bytes {
                // A call to the next instruction reads the pc.
                [CALL, 0, 0, 0, 0, ..] => continue,
                [CALL, ..] => target(5),
                // `lea function(%rip), %register`
                [0x48 | 0x4c, 0x8d, mode, ..] if mode & 0xc7 == 0x05 && image.isa == Isa::X86_64 => target(7),
                [0x55, ..] if PROLOGUES.iter().any(|prologue| bytes.starts_with(prologue)) => address,
                [JMP, ..] => {
                    jump(target(5));
                    continue;
                }
                [0x0f, 0x80..=0x8f, ..] => {
                    jump(target(6));
                    continue;
                }
                _ => continue,
            };
            if unknown.contains(start) && candidates.insert(start) && follows_an_end(image, start) {
                scan.starts.push(start);
            }
        }
    }
    scan.owners.sort_unstable();
    scan
}

/// The offsets at which [`scan`] may find something. They are sifted 64 at a time, without a branch to mispredict.
fn may_be_opcodes(code: &[u8]) -> impl Iterator<Item = usize> {
    let sift = |first: u8, second: u8| {
        let is_lea = (first | 4 == 0x4c) & (second == 0x8d);
        (first | 1 == JMP) | (first == 0x55) | is_lea | (first == 0x0f) & (second & 0xf0 == 0x80)
    };
    let blocks = code.chunks(64).zip(code.get(1..).unwrap_or_default().chunks(64)).zip((0..).step_by(64));
    blocks.flat_map(move |((firsts, seconds), start)| {
        let mut flags = [0; 64];
        flags.iter_mut().zip(firsts.iter().zip(seconds)).for_each(|(flag, (&a, &b))| *flag = u8::from(sift(a, b)));
        // The product gathers the lowest bit of each byte in its highest.
        let pack = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let mut bits = flags.as_chunks().0.iter().rfold(0, |bits, flags| bits << 8 | pack(flags));
        std::iter::from_fn(move || {
            let bit = (bits != 0).then(|| bits.trailing_zeros())?;
            bits &= bits - 1;
            Some(start + bit as usize)
        })
    })
}

/// Whether only padding lies between `address` and an instruction that can be a function's last.
fn follows_an_end(image: &Image, address: u64) -> bool {
    const LONGEST_END: u64 = 6;
    let before = image.within(&(address.saturating_sub(MAX_PADDING + LONGEST_END)..address));
    (0..=before.len()).rev().any(|end| {
        let (code, rest) = before.split_at(end);
        let is_end = matches!(
            code,
            // `ret`, `hlt`, `ret $n`, `ud2`, and the jumps: short, through a register, through memory, and near.
            [.., 0xc3 | 0xf4]
                | [.., 0xc2, _, 0]
                | [.., 0x0f, 0x0b]
                | [.., 0xeb, _]
                | [.., 0xff, 0xe0..=0xe7]
                | [.., 0xff, 0x20..=0x23 | 0x26 | 0x27]
                | [.., 0xff, 0x60..=0x67, _]
                | [.., 0xff, 0x25, _, _, _, _]
                | [.., JMP | CALL, _, _, _, 0 | 0xff]
        );
        is_end && padding(image.isa, rest) == rest.len()
    })
}
