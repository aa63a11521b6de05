//! The code that symbol tables name, with the best name chosen for each address.

use std::ops::Range;

use elf::abi;
use elf::symbol::Symbol as ElfSymbol;
use rustc_hash::FxHashMap;

use crate::dynamic::Dynamic;
use crate::image::{Image, code_address, string};
use crate::spans::sized;

/// Labels by which assemblers and linkers mark places. They would lend their names to whatever function is there.
const MARKERS: &[&str] = &["_ftext", "_etext", "__etext", "etext", "__executable_start", "__ehdr_start"];
const MARKER_PREFIXES: &[&str] = &["__start_", "__stop_", ".L", "$L"];
/// GCC's labels around the constants and jump tables in MIPS16 code. Some have the type of a function.
const MIPS16_MARKERS: &[&str] = &["__pool_", "__pend_", "__jump_", "__jend_"];
/// MIPS32 code that moves floating-point arguments for MIPS16 code is named after the function that it leads to.
const FUNCTION_STUB: &[u8] = b"__fn_stub_";

/// The code at one address, under the best of its names.
pub struct Symbol<'a> {
    /// Still mangled, but without a version.
    pub name: &'a [u8],
    /// Empty for a label.
    pub range: Range<u64>,
    /// The IFUNC whose resolver this is.
    pub resolves: Option<&'a [u8]>,
    /// Its other names and those of IFUNCs, the best first, each with whether it is an IFUNC's.
    pub aliases: Vec<(&'a [u8], bool)>,
    /// For a `.cold` part, the address of its function.
    pub part_of: Option<u64>,
}

impl Symbol<'_> {
    /// Whether it only moves arguments between the register files, and jumps on. The stubs that move a result back
    /// (`__call_stub_fp_f`, `__mips16_call_stub_df_2`) make a real call.
    pub fn is_mips16_stub(&self) -> bool {
        let rest = |prefix: &[u8]| self.name.strip_prefix(prefix);
        rest(FUNCTION_STUB).is_some()
            || rest(b"__call_stub_").is_some_and(|target| !target.starts_with(b"fp_"))
            || rest(b"__mips16_call_stub_").is_some_and(|kind| kind.iter().all(u8::is_ascii_digit))
    }
}

/// One row of a symbol table.
struct Entry<'a> {
    name: &'a [u8],
    address: u64,
    size: u64,
    kind: u8,
    binding: u8,
    obsolete: bool,
    /// Counts the `STT_FILE` symbols before it, each of which heads the local symbols of one source file.
    source: u32,
}

/// Reads `.symtab` from `debug` or `image`, and the dynamic symbols. The result is in order of address.
pub fn read<'a>(image: &Image<'a>, dynamic: &Dynamic<'_, 'a>, debug: Option<&Image<'a>>) -> Vec<Symbol<'a>> {
    let code = image.code();
    let mut entries = Vec::new();
    let mut add_table = |symbols: &mut dyn Iterator<Item = (ElfSymbol, bool)>, strings: &'a [u8]| {
        // Names may share their tails, but only a damaged table makes them many times the size of the strings.
        let mut budget = 32 * strings.len();
        let mut source = 0;
        for (symbol, obsolete) in symbols {
            source += u32::from(symbol.st_symtype() == abi::STT_FILE);
            let address = code_address(image.isa, symbol.st_value);
            if is_code(&symbol, || code.contains(address)) {
                let name = string(strings, symbol.st_name.into());
                let Some(left) = budget.checked_sub(name.len()) else { break };
                budget = left;
                entries.extend(Entry::new(&symbol, name, address, obsolete, source));
            }
        }
    };
    if let Some((symbols, strings)) = debug.and_then(full_table).or_else(|| full_table(image)) {
        add_table(&mut image.table(symbols).iter().map(|symbol| (symbol, false)), strings);
    }
    let obsolete = (0..dynamic.symbol_count()).map(dynamic.obsolete_test());
    add_table(&mut dynamic.symbols.iter().zip(obsolete), dynamic.strings);

    entries.sort_by_key(|entry| entry.address);
    let cold_parts = ColdParts::new(&entries);
    let choose = |aliases: &[Entry<'a>]| {
        let best = aliases.iter().min_by_key(|alias| alias.rank())?;
        let mut others: Vec<_> = aliases.iter().filter(|alias| alias.name != best.name || alias.is_ifunc()).collect();
        others.sort_by_key(|alias| alias.rank());
        Some(Symbol {
            name: best.name,
            range: sized(best.address, aliases.iter().map(|alias| alias.size).max()?),
            resolves: others.iter().find(|alias| alias.is_ifunc()).map(|alias| alias.name),
            aliases: others.iter().map(|alias| (alias.name, alias.is_ifunc())).collect(),
            part_of: cold_parts.owner(best),
        })
    };
    entries.chunk_by(|a, b| a.address == b.address).filter_map(choose).collect()
}

