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

use pwb_counters::books::Books;
use pwb_counters::call_stack::Link;
use pwb_counters::front::Time;
use pwb_counters::profile::Scope;
use pwb_counters::reader::{Linked, Record, Visitor, read_records, with_host_features};
use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::tally::Tally;
use pwb_counters::trace::{Chunk, Notice, OperandKind, Path, Transfer};
use pwb_counters::{Event, InstructionId, Model, PathId, ThreadId};

use self::lanes::{FIXED_WORDS, HOT_WORDS, WORDS};
use self::memo::{Charge, Incident, Memo, Outcome, Situation, State};
pub use self::memory::LONGEST_QUEUE;
use self::memory::{Code, Found, Memory};
pub use self::pipeline::LONGEST_ISSUE_QUEUE;
use self::pipeline::{Division, Pipeline};
use self::predictor::Predictor;
use self::simulate::TimedPath;
use self::timing::Timing;
use crate::decode::MipsDecoder;

/// All that the loop needs to know of a path.
struct Prepared {
    link: Link,
    code: Code,
    /// Which operands are stores, the first in the lowest bit.
    stores: u32,
    site_address: u32,
    operand_count: u8,
    /// Whether its branch was taken, if it has a condition.
    decision: Option<bool>,
    /// It fetches something, and its operands are a few loads and stores.
    is_plain: bool,
}

impl Linked for Prepared {
    #[inline(always)]
    fn link(&self) -> &Link {
        &self.link
    }
}

/// What the loop changes.
struct Core {
    decoder: MipsDecoder,
    timing: Timing,
    books: Books<WORDS>,
    memory: Memory,
    predictor: Predictor,
    memo: Memo,
    state: State,
    time: Time,
    /// See [`Memory::offset_for`].
    offset: u64,
    /// By [`PathId`].
    paths: Vec<(Path, TimedPath, Tally<FIXED_WORDS>)>,
    /// The variants that have run since the last settlement.
    unsettled: Vec<u32>,
    /// Those of the current record.
    incidents: Vec<Incident>,
    /// How many lines its accesses have brought in.
    new_lines: u8,
    charges: Vec<Charge>,
    summary: Vec<u64>,
}

pub struct MipsModel {
    /// By [`PathId`].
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
            state: State::default(),
            time: Time::default(),
            offset: 0,
            paths: Vec::new(),
            unsettled: Vec::new(),
            incidents: Vec::new(),
            new_lines: 0,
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
            code: self.core.memory.code(link.address, link.return_address().max(link.address + 1) - 1),
            stores: operands
                .iter()
                .rev()
                .fold(0, |bits, operand| bits << 1 | u32::from(operand.kind == OperandKind::Store)),
            site_address: path.block.exit_site.address as u32,
            operand_count: operands.len() as u8,
            decision: path.exit.decisions.first().copied(),
            is_plain: path.step_count > 0
                && operands.len() <= 32
                && operands.iter().all(|operand| is_access(operand.kind)),
            link,
        });
        let mut tally = Tally::default();
        fixed::count(self.core.decoder, &path, |_, lane| tally.add(lane as usize, 1));
        let timed = TimedPath::new(self.core.decoder, &self.core.timing, &path);
        self.core.paths.push((path, timed, tally));
    }

    /// Reads records up to the end or the next notice, and returns the rest.
    fn read_records<'a>(&mut self, words: &'a [u64]) -> &'a [u64] {
        with_host_features(
            #[inline(always)]
            || read_records(words, &self.prepared, &mut self.core),
        )
    }
}

impl Visitor<Prepared, WORDS> for Core {
    #[inline(always)]
    fn books(&mut self) -> &mut Books<WORDS> {
        &mut self.books
    }

    #[inline(always)]
    fn visit(&mut self, path: &Prepared, record: Record) {
        let (id, incidents, mispredicted) = (record.path(), self.look_up(path, record), self.predict(path, record));
        match self.memo.recall_quickly(Situation::new(id, self.state, mispredicted, incidents)) {
            Some(outcome) if incidents == 0 => self.apply::<HOT_WORDS>(outcome),
            Some(outcome) => self.apply::<WORDS>(outcome),
            None => self.recall_or_simulate(id, mispredicted, incidents),
        }
    }
}

impl Core {
    #[inline(always)]
    fn predict(&mut self, path: &Prepared, record: Record) -> bool {
        let mut mispredicted =
            path.decision.is_some_and(|taken| self.predictor.miss_direction(path.site_address, taken));
        let transfer = path.link.transfer;
        if transfer.records_stack_pointer() {
            if transfer == Transfer::Return {
                return self.predictor.miss_return(record.target() as u32);
            }
            mispredicted |=
                transfer.is_indirect() && self.predictor.miss_target(path.site_address, record.target() as u32);
            if transfer.is_call() {
                self.predictor.note_call(path.link.return_address() as u32);
            }
        }
        mispredicted
    }

    /// Takes a record through the TLBs and caches, lists its incidents, and gives their fingerprint.
    #[inline(always)]
    fn look_up(&mut self, path: &Prepared, record: Record) -> u64 {
        let (mut time, offset, mut incidents) = (self.time.tick(), self.offset, 0);
        if !self.memory.translate_code_quickly(&path.code, offset, time) {
            incidents = self.translate_code(path, time);
        }
        if !path.is_plain || !self.memory.fetch_quickly(&path.code, offset, time) {
            return self.look_up_in_order(record, incidents);
        }
        let mut stores = path.stores;
        // SAFETY: the count is the path's.
        for (index, &address) in unsafe { record.operands(path.operand_count.into()) }.iter().enumerate() {
            if !self.memory.access_quickly(address + offset, stores & 1 != 0, time) {
                incidents = self.access(index, address, stores & 1 != 0, time, incidents);
            }
            (stores, time) = (stores >> 1, time.at(1));
        }
        incidents
    }

