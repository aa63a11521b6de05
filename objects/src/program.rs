//! What to load: the facts that Linux takes from a program's ELF header and program headers.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use elf::abi;
use elf::segment::ProgramHeader;
use pwb_counters::Isa;

use crate::ProgramError;
use crate::dynamic::Dynamic;
use crate::image::{Image, code_address, require, short_string};
use crate::spans::sized;

const PAGE_SIZE: u64 = 4096;
const PT_MIPS_ABIFLAGS: u32 = 0x7000_0003;

/// A program, or a dynamic linker. Addresses are those chosen at link time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// Its instruction set.
    pub isa: Isa,
    /// Where it starts. On MIPS, an odd address means MIPS16 code.
    pub entry: u64,
    /// It can be loaded at any address.
    pub position_independent: bool,
    /// The dynamic linker that it asks for.
    pub interpreter: Option<PathBuf>,
    /// The libraries that it asks for.
    pub needed: Vec<String>,
    /// What to map, in the file's order. There is at least one, and none is empty.
    pub segments: Vec<Segment>,
    /// Where its program headers are once it is loaded.
    pub header_table: HeaderTable,
    /// Linux would let it run code on its stack.
    pub executable_stack: bool,
    /// Its floating-point ABI needs 64-bit registers (`Status.FR` = 1).
    pub mips_fp64: bool,
    /// Its floating-point ABI works with registers of either size.
    pub mips_fpxx: bool,
    /// It encodes NaNs as IEEE 754-2008 does.
    pub mips_nan2008: bool,
}

/// A loadable segment, which fits the file and the address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Where it starts in memory.
    pub address: u64,
    /// Where a ROM would keep it.
    pub load_address: u64,
    /// Its size in memory. What the file does not supply is zero.
    pub memory_size: u64,
    /// Where it starts in the file, at the same place in a page as `address`. Meaningless if `file_size` is 0.
    pub offset: u64,
    /// How many bytes the file supplies; at most `memory_size`.
    pub file_size: u64,
    /// The alignment that it asks for: a power of two.
    pub align: u64,
    /// It may be read.
    pub readable: bool,
    /// It may be written.
    pub writable: bool,
    /// It may be run.
    pub executable: bool,
}

/// The program headers, as the auxiliary vector describes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeaderTable {
    /// For `AT_PHDR`; 0, as on Linux, if no segment loads them.
    pub address: u64,
    /// For `AT_PHENT`.
    pub entry_size: u64,
    /// For `AT_PHNUM`.
    pub count: u64,
}

impl Program {
    /// Reads and checks a whole file. It needs no section headers.
    pub fn parse(bytes: &[u8]) -> Result<Self, ProgramError> {
        let image = Image::parse(bytes)?;
        let (header, isa) = (image.header, image.isa);
        match header.e_type {
            abi::ET_EXEC | abi::ET_DYN => {}
            abi::ET_REL => return Err(ProgramError::Relocatable),
            abi::ET_CORE => return Err(ProgramError::CoreDump),
            other => return Err(ProgramError::Damaged(format!("the unknown file type {other}"))),
        }
        let position_independent = header.e_type == abi::ET_DYN;

        let mut segments = image.loads().map(|load| Segment::check(&image, load)).collect::<Result<Vec<_>, _>>()?;
        segments.retain(|segment| segment.memory_size != 0);
        if segments.is_empty() {
            return Err(ProgramError::Damaged("no segment to load".into()));
        }
        // A library's first segment starts at 0, with the ELF header.
        if image.at(code_address(isa, header.e_entry)).is_empty() || (position_independent && header.e_entry == 0) {
            return Err(ProgramError::NoEntry(header.e_entry));
        }

        let dynamic = Dynamic::read(&image);
        let needed = dynamic.values(abi::DT_NEEDED).filter_map(|offset| short_string(dynamic.strings, offset));
        let holder = segments.iter().find(|segment| sized(segment.offset, segment.file_size).contains(&header.e_phoff));
        Ok(Self {
            isa,
            entry: header.e_entry,
            position_independent,
            interpreter: image.segment(abi::PT_INTERP).map(|segment| interpreter(bytes, segment)).transpose()?,
            needed: needed.map(|name| String::from_utf8_lossy(name).into_owned()).collect(),
            header_table: HeaderTable {
                address: holder.map_or(0, |segment| segment.address + (header.e_phoff - segment.offset)),
                entry_size: header.e_phentsize.into(),
                count: header.e_phnum.into(),
            },
            segments,
            // Without the header, only x86-64 gets a stack that cannot be run.
            executable_stack: (image.segment(abi::PT_GNU_STACK))
                .map_or(isa != Isa::X86_64, |stack| stack.p_flags & abi::PF_X != 0),
            mips_fp64: isa.is_mips() && needs_64_bit_fpu(&image),
            mips_fpxx: isa.is_mips() && fp_abi(&image) == Some(FP_XX),
            mips_nan2008: isa.is_mips() && header.e_flags & abi::EF_MIPS_NAN2008 != 0,
        })
    }
}

impl Segment {
    fn check(image: &Image, load: &ProgramHeader) -> Result<Self, ProgramError> {
        let address = load.p_vaddr;
        let refuse = |fault| Err(ProgramError::BadSegment { address, fault });
        // The lower half of x86-64's 48 bits is the program's.
        let limit = if image.isa == Isa::X86_64 { 1 << 47 } else { 1 << 32 };
        if sized(address, load.p_memsz).end > limit {
            return refuse("ends beyond the address space");
        }
        if load.p_filesz > load.p_memsz {
            return refuse("is larger in the file than in memory");
        }
        let offset = if load.p_filesz == 0 {
            address % PAGE_SIZE
        } else {
            require(image.bytes, load.p_offset, load.p_filesz, "a segment")?;
            load.p_offset
        };
        if offset % PAGE_SIZE != address % PAGE_SIZE {
            return refuse("is not at the same place in a page as in the file, as when it is linked with -N or -n");
        }
        Ok(Self {
            address,
            load_address: load.p_paddr,
            memory_size: load.p_memsz,
            offset,
            file_size: load.p_filesz,
            align: if load.p_align.is_power_of_two() { load.p_align } else { 1 },
            readable: load.p_flags & abi::PF_R != 0,
            writable: load.p_flags & abi::PF_W != 0,
            executable: load.p_flags & abi::PF_X != 0,
        })
    }
}

fn interpreter(bytes: &[u8], segment: &ProgramHeader) -> Result<PathBuf, ProgramError> {
    let path = short_string(require(bytes, segment.p_offset, segment.p_filesz, "the dynamic linker's path")?, 0)
        .ok_or_else(|| ProgramError::Damaged("the dynamic linker's path is empty, unterminated or too long".into()))?;
    Ok(OsStr::from_bytes(path).into())
}

const FP_OLD_64: u8 = 4;
const FP_XX: u8 = 5;
const FP_64: u8 = 6;
const FP_64A: u8 = 7;

fn fp_abi(image: &Image) -> Option<u8> {
    const FP_ABI_OFFSET: usize = 7;
    image.segment_data(image.segment(PT_MIPS_ABIFLAGS)?).get(FP_ABI_OFFSET).copied()
}

fn needs_64_bit_fpu(image: &Image) -> bool {
    match fp_abi(image) {
        Some(fp_abi) => matches!(fp_abi, FP_OLD_64 | FP_64 | FP_64A),
        None => image.header.e_flags & abi::EF_MIPS_FP64 != 0,
    }
}
