//! One address space: its regions and its page table.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{BadAccess, Frame, Frames, PAGE_SIZE, Protection, Refusal, Region, SpaceId, Stale};

#[derive(Clone, Default)]
pub(super) struct AddressSpace {
    /// By start address.
    regions: BTreeMap<u64, Region>,
    /// The pages that have been touched, by address.
    pages: BTreeMap<u64, Frame>,
}

/// An address space, open for use. Ranges passed to it consist of whole pages.
pub struct Space<'a> {
    pub(super) id: SpaceId,
    pub(super) inner: &'a mut AddressSpace,
    pub(super) frames: &'a mut Frames,
}

impl Space<'_> {
    /// Its name.
    pub fn id(&self) -> SpaceId {
        self.id
    }

    /// Maps a region in place of whatever was there.
    pub fn map(&mut self, region: Region) {
        let range = region.start..region.end;
        self.unmap(range.clone());
        if !range.is_empty() {
            self.inner.regions.insert(range.start, region);
            self.join_at(range.end);
            self.join_at(range.start);
        }
    }

    /// Removes every mapping in `range`.
    pub fn unmap(&mut self, range: Range<u64>) {
        self.discard(range.clone());
        for region in self.take_regions(range) {
            region.release(self.frames);
        }
    }

    /// Forgets what was written to the private pages of `range`.
    pub fn discard(&mut self, range: Range<u64>) {
        for (_, frame) in self.take_pages(range) {
            self.frames.release(frame);
        }
    }

    /// Changes the protection of whatever is mapped in `range`.
    pub fn protect(&mut self, range: Range<u64>, protection: Protection) {
        self.outdate(range.clone());
        for region in self.take_regions(range.clone()) {
            let start = region.start;
            self.inner.regions.insert(start, Region { protection, ..region });
            self.join_at(start);
        }
        self.join_at(range.end);
    }

    /// Moves the mappings of `from`, with their contents, to start at `to`.
    pub fn relocate(&mut self, from: Range<u64>, to: u64) {
        let moved = |address: u64| address - from.start + to;
        let pages = self.take_pages(from.clone());
        for region in self.take_regions(from.clone()) {
            self.map(Region { start: moved(region.start), end: moved(region.end), ..region });
        }
        self.inner.pages.extend(pages.into_iter().map(|(page, frame)| (moved(page), frame)));
    }

    /// Writes what has changed in the shared mappings of `range` to their files; if `durably`, to the disk too.
    pub fn write_back(&self, range: Range<u64>, durably: bool) -> std::io::Result<()> {
        self.regions(range.clone()).try_for_each(|region| {
            let offsets = region.offset_of(range.start.max(region.start))..region.offset_of(range.end.min(region.end));
            region.shared().map_or(Ok(()), |shared| shared.write_back(self.frames, offsets, durably))
        })
    }

    /// The region that holds `address`.
    pub fn region_at(&self, address: u64) -> Option<&Region> {
        self.inner.regions.range(..=address).next_back().map(|(_, region)| region).filter(|r| address < r.end)
    }

    /// The regions that overlap `range`, lowest first.
    pub fn regions(&self, range: Range<u64>) -> impl DoubleEndedIterator<Item = &Region> {
        let first = self.region_at(range.start).map_or(range.start, |region| region.start);
        self.inner.regions.range(first..range.end).map(|(_, region)| region)
    }

    /// How many regions there are.
    pub fn region_count(&self) -> usize {
        self.inner.regions.len()
    }

    /// Copies out of guest memory, as a load by the guest would.
    pub fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), BadAccess> {
        self.read_as(Protection::READ, address, into)
    }

    /// Loads an unsigned number of at most eight bytes.
    pub(crate) fn read_number(&mut self, address: u64, size: usize, is_big_endian: bool) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes[..size]).ok()?;
        if is_big_endian {
            bytes[..size].reverse();
        }
        Some(u64::from_le_bytes(bytes))
    }

    /// As [`Self::read`], but leaves pages untouched that are so: touching one would use memory, and fix what it shows of its file.
    pub fn peek(&mut self, address: u64, into: &mut [u8]) -> Result<(), BadAccess> {
        for (address, _, in_buffer) in pieces(address, into.len()) {
            let page = address & !(PAGE_SIZE - 1);
            let was_touched = self.inner.pages.contains_key(&page);
            self.read(address, &mut into[in_buffer])?;
            if !was_touched {
                self.discard(page..page + PAGE_SIZE);
            }
        }
        Ok(())
    }

    /// Copies into guest memory, as a store by the guest would.
    pub fn write(&mut self, address: u64, from: &[u8]) -> Result<(), BadAccess> {
        for (address, in_page, in_buffer) in pieces(address, from.len()) {
            let (frame, _) = self.resolve(address, Protection::WRITE)?;
            self.frames.bytes_mut(frame)[in_page].copy_from_slice(&from[in_buffer]);
        }
        Ok(())
    }

    pub(crate) fn read_as(&mut self, needed: Protection, address: u64, into: &mut [u8]) -> Result<(), BadAccess> {
        for (address, in_page, in_buffer) in pieces(address, into.len()) {
            let (frame, _) = self.resolve(address, needed)?;
            into[in_buffer].copy_from_slice(&self.frames.bytes(frame)[in_page]);
        }
        Ok(())
    }

    /// The frame behind `address`, made ready for an access, and all that may be done with it until it is outdated.
    pub(crate) fn resolve(&mut self, address: u64, needed: Protection) -> Result<(Frame, Protection), BadAccess> {
        let refuse = |cause| BadAccess { address, needed, cause };
        let page = address & !(PAGE_SIZE - 1);
        let (_, region) = (self.inner.regions.range(..=address).next_back())
            .filter(|(_, region)| address < region.end)
            .ok_or(refuse(Refusal::Unmapped))?;
        // As on the hardware, a page that can be used at all can be read.
        let mut allowed = region.protection;
        allowed.set(Protection::READ, !allowed.is_empty());
        if !allowed.contains(needed) {
            return Err(refuse(Refusal::Protected));
        }
        let mut frame = match self.inner.pages.get(&page) {
            Some(&frame) => frame,
            None => {
                let frame = region.load(page, self.frames).map_err(refuse)?;
                *self.inner.pages.entry(page).or_insert(frame)
            }
        };
        if let Some(shared) = region.shared() {
            if !shared.note_access(region.offset_of(page), needed == Protection::WRITE) {
                allowed.remove(Protection::WRITE);
            }
        } else if self.frames.is_shared(frame) {
            if needed == Protection::WRITE {
                self.outdate(page..page + PAGE_SIZE);
                frame = self.frames.unshare(frame).ok_or(refuse(Refusal::OutOfMemory))?;
                self.inner.pages.insert(page, frame);
            } else {
                allowed.remove(Protection::WRITE);
            }
        }
        Ok((frame, allowed))
    }

    /// A copy of the space that uses the same frames.
    pub(super) fn share(&mut self) -> AddressSpace {
        self.inner.pages.values().for_each(|&frame| self.frames.retain(frame));
        self.outdate(0..u64::MAX);
        self.inner.clone()
    }

    /// Tells the engine that the touched pages of `range` are about to change.
    fn outdate(&mut self, range: Range<u64>) {
        let mut touched = self.inner.pages.range(range);
        let Some((&first, _)) = touched.clone().next() else { return };
        let last = touched.clone().next_back().map_or(first, |(&page, _)| page);
        let code = touched.any(|(_, &frame)| self.frames.state(frame).has_code);
        self.frames.stale.push(Stale::Addresses { space: self.id, range: first..last + PAGE_SIZE, code });
    }

    fn take_pages(&mut self, range: Range<u64>) -> Vec<(u64, Frame)> {
        self.outdate(range.clone());
        self.inner.pages.extract_if(range, |_, _| true).collect()
    }

    fn take_regions(&mut self, range: Range<u64>) -> Vec<Region> {
        for address in [range.start, range.end] {
            if let Some((_, region)) = self.inner.regions.range_mut(..address).next_back()
                && address < region.end
            {
                let upper = region.split_off(address);
                self.inner.regions.insert(address, upper);
            }
        }
        self.inner.regions.extract_if(range, |_, _| true).map(|(_, region)| region).collect()
    }

    /// Merges the regions on both sides of `address` if they are alike.
    fn join_at(&mut self, address: u64) {
        let mut below = self.inner.regions.range_mut(..=address).map(|(_, region)| region);
        if let (Some(upper), Some(lower)) = (below.next_back(), below.next_back())
            && upper.start == address
            && lower.continues_as(upper)
        {
            lower.end = upper.end;
            self.inner.regions.remove(&address);
        }
    }
}

/// Splits an access at page boundaries: each piece's address, its range in the page and its range in the buffer.
pub(super) fn pieces(address: u64, len: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address.wrapping_add(done as u64);
        let offset = (at % PAGE_SIZE) as usize;
        let size = (PAGE_SIZE as usize - offset).min(len - done);
        done += size;
        (size > 0).then(|| (at, offset..offset + size, done - size..done))
    })
}
