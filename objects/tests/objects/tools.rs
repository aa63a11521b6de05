//! Compilers, binutils, and a view of one file through a catalog.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use elf::ElfBytes;
use elf::abi::{EI_CLASS, ELFCLASS64, PT_LOAD};
use elf::endian::AnyEndian;
use pwb_counters::profile::{Code, Instruction, Line};
use pwb_counters::{Isa, ObjectId};
use pwb_objects::{Catalog, Place};
use tempfile::TempDir;

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
pub const SAMPLE: &str = "sample.c other.c -O2";
pub const LABELS: &str = "labels.S -nostdlib -static -e _start";
pub const X86: [Isa; 2] = [Isa::I386, Isa::X86_64];
pub const MIPS: [Isa; 2] = [Isa::Mips, Isa::Mipsel];

/// Runs a command, which must succeed, and returns its output.
pub fn run(command: &mut Command) -> String {
    let output = command.env("LC_ALL", "C").output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap_or_else(|_| panic!("not hex: {text}"))
}

/// An ELF file in a folder of its own.
pub struct Binary {
    pub isa: Isa,
    pub path: PathBuf,
    pub folder: TempDir,
}

/// A row of `nm`.
pub struct Symbol {
    pub address: u64,
    pub size: u64,
    pub name: String,
}

impl Binary {
    /// Lets `make` write a file called `program`.
    pub fn make(isa: Isa, make: impl FnOnce(&Path)) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("program");
        make(&path);
        Self { isa, path, folder }
    }

    /// `arguments` are fixtures and flags.
    pub fn build(isa: Isa, arguments: &str) -> Self {
        let compiler = format!("{}-{}", isa.triplet(), if arguments.contains(".cpp") { "g++" } else { "gcc" });
        Self::make(isa, |path| {
            let mut command = Command::new(compiler);
            run(command.current_dir(FIXTURES).env("PWD", FIXTURES).args(arguments.split(' ')).arg("-o").arg(path));
        })
    }

    pub fn rust(flags: &str) -> Self {
        Self::make(Isa::X86_64, |path| {
            let source = format!("{FIXTURES}/names.rs");
            run(Command::new("rustc").arg(source).args(flags.split(' ')).arg("-o").arg(path));
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        fs::read(&self.path).unwrap()
    }

    /// Runs one of the binutils in the file's folder. The file follows the words of `command`.
    pub fn tool(&self, command: &str) -> String {
        let mut words = command.split(' ');
        let mut command = Command::new(format!("{}-{}", self.isa.triplet(), words.next().unwrap()));
        run(command.current_dir(&self.folder).args(words).arg(&self.path))
    }

    pub fn edited(&self, edit: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut bytes = self.bytes();
        edit(&mut bytes);
        Self::make(self.isa, |path| fs::write(path, bytes).unwrap())
    }

    /// A copy that a tool has changed.
    pub fn after(&self, command: &str) -> Self {
        let copy = self.edited(|_| {});
        copy.tool(command);
        copy
    }

    /// A copy with `e_shoff`, `e_shnum` and `e_shstrndx` cleared, as `sstrip` leaves them.
    pub fn without_sections(&self) -> Self {
        self.edited(|bytes| {
            let fields = if bytes[EI_CLASS] == ELFCLASS64 { [40..48, 60..64] } else { [32..36, 48..52] };
            fields.into_iter().for_each(|field| bytes[field].fill(0));
        })
    }

    /// The symbols of code. `flags` are added to `nm`'s.
    pub fn symbols(&self, flags: &str) -> Vec<Symbol> {
        let listing = self.tool(format!("nm --defined-only -f sysv {flags}").trim_end());
        let rows = listing.lines().map(|line| line.rsplitn(7, '|').map(str::trim).collect::<Vec<_>>());
        rows.filter_map(|row| match row[..] {
            [_, _, size, kind, "t" | "T" | "W" | "i", address, name] if kind != "OBJECT" || size.is_empty() => {
                Some(Symbol {
                    address: hex(address) & !u64::from(self.isa.is_mips()),
                    size: if size.is_empty() { 0 } else { hex(size) },
                    name: name.into(),
                })
            }
            _ => None,
        })
        .collect()
    }

    pub fn address_of(&self, name: &str) -> u64 {
        let symbol = self.symbols("").into_iter().find(|symbol| symbol.name == name);
        symbol.unwrap_or_else(|| panic!("{}: no {name}", self.isa)).address
    }

    pub fn view(&self) -> View {
        self.view_with_roots(Vec::new())
    }

    pub fn view_with_roots(&self, roots: Vec<PathBuf>) -> View {
        let bytes = self.bytes();
        let segments = ElfBytes::<AnyEndian>::minimal_parse(&bytes).unwrap().segments().unwrap();
        let loads = segments.iter().filter(|segment| segment.p_type == PT_LOAD).collect();
        let mut catalog = Catalog::new(roots);
        let object = catalog.add_file(Path::new("/bin/program"), &self.path, bytes);
        View { catalog, object, loads }
    }
}

/// A catalog of one file, asked by address.
pub struct View {
    pub catalog: Catalog,
    object: ObjectId,
    loads: Vec<elf::segment::ProgramHeader>,
}

impl View {
    fn offset(&self, address: u64) -> u64 {
        let load = self.loads.iter().find(|load| (load.p_vaddr..load.p_vaddr + load.p_filesz).contains(&address));
        load.map(|load| address - load.p_vaddr + load.p_offset).unwrap()
    }

    pub fn note_call(&mut self, target: u64) {
        self.catalog.note_call(self.object, self.offset(target));
    }

    pub fn at(&mut self, address: u64) -> Place {
        let place = self.catalog.locate(self.object, self.offset(address));
        assert_eq!(place.address, address);
        place
    }

    pub fn name_at(&mut self, address: u64) -> String {
        let function = self.at(address).function;
        self.catalog.function_name(function)
    }

    pub fn describe(&mut self, addresses: &[u64]) -> Code {
        let instruction = |&address| Instruction { function: self.at(address).function, address, ..<_>::default() };
        let instructions = addresses.iter().map(instruction).collect();
        self.catalog.describe(instructions)
    }
}

/// `FILE:LINE`, or `?`.
pub fn show(code: &Code, line: Option<Line>) -> String {
    line.map_or("?".into(), |line| format!("{}:{}", code.files[line.file.index()], line.number))
}
