//! The functions that `.eh_frame` describes. Exceptions need it at run time, so stripping leaves it alone.

use std::ops::Range;

use elf::abi;
use gimli::{BaseAddresses, CallFrameInstruction, CieOrFde, EhFrame, EhFrameHdr, UnwindSection};
use rustc_hash::FxHashMap;

use crate::dwarf::byte_order;
use crate::image::{Image, code_address};
use crate::spans::{Spans, sized};

/// The code that one FDE describes.
pub struct Frame {
    pub range: Range<u64>,
    /// A stack frame is already set up at its first instruction, so it cannot be entered by a call.
    pub is_fragment: bool,
}

/// Reads the FDEs up to the first one that is damaged.
pub fn frames(image: &Image) -> Vec<Frame> {
    let Some((address, bytes)) = find(image) else { return Vec::new() };
    let mut section = EhFrame::new(bytes, byte_order(image.isa));
    section.set_address_size(image.isa.pointer_size() as u8);
    let bases = BaseAddresses::default().set_eh_frame(address);

    let mut frames = Vec::new();
    let mut cies = FxHashMap::default();
    let mut entries = section.entries(&bases);
    while let Ok(Some(entry)) = entries.next() {
        let fde = match entry {
            CieOrFde::Cie(cie) => {
                cies.insert(cie.offset(), cie);
                continue;
            }
            CieOrFde::Fde(fde) => {
                fde.parse(|_, _, cie| cies.get(&cie.0).cloned().ok_or(gimli::Error::NoEntryAtGivenOffset(cie.0 as u64)))
            }
        };
        let Ok(fde) = fde else { break };
        // The FDE of a signal trampoline starts early, to cover the address before a return address.
        if fde.is_signal_trampoline() || fde.len() == 0 {
            continue;
        }
        let first = fde.instructions(&section, &bases).next();
        frames.push(Frame {
            range: sized(code_address(image.isa, fde.initial_address()), fde.len()),
            is_fragment: matches!(
                first,
                Ok(Some(CallFrameInstruction::DefCfa { .. } | CallFrameInstruction::DefCfaOffset { .. }))
            ),
        });
    }
    frames
}

fn find<'a>(image: &Image<'a>) -> Option<(u64, &'a [u8])> {
    if let Some(section) = image.section(".eh_frame") {
        return Some((section.sh_addr, image.section_data(section)));
    }
    let Some(segment) = image.segment(abi::PT_GNU_EH_FRAME) else { return search(image) };
    let bases = BaseAddresses::default().set_eh_frame_hdr(segment.p_vaddr);
    let header = EhFrameHdr::new(image.segment_data(segment), byte_order(image.isa));
    let address = header.parse(&bases, image.isa.pointer_size() as u8).ok()?.eh_frame_ptr().direct().ok()?;
    Some((address, image.at(address)))
}

/// GCC's static programs have no `PT_GNU_EH_FRAME`. Without section headers, only the first CIE gives the table away.
fn search<'a>(image: &Image<'a>) -> Option<(u64, &'a [u8])> {
    /// What follows a CIE's length: the id 0, version 1, and an augmentation that starts with `z`.
    const CIE: &[u8] = b"\0\0\0\0\x01z";
    if !image.sections.is_empty() {
        return None;
    }
    let loaded: Spans<()> = image.loads().map(|load| sized(load.p_vaddr, load.p_filesz)).collect();
    loaded.ranges().find_map(|range| {
        let mut words = image.within(&range).windows(4 + CIE.len() + 1).step_by(4);
        let index = words.position(|bytes| matches!(bytes[4..].strip_prefix(CIE), Some(b"R" | b"P")))?;
        let address = range.start + 4 * index as u64;
        Some((address, image.at(address)))
    })
}
