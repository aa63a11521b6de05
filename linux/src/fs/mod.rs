//! The guest's view of files.
//!
//! The host never interprets a path for a guest. [`resolve`] follows it, link by link, to a [`Place`] whose host path
//! is free of links and dots. The [`sandbox`] judges that path, and the host is then reached by it, with links
//! refused. So no spelling of a path can lead anywhere but to the place that was judged.

mod inode;
mod inputs;
mod layer;
mod observations;
mod open;
mod overlay;
mod place;
mod replay;
mod resolve;
mod sandbox;
mod synthetic;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use inode::{Disk, Inode, Inodes, Status};
use inputs::Inputs;
use layer::Layer;
pub use layer::{ROOT_PATH, find_in_root};
pub use observations::{Aspect, Observations};
pub use place::{Place, Places, SharedPlace};
use pwb_counters::Isa;
pub use replay::{Files, Originals, Scratch};
use resolve::View;
pub use resolve::{Ending, Found, Last, Node};
use rustix::fs::{Access, FileType, Mode, Stat};
use rustix::io::Errno;
pub use sandbox::Change;
use sandbox::Sandbox;
use synthetic::{Observer, Task};

use crate::call::{Call, Fd, Reply, require};
use crate::file::SocketNames;
use crate::options::{Chip, Options, StartError, default_sysroot};
use crate::user::USER;

/// Everything that the kernel knows about files, apart from the open ones.
pub struct FileSystem {
    view: View,
    pub files: Files,
    pub sandbox: Sandbox,
    pub inodes: Inodes,
    pub places: Places,
    pub inputs: Inputs,
    chip: Chip,
    pub sockets: SocketNames,
    /// Shared by the messages that carry descriptors, which counts them.
    pub files_in_flight: Rc<()>,
}

impl FileSystem {
    /// Also returns the working folder and the program.
    pub fn new(options: &Options, isa: Isa) -> Result<(Self, SharedPlace, SharedPlace), StartError> {
        let mut working = Place::on_host(existing_folder(Path::new("."), "the working folder")?);
        let mut program = (options.program.canonicalize().map(Place::on_host))
            .map_err(|cause| StartError::Unreadable { path: options.program.clone(), cause })?;
        let sysroot = match (&options.root, &options.sysroot) {
            (Some(image), _) => existing_folder(image, "--root")?,
            (None, Some(chosen)) => existing_folder(chosen, "--sysroot")?,
            // A static program needs none.
            (None, None) => default_sysroot(isa).canonicalize().unwrap_or_else(|_| default_sysroot(isa)),
        };
        let mut view = View::new(sysroot, options, &working, &program);
        if options.root.is_some() {
            program = view.lay_over_image(options, program.host)?;
        } else if let Some(alias) = &options.program_alias {
            program.guest = alias.clone();
            view.show_folder_of(&program);
        }
        let sandbox = Sandbox::new(options, &view, &working, &program)?;
        let inputs = Inputs::new(&working);
        if options.root.is_some() {
            working = view.top();
        }
        let mut places = Places::default();
        let (working, program) = (places.track(working), places.track(program));
        let (mut inodes, sockets, files_in_flight) = Default::default();
        view.layer.iter().for_each(|layer| layer.disguise(&mut inodes));
        options.files.disguise(&mut inodes);
        let files = options.files.clone();
        Ok((
            Self { view, files, sandbox, inodes, places, inputs, chip: options.chip, sockets, files_in_flight },
            working,
            program,
        ))
    }

    pub fn sysroot(&self) -> &Path {
        &self.view.sysroot
    }

    pub fn has_image(&self) -> bool {
        self.view.layer.is_some()
    }

    /// The user and the group of every file, and of the first process.
    pub fn owner(&self) -> u32 {
        if self.has_image() { 0 } else { USER }
    }

    /// Whether something is part of the `--root` image, changed or not.
    pub fn is_in_image(&self, place: &Place) -> bool {
        self.view.layer.as_ref().is_some_and(|layer| layer.holds(place))
    }
}

fn existing_folder(path: &Path, role: &'static str) -> Result<PathBuf, StartError> {
    // The final slash makes it an error if this is a file.
    path.join("").canonicalize().map_err(|cause| StartError::Folder { role, path: path.into(), cause })
}

fn names_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    std::fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into())).collect()
}

