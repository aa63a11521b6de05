//! Records a window of the run cycle by cycle. It only looks on, so no count depends on it.
//!
//! The cycles that are charged are copied from the model's own charges. What the other contexts wait for meanwhile is
//! asked of the pipeline, which tells it as it would if each were the next to issue.
//!
//! Cycles in here are *busy* ones: those that the pipeline has timed. A span gets the run's cycles when it is kept.

use std::ops::Range;

use pwb_counters::pipeline::{HELD, READY, Span, Start, Window};
use pwb_counters::trace::{Notice, Path};
use pwb_counters::{InstructionId, ThreadId};

use super::interleave::MOST_CONTEXTS;
use super::lanes::Lane;
use super::ledger::Charge;

const NEVER: u64 = u64::MAX;

/// An instruction that is the next of its context.
#[derive(Clone, Copy)]
pub struct Next {
    pub context: usize,
    pub thread: ThreadId,
    pub instruction: InstructionId,
}

#[derive(Clone, Copy)]
struct Execution {
    of: Next,
    sequence: u32,
}

/// What is known of one context.
#[derive(Clone, Copy, Default)]
struct Track {
    /// It has been seen to wait, and has not issued.
    waiting: Option<Execution>,
    /// The last two to have issued, the newer first. One of them is the branch if the other is its delay slot.
    issued: [Option<Execution>; 2],
    /// The index of its last span.
    last_span: Option<usize>,
}

pub struct Recorder {
    request: Window,
    /// It starts at [`NEVER`] until its function is entered.
    window: Range<u64>,
    /// The cycles that have passed.
    now: u64,
    /// Nothing needs a closer look unless it takes the clock beyond this.
    wakes_at: u64,
    is_done: bool,
    /// From each of these cycles on, the run's are ahead by so many.
    gaps: Vec<(u64, u64)>,
    /// By thread: the guest's ids of the process and the thread.
    tasks: Vec<(u32, u32)>,
    /// Whose records are in the single stream, and on which context.
    running: (usize, ThreadId),
    tracks: [Track; MOST_CONTEXTS],
    executions: u32,
    spans: Vec<Span>,
}

impl Recorder {
    pub fn new(request: Window) -> Self {
        let mut recorder = Self {
            request,
            window: NEVER..NEVER,
            now: 0,
            wakes_at: NEVER,
            is_done: false,
            gaps: vec![(0, 0)],
            tasks: Vec::new(),
            running: (0, ThreadId(0)),
            tracks: Default::default(),
            executions: 0,
            spans: Vec::new(),
        };
        recorder.aim(0);
        recorder
    }

    /// Places a window that is given in the run's cycles, unless it has begun. `untimed` of those have not been busy.
    fn aim(&mut self, untimed: u64) {
        if let Start::Cycle(cycle) = self.request.start
            && self.now <= self.window.start
        {
            self.open_at(cycle.saturating_sub(untimed).max(self.now));
        }
    }

    fn open_at(&mut self, start: u64) {
        (self.window, self.wakes_at) = (start..start.saturating_add(self.request.cycles), start);
    }

    pub fn notice(&mut self, notice: &Notice) {
        match *notice {
            Notice::Spawn { pid, tid, .. } => self.tasks.push((pid, tid)),
            Notice::Switch { thread, context } => self.running = (context, thread),
            Notice::Untimed(cycles) if !self.is_done => {
                if self.now <= self.window.start {
                    self.gaps.clear();
                }
                self.gaps.push((self.now, cycles));
                self.aim(cycles);
            }
            _ => {}
        }
    }

    /// A path is new just before it first runs, so the function is looked for only from then on.
    pub fn expect(&mut self, paths: &[Path]) {
        if self.window.start == NEVER && paths.iter().any(|path| path.block.opens_window) {
            self.wakes_at = 0;
        }
    }

