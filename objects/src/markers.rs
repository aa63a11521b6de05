//! The markers of `sys/sdt.h` and `pwb.h`: a `nop` in the code, and a note that says where its arguments are.

mod operand;

use elf::abi;
use elf::endian::EndianParse;
use elf::file::Class;
use elf::note::{Note, NoteIterator};

pub use self::operand::{Argument, Location, Term};
use crate::image::{Image, code_address, string};
use crate::symbols;

const NOTE_TYPE: u64 = 3;

/// The provider of the markers by which `pwb.h` begins a region. Their address is the one after their `nop`, so that the
/// region does not pay for it. Other code may jump there, which is no hit.
pub const BEGIN: &str = "pwb_begin";

/// One marker. Its addresses are those that the linker chose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    /// The program or library that it speaks for.
    pub provider: String,
    /// What it marks.
    pub name: String,
    /// Where its `nop` is.
    pub address: u64,
    /// A 16-bit counter of its listeners, without which the program skips it.
    pub semaphore: Option<u64>,
    /// None for one whose description cannot be understood.
    pub arguments: Vec<Option<Argument>>,
}

/// The markers of a file, which need not be ELF.
pub fn read(bytes: &[u8]) -> Vec<Marker> {
    let Ok(image) = Image::parse(bytes) else { return Vec::new() };
    let Some(section) = image.section(".note.stapsdt") else { return Vec::new() };
    let notes = NoteIterator::new(image.header.endianness, image.header.class, 4, image.section_data(section));
    let code = image.code();
    let markers = notes.filter_map(|note| match note {
        Note::Unknown(note) if note.n_type == NOTE_TYPE => parse(&image, note.desc),
        _ => None,
    });
    // The note of a function that the linker dropped stays, with an address near 0.
    markers.filter(|marker| code.contains(marker.address)).collect()
}

fn parse(image: &Image, note: &[u8]) -> Option<Marker> {
    let (order, mut at) = (image.header.endianness, 0);
    let mut pointer = || match image.header.class {
        Class::ELF32 => order.parse_u32_at(&mut at, note).ok().map(u64::from),
        Class::ELF64 => order.parse_u64_at(&mut at, note).ok(),
    };
    let (address, base, semaphore) = (pointer()?, pointer()?, pointer()?);
    // Prelinking moves the sections and leaves the notes as they were.
    let shift = image.section(".stapsdt.base").filter(|_| base != 0).map_or(0, |it| it.sh_addr.wrapping_sub(base));
    let mut texts = note[at..].split(|&byte| byte == 0).map(String::from_utf8_lossy);
    let (provider, name, arguments) = (texts.next()?.into(), texts.next()?.into(), texts.next()?);
    let argument = |text| operand::parse(text, image.isa, &|name| data_address(image, name));
    Some(Marker {
        provider,
        name,
        address: code_address(image.isa, address.wrapping_add(shift)),
        semaphore: (semaphore != 0).then(|| semaphore.wrapping_add(shift)),
        arguments: arguments.split_whitespace().map(argument).collect(),
    })
}

/// The address of a variable, unless several source files have one of that name.
fn data_address(image: &Image, name: &str) -> Option<u64> {
    let dynamic = image.sections.iter().find(|section| section.sh_type == abi::SHT_DYNSYM);
    let dynamic = dynamic.map(|table| (image.section_data(table), image.linked_data(table.sh_link)));
    let (table, strings) = symbols::full_table(image).or(dynamic)?;
    let mut found = image.table::<elf::symbol::Symbol>(table).iter().filter(|symbol| {
        !symbol.is_undefined()
            && symbol.st_symtype() != abi::STT_TLS
            && string(strings, symbol.st_name.into()) == name.as_bytes()
    });
    found.next().filter(|_| found.next().is_none()).map(|symbol| symbol.st_value)
}
