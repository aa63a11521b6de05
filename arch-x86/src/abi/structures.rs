//! The structures of i386 and of x86-64.

use pwb_linux::abi::Field::*;
use pwb_linux::abi::{Layout, Structures};

#[rustfmt::skip]
pub const I386: Structures = Structures {
    stat: Layout(&[
        (Device, 4), (Inode, 4), (Mode, 2), (Links, 2), (User, 2), (Group, 2), (SpecialDevice, 4),
        (Size, 4), (BlockSize, 4), (Blocks, 4),
        (AccessSeconds, 4), (AccessNanoseconds, 4), (Seconds, 4), (Nanoseconds, 4), (Seconds, 4), (Nanoseconds, 4),
        (Unused, 8),
    ]),
    stat64: Layout(&[
        (Device, 8), (Unused, 4), (Inode, 4), (Mode, 4), (Links, 4), (User, 4), (Group, 4),
        (SpecialDevice, 8), (Unused, 4), (Size, 8), (BlockSize, 4), (Blocks, 8),
        (AccessSeconds, 4), (AccessNanoseconds, 4), (Seconds, 4), (Nanoseconds, 4), (Seconds, 4), (Nanoseconds, 4),
        (Inode, 8),
    ]),
    statfs: Layout(&[
        (Type, 4), (BlockSize, 4), (Blocks, 4), (FreeBlocks, 4), (FreeBlocks, 4), (Files, 4), (FreeFiles, 4),
        (Unused, 8), (NameLength, 4), (BlockSize, 4), (Flags, 4), (Unused, 16),
    ]),
    statfs64: Layout(&[
        (Type, 4), (BlockSize, 4), (Blocks, 8), (FreeBlocks, 8), (FreeBlocks, 8), (Files, 8), (FreeFiles, 8),
        (Unused, 8), (NameLength, 4), (BlockSize, 4), (Flags, 4), (Unused, 16),
    ]),
    flock: Layout(&[(Type, 2), (Whence, 2), (Start, 4), (Size, 4), (Pid, 4)]),
    flock64: Layout(&[(Type, 2), (Whence, 2), (Start, 8), (Size, 8), (Pid, 4)]),
    epoll_event: EPOLL_EVENT,
    sigaction: Layout(&[(Handler, 4), (Flags, 4), (Restorer, 4)]),
    signal_stack: Layout(&[(Start, 4), (Flags, 4), (Size, 4)]),
};

/// Its `long` has 64 bits already, so each structure has one form.
pub const X86_64: Structures = Structures {
    stat: STAT,
    stat64: STAT,
    statfs: STATFS,
    statfs64: STATFS,
    flock: FLOCK,
    flock64: FLOCK,
    epoll_event: EPOLL_EVENT,
    sigaction: Layout(&[(Handler, 8), (Flags, 8), (Restorer, 8)]),
    signal_stack: Layout(&[(Start, 8), (Flags, 4), (Unused, 4), (Size, 8)]),
};

#[rustfmt::skip]
const STAT: Layout = Layout(&[
    (Device, 8), (Inode, 8), (Links, 8), (Mode, 4), (User, 4), (Group, 4), (Unused, 4), (SpecialDevice, 8),
    (Size, 8), (BlockSize, 8), (Blocks, 8),
    (AccessSeconds, 8), (AccessNanoseconds, 8), (Seconds, 8), (Nanoseconds, 8), (Seconds, 8), (Nanoseconds, 8),
    (Unused, 24),
]);

#[rustfmt::skip]
const STATFS: Layout = Layout(&[
    (Type, 8), (BlockSize, 8), (Blocks, 8), (FreeBlocks, 8), (FreeBlocks, 8), (Files, 8), (FreeFiles, 8),
    (Unused, 8), (NameLength, 8), (BlockSize, 8), (Flags, 8), (Unused, 32),
]);

const FLOCK: Layout = Layout(&[(Type, 2), (Whence, 2), (Unused, 4), (Start, 8), (Size, 8), (Pid, 4), (Unused, 4)]);

/// It is packed on x86-64, to match i386.
const EPOLL_EVENT: Layout = Layout(&[(Flags, 4), (Data, 8)]);
