//! Runs one guest from start to end, and describes the run for the database.

mod callgrind;
mod coverage;
mod executable;
mod idle_options;
mod load;
mod loaded;
mod window;
mod world;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pwb_arch_mips::Monitor;
use pwb_counters::MODEL_VERSION;
use pwb_store::{NewRun, Param, Status};

use self::callgrind::Callgrind;
pub use self::callgrind::yes_or_no;
pub use self::executable::read_regular;
pub use self::loaded::{Loaded, describe_end, ends_alike};
use self::window::WindowOptions;
use self::world::World;
use crate::FAILURE;
use crate::chip::{ChipOptions, key_and_value};
use crate::compile::{Built, SourceOptions};
use crate::probes::ProbeOptions;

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
}
