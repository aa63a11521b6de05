//! The page of an experiment.

use std::collections::HashMap;

use pwb_counters::event;
use pwb_counters::settings::show_size;
use pwb_store::{Database, Experiment, FunctionCost, Param, Status, Total};
use serde_json::{Value, json};

use super::document::Document;
use super::{Options, facts, metrics};
use crate::metric::Metric;
use crate::number::{counted, grouped, ratio};
use crate::subject::{no_counts, outcome};
use crate::{Error, printable};

/// Functions can be charted besides whole runs: at most this many, and only so many as keep their counts under the next.
const MOST_FUNCTIONS: usize = 40;
const MOST_COUNTS: usize = 3_000_000;

/// For each run, a count for each of the page's events.
type Counts = Vec<Option<Vec<Option<u64>>>>;

/// The page of an experiment that has at least one run.
pub fn experiment(db: &Database, experiment: &Experiment, options: &Options) -> Result<String, Error> {
    let runs = experiment.runs.iter().map(|it| db.run(it.id)).collect::<Result<Vec<_>, _>>()?;
    let totals = runs.iter().map(|run| db.totals(run.id)).collect::<Result<Vec<_>, _>>()?;
    let events = metrics::union(totals.iter().flatten());
    let first = runs.first().ok_or_else(|| Error::EmptyExperiment(experiment.name.clone()))?;
    let usual =
        &events.iter().find(|it| it.event == event::CYCLES.name).or(events.first()).ok_or(no_counts(first))?.event;
    let shown_first = Metric::require(first.id, &events, options.event.as_ref().unwrap_or(usual))?;

    let positions: Vec<_> = totals.iter().map(|totals| metrics::positions(&events, totals)).collect();
    let in_order = |run: usize, counts: &[u64]| positions[run].iter().map(|&at| Some(counts[at?])).collect::<Vec<_>>();
    let mut document = Document::default();
    let whole = totals.iter().enumerate().map(|(run, it)| in_order(run, &Vec::from_iter(it.iter().map(|it| it.count))));
    document.add("counts", &whole.collect::<Vec<_>>());

    let mut names = costliest_names(db, experiment, &totals)?;
    let all_names = names.len();
    names.truncate(options.limit(MOST_FUNCTIONS.min(MOST_COUNTS / (runs.len() * events.len()))));
    let mut by_function: Vec<Counts> = vec![vec![None; runs.len()]; names.len()];
    for (index, run) in runs.iter().enumerate() {
        let functions = by_name(db.functions(run.id)?);
        for (name, counts) in names.iter().zip(&mut by_function) {
            counts[index] = functions.get(name).map(|function| in_order(index, &function.inclusive));
        }
    }
    by_function.iter().enumerate().for_each(|(index, counts)| document.add(&format!("counts-{index}"), counts));

    let variables: Vec<_> = (0..experiment.variables.len()).map(|index| values(experiment, index)).collect();
    let trials = experiment.runs.iter().zip(&runs).map(|(trial, run)| {
        let values = trial.values.iter().zip(&variables).map(|(value, all)| all.iter().position(|it| *it == value));
        let succeeded = run.status == Status::Exited && run.exit_code == 0;
        json!({ "id": run.id.0, "values": values.collect::<Value>(), "outcome": outcome(run), "succeeded": succeeded })
    });
    let hidden = format!("all but the {} costliest of {} functions", names.len(), grouped(all_names));
    Ok(document.finish(json!({
        "kind": "experiment",
        "title": printable(&experiment.name),
        "subtitle": format!("An experiment of {}", counted(runs.len(), "run")),
        "metrics": metrics::describe(&events),
        "event": shown_first.name,
        "cautions": Vec::<String>::new(),
        "omissions": Vec::from_iter((names.len() < all_names).then(|| super::omission(&hidden))),
        "variables": experiment.variables.iter().zip(&variables).map(|(name, all)| variable(name, all)).collect::<Value>(),
        "runs": trials.collect::<Value>(),
        "functions": names.iter().map(|name| facts::named(name, "", "", None)).collect::<Value>(),
    })))
}

/// Names are all that runs of different builds share. Of namesakes, the one with the most instructions is meant.
fn by_name(mut functions: Vec<FunctionCost>) -> HashMap<String, FunctionCost> {
    functions.sort_by_key(|function| function.inclusive.first().copied());
    functions.into_iter().map(|function| (function.name.clone(), function)).collect()
}

/// The names of all functions, by the greatest share that each has of any run's instructions.
fn costliest_names(db: &Database, experiment: &Experiment, totals: &[Vec<Total>]) -> Result<Vec<String>, Error> {
    let mut shares = HashMap::<String, f64>::new();
    for (run, totals) in experiment.runs.iter().zip(totals) {
        let Some(column) = totals.iter().position(|it| it.event == event::INSTRUCTIONS.name) else { continue };
        for function in db.functions(run.id)? {
            // The callers of the costly functions would otherwise come first, and be much alike.
            let share = |counts: &[u64]| ratio(counts[column], totals[column].count).unwrap_or(0.0);
            let best = shares.entry(function.name).or_default();
            *best = best.max(share(&function.own) + share(&function.inclusive));
        }
    }
    let mut shares: Vec<_> = shares.into_iter().collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    Ok(shares.into_iter().map(|(name, _)| name).collect())
}

/// The distinct values of a variable: in rising order if all are numbers, and else in the order of the file.
fn values(experiment: &Experiment, variable: usize) -> Vec<&Param> {
    let mut values = Vec::new();
    for value in experiment.runs.iter().map(|run| &run.values[variable]) {
        if !values.contains(&value) {
            values.push(value);
        }
    }
    if values.iter().all(|value| number(value).is_some()) {
        values.sort_by(|a, b| number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)));
    }
    values
}

fn number(value: &Param) -> Option<f64> {
    match *value {
        Param::Integer(integer) => Some(integer as f64),
        Param::Real(real) => Some(real).filter(|real| real.is_finite()),
        Param::Text(_) => None,
    }
}

fn variable(name: &str, values: &[&Param]) -> Value {
    let label = |value: &Param| match value {
        // A core's sizes are stored in bytes.
        Param::Integer(bytes @ 1..) if name.ends_with(".size") => show_size(bytes.unsigned_abs()),
        Param::Integer(integer) => grouped(integer),
        Param::Real(real) => grouped(real),
        Param::Text(text) => printable(text).into_owned(),
    };
    let values = values.iter().map(|value| json!({ "label": label(value), "number": number(value) }));
    json!({ "name": printable(name), "values": values.collect::<Value>() })
}
