//! Remembers the timing of paths, so that the pipeline is simulated once for each situation and not on each execution.
//!
//! The cycles of a path depend only on the state of the pipeline before it, on whether its branch was predicted, and
//! on its *incidents*: the fetches and accesses that were more than plain hits. Real programs meet few combinations,
//! and each is kept as a [`Variant`] with the state that it leaves.

use std::ops::Range;

use pwb_counters::tally::Tally;
use pwb_counters::trace::Header;
use pwb_counters::{InstructionId, PathId};
use rustc_hash::FxHashMap;

use super::lanes::{Lane, WORDS};
use super::memory::Found;

/// At this many, everything is forgotten, which bounds the memory and changes no count.
const MOST_VARIANTS: usize = 1 << 17;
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

/// All that the timing of a run depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Situation {
    /// The path, the state before it and the fate of its prediction.
    run: u64,
    /// Zero for none. Two lists of one run have about one chance in 2^63 of sharing a value.
    incidents: u64,
}

const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;

impl Situation {
    /// `incidents` is zero, with each [`Incident::add_to`] it.
    #[inline(always)]
    pub fn new(path: PathId, state: State, mispredicted: bool, incidents: u64) -> Self {
        Self { run: u64::from(state.id) << 33 | u64::from(mispredicted) << 32 | u64::from(path.0), incidents }
    }

    #[inline(always)]
    fn shortcut(self) -> usize {
        ((self.run.wrapping_mul(SCRAMBLE) ^ self.incidents) >> (64 - SHORTCUT_BITS)) as usize
    }
}

impl Incident {
    /// Extends the fingerprint of a list of incidents.
    #[inline(always)]
    pub fn add_to(self, fingerprint: u64) -> u64 {
        let bits = u32::from_le_bytes([self.is_fetch.into(), self.index, self.found.bits(), self.detail]);
        (fingerprint.rotate_left(29) ^ u64::from(bits)).wrapping_mul(SCRAMBLE) | 1
    }
}

pub type Charge = (InstructionId, Lane, u64);

#[repr(C, align(64))]
pub struct Variant {
    /// All that one run adds to its calling context.
    pub tally: Tally<WORDS>,
    /// Since the last settlement.
    pub runs: u64,
    pub path: PathId,
    charges: Range<u32>,
}

/// A variant, and the state after it.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub variant: u32,
    pub state: State,
}

pub struct Memo {
    pub variants: Vec<Variant>,
    outcomes: FxHashMap<Situation, Outcome>,
    /// The last situation that had each hash.
    shortcuts: Box<[(Situation, Outcome); 1 << SHORTCUT_BITS]>,
    charges: Vec<Charge>,
    state_ids: FxHashMap<Box<[u64]>, u32>,
    summaries: Vec<Box<[u64]>>,
}

impl Memo {
    pub fn new() -> Self {
        let never = Situation::new(Header::NOTICE, State::default(), false, 0);
        let shortcuts = vec![(never, Outcome::default()); 1 << SHORTCUT_BITS].into_boxed_slice();
        Self {
            variants: Vec::new(),
            outcomes: FxHashMap::default(),
            shortcuts: shortcuts.try_into().unwrap_or_else(|_| unreachable!("the length is right")),
            charges: Vec::new(),
            state_ids: FxHashMap::default(),
            summaries: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn recall_quickly(&self, situation: Situation) -> Option<Outcome> {
        let (known, outcome) = self.shortcuts[situation.shortcut()];
        (known == situation).then_some(outcome)
    }

    pub fn recall(&mut self, situation: Situation) -> Option<Outcome> {
        let outcome = *self.outcomes.get(&situation)?;
        self.shortcuts[situation.shortcut()] = (situation, outcome);
        Some(outcome)
    }

    pub fn remember(&mut self, situation: Situation, tally: Tally<WORDS>, charges: &[Charge], state: State) -> Outcome {
        let outcome = Outcome { variant: self.variants.len() as u32, state };
        self.outcomes.insert(situation, outcome);
        let first = self.charges.len() as u32;
        self.charges.extend_from_slice(charges);
        let (path, charges) = (PathId(situation.run as u32), first..self.charges.len() as u32);
        self.variants.push(Variant { tally, runs: 0, path, charges });
        outcome
    }

    /// What one run of a variant adds to its instructions, besides what its path always does.
    pub fn charges(&self, variant: &Variant) -> &[Charge] {
        &self.charges[variant.charges.start as usize..variant.charges.end as usize]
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

    pub fn is_full(&self) -> bool {
        self.variants.len().max(self.summaries.len()) >= MOST_VARIANTS
    }
}
