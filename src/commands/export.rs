//! `pwb export`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use pwb_report::export::{self, Format, Options};

use super::selection::SelectionOptions;
use crate::callgrind_output::LayoutOptions;
use crate::destination::Destination;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  pwb export --format callgrind -o callgrind.out          Then: kcachegrind callgrind.out
  pwb export 3 --format gmon -o gmon.out                  Then: gprof -b PROGRAM gmon.out
  pwb export fib --format pprof -o fib.pb.gz              Then: go tool pprof -top fib.pb.gz
  pwb export --format folded --event dcache_misses        Stacks for a flame graph of misses
  pwb export --format trace -o trace.json                 Threads and TCs over time, for Perfetto
  pwb export --format callgrind --part 2 --event Ir -o p  One event of one part";

/// Write a run in the format of Callgrind, gprof, pprof, flame graphs or trace viewers
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// An id or a name, or other.db:RUN [default: the newest run]
    run: Option<String>,

    /// The file's format
    #[arg(long, ignore_case = true, value_parser = format_parser())]
    format: Format,

    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The events to write, in pwb's or Callgrind's spelling [default: all; for gmon and folded, cycles]
    #[arg(long, value_name = "EVENT,...", value_delimiter = ',')]
    event: Vec<String>,

    /// Do not say what the file leaves out
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    selection: SelectionOptions,

    #[command(flatten)]
    layout: LayoutOptions,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    let values = Format::ALL.map(|(_, name, readers)| PossibleValue::new(name).help(readers));
    PossibleValuesParser::new(values).map(|given| {
        Format::ALL.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(&given)).expect("clap knows the names").0
    })
}

impl Export {
    pub fn execute(self, default_db: &Path) -> anyhow::Result<ExitCode> {
        if let Some(conflict) = self.conflict() {
            clap::Error::raw(ErrorKind::ArgumentConflict, format!("{conflict}\n")).exit();
        }
        let (db, run) = pwb_store::open_run(default_db, self.run.as_deref())?;
        let (selection, layout) = (self.selection.selection(), self.layout.layout());
        let export =
            export::Export::new(&db, run, &Options { format: self.format, selection, events: self.event, layout })?;

        let mut protected = [default_db, db.path()].map(pwb_store::files_of).concat();
        protected.extend(export.origins().map(PathBuf::from));
        let destination = Destination::new(self.output.as_deref().unwrap_or("-".as_ref()), &protected)?;
        let would_garble = self.format.is_binary() && destination.is_terminal();
        anyhow::ensure!(!would_garble, "this format is binary, and the output is a terminal; name a file with -o");
        destination.fill(|out| export.write(out))?;
        export.notes.iter().filter(|_| !self.quiet).for_each(|note| output::warn(note));
        Ok(ExitCode::SUCCESS)
    }

    /// Why the other options do not suit the format.
    fn conflict(&self) -> Option<&'static str> {
        if self.event.len() > 1 && self.format.holds_one_event() {
            Some("this format holds one event, and --event names several")
        } else if self.layout.is_given() && self.format != Format::Callgrind {
            Some("the --dump and --compress options are for --format callgrind")
        } else if self.format == Format::Trace && !self.selection.selection().parts.is_empty() {
            Some("a trace covers all of a run's time, and takes no --part")
        } else {
            None
        }
    }
}
