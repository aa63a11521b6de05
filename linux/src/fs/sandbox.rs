//! What a guest may read and change. Every path here is a host path without links or dots.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Stat};

use super::resolve::View;
use super::{Found, Last, Layer, Node, Place, existing_folder, synthetic};
use crate::options::{Options, StartError};

/// What `--confine` takes for the sysroot when that is the whole host.
const SYSTEM: [&str; 10] = [
    "/bin",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/lib",
    "/lib32",
    "/lib64",
    "/sbin",
    "/usr",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// To a file's contents or attributes, or a new file without a name in a folder.
    Contents,
    /// Making, removing or replacing a name.
    Entry,
    /// Giving a file another name, which must not make it any more readable or writable.
    Alias,
}

/// Why a change is refused.
pub enum Denial {
    /// With the folder that would have to be allowed.
    Outside(PathBuf),
    Protected,
    Unreadable,
    Synthetic,
}

impl Denial {
    pub fn explain(&self, found: &Found) -> String {
        let why = match self {
            Self::Outside(folder) => format!("--allow-write {folder:?} would allow it"),
            Self::Protected => "pwb's results depend on it".into(),
            Self::Unreadable => "it is outside --confine".into(),
            Self::Synthetic => "it is not a file of the host".into(),
        };
        format!("the program may not change {:?}: {why}", found.place.guest)
    }
}

/// Some places, with all that is beneath them.
#[derive(Default)]
struct Area {
    tops: HashSet<PathBuf>,
    /// The folders and links by which the tops are reached, and the tops.
    approaches: HashSet<PathBuf>,
}

impl Area {
    /// The places that `paths` lead to, whether or not anything is there yet.
    fn new<'a>(view: &View, base: &Place, paths: impl Iterator<Item = &'a Path>) -> Self {
        let mut area = Self::default();
        for path in paths {
            let mut note = |step: &Path| {
                area.approaches.insert(step.to_owned());
                true
            };
            if let Ok(found) = view.resolve(base, path, Last::Follow, None, &mut note) {
                area.approaches.extend(found.place.host.ancestors().map(Path::to_owned));
                area.tops.insert(found.place.host);
            }
        }
        area
    }

    fn holds(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.tops.contains(above))
    }
}

pub struct Sandbox {
    /// The guest may change what is in these folders, but not remove them.
    folders: Area,
    arguments: Area,
    protected: Area,
    /// With `--confine`.
    readable: Option<Area>,
    /// What a confined guest has made itself, and so may read.
    own: Area,
}

impl Sandbox {
    pub fn new(options: &Options, view: &View, working: &Place, program: &Place) -> Result<Self, StartError> {
        // The user's options mean the host's files, whatever the sysroot holds.
        let host = View::new("/".into(), options, working, program);

        for folder in &options.allow_write {
            existing_folder(folder, "--allow-write")?;
        }
        let guest_temporary = options.env.iter().filter_map(|setting| setting.as_bytes().strip_prefix(b"TMPDIR="));
        let host_temporary = std::env::temp_dir();
        let usual = [&working.host, Path::new("/tmp"), &host_temporary].into_iter().chain(guest_temporary.map(as_path));
        let usual = usual.filter(|_| view.layer.is_none());
        let folders = Area::new(&host, working, usual.chain(options.allow_write.iter().map(PathBuf::as_path)));

        let words = options.args.iter().skip(1).filter(|_| view.layer.is_none());
        let mut arguments = Area::new(view, working, words.flat_map(|word| paths_in(word)));
        // A lone slash is more likely to mean division than to offer the whole host.
        arguments.tops.retain(|top| top != Path::new("/") && *top != view.sysroot);

        let mut readable = None;
        if let Some(folder) = &options.confine {
            existing_folder(folder, "--confine")?;
            let system =
                if view.sysroot == Path::new("/") { SYSTEM.map(Path::new).into() } else { vec![&*view.sysroot] };
            readable = Some(Area::new(&host, working, system.into_iter().chain([&**folder, &*options.program])));
        }
        let mut protected = Area::new(&host, working, options.protected.iter().map(PathBuf::as_path));
        // Paths start from these as they do from `/`, so they must not turn into links.
        let tops = view.layer.iter().map(Layer::folder).chain([&*view.sysroot]);
        protected.approaches.extend(tops.flat_map(Path::ancestors).map(Path::to_owned));
        Ok(Self { folders, arguments, protected, readable, own: Area::default() })
    }

    pub fn is_confined(&self) -> bool {
        self.readable.is_some()
    }

    pub fn may_read(&self, path: &Path) -> bool {
        self.readable.as_ref().is_none_or(|readable| readable.holds(path) || self.own.holds(path))
    }

    /// Whether the guest may see the status of a file.
    pub fn may_inspect(&self, path: &Path) -> bool {
        let mut areas = self.readable.iter().chain([&self.folders]);
        self.may_read(path) || areas.any(|area| area.approaches.contains(path))
    }

    /// Whether a path may lead through this step.
    pub fn may_pass(&self, path: &Path) -> bool {
        let leads_to_argument = || self.arguments.holds(path) || self.arguments.approaches.contains(path);
        self.may_inspect(path) || self.folders.holds(path) || leads_to_argument()
    }

    pub fn judge(&self, found: &Found, change: Change) -> Result<(), Denial> {
        let path = &found.place.host;
        if synthetic::covers(&found.place.guest) || matches!(found.node, Node::Synthetic(_)) {
            return Err(Denial::Synthetic);
        }
        let is_inside = change == Change::Contents && found.kind() == FileType::Directory;
        let folder = if is_inside { path } else { path.parent().unwrap_or(path) };
        let guarded = if change == Change::Contents { &self.protected.tops } else { &self.protected.approaches };
        if guarded.contains(path) || matches!(&found.node, Node::Host(stat) if self.is_protected(stat)) {
            Err(Denial::Protected)
        } else if !self.folders.holds(folder) && !self.arguments.holds(path) {
            Err(Denial::Outside(folder.to_owned()))
        } else if change == Change::Alias && !self.may_read(path) {
            Err(Denial::Unreadable)
        } else {
            Ok(())
        }
    }

    /// Whether this is a protected file, by whatever name it was reached.
    pub fn is_protected(&self, stat: &Stat) -> bool {
        let is_it = |path| rustix::fs::stat(path).is_ok_and(|it| (it.st_dev, it.st_ino) == (stat.st_dev, stat.st_ino));
        FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile && self.protected.tops.iter().any(is_it)
    }

    /// Whether pwb has to get through this folder to reach a protected file.
    pub fn leads_to_protected(&self, path: &Path) -> bool {
        self.protected.approaches.contains(path)
    }

    pub fn adopt(&mut self, path: &Path) {
        if !self.may_read(path) {
            self.own.tops.insert(path.to_owned());
        }
    }

    pub fn disown(&mut self, path: &Path) {
        self.own.tops.remove(path);
    }
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The paths that an argument may stand for: all of it, and the value in `--out=PATH`, `of=PATH` or `-oPATH`.
fn paths_in(argument: &OsStr) -> impl Iterator<Item = &Path> {
    let bytes = argument.as_bytes();
    let value = match bytes {
        [b'-', _, b'/' | b'.', ..] => Some(&bytes[2..]),
        _ => bytes.splitn(2, |&byte| byte == b'=').nth(1),
    };
    [bytes].into_iter().chain(value).filter(|path| !path.is_empty()).map(as_path)
}
