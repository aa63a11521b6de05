//! `pwb lab`, and for each lab a test that follows its sheet and checks its answers.

mod caches;
mod counters;
mod dotprod;
mod fibonacci;
mod forwarding;
mod hazards;
mod race;
mod tracing;

use std::fs;

use serde_json::Value;

use crate::page::{Page, Transcript, shell};
use crate::support::*;

/// Writes a lab into an empty folder, and does all that its sheet says.
fn follow(name: &str) -> Transcript {
    let bench = Bench::new();
    succeed(&mut bench.pwb(["lab", name, "."]));
    let sheet = bench.path(format!("{name}.md"));
    let said = Page::read(&sheet).follow(&bench);
    // A student runs each query by the command in its first line.
    let text = fs::read_to_string(sheet).unwrap();
    for query in text.split("```sql\n-- ").skip(1) {
        assert!(succeed(&mut shell(&bench, query.lines().next().unwrap())).lines().count() > 1, "{query}");
    }
    assert_eq!(text.matches("```sql").count(), text.matches("```sql\n-- pwb sql < ").count());
    said
}

/// The number in `column` of the one row that has these values, in any columns.
#[track_caller]
fn figure(rows: &[Value], values: &[Value], column: &str) -> f64 {
    let has = |row: &Value, value: &Value| row.as_object().unwrap().values().any(|it| it == value);
    let found: Vec<_> = rows.iter().filter(|row| values.iter().all(|value| has(row, value))).collect();
    assert_eq!(found.len(), 1, "{values:?} in {rows:#?}");
    found[0][column].as_f64().unwrap_or_else(|| panic!("{column} in {}", found[0]))
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual / expected - 1.0).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

#[test]
fn every_folder_of_labs_is_listed_and_written_whole() {
    let bench = Bench::new();
    let labs: Vec<Value> = serde_json::from_str(&succeed(&mut bench.pwb(["lab", "--format=json"]))).unwrap();
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/workloads/labs");
    assert_eq!(labs.len(), fs::read_dir(sources).unwrap().count());
    for lab in labs {
        let name = lab["name"].as_str().unwrap();
        succeed(&mut bench.pwb(["lab", &lab["number"].to_string()]));
        for file in fs::read_dir(format!("{sources}/{name}")).unwrap().map(Result::unwrap) {
            assert_eq!(fs::read(bench.path(name).join(file.file_name())).ok(), fs::read(file.path()).ok(), "{file:?}");
        }
        let heading = format!("# Lab {}: {}\n", lab["number"], lab["title"].as_str().unwrap());
        assert!(fs::read_to_string(bench.path(format!("{name}/{name}.md"))).unwrap().starts_with(&heading));
    }
}

#[test]
fn a_students_work_is_never_replaced() {
    let bench = Bench::new();
    let write = || capture(&mut bench.pwb(["lab", "hazards", "week/4"]));
    assert!(write().stderr.is_empty());
    let edited = bench.write("week/4/loops.S", "my own");
    ["hazards.c", "hazards.toml"].iter().for_each(|name| fs::remove_file(bench.path("week/4").join(name)).unwrap());
    std::os::unix::fs::symlink(bench.path("elsewhere"), bench.path("week/4/hazards.toml")).unwrap();

    let again = write();
    assert!(again.status.success() && text(&again.stdout).contains("wrote 1 file."), "{again:?}");
    assert!(text(&again.stderr).lines().count() == 2 && text(&again.stderr).contains("kept your week/4/loops.S"));
    assert_eq!(fs::read_to_string(edited).unwrap(), "my own");
    assert!(bench.path("week/4/hazards.c").exists() && !bench.path("elsewhere").exists());
}

#[test]
fn a_wrong_name_or_folder_is_refused() {
    let bench = Bench::new();
    bench.write("file", "");
    for (args, status, message) in [(["hazard", "x"], 2, "hazards"), (["hazards", "file"], 125, "folder file")] {
        let output = capture(bench.pwb(["lab"]).args(args));
        assert!(output.status.code() == Some(status) && text(&output.stderr).contains(message), "{output:?}");
    }
}
