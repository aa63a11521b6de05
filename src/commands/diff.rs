//! `pwb diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pwb_report::diff::{Limit, Options};

use crate::html::{self, PageFile};
use crate::output::{self, BarsOption, CutoffOptions, FormatOption};

/// The status when a limit was exceeded, or could not be checked.
const GATE_FAILED: u8 = 3;

const EXAMPLES: &str = "\
Examples:
  pwb diff before after                              What changed, in total and by function
  pwb diff 1 2 --sort dcache_misses --bars           Where the cache misses moved, as a chart
  pwb diff before after --html diff.html             Also a page with a differential flame graph
  pwb diff base.db:bench bench --limit parse:Ir=2%   Fail if parse runs over 2% more instructions
  pwb diff 1 2 --limit cycles=5000                   Fail if the run takes over 5,000 more cycles
  pwb diff 1 2 --limit 'on_packet:cycles<=90000'     Fail if a function is over its budget
  pwb diff 1 2 --limit cycles=1% --format markdown   The same as a comment for a pull request

A limit that is exceeded or cannot be checked, as after a crash, makes the exit status 3.";

/// Compare two runs, and fail if the new one exceeds a limit
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The run to compare against: an id or a name, or other.db:RUN
    base: String,

    /// The run to judge
    new: String,

    /// How far a function's inclusive count, or else the total, may rise: by 2%, by 5000, or with <= up to 5000
    #[arg(long = "limit", value_name = "[FUNCTION:]EVENT=RISE")]
    limits: Vec<Limit>,

    /// The event to compare functions by [default: that of the first limit, else cycles]
    #[arg(long, value_name = "EVENT")]
    sort: Option<String>,

    /// Also write the comparison, with a differential flame graph, as one web page that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    cutoff: CutoffOptions,

    #[command(flatten)]
    bars: BarsOption,

    #[command(flatten)]
    output: FormatOption,
}

impl Diff {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        let (base_db, base) = pwb_store::open_run(db, Some(&self.base))?;
        let (new_db, new) = pwb_store::open_run(db, Some(&self.new))?;
        let page = self.html.map(|file| PageFile::new(&file, &[db, base_db.path(), new_db.path()])).transpose()?;
        let options = Options {
            limits: self.limits,
            sort: self.sort,
            cutoff: self.cutoff.cutoff(),
            bars: self.bars.bars(),
            format: self.output.format,
            style: output::style(),
        };
        let answer = pwb_report::diff::diff((&base_db, base), (&new_db, new), &options)?;
        // A page that is not in a file may be on standard output.
        if page.as_ref().is_none_or(PageFile::is_file) {
            output::print(&answer.text).map(drop)?
        } else {
            output::inform(&answer.text)
        }
        answer.warnings.iter().for_each(|warning| output::warn(warning));
        if let Some(page) = page {
            match pwb_report::html::comparison(
                [(&base_db, base), (&new_db, new)],
                answer.verdict.as_ref(),
                &html::options(answer.event, options.cutoff),
            ) {
                // A run with no counts has no page, but the gate's verdict on it stands.
                Err(error) if answer.has_failed => output::warn(&format!("no page was written: {error}")),
                text => page.write(&text?)?,
            }
        }
        Ok(if answer.has_failed { GATE_FAILED.into() } else { ExitCode::SUCCESS })
    }
}
