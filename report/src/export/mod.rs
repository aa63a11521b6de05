//! A stored run in the formats of other tools.

mod callgrind;
mod folded;
mod gmon;
mod pprof;
mod source;
mod trace;

use std::io::{self, Write};

use pwb_store::{Database, RunId, Selection};

pub use self::callgrind::{Dump, Dumps, Layout};
use self::gmon::Gmon;
use self::source::Source;
use self::trace::Trace;
use crate::Error;
use crate::subject::SHARED_SITES;

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For KCachegrind and `callgrind_annotate`.
    Callgrind,
    /// For gprof.
    Gmon,
    /// For pprof.
    Pprof,
    /// For flame graphs.
    Folded,
    /// Trace-event JSON.
    Trace,
}

impl Format {
    /// Each format with its name and its readers.
    pub const ALL: [(Self, &str, &str); 5] = [
        (Self::Callgrind, "callgrind", "For KCachegrind and callgrind_annotate"),
        (Self::Gmon, "gmon", "For gprof: one event, in the main executable"),
        (Self::Pprof, "pprof", "For go tool pprof"),
        (Self::Folded, "folded", "For flame graphs: one event by call stack"),
        (Self::Trace, "trace", "For Perfetto: threads, TCs and counters over time"),
    ];

    /// Whether it is no text.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Gmon | Self::Pprof)
    }

    /// Whether a file has room for only one event.
    pub fn holds_one_event(self) -> bool {
        matches!(self, Self::Gmon | Self::Folded)
    }
}

/// What to export.
pub struct Options {
    /// The file's format.
    pub format: Format,
    /// The parts and threads to add up. A trace has all parts.
    pub selection: Selection,
    /// The events to keep, or none for all. A format that holds one takes the first, or by default cycles.
    pub events: Vec<String>,
    /// The details of Callgrind's format.
    pub layout: Layout,
}

/// A run that has been read, and needs only to be written.
pub struct Export {
    source: Source,
    content: Content,
    /// What the file leaves out, or its reader will get wrong.
    pub notes: Vec<String>,
}

enum Content {
    Callgrind(Box<callgrind::Sum>),
    Gmon(Gmon),
    Pprof,
    Folded,
    Trace(Trace),
}

impl Export {
    /// Reads all that the file will hold.
    pub fn new(db: &Database, run: RunId, options: &Options) -> Result<Self, Error> {
        let Options { format, selection, events, layout } = options;
        let source = Source::load(db, run, selection, events, format.holds_one_event())?;
        let mut notes = Vec::from_iter(source.truncation().filter(|_| !matches!(format, Format::Gmon | Format::Trace)));
        let content = match format {
            Format::Callgrind => {
                notes.extend(source.subject.run.shares_sites.then(|| SHARED_SITES.into()));
                Content::Callgrind(callgrind::Sum::new(db, &source, selection, *layout)?.into())
            }
            Format::Gmon => Content::Gmon(Gmon::new(db, &source, &mut notes)?),
            Format::Pprof => Content::Pprof,
            Format::Folded => Content::Folded,
            Format::Trace => Content::Trace(Trace::new(db, &source, selection, &mut notes)?),
        };
        Ok(Self { source, content, notes })
    }

    /// The paths of the program and of the source files that the run names.
    pub fn origins(&self) -> impl Iterator<Item = &str> {
        self.source.origins()
    }

    /// Writes the file.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match &self.content {
            Content::Callgrind(sum) => sum.write(&self.source, out),
            Content::Gmon(gmon) => gmon.write(out),
            Content::Pprof => pprof::write(&self.source, out),
            Content::Folded => folded::write(&self.source, out),
            Content::Trace(trace) => trace.write(&self.source, out),
        }
    }
}
