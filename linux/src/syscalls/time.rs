//! Telling the time and sleeping, both in virtual time.

use std::time::Duration;

use rustix::io::Errno;

use super::Width;
use crate::call::{Call, Failure, Pointer, Reply, require};
use crate::clock::{Base, TICKS_PER_SECOND};

pub const CLOCK_REALTIME: i32 = 0;
pub const CLOCK_MONOTONIC: i32 = 1;

pub const TIMER_ABSTIME: u32 = 1;

impl Call<'_> {
    pub(super) fn clock(&mut self, clock: i32) -> Reply<Base> {
        const OF_THREAD: i32 = 4;
        // A negative number holds the id of a process or thread, or 0 for the caller.
        let id = !(clock >> 3);
        match clock {
            // REALTIME, with its COARSE and ALARM forms, and TAI
            0 | 5 | 8 | 11 => Ok(Base::Calendar),
            // MONOTONIC, with its RAW and COARSE forms, and BOOTTIME with its ALARM form
            1 | 4 | 6 | 7 | 9 => Ok(Base::Start),
            2 => Ok(Base::Process(self.process().pid)),
            3 => Ok(Base::Thread(self.caller)),
            ..0 if clock & OF_THREAD != 0 => Ok(Base::Thread(self.named_thread(id).map_err(|_| Errno::INVAL)?)),
            ..0 => Ok(Base::Process(self.named_process(id).map_err(|_| Errno::INVAL)?.pid)),
            _ => Err(Errno::INVAL.into()),
        }
    }

    fn read_clock(&mut self, clock: i32) -> Reply<Duration> {
        Ok(self.clock(clock)?.read(self.kernel, self.machine))
    }

    /// The two members of a `struct timespec` or `struct timeval`, unchecked.
    pub(super) fn read_time(&mut self, from: Pointer, width: Width) -> Reply<(i64, i64)> {
        let (seconds, fraction) = self.read_pair(from, width.size(self))?;
        // The fraction is a `long`, and the rest of its 64 bits may hold anything.
        Ok((seconds, if self.abi.word() == 4 { (fraction as i32).into() } else { fraction }))
    }

    /// A `struct timespec` that may be left out.
    pub(super) fn read_timeout(&mut self, from: Pointer, width: Width) -> Reply<Option<Duration>> {
        let Some(from) = from.given() else { return Ok(None) };
        let (seconds, nanoseconds) = self.read_time(from, width)?;
        require(seconds >= 0 && (0..1_000_000_000).contains(&nanoseconds), Errno::INVAL)?;
        Ok(Some(Duration::new(seconds as u64, nanoseconds as u32)))
    }

    pub(super) fn write_timespec(&mut self, to: Pointer, time: Duration, width: Width) -> Reply<()> {
        self.write_integers(to, width.size(self), &[time.as_secs(), time.subsec_nanos().into()])
    }

    pub(super) fn write_itimerspec(&mut self, to: Pointer, [interval, left]: [Duration; 2], width: Width) -> Reply<()> {
        self.write_timespec(to, interval, width)?;
        self.write_timespec(to.offset(2 * width.size(self)), left, width)
    }

    /// How long it is until `clock` shows `time`.
    pub(super) fn time_until(&mut self, clock: i32, time: Duration) -> Reply<Duration> {
        Ok(time.saturating_sub(self.read_clock(clock)?))
    }
}

pub fn timeval(time: Duration) -> [u64; 2] {
    [time.as_secs(), time.subsec_micros().into()]
}

pub fn clock_gettime(call: &mut Call, clock: i32, to: Pointer, width: Width) -> Reply {
    let time = call.read_clock(clock)?;
    call.write_timespec(to, time, width)?;
    Ok(0)
}

pub fn clock_getres(call: &mut Call, clock: i32, to: Pointer, width: Width) -> Reply {
    call.clock(clock)?;
    to.given().map(|to| call.write_timespec(to, Duration::from_nanos(1), width)).transpose()?;
    Ok(0)
}

pub fn gettimeofday(call: &mut Call, to: Pointer, zone: Pointer) -> Reply {
    let time = call.read_clock(CLOCK_REALTIME)?;
    to.given().map(|to| call.write_words(to, &timeval(time))).transpose()?;
    zone.given().map(|zone| call.write_integers(zone, 4, &[0, 0])).transpose()?;
    Ok(0)
}

pub fn time(call: &mut Call, to: Pointer) -> Reply {
    let seconds = call.read_clock(CLOCK_REALTIME)?.as_secs();
    to.given().map(|to| call.write_words(to, &[seconds])).transpose()?;
    Ok(seconds)
}

pub fn times(call: &mut Call, to: Pointer) -> Reply {
    let ticks = |time: Duration| (time.as_millis() * u128::from(TICKS_PER_SECOND) / 1000) as u64;
    if let Some(to) = to.given() {
        let process = call.kernel.tasks.process_of(call.caller);
        let times = [ticks(process.cpu_time(call.machine)), 0, ticks(process.children_usage.total(call.machine)), 0];
        call.write_words(to, &times)?;
    }
    Ok(ticks(call.now()))
}

/// Fills a `struct rusage`. All time is user time, since the kernel takes none.
pub fn write_usage(call: &mut Call, to: Pointer, time: Duration) -> Reply<()> {
    let mut usage = [0; 18];
    usage[..2].copy_from_slice(&timeval(time));
    call.write_words(to, &usage)
}

pub fn getrusage(call: &mut Call, who: i32, to: Pointer) -> Reply {
    const CHILDREN: i32 = -1;
    const PROCESS: i32 = 0;
    const THREAD: i32 = 1;
    let process = call.kernel.tasks.process_of(call.caller);
    let time = match who {
        CHILDREN => process.children_usage.total(call.machine),
        PROCESS => process.cpu_time(call.machine),
        THREAD => call.machine.thread_time(call.caller),
        _ => return Err(Errno::INVAL.into()),
    };
    write_usage(call, to, time)?;
    Ok(0)
}

pub fn sleep(call: &mut Call, clock: i32, flags: u32, time: Pointer, rest: Pointer, width: Width) -> Reply {
    require(!call.clock(clock)?.is_cpu_time(), Errno::INVAL)?;
    let (time, is_relative) = (call.read_timeout(time, width)?.ok_or(Errno::FAULT)?, flags & TIMER_ABSTIME == 0);
    let timeout = if is_relative { time } else { call.time_until(clock, time)? };
    let result = call.wait_out(Some(timeout));
    if let (Err(Failure::Error(Errno::INTR)), Some(rest), true) = (&result, rest.given(), is_relative) {
        let left = call.thread().deadline.map_or(timeout, |deadline| deadline.saturating_sub(call.now()));
        call.write_timespec(rest, left, width)?;
    }
    result.map(|()| 0)
}

pub fn pause(call: &mut Call) -> Reply {
    call.wait_out(None).map(|()| 0)
}
