//! Waiting for several descriptors.

use std::time::Duration;

use rustix::io::Errno;

use super::Width;
use super::time::timeval;
use crate::abi::generic::*;
use crate::call::{Call, Fd, Pointer, Reply, require};

fn events(call: &mut Call, fd: Fd, wanted: u32) -> Reply<u32> {
    let Ok(file) = call.file(fd) else { return Ok(POLLNVAL) };
    let events = file.events(call, wanted)?;
    file.object.changes().filter(|_| events & wanted == 0).inspect(|changes| call.wait_on(changes));
    Ok(events)
}

fn poll_for(call: &mut Call, array: Pointer, count: u32, timeout: Option<Duration>) -> Reply {
    require(count as usize <= call.process().descriptor_limit(), Errno::INVAL)?;
    let (encoding, renumbering) = (call.abi.encoding(), call.abi.constants.poll_events);
    let (mut answers, mut ready) = (Vec::new(), 0);
    for entry in call.read_bytes(array, 8 * count as usize)?.chunks(8) {
        let (fd, wanted) = (encoding.signed(&entry[..4]), encoding.unsigned(&entry[4..6]));
        let found = if fd < 0 { 0 } else { events(call, Fd(fd as i32), renumbering.flags_to_generic(wanted as u32))? };
        ready += u64::from(found != 0);
        answers.extend(&entry[..6]);
        encoding.push(&mut answers, 2, renumbering.flags_to_guest(found).into());
    }
    if ready == 0 {
        call.wait_out(timeout)?;
    }
    call.write_bytes(array, &answers)?;
    Ok(ready)
}

pub fn poll(call: &mut Call, array: Pointer, count: u32, milliseconds: i32) -> Reply {
    poll_for(call, array, count, milliseconds.try_into().ok().map(Duration::from_millis))
}

pub fn ppoll(
    call: &mut Call,
    array: Pointer,
    count: u32,
    time: Pointer,
    mask: Pointer,
    size: u64,
    width: Width,
) -> Reply {
    call.read_mask_for_call(mask, size)?;
    let timeout = call.read_timeout(time, width)?;
    let ready = poll_for(call, array, count, timeout)?;
    time_left(call).map(|left| call.write_timespec(time, left, width)).transpose()?;
    Ok(ready)
}

/// What remains of the timeout, if the call has had to wait.
fn time_left(call: &mut Call) -> Option<Duration> {
    call.thread().deadline.map(|deadline| deadline.saturating_sub(call.now()))
}

fn select_for(call: &mut Call, count: i32, sets: [Pointer; 3], timeout: Option<Duration>) -> Reply {
    const MEANINGS: [u32; 3] = [POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI];
    let limit = call.process().limits[RLIMIT_NOFILE as usize].hard as usize;
    let (count, bits) = (usize::try_from(count).map_err(|_| Errno::INVAL)?.min(limit), 8 * call.abi.word());
    let (mut answers, mut ready) = (Vec::new(), 0);
    for (set, meaning) in sets.into_iter().zip(MEANINGS).filter(|(set, _)| set.given().is_some()) {
        let wanted = call.read_integers(set, call.abi.word(), count.div_ceil(bits))?;
        let mut answer = vec![0; wanted.len()];
        for fd in (0..count).filter(|fd| wanted[fd / bits] >> (fd % bits) & 1 != 0) {
            let found = events(call, Fd(fd as i32), meaning)?;
            require(found != POLLNVAL, Errno::BADF)?;
            answer[fd / bits] |= u64::from(found & meaning != 0) << (fd % bits);
            ready += u64::from(found & meaning != 0);
        }
        answers.push((set, answer));
    }
    if ready == 0 {
        call.wait_out(timeout)?;
    }
    answers.into_iter().try_for_each(|(set, answer)| call.write_words(set, &answer))?;
    Ok(ready)
}

pub fn select(call: &mut Call, count: i32, read: Pointer, write: Pointer, except: Pointer, time: Pointer) -> Reply {
    let timeout = time.given().map(|time| call.read_time(time, Width::Long)).transpose()?;
    require(timeout.is_none_or(|(seconds, microseconds)| seconds >= 0 && microseconds >= 0), Errno::INVAL)?;
    let timeout =
        timeout.map(|(seconds, micros)| Duration::from_secs(seconds as u64) + Duration::from_micros(micros as u64));
    let ready = select_for(call, count, [read, write, except], timeout)?;
    time_left(call).map(|left| call.write_words(time, &timeval(left))).transpose()?;
    Ok(ready)
}

/// `mask` points to the address and the size of a set of signals.
#[expect(clippy::too_many_arguments, reason = "the call has six")]
pub fn pselect(
    call: &mut Call,
    count: i32,
    read: Pointer,
    write: Pointer,
    except: Pointer,
    time: Pointer,
    mask: Pointer,
    width: Width,
) -> Reply {
    if let Some(mask) = mask.given() {
        let words = call.read_integers(mask, call.abi.word(), 2)?;
        call.read_mask_for_call(Pointer(words[0]), words[1])?;
    }
    let timeout = call.read_timeout(time, width)?;
    let ready = select_for(call, count, [read, write, except], timeout)?;
    time_left(call).map(|left| call.write_timespec(time, left, width)).transpose()?;
    Ok(ready)
}
