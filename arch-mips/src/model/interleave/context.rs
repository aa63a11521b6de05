//! One thread context: its queue of records, and how far the first has got.

use std::collections::VecDeque;

use pwb_counters::stamp::{Mark, Request, Stamp};
use pwb_counters::trace::{Chunk, Header, Notice};
use pwb_counters::{PathId, ThreadId};

use super::Shared;
use crate::model::lanes::Lane;
use crate::model::ledger::{Charge, cycles_of};
use crate::model::lookup::Prepared;
use crate::model::memo::Fingerprint;
use crate::model::memory::Found;
use crate::model::pipeline::{Resolution, Thread};
use crate::model::timed_path::count_misses;
use crate::model::timing::Timed;
use crate::model::units::{Finding, Units};
use crate::model::variants::Run;

pub struct Context {
    /// Whose records are in `words`.
    pub owner: ThreadId,
    /// See [`Memory::offset_for`](crate::model::memory::Memory::offset_for).
    pub offset: u64,
    /// Records that have been timed and rewritten, then from `record` on those that have not.
    words: Vec<u64>,
    record: usize,
    /// The next instruction of that record. This and the next field rest while the loop runs.
    pub step: usize,
    /// That instruction has been fetched.
    pub has_fetched: bool,
    /// The record's fetches and accesses have all been found to be plain hits.
    pub is_plain: bool,
    /// If not, the end of the line that its last fetch looked up.
    fetched_to: u64,
    /// What the record has come to so far, besides a cycle for each instruction.
    pub charges: Vec<Charge>,
    fingerprint: Fingerprint,
    pub pipeline: Thread,
    /// Where stamps are wanted.
    marks: VecDeque<Mark>,
    /// The stamps that have not been reported, each with its record. Their cycles are the pipeline's own plus the idle.
    stamps: Vec<(usize, Stamp)>,
}

impl Context {
    pub fn new() -> Self {
        Self {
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
        }
    }

    #[inline(always)]
    pub fn has_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.record == self.words.len()
    }

    pub fn push(&mut self, chunk: &Chunk) {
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
    pub fn report(&mut self, index: usize, chunk: &mut Chunk, mut clock: impl FnMut(u64) -> u64) {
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
        step as u64 + cycles_of(&self.charges)
    }

    /// Makes the stamps that are due once `step` instructions of the record have issued.
    pub fn pass_marks(&mut self, step: usize, now: u64) {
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
    pub fn go_past_marks<'a>(&mut self, shared: &mut Shared<'a>, last: &Timed, now: u64) -> &'a [Timed] {
        let (path, step) = (self.path(shared), usize::from(last.step) + 1);
        self.pass_marks(step, now);
        let mut ops = &path.timed.ops[step..];
        if ops.is_empty() {
            self.finish_record(shared, path);
            ops = self.start_record(shared).map_or(&[], |path| &path.timed.ops);
            self.pass_marks(0, now);
        }
        self.up_to_mark(ops)
    }

    #[inline(always)]
    pub fn path<'a>(&self, shared: &Shared<'a>) -> &'a Prepared {
        &shared.paths[Header(self.words[self.record]).path().index()]
    }

    /// That of the record after, if there is one.
    #[inline(always)]
    pub fn next_path<'a>(&self, shared: &Shared<'a>) -> Option<&'a Prepared> {
        let next = self.words.get(self.record + Header(self.words[self.record]).words())?;
        shared.paths.get(Header(*next).path().index())
    }

    #[inline(always)]
    fn charge(charges: &mut Vec<Charge>, fingerprint: &mut Fingerprint, charge: Charge) {
        *fingerprint = fingerprint.with_charge(charge);
        charges.push(charge);
    }

    /// Starts the next record that has any instructions, and gives its path. None if the queue is empty.
    #[inline(always)]
    pub fn start_record<'a>(&mut self, shared: &mut Shared<'a>) -> Option<&'a Prepared> {
        while !self.is_empty() {
            let path = self.path(shared);
            if !path.timed.ops.is_empty() {
                self.is_plain = self.hits_quickly(shared, path);
                return Some(path);
            }
            self.finish_record(shared, path);
        }
        None
    }

    /// Gives the instructions that are left of the record, with the first fetched.
    pub fn resume<'a>(&mut self, shared: &mut Shared<'a>, units: &mut Units) -> &'a [Timed] {
        let is_open = self.has_fetched || self.step > 0;
        let path = if is_open { Some(self.path(shared)) } else { self.start_record(shared) };
        let ops = path.map_or(&[][..], |path| &path.timed.ops[self.step..]);
        if let Some(op) = ops.first().filter(|_| !self.has_fetched) {
            self.fetch(shared, units, op);
        }
        self.pass_marks(self.step, units.now);
        self.up_to_mark(ops)
    }

    /// Notes which instruction has been fetched, if any.
    pub fn rest_at(&mut self, op: Option<&Timed>) {
        (self.step, self.has_fetched) = op.map_or((0, false), |op| (op.step.into(), true));
    }

    #[inline(always)]
    pub fn fetch(&mut self, shared: &mut Shared, units: &mut Units, op: &Timed) {
        if self.is_plain {
            self.pipeline.fetch_hit(shared.timing, op);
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

    /// Takes the record through the TLBs and caches for as long as it finds plain hits, and says whether all were.
    #[inline(always)]
    pub fn hits_quickly(&self, shared: &mut Shared, path: &Prepared) -> bool {
        shared.lookup.hits_quickly(path, &self.words[self.record..], self.offset)
    }

    #[inline(always)]
    pub fn finish_record(&mut self, shared: &mut Shared, path: &Prepared) {
        let run @ (.., mispredicted) = self.predict(shared, path);
        if let Some(branch) = path.timed.branch {
            self.pipeline.resolve(shared.timing, Resolution { mispredicted, ..branch });
        }
        self.retire(shared.variants.interleaved(run, self.fingerprint, &self.charges));
        self.charges.clear();
        self.fingerprint = Fingerprint::default();
    }

    /// Takes the record's branch through the predictors.
    #[inline(always)]
    pub fn predict<'a>(&self, shared: &mut Shared, path: &'a Prepared) -> Run<'a> {
        let header = Header(self.words[self.record]);
        (header.path(), path, shared.lookup.mispredicts(path, || self.words[self.record + header.words() - 2]))
    }

    /// Writes the record's variant over its path, and moves on to the next.
    #[inline(always)]
    pub fn retire(&mut self, variant: u32) {
        let header = &mut self.words[self.record];
        let words = Header(*header).words();
        *header = Header::new(PathId(variant), words).0;
        self.record += words;
    }

    #[inline(never)]
    pub fn issue_slowly(&mut self, shared: &mut Shared, units: &mut Units, op: &Timed) {
        let step = &self.path(shared).path.block.steps[usize::from(op.step)];
        let mut charge = |lane, count| Self::charge(&mut self.charges, &mut self.fingerprint, (step.id, lane, count));
        let mut findings = [Finding { kind: op.access, found: Found::empty(), detail: 0 }; 16];
        let mut count = usize::from(op.operands);
        if !self.is_plain && count > 0 {
            let (words, mut in_flight) = (&self.words[self.record + 1..], units.lines_in_flight(units.now).into());
            count = 0;
            for nth in op.operands() {
                let time = shared.lookup.tick();
                let Some(finding) = shared.lookup.find(op, (words, nth), self.offset, in_flight, time) else { break };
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
