//! Which threads run, and for how long.
//!
//! Threads that can run wait in one queue, and each free hardware context takes the first whose affinity allows it.
//! While some thread waits, those that run take turns: without that a spinlock would never be released. A turn is a
//! number of instructions that the seed chooses, so it can end between any two, and the same seed gives the same run.
//!
//! Most turns are long, since each switch costs the model some microseconds. One in four is short, so that threads
//! that live for only a few thousand instructions meet each other too.
//!
//! Threads that each have a context would interleave alike under every seed. So with a seed other than 0 they have
//! turns too, and pause briefly after each, as for an interrupt. Some seeds stand for [`exploring`] schedules instead.

mod exploring;

use std::collections::BTreeMap;

use pwb_counters::ThreadId;
use pwb_emu::Machine;

use self::exploring::Exploring;
pub use self::exploring::Schedule;
use crate::options::Options;

/// A long turn is from one to three times this.
const LONG_TURN: u64 = 1 << 17;

/// The most instructions that other threads run during a pause.
const LONGEST_PAUSE: u64 = 1 << 12;

/// The most processors that a guest can be shown.
const MOST_CPUS: u32 = u64::BITS;

#[derive(Clone, Copy, Default)]
struct Context {
    thread: Option<ThreadId>,
    /// The instructions that are left of its turn, which starts when another thread has to wait.
    turn: Option<u64>,
    /// The slice that the machine was last given.
    slice: u64,
    /// It stays idle until the machine has run this many instructions.
    pause_end: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    /// Its key in the queue, while it is there.
    ticket: Option<u64>,
    /// Bit `n` allows processor `n`.
    affinity: u64,
    last_context: usize,
}

pub struct Scheduler {
    contexts: Vec<Context>,
    queue: BTreeMap<u64, ThreadId>,
    next_ticket: u64,
    /// By thread.
    entries: Vec<Entry>,
    /// How many processors guests see. Processor `n` is context `n`, modulo the number of contexts.
    cpus: u32,
    fixed_turn: Option<u64>,
    pauses: bool,
    random: blake3::OutputReader,
    exploring: Option<Exploring>,
}

impl Scheduler {
    pub fn new(machine: &Machine, options: &Options) -> Self {
        let contexts = machine.hardware_contexts();
        let schedule = Schedule::of(options.seed);
        let seed = schedule.map_or(options.seed, |schedule| schedule.variant);
        Self {
            contexts: vec![Context::default(); contexts],
            queue: BTreeMap::new(),
            next_ticket: 0,
            entries: Vec::new(),
            cpus: options.cpus.unwrap_or(contexts as u32).clamp(1, MOST_CPUS),
            fixed_turn: options.turn,
            pauses: options.seed != 0,
            random: blake3::Hasher::new().update(b"turns").update(&seed.to_le_bytes()).finalize_xof(),
            exploring: schedule.map(Exploring::new),
        }
    }

    pub fn cpus(&self) -> u32 {
        self.cpus
    }

    pub fn all_cpus(&self) -> u64 {
        u64::MAX >> (MOST_CPUS - self.cpus)
    }

    /// Learns of the newest thread, and queues it.
    pub fn add(&mut self, thread: ThreadId, affinity: u64) {
        self.entries.push(Entry { ticket: None, affinity, last_context: 0 });
        self.admit(thread);
    }

    pub fn affinity(&self, thread: ThreadId) -> u64 {
        self.entries[thread.index()].affinity
    }

    /// `affinity` is a part of [`Self::all_cpus`] that is not empty.
    pub fn set_affinity(&mut self, thread: ThreadId, affinity: u64) {
        self.entries[thread.index()].affinity = affinity;
        if self.context_of(thread).is_some_and(|context| self.cpu_in(context, thread).is_none()) {
            self.end_turn(thread);
        }
    }

    /// The processor that a thread is on, or was on last.
    pub fn cpu_of(&self, thread: ThreadId) -> u32 {
        let entry = self.entries[thread.index()];
        self.cpu_in(entry.last_context, thread).unwrap_or(entry.affinity.trailing_zeros())
    }

    /// The first of a context's processors that a thread may use.
    fn cpu_in(&self, context: usize, thread: ThreadId) -> Option<u32> {
        (context as u32..self.cpus).step_by(self.contexts.len()).find(|cpu| self.affinity(thread) >> cpu & 1 != 0)
    }

    fn context_of(&self, thread: ThreadId) -> Option<usize> {
        self.contexts.iter().position(|context| context.thread == Some(thread))
    }

    pub fn running(&self) -> impl Iterator<Item = ThreadId> {
        self.contexts.iter().filter_map(|context| context.thread)
    }

