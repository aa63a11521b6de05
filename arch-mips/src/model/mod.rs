//! The model of the MIPS cores.
//!
//! Each record goes through two stages. The caches, TLBs and predictors, which need no clock, say what its fetches and
//! accesses find. The pipeline then turns that into cycles; its answer is nearly always remembered from before.

mod fixed;
mod lanes;
mod memo;
mod memory;
mod pipeline;
mod predictor;
mod simulate;
mod timing;
mod tlb;

use pwb_counters::books::Books;
use pwb_counters::call_stack::{Departure, Link};
use pwb_counters::profile::Scope;
use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::tally::Tally;
use pwb_counters::trace::{Chunk, Header, Notice, OperandKind, Path, Transfer};
use pwb_counters::{Event, InstructionId, Model, PathId, ThreadId};

use self::lanes::WORDS;
use self::memo::{Charge, Incident, MOST_VARIANTS, Memo, Outcome, Situation, State};
pub use self::memory::LONGEST_QUEUE;
use self::memory::{Found, Memory};
pub use self::pipeline::LONGEST_ISSUE_QUEUE;
use self::pipeline::{Division, Pipeline};
use self::predictor::Predictor;
use self::simulate::TimedPath;
use self::timing::Timing;
use crate::decode::MipsDecoder;

/// The lanes that follow from the path alone.
const FIXED_WORDS: usize = 4;

/// All that the loop needs to know of a path.
struct Prepared {
    link: Link,
    /// Which operands are stores, the first in the lowest bit.
    stores: u64,
    site_address: u32,
    /// The distance from its first byte to its last.
    extent: u16,
    operand_count: u8,
    /// Whether its branch was taken, if it has a condition.
    decision: Option<bool>,
    /// Its operands are only loads and stores, and it fetches something.
    is_plain: bool,
}

/// What the loop changes.
struct Core {
    decoder: MipsDecoder,
    timing: Timing,
    books: Books<WORDS>,
    memory: Memory,
    predictor: Predictor,
    memo: Memo,
    memo_limit: usize,
    state: State,
    /// Added to addresses, so that processes share no line and no page.
    process: u64,
    /// By [`PathId`], less one.
    paths: Vec<(Path, TimedPath, Tally<FIXED_WORDS>)>,
    /// The variants that have run since the last settlement.
    unsettled: Vec<u32>,
    incidents: Vec<Incident>,
    charges: Vec<Charge>,
    summary: Vec<u64>,
}

pub struct MipsModel {
    /// By [`PathId`], less one.
    prepared: Vec<Prepared>,
    core: Core,
}

impl MipsModel {
    pub fn new(settings: &Settings, decoder: MipsDecoder) -> Result<Self, SettingError> {
        let (timing, memory) = (Timing::new(settings), Memory::new(settings)?);
        let pipeline = Pipeline::new(&timing);
        let mut core = Core {
            decoder,
            timing,
            books: Books::new(lanes::formulas(memory.has_l2(), memory.has_micro_dtlb())),
            memory,
            predictor: Predictor::new(settings)?,
            memo: Memo::new(),
            memo_limit: MOST_VARIANTS,
            state: State::default(),
            process: 0,
            paths: Vec::new(),
            unsettled: Vec::new(),
            incidents: Vec::new(),
            charges: Vec::new(),
            summary: Vec::new(),
        };
        core.state = core.state_of(pipeline);
        Ok(Self { prepared: Vec::new(), core })
    }

    fn prepare(&mut self, path: Path) {
        let (link, operands) = (Link::new(&path), path.operands());
        let is_access = |kind| matches!(kind, OperandKind::Load | OperandKind::Store);
        self.prepared.push(Prepared {
            stores: operands
                .iter()
                .rev()
                .fold(0, |bits, operand| bits << 1 | u64::from(operand.kind == OperandKind::Store)),
            site_address: path.block.exit_site.address as u32,
            extent: (link.return_address() - link.address).saturating_sub(1) as u16,
            operand_count: operands.len() as u8,
            decision: path.exit.decisions.first().copied(),
            is_plain: path.step_count > 0
                && operands.len() <= 64
                && operands.iter().all(|operand| is_access(operand.kind)),
            link,
        });
        let mut tally = Tally::default();
        fixed::count(self.core.decoder, &path, |_, lane| tally.add(lane as usize, 1));
        let timed = TimedPath::new(self.core.decoder, &self.core.timing, &path);
        self.core.paths.push((path, timed, tally));
    }

