//! Sending signals, and choosing what they do.

use rustix::io::Errno;

use crate::abi::generic::{SIG_BLOCK, SIG_SETMASK, SIG_UNBLOCK};
use crate::abi::{Field, Renumbering};
use crate::call::{Call, Pointer, Reply, require};
use crate::signal::{Action, Signal, SignalSet, SignalStack, UNSTOPPABLE};

impl Call<'_> {
    /// The signal that has this number for the guest.
    fn signal(&self, number: u32) -> Reply<Signal> {
        let constants = &self.abi.constants;
        require((1..=constants.signal_count).contains(&number), Errno::INVAL)?;
        Ok(Signal(constants.signals.to_generic(number).ok_or(Errno::INVAL)?))
    }

    /// Checks the size that the guest gives for a set.
    fn require_set_size(&self, size: u64) -> Reply<()> {
        require(size == u64::from(self.abi.constants.signal_count / 8), Errno::INVAL)
    }

    /// The position of each `long` of a set.
    fn set_words(&self) -> impl ExactSizeIterator<Item = u32> + use<> {
        (0..self.abi.constants.signal_count).step_by(8 * self.abi.word())
    }

    fn read_signal_set(&mut self, from: Pointer) -> Reply<SignalSet> {
        let words = self.read_integers(from, self.abi.word(), self.set_words().len())?;
        let set = words.into_iter().zip(self.set_words()).map(|(word, shift)| SignalSet::from(word) << shift).sum();
        Ok(renumber(set, self.abi.constants.signals, |(generic, guest)| (guest, generic)))
    }

    /// Blocks the set at `from`, if there is one, in place of the usual signals until the call is over.
    pub(super) fn read_mask_for_call(&mut self, from: Pointer, size: u64) -> Reply<()> {
        let Some(from) = from.given() else { return Ok(()) };
        self.require_set_size(size)?;
        let mask = self.read_signal_set(from)?;
        self.mask_during_call(mask & !UNSTOPPABLE);
        Ok(())
    }

    fn write_signal_set(&mut self, to: Pointer, set: SignalSet) -> Reply<()> {
        let set = renumber(set, self.abi.constants.signals, |pair| pair);
        self.write_words(to, &self.set_words().map(|shift| (set >> shift) as u64).collect::<Vec<_>>())
    }
}

/// `direction` turns a pair of the renumbering into an old and a new number.
fn renumber(set: SignalSet, signals: Renumbering, direction: fn((u32, u32)) -> (u32, u32)) -> SignalSet {
    signals.0.iter().map(|&pair| direction(pair)).fold(set, |moved, (from, to)| {
        if set & Signal(from).bit() == 0 { moved & !Signal(to).bit() } else { moved | Signal(to).bit() }
    })
}

pub fn sigaction(call: &mut Call, number: u32, new: Pointer, old: Pointer, set_size: u64) -> Reply {
    call.require_set_size(set_size)?;
    let (signal, layout) = (call.signal(number)?, call.abi.structures.sigaction);
    let before = call.process().actions.get(signal);
    if let Some(new) = new.given() {
        require(signal.bit() & UNSTOPPABLE == 0, Errno::INVAL)?;
        let (record, mask) = (call.read_structure(new, layout)?, call.read_signal_set(new.offset(layout.size()))?);
        let [handler, flags, restorer] =
            [Field::Handler, Field::Flags, Field::Restorer].map(|field| record.unsigned(field));
        call.process().actions.set(signal, Action { handler, flags, restorer, mask: mask & !UNSTOPPABLE });
        if call.process().actions.ignores(signal) {
            call.thread().signals.pending.remove(&signal);
        }
    }
    if let Some(old) = old.given() {
        call.write_structure(old, layout, |field| match field {
            Field::Handler => before.handler,
            Field::Flags => before.flags,
            _ => before.restorer,
        })?;
        call.write_signal_set(old.offset(layout.size()), before.mask)?;
    }
    Ok(0)
}

pub fn sigprocmask(call: &mut Call, operation: u32, new: Pointer, old: Pointer, set_size: u64) -> Reply {
    call.require_set_size(set_size)?;
    let before = call.thread().signals.blocked;
    if let Some(new) = new.given() {
        let set = call.read_signal_set(new)? & !UNSTOPPABLE;
        call.thread().signals.blocked = match call.abi.constants.mask_operations.to_generic(operation) {
            Some(SIG_BLOCK) => before | set,
            Some(SIG_UNBLOCK) => before & !set,
            Some(SIG_SETMASK) => set,
            _ => return Err(Errno::INVAL.into()),
        };
    }
    old.given().map(|old| call.write_signal_set(old, before)).transpose()?;
    Ok(0)
}

pub fn sigpending(call: &mut Call, to: Pointer, set_size: u64) -> Reply {
    call.require_set_size(set_size)?;
    let pending = call.thread().signals.pending.keys().map(|signal| signal.bit()).sum();
    call.write_signal_set(to, pending)?;
    Ok(0)
}

pub fn sigaltstack(call: &mut Call, new: Pointer, old: Pointer) -> Reply {
    const SS_DISABLE: u64 = 2;
    const MINSIGSTKSZ: u64 = 2048;
    let (layout, before) = (call.abi.structures.signal_stack, call.thread().signals.stack);
    if let Some(new) = new.given() {
        let record = call.read_structure(new, layout)?;
        let stack = SignalStack { start: record.unsigned(Field::Start), size: record.unsigned(Field::Size) };
        let disables = record.unsigned(Field::Flags) & SS_DISABLE != 0;
        require(disables || stack.size >= MINSIGSTKSZ, Errno::NOMEM)?;
        call.thread().signals.stack = if disables { SignalStack::default() } else { stack };
    }
    if let Some(old) = old.given() {
        call.write_structure(old, layout, |field| match field {
            Field::Start => before.start,
            Field::Size => before.size,
            _ if before.size == 0 => SS_DISABLE,
            _ => 0,
        })?;
    }
    Ok(0)
}

/// No process outside the run can be reached.
fn send(call: &mut Call, is_caller: bool, number: u32) -> Reply {
    let signal = (number != 0).then(|| call.signal(number)).transpose()?;
    require(is_caller, Errno::SRCH)?;
    if let Some(signal) = signal {
        call.raise(signal, "sent by the program itself");
    }
    Ok(0)
}

pub fn kill(call: &mut Call, pid: i32, number: u32) -> Reply {
    let process = call.process();
    let is_caller = [0, process.pid as i32, -(process.group as i32)].contains(&pid);
    send(call, is_caller, number)
}

pub fn tgkill(call: &mut Call, pid: i32, tid: u32, number: u32) -> Reply {
    let thread = call.thread();
    let is_caller = [0, thread.pid as i32].contains(&pid) && tid == thread.tid;
    send(call, is_caller, number)
}
