//! The hardware contexts: which thread each runs, and how execution keeps in step with their timing.
//!
//! A single context streams its records to the model. When several run, each has a queue. The model takes from the
//! queues cycle by cycle and names the one that runs dry, and only that context executes further. So at every stop and
//! every `ll` or `sync` a thread is exactly at the model's present, and the others are a bounded distance ahead of it.

use pwb_counters::ThreadId;
use pwb_counters::trace::{Notice, Policy};

use crate::feed::LONGEST_RUN_AHEAD;
use crate::{Machine, Register};

/// How far a context runs ahead just after it has met the others.
const SHORTEST_RUN_AHEAD: u64 = 16;

#[derive(Clone, Copy, Default)]
pub(crate) struct Context {
    pub thread: Option<ThreadId>,
    /// The instructions that are left of its slice.
    slice: i64,
    /// The thread that last ran on it.
    pub last_thread: Option<ThreadId>,
    /// The thread whose records may still be with the interleaver.
    pub queued: Option<ThreadId>,
    /// Its instructions since any context last had to wait for the timing.
    undisturbed: u64,
}

impl Context {
    pub fn count(&mut self, instructions: i64) {
        self.slice -= instructions;
        self.undisturbed += instructions as u64;
    }
}

impl Machine {
    /// How many threads can run at once.
    pub fn hardware_contexts(&self) -> usize {
        self.contexts.len()
    }

    /// Puts a thread on a hardware context for the next `slice` instructions, or pauses the context.
    pub fn assign(&mut self, context: usize, thread: Option<ThreadId>, slice: u64) {
        self.contexts[context].slice = slice.try_into().unwrap_or(i64::MAX);
        if std::mem::replace(&mut self.contexts[context].thread, thread) != thread {
            let other_cycles = self.idle_cycles().saturating_add(self.open_cycles());
            self.notify(Notice::Assign { context, thread, other_cycles });
        }
    }

    /// The thread that a context has been given.
    pub fn thread_on(&self, context: usize) -> Option<ThreadId> {
        self.contexts[context].thread
    }

    /// What a context has not run of its slice.
    pub fn slice_left(&self, context: usize) -> u64 {
        self.contexts[context].slice.max(0) as u64
    }

    /// Puts a context into one of the policy's four groups.
    pub fn set_group(&mut self, context: usize, group: u8) {
        self.notify(Notice::Group { context, group });
    }

    /// Changes how the core chooses among the contexts.
    pub fn set_policy(&mut self, policy: Policy) {
        self.notify(Notice::Policy(policy));
    }

    /// What has been counted of the event at this index on one context. This waits for the model.
    pub fn context_total(&mut self, event: usize, context: usize) -> u64 {
        self.model().count_on(event, context)
    }

    fn running(&self) -> u32 {
        self.contexts.iter().rev().fold(0, |mask, context| mask << 1 | u32::from(context.thread.is_some()))
    }

    fn is_alone(&self) -> bool {
        let must_interleave = self.options.pacing.always_interleave && self.contexts.len() > 1;
        !self.is_instrumented() || (self.running().count_ones() == 1 && !must_interleave)
    }

    /// Without a model, contexts simply take turns of this many instructions.
    pub(crate) fn turn_unmodelled(&self) -> u64 {
        if self.running().count_ones() > 1 { LONGEST_RUN_AHEAD } else { u64::MAX }
    }

    /// Makes the context that has to execute next the current one, and gives its thread.
    pub(crate) fn choose_context(&mut self) -> ThreadId {
        let running = self.running();
        assert_ne!(running, 0, "a thread has been assigned");
        if !self.is_alone() {
            self.set_interleaved(true);
            self.context = self.feed.interleaver(|interleaver| interleaver.advance(running, running));
        } else {
            let later = running & !1 << self.context;
            self.context = if later == 0 { running } else { later }.trailing_zeros() as usize;
        }
        self.contexts[self.context].thread.expect("the context is running")
    }

    /// Gets ready to add a thread's records to the current context's.
    pub(crate) fn enter_context(&mut self, thread: ThreadId) {
        let (current, is_alone) = (self.context, self.is_alone());
        for index in 0..self.contexts.len() {
            // A thread's records keep their order, and a queue holds those of one thread.
            let Some(queued) = self.contexts[index].queued else { continue };
            if if index == current { is_alone || queued != thread } else { queued == thread } {
                self.hand_queue_over(index);
            }
        }
        self.set_interleaved(!is_alone);
        if self.contexts[current].last_thread.replace(thread) != Some(thread) {
            self.load(thread).set(Register::Link, 0);
            self.inspection.iter_mut().for_each(|inspection| inspection.choices.note_switch(thread));
        }
        self.load(thread);
        if is_alone && self.traced.replace((thread, current)) != Some((thread, current)) {
            self.notify(Notice::Switch { thread, context: current });
        }
    }

    pub(crate) fn set_interleaved(&mut self, interleaved: bool) {
        self.feed.set_interleaved(interleaved, &mut self.translator.new_paths);
        self.traced = self.traced.filter(|_| !interleaved);
    }

    /// A context that waits on a lock must not run far past its release, so the distance grows only with the time since
    /// any context synchronised.
    pub(crate) fn run_ahead_now(&self) -> u64 {
        (self.contexts[self.context].undisturbed / 8).max(SHORTEST_RUN_AHEAD).min(self.run_ahead)
    }

    /// Moves the loaded thread's new records to the current context's queue. `met` if the next must wait for them.
    pub(crate) fn enqueue(&mut self, met: bool) {
        self.contexts[self.context].queued = Some(self.loaded);
        if met {
            self.contexts.iter_mut().for_each(|context| context.undisturbed = 0);
        }
        self.feed.enqueue(self.context, self.loaded, &mut self.translator.new_paths);
    }

    /// Times what is left in a context's queue. Others that run dry meanwhile stand still.
    pub(crate) fn empty_queue(&mut self, context: usize) {
        if !self.feed.interleaver(|interleaver| interleaver.is_empty(context)) {
            let running = self.running() | 1 << context;
            self.set_interleaved(true);
            self.feed.interleaver(|interleaver| interleaver.advance(running, 1 << context));
        }
    }

    fn hand_queue_over(&mut self, context: usize) {
        self.empty_queue(context);
        self.feed.report();
        self.contexts[context].queued = None;
    }

    /// Has the model read all that a thread has executed.
    pub(crate) fn catch_up_with(&mut self, thread: ThreadId) {
        if let Some(context) = self.contexts.iter().position(|context| context.queued == Some(thread)) {
            self.hand_queue_over(context);
        }
    }

    /// The cycles that the model has yet to hear of, because their records are only partly timed, or that it never will.
    pub(crate) fn open_cycles(&mut self) -> u64 {
        self.feed.open_cycles(&self.contexts)
    }

    /// Times everything that has been executed.
    pub(crate) fn catch_up_with_all(&mut self) {
        for context in 0..self.contexts.len() {
            if self.contexts[context].queued.is_some() {
                self.hand_queue_over(context);
            }
        }
    }

    /// The same, and ends each context's last interval.
    pub(crate) fn stop_all_contexts(&mut self) {
        self.catch_up_with_all();
        (0..self.contexts.len()).for_each(|context| self.assign(context, None, 0));
    }
}
