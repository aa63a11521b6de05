//! `pwb report`, and the summary that `pwb run` prints.

use pwb_counters::profile::Profile;
use pwb_report::Style;
use pwb_store::{Database, NewRun, RunId, Status};
use serde_json::json;

use super::{PWB, add, bench_with, failed, refusal, rows, stdout, text};
use crate::sample::{Recorder, chain, demo, new_run};
use crate::support::Bench;

/// The part of a report below its title.
pub fn body(bench: &Bench, args: &[&str]) -> String {
    text(bench, &[&["report"], args].concat()).split_once("\n\n").unwrap().1.to_owned()
}

/// The manual's examples are the demo's reports, so that both stay right.
#[track_caller]
pub fn assert_in_manual(report: &str) {
    assert!(include_str!("../../../docs/reports.md").contains(&format!("```text\n{report}```")), "{report}");
}

#[test]
fn the_three_views_are_as_the_manual_shows() {
    let bench = bench_with(&demo());
    assert_in_manual(&text(&bench, &["report"]));
    assert_in_manual(&body(&bench, &["--graph", "--top", "3"]));
    assert_in_manual(&body(&bench, &["--tree"]));
}

#[test]
fn the_summary_is_as_the_manual_shows() {
    let bench = bench_with(&demo());
    add(&bench, &failed("broken"), &Profile::default());
    let path = bench.path("pwb.db");
    let db = Database::open(&path).unwrap();
    let summary = |run, implied_db| pwb_report::summary(&db, RunId(run), implied_db, Style::default()).unwrap();
    let name = path.to_str().unwrap();
    assert_in_manual(&summary(1, &path).replace(name, "pwb.db"));
    assert!(summary(1, "pwb.db".as_ref()).ends_with(&format!("Next: pwb report 1 --db {name}\n")));
    assert_eq!(summary(2, &path), format!("Stored as run 2 in {name}.\n"));
}

#[test]
fn programs_get_raw_values() {
    let bench = bench_with(&demo());
    let csv = text(&bench, &["report", "--format", "csv", "--top", "1"]);
    let events = "instructions,cycles,loads,stores,dcache_load_misses,dcache_store_misses,stalls";
    let heading =
        format!("function_id,function,object,file,calls,{events},inclusive_{}", events.replace(',', ",inclusive_"));
    assert_eq!(csv, format!("{heading}\n2,helper,/bin/demo,/src/demo.c,2,12,220,6,2,1,1,208,12,220,6,2,1,1,208\n"));

    let edges = rows(&bench, &["report", "--graph"]);
    let costliest = ["caller", "callee", "count", "cycles", "stalls"].map(|key| edges[0][key].clone());
    assert_eq!((edges.len(), json!(costliest)), (8, json!(["main", "fib", 1, 200, 95])));

    let helper = json!({
        "context": 3, "parent": 2, "depth": 2, "function_id": 2, "function": "helper", "object": "/bin/demo",
        "calls": 1, "instructions": 5, "inclusive_instructions": 5,
    });
    assert_eq!(rows(&bench, &["report", "--tree", "--sort", "Ir"])[2], helper);
}

#[test]
fn any_event_or_sum_sorts() {
    let bench = bench_with(&demo());
    for (event, first) in [("Ir", "fib"), ("d1mw", "helper"), ("dcache_misses", "puts"), ("stalls", "helper")] {
        assert_eq!(rows(&bench, &["report", "--sort", event])[0]["function"], first, "{event}");
    }
    assert!(text(&bench, &["report", "--sort", "dcache_misses"]).contains("\n6 dcache_misses, by function\n"));
    let refuse = |event| refusal(&mut bench.pwb(["report", "--sort", event]));
    assert_eq!(refuse("cylces"), "run 1 has no event 'cylces'; did you mean cycles?");
    assert!(refuse("l2_misses").starts_with("run 1 has no event 'l2_misses'; its core lacks it"));
    assert!(refuse("seconds").starts_with("run 1 has no event 'seconds'; it has instructions, cycles, loads"));
}

/// `main` calls 40 functions, of which the nth costs n cycles; it costs 180 itself, for a total of 1,000.
fn fan() -> Profile {
    let mut r = Recorder::new();
    let main = r.function("main");
    r.enter(main);
    r.run(1, &[1, 180]);
    for cycles in 1..=40 {
        let function = r.function(&format!("f{cycles}"));
        r.enter(function);
        r.run(1, &[1, cycles]);
        r.leave();
    }
    r.end_scope(1, 100);
    r.profile
}

#[test]
fn a_cut_off_says_what_it_left_out() {
    let bench = bench_with(&fan());
    // f1 to f16 cost 136.
    assert!(body(&bench, &[]).contains("f17\n\nNot shown: 16 functions with 13.60% of the total."));
    // f1 to f32 cost 528.
    let graph = body(&bench, &["--graph"]);
    assert!(graph.contains("528   52.80%           32    to 32 more callees\n"), "{graph}");
    assert!(graph.contains("Not shown: 26 functions."));
    // f1 to f4 are under 0.5%.
    let tree = body(&bench, &["--tree"]);
    assert!(tree.contains("main (+4)\n") && tree.contains("└ f5\n\nNot shown: 4 contexts"), "{tree}");
    for view in [&["--all"][..], &["--all", "--graph"], &["--all", "--tree"]] {
        let all = body(&bench, view);
        assert!(all.contains(" f1\n") && !all.contains("Not shown") && !all.contains("more"), "{all}");
    }
    assert_eq!(rows(&bench, &["report"]).len(), 41);
}

