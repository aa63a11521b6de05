//! Each way in which a gate could pass by accident.

use std::fs;

use pwb_counters::InlineId;
use pwb_counters::profile::Inline;
use pwb_store::{Param, Status};

use super::*;

#[test]
fn a_limit_is_on_the_inclusive_cost_and_holds_to_the_last_instruction() {
    // parse goes from 100 to 107, and the total from 1,100 to 1,107.
    let bench = bench_with(&["parse 10 > scan 90"], &["parse 10 > scan 97"]);
    for limit in ["parse:Ir=7%", "parse:instructions=7", "parse:cycles<=214", "instructions=0.64%", "cycles=14"] {
        passes(&bench, limit);
    }
    for limit in ["parse:Ir=6.99%", "parse:instructions=6", "parse:cycles<=213", "instructions=0.63%", "cycles=13"] {
        fails(&bench, limit, "EXCEEDED");
    }
    assert_eq!(diff(&bench, &["new", "base", "--limit=parse:Ir=0"]).0, 0);
    assert_eq!(diff(&bench, &["base", "new", "--limit=Ir=0", "--limit=Ir=50%"]).0, 3);
    assert_eq!(diff(&bench, &["base", "new"]).0, 0);
    assert_eq!(diff(&bench, &["base", "new", "--limit=parse=2"]).0, 3);
    assert_eq!(diff(&bench, &["base", "new", "--limit=Ir=two"]).0, 2);
    assert_eq!(diff(&bench, &["base", "", "--limit=Ir=2"]).0, 125);
}

#[test]
fn an_unsound_run_fails_on_either_side_and_in_every_format() {
    let whole = || profile(&["f 10"]);
    let ended = |status, exit_code| NewRun { status, exit_code, ..new_run("bad") };
    let (mut truncated, mut empty) = (whole(), whole());
    truncated.scopes[0].truncated = true;
    empty.scopes.clear();
    for (run, bad, reason) in [
        (ended(Status::Signaled, 139), whole(), "killed by a signal"),
        (ended(Status::Limit, 124), whole(), "stopped at a limit"),
        (ended(Status::Interrupted, 130), whole(), "was interrupted"),
        (ended(Status::Failed, 125), Profile::default(), "run failed"),
        (ended(Status::Exited, 1), whole(), ", and the base with "),
        (NewRun { model_version: 0, ..new_run("bad") }, whole(), "differ in model version"),
        (new_run("bad"), truncated, "filled its call tree"),
        (new_run("bad"), empty, "counted no instructions"),
    ] {
        let bench = bench_of([(new_run("good"), whole()), (run, bad)]);
        for (base, new, format) in
            [("good", "bad", "table"), ("bad", "good", "csv"), ("good", "bad", "json"), ("bad", "good", "markdown")]
        {
            let (status, said) = diff(&bench, &[base, new, "--limit=cycles<=99999", "--format", format]);
            assert!(status == 3 && said.contains(reason), "{reason}: {status}\n{said}");
        }
    }
}

#[test]
fn two_runs_that_crashed_alike_fail() {
    let crashed = |name| (NewRun { status: Status::Signaled, exit_code: 139, ..new_run(name) }, profile(&[]));
    fails(&bench_of([crashed("base"), crashed("new")]), "Ir=2%", "killed by a signal");
}

#[test]
fn a_run_is_no_baseline_for_itself() {
    let bench = bench_of([(new_run("bench"), profile(&["f 1"])), (new_run("bench"), profile(&["f 999"]))]);
    fs::copy(bench.path("pwb.db"), bench.path("copy.db")).unwrap();
    for base in ["bench", "2", "./pwb.db:", "copy.db:bench"] {
        let (status, said) = diff(&bench, &[base, "bench", "--limit=Ir=2%"]);
        assert!(status == 3 && said.contains("are the same run"), "{base}: {said}");
    }
    assert_eq!(diff(&bench, &["copy.db:1", "bench", "--limit=Ir=100%"]).0, 0);
}

#[test]
fn what_a_limit_names_must_be_in_both_runs() {
    let mut new = profile(&["parse_text 1", "idle 0"]);
    new.events.pop();
    let bench = bench_of([(new_run("base"), profile(&["parse 100", "idle 5"])), (new_run("new"), new)]);
    fails(&bench, "parse:Ir=2%", "not in the new run");
    fails(&bench, "parse_text:Ir<=100", "not in the base run");
    fails(&bench, "parse*:Ir=2%", "2 of 2 limits");
    fails(&bench, "parze:Ir=2%", "did you mean parse?");
    fails(&bench, "idle:Ir=2%", "none of its instructions");
    fails(&bench, "stalls=2%", "run 2 has no event 'stalls'");
    fails(&bench, "cycels=2%", "did you mean cycles?");
}

