//! Changing a file's permissions, owner, times and size.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{AtFlags, FallocateFlags, FileType, Mode, Stat, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;

use super::identity::given_id;
use super::status::{following, locate};
use super::transfer::non_negative;
use super::{AT_EMPTY_PATH, Width};
use crate::abi::generic::O_WRONLY;
use crate::call::{Call, Fd, Pointer, Reply, Wide, require};
use crate::clock::Timestamp;
use crate::file::OpenFile;
use crate::fs::{Change, Found, Node, Place, harmless_permissions};
use crate::user::Who;

/// A file of the host whose attributes the caller may change.
struct Target {
    place: Place,
    stat: Stat,
    /// Given if the caller named it by a descriptor.
    open: Option<Rc<OpenFile>>,
}

impl Target {
    /// `None` for something that exists only in the run.
    fn find(call: &mut Call, folder: Fd, path: &Path, flags: u32) -> Reply<Option<Self>> {
        let found = locate(call, folder, path, flags, following(flags))?;
        let (stat, open) = match found.node {
            Node::Host(stat) => (stat, None),
            Node::Open(open) => match open.host() {
                Some(host) => (rustix::fs::fstat(&host.file)?, Some(open)),
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        let mut found = Found { place: found.place, node: Node::Host(stat), ending: found.ending };
        // What is open for writing is no part of a `--root` image, and may have no name to be found by.
        if !(open.as_ref().is_some_and(|open| open.is_writable()) && call.kernel.fs.is_in_image(&found.place)) {
            call.permit(&mut found, Change::Contents)?;
        }
        let Node::Host(permitted) = found.node else { return Ok(None) };
        // The descriptor may stand for a file of the `--root` image, of which only the copy may change.
        let open = open.filter(|_| (permitted.st_dev, permitted.st_ino) == (stat.st_dev, stat.st_ino));
        Ok(Some(Self { place: found.place, stat: permitted, open }))
    }

    fn file(&self) -> Option<&std::fs::File> {
        Some(&self.open.as_ref()?.host()?.file)
    }
}

pub fn chmod(call: &mut Call, folder: Fd, path: PathBuf, mode: u32, flags: u32) -> Reply {
    let target = Target::find(call, folder, &path, flags)?.ok_or(Errno::PERM)?;
    let kind = FileType::from_raw_mode(target.stat.st_mode);
    require(kind != FileType::Symlink, Errno::OPNOTSUPP)?;
    let shuts_out_pwb = mode & 0o700 != 0o700 && call.kernel.fs.sandbox.leads_to_protected(&target.place.host);
    require(!shuts_out_pwb, Errno::ACCESS)?;
    let host_mode = Mode::from_raw_mode(harmless_permissions(mode, kind));
    match target.file() {
        Some(file) => rustix::fs::fchmod(file, host_mode)?,
        None => {
            let (parent, name) = target.place.entry()?;
            rustix::fs::chmodat(parent, name, host_mode, AtFlags::empty())?;
        }
    }
    call.kernel.fs.inodes.of(&target.stat).permissions.set(None);
    Ok(0)
}

pub fn fchmod(call: &mut Call, fd: Fd, mode: u32) -> Reply {
    call.file(fd)?;
    chmod(call, fd, PathBuf::new(), mode, AT_EMPTY_PATH)
}

/// Every file seems to belong to the first guest's user, whatever is asked for.
pub fn chown(call: &mut Call, folder: Fd, path: PathBuf, user: u32, group: u32, flags: u32) -> Reply {
    locate(call, folder, &path, flags, following(flags))?;
    let credentials = call.process().credentials;
    let is_allowed = |who, id| given_id(id).is_none_or(|id| credentials.may_use(who, id));
    require(is_allowed(Who::User, user) && is_allowed(Who::Group, group), Errno::PERM)?;
    Ok(0)
}

pub fn fchown(call: &mut Call, fd: Fd, user: u32, group: u32) -> Reply {
    call.file(fd)?;
    chown(call, fd, PathBuf::new(), user, group, AT_EMPTY_PATH)
}

/// `times` are those of the last access and modification. Without them, both are now.
fn set_times(call: &mut Call, folder: Fd, path: Option<PathBuf>, times: Option<[(i64, i64); 2]>, flags: u32) -> Reply {
    let times = times.unwrap_or([(0, UTIME_NOW); 2]).map(|(tv_sec, tv_nsec)| Timespec { tv_sec, tv_nsec });
    let is_valid = |time: &Timespec| matches!(time.tv_nsec, 0..1_000_000_000 | UTIME_NOW | UTIME_OMIT);
    require(times.iter().all(is_valid), Errno::INVAL)?;
    let flags = if path.is_none() { AT_EMPTY_PATH } else { flags };
    let Some(target) = Target::find(call, folder, &path.unwrap_or_default(), flags)? else { return Ok(0) };
    let host_times = Timestamps { last_access: times[0], last_modification: times[1] };
    match target.file() {
        Some(file) => rustix::fs::futimens(file, &host_times)?,
        None => {
            let (parent, name) = target.place.entry()?;
            rustix::fs::utimensat(parent, name, &host_times, AtFlags::SYMLINK_NOFOLLOW)?;
        }
    }
    let inode = call.kernel.fs.inodes.of(&target.stat);
    let (old, now) = (inode.status(&target.stat), call.kernel.clock.stamp());
    let choose = |time: Timespec, old| match time.tv_nsec {
        UTIME_OMIT => old,
        UTIME_NOW => now,
        nanoseconds => Timestamp { seconds: time.tv_sec, nanoseconds: nanoseconds as u32 },
    };
    inode.accessed.set(Some(choose(times[0], old.accessed)));
    inode.set_modified(choose(times[1], old.modified));
    Ok(0)
}

pub fn utimensat(
    call: &mut Call,
    folder: Fd,
    path: Option<PathBuf>,
    times: Pointer,
    flags: u32,
    width: Width,
) -> Reply {
    let second = times.offset(2 * width.size(call));
    let read = |call: &mut Call| Ok([call.read_time(times, width)?, call.read_time(second, width)?]);
    let times: Reply<_> = times.given().map(|_| read(call)).transpose();
    set_times(call, folder, path, times?, flags)
}

pub fn utimes(call: &mut Call, folder: Fd, path: Option<PathBuf>, times: Pointer) -> Reply {
    let mut pairs = times.given().map(|_| [(0, 0); 2]);
    for (index, pair) in pairs.iter_mut().flatten().enumerate() {
        let (seconds, microseconds) = call.read_time(times.offset(2 * index * call.abi.word()), Width::Long)?;
        *pair = (seconds, microseconds.saturating_mul(1000));
    }
    set_times(call, folder, path, pairs, 0)
}

pub fn utime(call: &mut Call, path: PathBuf, times: Pointer) -> Reply {
    let seconds = times.given().map(|times| call.read_pair(times, call.abi.word())).transpose()?;
    set_times(call, Fd::CWD, Some(path), seconds.map(|(accessed, modified)| [(accessed, 0), (modified, 0)]), 0)
}

fn resize(call: &mut Call, file: &OpenFile, size: i64) -> Reply {
    file.regular().filter(|_| file.is_writable()).ok_or(Errno::INVAL)?.resize(call, non_negative(size)?)?;
    Ok(0)
}

pub fn truncate(call: &mut Call, path: PathBuf, size: i64) -> Reply {
    let file = call.open(Fd::CWD, &path, O_WRONLY, 0)?;
    resize(call, &file, size)
}

pub fn ftruncate(call: &mut Call, fd: Fd, size: i64) -> Reply {
    let file = call.file(fd)?;
    resize(call, &file, size)
}

pub fn truncate64(call: &mut Call, path: PathBuf, size: Wide) -> Reply {
    truncate(call, path, size.0)
}

pub fn ftruncate64(call: &mut Call, fd: Fd, size: Wide) -> Reply {
    ftruncate(call, fd, size.0)
}

/// Only sets the size, which works alike on every file system of the host.
pub fn fallocate(call: &mut Call, fd: Fd, mode: u32, offset: Wide, length: Wide) -> Reply {
    let file = call.file(fd)?;
    require(offset.0 >= 0 && length.0 > 0, Errno::INVAL)?;
    require(mode & !FallocateFlags::KEEP_SIZE.bits() == 0, Errno::OPNOTSUPP)?;
    require(file.is_writable(), Errno::BADF)?;
    require(file.object.is_seekable(), Errno::SPIPE)?;
    let end = offset.0.checked_add(length.0).ok_or(Errno::FBIG)?;
    if mode == 0 && end as u64 > file.object.status()?.size { resize(call, &file, end) } else { Ok(0) }
}

pub fn fsync(call: &mut Call, fd: Fd) -> Reply {
    let file = call.file(fd)?;
    let host = file.host().ok_or(Errno::INVAL)?;
    host.write_back(call)?;
    rustix::fs::fsync(&host.file)?;
    Ok(0)
}

pub fn umask(call: &mut Call, mask: u32) -> Reply {
    Ok(std::mem::replace(&mut call.process().umask, mask & 0o777).into())
}
