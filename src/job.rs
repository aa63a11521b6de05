//! Runs one guest from start to end, and describes the run for the database.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs};

use anyhow::Context;
use pwb_arch_mips::{Board, Firmware, Monitor};
use pwb_counters::MODEL_VERSION;
use pwb_counters::profile::Profile;
use pwb_emu::arch::Core;
use pwb_emu::{Halt, MEMORY_LIMIT, Machine, Pacing, Watch};
use pwb_linux::{End, Kernel, Outcome};
use pwb_objects::Program;
use pwb_store::{Input, NewRun, Param, Status};

use crate::chip::{self, Chip, ChipOptions, key_and_value};
use crate::compile::{self, Built, SourceOptions};
use crate::progress::Progress;
use crate::{FAILURE, LIMIT_REACHED, output};

/// What to run and how.
#[derive(clap::Args, Clone)]
pub struct Job {
    #[command(flatten)]
    chip: ChipOptions,

    /// A label to find the run by [default: the program's file name]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: Option<String>,

    /// A label to query by, stored in run_params
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    tag: Vec<(String, String)>,

    /// Print each of the guest's system calls on standard error
    #[arg(long)]
    strace: bool,

    /// An unstripped copy or debug file of the program, or a folder of them for it and its libraries
    #[arg(long, value_name = "FILE|DIR")]
    symbols: Vec<PathBuf>,

    #[command(flatten)]
    sources: SourceOptions,

    /// Also estimate the counts as a profiler on the chip does, by rotating events through each TC's two counters
    #[arg(long, help_heading = "Monitor")]
    monitor: bool,

    /// The mean time in which the monitor counts one pair of events and takes one sample
    #[arg(long, value_name = "MICROSECONDS", requires = "monitor", help_heading = "Monitor")]
    #[arg(default_value_t = Monitor::DEFAULT_INTERVAL, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    monitor_interval: u64,

    /// End the run after this many instructions, keeping what was counted
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_instructions: Option<u64>,

    /// End the run after this much real time, keeping what was counted
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    timeout: Option<Duration>,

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
    seed: u64,

    /// How many processors the guest is told it has; the core stays the same [default: its hardware threads]
    #[arg(long, value_name = "N", help_heading = "The guest's world")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=64))]
    cpus: Option<u32>,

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

