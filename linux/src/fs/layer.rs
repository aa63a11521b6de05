//! `--root`: an image that is never changed, under a temporary folder that takes the guest's changes.
//!
//! A path is looked for in the upper folder and then in the image. Before anything of the image is changed, it is
//! copied to the same path in the upper folder and hidden in the image, so the change itself is an ordinary one.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{CWD, FileType, Mode, lstat};
use tempfile::TempDir;

use super::resolve::View;
use super::{Change, Found, Inodes, Last, Node, Place, Places, existing_folder, names_in, synthetic};
use crate::clock::Timestamp;
use crate::options::{Options, StartError};

/// The `PATH` of a guest under `--root`.
pub const ROOT_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

/// What a device's start-up scripts would have made.
const SCRATCH_FOLDERS: [&str; 6] = ["/var", "/tmp", "/var/lock", "/var/log", "/var/run", "/var/tmp"];

/// Where on the host a program is, whether it is named by its path in the image at `root` or on the host.
pub fn find_in_root(root: &Path, name: &Path) -> Result<PathBuf, StartError> {
    let image = existing_folder(root, "--root")?;
    let within = |path: &Path| {
        let found = View::find_within(image.clone(), path).ok();
        found.filter(Found::exists).map(|found| found.place.host)
    };
    // The host would take an absolute link in the image for one of its own.
    let absolute = std::path::absolute(name).unwrap_or_default();
    let entrance = absolute.ancestors().filter(|above| above.canonicalize().is_ok_and(|it| it == image)).last();
    let found = match entrance.and_then(|entrance| absolute.strip_prefix(entrance).ok()).and_then(within) {
        Some(found) => Some(found),
        None if name.is_relative() && name.is_file() => None,
        None if name.parent() == Some(Path::new("")) => {
            ROOT_PATH.split(':').find_map(|folder| within(&Path::new(folder).join(name)))
        }
        None => within(name),
    };
    Ok(found.unwrap_or_else(|| name.to_owned()))
}

pub struct Layer {
    image: PathBuf,
    upper: TempDir,
    /// The guest's paths at and beneath which the image no longer shows.
    hidden: HashSet<PathBuf>,
    /// What the guest sees of the host: the `--allow-write` folders, and a program from outside the image.
    shared: Vec<Place>,
}

fn beneath(folder: &Path, path: &Path) -> PathBuf {
    folder.iter().chain(path.iter().skip(1)).collect()
}

impl Layer {
    fn new(image: PathBuf) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix("pwb-root-").permissions(Permissions::from_mode(0o700));
        let upper = builder.tempdir_in(std::env::temp_dir().canonicalize()?)?;
        // The guest's `/` is one level down, so that no permissions that it sets can open it to other users.
        ["dev/shm", "proc", "sys"]
            .iter()
            .try_for_each(|name| fs::create_dir_all(upper.path().join("root").join(name)))?;
        Ok(Self { image, upper, hidden: [PathBuf::from("/dev")].into(), shared: Vec::new() })
    }

    /// Gives the folders that pwb has made the same time and permissions in every run.
    pub fn disguise(&self, inodes: &mut Inodes) {
        visit_folders(self.upper.path(), &mut |folder| {
            let permissions = if folder.ends_with("tmp") { 0o1777 } else { 0o755 };
            lstat(folder)
                .iter()
                .for_each(|stat| inodes.created(stat, permissions, Timestamp::after_start(Duration::ZERO)));
        });
    }

    /// Where it is kept on the host.
    pub fn folder(&self) -> &Path {
        self.upper.path()
    }

    fn above(&self, guest: &Path) -> PathBuf {
        beneath(&self.upper.path().join("root"), guest)
    }

    /// Where it would be in the image, unless that is hidden.
    fn below(&self, guest: &Path) -> Option<PathBuf> {
        guest.ancestors().all(|path| !self.hidden.contains(path)).then(|| beneath(&self.image, guest))
    }

    /// The host path for a path of the guest that leads through folders alone.
    pub fn locate(&self, guest: &Path) -> PathBuf {
        let shared = self.shared.iter().find_map(|shared| Some((shared, guest.strip_prefix(&shared.guest).ok()?)));
        if let Some((shared, rest)) = shared {
            return shared.host.iter().chain(rest).collect();
        }
        let above = self.above(guest);
        self.below(guest).filter(|below| lstat(&above).is_err() && lstat(below).is_ok()).unwrap_or(above)
    }

    pub fn holds(&self, place: &Place) -> bool {
        let is_own = place.host.starts_with(self.upper.path()) || place.host == beneath(&self.image, &place.guest);
        is_own && !synthetic::covers(&place.guest)
    }

    pub fn list(&self, guest: &Path) -> io::Result<Vec<PathBuf>> {
        let mut names = HashSet::new();
        if let Some(below) = self.below(guest).filter(|below| is_folder(below)) {
            names.extend(names_in(&below)?.into_iter().filter(|name| !self.hidden.contains(&guest.join(name))));
        }
        if self.above(guest).is_dir() {
            names.extend(names_in(&self.above(guest))?);
        }
        Ok(names.into_iter().collect())
    }

    /// Gets `found` ready for a change, and points it at the upper folder.
    pub fn raise(&mut self, found: &mut Found, change: Change, inodes: &mut Inodes, places: &Places) -> io::Result<()> {
        let guest = found.place.guest.clone();
        // An open file's path may have come to lead elsewhere.
        let folders: Vec<_> = guest.ancestors().skip(1).collect();
        for folder in folders.into_iter().rev() {
            if !is_folder(&self.locate(folder)) {
                return Err(rustix::io::Errno::NOENT.into());
            }
            self.copy_up(folder, inodes)?;
        }
        let raised = Place { host: self.above(&guest), guest };
        if change == Change::Contents && found.kind() == FileType::Directory {
            self.copy_up(&raised.guest, inodes)?;
        } else if let Some(below) = self.below(&raised.guest).filter(|below| lstat(below).is_ok()) {
            self.copy_tree_up(&raised.guest, inodes)?;
            self.hidden.insert(raised.guest.clone());
            places.renamed(&Place { guest: raised.guest.clone(), host: below }, &raised, false);
        }
        if found.exists() {
            found.node = Node::Host(lstat(&raised.host)?);
        }
        found.place = raised;
        Ok(())
    }

    /// Copies one thing whose folder has been copied, unless that has been done.
    fn copy_up(&self, guest: &Path, inodes: &mut Inodes) -> io::Result<()> {
        let (from, to) = (self.locate(guest), self.above(guest));
        if lstat(&to).is_ok() {
            return Ok(());
        }
        let original = lstat(&from)?;
        // Whoever unpacked the image may have left it read-only.
        let mode = Permissions::from_mode(original.st_mode & 0o777 | 0o600);
        match FileType::from_raw_mode(original.st_mode) {
            FileType::Directory => fs::create_dir(&to)?,
            FileType::Symlink => symlink(fs::read_link(from)?, &to)?,
            FileType::RegularFile => {
                fs::copy(from, &to).and_then(|_| fs::set_permissions(&to, mode)).inspect_err(|_| {
                    let _ = fs::remove_file(&to);
                })?
            }
            FileType::Fifo => rustix::fs::mknodat(CWD, &to, FileType::Fifo, Mode::RWXU, 0)?,
            // Like a device that is not there, a socket cannot be opened.
            _ => rustix::fs::mknodat(CWD, &to, FileType::Socket, Mode::RWXU, 0)?,
        }
        inodes.copied(&original, &lstat(to)?);
        Ok(())
    }

    fn copy_tree_up(&self, guest: &Path, inodes: &mut Inodes) -> io::Result<()> {
        self.copy_up(guest, inodes)?;
        let below = self.below(guest).filter(|below| is_folder(below));
        let mut names = below.as_deref().map_or(Ok(Vec::new()), names_in)?;
        // Inodes are numbered in this order.
        names.sort();
        let mut paths = names.iter().map(|name| guest.join(name)).filter(|path| !self.hidden.contains(path));
        paths.try_for_each(|path| self.copy_tree_up(&path, inodes))
    }
}

