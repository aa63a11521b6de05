//! `pwb report`: picks a view, and frames it for people.

use pwb_counters::pattern::short_name;
use pwb_store::{Database, RunId, Selection, Status};

use crate::flat::Order;
use crate::monitor::Monitor;
use crate::number::{counted, grouped, percent, ratio};
use crate::pipeline::Pipeline;
use crate::scopes::Scopes;
use crate::subject::{Subject, TRUNCATED, command_line, outcome};
use crate::threads::Shares;
use crate::tree::Tree;
use crate::{Bars, Cutoff, Error, Filter, Format, Style, Table, counters, flat, graph, inlined, miss_rates, printable};

/// What a report shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// One row a function.
    Flat(Order),
    /// One row a function, and one for each that was inlined into it.
    Inlined,
    /// Each function with its callers and callees.
    Graph,
    /// The calling contexts.
    Tree,
    /// Cycles by cause, and the other counts.
    Counters,
    /// The miss rates, as Callgrind sums them up.
    Summary,
    /// One row a part.
    Parts,
    /// One row a thread.
    Threads,
    /// The estimates and samples of the counter monitor.
    Monitor,
    /// The window of the pipeline, cycle by cycle.
    Pipeline,
}

impl Default for View {
    fn default() -> Self {
        Self::Flat(Order::Own)
    }
}

/// The choices of `pwb report`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What to show.
    pub view: View,
    /// The event to rank by.
    pub sort: Option<String>,
    /// The other events that the flat profile shows, in place of the usual ones.
    pub show: Vec<String>,
    /// The functions to show.
    pub filter: Filter,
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
    let subject =
        &Subject::selected(db, run, options.sort.as_deref(), &options.selection)?.filtered(&options.filter)?;
    let monitor = || Monitor::load(db, subject)?.ok_or(Error::NotMonitored(run));
    let shown_events = subject.metrics(&options.show)?;
    if format != Format::Table {
        let table = match view {
            View::Flat(order) => flat::data(subject, order, cutoff),
            View::Inlined => inlined::data(subject, cutoff),
            View::Graph => graph::data(subject, cutoff),
            View::Tree => Tree::load(db, subject)?.data(cutoff),
            View::Counters => counters::data(subject, cutoff),
            View::Summary => miss_rates::data(subject),
            View::Parts => Scopes::parts(db, subject)?.data(subject, cutoff),
            View::Threads => Scopes::threads(db, subject)?.data(subject, cutoff),
            View::Monitor => monitor()?.data(),
            View::Pipeline => Pipeline::load(db, subject)?.data(),
        };
        return Ok((table.render(format, style), warnings(subject)));
    }
    let page = match view {
        View::Flat(order) => flat::page(subject, order, &shown_events, cutoff, style),
        View::Inlined => inlined::page(subject, cutoff),
        View::Graph => graph::page(subject, cutoff, !options.filter.functions.is_empty()),
        View::Tree => Tree::load(db, subject)?.page(cutoff),
        View::Counters => Shares::load(db, subject)?.add_to(counters::page(subject, cutoff, style), subject, cutoff),
        View::Summary => miss_rates::page(subject),
        View::Parts => Scopes::parts(db, subject)?.page(subject, cutoff),
        View::Threads => Scopes::threads(db, subject)?.page(subject, cutoff),
        View::Pipeline => return Ok((Pipeline::load(db, subject)?.text(subject, style), Vec::new())),
        View::Monitor => {
            let heading = heading(subject, "as the counter monitor saw them", style);
            return Ok((format!("{heading}\n{}", monitor()?.text(cutoff, style)), Vec::new()));
        }
    };
    let charted = match view {
        View::Flat(Order::Own) | View::Inlined => "self",
        View::Parts | View::Threads => &subject.metric.name,
        _ => "inclusive",
    };
    let mut sections = vec![heading(subject, page.caption, style)];
    for table in page.tables {
        sections.push(table.with_bars(&options.bars, Some(charted), style)?.render(format, style));
    }
    sections.extend(page.left_out.map(|it| style.faint(&format!("Not shown: {it}. --all shows everything.")) + "\n"));
    Ok((sections.join("\n"), Vec::new()))
}

/// What the reader of a raw table must be told apart from it.
pub(crate) fn warnings(subject: &Subject) -> Vec<String> {
    let run = &subject.run;
    let is_cut_short = run.status != Status::Exited;
    let cut_short = is_cut_short.then(|| format!("Run {} {}, so its counts end there.", run.id, outcome(run)));
    cut_short.into_iter().chain(run.truncated.then(|| TRUNCATED.to_owned())).collect()
}

/// The lines that say which run, and what of it, the figures are from.
pub(crate) fn heading(subject: &Subject, caption: &str, style: Style) -> String {
    let run = &subject.run;
    let title = format!("Run {} ({}): {} on {} {}", run.id, run.name, command_line(run), run.arch, outcome(run));
    let mut lines = vec![style.bold(&printable(&title))];
    lines.extend(run.message.iter().flat_map(|message| message.lines()).map(|line| printable(line).into_owned()));
    lines.extend(run.truncated.then(|| TRUNCATED.to_owned()));

    let place = narrowing(&subject.selection);
    lines.push(format!("{} {}{place}, {caption}", grouped(subject.total), printable(&subject.metric.name)));
    if let Some(wanted) = &subject.wanted {
        let functions = match Vec::from_iter(wanted)[..] {
            [&only] => printable(&short_name(&subject.label(only).name)).into_owned(),
            _ => counted(wanted.len(), "chosen function"),
        };
        let own = subject.metric.of(&subject.total_counts);
        let share = percent(ratio(own, subject.total).unwrap_or(0.0));
        lines.push(format!("{} ({share}) in the code of {functions}", grouped(own)));
    }
    lines.join("\n") + "\n"
}

/// Words such as " in part 2", or none for a whole run.
pub fn narrowing(Selection { parts, threads }: &Selection) -> String {
    let narrowed = |noun: &str, numbers: &[u32]| {
        let list = numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
        (!numbers.is_empty()).then(|| format!(" in {noun}{} {list}", if numbers.len() == 1 { "" } else { "s" }))
    };
    narrowed("part", parts).into_iter().chain(narrowed("thread", threads)).collect()
}
