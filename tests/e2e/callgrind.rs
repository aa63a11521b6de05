//! x86 counts against Callgrind's, function by function.

use std::collections::{BTreeMap, BTreeSet};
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

/// What Callgrind wrote of one part.
#[derive(Default)]
pub struct Dump {
    pub trigger: String,
    pub counts: Counts,
    /// By the addresses of the jump and its target.
    pub jumps: BTreeMap<(i64, i64), i64>,
}

/// The options for a geometry, which both tools take.
pub fn cache_options(geometry: Geometry) -> Vec<String> {
    let caches = ["I1", "D1", "LL"].iter().zip(geometry);
    caches.map(|(name, [size, ways, line])| format!("--{name}={size},{ways},{line}")).collect()
}

/// Runs Callgrind with both simulations, and then `options`.
pub fn dumps(bench: &Bench, program: &Path, options: &[String]) -> Vec<Dump> {
    let out = bench.path("callgrind.out");
    succeed(
        Command::new("valgrind")
            .args(["--tool=callgrind", "--cache-sim=yes", "--branch-sim=yes", "--separate-recs=1"])
            .args(["--vex-iropt-level=0", "--combine-dumps=yes", "--dump-instr=yes", "--dump-line=no"])
            .args(["--compress-strings=no", "--compress-pos=no", &format!("--callgrind-out-file={}", out.display())])
            .args(options)
            .arg(program),
    );
    fs::read_to_string(out).unwrap().split("\npart: ").skip(1).map(parse).collect()
}

fn parse(text: &str) -> Dump {
    let (mut lines, mut events, mut function, mut dump) = (text.lines(), Vec::new(), "", Dump::default());
    let address = |text: &str| i64::from_str_radix(text.trim().trim_start_matches("0x"), 16).unwrap();
    while let Some(line) = lines.next() {
        if let Some(names) = line.strip_prefix("events: ") {
            events = names.split_whitespace().map(canonical_name).collect();
        } else if let Some(trigger) = line.strip_prefix("desc: Trigger: ") {
            dump.trigger = trigger.into();
        } else if let Some(name) = line.strip_prefix("fn=") {
            function = if name == "(below main)" { "_start" } else { name };
        } else if line.starts_with("calls=") {
            lines.next();
        } else if let Some(jump) = line.strip_prefix("jump=").or(line.strip_prefix("jcnd=")) {
            let (count, target) = jump.split_once(' ').unwrap();
            let taken: i64 = count.split('/').next().unwrap().parse().unwrap();
            *dump.jumps.entry((address(lines.next().unwrap()), address(target))).or_default() += taken;
        } else if line.starts_with("0x") {
            for (event, count) in events.iter().zip(line.split_whitespace().skip(1)) {
                *dump.counts.entry((function.into(), event.to_string())).or_default() += count.parse::<i64>().unwrap();
            }
        }
    }
    dump.counts.retain(|_, count| *count != 0);
    dump
}

pub fn by_callgrind(bench: &Bench, program: &Path, geometry: Geometry) -> Counts {
    dumps(bench, program, &cache_options(geometry)).remove(0).counts
}

/// pwb's counts of Callgrind's events in one part.
pub fn counts_of(run: &Run, part: usize) -> Counts {
    let sql = format!(
        "SELECT function, event, sum(count) FROM instruction_events WHERE run_id = ?1 AND part = {part} AND count > 0
         AND event IN (SELECT event FROM events WHERE run_id = ?1 AND callgrind IS NOT NULL) GROUP BY 1, 2"
    );
    run.rows(&sql, |row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?))).into_iter().collect()
}

pub fn run_with(bench: &Bench, program: &Path, options: &[String]) -> Run {
    bench.run(&options.iter().map(String::as_str).collect::<Vec<_>>(), program, &[])
}

pub fn by_pwb(bench: &Bench, program: &Path, geometry: Geometry) -> Counts {
    counts_of(&run_with(bench, program, &cache_options(geometry)), 1)
}

