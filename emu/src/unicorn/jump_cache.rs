//! Finds the translation of a jump's target from within translated code.
//!
//! Unicorn calls a helper for every return, computed jump and jump to another page. A table answers nearly all of
//! the first two in a few inline instructions, and the last are linked to their targets.

use super::assembler::distance;

const ENTRIES: usize = 1 << 13;

/// A block, by its guest address and, on MIPS, the mode that it runs in.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entry {
    pub key: u64,
    pub code: usize,
}

impl Entry {
    /// Its key belongs to another index on x86, and to no mode on MIPS, so no jump finds it.
    fn empty(index: usize) -> Self {
        Self { key: !(index as u64), code: 0 }
    }
}

pub struct JumpCache {
    entries: Box<[Entry]>,
    /// The entries that are not empty, which makes clearing cheap.
    used: Vec<usize>,
}

impl JumpCache {
    /// A guest address has the entry at byte `(address << (4 - alignment_bits)) & OFFSET_MASK`.
    pub const OFFSET_MASK: u64 = ((ENTRIES - 1) * size_of::<Entry>()) as u64;

    pub fn new() -> Self {
        Self { entries: (0..ENTRIES).map(Entry::empty).collect(), used: Vec::new() }
    }

    /// Where the table is; it never moves.
    pub fn address(&self) -> usize {
        self.entries.as_ptr() as usize
    }

    pub fn insert(&mut self, index: u64, entry: Entry) {
        let index = index as usize % ENTRIES;
        if std::mem::replace(&mut self.entries[index], entry).code == 0 {
            self.used.push(index);
        }
    }

    pub fn clear(&mut self) {
        for index in self.used.drain(..) {
            self.entries[index] = Entry::empty(index);
        }
    }
}

/// The jumps that have been pointed at another block, each by the address of its distance. One that has not goes on to
/// the code that finds the block.
#[derive(Default)]
pub struct Links(Vec<*mut [u8; 4]>);

impl Links {
    /// # Safety
    /// The jump must stay where it is until these links are cleared or dropped.
    pub unsafe fn add(&mut self, jump: *mut [u8; 4], code: usize) {
        // SAFETY: see above.
        unsafe { *jump = distance(jump.addr(), code) };
        self.0.push(jump);
    }

    pub fn clear(&mut self) {
        // SAFETY: see `add`.
        self.0.drain(..).for_each(|jump| unsafe { *jump = [0; _] });
    }
}
