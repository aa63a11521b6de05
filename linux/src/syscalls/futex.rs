//! The operations on futexes.

use std::time::Duration;

use rustix::io::Errno;

use super::time::{CLOCK_MONOTONIC, CLOCK_REALTIME};
use super::{Width, unsupported};
use crate::call::{Call, Pointer, Reply, require};
use crate::futex::{ANY, HAS_WAITERS, Key, OWNER, OWNER_DIED};

const WAIT: u32 = 0;
const WAKE: u32 = 1;
const REQUEUE: u32 = 3;
const COMPARE_AND_REQUEUE: u32 = 4;
const WAKE_AND_OPERATE: u32 = 5;
const LOCK: u32 = 6;
const UNLOCK: u32 = 7;
const TRY_LOCK: u32 = 8;
const WAIT_BITSET: u32 = 9;
const WAKE_BITSET: u32 = 10;
const LOCK_ON_ANY_CLOCK: u32 = 13;
const PRIVATE: u32 = 128;
const REALTIME: u32 = 256;

/// In some operations `time` is a second count. The other two arguments are taken here.
pub fn futex(call: &mut Call, word: Pointer, operation: u32, value: u32, time: Pointer, width: Width) -> Reply {
    let (command, is_private) = (operation & !(PRIVATE | REALTIME), operation & PRIVATE != 0);
    let (other_word, last): (Pointer, u32) = (call.argument()?, call.argument()?);
    let key = call.futex_key(word, is_private)?;
    let clock = if operation & REALTIME != 0 || command == LOCK { CLOCK_REALTIME } else { CLOCK_MONOTONIC };
    let timeout = match command {
        WAIT => call.read_timeout(time, width)?,
        WAIT_BITSET | LOCK | LOCK_ON_ANY_CLOCK => {
            call.read_timeout(time, width)?.map(|time| call.time_until(clock, time)).transpose()?
        }
        _ => None,
    };
    let bits = if matches!(command, WAIT_BITSET | WAKE_BITSET) { last } else { ANY };
    require(bits != 0, Errno::INVAL)?;
    let (count, other_count) = (value as i32, time.0 as i32);
    match command {
        WAIT | WAIT_BITSET => wait(call, word, key, value, bits, timeout),
        WAKE | WAKE_BITSET => Ok(call.wake_futex(key, bits, count.max(1) as usize)),
        REQUEUE | COMPARE_AND_REQUEUE => {
            require(count >= 0 && other_count >= 0, Errno::INVAL)?;
            let other_key = call.futex_key(other_word, is_private)?;
            require(command == REQUEUE || call.read_futex(word)? == last, Errno::AGAIN)?;
            Ok(call.wake_futex(key, ANY, count as usize) + requeue(call, key, other_key, other_count as usize))
        }
        WAKE_AND_OPERATE => {
            let other_key = call.futex_key(other_word, is_private)?;
            let other_count = if operate(call, other_word, last)? { other_count.max(1) } else { 0 };
            Ok(call.wake_futex(key, ANY, count.max(1) as usize) + call.wake_futex(other_key, ANY, other_count as usize))
        }
        LOCK | LOCK_ON_ANY_CLOCK | TRY_LOCK => lock(call, word, key, command != TRY_LOCK, timeout),
        UNLOCK => unlock(call, word, key),
        _ => unsupported(call, &format!("futex operation {command}")),
    }
}

/// Only a wake takes a blocked thread off its queue.
fn was_woken(call: &mut Call) -> bool {
    call.thread().wait.is_blocked && !call.kernel.futexes.holds(call.caller)
}

fn wait(call: &mut Call, word: Pointer, key: Key, expected: u32, bits: u32, timeout: Option<Duration>) -> Reply {
    if was_woken(call) {
        return Ok(0);
    }
    if !call.thread().wait.is_blocked {
        require(call.read_futex(word)? == expected, Errno::AGAIN)?;
        call.kernel.futexes.add(key, call.caller, bits);
    }
    if timeout.is_some() { call.wait_out(timeout) } else { call.block_for(None) }?;
    Err(Errno::TIMEDOUT.into())
}

fn requeue(call: &mut Call, from: Key, to: Key, most: usize) -> u64 {
    let futexes = &mut call.kernel.futexes;
    let moved = futexes.waiters(from, ANY, most);
    for &thread in &moved {
        let bits = futexes.remove(thread).unwrap_or(ANY);
        futexes.add(to, thread, bits);
    }
    moved.len() as u64
}

/// Changes a word as `FUTEX_OP` encodes it, and says whether the old value passes the comparison.
fn operate(call: &mut Call, word: Pointer, encoded: u32) -> Reply<bool> {
    let (operand, bound) = ((encoded << 8) as i32 >> 20, (encoded << 20) as i32 >> 20);
    let operand = if encoded >> 31 == 0 { operand } else { 1 << (operand & 31) };
    let old = call.read_futex(word)? as i32;
    let results = [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand];
    call.write_futex(word, *results.get(encoded as usize >> 28 & 7).ok_or(Errno::NOSYS)? as u32)?;
    let comparisons = [old == bound, old != bound, old < bound, old <= bound, old > bound, old >= bound];
    Ok(*comparisons.get(encoded as usize >> 24 & 15).ok_or(Errno::NOSYS)?)
}

/// Takes a priority-inheriting mutex. All threads have one priority, so there is nothing to inherit.
fn lock(call: &mut Call, word: Pointer, key: Key, waits: bool, timeout: Option<Duration>) -> Reply {
    let (tid, value) = (call.thread().tid, call.read_futex(word)?);
    match value & OWNER {
        0 => {
            let is_contended = !call.kernel.futexes.waiters(key, ANY, 1).is_empty();
            call.write_futex(word, tid | value & OWNER_DIED | if is_contended { HAS_WAITERS } else { 0 })?;
            Ok(0)
        }
        owner if owner == tid => require(was_woken(call), Errno::DEADLK).map(|()| 0),
        owner => {
            require(waits, Errno::AGAIN)?;
            require(call.kernel.tasks.thread_named(owner as i32).is_some(), Errno::SRCH)?;
            call.write_futex(word, value | HAS_WAITERS)?;
            if !call.kernel.futexes.holds(call.caller) {
                call.kernel.futexes.add(key, call.caller, ANY);
            }
            call.thread().wait.always_restarts = true;
            call.block_for(timeout)?;
            Err(Errno::TIMEDOUT.into())
        }
    }
}

/// Hands such a mutex to the thread that has waited longest.
fn unlock(call: &mut Call, word: Pointer, key: Key) -> Reply {
    require(call.read_futex(word)? & OWNER == call.thread().tid, Errno::PERM)?;
    let heir = call.kernel.futexes.waiters(key, ANY, 1).pop();
    let value = heir.map_or(0, |heir| call.kernel.tasks.thread(heir).tid | HAS_WAITERS);
    call.write_futex(word, value)?;
    call.wake_futex(key, ANY, 1);
    Ok(0)
}
