//! The guest's own `/dev`, `/proc` and `/sys`. Nothing in them comes from the host.

mod process;
mod system;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::{Disk, Place, SharedPlace, Status};
use crate::call::{Call, Reply, require};
use crate::file::{Device, FileObject, OpenFile};
use crate::process::Process;
use crate::tasks::Tasks;

/// The thread that looks, and what there is to see.
pub struct Observer<'a> {
    pub tasks: &'a Tasks,
    pub task: Task,
    pub processors: usize,
}

/// The thread that a file is about. For a process it is the first.
#[derive(Clone, Copy, Default)]
pub struct Task {
    pub pid: u32,
    pub tid: u32,
}

/// Where the contents of a file come from.
#[derive(Clone, Copy)]
pub enum Text {
    Fixed(&'static str),
    OfSystem(fn(&mut Call) -> String),
    OfTask(fn(&mut Call, Task) -> Reply<Vec<u8>>, Task),
    /// `comm`, the one that can be written.
    Name(Task),
}

pub enum Entry {
    Folder,
    Device(Device),
    Text(Text),
    Link(PathBuf),
    /// A link that leads to this place, whichever side of the sysroot it is on.
    Shortcut(Place),
    /// A link to an open file.
    Descriptor(Rc<OpenFile>),
}

type Listing = Vec<(String, Entry)>;

impl Entry {
    pub fn kind(&self) -> FileType {
        match self {
            Self::Folder => FileType::Directory,
            Self::Device(_) => FileType::CharacterDevice,
            Self::Text(_) => FileType::RegularFile,
            _ => FileType::Symlink,
        }
    }

    pub fn link_text(&self) -> Option<PathBuf> {
        match self {
            Self::Folder | Self::Device(_) | Self::Text(_) => None,
            Self::Link(text) => Some(text.clone()),
            Self::Shortcut(place) => Some(place.guest.clone()),
            Self::Descriptor(file) => Some(file.name()),
        }
    }

    pub fn status(&self, path: &Path) -> Status {
        let hash = blake3::hash(path.as_os_str().as_encoded_bytes());
        let inode = hash.as_bytes()[..3].iter().fold(1, |inode, &byte| inode << 8 | u64::from(byte));
        let status = |permissions| Status::made_up(Disk::Synthetic, inode, self.kind(), permissions);
        match self {
            Self::Device(device) => device.status(),
            Self::Folder => status(0o555),
            Self::Text(Text::Fixed(text)) => Status { size: text.len() as u64, ..status(0o444) },
            Self::Text(Text::Name(_)) => status(0o644),
            Self::Text(_) => status(0o444),
            _ => status(0o777),
        }
    }
}

/// An open [`Text`], which is written afresh for each read from its start.
pub struct TextFile {
    pub text: Text,
    pub status: Status,
    pub place: SharedPlace,
    pub bytes: RefCell<Vec<u8>>,
}

impl FileObject for TextFile {
    fn kind(&self) -> FileType {
        FileType::RegularFile
    }

    fn status(&self) -> Reply<Status> {
        Ok(self.status)
    }

    fn place(&self) -> Option<&SharedPlace> {
        Some(&self.place)
    }

    fn read(&self, call: &mut Call, offset: u64, buffer: &mut [u8]) -> Reply<usize> {
        let mut bytes = self.bytes.borrow_mut();
        if offset == 0 || bytes.is_empty() {
            *bytes = match self.text {
                Text::Fixed(text) => text.into(),
                Text::OfSystem(write) => write(call).into(),
                Text::OfTask(write, task) => write(call, task)?,
                Text::Name(task) => (process::name(call, task) + "\n").into(),
            };
        }
        Ok(std::io::Read::read(&mut bytes.get(offset as usize..).unwrap_or_default(), buffer)?)
    }

