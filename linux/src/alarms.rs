//! What is to happen at a given virtual time.
//!
//! Only the model knows the time, and asking means waiting for it. So the kernel asks only while an alarm is set, and
//! then at instruction counts that close in on the alarm: half of what would reach it at the recent pace. An alarm
//! never rings early, and is about [`SHORTEST_GAP`] instructions late unless the pace has suddenly halved.

use std::collections::BTreeSet;
use std::time::Duration;

use pwb_counters::ThreadId;
use pwb_emu::Machine;

use crate::timer::TimerId;

/// The bounds on the instructions between two looks at the time.
const SHORTEST_GAP: u64 = 1 << 10;
const LONGEST_GAP: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// Makes a thread's blocked call again.
    Wake(ThreadId),
    /// Looks at a timer of the process with this id.
    Timer(u32, TimerId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timeline {
    /// The time since the start of the run.
    Elapsed,
    /// The part of it in which some thread ran.
    Busy,
}

#[derive(Default)]
pub struct Alarms {
    /// By timeline.
    set: [BTreeSet<(Duration, Purpose)>; 2],
    /// The count of instructions at which to look next.
    next_look: u64,
    /// The count of instructions and the busy time, from which the pace is measured.
    mark: (u64, Duration),
    nanoseconds_per_instruction: f64,
}

impl Alarms {
    pub fn set(&mut self, timeline: Timeline, time: Duration, purpose: Purpose) {
        let alarms = &mut self.set[timeline as usize];
        if alarms.first().is_none_or(|first| time < first.0) {
            self.next_look = 0;
        }
        alarms.insert((time, purpose));
    }

    pub fn cancel(&mut self, timeline: Timeline, time: Duration, purpose: Purpose) {
        self.set[timeline as usize].remove(&(time, purpose));
    }

    /// How many instructions may run before [`Self::take_due`] is called.
    pub fn gap(&self, machine: &Machine) -> u64 {
        let is_set = self.set.iter().any(|alarms| !alarms.is_empty());
        if is_set { self.next_look.saturating_sub(machine.instructions()) } else { u64::MAX }
    }

    /// The first alarm that can ring while nothing runs.
    pub fn next_while_idle(&self) -> Option<Duration> {
        self.set[Timeline::Elapsed as usize].first().map(|alarm| alarm.0)
    }

    pub fn take_due(&mut self, machine: &mut Machine) -> Vec<Purpose> {
        let (instructions, busy) = (machine.instructions(), machine.busy_time());
        let (mut due, mut wait) = (Vec::new(), Duration::MAX);
        for (alarms, now) in self.set.iter_mut().zip([machine.now(), busy]) {
            while alarms.first().is_some_and(|alarm| alarm.0 <= now) {
                due.extend(alarms.pop_first().map(|alarm| alarm.1));
            }
            wait = alarms.first().map_or(wait, |alarm| wait.min(alarm.0 - now));
        }
        let run = instructions - self.mark.0;
        if run >= SHORTEST_GAP || self.mark.0 == 0 {
            self.nanoseconds_per_instruction = (busy - self.mark.1).as_nanos() as f64 / run as f64;
            self.mark = (instructions, busy);
        }
        let gap = (wait.as_nanos() as f64 / self.nanoseconds_per_instruction / 2.0) as u64;
        self.next_look = instructions + gap.clamp(SHORTEST_GAP, LONGEST_GAP);
        due
    }
}
