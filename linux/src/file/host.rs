//! A file or folder of the host.

use std::cell::Cell;
use std::fs::File;
use std::io::IoSlice;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use pwb_emu::MappedFile;
use rustix::fs::FileType;
use rustix::io::ReadWriteFlags;

use super::FileObject;
use crate::call::{Call, Reply};
use crate::fs::{Inode, SharedPlace, Status};

/// While the file has shared mappings, their pages are newer than the file, so each transfer consults them.
pub struct HostFile {
    pub file: Rc<File>,
    pub inode: Rc<Inode>,
    pub kind: FileType,
    pub place: SharedPlace,
    /// It is one of its inode's lockers.
    has_locked: Cell<bool>,
}

impl Drop for HostFile {
    fn drop(&mut self) {
        if self.has_locked.get() {
            self.inode.lockers.update(|count| count - 1);
            self.inode.unlocked.wake();
        }
    }
}

impl HostFile {
    pub fn new(file: File, inode: Rc<Inode>, kind: FileType, place: SharedPlace) -> Self {
        Self { file: Rc::new(file), inode, kind, place, has_locked: false.into() }
    }

    /// Notes that it has taken, changed or dropped a lock.
    pub fn note_lock(&self) {
        self.inode.lockers.update(|count| count + usize::from(!self.has_locked.replace(true)));
        self.inode.unlocked.wake();
    }

    /// Whether a lock that is in its way may be another guest's.
    pub fn has_rival(&self) -> bool {
        self.inode.lockers.get() > usize::from(self.has_locked.get())
    }

    /// Whether its place still holds it.
    pub fn is_in_place(&self) -> bool {
        match (rustix::fs::fstat(&self.file), rustix::fs::lstat(&*self.place.borrow().real())) {
            (Ok(open), Ok(named)) => (open.st_dev, open.st_ino) == (named.st_dev, named.st_ino),
            _ => false,
        }
    }

    pub fn for_mapping(&self) -> Rc<MappedFile> {
        let place = self.place.borrow().clone();
        MappedFile::new(self.file.clone(), place.guest, place.host)
    }

    /// Writes at the end, even if a host process does so too. Returns how much, and the new end.
    pub fn append(&self, call: &mut Call, bytes: &[u8]) -> Reply<(usize, u64)> {
        // This offset means the host's position, which then tells where the bytes went.
        let length = rustix::io::pwritev2(&self.file, &[IoSlice::new(bytes)], u64::MAX, ReadWriteFlags::APPEND)?;
        let end = rustix::fs::tell(&self.file)?;
        self.note_written(call, end - length as u64, &bytes[..length]);
        Ok((length, end))
    }

    pub fn resize(&self, call: &mut Call, size: u64) -> Reply<()> {
        let old_size = self.file.metadata()?.len();
        rustix::fs::ftruncate(&self.file, size)?;
        self.note_resized(call, size.min(old_size));
        Ok(())
    }

    /// Notes that the file has lost or gained bytes after the first `kept`.
    pub fn note_resized(&self, call: &mut Call, kept: u64) {
        self.inode.touch(&mut call.kernel.clock);
        if let Some(pages) = self.inode.mapped_pages() {
            pages.truncate(call.machine.memory(), kept);
        }
    }

    /// Brings the file up to date with its shared mappings.
    pub fn write_back(&self, call: &mut Call) -> Reply<()> {
        Ok(self.inode.mapped_pages().map_or(Ok(()), |pages| pages.write_back(call.machine.memory()))?)
    }

    fn note_written(&self, call: &mut Call, offset: u64, bytes: &[u8]) {
        self.inode.touch(&mut call.kernel.clock);
        if let Some(pages) = self.inode.mapped_pages() {
            pages.copy_in(call.machine.memory(), offset, bytes);
        }
    }
}

impl FileObject for HostFile {
    fn kind(&self) -> FileType {
        self.kind
    }

    fn status(&self) -> Reply<Status> {
        Ok(self.inode.status(&rustix::fs::fstat(&self.file)?))
    }

    fn place(&self) -> Option<&SharedPlace> {
        Some(&self.place)
    }

    fn read(&self, call: &mut Call, offset: u64, buffer: &mut [u8]) -> Reply<usize> {
        let length = self.file.read_at(buffer, offset)?;
        if let Some(pages) = self.inode.mapped_pages() {
            pages.copy_out(call.machine.memory(), offset, &mut buffer[..length]);
        }
        Ok(length)
    }

    fn write(&self, call: &mut Call, offset: u64, bytes: &[u8]) -> Reply<usize> {
        let length = self.file.write_at(bytes, offset)?;
        self.note_written(call, offset, &bytes[..length]);
        Ok(length)
    }
}
