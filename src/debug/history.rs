//! The states that a session has stopped in.

use std::collections::HashMap;

use pwb_debugger::{Expression, Guest, State, registers};
use pwb_emu::Register;
use pwb_store::{Moment, Stop};

use super::View;

/// The changes that are kept of each stop.
const MOST_CHANGES: usize = 12;

#[derive(Default)]
pub struct History {
    pub stops: Vec<Stop>,
    /// For each stop, the one that `back` leads to.
    pub previous: Vec<Option<usize>>,
    /// The first stop with each hash.
    first: HashMap<String, usize>,
    /// The first stop at each count of instructions of each thread.
    visits: HashMap<(u64, u32, bool, bool), usize>,
    state: State,
}

/// Why the guest has stopped.
pub struct Cause {
    /// Its first line is stored.
    pub text: String,
    /// The stop that comes before this one in the run.
    pub previous: Option<usize>,
}

/// A hash of how far each thread has come and what is in its registers.
pub fn fingerprint(view: &mut View) -> String {
    let mut hasher = blake3::Hasher::new();
    let registers = registers::all(view.pause.isa()).into_iter().filter(|&(_, register)| register != Register::Flags);
    let registers: Vec<_> = registers.collect();
    for thread in view.pause.threads() {
        let contents = registers.iter().map(|&(_, register)| view.of(thread.id).content(register));
        contents.chain([thread.instructions]).for_each(|word| _ = hasher.update(&word.to_le_bytes()));
    }
    hasher.finalize().to_hex()[..16].into()
}

pub fn texts(watches: &[Expression]) -> Vec<String> {
    watches.iter().map(Expression::to_string).collect()
}

impl History {
    /// Adds a stop, and gives the lines that tell of it.
    pub fn add(
        &mut self,
        view: &mut View,
        moment: Moment,
        cause: Cause,
        state: State,
        watches: &[Expression],
    ) -> Vec<String> {
        let (step, thread) = (self.stops.len(), view.pause.thread_info(view.thread));
        let (reason, details) = cause.text.split_once('\n').unwrap_or((&cause.text, ""));
        let stop = Stop {
            moment,
            task: (thread.pid, thread.tid),
            function: view.function(),
            cycles: view.pause.counts(None)[0].1,
            reason: reason.into(),
            hash: state.hash(view.is_big_endian()),
            changes: state.changes_since(if step == 0 { &state } else { &self.state }, MOST_CHANGES, view),
            watches: texts(watches),
            fingerprint: fingerprint(view),
        };
        let mut lines = vec![format!("state {step}: {reason}")];
        lines.extend(details.lines().map(|line| format!("  {line}")));
        if !moment.is_end {
            lines.push(format!("  thread {} in {}", thread.tid, view.place()));
            lines.extend(
                view.frame().map(|_| format!("  {:#x}  {}", moment.address, view.pause.disassemble(thread.id))),
            );
        }
        let first = *self.first.entry(stop.hash.clone()).or_insert(step);
        let seen = if first == step { "new".into() } else { format!("seen before in state {first}") };
        // With nothing tracked, all states would be the same.
        let visit =
            *self.visits.entry((moment.instructions, thread.tid, moment.is_fault, moment.is_end)).or_insert(step);
        let earlier = Some(visit).filter(|&visit| visit != step && state.items.is_empty());
        lines.extend(earlier.map(|earlier| format!("  seen before as state {earlier}")));
        lines.extend((!state.items.is_empty()).then(|| format!("  hash {}, {seen}", stop.hash)));
        lines.extend(stop.changes.iter().map(|change| format!("  {change}")));
        self.stops.push(stop);
        self.previous.push(cause.previous);
        self.state = state;
        lines
    }

    /// Brings the last stop up to date with a change to the watches.
    pub fn revise(&mut self, state: State, is_big_endian: bool, watches: &[Expression]) {
        let step = self.stops.len() - 1;
        let stop = &mut self.stops[step];
        if self.first[&stop.hash] == step {
            self.first.remove(&stop.hash);
        }
        (stop.hash, stop.watches) = (state.hash(is_big_endian), texts(watches));
        self.first.entry(stop.hash.clone()).or_insert(step);
        self.state = state;
    }

    /// The stop that is so many before the last, or the first if there are fewer.
    pub fn before(&self, count: u64) -> Option<usize> {
        let last = self.stops.len() - 1;
        std::iter::successors(self.previous[last], |&stop| self.previous[stop]).take(count as usize).last()
    }

    /// A line for each stop, and beneath it what had changed.
    pub fn trace(&self) -> Vec<String> {
        let mut lines = vec![format!("{:>5}  {:>12}  {:>6}  {:<16}  stop", "state", "instructions", "thread", "hash")];
        for (step, Stop { moment, task: (_, tid), function, reason, hash, changes, .. }) in
            self.stops.iter().enumerate()
        {
            let first = Some(self.first[hash]).filter(|&first| first != step && *hash != State::default().hash(false));
            let seen = first.map(|first| format!("; seen before in state {first}")).unwrap_or_default();
            let place = if moment.is_end { String::new() } else { format!(", in {function}") };
            lines.push(format!("{step:>5}  {:>12}  {tid:>6}  {hash}  {reason}{place}{seen}", moment.instructions));
            lines.extend(changes.iter().map(|change| format!("{:47}  {change}", "")));
        }
        lines
    }
}
