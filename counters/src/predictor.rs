//! What branch predictors are made of.

/// A saturating counter that predicts a branch as taken in its upper two states. It starts at "strongly not taken".
#[derive(Clone, Copy, Debug, Default)]
pub struct TwoBit(u8);

impl TwoBit {
    /// Learns an outcome, and gives what it had predicted.
    #[inline(always)]
    pub fn learn(&mut self, taken: bool) -> bool {
        // By state and outcome. A table, because the host cannot predict the guest's branches either.
        const NEXT: [u8; 8] = [0, 1, 0, 2, 1, 3, 2, 3];
        let next = NEXT[(usize::from(self.0) << 1 | usize::from(taken)) % NEXT.len()];
        std::mem::replace(&mut self.0, next) >= 2
    }
}
