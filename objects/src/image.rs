//! An ELF file's headers, and its bytes by address.
//!
//! Only the ELF header and the program headers must be sound. Linux never reads the section headers, and tools that
//! shrink firmware remove or damage them, so bad ones count as absent.

use std::ops::Range;

use elf::abi;
use elf::endian::{AnyEndian, EndianParse};
use elf::file::{Class, ELF32_EHDR_TAILSIZE, ELF64_EHDR_TAILSIZE, FileHeader, parse_ident};
use elf::note::{Note, NoteIterator};
use elf::parse::{ParseAt, ParsingTable};
use elf::section::SectionHeader;
use elf::segment::ProgramHeader;
use pwb_counters::Isa;

use crate::spans::{Spans, sized};
use crate::{ProgramError, architecture};

/// A parsed ELF file of an architecture that pwb runs.
pub struct Image<'a> {
    pub bytes: &'a [u8],
    pub isa: Isa,
    pub header: FileHeader<AnyEndian>,
    pub segments: Vec<ProgramHeader>,
    pub sections: Vec<SectionHeader>,
    section_names: &'a [u8],
    /// For each address that is loaded from the file, its offset minus the address.
    loaded: Spans<u64>,
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ProgramError> {
        let header = parse_header(bytes)?;
        let mut image = Self {
            bytes,
            isa: architecture::identify(&header)?,
            header,
            segments: Vec::new(),
            sections: Vec::new(),
            section_names: &[],
            loaded: Spans::default(),
        };
        if header.e_phnum != 0 {
            if ProgramHeader::validate_entsize(header.class, header.e_phentsize.into()).is_err() {
                return Err(ProgramError::Damaged(format!("program headers of {} bytes", header.e_phentsize)));
            }
            let size = u64::from(header.e_phnum) * u64::from(header.e_phentsize);
            image.segments = image.table(require(bytes, header.e_phoff, size, "the program headers")?).iter().collect();
        }
        // No program reaches the upper half, and leaving it out keeps sums of addresses from overflowing.
        let loads = image.loads().filter(|load| sized(load.p_vaddr, load.p_filesz).end < 1 << 63);
        // Segments that load the same bytes over and over would make every scan of the code as much longer.
        let mut total = 0;
        let loads = loads.take_while(|load| {
            total += load.p_filesz.min(bytes.len() as u64);
            total <= 4 * bytes.len() as u64
        });
        image.loaded = loads.map(|l| (sized(l.p_vaddr, l.p_filesz), l.p_offset.wrapping_sub(l.p_vaddr))).collect();
        if header.e_shoff != 0 {
            let size = u64::from(header.e_shnum) * SectionHeader::size_for(header.class) as u64;
            image.sections = image.table(slice(bytes, header.e_shoff, size).unwrap_or_default()).iter().collect();
            image.section_names = image.linked_data(header.e_shstrndx.into());
        }
        Ok(image)
    }

    /// Reads `bytes` as an array of one of ELF's structures.
    pub fn table<T: ParseAt>(&self, bytes: &'a [u8]) -> ParsingTable<'a, AnyEndian, T> {
        ParsingTable::new(self.header.endianness, self.header.class, bytes)
    }

    pub fn loads(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(|segment| segment.p_type == abi::PT_LOAD)
    }

    pub fn segment(&self, kind: u32) -> Option<&ProgramHeader> {
        self.segments.iter().find(|segment| segment.p_type == kind)
    }

    /// Empty when the segment is not within the file.
    pub fn segment_data(&self, segment: &ProgramHeader) -> &'a [u8] {
        slice(self.bytes, segment.p_offset, segment.p_filesz).unwrap_or_default()
    }

    pub fn section(&self, name: &str) -> Option<&SectionHeader> {
        self.sections.iter().find(|section| {
            let names = self.section_names.get(section.sh_name as usize..).unwrap_or_default();
            names.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
        })
    }

    /// Empty when the section is not within the file.
    pub fn section_data(&self, section: &SectionHeader) -> &'a [u8] {
        let size = if section.sh_type == abi::SHT_NOBITS { 0 } else { section.sh_size };
        slice(self.bytes, section.sh_offset, size).unwrap_or_default()
    }

    /// The data of the section with this index.
    pub fn linked_data(&self, index: u32) -> &'a [u8] {
        self.sections.get(index as usize).map_or(&[], |section| self.section_data(section))
    }

    /// The bytes that are loaded from `address` on.
    pub fn at(&self, address: u64) -> &'a [u8] {
        let (Some(shift), size) = self.loaded.extent(address) else { return &[] };
        clip(self.bytes.get(address.wrapping_add(shift) as usize..).unwrap_or_default(), size)
    }

    /// As much of `range` as is loaded.
    pub fn within(&self, range: &Range<u64>) -> &'a [u8] {
        clip(self.at(range.start), range.end.saturating_sub(range.start))
    }

    /// The 32-bit words of `bytes`, in the file's byte order.
    pub fn words(&self, bytes: &'a [u8]) -> impl Iterator<Item = u32> + use<'a> {
        let is_big = self.header.endianness.is_big();
        let words = bytes.as_chunks().0.iter();
        words.map(move |&word| if is_big { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) })
    }

    pub fn half_at(&self, address: u64) -> Option<u16> {
        self.header.endianness.parse_u16_at(&mut 0, self.at(address)).ok()
    }

    pub fn word_at(&self, address: u64) -> Option<u32> {
        self.words(self.at(address)).next()
    }

    pub fn pointer_at(&self, address: u64) -> Option<u64> {
        match self.header.class {
            Class::ELF32 => self.word_at(address).map(u64::from),
            Class::ELF64 => self.header.endianness.parse_u64_at(&mut 0, self.at(address)).ok(),
        }
    }

    /// Where the code is: the executable sections, or else the executable segments, which may hold data too.
    pub fn code(&self) -> Spans<u64> {
        let flags = u64::from(abi::SHF_ALLOC | abi::SHF_EXECINSTR);
        let sections = self.sections.iter().filter(|section| section.sh_flags & flags == flags);
        let mut ranges: Vec<_> = sections.map(section_range).collect();
        if ranges.is_empty() {
            let segments = self.loads().filter(|load| load.p_flags & abi::PF_X != 0);
            ranges.extend(segments.map(|load| sized(load.p_vaddr, load.p_filesz)));
        }
        // The values differ so that neighbouring sections stay apart.
        ranges.into_iter().zip(0..).collect()
    }

    pub fn build_id(&self) -> Option<&'a [u8]> {
        let sections = self.sections.iter().filter(|section| section.sh_type == abi::SHT_NOTE);
        let segments = self.segments.iter().filter(|segment| segment.p_type == abi::PT_NOTE);
        (sections.map(|section| (self.section_data(section), section.sh_addralign)))
            .chain(segments.map(|segment| (self.segment_data(segment), segment.p_align)))
            .flat_map(|(notes, align)| {
                NoteIterator::new(self.header.endianness, self.header.class, if align == 8 { 8 } else { 4 }, notes)
            })
            .find_map(|note| if let Note::GnuBuildId(id) = note { Some(id.0) } else { None })
    }
}