    /// Reads records up to the end or the next notice, and returns the rest.
    fn read_records<'a>(&mut self, mut words: &'a [u64]) -> &'a [u64] {
        let core = &mut self.core;
        let Departure { link: first_link, mut stack_pointer } = core.books.departure().clone();
        let mut from = &first_link;
        let mut expected = from.stays_in();
        while let Some(&header) = words.first() {
            let id = Header(header).path();
            let Some(path) = self.prepared.get(id.index().wrapping_sub(1)) else { break };
            let record;
            (record, words) = words.split_at(Header(header).words());
            if path.link.function() != expected {
                core.books.arrive(from, stack_pointer, &path.link);
            }
            (from, expected, stack_pointer) = (&path.link, path.link.stays_in(), record[record.len() - 1]);

            let mispredicted = core.predict(path, record);
            let operands = &record[1..][..path.operand_count.into()];
            let progress = core.look_up_quickly(path, operands);
            let situation = Situation::new(id, core.state, mispredicted);
            match progress.is_none().then(|| core.memo.recall_quickly(situation)).flatten() {
                Some(outcome) => core.apply(outcome),
                None => core.time(id, operands, progress, mispredicted),
            }
        }
        *core.books.departure() = Departure { link: from.clone(), stack_pointer };
        words
    }
}

/// Where the quick look at a record gave up.
#[derive(Clone, Copy)]
enum Unfinished {
    Fetch,
    Operand(usize),
}

impl Core {
    #[inline(always)]
    fn predict(&mut self, path: &Prepared, record: &[u64]) -> bool {
        let mut mispredicted =
            path.decision.is_some_and(|taken| self.predictor.miss_direction(path.site_address, taken));
        let transfer = path.link.transfer;
        if transfer.records_stack_pointer() {
            let target = record[record.len() - 2] as u32;
            if transfer == Transfer::Return {
                return self.predictor.miss_return(target);
            }
            mispredicted |= transfer.is_indirect() && self.predictor.miss_target(path.site_address, target);
            if transfer.is_call() {
                self.predictor.note_call(path.link.return_address() as u32);
            }
        }
        mispredicted
    }

    /// Deals with the fetches and accesses for as long as they are plain hits.
    #[inline(always)]
    fn look_up_quickly(&mut self, path: &Prepared, operands: &[u64]) -> Option<Unfinished> {
        let first = path.link.address | self.process;
        if !path.is_plain || !self.memory.fetch_quickly(first, first + u64::from(path.extent)) {
            return Some(Unfinished::Fetch);
        }
        if self.state.lines_in_flight > 0 {
            return Some(Unfinished::Operand(0));
        }
        let mut stores = path.stores;
        for (index, &address) in operands.iter().enumerate() {
            if !self.memory.access_quickly(address | self.process, stores & 1 != 0) {
                return Some(Unfinished::Operand(index));
            }
            stores >>= 1;
        }
        None
    }

    /// Deals with the remaining fetches and accesses in program order, and lists the incidents.
    fn look_up(&mut self, id: PathId, words: &[u64], unfinished: Unfinished) {
        let path = &self.paths[id.index() - 1].0;
        let (mut next_step, first_operand) = match unfinished {
            Unfinished::Fetch => (0, 0),
            Unfinished::Operand(index) => (path.step_count, index),
        };
        let mut fetch_through = |end: usize, memory: &mut Memory, incidents: &mut Vec<Incident>| {
            while next_step < end {
                let step = &path.block.steps[next_step];
                let mut found = memory.fetch(step.address | self.process);
                if step.compressed {
                    found |= memory.fetch((step.end() - 1) | self.process);
                }
                incidents.extend((!found.is_empty()).then_some(Incident {
                    is_fetch: true,
                    index: next_step as u8,
                    found,
                    detail: 0,
                }));
                next_step += 1;
            }
        };
        let mut in_flight = usize::from(self.state.lines_in_flight);
        let mut operands = path.operands().iter().zip(words).enumerate().skip(first_operand);
        while let Some((index, (operand, &word))) = operands.next() {
            let step = usize::from(operand.step);
            fetch_through(step + 1, &mut self.memory, &mut self.incidents);
            let address = word | self.process;
            let (found, detail) = match operand.kind {
                OperandKind::Load => self.memory.access(address, false, in_flight),
                OperandKind::Store => self.memory.access(address, true, in_flight),
                OperandKind::Prefetch => (self.memory.prefetch(address), 0),
                OperandKind::Value => {
                    let divisor = operands.next().map_or(0, |(_, (_, &word))| word);
                    let is_signed = self.decoder.divides_signed(&path.block.steps[step]);
                    (Found::empty(), Division::detail(word as u32, divisor as u32, is_signed))
                }
            };
            if found.contains(Found::MISS) {
                in_flight = (in_flight + 1).min(self.timing.fill_queue);
            }
            if !found.is_empty() || detail != 0 {
                self.incidents.push(Incident { is_fetch: false, index: index as u8, found, detail });
            }
        }
        fetch_through(path.step_count, &mut self.memory, &mut self.incidents);
    }

