//! Telling the time and sleeping, both in virtual time.

use std::time::Duration;

use rustix::io::Errno;

use super::Width;
use crate::call::{Call, Pointer, Reply, require};
use crate::clock::{EPOCH, TICKS_PER_SECOND};

pub const CLOCK_REALTIME: i32 = 0;
pub const CLOCK_MONOTONIC: i32 = 1;

/// What a clock counts.
#[derive(PartialEq)]
enum Base {
    Calendar,
    Start,
    Processor,
}

impl Base {
    fn of(clock: i32) -> Reply<Self> {
        match clock {
            // REALTIME, with its COARSE and ALARM forms, and TAI
            0 | 5 | 8 | 11 => Ok(Self::Calendar),
            // MONOTONIC, with its RAW and COARSE forms, and BOOTTIME with its ALARM form
            1 | 4 | 6 | 7 | 9 => Ok(Self::Start),
            // The CPU time of the caller, or of a process or thread that the number encodes
            ..0 | 2 | 3 => Ok(Self::Processor),
            _ => Err(Errno::INVAL.into()),
        }
    }

    fn read(&self, call: &mut Call) -> Duration {
        match self {
            Self::Calendar => call.now().saturating_add(EPOCH),
            Self::Start => call.now(),
            Self::Processor => call.machine.busy_time(),
        }
    }
}

impl Call<'_> {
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

    /// How long it is until `clock` shows `time`.
    pub(super) fn time_until(&mut self, clock: i32, time: Duration) -> Reply<Duration> {
        Ok(time.saturating_sub(Base::of(clock)?.read(self)))
    }
}

pub fn timeval(time: Duration) -> [u64; 2] {
    [time.as_secs(), time.subsec_micros().into()]
}

pub fn clock_gettime(call: &mut Call, clock: i32, to: Pointer, width: Width) -> Reply {
    let time = Base::of(clock)?.read(call);
    call.write_timespec(to, time, width)?;
    Ok(0)
}

pub fn clock_getres(call: &mut Call, clock: i32, to: Pointer, width: Width) -> Reply {
    Base::of(clock)?;
    to.given().map(|to| call.write_timespec(to, Duration::from_nanos(1), width)).transpose()?;
    Ok(0)
}

pub fn gettimeofday(call: &mut Call, to: Pointer, zone: Pointer) -> Reply {
    let time = Base::Calendar.read(call);
    to.given().map(|to| call.write_words(to, &timeval(time))).transpose()?;
    zone.given().map(|zone| call.write_integers(zone, 4, &[0, 0])).transpose()?;
    Ok(0)
}

pub fn time(call: &mut Call, to: Pointer) -> Reply {
    let seconds = Base::Calendar.read(call).as_secs();
    to.given().map(|to| call.write_words(to, &[seconds])).transpose()?;
    Ok(seconds)
}

pub fn times(call: &mut Call, to: Pointer) -> Reply {
    let ticks = |time: Duration| (time.as_millis() * u128::from(TICKS_PER_SECOND) / 1000) as u64;
    let busy = ticks(call.machine.busy_time());
    to.given().map(|to| call.write_words(to, &[busy, 0, 0, 0])).transpose()?;
    Ok(ticks(call.now()))
}

/// All time is user time, since the kernel takes none.
pub fn getrusage(call: &mut Call, who: i32, to: Pointer) -> Reply {
    const RUSAGE_CHILDREN: i32 = -1;
    require((-1..=1).contains(&who), Errno::INVAL)?;
    let mut usage = [0; 18];
    if who != RUSAGE_CHILDREN {
        usage[..2].copy_from_slice(&timeval(call.machine.busy_time()));
    }
    call.write_words(to, &usage)?;
    Ok(0)
}

pub fn sleep(call: &mut Call, clock: i32, flags: u32, time: Pointer, width: Width) -> Reply {
    const TIMER_ABSTIME: u32 = 1;
    require(Base::of(clock)? != Base::Processor, Errno::INVAL)?;
    let time = call.read_timeout(time, width)?.ok_or(Errno::FAULT)?;
    let timeout = if flags & TIMER_ABSTIME == 0 { time } else { call.time_until(clock, time)? };
    call.wait_out(Some(timeout))?;
    Ok(0)
}

pub fn pause(call: &mut Call) -> Reply {
    call.wait_out(None).map(|()| 0)
}
