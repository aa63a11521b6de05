//! A shortcut for contexts that simply take turns. It changes no count.
//!
//! While each of *n* contexts is ready whenever its turn comes, it issues every *n* cycles, which is long enough to hide
//! the usual latencies. When a record starts, the cycle in which it ends is then known. So this goes from the end of one
//! record to the next, in the order of those cycles, until one is about to start that might have to wait.
//!
//! All that a record then leaves for the next is how far the fetch unit is ahead, its [`Pace`], and that is remembered.
//! The contexts' pipelines catch up at the end.

use super::context::Context;
use super::{Lineup, MOST_CONTEXTS, Shared};
use crate::model::lookup::Prepared;
use crate::model::memo::{Fingerprint, Outcome, Situation, State};
use crate::model::pipeline::{Pace, Resolution, Thread};
use crate::model::policy::contexts_in;
use crate::model::timing::Timing;
use crate::model::units::Units;
use crate::model::variants::Run;

/// Says when to try again, since a rotation that is short costs more than it saves.
#[derive(Default)]
pub struct Attempts {
    /// A cycle.
    pub next: u64,
    pause: u64,
}

impl Attempts {
    const WORTHWHILE: u64 = 32;
    const LONGEST_PAUSE: u64 = 256;

    /// Notes the cycles that one has covered.
    pub fn note(&mut self, start: u64, end: u64) {
        self.pause = if end - start >= Self::WORTHWHILE { 4 } else { (2 * self.pause + 4).min(Self::LONGEST_PAUSE) };
        self.next = end + self.pause;
    }
}

/// A whole record that a pipeline has yet to see: its path, the pace before it, and whether its branch was mispredicted.
type Lap<'a> = (&'a Prepared, State, bool);

/// One of the contexts that take turns.
struct Member<'a, 'c> {
    context: &'c mut Context,
    index: usize,
    path: &'a Prepared,
    /// That of the record after, if it has one.
    next: Option<&'a Prepared>,
    /// When the last instruction of its last record issued, or one period before its next if it has finished none.
    since: u64,
    /// Once it has finished a record.
    pace: Option<State>,
    /// Once it has finished another.
    lap: Option<Lap<'a>>,
}

/// Issues for as long as the contexts take turns, if they do from the next cycle on. Gives the one that issued last.
#[inline(always)]
pub fn rotate<'a>(
    contexts: &mut [Context],
    lineup: &mut Lineup<'a>,
    running: u32,
    shared: &mut Shared<'a>,
    units: &mut Units,
) -> Option<usize> {
    let busy = contexts_in(running).filter(|&index| !lineup.ops[index].is_empty()).fold(0, |set, it| set | 1 << it);
    let period = u64::from(u32::count_ones(busy));
    // By index: when its record ends, above four bits for the index.
    let mut ends = [u64::MAX; 16];
    for (index, next) in lineup.turn.order(busy).zip(units.now + 1..) {
        let context = &contexts[index];
        let is_on_time = lineup.ready_at[index] <= next && context.path(shared).timed.least_period <= period;
        if !is_on_time || !context.is_plain || context.has_marks() || !context.pipeline.has_all_by(next) {
            return None;
        }
        ends[index] = (next + (lineup.ops[index].len() as u64 - 1) * period) << 4 | index as u64;
    }
    // By index: how much later the record after ends. Knowing that in advance lets the host find the next end meanwhile.
    let (mut members, mut laps) = ([const { None }; MOST_CONTEXTS], [0; 16]);
    let lap_of = |path: Option<&Prepared>| path.map_or(0, |path| path.timed.ops.len() as u64 * (period << 4));
    for (index, context) in contexts.iter_mut().enumerate().filter(|(index, _)| busy >> index & 1 != 0) {
        let (path, since) = (context.path(shared), (ends[index] >> 4) - lineup.ops[index].len() as u64 * period);
        let next = context.next_path(shared);
        laps[index] = lap_of(next);
        members[index] = Some(Member { context, index, path, next, since, pace: None, lap: None });
    }
    let (last, now) = loop {
        let least = |ends: &[u64]| ends.iter().copied().fold(u64::MAX, u64::min);
        let first = if busy < 1 << 4 {
            least(&[ends[0].min(ends[1]), ends[2].min(ends[3])])
        } else {
            least(&ends[..MOST_CONTEXTS])
        };
        let (index, now) = (first as usize % 16, first >> 4);
        ends[index] += laps[index];
        let member = members[index].as_mut().expect("only members have an end");
        let pace = match member.pace {
            Some(pace) => member.finish_lap(pace, shared),
            None => member.finish_first((now, period), lineup, shared),
        };
        (member.pace, member.since) = (Some(pace), now);
        if pace == State::INTERLEAVED || !member.start_lap(period, shared) {
            break (index, now);
        }
        laps[index] = lap_of(member.next);
    };
    units.now = now;
    members.iter_mut().flatten().for_each(|member| member.catch_up((now, period), lineup, shared, units));
    lineup.turn.pass(last);
    Some(last)
}