    /// Lets a thread run, if it does not already.
    pub fn admit(&mut self, thread: ThreadId) {
        if self.entries[thread.index()].ticket.is_none() && self.context_of(thread).is_none() {
            self.next_ticket += 1;
            self.entries[thread.index()].ticket = Some(self.next_ticket);
            self.queue.insert(self.next_ticket, thread);
        }
    }

    /// Keeps a thread from running until it is admitted again.
    pub fn withdraw(&mut self, thread: ThreadId) {
        if let Some(ticket) = self.entries[thread.index()].ticket.take() {
            self.queue.remove(&ticket);
        } else if let Some(context) = self.context_of(thread) {
            self.contexts[context] = Context::default();
        }
    }

    /// Sends a running thread to the back of the queue.
    pub fn end_turn(&mut self, thread: ThreadId) {
        self.withdraw(thread);
        self.admit(thread);
    }

    /// Gives each context its thread, so that the machine stops within about `limit` instructions. Returns false if no
    /// thread can run.
    pub fn dispatch(&mut self, machine: &mut Machine, limit: u64) -> bool {
        if let Some(exploring) = self.exploring {
            return self.dispatch_one(exploring, machine, limit);
        }
        let now = machine.instructions();
        for index in 0..self.contexts.len() {
            let Context { thread: Some(thread), turn: Some(0), .. } = self.contexts[index] else { continue };
            if self.pauses && self.queue.is_empty() {
                let pause_end = now + 1 + self.draw() % LONGEST_PAUSE;
                self.contexts[index] = Context { turn: None, pause_end, ..self.contexts[index] };
            } else {
                self.end_turn(thread);
            }
        }
        while let Some((thread, index)) = self.next_placement() {
            self.withdraw(thread);
            (self.contexts[index].thread, self.entries[thread.index()].last_context) = (Some(thread), index);
        }
        // A pause lasts only while some other thread runs.
        if self.contexts.iter().all(|context| context.thread.is_none() || context.pause_end > now) {
            self.contexts.iter_mut().for_each(|context| context.pause_end = 0);
        }
        let pauses = self.contexts.iter().map(|context| context.pause_end.saturating_sub(now));
        let (limit, running) = (pauses.filter(|&left| left > 0).fold(limit, u64::min), self.running().count() as u64);
        let share = limit.div_ceil(running.max(1)).clamp(1, i64::MAX as u64);
        let takes_turns = !self.queue.is_empty() || (self.pauses && running > 1);
        for index in 0..self.contexts.len() {
            let Context { thread, mut turn, pause_end, .. } = self.contexts[index];
            if thread.is_some() && turn.is_none() {
                turn = self.fixed_turn.or_else(|| takes_turns.then(|| self.draw_turn()));
            }
            let slice = turn.map_or(share, |turn| turn.min(share));
            self.contexts[index] = Context { thread, turn, slice, pause_end };
            machine.assign(index, thread.filter(|_| pause_end <= now), slice);
        }
        running > 0
    }

    /// Takes what the machine has run since [`Self::dispatch`] off the turns.
    pub fn account(&mut self, machine: &Machine) {
        for (index, context) in self.contexts.iter_mut().enumerate() {
            context.turn = context.turn.map(|turn| turn.saturating_sub(context.slice - machine.slice_left(index)));
        }
    }

    /// The first waiting thread that a free context can take.
    fn next_placement(&self) -> Option<(ThreadId, usize)> {
        self.free_contexts().next()?;
        self.queue.values().find_map(|&thread| Some((thread, self.context_for(thread)?)))
    }

    fn free_contexts(&self) -> impl Iterator<Item = usize> {
        (0..self.contexts.len().min(self.cpus as usize)).filter(|&index| self.contexts[index].thread.is_none())
    }

    /// A free context that a thread may use. It goes back to where it last ran if it can.
    fn context_for(&self, thread: ThreadId) -> Option<usize> {
        let last = self.free_contexts().find(|&index| index == self.entries[thread.index()].last_context);
        last.into_iter().chain(self.free_contexts()).find(|&index| self.cpu_in(index, thread).is_some())
    }

    fn draw(&mut self) -> u64 {
        let mut bytes = [0; 8];
        self.random.fill(&mut bytes);
        u64::from_le_bytes(bytes)
    }

    fn draw_turn(&mut self) -> u64 {
        let bits = self.draw();
        let (kind, scale, fraction) = (bits % 4, (bits >> 8) % 16, bits >> 16);
        if kind == 0 { 1 + fraction % (2 << scale) } else { LONG_TURN + fraction % (2 * LONG_TURN) }
    }
}
