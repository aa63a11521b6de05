//! The tags of a first-level cache or a TLB, which is asked at every access and nearly always hits.
//!
//! Each line that is held has a *slot* with the times of its last uses. That is normally the slot that its hash leads to,
//! so a *quick* use is one comparison and one write, to an address that needs no look-up. A line whose slot another has
//! taken moves to a spare one. Only a miss looks at the ways of a set, and replaces the one with the oldest time.

use std::cell::Cell;
use std::ops::Range;

use pwb_counters::cache::Geometry;

pub const HASH_BITS: u32 = 12;
const HASHES: usize = 1 << HASH_BITS;
/// Adds the high bits of a line to the low ones, which keeps arrays apart that lie a power of two from each other.
pub const FOLD: u32 = (1 << HASH_BITS) + 1;

/// In the line of a slot: quick uses must not find it. Lines do not reach this bit, nor the next.
const HIDDEN: u64 = 1 << 62;
const NO_LINE: u64 = 1 << 63;
const NO_WAY: u32 = u32::MAX;

#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub struct Slot {
    /// The number of its line or page.
    pub line: u64,
    /// When that was last read, and when written. Zero is never.
    pub used: [u64; 2],
    /// The way that has its line, or last had.
    pub way: u32,
    /// For the store's owner to number the lines that it hides.
    pub serial: u32,
}

impl Slot {
    #[inline(always)]
    pub fn note_use(&mut self, is_write: bool, time: u64) {
        self.used[usize::from(is_write)] = time;
    }

    /// Notes a read that it is told of late.
    pub fn note_past_read(&mut self, time: u64) {
        self.used[0] = self.used[0].max(time);
    }

    #[inline(always)]
    pub fn is_hidden(&self) -> bool {
        self.line & HIDDEN != 0
    }

    #[inline(always)]
    pub fn set_hidden(&mut self, is_hidden: bool) {
        self.line = self.line & !HIDDEN | if is_hidden { HIDDEN } else { 0 };
    }

    #[inline(always)]
    fn use_if_holding(&mut self, line: u64, is_write: bool, time: u64) -> bool {
        let is_hit = self.line == line;
        if is_hit {
            self.note_use(is_write, time);
        }
        is_hit
    }
}

#[inline(always)]
fn hash(line: u64) -> usize {
    ((line as u32).wrapping_mul(FOLD) >> HASH_BITS) as usize % HASHES
}

#[derive(Clone, Copy)]
struct Way {
    line: u64,
    slot: usize,
}

/// Only one that `IS_WRITTEN` may be written to.
pub struct Store<const IS_WRITTEN: bool = false> {
    pub line_shift: u32,
    set_mask: u64,
    ways_per_set: usize,
    /// Set by set.
    ways: Box<[Way]>,
    /// One for each hash, and then a spare one for each way.
    pub slots: Box<[Slot]>,
    /// How many lines are in spare slots.
    displaced: usize,
}

impl<const IS_WRITTEN: bool> Store<IS_WRITTEN> {
    pub fn new(geometry: Geometry) -> Self {
        let ways = geometry.sets * geometry.ways;
        Self {
            line_shift: geometry.line.trailing_zeros(),
            set_mask: geometry.sets as u64 - 1,
            ways_per_set: geometry.ways,
            ways: (HASHES..HASHES + ways).map(|slot| Way { line: NO_LINE, slot }).collect(),
            slots: vec![Slot { line: NO_LINE, used: [0; 2], way: NO_WAY, serial: 0 }; HASHES + ways].into(),
            displaced: 0,
        }
    }

    pub fn empty(&mut self) {
        *self = Self::new(Geometry { sets: self.sets() as usize, ways: self.ways_per_set, line: self.line_size() });
    }

    pub fn ways(&self) -> usize {
        self.ways.len()
    }

    pub fn sets(&self) -> u64 {
        self.set_mask + 1
    }

    #[inline(always)]
    pub fn line_size(&self) -> u64 {
        1 << self.line_shift
    }

    /// The number of the line that holds an address.
    #[inline(always)]
    pub fn line_of(&self, address: u64) -> u64 {
        address >> self.line_shift
    }

    #[inline(always)]
    pub fn address_of(&self, line: u64) -> u64 {
        line << self.line_shift
    }

