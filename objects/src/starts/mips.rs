//! Scans MIPS32 code for function starts. Compilers write no unwind tables for MIPS C code.
//!
//! Calls and the PIC prologue give most starts. Functions that are reached only through pointers or tail calls are
//! found by following control flow: one function ends where nothing falls through and no branch passes over.

use std::ops::Range;

use elf::abi;

use crate::image::Image;
use crate::spans::Spans;

const T9: u32 = 25;
const SP: u32 = 29;
const RA: u32 = 31;

const LUI_GP: u32 = 0x3c1c;
const ADDIU_GP_GP: u32 = 0x279c;
const ADDIU_SP_SP: u32 = 0x27bd;
const ADDU_GP_GP_T9: u32 = 0x0399_e021;

/// How many instructions at a place are looked at to tell whether a function starts there.
const LOOKAHEAD: usize = 32;

/// An instruction.
#[derive(Clone, Copy)]
pub struct Word(pub u32);

/// How an instruction passes control on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Next,
    Call(u64),
    IndirectCall,
    Branch(u64),
    Jump(u64),
    /// A return, or a tail call through t9.
    Leave,
    /// A jump through a table.
    Switch,
}

impl Word {
    fn opcode(self) -> u32 {
        self.0 >> 26
    }

    fn rs(self) -> u32 {
        self.0 >> 21 & 31
    }

    fn rt(self) -> u32 {
        self.0 >> 16 & 31
    }

    fn function(self) -> u32 {
        self.0 & 63
    }

    pub fn immediate(self) -> i32 {
        (self.0 as i16).into()
    }

    pub fn is_j(self) -> bool {
        self.opcode() == 2
    }

    fn flow(self, address: u64) -> Flow {
        let relative = address.wrapping_add_signed(4 + 4 * i64::from(self.immediate()));
        match (self.opcode(), self.rs(), self.rt()) {
            (0, RA | T9, _) if self.function() == 8 => Flow::Leave,
            (0, ..) if self.function() == 8 => Flow::Switch,
            (0, ..) if self.function() == 9 => Flow::IndirectCall,
            (2, ..) => Flow::Jump(jump_target(address, self)),
            (3, ..) => Flow::Call(jump_target(address, self)),
            // `bal`, and `b` as `beq` or `bgez`.
            (1, 0, 17) => Flow::Call(relative),
            (4, 0, 0) | (1, 0, 1) => Flow::Jump(relative),
            (1, _, 0..=3) | (4..=7 | 20..=23, ..) | (17, 8, _) => Flow::Branch(relative),
            _ => Flow::Next,
        }
    }

    /// By how much this moves the stack pointer.
    fn stack_change(self) -> Option<i32> {
        (self.0 >> 16 == ADDIU_SP_SP).then(|| self.immediate())
    }

    /// Whether this treats `ra` as an address to compute with or load from.
    fn computes_with_ra(self) -> bool {
        match self.opcode() {
            0 => self.function() == 0x21 && self.rs().min(self.rt()) != 0 && self.rs().max(self.rt()) == RA,
            9 | 32..=39 => self.rs() == RA,
            _ => false,
        }
    }
}

/// Where the `j` or `jal` at `address` leads.
pub fn jump_target(address: u64, word: Word) -> u64 {
    address.wrapping_add(4) & !0x0fff_ffff | u64::from(word.0 & 0x03ff_ffff) << 2
}

fn instructions<'a>(image: &Image<'a>, range: Range<u64>) -> impl Iterator<Item = (u64, Word)> + use<'a> {
    let range = range.start.saturating_add(3) & !3..range.end;
    let words = image.words(image.within(&range));
    range.step_by(4).zip(words.map(Word))
}

fn ahead<'a>(image: &Image<'a>, address: u64) -> impl Iterator<Item = (u64, Word)> + use<'a> {
    instructions(image, address..u64::MAX).take(LOOKAHEAD)
}

/// MIPS16 code, read as MIPS32, is full of calls and branches that are not there.
fn may_hold_mips16(image: &Image) -> bool {
    image.header.e_flags & abi::EF_MIPS_ARCH_ASE_M16 != 0
}

