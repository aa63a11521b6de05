//! Making pipes, and the descriptors that stand for counters and timers.

use std::rc::Rc;
use std::time::Duration;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::Width;
use super::descriptors::{creation_flags, install_new, install_pair};
use crate::abi::generic::{O_RDONLY, O_RDWR, O_WRONLY};
use crate::call::{Call, Fd, Pointer, Reply, require};
use crate::file::{EventCounter, OpenFile, Pipe, TimerCounter};
use crate::fs::{Disk, Status};
use crate::signal::{SignalFile, UNSTOPPABLE};

fn new_pipe(call: &mut Call, flags: u32) -> [Rc<OpenFile>; 2] {
    let pipe = Pipe::new(Status::made_up(Disk::Pipes, call.kernel.fs.inodes.next_number(), FileType::Fifo, 0o600));
    [O_RDONLY, O_WRONLY].map(|access| OpenFile::new(pipe.open(access, None), access | flags))
}

pub fn pipe(call: &mut Call, to: Pointer) -> Reply {
    let Some(register) = call.abi.convention.second_result else { return pipe2(call, to, 0) };
    let ends = new_pipe(call, 0);
    let [reader, writer] = install_pair(call, ends, 0, None)?;
    call.cpu().set(register, writer);
    Ok(reader)
}

pub fn pipe2(call: &mut Call, to: Pointer, flags: u32) -> Reply {
    let flags = creation_flags(call, flags)?;
    let ends = new_pipe(call, flags);
    install_pair(call, ends, flags, Some(to)).map(|_| 0)
}

pub fn eventfd(call: &mut Call, count: u32, flags: u32) -> Reply {
    const EFD_SEMAPHORE: u32 = 1;
    let counter = EventCounter::new(count.into(), flags & EFD_SEMAPHORE != 0);
    install_new(call, Rc::new(counter), O_RDWR | creation_flags(call, flags & !EFD_SEMAPHORE)?)
}

/// Changes the set of `fd`, or for -1 makes a new file.
pub fn signalfd(call: &mut Call, fd: Fd, set: Pointer, set_size: u64, flags: u32) -> Reply {
    call.require_set_size(set_size)?;
    let (wanted, flags) = (call.read_signal_set(set)? & !UNSTOPPABLE, creation_flags(call, flags)?);
    let signal_sent = call.process().signal_sent.clone();
    if fd == Fd(-1) {
        return install_new(call, Rc::new(SignalFile { wanted: wanted.into(), signal_sent }), O_RDWR | flags);
    }
    call.file(fd)?.downcast::<SignalFile>().ok_or(Errno::INVAL)?.wanted.set(wanted);
    signal_sent.wake();
    Ok(fd.0 as u64)
}

pub fn timerfd_create(call: &mut Call, clock: i32, flags: u32) -> Reply {
    // REALTIME, MONOTONIC and BOOTTIME
    require(matches!(clock, 0 | 1 | 7), Errno::INVAL)?;
    install_new(call, Rc::new(TimerCounter::new(clock)), O_RDWR | creation_flags(call, flags)?)
}

pub fn timerfd_gettime(call: &mut Call, fd: Fd, to: Pointer, width: Width) -> Reply {
    let [interval, left] = call.file(fd)?.downcast::<TimerCounter>().ok_or(Errno::INVAL)?.setting(call);
    call.write_itimerspec(to, [interval, left], width)?;
    Ok(0)
}

pub fn timerfd_settime(call: &mut Call, fd: Fd, flags: u32, new: Pointer, old: Pointer, width: Width) -> Reply {
    const TFD_TIMER_ABSTIME: u32 = 1;
    let file = call.file(fd)?;
    let timer = file.downcast::<TimerCounter>().filter(|_| flags < 4).ok_or(Errno::INVAL)?;
    let interval = call.read_timeout(new, width)?.ok_or(Errno::FAULT)?;
    let first = call.read_timeout(new.offset(2 * width.size(call)), width)?.unwrap_or(Duration::ZERO);
    old.given().map(|old| timerfd_gettime(call, fd, old, width)).transpose()?;
    let wait = if flags & TFD_TIMER_ABSTIME == 0 { first } else { call.time_until(timer.clock, first)? };
    timer.set((!first.is_zero()).then(|| call.now().saturating_add(wait)), interval);
    Ok(0)
}
