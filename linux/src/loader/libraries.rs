//! Looks for a program's libraries before it runs, so that a missing one gets a message with the remedy.
//!
//! The guest's own loader does the real search. This one looks in every folder that glibc, musl or uClibc might, in no
//! particular order, so that it refuses only what would certainly fail.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pwb_objects::Dependencies;
use rustix::fs::FileType;

use super::Image;
use crate::call::{Call, Fd};
use crate::fs::{Found, Last, Place};
use crate::options::{StartError, default_sysroot};

const USUAL_FOLDERS: [&str; 7] = ["/lib", "/usr/lib", "/usr/local/lib", "/lib64", "/usr/lib64", "/lib32", "/usr/lib32"];

/// The subfolders in which loaders look for tuned builds.
const VARIANTS: [&str; 6] = ["", "glibc-hwcaps/x86-64-v2", "tls", "x86_64", "i686", "sse2"];

/// Debian's cross packages, by the start of a file name in each.
const PACKAGES: [(&str, &str); 12] = [
    ("ld.so", "libc6"),
    ("ld-linux", "libc6"),
    ("libc.so.6", "libc6"),
    ("libm.so.6", "libc6"),
    ("libdl.so.2", "libc6"),
    ("libpthread.so.0", "libc6"),
    ("librt.so.1", "libc6"),
    ("libresolv.so.2", "libc6"),
    ("libgcc_s.so", "libgcc-s1"),
    ("libstdc++.so", "libstdc++6"),
    ("libgomp.so", "libgomp1"),
    ("libatomic.so", "libatomic1"),
];

pub fn check(call: &mut Call, program: &Image, interpreter: &Image, env: &[OsString]) -> Result<(), StartError> {
    let setting = |key: &str| env.iter().find_map(|setting| setting.as_bytes().strip_prefix(key.as_bytes()));
    let Ok(first) = Dependencies::parse(&program.bytes) else { return Ok(()) };
    // A preloaded library can stand in for any other.
    let mut search = Search { folders: Vec::new(), is_certain: setting("LD_PRELOAD=").is_none(), call };
    search.add_list(setting("LD_LIBRARY_PATH=").map(String::from_utf8_lossy).as_deref(), &program.file.guest_path);
    search.add_standard(&interpreter.file.guest_path);

    // The loader is in memory already, and musl's is also the C library.
    let mut met: HashSet<String> = ["libc.so".into()].into();
    met.extend(Dependencies::parse(&interpreter.bytes).ok().and_then(|loader| loader.name));
    let mut waiting = vec![(program.name.clone(), program.file.guest_path.clone(), first)];
    let mut unfound = Vec::new();
    let mut names = HashSet::new();
    while let Some((user, path, dependencies)) = waiting.pop() {
        search.add_list(dependencies.search_path.as_deref(), &path);
        names.extend(dependencies.name);
        for name in dependencies.needed.into_iter().filter(|name| met.insert(name.clone())) {
            match search.find(&name) {
                Some((path, dependencies)) => waiting.push((path.clone(), path, dependencies)),
                None => unfound.push((name, user.clone())),
            }
        }
    }
    // A library that was found later may have brought the folder, or carry the name.
    unfound.retain(|(name, _)| !names.contains(name) && search.find(name).is_none() && !search.is_in_cache(name));
    match unfound.first() {
        Some((name, user)) if search.is_certain => Err(missing(search.call, Path::new(name), user)),
        _ => Ok(()),
    }
}

/// The error for a loader or library that is not there.
pub fn missing(call: &Call, missing: &Path, needed_by: &Path) -> StartError {
    let (sysroot, architecture) = (call.kernel.fs.sysroot().to_owned(), call.abi.platform.debian_name);
    let name = missing.file_name().unwrap_or_default().to_string_lossy();
    let package = PACKAGES.iter().find(|(start, _)| name.starts_with(start)).map(|(_, package)| package);
    let first_choice = match package.filter(|_| sysroot == default_sysroot(call.abi.isa)) {
        Some(package) if sysroot == Path::new("/") => format!("install {package}, or "),
        Some(package) => format!("install {package}-{architecture}-cross, or "),
        None if name == missing.to_string_lossy() => "add its folder with --env LD_LIBRARY_PATH=DIR, or ".into(),
        None => String::new(),
    };
    let remedy =
        first_choice + if call.kernel.fs.has_image() { "put it in the image" } else { "give a --sysroot that has it" };
    StartError::Missing { missing: missing.into(), needed_by: needed_by.into(), sysroot, remedy }
}

