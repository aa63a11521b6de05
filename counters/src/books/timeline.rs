//! Notes the totals now and then, at ever longer intervals, so that any run is cut into about a hundred stretches.
//!
//! The intervals are measured in words of the trace, which the reader counts anyway.

use super::Formula;
use crate::profile::Stretch;

const FIRST_INTERVAL: usize = 1024;
const MOST_NOTES: usize = 128;

pub(super) struct Timeline {
    /// The cycle and the totals by lane.
    notes: Vec<(u64, Vec<u64>)>,
    interval: usize,
    /// The words until the next note.
    pub due: usize,
}

impl Timeline {
    pub fn new() -> Self {
        Self { notes: Vec::new(), interval: FIRST_INTERVAL, due: FIRST_INTERVAL }
    }

    pub fn note(&mut self, cycle: u64, totals: Vec<u64>) {
        self.notes.push((cycle, totals));
        if self.notes.len() == MOST_NOTES {
            self.notes = self.notes.drain(..).skip(1).step_by(2).collect();
            self.interval *= 2;
        }
        self.due = self.interval;
    }

    pub fn stretches(&self, formulas: &[Formula]) -> Vec<Stretch> {
        let (mut start, mut before) = (0, vec![0; formulas.len()]);
        let stretch = |(end, totals): &(u64, Vec<u64>)| {
            let counts = formulas.iter().zip(&mut before).map(|(formula, before)| {
                let total = formula.apply(totals);
                total - std::mem::replace(before, total)
            });
            let end = start.max(*end);
            Stretch { start: std::mem::replace(&mut start, end), end, counts: counts.collect() }
        };
        self.notes.iter().map(stretch).filter(|it| it.counts.iter().any(|&count| count > 0)).collect()
    }
}
