//! Signals that have been sent and not yet taken.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use pwb_emu::Fault;

use super::{Signal, SignalSet};
use crate::timer::TimerId;

/// How many times a real-time signal can be queued.
const MOST_QUEUED: usize = 4096;

/// One sending of a signal: what `siginfo_t` says of it.
#[derive(Clone)]
pub struct Info {
    pub signal: Signal,
    /// `si_code`, as the guest numbers it.
    pub code: i32,
    pub source: Source,
    /// For the user, in case it ends the run.
    pub cause: Cow<'static, str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Kernel,
    /// The value is the sender's own, or the status of a child.
    Process {
        pid: u32,
        value: u64,
    },
    /// With the address to blame.
    Fault(Fault, u64),
    Timer {
        id: TimerId,
        overrun: u32,
        value: u64,
    },
}

impl Info {
    fn timer(&self) -> Option<TimerId> {
        if let Source::Timer { id, .. } = self.source { Some(id) } else { None }
    }
}

/// No queue is empty.
#[derive(Default)]
pub struct Pending(BTreeMap<Signal, VecDeque<Info>>);

impl Pending {
    pub fn set(&self) -> SignalSet {
        self.0.keys().map(|signal| signal.bit()).sum()
    }

    /// Returns false if the queue is full. A timer always has room for one signal, since it waits for that to be taken.
    pub(super) fn add(&mut self, info: Info) -> bool {
        let queue = self.0.entry(info.signal).or_default();
        let is_repeat = match info.timer() {
            Some(timer) => queue.iter().any(|queued| queued.timer() == Some(timer)),
            None if queue.len() >= MOST_QUEUED => return false,
            None => !info.signal.is_real_time() && !queue.is_empty(),
        };
        if !is_repeat {
            queue.push_back(info);
        }
        true
    }

    /// The oldest of the lowest signal among `wanted`.
    pub(super) fn take(&mut self, wanted: SignalSet) -> Option<Info> {
        let (&signal, queue) = self.0.iter_mut().find(|(signal, _)| signal.bit() & wanted != 0)?;
        let info = queue.pop_front();
        if queue.is_empty() {
            self.0.remove(&signal);
        }
        info
    }

    pub(super) fn discard(&mut self, signals: SignalSet) {
        self.0.retain(|signal, _| signal.bit() & signals == 0);
    }
}
