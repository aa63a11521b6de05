//! Advisory locks. They are taken on the host, so that a guest and a host program can share a database safely.

use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::fs::FlockOperation;
use rustix::io::Errno;

use crate::abi::Field;
use crate::abi::generic::*;
use crate::call::{Call, Fd, Pointer, Reply};
use crate::file::{HostFile, OpenFile};

/// The file to lock on the host. A lock on anything else, such as pwb's database, is granted and has no effect.
fn lockable<'a>(call: &Call, file: &'a OpenFile) -> Reply<Option<&'a HostFile>> {
    let Some(host) = file.host() else { return Ok(None) };
    Ok((!call.kernel.fs.sandbox.is_protected(&rustix::fs::fstat(&host.file)?)).then_some(host))
}

/// Tries until the lock is free if the guest `waits`, since a call that blocks on the host could not be ended.
fn acquire(call: &mut Call, waits: bool, mut attempt: impl FnMut() -> Result<(), Errno>) -> Reply {
    loop {
        match attempt() {
            Err(Errno::AGAIN) if waits => call.check_halt()?,
            result => return Ok(result.map(|()| 0)?),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn flock(call: &mut Call, fd: Fd, operation: i32) -> Reply {
    let file = call.file(fd)?;
    let attempt = match operation & !libc::LOCK_NB {
        libc::LOCK_SH => FlockOperation::NonBlockingLockShared,
        libc::LOCK_EX => FlockOperation::NonBlockingLockExclusive,
        libc::LOCK_UN => FlockOperation::NonBlockingUnlock,
        _ => return Err(Errno::INVAL.into()),
    };
    let Some(host) = lockable(call, &file)? else { return Ok(0) };
    acquire(call, operation & libc::LOCK_NB == 0, || rustix::fs::flock(&host.file, attempt))
}

/// The `fcntl` commands that take a `struct flock`.
pub fn lock_range(call: &mut Call, file: &OpenFile, command: u32, description: Pointer) -> Reply {
    let structures = &call.abi.structures;
    let (layout, host_command) = match command {
        F_GETLK => (structures.flock, libc::F_GETLK),
        F_SETLK | F_SETLKW => (structures.flock, libc::F_SETLK),
        F_GETLK64 => (structures.flock64, libc::F_GETLK),
        F_SETLK64 | F_SETLKW64 => (structures.flock64, libc::F_SETLK),
        F_OFD_GETLK => (structures.flock64, libc::F_OFD_GETLK),
        F_OFD_SETLK | F_OFD_SETLKW => (structures.flock64, libc::F_OFD_SETLK),
        _ => return Err(Errno::INVAL.into()),
    };
    let wanted = call.read_structure(description, layout)?;
    let (l_type, l_len) = (wanted.signed(Field::Type) as i16, wanted.signed(Field::Size));
    let mut lock = libc::flock { l_type, l_whence: 0, l_start: wanted.signed(Field::Start), l_len, l_pid: 0 };
    // The host does not know the guest's position.
    match wanted.signed(Field::Whence) as i32 {
        libc::SEEK_CUR => lock.l_start = lock.l_start.saturating_add_unsigned(file.position.get()),
        whence => lock.l_whence = whence as i16,
    }
    match lockable(call, file)? {
        Some(host) => {
            let waits = matches!(command, F_SETLKW | F_SETLKW64 | F_OFD_SETLKW);
            acquire(call, waits, || host_fcntl(host, host_command, &mut lock))?;
        }
        None => lock.l_type = libc::F_UNLCK as i16,
    }
    if matches!(host_command, libc::F_GETLK | libc::F_OFD_GETLK) {
        let is_free = lock.l_type == libc::F_UNLCK as i16;
        call.write_structure(description, layout, |field| match field {
            Field::Type => lock.l_type as u64,
            _ if is_free => wanted.unsigned(field),
            Field::Start => lock.l_start as u64,
            Field::Size => lock.l_len as u64,
            // As for a holder in another namespace.
            _ => 0,
        })?;
    }
    Ok(0)
}

fn host_fcntl(host: &HostFile, command: i32, lock: &mut libc::flock) -> Result<(), Errno> {
    // SAFETY: the descriptor is open, and each of the commands takes a pointer to a `struct flock`.
    match unsafe { libc::fcntl(host.file.as_raw_fd(), command, &raw mut *lock) } {
        -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
        _ => Ok(()),
    }
}
