//! How an architecture starts a signal handler and comes back from it.

use std::ops::Range;

use pwb_counters::Isa;
use pwb_emu::{Cpu, Fault};

use super::{Layout, Renumbering};

/// What is particular to an architecture's signals.
#[derive(Debug)]
pub struct Signals {
    /// `SA_*`.
    pub action_flags: Renumbering,
    /// `SI_TIMER`.
    pub timer_code: i32,
    /// `siginfo_t`, up to its union.
    pub info_header: Layout,
    /// How far the pc goes back for a system call to be made again.
    pub syscall_size: u64,
    /// How many bytes beneath the stack pointer a frame must leave alone.
    pub red_zone: u64,
    /// 32-bit words of code that calls `sigreturn`, and of code that calls `rt_sigreturn`.
    pub return_code: [&'static [u64]; 2],
    /// Saves the registers in a frame and points them at the handler. Changes no register if it fails.
    pub push_frame: fn(&mut dyn Interrupted, &Delivery) -> Option<()>,
    /// Loads the registers from the frame of a handler that has returned, and that got `siginfo_t` or not.
    pub pop_frame: fn(&mut dyn Interrupted, Isa, bool) -> Option<Restored>,
}

/// A thread that gets a signal.
pub trait Interrupted {
    /// Its registers.
    fn registers(&mut self) -> &mut dyn Cpu;

    /// Reads its memory.
    fn read(&mut self, address: u64, length: usize) -> Option<Vec<u8>>;

    /// Writes its memory.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()>;
}

/// What goes into a frame besides the registers, in the guest's numbers and layouts.
pub struct Delivery {
    /// The thread's instruction set.
    pub isa: Isa,
    /// The signal.
    pub signal: u32,
    /// The handler.
    pub handler: u64,
    /// Where the handler returns to.
    pub return_address: u64,
    /// The frame goes at the end of these addresses.
    pub room: Range<u64>,
    /// The handler has `SA_SIGINFO`.
    pub wants_info: bool,
    /// `siginfo_t`.
    pub info: Vec<u8>,
    /// The signals to block after the handler.
    pub mask: Vec<u8>,
    /// `stack_t`.
    pub signal_stack: Vec<u8>,
    /// The cause, if an instruction failed.
    pub fault: Option<Fault>,
}

impl Delivery {
    /// Where `size` bytes start that end by `end`, if that is within the room. `alignment` is a power of two.
    pub fn place(&self, end: u64, size: usize, alignment: u64) -> Option<u64> {
        Some(end.checked_sub(size as u64)? & !(alignment - 1)).filter(|start| self.room.contains(start))
    }
}

/// What the kernel takes from a frame.
pub struct Restored {
    /// The signals to block.
    pub mask: Vec<u8>,
    /// The address of its `stack_t`, if it has one.
    pub signal_stack: Option<u64>,
}
