//! Rows of counters that are cheap to add to.
//!
//! A model adds a whole row of small counts to the current calling context for every block. Packed into 16-bit lanes,
//! that is a few additions; a lane that fills up spills into a map.

use rustc_hash::FxHashMap;

use crate::books::add_lanes;

const LANES_PER_WORD: usize = 4;
const TOP_BITS: u64 = 0x8000_8000_8000_8000;

/// Small counts in `4 * WORDS` lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Tally<const WORDS: usize>(pub [u64; WORDS]);

impl<const WORDS: usize> Default for Tally<WORDS> {
    fn default() -> Self {
        Self([0; WORDS])
    }
}

impl<const WORDS: usize> Tally<WORDS> {
    /// How many lanes there are.
    pub const LANES: usize = LANES_PER_WORD * WORDS;
    /// The most that a lane may hold.
    pub const MAX: u64 = 0x7fff;

    /// Adds to a lane, which must stay within [`Self::MAX`].
    #[inline]
    pub fn add(&mut self, lane: usize, count: u64) {
        debug_assert!(self.get(lane) + count <= Self::MAX);
        self.0[lane / LANES_PER_WORD] += count << (lane % LANES_PER_WORD * 16);
    }

    /// Adds to a lane if there is such a lane and it has room, and says whether it did.
    #[inline(always)]
    pub fn try_add(&mut self, lane: usize, count: u64) -> bool {
        let fits = lane < Self::LANES && self.get(lane) + count <= Self::MAX;
        fits.then(|| self.add(lane, count)).is_some()
    }

    /// Adds to every lane, each of which must stay within [`Self::MAX`].
    #[inline(always)]
    pub fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, more)| *word += more);
    }

    /// The first lanes.
    #[inline(always)]
    pub fn first<const FIRST: usize>(&self) -> Tally<FIRST> {
        Tally(std::array::from_fn(|word| self.0[word]))
    }

    /// Reads a lane.
    #[inline]
    pub fn get(&self, lane: usize) -> u64 {
        self.0[lane / LANES_PER_WORD] >> (lane % LANES_PER_WORD * 16) & 0xffff
    }
}

/// A growing table of counters.
#[derive(Default)]
pub(crate) struct Tallies<const WORDS: usize> {
    rows: Vec<Tally<WORDS>>,
    spilled: FxHashMap<usize, Vec<u64>>,
}

impl<const WORDS: usize> Tallies<WORDS> {
    /// Rows come into being when they are first used.
    #[inline(always)]
    fn row_mut(&mut self, row: usize) -> &mut Tally<WORDS> {
        if row >= self.rows.len() {
            self.grow_past(row);
        }
        &mut self.rows[row]
    }

    #[cold]
    #[inline(never)]
    fn grow_past(&mut self, row: usize) {
        self.rows.resize(row + 1, Tally::default());
    }

    /// Adds to the first lanes of a row.
    #[inline(always)]
    pub fn add<const FIRST: usize>(&mut self, row: usize, tally: &Tally<FIRST>) {
        let mut all = 0;
        for (word, more) in self.row_mut(row).0.iter_mut().zip(tally.0) {
            *word += more;
            all |= *word;
        }
        if all & TOP_BITS != 0 {
            self.spill(row);
        }
    }

    /// So many rows, of which there must be one. What is written there must not pass [`Tally::MAX`].
    #[inline(always)]
    pub fn first_rows(&mut self, count: usize) -> &mut [Tally<WORDS>] {
        self.row_mut(count - 1);
        &mut self.rows
    }

    /// Adds at most [`Tally::MAX`] each to an even lane and the next.
    #[inline(always)]
    pub fn add_pair(&mut self, row: usize, lane: usize, [first, second]: [u64; 2]) {
        let word = &mut self.row_mut(row).0[lane / LANES_PER_WORD % WORDS];
        *word += (first | second << 16) << (lane % LANES_PER_WORD * 16);
        if *word & TOP_BITS != 0 {
            self.spill(row);
        }
    }

    /// Adds any count to one lane, even one that a tally lacks.
    #[inline]
    pub fn add_to_lane(&mut self, row: usize, lane: usize, count: u64) {
        if !self.row_mut(row).try_add(lane, count) {
            let wide = self.spill(row);
            wide.resize(wide.len().max(lane + 1), 0);
            wide[lane] += count;
        }
    }

    #[cold]
    #[inline(never)]
    fn spill(&mut self, row: usize) -> &mut Vec<u64> {
        let tally = std::mem::take(&mut self.rows[row]);
        let wide = self.spilled.entry(row).or_insert_with(|| vec![0; Tally::<WORDS>::LANES]);
        wide[..Tally::<WORDS>::LANES].iter_mut().enumerate().for_each(|(lane, count)| *count += tally.get(lane));
        wide
    }

    /// Adds a row to a sum by lane, which grows to take it.
    pub fn add_row_to(&self, row: usize, sum: &mut Vec<u64>) {
        if let Some(narrow) = self.rows.get(row).filter(|narrow| **narrow != Tally::default()) {
            sum.resize(sum.len().max(Tally::<WORDS>::LANES), 0);
            sum[..Tally::<WORDS>::LANES].iter_mut().enumerate().for_each(|(lane, sum)| *sum += narrow.get(lane));
        }
        self.spilled.get(&row).into_iter().for_each(|wide| add_lanes(sum, wide));
    }

    pub fn is_zero(&self, row: usize) -> bool {
        self.rows.get(row).is_none_or(|narrow| *narrow == Tally::default()) && !self.spilled.contains_key(&row)
    }

    pub fn clear_row(&mut self, row: usize) {
        self.rows.get_mut(row).into_iter().for_each(|narrow| *narrow = Tally::default());
        self.spilled.remove(&row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_lanes_lose_nothing_and_leave_their_neighbours_alone() {
        let mut tallies = Tallies::<2>::default();
        let mut step = Tally::<1>::default();
        step.add(1, Tally::<1>::MAX);
        step.add(3, 7);
        for _ in 0..100_000 {
            tallies.add(0, &step);
            tallies.add_to_lane(0, 6, 3);
        }
        tallies.add_to_lane(0, 7, 1 << 40);
        tallies.add_to_lane(0, 9, 5);
        let mut lanes = Vec::new();
        tallies.add_row_to(0, &mut lanes);
        assert_eq!(lanes, [0, 3_276_700_000, 0, 700_000, 0, 0, 300_000, 1 << 40, 0, 5]);
    }
}
