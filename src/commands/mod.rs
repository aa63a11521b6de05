//! The commands, one in each file.

mod list;
mod report;
mod sql;

use std::path::Path;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    List(list::List),
    Report(report::Report),
    Sql(sql::Sql),
}

impl Command {
    /// Does the command's job with the database at `db`.
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        match self {
            Self::List(command) => command.execute(db),
            Self::Report(command) => command.execute(db),
            Self::Sql(command) => command.execute(db),
        }
    }
}
