//! Runs several thread contexts in one pipeline, cycle by cycle.
//!
//! Each context has a queue of records that it has already executed. Its next instruction is fetched as soon as the one
//! before has issued, and in each cycle the policy picks among the contexts whose next instruction is ready. If none is,
//! the cycles until the first go to that instruction. A record's hits are looked up when it starts and its misses as
//! they issue, so contexts meet in the caches in the order of the timing. What each record comes to is handed on as a variant, just as for a single context.

use std::collections::VecDeque;

use pwb_counters::stamp::{Mark, Request, Stamp};
use pwb_counters::trace::{Chunk, Header, Notice, Policy};
use pwb_counters::{PathId, ThreadId};

use super::lanes::Lane;
use super::ledger::Charge;
use super::lookup::{Lookup, Prepared};
use super::memo::Fingerprint;
use super::memory::Found;
use super::pipeline::{Pipeline, Resolution, Thread};
use super::policy::{PolicyManager, contexts_in};
use super::recorder::{Next, Recorder};
use super::timed_path::count_misses;
use super::timing::{Timed, Timing, Unit};
use super::units::{Finding, Units};
use super::variants::Variants;

/// The most thread contexts that a core can have.
pub const MOST_CONTEXTS: usize = 9;

/// What the interleaving shares with the timing of a single context.
pub struct Shared<'a> {
    pub timing: &'a Timing,
    pub paths: &'a [Prepared],
    pub lookup: &'a mut Lookup,
    pub variants: &'a mut Variants,
}

pub struct Context {
    /// Whose records are in `words`.
    pub owner: ThreadId,
    /// See [`Memory::offset_for`](super::memory::Memory::offset_for).
    pub offset: u64,
    /// Records that have been timed and rewritten, then from `record` on those that have not.
    words: Vec<u64>,
    record: usize,
    /// The next instruction of that record. This and the next field rest while [`Contexts::advance`] runs.
    step: usize,
    /// That instruction has been fetched.
    has_fetched: bool,
    /// The record's fetches and accesses have all been found to be plain hits.
    is_plain: bool,
    /// If not, the end of the line that its last fetch looked up.
    fetched_to: u64,
    /// What the record has come to so far, besides a cycle for each instruction.
    charges: Vec<Charge>,
    fingerprint: Fingerprint,
    pipeline: Thread,
    /// Where stamps are wanted.
    marks: VecDeque<Mark>,
    /// The stamps that have not been reported, each with its record. Their cycles are the pipeline's own plus the idle.
    stamps: Vec<(usize, Stamp)>,
}

impl Context {
    pub fn is_empty(&self) -> bool {
        self.record == self.words.len()
    }

    fn push(&mut self, chunk: &Chunk) {
        self.marks.extend(chunk.marks.iter().map(|&mark| Mark { word: self.words.len() + mark.word, ..mark }));
        self.words.extend_from_slice(chunk.words());
    }

    /// The records that are not done.
    pub fn untimed(&self) -> &[u64] {
        &self.words[self.record..]
    }

    /// The most words that [`Self::report`] writes.
    pub fn unreported_words(&self) -> usize {
        1 + self.record + self.stamps.len()
    }

    /// Moves the records that are done to a chunk, with the stamps among them. `clock` gives the run's cycles for the
    /// pipeline's.
    fn report(&mut self, index: usize, chunk: &mut Chunk, mut clock: impl FnMut(u64) -> u64) {
        if self.record == 0 && self.stamps.is_empty() {
            return;
        }
        chunk.push_notice(Notice::Switch { thread: self.owner, context: index });
        let mut reported = 0;
        for (record, stamp) in self.stamps.drain(..) {
            chunk.push_records(&self.words[std::mem::replace(&mut reported, record)..record]);
            chunk.push_notice(Notice::Stamp(Request::Timed(Stamp { cycles: clock(stamp.cycles), ..stamp })));
        }
        chunk.push_records(&self.words[reported..self.record]);
        self.marks.iter_mut().for_each(|mark| mark.word -= self.record);
        self.words.drain(..std::mem::take(&mut self.record));
    }

    /// The cycles of the record that is not done.
    pub fn open_cycles(&self) -> u64 {
        self.cycles_before(self.step)
    }

    fn cycles_before(&self, step: usize) -> u64 {
        step as u64 + self.charges.iter().filter(|charge| charge.1.is_cause()).map(|charge| charge.2).sum::<u64>()
    }

