//! The guest's own `/dev`, `/proc` and `/sys`. Nothing in them comes from the host.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::FileType;

use super::{Disk, Place, Status};
use crate::file::{Device, OpenFile};
use crate::process::Process;

pub enum Entry {
    Folder,
    Device(Device),
    Link(PathBuf),
    /// A link that leads to this place, whichever side of the sysroot it is on.
    Shortcut(Place),
    /// A link to an open file.
    Descriptor(Rc<OpenFile>),
}

impl Entry {
    pub fn kind(&self) -> FileType {
        match self {
            Self::Folder => FileType::Directory,
            Self::Device(_) => FileType::CharacterDevice,
            _ => FileType::Symlink,
        }
    }

    pub fn link_text(&self) -> Option<PathBuf> {
        match self {
            Self::Folder | Self::Device(_) => None,
            Self::Link(text) => Some(text.clone()),
            Self::Shortcut(place) => Some(place.guest.clone()),
            Self::Descriptor(file) => Some(file.name()),
        }
    }

    pub fn status(&self, path: &Path) -> Status {
        let hash = blake3::hash(path.as_os_str().as_encoded_bytes());
        let inode = hash.as_bytes()[..3].iter().fold(1, |inode, &byte| inode << 8 | u64::from(byte));
        match self {
            Self::Device(device) => device.status(),
            Self::Folder => Status::made_up(Disk::Synthetic, inode, self.kind(), 0o555),
            _ => Status::made_up(Disk::Synthetic, inode, self.kind(), 0o777),
        }
    }
}

/// Whether a path is in one of these folders. `/dev/shm` holds ordinary files, so it is the host's.
pub fn covers(path: &Path) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|top| path.starts_with(top)) && !path.starts_with("/dev/shm")
}

pub fn find(path: &Path, process: &Process) -> Option<Entry> {
    let (folder, name) = (path.parent()?, path.file_name()?);
    entries(folder, process).into_iter().find(|entry| name == entry.0.as_str()).map(|entry| entry.1)
}

pub fn list(folder: &Path, process: &Process) -> Vec<PathBuf> {
    entries(folder, process).into_iter().map(|entry| entry.0.into()).collect()
}

fn entries(folder: &Path, process: &Process) -> Vec<(String, Entry)> {
    let link = |name: &str, text: &str| (name.to_owned(), Entry::Link(text.into()));
    let subfolder = |name: &str| (name.to_owned(), Entry::Folder);
    let pid = process.pid.to_string();
    let names: Vec<_> = folder.iter().skip(1).map(|name| name.to_str().unwrap_or_default()).collect();
    match names[..] {
        [] => ["dev", "proc", "sys"].map(subfolder).into(),
        ["dev"] => {
            let devices = Device::ALL.map(|device| (device.name().to_owned(), Entry::Device(device)));
            let links = [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")];
            devices.into_iter().chain(links.map(|(name, end)| link(name, &format!("/proc/self/fd{end}")))).collect()
        }
        ["proc"] => vec![link("self", &pid), subfolder(&pid)],
        ["proc", _] => vec![
            ("cwd".into(), Entry::Shortcut(process.working_folder.borrow().clone())),
            ("exe".into(), Entry::Shortcut(process.program.borrow().clone())),
            subfolder("fd"),
            link("root", "/"),
        ],
        ["proc", _, "fd"] => {
            let descriptors = process.descriptors.borrow();
            descriptors.iter().map(|(fd, file)| (fd.0.to_string(), Entry::Descriptor(file.clone()))).collect()
        }
        _ => Vec::new(),
    }
}