    #[inline(always)]
    fn hashed(&mut self, hash: usize) -> &mut Slot {
        // SAFETY: there is a slot for each hash.
        unsafe { self.slots.get_unchecked_mut(hash % HASHES) }
    }

    #[inline(always)]
    pub fn slot_of(&mut self, way: usize) -> &mut Slot {
        &mut self.slots[self.ways[way].slot]
    }

    /// Uses the line of an address if its hash leads to it. `false` does not mean that it is missing.
    #[inline(always)]
    pub fn use_quickly(&mut self, address: u64, is_write: bool, time: u64) -> bool {
        let line = self.line_of(address);
        self.hashed(hash(line)).use_if_holding(line, is_write, time)
    }

    /// The ways of the set that a line belongs to.
    #[inline(always)]
    pub fn set_of(&self, line: u64) -> Range<usize> {
        let first = (line & self.set_mask) as usize * self.ways_per_set;
        first..first + self.ways_per_set
    }

    /// Gives `work` a line's set and the index of its first way. It is compiled for each usual size, to need no loop.
    #[inline(always)]
    fn with_set<T>(&self, line: u64, work: impl Fn(&[Way], usize) -> T) -> T {
        let first = self.set_of(line).start;
        // SAFETY: each set has that many ways.
        let set = |ways| unsafe { self.ways.get_unchecked(first..first + ways) };
        match self.ways_per_set {
            4 => work(set(4), first),
            8 => work(set(8), first),
            ways => work(set(ways), first),
        }
    }

    /// The way that holds a line.
    #[inline(always)]
    pub fn search(&self, line: u64) -> Option<usize> {
        self.with_set(
            line,
            #[inline(always)]
            |set, first| set.iter().position(|way| way.line == line).map(|nth| first + nth),
        )
    }

    /// The slot of a line, hidden or not, if its hash leads to it.
    #[inline(always)]
    pub fn find_quickly(&mut self, line: u64) -> Option<&mut Slot> {
        Some(self.hashed(hash(line))).filter(|slot| slot.line & !HIDDEN == line)
    }

    /// Has the hash of a line lead to it again if it is in a spare slot, and says whether it was.
    #[inline(always)]
    pub fn bring_back(&mut self, line: u64) -> bool {
        self.displaced > 0 && self.search(line).map(|way| self.move_back(way)).is_some()
    }

    #[cold]
    #[inline(never)]
    fn move_back(&mut self, way: usize) {
        let line = self.ways[way].line;
        self.free_slot_for(line);
        *self.hashed(hash(line)) = self.slots[HASHES + way];
        self.assign(way, line);
    }

    /// Moves any line that has the slot of this one's hash to its spare slot.
    #[inline(always)]
    fn free_slot_for(&mut self, line: u64) {
        let slot = self.hashed(hash(line));
        if slot.line != NO_LINE {
            let way = slot.way as usize;
            self.slots.swap(hash(line), HASHES + way);
            self.ways[way].slot = HASHES + way;
            self.displaced += 1;
        }
    }

    /// Has a way hold a line, in the slot of its hash. Gives the line that it had, and whether that was written.
    #[inline(always)]
    fn assign(&mut self, way: usize, line: u64) -> (u64, bool) {
        let old = std::mem::replace(&mut self.ways[way], Way { line, slot: hash(line) });
        self.displaced -= usize::from((old.slot >= HASHES) & (old.line != NO_LINE));
        // SAFETY: a way has a hash's slot or its spare one.
        let slot = unsafe { self.slots.get_unchecked_mut(old.slot) };
        slot.line = NO_LINE;
        (old.line, slot.used[1] != 0)
    }

    /// Reads a line that is never hidden if it is there, and says whether it is.
    #[inline(always)]
    pub fn read(&mut self, line: u64, time: u64) -> bool {
        let is_held = self.hashed(hash(line)).line == line || self.bring_back(line);
        is_held.then(|| self.hashed(hash(line)).note_use(false, time)).is_some()
    }

