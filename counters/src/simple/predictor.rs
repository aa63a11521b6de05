//! Callgrind's branch predictors.

use crate::predictor::TwoBit;

const SITES: usize = 128;
pub(super) const HISTORIES: usize = 128;
const TARGETS: usize = 512;

pub(super) struct Predictor {
    /// By the low bits of the branch's address, then by the history.
    pub counters: [TwoBit; SITES * HISTORIES],
    /// The recent outcomes, the latest lowest.
    pub history: usize,
    /// The last target of each indirect branch, by the low bits of its address.
    pub targets: [u64; TARGETS],
}

impl Predictor {
    pub fn new() -> Self {
        Self { counters: [TwoBit::default(); _], history: 0, targets: [0; _] }
    }

    /// The index of the first counter of a conditional branch.
    pub fn counters_of(address: u64) -> usize {
        address as usize % SITES * HISTORIES
    }

    /// The index of the target of an indirect branch.
    pub fn target_of(address: u64) -> usize {
        address as usize % TARGETS
    }

    /// Learns the outcome of a conditional branch, and says whether it had predicted the other.
    pub fn misses_conditional(&mut self, address: u64, taken: bool) -> bool {
        let index = Self::counters_of(address) + self.history;
        self.history = (self.history << 1 | usize::from(taken)) % HISTORIES;
        self.counters[index].learn(taken) != taken
    }

    /// Learns the target of an indirect branch, and says whether it had predicted another.
    pub fn misses_indirect(&mut self, address: u64, target: u64) -> bool {
        std::mem::replace(&mut self.targets[Self::target_of(address)], target) != target
    }
}
