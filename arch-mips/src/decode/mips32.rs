//! The 32-bit encodings: MIPS32 release 2, with the FPU and both revisions of the DSP extension.

use pwb_counters::trace::Transfer::{Call, Jump};
use pwb_emu::arch::Condition::{self, Always, Likely, Tested};

use super::Word;
use super::op::Class::{self, *};
use super::op::{Op, Reg};

const NONE: Reg = Reg::NONE;

fn registers(word: Word) -> [Reg; 3] {
    [word.rs(), word.rt(), word.rd()].map(Reg::general)
}

pub fn decode(word: Word) -> Op {
    let [rs, rt, _] = registers(word);
    let ft = Reg::float(word.rt());
    match word.opcode() {
        0 => special(word),
        1 => register_immediate(word),
        2 => Op::control(Jump, Always, []),
        3 | 29 => Op::control(Call, Always, []),
        opcode @ (4..=7 | 20..=23) => {
            let other = if opcode & 2 == 0 { rt } else { NONE };
            compare_and_branch([rs, other], opcode & 1 == 0, opcode >= 20)
        }
        8 | 9 | 15 => Op::new(Arithmetic, rt, [rs]),
        10..=14 => Op::new(Logic, rt, [rs]),
        16 if word.rs() == 0 => Op::new(FromSystem, rt, []),
        16 if word.rs() == 4 => Op::new(System, NONE, [rt]),
        17 => float(word),
        19 => float_indexed(word),
        28 => special2(word),
        31 => special3(word),
        // lwl and lwr merge into their register late enough not to wait for it.
        32..=38 | 48 => Op::new(Load, rt, []).at(rs, NONE),
        40..=43 | 46 => Op::new(Store, NONE, [rt]).at(rs, NONE),
        56 => Op::new(StoreConditional, rt, [rt]).at(rs, NONE),
        51 => Op::new(Prefetch, NONE, []).at(rs, NONE),
        49 | 53 => Op::new(FloatLoad, ft, []).at(rs, NONE),
        57 | 61 => Op::new(FloatStore, NONE, [ft]).at(rs, NONE),
        _ => Op::system(),
    }
}

pub fn fixable_access(word: Word) -> Option<(usize, bool)> {
    match (word.opcode(), word.function(), word.sa()) {
        (33, ..) | (31, 10, 4) => Some((2, true)),
        (37 | 41, ..) => Some((2, false)),
        (35 | 43 | 49 | 57, ..) | (31, 10, 0) | (19, 0 | 8, _) => Some((4, false)),
        (53 | 61, ..) | (19, 1 | 9, _) => Some((8, false)),
        _ => None,
    }
}

fn condition(likely: bool) -> Condition {
    if likely { Likely } else { Tested }
}

/// A branch that compares a register with itself is no conditional branch: it is `b`, or it does nothing.
fn compare_and_branch(inputs: [Reg; 2], taken_if_equal: bool, likely: bool) -> Op {
    match (inputs[0] == inputs[1], taken_if_equal) {
        (false, _) => Op::control(Jump, condition(likely), inputs),
        (true, true) => Op::control(Jump, Always, []),
        (true, false) => Op::default(),
    }
}

fn register_immediate(word: Word) -> Op {
    let [rs, ..] = registers(word);
    let (taken_if_zero, likely) = (word.rt() & 1 != 0, word.rt() & 2 != 0);
    match word.rt() {
        0..=3 => compare_and_branch([rs, NONE], taken_if_zero, likely),
        16..=19 if rs != NONE => Op::control(Call, condition(likely), [rs]),
        17 | 19 => Op::control(Call, Always, []),
        // These only read the pc.
        16 => Op { result: Reg::RA, ..Op::control(Jump, Always, []) },
        18 => Op::new(Arithmetic, Reg::RA, []),
        // bposge32.
        28 => Op::control(Jump, Tested, []),
        _ => Op::new(System, NONE, [rs]),
    }
}

fn special(word: Word) -> Op {
    let [rs, rt, rd] = registers(word);
    match word.function() {
        0 if word.sa() <= 8 => Op::new(Logic, rd, [rt]),
        0 | 2 | 3 => Op::new(Arithmetic, rd, [rt]),
        1 => Op::new(ConditionalMove, rd, [rs, rd, Reg::CONDITIONS]),
        8 => Op::jump_to(rs, NONE),
        9 => Op::jump_to(rs, rd),
        10 | 11 => Op::new(ConditionalMove, rd, [rs, rt, rd]),
        15 => Op::new(Sync, NONE, []),
        16 | 18 => Op::new(FromAccumulator, rd, [Reg::accumulator(word.rs())]),
        17 | 19 => Op::new(ToAccumulator, Reg::accumulator(word.rd()), [rs]),
        24 | 25 => Op::new(MultiplyWide, Reg::accumulator(word.rd()), [rs, rt]),
        26 | 27 => Op::new(Divide, Reg::accumulator(0), [rs, rt]),
        // The older spelling of `move`.
        33 if rt == NONE => Op::new(Logic, rd, [rs]),
        4 | 6 | 7 | 32..=35 => Op::new(Arithmetic, rd, [rs, rt]),
        36..=39 | 42 | 43 => Op::new(Logic, rd, [rs, rt]),
        48..=54 => Op::new(System, NONE, [rs, rt]),
        _ => Op::system(),
    }
}

fn special2(word: Word) -> Op {
    let [rs, rt, rd] = registers(word);
    let accumulator = Reg::accumulator(word.rd());
    match word.function() {
        0 | 1 | 4 | 5 => Op::new(MultiplyAdd, accumulator, [rs, rt, accumulator]),
        2 => Op::new(Multiply, rd, [rs, rt]),
        32 | 33 => Op::new(Arithmetic, rd, [rs]),
        _ => Op::system(),
    }
}

