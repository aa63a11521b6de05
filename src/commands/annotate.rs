//! `pwb annotate`.

use std::path::Path;
use std::process::ExitCode;

use pwb_report::annotation::{self, Detail, Request};

use super::selection::{FocusOptions, SelectionOptions};
use crate::annotation::SourcePlaces;
use crate::output::{self, FormatOption};

const EXAMPLES: &str = "\
Examples:
  pwb annotate                                The hot spots of the three costliest functions
  pwb annotate --function Matrix::multiply    All of one function, as source and as disassembly
  pwb annotate -f sort --lines --sort D1mr    Which of its lines miss the data cache
  pwb annotate 3 --file sort.c                A source file, with the counts of run 3
  pwb annotate --source-map /build/app=.      Sources that were compiled somewhere else
  pwb annotate -f sort --format csv           Every event of every instruction";

/// Show counts beside source lines and disassembly
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Annotate {
    /// An id or a name, or other.db:RUN [default: the newest run]
    run: Option<String>,

    #[command(flatten)]
    focus: FocusOptions,

    /// Show this source file in place of functions: its name, or any end of its path
    #[arg(long, value_name = "PATH", conflicts_with_all = ["asm", "top", "threshold"])]
    file: Vec<String>,

    /// Show only the source lines
    #[arg(long, conflicts_with = "asm")]
    lines: bool,

    /// Show only the disassembly
    #[arg(long)]
    asm: bool,

    /// How many lines to show on each side of one that has counts
    #[arg(long, value_name = "N", default_value_t = 3)]
    context: u32,

    #[command(flatten)]
    selection: SelectionOptions,

    #[command(flatten)]
    output: FormatOption,

    #[command(flatten)]
    places: SourcePlaces,
}

impl Annotate {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        let (db, run) = pwb_store::open_run(db, self.run.as_deref())?;
        let request = Request {
            filter: self.focus.filter(),
            files: self.file,
            selection: self.selection.selection(),
            cutoff: self.focus.cutoff(),
            sort: self.focus.sort,
            show: self.focus.show,
            detail: match (self.lines, self.asm) {
                (true, _) => Detail::Lines,
                (_, true) => Detail::Instructions,
                _ => Detail::Both,
            },
            context: self.context,
            format: self.output.format,
            style: output::style(),
        };
        let (text, warnings) = annotation::annotate(&db, run, &request, &self.places.tools())?;
        warnings.iter().for_each(|warning| output::warn(warning));
        output::print(&text)
    }
}
