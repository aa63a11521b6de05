//! Calls that only old C libraries make, and that no newer handler can serve as it is.

use std::os::unix::ffi::OsStrExt;

use rustix::io::Errno;

use super::{folders, system};
use crate::call::{Call, Fd, Pointer, Reply, require};

pub fn nice(call: &mut Call, increment: i32) -> Reply {
    require(increment >= 0, Errno::PERM)?;
    let niceness = call.process().niceness.saturating_add(increment);
    system::setpriority(call, 0, 0, niceness)
}

/// Reads one `struct old_linux_dirent`.
pub fn readdir(call: &mut Call, fd: Fd, to: Pointer) -> Reply {
    let mut is_first = true;
    let entry = folders::read_folder(call, fd, |call, status, position, name| {
        let (encoding, name) = (call.abi.encoding(), name.as_os_str().as_bytes());
        let start = [encoding.integers(4, &[status.inode, position]), encoding.integers(2, &[name.len() as u64])];
        Ok(std::mem::take(&mut is_first).then(|| [&start.concat(), name, &[0]].concat()))
    })?;
    call.write_bytes(to, &entry)?;
    Ok((!entry.is_empty()).into())
}

pub fn sysmips(call: &mut Call, command: u32, argument: Pointer, value: u32) -> Reply {
    const FLUSH_CACHE: u32 = 3;
    const MIPS_FIXADE: u32 = 7;
    const MIPS_ATOMIC_SET: u32 = 2001;
    match command {
        FLUSH_CACHE => Ok(0),
        // Unaligned accesses are always carried out, so that is the only thing that can be asked for.
        MIPS_FIXADE if argument.0 & 1 != 0 => Ok(0),
        MIPS_ATOMIC_SET if argument.0.is_multiple_of(4) => {
            let old = call.read_integer(argument, 4)?;
            call.write_integers(argument, 4, &[value.into()]).map(|()| old)
        }
        _ => Err(Errno::INVAL.into()),
    }
}
