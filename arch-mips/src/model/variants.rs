//! Numbers the variants of paths, and collects the new ones for the ledger.

use pwb_counters::PathId;
use pwb_counters::trace::Path;

use super::lanes::Lane;
use super::ledger::{Charge, NewVariants};
use super::lookup::Fingerprint;
use super::memo::{Memo, Situation, State};
use super::timed_path::misprediction_lane;

pub struct Variants {
    pub memo: Memo,
    /// Those that the ledger has not been told of.
    pub new: NewVariants,
}

/// A path with its id, and whether its branch was predicted wrongly.
type Run<'a> = (PathId, &'a Path, bool);

impl Variants {
    /// The variant of a path that ran among other contexts' instructions, and came to `charges`.
    #[inline(always)]
    pub fn interleaved(&mut self, run: Run, fingerprint: Fingerprint, charges: &[Charge]) -> u32 {
        let situation = Situation::new(run.0, State::INTERLEAVED, run.2);
        match self.memo.recall_quickly(situation, fingerprint) {
            Some(outcome) => outcome.variant,
            None => self.recall_or_add(situation, run, fingerprint, charges),
        }
    }

    #[cold]
    #[inline(never)]
    fn recall_or_add(&mut self, situation: Situation, run: Run, fingerprint: Fingerprint, charges: &[Charge]) -> u32 {
        let (id, path, mispredicted) = run;
        let outcome = self.memo.recall(situation, fingerprint).unwrap_or_else(|| {
            self.new.charges.extend(path.steps().iter().map(|step| (step.id, Lane::Issue, 1)));
            self.new.charges.extend_from_slice(charges);
            self.new.charges.extend(mispredicted.then(|| (path.block.exit_site.id, misprediction_lane(path), 1)));
            self.new.finish_variant(id);
            self.memo.remember(situation, fingerprint, State::INTERLEAVED, 0)
        });
        outcome.variant
    }
}
