//! `pwb export`, as the programs that each format is for read it.

mod callgrind;
mod files;
mod gmon;
mod stacks;
mod trace;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

/// The calls between the functions of `recursive.c`, by `caller>callee`. `fib(10)` makes 2 * F(11) - 2 more.
const CALLS: [(&str, i64); 7] = [
    ("main>fib", 1),
    ("fib>fib", 176),
    ("main>descend", 1),
    ("descend>bounce", 4),
    ("bounce>descend", 4),
    ("descend>work", 1),
    ("main>work", 1),
];

fn recursive(bench: &Bench, isa: Isa, flags: &[&str]) -> PathBuf {
    let other = guest("export/descend.c");
    bench.build(isa, "export/recursive.c", &[&[other.to_str().unwrap()], flags].concat())
}

fn three_parts(bench: &Bench) -> PathBuf {
    bench.build(Isa::X86_64, "export/parts.c", &["-pthread"])
}

/// Exports the newest run to a file named after its format, and gives that and what pwb said.
fn export(bench: &Bench, format: &str, options: &[&str]) -> (PathBuf, String) {
    let output = capture(bench.pwb(["export", "--format", format, "-o", format]).args(options));
    assert!(output.status.success() && output.stdout.is_empty(), "{}", text(&output.stderr));
    (bench.path(format), text(&output.stderr))
}

/// What a reader prints, which must have no complaint.
fn read_with(command: &mut Command) -> String {
    let output = capture(command);
    assert!(output.status.success() && output.stderr.is_empty(), "{command:?}:\n{}", text(&output.stderr));
    text(&output.stdout)
}

fn number(word: &str) -> i64 {
    let digits = word.trim_end_matches(".00").replace(',', "");
    digits.parse().unwrap_or_else(|_| panic!("'{word}' is no count"))
}

/// Adds up by function, without the notes that tell namesakes apart and without zeros.
fn by_name(counts: impl IntoIterator<Item = (String, i64)>) -> BTreeMap<String, i64> {
    let mut sums = BTreeMap::new();
    for (name, count) in counts.into_iter().filter(|&(_, count)| count != 0) {
        *sums.entry(name.split(" [").next().unwrap().to_owned()).or_default() += count;
    }
    sums
}

/// Each function's own instructions in the parts and threads that meet an SQL condition.
fn own_where(run: &Run, condition: &str) -> BTreeMap<String, i64> {
    let from = format!("FROM instruction_events WHERE run_id = ?1 AND event = 'instructions' AND {condition}");
    by_name(run.counts(&format!("SELECT function, sum(count) {from} GROUP BY 1")))
}
