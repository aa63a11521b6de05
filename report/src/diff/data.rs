//! A comparison as one table, for programs.

use std::iter::once;

use super::{Change, Findings, Measure};
use crate::{Cell, Cutoff, Table};

const FIGURES: [&str; 4] = ["base", "new", "change", "relative_change"];

/// A row for each event's total, which names no function, and then one for each function.
pub(super) fn table(findings: &Findings, cutoff: Cutoff) -> Table {
    let columns = ["function", "object", "file", "event"].into_iter().chain(FIGURES).map(String::from);
    let inclusive = FIGURES.map(|name| format!("inclusive_{name}"));
    let mut table = Table::new(columns.chain(inclusive).chain(["base_calls".into(), "new_calls".into()]));
    let event = |measure: &Measure| once(measure.name.as_str().into());
    for measure in findings.comparison.events() {
        let total = figures(findings.comparison.total(&measure));
        table.push([Cell::Null, Cell::Null, Cell::Null].into_iter().chain(event(&measure)).chain(total));
    }
    let Some(measure) = &findings.measure else { return table };
    for pair in findings.ranked(measure).into_iter().take(cutoff.limit(usize::MAX)) {
        let identity = [pair.name.as_str().into(), pair.object.as_str().into(), pair.file.as_deref().into()];
        let costs = [pair.own(measure), pair.inclusive(measure)].into_iter().flat_map(figures);
        let calls = [pair.calls().base.into(), pair.calls().new.into()];
        table.push(identity.into_iter().chain(event(measure)).chain(costs).chain(calls));
    }
    table
}

fn figures(change: Change) -> [Cell; 4] {
    [change.base.into(), change.new.into(), Cell::Integer(change.difference()), change.fraction().into()]
}

/// One line that names whatever was not the same in the two runs.
pub(super) fn differences(findings: &Findings) -> Vec<String> {
    let names: Vec<&str> = findings.comparison.differences.iter().map(|it| it.what.as_str()).collect();
    Vec::from_iter((!names.is_empty()).then(|| format!("The runs differ in {}.", names.join(", "))))
}
