//! Runs several thread contexts in one pipeline, cycle by cycle.
//!
//! Each context has a queue of records that it has already executed. Its next instruction is fetched as soon as the one
//! before has issued, and in each cycle the policy picks among the contexts whose next instruction is ready. If none is,
//! the cycles until the first go to that instruction. Caches are looked up at issue, so contexts meet in them in the
//! order of the timing. What each record comes to is handed on as a variant, just as for a single context.

use pwb_counters::trace::{Header, OperandKind, Policy};
use pwb_counters::{PathId, ThreadId};

use super::lanes::Lane;
use super::ledger::Charge;
use super::lookup::{Fingerprint, Lookup, Prepared};
use super::memory::Found;
use super::pipeline::{Pipeline, Thread};
use super::policy::PolicyManager;
use super::timed_path::{count_misses, misprediction_lane};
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
    /// The next instruction of that record, and its next operand.
    step: usize,
    operand: usize,
    /// That instruction, once it has been fetched.
    next: Option<Timed>,
    /// The end of the line that the last fetch of the record looked up.
    fetched_to: u64,
    /// What the record has come to so far, besides a cycle for each instruction.
    charges: Vec<Charge>,
    fingerprint: Fingerprint,
    pipeline: Thread,
}

impl Context {
    pub fn is_empty(&self) -> bool {
        self.record == self.words.len()
    }

    pub fn push(&mut self, words: &[u64]) {
        self.words.extend_from_slice(words);
    }

    /// The records that are done.
    pub fn done(&self) -> &[u64] {
        &self.words[..self.record]
    }

    pub fn forget_done(&mut self) {
        self.words.drain(..std::mem::take(&mut self.record));
    }

