//! `pwb sql`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use pwb_store::Database;

use crate::output::{self, BarsOption, FormatOption};

const EXAMPLES: &str = r#"Examples:
  pwb sql --schema
  pwb sql 'SELECT function, cycles FROM profile WHERE run_id = 1 ORDER BY cycles DESC LIMIT 5'
  pwb sql "SELECT run_id, dcache_miss_rate FROM profile WHERE function = 'main'"
  pwb sql --bars "SELECT run_id, count FROM totals WHERE event = 'cycles'"
  pwb sql --format csv < query.sql > result.csv"#;

/// Query the stored runs with read-only SQL
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Sql {
    /// One or more statements [default: read from standard input]
    #[arg(value_parser = query_parser, allow_hyphen_values = true)]
    query: Option<String>,

    /// Explain every view and its columns, or one view
    #[arg(long, value_name = "VIEW", conflicts_with_all = ["query", "bars"])]
    schema: Option<Option<String>>,

    #[command(flatten)]
    bars: BarsOption,

    #[command(flatten)]
    output: FormatOption,
}

impl Sql {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        let (format, style) = (self.output.format, output::style());
        if let Some(view) = self.schema {
            return output::print(&pwb_report::schema(&Database::views(db)?, view.as_deref(), format, style)?);
        }
        let query = match self.query {
            Some(query) => query,
            None => read_query()?,
        };
        let results = Database::query(db, &query)?;
        ensure!(
            !results.is_empty(),
            "there is no query to answer; try pwb sql 'SELECT * FROM runs', or pwb sql --schema"
        );
        output::print(&pwb_report::query_results(results, &self.bars.bars(), format, style)?)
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
