//! Reads the DWARF sections, which may be compressed.

use std::convert::Infallible;
use std::io::{self, BufWriter, Read, Write};

use elf::abi;
use elf::compression::CompressionHeader;
use elf::parse::ParseAt;
use flate2::bufread::ZlibDecoder;
use gimli::{DwarfSections, SectionId};
use memmap2::Mmap;
use ruzstd::decoding::StreamingDecoder;

use crate::image::Image;

/// Large sections that describe only types and macros.
const UNUSED: &[SectionId] = &[SectionId::DebugMacinfo, SectionId::DebugMacro, SectionId::DebugTypes];

/// Large sections that only help with a probe's arguments, which is not worth decompressing them in every run.
const RARELY_USED: &[SectionId] = &[SectionId::DebugLoc, SectionId::DebugLocLists];

/// Compressed sections that would be larger count as absent.
const MAX_SIZE: u64 = 1 << 30;

/// A section is read only when the run has ended. So one of this size is decompressed into a temporary file, if one can
/// be written, and takes no memory until then. Debian's C library has 8 MB of them.
const SPILLED_FROM: u64 = 128 << 10;

/// How much is decompressed at a time. It stays in the host's cache.
const PIECE: usize = 256 << 10;

/// The contents of a section.
pub enum Section {
    Held(Vec<u8>),
    Spilled(Mmap),
}

impl Section {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Held(bytes) => bytes,
            Self::Spilled(bytes) => bytes,
        }
    }
}

pub fn has_info(image: &Image) -> bool {
    [".debug_info", ".zdebug_info"].into_iter().any(|name| image.section(name).is_some())
}

/// Sections that are missing or damaged come out empty.
pub fn load(image: &Image) -> DwarfSections<Section> {
    let Ok(sections) = DwarfSections::load(|id| {
        let is_plain = image.section(id.name()).is_some_and(|it| it.sh_flags & u64::from(abi::SHF_COMPRESSED) == 0);
        let is_skipped = UNUSED.contains(&id) || (RARELY_USED.contains(&id) && !is_plain);
        let section = if is_skipped { None } else { read(image, id.name()) };
        Ok::<_, Infallible>(section.unwrap_or(Section::Held(Vec::new())))
    });
    sections
}

fn read(image: &Image, name: &str) -> Option<Section> {
    let Some(section) = image.section(name) else {
        // The older form of compression renames the section, and has a header of its own.
        let data = image.section_data(image.section(&name.replacen('.', ".z", 1))?);
        let (size, data) = data.strip_prefix(b"ZLIB")?.split_first_chunk()?;
        return decompress(abi::ELFCOMPRESS_ZLIB, data, u64::from_be_bytes(*size));
    };
    let data = image.section_data(section);
    if section.sh_flags & u64::from(abi::SHF_COMPRESSED) == 0 {
        return Some(Section::Held(data.to_vec()));
    }
    let mut offset = 0;
    let header = CompressionHeader::parse_at(image.header.endianness, image.header.class, &mut offset, data).ok()?;
    decompress(header.ch_type, &data[offset..], header.ch_size)
}

fn decompress(method: u32, data: &[u8], size: u64) -> Option<Section> {
    let spilled = || {
        let file = tempfile::tempfile().ok()?;
        inflate(method, data, size, &mut BufWriter::with_capacity(PIECE, &file))?;
        // SAFETY: the file has no name and is closed here, so nothing can change it.
        Some(Section::Spilled(unsafe { Mmap::map(&file) }.ok()?))
    };
    let held = || {
        // The stated size may be wrong, so it is trusted only as far as it is usual.
        let mut bytes = Vec::with_capacity((size as usize).min(16 * data.len()));
        inflate(method, data, size, &mut bytes).map(|()| Section::Held(bytes))
    };
    match size {
        ..SPILLED_FROM => held(),
        SPILLED_FROM..=MAX_SIZE => spilled().or_else(held),
        _ => None,
    }
}

/// Fails unless the data comes to exactly `size` bytes.
fn inflate(method: u32, mut data: &[u8], size: u64, output: &mut impl Write) -> Option<()> {
    let mut left = size;
    // Linkers compress a section in parallel, as several zstd frames.
    while left > 0 && !data.is_empty() {
        let written = match method {
            abi::ELFCOMPRESS_ZLIB => io::copy(&mut ZlibDecoder::new(&mut data).take(left + 1), output),
            abi::ELFCOMPRESS_ZSTD => io::copy(&mut StreamingDecoder::new(&mut data).ok()?.take(left + 1), output),
            _ => return None,
        };
        left = left.checked_sub(written.ok()?)?;
    }
    output.flush().ok().filter(|()| left == 0)
}
