//! Branch prediction: directions, returns and other computed targets. Each guess learns the outcome and says whether
//! it had predicted another.

use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::trace::{Path, Transfer};

/// How a path ends.
pub struct Branch {
    address: u32,
    return_address: u32,
    /// Its counter in the table that goes by address.
    counter: u32,
    /// Whether it was taken, if it has a condition.
    decision: Option<bool>,
    transfer: Transfer,
    /// That counter has the only say.
    is_simple: bool,
    /// What that makes of each state of a counter, which spares the host a guess at the guest's branch.
    lessons: [Lesson; 4],
}

/// The next state of a two-bit counter, which predicts a branch as taken in its upper two states, below a bit that
/// says whether it was wrong.
#[derive(Clone, Copy, Default)]
struct Lesson(u8);

impl Lesson {
    fn new(state: u8, taken: bool) -> Self {
        let next = if taken { (state + 1).min(3) } else { state.saturating_sub(1) };
        Self(u8::from((state >= 2) != taken) << 2 | next)
    }
}

pub struct Predictor {
    /// One table indexed by address, or three that vote: by address, by address and history, and by history.
    counters: Vec<Lesson>,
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
            counters: vec![Lesson::default(); if votes { 3 * entries } else { entries }],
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
            is_simple: decision.is_some() && !self.votes && !transfer.records_stack_pointer(),
            lessons: [0, 1, 2, 3].map(|state| Lesson::new(state, decision == Some(true))),
        }
    }

    #[inline(always)]
    pub fn mispredicts(&mut self, branch: &Branch, target: impl Fn() -> u64) -> bool {
        if branch.is_simple {
            return self.miss_counter(branch.counter as usize, branch);
        }
        if branch.transfer == Transfer::Return {
            return self.miss_return(target() as u32);
        }
        let mut mispredicted = branch.decision.is_some_and(|taken| self.miss_direction(branch, taken));
        if branch.transfer.records_stack_pointer() {
            mispredicted |= branch.transfer.is_indirect() && self.miss_target(branch.address, target() as u32);
            if branch.transfer.is_call() {
                self.note_call(branch.return_address);
            }
        }
        mispredicted
    }

    #[inline(always)]
    fn miss_counter(&mut self, index: usize, branch: &Branch) -> bool {
        let counter = &mut self.counters[index];
        *counter = branch.lessons[usize::from(counter.0 & 3)];
        counter.0 & 4 != 0
    }

    #[inline(always)]
    fn miss_direction(&mut self, branch: &Branch, taken: bool) -> bool {
        let by_address = self.miss_counter(branch.counter as usize, branch);
        if !self.votes {
            return by_address;
        }
        let (entries, history) = (self.mask + 1, self.history);
        let by_both = self.miss_counter(entries + ((branch.address as usize >> 2 ^ history) & self.mask), branch);
        let by_history = self.miss_counter(2 * entries + (history & self.mask), branch);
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
