//! The board's memory, the three addresses that each byte of it has, and loading a program into it.

use std::fs::File;
use std::ops::Range;
use std::rc::Rc;

use pwb_emu::{Backing, MappedFile, PAGE_SIZE, Protection, Region, SharedPages, Space};
use pwb_linux::StartError;
use pwb_objects::{Program, Segment};

use super::Firmware;
use crate::segments::{KSEG0, KSEG1, SEGMENT_SIZE, is_unmapped};

/// The physical addresses of the RAM, and of the memory that holds the reset vector.
const BANKS: [Range<u64>; 2] = [0..0x1000_0000, 0x1fc0_0000..0x2000_0000];

fn without_segment(address: u64) -> u64 {
    if is_unmapped(address) { address % SEGMENT_SIZE } else { address }
}

/// Where `size` bytes at `address` are physically, if the board has memory there.
fn physical(address: u64, size: u64) -> Option<u64> {
    let start = without_segment(address);
    BANKS.iter().any(|bank| bank.start <= start && start + size <= bank.end).then_some(start)
}

/// Shows physical pages in kuseg, kseg0 and kseg1.
fn map(space: &mut Space, range: Range<u64>, pages: Rc<SharedPages>, offset: u64) {
    for base in [0, KSEG0, KSEG1] {
        let (start, end, backing) = (base + range.start, base + range.end, Backing::Shared(pages.clone()));
        space.map(Region { start, end, protection: Protection::all(), backing, offset });
    }
}

pub fn load(space: &mut Space, firmware: &Firmware) -> Result<Program, StartError> {
    let path = || firmware.stored_path.clone();
    let unreadable = |cause| StartError::Unreadable { path: path(), cause };
    let refuse = |reason| StartError::Unloadable { path: path(), reason };
    let file = File::open(&firmware.path).map_err(unreadable)?;
    let file = MappedFile::new(Rc::new(file), path(), firmware.path.clone());
    let bytes = file.contents().map_err(unreadable)?;
    let program = Program::parse(&bytes).map_err(|cause| StartError::Invalid { path: path(), cause })?;
    if program.interpreter.is_some() {
        return Err(refuse("it is linked for bare metal, but needs a dynamic linker"));
    }
    if program.mips_nan2008 {
        return Err(refuse("it is built with -mnan=2008, which these cores lack"));
    }
    let outside = || refuse("a segment lies outside the board's 256 MiB of RAM and its 4 MiB at 0xbfc00000");
    let place = |segment: &Segment| physical(segment.address, segment.memory_size).ok_or_else(outside);
    let write = |space: &mut Space, at: u64, bytes: &[u8]| {
        space.write(KSEG0 + at, bytes).map_err(|_| refuse("it changed while it was read"))
    };

    BANKS.into_iter().for_each(|bank| map(space, bank, SharedPages::anonymous(), 0));
    // Code gets its names from the file behind its pages. Writes to them never reach that file.
    for segment in program.segments.iter().filter(|segment| segment.executable && segment.file_size > 0) {
        let (start, lead) = (place(segment)?, segment.address % PAGE_SIZE);
        let range = start - lead..(start + segment.file_size).next_multiple_of(PAGE_SIZE);
        map(space, range.clone(), SharedPages::of_file(file.clone(), Rc::default(), false), segment.offset - lead);
        write(space, range.start, &vec![0; (range.end - range.start) as usize])?;
    }
    for segment in &program.segments {
        let contents = bytes.get(segment.offset as usize..).unwrap_or_default();
        let contents = &contents[..segment.file_size as usize];
        write(space, place(segment)?, contents)?;
        // Start-up code may copy its data from where the linker script said that it is kept. A linker may put the
        // ELF headers and padding before that, which can start where the board has nothing.
        let kept = without_segment(segment.load_address);
        for bank in BANKS {
            let (start, end) = (kept.max(bank.start), (kept + segment.file_size).min(bank.end));
            if start < end {
                write(space, start, &contents[(start - kept) as usize..(end - kept) as usize])?;
            }
        }
    }
    // A null pointer raises an exception, unless the program is linked there.
    if program.segments.iter().all(|segment| segment.address >= PAGE_SIZE) {
        space.unmap(0..PAGE_SIZE);
    }
    Ok(program)
}
