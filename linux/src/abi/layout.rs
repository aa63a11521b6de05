//! Structures in guest memory.

use pwb_counters::Isa;

/// A member of a structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names follow those of the C members")]
pub enum Field {
    /// Padding, or a member that is always zero.
    Unused,
    Flags,
    Size,
    Type,
    // stat and statx
    Device,
    Inode,
    Mode,
    Links,
    User,
    Group,
    SpecialDevice,
    SpecialMajor,
    SpecialMinor,
    BlockSize,
    Blocks,
    AccessSeconds,
    AccessNanoseconds,
    Seconds,
    Nanoseconds,
    // statfs
    FreeBlocks,
    Files,
    FreeFiles,
    NameLength,
    // flock
    Whence,
    Start,
    Pid,
    // epoll_event
    Data,
    // sigaction and stack_t
    Handler,
    Restorer,
    // siginfo_t
    Signal,
    Code,
}

/// The members of a structure in order, each with its size in bytes. Padding is listed too.
#[derive(Clone, Copy, Debug)]
pub struct Layout(pub &'static [(Field, usize)]);

impl Layout {
    /// The size of the structure in bytes.
    pub fn size(self) -> usize {
        self.0.iter().map(|(_, size)| size).sum()
    }

    /// The offset and size of the first `field`.
    pub fn find(self, field: Field) -> Option<(usize, usize)> {
        let index = self.0.iter().position(|member| member.0 == field)?;
        Some((Self(&self.0[..index]).size(), self.0[index].1))
    }
}

/// Turns integers into bytes and back, in a guest's byte order.
#[derive(Clone, Copy)]
pub struct Encoding {
    /// The most significant byte comes first.
    pub big_endian: bool,
}

impl Encoding {
    /// That of an instruction set.
    pub fn of(isa: Isa) -> Self {
        Self { big_endian: isa.is_big_endian() }
    }

    /// Fills `bytes` with the low bytes of `value`.
    pub fn store(self, bytes: &mut [u8], value: u64) {
        bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
        if self.big_endian {
            bytes.reverse();
        }
    }

    /// Appends the low `size` bytes of `value`.
    pub fn push(self, bytes: &mut Vec<u8>, size: usize, value: u64) {
        if self.big_endian {
            bytes.extend(&value.to_be_bytes()[8 - size..]);
        } else {
            bytes.extend(&value.to_le_bytes()[..size]);
        }
    }

    pub(crate) fn integers(self, size: usize, values: &[u64]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(size * values.len());
        values.iter().for_each(|&value| self.push(&mut bytes, size, value));
        bytes
    }

    /// The integer in up to eight bytes.
    pub fn unsigned(self, bytes: &[u8]) -> u64 {
        let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
    }

    pub(crate) fn signed(self, bytes: &[u8]) -> i64 {
        let unused = 64 - 8 * bytes.len() as u32;
        (self.unsigned(bytes) as i64).wrapping_shl(unused).wrapping_shr(unused)
    }

    pub(crate) fn structure(self, layout: Layout, value: impl Fn(Field) -> u64) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(layout.size());
        for &(field, size) in layout.0 {
            match field {
                Field::Unused => bytes.resize(bytes.len() + size, 0),
                _ => self.push(&mut bytes, size, value(field)),
            }
        }
        bytes
    }
}
