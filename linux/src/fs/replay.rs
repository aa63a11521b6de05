//! The files of a run that is repeated: it must find them as the first run did, and change none of them.
//!
//! The first run changes the host's files, but raises each one into its [`Originals`] before it does, so that overlay
//! goes on showing the host as it was. A repeat has a [`Scratch`] overlay on top of that, and raises each file into it
//! before a change, which then goes to the copy. Both work on host paths, beneath the sandbox and the sysroot, so a
//! guest is allowed and told the same things as in the first run.

use std::cell::{Cell, RefCell};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use rustix::fs::{Access, FileType, Mode, OFlags, Stat, access, fstat, lstat};
use rustix::io::Errno;

use super::overlay::{Base, Copied, Overlay, visit_folders};
use super::{Change, FileSystem, Found, Inodes, Node, Observations, Place, names_in};

/// Files that are only read are kept too, in case the user changes them meanwhile, up to this size in all.
const KEPT_INPUT: u64 = 256 << 20;

/// What becomes of a guest's changes to files.
#[derive(Clone, Default)]
pub enum Files {
    /// They are made.
    #[default]
    Real,
    /// They are made, and what they replace is kept.
    Recorded(Rc<Originals>),
    /// They are thrown away.
    Scratch(Rc<Scratch>),
}

/// The host's files as they were before a run.
pub struct Originals {
    overlay: Rc<RefCell<Overlay>>,
    /// The status of each original, and of its copy.
    copies: RefCell<Vec<(Stat, Stat)>>,
    /// The size of the copies of inputs.
    input_size: Cell<u64>,
    /// Why something that has changed could not be kept.
    loss: RefCell<Option<String>>,
}

impl Originals {
    /// Fails if the temporary folder cannot be used.
    pub fn new() -> io::Result<Rc<Self>> {
        let mut overlay = Overlay::new(Base::Folder("/".into()), "pwb-originals-")?;
        overlay.hide(&PathBuf::from(overlay.folder()));
        Ok(Rc::new(Self {
            overlay: Rc::new(overlay.into()),
            copies: RefCell::default(),
            input_size: 0.into(),
            loss: RefCell::default(),
        }))
    }

    /// The host paths at which the run has made something where nothing was.
    pub fn new_paths(&self) -> Vec<PathBuf> {
        let overlay = self.overlay.borrow();
        let is_new = |path: &&Path| *path != overlay.folder() && lstat(overlay.above(path)).is_err();
        overlay.hidden().filter(is_new).filter(|path| lstat(*path).is_ok()).map(Path::to_owned).collect()
    }

    fn keep(&self, path: &Path, is_shallow: bool) -> io::Result<()> {
        let mut overlay = self.overlay.borrow_mut();
        if overlay.below(path).is_none() {
            return Ok(());
        }
        overlay.raise(path, is_shallow, &mut |copied| {
            self.copies.borrow_mut().push((copied.original, copied.copy));
            keep_read_only(&copied)
        })
    }
}

/// Takes all that one run changes.
pub struct Scratch {
    overlay: RefCell<Overlay>,
    originals: Option<Rc<Originals>>,
    /// The files that the guest has opened without raising them.
    readers: RefCell<Vec<Weak<File>>>,
}

impl Scratch {
    /// Shows `originals`, or else the host as it is, with nothing at the `absent` paths.
    pub fn new(originals: Option<Rc<Originals>>, absent: &[PathBuf]) -> io::Result<Rc<Self>> {
        if let Some(loss) = originals.as_ref().and_then(|originals| originals.loss.borrow().clone()) {
            return Err(io::Error::other(loss));
        }
        let base = originals.as_ref().map_or(Base::Folder("/".into()), |kept| Base::Overlay(kept.overlay.clone()));
        let mut overlay = Overlay::new(base, "pwb-scratch-")?;
        overlay.hide(&PathBuf::from(overlay.folder()));
        absent.iter().for_each(|path| overlay.hide(path));
        Ok(Rc::new(Self { overlay: overlay.into(), originals, readers: RefCell::default() }))
    }

    /// Shows the host as it is, and takes notes of what the guest sees there.
    pub fn observed(observations: Observations) -> io::Result<Rc<Self>> {
        Self::new(None, &[]).inspect(|scratch| scratch.overlay.borrow_mut().observations = Some(observations))
    }

    /// The folder that stands for `/` and holds what the guest has changed. The first change makes it.
    pub fn changes(&self) -> PathBuf {
        self.overlay.borrow().above(Path::new("/"))
    }