fn special3(word: Word) -> Op {
    let [rs, rt, rd] = registers(word);
    match word.function() {
        0 => Op::new(Arithmetic, rt, [rs]),
        4 => Op::new(Arithmetic, rt, [rs, rt]),
        // wsbh; then seb and seh.
        32 if word.sa() == 2 => Op::new(Arithmetic, rd, [rt]),
        32 => Op::new(Logic, rd, [rt]),
        59 => Op::new(FromSystem, rt, []),
        10 => Op::new(Load, rd, []).at(rs, rt),
        12 | 49 => Op::new(DspAlu, rt, [rs, rt]),
        16..=19 | 24 | 48 | 56 => dsp(word),
        _ => Op::system(),
    }
}

/// The function field picks a group of DSP instructions, and `sa` one of the group.
fn dsp(word: Word) -> Op {
    let [rs, rt, rd] = registers(word);
    let accumulator = Reg::accumulator(word.rd());
    let class = |saturates| if saturates { DspSaturating } else { DspAlu };
    match (word.function(), word.sa()) {
        (16, 6 | 7 | 28..=31) | (24, 12 | 14 | 22 | 23) => Op::new(Multiply, rd, [rs, rt]),
        (16, operation) => Op::new(class(matches!(operation, 4 | 5 | 12..=15 | 22 | 23)), rd, [rs, rt]),
        (17, operation) => Op::new(class(matches!(operation, 15 | 21)), rd, [rs, rt]),
        // repl has an immediate where the others have registers.
        (18, 2 | 10) => Op::new(DspAlu, rd, []),
        (18, operation) => Op::new(class(matches!(operation, 1 | 9 | 17)), rd, [rt]),
        (19, operation) => {
            let amount = if operation & 2 != 0 { rs } else { NONE };
            Op::new(class(matches!(operation, 12 | 14 | 20 | 22)), rd, [rt, amount])
        }
        (24, _) => Op::new(DspAlu, rd, [rs, rt]),
        (48, 12 | 13 | 16 | 18 | 26 | 27) => Op::new(DspSaturatingMac, accumulator, [rs, rt, accumulator]),
        (48, _) => Op::new(DspMac, accumulator, [rs, rt, accumulator]),
        // rddsp and wrdsp; the shifts of an accumulator; the extractions from one.
        (_, 18) => Op::new(DspAlu, rd, []),
        (_, 19) => Op::new(DspAlu, NONE, [rs]),
        (_, 26) => Op::new(DspMac, accumulator, [accumulator]),
        (_, 27 | 31) => Op::new(DspMac, accumulator, [rs, accumulator]),
        (_, operation) => Op::new(FromAccumulator, rt, [accumulator, if operation & 1 != 0 { rs } else { NONE }]),
    }
}

fn float(word: Word) -> Op {
    const DOUBLE: u32 = 17;
    let rt = Reg::general(word.rt());
    let [ft, fs, fd] = [word.rt(), word.rd(), word.sa()].map(Reg::float);
    let by_format = |single: Class, double: Class| if word.rs() == DOUBLE { double } else { single };
    match (word.rs(), word.function()) {
        (0 | 3, _) => Op::new(FloatTransfer, rt, [fs]),
        (2, _) => Op::new(FloatTransfer, rt, [Reg::CONDITIONS]),
        (4 | 7, _) => Op::new(FloatTransfer, fs, [rt]),
        (6, _) => Op::new(FloatTransfer, Reg::CONDITIONS, [rt]),
        (8, _) => Op::control(Jump, condition(word.rt() & 2 != 0), [Reg::CONDITIONS]),
        (..=15, _) => Op::system(),
        (_, 0 | 1) => Op::new(FloatAdd, fd, [fs, ft]),
        (_, 2) => Op::new(by_format(FloatMultiplySingle, FloatMultiplyDouble), fd, [fs, ft]),
        (_, 3) => Op::new(by_format(FloatDivideSingle, FloatDivideDouble), fd, [fs, ft]),
        (_, 4) => Op::new(by_format(FloatDivideSingle, FloatDivideDouble), fd, [fs]),
        (_, 8..=15 | 36 | 37) => Op::new(FloatToInteger, fd, [fs]),
        (_, 17) => Op::new(FloatAdd, fd, [fs, Reg::CONDITIONS]),
        (_, 18 | 19) => Op::new(FloatAdd, fd, [fs, rt]),
        (_, 21) => Op::new(by_format(FloatReciprocalSingle, FloatReciprocalDouble), fd, [fs]),
        (_, 22) => Op::new(by_format(FloatDivideSingle, FloatReciprocalRootDouble), fd, [fs]),
        (DOUBLE, 32) => Op::new(FloatNarrow, fd, [fs]),
        (_, 48..) => Op::new(FloatCompare, Reg::CONDITIONS, [fs, ft]),
        _ => Op::new(FloatAdd, fd, [fs]),
    }
}

fn float_indexed(word: Word) -> Op {
    let [base, index, _] = registers(word);
    let [fr, ft, fs, fd] = [word.rs(), word.rt(), word.rd(), word.sa()].map(Reg::float);
    match word.function() {
        0 | 1 | 5 => Op::new(FloatLoad, fd, []).at(base, index),
        8 | 9 | 13 => Op::new(FloatStore, NONE, [fs]).at(base, index),
        15 => Op::new(Prefetch, NONE, []).at(base, index),
        function @ 32.. if function & 7 == 0 => Op::new(FloatMultiplySingle, fd, [fr, fs, ft]),
        32.. => Op::new(FloatMultiplyDouble, fd, [fr, fs, ft]),
        _ => Op::system(),
    }
}
