//! A core with Callgrind's caches and branch predictors and no pipeline. Its cycles are an estimate: one for each
//! instruction, and a fixed penalty for each miss and each wrong prediction.
//!
//! [`running`] defines what is done for a record. The [`compiler`] makes host code of that for the paths that run often.

mod callbacks;
mod compiler;
mod first_level;
mod hierarchy;
mod lanes;
mod predictor;
mod prefetcher;
mod routines;
mod running;
mod shortcuts;
mod writer;

use self::compiler::Compiler;
use self::hierarchy::Hierarchy;
use self::lanes::{Lane, fixed_counts, formulas};
use self::predictor::Predictor;
use self::routines::Registers;
use self::running::{Prepared, State};
use crate::books::{Books, Standing};
use crate::profile::Profile;
use crate::reader::{Visitor, read_records};
use crate::regions::Collection;
use crate::settings::{Domain, Setting, SettingError, Settings};
use crate::stamp::Stamp;
use crate::tally::Tally;
use crate::trace::{Chunk, Notice};
use crate::usage::{self, Usage};
use crate::{Event, InstructionId, Model, PathId, ThreadId};

/// The key of the switch for the caches. Without them, the trace need not hold addresses.
pub const CACHES: &str = "cache.simulate";
/// The key of the switch for the branch predictors.
pub const BRANCHES: &str = "branch.simulate";
/// The key of the switch for counting write-backs.
pub const WRITEBACKS: &str = "l2.writebacks";
/// The key of the switch for the prefetcher.
pub const PREFETCH: &str = "l2.prefetch";

const WORDS: usize = 4;
/// The words of a tally that change with nearly every block.
const HOT_WORDS: usize = 2;

/// The model.
pub struct SimpleModel {
    /// By [`PathId`].
    prepared: Vec<Prepared>,
    state: State,
}

impl SimpleModel {
    /// The settings that it reads besides those of the caches.
    pub fn settings() -> [Setting; 8] {
        const CYCLES: Domain = Domain::Number(0, 10_000);
        [
            Setting::new("l2.latency", "10", CYCLES, "Cycles that the second level adds to a miss"),
            Setting::new("memory.latency", "100", CYCLES, "Cycles that memory adds to a miss"),
            Setting::new("branch.penalty", "10", CYCLES, "Cycles lost to a wrong prediction"),
            Setting::switch(BRANCHES, true, "Count branches, and simulate their prediction"),
            Setting::switch(CACHES, true, "Count loads and stores, and simulate the caches"),
            usage::setting(),
            Setting::switch(WRITEBACKS, false, "Write through to the second level, and count its write-backs"),
            Setting::switch(PREFETCH, false, "Prefetch runs of lines into the second level"),
        ]
    }

    /// Fails if a cache's geometry is impossible, or the switches do not go together.
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        Self::check_switches(settings)?;
        let usage = Usage::new(settings, Lane::Usage as usize)?;
        let formulas = formulas(settings).into_iter().chain(usage.iter().flat_map(Usage::formulas));
        let hierarchy = Hierarchy::new(settings)?;
        let mut books = Books::new(formulas.collect(), Lane::Usage as usize + usage::LANES);
        let state = State {
            compiler: usage.is_none().then(Compiler::new).flatten(),
            registers: Registers::new(&hierarchy, &mut books),
            usage,
            hierarchy,
            books,
            predictor: Predictor::new(),
            has_caches: settings.is_on(CACHES),
            predicts: settings.is_on(BRANCHES),
            time: 1,
            pending: Tally::default(),
            given: Tally::default(),
            paths: Vec::new(),
            unsettled: Vec::new(),
            is_listed: Vec::new(),
        };
        Ok(Self { prepared: Vec::new(), state })
    }

    fn check_switches(settings: &Settings) -> Result<(), SettingError> {
        let on: Vec<_> = [usage::SETTING, WRITEBACKS, PREFETCH].into_iter().filter(|key| settings.is_on(key)).collect();
        match on[..] {
            [key, ..] if !settings.is_on(CACHES) => Err(SettingError::Impossible(format!("{key} needs {CACHES}"))),
            [usage::SETTING, key, ..] => Err(SettingError::Impossible(format!("{} rules out {key}", usage::SETTING))),
            _ => Ok(()),
        }
    }

    fn books(&mut self) -> &mut Books<WORDS> {
        self.state.settle_totals(&self.prepared);
        &mut self.state.books
    }

    fn empty_caches(&mut self) {
        self.state.settle_totals(&self.prepared);
        self.state.hierarchy.empty();
        self.state.usage.iter_mut().for_each(|usage| usage.empty(&mut self.state.books));
    }
}

impl Model for SimpleModel {
    fn events(&self) -> Vec<Event> {
        self.state.books.events()
    }

    fn collect(&mut self, collection: Collection) {
        self.state.books.collect(collection);
    }

    fn consume(&mut self, chunk: &mut Chunk) {
        chunk.paths.drain(..).for_each(|path| self.prepared.push(self.state.prepare(path)));
        let mut words = read_records(chunk.words(), &self.prepared, &mut self.state);
        for notice in &chunk.notices {
            if notice.empties_caches() {
                self.empty_caches();
            }
            if matches!(notice, Notice::Stamp(_)) {
                self.state.settle_totals(&self.prepared);
            } else if self.state.books.needs_settlement(notice) {
                self.state.settle(&self.prepared);
            }
            self.state.books.notice(notice);
            words = read_records(&words[1..], &self.prepared, &mut self.state);
        }
    }

    fn count(&mut self, event: usize, thread: Option<ThreadId>) -> u64 {
        self.books().count(event, thread)
    }

    fn count_on(&mut self, event: usize, context: usize) -> u64 {
        self.books().count_on(event, context)
    }

    fn standing(&mut self, thread: ThreadId) -> Standing {
        self.books().standing(thread)
    }

    fn call_sites(&self, thread: ThreadId, unread: &[(PathId, u64)]) -> Vec<InstructionId> {
        self.state.books.call_sites(thread, unread.iter().map(|&(id, word)| (&self.state.paths[id.index()].0, word)))
    }

    fn take_stamps(&mut self) -> Vec<Stamp> {
        std::mem::take(&mut self.state.books.stamps)
    }

    fn finish(mut self: Box<Self>) -> Profile {
        self.empty_caches();
        self.state.settle(&self.prepared);
        let State { books, paths, .. } = self.state;
        books.close(|id| &paths[id.index()].0, |path, add| fixed_counts(path, |at, lane| add(at, lane as usize)))
    }
}