    /// Notes that a path is about to be timed.
    pub fn meet(&mut self, path: &Path) {
        if let Start::Entry { skip, .. } = self.request.start
            && self.window.start == NEVER
            && path.block.opens_window
        {
            self.open_at(self.now.saturating_add(skip).min(NEVER - 1));
        }
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Lets some cycles pass if they need no closer look, and says whether it has.
    #[inline(always)]
    pub fn skips(&mut self, cycles: u64) -> bool {
        self.pass_if_within(cycles, self.wakes_at)
    }

    /// The same after [`Self::meet`].
    pub fn is_before_window(&mut self, cycles: u64) -> bool {
        self.pass_if_within(cycles, self.window.start)
    }

    #[inline(always)]
    fn pass_if_within(&mut self, cycles: u64, limit: u64) -> bool {
        let is_within = self.now + cycles <= limit;
        self.now += if is_within { cycles } else { 0 };
        is_within
    }

    /// An instruction of the single stream.
    pub fn alone(&self, instruction: InstructionId) -> Next {
        Next { context: self.running.0, thread: self.running.1, instruction }
    }

    /// Another context's instruction waits through the coming cycles, which [`Self::issue`] then lets pass. `waits` are
    /// its own, in order, and `issuing` of the cycles, at their end, go to the instruction that issues.
    pub fn pass_over(&mut self, next: Next, waits: &[(Lane, u64)], cycles: u64, issuing: u64) {
        let execution = self.execution(next);
        let (mut from, end) = (self.now, self.now + cycles);
        let waits = waits.iter().scan(from, |until, &(lane, cycles)| {
            *until += cycles;
            Some((lane.cause(), *until))
        });
        for (state, until) in waits.chain([(HELD, end - issuing), (READY, end)]) {
            let until = until.clamp(from, end);
            self.keep(execution, std::mem::replace(&mut from, until)..until, state, false);
        }
    }

    /// An instruction waits as its charges say, and then issues. Out of order, it may issue `early` cycles before the
    /// next one, and then costs nothing.
    pub fn issue(&mut self, next: Next, charges: impl Iterator<Item = Charge> + Clone, early: u64) {
        let execution = self.execution(next);
        let track = &mut self.tracks[next.context];
        (track.waiting, track.issued) = (None, [Some(execution), track.issued[0]]);
        self.charge(execution, charges.clone());
        if early > 0 {
            let cycle = self.now.saturating_sub(early);
            self.keep(execution, cycle..cycle + 1, Lane::Issue.cause(), false);
        }
        let last = self.tracks[next.context].last_span.map(|index| &mut self.spans[index]);
        if let Some(span) = last.filter(|it| it.sequence == execution.sequence && it.state == Lane::Issue.cause()) {
            let misses = charges.filter(|charge| charge.1.is_miss()).map(|charge| charge.1.name());
            span.misses = misses.collect::<Vec<_>>().join(" ");
        }
    }

    /// The cycles that a branch loses after its delay slot.
    pub fn lose(&mut self, branch: Next, charges: impl Iterator<Item = Charge>) {
        let mut issued = self.tracks[branch.context].issued.into_iter().flatten();
        let known = issued.find(|execution| execution.of.instruction == branch.instruction);
        let execution = known.unwrap_or_else(|| self.new_execution(branch));
        self.charge(execution, charges);
    }

    /// Stops if the window has passed. Out of order, a later instruction may still issue `early` cycles before the next.
    pub fn stop_if_past(&mut self, early: u64) {
        if self.now.saturating_sub(early) >= self.window.end {
            (self.is_done, self.wakes_at) = (true, NEVER);
        }
    }

    /// The spans, in order.
    pub fn finish(mut self) -> Vec<Span> {
        let mut sequences: Vec<_> = self.spans.iter().map(|span| span.sequence).collect();
        sequences.sort_unstable();
        sequences.dedup();
        for span in &mut self.spans {
            span.sequence = sequences.partition_point(|&sequence| sequence <= span.sequence) as u32;
        }
        self.spans.sort_by_key(|span| (span.start, span.tc, span.sequence));
        self.spans
    }

    fn execution(&mut self, next: Next) -> Execution {
        let execution = self.tracks[next.context].waiting.unwrap_or_else(|| self.new_execution(next));
        *self.tracks[next.context].waiting.insert(execution)
    }

    fn new_execution(&mut self, of: Next) -> Execution {
        self.executions += 1;
        Execution { of, sequence: self.executions }
    }

    fn charge(&mut self, execution: Execution, charges: impl Iterator<Item = Charge>) {
        for (_, lane, cycles) in charges.filter(|charge| charge.1.is_cause()) {
            self.keep(execution, self.now..self.now + cycles, lane.cause(), true);
            self.now += cycles;
        }
    }

    /// Keeps the part of a span that lies in the window.
    fn keep(
        &mut self,
        Execution { of, sequence }: Execution,
        cycles: Range<u64>,
        state: &'static str,
        is_charged: bool,
    ) {
        let (start, end) = (cycles.start.max(self.window.start), cycles.end.min(self.window.end));
        if start >= end {
            return;
        }
        let (_, untimed) = self.gaps[self.gaps.partition_point(|gap| gap.0 <= start) - 1];
        let (start, cycles) = (start.saturating_add(untimed), end - start);
        let last_span = &mut self.tracks[of.context].last_span;
        match last_span.map(|index| &mut self.spans[index]) {
            Some(it) if (it.sequence, &*it.state, it.is_charged, it.end()) == (sequence, state, is_charged, start) => {
                it.cycles += cycles;
            }
            _ => {
                *last_span = Some(self.spans.len());
                let ((pid, tid), tc, instruction) = (self.tasks[of.thread.index()], of.context as u32, of.instruction);
                let (state, misses) = (state.into(), String::new());
                self.spans.push(Span { start, cycles, tc, pid, tid, sequence, instruction, state, is_charged, misses });
            }
        }
    }
}
