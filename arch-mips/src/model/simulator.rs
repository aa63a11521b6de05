//! Finds the variant of each record: what its path counted this time.

use std::sync::mpsc::Sender;

use pwb_counters::reader::{Record, rewrite_records, with_host_features};
use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::trace::{Chunk, Notice};
use pwb_counters::{PathId, Simulator};

use super::ledger::NewVariants;
use super::lookup::{Fingerprint, Lookup, Prepared};
use super::memo::{Memo, Outcome, Situation, State};
use super::memory::Memory;
use super::pipeline::Pipeline;
use super::timed_path::TimedPath;
use super::timing::Timing;
use crate::decode::MipsDecoder;

pub struct MipsSimulator {
    /// By [`PathId`].
    prepared: Vec<Prepared>,
    core: Core,
    /// By thread; see [`Memory::offset_for`].
    offsets: Vec<u64>,
    ledger: Sender<NewVariants>,
}

/// What the loop changes.
struct Core {
    lookup: Lookup,
    memo: Memo,
    state: State,
    decoder: MipsDecoder,
    timing: Timing,
    /// By [`PathId`]; made when the path first runs.
    timed: Vec<Option<TimedPath>>,
    /// Those of the current chunk.
    new: NewVariants,
    summary: Vec<u64>,
}

impl MipsSimulator {
    pub fn new(settings: &Settings, decoder: MipsDecoder, ledger: Sender<NewVariants>) -> Result<Self, SettingError> {
        let timing = Timing::new(settings);
        let pipeline = Pipeline::new(&timing);
        let mut core = Core {
            lookup: Lookup::new(settings, decoder)?,
            memo: Memo::new(),
            state: State::default(),
            decoder,
            timing,
            timed: Vec::new(),
            new: NewVariants::default(),
            summary: Vec::new(),
        };
        core.state = core.state_of(pipeline);
        Ok(Self { prepared: Vec::new(), core, offsets: Vec::new(), ledger })
    }

    /// Goes up to the end or the next notice, and returns the rest.
    fn rewrite<'a>(&mut self, words: &'a mut [u64]) -> &'a mut [u64] {
        let core = &mut self.core;
        with_host_features(
            #[inline(always)]
            || {
                let mut state = core.state;
                let rest = rewrite_records(
                    words,
                    &self.prepared,
                    #[inline(always)]
                    |path, record| {
                        let outcome = core.outcome(path, record, state);
                        state = outcome.state;
                        PathId(outcome.variant)
                    },
                );
                core.state = state;
                rest
            },
        )
    }
}

impl Core {
    #[inline(always)]
    fn outcome(&mut self, path: &Prepared, record: Record, state: State) -> Outcome {
        let incidents = self.lookup.look_up(path, record, state.lines_in_flight());
        let mispredicted = self.lookup.mispredicts(path, record);
        let known = self.memo.recall_quickly(Situation::new(record.path(), state, mispredicted), incidents);
        known.unwrap_or_else(|| self.recall_or_simulate(path, record.path(), state, mispredicted, incidents))
    }

    #[cold]
    #[inline(never)]
    fn recall_or_simulate(
        &mut self,
        path: &Prepared,
        id: PathId,
        state: State,
        mispredicted: bool,
        incidents: Fingerprint,
    ) -> Outcome {
        let situation = Situation::new(id, state, mispredicted);
        if let Some(outcome) = self.memo.recall(situation, incidents) {
            return outcome;
        }
        let mut pipeline = Pipeline::restore(&self.timing, self.memo.summary(state));
        let timed =
            self.timed[id.index()].get_or_insert_with(|| TimedPath::new(self.decoder, &self.timing, &path.path));
        let list = self.lookup.incidents(incidents);
        timed.simulate((&self.timing, &mut pipeline), &path.path, list, mispredicted, &mut self.new.charges);
        self.new.finish_variant(id);
        let after = self.state_of(pipeline);
        self.memo.remember(situation, incidents, after)
    }

    fn state_of(&mut self, mut pipeline: Pipeline) -> State {
        self.summary.clear();
        pipeline.summarise(&self.timing, &mut self.summary);
        self.memo.state(&self.summary, pipeline.lines_in_flight())
    }

    fn start_afresh(&mut self) {
        let pipeline = Pipeline::restore(&self.timing, self.memo.summary(self.state));
        (self.memo, self.new.replace_all) = (Memo::new(), true);
        self.state = self.state_of(pipeline);
    }
}

impl Simulator for MipsSimulator {
    fn simulate(&mut self, chunk: &mut Chunk) {
        self.prepared.extend(chunk.paths.iter().map(|path| self.core.lookup.prepare(path.clone())));
        self.core.timed.resize_with(self.prepared.len(), || None);
        if self.core.memo.is_full() {
            self.core.start_afresh();
        }
        let mut words = self.rewrite(&mut chunk.buffer[..chunk.len]);
        for &notice in &chunk.notices {
            match notice {
                Notice::Spawn { pid, .. } => {
                    self.offsets.push(Memory::offset_for(pid));
                    self.core.lookup.offset =
                        if self.offsets.len() == 1 { self.offsets[0] } else { self.core.lookup.offset };
                }
                Notice::Switch(thread) => self.core.lookup.offset = self.offsets[thread.index()],
                _ => {}
            }
            words = self.rewrite(&mut words[1..]);
        }
        // If the ledger has gone, so has any use for this.
        let _ = self.ledger.send(std::mem::take(&mut self.core.new));
    }
}
