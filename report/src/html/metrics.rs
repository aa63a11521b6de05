//! The events of a page: what each means, and where it is in a list of counts.

use pwb_counters::event;
use pwb_store::Total;
use serde_json::{Value, json};

use crate::metric::{self, Metric};

/// The headings of the menu of events, in order.
const GROUPS: [&str; 3] = ["Modelled", "Exact", "Causes of cycles"];

/// Every event of `totals` and every sum of them, for lists of counts in that order.
pub fn describe(totals: &[Total]) -> Vec<Value> {
    let metrics = Metric::names(totals).into_iter().filter_map(|name| Metric::find(totals, name));
    let mut metrics: Vec<_> = metrics.collect();
    // A sum comes just before its parts.
    metrics.sort_by_key(|it| (group(it, totals), it.name != event::CYCLES.name, it.columns[0], it.columns.len() == 1));
    metrics.iter().map(|metric| describe_one(metric, totals)).collect()
}

fn is_exact(metric: &Metric, totals: &[Total]) -> bool {
    metric.columns.iter().all(|&column| totals[column].is_exact)
}

fn group(metric: &Metric, totals: &[Total]) -> usize {
    if metric.name.starts_with(event::CAUSE_PREFIX) { 2 } else { is_exact(metric, totals).into() }
}

fn describe_one(metric: &Metric, totals: &[Total]) -> Value {
    let event = totals.iter().find(|total| total.event == metric.name);
    let rate = metric::RATES.iter().chain([&metric::DCACHE, &metric::L2]).find(|rate| rate.misses == metric.name);
    json!({
        "name": metric.name,
        "callgrind": event.map(|it| &it.callgrind),
        "meaning": metric.meaning(totals),
        "exact": is_exact(metric, totals),
        "group": GROUPS[group(metric, totals)],
        "occurred": metric.columns.iter().any(|&column| totals[column].count != 0),
        "columns": metric.columns,
        "cause": metric.name.strip_prefix(event::CAUSE_PREFIX),
        "rate": rate.and_then(|rate| Some(json!({ "columns": rate.occasions(totals)?.columns, "of": rate.of }))),
    })
}

/// The events of all these runs, each once. Its count is not zero if it occurred in any of them.
pub fn union<'a>(totals: impl IntoIterator<Item = &'a Total>) -> Vec<Total> {
    let mut union: Vec<Total> = Vec::new();
    for total in totals {
        match union.iter_mut().find(|known| known.event == total.event) {
            Some(known) => known.count = known.count.max(total.count),
            None => union.push(total.clone()),
        }
    }
    union
}

/// For each of `events`, where it is in the counts of a run with these `totals`.
pub fn positions(events: &[Total], totals: &[Total]) -> Vec<Option<usize>> {
    events.iter().map(|event| totals.iter().position(|total| total.event == event.event)).collect()
}
