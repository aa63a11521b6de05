//! How a system call waits, and how it is woken.
//!
//! A call that cannot finish names what it waits for with [`Call::wait_on`], and fails with [`Failure::Blocked`]. When
//! one of those queues is woken, the call is made again from the same registers, so a needless wake does no harm.
//!
//! A signal handler interrupts a blocked call. The call then returns its [`Call::progress`] if it has made any, starts
//! over if the handler has `SA_RESTART`, and otherwise fails with `EINTR`. Calls that Linux never restarts are those
//! that wait with [`Call::wait_out`].

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::time::Duration;

use pwb_counters::ThreadId;
use rustix::io::Errno;

use crate::alarms::{Purpose, Timeline};
use crate::call::{Call, Failure, Reply};
use crate::file::PipeEnd;
use crate::signal::SignalSet;
use crate::syscalls;

/// Something that wants to hear of a change.
pub trait Watcher {
    fn wake(&self);
}

/// Those who watch one thing. A watcher leaves the queue by being dropped.
#[derive(Default)]
pub struct WaitQueue(RefCell<Vec<Weak<dyn Watcher>>>);

impl WaitQueue {
    pub fn add(&self, watcher: Weak<dyn Watcher>) {
        let mut watchers = self.0.borrow_mut();
        if watchers.len() == watchers.capacity() {
            watchers.retain(|watcher| watcher.strong_count() > 0);
            let live = watchers.len();
            watchers.reserve(live);
        }
        watchers.push(watcher);
    }

    pub fn is_watched(&self) -> bool {
        self.0.borrow().iter().any(|watcher| watcher.strong_count() > 0)
    }

    /// Needs no kernel, so a destructor may call it.
    pub fn wake(&self) {
        self.0.borrow_mut().retain(|watcher| watcher.strong_count() > 0);
        let watchers: Vec<_> = self.0.borrow().iter().filter_map(Weak::upgrade).collect();
        watchers.iter().for_each(|watcher| watcher.wake());
    }
}

/// The threads that the kernel has to attend to: they have been woken, or have got a signal.
pub type Woken = Rc<RefCell<VecDeque<ThreadId>>>;

/// One attempt at a call that may block.
pub struct Sleeper {
    thread: ThreadId,
    is_woken: Cell<bool>,
    woken: Woken,
}

impl Watcher for Sleeper {
    fn wake(&self) {
        if !self.is_woken.replace(true) {
            self.woken.borrow_mut().push_back(self.thread);
        }
    }
}

/// What the kernel remembers of the call that a thread is in.
#[derive(Default)]
pub struct Wait {
    /// An attempt has been made already.
    pub is_blocked: bool,
    /// It starts over after a handler even without `SA_RESTART`.
    pub always_restarts: bool,
    /// What the latest attempt put in the queues.
    pub sleeper: Option<Rc<Sleeper>>,
    /// When the latest attempt wants the next.
    pub wake_time: Option<Duration>,
    pub progress: u64,
    /// The end of a FIFO that it has opened, while it waits for the other.
    pub fifo: Option<Rc<PipeEnd>>,
    /// `--strace` has said that it waits.
    pub is_traced: bool,
}

impl Call<'_> {
    /// Has the call made again when `queue` is woken, if it turns out to be blocked.
    pub fn wait_on(&mut self, queue: &WaitQueue) {
        let (thread, woken) = (self.caller, self.kernel.woken.clone());
        let sleeper = &mut self.thread().wait.sleeper;
        let sleeper = sleeper.get_or_insert_with(|| Rc::new(Sleeper { thread, is_woken: Cell::new(false), woken }));
        queue.add(Rc::downgrade(sleeper) as _);
    }

    /// Blocks on `queue` alone.
    pub fn block_on(&mut self, queue: &WaitQueue) -> Failure {
        self.wait_on(queue);
        Failure::Blocked
    }

    /// Has the call made again by this time since the start of the run, if it turns out to be blocked.
    pub fn wake_at(&mut self, time: Duration) {
        let earliest = &mut self.thread().wait.wake_time;
        *earliest = Some(earliest.map_or(time, |earliest| earliest.min(time)));
    }

    /// Blocks until `timeout` has passed since the call was first made, or without one for good. Fails with `EINTR`
    /// if a signal comes first.
    pub fn wait_out(&mut self, timeout: Option<Duration>) -> Reply<()> {
        match self.block_for(timeout) {
            Err(Failure::Blocked) if self.is_interrupted() => Err(Errno::INTR.into()),
            result => result,
        }
    }

    /// The same for a call that may start over after a signal.
    pub fn block_for(&mut self, timeout: Option<Duration>) -> Reply<()> {
        const FOREVER: Duration = Duration::from_secs(1 << 32);
        match timeout.filter(|&timeout| timeout < FOREVER) {
            None => {}
            Some(Duration::ZERO) => return Ok(()),
            Some(timeout) => {
                let now = self.now();
                let deadline = *self.thread().deadline.get_or_insert(now.saturating_add(timeout));
                if now >= deadline {
                    return Ok(());
                }
                self.wake_at(deadline);
            }
        }
        Err(Failure::Blocked)
    }

    /// Makes the call that the caller's registers describe, for the first time or again.
    pub fn attempt(&mut self) -> Reply<()> {
        self.forget_attempt();
        let reply = syscalls::dispatch(self);
        let awaits_input = self.kernel.console.take_awaited();
        let result = match reply {
            Ok(value) => Some(Ok(value)),
            Err(Failure::Error(error)) => Some(Err(error)),
            Err(Failure::Diverted) => None,
            Err(Failure::Blocked) => {
                if awaits_input {
                    self.wait_on(&self.kernel.input.clone());
                }
                self.thread().wait.is_blocked = true;
                if let Some(time) = self.thread().wait.wake_time {
                    self.kernel.alarms.set(Timeline::Elapsed, time, Purpose::Wake(self.caller));
                }
                return Ok(());
            }
            Err(end) => return Err(end),
        };
        self.leave_call();
        // A handler that has interrupted the call still runs under the call's mask.
        if result != Some(Err(Errno::INTR)) {
            self.thread().signals.restore_mask();
        }
        result.into_iter().for_each(|result| self.finish(result));
        Ok(())
    }

    fn forget_attempt(&mut self) {
        self.thread().wait.sleeper = None;
        if let Some(time) = self.thread().wait.wake_time.take() {
            self.kernel.alarms.cancel(Timeline::Elapsed, time, Purpose::Wake(self.caller));
        }
    }

    /// Takes the caller out of everything that its call waits for.
    pub fn leave_call(&mut self) {
        self.forget_attempt();
        self.kernel.futexes.remove(self.caller);
        let thread = self.thread();
        (thread.deadline, thread.wait) = (None, Wait::default());
    }

    /// Whether the caller is kept from running, and from all signals but `SIGKILL`.
    pub fn is_held(&mut self) -> bool {
        self.thread().awaits_vfork || self.process().is_stopped
    }

    /// A count, such as of bytes written, that starts at 0 and lasts from one attempt at the call to the next.
    pub fn progress(&mut self) -> &mut u64 {
        &mut self.thread().wait.progress
    }

    /// Blocks these signals in place of the usual ones until the call is over, as `ppoll` does.
    pub fn mask_during_call(&mut self, mask: SignalSet) {
        let signals = &mut self.thread().signals;
        signals.usual_mask.get_or_insert(signals.blocked);
        signals.blocked = mask;
    }
}
