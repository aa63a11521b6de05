//! A programmable counter over the model's running totals.

use std::iter;

use crate::{Event, ThreadId};

/// The model's counts up to the present instruction.
pub trait Totals {
    /// The count of the stored event at this index, for one thread or for all.
    fn total(&mut self, event: usize, thread: Option<ThreadId>) -> u64;
}

/// Some stored events less some others, as bits by their index. The default is the empty sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    added: u128,
    subtracted: u128,
}

impl Sum {
    /// Every model's first event.
    pub const CYCLES: Self = Self { added: 1, subtracted: 0 };

    /// Reads `a + b - c`, if all its terms are among the `stored` events.
    pub fn parse(text: &str, stored: &[Event]) -> Option<Self> {
        let mut sum = Self::default();
        let mut words = iter::once("+").chain(text.split(' '));
        while let (Some(sign), Some(name)) = (words.next(), words.next()) {
            let side = if sign == "+" { &mut sum.added } else { &mut sum.subtracted };
            *side |= 1 << stored.iter().position(|event| event.name == name)?;
        }
        Some(sum)
    }

    /// The index and the sign of each term.
    pub fn terms(self) -> impl Iterator<Item = (usize, i64)> {
        let indexes = |bits: u128| {
            let rests = iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
        };
        indexes(self.added).zip(iter::repeat(1)).chain(indexes(self.subtracted).zip(iter::repeat(-1)))
    }
}

/// What a counter follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// The events.
    pub sum: Sum,
    /// The thread whose events count, or none for all.
    pub thread: Option<ThreadId>,
}

impl Source {
    fn total(self, totals: &mut dyn Totals) -> u64 {
        let terms = self.sum.terms().map(|(event, sign)| totals.total(event, self.thread).wrapping_mul(sign as u64));
        terms.fold(0, u64::wrapping_add)
    }
}

/// A 64-bit counter that starts stopped at zero. A narrower register shows its low bits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counter {
    source: Option<Source>,
    /// Its value less the total of its source.
    offset: u64,
}

impl Counter {
    /// Its value.
    pub fn read(&self, totals: &mut dyn Totals) -> u64 {
        self.offset.wrapping_add(self.source.map_or(0, |source| source.total(totals)))
    }

    /// Lets it go on from `value`.
    pub fn write(&mut self, value: u64, totals: &mut dyn Totals) {
        self.offset = value.wrapping_sub(self.source.map_or(0, |source| source.total(totals)));
    }

    /// Lets it go on from its value with another source, or stops it.
    pub fn follow(&mut self, source: Option<Source>, totals: &mut dyn Totals) {
        if source != self.source {
            let value = self.read(totals);
            self.source = source;
            self.write(value, totals);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{CYCLES, LOADS, STORES};

    impl Totals for [u64; 3] {
        fn total(&mut self, event: usize, _: Option<ThreadId>) -> u64 {
            self[event]
        }
    }

    fn source(text: &str) -> Option<Source> {
        Some(Source { sum: Sum::parse(text, &[CYCLES, LOADS, STORES])?, thread: None })
    }

    #[test]
    fn a_counter_adds_up_the_stretches_in_which_it_runs() {
        let mut counter = Counter::default();
        counter.follow(source("loads + stores"), &mut [100, 10, 5]);
        assert_eq!(counter.read(&mut [200, 13, 9]), 3 + 4);
        counter.follow(None, &mut [300, 14, 9]);
        assert_eq!(counter.read(&mut [400, 50, 50]), 4 + 4);
        counter.follow(source("cycles - loads"), &mut [500, 60, 60]);
        assert_eq!(counter.read(&mut [520, 65, 70]), 8 + 20 - 5);
        counter.write(u64::MAX, &mut [520, 65, 70]);
        assert_eq!(counter.read(&mut [523, 65, 70]), 2);
    }

    #[test]
    fn a_sum_needs_all_its_terms() {
        assert_eq!(source("loads + branches"), None);
    }
}
