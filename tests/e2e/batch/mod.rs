//! `pwb batch`, `pwb merge` and `pwb output`.

mod endurance;
mod experiments;
mod machines;
mod merging;
mod mistakes;
mod reuse;

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::support::{Bench, Isa, capture, guest, succeed, text};

/// What a command of pwb's printed.
struct Said {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

fn pwb(bench: &Bench, args: &[&str]) -> Said {
    let output = capture(&mut bench.pwb(args));
    Said { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Runs `sweep.toml`, which must succeed, and gives the line that sums it up.
fn batch(bench: &Bench, options: &[&str]) -> String {
    let said = pwb(bench, &[&["batch", "sweep.toml"], options].concat());
    assert_eq!(said.status, Some(0), "{}", said.stderr);
    said.stderr.lines().find(|line| line.contains(" (")).unwrap_or_default().into()
}

/// The rows that the `sqlite3` command gives.
fn query(bench: &Bench, db: &str, sql: &str) -> Vec<String> {
    succeed(Command::new("sqlite3").args(["-cmd", ".timeout 60000"]).arg(bench.path(db)).arg(sql))
        .lines()
        .map(String::from)
        .collect()
}

fn sql(bench: &Bench, sql: &str) -> Vec<String> {
    query(bench, "pwb.db", sql)
}

/// Copies one of the guests' sources into the bench.
fn source(bench: &Bench, name: &str) -> PathBuf {
    bench.write(name, fs::read(guest(&format!("batch/{name}"))).unwrap())
}

/// Compiles one to a static program in the bench, named after it.
fn program(bench: &Bench, name: &str) {
    fs::rename(bench.build(Isa::Mips, &format!("batch/{name}.c"), &["-static"]), bench.path(name)).unwrap();
}

/// Every function's count of every event, for each combination of the view `sweep`.
fn counts(bench: &Bench, db: &str) -> Vec<String> {
    let from = "FROM sweep JOIN runs ON id = run_id JOIN function_events USING (run_id) WHERE inclusive";
    query(bench, db, &format!("SELECT name, function, event, self, inclusive {from} ORDER BY 1, 2, 3, 4, 5"))
}

fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(300), "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
