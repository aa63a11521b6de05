//! A tree of files under a temporary folder that takes copies of some of them.
//!
//! A path is looked for in the upper folder and then in the tree below. *Raising* something copies it to the same path
//! in the upper folder and hides it below, so from then on a change to either side does not show on the other.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{CWD, FileType, Mode, Stat, lstat};
use tempfile::TempDir;

use super::{Aspect, Observations, names_in};

/// What an overlay lies on.
pub enum Base {
    Folder(PathBuf),
    Overlay(Rc<RefCell<Overlay>>),
}

/// Something that has just been copied to the upper folder.
pub struct Copied<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
    pub original: Stat,
    pub copy: Stat,
}

pub type OnCopy<'a> = &'a mut dyn FnMut(Copied) -> io::Result<()>;

/// Every path that it is given is absolute, and leads through folders alone.
pub struct Overlay {
    base: Base,
    upper: TempDir,
    /// The paths at and beneath which the base no longer shows.
    hidden: HashSet<PathBuf>,
    /// Takes notes of all that shows from the base.
    pub observations: Option<Observations>,
}

pub fn beneath(folder: &Path, path: &Path) -> PathBuf {
    folder.iter().chain(path.iter().skip(1)).collect()
}

impl Overlay {
    /// The name of the upper folder starts with `prefix`.
    pub fn new(base: Base, prefix: &str) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix(prefix).permissions(Permissions::from_mode(0o700));
        Ok(Self {
            base,
            upper: builder.tempdir_in(std::env::temp_dir().canonicalize()?)?,
            hidden: HashSet::new(),
            observations: None,
        })
    }

    /// Where it is kept on the host.
    pub fn folder(&self) -> &Path {
        self.upper.path()
    }

    /// `/` is one level down, so that no permissions that a guest sets can open it to other users.
    pub fn above(&self, path: &Path) -> PathBuf {
        beneath(&self.folder().join("root"), path)
    }

    /// Where it would be in the base, unless that is hidden.
    pub fn below(&self, path: &Path) -> Option<PathBuf> {
        path.ancestors().all(|path| !self.hidden.contains(path)).then(|| match &self.base {
            Base::Folder(folder) => beneath(folder, path),
            Base::Overlay(overlay) => overlay.borrow().locate(path),
        })
    }

    pub fn hide(&mut self, path: &Path) {
        self.hidden.insert(path.to_owned());
    }

    pub fn hidden(&self) -> impl Iterator<Item = &Path> {
        self.hidden.iter().map(PathBuf::as_path)
    }

    /// Where it is on the host.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let above = self.above(path);
        let below = self.below(path).filter(|_| lstat(&above).is_err());
        below.inspect(|below| self.note(Aspect::Entry, below)).unwrap_or(above)
    }

    fn note(&self, aspect: Aspect, path: &Path) {
        self.observations.iter().for_each(|observations| observations.note(aspect, path));
    }

    pub fn list(&self, folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
        let mut names = self.list_below(folder)?;
        if self.above(folder).is_dir() {
            names.extend(names_in(&self.above(folder))?);
        }
        Ok(names)
    }

    fn list_below(&self, folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
        let mut names = match (&self.base, self.below(folder).filter(|below| is_folder(below))) {
            (_, None) => BTreeSet::new(),
            (Base::Folder(_), Some(below)) => {
                self.note(Aspect::Listing, &below);
                let is_seen = |name: &PathBuf| {
                    !self.observations.iter().any(|it| it.is_hidden(&below.join(name)) && !it.is_hidden(&below))
                };
                names_in(&below)?.into_iter().filter(is_seen).collect()
            }
            (Base::Overlay(overlay), _) => overlay.borrow().list(folder)?,
        };
        names.retain(|name| !self.hidden.contains(&folder.join(name)));
        Ok(names)
    }

    /// Raises what is at `path`, or the lack of anything there. With `is_shallow` only the folder itself is copied,
    /// and what is in it still shows from below.
    pub fn raise(&mut self, path: &Path, is_shallow: bool, on_copy: OnCopy) -> io::Result<()> {
        // An open file's path may have come to lead elsewhere.
        for folder in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
            if !is_folder(&self.locate(folder)) {
                return Err(rustix::io::Errno::NOENT.into());
            }
            self.copy_up(folder, on_copy)?;
        }
        if is_shallow {
            self.copy_up(path, on_copy)?;
        } else if let Some(below) = self.below(path) {
            if lstat(below).is_ok() {
                self.copy_tree_up(path, on_copy)?;
            }
            self.hide(path);
        }
        Ok(())
    }

    /// Copies one thing whose folder has been copied, unless that has been done.
    fn copy_up(&self, path: &Path, on_copy: OnCopy) -> io::Result<()> {
        let (from, to) = (&self.locate(path), &self.above(path));
        if lstat(to).is_ok() {
            return Ok(());
        }
        let original = lstat(from)?;
        // Whoever unpacked an image may have left it read-only.
        let mode = Permissions::from_mode(original.st_mode & 0o777 | 0o600);
        match FileType::from_raw_mode(original.st_mode) {
            FileType::Directory => fs::create_dir(to)?,
            FileType::Symlink => symlink(fs::read_link(from)?, to)?,
            FileType::RegularFile => {
                self.note(Aspect::Content, from);
                fs::copy(from, to).and_then(|_| fs::set_permissions(to, mode)).inspect_err(|_| {
                    let _ = fs::remove_file(to);
                })?
            }
            FileType::Fifo => rustix::fs::mknodat(CWD, to, FileType::Fifo, Mode::RWXU, 0)?,
            // Like a device that is not there, a socket cannot be opened.
            _ => rustix::fs::mknodat(CWD, to, FileType::Socket, Mode::RWXU, 0)?,
        }
        on_copy(Copied { from, to, original, copy: lstat(to)? })
    }

    fn copy_tree_up(&self, path: &Path, on_copy: OnCopy) -> io::Result<()> {
        self.copy_up(path, on_copy)?;
        // Inodes are numbered in this order.
        self.list_below(path)?.iter().try_for_each(|name| self.copy_tree_up(&path.join(name), on_copy))
    }
}

impl Drop for Overlay {
    /// Lets pwb remove folders that the guest has made read-only.
    fn drop(&mut self) {
        visit_folders(self.folder(), &mut |folder| drop(fs::set_permissions(folder, Permissions::from_mode(0o700))));
    }
}

/// Visits each folder that can be reached, in order and before what is in it.
pub fn visit_folders(top: &Path, visit: &mut dyn FnMut(&Path)) {
    if is_folder(top) {
        visit(top);
        let names: BTreeSet<_> = names_in(top).into_iter().flatten().collect();
        names.iter().for_each(|name| visit_folders(&top.join(name), visit));
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
