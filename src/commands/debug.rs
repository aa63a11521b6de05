//! `pwb debug`.

use std::path::Path;
use std::process::ExitCode;

use super::run::store_failure;
use crate::debug::{self, Tracking};
use crate::job::Job;

fn after_help() -> String {
    let examples = "\
Examples:
  pwb debug tasks.elf                            Step through a program
  pwb debug --stdin data.txt sort.c < commands   Run a script, and give the guest its own input
  pwb debug --seed 7 --watch stats tasks.elf     Look into a schedule that goes wrong";
    format!("Commands:\n{}\n{examples}", pwb_debugger::help())
}

/// Step through a program, forwards and back, and store the states that it stops in
#[derive(clap::Args)]
#[command(after_help = after_help())]
pub struct Debug {
    /// Do not say where the run was stored
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    tracking: Tracking,

    #[command(flatten)]
    job: Job,
}

impl Debug {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        // The run waits while it is replayed, or while another takes over from it.
        crate::memory::expect_machines(4);
        debug::run(self.job.clone(), self.tracking, db, self.quiet)
            .inspect_err(|error| store_failure(&self.job, db, error))
    }
}
