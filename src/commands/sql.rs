//! `pwb sql`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use pwb_store::Database;

use crate::output::{self, FormatOption};

const EXAMPLES: &str = r#"Views:
  runs, run_params, totals, events, inputs, objects, profile, function_events, inlined_events,
  line_events, instruction_events, calls, call_events, call_sites, context_events, thread_events,
  tc_events, intervals, monitors, monitor_events, monitor_samples

Examples:
  pwb sql 'SELECT function, cycles FROM profile WHERE run_id = 1 ORDER BY cycles DESC LIMIT 5'
  pwb sql "SELECT run_id, dcache_miss_rate FROM profile WHERE function = 'main'"
  pwb sql 'PRAGMA table_info(profile)'
  pwb sql --format csv < query.sql > result.csv"#;

/// Query the stored runs with read-only SQL
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Sql {
    /// One or more statements [default: read from standard input]
    #[arg(value_parser = query_parser, allow_hyphen_values = true)]
    query: Option<String>,

    #[command(flatten)]
    output: FormatOption,
}

impl Sql {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        let query = match self.query {
            Some(query) => query,
            None => read_query()?,
        };
        let results = Database::query(db, &query)?;
        ensure!(!results.is_empty(), "there is no query to answer; try: pwb sql 'SELECT * FROM runs'");
        output::print(&pwb_report::query_results(results, self.output.format, output::style()))
    }
}

fn read_query() -> anyhow::Result<String> {
    if io::stdin().is_terminal() {
        output::warn("type a query, then Ctrl-D on an empty line");
    }
    io::read_to_string(io::stdin()).context("cannot read the query from standard input")
}

/// A query may start with a `--` comment, but one line that starts so is a mistyped option.
fn query_parser(word: &str) -> Result<String, &'static str> {
    if word.starts_with('-') && !word.contains('\n') { Err("there is no such option") } else { Ok(word.to_owned()) }
}
