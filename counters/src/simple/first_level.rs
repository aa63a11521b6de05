//! The first-level caches: small, asked at every access, and nearly always a hit.
//!
//! Both are laid out so that a hit takes no search and only writes the time. A miss replaces the way with the oldest time.
//! Times start above zero, and each use of a cache has a later one than the last.

use rustc_hash::FxHashMap;

use crate::cache::{Geometry, with_known_length};

/// Which of so many ways was used least recently.
#[inline(always)]
fn oldest(ways: usize, used: impl Fn(usize) -> u64) -> usize {
    // With the way beneath the time, it takes one comparison each. No run is long enough to overflow that.
    let room = ways.next_power_of_two() as u64;
    ((0..ways).map(|way| used(way) * room + way as u64).fold(u64::MAX, u64::min) % room) as usize
}

/// A line of code. The default is none, and is never used.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct LineId(pub u32);

/// The instruction cache. The addresses of code are known beforehand, so each line has a place of its own.
pub(super) struct CodeCache {
    pub geometry: Geometry,
    ids: FxHashMap<u64, LineId>,
    /// By [`LineId`]: the time of its last use, or zero if it is not in the cache.
    pub uses: Vec<u64>,
    ways: Box<[LineId]>,
}

impl CodeCache {
    pub fn new(geometry: Geometry) -> Self {
        let ways = vec![LineId::default(); geometry.sets * geometry.ways].into();
        Self { geometry, ids: FxHashMap::default(), uses: vec![0], ways }
    }

    pub fn empty(&mut self) {
        self.ways.iter_mut().for_each(|way| self.uses[std::mem::take(way).0 as usize] = 0);
    }

    /// The line that holds `address`.
    pub fn line_of(&mut self, address: u64) -> LineId {
        *self.ids.entry(self.geometry.base_of(address)).or_insert_with(|| {
            self.uses.push(0);
            LineId(self.uses.len() as u32 - 1)
        })
    }

    /// Uses `line`, which holds `address`, and says whether it was missing.
    #[inline(always)]
    pub fn misses(&mut self, line: LineId, address: u64, time: u64) -> bool {
        let is_missing = std::mem::replace(&mut self.uses[line.0 as usize], time) == 0;
        if is_missing {
            let set = &mut self.ways[self.geometry.first_way(address)..];
            let way = with_known_length(
                self.geometry.ways,
                // SAFETY: a set has that many ways, and every line has its time.
                #[inline(always)]
                |ways| oldest(ways, |way| unsafe { *self.uses.get_unchecked(set.get_unchecked(way).0 as usize) }),
            );
            self.uses[std::mem::replace(&mut set[way], line).0 as usize] = 0;
        }
        is_missing
    }
}

/// How many slots a hash can lead to.
pub(super) const HASHED_SLOTS: usize = 1 << 12;

#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// The first address of its line.
    pub base: u64,
    pub used: u64,
}

/// No guest address comes near its base.
const EMPTY: Slot = Slot { base: 1 << 63, used: 0 };

/// The data cache. A line is kept in the slot that its hash leads to, unless a newer line has taken that.
pub(super) struct DataCache {
    pub geometry: Geometry,
    /// The hashed ones, and then a spare one for each way.
    pub slots: Box<[Slot]>,
    /// Where the slot of each way is, in bytes, which spares a multiplication.
    ways: Box<[u32]>,
    /// The way of each hashed slot that is not empty.
    owners: [u32; HASHED_SLOTS],
}

impl DataCache {
    pub fn new(geometry: Geometry) -> Self {
        let slots = HASHED_SLOTS + geometry.sets * geometry.ways;
        let ways = (HASHED_SLOTS..slots).map(Self::place_of).collect();
        Self { geometry, slots: vec![EMPTY; slots].into(), ways, owners: [0; _] }
    }

    pub fn empty(&mut self) {
        *self = Self::new(self.geometry);
    }

    #[inline(always)]
    fn place_of(slot: usize) -> u32 {
        (slot * size_of::<Slot>()) as u32
    }

    /// The higher bits keep arrays apart that lie a power of two from each other.
    #[inline(always)]
    fn hash(&self, address: u64) -> usize {
        ((address ^ address >> 8) >> self.geometry.line.trailing_zeros()) as usize % HASHED_SLOTS
    }

    /// Uses the line that holds `address`, and says whether it was missing.
    pub fn misses(&mut self, address: u64, time: u64) -> bool {
        let slot = &mut self.slots[self.hash(address)];
        if slot.base != self.geometry.base_of(address) {
            // SAFETY: those are its ways.
            return unsafe { self.misses_unhashed(address, time, self.geometry.ways) };
        }
        slot.used = time;
        false
    }

    /// The same for a line that is not in its hashed slot.
    ///
    /// # Safety
    /// The cache must have so many `ways`. A constant has the loops unrolled.
    #[inline(always)]
    pub unsafe fn misses_unhashed(&mut self, address: u64, time: u64, ways: usize) -> bool {
        let (first, hash, base) =
            (self.geometry.set_of(address) * ways, self.hash(address), self.geometry.base_of(address));
        let (slots, places) = (self.slots.as_mut_ptr(), self.ways.as_mut_ptr());
        // SAFETY: the ways are those of a set, and each has a place and a spare slot.
        unsafe {
            let slot_of = |way: usize| slots.byte_add(*places.add(way) as usize);
            let found = (0..ways).find(|way| (*slots.add(HASHED_SLOTS + first + way)).base == base);
            let way = first
                + found.unwrap_or_else(
                    #[inline(always)]
                    || oldest(ways, |way| (*slot_of(first + way)).used),
                );
            (*slot_of(way)).base = EMPTY.base;
            let displaced = slots.add(hash).replace(Slot { base, used: time });
            let owner = std::mem::replace(&mut self.owners[hash], way as u32) as usize;
            if displaced.base != EMPTY.base {
                (*slots.add(HASHED_SLOTS + owner), *places.add(owner)) =
                    (displaced, Self::place_of(HASHED_SLOTS + owner));
            }
            *places.add(way) = Self::place_of(hash);
            found.is_none()
        }
    }
}
