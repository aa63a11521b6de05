//! x86 counts against Callgrind's, function by function.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use pwb_counters::event::canonical_name;

use crate::support::*;

/// By function and event, zeros left out.
pub type Counts = BTreeMap<(String, String), i64>;

/// Size, ways and line of the instruction, data and second-level caches.
pub type Geometry = [[u32; 3]; 3];

pub const DEFAULT: Geometry = [[32768, 8, 64], [32768, 8, 64], [8 << 20, 16, 64]];
/// Small enough for every kind of miss to be common.
pub const TINY: Geometry = [[256, 2, 32], [1536, 3, 64], [8192, 4, 128]];

pub fn by_callgrind(bench: &Bench, program: &Path, geometry: Geometry) -> Counts {
    let out = bench.path("callgrind.out");
    let caches = ["I1", "D1", "LL"]
        .iter()
        .zip(geometry)
        .map(|(name, [size, ways, line])| format!("--{name}={size},{ways},{line}"));
    succeed(
        Command::new("valgrind")
            .args([
                "--tool=callgrind",
                "--cache-sim=yes",
                "--branch-sim=yes",
                "--separate-recs=1",
                "--vex-iropt-level=0",
            ])
            .args(["--compress-strings=no", &format!("--callgrind-out-file={}", out.display())])
            .args(caches)
            .arg(program),
    );
    let (text, mut counts) = (fs::read_to_string(out).unwrap(), Counts::new());
    let (mut lines, mut events, mut function) = (text.lines(), Vec::new(), "");
    while let Some(line) = lines.next() {
        if let Some(names) = line.strip_prefix("events: ") {
            events = names.split_whitespace().map(canonical_name).collect();
            assert_eq!(events.len(), 13);
        } else if let Some(name) = line.strip_prefix("fn=") {
            function = if name == "(below main)" { "_start" } else { name };
        } else if line.starts_with("calls=") {
            lines.next();
        } else if line.starts_with(|first: char| first.is_ascii_digit() || "+-*".contains(first)) {
            for (event, count) in events.iter().zip(line.split_whitespace().skip(1)) {
                *counts.entry((function.into(), event.to_string())).or_default() += count.parse::<i64>().unwrap();
            }
        }
    }
    counts.retain(|_, count| *count != 0);
    counts
}

pub fn by_pwb(bench: &Bench, program: &Path, geometry: Geometry) -> Counts {
    let options: Vec<_> = (["icache", "dcache", "l2"].iter().zip(geometry))
        .flat_map(|(name, values)| {
            ["size", "ways", "line"].iter().zip(values).map(move |(key, n)| format!("--set={name}.{key}={n}"))
        })
        .collect();
    let run = bench.run(&options.iter().map(String::as_str).collect::<Vec<_>>(), program, &[]);
    let sql = "SELECT function, event, self FROM function_events WHERE run_id = ?1 AND self > 0
         AND event NOT LIKE 'cycles%' AND event != 'other_branches'";
    run.rows(sql, |row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?))).into_iter().collect()
}

/// Where pwb's counts differ from Callgrind's, as `function event difference`.
pub fn differences(bench: &Bench, program: &Path, geometry: Geometry) -> Vec<String> {
    let mut counts = by_pwb(bench, program, geometry);
    for (key, count) in by_callgrind(bench, program, geometry) {
        *counts.entry(key).or_default() -= count;
    }
    counts.iter().filter(|(_, n)| **n != 0).map(|((function, event), n)| format!("{function} {event} {n:+}")).collect()
}

#[test]
fn all_thirteen_events_match_but_for_the_last_block() {
    let bench = Bench::new();
    for isa in X86 {
        for flags in [&["-O0"][..], &["-O2"], &["-Os"], &["-O3", "-msse4.2", "-mfpmath=sse"]] {
            let program = bench.build(isa, "mixed.c", &[FREESTANDING, flags].concat());
            for geometry in [DEFAULT, TINY] {
                let mut found = differences(&bench, &program, geometry);
                // Callgrind leaves out the three instructions that exit, with any miss of their fetch.
                found.retain(|line| !["_start icache_misses +1", "_start l2_fetch_misses +1"].contains(&&**line));
                assert_eq!(found, ["_start instructions +3"], "{isa} {flags:?} {geometry:?}");
            }
        }
    }
}

#[test]
fn the_comparison_meets_every_event() {
    let bench = Bench::new();
    let counts = by_callgrind(&bench, &bench.build(Isa::X86_64, "mixed.c", FREESTANDING), TINY);
    let mut totals = BTreeMap::<_, i64>::new();
    counts.iter().for_each(|((_, event), count)| *totals.entry(event).or_default() += count);
    assert!(totals.len() == 13 && totals.values().all(|&total| total >= 20), "{totals:?}");
}
