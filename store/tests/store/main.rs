//! Tests of the database through the crate's interface, and of its views through the `sqlite3` client.

mod files;
mod inclusive;
mod maths;
mod meanings;
mod recording;
mod sample;
mod size;
mod views;
mod writers;

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// A path for a database, in a folder that lasts as long as the first value.
fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("pwb.db");
    (folder, path)
}

/// The lines that the system's own client prints for some SQL.
fn sqlite3(path: &Path, sql: &str) -> Vec<String> {
    let mut command = Command::new("sqlite3");
    command.args(["-init", "/dev/null", "-nullvalue", "NULL"]).arg(path).arg(sql);
    let output = command.output().expect("sqlite3 is installed");
    assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}
