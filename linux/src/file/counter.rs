//! `eventfd` and `timerfd`, which are both read as a 64-bit count.

use std::cell::Cell;
use std::time::Duration;

use rustix::io::Errno;

use super::{FileObject, events_that_hold};
use crate::abi::generic::{POLLIN, POLLOUT};
use crate::call::{Call, Reply, require};
use crate::wait::WaitQueue;

const SIZE: usize = 8;

/// Puts `count` in `buffer`, or is blocked if it is 0.
fn hand_over(call: &mut Call, count: u64, changes: &WaitQueue, buffer: &mut [u8]) -> Reply<usize> {
    require(buffer.len() >= SIZE, Errno::INVAL)?;
    if count == 0 {
        return Err(call.block_on(changes));
    }
    buffer[..SIZE].copy_from_slice(&call.abi.encoding().integers(SIZE, &[count]));
    Ok(SIZE)
}

pub struct EventCounter {
    count: Cell<u64>,
    /// A read takes 1, not all.
    is_semaphore: bool,
    changes: WaitQueue,
}

impl EventCounter {
    pub fn new(count: u64, is_semaphore: bool) -> Self {
        Self { count: count.into(), is_semaphore, changes: WaitQueue::default() }
    }

    fn has_room_for(&self, more: u64) -> bool {
        self.count.get().saturating_add(more) < u64::MAX
    }
}

impl FileObject for EventCounter {
    fn anonymous_name(&self) -> &'static str {
        "eventfd"
    }

    fn read(&self, call: &mut Call, _: u64, buffer: &mut [u8]) -> Reply<usize> {
        let taken = if self.is_semaphore { self.count.get().min(1) } else { self.count.get() };
        let length = hand_over(call, taken, &self.changes, buffer)?;
        self.count.update(|count| count - taken);
        self.changes.wake();
        Ok(length)
    }

    fn write(&self, call: &mut Call, _: u64, bytes: &[u8]) -> Reply<usize> {
        let more = call.abi.encoding().unsigned(bytes.get(..SIZE).ok_or(Errno::INVAL)?);
        require(more < u64::MAX, Errno::INVAL)?;
        if !self.has_room_for(more) {
            return Err(call.block_on(&self.changes));
        }
        self.count.update(|count| count + more);
        self.changes.wake();
        Ok(SIZE)
    }

    fn events(&self, _: &mut Call, _: u32) -> Reply<u32> {
        Ok(events_that_hold([(POLLIN, self.count.get() > 0), (POLLOUT, self.has_room_for(1))]))
    }

    fn changes(&self) -> Option<&WaitQueue> {
        Some(&self.changes)
    }
}

#[derive(Default)]
pub struct TimerCounter {
    pub clock: i32,
    /// The next expiry, since the start of the run.
    due: Cell<Option<Duration>>,
    interval: Cell<Duration>,
    /// The expiries that have not been read.
    count: Cell<u64>,
    changes: WaitQueue,
}

impl TimerCounter {
    pub fn new(clock: i32) -> Self {
        Self { clock, ..Self::default() }
    }

    pub fn set(&self, due: Option<Duration>, interval: Duration) {
        self.due.set(due);
        self.interval.set(interval);
        self.count.set(0);
        self.changes.wake();
    }

    /// The interval, and the time until the next expiry.
    pub fn setting(&self, call: &mut Call) -> [Duration; 2] {
        self.catch_up(call);
        [self.interval.get(), self.due.get().map_or(Duration::ZERO, |due| due.saturating_sub(call.now()))]
    }
}

impl FileObject for TimerCounter {
    fn anonymous_name(&self) -> &'static str {
        "timerfd"
    }

    fn read(&self, call: &mut Call, _: u64, buffer: &mut [u8]) -> Reply<usize> {
        self.catch_up(call);
        hand_over(call, self.count.get(), &self.changes, buffer).inspect(|_| self.count.set(0))
    }

    fn events(&self, call: &mut Call, _: u32) -> Reply<u32> {
        self.catch_up(call);
        Ok(events_that_hold([(POLLIN, self.count.get() > 0)]))
    }

    fn changes(&self) -> Option<&WaitQueue> {
        Some(&self.changes)
    }

    fn catch_up(&self, call: &mut Call) {
        let Some(due) = self.due.get() else { return };
        let (now, interval) = (call.now(), self.interval.get());
        if let Some(late) = now.checked_sub(due) {
            let missed = late.as_nanos().checked_div(interval.as_nanos());
            self.count.update(|count| count.saturating_add(missed.unwrap_or(0) as u64 + 1));
            let into_period = |_| Duration::from_nanos((late.as_nanos() % interval.as_nanos()) as u64);
            self.due.set(missed.map(into_period).map(|passed| now.saturating_add(interval - passed)));
            self.changes.wake();
        }
        self.due.get().inspect(|&due| call.wake_at(due));
    }
}