/// The targets of calls and the PIC prologues within `unknown`.
pub fn certain_starts(image: &Image, unknown: &[Range<u64>]) -> Vec<u64> {
    let mut starts = Vec::new();
    if unknown.is_empty() {
        return starts;
    }
    let unknown: Spans<()> = unknown.iter().cloned().collect();
    for (address, word) in image.code().ranges().flat_map(|region| instructions(image, region)) {
        match word.flow(address) {
            Flow::Call(target) if unknown.contains(target) && is_real_call(image, address, target) => {
                starts.push(target)
            }
            _ if word.0 >> 16 == LUI_GP && is_pic_prologue(image, address) => starts.push(address),
            _ => {}
        }
    }
    starts
}

fn is_pic_prologue(image: &Image, address: u64) -> bool {
    let mut rest = ahead(image, address).skip(1).map(|(_, word)| word.0);
    rest.next().is_some_and(|word| word >> 16 == ADDIU_GP_GP) && rest.next() == Some(ADDU_GP_GP_T9)
}

/// A `bal` also serves to read the pc, as in a long branch. Then it leads to the next instruction, or just past some
/// data, and what is there computes with `ra`.
fn is_real_call(image: &Image, site: u64, target: u64) -> bool {
    let reads_pc = match target.wrapping_sub(site) {
        0..=8 => true,
        9..=64 => ahead(image, target).take(4).any(|(_, word)| word.computes_with_ra()),
        _ => false,
    };
    !reads_pc && (!may_hold_mips16(image) || frame_use(image, target) == FrameUse::Makes)
}

#[derive(PartialEq, Eq)]
enum FrameUse {
    Makes,
    /// It must be the middle of a function.
    Inherits,
    None,
}

/// What the straight-line code at `address` does first with a stack frame.
fn frame_use(image: &Image, address: u64) -> FrameUse {
    let mut last = u64::MAX;
    for (address, word) in ahead(image, address) {
        match (word.stack_change(), word.flow(address)) {
            _ if address > last => break,
            (Some(..0), _) => return FrameUse::Makes,
            (Some(_), _) => return FrameUse::Inherits,
            // `lw` of a register that the callee saves.
            _ if word.opcode() == 35 && word.rs() == SP && matches!(word.rt(), 16..=23 | 28..) => {
                return FrameUse::Inherits;
            }
            (_, Flow::Call(_) | Flow::IndirectCall) => return FrameUse::Inherits,
            (_, Flow::Jump(_) | Flow::Leave | Flow::Switch) => last = last.min(address + 4),
            _ => {}
        }
    }
    FrameUse::None
}

/// Further starts within `pieces`, each of which begins at a known one.
pub fn likely_starts(image: &Image, pieces: &[Range<u64>]) -> Vec<u64> {
    if may_hold_mips16(image) {
        return Vec::new();
    }
    pieces.iter().flat_map(|piece| split(image, piece)).collect()
}

fn split(image: &Image, piece: &Range<u64>) -> Vec<u64> {
    let code: Vec<_> = instructions(image, piece.clone()).map(|(at, word)| (at, word, word.flow(at))).collect();
    // A function cannot start between a branch and its target, unless the branch is a tail call.
    let bridged: Spans<()> = (code.iter())
        .filter_map(|&(address, _, flow)| match flow {
            Flow::Jump(target) if target == piece.start || frame_use(image, target) == FrameUse::Makes => None,
            Flow::Branch(target) | Flow::Jump(target) if piece.contains(&target) => {
                Some(address.min(target) + 1..address.max(target) + 1)
            }
            _ => None,
        })
        .collect();

    let mut starts = Vec::new();
    let mut has_switch = false;
    // The last transfer, if nothing but its delay slot and padding have followed it.
    let mut ending: Option<(u64, Flow)> = None;
    for (address, word, flow) in code {
        if let Some((_, transfer)) = ending.take_if(|&mut (end, _)| address >= end && word.0 != 0)
            && !bridged.contains(address)
        {
            // A call may or may not return, and a table may lead to code that no branch does.
            let is_doubtful = has_switch || matches!(transfer, Flow::Call(_) | Flow::IndirectCall);
            let frame = frame_use(image, address);
            if frame == FrameUse::Makes || (frame == FrameUse::None && !is_doubtful) {
                starts.push(address);
                has_switch = false;
            }
        }
        has_switch |= flow == Flow::Switch;
        if !matches!(flow, Flow::Next | Flow::Branch(_)) {
            ending = Some((address + 8, flow));
        }
    }
    starts
}
