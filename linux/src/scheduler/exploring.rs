//! The schedules that `pwb explore` tries. Each is described in full by its seed, so any run can repeat it.
//!
//! One thread runs at a time, and the next is drawn at random. Turns are short, and may also end when a thread starts or
//! wakes another. That finds races in code that runs often. For code that runs once, a schedule can name a moment at
//! which the running thread is *held*: it then waits while the others get as far as they can without it.

use pwb_counters::ThreadId;
use pwb_emu::Machine;
use pwb_emu::x86::Update;

use super::{Context, Scheduler};

/// The seeds of fifteen digits that start with a 9. No counter, clock or 32-bit hash gives one by accident.
const FIRST_SEED: u64 = 900_000_000_000_000;
const MOMENTS: u64 = 10_000_000_000;

/// The longest turn of a variant is at first one of so many powers of two, from 32 on.
const SCALES: u64 = 13;
/// Turns get twice as long after this many, since a switch costs as much as a thousand instructions.
const TURNS_PER_SCALE: u64 = 256;

/// One schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// Chooses the turns; less than [`Self::VARIANTS`].
    pub variant: u64,
    /// The count of instructions at which to hold the running thread, or 0. Until then it is the same schedule as any
    /// other of its variant.
    pub moment: u64,
}

impl Schedule {
    /// How many variants there are.
    pub const VARIANTS: u64 = 10_000;

    /// The seed that stands for it, unless its moment is too late for one.
    pub fn seed(self) -> Option<u64> {
        (self.moment < MOMENTS).then(|| FIRST_SEED + self.variant * MOMENTS + self.moment)
    }

    /// The schedule that a seed stands for, unless it is an ordinary one.
    pub fn of(seed: u64) -> Option<Self> {
        let rest = seed.checked_sub(FIRST_SEED).filter(|rest| rest / MOMENTS < Self::VARIANTS)?;
        Some(Self { variant: rest / MOMENTS, moment: rest % MOMENTS })
    }
}

#[derive(Clone, Copy)]
pub struct Exploring {
    schedule: Schedule,
    turns: u64,
    /// The newest ticket at the last dispatch.
    last_ticket: u64,
    /// With the count of instructions at which it is let go even if others can run, since they may be spinning.
    held: Option<(ThreadId, u64)>,
    /// What that thread has loaded, if it is held in the middle of an instruction.
    update: Option<Update>,
}

impl Exploring {
    pub fn new(schedule: Schedule) -> Self {
        Self { schedule, turns: 0, last_ticket: 0, held: None, update: None }
    }
}

/// The thread that gets most turns. With equal chances, threads would come to any place in much the same order each time.
fn favourite(threads: &[ThreadId], variant: u64) -> Option<ThreadId> {
    let rank = |thread: &ThreadId| *blake3::hash(&(variant << 32 | u64::from(thread.0)).to_le_bytes()).as_bytes();
    match variant % 4 {
        0 => None,
        1 => threads.iter().copied().min(),
        2 => threads.iter().copied().max(),
        _ => threads.iter().copied().min_by_key(rank),
    }
}

impl Scheduler {
    /// Stands in for [`Self::dispatch`].
    pub(super) fn dispatch_one(&mut self, mut state: Exploring, machine: &mut Machine, limit: u64) -> bool {
        let now = machine.instructions();
        state.held.take_if(|(_, until)| now >= *until);
        let has_news = state.last_ticket != self.next_ticket;
        if let Some((index, thread)) = self.only_running()
            && (self.contexts[index].turn == Some(0) || (has_news && self.draw().is_multiple_of(2)))
        {
            self.end_turn(thread);
        }
        self.place_one(&mut state);
        if let Some((_, thread)) = self.only_running().filter(|_| (1..=now).contains(&state.schedule.moment)) {
            // The others may have as far to go as this one has come.
            (state.held, state.schedule.moment) = (Some((thread, 5 * now + (1 << 20))), 0);
            state.update = machine.start_update(thread);
            self.end_turn(thread);
            self.place_one(&mut state);
        }
        let running = self.only_running();
        if let Some((index, thread)) = running {
            if let Some(update) = state.update.take_if(|update| update.thread == thread) {
                machine.resume_update(update);
            }
            if self.contexts[index].turn.is_none() && !self.queue.is_empty() {
                let scale = (state.schedule.variant * 5 % SCALES + state.turns / TURNS_PER_SCALE).min(SCALES - 1);
                self.contexts[index].turn = Some(1 + self.draw() % (32 << scale));
                state.turns += 1;
            }
            let until_moment = state.schedule.moment.checked_sub(now).filter(|&left| left > 0);
            let bounds = [self.contexts[index].turn, until_moment].into_iter().flatten();
            self.contexts[index].slice = bounds.fold(limit, u64::min).clamp(1, i64::MAX as u64);
        }
        for (index, context) in self.contexts.iter().enumerate() {
            machine.assign(index, context.thread, context.slice);
        }
        self.exploring = Some(Exploring { last_ticket: self.next_ticket, ..state });
        running.is_some()
    }

    fn only_running(&self) -> Option<(usize, ThreadId)> {
        self.contexts.iter().enumerate().find_map(|(index, context)| Some((index, context.thread?)))
    }

    /// Gives a context to any waiting thread, unless one runs.
    fn place_one(&mut self, state: &mut Exploring) {
        if self.only_running().is_some() || self.queue.is_empty() {
            return;
        }
        let held = state.held.map(|(thread, _)| thread);
        let free: Vec<_> = self.queue.values().copied().filter(|&thread| Some(thread) != held).collect();
        let (bits, variant) = (self.draw(), state.schedule.variant);
        let thread = match (bits / 16).checked_rem(free.len() as u64) {
            Some(index) => {
                favourite(&free, variant).filter(|_| !bits.is_multiple_of(16)).unwrap_or(free[index as usize])
            }
            None => state.held.take().expect("the queue holds only that thread").0,
        };
        let index = self.context_for(thread).expect("every context is free");
        self.withdraw(thread);
        self.contexts[index] = Context { thread: Some(thread), ..Context::default() };
        self.entries[thread.index()].last_context = index;
    }
}
