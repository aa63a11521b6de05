//! A window of the pipeline, cycle by cycle: a column for each TC, and beside them the instruction that had the cycle.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use pwb_counters::event::CAUSE_PREFIX;
use pwb_counters::pipeline::{Diagram, HELD, ISSUE, Listing, READY, Span};
use pwb_store::{Database, Total};

use crate::number::{counted, grouped, ratio};
use crate::report::heading;
use crate::subject::Subject;
use crate::{Cell, Error, Format, Label, Style, Table};

/// What a state of a span means, in a sentence. `totals` are those of the run.
pub fn meaning<'a>(state: &str, totals: &'a [Total]) -> &'a str {
    match state {
        READY => "It could have issued, but the policy chose another TC.",
        HELD => "It could have issued, but another TC's instruction held up the whole core.",
        _ => totals.iter().find(|it| it.event.strip_prefix(CAUSE_PREFIX) == Some(state)).map_or("", |it| &it.meaning),
    }
}

/// The window of a run that has one.
pub(crate) struct Pipeline(Diagram);

impl Pipeline {
    pub fn load(db: &Database, subject: &Subject) -> Result<Self, Error> {
        let diagram = db.pipeline(subject.run.id)?;
        if diagram.spans.is_empty() { Err(Error::NoWindow(subject.run.id)) } else { Ok(Self(diagram)) }
    }

    fn listing(&self, span: &Span) -> &Listing {
        &self.0.code[&span.instruction]
    }

    /// A row for each span.
    pub fn data(&self) -> Table {
        #[rustfmt::skip]
        let mut table = Table::new([
            "start_cycle", "cycles", "tc", "pid", "tid", "sequence", "state", "charged", "address", "instruction",
            "misses", "function", "file", "line",
        ]);
        for span in &self.0.spans {
            let Listing { function, address, text, line, .. } = self.listing(span);
            let (file, line) = line.clone().unzip();
            let mut row: Vec<Cell> = vec![span.start.into(), span.cycles.into()];
            row.extend([span.tc, span.pid, span.tid, span.sequence].map(Cell::from));
            row.extend([Cell::from(&*span.state), u32::from(span.is_charged).into(), (*address).into()]);
            row.extend([text.as_str().into(), Some(&*span.misses).filter(|it| !it.is_empty()).into()]);
            table.push(row.into_iter().chain([function.as_str().into(), file.into(), line.into()]));
        }
        table
    }

    pub fn text(&self, subject: &Subject, style: Style) -> String {
        let spans = &self.0.spans;
        let cycles: u64 = spans.iter().filter(|span| span.is_charged).map(|span| span.cycles).sum();
        let issued = BTreeSet::from_iter(spans.iter().filter(|span| span.state == ISSUE).map(|span| span.sequence));
        let last = spans.iter().map(Span::end).max().unwrap_or(1) - 1;
        let (first, last, instructions) =
            (grouped(spans[0].start), grouped(last), counted(issued.len(), "instruction"));
        let caption =
            format!("with a window of {} from cycle {first} to {last}, which issued {instructions}", grouped(cycles));
        let tables = [self.diagram(), self.states(subject, cycles)].map(|table| table.render(Format::Table, style));
        let key = "An instruction in brackets did not issue: the cycles are charged to it, as its TC's column says.";
        [&heading(subject, &caption, style), &tables[0], &tables[1], &(style.faint(key) + "\n")]
            .map(String::as_str)
            .join("\n")
    }

    /// A row for each stretch in which nothing changes, and one more for each further instruction that issues in it.
    fn diagram(&self) -> Table {
        let spans = &self.0.spans;
        let tcs = BTreeSet::from_iter(spans.iter().map(|span| span.tc));
        let headings = ["cycle", "for"].map(String::from).into_iter().chain(tcs.iter().map(|tc| format!("TC {tc}")));
        let mut table = Table::new(headings.chain(["address", "instruction", "function"].map(String::from)));
        let edges = Vec::from_iter(BTreeSet::from_iter(spans.iter().flat_map(|span| [span.start, span.end()])));
        let (mut coming, mut present) = (spans.iter().peekable(), Vec::<&Span>::new());
        for (&start, &end) in edges.iter().zip(&edges[1..]) {
            present.retain(|span| span.end() > start);
            present.extend(std::iter::from_fn(|| coming.next_if(|span| span.start == start)));
            let time = [start.into(), Some(end - start).filter(|&cycles| cycles > 1).into()];
            if present.is_empty() {
                table.push(time.clone().into_iter().chain(tcs.iter().map(|_| "idle".into())));
            }
            for (nth, shown) in present.iter().filter(|span| span.is_charged || span.state == ISSUE).enumerate() {
                let state = |&tc: &u32| {
                    let other = present.iter().find(|span| span.tc == tc);
                    Cell::from(if tc == shown.tc { Some(shown) } else { other }.map(|span| &*span.state))
                };
                let time = if nth == 0 { time.clone() } else { [Cell::Null, Cell::Null] };
                table.push(time.into_iter().chain(tcs.iter().map(state)).chain(self.instruction(shown)));
            }
        }
        table
    }

    fn instruction(&self, span: &Span) -> [Cell; 3] {
        let Listing { function, address, text, .. } = self.listing(span);
        let text = if span.state == ISSUE { text.clone() } else { format!("[{text}]") };
        let label = Label { name: function.clone(), note: span.misses.clone(), ..Label::default() };
        [Cell::Figure(format!("{address:x}")), text.into(), label.into()]
    }

    /// The cycles by state. With several TCs, also the waits that cost nothing, since they overlapped something else.
    fn states(&self, subject: &Subject, cycles: u64) -> Table {
        let mut states: BTreeMap<&str, [u64; 2]> = BTreeMap::new();
        for span in self.0.spans.iter().filter(|span| span.is_charged || span.state != ISSUE) {
            states.entry(&span.state).or_default()[usize::from(!span.is_charged)] += span.cycles;
        }
        let mut states = Vec::from_iter(states);
        states.sort_by_key(|&(_, cycles)| Reverse(cycles));
        let overlaps = states.iter().any(|(_, [_, hidden])| *hidden > 0);
        let headings = ["state", "cycles", "%"].into_iter().chain(overlaps.then_some("overlapped"));
        let mut table = Table::new(headings.chain(["meaning"]));
        for (state, [charged, hidden]) in states {
            let row = [state.into(), charged.into(), ratio(charged, cycles).map(Cell::Percent).into()].into_iter();
            table.push(row.chain(overlaps.then(|| hidden.into())).chain([meaning(state, &subject.totals).into()]));
        }
        table
    }
}
