//! `--root`: an image that is never changed, under a temporary folder that takes the guest's changes.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{FileType, lstat};

use super::overlay::{Base, Overlay, beneath, visit_folders};
use super::resolve::View;
use super::{Change, Found, Inodes, Last, Node, Observations, Place, Places, existing_folder, synthetic};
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
    /// By the guest's paths.
    overlay: Overlay,
    /// What the guest sees of the host: the `--allow-write` folders, and a program from outside the image.
    shared: Vec<Place>,
}

impl Layer {
    fn new(image: PathBuf, observations: Option<Observations>) -> io::Result<Self> {
        let mut overlay = Overlay::new(Base::Folder(image.clone()), "pwb-root-")?;
        ["/dev/shm", "/proc", "/sys"].iter().try_for_each(|path| fs::create_dir_all(overlay.above(path.as_ref())))?;
        overlay.hide(Path::new("/dev"));
        overlay.observations = observations;
        Ok(Self { image, overlay, shared: Vec::new() })
    }

    /// Gives the folders that pwb has made the same time and permissions in every run.
    pub fn disguise(&self, inodes: &mut Inodes) {
        visit_folders(self.folder(), &mut |folder| {
            let permissions = if folder.ends_with("tmp") { 0o1777 } else { 0o755 };
            lstat(folder)
                .iter()
                .for_each(|stat| inodes.created(stat, permissions, Timestamp::after_start(Duration::ZERO)));
        });
    }

    /// Where it is kept on the host.
    pub fn folder(&self) -> &Path {
        self.overlay.folder()
    }

    /// The host path for a path of the guest that leads through folders alone.
    pub fn locate(&self, guest: &Path) -> PathBuf {
        let shared = self.shared.iter().find_map(|shared| Some((shared, guest.strip_prefix(&shared.guest).ok()?)));
        if let Some((shared, rest)) = shared {
            return shared.host.iter().chain(rest).collect();
        }
        Some(self.overlay.locate(guest)).filter(|host| lstat(host).is_ok()).unwrap_or_else(|| self.overlay.above(guest))
    }

    pub fn holds(&self, place: &Place) -> bool {
        let is_own = place.host.starts_with(self.folder()) || place.host == beneath(&self.image, &place.guest);
        is_own && !synthetic::covers(&place.guest)
    }

    pub fn list(&self, guest: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(self.overlay.list(guest)?.into_iter().collect())
    }

    /// Gets `found` ready for a change, and points it at the upper folder.
    pub fn raise(&mut self, found: &mut Found, change: Change, inodes: &mut Inodes, places: &Places) -> io::Result<()> {
        let guest = found.place.guest.clone();
        let is_shallow = change == Change::Contents && found.kind() == FileType::Directory;
        let below = self.overlay.below(&guest).filter(|below| !is_shallow && lstat(below).is_ok());
        self.overlay.raise(&guest, is_shallow, &mut |copied| {
            inodes.copied(&copied.original, &copied.copy);
            Ok(())
        })?;
        let raised = Place::new(guest.clone(), self.overlay.above(&guest));
        if let Some(below) = below {
            places.renamed(&Place::new(guest, below), &raised, false);
        }
        if found.exists() {
            found.node = Node::Host(lstat(&raised.host)?);
        }
        found.place = raised;
        Ok(())
    }
}

impl View {
    /// Makes the sysroot all that the guest sees. Returns the place of `program` in that view.
    pub fn lay_over_image(&mut self, options: &Options, program: PathBuf) -> Result<Place, StartError> {
        let failure = |role, path: &Path| {
            let path = path.to_owned();
            move |cause| StartError::Folder { role, path, cause }
        };
        let temporary = failure("the temporary folder", &std::env::temp_dir());
        self.layer = Some(Layer::new(self.sysroot.clone(), options.files.observations()).map_err(temporary)?);
        for folder in SCRATCH_FOLDERS {
            // An image may have something else there.
            let _ = self.make_folders(Path::new(folder));
        }
        for folder in &options.allow_write {
            let host = existing_folder(folder, "--allow-write")?;
            let guest = self.make_folders(&host).map_err(failure("--allow-write", folder))?;
            self.share(Place::new(guest, host));
        }
        if let Ok(inside) = program.strip_prefix(&self.sysroot) {
            return Ok(Place::new(Path::new("/").join(inside), program));
        }
        // It has the same path wherever it is on the host, so that the counts do not depend on that.
        let folder = self.make_folders(Path::new("/host")).map_err(failure("--root", &self.sysroot))?;
        let place = Place::new(folder.join(program.file_name().unwrap_or_default()), program);
        if let Some(layer) = &self.layer {
            // This only puts its name in listings.
            let _ = fs::File::create_new(layer.overlay.above(&place.guest));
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
                fs::create_dir_all(layer.overlay.above(&place.guest))?;
            }
        }
        Ok(place.guest)
    }
}
