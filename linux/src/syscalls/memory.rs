//! Mapping memory.

use std::ops::Range;
use std::rc::Rc;

use pwb_emu::{Backing, MEMORY_LIMIT, PAGE_SIZE, PageCache, Protection, Region, SharedPages};
use rustix::io::Errno;

use crate::abi::generic::*;
use crate::address_space::{LOWEST_ADDRESS, page_floor};
use crate::call::{Call, Fd, Pointer, Reply, require};
use crate::file::{Device, OpenFile};

/// Each costs the host memory, though the guest may never touch it.
const MOST_REGIONS: usize = 1 << 20;

/// `length` in whole pages, if that is not absurd.
fn whole_pages(length: u64) -> Option<u64> {
    length.checked_next_multiple_of(PAGE_SIZE).filter(|&length| length < 1 << 48)
}

/// The pages from `start` on. If they are not all within the address space, fails with `error`.
fn pages(call: &Call, start: Pointer, length: u64, error: Errno) -> Reply<Range<u64>> {
    require(start.0.is_multiple_of(PAGE_SIZE), Errno::INVAL)?;
    let end = whole_pages(length).and_then(|length| start.0.checked_add(length));
    Ok(start.0..end.filter(|&end| end <= call.abi.addresses.end).ok_or(error)?)
}

/// The same, if they are all mapped.
fn mapped_pages(call: &mut Call, start: Pointer, length: u64) -> Reply<Range<u64>> {
    let range = pages(call, start, length, Errno::NOMEM)?;
    let reached = (call.space().regions(range.clone()))
        .try_fold(range.start, |reached, region| (region.start <= reached).then_some(region.end));
    require(reached >= Some(range.end), Errno::NOMEM)?;
    Ok(range)
}

fn require_spare_region(call: &mut Call) -> Reply<()> {
    require(call.space().region_count() < MOST_REGIONS, Errno::NOMEM)
}

pub fn brk(call: &mut Call, wanted: Pointer) -> Reply {
    Ok(call.process().memory.clone().borrow_mut().set_break(call.machine.memory(), wanted.0))
}

pub fn mmap(call: &mut Call, address: Pointer, length: u64, protection: u32, flags: u32, fd: Fd, offset: u64) -> Reply {
    let flags = call.abi.constants.map_flags.flags_to_generic(flags);
    let protection = Protection::from_bits_truncate(protection);
    let is_shared = matches!(flags & MAP_TYPE, MAP_SHARED | MAP_SHARED_VALIDATE);
    require(offset.is_multiple_of(PAGE_SIZE), Errno::INVAL)?;
    let file = (flags & MAP_ANONYMOUS == 0).then(|| call.file(fd)).transpose()?;
    require(length > 0 && (is_shared || flags & MAP_TYPE == MAP_PRIVATE), Errno::INVAL)?;
    let length = whole_pages(length).filter(|_| flags & MAP_HUGETLB == 0).ok_or(Errno::NOMEM)?;
    require(offset <= i64::MAX as u64 - length, Errno::OVERFLOW)?;
    require_spare_region(call)?;

    let backing = match file.filter(|file| !Device::Zero.is(file)) {
        Some(file) => file_backing(call, &file, is_shared, protection)?,
        None => {
            // Like Linux, refuse what obviously cannot be used in full.
            let reserves = protection.contains(Protection::WRITE) && flags & MAP_NORESERVE == 0;
            require(!reserves || length <= MEMORY_LIMIT, Errno::NOMEM)?;
            if is_shared { Backing::Shared(SharedPages::anonymous()) } else { Backing::Zeros }
        }
    };
    let start = placement(call, address, length, flags)?;
    let region = Region { start, end: start + length, protection, backing, offset };
    call.process().memory.clone().borrow_mut().map(call.machine.memory(), region);
    Ok(start)
}

fn file_backing(call: &mut Call, file: &OpenFile, is_shared: bool, protection: Protection) -> Reply<Backing> {
    let writes_file = is_shared && protection.contains(Protection::WRITE);
    require(file.is_readable() && (file.is_writable() || !writes_file), Errno::ACCESS)?;
    let host = file.regular().ok_or(Errno::NODEV)?;
    if !is_shared {
        host.write_back(call)?;
        return Ok(Backing::File(host.for_mapping()));
    }
    let cache = host.inode.mapped_pages().unwrap_or_else(Rc::<PageCache>::default);
    host.inode.pages.replace(Rc::downgrade(&cache));
    if file.is_writable() {
        host.inode.touch(&mut call.kernel.clock);
    }
    Ok(Backing::Shared(SharedPages::of_file(host.for_mapping(), cache, file.is_writable())))
}

fn placement(call: &mut Call, address: Pointer, length: u64, flags: u32) -> Reply {
    let memory = call.process().memory.clone();
    let memory = memory.borrow();
    if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
        let range = pages(call, address, length, Errno::NOMEM)?;
        require(range.start >= LOWEST_ADDRESS, Errno::PERM)?;
        require(flags & MAP_FIXED_NOREPLACE == 0 || memory.is_free(call.machine.memory(), range), Errno::EXIST)?;
        return Ok(address.0);
    }
    let hint = page_floor(address.0);
    if (LOWEST_ADDRESS..memory.mappings_end).contains(&hint)
        && memory.is_free(call.machine.memory(), hint..hint + length)
    {
        return Ok(hint);
    }
    if flags & MAP_32BIT != 0 && call.abi.word() == 8 {
        const WINDOW: Range<u64> = 1 << 30..1 << 31;
        let last = call.space().regions(WINDOW).next_back().map_or(WINDOW.start, |region| region.end);
        require(last + length <= WINDOW.end, Errno::NOMEM)?;
        return Ok(last);
    }
    Ok(memory.find_room(length).ok_or(Errno::NOMEM)?)
}

