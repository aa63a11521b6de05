//! The instructions that Unicorn refuses in user mode, and those of the MT extension, which it lacks.

use super::Word;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privileged {
    Mfc0,
    Mtc0,
    Rdhwr,
    /// `di` and `ei`.
    SwitchInterrupts,
    Eret,
    Wait,
    Cache,
    /// `rdpgpr` and `wrpgpr`.
    MoveShadow,
    /// Those for the TLB and for debug mode.
    Unmodelled,
    Mftr,
    Mttr,
    /// `dmt` and `emt`.
    SwitchThreads,
    /// `dvpe` and `evpe`.
    SwitchVpes,
    Fork,
    Yield,
}

/// Each with a mask and the value beneath it.
const ENCODINGS: [(u32, u32, Privileged); 19] = [
    (0xffe0_07f8, 0x4000_0000, Privileged::Mfc0),
    (0xffe0_07f8, 0x4080_0000, Privileged::Mtc0),
    (0xffe0_07ff, 0x7c00_003b, Privileged::Rdhwr),
    (0xffe0_ffdf, 0x4160_6000, Privileged::SwitchInterrupts),
    (0xffff_ffff, 0x4200_0018, Privileged::Eret),
    (0xfe00_003f, 0x4200_0020, Privileged::Wait),
    (0xfc00_0000, 0xbc00_0000, Privileged::Cache),
    (0xff60_07ff, 0x4140_0000, Privileged::MoveShadow),
    (0xffff_ffff, 0x4200_0001, Privileged::Unmodelled),
    (0xffff_ffff, 0x4200_0002, Privileged::Unmodelled),
    (0xffff_ffff, 0x4200_0006, Privileged::Unmodelled),
    (0xffff_ffff, 0x4200_0008, Privileged::Unmodelled),
    (0xffff_ffff, 0x4200_001f, Privileged::Unmodelled),
    (0xffe0_0000, 0x4100_0000, Privileged::Mftr),
    (0xffe0_0000, 0x4180_0000, Privileged::Mttr),
    (0xffe0_ffdf, 0x4160_0bc1, Privileged::SwitchThreads),
    (0xffe0_ffdf, 0x4160_0001, Privileged::SwitchVpes),
    (0xfc00_07ff, 0x7c00_0008, Privileged::Fork),
    (0xfc1f_07ff, 0x7c00_0009, Privileged::Yield),
];

impl Privileged {
    pub fn decode(word: Word) -> Option<Self> {
        ENCODINGS.iter().find(|&&(mask, value, _)| word.0 & mask == value).map(|row| row.2)
    }

    pub fn needs_threads(self) -> bool {
        matches!(self, Self::Mftr | Self::Mttr | Self::SwitchThreads | Self::SwitchVpes | Self::Fork | Self::Yield)
    }

    pub fn needs_kernel(self) -> bool {
        !matches!(self, Self::Rdhwr | Self::Fork | Self::Yield)
    }
}
