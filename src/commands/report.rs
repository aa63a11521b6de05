//! `pwb report`.

use std::path::Path;
use std::process::ExitCode;

use pwb_report::{Options, View};

use super::selection::SelectionOptions;
use crate::output::{self, BarsOption, CutoffOptions, FormatOption};

const EXAMPLES: &str = "\
Examples:
  pwb report                         The costliest functions of the newest run
  pwb report 3 --graph               Callers and callees in run 3
  pwb report fib --tree              Calling contexts in the newest run named fib
  pwb report --counters              Why the cycles were spent: stalls, misses and their rates
  pwb report --sort dcache_misses    Where the data cache misses
  pwb report old.db:fib --all        Every function of a run in another database
  pwb report --format csv > fib.csv  Every event of every function";

/// Show where a run spent its cycles, or any other event
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// An id or a name, or other.db:RUN [default: the newest run]
    run: Option<String>,

    /// Show each function with its callers and callees
    #[arg(long, group = "view")]
    graph: bool,

    /// Show the tree of calling contexts
    #[arg(long, group = "view")]
    tree: bool,

    /// Show the cycles per instruction by cause, for the run and by function, and every other count
    #[arg(long, group = "view", conflicts_with = "bars")]
    counters: bool,

    /// Show what the counter monitor estimated and sampled, in a run made with --monitor
    #[arg(long, group = "view", conflicts_with = "bars")]
    monitor: bool,

    /// The event to show and sort by, in pwb's or Callgrind's spelling [default: cycles]
    #[arg(long, value_name = "EVENT")]
    sort: Option<String>,

    #[command(flatten)]
    cutoff: CutoffOptions,

    #[command(flatten)]
    bars: BarsOption,

    #[command(flatten)]
    selection: SelectionOptions,

    #[command(flatten)]
    output: FormatOption,
}

impl Report {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        let (db, run) = pwb_store::open_run(db, self.run.as_deref())?;
        let views = [
            (self.graph, View::Graph),
            (self.tree, View::Tree),
            (self.counters, View::Counters),
            (self.monitor, View::Monitor),
        ];
        let view = views.into_iter().find_map(|(is_chosen, view)| is_chosen.then_some(view)).unwrap_or_default();
        let (cutoff, bars) = (self.cutoff.cutoff(), self.bars.bars());
        let (selection, format) = (self.selection.selection(), self.output.format);
        let options = Options { view, sort: self.sort, selection, cutoff, bars, format, style: output::style() };
        let (text, warnings) = pwb_report::report(&db, run, &options)?;
        warnings.iter().for_each(|warning| output::warn(warning));
        output::print(&text)
    }
}
