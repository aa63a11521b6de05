//! What branch predictors are made of.

/// A saturating counter that predicts a branch as taken in its upper two states. It starts at "strongly not taken".
///
/// It learns without a branch, because the host cannot predict the guest's branches either. Its low five bits are eight
/// times its state, which is where a [`lesson`] has the byte that comes next. Its top bit is [`WRONG`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct TwoBit(u8);

/// The last outcome was not the predicted one.
pub const WRONG: u8 = 0x80;

/// What an outcome makes of each state.
#[inline(always)]
pub fn lesson(taken: bool) -> u32 {
    const TAKEN: u32 = u32::from_le_bytes([8 | WRONG, 16 | WRONG, 24, 24]);
    const NOT_TAKEN: u32 = u32::from_le_bytes([0, 0, 8 | WRONG, 16 | WRONG]);
    std::hint::select_unpredictable(taken, TAKEN, NOT_TAKEN)
}

impl TwoBit {
    /// Learns an outcome, and gives what it had predicted.
    #[inline(always)]
    pub fn learn(&mut self, taken: bool) -> bool {
        self.0 = lesson(taken).wrapping_shr(self.0.into()) as u8;
        taken ^ (self.0 & WRONG != 0)
    }
}
