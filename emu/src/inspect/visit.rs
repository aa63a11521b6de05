//! Decides, before an instruction that has a call, whether the run pauses there.

use pwb_counters::trace::{Header, Transfer};
use pwb_counters::{Isa, PathId, ThreadId};
use pwb_objects::{SiteKind, markers};

use super::open_record::OpenRecord;
use super::{Arrival, Extent, Inspection, Pause, Reason, Resume, Target};
use crate::contexts::Context;
use crate::machine::Thread;
use crate::unicorn::{Engine, Guest, Saved};

/// The rest of the machine, for a run that has inspectors. The counts are those at the engine's start.
pub(crate) struct Inspected<'a> {
    pub inspection: &'a mut Inspection,
    pub threads: &'a mut [Thread],
    pub contexts: &'a [Context],
    /// The one whose registers are in the engine.
    pub thread: ThreadId,
    pub instructions: u64,
    pub idle_cycles: u64,
    pub isa: Isa,
}

/// An instruction of the open record that is about to run.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub path: PathId,
    pub index: usize,
    /// How many have run since the engine's start.
    pub completed: u64,
    /// How the thread came to the block.
    pub arrival: Arrival,
}

/// What the engine has to do after a visit.
pub(crate) enum Verdict {
    RunOn,
    /// Come back after this block, to prepare for the next.
    ComeBack,
    /// Leave the block now, and go on with these registers if any are given.
    Leave(Option<Saved>),
}

impl Inspected<'_> {
    /// The instructions that a thread, or all, had run at the engine's start, plus `completed` if they belong to it.
    pub(super) fn count(&self, thread: Option<ThreadId>, completed: u64) -> u64 {
        let before =
            thread.map_or(self.instructions, |id| self.threads.get(id.index()).map_or(0, |it| it.trail.instructions));
        before + if thread.is_none_or(|id| id == self.thread) { completed } else { 0 }
    }

    /// How many more instructions the thread may run without a call before each.
    pub fn until_pause(&self, completed: u64) -> u64 {
        let choices = &self.inspection.choices;
        let is_here = |thread: Option<ThreadId>| thread.is_none_or(|id| id == self.thread);
        let steps = choices.owners.iter().flat_map(|owner| owner.steps).flatten().filter(|step| is_here(step.0));
        let waiting = choices.waiting.iter().filter(|waiting| is_here(waiting.thread)).map(|_| 0);
        let left = steps.map(|(thread, goal)| goal.saturating_sub(self.count(thread, completed)));
        left.chain(waiting).min().unwrap_or(u64::MAX)
    }

    /// Takes the reasons that are due whatever the instruction is, each with its inspector.
    fn take_due(&mut self, completed: u64, reasons: &mut Vec<(usize, Reason)>) {
        let thread = self.thread;
        let due = self.inspection.choices.waiting.extract_if(.., |it| it.thread.is_none_or(|id| id == thread));
        reasons.extend(due.map(|waiting| (waiting.owner, waiting.reason)));
        for (owner, kind) in (0..self.inspection.choices.owners.len()).flat_map(|owner| [(owner, 0), (owner, 1)]) {
            let Some((counted, goal)) = self.inspection.choices.owners[owner].steps[kind] else { continue };
            if counted.is_none_or(|id| id == thread) && self.count(counted, completed) >= goal {
                self.inspection.choices.owners[owner].steps[kind] = None;
                reasons.push((owner, Reason::Stepped));
            }
        }
    }
}

