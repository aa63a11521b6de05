//! `pwb annotate`: chooses what to annotate, and frames it.

use std::collections::BTreeSet;

use pwb_counters::FileId;
use pwb_counters::pattern::{Pattern, glob};
use pwb_counters::profile::Code;
use pwb_store::{Database, RunId, Selection};

use super::listing::Listing;
use super::{Annotator, Tools, data};
use crate::report::{heading, warnings};
use crate::subject::{Subject, file_name};
use crate::{Cutoff, Error, Filter, Format, Order, Style, flat};

/// How many functions are shown when none is named.
const HOTTEST: usize = 3;
/// How many are shown of those that a pattern matches.
const MOST_MATCHES: usize = 10;

const SHARED_SITES: &str =
    "The run had so many contexts that calls of one function from several lines may share their cost by number.\n";

/// Which of a function's two listings to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Both for people, and the instructions for programs.
    #[default]
    Both,
    /// The source lines.
    Lines,
    /// The disassembly.
    Instructions,
}

/// The choices of `pwb annotate`.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The functions to annotate; the costliest if there are no patterns and no `files`.
    pub filter: Filter,
    /// Source files to annotate instead, by any end of their paths.
    pub files: Vec<String>,
    /// The parts and threads to count.
    pub selection: Selection,
    /// The event to show first and to rank by.
    pub sort: Option<String>,
    /// The other events to show, in place of the usual ones.
    pub show: Vec<String>,
    /// Which listings.
    pub detail: Detail,
    /// How many functions.
    pub cutoff: Cutoff,
    /// How many lines to show on each side of one that has counts.
    pub context: u32,
    /// How to print it.
    pub format: Format,
    /// What the screen can show.
    pub style: Style,
}

impl Request {
    pub(super) fn is_named(&self) -> bool {
        !self.filter.functions.is_empty() || !self.files.is_empty()
    }
}

/// The text of an annotation, and any warnings that its format has no place for.
pub fn annotate(db: &Database, run: RunId, request: &Request, tools: &Tools) -> Result<(String, Vec<String>), Error> {
    let subject = Subject::selected(db, run, request.sort.as_deref(), &request.selection)?.filtered(&request.filter)?;
    let mut listing = Listing::new(&subject, request)?;
    let most = if request.is_named() { MOST_MATCHES } else { HOTTEST };
    let cutoff = if request.files.is_empty() { request.cutoff } else { Cutoff::All };
    let (functions, mut shown) = flat::choose(&subject, Order::Own, cutoff, None);
    if cutoff == Cutoff::Default && request.format == Format::Table {
        shown = functions.iter().take(most).filter(|it| request.is_named() || subject.own(it) != 0).count();
    }
    let (functions, hidden) = functions.split_at(shown);
    let ids: Vec<_> = functions.iter().map(|function| function.id).collect();
    let recording = db.recording_of(run, &request.selection, &ids)?;
    let files = find_files(run, &recording.code, &request.files)?;
    let mut annotator = Annotator::new(&recording, subject.run.isa, tools);

    if request.format != Format::Table {
        let (table, cautions) = match request.detail {
            _ if !files.is_empty() => data::lines(&subject, files.iter().map(|&id| (None, annotator.file(id)))),
            Detail::Lines => {
                let files = |&id| annotator.function(id).files.into_iter().map(move |file| (Some(id), file));
                data::lines(&subject, ids.iter().flat_map(files))
            }
            _ => (data::instructions(&subject, &recording.code, &ids, &mut annotator), Vec::new()),
        };
        return Ok((table.render(request.format, request.style), [warnings(&subject), cautions].concat()));
    }

    let mut sections = vec![heading(&subject, "by line and instruction", request.style)];
    if subject.run.shares_sites {
        sections[0] += SHARED_SITES;
    }
    if files.is_empty() {
        for function in functions {
            let annotated = annotator.function(function.id);
            sections.extend(listing.function(function, &annotated, &recording.code, &mut annotator));
        }
    }
    sections.extend(files.into_iter().map(|id| listing.whole_file(&annotator.file(id))));
    let left_out: Vec<_> = flat::describe_hidden(&subject, hidden).into_iter().chain(listing.left_out()).collect();
    if !left_out.is_empty() {
        let advice = if request.is_named() { "" } else { "--function NAME shows a whole function, and " };
        let text = format!("Not shown: {}. {advice}--all shows everything.", left_out.join(", and "));
        sections.push(request.style.faint(&text) + "\n");
    }
    Ok((sections.join("\n"), Vec::new()))
}

/// The source files whose paths end in any of `wanted`, which may have wildcards.
fn find_files(run: RunId, code: &Code, wanted: &[String]) -> Result<BTreeSet<FileId>, Error> {
    let mut found = BTreeSet::new();
    for name in wanted {
        let end = name.trim_start_matches("./").trim_start_matches("../");
        let is_meant = |path: &str| path == end || glob(end, path) || glob(&format!("*/{end}"), path);
        let files: Vec<_> = (0..code.files.len()).filter(|&id| is_meant(&code.files[id])).map(FileId::new).collect();
        if files.is_empty() {
            let near = Pattern::new(file_name(end)).advice(code.files.iter().map(|path| file_name(path)), []);
            let advice = near.unwrap_or_else(|| "only code that was compiled with -g has source files".into());
            return Err(Error::NoMatch { run, noun: "source file", name: name.clone(), advice });
        }
        found.extend(files);
    }
    Ok(found)
}