    /// Whether the model gets a thread of its own; no count depends on it
    #[arg(long, hide = true)]
    model_thread: Option<bool>,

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

/// A guest that is loaded and has not run yet.
pub struct Loaded {
    machine: Machine,
    system: System,
    monitor: Option<Monitor>,
    run: NewRun,
    started: Instant,
    _built: Option<Built>,
}

/// What drives the machine.
enum System {
    Linux(Box<Kernel>),
    BareMetal(Box<Board>),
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
            isa: None,
            status: Status::Failed,
            exit_code: FAILURE.into(),
            message: None,
            started: SystemTime::now(),
            wall_time: Duration::ZERO,
            model_version: MODEL_VERSION,
            params: tags.collect(),
            inputs: Vec::new(),
            program,
        }
    }

    /// Checks everything and loads the program. It may not write to `protected`.
    pub fn load(&self, protected: Vec<PathBuf>, watch: Watch, notify: Box<dyn FnMut(&str)>) -> anyhow::Result<Loaded> {
        let built = self.build()?;
        let (started, mut run) = (Instant::now(), self.describe());
        let program = built.as_ref().map_or_else(|| self.find_program(), |built| Ok(built.path.clone()))?;
        let (elf, symbol_files) = self.inspect(&program)?;
        let (isa, is_bare_metal) = (elf.isa, Board::suits(&elf));
        let chip = self.chip.chip_for(&program, isa)?;
        for (key, value) in self.parameters(&chip).into_iter().chain(built.iter().flat_map(Built::params)) {
            let is_free = run.params.iter().all(|(tag, _)| *tag != key);
            anyhow::ensure!(is_free, "--tag {key} would hide the run's own {key}; choose another key");
            run.params.push((key, value));
        }

        let sysroot = self.root.clone().or(self.sysroot.clone()).unwrap_or_else(|| pwb_linux::default_sysroot(isa));
        let mut pacing = self.model_thread.map_or_else(Pacing::default, Pacing::new);
        pacing.always_interleave = self.always_interleave;
        pacing.chunk_instructions = self.trace_chunk.unwrap_or(pacing.chunk_instructions);
        let options = pwb_emu::Options {
            max_instructions: self.max_instructions,
            timeout: self.timeout,
            debug_roots: [symbol_files, vec![sysroot, "/".into()]].concat(),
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
            self.refuse_linux_options()?;
            if built.is_none() {
                run.inputs.push(compile::hash(&program)?);
            }
            let firmware = Firmware { stored_path: alias.unwrap_or_else(|| program.clone()), path: program, args };
            System::BareMetal(Board::start(&mut machine, &chip.core, &chip.settings, firmware, notify)?.into())
        } else {
            let options = pwb_linux::Options {
                program,
                program_alias: alias,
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
                protected,
            };
            let mut kernel = Kernel::start(&mut machine, chip::abi(isa), options, notify)?;
            if self.strace {
                kernel.trace_calls();
            }
            System::Linux(kernel.into())
        };
        let run = NewRun { arch: chip.name, isa: Some(isa), ..run };
        Ok(Loaded { machine, system, monitor, run, started, _built: built })
    }

    fn attach_monitor(&self, machine: &mut Machine, chip: &Chip) -> anyhow::Result<Monitor> {
        let monitor = Monitor::attach(machine, chip.settings.number(Core::CLOCK), self.monitor_interval, self.seed);
        let advice = "mips34k and interaptiv have them";
        monitor.with_context(|| format!("--monitor needs hardware threads, and {} has none; {advice}", chip.name))
    }

    /// Whether the program has to be compiled first.
    pub fn is_source(&self) -> bool {
        compile::is_source(self.command[0].as_ref())
    }

    fn build(&self) -> anyhow::Result<Option<Built>> {
        let recipe = self.sources.recipe(self.command[0].as_ref())?;
        recipe.map(|recipe| recipe.build(self.chip.isas()?, output::relay)).transpose()
    }

    /// The program's headers, and the files that `--symbols` offers.
    fn inspect(&self, program: &Path) -> anyhow::Result<(Program, Vec<PathBuf>)> {
        let name = || self.command[0].display().to_string();
        let bytes = read_regular(program).with_context(name)?;
        let elf = Program::parse(&bytes).with_context(name)?;
        let files = self.symbols.iter().map(|choice| pwb_objects::symbol_files(choice, &bytes, program));
        Ok((elf, files.collect::<Result<Vec<_>, _>>()?.concat()))
    }

    fn refuse_linux_options(&self) -> anyhow::Result<()> {
        let options = [
            ("--root", self.root.is_some()),
            ("--env", !self.env.is_empty()),
            ("--inherit-env", self.inherit_env),
            ("--cpus", self.cpus.is_some()),
            ("--allow-write", !self.allow_write.is_empty()),
            ("--strace", self.strace),
        ];
        match options.into_iter().find(|(_, is_given)| *is_given) {
            Some((option, _)) => anyhow::bail!("{option} is for Linux programs, and this one is for bare metal"),
            None => Ok(()),
        }
    }

    /// A bare name is a file in the working folder, or else a command on the PATH.
    fn find_program(&self) -> anyhow::Result<PathBuf> {
        let name = PathBuf::from(&self.command[0]);
        if let Some(root) = &self.root {
            return Ok(pwb_linux::find_in_root(root, &name)?);
        }
        let is_command = !name.is_file() && name.parent() == Some(Path::new(""));
        let folders = env::var_os("PATH").filter(|_| is_command).unwrap_or_default();
        let mut candidates = env::split_paths(&folders).map(|folder| folder.join(&name));
        Ok(candidates.find(|path| path.is_file()).unwrap_or_else(|| name.clone()))
    }

    fn parameters(&self, chip: &Chip) -> Vec<(String, Param)> {
        let settings = chip.settings.iter().map(|setting| {
            let value = setting.number().map_or_else(|| setting.to_string(), |number| number.to_string());
            (setting.key, value)
        });
        let others = [("core", chip.core.name.to_owned()), ("seed", self.seed.to_string())];
        let cpus = self.cpus.map(|cpus| ("cpus", cpus.to_string()));
        settings.chain(others).chain(cpus).map(|(key, value)| (key.to_owned(), Param::parse(&value))).collect()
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

/// Reading a FIFO or a device might never end.
pub fn read_regular(path: &Path) -> anyhow::Result<Vec<u8>> {
    anyhow::ensure!(fs::metadata(path)?.is_file(), "not a regular file");
    Ok(fs::read(path)?)
}

impl Loaded {
    /// Has the progress line make way whenever the guest uses the terminal.
    pub fn share_terminal(&mut self, progress: Progress) {
        let make_way = Box::new(move |ends_line| progress.make_way(ends_line));
        match &mut self.system {
            System::Linux(kernel) => kernel.share_terminal(make_way),
            System::BareMetal(board) => board.share_terminal(make_way),
        }
    }

    /// Runs the guest to its end, whatever that is.
    pub fn run(mut self) -> (NewRun, Profile) {
        let outcome = match self.system {
            System::Linux(kernel) => kernel.run(&mut self.machine),
            System::BareMetal(board) => Outcome { end: board.run(&mut self.machine), inputs: Vec::new() },
        };
        let instructions = self.machine.instructions();
        let profile = match self.monitor {
            Some(monitor) => monitor.finish(self.machine),
            None => self.machine.finish(),
        };
        let (status, exit_code, message) = match outcome.end {
            End::Exited(code) => (Status::Exited, code.into(), None),
            End::Signaled { signal, message } => (Status::Signaled, 128 + signal, Some(message)),
            End::Halted { halt, backtrace } => {
                let (status, exit_code, reason) = explain(halt, instructions);
                (status, exit_code, Some(format!("{reason}\n{backtrace}")))
            }
        };
        let inputs = outcome.inputs.into_iter().map(|(path, hash)| Input { path, hash });
        let inputs = inputs.chain(self.run.inputs).collect();
        (NewRun { status, exit_code, message, inputs, wall_time: self.started.elapsed(), ..self.run }, profile)
    }
}

fn explain(halt: Halt, instructions: u64) -> (Status, i32, String) {
    let limit = |what: String| (Status::Limit, LIMIT_REACHED.into(), format!("{what} ended the run"));
    match halt {
        Halt::InstructionLimit => limit(format!("--max-instructions, at {instructions},")),
        Halt::Timeout => limit("--timeout".into()),
        Halt::OutOfMemory => limit(format!("the limit of {} GiB of guest memory", MEMORY_LIMIT >> 30)),
        Halt::Interrupted(signal) => {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            (Status::Interrupted, 128 + signal, format!("interrupted by {name}"))
        }
        Halt::Unsupported(instruction) => {
            (Status::Failed, FAILURE.into(), format!("the emulator cannot run the instruction `{instruction}`"))
        }
    }
}
