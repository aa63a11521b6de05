//! Numbers the variants of paths, and collects the new ones for the ledger.

use pwb_counters::PathId;

use super::lanes::Lane;
use super::ledger::{Charge, NewVariants};
use super::lookup::Prepared;
use super::memo::{Fingerprint, Memo, Situation, State};
use super::timed_path::misprediction_lane;

pub struct Variants {
    pub memo: Memo,
    /// Those that the ledger has not been told of.
    pub new: NewVariants,
}

/// A path with its id, and whether its branch was predicted wrongly.
type Run<'a> = (PathId, &'a Prepared, bool);

impl Variants {
    /// The variant of a path that ran among other contexts' instructions, and came to `charges`.
    #[inline(always)]
    pub fn interleaved(&mut self, run: Run, fingerprint: Fingerprint, charges: &[Charge]) -> u32 {
        let situation = Situation::new(run.1.key, State::INTERLEAVED, run.2, fingerprint);
        match self.memo.recall_quickly(situation) {
            Some(outcome) => outcome.variant,
            None => self.recall_or_add(situation, run, charges),
        }
    }

    #[cold]
    #[inline(never)]
    fn recall_or_add(&mut self, situation: Situation, run: Run, charges: &[Charge]) -> u32 {
        let (id, Prepared { path, .. }, mispredicted) = run;
        let outcome = self.memo.recall(situation).unwrap_or_else(|| {
            self.new.charges.extend(path.steps().iter().map(|step| (step.id, Lane::Issue, 1)));
            self.new.charges.extend_from_slice(charges);
            self.new.charges.extend(mispredicted.then(|| (path.block.exit_site.id, misprediction_lane(path), 1)));
            self.new.finish_variant(id);
            self.memo.remember(situation, State::INTERLEAVED, 0)
        });
        outcome.variant
    }
}
