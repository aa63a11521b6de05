//! `pwb explore` finds what is planted, and nothing where nothing is.

use serde_json::Value;

use super::*;
use crate::page::shell;

/// The status, and the results.
fn explore(bench: &Bench, options: &[&str], program: &Path, arg: &[&str]) -> (i32, Vec<Value>) {
    let output = capture(bench.pwb(["explore", "--format", "json"]).args(options).arg(program).args(arg));
    let results = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
    (output.status.code().unwrap(), results)
}

/// What the two commands of a result do: the status of the run, and what the debugger says of its end.
fn repeat(bench: &Bench, result: &Value) -> (i32, String) {
    let run = capture(&mut shell(bench, result["run"].as_str().unwrap()));
    let script = format!("printf 'continue\\ncontinue\\n' | {}", result["debug"].as_str().unwrap());
    (run.status.code().unwrap(), succeed(&mut shell(bench, &script)))
}

fn with_outcome<'a>(results: &'a [Value], outcome: &str) -> &'a Value {
    results.iter().find(|it| it["outcome"] == outcome).unwrap_or_else(|| panic!("no {outcome} in {results:#?}"))
}

fn finds_the_planted_bugs(isa: Isa) {
    let bench = Bench::new();
    let program = task_manager(&bench, isa, &["-static"]);
    // Fewer than the default, to be quick.
    let options = ["--schedules", "80", "--watch", "stats"];
    let (status, results) = explore(&bench, &options, &program, &[]);
    let lost = with_outcome(&results, "exit 1");
    let (run_status, session) = repeat(&bench, lost);
    assert_eq!((status, run_status), (3, 1));
    assert_has(&session, &["exited with status 1", &format!("hash {}", lost["state"].as_str().unwrap())]);

    let (status, results) = explore(&bench, &options, &program, &["deadlock"]);
    let (run_status, session) = repeat(&bench, with_outcome(&results, "deadlock"));
    assert_eq!((status, run_status), (3, 137));
    assert_has(&session, &["a deadlock", "from audit"]);

    let (status, results) = explore(&bench, &options, &program, &["fixed"]);
    assert_eq!((status, results.len(), &results[0]["schedules"]), (0, 1, &80.into()));
}

#[test]
fn the_lost_update_and_the_deadlock_are_found_on_mips() {
    finds_the_planted_bugs(Isa::Mips);
}

#[test]
fn the_lost_update_and_the_deadlock_are_found_on_x86_64() {
    finds_the_planted_bugs(Isa::X86_64);
}

#[test]
fn other_races_are_found_and_a_correct_program_passes() {
    let bench = Bench::new();
    let program = bench.build(Isa::X86_64, "debug/races.c", &["-static"]);
    let explore = |kind| explore(&bench, &["--schedules", "60", "--max-instructions", "2000000"], &program, &[kind]);
    for (kind, column) in [("silent", "state"), ("split", "output"), ("early", "output")] {
        let (status, results) = explore(kind);
        assert!(status == 3 && results.len() == 2 && results[0][column] != results[1][column], "{kind}: {results:#?}");
    }
    assert_eq!(repeat(&bench, with_outcome(&explore("crash").1, "crash (SIGSEGV)")).0, 139);
    assert_eq!(repeat(&bench, with_outcome(&explore("hang").1, "no end")).0, 124);
    assert_eq!(explore("correct").0, 0);
}

#[test]
fn the_report_says_what_differs_however_many_run_at_once() {
    let bench = Bench::new();
    let program = task_manager(&bench, Isa::X86_64, &["-static"]);
    let report = |jobs| {
        text(&capture(bench.pwb(["explore", "--schedules=60", "--jobs", jobs, "--watch=stats"]).arg(&program)).stdout)
    };
    let alone = report("1");
    assert_eq!(alone, report("3"));
    assert_has(
        &alone,
        &["stats.work: 1600 -> 1", "standard output, line 1: \"sum 1279200, work 1600\" -> ", " run --seed 9"],
    );
    let mistyped = capture(bench.pwb(["explore", "--watch", "stat.work"]).arg(&program));
    assert_eq!((mistyped.status.code(), text(&mistyped.stderr).lines().count()), (Some(125), 1));
}
