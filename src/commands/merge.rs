//! `pwb merge`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pwb_report::counted;
use pwb_store::Database;

use crate::output;

const EXAMPLES: &str = "\
Examples:
  pwb merge laptop.db                 Add another database's runs to pwb.db
  pwb merge --db all.db tasks/*.db    Gather the results of a batch's tasks";

/// Add the runs of other databases to this one, leaving out those that it has
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Merge {
    /// The databases to read
    #[arg(required = true, value_name = "FILE")]
    sources: Vec<PathBuf>,

    /// Do not say how many runs were added
    #[arg(long, short)]
    quiet: bool,
}

impl Merge {
    pub fn execute(self, path: &Path) -> anyhow::Result<ExitCode> {
        // One that is refused then leaves everything as it was. There may be too many to keep open.
        self.sources.iter().try_for_each(|source| Database::open(source).map(drop))?;
        let mut db = Database::create_or_open(path)?;
        let (mut added, mut present) = (0, 0);
        for source in &self.sources {
            let merged = db.merge(&Database::open(source)?)?;
            (added, present) = (added + merged.added, present + merged.present);
        }
        if !self.quiet {
            let rest = if present > 0 { format!(", which had the other {present}") } else { String::new() };
            output::warn(&format!("added {} to {}{rest}", counted(added, "run"), path.display()));
        }
        Ok(ExitCode::SUCCESS)
    }
}
