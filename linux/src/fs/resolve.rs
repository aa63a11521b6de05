//! Following a guest's path.
//!
//! An absolute path is tried in the sysroot first, with absolute links leading back to its top, and then on the host.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{FileType, Stat};
use rustix::io::Errno;

use super::synthetic::{self, Entry, Observer};
use super::{Layer, Place, Scratch};
use crate::file::OpenFile;
use crate::options::Options;

/// As on Linux.
const MOST_LINKS: usize = 40;

/// What a guest with a sysroot of its own never gets from the host, unless the user names it.
const HOST_SYSTEM: &[&str] = &[
    "/etc/debian_version",
    "/etc/gai.conf",
    "/etc/group",
    "/etc/gshadow",
    "/etc/host.conf",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/ld.so.preload",
    "/etc/locale.alias",
    "/etc/localtime",
    "/etc/machine-id",
    "/etc/mtab",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/resolv.conf",
    "/etc/shadow",
    "/etc/timezone",
    "/lib",
    "/lib32",
    "/lib64",
    "/run/nscd",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share/locale",
    "/var/run/nscd",
];

/// What to do if the last part of a path is a link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Last {
    Follow,
    /// Follow it only if the path ends in a slash.
    Keep,
    /// Never follow it: the call is about the name in its folder.
    Entry,
}

/// How a path was spelled at its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Name,
    Slash,
    /// With `.` or `..`, or with no name at all.
    Dots,
}

/// What is at a place.
pub enum Node {
    /// Nothing, though its folder exists.
    Missing,
    Host(Stat),
    Synthetic(Entry),
    /// An open file that has no name, reached through its descriptor.
    Open(Rc<OpenFile>),
}

pub struct Found {
    pub place: Place,
    pub node: Node,
    pub ending: Ending,
}

impl Found {
    pub fn exists(&self) -> bool {
        !matches!(self.node, Node::Missing)
    }

    pub fn kind(&self) -> FileType {
        match &self.node {
            Node::Missing => FileType::Unknown,
            Node::Host(stat) => FileType::from_raw_mode(stat.st_mode),
            Node::Synthetic(entry) => entry.kind(),
            Node::Open(file) => file.object.kind(),
        }
    }

    pub fn link_text(&self) -> Result<PathBuf, Errno> {
        match &self.node {
            Node::Host(_) => Ok(OsString::from_vec(rustix::fs::readlink(&*self.place.real(), [])?.into_bytes()).into()),
            Node::Synthetic(entry) => entry.link_text().ok_or(Errno::INVAL),
            _ => Err(Errno::INVAL),
        }
    }
}

/// The sysroot, laid over the host's files.
pub struct View {
    pub sysroot: PathBuf,
    /// Paths within [`HOST_SYSTEM`] that the user named.
    named: Vec<PathBuf>,
    /// With `--root`, when the sysroot is all that the guest sees.
    pub layer: Option<Layer>,
    /// The program's folder, if the guest knows it by another path.
    aliased: Option<Place>,
    scratch: Option<Rc<Scratch>>,
}

impl View {
    pub fn new(sysroot: PathBuf, options: &Options, working: &Place, program: &Place) -> Self {
        let words =
            options.args.iter().chain(&options.env).flat_map(|word| word.as_bytes().split(|b| b"=:".contains(b)));
        let named = words.map(|word| Path::new(OsStr::from_bytes(word))).chain([&*working.host, &*program.host]);
        let named = named.filter(|path| is_host_system(path)).map(Path::to_owned).collect();
        Self { sysroot, named, layer: None, aliased: None, scratch: options.files.scratch() }
    }

    /// Makes the program's guest path lead to it.
    pub fn show_folder_of(&mut self, program: &Place) {
        let folders = program.guest.parent().zip(program.host.parent());
        self.aliased = folders.map(|(guest, host)| Place::new(guest.into(), host.into()));
    }

    /// Only a folder as it is, with absolute links leading back to its top.
    pub fn find_within(sysroot: PathBuf, path: &Path) -> Result<Found, Errno> {
        let view = Self { sysroot, named: Vec::new(), layer: None, aliased: None, scratch: None };
        let walk =
            Walk { view: &view, observer: None, last: Last::Follow, at: view.top(), ahead: Vec::new(), links: 0 };
        walk.run(path, &mut |_| true)
    }

