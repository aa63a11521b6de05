//! Opening what a path leads to.

use std::fs::File;
use std::path::Path;
use std::rc::Rc;

use rustix::fs::{FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::synthetic::{Entry, Text, TextFile};
use super::{Aspect, Change, Ending, Found, Last, Node, Place};
use crate::abi::generic::*;
use crate::call::{Call, Failure, Fd, Reply, require};
use crate::file::{Device, FileObject, HostFile, OpenFile, Pipe, Placeholder};

/// The magic numbers of `proc` and `sysfs`, which may be mounted in more places than the usual ones.
const KERNEL_FILE_SYSTEMS: [u64; 2] = [0x9fa0, 0x6265_6572];

impl Call<'_> {
    /// `flags` are generic.
    pub fn open(&mut self, folder: Fd, path: &Path, mut flags: u32, mode: u32) -> Reply<Rc<OpenFile>> {
        if flags & O_PATH != 0 {
            flags &= O_PATH | O_DIRECTORY | O_NOFOLLOW;
        }
        let exclusive = flags & O_CREAT != 0 && flags & O_EXCL != 0;
        let last = if exclusive || flags & O_NOFOLLOW != 0 { Last::Keep } else { Last::Follow };
        let mut found = match self.resolve(folder, path, last) {
            Err(Failure::Error(Errno::ACCESS)) if self.kernel.fs.sandbox.is_confined() => Err(self.refuse_read(path)),
            found => found,
        }?;
        check_use(&found, flags)?;

        let object: Rc<dyn FileObject> = match &found.node {
            Node::Missing => self.open_host(&mut found, flags, Some(mode))?,
            Node::Host(_) if flags & O_TMPFILE != 0 => self.open_host(&mut found, flags, Some(mode))?,
            Node::Host(stat) if flags & O_PATH == 0 && is_special(found.kind()) => {
                self.open_special(&found, stat, flags)?
            }
            Node::Host(_) => self.open_host(&mut found, flags, None)?,
            Node::Synthetic(Entry::Device(device)) if flags & O_PATH == 0 => device.open(self)?,
            &Node::Synthetic(Entry::Text(text)) => {
                require(flags & (O_ACCMODE | O_TRUNC) == O_RDONLY || matches!(text, Text::Name(_)), Errno::ACCESS)?;
                let (status, place) = (self.status_of(&found)?, Rc::new(found.place.into()));
                Rc::new(TextFile { text, status, place, bytes: Vec::new().into() })
            }
            Node::Synthetic(_) => {
                require(flags & O_TMPFILE == 0, Errno::OPNOTSUPP)?;
                Rc::new(Placeholder { status: self.status_of(&found)?, place: Rc::new(found.place.into()) })
            }
            Node::Open(file) => self.reopen(file, flags)?,
        };
        Ok(OpenFile::new(object, flags))
    }

    /// `new_mode` is given for a file that is to be made.
    fn open_host(&mut self, found: &mut Found, flags: u32, new_mode: Option<u32>) -> Reply<Rc<dyn FileObject>> {
        let access = flags & O_ACCMODE;
        let changes = access != O_RDONLY || flags & O_TRUNC != 0 || new_mode.is_some();
        let reads = access != O_WRONLY && new_mode.is_none();
        if changes {
            let change = if found.exists() { Change::Contents } else { Change::Entry };
            self.permit(found, change)?;
        }
        let (sandbox, place) = (&self.kernel.fs.sandbox, &found.place);
        let may_read =
            if flags & O_PATH == 0 { sandbox.may_read(&place.host) } else { sandbox.may_inspect(&place.host) };
        if reads && !may_read {
            return Err(self.refuse_read(&place.guest));
        }

        // Where every file may be read, a link that appears meanwhile does no harm.
        let is_harmless = !changes && !sandbox.is_confined();
        let permissions = new_mode.map(|mode| self.new_permissions(mode, FileType::RegularFile));
        let (host_flags, mode) = (host_flags(flags, found.exists()), Mode::from_raw_mode(permissions.unwrap_or(0)));
        let file = File::from(if is_harmless {
            rustix::fs::open(&*place.real(), host_flags, mode)
        } else {
            place.entry().and_then(|(parent, name)| rustix::fs::openat(parent, name, host_flags, mode))
        }?);
        let stat = rustix::fs::fstat(&file)?;
        let kind = FileType::from_raw_mode(stat.st_mode);
        require(flags & O_PATH != 0 || (!is_special(kind) && !is_the_kernels(&file, &stat)?), Errno::ACCESS)?;

        if let Some(permissions) = permissions {
            self.kernel.fs.inodes.created(&stat, permissions, self.kernel.clock.stamp());
            if !found.exists() {
                self.note_entry_added(place);
            }
        }
        let (inode, tracked) = (self.kernel.fs.inodes.of(&stat), self.kernel.fs.places.track(place.clone()));
        let file = HostFile::new(file, inode, kind, tracked);
        if flags & O_TRUNC != 0 && new_mode.is_none() {
            file.note_resized(self, 0);
            file.inode.is_own.set(true);
        }
        let is_input = reads && flags & O_PATH == 0 && kind == FileType::RegularFile && !file.inode.is_own.get();
        if !changes {
            self.kernel.fs.note_reader(&file.file, place, is_input.then_some(stat.st_size as u64));
        }
        if is_input && !file.inode.is_hashed.replace(true) {
            self.record_input(&file.file, place)?;
        } else if let Some(observations) = self.kernel.fs.files.observations().filter(|_| is_input) {
            // It may have been read by another of its names.
            observations.note(Aspect::Content, &place.real());
        }
        Ok(Rc::new(file))
    }

    /// A FIFO of the guest's own works, and so does any node of one of its devices. Others would lead to the host.
    fn open_special(&mut self, found: &Found, stat: &Stat, flags: u32) -> Reply<Rc<dyn FileObject>> {
        let number = (rustix::fs::major(stat.st_rdev), rustix::fs::minor(stat.st_rdev));
        let device = Device::ALL.into_iter().find(|device| device.number() == number);
        if let Some(device) = device.filter(|_| found.kind() == FileType::CharacterDevice) {
            return device.open(self);
        }
        let is_own = self.kernel.fs.inodes.of(stat).is_own.get() || self.kernel.fs.is_in_image(&found.place);
        if is_own {
            require(found.kind() == FileType::Fifo, Errno::NXIO)?;
            return self.open_fifo(&found.place, stat, flags);
        }
        let path = &found.place.guest;
        self.notice(format!("the program may not open {path:?}: it is a device, FIFO or socket of the host"));
        Err(Errno::ACCESS.into())
    }

    /// Waits for the other end. The caller counts as having opened its own meanwhile.
    fn open_fifo(&mut self, place: &Place, stat: &Stat, flags: u32) -> Reply<Rc<dyn FileObject>> {
        let (inode, access) = (self.kernel.fs.inodes.of(stat), flags & O_ACCMODE);
        let end = self.thread().wait.fifo.take().unwrap_or_else(|| {
            let pipe = inode.pipe.borrow().upgrade().unwrap_or_else(|| Pipe::new(inode.status(stat)));
            inode.pipe.replace(Rc::downgrade(&pipe));
            pipe.open(access, Some(self.kernel.fs.places.track(place.clone())))
        });
        if end.has_met_partner() || flags & (O_ACCMODE | O_NONBLOCK) == O_RDONLY | O_NONBLOCK {
            return Ok(end);
        }
        require(flags & O_NONBLOCK == 0, Errno::NXIO)?;
        end.changes().inspect(|changes| self.wait_on(changes));
        self.thread().wait.fifo = Some(end);
        Err(Failure::Blocked)
    }

    /// Opens a file that has no name a second time, with no more access than the first.
    fn reopen(&mut self, file: &OpenFile, flags: u32) -> Reply<Rc<dyn FileObject>> {
        require(
            flags & O_PATH != 0 || !matches!(file.object.kind(), FileType::Socket | FileType::Unknown),
            Errno::NXIO,
        )?;
        let (access, truncates) = (flags & O_ACCMODE, flags & O_TRUNC != 0);
        let may_read = access == O_WRONLY || file.is_readable();
        let may_write = (access == O_RDONLY && !truncates) || file.is_writable();
        require(flags & O_PATH != 0 || (may_read && may_write), Errno::ACCESS)?;
        if let Some(host) = file.host().filter(|_| truncates) {
            host.resize(self, 0)?;
        }
        Ok(file.object.clone())
    }

    fn refuse_read(&mut self, path: &Path) -> Failure {
        self.notice(format!("the program may not open {path:?}: it is outside --confine"));
        Errno::ACCESS.into()
    }
}