impl<'a> Guest<'a> {
    pub(super) fn inspected(&mut self) -> &mut Inspected<'a> {
        self.inspected.as_mut().expect("the run has inspectors")
    }

    /// Called before an instruction, with the chunk's length at the open record.
    pub fn visit(&mut self, engine: &mut dyn Engine, visit: Visit) -> Verdict {
        let offset = self.feed.chunk.len;
        let split = self.finish_visit(true).map_or(0, |open| open.split);
        let address = self.translator.block(visit.path).steps[visit.index].address;
        let inspected = self.inspected();
        inspected.inspection.open = Some(OpenRecord { offset, index: visit.index, split });

        let mut reasons = std::mem::take(&mut inspected.inspection.reasons);
        inspected.take_due(visit.completed, &mut reasons);
        let here = Some((inspected.count(Some(inspected.thread), visit.completed), address));
        let trail = &mut inspected.threads[inspected.thread.index()].trail;
        if std::mem::replace(&mut trail.last_visit, here) != here {
            self.find_breakpoints(visit, |owner, reason| reasons.push((owner, reason)));
        }
        let changed = if reasons.is_empty() { None } else { self.pause(engine, Some(visit), &mut reasons) };
        let outdates_code = self.memory.frames.stale.iter().any(|stale| stale.is_code());
        let inspection = &mut *self.inspected().inspection;
        inspection.reasons = reasons;
        match changed.is_some() || outdates_code || inspection.is_abandoned {
            true => Verdict::Leave(changed),
            false if inspection.choices.needs_engine() => Verdict::ComeBack,
            false => Verdict::RunOn,
        }
    }

    /// Deals with what has run since the last visit, and gives its record if that is still open. Unless `has_open`,
    /// what lies beyond the chunk's length is no record.
    pub fn finish_visit(&mut self, has_open: bool) -> Option<OpenRecord> {
        let Inspected { inspection, thread, .. } = self.inspected.as_mut()?;
        let (open, chunk) = (inspection.open.take()?, &mut self.feed.chunk);
        let is_closed = open.offset < chunk.len;
        if inspection.choices.is_watching() && (is_closed || has_open) {
            open.accesses(chunk, self.translator, |access| inspection.choices.note_access(*thread, self.space, access));
        }
        if is_closed {
            open.close(chunk, self.translator);
        }
        Some(open).filter(|_| !is_closed)
    }

    /// Lists the breakpoints before an instruction, each with its inspector.
    pub(super) fn find_breakpoints(&self, visit: Visit, mut found: impl FnMut(usize, Reason)) {
        let Some(Inspected { inspection, .. }) = &self.inspected else { return };
        let (choices, block) = (&inspection.choices, self.translator.block(visit.path));
        let (is_entered, transfer) = match visit.arrival {
            _ if visit.index > 0 => (false, Some(Transfer::Next)),
            Arrival::Fresh => (true, None),
            Arrival::Resumed => (false, None),
            Arrival::By(path) => {
                let path = self.translator.path(path);
                (path.exit.transfer.is_call() || path.block.function != block.function, Some(path.exit.transfer))
            }
        };
        let keys =
            Extent::of(block, self.translator).keys(block, visit.index, self.translator.ends_with_call(visit.path));
        for (id, site) in keys.filter_map(|key| choices.index.get(&key)).flatten() {
            let breakpoint = &choices.breakpoints[id.0];
            let fires = match (&breakpoint.target, site.as_ref().map(|site| &site.kind)) {
                (Target::AnyEntry, _) | (_, Some(SiteKind::Entry)) => is_entered,
                // MIPS16 code returns through any register.
                (Target::ReturnTo(_), _) => matches!(transfer, Some(Transfer::Return | Transfer::IndirectJump)),
                (_, Some(SiteKind::Marker(it))) if it.provider == markers::BEGIN => transfer == Some(Transfer::Next),
                _ => true,
            };
            if fires {
                found(breakpoint.owner, Reason::Breakpoint(*id, site.clone()));
            }
        }
    }

    /// Tells every inspector of something that has happened outside the engine.
    pub(super) fn announce(&mut self, engine: &mut dyn Engine, reason: &Reason) {
        let owners = 0..self.inspected().inspection.inspectors.len();
        self.pause(engine, None, &mut owners.map(|owner| (owner, reason.clone())).collect());
    }

    /// Calls the inspectors that have reasons, and takes those. Gives the thread's registers if they were changed.
    pub(super) fn pause(
        &mut self,
        engine: &mut dyn Engine,
        visit: Option<Visit>,
        reasons: &mut Vec<(usize, Reason)>,
    ) -> Option<Saved> {
        let inspection = &mut *self.inspected().inspection;
        let (mut inspectors, mut own) =
            (std::mem::take(&mut inspection.inspectors), std::mem::take(&mut inspection.own_reasons));
        let mut pause = Pause::new(self.reborrow(), engine, visit);
        let mut is_abandoned = false;
        for (owner, inspector) in inspectors.iter_mut().enumerate() {
            own.extend(reasons.extract_if(.., |reason| reason.0 == owner).map(|reason| reason.1));
            pause.owner = owner;
            own.retain(|reason| !pause.follow_resolver(reason));
            is_abandoned |= !own.is_empty() && inspector.paused(&mut pause, &own) == Resume::End;
            own.clear();
        }
        let changed = pause.into_changed_registers();
        let inspection = &mut *self.inspected().inspection;
        (inspection.inspectors, inspection.own_reasons) = (inspectors, own);
        inspection.is_abandoned |= is_abandoned;
        changed
    }

    fn reborrow(&mut self) -> Guest<'_> {
        let inspected =
            self.inspected.as_mut().map(|it| Inspected { inspection: it.inspection, threads: it.threads, ..*it });
        Guest { memory: self.memory, translator: self.translator, feed: self.feed, inspected, ..*self }
    }
}

/// Translated code keeps an arrival in one word, which is the header of the last record if there is one.
impl Arrival {
    const FRESH: u64 = 0;
    const RESUMED: u64 = u64::MAX;

    pub fn to_word(self) -> u64 {
        match self {
            Self::Fresh => Self::FRESH,
            Self::Resumed => Self::RESUMED,
            Self::By(path) => Header::new(path, 1).0,
        }
    }

    pub fn from_word(word: u64) -> Self {
        match word {
            Self::FRESH => Self::Fresh,
            Self::RESUMED => Self::Resumed,
            header => Self::By(Header(header).path()),
        }
    }
}
