//! How a row of counts is stored: as a JSON array, which any SQLite client can index, kept once for all rows that are
//! equal to it.
//!
//! A core may have 70 events, of which an instruction causes a handful, and the instructions of a block mostly have
//! equal counts. So each run gives the first slots to the events that occur most often, and trailing zeros are left out.

use std::cmp::Reverse;

use pwb_counters::profile::{Counts, Profile};
use rustc_hash::FxHashMap;

/// A count for each slot. Slots past the end are zero, and the last one is not.
#[derive(Clone, Debug, Default)]
pub struct Cost(Vec<u64>);

impl Cost {
    pub fn get(&self, slot: usize) -> u64 {
        self.0.get(slot).copied().unwrap_or(0)
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours + theirs);
    }

    /// Raises each count that is below the other's.
    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, u64::max);
    }

    fn combine(&mut self, other: &Self, combine: impl Fn(u64, u64) -> u64) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        self.0.iter_mut().zip(&other.0).for_each(|(ours, &theirs)| *ours = combine(*ours, theirs));
    }

    /// Reads a stored list.
    pub fn parse(list: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(list).map(Self)
    }
}

/// The slot of each event of a profile.
pub struct Slots(Vec<usize>);

impl Slots {
    pub fn of(profile: &Profile) -> Self {
        let mut rows_with = vec![0_usize; profile.events.len()];
        for scope in &profile.scopes {
            for row in 0..scope.instructions.len() {
                scope.instruction_counts.row(row).for_each(|(event, _)| rows_with[event] += 1);
            }
        }
        let mut events: Vec<usize> = (0..rows_with.len()).collect();
        events.sort_by_key(|&event| Reverse(rows_with[event]));
        let mut slots = vec![0; events.len()];
        events.iter().enumerate().for_each(|(slot, &event)| slots[event] = slot);
        Self(slots)
    }

    pub fn slot(&self, event: usize) -> usize {
        self.0[event]
    }

    /// One row of a profile's counts.
    pub fn cost(&self, counts: &Counts, row: usize) -> Cost {
        let cells = || counts.row(row).map(|(event, count)| (self.0[event], count));
        let mut cost = vec![0; cells().map(|(slot, _)| slot + 1).max().unwrap_or(0)];
        cells().for_each(|(slot, count)| cost[slot] = count);
        Cost(cost)
    }
}

/// The key of a row of `raw_counts`.
pub type ListId = u32;

/// The distinct lists of a run.
#[derive(Default)]
pub struct Lists {
    ids: FxHashMap<Box<[u8]>, ListId>,
    text: Vec<u8>,
}

impl Lists {
    pub fn intern(&mut self, cost: &Cost) -> ListId {
        self.text.clear();
        serde_json::to_writer(&mut self.text, &cost.0).expect("writing numbers to memory cannot fail");
        if let Some(&id) = self.ids.get(self.text.as_slice()) {
            return id;
        }
        let id = self.ids.len() as ListId;
        self.ids.insert(self.text.as_slice().into(), id);
        id
    }

    /// The JSON text of each list, in the order of their ids.
    pub fn texts(&self) -> Vec<&[u8]> {
        let mut texts = vec![&[][..]; self.ids.len()];
        self.ids.iter().for_each(|(text, &id)| texts[id as usize] = text);
        texts
    }
}
