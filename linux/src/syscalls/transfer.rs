//! Reading, writing and seeking.

use rustix::fs::FileType;
use rustix::io::Errno;

use super::Width;
use super::buffers::{Buffers, in_chunks};
use crate::abi::generic::{O_APPEND, SIGPIPE};
use crate::call::{Call, Failure, Fd, Pointer, Reply, Wide, require};
use crate::file::OpenFile;
use crate::signal::Signal;

fn read_into(call: &mut Call, fd: Fd, buffers: Buffers, offset: Option<u64>) -> Reply {
    let file = call.file(fd)?;
    require(file.is_readable(), Errno::BADF)?;
    in_chunks(buffers.length, |done, chunk| {
        let position = file.position.get();
        let length = file.read(call, offset.map(|offset| offset + done), chunk)?;
        buffers.fill(call, done, &mut chunk[..length]).inspect_err(|_| file.position.set(position))?;
        Ok(length)
    })
}

fn write_from(call: &mut Call, fd: Fd, buffers: Buffers, offset: Option<u64>) -> Reply {
    let file = call.file(fd)?;
    require(file.is_writable(), Errno::BADF)?;
    // Only a socket has a use for an empty message.
    if buffers.length == 0 && file.object.kind() != FileType::Socket {
        return Ok(0);
    }
    buffers.drain(call, |call, done, chunk| write_chunk(call, &file, offset.map(|offset| offset + done), chunk))
}

fn write_chunk(call: &mut Call, file: &OpenFile, offset: Option<u64>, bytes: &[u8]) -> Reply<usize> {
    let written = file.write(call, offset, bytes);
    signal_if_broken(call, written)
}

pub fn signal_if_broken<T>(call: &mut Call, written: Reply<T>) -> Reply<T> {
    if matches!(written, Err(Failure::Error(Errno::PIPE))) {
        call.raise(Signal(SIGPIPE), "a write to a pipe that has no reader");
    }
    written
}

pub fn non_negative(value: i64) -> Reply {
    Ok(u64::try_from(value).map_err(|_| Errno::INVAL)?)
}

pub fn read(call: &mut Call, fd: Fd, buffer: Pointer, length: u64) -> Reply {
    read_into(call, fd, Buffers::one(buffer, length), None)
}

pub fn write(call: &mut Call, fd: Fd, buffer: Pointer, length: u64) -> Reply {
    write_from(call, fd, Buffers::one(buffer, length), None)
}

pub fn pread(call: &mut Call, fd: Fd, buffer: Pointer, length: u64, offset: Wide) -> Reply {
    read_into(call, fd, Buffers::one(buffer, length), Some(non_negative(offset.0)?))
}

pub fn pwrite(call: &mut Call, fd: Fd, buffer: Pointer, length: u64, offset: Wide) -> Reply {
    write_from(call, fd, Buffers::one(buffer, length), Some(non_negative(offset.0)?))
}

/// The offset of a vectored call, which comes low half first in either byte order. -1 means the position.
fn vector_offset(call: &Call, low: u64, high: u64) -> Reply<Option<u64>> {
    let offset = if call.abi.word() == 8 { low } else { high << 32 | low } as i64;
    (offset != -1).then(|| non_negative(offset)).transpose()
}

pub fn readv(call: &mut Call, fd: Fd, vector: Pointer, count: u64, low: u64, high: u64, flags: u32) -> Reply {
    require(flags == 0, Errno::OPNOTSUPP)?;
    let buffers = Buffers::vector(call, vector, count)?;
    read_into(call, fd, buffers, vector_offset(call, low, high)?)
}

pub fn writev(call: &mut Call, fd: Fd, vector: Pointer, count: u64, low: u64, high: u64, flags: u32) -> Reply {
    require(flags == 0, Errno::OPNOTSUPP)?;
    let buffers = Buffers::vector(call, vector, count)?;
    write_from(call, fd, buffers, vector_offset(call, low, high)?)
}

