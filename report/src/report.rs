//! `pwb report`: picks a view, and frames it for people.

use pwb_store::{Database, RunId, Selection};

use crate::monitor::Monitor;
use crate::number::grouped;
use crate::subject::{Subject, TRUNCATED, command_line, outcome};
use crate::threads::Shares;
use crate::{Bars, Error, Format, Style, Table, counters, flat, graph, printable, tree};

/// What a report shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    /// One row a function.
    #[default]
    Flat,
    /// Each function with its callers and callees.
    Graph,
    /// The calling contexts.
    Tree,
    /// Cycles by cause, and the other counts.
    Counters,
    /// The estimates and samples of the counter monitor.
    Monitor,
}

/// How much of a view to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cutoff {
    /// A screenful for people, and everything for programs.
    #[default]
    Default,
    /// This many of the costliest entries.
    Top(usize),
    /// Everything.
    All,
}

impl Cutoff {
    /// The most entries to show, given a view's default.
    pub(crate) fn limit(self, default: usize) -> usize {
        match self {
            Self::Default => default,
            Self::Top(count) => count,
            Self::All => usize::MAX,
        }
    }
}

/// The choices of `pwb report`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What to show.
    pub view: View,
    /// The event to rank by.
    pub sort: Option<String>,
    /// The parts and threads to count.
    pub selection: Selection,
    /// How much to show.
    pub cutoff: Cutoff,
    /// Whether to draw a chart.
    pub bars: Bars,
    /// How to print it.
    pub format: Format,
    /// What the screen can show.
    pub style: Style,
}

/// A view laid out for people.
pub struct Page {
    /// What the figures are, following "... 1,000 cycles, ".
    pub caption: &'static str,
    pub tables: Vec<Table>,
    /// What the cut-off hid, following "Not shown: ".
    pub left_out: Option<String>,
}

/// The text of a report, and any warnings that its format has no place for.
pub fn report(db: &Database, run: RunId, options: &Options) -> Result<(String, Vec<String>), Error> {
    let Options { view, cutoff, format, style, .. } = *options;
    let subject = Subject::selected(db, run, options.sort.as_deref(), &options.selection)?;
    let monitor = || Monitor::load(db, &subject)?.ok_or(Error::NotMonitored(run));
    if format == Format::Table {
        let page = match view {
            View::Flat => flat::page(&subject, cutoff, style),
            View::Graph => graph::page(&subject, &subject.calls, cutoff),
            View::Tree => tree::Tree::load(db, &subject)?.page(cutoff),
            View::Counters => {
                Shares::load(db, &subject)?.add_to(counters::page(&subject, cutoff, style), &subject, cutoff)
            }
            View::Monitor => {
                let page = Page { caption: "as the counter monitor saw them", tables: Vec::new(), left_out: None };
                return Ok((frame(&subject, &page, style) + &monitor()?.text(cutoff, style), Vec::new()));
            }
        };
        let main = if view == View::Flat { "self" } else { "inclusive" };
        let tables = page.tables.into_iter().map(|table| table.with_bars(&options.bars, Some(main), style));
        let page = Page { tables: tables.collect::<Result<_, _>>()?, ..page };
        return Ok((frame(&subject, &page, style), Vec::new()));
    }
    let limit = cutoff.limit(usize::MAX);
    let table = match view {
        View::Flat => flat::data(&subject, limit),
        View::Graph => graph::data(&subject, &subject.calls, limit),
        View::Tree => tree::Tree::load(db, &subject)?.data(limit),
        View::Counters => counters::data(&subject, limit),
        View::Monitor => monitor()?.data(),
    };
    let is_cut_short = subject.run.status != pwb_store::Status::Exited;
    let warnings = [
        is_cut_short.then(|| format!("Run {run} {}, so its counts end there.", outcome(&subject.run))),
        subject.run.truncated.then(|| TRUNCATED.to_owned()),
    ];
    Ok((table.render(format, style), warnings.into_iter().flatten().collect()))
}

fn frame(subject: &Subject, page: &Page, style: Style) -> String {
    let run = &subject.run;
    let title = format!("Run {} ({}): {} on {} {}", run.id, run.name, command_line(run), run.arch, outcome(run));
    let mut lines = vec![style.bold(&printable(&title))];
    lines.extend(run.message.iter().flat_map(|message| message.lines()).map(|line| printable(line).into_owned()));
    lines.extend(run.truncated.then(|| TRUNCATED.to_owned()));
    lines.push(format!("{} {}, {}", grouped(subject.total), printable(&subject.metric.name), page.caption));
    let tables: Vec<_> = page.tables.iter().map(|table| table.render(Format::Table, style)).collect();
    let mut text = format!("{}\n\n{}", lines.join("\n"), tables.join("\n"));
    if let Some(left_out) = &page.left_out {
        text += &format!("\n{}\n", style.faint(&format!("Not shown: {left_out}. --all shows everything.")));
    }
    text
}
