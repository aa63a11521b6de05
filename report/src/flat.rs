//! The flat profile: one row a function.

use std::cmp::Reverse;

use pwb_counters::event;
use pwb_store::FunctionCost;

use crate::metric::{self, Metric, Rate};
use crate::number::{counted, percent, ratio};
use crate::report::Page;
use crate::subject::Subject;
use crate::{Cell, Cutoff, Style, Table};

const DEFAULT_FUNCTIONS: usize = 25;
/// A narrower terminal gets only the main columns, to leave room for names.
const WIDE: usize = 120;
pub const RATES: [(&str, Rate); 2] = [("dcache miss", metric::DCACHE), ("branch miss", metric::BRANCH)];

/// The cost that the flat profile ranks by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// That of a function's own instructions.
    Own,
    /// That of all that ran while it was on the stack.
    Inclusive,
}

/// The functions by self cost.
pub fn ranked(subject: &Subject) -> Vec<&FunctionCost> {
    subject.ranked(|function| (subject.own(function), subject.inclusive(function)))
}

/// The functions in order, and how many of them to show.
pub fn choose(subject: &Subject, order: Order, cutoff: Cutoff, default: Option<usize>) -> (Vec<&FunctionCost>, usize) {
    let (functions, cost): (_, fn(&Subject, &FunctionCost) -> u64) = match order {
        Order::Own => (ranked(subject), Subject::own),
        Order::Inclusive => {
            (subject.ranked(|it| (subject.inclusive(it), Reverse(subject.own(it)))), Subject::inclusive)
        }
    };
    let default = default.map_or(usize::MAX, |most| subject.screenful(&functions, most));
    let shown = cutoff.count(functions.iter().map(|it| cost(subject, it)), subject.least(cutoff), default);
    (functions, shown)
}

/// Such as "3 functions with 1.50% of the total", unless there are none.
pub fn describe_hidden(subject: &Subject, hidden: &[&FunctionCost]) -> Option<String> {
    let share = ratio(hidden.iter().map(|function| subject.own(function)).sum(), subject.total).unwrap_or(0.0);
    (!hidden.is_empty()).then(|| format!("{} with {} of the total", counted(hidden.len(), "function"), percent(share)))
}

/// `events` take the place of the instructions and the miss rates.
pub fn page(subject: &Subject, order: Order, events: &[Metric], cutoff: Cutoff, style: Style) -> Page {
    let is_wide = events.is_empty() && style.width.is_none_or(|width| width >= WIDE);
    let totals = &subject.totals;
    let instructions = Metric::find(totals, event::INSTRUCTIONS.name);
    let instructions = instructions.filter(|metric| is_wide && metric.name != subject.metric.name);
    let events: Vec<_> = events.iter().chain(&instructions).collect();
    let is_shown = |rate: &Rate| is_wide && rate.in_counts(totals, &subject.total_counts).is_some();
    let rates: Vec<_> = RATES.iter().filter(|(_, rate)| is_shown(rate)).collect();

    let mut headings = vec!["self", "%", "inclusive", "%", "calls"];
    headings.extend(events.iter().map(|metric| metric.name.as_str()));
    headings.extend(rates.iter().map(|(heading, _)| heading));
    let mut table = Table::new(headings.into_iter().chain(["function"]));

    let (functions, shown) = choose(subject, order, cutoff, Some(DEFAULT_FUNCTIONS));
    let (shown, hidden) = functions.split_at(shown);
    for function in shown {
        let (own, inclusive) = (subject.own(function), subject.inclusive(function));
        let mut row = vec![own.into(), subject.share(own), inclusive.into(), subject.share(inclusive)];
        row.push(function.calls.into());
        let counts = if order == Order::Own { &function.own } else { &function.inclusive };
        row.extend(events.iter().map(|metric| metric.of(counts).into()));
        row.extend(rates.iter().map(|(_, rate)| rate.in_counts(totals, counts).map(Cell::Percent).into()));
        row.push(subject.label(function.id).into());
        table.push(row);
    }

    let caption = if order == Order::Own { "by function" } else { "by function with all that it called" };
    Page { caption, tables: vec![table], left_out: describe_hidden(subject, hidden) }
}

/// Every event of each function, self and inclusive.
pub fn data(subject: &Subject, order: Order, cutoff: Cutoff) -> Table {
    let fixed = ["function_id", "function", "object", "file", "calls"].map(String::from);
    let inclusive = subject.event_names().map(|name| format!("inclusive_{name}"));
    let mut table = Table::new(fixed.into_iter().chain(subject.event_names()).chain(inclusive));
    let (functions, shown) = choose(subject, order, cutoff, None);
    for function in &functions[..shown] {
        let details = [function.file.as_deref().into(), function.calls.into()];
        let counts = function.own.iter().chain(&function.inclusive).map(|&count| count.into());
        table.push(subject.identity(function.id).into_iter().chain(details).chain(counts));
    }
    table
}