    #[inline(always)]
    fn apply(&mut self, outcome: Outcome) {
        let variant = &mut self.memo.variants[outcome.variant as usize];
        if variant.runs == 0 {
            self.unsettled.push(outcome.variant);
        }
        variant.runs += 1;
        self.books.add_to_context(&variant.tally);
        self.state = outcome.state;
    }

    /// Times a run that the quick looks could not.
    #[inline(never)]
    fn time(&mut self, id: PathId, operands: &[u64], unfinished: Option<Unfinished>, mispredicted: bool) {
        self.incidents.clear();
        if let Some(unfinished) = unfinished {
            self.look_up(id, operands, unfinished);
        }
        match self.memo.recall(Situation::new(id, self.state, mispredicted), &self.incidents) {
            Some(outcome) => self.apply(outcome),
            None => self.simulate(id, mispredicted),
        }
    }

    #[inline(never)]
    fn simulate(&mut self, id: PathId, mispredicted: bool) {
        let mut pipeline = Pipeline::restore(&self.timing, self.memo.summary(self.state));
        if self.memo.is_full(self.memo_limit) {
            self.settle();
            self.memo = Memo::new();
            self.state = self.state_of(pipeline.clone());
        }
        let (path, timed, fixed) = &self.paths[id.index() - 1];
        self.charges.clear();
        timed.simulate((&self.timing, &mut pipeline), path, &self.incidents, mispredicted, &mut self.charges);
        let mut tally = Tally::<WORDS>::default();
        tally.0[..FIXED_WORDS].copy_from_slice(&fixed.0);

        let (situation, after) = (Situation::new(id, self.state, mispredicted), self.state_of(pipeline));
        if self.charges.iter().map(|charge| charge.2).sum::<u64>() <= Tally::<WORDS>::MAX {
            self.charges.iter().for_each(|&(_, lane, count)| tally.add(lane as usize, count));
            let outcome = self.memo.remember((id, situation, &self.incidents), tally, &self.charges, after);
            self.apply(outcome);
        } else {
            // Too many cycles for a tally, which only extreme settings cause.
            self.books.add_to_context(&tally);
            self.books.settle_runs(id, 1, &tally);
            self.charges
                .iter()
                .for_each(|&(instruction, lane, count)| self.books.charge(instruction, lane as usize, count));
            self.state = after;
        }
    }

    fn state_of(&mut self, mut pipeline: Pipeline) -> State {
        self.summary.clear();
        pipeline.summarise(&self.timing, &mut self.summary);
        self.memo.state(&self.summary, pipeline.lines_in_flight())
    }

    /// Hands the variants' counts to the current thread's instructions.
    fn settle(&mut self) {
        for index in self.unsettled.drain(..) {
            let runs = std::mem::take(&mut self.memo.variants[index as usize].runs);
            let variant = &self.memo.variants[index as usize];
            self.books.settle_runs(variant.path, runs, &self.paths[variant.path.index() - 1].2);
            for &(instruction, lane, count) in self.memo.charges(variant) {
                self.books.settle(instruction, lane as usize, runs * count);
            }
        }
    }
}

impl Model for MipsModel {
    fn events(&self) -> Vec<Event> {
        self.core.books.events()
    }

    fn consume(&mut self, chunk: &mut Chunk) {
        chunk.paths.drain(..).for_each(|path| self.prepare(path));
        let mut words = self.read_records(chunk.words());
        for &notice in &chunk.notices {
            if let Notice::Switch(_) = notice {
                self.core.settle();
            }
            self.core.books.notice(notice);
            self.core.process = u64::from(self.core.books.process()) << 32;
            words = self.read_records(&words[1..]);
        }
    }

    fn count(&mut self, event: usize, thread: Option<ThreadId>) -> u64 {
        self.core.settle();
        self.core.books.count(event, thread)
    }

    fn call_sites(&self, thread: ThreadId) -> Vec<InstructionId> {
        self.core.books.call_sites(thread)
    }

    fn finish(mut self: Box<Self>) -> Vec<Scope> {
        self.core.settle();
        let Core { books, paths, decoder, .. } = self.core;
        books.close(|id, add| {
            fixed::count(decoder, &paths[id.index() - 1].0, |instruction, lane| add(instruction, lane as usize))
        })
    }
}
