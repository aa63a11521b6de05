//! Callgrind's branch predictors.

const ADDRESS_BITS: u32 = 7;
const HISTORY_BITS: u32 = 7;
const COUNTERS: usize = 1 << (ADDRESS_BITS + HISTORY_BITS);
const TARGETS: usize = 512;

pub(super) struct Predictor {
    /// Two-bit counters, indexed by the recent outcomes above the low bits of the branch's address.
    counters: Box<[u8; COUNTERS]>,
    history: usize,
    /// The last target of each indirect branch, by the low bits of its address.
    targets: Box<[u64; TARGETS]>,
}

impl Predictor {
    pub fn new() -> Self {
        Self { counters: Box::new([0; COUNTERS]), history: 0, targets: Box::new([0; TARGETS]) }
    }

    /// Learns the outcome of a conditional branch, and gives 1 if it had predicted the other.
    #[inline(always)]
    pub fn miss_conditional(&mut self, address: u16, taken: bool) -> u64 {
        /// By counter and outcome. A table, because the host cannot predict the guest's branches either.
        const NEXT: [u8; 8] = [0, 1, 0, 2, 1, 3, 2, 3];
        let index = self.history << ADDRESS_BITS | usize::from(address) & ((1 << ADDRESS_BITS) - 1);
        let counter = &mut self.counters[index % COUNTERS];
        let predicted = *counter >> 1;
        *counter = NEXT[(usize::from(*counter) << 1 | usize::from(taken)) % NEXT.len()];
        self.history = self.history << 1 | usize::from(taken);
        u64::from(predicted ^ u8::from(taken))
    }

    /// Learns the target of an indirect branch, and gives 1 if it had predicted another.
    #[inline(always)]
    pub fn miss_indirect(&mut self, address: u16, target: u64) -> u64 {
        u64::from(std::mem::replace(&mut self.targets[usize::from(address) % TARGETS], target) != target)
    }
}
