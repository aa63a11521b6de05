//! Runs one guest from start to end, and describes the run for the database.

mod callgrind;
mod coverage;
mod idle_options;
mod loaded;
mod window;
mod world;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use pwb_arch_mips::{Board, Firmware, Monitor};
use pwb_counters::MODEL_VERSION;
use pwb_emu::arch::Core;
use pwb_emu::{Machine, Pacing, Watch};
use pwb_linux::{Aspect, Kernel};
use pwb_objects::Program;
use pwb_store::{NewRun, Param, Status};

use self::callgrind::Callgrind;
pub use self::callgrind::yes_or_no;
use self::loaded::System;
pub use self::loaded::{Loaded, describe_end, ends_alike};
use self::window::WindowOptions;
use self::world::World;
use crate::chip::{self, Chip, ChipOptions, key_and_value};
use crate::compile::{self, Built, SourceOptions};
use crate::probes::ProbeOptions;
use crate::{FAILURE, output};

/// What to run and how.
#[derive(clap::Args, Clone)]
pub struct Job {
    #[command(flatten)]
    pub chip: ChipOptions,

    /// A label to find the run by [default: the program's file name]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: Option<String>,

    /// A label to query by, stored in run_params
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    tag: Vec<(String, String)>,

    /// An unstripped copy or debug file of the program, or a folder of them for it and its libraries
    #[arg(long, value_name = "FILE|DIR")]
    symbols: Vec<PathBuf>,

    #[command(flatten)]
    pub sources: SourceOptions,

    /// What the sources compile to, if that has been done.
    #[arg(skip)]
    pub built: Option<Built>,

    #[command(flatten)]
    pub callgrind: Callgrind,

    /// Also estimate the counts as a profiler on the chip does, by rotating events through each TC's two counters
    #[arg(long, help_heading = "Monitor")]
    monitor: bool,

    /// The mean time in which the monitor counts one pair of events and takes one sample
    #[arg(long, value_name = "MICROSECONDS", requires = "monitor", help_heading = "Monitor")]
    #[arg(default_value_t = Monitor::DEFAULT_INTERVAL, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    monitor_interval: u64,

    #[command(flatten)]
    window: WindowOptions,

    /// End the run after this many instructions, keeping what was counted
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub max_instructions: Option<u64>,

    /// End the run after this much real time, keeping what was counted
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    pub timeout: Option<Duration>,

    #[command(flatten)]
    probes: ProbeOptions,

    #[command(flatten)]
    pub world: World,

    /// Whether the model gets a thread of its own; no count depends on it
    #[arg(long, hide = true)]
    pub model_thread: Option<bool>,

    /// The instructions in a chunk of the trace; no count depends on it
    #[arg(long, hide = true, value_parser = clap::value_parser!(u64).range(..=1 << 20))]
    trace_chunk: Option<u64>,

    /// Time a single thread context as several are; no total depends on it
    #[arg(long, hide = true)]
    always_interleave: bool,

    /// A MIPS or x86 program or a source file, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_names = ["PROGRAM", "ARGS"], num_args = 1..)]
    command: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, such as 30 or 0.5")
}

impl Job {
    /// The run as it is stored if it gets no further.
    pub fn describe(&self) -> NewRun {
        let mut words = self.command.iter().map(|word| word.to_string_lossy().into_owned());
        let program = words.next().unwrap_or_default();
        let file_name =
            || Path::new(&program).file_name().map_or(program.clone(), |name| name.to_string_lossy().into());
        let tags = self.tag.iter().map(|(key, value)| (key.clone(), Param::parse(value)));
        NewRun {
            name: self.name.clone().unwrap_or_else(file_name),
            args: words.collect(),
            arch: self.chip.arch.clone().unwrap_or_default(),
            program_hash: None,
            isa: None,
            status: Status::Failed,
            exit_code: FAILURE.into(),
            message: None,
            started: SystemTime::now(),
            wall_time: Duration::ZERO,
            model_version: MODEL_VERSION,
            probing: Default::default(),
            params: tags.collect(),
            inputs: Vec::new(),
            program,
        }
    }