    /// The least recently used way of a line's set.
    #[inline(always)]
    pub fn oldest(&self, line: u64) -> usize {
        self.with_set(
            line,
            #[inline(always)]
            |set, first| {
                let (mut oldest, mut oldest_use) = (0, u64::MAX);
                for (nth, way) in set.iter().enumerate() {
                    // SAFETY: a way has a hash's slot or its spare one.
                    let [read, written] = unsafe { self.slots.get_unchecked(way.slot) }.used;
                    let used = if IS_WRITTEN { read.max(written) } else { read };
                    oldest = std::hint::select_unpredictable(used < oldest_use, nth, oldest);
                    oldest_use = oldest_use.min(used);
                }
                first + oldest
            },
        )
    }

    /// The way of a line's set that a random number picks.
    #[inline(always)]
    pub fn pick(&self, line: u64, random: u32) -> usize {
        self.set_of(line).start + (random % self.ways_per_set as u32) as usize
    }

    /// Puts a line that is missing into the way of its set that `choose` gives. Gives its slot, the line that makes way,
    /// and whether that was written.
    #[inline(always)]
    pub fn put(
        &mut self,
        line: u64,
        is_write: bool,
        time: u64,
        choose: impl FnOnce(&Self, u64) -> usize,
    ) -> (&mut Slot, u64, bool) {
        // The host often guesses this branch wrongly, so it comes before the choice, which takes long.
        self.free_slot_for(line);
        let way = choose(self, line);
        let (victim, was_written) = self.assign(way, line);
        let slot = self.hashed(hash(line));
        *slot = Slot { line, used: [time, time * u64::from(is_write)], way: way as u32, serial: 0 };
        (slot, victim, was_written)
    }

    /// The same for a read, in place of the least recently used.
    #[inline(always)]
    pub fn put_for_oldest(&mut self, line: u64, time: u64) {
        self.put(line, false, time, Self::oldest);
    }
}

/// A line that is read often, with the way where it was last found.
pub struct Bookmark {
    pub address: u32,
    pub hash: u16,
    pub way: Cell<u32>,
}

impl Bookmark {
    pub fn new(store: &Store, address: u64) -> Self {
        Self { address: address as u32, hash: hash(store.line_of(address)) as u16, way: Cell::new(NO_WAY) }
    }

    /// Its line, in the process with this offset.
    #[inline(always)]
    pub fn line(&self, store: &Store, offset: u64) -> u64 {
        store.line_of(u64::from(self.address) + offset)
    }

    /// As [`Store::use_quickly`], but it also finds a line whose slot another has taken since the last time.
    #[inline(always)]
    pub fn read_quickly(&self, store: &mut Store, offset: u64, time: u64) -> bool {
        let line = self.line(store, offset);
        let slot = store.hashed(self.hash.into());
        let (is_hit, way) = (slot.use_if_holding(line, false, time), slot.way);
        if !is_hit && self.read_displaced(store, line, time) {
            return true;
        }
        self.way.set(way);
        is_hit
    }

    #[cold]
    #[inline(always)]
    fn read_displaced(&self, store: &mut Store, line: u64, time: u64) -> bool {
        let way = self.way.get() as usize;
        store.displaced > 0 && way < store.ways() && store.slot_of(way).use_if_holding(line, false, time)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use pwb_counters::cache::{Cache, Touch};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// The far addresses share slots with the near ones.
        #[test]
        fn it_finds_what_a_plain_cache_does(
            sets in 0..3u32,
            ways in 1..10usize,
            uses in prop::collection::vec((0..200u64, 0..3u64, any::<bool>(), any::<bool>()), 1..300),
        ) {
            let geometry = Geometry { sets: 1 << sets, ways, line: 16 };
            let (mut plain, mut store) = (Cache::new(geometry), Store::<true>::new(geometry));
            for ((near, far, is_write, hide), time) in uses.into_iter().zip(1..) {
                let address = near + (far << 28);
                let (line, mut found) = (store.line_of(address), Touch::Hit);
                if !store.use_quickly(address, is_write, time) {
                    if store.find_quickly(line).is_none() && !store.bring_back(line) {
                        let (_, victim, was_written) = store.put(line, is_write, time, Store::oldest);
                        found = Touch::Miss { written_back: was_written.then(|| store.address_of(victim)) };
                    }
                    store.find_quickly(line).unwrap().note_use(is_write, time);
                }
                store.find_quickly(line).unwrap().set_hidden(hide);
                prop_assert_eq!(found, plain.touch(address, is_write));
            }
        }
    }
}
