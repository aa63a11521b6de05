//! Finds the separate files that hold an object's symbols and DWARF, in the places where GDB looks.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::image::{Image, string};

const DEBUG_FOLDER: &str = "usr/lib/debug";

/// A file's contents, and where the host keeps it.
pub struct HostFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// Finds the debug file of `image`, by its build id or else by its `.gnu_debuglink`.
pub fn find(image: &Image, guest_path: &Path, host_path: &Path, roots: &[PathBuf]) -> Option<HostFile> {
    image.build_id().and_then(|id| find_by_id(id, [], roots)).or_else(|| {
        let link = image.section_data(image.section(".gnu_debuglink")?);
        let name = string(link, 0);
        let checksum = image.words(link.get((name.len() + 1).next_multiple_of(4)..)?).next()?;
        let name = as_path(name).file_name()?;

        // The link is relative to the file itself, not to a symbolic link to it.
        let host_path = fs::canonicalize(host_path).ok()?;
        let beside = host_path.parent()?;
        let mut folders = vec![beside.to_path_buf(), beside.join(".debug")];
        for root in roots {
            let inside =
                [guest_path.parent().and_then(|path| path.strip_prefix("/").ok()), beside.strip_prefix(root).ok()];
            folders.extend(inside.into_iter().flatten().map(|folder| root.join(DEBUG_FOLDER).join(folder)));
        }
        folders.into_iter().filter_map(|folder| read(folder.join(name))).find(|file| {
            let mut crc = flate2::Crc::new();
            crc.update(&file.bytes);
            crc.sum() == checksum
        })
    })
}

/// Finds the file into which `dwz` moved the DWARF that `image`, which is at `path`, shares with other objects.
pub fn find_supplement(image: &Image, path: &Path, roots: &[PathBuf]) -> Option<HostFile> {
    let link = image.section_data(image.section(".gnu_debugaltlink")?);
    let name = string(link, 0);
    let id = link.get(name.len() + 1..)?;
    let paths = match as_path(name).strip_prefix("/") {
        Ok(absolute) => roots.iter().map(|root| root.join(absolute)).collect(),
        Err(_) => vec![fs::canonicalize(path).ok()?.with_file_name(as_path(name))],
    };
    find_by_id(id, paths, roots)
}

/// The first file with this build id, among `paths` and in the `.build-id` folders.
fn find_by_id(id: &[u8], paths: impl IntoIterator<Item = PathBuf>, roots: &[PathBuf]) -> Option<HostFile> {
    let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, name) = hex.split_at_checked(2)?;
    let indexed = roots.iter().map(|root| root.join(format!("{DEBUG_FOLDER}/.build-id/{folder}/{name}.debug")));
    let mut files = paths.into_iter().chain(indexed).filter_map(read);
    files.find(|file| Image::parse(&file.bytes).is_ok_and(|image| image.build_id() == Some(id)))
}

fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// The object chooses the path, so it may name a FIFO, a device or a file of `/proc`, whose reading never ends.
pub fn read(path: PathBuf) -> Option<HostFile> {
    fs::metadata(&path).ok().filter(|metadata| metadata.is_file() && metadata.len() > 0)?;
    Some(HostFile { bytes: fs::read(&path).ok()?, path })
}
