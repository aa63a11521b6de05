//! Where a file is, for the guest and on the host.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use rustix::fs::{Mode, OFlags, open, openat};

/// Where a folder goes when it is removed. Nothing can be there, so no path from it leads to what takes its old name.
const REMOVED: &str = "/proc/(deleted)";

/// Two absolute paths without links or dots, except that the last part may be a link. They differ inside the sysroot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub guest: PathBuf,
    pub host: PathBuf,
}

impl Place {
    pub fn on_host(path: PathBuf) -> Self {
        Self { guest: path.clone(), host: path }
    }

    pub fn is_in_sysroot(&self) -> bool {
        self.guest != self.host
    }

    pub fn is_removed(&self) -> bool {
        self.guest.starts_with(REMOVED)
    }

    /// Opens the folder that holds it, and gives its name there. This fails if another host process has put a link in
    /// the way since the place was found.
    pub fn entry(&self) -> rustix::io::Result<(OwnedFd, &OsStr)> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = open("/", flags, Mode::empty())?;
        for name in self.host.parent().into_iter().flatten().skip(1) {
            folder = openat(&folder, name, flags, Mode::empty())?;
        }
        Ok((folder, self.host.file_name().unwrap_or(".".as_ref())))
    }

    /// Where this is after `from` has been renamed to `to`, if that moves it.
    fn moved(&self, from: &Self, to: &Self) -> Option<Self> {
        let rest = self.host.strip_prefix(&from.host).ok()?;
        let beneath = |folder: &Path| folder.iter().chain(rest).collect();
        Some(Self { guest: beneath(&to.guest), host: beneath(&to.host) })
    }
}

/// A place that follows its file when a guest renames it.
pub type SharedPlace = Rc<RefCell<Place>>;

/// The places of all open files and working folders.
#[derive(Default)]
pub struct Places(Vec<Weak<RefCell<Place>>>);

impl Places {
    pub fn track(&mut self, place: Place) -> SharedPlace {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|place| place.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        let shared = Rc::new(RefCell::new(place));
        self.0.push(Rc::downgrade(&shared));
        shared
    }

    pub fn removed(&self, folder: &Place) {
        self.renamed(folder, &Place::on_host(REMOVED.into()), false);
    }

    /// Follows a rename; with `exchanged`, `to` has also become `from`.
    pub fn renamed(&self, from: &Place, to: &Place, exchanged: bool) {
        for place in self.0.iter().filter_map(Weak::upgrade) {
            let mut place = place.borrow_mut();
            if let Some(moved) = place.moved(from, to).or_else(|| place.moved(to, from).filter(|_| exchanged)) {
                *place = moved;
            }
        }
    }
}
