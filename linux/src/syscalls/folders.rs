//! Listing folders, and the working folder.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::{Access, FileType};
use rustix::io::Errno;

use super::Width;
use crate::call::{Call, Fd, Pointer, Reply, require};
use crate::fs::{Last, Node, Status};

/// One `struct linux_dirent64`, or the older one that has its type last.
fn directory_entry(call: &Call, width: Width, status: Status, next: u64, name: &[u8]) -> Vec<u8> {
    let (encoding, size) = (call.abi.encoding(), width.size(call));
    let length = (2 * size + name.len() + 4).next_multiple_of(size);
    let kind = (status.type_bits() >> 12) as u8;
    let mut entry = Vec::with_capacity(length);
    for (size, value) in [(size, status.inode), (size, next), (2, length as u64)] {
        encoding.push(&mut entry, size, value);
    }
    entry.extend((width == Width::Bits64).then_some(kind));
    entry.extend(name);
    entry.resize(length, 0);
    if width == Width::Long {
        entry[length - 1] = kind;
    }
    entry
}

pub fn getdents(call: &mut Call, fd: Fd, to: Pointer, size: u32, width: Width) -> Reply {
    let file = call.file(fd)?;
    let folder = file.folder()?.borrow().clone();
    require(!folder.is_removed(), Errno::NOENT)?;
    if file.position.get() == 0 || file.listing.borrow().is_empty() {
        file.listing.replace(call.list(&folder)?);
    }
    let (listing, mut position, mut entries) = (file.listing.borrow(), file.position.get(), Vec::new());
    while let Some(name) = listing.get(position as usize) {
        let status = call.status_in(&folder, name);
        let entry =
            status.map(|status| directory_entry(call, width, status, position + 1, name.as_os_str().as_bytes()));
        let entry = entry.unwrap_or_default();
        if entries.len() + entry.len() > size as usize {
            require(!entries.is_empty(), Errno::INVAL)?;
            break;
        }
        entries.extend(entry);
        position += 1;
    }
    call.write_bytes(to, &entries)?;
    file.position.set(position);
    Ok(entries.len() as u64)
}

pub fn getcwd(call: &mut Call, to: Pointer, size: u64) -> Reply {
    let folder = call.process().working_folder.borrow().clone();
    require(!folder.is_removed(), Errno::NOENT)?;
    let path = [folder.guest.as_os_str().as_bytes(), &[0]].concat();
    require(path.len() as u64 <= size, Errno::RANGE)?;
    call.write_bytes(to, &path)?;
    Ok(path.len() as u64)
}

pub fn chdir(call: &mut Call, path: PathBuf) -> Reply {
    let found = call.look_up(Fd::CWD, &path, Last::Follow)?;
    require(found.kind() == FileType::Directory, Errno::NOTDIR)?;
    if let Node::Host(_) = found.node {
        rustix::fs::access(&found.place.host, Access::EXEC_OK)?;
    }
    call.process().working_folder = call.kernel.fs.places.track(found.place);
    Ok(0)
}

pub fn fchdir(call: &mut Call, fd: Fd) -> Reply {
    call.process().working_folder = call.any_file(fd)?.folder()?;
    Ok(0)
}
