//! Branch prediction: directions, returns and other computed targets. Each guess learns the outcome and says whether
//! it had predicted another.

use pwb_counters::predictor::TwoBit;
use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::trace::{Path, Transfer};

/// How a path ends.
pub struct Branch {
    address: u32,
    pub return_address: u32,
    /// Its counter in the table that goes by address.
    pub counter: u32,
    /// Whether it was taken, if it has a condition.
    pub decision: Option<bool>,
    pub transfer: Transfer,
}

pub struct Predictor {
    /// One table indexed by address, or three that vote: by address, by address and history, and by history.
    pub counters: Vec<TwoBit>,
    mask: usize,
    pub votes: bool,
    history: usize,
    /// A ring, so that deep calls overwrite the oldest entries. Empty if there is no return stack.
    pub returns: Vec<u32>,
    pub top: usize,
    /// The return stack is in use.
    pub has_return_stack: bool,
    /// The last target of computed jumps, by address. Empty if they are never predicted.
    pub targets: Vec<u32>,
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

    /// For a path whose code ends at `end`.
    pub fn prepare(&self, path: &Path, end: u64) -> Branch {
        let (address, transfer) = (path.block.exit_site.address as u32, path.exit.transfer);
        let decision = path.exit.decisions.first().copied();
        Branch {
            address,
            return_address: end as u32,
            // The two instructions that are fetched together share a counter.
            counter: address >> 3 & self.mask as u32,
            decision,
            transfer,
        }
    }

    #[inline(always)]
    pub fn mispredicts(&mut self, branch: &Branch, target: impl Fn() -> u64) -> bool {
        let mut mispredicted = branch.decision.is_some_and(|taken| self.miss_direction(branch, taken));
        if branch.transfer.records_stack_pointer() {
            if branch.transfer == Transfer::Return {
                return self.miss_return(target() as u32);
            }
            mispredicted |= branch.transfer.is_indirect() && self.miss_target(branch.address, target() as u32);
            if branch.transfer.is_call() {
                self.note_call(branch.return_address);
            }
        }
        mispredicted
    }

    #[inline(always)]
    fn miss_direction(&mut self, branch: &Branch, taken: bool) -> bool {
        let mut misses = |index: usize| self.counters[index].learn(taken) != taken;
        let by_address = misses(branch.counter as usize);
        if !self.votes {
            return by_address;
        }
        let (entries, history) = (self.mask + 1, self.history);
        let by_both = misses(entries + ((branch.address as usize >> 2 ^ history) & self.mask));
        let by_history = misses(2 * entries + (history & self.mask));
        self.history = history << 1 | usize::from(taken);
        u8::from(by_address) + u8::from(by_both) + u8::from(by_history) >= 2
    }

    #[inline(always)]
    fn note_call(&mut self, return_address: u32) {
        self.top = if self.top + 1 < self.returns.len() { self.top + 1 } else { 0 };
        if let Some(entry) = self.returns.get_mut(self.top) {
            *entry = return_address;
        }
    }

    #[inline(always)]
    fn miss_return(&mut self, target: u32) -> bool {
        let Some(entry) = self.returns.get_mut(self.top) else { return true };
        let predicted = std::mem::take(entry);
        self.top = if self.top == 0 { self.returns.len() } else { self.top } - 1;
        predicted != target || !self.has_return_stack
    }

    #[inline(always)]
    fn miss_target(&mut self, address: u32, target: u32) -> bool {
        let index = (address >> 2).checked_rem(self.targets.len() as u32);
        index.is_none_or(|index| std::mem::replace(&mut self.targets[index as usize], target) != target)
    }
}
