//! Signals, sets of them, `siginfo_t` and `stack_t`, as a guest stores them.

use rustix::io::Errno;

use super::{Info, Signal, SignalSet, SignalStack, Source};
use crate::abi::{Field, Renumbering};
use crate::call::{Call, Pointer, Reply, require};
use crate::timer::TimerId;

const INFO_SIZE: usize = 128;

const SS_ONSTACK: u64 = 1;
const SS_DISABLE: u64 = 2;
const SS_AUTODISARM: u64 = 1 << 31;

impl Call<'_> {
    /// The signal that has this number for the guest.
    pub fn signal(&self, number: u32) -> Reply<Signal> {
        let constants = &self.abi.constants;
        require((1..=constants.signal_count).contains(&number), Errno::INVAL)?;
        Ok(Signal(constants.signals.to_generic(number).ok_or(Errno::INVAL)?))
    }

    /// The same where 0 stands for none.
    pub fn optional_signal(&self, number: u32) -> Reply<Option<Signal>> {
        (number != 0).then(|| self.signal(number)).transpose()
    }

    fn set_size(&self) -> usize {
        self.abi.constants.signal_count as usize / 8
    }

    /// Checks the size that the guest gives for a set.
    pub fn require_set_size(&self, size: u64) -> Reply<()> {
        require(size == self.set_size() as u64, Errno::INVAL)
    }

    pub fn read_signal_set(&mut self, from: Pointer) -> Reply<SignalSet> {
        let bytes = self.read_bytes(from, self.set_size())?;
        Ok(self.decode_signal_set(&bytes))
    }

    pub fn write_signal_set(&mut self, to: Pointer, set: SignalSet) -> Reply<()> {
        self.write_bytes(to, &self.encode_signal_set(set))
    }

    pub(super) fn decode_signal_set(&self, bytes: &[u8]) -> SignalSet {
        let append =
            |set: SignalSet, word| set << (8 * self.abi.word()) | SignalSet::from(self.abi.encoding().unsigned(word));
        let set = bytes.chunks(self.abi.word()).rfold(0, append);
        renumber(set, self.abi.constants.signals, |(generic, guest)| (guest, generic))
    }

    pub(super) fn encode_signal_set(&self, set: SignalSet) -> Vec<u8> {
        let (set, mut bytes) = (renumber(set, self.abi.constants.signals, |pair| pair), Vec::new());
        while bytes.len() < self.set_size() {
            let word = (set >> (8 * bytes.len())) as u64;
            self.abi.encoding().push(&mut bytes, self.abi.word(), word);
        }
        bytes
    }

    pub fn encode_info(&self, info: &Info) -> Vec<u8> {
        let (encoding, word) = (self.abi.encoding(), self.abi.word());
        let mut bytes = encoding.structure(self.abi.signals.info_header, |field| match field {
            Field::Signal => self.abi.constants.signals.to_guest(info.signal.0).into(),
            _ => info.code as u64,
        });
        let members: &[(usize, u64)] = match info.source {
            Source::Process { pid, value } => &[(4, pid.into()), (4, self.kernel.fs.owner().into()), (word, value)],
            Source::Fault(_, address) => &[(word, address)],
            Source::Timer { id: TimerId::Created(id), overrun, value } => {
                &[(4, id.into()), (4, overrun.into()), (word, value)]
            }
            Source::Timer { .. } | Source::Kernel => &[],
        };
        members.iter().for_each(|&(size, value)| encoding.push(&mut bytes, size, value));
        bytes.resize(INFO_SIZE, 0);
        bytes
    }

    /// The code and the value in a `siginfo_t` that a guest has filled in.
    pub fn read_info(&mut self, from: Pointer) -> Reply<(i32, u64)> {
        let header = self.abi.signals.info_header;
        let code = self.read_structure(from, header)?.signed(Field::Code) as i32;
        Ok((code, self.read_integer(from.offset(header.size() + 8), self.abi.word())?))
    }

    pub fn encode_signal_stack(&mut self) -> Vec<u8> {
        let (stack, stack_pointer) = (self.thread().signals.stack, self.stack_pointer());
        self.abi.encoding().structure(self.abi.structures.signal_stack, |field| match field {
            Field::Start => stack.start,
            Field::Size => stack.size,
            _ if stack.size == 0 => SS_DISABLE,
            _ if stack.disarms => SS_AUTODISARM,
            _ if stack.is_in_use(stack_pointer) => SS_ONSTACK,
            _ => 0,
        })
    }

    /// Makes the `stack_t` at `from` the caller's stack for handlers.
    pub fn read_signal_stack(&mut self, from: Pointer) -> Reply<()> {
        const MINSIGSTKSZ: u64 = 2048;
        let record = self.read_structure(from, self.abi.structures.signal_stack)?;
        let [start, size, flags] = [Field::Start, Field::Size, Field::Flags].map(|field| record.unsigned(field));
        let (stack_pointer, mode) = (self.stack_pointer(), flags & !SS_AUTODISARM);
        let stack = &mut self.thread().signals.stack;
        require(!stack.is_in_use(stack_pointer), Errno::PERM)?;
        require(mode <= SS_DISABLE, Errno::INVAL)?;
        require(mode == SS_DISABLE || size >= MINSIGSTKSZ, Errno::NOMEM)?;
        *stack = if mode == SS_DISABLE {
            SignalStack::default()
        } else {
            SignalStack { start, size, disarms: flags != mode }
        };
        Ok(())
    }
}

/// `direction` turns a pair of the renumbering into an old and a new number.
fn renumber(set: SignalSet, signals: Renumbering, direction: fn((u32, u32)) -> (u32, u32)) -> SignalSet {
    signals.0.iter().map(|&pair| direction(pair)).fold(set, |moved, (from, to)| {
        if set & Signal(from).bit() == 0 { moved & !Signal(to).bit() } else { moved | Signal(to).bit() }
    })
}
