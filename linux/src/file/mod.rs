//! Open files: the kinds that there are, and what they have in common.

mod console;
mod counter;
mod descriptors;
mod device;
mod epoll;
mod host;
mod pipe;
mod recording;
mod socket;
mod stream;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

pub use console::{Console, Listener};
pub use counter::{EventCounter, TimerCounter};
pub use descriptors::Descriptors;
pub use device::Device;
pub use epoll::{Epoll, Event};
pub use host::HostFile;
pub use pipe::{Pipe, PipeEnd};
pub use recording::Recording;
use rustix::fs::FileType;
use rustix::io::Errno;
pub use socket::{Address, BUFFER_SIZE, Envelope, Family, Kind, Socket, SocketNames};
pub use stream::Stream;

use crate::abi::generic::*;
use crate::call::{Call, Failure, Reply, require};
use crate::fs::{Disk, Place, SharedPlace, Status};
use crate::wait::WaitQueue;

/// One kind of thing that a descriptor can stand for.
pub trait FileObject: Any {
    /// Unknown for something that can never have a name.
    fn kind(&self) -> FileType {
        FileType::Unknown
    }

    fn status(&self) -> Reply<Status> {
        Ok(Status::made_up(Disk::Anonymous, 2, self.kind(), 0o600))
    }

    /// What `/proc` calls something of an unknown kind.
    fn anonymous_name(&self) -> &'static str {
        "unknown"
    }

    /// Where it was opened, for something that has had a name.
    fn place(&self) -> Option<&SharedPlace> {
        None
    }

    /// Whether offsets mean anything to it.
    fn is_seekable(&self) -> bool {
        self.place().is_some()
    }

    /// Reads as much as it has, or is blocked if it has nothing yet.
    fn read(&self, _call: &mut Call, _offset: u64, _buffer: &mut [u8]) -> Reply<usize> {
        Err(Errno::INVAL.into())
    }

    /// Writes as much as it takes, or is blocked if it takes nothing yet.
    fn write(&self, _call: &mut Call, _offset: u64, _bytes: &[u8]) -> Reply<usize> {
        Err(Errno::INVAL.into())
    }

    /// The `POLL*` events that hold. Any that are not `wanted` may be left out.
    fn events(&self, _call: &mut Call, _wanted: u32) -> Reply<u32> {
        Ok(POLLIN | POLLOUT)
    }

    /// What is woken when a guest may have changed its events.
    fn changes(&self) -> Option<&WaitQueue> {
        None
    }

    /// Takes note of the time that has passed, and has a blocked call made again when more of it would matter.
    fn catch_up(&self, _call: &mut Call) {}

    /// How many bytes wait to be read.
    fn unread(&self, _call: &mut Call) -> Reply<usize> {
        Err(Errno::NOTTY.into())
    }
}

fn events_that_hold<const N: usize>(events: [(u32, bool); N]) -> u32 {
    events.into_iter().filter(|&(_, holds)| holds).fold(0, |all, (event, _)| all | event)
}

/// The result of one `open`, which duplicates of its descriptor share.
pub struct OpenFile {
    pub object: Rc<dyn FileObject>,
    /// Generic `O_*` flags.
    pub flags: Cell<u32>,
    /// In bytes, or for a folder in names.
    pub position: Cell<u64>,
    /// The names that a folder had when it was last read from its start.
    pub listing: RefCell<Vec<PathBuf>>,
}

impl OpenFile {
    pub fn new(object: Rc<dyn FileObject>, flags: u32) -> Rc<Self> {
        let flags = Cell::new(flags & !(O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC));
        Rc::new(Self { object, flags, position: Cell::new(0), listing: RefCell::default() })
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags.get() & flag != 0
    }

