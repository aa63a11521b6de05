//! A core with Callgrind's caches and branch predictors and no pipeline. Its cycles are an estimate: one for each
//! instruction, and a fixed penalty for each miss and each wrong prediction.

mod hierarchy;
mod lanes;
mod predictor;
mod prefetcher;

use std::cell::Cell;

use self::hierarchy::{Hierarchy, WROTE_BACK};
use self::lanes::{Lane, fixed_counts, formulas};
use self::predictor::Predictor;
use crate::books::{Books, Standing};
use crate::call_stack::Link;
use crate::front::{CodeLines, Time};
use crate::profile::Profile;
use crate::reader::{Linked, Record, Visitor, read_records, with_host_features};
use crate::regions::Collection;
use crate::settings::{Domain, Setting, SettingError, Settings};
use crate::stamp::Stamp;
use crate::tally::Tally;
use crate::trace::{Chunk, OperandKind, Path};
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
const HOT_WORDS: usize = 2;

/// How the caches are simulated. The loop is compiled once for each.
type Caches = u8;
const NO_CACHES: Caches = 0;
const PLAIN: Caches = 1;
const WRITING_THROUGH: Caches = 2;
const TRACKING_USE: Caches = 3;

/// An access of a path.
struct Access {
    /// In each level, since the last settlement.
    misses: [Cell<u64>; 2],
    instruction: InstructionId,
    /// See [`Hierarchy::limit`].
    limit: u8,
    kind: OperandKind,
    is_written_through: bool,
}

/// What has to be predicted at the end of a path.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Prediction {
    NotTaken,
    Taken,
    Target,
    Twice,
    None,
}

/// All that the loop needs to know of a path, worked out once.
struct Prepared {
    /// Since the last settlement. Zero also means that the path is not on the list of those to settle.
    runs: Cell<u64>,
    mispredictions: Cell<u64>,
    link: Link,
    fixed: Tally<HOT_WORDS>,
    lines: CodeLines,
    accesses: Box<[Access]>,
    site_address: u16,
    prediction: Prediction,
}

impl Linked for Prepared {
    #[inline(always)]
    fn link(&self) -> &Link {
        &self.link
    }
}

/// What the loop changes.
struct State {
    books: Books<WORDS>,
    hierarchy: Hierarchy,
    /// Takes the place of the hierarchy.
    usage: Option<Usage>,
    predictor: Predictor,
    time: Time,
    /// By [`PathId`].
    paths: Vec<Path>,
    /// The paths that have run since the last settlement.
    unsettled: Vec<PathId>,
}