    /// Follows `path` from `base`. `may_pass` sees each host path on the way, and can refuse it.
    pub fn resolve(
        &self,
        base: &Place,
        path: &Path,
        last: Last,
        observer: Option<&Observer>,
        may_pass: &mut dyn FnMut(&Path) -> bool,
    ) -> Result<Found, Errno> {
        let mut walk = |start: &Place, path: &Path| {
            Walk { view: self, observer, last, at: start.clone(), ahead: Vec::new(), links: 0 }.run(path, may_pass)
        };
        if self.layer.is_some() {
            return walk(&self.top(), &base.guest.join(path));
        }
        if path.is_relative() && !base.is_in_sysroot() {
            return if base.is_removed() { Err(Errno::NOENT) } else { walk(base, path) };
        }
        let path = base.guest.join(path);
        // The temporary folder is always the host's, though a sysroot may have an empty one.
        if self.sysroot != Path::new("/") && !path.starts_with("/tmp") && !synthetic::covers(&path) {
            let found = walk(&self.top(), &path);
            if found.as_ref().is_ok_and(Found::exists) {
                return found;
            }
            let is_named = self.named.iter().any(|named| path.starts_with(named) || named.starts_with(&path));
            if is_host_system(&path) && !is_named {
                let node = Node::Synthetic(synthetic::stand_in(&path).ok_or(Errno::NOENT)?);
                return Ok(Found { place: Place::on_host(path), node, ending: Ending::Name });
            }
        }
        walk(&Place::on_host("/".into()), &path)
    }

    pub fn top(&self) -> Place {
        Place::new("/".into(), self.sysroot.clone())
    }
}

fn is_host_system(path: &Path) -> bool {
    HOST_SYSTEM.iter().any(|system| path.starts_with(system))
}

struct Walk<'a> {
    view: &'a View,
    observer: Option<&'a Observer<'a>>,
    last: Last,
    at: Place,
    /// The parts still to follow, the next one last.
    ahead: Vec<OsString>,
    links: usize,
}

impl Walk<'_> {
    fn run(mut self, path: &Path, may_pass: &mut dyn FnMut(&Path) -> bool) -> Result<Found, Errno> {
        let ending = self.queue(path);
        while let Some(name) = self.ahead.pop() {
            if name == "." || name == ".." {
                if name == ".." && self.view.aliased.as_ref() == Some(&self.at) {
                    self.at = self.view.top();
                } else if name == ".." && self.at.guest.pop() {
                    self.at.host.pop();
                }
                continue;
            }
            self.at.guest.push(&name);
            self.at.host.push(&name);
            if let Some(folder) = self.view.aliased.as_ref().filter(|folder| folder.guest == self.at.guest) {
                self.at = folder.clone();
            }
            if !synthetic::covers(&self.at.guest) && !may_pass(&self.at.host) {
                return Err(Errno::ACCESS);
            }
            let mut found = self.look(ending)?;
            let is_last = self.ahead.is_empty();
            let follows = !is_last || self.last == Last::Follow || (self.last == Last::Keep && ending == Ending::Slash);
            if found.kind() == FileType::Symlink && follows {
                self.links += 1;
                if self.links > MOST_LINKS {
                    return Err(Errno::LOOP);
                }
                match self.follow(&found)? {
                    Some(nameless) => found.node = Node::Open(nameless),
                    None => continue,
                }
            }
            if found.kind() != FileType::Directory && (!is_last || (ending == Ending::Slash && found.exists())) {
                return Err(if found.exists() { Errno::NOTDIR } else { Errno::NOENT });
            }
            if is_last {
                return Ok(found);
            }
        }
        self.look(ending)
    }

    fn queue(&mut self, path: &Path) -> Ending {
        let bytes = path.as_os_str().as_bytes();
        let mut names = bytes.rsplit(|&byte| byte == b'/').filter(|name| !name.is_empty()).peekable();
        let ending = match names.peek() {
            None | Some(&(b"." | b"..")) => Ending::Dots,
            Some(_) if bytes.ends_with(b"/") => Ending::Slash,
            Some(_) => Ending::Name,
        };
        self.ahead.extend(names.map(|name| OsStr::from_bytes(name).to_owned()));
        ending
    }

    fn look(&mut self, ending: Ending) -> Result<Found, Errno> {
        if let Some(layer) = &self.view.layer {
            self.at.host = layer.locate(&self.at.guest);
        }
        self.at.scratch = self.view.scratch.clone();
        let node = if synthetic::covers(&self.at.guest) {
            self.observer
                .and_then(|observer| synthetic::find(&self.at.guest, observer))
                .map_or(Node::Missing, Node::Synthetic)
        } else {
            match rustix::fs::lstat(&*self.at.real()) {
                Err(Errno::NOENT) => Node::Missing,
                stat => Node::Host(stat?),
            }
        };
        Ok(Found { place: self.at.clone(), node, ending })
    }

    /// Goes on along a link, or returns the open file that it leads to if no path does.
    fn follow(&mut self, link: &Found) -> Result<Option<Rc<OpenFile>>, Errno> {
        let in_sysroot = match &link.node {
            Node::Synthetic(Entry::Shortcut(place)) => place.is_in_sysroot(),
            Node::Synthetic(Entry::Descriptor(file)) => match file.current_place() {
                Some(place) => place.is_in_sysroot(),
                None => return Ok(Some(file.clone())),
            },
            _ => self.at.host.starts_with(&self.view.sysroot),
        };
        let text = link.link_text()?;
        if text.is_absolute() {
            self.at = if in_sysroot { self.view.top() } else { Place::on_host("/".into()) };
        } else {
            self.at.guest.pop();
            self.at.host.pop();
        }
        self.queue(&text);
        Ok(None)
    }
}
