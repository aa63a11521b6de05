//! The model's totals as a register sees them: for some of the TCs, and up to the present instruction.

use pwb_counters::ThreadId;
use pwb_counters::pmu::Totals;
use pwb_emu::arch::Hardware;

/// A set of TCs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tcs(u32);

impl Tcs {
    pub const NONE: Self = Self(0);
    const ALL: Self = Self(u32::MAX);

    pub fn such_that(count: usize, is_in: impl Fn(usize) -> bool) -> Self {
        let bits: u32 = (0..count).map(|tc| u32::from(is_in(tc)) << tc).sum();
        if bits.count_ones() as usize == count { Self::ALL } else { Self(bits) }
    }

    fn contains(self, tc: usize) -> bool {
        self.0 >> tc & 1 != 0
    }
}

pub struct Meter<'a> {
    pub hardware: &'a mut dyn Hardware,
    /// In a delay slot, the TC and the event that the branch is about to add to. The model sees which kind a branch is
    /// only after its slot.
    pub pending: Option<(usize, usize)>,
}

impl<'a> Meter<'a> {
    /// For use between instructions.
    pub fn new(hardware: &'a mut dyn Hardware) -> Self {
        Self { hardware, pending: None }
    }

    pub(super) fn of(&mut self, tcs: Tcs) -> Share<'_, 'a> {
        Share { meter: self, tcs }
    }
}

/// The totals of some TCs.
pub(super) struct Share<'a, 'b> {
    meter: &'a mut Meter<'b>,
    tcs: Tcs,
}

impl Totals for Share<'_, '_> {
    fn total(&mut self, event: usize, _: Option<ThreadId>) -> u64 {
        let Meter { hardware, pending } = &mut *self.meter;
        let members = (0..u32::BITS as usize).filter(|&tc| self.tcs.contains(tc));
        let counted = match self.tcs {
            Tcs::ALL => hardware.total(event, None),
            _ => members.map(|tc| hardware.context_total(event, tc)).sum(),
        };
        counted + u64::from(pending.is_some_and(|(tc, adds_to)| adds_to == event && self.tcs.contains(tc)))
    }
}
