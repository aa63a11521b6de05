//! A core with Callgrind's caches and branch predictors and no pipeline. Its cycles are an estimate: one for each
//! instruction, and a fixed penalty for each miss and each wrong prediction.

mod hierarchy;
mod predictor;

use std::cell::Cell;

use self::hierarchy::Hierarchy;
use self::predictor::Predictor;
use crate::books::{Books, Formula};
use crate::call_stack::{Departure, Link};
use crate::profile::Scope;
use crate::settings::{Domain, Setting, SettingError, Settings};
use crate::tally::Tally;
use crate::trace::{Chunk, Header, Notice, OperandKind, Path, Transfer};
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

/// The branch at the end of a path, as far as the predictors care.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Certain,
    Conditional,
    Indirect,
    /// Two conditions in one instruction.
    Repeated,
}

/// All that the loop needs to know of a path, worked out once.
struct Prepared {
    /// Since the last settlement. Zero also means that the path is not on the list of those to settle.
    runs: Cell<u64>,
    mispredictions: Cell<u64>,
    link: Link,
    fixed: Tally<HOT_WORDS>,
    first_line: u64,
    /// Where its operands start in `extents`.
    first_extent: u32,
    more_lines: u16,
    site_address: u16,
    operand_count: u8,
    ending: Ending,
    taken: bool,
}

/// What the loop changes.
struct State {
    books: Books<WORDS>,
    hierarchy: Hierarchy,
    predictor: Predictor,
    /// The paths that have run since the last settlement.
    unsettled: Vec<PathId>,
}

/// The model.
pub struct SimpleModel {
    /// By [`PathId`], less one.
    paths: Vec<Path>,
    /// By [`PathId`], less one.
    prepared: Vec<Prepared>,
    /// For each operand of each path, the distance from its first byte to its last.
    extents: Vec<u8>,
    state: State,
}

impl SimpleModel {
    /// The settings that it reads besides those of the caches.
    pub fn settings() -> [Setting; 3] {
        const CYCLES: Domain = Domain::Number(0, 10_000);
        [
            Setting::new(
                "l2.latency",
                "10",
                CYCLES,
                "Cycles added by a first-level miss that goes to the second level",
            ),
            Setting::new("memory.latency", "100", CYCLES, "Cycles added by a miss that goes to memory"),
            Setting::new("branch.penalty", "10", CYCLES, "Cycles added by a wrong prediction"),
        ]
    }

