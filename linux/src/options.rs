//! What a run starts from, and why it may fail to start.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use pwb_counters::Isa;
use pwb_objects::ProgramError;

use crate::file::Recording;
use crate::fs::Files;

/// The program to run, and its surroundings.
#[derive(Clone, Default)]
pub struct Options {
    /// Where the program is on the host.
    pub program: PathBuf,
    /// Where the guest sees it instead, as `/FOLDER/NAME`. That folder stands for the one that holds it.
    pub program_alias: Option<PathBuf>,
    /// Its arguments, starting with `argv[0]`.
    pub args: Vec<OsString>,
    /// Its whole environment, as `KEY=VALUE`.
    pub env: Vec<OsString>,
    /// Where its loader and libraries are, if not in [`default_sysroot`].
    pub sysroot: Option<PathBuf>,
    /// It sees this folder as `/`, and what it changes there is thrown away.
    pub root: Option<PathBuf>,
    /// What `/proc/cpuinfo` describes.
    pub chip: Chip,
    /// Chooses its random bytes and its schedule.
    pub seed: u64,
    /// How many processors it sees, from 1 to 64, if not one for each hardware context.
    pub cpus: Option<u32>,
    /// The instructions in every turn of a thread, if the seed is not to choose them.
    pub turn: Option<u64>,
    /// The standard streams look like a terminal, not like pipes.
    pub tty: bool,
    /// It may read only this folder and the sysroot.
    pub confine: Option<PathBuf>,
    /// More folders that it may write to.
    pub allow_write: Vec<PathBuf>,
    /// Files that it can never write, create, remove or replace.
    pub protected: Vec<PathBuf>,
    /// What becomes of its changes to files.
    pub files: Files,
    /// Its standard input, if that is not pwb's own.
    pub input: Option<Recording>,
}

/// The simulated processor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chip {
    /// The name of its core.
    pub core: &'static str,
    /// Its clock.
    pub megahertz: u64,
}

/// A guest's environment before the user adds to it. It keeps the host's locale, time zone and dot files out.
pub fn default_env() -> Vec<(OsString, OsString)> {
    [("HOME", "/nonexistent"), ("LANG", "C"), ("PATH", "/usr/local/bin:/usr/bin:/bin"), ("TZ", "UTC0")]
        .map(|(key, value)| (key.into(), value.into()))
        .into()
}

/// `/` for the host's own architecture, and Debian's cross sysroot for the others.
pub fn default_sysroot(isa: Isa) -> PathBuf {
    match (isa, std::env::consts::ARCH) {
        (Isa::X86_64, "x86_64") | (Isa::I386, "x86") => "/".into(),
        _ => ["/usr", isa.triplet()].iter().collect(),
    }
}

/// Why a program could not be started.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message explains its variant")]
pub enum StartError {
    #[error("cannot use {} as {role}: {cause}", path.display())]
    Folder { role: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot load {}: {cause}", path.display())]
    Invalid { path: PathBuf, cause: ProgramError },
    #[error("cannot load {}: {reason}", path.display())]
    Unloadable { path: PathBuf, reason: &'static str },
    #[error("{} is built for {found}, not {wanted}; give a --sysroot that suits the program", path.display())]
    WrongArchitecture { path: PathBuf, found: Isa, wanted: Isa },
    #[error("{} needs {missing:?}, which is not in the sysroot {}; {remedy}", needed_by.display(), sysroot.display())]
    Missing { missing: PathBuf, needed_by: PathBuf, sysroot: PathBuf, remedy: String },
}
