//! `pwb list`.

use std::path::Path;
use std::process::ExitCode;

use pwb_store::Database;

use crate::output::{self, BarsOption, FormatOption};

const EXAMPLES: &str = "\
Examples:
  pwb list                    Every run in pwb.db
  pwb list --db other.db      Every run in another database
  pwb list --bars             With a bar for the cycles of each
  pwb list --format json      Every run, for a script";

/// List the stored runs, oldest first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct List {
    #[command(flatten)]
    bars: BarsOption,

    #[command(flatten)]
    output: FormatOption,
}

impl List {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        let runs = Database::open(db)?.runs()?;
        output::print(&pwb_report::list(&runs, &self.bars.bars(), self.output.format, output::style())?)
    }
}
