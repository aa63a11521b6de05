//! The lists of a run's parts and of its threads.

use std::collections::BTreeMap;

use pwb_store::{Database, Share};

use crate::number::counted;
use crate::report::Page;
use crate::subject::Subject;
use crate::{Cell, Cutoff, Error, Table, threads};

const DEFAULT_ROWS: usize = 100;

/// The selected parts or threads in order, each with what the selection counted in it.
pub struct Scopes {
    noun: &'static str,
    caption: &'static str,
    keys: &'static [&'static str],
    shares: Vec<Share>,
    /// What ended each part.
    labels: Option<Vec<String>>,
}

impl Scopes {
    pub fn parts(db: &Database, subject: &Subject) -> Result<Self, Error> {
        let mut parts = db.parts(subject.run.id)?;
        parts.retain(|part| subject.selection.parts.is_empty() || subject.selection.parts.contains(&part.number));
        // A part in which nothing was collected has no scopes.
        let sums = parts.iter().map(|part| (vec![part.number], vec![0; subject.totals.len()])).collect();
        let shares = add_up(db, subject, sums, |part, _, _| vec![part])?;
        let labels = Some(parts.into_iter().map(|part| part.label).collect());
        Ok(Self { noun: "part", caption: "by part", keys: &["part"], shares, labels })
    }

    pub fn threads(db: &Database, subject: &Subject) -> Result<Self, Error> {
        let shares = add_up(db, subject, BTreeMap::new(), |_, pid, tid| vec![pid, tid])?;
        Ok(Self { noun: "thread", caption: "by thread", keys: &["pid", "tid"], shares, labels: None })
    }

    pub fn into_shares(self) -> Vec<Share> {
        self.shares
    }

    /// The indexes of the costliest, in order.
    fn costliest(&self, subject: &Subject, cutoff: Cutoff, default: usize) -> Vec<usize> {
        let cost = |&index: &usize| subject.metric.of(&self.shares[index].counts);
        let mut indexes: Vec<usize> = (0..self.shares.len()).collect();
        let least = cutoff.least(indexes.iter().map(cost), subject.total);
        indexes.retain(|index| cost(index) >= least);
        indexes.sort_by_key(|index| std::cmp::Reverse(cost(index)));
        indexes.truncate(cutoff.limit(default));
        indexes.sort_unstable();
        indexes
    }

    fn label(&self, index: usize) -> Option<Cell> {
        self.labels.as_ref().map(|labels| labels.get(index).map(String::as_str).into())
    }

    pub fn page(&self, subject: &Subject, cutoff: Cutoff) -> Page {
        let shown = self.costliest(subject, cutoff, DEFAULT_ROWS);
        let rows = shown.iter().map(|&index| (&self.shares[index], self.label(index)));
        let table = threads::table(subject, self.keys, self.labels.as_ref().map(|_| "ended by"), rows);
        let left_out = (shown.len() < self.shares.len()).then(|| counted(self.shares.len() - shown.len(), self.noun));
        Page { caption: self.caption, tables: vec![table], left_out }
    }

    pub fn data(&self, subject: &Subject, cutoff: Cutoff) -> Table {
        let fixed = self.keys.iter().copied().chain(self.labels.as_ref().map(|_| "label")).map(String::from);
        let mut table = Table::new(fixed.chain(subject.event_names()));
        for index in self.costliest(subject, cutoff, usize::MAX) {
            let Share { key, counts } = &self.shares[index];
            let key = key.iter().map(|&number| Cell::Id(number.into()));
            table.push(key.chain(self.label(index)).chain(counts.iter().map(|&count| count.into())));
        }
        table
    }
}

/// Adds each selected scope to the sum that `key` picks by its part, process and thread.
fn add_up(
    db: &Database,
    subject: &Subject,
    mut sums: BTreeMap<Vec<u32>, Vec<u64>>,
    key: fn(u32, u32, u32) -> Vec<u32>,
) -> Result<Vec<Share>, Error> {
    for scope in db.scopes(subject.run.id, &subject.selection)? {
        let sum = sums.entry(key(scope.part, scope.pid, scope.tid)).or_insert_with(|| vec![0; scope.counts.len()]);
        sum.iter_mut().zip(scope.counts).for_each(|(sum, count)| *sum += count);
    }
    Ok(sums.into_iter().map(|(key, counts)| Share { key, counts }).collect())
}
