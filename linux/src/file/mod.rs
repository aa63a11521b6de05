//! Open files: the kinds that there are, and what they have in common.

mod console;
mod descriptors;
mod device;
mod host;
mod stream;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

pub use console::Console;
pub use descriptors::Descriptors;
pub use device::Device;
pub use host::HostFile;
use rustix::fs::FileType;
use rustix::io::Errno;
pub use stream::Stream;

use crate::abi::generic::*;
use crate::call::{Call, Failure, Reply, require};
use crate::fs::{Place, SharedPlace, Status};

/// One kind of thing that a descriptor can stand for.
pub trait FileObject: Any {
    fn kind(&self) -> FileType;

    fn status(&self) -> Reply<Status>;

    /// Where it was opened, for something that has had a name.
    fn place(&self) -> Option<&SharedPlace> {
        None
    }

    /// Whether offsets mean anything to it.
    fn is_seekable(&self) -> bool {
        true
    }

    /// Reads as much as it has, or is blocked if it has nothing yet.
    fn read(&self, call: &mut Call, offset: u64, buffer: &mut [u8]) -> Reply<usize>;

    /// Writes as much as it takes, or is blocked if it takes nothing yet.
    fn write(&self, call: &mut Call, offset: u64, bytes: &[u8]) -> Reply<usize>;

    /// The `POLL*` events that hold. Any that are not `wanted` may be left out.
    fn events(&self, _call: &mut Call, _wanted: u32) -> Reply<u32> {
        Ok(POLLIN | POLLOUT)
    }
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
            let is_terminal = self.object.kind() == FileType::CharacterDevice;
            let inode = self.object.status().map_or(0, |status| status.inode);
            return if is_terminal { "/dev/tty".into() } else { format!("pipe:[{inode}]").into() };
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

    fn transfer(&self, offset: Option<u64>, transfer: impl FnOnce(u64) -> Reply<usize>) -> Reply<usize> {
        require(offset.is_none() || self.object.is_seekable(), Errno::SPIPE)?;
        let length = match transfer(offset.unwrap_or(self.position.get())) {
            Err(Failure::Blocked) if self.has(O_NONBLOCK) => Err(Errno::AGAIN.into()),
            length => length,
        }?;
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
