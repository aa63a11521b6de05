//! Finds or compiles a job's program, and reads it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use pwb_arch_mips::Board;
use pwb_linux::Aspect;
use pwb_objects::Program;
use pwb_store::Input;

use super::Job;
use crate::compile::{self, Built};
use crate::{chip, output};

/// The ELF file that a job runs.
pub(super) struct Executable {
    pub path: PathBuf,
    /// What the guest is started with, its own name first.
    pub args: Vec<OsString>,
    pub bytes: Vec<u8>,
    pub elf: Program,
    /// What `--symbols` offers.
    pub symbol_files: Vec<PathBuf>,
    pub built: Option<Built>,
}

impl Executable {
    pub fn is_bare_metal(&self) -> bool {
        Board::suits(&self.elf)
    }

    /// The path by which the guest knows a program that pwb has compiled.
    pub fn alias(&self) -> Option<PathBuf> {
        self.built.as_ref().map(|built| built.guest_path.clone())
    }

    /// The inputs of the run that no kernel sees the guest open.
    pub fn inputs(&self) -> anyhow::Result<Vec<Input>> {
        match &self.built {
            Some(built) => Ok(built.inputs.clone()),
            None => self.is_bare_metal().then(|| compile::hash(&self.path)).into_iter().collect(),
        }
    }
}

impl Job {
    /// Whether the program has to be compiled first.
    pub fn is_source(&self) -> bool {
        compile::is_source(self.command[0].as_ref())
    }

    /// Compiles the program, if it is a source file and that has not been done.
    pub fn build(&self) -> anyhow::Result<Option<Built>> {
        if self.built.is_some() {
            return Ok(self.built.clone());
        }
        let recipe = self.sources.recipe(self.command[0].as_ref())?;
        recipe.map(|recipe| recipe.build(self.chip.isas()?, output::relay)).transpose()
    }

    pub(super) fn executable(&self, built: Option<Built>) -> anyhow::Result<Executable> {
        let mut args = self.command.clone();
        let path = match &built {
            Some(built) => {
                args[0] = built.name().into();
                built.path.clone()
            }
            None => self.world.find_program(args[0].as_ref())?,
        };
        let name = || self.command[0].display().to_string();
        let bytes = read_regular(&path).with_context(name)?;
        let elf = Program::parse(&bytes).with_context(name)?;
        let symbol_files = self.symbols.iter().map(|choice| pwb_objects::symbol_files(choice, &bytes, &path));
        let symbol_files = symbol_files.collect::<Result<Vec<_>, _>>()?.concat();
        let executable = Executable { path, args, bytes, elf, symbol_files, built };
        self.note_dependencies(&executable);
        Ok(executable)
    }

    /// Tells a batch of the files that pwb itself has read.
    fn note_dependencies(&self, program: &Executable) {
        let Some(observations) = self.world.files.observations() else { return };
        self.symbols.iter().for_each(|choice| observations.note(Aspect::Listing, choice));
        let files = program.symbol_files.iter().chain(program.built.is_none().then_some(&program.path));
        files.for_each(|file| observations.note(Aspect::Content, file));
        // A chip's file may have been edited since the run was planned.
        let chip_file = self.chip.arch.iter().filter(|name| chip::find_core(name).is_err());
        chip_file.for_each(|file| observations.note(Aspect::Content, file.as_ref()));
    }
}

/// Reading a FIFO or a device might never end.
pub fn read_regular(path: &Path) -> anyhow::Result<Vec<u8>> {
    anyhow::ensure!(fs::metadata(path)?.is_file(), "not a regular file");
    Ok(fs::read(path)?)
}
