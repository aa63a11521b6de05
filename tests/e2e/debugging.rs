//! `pwb debug` and `pwb explore`.

mod commands;
mod counts;
mod exploring;
mod replay;
mod values;

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::support::*;

/// `pwb debug` with a script of commands. It must exit with 0.
fn debug(bench: &Bench, options: &[&str], program: impl AsRef<OsStr>, args: &[&str], script: &str) -> Run {
    let mut command = bench.pwb(["debug", "--quiet"]);
    command.args(options).arg(program).args(args).stdin(File::open(bench.write("script", script)).unwrap());
    let run = bench.finish(command.output().unwrap());
    assert_eq!(run.status, Some(0), "{}{}", run.stdout, run.stderr);
    run
}

fn task_manager(bench: &Bench, isa: Isa, flags: &[&str]) -> PathBuf {
    bench.compile(isa, &Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads/tasks.c"), flags)
}

/// A column of the run's states.
fn states<T: rusqlite::types::FromSql>(run: &Run, column: &str) -> Vec<T> {
    run.rows(&format!("SELECT {column} FROM states WHERE run_id = ?1 ORDER BY step"), |row| row.get(0))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}
