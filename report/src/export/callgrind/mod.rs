//! Callgrind's format. A file has a header and one or more *sections*, each with the counts of a part or a thread.

mod entries;
mod section;

use std::collections::BTreeSet;
use std::io::{self, Write};

use pwb_counters::profile::Scope;
use pwb_store::{Database, Part, RunId, Selection};

use self::section::Section;
use super::source::Source;
use crate::subject::{SHARED_SITES, command_line};
use crate::{Error, printable};

/// Callgrind's names for the caches, and the prefixes of their settings.
const CACHES: [(&str, &str); 3] = [("I1", "icache"), ("D1", "dcache"), ("LL", "l2")];

/// How much a file says, and how briefly.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Counts are by instruction.
    pub instructions: bool,
    /// Counts are by line. They also are if they are not by instruction.
    pub lines: bool,
    /// A name is given once, and then stands as a number.
    pub compress_strings: bool,
    /// A position is given as its distance from the last.
    pub compress_positions: bool,
}

/// What all files of a run have in common.
struct Common {
    layout: Layout,
    /// For each function.
    names: Vec<String>,
    /// The `desc:` lines about the core and the run.
    about: Vec<String>,
}

impl Common {
    fn new(db: &Database, source: &Source, layout: Layout) -> Result<Self, Error> {
        let run = &source.subject.run;
        let mut about = vec![format!("Core: {}", run.arch)];
        for (name, cache) in CACHES {
            let setting = |key| db.param(run.id, &format!("{cache}.{key}"));
            if let (Some(size), Some(line), Some(ways)) = (setting("size")?, setting("line")?, setting("ways")?)
                && size != "0"
            {
                about.push(format!("{name} cache: {size} B, {line} B, {ways}-way associative"));
            }
        }
        about.extend(run.shares_sites.then(|| format!("Note: {SHARED_SITES}")));
        about.extend(source.truncation().map(|text| format!("Note: {text}")));
        let names = source.names(|function| function.line.map(|line| line.file));
        Ok(Self { layout: Layout { lines: layout.lines || !layout.instructions, ..layout }, names, about })
    }

    fn write(&self, source: &Source, pid: u32, sections: &[Section], out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "# callgrind format\nversion: 1\ncreator: pwb-{}", env!("CARGO_PKG_VERSION"))?;
        writeln!(out, "pid: {pid}\ncmd: {}", printable(&command_line(&source.subject.run)))?;
        sections.iter().try_for_each(|section| section.write(source, self, sections.len() == 1, out))
    }
}

fn first_pid(source: &Source) -> u32 {
    source.recording.scopes.first().map_or(0, |scope| scope.pid)
}

fn trigger(part: &Part) -> String {
    format!("Trigger: {}", part.label)
}

/// The selected parts and threads in one section, since `callgrind_annotate` reads no more.
pub struct Sum {
    common: Common,
    section: Section,
}

impl Sum {
    pub fn new(db: &Database, source: &Source, selection: &Selection, layout: Layout) -> Result<Self, Error> {
        let mut parts = db.parts(source.subject.run.id)?;
        parts.retain(|part| selection.parts.is_empty() || selection.parts.contains(&part.number));
        let list = |name: &str, numbers: &[u32]| {
            let numbers: Vec<String> = numbers.iter().map(u32::to_string).collect();
            (!numbers.is_empty()).then(|| format!("{name}: {}", numbers.join(", ")))
        };
        let (part, about_parts) = match &parts[..] {
            [only] => (only.number, Some(trigger(only))),
            _ => (1, list("Parts", &selection.parts)),
        };
        let about = about_parts.into_iter().chain(list("Threads", &selection.threads)).collect();
        let section = Section { part, thread: None, about, scope: source.recording.merged() };
        Ok(Self { common: Common::new(db, source, layout)?, section })
    }

    pub fn write(&self, source: &Source, out: &mut dyn Write) -> io::Result<()> {
        self.common.write(source, first_pid(source), std::slice::from_ref(&self.section), out)
    }
}

/// A run, divided into the files that Callgrind would have written.
pub struct Dumps {
    source: Source,
    common: Common,
    pid: u32,
    /// Each file.
    pub files: Vec<Dump>,
}

/// One file of [`Dumps`].
pub struct Dump {
    /// What follows the name that the user chose: `.PART` for all but the last part, then `-THREAD`.
    pub suffix: String,
    sections: Vec<Section>,
}

impl Dumps {
    /// With `separate_threads` each thread has sections of its own. With `combine` all sections share one file.
    pub fn new(
        db: &Database,
        run: RunId,
        layout: Layout,
        separate_threads: bool,
        combine: bool,
    ) -> Result<Self, Error> {
        let mut source = Source::load(db, run, &Selection::default(), &[], false)?;
        let (common, pid, parts) = (Common::new(db, &source, layout)?, first_pid(&source), db.parts(run)?);
        let threads = Vec::from_iter(BTreeSet::from_iter(source.recording.scopes.iter().map(|scope| scope.tid)));
        let mut scopes = std::mem::take(&mut source.recording.scopes).into_iter().peekable();
        let mut files = Vec::new();
        for part in &parts {
            let suffix = if part.number as usize == parts.len() { String::new() } else { format!(".{}", part.number) };
            let own = std::iter::from_fn(|| scopes.next_if(|scope| scope.part == part.number));
            let section =
                |thread, scope: Scope| Section { part: part.number, thread, about: vec![trigger(part)], scope };
            if separate_threads {
                files.extend(own.map(|scope| {
                    let number = threads.partition_point(|&tid| tid <= scope.tid);
                    Dump { suffix: format!("{suffix}-{number:02}"), sections: vec![section(Some(number), scope)] }
                }));
            } else {
                source.recording.scopes = own.collect();
                files.push(Dump { suffix, sections: vec![section(None, source.recording.merged())] });
            }
        }
        if combine {
            files =
                vec![Dump { suffix: String::new(), sections: files.into_iter().flat_map(|it| it.sections).collect() }];
        } else if separate_threads {
            // KCachegrind is given this empty file, and reads all whose names start with its name.
            files.push(Dump { suffix: String::new(), sections: Vec::new() });
        }
        Ok(Self { source, common, pid, files })
    }

    /// The paths of the program and of the source files that the run names.
    pub fn origins(&self) -> impl Iterator<Item = &str> {
        self.source.origins()
    }

    /// Writes one of its files.
    pub fn write(&self, file: &Dump, out: &mut dyn Write) -> io::Result<()> {
        if file.sections.is_empty() { Ok(()) } else { self.common.write(&self.source, self.pid, &file.sections, out) }
    }
}
