//! Listing folders, and the working folder.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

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

/// Reads on in a folder for as long as `encode` takes its entries, each with its status and position.
pub fn read_folder(
    call: &mut Call,
    fd: Fd,
    mut encode: impl FnMut(&Call, Status, u64, &Path) -> Reply<Option<Vec<u8>>>,
) -> Reply<Vec<u8>> {
    let file = call.file(fd)?;
    let folder = file.folder()?.borrow().clone();
    require(!folder.is_removed(), Errno::NOENT)?;
    if file.position.get() == 0 || file.listing.borrow().is_empty() {
        file.listing.replace(call.list(&folder)?);
    }
    let (listing, mut entries) = (file.listing.borrow(), Vec::new());
    while let Some(name) = listing.get(file.position.get() as usize) {
        if let Some(status) = call.status_in(&folder, name) {
            let Some(entry) = encode(call, status, file.position.get(), name)? else { break };
            entries.extend(entry);
        }
        file.position.update(|position| position + 1);
    }
    Ok(entries)
}

pub fn getdents(call: &mut Call, fd: Fd, to: Pointer, size: u32, width: Width) -> Reply {
    let mut used = 0;
    let entries = read_folder(call, fd, |call, status, position, name| {
        let entry = directory_entry(call, width, status, position + 1, name.as_os_str().as_bytes());
        require(used > 0 || entry.len() <= size as usize, Errno::INVAL)?;
        used += entry.len();
        Ok((used <= size as usize).then_some(entry))
    })?;
    call.write_bytes(to, &entries)?;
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
        rustix::fs::access(&*found.place.real(), Access::EXEC_OK)?;
    }
    call.process().working_folder = call.kernel.fs.places.track(found.place);
    Ok(0)
}

pub fn fchdir(call: &mut Call, fd: Fd) -> Reply {
    call.process().working_folder = call.any_file(fd)?.folder()?;
    Ok(0)
}
