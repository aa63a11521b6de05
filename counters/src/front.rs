//! A first-level cache or a TLB: a small, set-associative store that is asked at every access and nearly always hits.
//!
//! A hit only writes the time into its way, and a table of hints says which way to look in, so it takes no search and
//! no branch that the host could mispredict. A miss replaces the way with the oldest time.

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

/// Guest addresses lie far from this.
const EMPTY: Way = Way { base: 1 << 63, used: 0 };

/// Where the hint for a line is.
#[derive(Clone, Copy, Debug)]
pub struct Hint(u16);

/// The store. It holds no data.
pub struct Front {
    line_shift: u32,
    set_mask: u64,
    ways_per_set: usize,
    /// The first is always empty, and the sets follow.
    ways: Vec<Way>,
    /// By a hash of a line: the way that last had a line with that hash.
    hints: [u32; 1 << HINT_BITS],
}

impl Front {
    /// An empty one.
    pub fn new(geometry: Geometry) -> Self {
        Self {
            line_shift: geometry.line.trailing_zeros(),
            set_mask: geometry.sets as u64 - 1,
            ways_per_set: geometry.ways,
            ways: vec![EMPTY; 1 + geometry.sets * geometry.ways],
            hints: [0; _],
        }
    }

    /// The size of a line.
    #[inline(always)]
    pub fn line(&self) -> u64 {
        1 << self.line_shift
    }

    /// The first address of the line that holds `address`.
    #[inline(always)]
    pub fn base_of(&self, address: u64) -> u64 {
        address >> self.line_shift << self.line_shift
    }

    /// Folding the high bits in keeps arrays apart that lie a power of two from each other.
    #[inline(always)]
    pub fn hint_for(&self, address: u64) -> Hint {
        let line = address >> self.line_shift;
        Hint((line + (line >> HINT_BITS)) as u16)
    }

    #[inline(always)]
    fn hinted(&mut self, hint: Hint) -> &mut Way {
        let way = self.hints[usize::from(hint.0) % self.hints.len()];
        // SAFETY: hints are zero or come from `search`, and the number of ways never changes.
        unsafe { self.ways.get_unchecked_mut(way as usize) }
    }

    /// Reads from `address` if it is at most `limit` bytes into the line that `hint` leads to. It is then a hit; `false`
    /// means nothing. Only for a store that is never written.
    #[inline(always)]
    pub fn read_quickly(&mut self, hint: Hint, address: u64, limit: u64, time: Time) -> bool {
        let way = self.hinted(hint);
        let hit = address.wrapping_sub(way.base) <= limit;
        if hit {
            way.used = time.0;
        }
        hit
    }

    /// The same for any store, and for a read or a write.
    #[inline(always)]
    pub fn use_quickly(&mut self, address: u64, limit: u64, write: bool, time: Time) -> bool {
        let way = self.hinted(self.hint_for(address));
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

    /// Makes quick uses of a line fail until it is next touched.
    #[inline(always)]
    pub fn hide(&mut self, address: u64) {
        self.hints[usize::from(self.hint_for(address).0) % self.hints.len()] = 0;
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
            found = std::hint::select_unpredictable(way.base == base, index, found);
            oldest = std::hint::select_unpredictable(way.used < oldest_use, index, oldest);
            oldest_use = oldest_use.min(way.used);
        }
        ((found > 0).then_some(found), oldest)
    }

    #[inline(always)]
    fn put(&mut self, index: usize, address: u64, write: bool, time: Time) -> Touch {
        self.hints[usize::from(self.hint_for(address).0) % self.hints.len()] = index as u32;
        let (base, old) = (self.base_of(address), self.ways[index]);
        let was_written = old.used & 1 != 0;
        let is_hit = old.base == base;
        self.ways[index] = Way { base, used: time.0 | u64::from(write || (is_hit && was_written)) };
        if is_hit { Touch::Hit } else { Touch::Miss { written_back: was_written.then_some(old.base) } }
    }
}

/// The lines that a path's code lies in.
#[derive(Clone, Copy, Debug)]
pub struct CodeLines {
    first: u64,
    /// The distance to the last.
    span: u16,
    hints: [Hint; 2],
    /// There are lines in between.
    is_long: bool,
}

impl CodeLines {
    /// For the bytes from `first` to `last`.
    pub fn new(cache: &Front, first: u64, last: u64) -> Self {
        let (first, last) = (cache.base_of(first), cache.base_of(last));
        let hints = [cache.hint_for(first), cache.hint_for(last)];
        Self { first, span: (last - first) as u16, hints, is_long: last - first > cache.line() }
    }

    /// Reads the lines in order for as long as they quickly hit, and says whether all did. `offset` is added to their
    /// addresses, and must leave their hints as they are.
    #[inline(always)]
    pub fn read_quickly(&self, cache: &mut Front, offset: u64, time: Time) -> bool {
        let first = self.first + offset;
        let last = first + u64::from(self.span);
        if !cache.read_quickly(self.hints[0], first, 0, time) {
            return false;
        }
        if self.is_long {
            let (mut base, mut time) = (first + cache.line(), time.at(1));
            while base < last {
                if !cache.read_quickly(cache.hint_for(base), base, 0, time) {
                    return false;
                }
                (base, time) = (base + cache.line(), time.at(1));
            }
        }
        cache.read_quickly(self.hints[1], last, 0, time.at(255))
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
                let hit = front.use_quickly(address, 15, write, time);
                let found = if hit { Touch::Hit } else { front.touch(address, write, time) };
                prop_assert_eq!(found, plain.touch(address, write));
                hide.then(|| front.hide(address));
            }
        }
    }
}