    /// Makes the stamps that are due once `step` instructions of the record have issued.
    fn pass_marks(&mut self, step: usize, now: u64) {
        while let Some(&mark) = self.marks.front().filter(|mark| (mark.word, mark.step) <= (self.record, step)) {
            let (cycles, thread_cycles) = (now.wrapping_add(mark.idle_cycles), self.cycles_before(step));
            self.stamps.push((self.record, Stamp { ticket: mark.ticket, cycles, thread_cycles }));
            self.marks.pop_front();
        }
    }

    /// Cuts the rest of the record's instructions short at the next mark, which spares the loop a look at each.
    #[inline(always)]
    fn up_to_mark<'a>(&self, ops: &'a [Timed]) -> &'a [Timed] {
        match self.marks.front().filter(|mark| mark.word == self.record) {
            Some(mark) => &ops[..ops.partition_point(|op| usize::from(op.step) < mark.step)],
            None => ops,
        }
    }

    /// Gives the instructions that follow `last`, which ends either its record or the stretch before a mark.
    #[cold]
    fn go_past_marks<'a>(&mut self, shared: &mut Shared<'a>, last: &Timed, now: u64) -> &'a [Timed] {
        let (path, step) = (self.path(shared), usize::from(last.step) + 1);
        self.pass_marks(step, now);
        let mut ops = &path.timed.ops[step..];
        if ops.is_empty() {
            self.finish_record(shared, path);
            ops = self.start_record(shared);
            self.pass_marks(0, now);
        }
        self.up_to_mark(ops)
    }

    #[inline(always)]
    fn path<'a>(&self, shared: &Shared<'a>) -> &'a Prepared {
        &shared.paths[Header(self.words[self.record]).path().index()]
    }

    #[inline(always)]
    fn charge(charges: &mut Vec<Charge>, fingerprint: &mut Fingerprint, charge: Charge) {
        *fingerprint = fingerprint.with(u64::from(charge.0.0) << 32 | (charge.1 as u64) << 24 | charge.2);
        charges.push(charge);
    }

    /// Starts the next record that has any instructions, and gives them. None if the queue is empty.
    #[inline(always)]
    fn start_record<'a>(&mut self, shared: &mut Shared<'a>) -> &'a [Timed] {
        while !self.is_empty() {
            let path = self.path(shared);
            if !path.timed.ops.is_empty() {
                self.is_plain = shared.lookup.hits_quickly(path, &self.words[self.record + 1..], self.offset);
                return &path.timed.ops;
            }
            self.finish_record(shared, path);
        }
        &[]
    }

    /// Gives the instructions that are left of the record, with the first fetched.
    fn resume<'a>(&mut self, shared: &mut Shared<'a>, units: &mut Units) -> &'a [Timed] {
        let is_open = self.has_fetched || self.step > 0;
        let ops = if is_open { &self.path(shared).timed.ops[self.step..] } else { self.start_record(shared) };
        if let Some(op) = ops.first().filter(|_| !self.has_fetched) {
            self.fetch(shared, units, op);
        }
        self.pass_marks(self.step, units.now);
        self.up_to_mark(ops)
    }

    /// Notes which instruction has been fetched, if any.
    fn rest_at(&mut self, op: Option<&Timed>) {
        (self.step, self.has_fetched) = op.map_or((0, false), |op| (op.step.into(), true));
    }

    #[inline(always)]
    fn fetch(&mut self, shared: &mut Shared, units: &mut Units, op: &Timed) {
        if self.is_plain {
            self.pipeline.fetch(shared.timing, units, op, Found::empty());
        } else {
            self.fetch_slowly(shared, units, op);
        }
    }

    #[inline(never)]
    fn fetch_slowly(&mut self, shared: &mut Shared, units: &mut Units, op: &Timed) {
        let step = &self.path(shared).path.block.steps[usize::from(op.step)];
        let mut found = Found::empty();
        if op.step == 0 {
            (found, self.fetched_to) = (shared.lookup.translate_first(step, self.offset), 0);
        }
        found |= shared.lookup.fetch(step, self.offset, &mut self.fetched_to);
        count_misses(shared.timing, None, found, &mut |lane, count| {
            Self::charge(&mut self.charges, &mut self.fingerprint, (step.id, lane, count));
        });
        self.pipeline.fetch(shared.timing, units, op, found);
    }

    #[inline(always)]
    fn finish_record(&mut self, shared: &mut Shared, path: &Prepared) {
        let header = Header(self.words[self.record]);
        let words = &mut self.words[self.record..][..header.words()];
        let mut mispredicted = false;
        if let Some(branch) = path.timed.branch {
            mispredicted = shared.lookup.mispredicts(path, || words[words.len() - 2]);
            self.pipeline.resolve(shared.timing, Resolution { mispredicted, ..branch });
        }
        let run = (header.path(), path, mispredicted);
        let variant = shared.variants.interleaved(run, self.fingerprint, &self.charges);
        words[0] = Header::new(PathId(variant), header.words()).0;
        self.record += header.words();
        self.charges.clear();
        self.fingerprint = Fingerprint::default();
    }

    #[inline(never)]
    fn issue_slowly(&mut self, shared: &mut Shared, units: &mut Units, op: &Timed) {
        let step = &self.path(shared).path.block.steps[usize::from(op.step)];
        let mut charge = |lane, count| Self::charge(&mut self.charges, &mut self.fingerprint, (step.id, lane, count));
        let mut findings = [Finding { kind: op.access, found: Found::empty(), detail: 0 }; 16];
        let mut count = usize::from(op.operands);
        if !self.is_plain && count > 0 {
            let (words, mut in_flight) = (&self.words[self.record + 1..], units.lines_in_flight(units.now).into());
            count = 0;
            for nth in op.operands() {
                let Some(finding) = shared.lookup.find(op, (words, nth), self.offset, in_flight) else { break };
                in_flight = shared.lookup.with_more_lines(in_flight, finding.found.contains(Found::MISS).into());
                count_misses(shared.timing, Some(finding.kind), finding.found, &mut charge);
                (findings[count], count) = (finding, count + 1);
            }
        }
        // One cycle of issue is in every variant already.
        let mut issue_cycles = 0;
        self.pipeline.issue(shared.timing, units, op, &findings[..count], |lane, cycles| match lane {
            Lane::Issue => issue_cycles += cycles,
            _ => charge(lane, cycles),
        });
        if issue_cycles > 1 {
            charge(Lane::Issue, issue_cycles - 1);
        }
    }
}

