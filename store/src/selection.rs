//! Narrows a run to some of its parts and threads.

use std::collections::BTreeSet;

use crate::lists::Cost;
use crate::{Database, Error, RunId, Total};

/// The most numbers that an error lists.
const MOST_LISTED: usize = 12;

/// Some parts and threads of a run. The default is the whole run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The numbers of the parts, or none for all.
    pub parts: Vec<u32>,
    /// The ids of the threads, or none for all.
    pub threads: Vec<u32>,
}

impl Selection {
    /// Whether it narrows nothing.
    pub fn is_whole(&self) -> bool {
        self.parts.is_empty() && self.threads.is_empty()
    }

    fn contains(&self, scope: &ScopeTotal) -> bool {
        let allows = |wanted: &[u32], number| wanted.is_empty() || wanted.contains(number);
        allows(&self.parts, &scope.part) && allows(&self.threads, &scope.tid)
    }
}

/// What one thread counted in one part.
#[derive(Clone, Debug)]
pub struct ScopeTotal {
    pub(crate) id: u32,
    /// Counted from 1.
    pub part: u32,
    /// The guest's process id.
    pub pid: u32,
    /// The guest's thread id.
    pub tid: u32,
    /// Its call tree reached the limit.
    pub truncated: bool,
    /// One for each event.
    pub counts: Vec<u64>,
}

/// The counts between two dumps.
#[derive(Clone, Debug)]
pub struct Part {
    /// Counted from 1.
    pub number: u32,
    /// What ended it.
    pub label: String,
    /// One for each event.
    pub counts: Vec<u64>,
}

impl Database {
    /// The parts of a run, in order.
    pub fn parts(&self, run: RunId) -> Result<Vec<Part>, Error> {
        let counts = self.counts_reader(run)?;
        self.rows(&with_counts("part, label", "raw_parts", "part"), [run.0], |row| {
            Ok(Part { number: row.get(1)?, label: row.get(2)?, counts: counts(row, 0)? })
        })
    }

    /// The selected scopes, by part and thread. It is an error to select a part or thread that the run lacks.
    pub fn scopes(&self, run: RunId, selection: &Selection) -> Result<Vec<ScopeTotal>, Error> {
        let counts = self.counts_reader(run)?;
        let sql = with_counts("x.id, part, pid, tid, truncated", "raw_scopes", "part, pid, tid, x.id");
        let mut scopes = self.rows(&sql, [run.0], |row| {
            let (part, pid, tid) = (row.get(2)?, row.get(3)?, row.get(4)?);
            Ok(ScopeTotal { id: row.get(1)?, part, pid, tid, truncated: row.get(5)?, counts: counts(row, 0)? })
        })?;
        let parts = self.rows("SELECT part FROM raw_parts WHERE run_id = ?", [run.0], |row| row.get(0))?;
        require(run, "part", &selection.parts, parts)?;
        require(run, "thread", &selection.threads, scopes.iter().map(|scope| scope.tid))?;
        scopes.retain(|scope| selection.contains(scope));
        Ok(scopes)
    }

    /// The events of a run, with what the selection counted of each.
    pub fn selected_totals(&self, run: RunId, selection: &Selection) -> Result<Vec<Total>, Error> {
        let mut totals = self.totals(run)?;
        if !selection.is_whole() {
            let mut sum = Cost::default();
            self.scopes(run, selection)?.into_iter().for_each(|it| sum.add_cells(it.counts.into_iter().enumerate()));
            totals.iter_mut().enumerate().for_each(|(event, total)| total.count = sum.get(event));
        }
        Ok(totals)
    }
}

/// A query for the list of counts and then some `columns` of each of a run's rows in `table`, which it calls `x`.
pub(crate) fn with_counts(columns: &str, table: &str, order: &str) -> String {
    format!(
        "SELECT list, {columns} FROM {table} x CROSS JOIN raw_counts c ON c.run_id = x.run_id AND c.id = x.counts_id
        WHERE x.run_id = ? ORDER BY {order}"
    )
}

fn require(run: RunId, noun: &'static str, wanted: &[u32], known: impl IntoIterator<Item = u32>) -> Result<(), Error> {
    let known = BTreeSet::from_iter(known);
    let Some(&number) = wanted.iter().find(|number| !known.contains(number)) else { return Ok(()) };
    let mut words: Vec<String> = known.iter().take(MOST_LISTED).map(u32::to_string).collect();
    words.extend(known.last().filter(|_| known.len() > MOST_LISTED).map(|last| format!("and more up to {last}")));
    let known = if words.is_empty() { "none".into() } else { words.join(", ") };
    Err(Error::NotInRun { run, noun, number, known })
}
