//! The MIPS16e encodings.

use pwb_counters::trace::Transfer::{Call, Jump};
use pwb_emu::arch::Condition::{Always, Tested};

use super::op::Class::*;
use super::op::{Op, Reg};

const NONE: Reg = Reg::NONE;
pub const JAL: u16 = 3;
pub const EXTEND: u16 = 30;

/// The size in bytes of the instruction that starts with `first`.
pub fn size(first: u16) -> usize {
    if matches!(first >> 11, JAL | EXTEND) { 4 } else { 2 }
}

/// The three-bit fields name `$16`, `$17`, and `$2` to `$7`.
pub fn register(field: u16) -> Reg {
    Reg::general(match field & 7 {
        low @ (0 | 1) => 16 + u32::from(low),
        other => other.into(),
    })
}

/// `second` matters only if `first` extends it.
pub fn decode(first: u16, second: u16) -> Op {
    let is_extended = first >> 11 == EXTEND;
    let half = if is_extended { second } else { first };
    let (rx, ry) = (register(half >> 8), register(half >> 5));
    let branch_if = |input| Op::control(Jump, Tested, [input]).without_delay_slot();
    match (half >> 11, half >> 8 & 7) {
        (0, _) => Op::new(Arithmetic, rx, [Reg::SP]),
        (1 | 13, _) => Op::new(Arithmetic, rx, []),
        (2, _) => Op::control(Jump, Always, []).without_delay_slot(),
        (JAL, _) => Op::control(Call, Always, []),
        (4 | 5, _) => branch_if(rx),
        (6, _) if half & 3 == 0 && !is_extended => Op::new(Logic, rx, [ry]),
        (6, _) => Op::new(Arithmetic, rx, [ry]),
        (8, _) => Op::new(Arithmetic, ry, [rx]),
        (9, _) => Op::new(Arithmetic, rx, [rx]),
        (10 | 11 | 14, _) => Op::new(Logic, Reg::T8, [rx]),
        (12, 0 | 1) => branch_if(Reg::T8),
        (12, 2) => Op::new(Store, NONE, [Reg::RA]).at(Reg::SP, NONE),
        (12, 3) => Op::new(Arithmetic, Reg::SP, [Reg::SP]),
        // save and restore, which take a cycle for each register that they move.
        (12, 4) if half & 0x80 != 0 => Op::new(Store, Reg::SP, [Reg::RA]).at(Reg::SP, NONE),
        (12, 4) => Op::new(Load, Reg::SP, []).at(Reg::SP, NONE),
        (12, 5) => Op::new(Logic, Reg::general((half & 0x18 | half >> 5 & 7).into()), [register(half)]),
        (12, 7) => Op::new(Logic, ry, [Reg::general(half.into())]),
        (16 | 17 | 19..=21, _) => Op::new(Load, ry, []).at(rx, NONE),
        (18, _) => Op::new(Load, rx, []).at(Reg::SP, NONE),
        (22, _) => Op::new(Load, rx, []),
        (24 | 25 | 27, _) => Op::new(Store, NONE, [ry]).at(rx, NONE),
        (26, _) => Op::new(Store, NONE, [rx]).at(Reg::SP, NONE),
        (28, _) => Op::new(Arithmetic, register(half >> 2), [rx, ry]),
        (29, _) => register_register(half),
        _ => Op::system(),
    }
}

pub fn fixable_access(first: u16, second: u16) -> Option<(usize, bool)> {
    let half = if first >> 11 == EXTEND { second } else { first };
    match (half >> 11, half >> 8 & 7) {
        (17, _) => Some((2, true)),
        (21 | 25, _) => Some((2, false)),
        (18 | 19 | 22 | 26 | 27, _) | (12, 2) => Some((4, false)),
        _ => None,
    }
}

fn register_register(half: u16) -> Op {
    let (rx, ry) = (register(half >> 8), register(half >> 5));
    let accumulator = Reg::accumulator(0);
    match half & 31 {
        0 => {
            let [is_compact, links, to_ra] = [0x80, 0x40, 0x20].map(|bit| half & bit != 0);
            let op = Op::jump_to(if to_ra { Reg::RA } else { rx }, if links { Reg::RA } else { NONE });
            if is_compact { op.without_delay_slot() } else { op }
        }
        2 | 3 | 10 => Op::new(Logic, Reg::T8, [rx, ry]),
        4 | 6 | 7 => Op::new(Arithmetic, ry, [rx, ry]),
        11 => Op::new(Arithmetic, rx, [ry]),
        12..=14 => Op::new(Logic, rx, [rx, ry]),
        15 => Op::new(Logic, rx, [ry]),
        16 | 18 => Op::new(FromAccumulator, rx, [accumulator]),
        17 => Op::new(Logic, rx, [rx]),
        24 | 25 => Op::new(MultiplyWide, accumulator, [rx, ry]),
        26 | 27 => Op::new(Divide, accumulator, [rx, ry]),
        _ => Op::system(),
    }
}
