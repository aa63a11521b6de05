//! Notes of all that a run learns about the host's files.
//!
//! If each note still holds later, the same run would go the same way. Times of modification are left out, so that a
//! fresh checkout changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Inodes, names_in};

/// What a run can learn about a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    /// Whether anything is there, its kind and permissions, and a file's size or a link's text.
    Entry,
    /// A file's bytes.
    Content,
    /// The names in a folder.
    Listing,
}

impl Aspect {
    const ALL: [Self; 3] = [Self::Entry, Self::Content, Self::Listing];
}

/// Facts about the host's files, each as it was when first asked for. Clones share them.
#[derive(Clone, Debug)]
pub struct Observations {
    /// What is neither listed nor noted, with all that is beneath it.
    hidden: Vec<PathBuf>,
    facts: Arc<Mutex<Facts>>,
    lacked_room: Arc<AtomicBool>,
}

type Facts = BTreeMap<(Aspect, PathBuf), String>;

impl Observations {
    /// `hidden` are absolute paths without links, such as the database's, that differ from run to run.
    pub fn new(hidden: Vec<PathBuf>) -> Self {
        Self { hidden, facts: Arc::default(), lacked_room: Arc::default() }
    }

    /// Keeps the coming and going of hidden files out of the times of their folders.
    pub(super) fn disguise(&self, inodes: &mut Inodes) {
        let folders: BTreeSet<_> =
            self.hidden.iter().filter_map(|path| path.parent()).chain([Path::new("/tmp")]).collect();
        folders.into_iter().flat_map(rustix::fs::lstat).for_each(|stat| inodes.make_timeless(&stat));
    }

    /// Looks at a path, unless that has been done.
    pub fn note(&self, aspect: Aspect, path: &Path) {
        self.note_as(aspect, path, || self.look(aspect, path));
    }

    pub(super) fn note_as(&self, aspect: Aspect, path: &Path, state: impl FnOnce() -> String) {
        if !self.is_hidden(path) {
            self.facts().entry((aspect, path.to_owned())).or_insert_with(state);
        }
    }

    pub(crate) fn note_lack_of_room(&self) {
        self.lacked_room.store(true, Ordering::Relaxed);
    }

    /// Whether the guest was told that a disk is full, which it might not be another time.
    pub fn lacked_room(&self) -> bool {
        self.lacked_room.load(Ordering::Relaxed)
    }

    /// The facts, in the form that [`Self::agrees_with`] reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for ((aspect, path), state) in self.facts().iter() {
            bytes.push(b'0' + *aspect as u8);
            bytes.extend([path.as_os_str().as_bytes(), b"\0", state.as_bytes(), b"\0"].concat());
        }
        bytes
    }

    /// Whether all that an earlier run saw is still so.
    pub fn agrees_with(&self, bytes: &[u8]) -> bool {
        let fields: Vec<_> = bytes.split(|&byte| byte == 0).collect();
        fields.chunks_exact(2).all(|fact| {
            let Some((digit, path)) = fact[0].split_first() else { return false };
            let Some(&aspect) = Aspect::ALL.get(usize::from(digit.wrapping_sub(b'0'))) else { return false };
            let path = Path::new(OsStr::from_bytes(path));
            self.facts().entry((aspect, path.to_owned())).or_insert_with(|| self.look(aspect, path)).as_bytes()
                == fact[1]
        })
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub(super) fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    fn look(&self, aspect: Aspect, path: &Path) -> String {
        let state = match aspect {
            Aspect::Entry => entry(path),
            Aspect::Content => content(path),
            Aspect::Listing => self.listing(path),
        };
        state.unwrap_or_else(|error| format!("!{}", error.raw_os_error().unwrap_or(0)))
    }

    fn listing(&self, folder: &Path) -> io::Result<String> {
        let names: BTreeSet<_> = names_in(folder)?.into_iter().filter(|it| !self.is_hidden(&folder.join(it))).collect();
        let mut hasher = blake3::Hasher::new();
        names.iter().for_each(|name| _ = hasher.update(name.as_os_str().as_bytes()).update(b"/"));
        Ok(hasher.finalize().to_string())
    }
}

fn entry(path: &Path) -> io::Result<String> {
    let found = path.symlink_metadata()?;
    Ok(if found.is_symlink() {
        format!("{:?}", fs::read_link(path)?)
    } else {
        format!("{:o} {}", found.mode(), if found.is_file() { found.len() } else { 0 })
    })
}

fn content(path: &Path) -> io::Result<String> {
    // Reading a FIFO or a device might never end.
    if !path.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string())
}
