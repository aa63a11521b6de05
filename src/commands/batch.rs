//! `pwb batch`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;

use crate::batch::{self, Destination, Interrupted, Pool};
use crate::output::{self, FormatOption};

/// Slurm's own default allows no more in an array.
const USUAL_TASKS: usize = 1000;

const EXAMPLES: &str = "\
Examples:
  pwb batch sweep.toml                 Run what is missing or has changed, on every core
  pwb batch sweep.toml --dry-run       List the runs
  pwb batch sweep.toml --on slurm      Run them as a job array, and merge the results
  pwb batch sweep.toml --plan tasks    Write them to files, for any other way to run them:
  parallel pwb batch --task {} --db {.}.db ::: tasks/*.task; pwb merge tasks/*.db

An experiment's file:
  program = \"dotprod.c\"
  args = [\"{size}\"]
  [matrix]
  arch = [\"mips34k\", \"x86-64\"]
  size = [3000, 300000]
  \"dcache.size\" = [\"8K\", \"32K\"]";

/// Run an experiment: every combination of some programs, inputs and settings
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Batch {
    /// The experiment, in TOML
    #[arg(required_unless_present_any = ["task", "worker"])]
    file: Option<PathBuf>,

    /// How many runs to do at once [default: one for each core; on Slurm, no limit]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// List the runs, and do none
    #[arg(long, short = 'n')]
    dry_run: bool,

    #[command(flatten)]
    output: FormatOption,

    /// Print only what goes wrong
    #[arg(long, short)]
    quiet: bool,

    /// Where to do the runs
    #[arg(long, value_name = "WHERE", default_value = "local", ignore_case = true, help_heading = "Many machines")]
    on: Site,

    /// Compile, and write the runs that are missing to task files in this new folder
    #[arg(long, value_name = "DIR", conflicts_with = "on", help_heading = "Many machines")]
    plan: Option<PathBuf>,

    /// The most tasks to deal the runs out to, for --on slurm and --plan
    #[arg(long, value_name = "N", default_value_t = NonZeroUsize::new(USUAL_TASKS).expect("it is not zero"))]
    #[arg(help_heading = "Many machines")]
    tasks: NonZeroUsize,

    /// Do the runs of one file that --plan wrote
    #[arg(long, value_name = "FILE", help_heading = "Many machines")]
    #[arg(conflicts_with_all = ["file", "dry_run", "on", "plan", "tasks"])]
    task: Option<PathBuf>,

    /// Do the one run that a batch describes on standard input
    #[arg(long, hide = true)]
    worker: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Site {
    Local,
    Slurm,
}

impl Batch {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        if self.worker {
            return batch::work(db);
        }
        self.conduct(db).or_else(|error| {
            let interrupted = error.downcast::<Interrupted>()?;
            output::warn(&interrupted.to_string());
            Ok(ExitCode::from(128 + interrupted.0 as u8))
        })
    }

    fn conduct(self, db: &Path) -> anyhow::Result<ExitCode> {
        let (jobs, tasks) = (self.jobs.map(usize::from), self.tasks.get());
        let Some(file) = &self.file else {
            let task = self.task.expect("one of the two is required");
            return batch::run_task(&task, db, &Pool::new(jobs.unwrap_or(1), self.quiet)?);
        };
        let batch = batch::Batch::read(file, db)?;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let (destination, jobs_here) = match (self.plan, self.on) {
            (Some(path), _) => (Destination::Folder { path, tasks }, jobs),
            (None, Site::Local) => (Destination::Here, jobs),
            (None, Site::Slurm) => (Destination::Slurm { tasks, at_once: jobs }, jobs.map(|jobs| jobs.min(cores))),
        };
        let pool = Pool::new(jobs_here.unwrap_or(cores), self.quiet)?;
        if self.dry_run {
            return output::print(&batch.list(&pool)?.render(self.output.format, output::style()));
        }
        batch.run(&destination, &pool)
    }
}
