//! A first-level cache or a TLB: a small, set-associative store that is asked at every access and nearly always hits.
//!
//! A hit only writes the time into its way, and a table of hints says which way to look in, so it takes no search and
//! no branch that the host could mispredict. A miss replaces the way with the oldest time.

use std::cell::Cell;

use crate::cache::{Geometry, Touch};

const HINT_BITS: u32 = 12;

/// When something is used. Later uses of one store must have later times.
#[derive(Clone, Copy, Debug, Default)]
pub struct Time(u64);

impl Time {
    /// Moves on to the next record, leaving room for the [`Self::at`] of this one.
    #[inline(always)]
    pub fn tick(&mut self) -> Self {
        self.0 += 1 << 11;
        *self
    }

    /// The time of the use with this index, below 1024, within a record.
    #[inline(always)]
    pub fn at(self, index: usize) -> Self {
        Self(self.0 + 2 * index as u64)
    }
}

#[derive(Clone, Copy)]
struct Way {
    /// The first address of its line.
    base: u64,
    /// The time of its last use, which is even, plus one if it has been written.
    used: u64,
}

/// In the base of a way: quick uses must not find it. Guest addresses do not reach this bit, nor the next.
const HIDDEN: u64 = 1 << 62;

const EMPTY: Way = Way { base: 1 << 63, used: 0 };

/// Where a way is, in bytes, which spares the loops a multiplication. The default is the way that is always empty.
#[derive(Clone, Copy, Debug, Default)]
struct Place(u32);

/// The store. It holds no data.
pub struct Front {
    line_shift: u32,
    /// One less than the size of a line.
    last_byte: u64,
    set_mask: u64,
    ways_per_set: usize,
    /// The first is always empty, and the sets follow.
    ways: Box<[Way]>,
    /// By a hash of a line: the way that last had a line with that hash.
    hints: [Place; 1 << HINT_BITS],
}

impl Front {
    /// An empty one.
    pub fn new(geometry: Geometry) -> Self {
        Self {
            line_shift: geometry.line.trailing_zeros(),
            last_byte: geometry.line - 1,
            set_mask: geometry.sets as u64 - 1,
            ways_per_set: geometry.ways,
            ways: vec![EMPTY; 1 + geometry.sets * geometry.ways].into(),
            hints: [Place(0); _],
        }
    }

    /// Forgets every line.
    pub fn empty(&mut self) {
        self.ways.fill(EMPTY);
    }

    /// The size of a line.
    #[inline(always)]
    pub fn line(&self) -> u64 {
        self.last_byte + 1
    }

    /// The first address of the line that holds `address`.
    #[inline(always)]
    pub fn base_of(&self, address: u64) -> u64 {
        address & !self.last_byte
    }

    /// Folding the high bits in keeps arrays apart that lie a power of two from each other.
    #[inline(always)]
    fn hint(&mut self, address: u64) -> &mut Place {
        let line = (address >> self.line_shift) as u32;
        &mut self.hints[line.wrapping_add(line >> HINT_BITS) as usize % self.hints.len()]
    }

    #[inline(always)]
    fn way_at(&mut self, place: Place) -> &mut Way {
        // SAFETY: a place is zero or comes from `put` on this store, whose number of ways never changes.
        unsafe { &mut *self.ways.as_mut_ptr().byte_add(place.0 as usize) }
    }

    #[inline(always)]
    fn read_at(&mut self, place: Place, address: u64, limit: u64, time: Time) -> bool {
        let way = self.way_at(place);
        let hit = address.wrapping_sub(way.base) <= limit;
        if hit {
            way.used = time.0;
        }
        hit
    }

    /// Reads from `address` if it is at most `limit` bytes into the line that its hint leads to. It is then a hit;
    /// `false` means nothing. Only for a store that is never written.
    #[inline(always)]
    pub fn read_quickly(&mut self, address: u64, limit: u64, time: Time) -> bool {
        let place = *self.hint(address);
        self.read_at(place, address, limit, time)
    }

    /// The same for any store, and for a read or a write.
    #[inline(always)]
    pub fn use_quickly(&mut self, address: u64, limit: u64, write: bool, time: Time) -> bool {
        let place = *self.hint(address);
        let way = self.way_at(place);
        let hit = address.wrapping_sub(way.base) <= limit;
        if hit {
            way.used = time.0 | way.used & 1 | u64::from(write);
        }
        hit
    }

    /// Uses the line that holds `address`, in place of the least recently used if it is missing.
    #[inline(always)]
    pub fn touch(&mut self, address: u64, write: bool, time: Time) -> Touch {
        let (found, oldest) = self.search(address);
        self.put(found.unwrap_or(oldest), address, write, time)
    }

    /// Uses the line that holds `address` only if it is there.
    #[inline(always)]
    pub fn touch_if_held(&mut self, address: u64, time: Time) -> bool {
        self.use_quickly(address, self.line() - 1, false, time)
            || self.search(address).0.map(|way| self.put(way, address, false, time)).is_some()
    }

    /// Puts a line that is missing into the way of its set that `choice` picks.
    pub fn replace(&mut self, address: u64, choice: usize, time: Time) {
        self.put(self.first_way(address) + choice % self.ways_per_set, address, false, time);
    }

    /// Makes quick uses of the line that was just touched fail, until it is touched again.
    #[inline(always)]
    pub fn hide(&mut self, address: u64) {
        let place = *self.hint(address);
        self.way_at(place).base |= HIDDEN;
    }

