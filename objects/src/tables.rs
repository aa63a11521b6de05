//! The tables of source files and inlined calls that the objects of a run share.

use std::hash::Hash;

use pwb_counters::profile::Inline;
use pwb_counters::{FileId, InlineId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Tables {
    files: Numbering<String>,
    inlines: Numbering<Inline>,
}

impl Tables {
    pub fn file(&mut self, path: String) -> FileId {
        FileId::new(self.files.number(path))
    }

    pub fn inline(&mut self, inline: Inline) -> InlineId {
        InlineId::new(self.inlines.number(inline))
    }

    /// The files and the inlined calls, each indexed by its ids.
    pub fn finish(self) -> (Vec<String>, Vec<Inline>) {
        (self.files.into_vec(), self.inlines.into_vec())
    }
}

/// Numbers distinct values in order of first appearance.
struct Numbering<T>(FxHashMap<T, usize>);

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Hash + Eq> Numbering<T> {
    fn number(&mut self, value: T) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }

    fn into_vec(self) -> Vec<T> {
        let mut numbered: Vec<_> = self.0.into_iter().collect();
        numbered.sort_unstable_by_key(|&(_, number)| number);
        numbered.into_iter().map(|(value, _)| value).collect()
    }
}