impl Call<'_> {
    fn observe(&mut self) -> (&FileSystem, Observer<'_>) {
        let task = Task { pid: self.thread().pid, tid: self.thread().tid };
        (
            &self.kernel.fs,
            Observer { tasks: &self.kernel.tasks, task, processors: self.kernel.scheduler.cpus() as usize },
        )
    }

    /// Follows `path` from `folder`. Its last part need not exist.
    pub fn resolve(&mut self, folder: Fd, path: &Path, last: Last) -> Reply<Found> {
        require(!path.as_os_str().is_empty(), Errno::NOENT)?;
        let base = if folder == Fd::CWD || path.is_absolute() {
            self.process().working_folder.clone()
        } else {
            self.any_file(folder)?.folder()?
        };
        let (fs, observer) = self.observe();
        Ok(fs.view.resolve(&base.borrow(), path, last, Some(&observer), &mut |step| fs.sandbox.may_pass(step))?)
    }

    /// Finds something that exists and that the caller may look at.
    pub fn look_up(&mut self, folder: Fd, path: &Path, last: Last) -> Reply<Found> {
        let found = self.resolve(folder, path, last)?;
        match found.node {
            Node::Missing => Err(Errno::NOENT.into()),
            Node::Host(_) if !self.kernel.fs.sandbox.may_inspect(&found.place.host) => Err(Errno::ACCESS.into()),
            _ => Ok(found),
        }
    }

    pub fn status_of(&mut self, found: &Found) -> Reply<Status> {
        match &found.node {
            Node::Missing => Err(Errno::NOENT.into()),
            Node::Host(stat) => Ok(self.kernel.fs.inodes.of(stat).status(stat)),
            Node::Open(file) => file.object.status(),
            Node::Synthetic(entry) => Ok(entry.status(&found.place.guest)),
        }
    }

    /// Refuses a change that the sandbox forbids, and tells the user why. A file of the `--root` image is copied
    /// first, and `found` then stands for the copy.
    pub fn permit(&mut self, found: &mut Found, change: Change) -> Reply<()> {
        let fs = &mut self.kernel.fs;
        if let Some(layer) = fs.view.layer.as_mut().filter(|layer| layer.holds(&found.place)) {
            return Ok(layer.raise(found, change, &mut fs.inodes, &fs.places)?);
        }
        self.kernel.fs.sandbox.judge(found, change).map_err(|denial| {
            self.notice(denial.explain(found));
            Errno::ACCESS
        })?;
        Ok(self.kernel.fs.prepare_change(found, change)?)
    }

    /// Whether [`Self::permit`] would allow a change to its contents.
    pub fn may_write(&self, found: &Found) -> bool {
        let fs = &self.kernel.fs;
        let is_allowed = || fs.sandbox.judge(found, Change::Contents).is_ok();
        fs.is_in_image(&found.place)
            || (is_allowed() && rustix::fs::access(&*found.place.real(), Access::WRITE_OK).is_ok())
    }

    /// A name that is not taken, and that the caller may give to something of this kind.
    pub fn new_name(&mut self, folder: Fd, path: &Path, kind: FileType) -> Reply<Place> {
        let mut found = self.resolve(folder, path, Last::Entry)?;
        require(!found.exists(), Errno::EXIST)?;
        require(found.ending == Ending::Name || kind == FileType::Directory, Errno::NOENT)?;
        self.permit(&mut found, Change::Entry)?;
        Ok(found.place)
    }

    /// Makes an empty file, or the name of a FIFO or socket. Nothing on the host is behind such a name.
    pub fn make_node(&mut self, folder: Fd, path: &Path, kind: FileType, mode: u32) -> Reply<Stat> {
        let place = self.new_name(folder, path, kind)?;
        require(matches!(kind, FileType::RegularFile | FileType::Fifo | FileType::Socket), Errno::PERM)?;
        let (permissions, (parent, name)) = (self.new_permissions(mode, kind), place.entry()?);
        rustix::fs::mknodat(parent, name, kind, Mode::from_raw_mode(permissions), 0)?;
        self.note_created(&place, permissions)
    }

    /// Notes that the caller has made a new file, folder or link, for which it asked for `permissions`.
    pub fn note_created(&mut self, place: &Place, permissions: u32) -> Reply<Stat> {
        let (stat, now) = (rustix::fs::lstat(&*place.real())?, self.kernel.clock.stamp());
        self.kernel.fs.inodes.created(&stat, permissions, now);
        self.note_entry_added(place);
        Ok(stat)
    }

    /// Notes that the caller has given something a new name.
    pub fn note_entry_added(&mut self, place: &Place) {
        self.kernel.fs.sandbox.adopt(&place.host);
        self.touch_parent(place);
    }

    /// Notes that the caller has taken a name away.
    pub fn note_entry_removed(&mut self, place: &Place) {
        self.kernel.fs.sandbox.disown(&place.host);
        self.touch_parent(place);
    }

    fn touch_parent(&mut self, place: &Place) {
        if let Some(Ok(stat)) = place.real().parent().map(rustix::fs::lstat) {
            self.kernel.fs.inodes.of(&stat).touch(&mut self.kernel.clock);
        }
    }

    /// The permissions for something new, after the umask.
    pub fn new_permissions(&mut self, mode: u32, kind: FileType) -> u32 {
        harmless_permissions(mode & !self.process().umask, kind)
    }

    /// The names in a folder, sorted, after `.` and `..`.
    pub fn list(&mut self, folder: &Place) -> Reply<Vec<PathBuf>> {
        let mut names = if synthetic::covers(&folder.guest) {
            synthetic::list(&folder.guest, &self.observe().1)
        } else if let Some(layer) = self.kernel.fs.view.layer.as_ref().filter(|layer| layer.holds(folder)) {
            layer.list(&folder.guest)?
        } else if let Some(scratch) = &folder.scratch {
            scratch.list(&folder.host)?
        } else {
            names_in(&folder.host)?
        };
        names.sort_by(|a, b| a.as_os_str().as_bytes().cmp(b.as_os_str().as_bytes()));
        names.splice(..0, [".".into(), "..".into()]);
        Ok(names)
    }

    /// The status of one of the names that [`Self::list`] gave, unless it has gone.
    pub fn status_in(&mut self, folder: &Place, name: &Path) -> Option<Status> {
        let (fs, observer) = self.observe();
        match fs.view.resolve(folder, name, Last::Entry, Some(&observer), &mut |_| true) {
            Ok(found) => self.status_of(&found).ok(),
            // A folder can be listed without the right to look into it.
            Err(_) => Some(Status::made_up(Disk::Host, 1, FileType::Unknown, 0)),
        }
    }
}

/// A guest must not leave behind a program that runs with the rights of pwb's user.
pub fn harmless_permissions(mode: u32, kind: FileType) -> u32 {
    mode & if kind == FileType::Directory { 0o7777 } else { 0o1777 }
}