impl Drop for Layer {
    /// Lets pwb remove folders that the guest has made read-only.
    fn drop(&mut self) {
        visit_folders(self.upper.path(), &mut |folder| {
            drop(fs::set_permissions(folder, Permissions::from_mode(0o700)))
        });
    }
}

/// Visits each folder that can be reached, in order and before what is in it.
fn visit_folders(top: &Path, visit: &mut dyn FnMut(&Path)) {
    if is_folder(top) {
        visit(top);
        let names: BTreeSet<_> = names_in(top).into_iter().flatten().collect();
        names.iter().for_each(|name| visit_folders(&top.join(name), visit));
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

impl View {
    /// Makes the sysroot all that the guest sees. Returns the place of `program` in that view.
    pub fn lay_over_image(&mut self, options: &Options, program: PathBuf) -> Result<Place, StartError> {
        let failure = |role, path: &Path| {
            let path = path.to_owned();
            move |cause| StartError::Folder { role, path, cause }
        };
        let temporary = failure("the temporary folder", &std::env::temp_dir());
        self.layer = Some(Layer::new(self.sysroot.clone()).map_err(temporary)?);
        for folder in SCRATCH_FOLDERS {
            // An image may have something else there.
            let _ = self.make_folders(Path::new(folder));
        }
        for folder in &options.allow_write {
            let host = existing_folder(folder, "--allow-write")?;
            let guest = self.make_folders(&host).map_err(failure("--allow-write", folder))?;
            self.share(Place { guest, host });
        }
        if let Ok(inside) = program.strip_prefix(&self.sysroot) {
            return Ok(Place { guest: Path::new("/").join(inside), host: program });
        }
        // It has the same path wherever it is on the host, so that the counts do not depend on that.
        let folder = self.make_folders(Path::new("/host")).map_err(failure("--root", &self.sysroot))?;
        let place = Place { guest: folder.join(program.file_name().unwrap_or_default()), host: program };
        if let Some(layer) = &self.layer {
            // This only puts its name in listings.
            let _ = fs::File::create_new(layer.above(&place.guest));
        }
        self.share(place.clone());
        Ok(place)
    }

    fn share(&mut self, place: Place) {
        self.layer.iter_mut().for_each(|layer| layer.shared.push(place.clone()));
    }

    /// As `mkdir -p` in the guest, but through dangling links too. Returns where the path leads.
    fn make_folders(&self, path: &Path) -> io::Result<PathBuf> {
        let mut place = self.top();
        for name in path.iter().skip(1) {
            let found = self.resolve(&place, Path::new(name), Last::Follow, None, &mut |_| true)?;
            if found.exists() && found.kind() != FileType::Directory {
                return Err(rustix::io::Errno::NOTDIR.into());
            }
            place = found.place;
            if let Some(layer) = self.layer.as_ref().filter(|layer| layer.holds(&place)) {
                fs::create_dir_all(layer.above(&place.guest))?;
            }
        }
        Ok(place.guest)
    }
}