    /// Fails if a cache's geometry is impossible.
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let hierarchy = Hierarchy::new(settings)?;
        let formulas = formulas(settings, hierarchy.has_l2());
        let state =
            State { books: Books::new(formulas), hierarchy, predictor: Predictor::new(), unsettled: Vec::new() };
        Ok(Self { paths: Vec::new(), prepared: Vec::new(), extents: Vec::new(), state })
    }

    fn prepare(&mut self, path: Path) {
        let mut fixed = Tally::default();
        fixed_counts(&path, |_, lane| fixed.add(lane as usize, 1));
        let (first_line, more_lines) = self.state.hierarchy.lines_fetched(&path);
        self.prepared.push(Prepared {
            runs: Cell::new(0),
            mispredictions: Cell::new(0),
            link: Link::new(&path),
            fixed,
            first_line,
            first_extent: self.extents.len() as u32,
            more_lines,
            site_address: path.block.exit_site.address as u16,
            operand_count: path.operand_count as u8,
            ending: match path.exit.decisions.len() {
                0 if path.exit.transfer.is_indirect() => Ending::Indirect,
                0 => Ending::Certain,
                1 => Ending::Conditional,
                _ => Ending::Repeated,
            },
            taken: path.exit.decisions == [true],
        });
        self.extents.extend(path.operands().iter().map(|operand| self.state.hierarchy.extent(operand.size)));
        self.paths.push(path);
    }

    /// Reads records up to the end or the next notice, and returns the rest.
    fn read_records<'a>(&mut self, mut words: &'a [u64]) -> &'a [u64] {
        let state = &mut self.state;
        let Departure { link: first_link, mut stack_pointer } = state.books.departure().clone();
        let mut from = &first_link;
        let mut expected = from.stays_in();
        while let Some(&header) = words.first() {
            let id = Header(header).path();
            let index = id.index().wrapping_sub(1);
            let Some(path) = self.prepared.get(index) else { break };
            let record;
            (record, words) = words.split_at(Header(header).words());

            if path.runs.replace(path.runs.get() + 1) == 0 {
                state.unsettled.push(id);
            }
            if path.link.function() != expected {
                state.books.arrive(from, stack_pointer, &path.link);
            }
            (from, expected, stack_pointer) = (&path.link, path.link.stays_in(), record[record.len() - 1]);

            let addresses = &record[1..][..path.operand_count.into()];
            if state.hierarchy.fetch_changes_nothing(path.first_line, path.more_lines) {
                let extents = &self.extents[path.first_extent as usize..][..addresses.len()];
                for (operand, (&address, &extent)) in addresses.iter().zip(extents).enumerate() {
                    if !state.hierarchy.access_changes_nothing(address, extent) {
                        state.access(&self.paths[index], operand, address, extent);
                    }
                }
            } else {
                state.fetch_and_access(&self.paths[index], addresses);
            }

            let mut tally = path.fixed;
            let mut mispredicted = |lane: Lane, count| {
                tally.add(lane as usize, count);
                path.mispredictions.set(path.mispredictions.get() + count);
            };
            let (predictor, site) = (&mut state.predictor, path.site_address);
            if path.ending == Ending::Conditional {
                mispredicted(Lane::BranchMisses, predictor.miss_conditional(site, path.taken));
            } else if path.ending == Ending::Indirect {
                mispredicted(Lane::IndirectMisses, predictor.miss_indirect(site, record[record.len() - 2]));
            } else if path.ending == Ending::Repeated {
                for &taken in self.paths[index].exit.decisions {
                    mispredicted(Lane::BranchMisses, predictor.miss_conditional(site, taken));
                }
            }
            state.books.add_to_context(&tally);
        }
        *state.books.departure() = Departure { link: from.clone(), stack_pointer };
        words
    }

    /// Hands the paths' counts to the current thread's instructions.
    fn settle(&mut self) {
        let State { books, unsettled, .. } = &mut self.state;
        for id in unsettled.drain(..) {
            let path = &self.prepared[id.index() - 1];
            books.settle_runs(id, path.runs.take(), &path.fixed);
            if path.mispredictions.get() > 0 {
                let lane = if path.ending == Ending::Indirect { Lane::IndirectMisses } else { Lane::BranchMisses };
                books.settle(path.link.site, lane as usize, path.mispredictions.take());
            }
        }
    }
}

impl State {
    /// Goes through a path one instruction at a time, since fetches and data meet in the second-level cache.
    #[inline(never)]
    fn fetch_and_access(&mut self, path: &Path, addresses: &[u64]) {
        let mut operands = path.operands().iter().zip(addresses).enumerate().peekable();
        for (index, step) in path.steps().iter().enumerate() {
            let levels = self.hierarchy.fetch(step.address, step.end() - 1);
            self.charge_misses(levels, || (step.id, [Lane::FetchMisses, Lane::L2FetchMisses]));
            while let Some((operand, (about, &address))) = operands.next_if(|(_, (o, _))| usize::from(o.step) == index)
            {
                self.access(path, operand, address, self.hierarchy.extent(about.size));
            }
        }
    }

    #[inline(never)]
    fn access(&mut self, path: &Path, operand: usize, address: u64, extent: u8) {
        let levels = self.hierarchy.access(address, extent);
        self.charge_misses(levels, || {
            let operand = path.block.operands[operand];
            let lanes = match operand.kind {
                OperandKind::Store => [Lane::StoreMisses, Lane::L2StoreMisses],
                _ => [Lane::LoadMisses, Lane::L2LoadMisses],
            };
            (path.block.steps[usize::from(operand.step)].id, lanes)
        });
    }

    #[inline(always)]
    fn charge_misses(&mut self, levels: usize, culprit: impl FnOnce() -> (InstructionId, [Lane; 2])) {
        if levels > 0 {
            let (instruction, lanes) = culprit();
            for &lane in &lanes[..levels] {
                self.books.charge(instruction, lane as usize, 1);
            }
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
            if let Notice::Switch(_) = notice {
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

    fn call_sites(&self, thread: ThreadId) -> Vec<InstructionId> {
        self.state.books.call_sites(thread)
    }

    fn finish(mut self: Box<Self>) -> Vec<Scope> {
        self.settle();
        self.state.books.close(|id, add| fixed_counts(&self.paths[id.index() - 1], |at, lane| add(at, lane as usize)))
    }
}
