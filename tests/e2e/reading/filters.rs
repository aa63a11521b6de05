//! `pwb report` narrowed to functions, objects, parts and threads, and its lists of those.

use pwb_counters::InlineId;
use pwb_counters::profile::{Inline, Profile};
use serde_json::{Value, json};

use super::reports::{assert_in_manual, body};
use super::{bench_with, refusal, rows, text};
use crate::sample::{Recorder, demo};
use crate::support::Bench;

/// Some columns of a report.
fn columns(bench: &Bench, args: &[&str], names: &[&str]) -> Value {
    let pick = |row: Value| names.iter().map(|&name| row[name].clone()).collect::<Value>();
    rows(bench, &[&["report"], args].concat()).into_iter().map(pick).collect()
}

/// In part 1 thread 100 runs `main` 1 and `setup` 10. In part 2 it runs `main` 2 and `work` 20, while thread 101 runs
/// `work` 300. Part 3 is empty. Each instruction takes two cycles.
fn phased() -> Profile {
    let mut r = Recorder::new();
    let [main, setup, work] = ["main", "setup", "work"].map(|name| r.function(name));
    let scopes: [(_, _, &[_]); 3] =
        [(1, 100, &[(main, 1), (setup, 10)]), (2, 100, &[(main, 2), (work, 20)]), (2, 101, &[(work, 300)])];
    for (part, tid, chain) in scopes {
        for &(function, cost) in chain {
            r.enter(function);
            r.run(1, &[cost, 2 * cost]);
        }
        r.end_scope(part, tid);
    }
    r.profile.parts = ["--dump-after=setup", "solved", "the end of the run"].map(String::from).into();
    r.profile
}

#[test]
fn every_view_keeps_to_the_chosen_parts_and_threads() {
    let bench = bench_with(&phased());
    let flat = |args: &[&str]| columns(&bench, args, &["function", "instructions", "inclusive_instructions"]);
    assert_eq!(flat(&["--part", "2"]), json!([["work", 320, 320], ["main", 2, 22]]));
    assert_eq!(flat(&["--thread", "100"]), json!([["work", 20, 20], ["setup", 10, 10], ["main", 3, 33]]));
    assert_eq!(flat(&["--part", "1,2", "--thread", "101"]), json!([["work", 300, 300]]));
    assert_eq!(flat(&["--tree", "--sort=Ir", "--part=1"]), json!([["main", 1, 11], ["setup", 10, 10]]));
    assert_eq!(columns(&bench, &["--graph", "--part=2"], &["callee", "cycles"]), json!([["work", 40]]));
    assert_eq!(columns(&bench, &["--summary", "--part=1"], &["figure", "total"])[0], json!(["I refs", 11]));
    assert_eq!(rows(&bench, &["annotate", "-f", "work", "--thread=100"])[0]["instructions"], 20);
    assert!(text(&bench, &["report", "--part=2", "--thread=101"]).contains("\n600 cycles in part 2 in thread 101, by"));

    for view in ["--inclusive", "--inlined", "--graph", "--tree", "--counters", "--summary", "--parts", "--threads"] {
        assert!(text(&bench, &["report", view, "--part=3"]).contains("\n0 cycles in part 3, "), "{view}");
    }
    assert_eq!(refusal(&mut bench.pwb(["report", "--part=4"])), "run 1 has no part 4; it has 1, 2, 3");
}

#[test]
fn parts_and_threads_are_listed() {
    let bench = bench_with(&phased());
    assert_in_manual(&body(&bench, &["--parts"]));
    let parts = |args: &[&str]| columns(&bench, &[&["--parts"], args].concat(), &["part", "instructions"]);
    assert_eq!(parts(&[]), json!([[1, 11], [2, 322], [3, 0]]));
    assert_eq!(parts(&["--thread=100", "--top=2"]), json!([[1, 11], [2, 22]]));
    assert_eq!(columns(&bench, &["--parts", "--part=2"], &["label"]), json!([["solved"]]));
    assert_eq!(columns(&bench, &["--threads", "--part=2"], &["tid", "instructions"]), json!([[100, 22], [101, 300]]));
}

