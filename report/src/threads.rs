//! How the work was shared among TCs and among threads, where there was more than one.

use std::cmp::Reverse;

use pwb_counters::event;
use pwb_store::{Database, Share};

use crate::number::{counted, ratio, rounded};
use crate::report::Page;
use crate::subject::Subject;
use crate::{Cell, Cutoff, Error, Table, metric};

const DEFAULT_THREADS: usize = 12;

/// The TCs and the threads of a run. Either list is empty unless more than one of them ran.
pub struct Shares {
    tcs: Vec<Share>,
    threads: Vec<Share>,
}

impl Shares {
    pub fn load(db: &Database, subject: &Subject) -> Result<Self, Error> {
        let [tcs, threads] = [db.tcs(subject.run.id)?, db.threads(subject.run.id)?].map(|mut shares| {
            shares.retain(|share| instructions(subject, &share.counts) != 0);
            if shares.len() > 1 { shares } else { Vec::new() }
        });
        Ok(Self { tcs, threads })
    }

    /// Adds a table of the TCs, and one of the costliest threads.
    pub fn add_to(mut self, mut page: Page, subject: &Subject, cutoff: Cutoff) -> Page {
        self.threads.sort_by_key(|thread| Reverse(subject.metric.of(&thread.counts)));
        let hidden = self.threads.split_off(cutoff.limit(DEFAULT_THREADS).min(self.threads.len())).len();
        for (keys, shares) in [(&["tc"][..], self.tcs), (&["pid", "tid"], self.threads)] {
            page.tables.extend((!shares.is_empty()).then(|| table(subject, keys, &shares)));
        }
        if hidden != 0 {
            let others = page.left_out.map(|others| format!(", {others}")).unwrap_or_default();
            page.left_out = Some(counted(hidden, "thread") + &others);
        }
        page
    }

    /// A line for the summary.
    pub fn remark(&self, subject: &Subject) -> Option<String> {
        let total = subject.occurred(event::INSTRUCTIONS.name)? as f64;
        let share = |tc: &Share| format!("{:.0}%", 100.0 * instructions(subject, &tc.counts) as f64 / total);
        let shares: Vec<_> = self.tcs.iter().map(share).collect();
        let threads = counted(self.threads.len().max(1), "thread");
        let ran = match shares.len() {
            0 if self.threads.is_empty() => return None,
            0 => format!("{threads} ran"),
            tcs => format!("{threads} ran on {tcs} TCs, which had {} of the instructions", shares.join(", ")),
        };
        Some(format!("{ran}; pwb report --counters shows each."))
    }
}

pub fn instructions(subject: &Subject, counts: &[u64]) -> u64 {
    subject.count(event::INSTRUCTIONS.name, counts).unwrap_or(0)
}

fn table(subject: &Subject, keys: &[&str], shares: &[Share]) -> Table {
    let columns = [&subject.metric.name, "%", "instructions", "CPI", "dcache miss", "branch miss"];
    let mut table = Table::new([keys, &columns].concat());
    for Share { key, counts } in shares {
        let (cost, instructions) = (subject.metric.of(counts), instructions(subject, counts));
        let cpi = subject.count(event::CYCLES.name, counts).and_then(|cycles| ratio(cycles, instructions));
        let figures = [cost.into(), subject.share(cost), instructions.into(), cpi.map(|cpi| rounded(cpi, 2)).into()];
        let rates = [metric::DCACHE, metric::BRANCH].map(|rate| rate.in_counts(&subject.totals, counts));
        let key = key.iter().map(|&number| Cell::Id(number.into()));
        table.push(key.chain(figures).chain(rates.map(|rate| rate.map(Cell::Percent).into())));
    }
    table
}
