//! Making, removing and changing the names in folders.

use std::os::fd::AsRawFd;
use std::path::PathBuf;

use rustix::fs::{AtFlags, CWD, FileType, Mode, RenameFlags};
use rustix::io::Errno;

use super::AT_REMOVEDIR;
use super::status::locate;
use crate::call::{Call, Fd, Reply, require};
use crate::fs::{Change, Ending, Last, Node};

pub fn mkdir(call: &mut Call, folder: Fd, path: PathBuf, mode: u32) -> Reply {
    let place = call.new_name(folder, &path, FileType::Directory)?;
    let (permissions, (parent, name)) = (call.new_permissions(mode & 0o1777, FileType::Directory), place.entry()?);
    rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(permissions))?;
    call.note_created(&place, permissions)?;
    Ok(0)
}

pub fn mknod(call: &mut Call, folder: Fd, path: PathBuf, mode: u32) -> Reply {
    let kind = if mode >> 12 == 0 { FileType::RegularFile } else { FileType::from_raw_mode(mode) };
    call.make_node(folder, &path, kind, mode)?;
    Ok(0)
}

pub fn symlink(call: &mut Call, text: PathBuf, folder: Fd, path: PathBuf) -> Reply {
    let place = call.new_name(folder, &path, FileType::Symlink)?;
    let (parent, name) = place.entry()?;
    rustix::fs::symlinkat(text, parent, name)?;
    call.note_created(&place, 0o777)?;
    Ok(0)
}

pub fn link(call: &mut Call, old_folder: Fd, old_path: PathBuf, folder: Fd, path: PathBuf, flags: u32) -> Reply {
    const AT_SYMLINK_FOLLOW: u32 = 0x400;
    let last = if flags & AT_SYMLINK_FOLLOW == 0 { Last::Keep } else { Last::Follow };
    let mut old = locate(call, old_folder, &old_path, flags, last)?;
    let place = call.new_name(folder, &path, FileType::RegularFile)?;
    let (parent, name) = place.entry()?;
    if let Node::Open(file) = &old.node {
        // A descriptor that can read and write already gives all that a name would.
        let host = file.host().filter(|_| file.is_writable()).ok_or(Errno::ACCESS)?;
        require(file.is_readable() || host.inode.is_own.get(), Errno::ACCESS)?;
        let source = format!("/proc/self/fd/{}", host.file.as_raw_fd());
        rustix::fs::linkat(CWD, source, parent, name, AtFlags::SYMLINK_FOLLOW)?;
    } else {
        require(old.kind() != FileType::Directory, Errno::PERM)?;
        call.permit(&mut old, Change::Alias)?;
        call.kernel.fs.require_same_disk(&old.place, &place)?;
        let (old_parent, old_name) = old.place.entry()?;
        rustix::fs::linkat(old_parent, old_name, parent, name, AtFlags::empty())?;
    }
    call.note_entry_added(&place);
    Ok(0)
}

pub fn unlink(call: &mut Call, folder: Fd, path: PathBuf, flags: u32) -> Reply {
    require(flags & !AT_REMOVEDIR == 0, Errno::INVAL)?;
    let (mut found, wants_folder) = (call.resolve(folder, &path, Last::Entry)?, flags != 0);
    require(found.exists(), Errno::NOENT)?;
    require(
        wants_folder == (found.kind() == FileType::Directory),
        if wants_folder { Errno::NOTDIR } else { Errno::ISDIR },
    )?;
    require(found.ending != Ending::Dots, Errno::INVAL)?;
    call.permit(&mut found, Change::Entry)?;
    let (parent, name) = found.place.entry()?;
    rustix::fs::unlinkat(parent, name, if wants_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })?;
    call.note_entry_removed(&found.place);
    if wants_folder {
        call.kernel.fs.places.removed(&found.place);
    }
    Ok(0)
}

pub fn rename(call: &mut Call, old_folder: Fd, old_path: PathBuf, folder: Fd, path: PathBuf, flags: u32) -> Reply {
    let flags = RenameFlags::from_bits_retain(flags);
    require((RenameFlags::NOREPLACE | RenameFlags::EXCHANGE).contains(flags), Errno::INVAL)?;
    let exchanges = flags.contains(RenameFlags::EXCHANGE);
    let (mut old, mut new) =
        (call.resolve(old_folder, &old_path, Last::Entry)?, call.resolve(folder, &path, Last::Entry)?);
    require(old.exists(), Errno::NOENT)?;
    require(old.ending != Ending::Dots && new.ending != Ending::Dots, Errno::BUSY)?;
    require(new.ending == Ending::Name || old.kind() == FileType::Directory, Errno::NOTDIR)?;
    call.permit(&mut old, Change::Alias)?;
    call.permit(&mut new, if exchanges { Change::Alias } else { Change::Entry })?;
    call.kernel.fs.require_same_disk(&old.place, &new.place)?;
    let ((old_parent, old_name), (parent, name)) = (old.place.entry()?, new.place.entry()?);
    rustix::fs::renameat_with(old_parent, old_name, parent, name, flags)?;

    if !exchanges && old.place.host != new.place.host && new.kind() == FileType::Directory {
        call.kernel.fs.places.removed(&new.place);
    }
    call.kernel.fs.places.renamed(&old.place, &new.place, exchanges);
    if exchanges {
        call.note_entry_added(&old.place)
    } else {
        call.note_entry_removed(&old.place)
    }
    call.note_entry_added(&new.place);
    Ok(0)
}