/// Copies from a regular file. Each side has a descriptor, and may have a pointer to an offset to use and advance.
fn copy(call: &mut Call, sides: [(Fd, Pointer); 2], length: u64, width: Width) -> Reply {
    let (from, to, size) = (call.file(sides[0].0)?, call.file(sides[1].0)?, width.size(call));
    require(from.is_readable() && to.is_writable(), Errno::BADF)?;
    require(from.regular().is_some() && !to.has(O_APPEND), Errno::INVAL)?;
    let mut offsets = [None; 2];
    for (offset, (_, pointer)) in offsets.iter_mut().zip(sides) {
        *offset = pointer.given().map(|pointer| non_negative(call.read_integer(pointer, size)? as i64)).transpose()?;
    }
    let start = offsets[0].unwrap_or(from.position.get());
    let copied = in_chunks(length, |done, chunk| {
        let length = from.read(call, Some(start + done), chunk)?;
        if length == 0 {
            return Ok(0);
        }
        write_chunk(call, &to, offsets[1].map(|offset| offset + done), &chunk[..length])
    })?;
    if offsets[0].is_none() {
        from.position.set(start + copied);
    }
    for (offset, (_, pointer)) in offsets.into_iter().zip(sides) {
        offset.map(|offset| call.write_integers(pointer, size, &[offset + copied])).transpose()?;
    }
    Ok(copied)
}

pub fn sendfile(call: &mut Call, to: Fd, from: Fd, offset: Pointer, length: u64, width: Width) -> Reply {
    copy(call, [(from, offset), (to, Pointer::NULL)], length, width)
}

pub fn copy_file_range(call: &mut Call, from: Fd, from_at: Pointer, to: Fd, to_at: Pointer, length: u64) -> Reply {
    require(call.file(to)?.regular().is_some(), Errno::INVAL)?;
    copy(call, [(from, from_at), (to, to_at)], length, Width::Bits64)
}

fn seek(call: &mut Call, fd: Fd, offset: i64, whence: u32) -> Reply {
    const SEEK_SET: u32 = 0;
    const SEEK_CUR: u32 = 1;
    const SEEK_END: u32 = 2;
    const SEEK_DATA: u32 = 3;
    const SEEK_HOLE: u32 = 4;
    let file = call.file(fd)?;
    require(file.object.is_seekable(), Errno::SPIPE)?;
    let size = || file.object.status().map(|status| status.size);
    let position = match whence {
        _ if file.object.kind() == FileType::CharacterDevice => Some(0),
        SEEK_SET => 0u64.checked_add_signed(offset),
        SEEK_CUR => file.position.get().checked_add_signed(offset),
        SEEK_END => size()?.checked_add_signed(offset),
        // Where the holes are depends on the host's file system, so the guest sees none.
        SEEK_DATA | SEEK_HOLE if offset as u64 >= size()? => return Err(Errno::NXIO.into()),
        SEEK_DATA => Some(offset as u64),
        SEEK_HOLE => Some(size()?),
        _ => None,
    };
    file.position.set(non_negative(position.ok_or(Errno::INVAL)? as i64)?);
    Ok(file.position.get())
}

pub fn lseek(call: &mut Call, fd: Fd, offset: i64, whence: u32) -> Reply {
    let position = seek(call, fd, offset, whence)?;
    require(position <= Width::Long.largest(call), Errno::OVERFLOW)?;
    Ok(position)
}

pub fn llseek(call: &mut Call, fd: Fd, high: u64, low: u64, result: Pointer, whence: u32) -> Reply {
    let position = seek(call, fd, (high << 32 | low) as i64, whence)?;
    call.write_integers(result, 8, &[position])?;
    Ok(0)
}

/// Advice changes nothing that a guest could see.
pub fn advise(call: &mut Call, fd: Fd) -> Reply {
    require(call.file(fd)?.object.is_seekable(), Errno::SPIPE)?;
    Ok(0)
}