    /// As [`Self::use_quickly`], but it also finds a hidden line, which it then hides only if `stays_hidden` says so.
    #[inline(always)]
    pub fn use_hidden(&mut self, address: u64, write: bool, time: Time, stays_hidden: impl FnOnce() -> bool) -> bool {
        let (base, place) = (self.base_of(address), *self.hint(address));
        let way = self.way_at(place);
        let hit = way.base & !HIDDEN == base;
        if hit {
            way.used = time.0 | way.used & 1 | u64::from(write);
            way.base = if way.base != base && stays_hidden() { way.base } else { base };
        }
        hit
    }

    #[inline(always)]
    fn first_way(&self, address: u64) -> usize {
        1 + (address >> self.line_shift & self.set_mask) as usize * self.ways_per_set
    }

    /// The way that holds a line, if any, and the least recently used of its set.
    #[inline(always)]
    fn search(&self, address: u64) -> (Option<usize>, usize) {
        let (first, base) = (self.first_way(address), self.base_of(address));
        let (mut found, mut oldest, mut oldest_use) = (0, first, u64::MAX);
        for (way, index) in self.ways[first..][..self.ways_per_set].iter().zip(first..) {
            found = std::hint::select_unpredictable(way.base & !HIDDEN == base, index, found);
            oldest = std::hint::select_unpredictable(way.used < oldest_use, index, oldest);
            oldest_use = oldest_use.min(way.used);
        }
        ((found > 0).then_some(found), oldest)
    }

    #[inline(always)]
    fn put(&mut self, index: usize, address: u64, write: bool, time: Time) -> Touch {
        *self.hint(address) = Place((index * size_of::<Way>()) as u32);
        let (base, old) = (self.base_of(address), self.ways[index]);
        let was_written = old.used & 1 != 0;
        let is_hit = old.base & !HIDDEN == base;
        self.ways[index] = Way { base, used: time.0 | u64::from(write || (is_hit && was_written)) };
        if is_hit { Touch::Hit } else { Touch::Miss { written_back: was_written.then_some(old.base & !HIDDEN) } }
    }
}

/// A line that is read often, with where it was last found.
#[derive(Debug)]
pub struct Bookmark {
    base: u64,
    place: Cell<Place>,
}

impl Bookmark {
    /// For the line that holds `address`.
    ///
    /// # Safety
    /// It must be used with `store` only.
    pub unsafe fn new(store: &Front, address: u64) -> Self {
        Self { base: store.base_of(address), place: Cell::default() }
    }

    /// As [`Front::read_quickly`], for the line that lies `offset` further on.
    #[inline(always)]
    pub fn read_quickly(&self, store: &mut Front, offset: u64, time: Time) -> bool {
        store.read_at(self.place.get(), self.base + offset, 0, time) || self.follow(store, offset, time)
    }

    #[cold]
    #[inline(always)]
    fn follow(&self, store: &mut Front, offset: u64, time: Time) -> bool {
        self.place.set(*store.hint(self.base + offset));
        store.read_at(self.place.get(), self.base + offset, 0, time)
    }
}

/// The lines that a path's code lies in.
#[derive(Debug)]
pub struct CodeLines {
    ends: [Bookmark; 2],
    /// There are lines in between.
    is_long: bool,
}

impl CodeLines {
    /// The steps of time that reading them takes.
    pub const STEPS: usize = 256;

    /// For the bytes from `first` to `last`.
    ///
    /// # Safety
    /// It must be used with `cache` only.
    pub unsafe fn new(cache: &Front, first: u64, last: u64) -> Self {
        // SAFETY: passed on to the caller.
        let ends = [first, last].map(|address| unsafe { Bookmark::new(cache, address) });
        Self { is_long: ends[1].base - ends[0].base > cache.line(), ends }
    }

    /// Reads the lines that lie `offset` further on, in order for as long as they quickly hit, and says whether all did.
    #[inline(always)]
    pub fn read_quickly(&self, cache: &mut Front, offset: u64, time: Time) -> bool {
        let [first, last] = &self.ends;
        if !first.read_quickly(cache, offset, time) {
            return false;
        }
        if self.is_long {
            let (mut base, mut time) = (first.base + cache.line(), time.at(1));
            while base < last.base {
                if !cache.read_quickly(base + offset, 0, time) {
                    return false;
                }
                (base, time) = (base + cache.line(), time.at(1));
            }
        }
        last.read_quickly(cache, offset, time.at(Self::STEPS - 1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::cache::Cache;

    proptest! {
        #![proptest_config(crate::seeded())]

        /// The far addresses share hints with the near ones.
        #[test]
        fn it_finds_what_a_plain_cache_does(
            sets in 0..3u32,
            ways in 1..5usize,
            uses in prop::collection::vec((0..200u64, 0..3u64, any::<bool>(), any::<bool>()), 1..300),
        ) {
            let geometry = Geometry { sets: 1 << sets, ways, line: 16 };
            let (mut plain, mut front, mut time) = (Cache::new(geometry), Front::new(geometry), Time::default());
            for (near, far, write, hide) in uses {
                let (address, time) = (near + (far << 28), time.tick());
                let hit = front.use_quickly(address, 15, write, time) || front.use_hidden(address, write, time, || hide);
                let found = if hit { Touch::Hit } else { front.touch(address, write, time) };
                prop_assert_eq!(found, plain.touch(address, write));
                hide.then(|| front.hide(address));
            }
        }
    }
}
