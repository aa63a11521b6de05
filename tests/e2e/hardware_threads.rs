//! Linux threads on the thread contexts of a 34K.

use std::path::PathBuf;

use crate::support::*;

fn program(bench: &Bench) -> PathBuf {
    bench.build(Isa::Mipsel, "contexts.c", &["-static", "-pthread"])
}

/// An event's total for two threads on two contexts, as a part of that on one.
fn with_two_contexts(kind: &str, event: &str) -> f64 {
    let bench = Bench::new();
    let program = program(&bench);
    let total = |tcs| bench.run(&[tcs], &program, &[kind, "2"]).total(event) as f64;
    total("--set=tcs=2") / total("--set=tcs=1")
}

#[test]
fn a_second_context_hides_misses() {
    let ratio = with_two_contexts("miss", "cycles");
    assert!((0.5..=0.7).contains(&ratio), "{ratio}");
}

#[test]
fn threads_that_never_stall_gain_nothing() {
    let ratio = with_two_contexts("never-stall", "cycles");
    assert!((0.95..=1.01).contains(&ratio), "{ratio}");
}

#[test]
fn contexts_thrash_the_cache_that_they_share() {
    let ratio = with_two_contexts("fit", "dcache_load_misses");
    assert!(ratio > 5.0, "{ratio}");
}

#[test]
fn one_busy_context_takes_the_cycles_of_the_single_pipeline() {
    let bench = Bench::new();
    for (name, flags) in [("mixed.c", FREESTANDING), ("exceptions.cpp", &[]), ("calls.c", &["-mips16"])] {
        let program = bench.build(Isa::Mips, name, flags);
        for core in ["--arch=mips34k", "--arch=interaptiv"] {
            let totals = |option| bench.run(&[core, "--cpus=1", option], &program, &["qsort"]).totals();
            let single = totals("--set=tcs=1");
            assert_eq!(totals("--set=tcs=4"), single, "{name} {core}");
            assert_eq!(totals("--always-interleave"), single, "{name} {core}");
        }
    }
}

#[test]
fn contexts_add_up_and_repeat() {
    let bench = Bench::new();
    let program = program(&bench);
    let by_context = "SELECT tc || ' ' || event, count FROM tc_events WHERE run_id = ?1";
    let run = bench.run(&[], &program, &["spin", "6"]);
    assert_eq!(run.counts("SELECT event, sum(count) FROM tc_events WHERE run_id = ?1 GROUP BY 1"), run.totals());
    assert_eq!(
        run.value::<i64>("SELECT count(*) FROM tc_events WHERE run_id = ?1 AND event = 'cycles' AND count > 0"),
        4
    );
    for options in [&[][..], &["--model-thread=false", "--trace-chunk=64"]] {
        assert_eq!(bench.run(options, &program, &["spin", "6"]).counts(by_context), run.counts(by_context));
    }
}

#[test]
fn affinity_picks_the_context() {
    let bench = Bench::new();
    let run = bench.run(&[], program(&bench), &["never-stall", "3", "pinned"]);
    let on_two =
        run.value::<i64>("SELECT count FROM tc_events WHERE run_id = ?1 AND tc = 2 AND event = 'instructions'");
    assert!(on_two >= 3 * 40_000 * 64 && run.total("instructions") - on_two < 100_000, "{on_two}");
}

#[test]
fn halving_the_run_ahead_changes_cycles_by_under_one_percent() {
    let bench = Bench::new();
    let program = program(&bench);
    for (kind, threads) in [("spin", "4"), ("spin", "2"), ("miss", "4"), ("fit", "2")] {
        let cycles = |option| bench.run(&[option], &program, &[kind, threads]).total("cycles") as f64;
        let usual = cycles("--set=tc.run_ahead=1024");
        for option in ["--set=tc.run_ahead=512", "--set=tc.run_ahead=64"] {
            let ratio = cycles(option) / usual;
            assert!((ratio - 1.0).abs() < 0.01, "{kind} {threads} {option}: {ratio}");
        }
    }
}

#[test]
fn only_cores_with_hardware_threads_take_them() {
    let bench = Bench::new();
    let run = bench.try_run(&["--arch=mips74k", "--set=tcs=2"], bench.assemble(Isa::Mips, "", &[]), &[]);
    assert!(run.status == Some(125) && run.stderr.contains("no hardware threads"), "{}", run.stderr);
}
