//! Remembers the timing of paths, so that the pipeline is simulated once for each situation and not on each execution.
//!
//! The cycles of a path depend only on the state of the pipeline before it, on whether its branch was predicted, and
//! on its *incidents*: the fetches and accesses that were more than plain hits. Real programs meet few combinations,
//! and each is kept as a [`Variant`] with the state that it leaves.

use std::hash::BuildHasher;
use std::ops::Range;

use pwb_counters::tally::Tally;
use pwb_counters::{InstructionId, PathId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::lanes::{Lane, WORDS};
use super::memory::Found;

/// At this many, everything is forgotten, which bounds the memory and changes no count.
pub const MOST_VARIANTS: usize = 1 << 17;
const SHORTCUT_BITS: u32 = 14;

/// A fetch or operand that was more than a plain hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Incident {
    pub is_fetch: bool,
    /// The index of the step or of the operand.
    pub index: u8,
    pub found: Found,
    pub detail: u8,
}

/// A state of the pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    id: u32,
    pub lines_in_flight: u8,
}

/// A path, the state before it and the fate of its prediction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Situation(u64);

impl Situation {
    #[inline(always)]
    pub fn new(path: PathId, state: State, mispredicted: bool) -> Self {
        Self(u64::from(state.id) << 33 | u64::from(mispredicted) << 32 | u64::from(path.0))
    }

    #[inline(always)]
    fn shortcut(self) -> usize {
        (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SHORTCUT_BITS)) as usize
    }
}

pub type Charge = (InstructionId, Lane, u64);

pub struct Variant {
    /// All that one run adds to its calling context.
    pub tally: Tally<WORDS>,
    /// Since the last settlement.
    pub runs: u64,
    pub path: PathId,
    charges: Range<u32>,
    incidents: Range<u32>,
}

/// A variant, and the state after it.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub variant: u32,
    pub state: State,
}

pub struct Memo {
    pub variants: Vec<Variant>,
    /// By situation and a hash of the incidents.
    outcomes: FxHashMap<(Situation, u32), Outcome>,
    /// The last situation without incidents that had each hash.
    shortcuts: Box<[(Situation, Outcome); 1 << SHORTCUT_BITS]>,
    charges: Vec<Charge>,
    incidents: Vec<Incident>,
    state_ids: FxHashMap<Box<[u64]>, u32>,
    summaries: Vec<Box<[u64]>>,
}

impl Memo {
    pub fn new() -> Self {
        // No path has the id 0.
        let shortcuts = vec![(Situation(0), Outcome::default()); 1 << SHORTCUT_BITS].into_boxed_slice();
        Self {
            variants: Vec::new(),
            outcomes: FxHashMap::default(),
            shortcuts: shortcuts.try_into().unwrap_or_else(|_| unreachable!("the length is right")),
            charges: Vec::new(),
            incidents: Vec::new(),
            state_ids: FxHashMap::default(),
            summaries: Vec::new(),
        }
    }

    /// A quick look for a situation without incidents.
    #[inline(always)]
    pub fn recall_quickly(&self, situation: Situation) -> Option<Outcome> {
        let (known, outcome) = self.shortcuts[situation.shortcut()];
        (known == situation).then_some(outcome)
    }

    #[inline]
    pub fn recall(&mut self, situation: Situation, incidents: &[Incident]) -> Option<Outcome> {
        let outcome = *self.outcomes.get(&key(situation, incidents))?;
        if incidents.is_empty() {
            self.shortcuts[situation.shortcut()] = (situation, outcome);
            return Some(outcome);
        }
        (slice(&self.incidents, &self.variants[outcome.variant as usize].incidents) == incidents).then_some(outcome)
    }

    pub fn remember(
        &mut self,
        (path, situation, incidents): (PathId, Situation, &[Incident]),
        tally: Tally<WORDS>,
        charges: &[Charge],
        state: State,
    ) -> Outcome {
        let outcome = Outcome { variant: self.variants.len() as u32, state };
        self.outcomes.insert(key(situation, incidents), outcome);
        let (charges, incidents) = (append(&mut self.charges, charges), append(&mut self.incidents, incidents));
        self.variants.push(Variant { tally, runs: 0, path, charges, incidents });
        outcome
    }

    /// What one run of a variant adds to its instructions, besides what its path always does.
    pub fn charges(&self, variant: &Variant) -> &[Charge] {
        slice(&self.charges, &variant.charges)
    }

    pub fn state(&mut self, summary: &[u64], lines_in_flight: u8) -> State {
        let id = self.state_ids.get(summary).copied().unwrap_or_else(|| {
            self.summaries.push(summary.into());
            self.state_ids.insert(summary.into(), self.summaries.len() as u32 - 1);
            self.summaries.len() as u32 - 1
        });
        State { id, lines_in_flight }
    }

    pub fn summary(&self, state: State) -> &[u64] {
        &self.summaries[state.id as usize]
    }

    pub fn is_full(&self, limit: usize) -> bool {
        self.variants.len().max(self.summaries.len()) >= limit
    }
}

/// Zero stands for no incidents, and for nothing else.
fn key(situation: Situation, incidents: &[Incident]) -> (Situation, u32) {
    let fold = |hash: u64, incident: &Incident| {
        let bytes = [incident.is_fetch.into(), incident.index, incident.found.bits(), incident.detail];
        FxBuildHasher.hash_one(hash ^ u64::from(u32::from_le_bytes(bytes))) | 1
    };
    (situation, incidents.iter().fold(0, fold) as u32)
}

fn append<T: Copy>(arena: &mut Vec<T>, items: &[T]) -> Range<u32> {
    arena.extend_from_slice(items);
    (arena.len() - items.len()) as u32..arena.len() as u32
}

fn slice<'a, T>(arena: &'a [T], range: &Range<u32>) -> &'a [T] {
    &arena[range.start as usize..range.end as usize]
}