/// Where pwb's counts differ from Callgrind's, as `function event difference`.
pub fn differences(bench: &Bench, program: &Path, geometry: Geometry) -> Vec<String> {
    compare(by_pwb(bench, program, geometry), by_callgrind(bench, program, geometry))
}

pub fn compare(mut counts: Counts, callgrind: Counts) -> Vec<String> {
    for (key, count) in callgrind {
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

#[test]
fn cache_use_prefetches_and_write_backs_match() {
    const SMALL: Geometry = [[512, 2, 64], [2048, 4, 64], [8192, 4, 64]];
    let bench = Bench::new();
    for isa in X86 {
        let program = bench.build(isa, "mixed.c", FREESTANDING);
        for geometry in [DEFAULT, SMALL] {
            let plain = by_callgrind(&bench, &program, geometry);
            for (option, events) in [("--cacheuse=yes", 17), ("--simulate-wb=yes", 16), ("--simulate-hwpref=yes", 13)] {
                let options = [cache_options(geometry), vec![option.into()]].concat();
                let expected = dumps(&bench, &program, &options).remove(0).counts;
                if geometry == SMALL {
                    assert_ne!(expected, plain, "{option} has an effect");
                    assert_eq!(BTreeSet::from_iter(expected.keys().map(|key| &key.1)).len(), events, "{option}");
                }
                let mut found = compare(counts_of(&run_with(&bench, &program, &options), 1), expected);
                // The three instructions that exit also use a line of the instruction cache.
                found.retain(|line| {
                    !["_start icache", "_start l1_", "_start l2_"].iter().any(|it| line.starts_with(it))
                });
                assert_eq!(found, ["_start instructions +3"], "{isa} {option} {geometry:?}");
            }
        }
    }
}

#[test]
fn without_a_simulation_its_events_are_missing_and_the_rest_match() {
    let bench = Bench::new();
    let program = bench.build(Isa::X86_64, "mixed.c", FREESTANDING);
    for off in [&["--cache-sim=no"][..], &["--branch-sim=no"], &["--cache-sim=no", "--branch-sim=no"]] {
        // To Callgrind, a geometry asks for the caches.
        let caches = cache_options(DEFAULT).into_iter().filter(|_| !off.contains(&"--cache-sim=no"));
        let options = Vec::from_iter(off.iter().map(|option| option.to_string()).chain(caches));
        let mut found = compare(
            counts_of(&run_with(&bench, &program, &options), 1),
            dumps(&bench, &program, &options).remove(0).counts,
        );
        found.retain(|line| !["_start icache_misses +1", "_start l2_fetch_misses +1"].contains(&&**line));
        assert_eq!(found, ["_start instructions +3"], "{off:?}");
    }
}

#[test]
fn jumps_match() {
    let (bench, options) = (Bench::new(), ["--collect-jumps=yes".to_owned()]);
    for isa in X86 {
        for level in ["-O0", "-O2", "-Os"] {
            let program = bench.build(isa, "mixed.c", &[FREESTANDING, &[level]].concat());
            let (run, expected) =
                (run_with(&bench, &program, &options), dumps(&bench, &program, &options).remove(0).jumps);
            let sql = "SELECT address, target_address, count FROM jumps WHERE run_id = ?1";
            let found = run.rows(sql, |row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?)));
            assert!(expected.len() > 20);
            assert_eq!(BTreeMap::from_iter(found), expected, "{isa} {level}");
            let sql = "SELECT count(*) FROM instruction_events i WHERE run_id = ?1 AND event = 'branches' AND count > 0
                AND taken != (SELECT total(count) FROM jumps j WHERE (j.run_id, j.address) = (i.run_id, i.address))";
            assert_eq!(run.value::<i64>(sql), 0, "a branch is taken as often as it jumps");
        }
    }
}
