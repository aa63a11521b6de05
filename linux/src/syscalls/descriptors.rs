//! Opening, duplicating and closing descriptors.

use std::fs::File;
use std::path::PathBuf;
use std::rc::Rc;

use rustix::fs::{FileType, MemfdFlags};
use rustix::io::Errno;

use super::locks;
use crate::abi::generic::*;
use crate::call::{Call, Fd, Pointer, Reply, require};
use crate::file::{FileObject, HostFile, OpenFile, PipeEnd};
use crate::fs::Place;

/// Gives the file that `open` makes the lowest unused descriptor from `lowest` on.
pub fn install(
    call: &mut Call,
    lowest: usize,
    close_on_exec: bool,
    open: impl FnOnce(&mut Call) -> Reply<Rc<OpenFile>>,
) -> Reply {
    let limit = call.process().descriptor_limit();
    let fd = call.descriptors().unused(lowest, limit)?;
    let file = open(call)?;
    call.descriptors().put(fd, file, close_on_exec);
    Ok(fd.0 as u64)
}

/// The generic form of flags that can only be `O_NONBLOCK` and `O_CLOEXEC`, whatever a call names them.
pub fn creation_flags(call: &Call, flags: u32) -> Reply<u32> {
    let renumbering = call.abi.constants.open_flags;
    require(flags & !renumbering.flags_to_guest(O_NONBLOCK | O_CLOEXEC) == 0, Errno::INVAL)?;
    Ok(renumbering.flags_to_generic(flags))
}

pub fn install_new(call: &mut Call, object: Rc<dyn FileObject>, flags: u32) -> Reply {
    install(call, 0, flags & O_CLOEXEC != 0, |_| Ok(OpenFile::new(object, flags)))
}

/// Gives both files a descriptor, or neither, and stores the two at `to`.
pub fn install_pair(call: &mut Call, files: [Rc<OpenFile>; 2], flags: u32, to: Option<Pointer>) -> Reply<[u64; 2]> {
    let limit = call.process().descriptor_limit();
    let first = call.descriptors().unused(0, limit)?;
    let fds = [first, call.descriptors().unused(first.0 as usize + 1, limit)?];
    let numbers = fds.map(|fd| fd.0 as u64);
    to.map(|to| call.write_integers(to, 4, &numbers)).transpose()?;
    fds.into_iter().zip(files).for_each(|(fd, file)| call.descriptors().put(fd, file, flags & O_CLOEXEC != 0));
    Ok(numbers)
}

pub fn open(call: &mut Call, folder: Fd, path: PathBuf, flags: u32, mode: u32) -> Reply {
    let always = if call.abi.word() == 8 { O_LARGEFILE } else { 0 };
    let flags = call.abi.constants.open_flags.flags_to_generic(flags) | always;
    install(call, 0, flags & O_CLOEXEC != 0, |call| call.open(folder, &path, flags, mode))
}

pub fn creat(call: &mut Call, path: PathBuf, mode: u32) -> Reply {
    let flags = call.abi.constants.open_flags.flags_to_guest(O_WRONLY | O_CREAT | O_TRUNC);
    open(call, Fd::CWD, path, flags, mode)
}

pub fn memfd_create(call: &mut Call, name: PathBuf, flags: u32) -> Reply {
    const MFD_CLOEXEC: u32 = 1;
    const MFD_ALLOW_SEALING: u32 = 2;
    require(flags & !(MFD_CLOEXEC | MFD_ALLOW_SEALING) == 0, Errno::INVAL)?;
    install(call, 0, flags & MFD_CLOEXEC != 0, |call| {
        let file = File::from(rustix::fs::memfd_create(&name, MemfdFlags::CLOEXEC)?);
        let (stat, inodes) = (rustix::fs::fstat(&file)?, &mut call.kernel.fs.inodes);
        inodes.created(&stat, 0o777, call.kernel.clock.stamp());
        let place =
            Rc::new(Place::on_host(format!("/memfd:{}", name.display().to_string().replace('/', "_")).into()).into());
        let file = HostFile::new(file, inodes.of(&stat), FileType::RegularFile, place);
        Ok(OpenFile::new(Rc::new(file), O_RDWR | O_LARGEFILE))
    })
}

