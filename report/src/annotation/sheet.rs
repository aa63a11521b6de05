//! The table of one listing: counts, then a line number or an address, then code.

use std::cmp::Reverse;

use pwb_counters::event::{self, CAUSE_PREFIX};

use crate::metric::Metric;
use crate::number::ratio;
use crate::subject::Subject;
use crate::{Cell, Format, Style, Table};

/// A row stands out if it has this share of the cost.
const HOT: f64 = 0.05;
/// A narrower terminal gets one cause of stalls in a row, and not two.
const WIDE: usize = 140;
/// The share of a row's cycles that a cause needs.
const NOTABLE_STALL: f64 = 0.1;

/// How a row is printed.
#[derive(Clone, Copy)]
pub enum Weight {
    Faint,
    Plain,
    Bold,
}

pub struct Sheet<'a> {
    subject: &'a Subject,
    /// The events that follow the one that ranks.
    columns: Vec<&'a Metric>,
    has_stalls: bool,
    style: Style,
    /// What the percentages are of.
    whole: u64,
    table: Table,
    weights: Vec<Weight>,
}

impl<'a> Sheet<'a> {
    /// `own` is the cost of all that the listing is a part of, and `headings` are those of the last two columns.
    pub fn new(subject: &'a Subject, columns: Vec<&'a Metric>, own: &[u64], headings: [&str; 2], style: Style) -> Self {
        let has_stalls = stalls(subject, own).next().is_some();
        let events = columns.iter().map(|metric| metric.name.as_str());
        let names = [&subject.metric.name, "%"].into_iter().chain(events).chain(has_stalls.then_some("stalls"));
        let table = Table::new(names.chain(headings));
        Self { subject, columns, has_stalls, style, whole: subject.metric.of(own), table, weights: vec![Weight::Plain] }
    }

    /// Adds a line or an instruction. Zeros are left blank, so that the counts stand out.
    pub fn counted(&mut self, counts: &[u64], place: Cell, code: String) {
        let unless_zero = |count: u64| Some(count).filter(|&count| count != 0);
        let cost = unless_zero(self.subject.metric.of(counts));
        let share = cost.and_then(|cost| ratio(cost, self.whole));
        let mut row = vec![cost.into(), share.map(Cell::Percent).into()];
        row.extend(self.columns.iter().map(|metric| unless_zero(metric.of(counts)).into()));
        row.extend(self.has_stalls.then(|| self.main_stalls(counts).into()));
        self.table.push(row.into_iter().chain([place, code.into()]));
        self.weights.push(if share.is_some_and(|share| share >= HOT) { Weight::Bold } else { Weight::Plain });
    }

    /// Adds a row that has no counts.
    pub fn uncounted(&mut self, place: Cell, text: String, weight: Weight) {
        let blanks = 2 + self.columns.len() + usize::from(self.has_stalls);
        self.table.push(vec![Cell::Null; blanks].into_iter().chain([place, text.into()]));
        self.weights.push(weight);
    }

    /// Adds a remark on the rows around it.
    pub fn remark(&mut self, text: String) {
        self.uncounted(Cell::Null, text, Weight::Faint);
    }

    fn main_stalls(&self, counts: &[u64]) -> String {
        let cycles = self.subject.count(event::CYCLES.name, counts).unwrap_or(0);
        let mut stalls: Vec<_> = stalls(self.subject, counts).collect();
        stalls.sort_by_key(|&(_, count)| Reverse(count));
        let shares = stalls.into_iter().filter_map(|(cause, count)| Some((cause, ratio(count, cycles)?)));
        let most = if self.style.width.is_some_and(|width| width < WIDE) { 1 } else { 2 };
        let shares = shares.take(most).filter(|&(_, share)| share >= NOTABLE_STALL);
        shares.map(|(cause, share)| format!("{cause} {:.0}%", 100.0 * share)).collect::<Vec<_>>().join(" ")
    }

    pub fn render(self) -> String {
        let style = self.style;
        let text = self.table.render(Format::Table, style);
        let lines = text.lines().zip(self.weights).map(|(line, weight)| match weight {
            Weight::Faint => style.faint(line),
            Weight::Plain => line.to_owned(),
            Weight::Bold => style.bold(line),
        });
        lines.map(|line| line + "\n").collect()
    }
}

/// The causes of the cycles in which no instruction was issued, with their counts.
fn stalls<'a>(subject: &'a Subject, counts: &[u64]) -> impl Iterator<Item = (&'a str, u64)> {
    let events = subject.totals.iter().zip(counts).filter(|&(it, &n)| n != 0 && it.event != event::CYCLES_ISSUE.name);
    events.filter_map(|(total, &count)| Some((total.event.strip_prefix(CAUSE_PREFIX)?, count)))
}
