//! Timers that send signals: those of `setitimer` and those of `timer_create`.
//!
//! As on Linux, a repeating timer is set again only when its signal is taken. One whose signal is blocked or ignored
//! therefore costs nothing, and hides no deadlock.

use std::time::Duration;

use pwb_emu::Machine;

use crate::abi::generic::*;
use crate::alarms::{Purpose, Timeline};
use crate::call::Call;
use crate::clock::Base;
use crate::kernel::Kernel;
use crate::signal::{Info, Signal, Source, Target};

/// A timer on CPU time whose owner has not been running is looked at again after at least this much.
const SHORTEST_RECHECK: Duration = Duration::from_micros(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimerId {
    /// One of the three `ITIMER_*`.
    Interval(u32),
    Created(u32),
}

impl TimerId {
    pub const REAL: Self = Self::Interval(0);
}

/// How a timer is set.
#[derive(Clone, Copy, Default)]
pub struct Setting {
    /// The time until it expires, or zero if it is off.
    pub left: Duration,
    /// Zero unless it repeats.
    pub interval: Duration,
}

#[derive(Clone, Copy)]
pub struct Timer {
    pub clock: Base,
    /// The signal, where it goes, and the value that goes with it.
    notification: Option<(Signal, Target, u64)>,
    /// On its clock. It lies in the past while the signal of a repeating timer has not been taken.
    expiry: Option<Duration>,
    interval: Duration,
    /// How many expiries were missed before the last signal was taken.
    pub overrun: u32,
    alarm: Option<Duration>,
}

impl Timer {
    pub fn new(clock: Base, notification: Option<(Signal, Target, u64)>) -> Self {
        Self { clock, notification, expiry: None, interval: Duration::ZERO, overrun: 0, alarm: None }
    }

    fn timeline(&self) -> Timeline {
        if self.clock.is_cpu_time() { Timeline::Busy } else { Timeline::Elapsed }
    }

    /// The first expiry after `now`, and how many there are between `self.expiry` and that.
    fn next_after(&self, now: Duration) -> Option<(Duration, u32)> {
        let expiry = self.expiry?;
        let Some(late) = now.checked_sub(expiry) else { return Some((expiry, 0)) };
        let missed = late.as_nanos().checked_div(self.interval.as_nanos())?;
        let since_last = Duration::from_nanos((late.as_nanos() % self.interval.as_nanos()) as u64);
        Some(((now - since_last).saturating_add(self.interval), missed.min(i32::MAX as u128) as u32))
    }
}

impl Kernel {
    /// Stores a timer, with an alarm for its expiry but no sooner than `soonest` from now.
    fn arm(&mut self, machine: &mut Machine, pid: u32, id: TimerId, mut timer: Timer, soonest: Duration) {
        self.remove_timer(pid, id);
        timer.alarm = timer.expiry.filter(|_| timer.notification.is_some()).map(|expiry| {
            let left = expiry.saturating_sub(timer.clock.read(self, machine));
            match timer.timeline() {
                Timeline::Elapsed => machine.now().saturating_add(left),
                // That is the soonest at which its threads can have used the time.
                Timeline::Busy => machine.busy_time().saturating_add(soonest.max(left)),
            }
        });
        if let Some(time) = timer.alarm {
            self.alarms.set(timer.timeline(), time, Purpose::Timer(pid, id));
        }
        self.tasks.process(pid).timers.insert(id, timer);
    }

    pub(crate) fn remove_timer(&mut self, pid: u32, id: TimerId) -> Option<Timer> {
        let timer = self.tasks.process(pid).timers.remove(&id)?;
        if let Some(time) = timer.alarm {
            self.alarms.cancel(timer.timeline(), time, Purpose::Timer(pid, id));
        }
        Some(timer)
    }

    pub(crate) fn remove_timers(&mut self, pid: u32, is_chosen: fn(&TimerId) -> bool) {
        for id in Vec::from_iter(self.tasks.process(pid).timers.keys().copied().filter(is_chosen)) {
            self.remove_timer(pid, id);
        }
    }

    /// Answers a timer's alarm.
    pub(crate) fn check_timer(&mut self, machine: &mut Machine, pid: u32, id: TimerId) {
        let Some(mut timer) = self.remove_timer(pid, id) else { return };
        if timer.expiry > Some(timer.clock.read(self, machine)) {
            return self.arm(machine, pid, id, timer, SHORTEST_RECHECK);
        }
        (timer.alarm, timer.expiry) = (None, timer.expiry.filter(|_| !timer.interval.is_zero()));
        self.tasks.process(pid).timers.insert(id, timer);
        if let Some((signal, target, value)) = timer.notification {
            let code = if let TimerId::Created(_) = id { self.abi.signals.timer_code } else { SI_KERNEL };
            let source = Source::Timer { id, overrun: 0, value };
            self.send(target, Info { signal, code, source, cause: "a timer expired".into() });
        }
    }
}

impl Call<'_> {
    pub fn timer_setting(&mut self, timer: &Timer) -> Setting {
        let Some(expiry) = timer.expiry else { return Setting::default() };
        let now = timer.clock.read(self.kernel, self.machine);
        // One whose alarm is about to ring must not seem to be off.
        let overdue = timer.alarm.filter(|_| expiry <= now).map(|_| Duration::from_micros(1));
        let left = overdue.or(timer.next_after(now).map(|(next, _)| next - now));
        Setting { left: left.unwrap_or_default(), interval: timer.interval }
    }

    /// With `is_absolute`, `setting.left` is a time on the timer's clock.
    pub fn set_timer(&mut self, id: TimerId, timer: Timer, setting: Setting, is_absolute: bool) {
        let expiry = (!setting.left.is_zero()).then(|| {
            let start = if is_absolute { Duration::ZERO } else { timer.clock.read(self.kernel, self.machine) };
            start.saturating_add(setting.left)
        });
        let (pid, timer) = (self.process().pid, Timer { expiry, interval: setting.interval, overrun: 0, ..timer });
        self.kernel.arm(self.machine, pid, id, timer, Duration::ZERO);
    }

    /// Sets a repeating timer again, and says how many expiries it has missed.
    pub fn repeat_timer(&mut self, id: TimerId) -> u32 {
        let process = self.process();
        let (pid, timer) = (process.pid, process.timers.get(&id).copied());
        let Some(timer) = timer.filter(|timer| timer.alarm.is_none() && timer.expiry.is_some()) else { return 0 };
        let Some((next, overrun)) = timer.next_after(timer.clock.read(self.kernel, self.machine)) else { return 0 };
        self.kernel.arm(self.machine, pid, id, Timer { expiry: Some(next), overrun, ..timer }, Duration::ZERO);
        overrun
    }

    /// Sets the timers again whose signal has been thrown away while it was ignored.
    pub fn repeat_timers_for(&mut self, signal: Signal) {
        let timers = self.process().timers.iter();
        let chosen = timers.filter(|(_, timer)| timer.notification.is_some_and(|(sent, ..)| sent == signal));
        for id in Vec::from_iter(chosen.map(|(&id, _)| id)) {
            self.repeat_timer(id);
        }
    }
}