/// Checks that what was found can be opened with `flags`.
fn check_use(found: &Found, flags: u32) -> Reply<()> {
    let (creates, writes) = (flags & O_CREAT != 0, flags & O_ACCMODE != O_RDONLY);
    require(!creates || flags & O_DIRECTORY == 0, Errno::INVAL)?;
    require(flags & O_TMPFILE == 0 || (writes && flags & O_DIRECTORY != 0), Errno::INVAL)?;
    if !found.exists() {
        require(creates, Errno::NOENT)?;
        return require(found.ending == Ending::Name, Errno::ISDIR);
    }
    require(!creates || flags & O_EXCL == 0, Errno::EXIST)?;
    if found.kind() == FileType::Directory {
        return require(flags & O_TMPFILE != 0 || !(writes || creates || flags & O_TRUNC != 0), Errno::ISDIR);
    }
    require(flags & O_DIRECTORY == 0, Errno::NOTDIR)?;
    require(found.kind() != FileType::Symlink || flags & O_PATH != 0, Errno::LOOP)
}

fn is_special(kind: FileType) -> bool {
    !matches!(kind, FileType::RegularFile | FileType::Directory | FileType::Symlink)
}

fn is_the_kernels(file: &File, stat: &Stat) -> Reply<bool> {
    // Only a file system without a disk has a major number of 0.
    Ok(rustix::fs::major(stat.st_dev) == 0 && KERNEL_FILE_SYSTEMS.contains(&(rustix::fs::fstatfs(file)?.f_type as u64)))
}

fn host_flags(flags: u32, exists: bool) -> OFlags {
    let passed = [
        (O_WRONLY, OFlags::WRONLY),
        (O_RDWR, OFlags::RDWR),
        (O_EXCL, OFlags::EXCL),
        (O_TRUNC, OFlags::TRUNC),
        (O_DSYNC, OFlags::DSYNC),
        (O_SYNC, OFlags::SYNC),
        (O_PATH, OFlags::PATH),
        (O_TMPFILE, OFlags::TMPFILE),
    ];
    // Another host process may have put a link or a FIFO there since the path was followed.
    let mut host = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    host.extend(passed.into_iter().filter(|(flag, _)| flags & flag != 0).map(|(_, host)| host));
    host.set(OFlags::CREATE, !exists);
    host
}