    /// A hash of what is in the files that the guest has changed. Their names may be random, and are left out.
    pub fn digest(&self) -> blake3::Hash {
        let mut hashes = Vec::new();
        visit_folders(&self.changes(), &mut |folder| {
            let paths = names_in(folder).into_iter().flatten().map(|name| folder.join(name));
            let files = paths.filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file())).flat_map(File::open);
            hashes.extend(
                files.flat_map(|file| blake3::Hasher::new().update_reader(file).map(|it| *it.finalize().as_bytes())),
            );
        });
        hashes.sort_unstable();
        blake3::hash(hashes.as_flattened())
    }

    pub(super) fn locate(&self, path: &Path) -> PathBuf {
        self.overlay.borrow().locate(path)
    }

    pub(super) fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(self.overlay.borrow().list(folder)?.into_iter().collect())
    }

    fn is_raised(&self, path: &Path) -> bool {
        self.overlay.borrow().below(path).is_none()
    }

    fn raise(&self, path: &Path, is_shallow: bool, inodes: &mut Inodes) -> io::Result<()> {
        self.overlay.borrow_mut().raise(path, is_shallow, &mut |copied| {
            inodes.share(&copied.original, &copied.copy);
            self.redirect_readers(&copied)?;
            keep_read_only(&copied)
        })
    }

    /// Points the descriptors and mappings of a file at its copy, so that they see the changes to come.
    fn redirect_readers(&self, copied: &Copied) -> io::Result<()> {
        for reader in self.readers.borrow().iter().filter_map(Weak::upgrade) {
            if fstat(&reader).is_ok_and(|it| (it.st_dev, it.st_ino) == (copied.original.st_dev, copied.original.st_ino))
            {
                let flags = rustix::fs::fcntl_getfl(&reader)? | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                let copy = rustix::fs::open(copied.to, flags, Mode::empty())?;
                // SAFETY: both descriptors are open, and `reader` goes on owning its number.
                if unsafe { libc::dup3(copy.as_raw_fd(), reader.as_raw_fd(), libc::O_CLOEXEC) } < 0 {
                    return Err(io::Error::last_os_error());
                }
            }
        }
        Ok(())
    }

    /// The host's file system that a path is on, or would be on.
    fn device_of(path: &Path) -> Option<u64> {
        path.ancestors().skip(1).find_map(|folder| lstat(folder).ok()).map(|stat| stat.st_dev)
    }
}

fn keep_read_only(copied: &Copied) -> io::Result<()> {
    let is_file = FileType::from_raw_mode(copied.copy.st_mode) == FileType::RegularFile;
    if is_file && access(copied.from, Access::WRITE_OK).is_err() {
        fs::set_permissions(copied.to, Permissions::from_mode(copied.copy.st_mode & 0o555))?;
    }
    Ok(())
}

impl Files {
    pub(super) fn scratch(&self) -> Option<Rc<Scratch>> {
        if let Self::Scratch(scratch) = self { Some(scratch.clone()) } else { None }
    }

    /// The notes that are being taken of the host's files.
    pub fn observations(&self) -> Option<Observations> {
        self.scratch()?.overlay.borrow().observations.clone()
    }

    /// Gives the kept copies the times and permissions of their originals.
    pub(super) fn disguise(&self, inodes: &mut Inodes) {
        self.observations().iter().for_each(|observations| observations.disguise(inodes));
        for originals in self.scratch().and_then(|scratch| scratch.originals.clone()).iter() {
            originals.copies.borrow().iter().for_each(|(original, copy)| drop(inodes.disguise(copy, original)));
        }
    }
}

impl FileSystem {
    /// Gets ready for a change that the sandbox allows.
    pub(super) fn prepare_change(&mut self, found: &mut Found, change: Change) -> io::Result<()> {
        let is_shallow = change == Change::Contents && found.kind() == FileType::Directory;
        let path = &found.place.host;
        match &self.files {
            Files::Real => {}
            Files::Recorded(originals) => {
                if let Err(error) = originals.keep(path, is_shallow) {
                    let loss = || format!("no copy could be kept of {path:?}, which the program changed: {error}");
                    originals.loss.borrow_mut().get_or_insert_with(loss);
                }
            }
            Files::Scratch(scratch) => {
                // The copy of a folder can always be written to.
                let folder = path.parent().filter(|folder| change != Change::Contents && !scratch.is_raised(folder));
                if let Some(Err(refusal @ (Errno::ACCESS | Errno::ROFS))) =
                    folder.map(|it| access(it, Access::WRITE_OK))
                {
                    return Err(refusal.into());
                }
                found.place.scratch = Some(scratch.clone());
                // A path that was absent from the start still needs its folders.
                if !scratch.is_raised(path) || !found.exists() {
                    scratch.raise(path, is_shallow, &mut self.inodes)?;
                    if found.exists() {
                        found.node = Node::Host(lstat(&*found.place.real())?);
                    }
                }
            }
        }
        Ok(())
    }

    /// Notes a file that has been opened only for reading. It is an input if it has a size.
    pub(super) fn note_reader(&self, file: &Rc<File>, place: &Place, input_size: Option<u64>) {
        match &self.files {
            Files::Recorded(originals) if !self.is_in_image(place) => {
                let total = input_size.map(|size| size.saturating_add(originals.input_size.get()));
                // Without the copy a repeat reads the file itself.
                if let Some(total) =
                    total.filter(|&total| total <= KEPT_INPUT && originals.keep(&place.host, false).is_ok())
                {
                    originals.input_size.set(total);
                }
            }
            Files::Scratch(scratch) => {
                let mut readers = scratch.readers.borrow_mut();
                readers.retain(|reader| reader.strong_count() > 0);
                readers.push(Rc::downgrade(file));
            }
            _ => {}
        }
    }

    /// Gives a repeat its own copy of an open file, so that its locks meet those of no other run.
    pub fn isolate(&mut self, place: &Place, kind: FileType) -> io::Result<()> {
        match place.scratch.as_ref().filter(|scratch| !scratch.is_raised(&place.host) && !self.is_in_image(place)) {
            Some(scratch) => scratch.raise(&place.host, kind == FileType::Directory, &mut self.inodes),
            None => Ok(()),
        }
    }

    /// Fails as the host would if a name cannot be moved or linked from one place to the other. Copies are all on one
    /// file system, wherever their originals are.
    pub fn require_same_disk(&self, from: &Place, to: &Place) -> Result<(), Errno> {
        let is_apart = from.scratch.is_some() && Scratch::device_of(&from.host) != Scratch::device_of(&to.host);
        if is_apart { Err(Errno::XDEV) } else { Ok(()) }
    }
}
