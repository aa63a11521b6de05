//! Remembers the timing of paths, so that the pipeline is simulated once for each situation and not on each execution.
//!
//! The cycles of a path depend only on the state of the pipeline before it, on whether its branch was predicted, and
//! on its incidents. Real programs meet few combinations. Each is kept with the state it leaves, and with the number of
//! its *variant*: what it counts.

use pwb_counters::PathId;
use rustc_hash::FxHashMap;

use super::ledger::Charge;
use super::pipeline::Pace;

/// At this many, everything is forgotten, which bounds the memory and changes no count.
const MOST_SITUATIONS: usize = 1 << 17;
pub const SHORTCUTS: usize = 1 << 14;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// A state of the pipeline: its number, a bit that is left for [`Situation`], and four bits for the lines in flight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct State(u32);

impl State {
    /// Stands for whatever the other thread contexts did.
    pub const INTERLEAVED: Self = Self(u32::MAX << Self::NUMBER_SHIFT);
    const NUMBER_SHIFT: u32 = 5;
    /// Marks a [`Pace`].
    const PACED: u32 = 1 << 31;

    /// [`Self::INTERLEAVED`] stands for none.
    pub fn of_pace(pace: Option<Pace>) -> Self {
        pace.map_or(Self::INTERLEAVED, |Pace { period, ahead, redirected }| {
            Self(Self::PACED | u32::from_le_bytes([ahead, period, redirected.into(), 0]) << Self::NUMBER_SHIFT)
        })
    }

    pub fn pace(self) -> Pace {
        let [ahead, period, redirected, _] = (self.0 >> Self::NUMBER_SHIFT).to_le_bytes();
        Pace { period, ahead, redirected: redirected != 0 }
    }

    /// How many of the lines that were last asked for may not have arrived.
    #[inline(always)]
    pub fn lines_in_flight(self) -> u8 {
        self.0 as u8 & 15
    }
}

/// Stands for a list, such as of incidents. That of the empty list is zero, and any other is as good as random.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// Of the list with one more item, which is not zero.
    #[inline(always)]
    pub fn with(self, item: u64) -> Self {
        let product = u128::from(self.0 ^ item) * u128::from(SPREAD);
        Self(product as u64 ^ (product >> 64) as u64)
    }

    #[inline(always)]
    pub fn with_charge(self, (instruction, lane, count): Charge) -> Self {
        self.with(u64::from(instruction.0) << 32 | (lane as u64) << 24 | count)
    }
}

/// A path's share of a [`Situation`]: its id plus one, above a hash that spreads the paths over the shortcuts.
#[derive(Clone, Copy)]
pub struct PathKey(pub u64);

impl PathKey {
    pub fn new(path: PathId) -> Self {
        let number = u64::from(path.0) + 1;
        Self(number << 32 | number.wrapping_mul(SPREAD) >> 44)
    }
}

/// All that the timing of a run depends on. Two without incidents never share a value, and any other two have about one
/// chance in 2^64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Situation(u64);

impl Situation {
    pub const MISPREDICTED: u64 = 1 << (State::NUMBER_SHIFT - 1);

    #[inline(always)]
    pub fn new(path: PathKey, before: State, mispredicted: bool, incidents: Fingerprint) -> Self {
        Self(path.0 ^ incidents.0 ^ (u64::from(mispredicted) * Self::MISPREDICTED) ^ u64::from(before.0))
    }

    /// Each record has to wait for this, so it takes no more than a mask.
    #[inline(always)]
    fn shortcut(self) -> usize {
        self.0 as usize / size_of::<Shortcut>() % SHORTCUTS
    }
}

/// A variant, and the state after it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Outcome {
    pub variant: u32,
    pub state: State,
}

/// The last situation to have been looked for in a place, and its outcome. As plain numbers, a table of zeros is free.
pub type Shortcut = (u64, u32, u32);

pub struct Memo {
    outcomes: FxHashMap<Situation, Outcome>,
    pub shortcuts: Box<[Shortcut; SHORTCUTS]>,
    states: FxHashMap<Box<[u64]>, State>,
    summaries: Vec<Box<[u64]>>,
}

impl Memo {
    pub fn new() -> Self {
        Self {
            outcomes: FxHashMap::default(),
            shortcuts: vec![(0, 0, 0); SHORTCUTS].try_into().expect("it has that length"),
            states: FxHashMap::default(),
            summaries: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn recall_quickly(&self, situation: Situation) -> Option<Outcome> {
        let (known, variant, state) = self.shortcuts[situation.shortcut()];
        (known == situation.0).then_some(Outcome { variant, state: State(state) })
    }

    pub fn recall(&mut self, situation: Situation) -> Option<Outcome> {
        self.outcomes.get(&situation).copied().inspect(|&outcome| self.add_shortcut(situation, outcome))
    }

    fn add_shortcut(&mut self, situation: Situation, outcome: Outcome) {
        self.shortcuts[situation.shortcut()] = (situation.0, outcome.variant, outcome.state.0);
    }

    pub fn remember(&mut self, situation: Situation, outcome: Outcome) -> Outcome {
        self.outcomes.insert(situation, outcome);
        self.add_shortcut(situation, outcome);
        outcome
    }

    pub fn state(&mut self, summary: &[u64], lines_in_flight: u8) -> State {
        self.states.get(summary).copied().unwrap_or_else(|| {
            let state = State((self.summaries.len() as u32) << State::NUMBER_SHIFT | u32::from(lines_in_flight));
            self.summaries.push(summary.into());
            self.states.insert(summary.into(), state);
            state
        })
    }

    pub fn summary(&self, state: State) -> &[u64] {
        &self.summaries[state.0 as usize >> State::NUMBER_SHIFT]
    }

    pub fn is_full(&self) -> bool {
        self.outcomes.len() >= MOST_SITUATIONS
    }
}