struct Search<'a, 'b> {
    call: &'a mut Call<'b>,
    folders: Vec<PathBuf>,
    /// Nothing has come up that only the loader can judge.
    is_certain: bool,
}

impl Search<'_, '_> {
    /// Adds folders that are separated by colons, on behalf of the file at `owner`.
    fn add_list(&mut self, list: Option<&str>, owner: &Path) {
        let origin = owner.parent().unwrap_or(owner).to_string_lossy();
        for folder in list.into_iter().flat_map(|list| list.split([':', ';'])) {
            let folder = folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
            self.is_certain &= is_literal(&folder);
            self.folders.push(folder.into());
        }
    }

    fn add_standard(&mut self, loader: &Path) {
        let multiarch = self.call.abi.platform.multiarch;
        self.folders.extend(loader.parent().map(Path::to_owned));
        self.folders.extend(USUAL_FOLDERS.iter().flat_map(|usual| [Path::new(usual).join(multiarch), usual.into()]));
        let musl_list = Path::new("/etc").join(loader.file_stem().unwrap_or_default()).with_extension("path");
        let mut lists = vec!["/etc/ld.so.conf".into(), musl_list];
        if let Some(included) = self.look_up(Path::new("/etc/ld.so.conf.d")) {
            let names = self.call.list(&included.place).unwrap_or_default();
            lists.extend(names.iter().map(|name| included.place.guest.join(name)));
        }
        for list in lists {
            let bytes = self.peek(&list).unwrap_or_default();
            let folders = bytes.split(|byte| b"\n:".contains(byte)).filter(|line| line.starts_with(b"/"));
            self.folders.extend(folders.map(|folder| OsStr::from_bytes(folder.trim_ascii()).into()));
        }
    }

    fn find(&mut self, name: &str) -> Option<(PathBuf, Dependencies)> {
        self.is_certain &= is_literal(name);
        let in_folders =
            VARIANTS.iter().flat_map(|variant| self.folders.iter().map(move |folder| folder.join(variant)));
        let folders: Vec<PathBuf> = if name.contains('/') { vec![PathBuf::new()] } else { in_folders.collect() };
        let isa = self.call.abi.isa;
        folders.iter().find_map(|folder| {
            let path = folder.join(name);
            let dependencies = Dependencies::parse(&self.peek(&path)?).ok()?;
            let Place { guest, host, .. } = self.look_up(&path).filter(|_| dependencies.isa == isa)?.place;
            self.call.machine.foresee(&guest, &host);
            Some((path, dependencies))
        })
    }

    fn is_in_cache(&mut self, name: &str) -> bool {
        let cache = self.peek(Path::new("/etc/ld.so.cache")).unwrap_or_default();
        let paths = cache.split(|&byte| byte == 0).map(|path| Path::new(OsStr::from_bytes(path)));
        paths.filter(|path| path.is_absolute() && path.ends_with(name)).any(|path| self.look_up(path).is_some())
    }

    fn look_up(&mut self, path: &Path) -> Option<Found> {
        self.call.look_up(Fd::CWD, path, Last::Follow).ok()
    }

    /// Reads a file without making it an input of the run.
    fn peek(&mut self, path: &Path) -> Option<Vec<u8>> {
        let found = self.look_up(path).filter(|found| found.kind() == FileType::RegularFile)?;
        std::fs::read(found.place.real()).ok()
    }
}

/// Whether a path has no variable in it, and lost nothing on its way to text.
fn is_literal(path: &str) -> bool {
    !path.contains(['$', char::REPLACEMENT_CHARACTER])
}