    /// The cycles of the record that is not done.
    pub fn open_cycles(&self) -> u64 {
        self.step as u64 + self.charges.iter().filter(|charge| charge.1.is_cause()).map(|charge| charge.2).sum::<u64>()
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

    /// Fetches the next instruction, and says when it has its inputs. There is none if the queue is empty.
    #[inline(always)]
    fn fetch(&mut self, shared: &mut Shared, units: &mut Units) -> Option<u64> {
        let path = loop {
            if self.is_empty() {
                self.next = None;
                return None;
            }
            let path = self.path(shared);
            if self.step < path.timed.ops.len() {
                break path;
            }
            self.finish_record(shared, path);
        };
        let (op, mut found) = (&path.timed.ops[self.step], Found::empty());
        if self.step == 0 || op.end > self.fetched_to as u32 {
            let step = &path.path.block.steps[self.step];
            shared.lookup.offset = self.offset;
            found = shared.lookup.fetch(step, self.step == 0, &mut self.fetched_to);
            count_misses(shared.timing, None, found, &mut |lane, count| {
                Self::charge(&mut self.charges, &mut self.fingerprint, (step.id, lane, count));
            });
        }
        self.pipeline.fetch(shared.timing, units, op, found);
        self.next = Some(*op);
        Some(self.pipeline.ready_at(op))
    }

    #[inline(always)]
    fn finish_record(&mut self, shared: &mut Shared, path: &Prepared) {
        let header = Header(self.words[self.record]);
        let words = &mut self.words[self.record..][..header.words()];
        if let Some(mut branch) = path.timed.branch {
            branch.mispredicted = shared.lookup.mispredicts(path, || words[words.len() - 2]);
            if branch.mispredicted {
                let charge = (path.path.block.exit_site.id, misprediction_lane(&path.path), 1);
                Self::charge(&mut self.charges, &mut self.fingerprint, charge);
            }
            self.pipeline.resolve(shared.timing, branch);
        }
        let variant = shared.variants.interleaved(header.path(), &path.path, self.fingerprint, &self.charges);
        words[0] = Header::new(PathId(variant), header.words()).0;
        (self.record, self.step, self.operand) = (self.record + header.words(), 0, 0);
        self.charges.clear();
        self.fingerprint = Fingerprint::NONE;
    }

    /// Issues `op`, the instruction that has been fetched. `at_once` if it is ready for the next cycle.
    #[inline(always)]
    fn issue(&mut self, shared: &mut Shared, units: &mut Units, op: &Timed, at_once: bool) {
        let is_plain = match op.operands {
            0 => true,
            1 if op.access != OperandKind::Prefetch => {
                let address = self.words[self.record + 1 + self.operand] + self.offset;
                shared.lookup.access_quickly(address, op.access == OperandKind::Store)
            }
            _ => false,
        };
        if is_plain && at_once && op.unit == Unit::None {
            self.pipeline.issue_at_once(shared.timing, units, op);
        } else {
            self.issue_slowly(shared, units, op, is_plain);
        }
        self.operand += usize::from(op.operands);
        self.step += 1;
    }

    #[inline(never)]
    fn issue_slowly(&mut self, shared: &mut Shared, units: &mut Units, op: &Timed, is_plain: bool) {
        let path = &self.path(shared).path;
        let step = &path.block.steps[self.step];
        let mut charge = |lane, count| Self::charge(&mut self.charges, &mut self.fingerprint, (step.id, lane, count));
        let mut findings = [Finding { kind: OperandKind::Load, found: Found::empty(), detail: 0 }; 16];
        let mut count = 0;
        if !is_plain {
            shared.lookup.offset = self.offset;
            let words = &self.words[self.record + 1 + self.operand..][..op.operands.into()];
            shared.lookup.find_each(step, (op.access, words), units.lines_in_flight(units.now), |_, finding| {
                count_misses(shared.timing, Some(finding.kind), finding.found, &mut charge);
                (findings[count], count) = (finding, count + 1);
            });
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
}

impl Contexts {
    pub fn new(count: usize, policy: Policy) -> Self {
        let context = |_| Context {
            owner: ThreadId(0),
            offset: 0,
            words: Vec::new(),
            record: 0,
            step: 0,
            operand: 0,
            next: None,
            fetched_to: 0,
            charges: Vec::new(),
            fingerprint: Fingerprint::NONE,
            pipeline: Thread::new(0, 0),
        };
        Self { contexts: (0..count).map(context).collect(), manager: PolicyManager::new(policy), units: None }
    }

    pub fn are_interleaved(&self) -> bool {
        self.units.is_some()
    }

    /// Takes over from the timing of the single context `running`.
    pub fn take_over(&mut self, running: usize, Pipeline { thread, units }: Pipeline) {
        for context in &mut self.contexts {
            (context.pipeline, context.next) = (Thread::new(units.now, 0), None);
        }
        self.contexts[running].pipeline = thread;
        self.units = Some(units);
    }

    /// Hands back to the timing of the single context `running`.
    pub fn hand_back(&mut self, running: usize) -> Option<Pipeline> {
        Some(Pipeline::alone(&self.contexts[running].pipeline, &self.units.take()?))
    }

    /// Issues from the contexts in `running` until one of those in `awaited` has nothing left, and gives that one.
    #[inline(always)]
    pub fn advance(&mut self, shared: &mut Shared, running: u32, awaited: u32) -> usize {
        const NEVER: u64 = u64::MAX;
        let units = self.units.as_mut().expect("the contexts are interleaved");
        let mut ready_at = [NEVER; MOST_CONTEXTS];
        for (index, context) in self.contexts.iter_mut().enumerate().filter(|(index, _)| running >> index & 1 != 0) {
            let ready = context.next.map(|op| context.pipeline.ready_at(&op)).or_else(|| context.fetch(shared, units));
            match ready {
                None if awaited >> index & 1 != 0 => return index,
                _ => ready_at[index] = ready.unwrap_or(NEVER),
            }
        }
        let ready_at = &mut ready_at[..(u32::BITS - running.leading_zeros()) as usize];
        let mut cycle = units.now + 1;
        loop {
            let ready = ready_at.iter().rev().fold(0, |ready, &at| ready << 1 | u32::from(at <= cycle));
            if ready == 0 {
                cycle = ready_at.iter().copied().fold(NEVER, u64::min);
                continue;
            }
            let index = self.manager.choose(ready);
            let context = &mut self.contexts[index];
            let Some(op) = context.next else { unreachable!("a context that is ready has an instruction") };
            if op.unit != Unit::None && units.free_at(op.unit).0 > cycle {
                ready_at[index] = units.free_at(op.unit).0;
                continue;
            }
            context.issue(shared, units, &op, cycle == units.now + 1);
            cycle = units.now + 1;
            match context.fetch(shared, units) {
                None if awaited >> index & 1 != 0 => return index,
                ready => ready_at[index] = ready.unwrap_or(NEVER),
            }
        }
    }
}