    /// A thread may rename only those of its own process.
    fn write(&self, call: &mut Call, _: u64, bytes: &[u8]) -> Reply<usize> {
        let Text::Name(task) = self.text else { return Err(Errno::INVAL.into()) };
        require(task.pid == call.thread().pid, Errno::INVAL)?;
        process::rename(call, task, bytes)?;
        Ok(bytes.len())
    }
}

/// Whether a path is in one of these folders. `/dev/shm` holds ordinary files, so it is the host's.
pub fn covers(path: &Path) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|top| path.starts_with(top)) && !path.starts_with("/dev/shm")
}

pub fn find(path: &Path, observer: &Observer) -> Option<Entry> {
    let (folder, name) = (path.parent()?, path.file_name()?);
    entries(folder, observer).into_iter().find(|entry| name == entry.0.as_str()).map(|entry| entry.1)
}

pub fn list(folder: &Path, observer: &Observer) -> Vec<PathBuf> {
    entries(folder, observer).into_iter().map(|entry| entry.0.into()).collect()
}

/// What stands in for a file that would tell of the host's users or network.
pub fn stand_in(path: &Path) -> Option<Entry> {
    system::STAND_INS.iter().find(|row| path == Path::new(row.0)).map(|row| Entry::Text(Text::Fixed(row.1)))
}

fn link(name: &str, text: impl Into<PathBuf>) -> (String, Entry) {
    (name.into(), Entry::Link(text.into()))
}

fn subfolder(name: impl ToString) -> (String, Entry) {
    (name.to_string(), Entry::Folder)
}

fn entries(folder: &Path, observer: &Observer) -> Listing {
    let mut listing = system::entries(folder);
    let Task { pid, tid } = observer.task;
    let names: Vec<_> = folder.iter().skip(1).map(|name| name.to_str().unwrap_or_default()).collect();
    match names[..] {
        [] => listing.push(subfolder("dev")),
        ["dev"] => {
            listing.extend(Device::ALL.map(|device| (device.name().into(), Entry::Device(device))));
            let links = [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")];
            listing.extend(links.map(|(name, end)| link(name, format!("/proc/self/fd{end}"))));
        }
        ["proc"] => {
            listing.extend([link("self", pid.to_string()), link("thread-self", format!("{pid}/task/{tid}"))]);
            listing.push(link("mounts", "self/mounts"));
            listing.extend(observer.tasks.processes().map(|process| subfolder(process.pid)));
        }
        ["proc", pid, ref rest @ ..] => {
            let process = pid.parse().ok().and_then(|pid| observer.tasks.get_process(pid));
            listing.extend(process.into_iter().flat_map(|process| task_entries(observer, process, rest)));
        }
        ["sys", "devices", "system", "cpu"] => {
            listing.extend((0..observer.processors).map(|index| subfolder(format!("cpu{index}"))));
        }
        _ => {}
    }
    listing
}

/// The entries of a folder that is at `names` within that of a process.
fn task_entries(observer: &Observer, process: &Process, names: &[&str]) -> Listing {
    let pid = process.pid;
    let own = |tid| {
        let shortcut = |name: &str, place: &SharedPlace| (name.into(), Entry::Shortcut(place.borrow().clone()));
        let files =
            process::FILES.map(|(name, write)| (name.into(), Entry::Text(Text::OfTask(write, Task { pid, tid }))));
        let places = [shortcut("cwd", &process.working_folder), shortcut("exe", &process.program), link("root", "/")];
        files
            .into_iter()
            .chain(places)
            .chain([subfolder("fd"), ("comm".into(), Entry::Text(Text::Name(Task { pid, tid })))])
    };
    match names {
        [] => own(pid).chain([subfolder("task")]).collect(),
        ["task"] => process::threads(observer.tasks, pid).map(|thread| subfolder(thread.tid)).collect(),
        ["task", tid] => tid.parse().into_iter().flat_map(own).collect(),
        ["fd"] | ["task", _, "fd"] => {
            let descriptors = process.descriptors.borrow();
            descriptors.iter().map(|(fd, file)| (fd.0.to_string(), Entry::Descriptor(file.clone()))).collect()
        }
        _ => Vec::new(),
    }
}