    #[cold]
    #[inline(never)]
    fn translate_code(&mut self, path: &Prepared, time: Time) -> u64 {
        // A cancelled slot is not fetched.
        if path.link.return_address() == path.link.address {
            return 0;
        }
        let found = self.memory.translate_code(path.link.address + self.offset, time);
        self.note(Incident { is_fetch: true, index: 0, found, detail: 0 }, 0)
    }

    #[cold]
    #[inline(never)]
    fn access(&mut self, index: usize, address: u64, is_store: bool, time: Time, incidents: u64) -> u64 {
        let (found, detail) = self.memory.access(address + self.offset, is_store, self.in_flight(incidents), time);
        self.note(Incident { is_fetch: false, index: index as u8, found, detail }, incidents)
    }

    /// Goes one instruction at a time, since fetches and accesses meet behind the first-level caches.
    #[cold]
    #[inline(never)]
    fn look_up_in_order(&mut self, record: Record, mut incidents: u64) -> u64 {
        let (id, words, mut next) = (record.path(), record.words(), 0);
        for index in 0..self.paths[id.index()].0.step_count {
            let step = self.paths[id.index()].0.block.steps[index];
            let mut found = self.memory.fetch(step.address + self.offset, self.time.tick());
            if step.compressed {
                found |= self.memory.fetch(step.end() - 1 + self.offset, self.time.tick());
            }
            incidents = self.note(Incident { is_fetch: true, index: index as u8, found, detail: 0 }, incidents);
            while let Some(operand) =
                self.paths[id.index()].0.operands().get(next).filter(|o| usize::from(o.step) == index)
            {
                let (kind, at, time) = (operand.kind, next, self.time.tick());
                let (address, in_flight) = (words[at] + self.offset, self.in_flight(incidents));
                let (found, detail) = match kind {
                    OperandKind::Prefetch => (self.memory.prefetch(address, in_flight, time), 0),
                    OperandKind::Value => {
                        next += 1;
                        let is_signed = self.decoder.divides_signed(&step);
                        (Found::empty(), Division::detail(words[at] as u32, words[next] as u32, is_signed))
                    }
                    _ => self.memory.access(address, kind == OperandKind::Store, in_flight, time),
                };
                incidents = self.note(Incident { is_fetch: false, index: at as u8, found, detail }, incidents);
                next += 1;
            }
        }
        incidents
    }

    /// How many of the last lines to be brought in may still be on their way.
    #[inline(always)]
    fn in_flight(&self, incidents: u64) -> usize {
        let new_lines = if incidents == 0 { 0 } else { self.new_lines };
        (usize::from(self.state.lines_in_flight) + usize::from(new_lines)).min(self.timing.fill_queue)
    }

    /// Adds an incident, unless nothing happened, to the list whose fingerprint is `incidents`.
    #[inline(always)]
    fn note(&mut self, incident: Incident, incidents: u64) -> u64 {
        if incident.found.is_empty() && incident.detail == 0 {
            return incidents;
        }
        if incidents == 0 {
            self.incidents.clear();
            self.new_lines = 0;
        }
        self.incidents.push(incident);
        self.new_lines += u8::from(!incident.is_fetch && incident.found.contains(Found::MISS));
        incident.add_to(incidents)
    }

    /// Counts a run, whose tally must lie within the first `USED` words.
    #[inline(always)]
    fn apply<const USED: usize>(&mut self, outcome: Outcome) {
        let variant = &mut self.memo.variants[outcome.variant as usize];
        variant.runs += 1;
        self.books.add_to_context(&variant.tally.first::<USED>());
        self.state = outcome.state;
        if variant.runs == 1 {
            self.note_unsettled(outcome.variant);
        }
    }

    #[cold]
    #[inline(never)]
    fn note_unsettled(&mut self, variant: u32) {
        self.unsettled.push(variant);
    }

    #[cold]
    #[inline(never)]
    fn recall_or_simulate(&mut self, id: PathId, mispredicted: bool, incidents: u64) {
        if let Some(outcome) = self.memo.recall(Situation::new(id, self.state, mispredicted, incidents)) {
            return self.apply::<WORDS>(outcome);
        }
        let mut pipeline = Pipeline::restore(&self.timing, self.memo.summary(self.state));
        if self.memo.is_full() {
            self.settle();
            self.memo = Memo::new();
            self.state = self.state_of(pipeline.clone());
        }
        let (path, timed, fixed) = &self.paths[id.index()];
        let list = if incidents == 0 { &[] } else { &self.incidents[..] };
        self.charges.clear();
        timed.simulate((&self.timing, &mut pipeline), path, list, mispredicted, &mut self.charges);
        let mut tally = Tally::<WORDS>::default();
        tally.0[..FIXED_WORDS].copy_from_slice(&fixed.0);

        let (situation, after) = (Situation::new(id, self.state, mispredicted, incidents), self.state_of(pipeline));
        if self.charges.iter().map(|charge| charge.2).sum::<u64>() <= Tally::<WORDS>::MAX {
            self.charges.iter().for_each(|&(_, lane, count)| tally.add(lane as usize, count));
            let outcome = self.memo.remember(situation, tally, &self.charges, after);
            self.apply::<WORDS>(outcome);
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
            self.books.settle_runs(variant.path, runs, &self.paths[variant.path.index()].2);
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
            self.core.offset = Memory::offset_for(self.core.books.process());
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
            fixed::count(decoder, &paths[id.index()].0, |instruction, lane| add(instruction, lane as usize))
        })
    }
}
