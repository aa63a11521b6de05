//! Where a file is, for the guest and on the host.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use rustix::fs::{Mode, OFlags, open, openat};

use super::Scratch;

/// Where a folder goes when it is removed. Nothing can be there, so no path from it leads to what takes its old name.
const REMOVED: &str = "/proc/(deleted)";

/// Two absolute paths without links or dots, except that the last part may be a link. They differ inside the sysroot.
#[derive(Clone)]
pub struct Place {
    pub guest: PathBuf,
    pub host: PathBuf,
    /// What lies over the host's files, in a run that must not change them.
    pub scratch: Option<Rc<Scratch>>,
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.guest == other.guest && self.host == other.host
    }
}

impl Place {
    pub fn new(guest: PathBuf, host: PathBuf) -> Self {
        Self { guest, host, scratch: None }
    }

    pub fn on_host(path: PathBuf) -> Self {
        Self::new(path.clone(), path)
    }

    /// The path by which to reach it. The sandbox judges `host`, for which this may be a stand-in.
    pub fn real(&self) -> Cow<'_, Path> {
        self.scratch.as_ref().map_or(Cow::Borrowed(&self.host), |scratch| scratch.locate(&self.host).into())
    }

    pub fn is_in_sysroot(&self) -> bool {
        self.guest != self.host
    }

    pub fn is_removed(&self) -> bool {
        self.guest.starts_with(REMOVED)
    }

    /// Opens the folder that holds it, and gives its name there. This fails if another host process has put a link in
    /// the way since the place was found.
    pub fn entry(&self) -> rustix::io::Result<(OwnedFd, OsString)> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let (mut folder, real) = (open("/", flags, Mode::empty())?, self.real());
        for name in real.parent().into_iter().flatten().skip(1) {
            folder = openat(&folder, name, flags, Mode::empty())?;
        }
        Ok((folder, real.file_name().unwrap_or(".".as_ref()).to_owned()))
    }

    /// Where this is after `from` has been renamed to `to`, if that moves it.
    fn moved(&self, from: &Self, to: &Self) -> Option<Self> {
        let rest = self.host.strip_prefix(&from.host).ok()?;
        let beneath = |folder: &Path| folder.iter().chain(rest).collect();
        Some(Self { guest: beneath(&to.guest), host: beneath(&to.host), scratch: to.scratch.clone() })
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
