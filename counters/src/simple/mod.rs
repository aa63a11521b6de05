//! A core with Callgrind's caches and branch predictors and no pipeline. Its cycles are an estimate: one for each
//! instruction, and a fixed penalty for each miss and each wrong prediction.

mod hierarchy;
mod predictor;

use std::cell::Cell;

use self::hierarchy::Hierarchy;
use self::predictor::Predictor;
use crate::books::{Books, Formula};
use crate::call_stack::Link;
use crate::front::{CodeLines, Time};
use crate::profile::Profile;
use crate::reader::{Linked, Record, Visitor, read_records, with_host_features};
use crate::settings::{Domain, Setting, SettingError, Settings};
use crate::stamp::Stamp;
use crate::tally::Tally;
use crate::trace::{Chunk, OperandKind, Path, Transfer};
use crate::{Accuracy, Event, InstructionId, Model, PathId, ThreadId, event};

/// What the model counts. The lanes that change with nearly every block come first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lane {
    Instructions,
    Loads,
    Stores,
    Branches,
    BranchMisses,
    IndirectBranches,
    IndirectMisses,
    OtherBranches,
    FetchMisses,
    LoadMisses,
    StoreMisses,
    L2FetchMisses,
    L2LoadMisses,
    L2StoreMisses,
}

const OTHER_BRANCHES: Event = Event {
    name: "other_branches",
    callgrind: None,
    accuracy: Accuracy::Exact,
    meaning: "Returns, and jumps and calls that have a fixed target and no condition.",
};

const WORDS: usize = 4;
const HOT_WORDS: usize = 2;

/// An access of a path.
struct Access {
    /// In each level, since the last settlement.
    misses: [Cell<u64>; 2],
    /// See [`Hierarchy::limit`].
    limit: u8,
    lanes: [Lane; 2],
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
    /// Whether its branch was taken, if it has one condition.
    decision: Option<bool>,
    tests_twice: bool,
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
}

impl SimpleModel {
    /// The settings that it reads besides those of the caches.
    pub fn settings() -> [Setting; 3] {
        const CYCLES: Domain = Domain::Number(0, 10_000);
        [
            Setting::new("l2.latency", "10", CYCLES, "Cycles that the second level adds to a miss"),
            Setting::new("memory.latency", "100", CYCLES, "Cycles that memory adds to a miss"),
            Setting::new("branch.penalty", "10", CYCLES, "Cycles lost to a wrong prediction"),
        ]
    }

    /// Fails if a cache's geometry is impossible.
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let hierarchy = Hierarchy::new(settings)?;
        let state = State {
            books: Books::new(formulas(settings, hierarchy.has_l2())),
            hierarchy,
            predictor: Predictor::new(),
            time: Time::default(),
            paths: Vec::new(),
            unsettled: Vec::new(),
        };
        Ok(Self { prepared: Vec::new(), state })
    }

    fn prepare(&mut self, path: Path) {
        let (link, hierarchy) = (Link::new(&path), &self.state.hierarchy);
        let mut fixed = Tally::default();
        fixed_counts(&path, |_, lane| fixed.add(lane as usize, 1));
        let accesses = path.operands().iter().map(|operand| Access {
            misses: Default::default(),
            limit: hierarchy.limit(operand.size),
            lanes: match operand.kind {
                OperandKind::Store => [Lane::StoreMisses, Lane::L2StoreMisses],
                _ => [Lane::LoadMisses, Lane::L2LoadMisses],
            },
        });
        self.prepared.push(Prepared {
            runs: Cell::new(0),
            mispredictions: Cell::new(0),
            fixed,
            // SAFETY: the model has one instruction cache.
            lines: unsafe { CodeLines::new(&hierarchy.icache, link.address, link.return_address() - 1) },
            link,
            accesses: accesses.collect(),
            site_address: path.block.exit_site.address as u16,
            decision: path.exit.decisions.first().copied().filter(|_| path.exit.decisions.len() == 1),
            tests_twice: path.exit.decisions.len() > 1,
        });
        self.state.paths.push(path);
    }

    /// Reads records up to the end or the next notice, and returns the rest.
    fn read_records<'a>(&mut self, words: &'a [u64]) -> &'a [u64] {
        with_host_features(
            #[inline(always)]
            || {
                let mut running = Loop { time: self.state.time, state: &mut self.state, pending: Tally::default() };
                let rest = read_records(words, &self.prepared, &mut running);
                self.state.time = running.time;
                rest
            },
        )
    }

    /// Hands the paths' counts to the current thread's instructions.
    fn settle(&mut self) {
        let State { books, unsettled, paths, .. } = &mut self.state;
        for id in unsettled.drain(..) {
            let (path, prepared) = (&paths[id.index()], &self.prepared[id.index()]);
            books.settle_runs(id, prepared.runs.take(), &prepared.fixed);
            let mut settle = |instruction, lane: Lane, count: &Cell<u64>| {
                if count.get() > 0 {
                    books.settle(instruction, lane as usize, count.take());
                }
            };
            let lane = if prepared.link.transfer.is_indirect() { Lane::IndirectMisses } else { Lane::BranchMisses };
            settle(prepared.link.site, lane, &prepared.mispredictions);
            for (access, operand) in prepared.accesses.iter().zip(path.operands()) {
                let instruction = path.block.steps[usize::from(operand.step)].id;
                access.lanes.iter().zip(&access.misses).for_each(|(&lane, count)| settle(instruction, lane, count));
            }
        }
    }
}

