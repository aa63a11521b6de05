//! Callgrind's branch predictors.

use crate::predictor::TwoBit;

const ADDRESS_BITS: u32 = 7;
const HISTORY_BITS: u32 = 7;
const COUNTERS: usize = 1 << (ADDRESS_BITS + HISTORY_BITS);
const TARGETS: usize = 512;

pub(super) struct Predictor {
    /// Indexed by the recent outcomes above the low bits of the branch's address.
    counters: [TwoBit; COUNTERS],
    history: usize,
    /// The last target of each indirect branch, by the low bits of its address.
    targets: [u64; TARGETS],
}

impl Predictor {
    pub fn new() -> Self {
        Self { counters: [TwoBit::default(); COUNTERS], history: 0, targets: [0; TARGETS] }
    }

    /// Learns the outcome of a conditional branch, and gives 1 if it had predicted the other.
    #[inline(always)]
    pub fn miss_conditional(&mut self, address: u16, taken: bool) -> u64 {
        let index = self.history << ADDRESS_BITS | usize::from(address) & ((1 << ADDRESS_BITS) - 1);
        self.history = self.history << 1 | usize::from(taken);
        u64::from(self.counters[index % COUNTERS].learn(taken) != taken)
    }

    /// The same for several outcomes in turn.
    #[inline(never)]
    pub fn miss_each(&mut self, address: u16, decisions: &[bool]) -> u64 {
        decisions.iter().map(|&taken| self.miss_conditional(address, taken)).sum()
    }

    /// Learns the target of an indirect branch, and gives 1 if it had predicted another.
    #[inline(always)]
    pub fn miss_indirect(&mut self, address: u16, target: u64) -> u64 {
        u64::from(std::mem::replace(&mut self.targets[usize::from(address) % TARGETS], target) != target)
    }
}
