//! Why a file cannot be run.

/// Why a file cannot be run. Each message is meant to follow `FILE: `.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProgramError {
    /// It has no bytes.
    #[error("the file is empty, not an ELF program")]
    Empty,
    /// It starts with `#!`.
    #[error("a script, not an ELF program; run its interpreter with the script as an argument")]
    Script,
    /// It is source code or other text.
    #[error("a text file, not an ELF program")]
    Text,
    /// It is some other kind of file.
    #[error("not an ELF program")]
    NotElf,
    /// It ends too early.
    #[error("truncated: the file has {size} bytes, but {needed} are needed for {part}")]
    Truncated {
        /// What is cut off.
        part: &'static str,
        /// Where that part ends.
        needed: u64,
        /// Where the file ends.
        size: u64,
    },
    /// A header holds a value that cannot be right.
    #[error("a damaged ELF file: {0}")]
    Damaged(String),
    /// It has not been linked.
    #[error("a relocatable object, not a program; link it first")]
    Relocatable,
    /// It is the memory of a dead process.
    #[error("a core dump, not a program")]
    CoreDump,
    /// It is for the architecture or ABI that this names.
    #[error("built for {0}; pwb runs MIPS32 (o32, up to release 2), x86-64 and i386")]
    Architecture(String),
    /// A loadable segment cannot be mapped.
    #[error("a damaged ELF file: the segment at {address:#x} {fault}")]
    BadSegment {
        /// The segment's address.
        address: u64,
        /// What is wrong with it.
        fault: &'static str,
    },
    /// The file has no code at this address, which its header gives as the entry point.
    #[error("no entry point (the file has no code at {0:#x}); it may be a library or hold only debug information")]
    NoEntry(u64),
}

impl ProgramError {
    /// Says what a file without the ELF magic number is.
    pub(crate) fn not_elf(bytes: &[u8]) -> Self {
        if bytes.is_empty() {
            Self::Empty
        } else if bytes.starts_with(b"#!") {
            Self::Script
        } else if str::from_utf8(bytes).is_ok_and(|text| text.chars().all(|c| c.is_whitespace() || !c.is_control())) {
            Self::Text
        } else {
            Self::NotElf
        }
    }
}
