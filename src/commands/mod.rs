//! The commands, one in each file.

mod annotate;
mod batch;
mod completions;
mod control;
mod cores;
mod cost;
mod debug;
mod diff;
mod events;
mod explore;
mod export;
mod extras;
mod kept;
mod lab;
mod list;
mod merge;
mod probes;
mod report;
mod run;
mod selection;
mod sql;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(Box<run::Run>),
    List(list::List),
    Report(report::Report),
    Annotate(annotate::Annotate),
    Diff(diff::Diff),
    Cost(cost::Cost),
    Probes(probes::Probes),
    Sql(sql::Sql),
    Export(export::Export),
    Batch(batch::Batch),
    Output(kept::Kept),
    Merge(merge::Merge),
    Control(control::Control),
    Debug(Box<debug::Debug>),
    Explore(Box<explore::Explore>),
    Cores(cores::Cores),
    Events(events::Events),
    Lab(lab::Labs),
    Completions(completions::Completions),
    Extras(extras::Extras),
}

impl Command {
    /// Does the command's job with the database at `db`.
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(command) => command.execute(db),
            Self::List(command) => command.execute(db),
            Self::Report(command) => command.execute(db),
            Self::Annotate(command) => command.execute(db),
            Self::Diff(command) => command.execute(db),
            Self::Cost(command) => command.execute(db),
            Self::Probes(command) => command.execute(),
            Self::Sql(command) => command.execute(db),
            Self::Export(command) => command.execute(db),
            Self::Batch(command) => command.execute(db),
            Self::Output(command) => command.execute(db),
            Self::Merge(command) => command.execute(db),
            Self::Control(command) => command.execute(),
            Self::Debug(command) => command.execute(db),
            Self::Explore(command) => command.execute(db),
            Self::Cores(command) => command.execute(),
            Self::Events(command) => command.execute(),
            Self::Lab(command) => command.execute(),
            Self::Completions(command) => command.execute(),
            Self::Extras(command) => command.execute(),
        }
    }
}
