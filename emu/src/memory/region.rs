//! A mapped range of addresses, and where its contents come from.

use std::cell::OnceCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::Rc;

use pwb_counters::ObjectId;

use super::{Frame, Frames, Refusal, SharedPages};

bitflags::bitflags! {
    /// What a guest may do with a page. The bits are those of `mmap` and of Unicorn.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Protection: u32 {
        /// Load from it.
        const READ = 1;
        /// Store to it.
        const WRITE = 2;
        /// Run it.
        const EXECUTE = 4;
    }
}

/// A file that is mapped into guest memory.
#[derive(Debug)]
pub struct MappedFile {
    /// The path by which the guest knows it.
    pub guest_path: PathBuf,
    /// Where it is on the host; separate debug files are looked for beside it.
    pub host_path: PathBuf,
    pub(super) file: Rc<File>,
    /// Set when code first runs from it.
    pub(crate) object: OnceCell<ObjectId>,
}

impl MappedFile {
    /// `file` is only read and written at explicit offsets, so it may share its position with a guest's descriptor.
    pub fn new(file: Rc<File>, guest_path: PathBuf, host_path: PathBuf) -> Rc<Self> {
        Rc::new(Self { guest_path, host_path, file, object: OnceCell::new() })
    }

    /// The file, which may have lost its name.
    pub fn descriptor(&self) -> &File {
        &self.file
    }

    /// The whole file.
    pub fn contents(&self) -> io::Result<Vec<u8>> {
        let (size, mut bytes) = (self.file.metadata()?.len() as usize, Vec::new());
        bytes.try_reserve_exact(size)?;
        bytes.resize(size, 0);
        self.file.read_exact_at(&mut bytes, 0)?;
        Ok(bytes)
    }

    fn read_page(&self, offset: u64, page: &mut [u8]) -> Result<(), Refusal> {
        match self.file.read_at(page, offset) {
            Ok(1..) => Ok(()),
            _ => Err(Refusal::BeyondFile),
        }
    }
}

/// Where the contents of a region come from.
#[derive(Clone, Debug)]
pub enum Backing {
    /// Private zeros.
    Zeros,
    /// A private copy of a file.
    File(Rc<MappedFile>),
    /// Pages that are shared with other mappings.
    Shared(Rc<SharedPages>),
}

/// A range of whole pages with one protection and one backing.
#[derive(Clone, Debug)]
pub struct Region {
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
    /// What the guest may do.
    pub protection: Protection,
    /// Where the contents come from.
    pub backing: Backing,
    /// The offset of `start` within the backing.
    pub offset: u64,
}

impl Region {
    /// The file behind the region, if any.
    pub fn file(&self) -> Option<&Rc<MappedFile>> {
        match &self.backing {
            Backing::Zeros => None,
            Backing::File(file) => Some(file),
            Backing::Shared(pages) => pages.file.as_ref(),
        }
    }

    /// The offset of `address` within the backing.
    pub fn offset_of(&self, address: u64) -> u64 {
        self.offset + (address - self.start)
    }

    /// Whether writes may be allowed: they would not reach a file that was opened only for reading.
    pub fn may_become_writable(&self) -> bool {
        self.shared().is_none_or(|shared| shared.may_write)
    }

    /// For a shared region, a name for the byte at `address` that is the same in every mapping of it.
    pub fn shared_location(&self, address: u64) -> Option<(usize, u64)> {
        Some((Rc::as_ptr(&self.shared()?.cache) as usize, self.offset_of(address)))
    }

    pub(super) fn shared(&self) -> Option<&SharedPages> {
        if let Backing::Shared(shared) = &self.backing { Some(shared) } else { None }
    }

    /// Cuts the region at `address` and returns the upper part.
    pub(super) fn split_off(&mut self, address: u64) -> Self {
        let upper = Self { start: address, offset: self.offset_of(address), ..self.clone() };
        self.end = address;
        upper
    }

    /// Whether `next` only extends this region.
    pub(super) fn continues_as(&self, next: &Self) -> bool {
        let adjoins = self.offset_of(self.end) == next.offset;
        let same_backing = match (&self.backing, &next.backing) {
            (Backing::Zeros, Backing::Zeros) => true,
            (Backing::File(a), Backing::File(b)) => adjoins && Rc::ptr_eq(a, b),
            (Backing::Shared(a), Backing::Shared(b)) => adjoins && Rc::ptr_eq(a, b),
            _ => false,
        };
        self.end == next.start && self.protection == next.protection && same_backing
    }

    /// The frame for a page that is touched for the first time. The caller becomes one of its users.
    pub(super) fn load(&self, page: u64, frames: &mut Frames) -> Result<Frame, Refusal> {
        let offset = self.offset_of(page);
        let Some(shared) = self.shared() else { return self.read(offset, frames) };
        let frame = shared.frame(offset, || self.read(offset, frames))?;
        frames.retain(frame);
        Ok(frame)
    }

    fn read(&self, offset: u64, frames: &mut Frames) -> Result<Frame, Refusal> {
        let frame = frames.allocate().ok_or(Refusal::OutOfMemory)?;
        if let Some(file) = self.file() {
            file.read_page(offset, frames.bytes_mut(frame)).inspect_err(|_| frames.release(frame))?;
        }
        Ok(frame)
    }

    /// Frees the shared pages behind the region if nothing else holds them.
    pub(super) fn release(self, frames: &mut Frames) {
        if let Backing::Shared(shared) = self.backing
            && let Some(shared) = Rc::into_inner(shared)
        {
            shared.release(frames);
        }
    }
}
