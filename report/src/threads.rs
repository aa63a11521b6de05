//! How the work was shared among TCs and among threads, where there was more than one.

use std::cmp::Reverse;

use pwb_counters::event;
use pwb_store::{Database, Share};

use crate::number::{counted, ratio, rounded};
use crate::report::Page;
use crate::scopes::Scopes;
use crate::subject::Subject;
use crate::{Cell, Cutoff, Error, Table, flat};

const DEFAULT_THREADS: usize = 12;

/// The TCs and the threads of a run. Either list is empty unless more than one of them ran.
pub struct Shares {
    tcs: Vec<Share>,
    threads: Vec<Share>,
}

impl Shares {
    pub fn load(db: &Database, subject: &Subject) -> Result<Self, Error> {
        // Neither is known by function, and the TCs are not known by part or thread.
        let is_whole = subject.wanted.is_none();
        let tcs = if is_whole && subject.selection.is_whole() { db.tcs(subject.run.id)? } else { Vec::new() };
        let threads = if is_whole { Scopes::threads(db, subject)?.into_shares() } else { Vec::new() };
        let [tcs, threads] = [tcs, threads].map(|mut shares| {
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
            page.tables.extend(
                (!shares.is_empty()).then(|| table(subject, keys, None, shares.iter().map(|share| (share, None)))),
            );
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

/// A row for each share, with the figures that the run has. Each may end in a remark, whose heading is `last`.
pub fn table<'a>(
    subject: &Subject,
    keys: &[&str],
    last: Option<&str>,
    rows: impl Iterator<Item = (&'a Share, Option<Cell>)>,
) -> Table {
    let has = |event: &str| subject.count(event, &subject.total_counts).is_some();
    let (has_instructions, has_cpi) = (subject.metric.name != event::INSTRUCTIONS.name, has(event::CYCLES.name));
    let rates: Vec<_> = flat::RATES.iter().filter(|(_, rate)| has(rate.misses)).collect();
    let mut headings = [keys, &[&subject.metric.name, "%"]].concat();
    headings.extend(has_instructions.then_some("instructions").into_iter().chain(has_cpi.then_some("CPI")));
    let mut table = Table::new(headings.into_iter().chain(rates.iter().map(|&&(heading, _)| heading)).chain(last));
    for (Share { key, counts }, remark) in rows {
        let (cost, instructions) = (subject.metric.of(counts), instructions(subject, counts));
        let cpi = subject.count(event::CYCLES.name, counts).map(|cycles| ratio(cycles, instructions));
        let mut row: Vec<_> = key.iter().map(|&number| Cell::Id(number.into())).collect();
        row.extend([cost.into(), subject.share(cost)].into_iter().chain(has_instructions.then(|| instructions.into())));
        row.extend(cpi.map(|cpi| cpi.map(|cpi| rounded(cpi, 2)).into()));
        row.extend(rates.iter().map(|(_, rate)| rate.in_counts(&subject.totals, counts).map(Cell::Percent).into()));
        table.push(row.into_iter().chain(remark));
    }
    table
}
