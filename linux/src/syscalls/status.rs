//! Asking about files.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, FileType};
use rustix::io::Errno;

use super::{AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW, Width};
use crate::abi::Field::{self, *};
use crate::abi::Layout;
use crate::call::{Call, Fd, Pointer, Reply, require};
use crate::fs::{Ending, Found, Last, Node, Place, Status};

#[rustfmt::skip]
const STATX: Layout = Layout(&[
    (Flags, 4), (BlockSize, 4), (Unused, 8), (Links, 4), (User, 4), (Group, 4), (Mode, 2), (Unused, 2),
    (Inode, 8), (Size, 8), (Blocks, 8), (Unused, 8),
    (AccessSeconds, 8), (AccessNanoseconds, 4), (Unused, 20),
    (Seconds, 8), (Nanoseconds, 4), (Unused, 4), (Seconds, 8), (Nanoseconds, 4), (Unused, 4),
    (SpecialMajor, 4), (SpecialMinor, 4), (Unused, 4), (Device, 4), (Unused, 112),
]);

/// What an `*at` call is about: `path`, or with `AT_EMPTY_PATH` and no path the descriptor itself.
pub fn locate(call: &mut Call, folder: Fd, path: &Path, flags: u32, last: Last) -> Reply<Found> {
    if !path.as_os_str().is_empty() || flags & AT_EMPTY_PATH == 0 {
        return call.look_up(folder, path, last);
    }
    if folder == Fd::CWD {
        return call.look_up(folder, Path::new("."), last);
    }
    let file = call.any_file(folder)?;
    let place = file.object.place().map_or_else(|| Place::on_host("/dev/fd".into()), |place| place.borrow().clone());
    Ok(Found { place, node: Node::Open(file), ending: Ending::Name })
}

pub fn following(flags: u32) -> Last {
    if flags & AT_SYMLINK_NOFOLLOW == 0 { Last::Follow } else { Last::Keep }
}

fn report(call: &mut Call, status: Status, to: Pointer, layout: Layout) -> Reply {
    const STATX_BASIC_STATS: u64 = 0x7ff;
    let is_narrow = layout.find(Size).is_some_and(|(_, size)| size == 4);
    require(!is_narrow || status.size <= i32::MAX as u64, Errno::OVERFLOW)?;
    let ((major, minor), owner) = (status.special, call.kernel.fs.owner());
    call.write_structure(to, layout, |field| match field {
        Flags => STATX_BASIC_STATS,
        Device => status.disk as u64,
        Inode => status.inode,
        Mode => (status.type_bits() | status.permissions).into(),
        Links => status.links,
        User | Group => owner.into(),
        SpecialDevice => rustix::fs::makedev(major, minor),
        SpecialMajor => major.into(),
        SpecialMinor => minor.into(),
        Size => status.size,
        BlockSize => Status::BLOCK_SIZE,
        Blocks if status.kind == FileType::Symlink => 0,
        Blocks => status.size.div_ceil(Status::BLOCK_SIZE) * (Status::BLOCK_SIZE / 512),
        AccessSeconds => status.accessed.seconds as u64,
        AccessNanoseconds => status.accessed.nanoseconds.into(),
        Seconds => status.modified.seconds as u64,
        Nanoseconds => status.modified.nanoseconds.into(),
        _ => 0,
    })?;
    Ok(0)
}

fn stat_as(call: &mut Call, folder: Fd, path: &Path, flags: u32, to: Pointer, layout: Layout) -> Reply {
    let found = locate(call, folder, path, flags, following(flags))?;
    let status = call.status_of(&found)?;
    report(call, status, to, layout)
}

fn stat_layout(call: &Call, width: Width) -> Layout {
    if width == Width::Long { call.abi.structures.stat } else { call.abi.structures.stat64 }
}

pub fn stat(call: &mut Call, folder: Fd, path: PathBuf, to: Pointer, flags: u32, width: Width) -> Reply {
    stat_as(call, folder, &path, flags, to, stat_layout(call, width))
}

pub fn fstat(call: &mut Call, fd: Fd, to: Pointer, width: Width) -> Reply {
    let status = call.any_file(fd)?.object.status()?;
    report(call, status, to, stat_layout(call, width))
}