#[test]
fn one_function_comes_with_its_callers_and_callees() {
    let bench = bench_with(&demo());
    assert_in_manual(&body(&bench, &["--function", "even"]));
    let calls = columns(&bench, &["-f", "helper"], &["caller", "callee", "cycles"]);
    assert_eq!(calls, json!([["main", "helper", 120], ["fib", "helper", 100]]));
    let tree = |name| columns(&bench, &["--tree", "-f", name], &["depth", "function", "inclusive_cycles"]);
    assert_eq!(tree("helper"), json!([[0, "helper", 220]]));
    assert_eq!(tree("#3"), json!([[0, "even", 60], [1, "odd", 52], [2, "even", 40], [3, "puts", 24]]));
    assert_eq!(columns(&bench, &["--counters", "-f", "?dd", "-f", "even"], &["cycles"]), json!([[36], [24], [12]]));

    let refused = |args: &[&str]| refusal(bench.pwb(["report"]).args(args));
    assert_eq!(refused(&["-f", "help"]), "run 1 has no function 'help'; did you mean helper?");
    assert!(refused(&["-f", "never_run"]).contains("only functions that ran are known"));
    assert!(refused(&["-f", "main", "--object", "libc"]).contains("in the chosen parts, threads and objects"));
    assert_eq!(refused(&["--object", "lib"]), "run 1 has no object 'lib'; it has demo, libc.so.6");
}

#[test]
fn objects_and_thresholds_choose_rows_and_leave_the_total() {
    let bench = bench_with(&demo());
    let names = |args: &[&str]| columns(&bench, args, &["function"]).to_string().replace(['[', ']', '"'], "");
    for object in ["libc", "libc.so.6", "/lib/*", "lib?.*"] {
        assert_eq!(names(&["--object", object]), "puts");
    }
    assert!(text(&bench, &["report", "--object=libc"]).contains("400 cycles, by function\n24 (6.00%) in the code of"));
    // The self costs are 55%, 25%, 6%, 6%, 5% and 3%.
    assert_eq!(names(&["--threshold=6"]), "helper,fib,even,puts");
    assert_eq!(names(&["--threshold=80%"]), "helper,fib");
    assert_eq!(names(&["--threshold=97"]), "helper,fib,even,puts,main");
    assert_eq!(names(&["--threshold=15", "--inclusive"]), "main,helper,fib,even");
    assert_eq!(names(&["--threshold=30", "--tree"]), "main,fib,helper");
    let shown = body(&bench, &["--show=Dr,stalls", "--top=1"]);
    assert!(shown.contains("calls  loads  stalls  function\n 220  55.00%        220  55.00%      2      6     208"));
}

#[test]
fn inlined_functions_get_rows_that_add_up_to_the_total() {
    let mut r = Recorder::new();
    let sort = r.function("sort");
    let inline = |name: &str, parent| Inline { name: name.into(), parent, call: None };
    r.profile.code.inlines = vec![inline("partition", None), inline("swap", Some(InlineId(0))), inline("swap", None)];
    r.enter(sort);
    for (line, (inline, cycles)) in (1..).zip([(None, 15), (Some(0), 50), (Some(1), 30), (Some(2), 5)]) {
        r.run(line, &[1, cycles]).inline = inline.map(InlineId);
    }
    r.end_scope(1, 100);
    let bench = bench_with(&r.profile);
    assert_in_manual(&body(&bench, &["--inlined"]));
    let frames = columns(&bench, &["--inlined", "--thread=100"], &["inlined", "cycles"]);
    assert_eq!(frames, json!([["partition", 50], ["swap", 35], [null, 15]]));
}

#[test]
fn the_miss_rates_are_those_that_the_run_has() {
    assert_in_manual(body(&bench_with(&demo()), &["--summary"]).split_once("\nevent").unwrap().0);
}