impl<'a> Member<'a, '_> {
    /// Takes what was left of a record through the pipeline, and gives the pace after it.
    #[cold]
    #[inline(never)]
    fn finish_first(&mut self, end: (u64, u64), lineup: &Lineup, shared: &mut Shared) -> State {
        self.context.pipeline.issue_in_turns(shared.timing, lineup.ops[self.index], end);
        self.context.finish_record(shared, self.path);
        State::of_pace(self.context.pipeline.pace(end))
    }

    /// Starts the next record if nothing in it can have to wait, and says whether it has.
    #[inline(always)]
    fn start_lap(&mut self, period: u64, shared: &mut Shared<'a>) -> bool {
        let Some(path) = self.next else { return false };
        (self.path, self.next) = (path, self.context.next_path(shared));
        self.path.timed.least_period <= period && self.context.hits_quickly(shared, self.path)
    }

    #[inline(always)]
    fn finish_lap(&mut self, pace: State, shared: &mut Shared) -> State {
        let run = self.context.predict(shared, self.path);
        let situation = Situation::new(self.path.key, pace, run.2, Fingerprint::default());
        let known = shared.variants.memo.recall_quickly(situation);
        let outcome = known.unwrap_or_else(|| recall_or_time(situation, run, pace, shared));
        self.context.retire(outcome.variant);
        self.lap = Some((self.path, pace, run.2));
        outcome.state
    }

    /// Brings its pipeline and its place in the lineup up to the present.
    #[inline(always)]
    fn catch_up(
        &mut self,
        (now, period): (u64, u64),
        lineup: &mut Lineup<'a>,
        shared: &mut Shared<'a>,
        units: &mut Units,
    ) {
        if let Some(lap) = self.lap {
            time_lap(&mut self.context.pipeline, shared.timing, lap, self.since);
        }
        if self.pace.is_some() {
            let path = if self.since == now { self.context.start_record(shared) } else { Some(self.path) };
            lineup.go_on((self.index, self.context), path.map_or(&[], |path| &path.timed.ops), shared, units);
        }
        let (issued, rest) = lineup.ops[self.index].split_at(((now - self.since) as u32 / period as u32) as usize);
        if !issued.is_empty() {
            let end = (self.since + issued.len() as u64 * period, period);
            self.context.pipeline.issue_in_turns(shared.timing, issued, end);
            lineup.go_on((self.index, self.context), rest, shared, units);
        }
    }
}

#[cold]
#[inline(never)]
fn recall_or_time(situation: Situation, run: Run, pace: State, shared: &mut Shared) -> Outcome {
    shared.variants.memo.recall(situation).unwrap_or_else(|| {
        const END: u64 = 1 << 16;
        let after = time_lap(&mut Thread::new(0, 0), shared.timing, (run.1, pace, run.2), END);
        let variant = shared.variants.interleaved(run, Fingerprint::default(), &[]);
        shared.variants.memo.remember(situation, Outcome { variant, state: State::of_pace(after) })
    })
}

/// Takes a record that ends in cycle `end` through a pipeline, and gives the pace after it.
fn time_lap(thread: &mut Thread, timing: &Timing, (path, pace, mispredicted): Lap, end: u64) -> Option<Pace> {
    let (pace, ops) = (pace.pace(), &path.timed.ops);
    let period = u64::from(pace.period);
    thread.resume_at(pace, end - ops.len() as u64 * period);
    thread.fetch_hit(timing, &ops[0]);
    thread.issue_in_turns(timing, ops, (end, period));
    path.timed.branch.into_iter().for_each(|branch| thread.resolve(timing, Resolution { mispredicted, ..branch }));
    thread.pace((end, period))
}