/// The model.
pub struct SimpleModel {
    /// By [`PathId`].
    prepared: Vec<Prepared>,
    state: State,
    caches: Caches,
    predicts: bool,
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
        let caches = Self::caches(settings)?;
        let usage = Usage::new(settings, Lane::Usage as usize)?;
        let formulas = formulas(settings).into_iter().chain(usage.iter().flat_map(Usage::formulas));
        let state = State {
            books: Books::new(formulas.collect(), Lane::Usage as usize + usage::LANES),
            hierarchy: Hierarchy::new(settings)?,
            usage,
            predictor: Predictor::new(),
            time: Time::default(),
            paths: Vec::new(),
            unsettled: Vec::new(),
        };
        Ok(Self { prepared: Vec::new(), state, caches, predicts: settings.is_on(BRANCHES) })
    }

    fn caches(settings: &Settings) -> Result<Caches, SettingError> {
        let on: Vec<_> = [usage::SETTING, WRITEBACKS, PREFETCH].into_iter().filter(|key| settings.is_on(key)).collect();
        match on[..] {
            [] if !settings.is_on(CACHES) => Ok(NO_CACHES),
            [key, ..] if !settings.is_on(CACHES) => Err(SettingError::Impossible(format!("{key} needs {CACHES}"))),
            [usage::SETTING] => Ok(TRACKING_USE),
            [usage::SETTING, key, ..] => Err(SettingError::Impossible(format!("{} rules out {key}", usage::SETTING))),
            [WRITEBACKS, ..] => Ok(WRITING_THROUGH),
            _ => Ok(PLAIN),
        }
    }

    fn prepare(&mut self, path: Path) {
        let (link, hierarchy) = (self.state.books.link(&path), &self.state.hierarchy);
        let mut fixed = Tally::default();
        fixed_counts(&path, |_, lane| fixed.add(lane as usize, 1));
        let accesses = path.operands().iter().map(|operand| Access {
            misses: Default::default(),
            instruction: path.block.steps[usize::from(operand.step)].id,
            limit: hierarchy.limit(operand.size),
            kind: operand.kind,
            is_written_through: self.caches == WRITING_THROUGH && operand.kind == OperandKind::Store,
        });
        let prediction = match path.exit.decisions {
            _ if !self.predicts => Prediction::None,
            [] if link.transfer.is_indirect() => Prediction::Target,
            [] => Prediction::None,
            [false] => Prediction::NotTaken,
            [true] => Prediction::Taken,
            _ => Prediction::Twice,
        };
        self.prepared.push(Prepared {
            runs: Cell::new(0),
            mispredictions: Cell::new(0),
            fixed,
            // SAFETY: the model has one instruction cache.
            lines: unsafe { CodeLines::new(&hierarchy.icache, link.address, link.return_address() - 1) },
            link,
            accesses: accesses.collect(),
            site_address: path.block.exit_site.address as u16,
            prediction,
        });
        self.state.paths.push(path);
    }

    /// Reads records up to the end or the next notice, and returns the rest.
    fn read_records<'a>(&mut self, words: &'a [u64]) -> &'a [u64] {
        match self.caches {
            NO_CACHES => self.read_with::<NO_CACHES>(words),
            PLAIN => self.read_with::<PLAIN>(words),
            WRITING_THROUGH => self.read_with::<WRITING_THROUGH>(words),
            _ => self.read_with::<TRACKING_USE>(words),
        }
    }

    fn read_with<'a, const MODE: Caches>(&mut self, words: &'a [u64]) -> &'a [u64] {
        with_host_features(
            #[inline(always)]
            || {
                let (time, pending) = (self.state.time, Tally::default());
                let mut running = Loop::<MODE> { time, state: &mut self.state, pending };
                let rest = read_records(words, &self.prepared, &mut running);
                self.state.time = running.time;
                rest
            },
        )
    }

    fn books(&mut self) -> &mut Books<WORDS> {
        self.state.settle(&self.prepared);
        &mut self.state.books
    }

    fn empty_caches(&mut self) {
        self.state.hierarchy.empty();
        self.state.usage.iter_mut().for_each(|usage| usage.empty(&mut self.state.books));
    }
}

/// The state while records are read.
struct Loop<'a, const MODE: Caches> {
    state: &'a mut State,
    time: Time,
    /// What has yet to be added to the current context.
    pending: Tally<HOT_WORDS>,
}

impl<const MODE: Caches> Visitor<Prepared, WORDS> for Loop<'_, MODE> {
    #[inline(always)]
    fn books(&mut self) -> &mut Books<WORDS> {
        self.state.books.add_to_context(&std::mem::take(&mut self.pending));
        &mut self.state.books
    }

    #[inline(always)]
    fn settle(&mut self, paths: &[Prepared]) {
        self.state.settle(paths);
    }

    #[inline(always)]
    fn visit(&mut self, path: &Prepared, record: Record) {
        let state = &mut *self.state;
        if path.runs.replace(path.runs.get() + 1) == 0 {
            state.note_unsettled(record.path());
        }
        if MODE == TRACKING_USE {
            state.track_use(record);
        } else if MODE != NO_CACHES {
            state.use_caches::<MODE>(path, record, self.time.tick());
        }

        let (predictor, site) = (&mut state.predictor, path.site_address);
        let mut mispredicted = |lane: Lane, count| {
            self.pending.add(lane as usize, count);
            path.mispredictions.set(path.mispredictions.get() + count);
        };
        if path.prediction <= Prediction::Taken {
            mispredicted(Lane::BranchMisses, predictor.miss_conditional(site, path.prediction == Prediction::Taken));
        } else if path.prediction == Prediction::Target {
            mispredicted(Lane::IndirectMisses, predictor.miss_indirect(site, record.target()));
        } else if path.prediction == Prediction::Twice {
            let decisions = state.paths[record.path().index()].exit.decisions;
            mispredicted(Lane::BranchMisses, predictor.miss_each(site, decisions));
        }
        self.pending.add_all(&path.fixed);
    }
}

impl State {
    #[cold]
    #[inline(never)]
    fn note_unsettled(&mut self, id: PathId) {
        self.unsettled.push(id);
    }

    #[inline(always)]
    fn use_caches<const MODE: Caches>(&mut self, path: &Prepared, record: Record, mut time: Time) {
        if !path.lines.read_quickly(&mut self.hierarchy.icache, 0, time) {
            return self.fetch_and_access(path, record, time.at(CodeLines::STEPS));
        }
        // SAFETY: there is an access for each operand.
        for (access, &address) in path.accesses.iter().zip(unsafe { record.operands(path.accesses.len()) }) {
            let must_go_on = MODE == WRITING_THROUGH && access.is_written_through;
            if must_go_on || !self.hierarchy.dcache.read_quickly(address, access.limit.into(), time) {
                self.access(access, address, time);
            }
            time = time.at(2);
        }
    }

