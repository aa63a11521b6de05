//! Two counters, on which pairs of events take turns.

use pwb_counters::monitoring::Reading;
use pwb_counters::pmu::{Pmu, Sum};

use super::pairs::Pair;
use crate::events::ODD;

/// Gives the count so far of the stored event at an index, on one TC or on all.
pub type Totals<'a> = dyn FnMut(usize, Option<usize>) -> u64 + 'a;

pub struct Rotation {
    tc: Option<usize>,
    pairs: Vec<[(Option<Sum>, Reading); 2]>,
    current: usize,
    /// Where the current pair's events stood when its turn began.
    start: [u64; 2],
}

impl Rotation {
    /// Starts the first turn, on a machine that has not run yet.
    pub fn new(tc: Option<usize>, pairs: &[Pair], pmu: &Pmu) -> Self {
        let event = |place, pair: &Pair, counter: usize| {
            let code = pair.numbers[counter] + ODD * counter as u32;
            let event = pmu.raw(code.into()).expect("a core with TCs has the monitor's events");
            let reading = Reading {
                tc: tc.map(|tc| tc as u32),
                pair: place,
                code: event.raw_name().unwrap_or_default(),
                name: event.name.into(),
                equals: event.equals.map(String::from),
                is_misses: pair.misses == Some(counter),
                ..Reading::default()
            };
            (pmu.sum_of(event), reading)
        };
        let pairs = (0..).zip(pairs).map(|(place, pair)| [0, 1].map(|counter| event(place, pair, counter))).collect();
        Self { tc, pairs, current: 0, start: [0; 2] }
    }

    /// Credits the current pair with a turn of so many cycles, and starts that of the next.
    pub fn turn(&mut self, cycles: u64, totals: &mut Totals) {
        for ((sum, reading), start) in self.pairs[self.current].iter_mut().zip(self.start) {
            reading.turns += 1;
            reading.cycles += cycles;
            reading.counted = sum.map(|sum| reading.counted.unwrap_or(0) + value(sum, self.tc, totals) - start);
        }
        self.current = (self.current + 1) % self.pairs.len();
        self.start = self.pairs[self.current].each_ref().map(|it| it.0.map_or(0, |sum| value(sum, self.tc, totals)));
    }

    /// Scales each count from its own turns to a run of so many cycles.
    pub fn into_readings(self, cycles: u64, totals: &mut Totals) -> Vec<Reading> {
        let finish = |(sum, reading): (Option<Sum>, Reading)| {
            let scale = |counted| (counted as f64 * cycles as f64 / reading.cycles as f64).round() as u64;
            let (estimate, exact) = (reading.counted.map(scale), sum.map(|sum| value(sum, self.tc, totals)));
            Reading { estimate, exact, ..reading }
        };
        self.pairs.into_iter().flatten().map(finish).collect()
    }
}

fn value(sum: Sum, tc: Option<usize>, totals: &mut Totals) -> u64 {
    sum.terms().map(|(event, sign)| totals(event, tc) as i64 * sign).sum::<i64>() as u64
}