pub fn statx(call: &mut Call, folder: Fd, path: PathBuf, flags: u32, _mask: u32, to: Pointer) -> Reply {
    stat_as(call, folder, &path, flags, to, STATX)
}

/// Every file system is the same half-empty 64 GiB of ext4.
fn report_file_system(call: &mut Call, to: Pointer, layout: Layout) -> Reply {
    call.write_structure(to, layout, |field: Field| match field {
        Type => 0xef53,
        BlockSize => Status::BLOCK_SIZE,
        Blocks | Files => 1 << 24,
        FreeBlocks | FreeFiles => 1 << 23,
        NameLength => 255,
        // ST_VALID, without which glibc searches /proc/mounts.
        Flags => 0x20,
        _ => 0,
    })?;
    Ok(0)
}

pub fn statfs(call: &mut Call, path: PathBuf, to: Pointer) -> Reply {
    call.look_up(Fd::CWD, &path, Last::Follow)?;
    report_file_system(call, to, call.abi.structures.statfs)
}

pub fn fstatfs(call: &mut Call, fd: Fd, to: Pointer) -> Reply {
    call.any_file(fd)?;
    report_file_system(call, to, call.abi.structures.statfs)
}

pub fn statfs64(call: &mut Call, path: PathBuf, _size: u64, to: Pointer) -> Reply {
    call.look_up(Fd::CWD, &path, Last::Follow)?;
    report_file_system(call, to, call.abi.structures.statfs64)
}

pub fn fstatfs64(call: &mut Call, fd: Fd, _size: u64, to: Pointer) -> Reply {
    call.any_file(fd)?;
    report_file_system(call, to, call.abi.structures.statfs64)
}

/// Answers as the sandbox would, without a notice, so that programs can look for a place to write.
pub fn access(call: &mut Call, folder: Fd, path: PathBuf, mode: u32, flags: u32) -> Reply {
    require(mode <= 7, Errno::INVAL)?;
    let (found, mode) = (locate(call, folder, &path, flags, following(flags))?, Access::from_bits_retain(mode));
    let sandbox = &call.kernel.fs.sandbox;
    match found.node {
        Node::Host(_) => {
            require(!mode.contains(Access::READ_OK) || sandbox.may_read(&found.place.host), Errno::ACCESS)?;
            require(!mode.contains(Access::WRITE_OK) || call.may_write(&found), Errno::ACCESS)?;
            let mode = mode - Access::WRITE_OK;
            if !mode.is_empty() && found.kind() != FileType::Symlink {
                rustix::fs::access(&*found.place.real(), mode)?;
            }
        }
        _ => require(mode.bits() & !(call.status_of(&found)?.permissions >> 6) == 0, Errno::ACCESS)?,
    }
    Ok(0)
}

pub fn readlink(call: &mut Call, folder: Fd, path: PathBuf, to: Pointer, size: i32) -> Reply {
    require(size > 0, Errno::INVAL)?;
    let text =
        if is_start_up_probe(call, &path) { path } else { call.look_up(folder, &path, Last::Keep)?.link_text()? };
    let text = text.as_os_str().as_bytes();
    let length = text.len().min(size as usize);
    call.write_bytes(to, &text[..length])?;
    Ok(length as u64)
}

/// Static glibc copies the program's path before `main`, straight after asking for the stack limit. With the real path,
/// the counts of every such program would depend on the folder that it is in.
fn is_start_up_probe(call: &mut Call, path: &Path) -> bool {
    const MOST_START_UP_CALLS: u64 = 8;
    let thread = call.thread();
    let is_time = thread.calls <= MOST_START_UP_CALLS && thread.last_call.contains("rlimit");
    is_time && call.process().is_static && path == Path::new("/proc/self/exe")
}

/// Extended attributes differ between hosts, so no file has any.
pub fn no_attributes(call: &mut Call, path: PathBuf, last: Last) -> Reply {
    call.look_up(Fd::CWD, &path, last)?;
    Err(Errno::OPNOTSUPP.into())
}
