//! The unmapped ranges of an address space, in which room for a mapping is found in logarithmic time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Clone, Default)]
pub struct Gaps {
    /// Addresses outside this range are never handed out.
    bounds: Range<u64>,
    /// The end of each gap, by its start.
    ends: BTreeMap<u64, u64>,
    /// The length and start of each gap.
    by_length: BTreeSet<(u64, u64)>,
}

impl Gaps {
    pub fn new(bounds: Range<u64>) -> Self {
        let mut gaps = Self { bounds: bounds.clone(), ..Self::default() };
        gaps.insert(bounds);
        gaps
    }

    /// The top `length` bytes of the smallest gap that has as many. The heap grows from the bottom of the largest.
    pub fn find(&self, length: u64) -> Option<u64> {
        self.by_length.range((length, 0)..).next().map(|(available, start)| start + available - length)
    }

    pub fn occupy(&mut self, range: Range<u64>) {
        while let Some(gap) = self.last_before(range.end).filter(|gap| gap.end > range.start && !range.is_empty()) {
            self.remove(&gap);
            self.insert(gap.start..range.start);
            self.insert(range.end..gap.end);
        }
    }

    pub fn vacate(&mut self, range: Range<u64>) {
        let mut merged = range.start.max(self.bounds.start)..range.end.min(self.bounds.end);
        if merged.is_empty() {
            return;
        }
        while let Some(gap) = self.last_before(merged.end + 1).filter(|gap| gap.end >= merged.start) {
            self.remove(&gap);
            merged = merged.start.min(gap.start)..merged.end.max(gap.end);
        }
        self.insert(merged);
    }

    fn last_before(&self, address: u64) -> Option<Range<u64>> {
        self.ends.range(..address).next_back().map(|(&start, &end)| start..end)
    }

    fn insert(&mut self, gap: Range<u64>) {
        if !gap.is_empty() {
            self.ends.insert(gap.start, gap.end);
            self.by_length.insert((gap.end - gap.start, gap.start));
        }
    }

    fn remove(&mut self, gap: &Range<u64>) {
        self.ends.remove(&gap.start);
        self.by_length.remove(&(gap.end - gap.start, gap.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_map_of_every_address() {
        let mut random = blake3::Hasher::new().finalize_xof();
        let mut gaps = Gaps::new(8..56);
        let mut free: Vec<bool> = (0..80).map(|address| (8..56).contains(&address)).collect();
        for _ in 0..2000 {
            let mut choice = [0; 3];
            random.fill(&mut choice);
            let (start, length, vacate) = (u64::from(choice[0] % 64), u64::from(choice[1] % 12), choice[2] % 2 == 0);
            if vacate {
                gaps.vacate(start..start + length);
            } else {
                gaps.occupy(start..start + length);
            }
            (start..start + length).for_each(|address| free[address as usize] = vacate && (8..56).contains(&address));

            let wanted = length as usize + 1;
            let fits = |window: &[bool]| window.iter().all(|&free| free);
            match gaps.find(wanted as u64) {
                Some(found) => assert!(fits(&free[found as usize..][..wanted])),
                None => assert!(!free.windows(wanted).any(fits)),
            }
        }
    }
}
