//! Tells whether two builds gave the same program.

use elf::endian::AnyEndian;
use elf::{ElfBytes, ParseError, abi};

/// What the compiler's temporary files get into, by their random names.
const UNSTABLE_SECTIONS: [&str; 3] = [".note.gnu.build-id", ".strtab", ".symtab"];

/// A hash of a program's code, data, debug information and the names of its functions.
pub fn fingerprint(bytes: &[u8]) -> blake3::Hash {
    of_sections(bytes).ok().flatten().unwrap_or_else(|| blake3::hash(bytes))
}

fn of_sections(bytes: &[u8]) -> Result<Option<blake3::Hash>, ParseError> {
    let file = ElfBytes::<AnyEndian>::minimal_parse(bytes)?;
    let (Some(sections), Some(names)) = file.section_headers_with_strtab()? else { return Ok(None) };
    let mut hasher = blake3::Hasher::new();
    let mut add = |name: &[u8], address: u64, size: u64, data: &[u8]| {
        hasher.update(name).update(&[0]).update(&address.to_le_bytes()).update(&size.to_le_bytes()).update(data);
    };
    add(b"", file.ehdr.e_entry, 0, &[]);
    for segment in file.segments().into_iter().flatten() {
        add(b"", segment.p_vaddr, segment.p_memsz, &segment.p_flags.to_le_bytes());
    }
    for section in sections {
        let name = names.get(section.sh_name as usize)?;
        if !UNSTABLE_SECTIONS.contains(&name) {
            add(name.as_bytes(), section.sh_addr, section.sh_size, file.section_data(&section)?.0);
        }
    }
    if let Some((symbols, names)) = file.symbol_table()? {
        for symbol in symbols.iter().filter(|symbol| symbol.st_symtype() == abi::STT_FUNC) {
            add(names.get_raw(symbol.st_name as usize)?, symbol.st_value, symbol.st_size, &[]);
        }
    }
    Ok(Some(hasher.finalize()))
}