/// The state while records are read.
struct Loop<'a> {
    state: &'a mut State,
    time: Time,
    /// What has yet to be added to the current context.
    pending: Tally<HOT_WORDS>,
}

impl Visitor<Prepared, WORDS> for Loop<'_> {
    #[inline(always)]
    fn books(&mut self) -> &mut Books<WORDS> {
        self.state.books.add_to_context(&std::mem::take(&mut self.pending));
        &mut self.state.books
    }

    #[inline(always)]
    fn visit(&mut self, path: &Prepared, record: Record) {
        let state = &mut *self.state;
        if path.runs.replace(path.runs.get() + 1) == 0 {
            state.note_unsettled(record.path());
        }
        let mut time = self.time.tick();
        if path.lines.read_quickly(&mut state.hierarchy.icache, 0, time) {
            // SAFETY: there is an access for each operand.
            for (access, &address) in path.accesses.iter().zip(unsafe { record.operands(path.accesses.len()) }) {
                if !state.hierarchy.dcache.read_quickly(address, access.limit.into(), time) {
                    state.access(access, address, time);
                }
                time = time.at(2);
            }
        } else {
            state.fetch_and_access(path, record, time.at(CodeLines::STEPS));
        }

        let (predictor, site) = (&mut state.predictor, path.site_address);
        let mut mispredicted = |lane: Lane, count| {
            self.pending.add(lane as usize, count);
            path.mispredictions.set(path.mispredictions.get() + count);
        };
        if let Some(taken) = path.decision {
            mispredicted(Lane::BranchMisses, predictor.miss_conditional(site, taken));
        } else if path.link.transfer.is_indirect() {
            mispredicted(Lane::IndirectMisses, predictor.miss_indirect(site, record.target()));
        } else if path.tests_twice {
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

    /// Goes through a path one instruction at a time, since fetches and data meet in the second-level cache.
    #[cold]
    #[inline(never)]
    fn fetch_and_access(&mut self, prepared: &Prepared, record: Record, time: Time) {
        let (id, words, mut next) = (record.path(), record.words(), 0);
        for index in 0..self.paths[id.index()].step_count {
            let step = &self.paths[id.index()].block.steps[index];
            let levels = self.hierarchy.fetch(step.address, step.end() - 1, time.at(2 * index));
            for &lane in &[Lane::FetchMisses, Lane::L2FetchMisses][..levels] {
                self.books.charge(step.id, lane as usize, 1);
            }
            while self.paths[id.index()].operands().get(next).is_some_and(|operand| usize::from(operand.step) == index)
            {
                let (access, address, time) = (&prepared.accesses[next], words[next], time.at(2 * next));
                if !self.hierarchy.dcache.read_quickly(address, access.limit.into(), time) {
                    self.access(access, address, time);
                }
                next += 1;
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn access(&mut self, access: &Access, address: u64, time: Time) {
        let levels = self.hierarchy.access(address, access.limit, time);
        for (level, (lane, misses)) in access.lanes.iter().zip(&access.misses).enumerate() {
            let missed = u64::from(level < levels);
            misses.set(misses.get() + missed);
            self.books.add_to_context_lane(*lane as usize, missed);
        }
    }
}

/// Lists what each run of a path adds, whatever the state of the caches and predictors.
fn fixed_counts(path: &Path, mut add: impl FnMut(InstructionId, Lane)) {
    for step in path.steps() {
        add(step.id, Lane::Instructions);
    }
    for operand in path.operands() {
        let lane = if operand.kind == OperandKind::Load { Lane::Loads } else { Lane::Stores };
        add(path.block.steps[usize::from(operand.step)].id, lane);
    }
    if path.exit.transfer.is_indirect() {
        add(path.block.exit_site.id, Lane::IndirectBranches);
    } else if path.exit.transfer != Transfer::Next && path.exit.decisions.is_empty() {
        add(path.block.exit_site.id, Lane::OtherBranches);
    }
    path.exit.decisions.iter().for_each(|_| add(path.block.exit_site.id, Lane::Branches));
}

/// The events, with `cycles` first.
fn formulas(settings: &Settings, has_l2: bool) -> Vec<Formula> {
    let [l2, memory, branch] = ["l2.latency", "memory.latency", "branch.penalty"].map(|key| settings.number(key));
    let first_level = if has_l2 { l2 } else { memory };
    let (issue, mispredict) = (event::CYCLES_ISSUE, event::CYCLES_MISPREDICT);
    let (icache, dcache) = (event::CYCLES_ICACHE, event::CYCLES_DCACHE);
    let lanes = [
        (Lane::Instructions, event::INSTRUCTIONS, Some((issue, 1))),
        (Lane::Loads, event::LOADS, None),
        (Lane::Stores, event::STORES, None),
        (Lane::Branches, event::BRANCHES, None),
        (Lane::BranchMisses, event::BRANCH_MISSES, Some((mispredict, branch))),
        (Lane::IndirectBranches, event::INDIRECT_BRANCHES, None),
        (Lane::IndirectMisses, event::INDIRECT_MISSES, Some((mispredict, branch))),
        (Lane::OtherBranches, OTHER_BRANCHES, None),
        (Lane::FetchMisses, event::ICACHE_MISSES, Some((icache, first_level))),
        (Lane::LoadMisses, event::DCACHE_LOAD_MISSES, Some((dcache, first_level))),
        (Lane::StoreMisses, event::DCACHE_STORE_MISSES, Some((dcache, first_level))),
        (Lane::L2FetchMisses, event::L2_FETCH_MISSES, Some((icache, memory))),
        (Lane::L2LoadMisses, event::L2_LOAD_MISSES, Some((dcache, memory))),
        (Lane::L2StoreMisses, event::L2_STORE_MISSES, Some((dcache, memory))),
    ];
    let lanes = &lanes[..if has_l2 { lanes.len() } else { Lane::L2FetchMisses as usize }];
    let cycles = |event| {
        let costs = lanes.iter().filter_map(|&(lane, _, cost)| Some((lane, cost?)));
        let costs = costs.filter(|(_, (cause, _))| event == event::CYCLES || event == *cause);
        Formula { event, terms: costs.map(|(lane, (_, cycles))| (lane as usize, cycles)).collect() }
    };
    let counts = lanes.iter().map(|&(lane, event, _)| Formula { event, terms: vec![(lane as usize, 1)] });
    [cycles(event::CYCLES)].into_iter().chain(counts).chain([issue, mispredict, icache, dcache].map(cycles)).collect()
}

impl Model for SimpleModel {
    fn events(&self) -> Vec<Event> {
        self.state.books.events()
    }

    fn consume(&mut self, chunk: &mut Chunk) {
        chunk.paths.drain(..).for_each(|path| self.prepare(path));
        let mut words = self.read_records(chunk.words());
        for &notice in &chunk.notices {
            if notice.needs_settlement() {
                self.settle();
            }
            self.state.books.notice(notice);
            words = self.read_records(&words[1..]);
        }
    }

    fn count(&mut self, event: usize, thread: Option<ThreadId>) -> u64 {
        self.settle();
        self.state.books.count(event, thread)
    }

    fn count_on(&mut self, event: usize, context: usize) -> u64 {
        self.settle();
        self.state.books.count_on(event, context)
    }

    fn call_sites(&self, thread: ThreadId, unread: &[(PathId, u64)]) -> Vec<InstructionId> {
        self.state.books.call_sites(thread, unread.iter().map(|&(id, word)| (&self.state.paths[id.index()], word)))
    }

    fn take_stamps(&mut self) -> Vec<Stamp> {
        std::mem::take(&mut self.state.books.stamps)
    }

    fn finish(mut self: Box<Self>) -> Profile {
        self.settle();
        self.state.books.close(|id, add| fixed_counts(&self.state.paths[id.index()], |at, lane| add(at, lane as usize)))
    }
}
