//! Where a command's file goes. It appears whole or not at all, and never in place of something that it was made from.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tempfile::NamedTempFile;

/// How the files start that no output replaces, whichever run they belong to.
const KEPT: [(&[u8], &str); 2] = [(b"\x7fELF", "a program"), (b"SQLite format 3\0", "a database")];

/// A place for output that has been checked, and not yet touched.
pub struct Destination {
    /// As the user gave it.
    name: PathBuf,
    kind: Kind,
}

enum Kind {
    StandardOutput,
    /// A device or a pipe.
    Stream {
        is_device: bool,
    },
    /// A regular file, present or not, with links resolved.
    File(PathBuf),
}

impl Destination {
    /// Checks that `name` can be written, and is none of `protected`. `-` is standard output.
    pub fn new(name: &Path, protected: &[PathBuf]) -> anyhow::Result<Self> {
        let kind = Kind::of(name, protected).with_context(|| format!("cannot write {}", name.display()))?;
        Ok(Self { name: name.into(), kind })
    }

    /// Whether it is a regular file, and not a device or a pipe.
    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File(_))
    }

    pub fn is_terminal(&self) -> bool {
        match self.kind {
            Kind::StandardOutput => io::stdout().is_terminal(),
            // Opening a pipe and closing it again would end its reader's input.
            Kind::Stream { is_device } => is_device && open_stream(&self.name).is_ok_and(|it| it.is_terminal()),
            Kind::File(_) => false,
        }
    }

    /// Has `contents` write all of the output. A reader that leaves early, as `head` does, is no error.
    pub fn fill(&self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        let send = |file: &File| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            contents(&mut out).and_then(|()| out.flush())
        };
        let result = match &self.kind {
            Kind::StandardOutput => standard_output().and_then(|stream| send(&stream)),
            Kind::Stream { .. } => open_stream(&self.name).and_then(|stream| send(&stream)),
            Kind::File(path) => replace(path, send),
        };
        match (result, &self.kind) {
            (Err(error), _) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            (result, Kind::StandardOutput) => result.context("cannot write the output"),
            (result, _) => result.with_context(|| format!("cannot write {}", self.name.display())),
        }
    }
}

impl Kind {
    fn of(name: &Path, protected: &[PathBuf]) -> anyhow::Result<Self> {
        if name.as_os_str() == "-" {
            return Ok(Self::StandardOutput);
        }
        let present = match fs::metadata(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        let is_folder = present.as_ref().is_some_and(Metadata::is_dir) || name.as_os_str().as_bytes().ends_with(b"/");
        ensure!(!is_folder, "it is a folder");
        let is_it = |other: io::Result<Metadata>| {
            present.as_ref().zip(other.ok()).is_some_and(|(a, b)| (a.dev(), a.ino()) == (b.dev(), b.ino()))
        };
        let is_standard_output = is_it(standard_output().and_then(|stream| stream.metadata()));
        if let Some(stream) = present.as_ref().filter(|it| !it.is_file()) {
            let is_device = stream.file_type().is_char_device();
            return Ok(if is_standard_output { Self::StandardOutput } else { Self::Stream { is_device } });
        }

        let path = resolve(name)?;
        let is_same = |other: &PathBuf| match present {
            Some(_) => is_it(fs::metadata(other)),
            None => other.file_name() == path.file_name() && resolve(other).is_ok_and(|it| it == path),
        };
        // This comes before any opening: closing a descriptor of the database would release SQLite's locks on it.
        ensure!(!protected.iter().any(is_same), "it is the database, the program or one of its sources");
        if is_standard_output {
            // Replacing the file behind /dev/stdout would lose what the shell has appended to it.
            return Ok(Self::StandardOutput);
        }
        if present.is_some() {
            let mut start = Vec::new();
            File::options().read(true).write(true).open(&path)?.take(16).read_to_end(&mut start)?;
            if let Some((_, what)) = KEPT.iter().find(|(magic, _)| start.starts_with(magic)) {
                bail!("it is {what}");
            }
        }
        draft_beside(&path)?;
        Ok(Self::File(path))
    }
}

/// The absolute path of a file that need not exist, with no link in it.
fn resolve(name: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(name)?;
    match (fs::canonicalize(&path), path.parent().zip(path.file_name())) {
        (Err(error), Some((folder, file))) if error.kind() == io::ErrorKind::NotFound => match fs::read_link(&path) {
            Ok(target) => resolve(&folder.join(target)),
            Err(_) => Ok(fs::canonicalize(folder)?.join(file)),
        },
        (resolved, _) => resolved,
    }
}

fn standard_output() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

fn open_stream(name: &Path) -> io::Result<File> {
    File::options().write(true).open(name)
}

/// An empty file in the folder of `path`, which is removed when it is dropped.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let create = |draft: &Path| File::create_new(draft);
    tempfile::Builder::new().prefix(".pwb-").make_in(path.parent().unwrap_or(path), create)
}

fn replace(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let draft = draft_beside(path)?;
    let file = draft.as_file();
    if let Ok(old) = fs::metadata(path) {
        file.set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
    }
    write(file)?;
    file.sync_data()?;
    draft.persist(path)?;
    Ok(())
}

/// Writes a file, whole or not at all, unless something has its name. Says whether it did.
pub fn create_new(path: &Path, contents: &[u8]) -> io::Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    let mut draft = draft_beside(path)?;
    draft.write_all(contents)?;
    draft.persist_noclobber(path)?;
    Ok(true)
}
