//! The flat profile: one row a function, by self cost.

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
const RATES: [(&str, Rate); 2] = [("dcache miss", metric::DCACHE), ("branch miss", metric::BRANCH)];

/// The functions by self cost.
pub fn ranked(subject: &Subject) -> Vec<&FunctionCost> {
    subject.ranked(|function| (subject.own(function), subject.inclusive(function)))
}

pub fn page(subject: &Subject, cutoff: Cutoff, style: Style) -> Page {
    let is_wide = style.width.is_none_or(|width| width >= WIDE);
    let totals = &subject.totals;
    let instructions = Metric::find(totals, event::INSTRUCTIONS.name);
    let instructions = instructions.filter(|metric| is_wide && metric.name != subject.metric.name);
    let is_shown = |rate: &Rate| is_wide && rate.in_counts(totals, &subject.total_counts).is_some();
    let rates: Vec<_> = RATES.iter().filter(|(_, rate)| is_shown(rate)).collect();

    let mut headings = vec!["self", "%", "inclusive", "%", "calls"];
    headings.extend(instructions.iter().map(|metric| metric.name.as_str()));
    headings.extend(rates.iter().map(|(heading, _)| heading));
    let mut table = Table::new(headings.into_iter().chain(["function"]));

    let functions = ranked(subject);
    let (shown, hidden) = functions.split_at(subject.shown(cutoff, DEFAULT_FUNCTIONS));
    for function in shown {
        let (own, inclusive) = (subject.own(function), subject.inclusive(function));
        let mut row = vec![own.into(), subject.share(own), inclusive.into(), subject.share(inclusive)];
        row.push(function.calls.into());
        row.extend(instructions.iter().map(|metric| metric.of(&function.own).into()));
        row.extend(rates.iter().map(|(_, rate)| rate.in_counts(totals, &function.own).map(Cell::Percent).into()));
        row.push(subject.label(function.id).into());
        table.push(row);
    }

    let hidden_share = ratio(hidden.iter().map(|function| subject.own(function)).sum(), subject.total).unwrap_or(0.0);
    let left_out = (!hidden.is_empty())
        .then(|| format!("{} with {} of the total", counted(hidden.len(), "function"), percent(hidden_share)));
    Page { caption: "by function", tables: vec![table], left_out }
}

/// Every event of each function, self and inclusive.
pub fn data(subject: &Subject, limit: usize) -> Table {
    let fixed = ["function_id", "function", "object", "file", "calls"].map(String::from);
    let inclusive = subject.event_names().map(|name| format!("inclusive_{name}"));
    let mut table = Table::new(fixed.into_iter().chain(subject.event_names()).chain(inclusive));
    for function in ranked(subject).into_iter().take(limit) {
        let details = [function.file.as_deref().into(), function.calls.into()];
        let counts = function.own.iter().chain(&function.inclusive).map(|&count| count.into());
        table.push(subject.identity(function.id).into_iter().chain(details).chain(counts));
    }
    table
}
