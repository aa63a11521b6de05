//! Pipes and FIFOs. Their bytes never leave the run.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::Read;
use std::rc::Rc;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::FileObject;
use crate::abi::generic::*;
use crate::call::{Call, Reply, require};
use crate::fs::{SharedPlace, Status};
use crate::wait::WaitQueue;

/// A write of at most this much is never split.
pub const PIPE_BUF: usize = 4096;

const USUAL_CAPACITY: usize = 1 << 16;
const LARGEST_CAPACITY: usize = 1 << 20;

/// The readers of a pipe, or its writers.
#[derive(Default)]
struct Side {
    open: Cell<u64>,
    ever_opened: Cell<u64>,
    changes: WaitQueue,
}

pub struct Pipe {
    status: Status,
    bytes: RefCell<VecDeque<u8>>,
    pub capacity: Cell<usize>,
    readers: Side,
    writers: Side,
}

impl Pipe {
    pub fn new(status: Status) -> Rc<Self> {
        let (readers, writers) = Default::default();
        Rc::new(Self { status, bytes: RefCell::default(), capacity: USUAL_CAPACITY.into(), readers, writers })
    }

    /// `access` is `O_RDONLY`, `O_WRONLY` or `O_RDWR`.
    pub fn open(self: &Rc<Self>, access: u32, place: Option<SharedPlace>) -> Rc<PipeEnd> {
        let other = if access == O_RDONLY { &self.writers } else { &self.readers };
        let end = PipeEnd { pipe: self.clone(), access, place, bygone: other.ever_opened.get() - other.open.get() };
        for side in end.sides() {
            side.open.update(|count| count + 1);
            side.ever_opened.update(|count| count + 1);
        }
        end.other_side().changes.wake();
        Rc::new(end)
    }

    pub fn resize(&self, wanted: usize) -> Reply {
        require(wanted <= LARGEST_CAPACITY, Errno::PERM)?;
        let capacity = wanted.max(PIPE_BUF).next_power_of_two();
        require(capacity >= self.bytes.borrow().len(), Errno::BUSY)?;
        self.capacity.set(capacity);
        self.writers.changes.wake();
        Ok(capacity as u64)
    }

    fn room(&self) -> usize {
        self.capacity.get() - self.bytes.borrow().len()
    }
}

pub struct PipeEnd {
    pub pipe: Rc<Pipe>,
    access: u32,
    /// For a FIFO.
    place: Option<SharedPlace>,
    /// How many ends on the other side had come and gone before this one was opened.
    bygone: u64,
}

impl PipeEnd {
    fn sides(&self) -> impl Iterator<Item = &Side> {
        let readers = (self.access != O_WRONLY).then_some(&self.pipe.readers);
        readers.into_iter().chain((self.access != O_RDONLY).then_some(&self.pipe.writers))
    }

    fn other_side(&self) -> &Side {
        if self.access == O_RDONLY { &self.pipe.writers } else { &self.pipe.readers }
    }

    /// Whether the other side has been open at some time since this end was.
    pub fn has_met_partner(&self) -> bool {
        self.other_side().ever_opened.get() > self.bygone
    }

    /// An end that both reads and writes watches with the readers, so they hear of new room too while there is one.
    fn wake_writers(&self) {
        self.pipe.writers.changes.wake();
        if self.place.is_some() {
            self.pipe.readers.changes.wake();
        }
    }
}

impl Drop for PipeEnd {
    fn drop(&mut self) {
        self.sides().for_each(|side| side.open.update(|count| count - 1));
        self.pipe.readers.changes.wake();
        self.pipe.writers.changes.wake();
    }
}

impl FileObject for PipeEnd {
    fn kind(&self) -> FileType {
        FileType::Fifo
    }

    fn status(&self) -> Reply<Status> {
        Ok(self.pipe.status)
    }

    fn place(&self) -> Option<&SharedPlace> {
        self.place.as_ref()
    }

    fn is_seekable(&self) -> bool {
        false
    }

    fn read(&self, call: &mut Call, _: u64, buffer: &mut [u8]) -> Reply<usize> {
        let pipe = &self.pipe;
        let (length, was_full) = (buffer.len().min(pipe.bytes.borrow().len()), pipe.room() < PIPE_BUF);
        if length == 0 && pipe.writers.open.get() > 0 {
            return Err(call.block_on(&pipe.readers.changes));
        }
        pipe.bytes.borrow_mut().read_exact(&mut buffer[..length])?;
        if was_full {
            self.wake_writers();
        }
        Ok(length)
    }

    fn write(&self, call: &mut Call, _: u64, bytes: &[u8]) -> Reply<usize> {
        let pipe = &self.pipe;
        require(pipe.readers.open.get() > 0, Errno::PIPE)?;
        if pipe.room() < bytes.len().min(PIPE_BUF) {
            return Err(call.block_on(&pipe.writers.changes));
        }
        let length = bytes.len().min(pipe.room());
        pipe.bytes.borrow_mut().extend(&bytes[..length]);
        pipe.readers.changes.wake();
        Ok(length)
    }

    fn events(&self, _: &mut Call, _: u32) -> Reply<u32> {
        let (pipe, reads, writes) = (&self.pipe, self.access != O_WRONLY, self.access != O_RDONLY);
        Ok(super::events_that_hold([
            (POLLIN, reads && !pipe.bytes.borrow().is_empty()),
            (POLLHUP, reads && pipe.writers.open.get() == 0 && self.has_met_partner()),
            (POLLOUT, writes && pipe.room() >= PIPE_BUF),
            (POLLERR, writes && pipe.readers.open.get() == 0),
        ]))
    }

    fn changes(&self) -> Option<&WaitQueue> {
        self.sides().next().map(|side| &side.changes)
    }

    fn unread(&self, _: &mut Call) -> Reply<usize> {
        Ok(self.pipe.bytes.borrow().len())
    }
}
