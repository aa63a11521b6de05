//! What an inspector can see and ask for while the run is paused.

use std::rc::Rc;
use std::sync::MutexGuard;

use pwb_counters::profile::Encoding;
use pwb_counters::stamp::{Mark, Request, Stamp};
use pwb_counters::trace::{Notice, Step, records};
use pwb_counters::{Event, Isa, Model, ThreadId};
use pwb_objects::{Catalog, Site};

use super::{BreakpointId, Choices, Frame, Inspected, Mapping, Reason, Target, ThreadInfo, Visit};
use super::{Watchpoint, WatchpointId};
use crate::feed::Feed;
use crate::translate::Translator;
use crate::unicorn::{Engine, Guest, Saved};
use crate::{End, Halt, Protection, Register, Space};

/// A paused run. Nothing here changes a count, except writing to registers or memory.
pub struct Pause<'a> {
    guest: Guest<'a>,
    engine: &'a mut dyn Engine,
    /// None between two runs of the engine.
    visit: Option<Visit>,
    /// Within a block: the thread's registers as they would be outside it, and whether they have been written.
    registers: Option<(Saved, bool)>,
    /// The inspector that is being called.
    pub(super) owner: usize,
}

impl<'a> Pause<'a> {
    pub(super) fn new(guest: Guest<'a>, engine: &'a mut dyn Engine, visit: Option<Visit>) -> Self {
        Self { guest, engine, visit, registers: None, owner: 0 }
    }

    pub(super) fn into_changed_registers(self) -> Option<Saved> {
        self.registers.and_then(|(registers, is_changed)| is_changed.then_some(registers))
    }

