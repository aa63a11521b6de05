//! `pwb explore`.

use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;

use crate::debug::Tracking;
use crate::explore::{self, Request};
use crate::job::Job;
use crate::output::FormatOption;

const AFTER_HELP: &str = "\
No schedule changes a file, shows its output or is stored. The exit status is 3 if one crashes, deadlocks or differs.
--seed N picks another set of schedules.

Examples:
  pwb explore tasks.elf                          Compare the output and exit status of 200 schedules
  pwb explore --watch stats.work tasks.c         Compare a variable at the end too
  pwb explore --schedules 2000 --stdin data ./a  Try harder, with the same input each time";

/// Run a threaded program under many schedules, and find the seeds of those that crash, deadlock or differ
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Explore {
    /// How many schedules to try
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    schedules: u64,

    /// How many to run at once [default: one for each of the host's processors]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Show no progress
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    format: FormatOption,

    #[command(flatten)]
    tracking: Tracking,

    #[command(flatten)]
    job: Job,
}

impl Explore {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        let Self { schedules, jobs, quiet, format, tracking, job } = self;
        let jobs = jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
        // Each machine reserves the guest's whole share.
        let jobs = if crate::memory::may_reserve(u64::MAX) { jobs } else { 1 };
        explore::run(job, Request { schedules: schedules as usize, jobs, quiet, format: format.format, tracking }, db)
    }
}
