//! The pool of page frames that stands behind every address space.

use memmap2::{Advice, MmapMut, MmapOptions};

use super::{PAGE_SIZE, Stale};

const SIZE: usize = PAGE_SIZE as usize;

/// One page of the RAM that Unicorn sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame(u32);

impl Frame {
    /// Its address within that RAM.
    pub fn offset(self) -> usize {
        self.0 as usize * SIZE
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct FrameState {
    users: u32,
    /// Code may have been translated from it, so every write to it has to be noticed.
    pub has_code: bool,
    /// The engine may hold a translation through which writes go unnoticed.
    pub unwatched: bool,
}

pub(crate) struct Frames {
    ram: MmapMut,
    states: Vec<FrameState>,
    free: Vec<Frame>,
    pub stale: Vec<Stale>,
    /// Why pages could not be written back when their last mapping went.
    pub lost_write: Option<std::io::Error>,
}

impl Frames {
    pub fn new(bytes: u64) -> std::io::Result<Self> {
        let ram = MmapOptions::new().len(bytes as usize).no_reserve_swap().map_anon()?;
        // Frames are handed out in order, so huge pages waste little. A kernel without them only runs slower.
        let _ = ram.advise(Advice::HugePage);
        Ok(Self { ram, states: Vec::new(), free: Vec::new(), stale: Vec::new(), lost_write: None })
    }

    pub fn ram(&mut self) -> &mut [u8] {
        &mut self.ram
    }

    /// A frame of zeros with one user.
    pub fn allocate(&mut self) -> Option<Frame> {
        let fresh = FrameState { users: 1, ..FrameState::default() };
        if let Some(frame) = self.free.pop() {
            *self.state(frame) = fresh;
            self.bytes_mut(frame).fill(0);
            return Some(frame);
        }
        (self.states.len() < self.ram.len() / SIZE).then(|| {
            self.states.push(fresh);
            Frame(self.states.len() as u32 - 1)
        })
    }

    /// Gives up one use of `frame` for a private copy of it.
    pub fn unshare(&mut self, frame: Frame) -> Option<Frame> {
        let copy = self.allocate()?;
        self.ram.copy_within(frame.offset()..frame.offset() + SIZE, copy.offset());
        self.release(frame);
        Some(copy)
    }

    pub fn retain(&mut self, frame: Frame) {
        self.state(frame).users += 1;
    }

    pub fn release(&mut self, frame: Frame) {
        self.state(frame).users -= 1;
        if self.state(frame).users == 0 {
            self.forget_code(frame);
            self.free.push(frame);
        }
    }

    pub fn is_shared(&self, frame: Frame) -> bool {
        self.states[frame.0 as usize].users > 1
    }

    pub fn state(&mut self, frame: Frame) -> &mut FrameState {
        &mut self.states[frame.0 as usize]
    }

    pub fn bytes(&self, frame: Frame) -> &[u8] {
        &self.ram[frame.offset()..][..SIZE]
    }

    pub fn bytes_mut(&mut self, frame: Frame) -> &mut [u8] {
        self.forget_code(frame);
        &mut self.ram[frame.offset()..][..SIZE]
    }

    fn forget_code(&mut self, frame: Frame) {
        if std::mem::take(&mut self.state(frame).has_code) {
            self.stale.push(Stale::Code(frame));
        }
    }
}
