//! Checks a job, and makes the machine and the system that run it.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, ensure};
use pwb_arch_mips::{Board, Firmware, Monitor};
use pwb_counters::regions::Collection;
use pwb_emu::arch::Core;
use pwb_emu::{Machine, Pacing, Watch};
use pwb_linux::Kernel;
use pwb_store::{NewRun, Param};

use super::executable::Executable;
use super::loaded::System;
use super::{Job, Loaded, coverage};
use crate::chip::{self, Chip};
use crate::compile::Built;
use crate::memory;

/// The chunks of the trace that pass between two threads reserve far more memory than they use.
const ROOM_FOR_MODEL_THREAD: u64 = 4 << 30;

type Notify = Box<dyn FnMut(&str)>;

impl Job {
    /// Checks everything and loads the program. It may not write to `protected`.
    pub fn load(&self, protected: Vec<PathBuf>, watch: Watch, mut notify: Notify) -> anyhow::Result<Loaded> {
        let built = self.build()?;
        let (started, mut run) = (Instant::now(), self.describe());
        let program = self.executable(built)?;
        let isa = program.elf.isa;
        let (mut chip, collection) = (self.chip.chip_for(&program.path, isa)?, self.callgrind.collection()?);
        ensure!(
            !(self.monitor && coverage::is_partial(&collection)),
            "--monitor watches whole runs, so it cannot go with --toggle-collect, --collect-atstart=no or --zero-before"
        );
        self.callgrind.apply(&mut chip.settings, &mut notify)?;
        let of_build = program.built.iter().flat_map(Built::params);
        for (key, value) in self.parameters(&chip).chain(coverage::parameters(&collection)).chain(of_build) {
            let is_free = run.params.iter().all(|(tag, _)| *tag != key);
            ensure!(is_free, "--tag {key} would hide the run's own {key}; choose another key");
            run.params.push((key, value));
        }

        let mut machine = self.machine(&program, &chip, collection.clone(), watch)?;
        let monitor = self.monitor.then(|| self.attach_monitor(&mut machine, &chip)).transpose()?;
        let system = match program.is_bare_metal() {
            true => self.start_board(&mut machine, &program, &chip, notify)?,
            false => self.start_kernel(&mut machine, &program, &chip, protected, notify)?,
        };
        let probes = self.probes.attach(&mut machine, &program.bytes);
        let (inputs, program_hash) = (program.inputs()?, Some(blake3::hash(&program.bytes).to_string()));
        let run = NewRun { arch: chip.name, isa: Some(isa), program_hash, inputs, ..run };
        Ok(Loaded { machine, system, monitor, collection, probes, run, started, built: program.built })
    }

    fn parameters(&self, chip: &Chip) -> impl Iterator<Item = (String, Param)> {
        let settings = chip.settings.iter().map(|setting| {
            let value = setting.number().map_or_else(|| setting.to_string(), |number| number.to_string());
            (setting.key, value)
        });
        let others = [("core", chip.core.name.to_owned()), ("seed", self.world.seed.to_string())];
        let cpus = self.world.cpus.map(|cpus| ("cpus", cpus.to_string()));
        settings.chain(others).chain(cpus).map(|(key, value)| (key.to_owned(), Param::parse(&value)))
    }

    fn machine(
        &self,
        program: &Executable,
        chip: &Chip,
        collection: Collection,
        watch: Watch,
    ) -> anyhow::Result<Machine> {
        let isa = program.elf.isa;
        let model_thread = self.model_thread.or((!memory::may_reserve(ROOM_FOR_MODEL_THREAD)).then_some(false));
        let mut pacing = model_thread.map_or_else(Pacing::default, Pacing::new);
        pacing.always_interleave = self.always_interleave;
        pacing.chunk_instructions = self.trace_chunk.unwrap_or(pacing.chunk_instructions);
        let options = pwb_emu::Options {
            max_instructions: self.max_instructions,
            timeout: self.timeout,
            budget: memory::budget()?,
            debug_roots: [&program.symbol_files[..], &[self.world.library_root(isa), "/".into()]].concat(),
            collection,
            window: self.window.window(isa)?,
            pacing,
            watch,
        };
        let mut processor = chip.build(isa)?;
        if program.is_bare_metal() {
            Board::adapt(&mut processor);
        }
        Machine::new(processor, options).context("cannot reserve memory for the guest")
    }

    fn attach_monitor(&self, machine: &mut Machine, chip: &Chip) -> anyhow::Result<Monitor> {
        let monitor =
            Monitor::attach(machine, chip.settings.number(Core::CLOCK), self.monitor_interval, self.world.seed);
        let advice = "mips34k and interaptiv have them";
        monitor.with_context(|| format!("--monitor needs hardware threads, and {} has none; {advice}", chip.name))
    }

    fn start_board(
        &self,
        machine: &mut Machine,
        program: &Executable,
        chip: &Chip,
        notify: Notify,
    ) -> anyhow::Result<System> {
        self.world.refuse_linux_options()?;
        let (path, args) = (program.path.clone(), program.args.clone());
        let firmware = Firmware { stored_path: program.alias().unwrap_or_else(|| path.clone()), path, args };
        Ok(System::BareMetal(Board::start(machine, &chip.core, &chip.settings, firmware, notify)?.into()))
    }

    fn start_kernel(
        &self,
        machine: &mut Machine,
        program: &Executable,
        chip: &Chip,
        protected: Vec<PathBuf>,
        notify: Notify,
    ) -> anyhow::Result<System> {
        let options = self.world.linux(program.path.clone(), program.args.clone(), chip);
        let options = pwb_linux::Options { program_alias: program.alias(), protected, ..options };
        let mut kernel = Kernel::start(machine, chip::abi(program.elf.isa), options, notify)?;
        if self.world.strace {
            kernel.trace_calls();
        }
        Ok(System::Linux(kernel.into()))
    }
}
