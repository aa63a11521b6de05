//! What a batch tells the user: the list of `--dry-run`, and how it all went.

use std::process::ExitCode;

use pwb_report::{Cell, Table, counted, printable};
use pwb_store::{Database, Param, Plan, Point, RunId, identifier, shell_words};

use super::worker::succeeded;
use crate::{RUN_FAILED, output};

const MOST_FAILURES_SHOWN: usize = 10;

/// A row for each point, with its command line and the run that it would reuse.
pub fn listing<'a>(variables: &[String], points: impl Iterator<Item = (&'a Point, String, Option<RunId>)>) -> Table {
    let mut table = Table::new(variables.iter().map(String::as_str).chain(["reuses", "command"]));
    for (point, command, reused) in points {
        let values = point.values.iter().map(|value| match value {
            Param::Integer(integer) => Cell::Id(*integer),
            Param::Real(real) => Cell::Real(*real),
            Param::Text(text) => Cell::Text(text.clone()),
        });
        table.push(values.chain([reused.map_or(Cell::Null, |run| Cell::Id(run.0)), command.into()]));
    }
    table
}

/// Names the runs that failed, and gives the batch's status. The plan has `size` points, of which `reused` were stored.
pub fn conclude(db: &Database, plan: &Plan, size: usize, reused: usize, is_quiet: bool) -> anyhow::Result<ExitCode> {
    let points = db.points(plan)?;
    let mut failures = 0;
    for (point, id) in &points {
        let run = db.run(*id)?;
        if !succeeded(run.status, run.exit_code) {
            failures += 1;
            let reason = run.message.unwrap_or_else(|| format!("it exited with status {}", run.exit_code));
            if failures <= MOST_FAILURES_SHOWN {
                output::warn(&format!("run {id}, {}: {}", point.name, reason.lines().next().unwrap_or_default()));
            }
        }
    }
    if let Some(size) = db.largest_cut_output(&plan.experiment)?.filter(|_| !is_quiet && reused < size) {
        output::warn(&format!(
            "some output, of up to {size} bytes, is kept only in part; the key `keep` sets how much"
        ));
    }
    let missing = size.saturating_sub(points.len());
    let is_success = failures + missing == 0;
    if !is_quiet || !is_success {
        let counts = [(points.len().saturating_sub(reused), "new"), (reused, "reused"), (missing, "not run")];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{count} {what}"));
        let counts = counts.collect::<Vec<_>>().join(", ");
        let failed = if failures > 0 { format!("; {failures} failed") } else { String::new() };
        output::inform(&format!("{}: {} ({counts}){failed}\n", printable(&plan.experiment), counted(size, "run")));
    }
    if !is_quiet {
        let query = format!("SELECT * FROM {}", identifier(&plan.experiment));
        let is_implied = crate::implied_db().canonicalize().is_ok_and(|it| it == db.path());
        let path = db.path().to_string_lossy();
        let words = ["pwb", "sql"].into_iter().chain(["--db", &path].into_iter().filter(|_| !is_implied));
        let query = format!("'{}'", query.replace('\'', r"'\''"));
        output::inform(&format!("See them with: {}\n", printable(&format!("{} {query}", shell_words(words)))));
    }
    Ok(if is_success { ExitCode::SUCCESS } else { RUN_FAILED.into() })
}
