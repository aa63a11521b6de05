//! Numbers the variants of paths, and collects the new ones for the ledger.

use std::collections::hash_map::Entry;

use pwb_counters::PathId;
use rustc_hash::FxHashMap;

use super::lanes::Lane;
use super::ledger::{Charge, NewVariants, cycles_of};
use super::lookup::Prepared;
use super::memo::{Fingerprint, Memo, Outcome, Situation, State};
use super::timed_path::misprediction_lane;

pub struct Variants {
    pub memo: Memo,
    /// Those that the ledger has not been told of.
    pub unreported: NewVariants,
    /// By path and charges. Many situations come to the same, and the ledger is the quicker for having it once.
    numbers: FxHashMap<(PathId, Fingerprint), u32>,
    /// By variant.
    cycles: Vec<u64>,
}

/// A path with its id, and whether its branch was predicted wrongly.
pub type Run<'a> = (PathId, &'a Prepared, bool);

impl Variants {
    pub fn new() -> Self {
        Self {
            memo: Memo::new(),
            unreported: NewVariants::default(),
            numbers: FxHashMap::default(),
            cycles: Vec::new(),
        }
    }

    /// The variant that has the charges which were last added to [`Self::unreported`].
    pub fn number(&mut self, path: PathId) -> u32 {
        let charges = self.unreported.open_charges().iter().copied();
        match self.numbers.entry((path, charges.fold(Fingerprint::default(), Fingerprint::with_charge))) {
            Entry::Occupied(known) => {
                self.unreported.drop_open_charges();
                *known.get()
            }
            Entry::Vacant(unknown) => {
                self.cycles.push(cycles_of(self.unreported.open_charges()));
                self.unreported.finish_variant(path);
                *unknown.insert(self.cycles.len() as u32 - 1)
            }
        }
    }

    #[inline(always)]
    pub fn cycles(&self, outcome: Outcome) -> u64 {
        self.cycles[outcome.variant as usize]
    }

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
            self.unreported.charges.extend(path.steps().iter().map(|step| (step.id, Lane::Issue, 1)));
            self.unreported.charges.extend_from_slice(charges);
            self.unreported
                .charges
                .extend(mispredicted.then(|| (path.block.exit_site.id, misprediction_lane(path), 1)));
            let variant = self.number(id);
            self.memo.remember(situation, Outcome { variant, state: State::INTERLEAVED })
        });
        outcome.variant
    }
}
