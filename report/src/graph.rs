//! The call graph in gprof's manner: a block for each function, with its callers above it and its callees below.

use std::cmp::Reverse;
use std::collections::HashMap;

use pwb_counters::FunctionId;
use pwb_store::CallCost;

use crate::number::counted;
use crate::report::Page;
use crate::subject::Subject;
use crate::{Cell, Cutoff, Label, Order, Table, flat};

const DEFAULT_FUNCTIONS: usize = 15;
/// The most callers, and the most callees, in a block.
const DEFAULT_NEIGHBOURS: usize = 8;

/// The callers or the callees of a block.
struct Side {
    lead: &'static str,
    noun: &'static str,
    /// The function whose block an edge is in.
    near: fn(&CallCost) -> FunctionId,
    /// The function that its line names.
    far: fn(&CallCost) -> FunctionId,
}

const CALLERS: Side = Side { lead: "  from ", noun: "more caller", near: |call| call.callee, far: |call| call.caller };
const CALLEES: Side = Side { lead: "  to ", noun: "more callee", near: |call| call.caller, far: |call| call.callee };

/// The calls from and to the wanted functions.
fn ranked(subject: &Subject) -> Vec<&CallCost> {
    let is_wanted = |call: &&CallCost| subject.is_wanted(call.caller) || subject.is_wanted(call.callee);
    let mut calls: Vec<&CallCost> = subject.calls.iter().filter(is_wanted).collect();
    calls.sort_by_key(|call| Reverse((subject.metric.of(&call.inclusive), call.count)));
    calls
}

/// Functions that `are_named` by the reader are shown with all their neighbours, whatever they cost.
pub fn page(subject: &Subject, cutoff: Cutoff, are_named: bool) -> Page {
    let calls = ranked(subject);
    let neighbours = if cutoff == Cutoff::All || are_named { usize::MAX } else { DEFAULT_NEIGHBOURS };
    let (callers, callees) = (CALLERS.group(&calls), CALLEES.group(&calls));
    let cutoff = if are_named && cutoff == Cutoff::Default { Cutoff::Top(DEFAULT_FUNCTIONS) } else { cutoff };
    let (functions, limit) = flat::choose(subject, Order::Inclusive, cutoff, Some(DEFAULT_FUNCTIONS));

    let mut table = Table::new(["inclusive", "%", "self", "calls", "function"]);
    for (index, function) in functions.iter().take(limit).enumerate() {
        if index > 0 {
            table.push([]);
        }
        let inclusive = subject.inclusive(function);
        let label = Label { bold: true, ..subject.label(function.id) };
        CALLERS.push(&mut table, subject, callers.get(&function.id).map_or(&[], Vec::as_slice), neighbours);
        let own = subject.own(function).into();
        table.push([inclusive.into(), subject.share(inclusive), own, function.calls.into(), label.into()]);
        CALLEES.push(&mut table, subject, callees.get(&function.id).map_or(&[], Vec::as_slice), neighbours);
    }
    let left_out = (functions.len() > limit).then(|| counted(functions.len() - limit, "function"));
    Page { caption: "by function with its callers and callees", tables: vec![table], left_out }
}

impl Side {
    fn group<'a>(&self, calls: &[&'a CallCost]) -> HashMap<FunctionId, Vec<&'a CallCost>> {
        let mut groups = HashMap::<_, Vec<_>>::new();
        calls.iter().for_each(|&call| groups.entry((self.near)(call)).or_default().push(call));
        groups
    }

    /// Adds a line for each of the first `limit` edges, and one for the rest.
    fn push(&self, table: &mut Table, subject: &Subject, calls: &[&CallCost], limit: usize) {
        let (shown, hidden) = calls.split_at(limit.min(calls.len()));
        let line = |calls: &[&CallCost], label: Label| {
            let cost: u64 = calls.iter().map(|call| subject.metric.of(&call.inclusive)).sum();
            let count: u64 = calls.iter().map(|call| call.count).sum();
            let label = Label { lead: self.lead.into(), ..label };
            [cost.into(), subject.share(cost), Cell::Null, count.into(), label.into()]
        };
        for &call in shown {
            let mut label = subject.label((self.far)(call));
            if call.caller == call.callee || subject.is_recursive(call.callee, &call.inclusive) {
                label.remark("(recursive)");
            }
            table.push(line(&[call], label));
        }
        if !hidden.is_empty() {
            table.push(line(hidden, Label { name: counted(hidden.len(), self.noun), ..Label::default() }));
        }
    }
}

/// Each edge with its inclusive count of every event.
pub fn data(subject: &Subject, cutoff: Cutoff) -> Table {
    let fixed = ["caller_id", "caller", "caller_object", "callee_id", "callee", "callee_object", "count"];
    let mut table = Table::new(fixed.map(String::from).into_iter().chain(subject.event_names()));
    let calls = ranked(subject);
    let costs = calls.iter().map(|call| subject.metric.of(&call.inclusive));
    for call in &calls[..cutoff.count(costs, subject.least(cutoff), usize::MAX)] {
        let ends = subject.identity(call.caller).into_iter().chain(subject.identity(call.callee));
        table.push(ends.chain([call.count].iter().chain(&call.inclusive).map(|&count| count.into())));
    }
    table
}