#[test]
fn no_percentage_allows_a_rise_from_zero() {
    let mut r = Recorder::new();
    let main = r.function("main");
    r.enter(main);
    r.run(1, &[1000, 2000, 1]);
    r.end_scope(1, 100);
    let bench = bench_of([(new_run("base"), profile(&[])), (new_run("new"), r.profile)]);
    fails(&bench, "loads=1000000%", "from 0");
    passes(&bench, "loads=1");
    passes(&bench, "stores=0%");
}

#[test]
fn a_function_that_lost_work_to_an_inlined_copy_fails() {
    let mut new = profile(&["sum 10", "caller 500"]);
    new.code.inlines.push(Inline { name: "sum".into(), parent: None, call: None });
    new.code.instructions.last_mut().unwrap().inline = Some(InlineId(0));
    let bench = bench_of([(new_run("base"), profile(&["sum 10", "caller 1 > sum 100"])), (new_run("new"), new)]);
    fails(&bench, "sum:Ir=2%", "inlined into caller");

    fails(&bench_with(&["sum@? 10", "sum@? 10"], &["sum@? 10"]), "sum:Ir=2%", "calls fell from 2 to 1");
    passes(&bench_with(&["sum 10", "sum 10"], &["sum 10"]), "sum:Ir=2%");
}

#[test]
fn one_namesake_cannot_hide_behind_another() {
    let bench = bench_with(&["init@a.c 10", "init@b.c 900"], &["init@b.c 500", "init@a.c 20"]);
    fails(&bench, "init:Ir=2%", "1 of 2 limits");
    let bench = bench_with(&["f(int) 10", "f(long) 900"], &["f(int) 20", "f(long) 500"]);
    fails(&bench, "f:Ir=2%", "1 of 2 limits");
    passes(&bench, "f(long):Ir=2%");
    let bench = bench_with(&["init@?1 10", "init@?2 900"], &["init@?1 20", "init@?2 500"]);
    fails(&bench, "init:Ir=2%", "several functions have that name");
}

#[test]
fn a_clone_neither_hides_cost_nor_doubles_it() {
    // 100 in each, though the inclusive costs of the base's two pieces add up to 190.
    let split = ["f 10 > f.part.0 90"];
    passes(&bench_with(&["f 100"], &split), "f:Ir=0");
    fails(&bench_with(&split, &["f 101"]), "f:Ir=0", "EXCEEDED");
    fails(&bench_with(&["f 100"], &["f 100", "f.constprop.0 1"]), "f:Ir=0", "EXCEEDED");
    passes(&bench_with(&["f.isra.0 100"], &["f.constprop.3.isra.1 100"]), "f.isra.0:Ir=0");
}

#[test]
fn a_failure_outlasts_a_closed_pipe() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let bench = bench_with(&["f 1"], &["f 2"]);
    assert_eq!(bench.pwb(["diff", "1", "2", "--limit=Ir=0"]).stdout(writer).status().unwrap().code(), Some(3));
}

#[test]
fn a_model_that_was_turned_off_saves_no_cycles() {
    for key in ["cache.simulate", "branch.simulate"] {
        let run = |name, word: Option<&str>| {
            let params = word.iter().map(|word| (key.into(), Param::parse(word))).collect();
            (NewRun { params, ..new_run(name) }, profile(&[]))
        };
        fails(&bench_of([run("base", Some("yes")), run("new", Some("no"))]), "cycles=2%", "not counted alike");
        passes(&bench_of([run("base", Some("yes")), run("new", None)]), "cycles=2%");
    }
}

#[test]
fn a_namesake_in_the_c_library_is_not_the_programs_function() {
    let mut new = profile(&["read_int 10", "printf@lib 5 > read_int@lib 9", "scanf@lib 7"]);
    new.code.inlines.push(Inline { name: "read_int".into(), parent: None, call: None });
    new.code.instructions.last_mut().unwrap().inline = Some(InlineId(0));
    let bench = bench_of([(new_run("base"), profile(&["read_int 10", "printf@lib 5"])), (new_run("new"), new)]);
    passes(&bench, "read_int:Ir=0");
    fails(&bench, "read_*:Ir=0", "1 of 2 limits");
    fails(&bench, "printf:Ir=0", "EXCEEDED");
}
