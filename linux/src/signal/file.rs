//! `signalfd`: a file from which the reader's pending signals are read.

use std::cell::Cell;
use std::rc::Rc;

use rustix::io::Errno;

use super::{Info, SignalSet, Source};
use crate::abi::generic::POLLIN;
use crate::call::{Call, Failure, Reply, require};
use crate::file::FileObject;
use crate::timer::TimerId;
use crate::wait::WaitQueue;

/// The size of `struct signalfd_siginfo`, which is the same on every architecture.
const RECORD_SIZE: usize = 128;

pub struct SignalFile {
    pub wanted: Cell<SignalSet>,
    /// That of the process that opened it.
    pub signal_sent: Rc<WaitQueue>,
}

impl SignalFile {
    /// The reader may have inherited the file, and it is the reader's signals that count.
    fn watch(call: &mut Call) {
        let queue = call.process().signal_sent.clone();
        call.wait_on(&queue);
    }
}

impl FileObject for SignalFile {
    fn anonymous_name(&self) -> &'static str {
        "signalfd"
    }

    fn read(&self, call: &mut Call, _: u64, buffer: &mut [u8]) -> Reply<usize> {
        require(buffer.len() >= RECORD_SIZE, Errno::INVAL)?;
        let mut length = 0;
        for record in buffer.chunks_exact_mut(RECORD_SIZE) {
            let Some(info) = call.take_pending(self.wanted.get()) else { break };
            fill(call, record, &info);
            length += RECORD_SIZE;
        }
        Self::watch(call);
        if length == 0 { Err(Failure::Blocked) } else { Ok(length) }
    }

    fn events(&self, call: &mut Call, _: u32) -> Reply<u32> {
        Self::watch(call);
        Ok(if call.pending_signals() & self.wanted.get() == 0 { 0 } else { POLLIN })
    }

    fn changes(&self) -> Option<&WaitQueue> {
        Some(&self.signal_sent)
    }
}

fn fill(call: &Call, record: &mut [u8], info: &Info) {
    const SIGNAL: usize = 0;
    const CODE: usize = 8;
    const PID: usize = 12;
    const UID: usize = 16;
    const TIMER: usize = 24;
    const OVERRUN: usize = 32;
    const STATUS: usize = 40;
    const INTEGER: usize = 44;
    const POINTER: usize = 48;
    record.fill(0);
    let user = call.kernel.fs.owner().into();
    let mut put = |offset: usize, value: u64| {
        call.abi.encoding().store(&mut record[offset..][..if offset == POINTER { 8 } else { 4 }], value);
    };
    put(SIGNAL, call.abi.constants.signals.to_guest(info.signal.0).into());
    put(CODE, info.code as u64);
    let members: &[(usize, u64)] = match info.source {
        // Of the signals that come from a process, only those about a child have a positive code.
        Source::Process { pid, value } if info.code > 0 => &[(PID, pid.into()), (UID, user), (STATUS, value)],
        Source::Process { pid, value } => &[(PID, pid.into()), (UID, user), (INTEGER, value), (POINTER, value)],
        Source::Timer { id: TimerId::Created(id), overrun, value } => {
            &[(TIMER, id.into()), (OVERRUN, overrun.into()), (INTEGER, value), (POINTER, value)]
        }
        _ => &[],
    };
    members.iter().for_each(|&(offset, value)| put(offset, value));
}