    /// Checks everything and loads the program. It may not write to `protected`.
    pub fn load(
        &self,
        protected: Vec<PathBuf>,
        watch: Watch,
        mut notify: Box<dyn FnMut(&str)>,
    ) -> anyhow::Result<Loaded> {
        let built = self.build()?;
        let (started, mut run) = (Instant::now(), self.describe());
        let program = match &built {
            Some(built) => built.path.clone(),
            None => self.world.find_program(self.command[0].as_ref())?,
        };
        let (elf, bytes, symbol_files) = self.inspect(&program)?;
        if let Some(observations) = self.world.files.observations() {
            self.symbols.iter().for_each(|choice| observations.note(Aspect::Listing, choice));
            let files = symbol_files.iter().chain(built.is_none().then_some(&program));
            files.for_each(|file| observations.note(Aspect::Content, file));
            // A chip's file may have been edited since the run was planned.
            let chip_file = self.chip.arch.iter().filter(|name| chip::find_core(name).is_err());
            chip_file.for_each(|file| observations.note(Aspect::Content, file.as_ref()));
        }
        let (isa, is_bare_metal) = (elf.isa, Board::suits(&elf));
        let (mut chip, collection) = (self.chip.chip_for(&program, isa)?, self.callgrind.collection()?);
        anyhow::ensure!(
            !(self.monitor && coverage::is_partial(&collection)),
            "--monitor watches whole runs, so it cannot go with --toggle-collect, --collect-atstart=no or --zero-before"
        );
        self.callgrind.apply(&mut chip.settings, &mut notify)?;
        for (key, value) in self
            .parameters(&chip)
            .into_iter()
            .chain(coverage::parameters(&collection))
            .chain(built.iter().flat_map(Built::params))
        {
            let is_free = run.params.iter().all(|(tag, _)| *tag != key);
            anyhow::ensure!(is_free, "--tag {key} would hide the run's own {key}; choose another key");
            run.params.push((key, value));
        }

        let mut pacing = self.model_thread.map_or_else(Pacing::default, Pacing::new);
        pacing.always_interleave = self.always_interleave;
        pacing.chunk_instructions = self.trace_chunk.unwrap_or(pacing.chunk_instructions);
        let options = pwb_emu::Options {
            max_instructions: self.max_instructions,
            timeout: self.timeout,
            debug_roots: [symbol_files, vec![self.world.library_root(isa), "/".into()]].concat(),
            collection: collection.clone(),
            window: self.window.window(isa)?,
            pacing,
            watch,
        };
        let mut processor = chip.build(isa)?;
        if is_bare_metal {
            Board::adapt(&mut processor);
        }
        let mut machine = Machine::new(processor, options).context("cannot reserve memory for the guest")?;
        let monitor = self.monitor.then(|| self.attach_monitor(&mut machine, &chip)).transpose()?;
        let mut args = self.command.clone();
        if let Some(built) = &built {
            (args[0], run.inputs) = (built.name().into(), built.inputs.clone());
        }
        let alias = built.as_ref().map(|built| built.guest_path.clone());
        let system = if is_bare_metal {
            self.world.refuse_linux_options()?;
            if built.is_none() {
                run.inputs.push(compile::hash(&program)?);
            }
            let firmware = Firmware { stored_path: alias.unwrap_or_else(|| program.clone()), path: program, args };
            System::BareMetal(Board::start(&mut machine, &chip.core, &chip.settings, firmware, notify)?.into())
        } else {
            let options =
                pwb_linux::Options { program_alias: alias, protected, ..self.world.linux(program, args, &chip) };
            let mut kernel = Kernel::start(&mut machine, chip::abi(isa), options, notify)?;
            if self.world.strace {
                kernel.trace_calls();
            }
            System::Linux(kernel.into())
        };
        let (probes, hash) = (self.probes.attach(&mut machine, &bytes), blake3::hash(&bytes));
        let run = NewRun { arch: chip.name, isa: Some(isa), program_hash: Some(hash.to_string()), ..run };
        Ok(Loaded { machine, system, monitor, collection, probes, run, started, built })
    }

    fn attach_monitor(&self, machine: &mut Machine, chip: &Chip) -> anyhow::Result<Monitor> {
        let monitor =
            Monitor::attach(machine, chip.settings.number(Core::CLOCK), self.monitor_interval, self.world.seed);
        let advice = "mips34k and interaptiv have them";
        monitor.with_context(|| format!("--monitor needs hardware threads, and {} has none; {advice}", chip.name))
    }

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

    /// The program's headers and contents, and the files that `--symbols` offers.
    fn inspect(&self, program: &Path) -> anyhow::Result<(Program, Vec<u8>, Vec<PathBuf>)> {
        let name = || self.command[0].display().to_string();
        let bytes = read_regular(program).with_context(name)?;
        let elf = Program::parse(&bytes).with_context(name)?;
        let files = self.symbols.iter().map(|choice| pwb_objects::symbol_files(choice, &bytes, program));
        let files = files.collect::<Result<Vec<_>, _>>()?.concat();
        Ok((elf, bytes, files))
    }

    fn parameters(&self, chip: &Chip) -> Vec<(String, Param)> {
        let settings = chip.settings.iter().map(|setting| {
            let value = setting.number().map_or_else(|| setting.to_string(), |number| number.to_string());
            (setting.key, value)
        });
        let others = [("core", chip.core.name.to_owned()), ("seed", self.world.seed.to_string())];
        let cpus = self.world.cpus.map(|cpus| ("cpus", cpus.to_string()));
        settings.chain(others).chain(cpus).map(|(key, value)| (key.to_owned(), Param::parse(&value))).collect()
    }
}

/// Reading a FIFO or a device might never end.
pub fn read_regular(path: &Path) -> anyhow::Result<Vec<u8>> {
    anyhow::ensure!(fs::metadata(path)?.is_file(), "not a regular file");
    Ok(fs::read(path)?)
}
