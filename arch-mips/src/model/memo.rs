//! Remembers the timing of paths, so that the pipeline is simulated once for each situation and not on each execution.
//!
//! The cycles of a path depend only on the state of the pipeline before it, on whether its branch was predicted, and
//! on its incidents. Real programs meet few combinations. Each is a numbered *variant*, kept with the state it leaves.

use pwb_counters::PathId;
use pwb_counters::trace::Header;
use rustc_hash::FxHashMap;

use super::lookup::Fingerprint;

/// At this many, everything is forgotten, which bounds the memory and changes no count.
const MOST_VARIANTS: usize = 1 << 17;
const SHORTCUT_BITS: u32 = 14;

/// A state of the pipeline: its number, above four bits for the lines in flight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State(u32);

impl State {
    /// Stands for whatever the other thread contexts did.
    pub const INTERLEAVED: Self = Self(u32::MAX >> 1);

    /// How many of the lines that were last asked for may not have arrived.
    #[inline(always)]
    pub fn lines_in_flight(self) -> u8 {
        self.0 as u8 & 15
    }
}

/// A path, the state before it and the fate of its prediction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Situation(u64);

impl Situation {
    #[inline(always)]
    pub fn new(path: PathId, state: State, mispredicted: bool) -> Self {
        Self((u64::from(path.0) << 1 | u64::from(mispredicted)) << 31 | u64::from(state.0))
    }

    #[inline(always)]
    fn shortcut(self, incidents: Fingerprint) -> usize {
        ((self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ incidents.0) >> (64 - SHORTCUT_BITS)) as usize
    }
}

/// A variant, and the state after it.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub variant: u32,
    pub state: State,
}

/// The last key that had each hash, with its outcome.
type Shortcuts<Key> = Box<[(Key, Outcome); 1 << SHORTCUT_BITS]>;

fn shortcuts<Key: Clone>(never: Key) -> Shortcuts<Key> {
    vec![(never, Outcome::default()); 1 << SHORTCUT_BITS]
        .try_into()
        .unwrap_or_else(|_| unreachable!("it has that length"))
}

pub struct Memo {
    outcomes: FxHashMap<(Situation, Fingerprint), Outcome>,
    /// Most runs have no incident, and their table is the smaller for it.
    plain: Shortcuts<Situation>,
    eventful: Shortcuts<(Situation, Fingerprint)>,
    states: FxHashMap<Box<[u64]>, State>,
    summaries: Vec<Box<[u64]>>,
    /// By variant, for those of a single context.
    cycles: Vec<u64>,
}

impl Memo {
    pub fn new() -> Self {
        let never = Situation::new(Header::NOTICE, State::default(), false);
        Self {
            outcomes: FxHashMap::default(),
            plain: shortcuts(never),
            eventful: shortcuts((never, Fingerprint::NONE)),
            states: FxHashMap::default(),
            summaries: Vec::new(),
            cycles: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn recall_quickly(&self, situation: Situation, incidents: Fingerprint) -> Option<Outcome> {
        if incidents == Fingerprint::NONE {
            let (known, outcome) = self.plain[situation.shortcut(Fingerprint::NONE)];
            (known == situation).then_some(outcome)
        } else {
            let (known, outcome) = self.eventful[situation.shortcut(incidents)];
            (known == (situation, incidents)).then_some(outcome)
        }
    }

    pub fn recall(&mut self, situation: Situation, incidents: Fingerprint) -> Option<Outcome> {
        let outcome = *self.outcomes.get(&(situation, incidents))?;
        match incidents {
            Fingerprint::NONE => self.plain[situation.shortcut(incidents)] = (situation, outcome),
            _ => self.eventful[situation.shortcut(incidents)] = ((situation, incidents), outcome),
        }
        Some(outcome)
    }

    /// Adds the next variant.
    pub fn remember(&mut self, situation: Situation, incidents: Fingerprint, state: State, cycles: u64) -> Outcome {
        let outcome = Outcome { variant: self.outcomes.len() as u32, state };
        self.outcomes.insert((situation, incidents), outcome);
        self.cycles.push(cycles);
        outcome
    }

    #[inline(always)]
    pub fn cycles(&self, outcome: Outcome) -> u64 {
        self.cycles[outcome.variant as usize]
    }

    pub fn state(&mut self, summary: &[u64], lines_in_flight: u8) -> State {
        self.states.get(summary).copied().unwrap_or_else(|| {
            let state = State((self.summaries.len() as u32) << 4 | u32::from(lines_in_flight));
            self.summaries.push(summary.into());
            self.states.insert(summary.into(), state);
            state
        })
    }

    pub fn summary(&self, state: State) -> &[u64] {
        &self.summaries[state.0 as usize >> 4]
    }

    pub fn is_full(&self) -> bool {
        self.outcomes.len() >= MOST_VARIANTS
    }
}
