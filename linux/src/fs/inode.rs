//! What a guest is told about a file.
//!
//! Its type, size, permissions and modification time are input, and stay real. All else would differ between hosts, so
//! it is made up: inodes are numbered as the guest meets them, and its own changes carry its own time.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::time::Duration;

use pwb_emu::PageCache;
use rustix::fs::{FileType, Stat};

use crate::clock::{Clock, Timestamp};
use crate::file::{Pipe, Socket};
use crate::wait::WaitQueue;

/// The devices that files seem to be on.
#[derive(Clone, Copy)]
pub enum Disk {
    /// All files of the host.
    Host = 1,
    Synthetic,
    Devices,
    Streams,
    Pipes,
    Sockets,
    Anonymous,
}

#[derive(Clone, Copy)]
pub struct Status {
    pub disk: Disk,
    pub inode: u64,
    pub kind: FileType,
    pub permissions: u32,
    pub links: u64,
    /// The major and minor number, for a device.
    pub special: (u32, u32),
    pub size: u64,
    pub accessed: Timestamp,
    pub modified: Timestamp,
}

impl Status {
    pub const BLOCK_SIZE: u64 = 4096;

    /// The status of something that exists only inside the run.
    pub fn made_up(disk: Disk, inode: u64, kind: FileType, permissions: u32) -> Self {
        let start = Timestamp::after_start(Duration::ZERO);
        Self { disk, inode, kind, permissions, links: 1, special: (0, 0), size: 0, accessed: start, modified: start }
    }

    /// The kind, as it is in `st_mode`.
    pub fn type_bits(&self) -> u32 {
        if self.kind == FileType::Unknown { 0 } else { self.kind.as_raw_mode() }
    }
}

/// A file of the host that the guest has met.
#[derive(Default)]
pub struct Inode {
    /// 0 until the guest meets it.
    pub number: Cell<u64>,
    /// What the guest asked for when it made the file, which the host's umask may have cut down.
    pub permissions: Cell<Option<u32>>,
    pub accessed: Cell<Option<Timestamp>>,
    modified: Cell<Option<Timestamp>>,
    /// The guest has not looked at `modified` since the last change, so the next change need not move it.
    unseen: Cell<bool>,
    /// The guest made it or emptied it, so nothing in it is input.
    pub is_own: Cell<bool>,
    pub is_hashed: Cell<bool>,
    /// Its pages, while it has shared mappings.
    pub pages: RefCell<Weak<PageCache>>,
    /// What a FIFO stands for, while it is open.
    pub pipe: RefCell<Weak<Pipe>>,
    /// How many open files of the run have taken a lock on it.
    pub lockers: Cell<usize>,
    /// Woken when one of them may have let go.
    pub unlocked: WaitQueue,
    /// The socket that is bound to it.
    pub socket: RefCell<Weak<Socket>>,
}

impl Inode {
    pub fn status(&self, stat: &Stat) -> Status {
        let kind = FileType::from_raw_mode(stat.st_mode);
        let modified = self.modified.get().unwrap_or(modification_time(stat));
        self.unseen.set(false);
        // File systems disagree about these for a folder. One link means that its subfolders are not counted.
        let (size, links) = match kind {
            FileType::Directory => (Status::BLOCK_SIZE, stat.st_nlink.min(1)),
            _ => (stat.st_size as u64, stat.st_nlink),
        };
        Status {
            disk: Disk::Host,
            inode: self.number.get(),
            kind,
            permissions: self.permissions.get().unwrap_or(stat.st_mode & 0o7777),
            links,
            special: (rustix::fs::major(stat.st_rdev), rustix::fs::minor(stat.st_rdev)),
            size,
            accessed: self.accessed.get().unwrap_or(modified),
            modified,
        }
    }

    /// Notes a change by the guest.
    pub fn touch(&self, clock: &mut Clock) {
        if !self.unseen.replace(true) {
            self.modified.set(Some(clock.stamp()));
        }
    }

    pub fn set_modified(&self, time: Timestamp) {
        self.modified.set(Some(time));
        self.unseen.set(false);
    }

    pub fn mapped_pages(&self) -> Option<Rc<PageCache>> {
        self.pages.borrow().upgrade()
    }
}

fn modification_time(stat: &Stat) -> Timestamp {
    Timestamp { seconds: stat.st_mtime, nanoseconds: stat.st_mtime_nsec as u32 }
}

#[derive(Default)]
pub struct Inodes {
    /// By the host's device and inode.
    known: HashMap<(u64, u64), Rc<Inode>>,
    count: u64,
}

impl Inodes {
    pub fn of(&mut self, stat: &Stat) -> Rc<Inode> {
        let inode = self.unnumbered(stat);
        if inode.number.get() == 0 {
            inode.number.set(self.next_number());
        }
        inode
    }

    fn unnumbered(&mut self, stat: &Stat) -> Rc<Inode> {
        self.known.entry((stat.st_dev, stat.st_ino)).or_default().clone()
    }

    /// A number that nothing has had.
    pub fn next_number(&mut self) -> u64 {
        self.count += 1;
        // Inode 1 means a bad block to some programs.
        self.count + 1
    }

    /// Makes a copy pass for its original, whose descriptors and mappings stay with that.
    pub fn copied(&mut self, original: &Stat, copy: &Stat) {
        let inode = self.of(original);
        inode.unseen.set(false);
        // Mappings of the original cannot write, so new ones must not share their pages.
        inode.pages.take();
        self.share(original, copy);
    }

    /// Makes a copy and its original one file. The guest cannot tell that anything has happened.
    pub fn share(&mut self, original: &Stat, copy: &Stat) {
        let inode = self.disguise(original, original);
        self.known.insert((copy.st_dev, copy.st_ino), inode);
    }

    /// Has a file keep the time and permissions of `model` until the guest changes them.
    pub fn disguise(&mut self, file: &Stat, model: &Stat) -> Rc<Inode> {
        let inode = self.unnumbered(file);
        inode.modified.update(|time| time.or(Some(modification_time(model))));
        inode.permissions.update(|permissions| permissions.or(Some(model.st_mode & 0o7777)));
        inode
    }

    /// Has a file seem unchanged since the guest's clock started.
    pub fn make_timeless(&mut self, stat: &Stat) {
        self.unnumbered(stat).set_modified(Timestamp::after_start(Duration::ZERO));
    }

    /// Gives a new file a new number, even if the host has used an old one again.
    pub fn created(&mut self, stat: &Stat, permissions: u32, now: Timestamp) {
        self.known.remove(&(stat.st_dev, stat.st_ino));
        let inode = self.of(stat);
        inode.permissions.set(Some(permissions));
        inode.set_modified(now);
        inode.is_own.set(true);
    }
}
