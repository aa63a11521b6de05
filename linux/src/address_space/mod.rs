//! Where things go in a guest's memory.
//!
//! From the bottom: the program, its heap growing up, mappings growing down, room for the stack to grow, and the stack.

mod gaps;

use std::ops::Range;

use gaps::Gaps;
use pwb_emu::{Backing, Memory, PAGE_SIZE, Protection, Region, SpaceId};

use crate::abi::Abi;

/// The size of the first thread's stack, until the guest raises its limit.
pub const STACK_SIZE: u64 = 8 << 20;

/// Nothing is mapped below this, so that null pointers fault.
pub const LOWEST_ADDRESS: u64 = PAGE_SIZE;

/// What stays unmapped beneath the stack, so that an overflow faults.
const STACK_GUARD: u64 = 1 << 20;

pub const READ_WRITE: Protection = Protection::READ.union(Protection::WRITE);

pub fn page_floor(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

/// Rounds up an address that is known to lie within the address space.
pub fn page_ceiling(address: u64) -> u64 {
    address.next_multiple_of(PAGE_SIZE)
}

/// A private region of zeros.
pub fn zeros(range: Range<u64>, protection: Protection) -> Region {
    Region { start: range.start, end: range.end, protection, backing: Backing::Zeros, offset: 0 }
}

/// What a program was started with.
#[derive(Clone, Default)]
pub struct Start {
    /// Where the strings of its arguments are.
    pub arguments: Range<u64>,
    pub environment: Range<u64>,
    pub auxiliary: Vec<u64>,
    pub stack_pointer: u64,
}

/// The kernel's side of an address space. Whatever maps or unmaps goes through it, so that it knows what is free.
#[derive(Clone)]
pub struct AddressSpace {
    pub id: SpaceId,
    gaps: Gaps,
    /// From the end of the program to the break.
    heap: Range<u64>,
    stack: Range<u64>,
    /// The kernel places mappings below this, and the stack may grow down to it.
    pub mappings_end: u64,
    pub start: Start,
}

impl AddressSpace {
    pub fn new(id: SpaceId, abi: &Abi) -> Self {
        let end = abi.addresses.end;
        let stack_room = if abi.word() == 8 { 4 << 30 } else { 256 << 20 };
        Self {
            id,
            gaps: Gaps::default(),
            heap: 0..0,
            stack: end..end,
            mappings_end: end - stack_room,
            start: Start::default(),
        }
    }

    /// Starts the heap at `program_end`, and maps the stack. Nothing else is mapped above the program yet.
    pub fn lay_out(&mut self, memory: &mut Memory, program_end: u64, stack_protection: Protection) {
        self.heap = program_end..program_end;
        self.gaps = Gaps::new(program_end..self.mappings_end);
        self.stack.start = self.stack.end - STACK_SIZE;
        self.map(memory, zeros(self.stack.clone(), stack_protection));
    }

    pub fn find_room(&self, length: u64) -> Option<u64> {
        self.gaps.find(length)
    }

    pub fn is_free(&self, memory: &mut Memory, range: Range<u64>) -> bool {
        range.end <= self.stack.end && memory.space(self.id).regions(range).next().is_none()
    }

    pub fn map(&mut self, memory: &mut Memory, region: Region) {
        self.gaps.occupy(region.start..region.end);
        memory.space(self.id).map(region);
    }

    pub fn unmap(&mut self, memory: &mut Memory, range: Range<u64>) {
        self.gaps.vacate(range.clone());
        memory.space(self.id).unmap(range);
    }

    pub fn clear(&mut self, memory: &mut Memory) {
        // The code that returns from signal handlers is above the stack.
        self.unmap(memory, 0..self.stack.end + PAGE_SIZE);
    }

    /// Moves a range that is wholly mapped.
    pub fn relocate(&mut self, memory: &mut Memory, from: Range<u64>, to: u64) {
        self.gaps.vacate(from.clone());
        self.gaps.occupy(to..to + (from.end - from.start));
        memory.space(self.id).relocate(from, to);
    }

    /// Moves the end of the heap to `wanted` if it can, and returns where it is.
    pub fn set_break(&mut self, memory: &mut Memory, wanted: u64) -> u64 {
        let longest = pwb_emu::MEMORY_LIMIT.min(self.mappings_end - self.heap.start);
        if (self.heap.start..=self.heap.start + longest).contains(&wanted) {
            let (old, new) = (page_ceiling(self.heap.end), page_ceiling(wanted));
            if new <= old {
                self.unmap(memory, new..old);
            } else if self.is_free(memory, old..new + PAGE_SIZE) {
                self.map(memory, zeros(old..new, READ_WRITE));
            } else {
                return self.heap.end;
            }
            self.heap.end = wanted;
        }
        self.heap.end
    }

    /// Extends the stack to `size` bytes, as far as its room allows.
    pub fn grow_stack(&mut self, memory: &mut Memory, size: u64) {
        let start = page_floor(self.stack.end.saturating_sub(size)).max(self.mappings_end + STACK_GUARD);
        let protection = memory.space(self.id).region_at(self.stack.start).map_or(READ_WRITE, |stack| stack.protection);
        if start < self.stack.start && self.is_free(memory, start..self.stack.start) {
            self.map(memory, zeros(start..self.stack.start, protection));
            self.stack.start = start;
        }
    }

    /// What `/proc` calls a region that has no file.
    pub fn name_of(&self, region: &Region) -> &'static str {
        let overlaps = |range: &Range<u64>| region.start < range.end && range.start < region.end;
        [(&self.heap, "[heap]"), (&self.stack, "[stack]")]
            .into_iter()
            .find(|(range, _)| overlaps(range))
            .map_or("", |it| it.1)
    }

    pub fn is_just_below_stack(&self, address: u64) -> bool {
        (self.stack.start - STACK_GUARD..self.stack.start).contains(&address)
    }
}
