//! The registers of a guest thread.

/// A register. Each target has only some; the others read as zero and ignore writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// An integer register, by its number in the instruction encoding.
    General(u8),
    /// Where the thread resumes. On MIPS, bit 0 selects MIPS16; in a delay slot it reads as the address of the branch,
    /// and writing it drops the pending branch.
    Pc,
    /// MIPS: what `rdhwr $29` reads.
    ThreadPointer,
    /// MIPS: the high half of an accumulator, 0 to 3.
    Hi(u8),
    /// MIPS: the low half of an accumulator, 0 to 3.
    Lo(u8),
    /// MIPS: writing this breaks the link that `ll` has made.
    Link,
    /// MIPS: DSPControl.
    DspControl,
    /// MIPS: all 64 bits of a floating-point register.
    Float(u8),
    /// MIPS: FCSR.
    FloatControl,
    /// MIPS: Status.FR, which is 1 for 64-bit floating-point registers.
    WideFloat,
    /// x86: one of the 64 words that `fxsave` writes.
    FloatImage(u8),
    /// x86: EFLAGS. Only the bits that user code may change can be written.
    Flags,
    /// x86: the base of a segment, by its number in the instruction encoding (4 is FS, 5 is GS).
    SegmentBase(u8),
    /// x86: the selector of a segment.
    Selector(u8),
    /// i386: the base in one of the thread's three descriptors, from [`FIRST_TLS_ENTRY`] on.
    TlsBase(u8),
}

/// The index in the descriptor table of the first of an i386 thread's own descriptors, as on a 64-bit kernel.
pub const FIRST_TLS_ENTRY: u8 = 12;

/// Access to the registers of one thread.
pub trait Cpu {
    /// Reads a register, zero-extended.
    fn get(&mut self, register: Register) -> u64;

    /// Writes as much of `value` as fits.
    fn set(&mut self, register: Register, value: u64);
}
