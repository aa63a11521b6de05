//! Branch prediction: directions, returns and other computed targets. Each method learns the outcome and says whether
//! it had predicted another.

use pwb_counters::predictor::TwoBit;
use pwb_counters::settings::{SettingError, Settings};

pub struct Predictor {
    /// One table indexed by address, or three that vote: by address, by address and history, and by history.
    counters: Vec<TwoBit>,
    mask: usize,
    votes: bool,
    history: usize,
    /// A ring, so that deep calls overwrite the oldest entries. Empty if there is no return stack.
    returns: Vec<u32>,
    top: usize,
    /// The return stack is in use.
    pub has_return_stack: bool,
    /// The last target of computed jumps, by address. Empty if they are never predicted.
    targets: Vec<u32>,
}

impl Predictor {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let entries = settings.number("branch.entries") as usize;
        if !entries.is_power_of_two() {
            return Err(SettingError::Impossible(format!("branch.entries must be a power of two, not {entries}")));
        }
        let votes = settings.choice("branch.predictor") == "majority";
        Ok(Self {
            counters: vec![TwoBit::default(); if votes { 3 * entries } else { entries }],
            mask: entries - 1,
            votes,
            history: 0,
            returns: vec![0; settings.number("branch.return_stack") as usize],
            top: 0,
            has_return_stack: true,
            targets: vec![0; settings.number("branch.targets") as usize],
        })
    }

    #[inline(always)]
    pub fn miss_direction(&mut self, address: u32, taken: bool) -> bool {
        // The two instructions that are fetched together share a counter.
        let by_address = address as usize >> 3;
        if !self.votes {
            return self.counters[by_address & self.mask].learn(taken) != taken;
        }
        let indexes = [by_address, address as usize >> 2 ^ self.history, self.history];
        let mut for_taken = 0;
        for (table, index) in indexes.into_iter().enumerate() {
            for_taken += u8::from(self.counters[table * (self.mask + 1) + (index & self.mask)].learn(taken));
        }
        self.history = self.history << 1 | usize::from(taken);
        (for_taken >= 2) != taken
    }

    #[inline(always)]
    pub fn note_call(&mut self, return_address: u32) {
        self.top = if self.top + 1 < self.returns.len() { self.top + 1 } else { 0 };
        if let Some(entry) = self.returns.get_mut(self.top) {
            *entry = return_address;
        }
    }

    #[inline(always)]
    pub fn miss_return(&mut self, target: u32) -> bool {
        let Some(entry) = self.returns.get_mut(self.top) else { return true };
        let predicted = std::mem::take(entry);
        self.top = if self.top == 0 { self.returns.len() } else { self.top } - 1;
        predicted != target || !self.has_return_stack
    }

    #[inline(always)]
    pub fn miss_target(&mut self, address: u32, target: u32) -> bool {
        let index = (address >> 2).checked_rem(self.targets.len() as u32);
        index.is_none_or(|index| std::mem::replace(&mut self.targets[index as usize], target) != target)
    }
}
