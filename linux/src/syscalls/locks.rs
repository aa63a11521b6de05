//! Advisory locks. They are taken on the host, so that a guest and a host program can share a database safely.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::time::Duration;

use rustix::fs::FlockOperation;
use rustix::io::Errno;

use crate::abi::Field;
use crate::abi::generic::*;
use crate::call::{Call, Fd, Pointer, Reply, require};
use crate::file::{HostFile, OpenFile};

/// The file to lock on the host. A lock on anything else, such as pwb's database, is granted and has no effect.
fn lockable<'a>(call: &mut Call, file: &'a OpenFile) -> Reply<Option<&'a HostFile>> {
    let Some(host) = file.host() else { return Ok(None) };
    if call.kernel.fs.sandbox.is_protected(&rustix::fs::fstat(&host.file)?) {
        return Ok(None);
    }
    call.kernel.fs.isolate(&host.place.borrow(), host.kind)?;
    Ok(Some(host))
}

/// Waits for another guest as for anything else. A host program is tried again and again, since a call that blocks on
/// the host could not be ended.
fn acquire(call: &mut Call, host: &HostFile, waits: bool, mut attempt: impl FnMut() -> Result<(), Errno>) -> Reply {
    loop {
        match attempt() {
            Err(Errno::AGAIN) if waits && host.has_rival() => return Err(call.block_on(&host.inode.unlocked)),
            Err(Errno::AGAIN) if waits => call.check_halt()?,
            result => return Ok(result.inspect(|()| host.note_lock()).map(|()| 0)?),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The file through which the caller's process holds its locks on `host`. To the host, all guests are one process, so
/// each gets an open file of its own to own them.
fn lock_holder(call: &mut Call, host: &HostFile) -> Reply<Rc<HostFile>> {
    call.descriptors().lock_holder(host, || {
        let path = format!("/proc/self/fd/{}", host.file.as_raw_fd());
        let open = |(reads, writes)| File::options().read(reads).write(writes).open(&path);
        let file = open((true, true)).or_else(|_| open((true, false))).or_else(|_| open((false, true)))?;
        Ok(HostFile::new(file, host.inode.clone(), host.kind, host.place.clone()))
    })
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
    acquire(call, host, operation & libc::LOCK_NB == 0, || rustix::fs::flock(&host.file, attempt))
}

/// The `fcntl` commands that take a `struct flock`.
pub fn lock_range(call: &mut Call, file: &OpenFile, command: u32, description: Pointer) -> Reply {
    let structures = &call.abi.structures;
    let layout = match command {
        F_GETLK | F_SETLK | F_SETLKW => structures.flock,
        F_GETLK64 | F_SETLK64 | F_SETLKW64 | F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW => structures.flock64,
        _ => return Err(Errno::INVAL.into()),
    };
    let asks = matches!(command, F_GETLK | F_GETLK64 | F_OFD_GETLK);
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
            let lacks_access = match l_type.into() {
                libc::F_RDLCK => !file.is_readable(),
                kind => kind == libc::F_WRLCK && !file.is_writable(),
            };
            require(asks || !lacks_access, Errno::BADF)?;
            let holder = (command < F_OFD_GETLK).then(|| lock_holder(call, host)).transpose()?;
            let host = holder.as_deref().unwrap_or(host);
            if asks {
                host_fcntl(host, libc::F_OFD_GETLK, &mut lock)?;
            } else {
                let waits = matches!(command, F_SETLKW | F_SETLKW64 | F_OFD_SETLKW);
                acquire(call, host, waits, || host_fcntl(host, libc::F_OFD_SETLK, &mut lock))?;
            }
        }
        None => lock.l_type = libc::F_UNLCK as i16,
    }
    if asks {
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