    fn machine(&self) -> &Inspected<'a> {
        self.guest.inspected.as_ref().expect("the run has inspectors")
    }

    pub(super) fn choices(&mut self) -> &mut Choices {
        &mut self.guest.inspected().inspection.choices
    }

    fn count(&self, thread: Option<ThreadId>) -> u64 {
        self.machine().count(thread, self.visit.map_or(0, |visit| visit.completed))
    }

    fn step_of(&self, thread: ThreadId) -> Option<Step> {
        let visit = self.visit.filter(|_| thread == self.thread() && !matches!(self.registers, Some((_, true))))?;
        Some(self.guest.translator.block(visit.path).steps[visit.index])
    }

    /// The instruction set.
    pub fn isa(&self) -> Isa {
        self.machine().isa
    }

    /// How the run has ended, at [`Reason::End`] and after it.
    pub fn end(&self) -> Option<&End> {
        self.machine().inspection.end.as_ref()
    }

    /// The thread that the pause is about.
    pub fn thread(&self) -> ThreadId {
        self.machine().thread
    }

    /// The threads that have not ended, in order of creation.
    pub fn threads(&self) -> Vec<ThreadInfo> {
        let threads = self.machine().threads.iter().enumerate().filter(|(_, thread)| !thread.trail.has_ended);
        threads.map(|(index, _)| self.thread_info(ThreadId::new(index))).collect()
    }

    /// How many threads there have been.
    pub fn threads_made(&self) -> usize {
        self.machine().threads.len()
    }

    /// One thread, which may have ended.
    pub fn thread_info(&self, id: ThreadId) -> ThreadInfo {
        let trail = &self.machine().threads[id.index()].trail;
        let context = self.machine().contexts.iter().position(|context| context.thread == Some(id));
        ThreadInfo { id, pid: trail.pid, tid: trail.tid, context, instructions: self.count(Some(id)) }
    }

    /// The instructions that all threads have run.
    pub fn instructions(&self) -> u64 {
        self.count(None)
    }

    /// The address of a thread's next instruction, even if that is a delay slot.
    pub fn address(&mut self, thread: ThreadId) -> u64 {
        self.step_of(thread).map_or_else(|| self.with_registers(thread, |engine| engine.address()), |step| step.address)
    }

    /// Reads a register.
    pub fn register(&mut self, thread: ThreadId, register: Register) -> u64 {
        match register {
            Register::General(_) if thread == self.thread() && self.registers.is_none() => self.engine.get(register),
            _ => self.with_registers(thread, |engine| engine.get(register)),
        }
    }

    /// Writes a register.
    pub fn set_register(&mut self, thread: ThreadId, register: Register, value: u64) {
        self.with_registers(thread, |engine| engine.set(register, value));
        let is_paused_thread = thread == self.thread();
        self.registers.iter_mut().for_each(|(_, is_changed)| *is_changed |= is_paused_thread);
    }

    fn with_registers<T>(&mut self, thread: ThreadId, work: impl FnOnce(&mut dyn Engine) -> T) -> T {
        let saved = match (&mut self.guest.inspected().threads[thread.index()].registers, self.visit) {
            (Some(saved), _) => saved,
            (None, Some(_)) => &mut self.registers.get_or_insert_with(|| (self.engine.save_in_block(), false)).0,
            (None, None) => return work(self.engine),
        };
        self.engine.swap(saved);
        let result = work(self.engine);
        self.engine.swap(saved);
        result
    }

    /// A thread's memory.
    pub fn space(&mut self, thread: ThreadId) -> Space<'_> {
        self.in_space(thread).2
    }

    fn in_space(&mut self, thread: ThreadId) -> (&mut Choices, &mut Translator, Space<'_>) {
        let Guest { memory, translator, inspected, .. } = &mut self.guest;
        let Inspected { inspection, threads, .. } = inspected.as_mut().expect("the run has inspectors");
        (&mut inspection.choices, translator, memory.space(threads[thread.index()].space))
    }

    /// The objects and their functions. [`Catalog::locate`] could change the run's functions, so use its `peek`.
    pub fn catalog(&mut self) -> &mut Catalog {
        &mut self.guest.translator.catalog
    }

    /// The programs and libraries in a thread's memory, the lowest first.
    pub fn objects(&mut self, thread: ThreadId) -> Vec<Mapping> {
        let (choices, translator, mut space) = self.in_space(thread);
        choices.meet_all(translator, &mut space)
    }

    /// The code at an address in a thread's memory.
    pub fn frame_at(&mut self, thread: ThreadId, address: u64) -> Option<Frame> {
        let (_, translator, space) = self.in_space(thread);
        space.region_at(address).filter(|region| region.protection.contains(Protection::EXECUTE))?;
        let (object, offset) = translator.object_at(&space, address);
        let (function, address) = translator.catalog.peek(object, offset);
        Some(Frame { object, address, function })
    }

    /// A thread's next instruction, unless that is not in code, and then the calls that it is inside of.
    pub fn frames(&mut self, thread: ThreadId) -> Vec<Frame> {
        let visit = self.visit.filter(|_| thread == self.thread());
        let open = visit.map(|visit| (self.guest.translator.prefix(visit.path, visit.index + 1).path(), 0));
        let contexts = self.machine().contexts;
        let mut unread = self.guest.feed.untimed(contexts, thread);
        if self.guest.is_interleaved && thread == self.thread() {
            unread.extend(records(self.guest.feed.chunk.words()));
        }
        unread.extend(open);
        let sites = self.with_model(|model| model.call_sites(thread, &unread));
        let translator = &self.guest.translator;
        let callers: Vec<_> = sites.into_iter().map(|site| translator.frame(site)).collect();
        let address = self.address(thread);
        self.frame_at(thread, address).into_iter().chain(callers).collect()
    }

    /// A thread's next instruction in assembly language.
    pub fn disassemble(&mut self, thread: ThreadId) -> String {
        let (address, mut bytes) = (self.address(thread), [0; Encoding::MAX]);
        let compressed = self.isa().is_mips() && self.register(thread, Register::Pc) & 1 != 0;
        // The read may run into an unmapped page after the instruction.
        let _ = self.space(thread).read(address, &mut bytes);
        self.guest.translator.decoder.disassemble(&bytes, address, compressed)
    }

    /// What has been counted, for one thread or for all. While several hardware contexts run, the timing is a little
    /// behind the threads, and so are these counts.
    pub fn counts(&mut self, thread: Option<ThreadId>) -> Vec<(Event, u64)> {
        self.with_model(|model| {
            let events = model.events().into_iter().enumerate();
            events.map(|(index, event)| (event, model.count(index, thread))).collect()
        })
    }

    /// Asks for the cycles before the paused instruction, without waiting for the model. The answer comes under
    /// `ticket` from a later [`Self::take_stamps`], or else in the profile. Not for a fault or the end.
    pub fn stamp(&mut self, ticket: u64) {
        let (Some(visit), idle_cycles) = (self.visit, self.machine().idle_cycles) else { return };
        if self.guest.is_interleaved {
            let chunk = &mut self.guest.feed.chunk;
            return chunk.marks.push(Mark { ticket, word: chunk.len, step: visit.index, idle_cycles });
        }
        let (contexts, unmodelled) = (self.machine().contexts, !self.guest.feed.is_modelled());
        let other_cycles =
            idle_cycles + self.guest.feed.open_cycles(contexts) + visit.completed * u64::from(unmodelled);
        self.up_to_here(|feed, _| feed.chunk.push_notice(Notice::Stamp(Request::Now { ticket, other_cycles })));
    }

    /// The stamps that have been timed since the last call. This waits for the model.
    pub fn take_stamps(&mut self) -> Vec<Stamp> {
        self.with_model(|model| model.take_stamps())
    }

    /// Does some work on a trace that ends right before the paused instruction.
    fn up_to_here<T>(&mut self, work: impl FnOnce(&mut Feed, &mut Translator) -> T) -> T {
        let Guest { feed, translator, inspected, .. } = &mut self.guest;
        let inspection = &mut *inspected.as_mut().expect("the run has inspectors").inspection;
        let Some(open) = &mut inspection.open else { return work(feed, translator) };
        open.lift(&mut feed.chunk, translator, &mut inspection.lifted);
        let result = work(feed, translator);
        open.lower(&mut feed.chunk, &inspection.lifted);
        result
    }

    fn with_model<T>(&mut self, work: impl FnOnce(&mut MutexGuard<Box<dyn Model>>) -> T) -> T {
        let ask = |feed: &mut Feed, translator: &mut Translator| work(&mut feed.drain(&mut translator.new_paths));
        if !self.guest.is_interleaved {
            return self.up_to_here(ask);
        }
        // The records that have not joined a queue must not be timed sooner than they would have been.
        let unqueued = std::mem::take(&mut self.guest.feed.chunk);
        let result = ask(self.guest.feed, self.guest.translator);
        self.guest.feed.chunk = unqueued;
        result
    }

    /// Adds a breakpoint. It does not fire before the paused instruction until that is reached again.
    pub fn add_breakpoint(&mut self, target: Target) -> BreakpointId {
        let (owner, is_place) = (self.owner, matches!(target, Target::Place(_)));
        let (choices, translator, _) = self.in_space(self.thread());
        let id = choices.add_breakpoint(owner, target, &mut translator.catalog);
        if is_place {
            self.threads().into_iter().for_each(|thread| drop(self.objects(thread.id)));
        }
        id
    }

    /// Removes a breakpoint.
    pub fn remove_breakpoint(&mut self, id: BreakpointId) {
        self.choices().remove_breakpoint(id);
    }

    /// What the place of a breakpoint has been found to stand for so far.
    pub fn sites(&self, id: BreakpointId) -> &[Rc<Site>] {
        &self.machine().inspection.choices.breakpoints[id.0].sites
    }

    /// This inspector's breakpoints before the paused instruction, those that it has just added included.
    pub fn breakpoints_here(&self) -> Vec<Reason> {
        let mut reasons = Vec::new();
        if let Some(visit) = self.visit {
            self.guest.find_breakpoints(visit, |owner, reason| reasons.extend((owner == self.owner).then_some(reason)));
        }
        reasons
    }

    /// Watches memory of a thread's process. All code runs several times slower while anything is watched.
    pub fn add_watchpoint(&mut self, thread: ThreadId, watchpoint: Watchpoint) -> WatchpointId {
        let (owner, space) = (self.owner, self.space(thread).id());
        self.choices().add_watchpoint(owner, space, watchpoint)
    }

    /// Removes a watchpoint.
    pub fn remove_watchpoint(&mut self, id: WatchpointId) {
        self.choices().remove_watchpoint(id);
    }

    /// Pauses after so many more instructions of one thread, which need not exist yet, or of all. One step of a thread and
    /// one of all can be pending, and this replaces the one of its kind.
    pub fn step(&mut self, thread: Option<ThreadId>, instructions: u64) {
        let (owner, goal) = (self.owner, self.count(thread).saturating_add(instructions));
        self.choices().owners[owner].steps[usize::from(thread.is_some())] = Some((thread, goal));
    }

    /// Forgets the steps that have not ended.
    pub fn cancel_step(&mut self) {
        let owner = self.owner;
        self.choices().owners[owner].steps = [None; 2];
    }

    /// At [`Reason::Fault`]: the guest does not hear of it, and the thread goes on from its pc.
    pub fn dismiss_fault(&mut self) {
        self.guest.inspected().inspection.is_fault_dismissed = true;
    }

    /// Gives the reason that the run halts with after [`Resume::End`](super::Resume::End).
    pub fn explain_end(&mut self, halt: Halt) {
        self.guest.inspected().inspection.cause = Some(halt);
    }

    /// Says whether [`Reason::Switched`] is wanted.
    pub fn pause_on_switch(&mut self, wanted: bool) {
        let owner = self.owner;
        self.choices().owners[owner].hears_of_switches = wanted;
        self.choices().waiting.retain(|it| wanted || it.owner != owner || it.reason != Reason::Switched);
    }
}
