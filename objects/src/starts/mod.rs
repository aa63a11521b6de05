//! Where functions start in code that no sized symbol covers.
//!
//! Labels, unwind tables and entry points are facts. Code that the unwind tables leave out is scanned for the rest.

mod mips;
mod unwind;
mod x86;

use std::ops::Range;

use elf::abi;
use pwb_counters::Isa;

use crate::dynamic::Dynamic;
use crate::image::{Image, code_address, section_range};
use crate::spans::{Spans, sized};

/// The arrays of constructors and destructors, as a section and as the dynamic tags for address and size.
const ARRAYS: [(&str, i64, i64); 3] = [
    (".preinit_array", abi::DT_PREINIT_ARRAY, abi::DT_PREINIT_ARRAYSZ),
    (".init_array", abi::DT_INIT_ARRAY, abi::DT_INIT_ARRAYSZ),
    (".fini_array", abi::DT_FINI_ARRAY, abi::DT_FINI_ARRAYSZ),
];

/// What x86 assemblers and linkers fill space with, apart from the `0x66` and `0x2e` prefixes that lengthen it.
const X86_FILLERS: &[&[u8]] = &[
    &[0x90],
    &[0xcc],
    &[0x00],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    &[0x8d, 0x76, 0],
    &[0x8d, 0x74, 0x26, 0],
    &[0x8d, 0xb6, 0, 0, 0, 0],
    &[0x8d, 0xb4, 0x26, 0, 0, 0, 0],
    &[0x8d, 0xbc, 0x27, 0, 0, 0, 0],
];

/// A run of code from one start to the next.
pub struct Piece {
    pub range: Range<u64>,
    /// If it is a cold part that the compiler moved out of a function: an address in that function.
    pub part_of: Option<u64>,
}

/// Cuts `gaps`, which are in ascending order, into pieces.
///
/// The scan does not guess within code that starts at one of `labels` if `labels_are_complete`.
pub fn split(
    image: &Image,
    dynamic: &Dynamic,
    gaps: &[Range<u64>],
    labels: &[u64],
    labels_are_complete: bool,
) -> Vec<Piece> {
    let frames = unwind::frames(image);
    let mut starts = entry_points(image, dynamic);
    starts.extend(labels);
    starts.extend(frames.iter().map(|frame| frame.range.start));
    starts.sort_unstable();

    let described: Spans<()> = frames.iter().map(|frame| frame.range.clone()).collect();
    let mut unknown = described.gaps(gaps.iter().cloned());
    unknown.retain_mut(|range| {
        if starts.binary_search(&range.start).is_err() {
            range.start += padding(image.isa, image.within(range)) as u64;
        }
        !range.is_empty()
    });
    starts.extend(unknown.iter().map(|range| range.start));
    // What follows an unwind table's function is not that function, even if it is only padding.
    let mut edges: Vec<u64> = frames.iter().map(|frame| frame.range.end).collect();

    let uncovered: Spans<()> = gaps.iter().cloned().collect();
    let fragments = frames.iter().filter(|frame| frame.is_fragment && uncovered.contains(frame.range.start));
    let mut owners = Vec::new();
    if image.isa.is_mips() {
        starts.extend(mips::certain_starts(image, &unknown));
        starts.sort_unstable();
        let mut pieces = cut(&unknown, &starts);
        pieces.retain(|piece| !labels_are_complete || labels.binary_search(&piece.start).is_err());
        starts.extend(mips::likely_starts(image, &pieces));
    } else {
        let scan = x86::scan(image, &unknown, fragments.map(|frame| frame.range.start).collect());
        starts.extend(scan.starts);
        owners = scan.owners;
    }

    edges.append(&mut starts);
    edges.sort_unstable();
    let owner = |start| owners.binary_search_by_key(&start, |&(part, _)| part).ok().map(|index| owners[index].1);
    cut(gaps, &edges).into_iter().map(|range| Piece { part_of: owner(range.start), range }).collect()
}

/// The number of bytes of padding that `code` starts with.
pub fn padding(isa: Isa, code: &[u8]) -> usize {
    if isa.is_mips() {
        return code.iter().take_while(|&&byte| byte == 0).count() / 4 * 4;
    }
    let mut length = 0;
    loop {
        let prefixes = code[length..].iter().take_while(|byte| matches!(byte, 0x66 | 0x2e)).count();
        match X86_FILLERS.iter().find(|filler| code[length + prefixes..].starts_with(filler)) {
            Some(filler) => length += prefixes + filler.len(),
            None => return length,
        }
    }
}

/// Cuts `ranges` at each of the sorted `points`.
fn cut(ranges: &[Range<u64>], points: &[u64]) -> Vec<Range<u64>> {
    let mut pieces = Vec::new();
    for &Range { mut start, end } in ranges {
        let later = &points[points.partition_point(|&point| point <= start)..];
        for &point in later.iter().take_while(|&&point| point < end).chain([&end]) {
            pieces.extend((start < point).then_some(start..point));
            start = point;
        }
    }
    pieces
}

/// The functions that the kernel and the C library's start-up code call.
fn entry_points(image: &Image, dynamic: &Dynamic) -> Vec<u64> {
    let arrays: Spans<()> = (ARRAYS.iter())
        .filter_map(|&(section, address, size)| match (dynamic.value(address), dynamic.value(size)) {
            (Some(address), Some(size)) => Some(sized(address, size)),
            _ => image.section(section).map(section_range),
        })
        .collect();
    let mut points = vec![image.header.e_entry];
    points.extend([abi::DT_INIT, abi::DT_FINI].into_iter().filter_map(|tag| dynamic.value(tag)));
    for array in arrays.ranges() {
        points.extend(array.step_by(image.isa.pointer_size()).map_while(|slot| image.pointer_at(slot)));
    }
    // lld leaves the slots zero, and has the addresses only in their relocations.
    let relocations = dynamic.other_relocations().into_iter();
    points.extend(relocations.filter(|r| r.symbol == 0 && arrays.contains(r.address)).filter_map(|r| r.addend));
    points.into_iter().map(|point| code_address(image.isa, point)).collect()
}