/// The symbols and strings of `.symtab`.
pub fn full_table<'a>(image: &Image<'a>) -> Option<(&'a [u8], &'a [u8])> {
    let table = image.sections.iter().find(|section| section.sh_type == abi::SHT_SYMTAB)?;
    Some((image.section_data(table), image.linked_data(table.sh_link)))
}

fn is_code(symbol: &ElfSymbol, in_code: impl Fn() -> bool) -> bool {
    match symbol.st_symtype() {
        _ if symbol.is_undefined() => false,
        abi::STT_FUNC | abi::STT_GNU_IFUNC => symbol.st_shndx != abi::SHN_ABS || in_code(),
        _ if symbol.st_shndx == abi::SHN_ABS => false,
        abi::STT_NOTYPE => in_code(),
        // The MIPS assembler makes an object of a global label that has no type.
        abi::STT_OBJECT => symbol.st_size == 0 && in_code(),
        _ => false,
    }
}

/// Stubs are recognised by their code, so the symbols that some linkers give them are in the way.
fn names_a_stub(name: &[u8]) -> bool {
    matches!(name, b"_PROCEDURE_LINKAGE_TABLE_" | b"_MIPS_STUBS_")
        || name.starts_with(b".pic.")
        || name.ends_with(b"$plt")
        || name.ends_with(b"$pltgot")
}

impl<'a> Entry<'a> {
    fn new(symbol: &ElfSymbol, versioned: &'a [u8], address: u64, obsolete: bool, source: u32) -> Option<Self> {
        let (name, version) = versioned.split_at(versioned.iter().position(|&b| b == b'@').unwrap_or(versioned.len()));
        // Where a MIPS16 function is exported, its stub takes the plain name and the function gets this prefix.
        let name = name.strip_prefix(b".mips16.").unwrap_or(name);
        let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes()));
        let is_marker = match symbol.st_symtype() {
            _ if symbol.st_size == 0 && starts_with(MIPS16_MARKERS) => true,
            abi::STT_FUNC => false,
            _ => MARKERS.iter().any(|marker| name == marker.as_bytes()) || starts_with(MARKER_PREFIXES),
        };
        (!name.is_empty() && !is_marker && !names_a_stub(name)).then(|| Self {
            name,
            address,
            size: symbol.st_size,
            kind: symbol.st_symtype(),
            binding: symbol.st_bind(),
            obsolete: obsolete || (!version.is_empty() && !version.starts_with(b"@@")),
            source,
        })
    }

    fn is_local(&self) -> bool {
        self.binding == abi::STB_LOCAL
    }

    fn is_ifunc(&self) -> bool {
        self.kind == abi::STT_GNU_IFUNC
    }

    /// Among aliases, the lowest is the name that a programmer would have written.
    fn rank(&self) -> impl Ord + use<'a> {
        let is_label = !matches!(self.kind, abi::STT_FUNC | abi::STT_GNU_IFUNC);
        (
            !self.name.starts_with(FUNCTION_STUB),
            self.is_ifunc(),
            (is_label, is_label && self.is_local()),
            self.name.starts_with(b"__GI_") || self.name.ends_with(b".localalias"),
            self.name.iter().take_while(|&&byte| byte == b'_').count(),
            self.obsolete,
            self.is_local(),
            self.binding == abi::STB_WEAK,
            self.name.len(),
            self.name,
        )
    }
}

/// `foo` for `foo.cold` and `foo.cold.1`.
fn hot_name(name: &[u8]) -> Option<&[u8]> {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    name[..name.len() - digits].strip_suffix(if digits == 0 { &b".cold"[..] } else { b".cold." })
}

/// The functions that have `.cold` parts, by name and source file; under no file is the one that all files can see.
struct ColdParts<'e, 'a>(FxHashMap<(&'a [u8], Option<u32>), Option<&'e Entry<'a>>>);

impl<'e, 'a> ColdParts<'e, 'a> {
    fn new(entries: &'e [Entry<'a>]) -> Self {
        let wanted = entries.iter().filter_map(|entry| Some(((hot_name(entry.name)?, None), None)));
        let mut functions: FxHashMap<_, Option<&Entry>> = wanted.collect();
        for entry in entries {
            let Some(shared) = functions.get_mut(&(entry.name, None)) else { continue };
            // The linker makes hidden functions local, and lists them after those of all source files.
            let reach = |entry: &Entry| (!entry.is_local(), !entry.obsolete, entry.source);
            if shared.is_none_or(|other| reach(entry) > reach(other)) {
                *shared = Some(entry);
            }
            if entry.is_local() {
                functions.insert((entry.name, Some(entry.source)), Some(entry));
            }
        }
        Self(functions)
    }

    fn owner(&self, part: &Entry<'a>) -> Option<u64> {
        let name = hot_name(part.name)?;
        let function = self.0.get(&(name, Some(part.source))).or_else(|| self.0.get(&(name, None)))?;
        function.map(|function| function.address)
    }
}