    /// Goes through a path one instruction at a time, since fetches and data meet in the second-level cache.
    #[cold]
    #[inline(never)]
    fn fetch_and_access(&mut self, prepared: &Prepared, record: Record, time: Time) {
        let id = record.path().index();
        let mut accesses = prepared.accesses.iter().zip(record.words()).enumerate().peekable();
        for index in 0..self.paths[id].step_count {
            let step = self.paths[id].block.steps[index];
            let levels = self.hierarchy.fetch(step.address, step.end() - 1, time.at(2 * index));
            charge_misses(&mut self.books, step.id, None, levels);
            while let Some((nth, (access, &address))) = accesses.next_if(|(_, (it, _))| it.instruction == step.id) {
                let time = time.at(2 * nth);
                if access.is_written_through || !self.hierarchy.dcache.read_quickly(address, access.limit.into(), time)
                {
                    self.access(access, address, time);
                }
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn access(&mut self, access: &Access, address: u64, time: Time) {
        let levels = self.hierarchy.access(address, access.limit, access.is_written_through, time);
        let lanes = Lane::of_misses(Some(access.kind));
        for (level, (lane, misses)) in lanes.iter().zip(&access.misses).enumerate() {
            let missed = u64::from(level < levels);
            misses.set(misses.get() + missed);
            self.books.add_to_context_lane(*lane as usize, missed);
        }
        if levels == WROTE_BACK {
            self.books.charge(access.instruction, lanes[WROTE_BACK - 1] as usize, 1);
        }
    }

    fn track_use(&mut self, record: Record) {
        let (usage, path) = (self.usage.as_mut().expect("use is tracked"), &self.paths[record.path().index()]);
        usage.run((path, record.words()), &mut self.books, Some, charge_misses);
    }

    /// Hands the paths' counts to the current thread's instructions.
    #[inline(never)]
    fn settle(&mut self, prepared: &[Prepared]) {
        let books = &mut self.books;
        for id in self.unsettled.drain(..) {
            let prepared = &prepared[id.index()];
            books.settle_runs(id, prepared.runs.take(), &prepared.fixed);
            let mut settle = |instruction, lane: Lane, count: &Cell<u64>| {
                if count.get() > 0 {
                    books.settle(instruction, lane as usize, count.take());
                }
            };
            let lane = if prepared.link.transfer.is_indirect() { Lane::IndirectMisses } else { Lane::BranchMisses };
            settle(prepared.link.site, lane, &prepared.mispredictions);
            for access in &prepared.accesses {
                let lanes = Lane::of_misses(Some(access.kind)).into_iter();
                lanes.zip(&access.misses).for_each(|(lane, count)| settle(access.instruction, lane, count));
            }
        }
        books.balance();
    }
}

#[inline(always)]
fn charge_misses(books: &mut Books<WORDS>, instruction: InstructionId, kind: Option<OperandKind>, levels: usize) {
    Lane::of_misses(kind)[..levels].iter().for_each(|&lane| books.charge(instruction, lane as usize, 1));
}

impl Model for SimpleModel {
    fn events(&self) -> Vec<Event> {
        self.state.books.events()
    }

    fn collect(&mut self, collection: Collection) {
        self.state.books.collect(collection);
    }

    fn consume(&mut self, chunk: &mut Chunk) {
        chunk.paths.drain(..).for_each(|path| self.prepare(path));
        let mut words = self.read_records(chunk.words());
        for notice in &chunk.notices {
            if notice.empties_caches() {
                self.empty_caches();
            }
            if self.state.books.needs_settlement(notice) {
                self.state.settle(&self.prepared);
            }
            self.state.books.notice(notice);
            words = self.read_records(&words[1..]);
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
        self.state.books.call_sites(thread, unread.iter().map(|&(id, word)| (&self.state.paths[id.index()], word)))
    }

    fn take_stamps(&mut self) -> Vec<Stamp> {
        std::mem::take(&mut self.state.books.stamps)
    }

    fn finish(mut self: Box<Self>) -> Profile {
        self.empty_caches();
        self.state.settle(&self.prepared);
        let State { books, paths, .. } = self.state;
        books.close(|id| &paths[id.index()], |path, add| fixed_counts(path, |at, lane| add(at, lane as usize)))
    }
}
