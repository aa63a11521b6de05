//! The structures that MIPS lays out in its own way.

use pwb_linux::abi::Field::*;
use pwb_linux::abi::{Layout, Structures};

#[rustfmt::skip]
pub const STRUCTURES: Structures = Structures {
    stat: Layout(&[
        (Device, 4), (Unused, 12), (Inode, 4), (Mode, 4), (Links, 4), (User, 4), (Group, 4),
        (SpecialDevice, 4), (Unused, 8), (Size, 4), (Unused, 4),
        (AccessSeconds, 4), (AccessNanoseconds, 4), (Seconds, 4), (Nanoseconds, 4), (Seconds, 4), (Nanoseconds, 4),
        (BlockSize, 4), (Blocks, 4), (Unused, 56),
    ]),
    stat64: Layout(&[
        (Device, 4), (Unused, 12), (Inode, 8), (Mode, 4), (Links, 4), (User, 4), (Group, 4),
        (SpecialDevice, 4), (Unused, 12), (Size, 8),
        (AccessSeconds, 4), (AccessNanoseconds, 4), (Seconds, 4), (Nanoseconds, 4), (Seconds, 4), (Nanoseconds, 4),
        (BlockSize, 4), (Unused, 4), (Blocks, 8),
    ]),
    statfs: Layout(&[
        (Type, 4), (BlockSize, 4), (BlockSize, 4), (Blocks, 4), (FreeBlocks, 4), (Files, 4), (FreeFiles, 4),
        (FreeBlocks, 4), (Unused, 8), (NameLength, 4), (Flags, 4), (Unused, 20),
    ]),
    statfs64: Layout(&[
        (Type, 4), (BlockSize, 4), (BlockSize, 4), (Unused, 4), (Blocks, 8), (FreeBlocks, 8), (Files, 8),
        (FreeFiles, 8), (FreeBlocks, 8), (Unused, 8), (NameLength, 4), (Flags, 4), (Unused, 24),
    ]),
    flock: Layout(&[(Type, 2), (Whence, 2), (Start, 4), (Size, 4), (Unused, 4), (Pid, 4), (Unused, 16)]),
    flock64: Layout(&[(Type, 2), (Whence, 2), (Unused, 4), (Start, 8), (Size, 8), (Pid, 4), (Unused, 4)]),
    epoll_event: Layout(&[(Flags, 4), (Unused, 4), (Data, 8)]),
    sigaction: Layout(&[(Flags, 4), (Handler, 4)]),
    signal_stack: Layout(&[(Start, 4), (Size, 4), (Flags, 4)]),
};
