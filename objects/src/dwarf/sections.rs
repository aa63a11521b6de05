//! Reads the DWARF sections, which may be compressed.

use std::convert::Infallible;
use std::io::Read;

use elf::abi;
use elf::compression::CompressionHeader;
use elf::parse::ParseAt;
use flate2::bufread::ZlibDecoder;
use gimli::{DwarfSections, SectionId};
use ruzstd::decoding::StreamingDecoder;

use crate::image::Image;

/// Large sections that describe only types and macros.
const UNUSED: &[SectionId] = &[SectionId::DebugMacinfo, SectionId::DebugMacro, SectionId::DebugTypes];

/// Large sections that only help with a probe's arguments, which is not worth decompressing them in every run.
const RARELY_USED: &[SectionId] = &[SectionId::DebugLoc, SectionId::DebugLocLists];

/// Compressed sections that would be larger count as absent.
const MAX_SIZE: u64 = 1 << 30;

pub fn has_info(image: &Image) -> bool {
    [".debug_info", ".zdebug_info"].into_iter().any(|name| image.section(name).is_some())
}

/// Sections that are missing or damaged come out empty.
pub fn load(image: &Image) -> DwarfSections<Vec<u8>> {
    let Ok(sections) = DwarfSections::load(|id| {
        let is_plain = image.section(id.name()).is_some_and(|it| it.sh_flags & u64::from(abi::SHF_COMPRESSED) == 0);
        let is_skipped = UNUSED.contains(&id) || (RARELY_USED.contains(&id) && !is_plain);
        Ok::<_, Infallible>(if is_skipped { Vec::new() } else { read(image, id.name()).unwrap_or_default() })
    });
    sections
}

fn read(image: &Image, name: &str) -> Option<Vec<u8>> {
    let Some(section) = image.section(name) else {
        // The older form of compression renames the section, and has a header of its own.
        let data = image.section_data(image.section(&name.replacen('.', ".z", 1))?);
        let (size, data) = data.strip_prefix(b"ZLIB")?.split_first_chunk()?;
        return decompress(abi::ELFCOMPRESS_ZLIB, data, u64::from_be_bytes(*size));
    };
    let data = image.section_data(section);
    if section.sh_flags & u64::from(abi::SHF_COMPRESSED) == 0 {
        return Some(data.to_vec());
    }
    let mut offset = 0;
    let header = CompressionHeader::parse_at(image.header.endianness, image.header.class, &mut offset, data).ok()?;
    decompress(header.ch_type, &data[offset..], header.ch_size)
}

fn decompress(method: u32, mut data: &[u8], size: u64) -> Option<Vec<u8>> {
    if size > MAX_SIZE {
        return None;
    }
    // The stated size may be wrong, so it is trusted only as far as it is usual.
    let mut output = Vec::with_capacity((size as usize).min(16 * data.len()));
    // Linkers compress a section in parallel, as several zstd frames.
    while (output.len() as u64) < size && !data.is_empty() {
        let left = size - output.len() as u64;
        match method {
            abi::ELFCOMPRESS_ZLIB => ZlibDecoder::new(&mut data).take(left + 1).read_to_end(&mut output).ok()?,
            abi::ELFCOMPRESS_ZSTD => {
                StreamingDecoder::new(&mut data).ok()?.take(left + 1).read_to_end(&mut output).ok()?
            }
            _ => return None,
        };
    }
    (output.len() as u64 == size).then_some(output)
}
