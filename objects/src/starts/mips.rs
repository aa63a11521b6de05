//! Scans MIPS32 code for function starts. Compilers write no unwind tables for MIPS C code.
//!
//! Calls and the PIC prologue give most starts. Functions that are reached only through pointers or tail calls are
//! found by following control flow: one function ends where nothing falls through and no branch passes over.

use std::ops::Range;

use elf::abi;

use crate::image::Image;
use crate::mips::{ADDIU, ADDIU_GP_GP, ADDU_GP_GP_T9, BAL, Flow, GP, JAL, LUI, LUI_GP, LW, SP, T9, Word};
use crate::spans::Spans;

/// How many instructions at a place are looked at to tell whether a function starts there.
const LOOKAHEAD: usize = 32;
/// How many bytes a `bal` that reads the pc may hop over.
const MAX_HOP: u64 = 64;
/// How many instructions before a `jr` may set up the address of its table.
const TABLE_SETUP: u64 = 12;
const MAX_CASES: usize = 1024;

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
    // Without section headers the scan runs over data too. At least a `jal` cannot be real in code that can move.
    let is_fixed = image.header.e_type == abi::ET_EXEC;
    for region in image.code().ranges() {
        for (address, word) in instructions(image, region) {
            if word.upper() == LUI_GP && is_pic_prologue(image, address) {
                starts.push(address);
            } else if (word.upper() == BAL || (word.opcode() == JAL && is_fixed))
                && let Flow::Call(target) = word.flow(address)
                && unknown.contains(target)
                && is_real_call(image, address, target)
            {
                starts.push(target);
            }
        }
    }
    starts
}

/// Hand-written code such as `_dl_runtime_resolve` also has the sequence further in, just after it sets t9 itself.
fn is_pic_prologue(image: &Image, address: u64) -> bool {
    let word = |index: i64| image.word_at(address.wrapping_add_signed(4 * index)).map(Word);
    let sets_t9 = word(-1).is_some_and(|word| matches!(word.opcode(), ADDIU | LW) && word.rt() == T9)
        && word(-2).is_some_and(|word| word.flow(0) == Flow::Next);
    word(0).is_some_and(|word| word.upper() == LUI_GP)
        && word(1).is_some_and(|word| word.upper() == ADDIU_GP_GP)
        && word(2).is_some_and(|word| word.0 == ADDU_GP_GP_T9)
        && !sets_t9
}

/// A `bal` that hops over some data, to code that computes with `ra`, is there to get the data's address.
fn is_real_call(image: &Image, site: u64, target: u64) -> bool {
    let reads_pc =
        target.wrapping_sub(site) <= MAX_HOP && ahead(image, target).take(4).any(|(_, word)| word.computes_with_ra());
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
            _ if word.opcode() == LW && word.rs() == SP && matches!(word.rt(), 16..=23 | 28..) => {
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
    let is_tail_call = |target| target == piece.start || frame_use(image, target) == FrameUse::Makes;
    let mut bridges = Vec::new();
    let mut unread_tables = Vec::new();
    for &(address, _, flow) in &code {
        let mut bridge = |target: u64| bridges.push(address.min(target) + 1..address.max(target) + 1);
        match flow {
            Flow::Branch(target) if piece.contains(&target) => bridge(target),
            Flow::Jump(target) if piece.contains(&target) && !is_tail_call(target) => bridge(target),
            Flow::Switch => match last_case(image, piece, address) {
                Some(target) => bridge(target),
                None => unread_tables.push(address),
            },
            _ => {}
        }
    }
    let bridged: Spans<()> = bridges.into_iter().collect();

    let mut starts = Vec::new();
    let mut has_unread_table = false;
    // The last transfer, if nothing but its delay slot and padding have followed it.
    let mut ending: Option<(u64, Flow)> = None;
    for (address, word, flow) in code {
        if let Some((_, transfer)) = ending.take_if(|&mut (end, _)| address >= end && word.0 != 0)
            && !bridged.contains(address)
        {
            // A call may or may not return, and a table may lead to code that no branch does.
            let is_doubtful = has_unread_table || matches!(transfer, Flow::Call(_) | Flow::IndirectCall);
            let frame = frame_use(image, address);
            if frame == FrameUse::Makes || (frame == FrameUse::None && !is_doubtful) {
                starts.push(address);
                has_unread_table = false;
            }
        }
        has_unread_table |= unread_tables.binary_search(&address).is_ok();
        if !matches!(flow, Flow::Next | Flow::Branch(_)) {
            ending = Some((address + 8, flow));
        }
    }
    starts
}

/// The highest address to which the `jr` at `site` can lead, if the code just before it shows where its table is.
///
/// The table's address is an upper part, from a `lui` or from the GOT, plus an offset. Every such pair is tried. In
/// PIC code, which starts by setting gp, the entries are relative to gp.
fn last_case(image: &Image, piece: &Range<u64>, site: u64) -> Option<u64> {
    let gp = (image.word_at(piece.start).zip(image.word_at(piece.start + 4)))
        .filter(|_| is_pic_prologue(image, piece.start))
        .map(|(high, low)| Word(high).with_low(Word(low)).wrapping_add(piece.start as u32));
    let setup = || instructions(image, site.saturating_sub(4 * TABLE_SETUP)..site).map(|(_, word)| word);
    let uppers = setup().filter_map(|word| match word.opcode() {
        LUI => Some(word.0 << 16),
        LW if word.rs() == GP => image.word_at(gp?.wrapping_add_signed(word.immediate()).into()),
        _ => None,
    });
    let offsets = || setup().filter(|word| matches!(word.opcode(), ADDIU | LW)).map(Word::immediate);
    let tables = uppers.flat_map(|upper| offsets().map(move |offset| upper.wrapping_add_signed(offset)));
    let cases = tables.flat_map(|table| {
        let entries = image.words(image.at(table.into())).take(MAX_CASES);
        let targets = entries.map(|entry| u64::from(entry.wrapping_add(gp.unwrap_or(0))));
        targets.take_while(|target| piece.contains(target))
    });
    cases.max()
}
