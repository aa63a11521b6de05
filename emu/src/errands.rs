//! Lets another host thread look at a run, or steer it, between two stretches of guest code.

use std::sync::mpsc::{Sender, channel};

use pwb_counters::books::Standing;
use pwb_counters::{Event, ThreadId};

use crate::Machine;

/// Work that the run's own thread does for another.
pub type Errand = Box<dyn FnOnce(&mut Machine) + Send>;

/// A thread that has not ended.
pub struct LiveThread {
    /// What the machine calls it.
    pub id: ThreadId,
    /// The guest's process id.
    pub pid: u32,
    /// The guest's thread id.
    pub tid: u32,
    /// The hardware context that it is on.
    pub context: Option<usize>,
    /// What it has collected.
    pub standing: Standing,
}

impl Machine {
    /// Where to send errands. They are run soon, even while the guest waits for input.
    pub fn accept_errands(&mut self) -> Sender<Errand> {
        let (sender, receiver) = channel();
        self.errands = Some(receiver);
        sender
    }

    pub(crate) fn run_errands(&mut self) {
        while let Some(errand) = self.errands.as_ref().and_then(|errands| errands.try_recv().ok()) {
            errand(self);
        }
    }

    /// The events, in the order of [`Standing::counts`].
    pub fn events(&mut self) -> Vec<Event> {
        self.model().events()
    }

    /// The threads that have not ended. Asking changes no count.
    pub fn live_threads(&mut self) -> Vec<LiveThread> {
        let ids = (0..self.threads.len()).map(ThreadId::new);
        let ids: Vec<_> = ids.filter(|id| !self.threads[id.index()].trail.has_ended).collect();
        let describe = |id: ThreadId| {
            let standing = self.model().standing(id);
            let trail = &self.threads[id.index()].trail;
            let context = self.contexts.iter().position(|context| context.thread == Some(id));
            LiveThread { id, pid: trail.pid, tid: trail.tid, context, standing }
        };
        ids.into_iter().map(describe).collect()
    }

    /// Ends the run with [`Halt::Stopped`](crate::Halt::Stopped).
    pub fn stop(&mut self) {
        self.is_stopped = true;
    }
}
