//! Guest memory: address spaces made of regions, whose pages get a frame when they are first touched.
//!
//! Unicorn sees only the frames, as one block of RAM. It caches translations of addresses and of code, so each change
//! here that outdates one is queued as [`Stale`], and the engine applies the queue before guest code runs again.

mod frames;
mod region;
mod shared;
mod space;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use frames::{Frame, Frames};
pub use region::{Backing, MappedFile, Protection, Region};
pub use shared::{PageCache, SharedPages};
use space::AddressSpace;
pub use space::Space;

/// The size of a guest page in bytes.
pub const PAGE_SIZE: u64 = 4096;

/// The most memory that all guests of a run may touch.
pub const MEMORY_LIMIT: u64 = 16 << 30;

/// Names one address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpaceId(usize);

/// An access that memory refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadAccess {
    /// The first address that could not be reached.
    pub address: u64,
    /// What the access needed.
    pub needed: Protection,
    /// Why it failed.
    pub cause: Refusal,
}

/// Why memory refused an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// No region holds the address.
    Unmapped,
    /// The region's protection forbids it.
    Protected,
    /// The page lies beyond the end of the mapped file, or could not be read.
    BeyondFile,
    /// The guests have touched all the memory that the run may use.
    OutOfMemory,
}

/// Something that the engine may have cached and must forget.
#[derive(Debug)]
pub(crate) enum Stale {
    /// Where these addresses lead; `code` if some led to translated code.
    Addresses { space: SpaceId, range: Range<u64>, code: bool },
    /// The code translated from this frame.
    Code(Frame),
}

impl Stale {
    /// Whether it outdates translated code.
    pub fn is_code(&self) -> bool {
        matches!(self, Self::Code(_) | Self::Addresses { code: true, .. })
    }
}

/// All address spaces of a run.
pub struct Memory {
    pub(crate) frames: Frames,
    spaces: Vec<AddressSpace>,
}

impl Memory {
    /// Reserves room for the frames, which costs nothing until they are used.
    pub fn new(bytes: u64) -> std::io::Result<Self> {
        Ok(Self { frames: Frames::new(bytes)?, spaces: Vec::new() })
    }

    /// Adds an empty address space. Its id is never reused; unmap everything in it to free its memory.
    pub fn create_space(&mut self) -> SpaceId {
        self.spaces.push(AddressSpace::default());
        SpaceId(self.spaces.len() - 1)
    }

    /// Adds a copy of `parent`. Private pages are copied when either side writes to them.
    pub fn fork_space(&mut self, parent: SpaceId) -> SpaceId {
        let copy = self.space(parent).share();
        self.spaces.push(copy);
        SpaceId(self.spaces.len() - 1)
    }

    /// Why what a guest wrote to a shared mapping did not reach its file, if that has happened.
    pub fn lost_write(&self) -> Option<&std::io::Error> {
        self.frames.lost_write.as_ref()
    }

    /// Opens an address space for reading, writing and mapping.
    pub fn space(&mut self, id: SpaceId) -> Space<'_> {
        Space { id, inner: &mut self.spaces[id.0], frames: &mut self.frames }
    }
}