    pub fn is_readable(&self) -> bool {
        matches!(self.flags.get() & (O_ACCMODE | O_PATH), O_RDONLY | O_RDWR)
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.flags.get() & (O_ACCMODE | O_PATH), O_WRONLY | O_RDWR)
    }

    pub fn downcast<T: FileObject>(&self) -> Option<&T> {
        (&*self.object as &dyn Any).downcast_ref()
    }

    pub fn host(&self) -> Option<&HostFile> {
        self.downcast()
    }

    pub fn regular(&self) -> Option<&HostFile> {
        self.host().filter(|host| host.kind == FileType::RegularFile)
    }

    /// Where it is, if it is a folder.
    pub fn folder(&self) -> Reply<SharedPlace> {
        let place = self.object.place().filter(|_| self.object.kind() == FileType::Directory);
        Ok(place.ok_or(Errno::NOTDIR)?.clone())
    }

    /// Where it is, if a path still leads to it.
    pub fn current_place(&self) -> Option<Place> {
        let place = self.object.place().filter(|_| self.host().is_none_or(HostFile::is_in_place));
        place.map(|place| place.borrow().clone())
    }

    /// What `/proc` calls it.
    pub fn name(&self) -> PathBuf {
        let Some(place) = self.object.place() else {
            let inode = self.object.status().map_or(0, |status| status.inode);
            return PathBuf::from(match self.object.kind() {
                FileType::CharacterDevice => "/dev/tty".into(),
                FileType::Fifo => format!("pipe:[{inode}]"),
                FileType::Socket => format!("socket:[{inode}]"),
                _ => format!("anon_inode:[{}]", self.object.anonymous_name()),
            });
        };
        let mut name = place.borrow().guest.clone();
        if self.current_place().is_none() {
            name.as_mut_os_string().push(" (deleted)");
        }
        name
    }

    /// Reads at `offset`, or else at the position, which then moves on.
    pub fn read(&self, call: &mut Call, offset: Option<u64>, buffer: &mut [u8]) -> Reply<usize> {
        self.transfer(offset, |offset| self.object.read(call, offset, buffer))
    }

    /// Writes as [`Self::read`] reads, except that a file opened for appending is always written at its end.
    pub fn write(&self, call: &mut Call, offset: Option<u64>, bytes: &[u8]) -> Reply<usize> {
        let Some(host) = self.host().filter(|_| self.has(O_APPEND)) else {
            return self.transfer(offset, |offset| self.object.write(call, offset, bytes));
        };
        let (length, end) = host.append(call, bytes)?;
        if offset.is_none() {
            self.position.set(end);
        }
        Ok(length)
    }

    /// Turns a wait into `EAGAIN` if the file is not to block.
    pub fn unless_blocking<T>(&self, reply: Reply<T>) -> Reply<T> {
        match reply {
            Err(Failure::Blocked) if self.has(O_NONBLOCK) => Err(Errno::AGAIN.into()),
            reply => reply,
        }
    }

    /// The generic events of `wanted` that hold, and those that are always reported.
    pub fn events(&self, call: &mut Call, wanted: u32) -> Reply<u32> {
        let synonyms = [POLLIN | POLLRDNORM, POLLOUT | POLLWRNORM];
        let widen =
            |events| synonyms.iter().fold(events, |all, both| if events & both == 0 { all } else { all | both });
        Ok(widen(self.object.events(call, widen(wanted))?) & (wanted | POLLERR | POLLHUP))
    }

    fn transfer(&self, offset: Option<u64>, transfer: impl FnOnce(u64) -> Reply<usize>) -> Reply<usize> {
        require(offset.is_none() || self.object.is_seekable(), Errno::SPIPE)?;
        let length = self.unless_blocking(transfer(offset.unwrap_or(self.position.get())))?;
        if offset.is_none() && self.object.kind() == FileType::RegularFile {
            self.position.set(self.position.get() + length as u64);
        }
        Ok(length)
    }
}

/// A folder of the guest's own `/dev`, `/proc` or `/sys`, or the bare path of something in one.
pub struct Placeholder {
    pub status: Status,
    pub place: SharedPlace,
}

impl FileObject for Placeholder {
    fn kind(&self) -> FileType {
        self.status.kind
    }

    fn status(&self) -> Reply<Status> {
        Ok(self.status)
    }

    fn place(&self) -> Option<&SharedPlace> {
        Some(&self.place)
    }

    fn read(&self, _: &mut Call, _: u64, _: &mut [u8]) -> Reply<usize> {
        Err(Errno::ISDIR.into())
    }

    fn write(&self, _: &mut Call, _: u64, _: &[u8]) -> Reply<usize> {
        Err(Errno::ISDIR.into())
    }
}
