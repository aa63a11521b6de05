//! The figures that reports show: events, sums of events, and rates.

use pwb_counters::event::{self, Event};
use pwb_store::Total;

use crate::number::ratio;

/// Sums that can be named wherever an event can.
const SUMS: &[(&str, &[Event])] = &[
    ("dcache_misses", &[event::DCACHE_LOAD_MISSES, event::DCACHE_STORE_MISSES]),
    ("l2_misses", &[event::L2_FETCH_MISSES, event::L2_LOAD_MISSES, event::L2_STORE_MISSES]),
];

/// Misses as a share of the occasions to miss.
pub struct Rate {
    /// The event or sum that counts the misses.
    pub misses: &'static str,
    /// The events that count the occasions.
    occasions: &'static [Event],
    /// The occasions in words.
    pub of: &'static str,
}

pub const ICACHE: Rate =
    Rate { misses: event::ICACHE_MISSES.name, occasions: &[event::INSTRUCTIONS], of: "instructions" };
pub const DCACHE: Rate =
    Rate { misses: "dcache_misses", occasions: &[event::LOADS, event::STORES], of: "loads and stores" };
pub const L2: Rate = Rate {
    misses: "l2_misses",
    occasions: &[event::ICACHE_MISSES, event::DCACHE_LOAD_MISSES, event::DCACHE_STORE_MISSES],
    of: "first-level misses",
};
pub const BRANCH: Rate = Rate { misses: event::BRANCH_MISSES.name, occasions: &[event::BRANCHES], of: "branches" };
pub const INDIRECT: Rate =
    Rate { misses: event::INDIRECT_MISSES.name, occasions: &[event::INDIRECT_BRANCHES], of: "indirect branches" };

impl Rate {
    /// The rate in a list of counts, if the run has its events and there was an occasion.
    pub fn in_counts(&self, totals: &[Total], counts: &[u64]) -> Option<f64> {
        ratio(Metric::find(totals, self.misses)?.of(counts), Metric::sum(totals, self.of, self.occasions)?.of(counts))
    }
}

/// An event of a run, or a sum of several.
#[derive(Clone, Debug)]
pub struct Metric {
    pub name: String,
    columns: Vec<usize>,
}

impl Metric {
    /// The metric with this name, pwb's or Callgrind's in any letter case, if the run has it.
    pub fn find(totals: &[Total], name: &str) -> Option<Self> {
        let is_meant = |candidate: &str| candidate.eq_ignore_ascii_case(name);
        match totals.iter().position(|it| is_meant(&it.event) || it.callgrind.as_deref().is_some_and(is_meant)) {
            Some(column) => Some(Self { name: totals[column].event.clone(), columns: vec![column] }),
            None => SUMS.iter().find(|(sum, _)| is_meant(sum)).and_then(|(sum, events)| Self::sum(totals, sum, events)),
        }
    }

    fn sum(totals: &[Total], name: &str, events: &[Event]) -> Option<Self> {
        let columns = events.iter().map(|event| totals.iter().position(|total| total.event == event.name));
        Some(Self { name: name.to_owned(), columns: columns.collect::<Option<_>>()? })
    }

    /// What to tell someone who named a metric that the run lacks.
    pub fn advice(totals: &[Total], name: &str) -> String {
        let sums = SUMS.iter().map(|(sum, _)| *sum).filter(|sum| Self::find(totals, sum).is_some());
        let names: Vec<&str> = totals.iter().map(|total| total.event.as_str()).chain(sums).collect();
        match names.iter().find(|known| strsim::damerau_levenshtein(known, name) <= 2) {
            Some(near) => format!("did you mean {near}?"),
            None => format!("it has {}", names.join(", ")),
        }
    }

    /// Its value in a list of counts.
    pub fn of(&self, counts: &[u64]) -> u64 {
        self.columns.iter().map(|&column| counts[column]).sum()
    }
}