#[test]
fn functions_without_the_event_are_left_out_by_default() {
    let mut r = Recorder::new();
    let [main, idle] = ["main", "idle"].map(|name| r.function(name));
    r.enter(main);
    r.run(1, &[1, 1, 1]);
    r.enter(idle);
    r.run(1, &[1, 1, 0]);
    r.end_scope(1, 100);
    let bench = bench_with(&r.profile);
    let loads = body(&bench, &["--sort=loads"]);
    assert!(loads.contains("main\n\nNot shown: 1 function with 0.00%"), "{loads}");
    assert!(body(&bench, &["--sort=loads", "--all"]).contains("idle"));
    for view in [&["--sort=stores"][..], &["--sort=stores", "--graph"], &["--sort=stores", "--tree"]] {
        assert!(!body(&bench, view).contains("main"), "{view:?}");
    }
}

#[test]
fn the_tree_merges_threads_but_not_paths() {
    let mut r = Recorder::new();
    let [start, shared, a, b, x, y] = ["start", "shared", "a", "b", "x", "y"].map(|name| r.function(name));
    for (tid, path, cycles) in [(100, [a, x], 1), (101, [b, y], 10), (102, [a, x], 100)] {
        [start, path[0], shared, path[1]].into_iter().for_each(|function| r.enter(function));
        r.run(1, &[1, cycles]);
        r.end_scope(1, tid);
    }
    let rows = rows(&bench_with(&r.profile), &["report", "--tree"]);
    let lines = rows.iter().map(|row| ["depth", "function", "calls", "inclusive_cycles"].map(|key| row[key].clone()));
    let expected = json!([
        [0, "start", 0, 111],
        [1, "a", 2, 101],
        [2, "shared", 2, 101],
        [3, "x", 2, 101],
        [1, "b", 1, 10],
        [2, "shared", 1, 10],
        [3, "y", 1, 10]
    ]);
    assert_eq!(json!(lines.collect::<Vec<_>>()), expected);
}

#[test]
fn a_very_deep_tree_has_short_lines() {
    let tree = body(&bench_with(&chain(100_000)), &["--tree", "--all"]);
    assert_eq!(tree.lines().count(), 100_001);
    assert!(tree.lines().all(|line| line.len() < 120) && tree.ends_with(" 99,999: pong\n"));
}

#[test]
fn namesakes_are_told_apart() {
    let mut profile = demo();
    profile.code.files.push("/src/other.c".into());
    profile.code.functions[6].name = "libc.so.6+0x7000".into();
    profile.code.functions[1..4].iter_mut().for_each(|function| function.name = "init".into());
    profile.code.functions[1].line.as_mut().unwrap().file.0 = 1;
    let report = body(&bench_with(&profile), &[]);
    assert!(
        ["init [other.c]\n", "init [#2]\n", "init [#3]\n", "libc.so.6+0x7000\n"]
            .iter()
            .all(|name| report.contains(name)),
        "{report}"
    );
}

#[test]
fn an_incomplete_run_says_so_in_every_format() {
    let mut profile = demo();
    profile.scopes[0].truncated = true;
    let bench = Bench::new();
    let message = Some("SIGSEGV in puts\n  called from even".into());
    add(&bench, &NewRun { status: Status::Signaled, exit_code: 139, message, ..new_run("demo") }, &profile);
    let expected = "was killed by a signal\nSIGSEGV in puts\n  called from even\nThe call tree reached its size limit";
    assert!(text(&bench, &["report", "--tree"]).contains(expected));
    let output = bench.pwb(["report", "--format", "csv"]).output().unwrap();
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && warnings.contains("killed by a signal") && warnings.contains("size limit"));
}

#[test]
fn only_a_terminal_gets_colour_and_shortened_names() {
    let name = "std::map<std::string, std::vector<int, std::allocator<int>>>::operator[](std::string const&)";
    let mut profile = demo();
    profile.code.functions[2].name = name.into();
    let bench = bench_with(&profile);
    let on_terminal = |no_color: &str| {
        let mut script = std::process::Command::new("script");
        script.args(["-qec", "stty rows 24 cols 80; \"$PWB\" report", "/dev/null"]).env("SHELL", "/bin/sh");
        stdout(
            script.env("PWB", PWB).env("PWB_DB", bench.path("pwb.db")).env("TERM", "xterm").env("NO_COLOR", no_color),
        )
    };
    assert!(on_terminal("").contains("\x1b[1m"));
    let plain = on_terminal("1");
    assert!(!plain.contains('\x1b') && plain.contains("std::map<…>::operator[](…)"), "{plain}");
    assert!(plain.lines().all(|line| line.chars().count() <= 80), "{plain}");
    let piped = text(&bench, &["report"]);
    assert!(!piped.contains('\x1b') && piped.contains(name));
}
