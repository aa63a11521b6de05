//! The `pwb` command.

mod annotation;
mod batch;
mod bundled;
mod callgrind_output;
mod chip;
mod commands;
mod compile;
mod control;
mod debug;
mod destination;
mod explore;
mod extras;
mod gdb;
mod html;
mod job;
mod labs;
mod memory;
mod output;
mod probes;
mod progress;
mod signals;

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// The status when pwb itself could not do the job. clap exits with 2 for a wrong command line.
const FAILURE: u8 = 125;
/// The status when a limit ended the run.
const LIMIT_REACHED: u8 = 124;
/// The status of a batch in which some run did not exit with 0.
const RUN_FAILED: u8 = 1;

const EXAMPLES: &str = "\
Examples:
  pwb run --arch mips34k ./workload.elf    Run a program and store its counts
  pwb report                               Show where the newest run spent its cycles
  pwb sql 'SELECT * FROM totals'           Query the stored runs";

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    /// The results database [default: $PWB_DB, else pwb.db]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    db: Option<PathBuf>,

    #[command(subcommand)]
    command: commands::Command,
}

/// The database of a command without `--db`.
fn implied_db() -> PathBuf {
    env::var_os("PWB_DB").filter(|path| !path.is_empty()).unwrap_or_else(|| "pwb.db".into()).into()
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    signals::survive_large_files();
    if io::stderr().is_terminal() {
        pwb_store::announce_waits(|| output::warn("waiting for another program to unlock the database"));
    }
    cli.command.execute(&cli.db.unwrap_or_else(implied_db)).unwrap_or_else(|error| {
        output::warn(&format!("{error:#}"));
        ExitCode::from(FAILURE)
    })
}