/// Clears the bit by which an address of MIPS code says that the code is MIPS16.
pub fn code_address(isa: Isa, address: u64) -> u64 {
    address & !u64::from(isa.is_mips())
}

pub fn section_range(section: &SectionHeader) -> Range<u64> {
    sized(section.sh_addr, section.sh_size)
}

/// The NUL-terminated string at `offset`; empty if there is none.
pub fn string(table: &[u8], offset: u64) -> &[u8] {
    let tail = table.get(offset as usize..).unwrap_or_default();
    std::ffi::CStr::from_bytes_until_nul(tail).map_or(&[], |string| string.to_bytes())
}

/// The same, for a path or for a string that is copied many times: none if it is empty or as long as `PATH_MAX`.
pub fn short_string(table: &[u8], offset: u64) -> Option<&[u8]> {
    const PATH_MAX: u64 = 4096;
    Some(string(clip(table.get(offset as usize..)?, PATH_MAX), 0)).filter(|string| !string.is_empty())
}

/// A part of the file without which it cannot be loaded.
pub fn require<'a>(bytes: &'a [u8], offset: u64, size: u64, part: &'static str) -> Result<&'a [u8], ProgramError> {
    let needed = offset.saturating_add(size);
    slice(bytes, offset, size).ok_or(ProgramError::Truncated { part, needed, size: bytes.len() as u64 })
}

fn slice(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes.get(offset as usize..)?.get(..size as usize)
}

fn clip(bytes: &[u8], size: u64) -> &[u8] {
    bytes.get(..size as usize).unwrap_or(bytes)
}

fn parse_header(bytes: &[u8]) -> Result<FileHeader<AnyEndian>, ProgramError> {
    if !bytes.starts_with(&abi::ELFMAGIC) {
        return Err(ProgramError::not_elf(bytes));
    }
    let tail =
        if bytes.get(abi::EI_CLASS) == Some(&abi::ELFCLASS64) { ELF64_EHDR_TAILSIZE } else { ELF32_EHDR_TAILSIZE };
    let (ident, tail) = require(bytes, 0, (abi::EI_NIDENT + tail) as u64, "the ELF header")?.split_at(abi::EI_NIDENT);
    (parse_ident(ident).and_then(|ident| FileHeader::parse_tail(ident, tail)))
        .map_err(|_| ProgramError::Damaged("an unknown word size, byte order or version".into()))
}
