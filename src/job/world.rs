//! The options that say what a guest sees and may touch.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pwb_counters::Isa;
use pwb_emu::arch::Core;

use crate::chip::Chip;

#[derive(clap::Args, Clone)]
pub struct World {
    /// Where the guest's loader and libraries are [default: / for x86-64, else Debian's cross sysroot]
    #[arg(long, value_name = "DIR", help_heading = "The guest's world")]
    sysroot: Option<PathBuf>,

    /// Let the guest see this folder as /, and throw away what it changes there
    #[arg(long, value_name = "DIR", conflicts_with_all = ["sysroot", "confine"], help_heading = "The guest's world")]
    root: Option<PathBuf>,

    /// Add a variable to the guest's small, fixed environment; without a value, take pwb's own
    #[arg(long, value_name = "KEY[=VALUE]", help_heading = "The guest's world")]
    env: Vec<OsString>,

    /// Give the guest all of pwb's environment
    #[arg(long, help_heading = "The guest's world")]
    inherit_env: bool,

    /// Vary the thread schedule and the guest's random bytes
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "The guest's world")]
    pub seed: u64,

    /// How many processors the guest is told it has; the core stays the same [default: its hardware threads]
    #[arg(long, value_name = "N", help_heading = "The guest's world")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=64))]
    pub cpus: Option<u32>,

    /// Stop each thread after exactly this many instructions, even if no other waits
    #[arg(long, hide = true, value_parser = clap::value_parser!(u64).range(1..))]
    turn: Option<u64>,

    /// Let the standard streams look like a terminal instead of pipes
    #[arg(long, help_heading = "The guest's world")]
    tty: bool,

    /// Let the guest read only this folder and the sysroot
    #[arg(long, value_name = "DIR", help_heading = "The guest's world")]
    confine: Option<PathBuf>,

    /// Let the guest also write beneath this folder
    #[arg(long, value_name = "DIR", help_heading = "The guest's world")]
    allow_write: Vec<PathBuf>,

    /// Print each of the guest's system calls on standard error
    #[arg(long, help_heading = "The guest's world")]
    pub strace: bool,

    /// What becomes of the guest's changes to files.
    #[arg(skip)]
    pub files: pwb_linux::Files,

    /// The guest's standard input, if that is not pwb's own.
    #[arg(skip)]
    pub input: Option<pwb_linux::Recording>,
}

impl World {
    /// The folder that holds the guest's libraries.
    pub fn library_root(&self, isa: Isa) -> PathBuf {
        self.root.clone().or(self.sysroot.clone()).unwrap_or_else(|| pwb_linux::default_sysroot(isa))
    }

    /// The options of a kernel that runs `program`, with nothing protected from it yet.
    pub fn linux(&self, program: PathBuf, args: Vec<OsString>, chip: &Chip) -> pwb_linux::Options {
        pwb_linux::Options {
            program,
            args,
            env: self.environment(),
            sysroot: self.sysroot.clone(),
            root: self.root.clone(),
            chip: pwb_linux::Chip { core: chip.core.name, megahertz: chip.settings.number(Core::CLOCK) },
            seed: self.seed,
            cpus: self.cpus,
            turn: self.turn,
            tty: self.tty,
            confine: self.confine.clone(),
            allow_write: self.allow_write.clone(),
            files: self.files.clone(),
            input: self.input.clone(),
            ..pwb_linux::Options::default()
        }
    }

    pub fn refuse_linux_options(&self) -> anyhow::Result<()> {
        let options = [
            ("--root", self.root.is_some()),
            ("--env", !self.env.is_empty()),
            ("--inherit-env", self.inherit_env),
            ("--cpus", self.cpus.is_some()),
            ("--allow-write", !self.allow_write.is_empty()),
            ("--tty", self.tty),
            ("--strace", self.strace),
        ];
        match options.into_iter().find(|(_, is_given)| *is_given) {
            Some((option, _)) => anyhow::bail!("{option} is for Linux programs, and this one is for bare metal"),
            None => Ok(()),
        }
    }

    /// A bare name is a file in the working folder, or else a command on the PATH.
    pub fn find_program(&self, name: &Path) -> anyhow::Result<PathBuf> {
        if let Some(root) = &self.root {
            return Ok(pwb_linux::find_in_root(root, name)?);
        }
        let is_command = !name.is_file() && name.parent() == Some(Path::new(""));
        let folders = env::var_os("PATH").filter(|_| is_command).unwrap_or_default();
        let mut candidates = env::split_paths(&folders).map(|folder| folder.join(name));
        Ok(candidates.find(|path| path.is_file()).unwrap_or_else(|| name.to_owned()))
    }

    /// Sorted, so that the order of options changes no address.
    fn environment(&self) -> Vec<OsString> {
        let mut variables: BTreeMap<OsString, OsString> = pwb_linux::default_env().into_iter().collect();
        if self.root.is_some() {
            variables.insert("PATH".into(), pwb_linux::ROOT_PATH.into());
        }
        if self.inherit_env {
            variables.extend(env::vars_os());
        }
        for option in &self.env {
            let mut parts = option.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let key = parts.next().unwrap_or_default();
            let value = parts.next().map(OsString::from).or_else(|| env::var_os(key));
            variables.extend(value.map(|value| (key.into(), value)));
        }
        variables.into_iter().map(|(key, value)| [key, value].join("=".as_ref())).collect()
    }
}