pub fn close(call: &mut Call, fd: Fd) -> Reply {
    call.descriptors().close(fd)?;
    Ok(0)
}

pub fn close_range(call: &mut Call, first: u32, last: u32, flags: u32) -> Reply {
    const CLOSE_RANGE_UNSHARE: u32 = 2;
    const CLOSE_RANGE_CLOEXEC: u32 = 4;
    require(first <= last && flags & !(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC) == 0, Errno::INVAL)?;
    let open: Vec<Fd> = call.descriptors().iter().map(|(fd, _)| fd).collect();
    for fd in open.into_iter().filter(|fd| (first..=last).contains(&(fd.0 as u32))) {
        if flags & CLOSE_RANGE_CLOEXEC == 0 { close(call, fd) } else { set_close_on_exec(call, fd, true) }?;
    }
    Ok(0)
}

pub fn set_close_on_exec(call: &mut Call, fd: Fd, close_on_exec: bool) -> Reply {
    call.descriptors().get(fd)?.close_on_exec = close_on_exec;
    Ok(0)
}

pub fn dup(call: &mut Call, fd: Fd) -> Reply {
    install(call, 0, false, |call| call.any_file(fd))
}

pub fn dup2(call: &mut Call, old: Fd, new: Fd) -> Reply {
    if old == new { call.any_file(old).map(|_| new.0 as u64) } else { dup3(call, old, new, 0) }
}

pub fn dup3(call: &mut Call, old: Fd, new: Fd, flags: u32) -> Reply {
    require(old != new && flags & !O_CLOEXEC == 0, Errno::INVAL)?;
    require((new.0 as usize) < call.process().descriptor_limit(), Errno::BADF)?;
    let file = call.any_file(old)?;
    call.descriptors().put(new, file, flags != 0);
    Ok(new.0 as u64)
}

pub fn fcntl(call: &mut Call, fd: Fd, command: u32, argument: u64) -> Reply {
    const FD_CLOEXEC: u64 = 1;
    const CHANGEABLE: u32 = O_APPEND | O_NONBLOCK | O_DIRECT;
    let (file, abi) = (call.any_file(fd)?, call.abi);
    match abi.constants.fcntl_commands.to_generic(command).ok_or(Errno::INVAL)? {
        command @ (F_DUPFD | F_DUPFD_CLOEXEC) => {
            let lowest = argument as u32 as usize;
            require(lowest < call.process().descriptor_limit(), Errno::INVAL)?;
            install(call, lowest, command == F_DUPFD_CLOEXEC, |_| Ok(file))
        }
        F_GETFD => Ok(call.descriptors().get(fd)?.close_on_exec.into()),
        F_SETFD => set_close_on_exec(call, fd, argument & FD_CLOEXEC != 0),
        F_GETFL => Ok(abi.constants.open_flags.flags_to_guest(file.flags.get()).into()),
        _ if file.has(O_PATH) => Err(Errno::BADF.into()),
        F_SETFL => {
            let wanted = abi.constants.open_flags.flags_to_generic(argument as u32);
            file.flags.set(file.flags.get() & !CHANGEABLE | wanted & CHANGEABLE);
            Ok(0)
        }
        F_GETPIPE_SZ => Ok(file.downcast::<PipeEnd>().ok_or(Errno::BADF)?.pipe.capacity.get() as u64),
        F_SETPIPE_SZ => file.downcast::<PipeEnd>().ok_or(Errno::BADF)?.pipe.resize(argument as u32 as usize),
        command => locks::lock_range(call, &file, command, Pointer(argument)),
    }
}