pub struct Contexts {
    pub contexts: Vec<Context>,
    pub manager: PolicyManager,
    /// Only while the contexts are interleaved.
    units: Option<Units>,
    /// The cycle of the pipeline that the cycles which the ledger has been given amount to.
    reported: u64,
}

impl Contexts {
    pub fn new(count: usize, policy: Policy) -> Self {
        let context = |_| Context {
            owner: ThreadId(0),
            offset: 0,
            words: Vec::new(),
            record: 0,
            step: 0,
            has_fetched: false,
            is_plain: false,
            fetched_to: 0,
            charges: Vec::new(),
            fingerprint: Fingerprint::default(),
            pipeline: Thread::new(0, 0),
            marks: VecDeque::new(),
            stamps: Vec::new(),
        };
        Self {
            contexts: (0..count).map(context).collect(),
            manager: PolicyManager::new(policy),
            units: None,
            reported: 0,
        }
    }

    /// Adds a chunk's records and marks to a context's queue.
    pub fn push(&mut self, index: usize, chunk: &Chunk) {
        let context = &mut self.contexts[index];
        context.push(chunk);
        context.pass_marks(context.step, self.units.as_ref().map_or(0, |units| units.now));
    }

    /// The cycles of the records that are only partly timed.
    pub fn open_cycles(&self) -> u64 {
        self.contexts.iter().map(Context::open_cycles).sum()
    }

    /// Moves all that has been timed to a chunk. `cycles` gives those that the ledger has been given.
    pub fn report(&mut self, chunk: &mut Chunk, cycles: &mut dyn FnMut() -> u64) {
        let mut given = None;
        let mut clock =
            |now: u64| now.wrapping_sub(self.reported).wrapping_add(*given.get_or_insert_with(&mut *cycles));
        self.contexts.iter_mut().enumerate().for_each(|(index, context)| context.report(index, chunk, &mut clock));
        self.note_all_reported();
    }

    fn note_all_reported(&mut self) {
        self.reported = self.units.as_ref().map_or(0, |units| units.now).wrapping_sub(self.open_cycles());
    }

    pub fn are_interleaved(&self) -> bool {
        self.units.is_some()
    }

    /// Takes over from the timing of the single context `running`.
    pub fn take_over(&mut self, running: usize, Pipeline { thread, units }: Pipeline) {
        for context in &mut self.contexts {
            (context.pipeline, context.has_fetched) = (Thread::new(units.now, 0), false);
        }
        self.contexts[running].pipeline = thread;
        self.units = Some(units);
        self.note_all_reported();
    }

    /// Hands back to the timing of the single context `running`.
    pub fn hand_back(&mut self, running: usize) -> Option<Pipeline> {
        Some(Pipeline::alone(&self.contexts[running].pipeline, &self.units.take()?))
    }

