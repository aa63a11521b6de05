//! A map from disjoint address ranges to values.

use std::collections::BinaryHeap;
use std::ops::Range;

/// The addresses from `start` on, cut short at the end of the address space.
pub fn sized(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

/// Disjoint ranges in ascending order, each with a value.
#[derive(Clone, Debug)]
pub struct Spans<T>(Vec<(Range<u64>, T)>);

impl<T> Default for Spans<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// Where claims overlap, the later one wins. Neighbours with equal values are joined.
impl<T: Copy + PartialEq> FromIterator<(Range<u64>, T)> for Spans<T> {
    fn from_iter<I: IntoIterator<Item = (Range<u64>, T)>>(claims: I) -> Self {
        let claims: Vec<_> = claims.into_iter().filter(|(range, _)| !range.is_empty()).collect();
        let mut starts: Vec<_> = claims.iter().enumerate().map(|(claim, (range, _))| (range.start, claim)).collect();
        starts.sort();
        let mut starts = starts.into_iter().peekable();

        let mut spans: Vec<(Range<u64>, T)> = Vec::new();
        let mut open = BinaryHeap::new();
        let mut position = 0;
        loop {
            while let Some((_, claim)) = starts.next_if(|&(start, _)| start <= position) {
                open.push(claim);
            }
            while open.peek().is_some_and(|&claim| claims[claim].0.end <= position) {
                open.pop();
            }
            let next_start = starts.peek().map(|&(start, _)| start);
            position = match (open.peek().map(|&claim| &claims[claim]), next_start) {
                (None, None) => return Self(spans),
                (None, Some(start)) => start,
                (Some((range, value)), _) => {
                    let end = range.end.min(next_start.unwrap_or(u64::MAX));
                    match spans.last_mut() {
                        Some(last) if last.0.end == position && last.1 == *value => last.0.end = end,
                        _ => spans.push((position..end, *value)),
                    }
                    end
                }
            };
        }
    }
}

impl FromIterator<Range<u64>> for Spans<()> {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        ranges.into_iter().map(|range| (range, ())).collect()
    }
}

impl<T: Copy> Spans<T> {
    /// The spans that end after `address`.
    fn after(&self, address: u64) -> &[(Range<u64>, T)] {
        &self.0[self.0.partition_point(|(range, _)| range.end <= address)..]
    }

    /// The value at `address`, and the number of bytes (at least 1) for which the answer stays the same.
    pub fn extent(&self, address: u64) -> (Option<T>, u64) {
        match self.after(address).first() {
            Some((range, value)) if range.start <= address => (Some(*value), range.end - address),
            Some((range, _)) => (None, range.start - address),
            None => (None, (u64::MAX - address).max(1)),
        }
    }

    /// Gives another value to `range`, which lies within one span.
    pub fn reassign(&mut self, range: Range<u64>, value: T) {
        let index = self.0.len() - self.after(range.start).len();
        let (span, old) = self.0[index].clone();
        let parts = [(span.start..range.start, old), (range.clone(), value), (range.end..span.end, old)];
        self.0.splice(index..=index, parts.into_iter().filter(|(part, _)| !part.is_empty()));
    }

    pub fn get(&self, address: u64) -> Option<T> {
        self.extent(address).0
    }

    pub fn contains(&self, address: u64) -> bool {
        self.get(address).is_some()
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        self.0.iter().map(|(range, _)| range.clone())
    }

    /// The parts of `ranges` that no span covers.
    pub fn gaps(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
        let mut gaps = Vec::new();
        for Range { mut start, end } in ranges {
            for (span, _) in self.after(start).iter().take_while(|(span, _)| span.start < end) {
                gaps.push(start..span.start);
                start = span.end;
            }
            gaps.push(start..end);
        }
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default() })]

        #[test]
        fn agrees_with_painting_an_array(claims in prop::collection::vec((0..40u64, 0..40u64, 0..3u8), 0..12)) {
            let mut painted = [None; 41];
            for &(start, end, value) in &claims {
                (start..end).for_each(|address| painted[address as usize] = Some(value));
            }
            let spans: Spans<u8> = claims.iter().map(|&(start, end, value)| (start..end, value)).collect();
            for (address, &value) in painted.iter().enumerate() {
                let change = painted[address..].iter().position(|&other| other != value);
                let extent = change.map_or(u64::MAX - address as u64, |bytes| bytes as u64);
                prop_assert_eq!(spans.extent(address as u64), (value, extent));
            }
            let uncovered: Vec<u64> = (5..20).chain(25..35).filter(|&at| painted[at as usize].is_none()).collect();
            prop_assert_eq!(spans.gaps([5..20, 25..35]).into_iter().flatten().collect::<Vec<_>>(), uncovered);
        }
    }
}
