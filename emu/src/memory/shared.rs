//! Pages that every mapping of them sees alike, in any address space.
//!
//! A file's shared pages are kept in frames like any others. Those that a guest has written reach the file on request,
//! or when the file's last shared mapping goes. Until then, whoever reads or writes the file has to consult its cache.

use std::cell::RefCell;
use std::collections::btree_map::{BTreeMap, Entry};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use super::space::pieces;
use super::{Frame, Frames, MappedFile, Memory, PAGE_SIZE, Refusal};

#[derive(Clone, Copy, Debug)]
struct Page {
    frame: Frame,
    /// A guest may have written to it. It stays so, since later writes go unnoticed.
    dirty: bool,
}

/// The pages of one file, or of one anonymous mapping, that have been touched through shared mappings.
#[derive(Debug, Default)]
pub struct PageCache {
    /// By offset.
    pages: RefCell<BTreeMap<u64, Page>>,
    /// The file, opened for writing.
    writer: RefCell<Option<Rc<MappedFile>>>,
}

impl PageCache {
    /// Corrects `bytes`, which were read from the file at `offset`.
    pub fn copy_out(&self, memory: &Memory, offset: u64, bytes: &mut [u8]) {
        for (frame, in_page, in_buffer) in self.held(offset, bytes.len()) {
            bytes[in_buffer].copy_from_slice(&memory.frames.bytes(frame)[in_page]);
        }
    }

    /// Takes in `bytes`, which were written to the file at `offset`.
    pub fn copy_in(&self, memory: &mut Memory, offset: u64, bytes: &[u8]) {
        for (frame, in_page, in_buffer) in self.held(offset, bytes.len()) {
            memory.frames.bytes_mut(frame)[in_page].copy_from_slice(&bytes[in_buffer]);
        }
    }

    /// Clears everything after the first `size` bytes.
    pub fn truncate(&self, memory: &mut Memory, size: u64) {
        for (&offset, page) in self.pages.borrow().range(size - size % PAGE_SIZE..) {
            memory.frames.bytes_mut(page.frame)[size.saturating_sub(offset) as usize..].fill(0);
        }
    }

    /// Brings the whole file up to date.
    pub fn write_back(&self, memory: &Memory) -> io::Result<()> {
        self.save(&memory.frames, 0..u64::MAX, false)
    }

    fn held(&self, offset: u64, length: usize) -> impl Iterator<Item = (Frame, Range<usize>, Range<usize>)> {
        pieces(offset, length).filter_map(|(offset, in_page, in_buffer)| {
            Some((self.pages.borrow().get(&(offset - in_page.start as u64))?.frame, in_page, in_buffer))
        })
    }

    fn save(&self, frames: &Frames, offsets: Range<u64>, durably: bool) -> io::Result<()> {
        let Some(writer) = &*self.writer.borrow() else { return Ok(()) };
        let size = writer.file.metadata()?.len();
        for (&offset, page) in self.pages.borrow().range(offsets).filter(|(_, page)| page.dirty) {
            // A mapping never makes its file longer.
            let length = size.saturating_sub(offset).min(PAGE_SIZE) as usize;
            writer.file.write_all_at(&frames.bytes(page.frame)[..length], offset)?;
        }
        if durably { writer.file.sync_data() } else { Ok(()) }
    }
}

/// One shared mapping, however it is later split, moved or inherited.
#[derive(Debug)]
pub struct SharedPages {
    pub(super) file: Option<Rc<MappedFile>>,
    pub(super) may_write: bool,
    pub(super) cache: Rc<PageCache>,
}

impl SharedPages {
    /// Pages that start as zeros.
    pub fn anonymous() -> Rc<Self> {
        Rc::new(Self { file: None, may_write: true, cache: Rc::default() })
    }

    /// Pages of `file`, which is open for writing if `may_write`. All mappings of one file must use one `cache`, which
    /// nothing else may keep alive.
    pub fn of_file(file: Rc<MappedFile>, cache: Rc<PageCache>, may_write: bool) -> Rc<Self> {
        if may_write {
            cache.writer.borrow_mut().get_or_insert_with(|| file.clone());
        }
        Rc::new(Self { file: Some(file), may_write, cache })
    }

    /// The frame for the page at `offset`, which `read` supplies the first time.
    pub(super) fn frame(&self, offset: u64, read: impl FnOnce() -> Result<Frame, Refusal>) -> Result<Frame, Refusal> {
        Ok(match self.cache.pages.borrow_mut().entry(offset) {
            Entry::Occupied(entry) => entry.get().frame,
            // Anonymous pages go nowhere, so the first write to them need not be noticed.
            Entry::Vacant(entry) => entry.insert(Page { frame: read()?, dirty: self.file.is_none() }).frame,
        })
    }

    /// Notes an access to a page that has a frame, and says whether writes to it may go unnoticed from now on.
    pub(super) fn note_access(&self, offset: u64, writes: bool) -> bool {
        self.cache.pages.borrow_mut().get_mut(&offset).is_some_and(|page| {
            page.dirty |= writes;
            page.dirty
        })
    }

    pub(super) fn write_back(&self, frames: &Frames, offsets: Range<u64>, durably: bool) -> io::Result<()> {
        self.cache.save(frames, offsets, durably)
    }

    /// Saves and frees the pages if no other mapping has them.
    pub(super) fn release(self, frames: &mut Frames) {
        if let Some(cache) = Rc::into_inner(self.cache) {
            if let Err(error) = cache.save(frames, 0..u64::MAX, false) {
                frames.lost_write.get_or_insert(error);
            }
            cache.pages.into_inner().into_values().for_each(|page| frames.release(page.frame));
        }
    }
}