    /// Issues from the contexts in `running` until one of those in `awaited` has nothing left, and gives that one.
    #[inline(always)]
    pub fn advance(
        &mut self,
        shared: &mut Shared,
        running: u32,
        awaited: u32,
        mut recorder: Option<&mut Recorder>,
    ) -> usize {
        const NEVER: u64 = u64::MAX;
        let (units, contexts) = (self.units.as_mut().expect("the contexts are interleaved"), &mut self.contexts[..]);
        let (mut ready_at, mut ops) = ([NEVER; 16], [&[][..]; 16]);
        for index in contexts_in(running) {
            ops[index] = contexts[index].resume(shared, units);
            contexts[index].rest_at(ops[index].first());
            match ops[index].first() {
                Some(op) => ready_at[index] = contexts[index].pipeline.ready_no_sooner_than(op),
                None if awaited >> index & 1 != 0 => return index,
                None => {}
            }
        }
        let (mut cycle, mut turn) = (units.now + 1, self.manager.turn);
        let dry = loop {
            let Some(index) = self.manager.choose(&mut turn, running, |index| ready_at[index] <= cycle) else {
                cycle = contexts_in(running).map(|index| ready_at[index]).fold(NEVER, u64::min);
                continue;
            };
            let context = &mut contexts[index];
            let [op, rest @ ..] = ops[index] else { unreachable!("a context that is ready has an instruction") };
            let (before, mut units_before) = (units.now, None);
            if op.is_simple && cycle == units.now + 1 && (context.is_plain || op.operands == 0) {
                context.pipeline.issue_at_once(shared.timing, units, op);
            } else {
                ready_at[index] = context.pipeline.ready_at(units, op);
                if ready_at[index] > cycle {
                    continue;
                }
                if recorder.is_some() && op.unit != Unit::None {
                    units_before = Some(units.clone());
                }
                context.issue_slowly(shared, units, op);
            }
            if let Some(recorder) = recorder.as_deref_mut()
                && !recorder.skips(units.now - before)
            {
                let mut units_before = units_before.unwrap_or_else(|| units.clone());
                units_before.now = before;
                Self::record((contexts, &ops), index, shared, (&units_before, units.now - before), recorder);
            }
            let context = &mut contexts[index];
            cycle = units.now + 1;
            ops[index] = rest;
            if rest.is_empty() && context.marks.is_empty() {
                context.finish_record(shared, context.path(shared));
                ops[index] = context.start_record(shared);
            } else if rest.is_empty() {
                ops[index] = context.go_past_marks(shared, op, units.now);
            }
            match ops[index].first() {
                Some(op) => {
                    context.fetch(shared, units, op);
                    ready_at[index] = context.pipeline.ready_no_sooner_than(op);
                }
                None if awaited >> index & 1 != 0 => break index,
                None => ready_at[index] = NEVER,
            }
        };
        contexts_in(running).for_each(|index| contexts[index].rest_at(ops[index].first()));
        self.manager.turn = turn;
        dry
    }

    /// Tells the recorder of the cycles in which context `issuer` has issued the first of its `ops`.
    #[cold]
    #[inline(never)]
    fn record(
        (contexts, ops): (&[Context], &[&[Timed]]),
        issuer: usize,
        shared: &Shared,
        (units_before, cycles): (&Units, u64),
        recorder: &mut Recorder,
    ) {
        let active =
            || contexts.iter().zip(ops).enumerate().filter_map(|(index, (it, ops))| Some((index, it, ops.first()?)));
        active().for_each(|(_, context, _)| recorder.meet(&context.path(shared).path));
        if recorder.is_before_window(cycles) {
            return;
        }
        let next = |index: usize| {
            let (context, step) = (&contexts[index], usize::from(ops[index][0].step));
            Next { context: index, thread: context.owner, instruction: context.path(shared).path.block.steps[step].id }
        };
        let issued = next(issuer);
        let charges = contexts[issuer].charges.iter().copied().filter(|charge| charge.0 == issued.instruction);
        let charges = charges.chain([(issued.instruction, Lane::Issue, 1)]);
        let issuing = charges.clone().filter(|charge| charge.1 == Lane::Issue).map(|charge| charge.2).sum();
        for (index, context, op) in active().filter(|it| it.0 != issuer) {
            let mut waits = Vec::new();
            context
                .pipeline
                .wait_until_ready(shared.timing, units_before, op, |lane, cycles| waits.push((lane, cycles)));
            recorder.pass_over(next(index), &waits, cycles, issuing);
        }
        recorder.issue(issued, charges, 0);
        recorder.stop_if_past(0);
    }
}