pub fn mmap2(call: &mut Call, address: Pointer, length: u64, protection: u32, flags: u32, fd: Fd, page: u64) -> Reply {
    mmap(call, address, length, protection, flags, fd, page * PAGE_SIZE)
}

/// i386's first `mmap`, which has its arguments in memory.
pub fn old_mmap(call: &mut Call, arguments: Pointer) -> Reply {
    let words = call.read_integers(arguments, 4, 6)?;
    mmap(call, Pointer(words[0]), words[1], words[2] as u32, words[3] as u32, Fd(words[4] as i32), words[5])
}

pub fn munmap(call: &mut Call, start: Pointer, length: u64) -> Reply {
    require(length > 0, Errno::INVAL)?;
    let range = pages(call, start, length, Errno::INVAL)?;
    let splits =
        call.space().region_at(range.start).is_some_and(|region| region.start < range.start && range.end < region.end);
    if splits {
        require_spare_region(call)?;
    }
    call.process().memory.clone().borrow_mut().unmap(call.machine.memory(), range);
    Ok(0)
}

pub fn mprotect(call: &mut Call, start: Pointer, length: u64, bits: u32) -> Reply {
    const PROT_GROWSDOWN: u32 = 0x0100_0000;
    let protection = Protection::from_bits(bits & !PROT_GROWSDOWN).ok_or(Errno::INVAL)?;
    let mut range = mapped_pages(call, start, length)?;
    require_spare_region(call)?;
    let mut space = call.space();
    if bits & PROT_GROWSDOWN != 0 {
        range.start = space.region_at(range.start).map_or(range.start, |region| region.start);
    }
    let may_write = || space.regions(range.clone()).all(Region::may_become_writable);
    require(!protection.contains(Protection::WRITE) || may_write(), Errno::ACCESS)?;
    space.protect(range, protection);
    Ok(0)
}

pub fn mremap(call: &mut Call, start: Pointer, old_length: u64, length: u64, flags: u32, target: Pointer) -> Reply {
    const MAY_MOVE: u32 = 1;
    const MUST_MOVE: u32 = 3;
    require(matches!(flags, 0 | MAY_MOVE | MUST_MOVE) && old_length > 0 && length > 0, Errno::INVAL)?;
    let old = pages(call, start, old_length, Errno::FAULT)?;
    let length = whole_pages(length).ok_or(Errno::NOMEM)?;
    let kept = old.start..old.end.min(old.start + length);
    let region = call.space().region_at(old.start).filter(|region| kept.end <= region.end).ok_or(Errno::FAULT)?.clone();
    let (is_anonymous, growth) = (region.file().is_none(), length - (kept.end - kept.start));
    require(!(is_anonymous && region.protection.contains(Protection::WRITE)) || growth <= MEMORY_LIMIT, Errno::NOMEM)?;
    require_spare_region(call)?;

    let memory = call.process().memory.clone();
    let mut memory = memory.borrow_mut();
    let end = old.start + length;
    let new_start = if flags == MUST_MOVE {
        let new = pages(call, target, length, Errno::INVAL)?;
        require(new.start >= LOWEST_ADDRESS && (new.end <= old.start || old.end <= new.start), Errno::INVAL)?;
        new.start
    } else if growth == 0 || (end <= memory.mappings_end && memory.is_free(call.machine.memory(), old.end..end)) {
        old.start
    } else {
        // With room above it, a buffer that keeps growing moves only as often as it doubles.
        let room = memory.find_room(2 * length).or_else(|| memory.find_room(length));
        room.filter(|_| flags == MAY_MOVE).ok_or(Errno::NOMEM)?
    };
    let (added, offset) = (new_start + length - growth, region.offset_of(kept.end));
    memory.unmap(call.machine.memory(), kept.end..old.end);
    if new_start != old.start {
        memory.relocate(call.machine.memory(), kept, new_start);
    }
    memory.map(call.machine.memory(), Region { start: added, end: added + growth, offset, ..region });
    Ok(new_start)
}

pub fn madvise(call: &mut Call, start: Pointer, length: u64, advice: u32) -> Reply {
    const MADV_DONTNEED: u32 = 4;
    const MADV_DONTNEED_LOCKED: u32 = 24;
    require(matches!(advice, 0..=4 | 8 | 10..=25), Errno::INVAL)?;
    let range = mapped_pages(call, start, length)?;
    if matches!(advice, MADV_DONTNEED | MADV_DONTNEED_LOCKED) {
        call.space().discard(range);
    }
    Ok(0)
}

pub fn msync(call: &mut Call, start: Pointer, length: u64, flags: u32) -> Reply {
    const MS_SYNC: u32 = 4;
    require(flags < 8, Errno::INVAL)?;
    let range = mapped_pages(call, start, length)?;
    call.space().write_back(range, flags & MS_SYNC != 0)?;
    Ok(0)
}

/// No page is ever swapped out.
pub fn mincore(call: &mut Call, start: Pointer, length: u64, to: Pointer) -> Reply {
    let range = mapped_pages(call, start, length)?;
    let count = (range.end - range.start) / PAGE_SIZE;
    for done in (0..count).step_by(PAGE_SIZE as usize) {
        call.write_bytes(to.offset(done as usize), &vec![1; (count - done).min(PAGE_SIZE) as usize])?;
    }
    Ok(0)
}
