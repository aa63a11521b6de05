//! The instruction sets that pwb runs.

use std::fmt;

/// An instruction set with its byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// MIPS32, big-endian.
    Mips,
    /// MIPS32, little-endian.
    Mipsel,
    /// 32-bit x86.
    I386,
    /// 64-bit x86.
    X86_64,
}

impl Isa {
    /// Every instruction set.
    pub const ALL: [Self; 4] = [Self::Mips, Self::Mipsel, Self::I386, Self::X86_64];

    /// Whether this is MIPS32, in either byte order.
    pub fn is_mips(self) -> bool {
        matches!(self, Self::Mips | Self::Mipsel)
    }

    /// Whether the most significant byte of a word comes first.
    pub fn is_big_endian(self) -> bool {
        self == Self::Mips
    }

    /// The size of a pointer in bytes.
    pub fn pointer_size(self) -> usize {
        if self == Self::X86_64 { 8 } else { 4 }
    }

    /// The prefix of Debian's cross tools, which also names its cross sysroot beneath `/usr`.
    pub fn triplet(self) -> &'static str {
        match self {
            Self::Mips => "mips-linux-gnu",
            Self::Mipsel => "mipsel-linux-gnu",
            Self::I386 => "i686-linux-gnu",
            Self::X86_64 => "x86_64-linux-gnu",
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mips => "mips",
            Self::Mipsel => "mipsel",
            Self::I386 => "i386",
            Self::X86_64 => "x86-64",
        })
    }
}
