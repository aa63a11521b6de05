//! What differs between architectures in the interface to Linux, as data.
//!
//! The kernel works with the numbers in [`generic`], which are also x86's. An ABI lists where it departs from them.

mod frames;
pub mod generic;
mod layout;
mod renumbering;

pub use frames::{Delivery, Interrupted, Restored, Signals};
pub use layout::{Encoding, Field, Layout};
use pwb_counters::Isa;
use pwb_emu::Register;
pub use renumbering::Renumbering;
pub use rustix::io::Errno;

/// One architecture's interface to Linux.
#[derive(Debug)]
pub struct Abi {
    /// Its instruction set, which gives the byte order and the size of `long`.
    pub isa: Isa,
    /// How the system calls are numbered.
    pub numbering: Numbering,
    /// Where a system call finds its arguments and leaves its result.
    pub convention: Convention,
    /// Where things go in a new address space.
    pub addresses: Addresses,
    /// What the guest is told about the processor.
    pub platform: Platform,
    /// The constants.
    pub constants: Constants,
    /// The structures.
    pub structures: Structures,
    /// How signals are delivered.
    pub signals: Signals,
}

/// A column of the table of system calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    /// MIPS o32.
    O32,
    /// i386.
    I386,
    /// x86-64.
    X86_64,
}

/// The calling convention of system calls.
#[derive(Debug)]
pub struct Convention {
    /// Holds the call's number, and afterwards its result.
    pub number: Register,
    /// The number of the first call.
    pub first_number: u64,
    /// Hold the first arguments. Any others are on the stack, above a slot for each of these.
    pub arguments: &'static [Register],
    /// The stack pointer.
    pub stack_pointer: Register,
    /// A 64-bit argument starts at an even position.
    pub aligns_pairs: bool,
    /// Is 1 after a failure and 0 otherwise. Without it, the result of a failure is the negated error number.
    pub error_flag: Option<Register>,
    /// Where `pipe` leaves its second descriptor, if it returns both in registers.
    pub second_result: Option<Register>,
}

/// The layout of a new address space. It is the same in every run.
#[derive(Debug)]
pub struct Addresses {
    /// Where a position-independent program goes.
    pub program: u64,
    /// The end of the stack, above which nothing can be mapped.
    pub end: u64,
}

/// The processor, as `uname` and the auxiliary vector describe it.
#[derive(Debug)]
pub struct Platform {
    /// What `uname -m` prints.
    pub machine: &'static str,
    /// `AT_PLATFORM`.
    pub name: Option<&'static str>,
    /// `AT_HWCAP`.
    pub capabilities: u64,
    /// Debian's name for the architecture, as in `libc6-mipsel-cross`.
    pub debian_name: &'static str,
    /// The name of its library folders, as in `/usr/lib/i386-linux-gnu`.
    pub multiarch: &'static str,
    /// The part of `/proc/cpuinfo` for the processor with this number.
    pub describe: fn(crate::Chip, usize) -> String,
}

/// The constants that some architecture numbers in its own way.
#[derive(Debug)]
pub struct Constants {
    /// Error numbers.
    pub errors: &'static [(Errno, u32)],
    /// `O_*`.
    pub open_flags: Renumbering,
    /// `MAP_*`.
    pub map_flags: Renumbering,
    /// `F_*`.
    pub fcntl_commands: Renumbering,
    /// `ioctl` requests.
    pub ioctl_requests: Renumbering,
    /// `POLL*`.
    pub poll_events: Renumbering,
    /// `SOCK_*`.
    pub socket_types: Renumbering,
    /// `SOL_SOCKET`.
    pub socket_level: u32,
    /// `SO_*`.
    pub socket_options: Renumbering,
    /// `RLIMIT_*`.
    pub resources: Renumbering,
    /// `RLIM_INFINITY` as a `long`.
    pub unlimited: u64,
    /// `SIG*`.
    pub signals: Renumbering,
    /// The highest signal, which is also the number of bits in a set of them.
    pub signal_count: u32,
    /// `SIG_BLOCK`, `SIG_UNBLOCK` and `SIG_SETMASK`.
    pub mask_operations: Renumbering,
    /// `IEXTEN` of a terminal's local flags.
    pub extended_input: u32,
    /// The control characters of a new terminal.
    pub control_characters: &'static [u8],
}

/// The structures that some architecture lays out in its own way.
#[derive(Debug)]
pub struct Structures {
    /// `struct stat`.
    pub stat: Layout,
    /// `struct stat64`.
    pub stat64: Layout,
    /// `struct statfs`.
    pub statfs: Layout,
    /// `struct statfs64`.
    pub statfs64: Layout,
    /// `struct flock`.
    pub flock: Layout,
    /// `struct flock64`.
    pub flock64: Layout,
    /// `struct epoll_event`.
    pub epoll_event: Layout,
    /// The kernel's `struct sigaction`, up to the signal set that ends it.
    pub sigaction: Layout,
    /// `stack_t`.
    pub signal_stack: Layout,
}

impl Abi {
    /// The size of `long` and of pointers.
    pub(crate) fn word(&self) -> usize {
        self.isa.pointer_size()
    }

    pub(crate) fn encoding(&self) -> Encoding {
        Encoding::of(self.isa)
    }

    pub(crate) fn error_number(&self, error: Errno) -> u32 {
        let renumbered = self.constants.errors.iter().find(|(generic, _)| *generic == error);
        renumbered.map_or(error.raw_os_error() as u32, |&(_, number)| number)
    }
}
