//! `pwb report`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pwb_report::{Options, Order, View};

use super::selection::{FocusOptions, SelectionOptions};
use crate::annotation::SourcePlaces;
use crate::html::{self, PageFile};
use crate::output::{self, BarsOption, FormatOption};

const EXAMPLES: &str = "\
Examples:
  pwb report                         The costliest functions of the newest run
  pwb report --html report.html      Every view and a flame graph, in one file for a browser
  pwb report 3 --graph               Callers and callees in run 3
  pwb report --function malloc       Who called malloc, and what it called
  pwb report --part 2 --object libc  The C library's functions, between the first two dumps
  pwb report --summary               The miss rates, as Callgrind prints them
  pwb report fib --tree              Calling contexts in the newest run named fib
  pwb report --counters              Why the cycles were spent: stalls, misses and their rates
  pwb report --pipeline              Cycle by cycle, after pwb run --pipeline FUNCTION
  pwb report --sort dcache_misses    Where the data cache misses
  pwb report old.db:fib --all        Every function of a run in another database
  pwb report --format csv > fib.csv  Every event of every function";

/// The options that need a view with a row for each function.
const BY_FUNCTION: [&str; 3] = ["function", "object", "show"];

/// Show where a run spent its cycles, or any other event
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("source_map", |it| it.requires("html")), mut_arg("source_dir", |it| it.requires("html")))]
pub struct Report {
    /// An id or a name, or other.db:RUN [default: the newest run]
    run: Option<String>,

    /// Rank the functions by their cost with all that they called
    #[arg(long, group = "view")]
    inclusive: bool,

    /// Give each inlined function a row of its own
    #[arg(long, group = "view", conflicts_with = "show")]
    inlined: bool,

    /// Show each function with its callers and callees [the default with --function]
    #[arg(long, group = "view", conflicts_with = "show")]
    graph: bool,

    /// Show the tree of calling contexts
    #[arg(long, group = "view", conflicts_with = "show")]
    tree: bool,

    /// Show the cycles per instruction by cause, for the run and by function, and every other count
    #[arg(long, group = "view", conflicts_with_all = ["bars", "show"])]
    counters: bool,

    /// Show the references, misses and miss rates as Callgrind sums them up
    #[arg(long, group = "view", conflicts_with_all = ["bars", "show", "top", "threshold"])]
    summary: bool,

    /// List the parts that dumps divided the run into
    #[arg(long, group = "view", conflicts_with_all = BY_FUNCTION)]
    parts: bool,

    /// List the threads
    #[arg(long, group = "view", conflicts_with_all = BY_FUNCTION)]
    threads: bool,

    /// Show what the counter monitor estimated and sampled, in a run made with --monitor
    #[arg(long, group = "view", conflicts_with_all = BY_FUNCTION)]
    #[arg(conflicts_with_all = ["bars", "part", "thread", "threshold"])]
    monitor: bool,

    /// Show which TC issued what in each cycle, and why the others waited, in a run made with --pipeline
    #[arg(long, group = "view", conflicts_with_all = BY_FUNCTION)]
    #[arg(conflicts_with_all = ["bars", "part", "thread", "threshold", "top", "sort"])]
    pipeline: bool,

    /// Write every view, with flame graphs and source, as one web page that works offline
    #[arg(long, value_name = "FILE", group = "view", conflicts_with_all = BY_FUNCTION)]
    #[arg(conflicts_with_all = ["bars", "format", "top", "threshold"])]
    html: Option<PathBuf>,

    /// With --html, chart the runs of this experiment in place of one run
    #[arg(long, value_name = "NAME", requires = "html", conflicts_with_all = ["run", "part", "thread"])]
    experiment: Option<String>,

    #[command(flatten)]
    focus: FocusOptions,

    #[command(flatten)]
    bars: BarsOption,

    #[command(flatten)]
    selection: SelectionOptions,

    #[command(flatten)]
    output: FormatOption,

    #[command(flatten)]
    places: SourcePlaces,
}

impl Report {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        if let Some(file) = &self.html {
            return self.write_page(db, file).map(|()| ExitCode::SUCCESS);
        }
        let (db, run) = pwb_store::open_run(db, self.run.as_deref())?;
        let views = [
            (self.inclusive, View::Flat(Order::Inclusive)),
            (self.inlined, View::Inlined),
            (self.graph, View::Graph),
            (self.tree, View::Tree),
            (self.counters, View::Counters),
            (self.summary, View::Summary),
            (self.parts, View::Parts),
            (self.threads, View::Threads),
            (self.monitor, View::Monitor),
            (self.pipeline, View::Pipeline),
        ];
        let filter = self.focus.filter();
        let is_about_calls = !filter.functions.is_empty() && self.focus.show.is_empty();
        let default = if is_about_calls { View::Graph } else { View::default() };
        let options = Options {
            view: views.into_iter().find_map(|(is_chosen, view)| is_chosen.then_some(view)).unwrap_or(default),
            cutoff: self.focus.cutoff(),
            sort: self.focus.sort,
            show: self.focus.show,
            filter,
            selection: self.selection.selection(),
            bars: self.bars.bars(),
            format: self.output.format,
            style: output::style(),
        };
        let (text, warnings) = pwb_report::report(&db, run, &options)?;
        warnings.iter().for_each(|warning| output::warn(warning));
        output::print(&text)
    }

    fn write_page(&self, default_db: &Path, file: &Path) -> anyhow::Result<()> {
        let options = html::options(self.focus.sort.clone(), self.focus.cutoff());
        if let Some(name) = &self.experiment {
            let db = pwb_store::Database::open(default_db)?;
            let file = PageFile::new(file, &[default_db])?;
            return file.write(&pwb_report::html::experiment(&db, &html::experiment(&db, name)?, &options)?);
        }
        let (db, run) = pwb_store::open_run(default_db, self.run.as_deref())?;
        let file = PageFile::new(file, &[default_db, db.path()])?;
        file.write(&pwb_report::html::run(&db, run, &self.selection.selection(), &self.places.tools(), &options)?)
    }
}
