//! Unstripped copies and debug files that the user names, and whether one belongs to an object.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use elf::abi;

use crate::ProgramError;
use crate::debug_file::HostFile;
use crate::dwarf::DebugInfo;
use crate::image::Image;
use crate::symbols::full_table;

/// The most files and folders that are looked through.
const MOST_ENTRIES: usize = 200_000;
/// Enough of a file for its program headers and, as a rule, its build id.
const HEAD_SIZE: u64 = 4096;

/// Why a file cannot give a program its symbols.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum SymbolsError {
    #[error("cannot take symbols from {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot take symbols from {}: {cause}", path.display())]
    Invalid { path: PathBuf, cause: ProgramError },
    #[error("cannot take symbols from {}: {reason}", path.display())]
    Unfit { path: PathBuf, reason: &'static str },
    #[error("{} is not from the program's build: {difference} (for libraries, name their folder)", path.display())]
    Mismatch { path: PathBuf, difference: &'static str },
}

/// The files that `choice`, a file or a folder, offers for the objects of a run. They are meant for [`crate::Catalog`].
///
/// A file must belong to `program`, whose name is `name`. So must one of a folder's files, if any has that name.
pub fn symbol_files(choice: &Path, program: &[u8], name: &Path) -> Result<Vec<PathBuf>, SymbolsError> {
    let invalid = |cause| SymbolsError::Invalid { path: name.into(), cause };
    let program = Image::parse(program).map_err(invalid)?;
    if !choice.is_dir() {
        return read_for(&program, choice).map(|_| vec![choice.into()]);
    }
    let files = elf_files_beneath(choice)?;
    let is_namesake = |file: &&PathBuf| [file.file_name(), file.file_stem()].contains(&name.file_name());
    if find(&program, &files).is_none() {
        let mut errors = files.iter().filter(is_namesake).filter_map(|file| read_for(&program, file).err());
        errors.find(|error| matches!(error, SymbolsError::Mismatch { .. })).map_or(Ok(()), Err)?;
    }
    Ok(files)
}

/// The first of `paths` that is a file with the symbols of `object`.
pub(crate) fn find(object: &Image, paths: &[PathBuf]) -> Option<HostFile> {
    let may_fit = |path: &&PathBuf| {
        let head = head(path).unwrap_or_default();
        Image::parse(&head).is_ok_and(|it| has_same_id(object, &it) == Some(true) || has_same_segments(object, &it))
    };
    paths.iter().filter(may_fit).find_map(|path| read_for(object, path).ok())
}

fn head(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(Some(path).filter(|path| path.is_file())?).ok()?.take(HEAD_SIZE).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Links to folders are not followed, since they may form a loop.
fn elf_files_beneath(top: &Path) -> Result<Vec<PathBuf>, SymbolsError> {
    let (mut files, mut folders, mut entries) = (Vec::new(), vec![top.to_path_buf()], 0);
    while let Some(folder) = folders.pop() {
        let listing = match fs::read_dir(&folder) {
            Err(cause) if folder == top => return Err(SymbolsError::Unreadable { path: folder, cause }),
            listing => listing.into_iter().flatten().flatten(),
        };
        for entry in listing {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            (if is_folder { &mut folders } else { &mut files }).push(entry.path());
            entries += 1;
            if entries > MOST_ENTRIES {
                return Err(SymbolsError::Unfit { path: top.into(), reason: "it holds more than 200,000 files" });
            }
        }
    }
    files.retain(|file| head(file).is_some_and(|head| Image::parse(&head).is_ok()));
    files.sort();
    match files.is_empty() {
        true => Err(SymbolsError::Unfit { path: top.into(), reason: "it holds no MIPS or x86 ELF file" }),
        false => Ok(files),
    }
}

/// Reads a file that must have the symbols of `object`.
fn read_for(object: &Image, path: &Path) -> Result<HostFile, SymbolsError> {
    let path = path.to_path_buf();
    let unreadable = |cause| SymbolsError::Unreadable { path: path.clone(), cause };
    if !fs::metadata(&path).map_err(unreadable)?.is_file() {
        return Err(SymbolsError::Unfit { path, reason: "not a regular file" });
    }
    let bytes = fs::read(&path).map_err(unreadable)?;
    let image = Image::parse(&bytes).map_err(|cause| SymbolsError::Invalid { path: path.clone(), cause })?;
    if let Some(difference) = difference(object, &image) {
        return Err(SymbolsError::Mismatch { path, difference });
    }
    if full_table(&image).is_none() && !DebugInfo::is_in(&image) {
        return Err(SymbolsError::Unfit { path, reason: "it is stripped too" });
    }
    Ok(HostFile { path, bytes })
}

fn difference(object: &Image, other: &Image) -> Option<&'static str> {
    match has_same_id(object, other) {
        Some(same) => (!same).then_some("the build ids differ"),
        None if !has_same_segments(object, other) => Some("the segments' addresses or sizes differ"),
        None => (!has_same_contents(object, other)).then_some("the code or data differ"),
    }
}

/// None unless both have a build id.
fn has_same_id(object: &Image, other: &Image) -> Option<bool> {
    Some(object.build_id()? == other.build_id()?)
}

fn has_same_segments(object: &Image, other: &Image) -> bool {
    let extents = |image: &Image| image.loads().map(|load| (load.p_vaddr, load.p_memsz)).collect::<Vec<_>>();
    (object.isa, object.header.e_entry, extents(object)) == (other.isa, other.header.e_entry, extents(other))
}

/// A debug file has no contents to compare, and `sstrip` drops the zeros at the end of a segment.
fn has_same_contents(object: &Image, other: &Image) -> bool {
    let is_loaded = |flags: u64| flags & u64::from(abi::SHF_ALLOC) != 0;
    let mut sections = other.sections.iter().filter(|it| it.sh_type == abi::SHT_PROGBITS && is_loaded(it.sh_flags));
    sections.all(|section| other.section_data(section).iter().zip(object.at(section.sh_addr)).all(|(a, b)| a == b))
}
