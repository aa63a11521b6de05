//! The figures that reports show: events, sums of events, and rates.

use pwb_counters::{Event, event};
use pwb_store::{RunId, Total};

use crate::Error;
use crate::number::ratio;

/// Sums that can be named wherever an event can, and what they mean.
const SUMS: &[(&str, &[&str], &str)] = &[
    (
        "dcache_misses",
        &["dcache_load_misses", "dcache_store_misses"],
        "Loads and stores that missed the first-level cache.",
    ),
    (
        "l2_misses",
        &["l2_fetch_misses", "l2_load_misses", "l2_store_misses"],
        "Fetches, loads and stores that missed both cache levels.",
    ),
];

/// Misses as a share of the occasions to miss.
pub struct Rate {
    /// The event or sum that counts the misses.
    pub misses: &'static str,
    /// The events that count the occasions.
    occasions: &'static [&'static str],
    /// The occasions in words.
    pub of: &'static str,
}

const fn rate(misses: &'static str, occasions: &'static [&'static str], of: &'static str) -> Rate {
    Rate { misses, occasions, of }
}

const ACCESSES: &[&str] = &["loads", "stores"];

pub const ICACHE: Rate = rate("icache_misses", &["instructions"], "instructions");
pub const DCACHE: Rate = rate("dcache_misses", ACCESSES, "loads and stores");
pub const L2: Rate =
    rate("l2_misses", &["icache_misses", "dcache_load_misses", "dcache_store_misses"], "first-level misses");
pub const BRANCH: Rate = rate("branch_misses", &["branches"], "branches");
pub const INDIRECT: Rate = rate("indirect_misses", &["indirect_branches"], "indirect branches");

/// The rates of single events, on whichever cores have them.
pub const RATES: &[Rate] = &[
    ICACHE,
    BRANCH,
    INDIRECT,
    rate("return_misses", &["returns"], "returns"),
    rate("dcache_load_misses", &["loads"], "loads"),
    rate("dcache_store_misses", &["stores"], "stores"),
    rate("prefetch_misses", &["prefetches"], "prefetches"),
    rate("l2_fetch_misses", &["icache_misses"], "icache misses"),
    rate("l2_load_misses", &["dcache_load_misses"], "dcache load misses"),
    rate("l2_store_misses", &["dcache_store_misses"], "dcache store misses"),
    rate("itlb_misses", &["instructions"], "instructions"),
    rate("dtlb_misses", ACCESSES, "loads and stores"),
    rate("jtlb_fetch_misses", &["instructions"], "instructions"),
    rate("jtlb_data_misses", ACCESSES, "loads and stores"),
    rate("unaligned_accesses", ACCESSES, "loads and stores"),
];

impl Rate {
    /// The rate in a list of counts, if the run has its events and there was an occasion.
    pub fn in_counts(&self, totals: &[Total], counts: &[u64]) -> Option<f64> {
        ratio(Metric::find(totals, self.misses)?.of(counts), self.occasions(totals)?.of(counts))
    }

    /// What the misses are a share of, if the run has it.
    pub fn occasions(&self, totals: &[Total]) -> Option<Metric> {
        Metric::sum(totals, self.of, self.occasions)
    }
}

/// An event of a run, or a sum of several.
#[derive(Clone, Debug)]
pub struct Metric {
    pub name: String,
    /// The events that it adds up.
    pub columns: Vec<usize>,
}

impl Metric {
    /// The metric with this name, pwb's or Callgrind's in any letter case, if the run has it.
    pub fn find(totals: &[Total], name: &str) -> Option<Self> {
        let is_meant = |candidate: &str| candidate.eq_ignore_ascii_case(name);
        match totals.iter().position(|it| is_meant(&it.event) || it.callgrind.as_deref().is_some_and(is_meant)) {
            Some(column) => Some(Self { name: totals[column].event.clone(), columns: vec![column] }),
            None => {
                SUMS.iter().find(|(sum, ..)| is_meant(sum)).and_then(|(sum, events, _)| Self::sum(totals, sum, events))
            }
        }
    }

    /// The same, with advice if the run lacks it.
    pub fn require(run: RunId, totals: &[Total], name: &str) -> Result<Self, Error> {
        let unknown = || Error::UnknownEvent { run, event: name.to_owned(), advice: Self::advice(totals, name) };
        Self::find(totals, name).ok_or_else(unknown)
    }

    fn sum(totals: &[Total], name: &str, events: &[&str]) -> Option<Self> {
        let columns = events.iter().map(|event| totals.iter().position(|total| total.event == *event));
        Some(Self { name: name.to_owned(), columns: columns.collect::<Option<_>>()? })
    }

    /// The names of a run's events, and of the sums that it has the events for.
    pub fn names(totals: &[Total]) -> Vec<&str> {
        let sums = SUMS.iter().map(|(sum, ..)| *sum).filter(|sum| Self::find(totals, sum).is_some());
        totals.iter().map(|total| total.event.as_str()).chain(sums).collect()
    }

    /// What to tell someone who named a metric that the run lacks.
    pub fn advice(totals: &[Total], name: &str) -> String {
        let names = Self::names(totals);
        let is_meant = |event: &Event| event.name == event::canonical_name(name);
        if event::OPTIONAL.iter().any(is_meant) {
            return "only a run with --cacheuse=yes, or on x86 with --simulate-wb=yes, has it".into();
        }
        if event::COMMON.iter().any(is_meant) || SUMS.iter().any(|&(sum, ..)| sum == name) {
            return "its core lacks it, or it was made with --cache-sim=no or --branch-sim=no".into();
        }
        match names.iter().find(|known| strsim::damerau_levenshtein(known, name) <= 2) {
            Some(near) => format!("did you mean {near}?"),
            None => format!("it has {}", names.join(", ")),
        }
    }

    /// One sentence that explains it.
    pub fn meaning<'a>(&self, totals: &'a [Total]) -> &'a str {
        let sum = SUMS.iter().find(|(sum, ..)| *sum == self.name);
        sum.map_or(&totals[self.columns[0]].meaning, |(.., meaning)| meaning)
    }

    /// Its value in a list of counts.
    pub fn of(&self, counts: &[u64]) -> u64 {
        self.columns.iter().map(|&column| counts[column]).sum()
    }
}
