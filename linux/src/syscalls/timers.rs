//! Setting and reading timers.

use std::time::Duration;

use rustix::io::Errno;

use super::Width;
use super::time::timeval;
use crate::abi::generic::{SIGALRM, SIGPROF, SIGVTALRM};
use crate::call::{Call, Pointer, Reply, require};
use crate::clock::Base;
use crate::signal::{Signal, Target};
use crate::timer::{Setting, Timer, TimerId};

/// How many timers a process can create.
const MOST_TIMERS: u32 = 4096;

/// One of the three `ITIMER_*`. The last two are alike, since the kernel takes no time.
fn interval_timer(call: &mut Call, which: u32) -> Reply<Timer> {
    let process = call.process();
    let (signal, clock) = match which {
        0 => (SIGALRM, Base::Start),
        1 => (SIGVTALRM, Base::Process(process.pid)),
        2 => (SIGPROF, Base::Process(process.pid)),
        _ => return Err(Errno::INVAL.into()),
    };
    let unused = Timer::new(clock, Some((Signal(signal), Target::Process(process.pid), 0)));
    Ok(process.timers.get(&TimerId::Interval(which)).copied().unwrap_or(unused))
}

pub fn alarm(call: &mut Call, seconds: u32) -> Reply {
    let timer = interval_timer(call, 0)?;
    let left = call.timer_setting(&timer).left;
    let setting = Setting { left: Duration::from_secs(seconds.into()), interval: Duration::ZERO };
    call.set_timer(TimerId::REAL, timer, setting, false);
    Ok((left + Duration::from_millis(500)).as_secs().max((!left.is_zero()).into()))
}

pub fn getitimer(call: &mut Call, which: u32, to: Pointer) -> Reply {
    let timer = interval_timer(call, which)?;
    let Setting { left, interval } = call.timer_setting(&timer);
    // Rounded up, so that a running timer never seems to be off.
    call.write_words(to, &[timeval(interval), timeval(left.saturating_add(Duration::from_nanos(999)))].concat())?;
    Ok(0)
}

pub fn setitimer(call: &mut Call, which: u32, new: Pointer, old: Pointer) -> Reply {
    let timer = interval_timer(call, which)?;
    let mut read = |index: usize| -> Reply<Duration> {
        let Some(new) = new.given() else { return Ok(Duration::ZERO) };
        let (seconds, microseconds) = call.read_time(new.offset(2 * index * call.abi.word()), Width::Long)?;
        require(seconds >= 0 && (0..1_000_000).contains(&microseconds), Errno::INVAL)?;
        Ok(Duration::new(seconds as u64, 1000 * microseconds as u32))
    };
    let setting = Setting { interval: read(0)?, left: read(1)? };
    old.given().map(|old| getitimer(call, which, old)).transpose()?;
    call.set_timer(TimerId::Interval(which), timer, setting, false);
    Ok(0)
}

/// What a `struct sigevent` asks for.
fn read_notification(call: &mut Call, from: Pointer) -> Reply<Option<(Signal, Target, u64)>> {
    const SIGEV_SIGNAL: u64 = 0;
    const SIGEV_NONE: u64 = 1;
    const SIGEV_THREAD: u64 = 2;
    const SIGEV_THREAD_ID: u64 = 4;
    let (value, members) =
        (call.read_integer(from, call.abi.word())?, call.read_integers(from.offset(call.abi.word()), 4, 3)?);
    let target = match members[1] {
        SIGEV_NONE => return Ok(None),
        SIGEV_SIGNAL | SIGEV_THREAD => Target::Process(call.process().pid),
        SIGEV_THREAD_ID => {
            let thread = call.kernel.tasks.thread_named(members[2] as i32);
            Target::Thread(thread.filter(|thread| call.process().threads.contains(thread)).ok_or(Errno::INVAL)?)
        }
        _ => return Err(Errno::INVAL.into()),
    };
    Ok(Some((call.signal(members[0] as u32)?, target, value)))
}

pub fn create(call: &mut Call, clock: i32, event: Pointer, to: Pointer) -> Reply {
    let (clock, process) = (call.clock(clock)?, call.process());
    let id = (0..MOST_TIMERS).find(|&id| !process.timers.contains_key(&TimerId::Created(id))).ok_or(Errno::AGAIN)?;
    let notification = match event.given() {
        Some(event) => read_notification(call, event)?,
        None => Some((Signal(SIGALRM), Target::Process(process.pid), id.into())),
    };
    call.write_integers(to, 4, &[id.into()])?;
    call.process().timers.insert(TimerId::Created(id), Timer::new(clock, notification));
    Ok(0)
}

fn created(call: &mut Call, id: u32) -> Reply<Timer> {
    Ok(*call.process().timers.get(&TimerId::Created(id)).ok_or(Errno::INVAL)?)
}

pub fn gettime(call: &mut Call, id: u32, to: Pointer, width: Width) -> Reply {
    let timer = created(call, id)?;
    let Setting { left, interval } = call.timer_setting(&timer);
    call.write_itimerspec(to, [interval, left], width)?;
    Ok(0)
}

pub fn settime(call: &mut Call, id: u32, flags: u32, new: Pointer, old: Pointer, width: Width) -> Reply {
    let timer = created(call, id)?;
    let interval = call.read_timeout(new, width)?.ok_or(Errno::INVAL)?;
    let left = call.read_timeout(new.offset(2 * width.size(call)), width)?.ok_or(Errno::FAULT)?;
    old.given().map(|old| gettime(call, id, old, width)).transpose()?;
    call.set_timer(TimerId::Created(id), timer, Setting { left, interval }, flags & super::time::TIMER_ABSTIME != 0);
    Ok(0)
}

pub fn getoverrun(call: &mut Call, id: u32) -> Reply {
    Ok(created(call, id)?.overrun.into())
}

pub fn delete(call: &mut Call, id: u32) -> Reply {
    let pid = call.process().pid;
    call.kernel.remove_timer(pid, TimerId::Created(id)).ok_or(Errno::INVAL)?;
    Ok(0)
}
