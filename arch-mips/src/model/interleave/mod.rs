//! Runs several thread contexts in one pipeline, cycle by cycle.
//!
//! Each context has a queue of records that it has already executed. Its next instruction is fetched as soon as the one
//! before has issued, and in each cycle the policy picks among the contexts whose next instruction is ready. If none is,
//! the cycles until the first go to that instruction. A record's hits are looked up when it starts and its misses as
//! they issue, so contexts meet in the caches in the order of the timing. What each record comes to is handed on as a
//! variant, just as for a single context. Stretches in which no context waits take a shortcut (`rotation`).

mod context;
mod rotation;

use pwb_counters::trace::{Chunk, Policy};

use self::context::Context;
use self::rotation::Attempts;
use super::lanes::Lane;
use super::lookup::{Lookup, Prepared};
use super::pipeline::{Pipeline, Thread};
use super::policy::{PolicyManager, Turn, contexts_in};
use super::recorder::{Next, Recorder};
use super::timing::{Timed, Timing, Unit};
use super::units::Units;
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

/// What the loop knows of the contexts, by index. The arrays are as long as a mask needs.
struct Lineup<'a> {
    /// The instructions that are left of each record, the first of them fetched.
    ops: [&'a [Timed]; 16],
    /// That one issues no sooner.
    ready_at: [u64; 16],
    turn: Turn,
}

impl<'a> Lineup<'a> {
    const NEVER: u64 = u64::MAX;

    /// Has a context go on with these instructions, and says whether there are any.
    #[inline(always)]
    fn go_on(
        &mut self,
        (index, context): (usize, &mut Context),
        ops: &'a [Timed],
        shared: &mut Shared,
        units: &mut Units,
    ) -> bool {
        self.ops[index] = ops;
        self.ready_at[index] = ops.first().map_or(
            Self::NEVER,
            #[inline(always)]
            |op| {
                context.fetch(shared, units, op);
                context.pipeline.ready_no_sooner_than(op)
            },
        );
        !ops.is_empty()
    }
}

pub struct Contexts {
    pub contexts: Vec<Context>,
    pub manager: PolicyManager,
    attempts: Attempts,
    /// Only while the contexts are interleaved.
    units: Option<Units>,
    /// The cycle of the pipeline that the cycles which the ledger has been given amount to.
    reported: u64,
}

impl Contexts {
    pub fn new(count: usize, policy: Policy) -> Self {
        Self {
            contexts: (0..count).map(|_| Context::new()).collect(),
            attempts: Attempts::default(),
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
        (self.units, self.attempts) = (Some(units), Attempts::default());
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
        let (units, contexts) = (self.units.as_mut().expect("the contexts are interleaved"), &mut self.contexts[..]);
        let mut lineup = Lineup { ops: [&[]; _], ready_at: [Lineup::NEVER; _], turn: self.manager.turn };
        for index in contexts_in(running) {
            lineup.ops[index] = contexts[index].resume(shared, units);
            contexts[index].rest_at(lineup.ops[index].first());
            match lineup.ops[index].first() {
                Some(op) => lineup.ready_at[index] = contexts[index].pipeline.ready_no_sooner_than(op),
                None if awaited >> index & 1 != 0 => return index,
                None => {}
            }
        }
        let may_rotate = recorder.is_none() && self.manager.policy == Policy::RoundRobin;
        let mut cycle = units.now + 1;
        let dry = loop {
            if cycle >= self.attempts.next && may_rotate && cycle == units.now + 1 {
                let last = rotation::rotate(contexts, &mut lineup, running, shared, units);
                self.attempts.note(cycle, units.now + 1);
                cycle = units.now + 1;
                if let Some(index) = last.filter(|&index| lineup.ops[index].is_empty() && awaited >> index & 1 != 0) {
                    self.attempts = Attempts::default();
                    break index;
                }
            }
            let Lineup { ops, ready_at, turn } = &mut lineup;
            let Some(index) = self.manager.choose(turn, running, |index| ready_at[index] <= cycle) else {
                cycle = contexts_in(running).map(|index| ready_at[index]).fold(Lineup::NEVER, u64::min);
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
                Self::record((contexts, ops), index, shared, (&units_before, units.now - before), recorder);
            }
            let context = &mut contexts[index];
            cycle = units.now + 1;
            let rest = if !rest.is_empty() {
                rest
            } else if context.has_marks() {
                context.go_past_marks(shared, op, units.now)
            } else {
                context.finish_record(shared, context.path(shared));
                context.start_record(shared).map_or(&[][..], |path| &path.timed.ops)
            };
            if !lineup.go_on((index, context), rest, shared, units) && awaited >> index & 1 != 0 {
                break index;
            }
        };
        contexts_in(running).for_each(|index| contexts[index].rest_at(lineup.ops[index].first()));
        self.manager.turn = lineup.turn;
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
