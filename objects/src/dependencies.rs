//! What a program or library asks of the dynamic linker.

use elf::abi;
use pwb_counters::Isa;

use crate::ProgramError;
use crate::dynamic::Dynamic;
use crate::image::{Image, short_string, string};

/// The libraries that a file needs, and where it says to look for them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependencies {
    /// Its instruction set.
    pub isa: Isa,
    /// The name by which others ask for it.
    pub name: Option<String>,
    /// The libraries that it asks for.
    pub needed: Vec<String>,
    /// `DT_RUNPATH`, or else `DT_RPATH`.
    pub search_path: Option<String>,
    /// It asks a library for a function that loads more code, or that starts another program.
    pub loads_more: bool,
}

/// What the names of such functions start with.
const LOADERS: [&str; 8] = ["dlopen", "dlmopen", "execl", "execv", "fexecve", "posix_spawn", "popen", "system"];

impl Dependencies {
    /// Reads a whole file, which need not be one that can be run.
    pub fn parse(bytes: &[u8]) -> Result<Self, ProgramError> {
        let image = Image::parse(bytes)?;
        let dynamic = Dynamic::read(&image);
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let names = |tag| dynamic.values(tag).filter_map(|offset| short_string(dynamic.strings, offset)).map(text);
        let search_path = dynamic.value(abi::DT_RUNPATH).or(dynamic.value(abi::DT_RPATH));
        let mut symbols = (0..dynamic.symbol_count() as u32).filter_map(|index| dynamic.symbol_name(index));
        Ok(Self {
            loads_more: symbols.any(|name| LOADERS.iter().any(|loader| name.starts_with(loader.as_bytes()))),
            isa: image.isa,
            name: names(abi::DT_SONAME).next(),
            needed: names(abi::DT_NEEDED).collect(),
            search_path: search_path.map(|offset| text(string(dynamic.strings, offset))),
        })
    }
}
