//! Numbers the variants of paths, and collects the new ones for the ledger.

use pwb_counters::PathId;
use pwb_counters::trace::Path;

use super::lanes::Lane;
use super::ledger::{Charge, NewVariants};
use super::lookup::Fingerprint;
use super::memo::{Memo, Situation, State};

pub struct Variants {
    pub memo: Memo,
    /// Those that the ledger has not been told of.
    pub new: NewVariants,
}

impl Variants {
    /// The variant of a path that ran among other contexts' instructions, and came to `charges`.
    #[inline(always)]
    pub fn interleaved(&mut self, id: PathId, path: &Path, fingerprint: Fingerprint, charges: &[Charge]) -> u32 {
        let situation = Situation::new(id, State::INTERLEAVED, false);
        match self.memo.recall_quickly(situation, fingerprint) {
            Some(outcome) => outcome.variant,
            None => self.recall_or_add(situation, id, path, fingerprint, charges),
        }
    }

    #[cold]
    #[inline(never)]
    fn recall_or_add(
        &mut self,
        situation: Situation,
        id: PathId,
        path: &Path,
        fingerprint: Fingerprint,
        charges: &[Charge],
    ) -> u32 {
        let outcome = self.memo.recall(situation, fingerprint).unwrap_or_else(|| {
            self.new
                .charges
                .extend(path.steps().iter().map(|step| (step.id, Lane::Issue, 1)).chain(charges.iter().copied()));
            self.new.finish_variant(id);
            self.memo.remember(situation, fingerprint, State::INTERLEAVED)
        });
        outcome.variant
    }
}
