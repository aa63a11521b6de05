//! `pwb run --monitor`, and the counts by TC and by thread.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pwb_counters::event;
use serde_json::Value;

use crate::sample::{Recorder, new_run, store};
use crate::support::*;

const QUICKLY: [&str; 2] = ["--monitor", "--monitor-interval=20"];

fn steady(bench: &Bench) -> PathBuf {
    bench.build(Isa::Mips, "monitor/steady.c", &["-static", "-pthread"])
}

/// A loop with one branch. With no nops a pass takes 3 cycles, of which one is lost to fetching. With 13 it takes 15,
/// since fetching runs ahead.
fn spin(passes: u32, nops: u32) -> String {
    format!("li $t0, {passes}; .balign 32; 1: .rept {nops}; nop; .endr; bnez $t0, 1b; addiu $t0, -1\n")
}

/// Every row of a view, less its run.
fn contents(run: &Run, view: &str) -> Vec<Vec<rusqlite::types::Value>> {
    let sql = format!("SELECT * FROM {view} WHERE run_id = ?1");
    run.rows(&sql, |row| (1..row.as_ref().column_count()).map(|column| row.get(column)).collect())
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

#[test]
fn estimates_of_a_steady_workload_are_within_five_percent() {
    let bench = Bench::new();
    let program = steady(&bench);
    // Stall cycles come in bursts, and a second level hides most. So it takes longer to see enough of them.
    for (core, threads, passes) in [("mips34k", 1, "300000"), ("mips34k", 3, "300000"), ("interaptiv", 2, "900000")] {
        let run = bench.run(&[&QUICKLY[..], &["--arch", core]].concat(), &program, &[&threads.to_string(), passes]);
        let sql = "SELECT tc, code, equals, estimate, exact, error FROM monitor_events
            WHERE run_id = ?1 AND counted >= 10000 AND turns >= 20";
        let mut checked = BTreeMap::<Option<i64>, Vec<String>>::new();
        run.rows(sql, |row| {
            let (tc, code, equals): (Option<i64>, String, String) = (row.get(0)?, row.get(1)?, row.get(2)?);
            let of_tc = tc.map_or("totals WHERE".into(), |tc| format!("tc_events WHERE tc = {tc} AND"));
            let counts = run.counts(&format!("SELECT event, count FROM {of_tc} run_id = ?1"));
            let sum = |terms: &str| terms.split(" + ").map(|event| counts[event]).sum::<i64>();
            let exact = equals.split(" - ").map(sum).reduce(|left, right| left - right).unwrap();
            assert_eq!(row.get::<_, i64>(4)?, exact, "{core}: {code} of {tc:?}");
            let error = row.get::<_, f64>(3)? / exact as f64 - 1.0;
            assert!(error.abs() < 0.05, "{core} with {threads} threads: {code} of {tc:?} is off by {error}");
            assert_near(row.get(5)?, error, 1e-9);
            checked.entry(tc).or_default().push(code);
            Ok(())
        });
        assert_eq!(checked.len(), 1 + threads, "{checked:?}");
        for (tc, codes) in &checked {
            // Branches, returns, loads, stores and D-cache misses; or stalls and cycles.
            let expected: &[&str] = if tc.is_some() { &["r2", "r3", "rf", "r8f", "rb"] } else { &["r12", "r0"] };
            assert!(expected.iter().all(|code| codes.iter().any(|it| it == code)), "{core}: {checked:?}");
        }
    }
}

/// With a mean of 2,000 us at 500 MHz, a turn lasts from 160,256 to 1,839,743 cycles. So the branches have the first
/// turn within a first phase of 2,100,000 cycles, and no second one within 22 x 160,256 = 3,525,632.
#[test]
fn phases_mislead_the_monitor_as_derived_by_hand() {
    let bench = Bench::new();
    let options = ["--monitor", "--monitor-interval=2000"];
    // 700,000 branches in 2,100,000 cycles and 60,000 in 900,000 are taken for 3,000,000 / 3.
    let dense_first = (spin(700_000, 0) + &spin(60_000, 13), 1_000_000.0, 760_000.0);
    // 140,000 in 2,100,000 and 300,000 in 900,000 are taken for 3,000,000 / 15.
    let sparse_first = (spin(140_000, 13) + &spin(300_000, 0), 200_000.0, 440_000.0);
    for (body, estimate, exact) in [dense_first, sparse_first] {
        let run = bench.run(&options, bench.assemble(Isa::Mips, &body, &[]), &[]);
        let of = |code: &str| format!("FROM monitor_events WHERE run_id = ?1 AND tc = 0 AND code = '{code}'");
        assert_near(run.total("cycles") as f64, 3e6, 1e3);
        assert_near(run.value(&format!("SELECT estimate {}", of("r2"))), estimate, 0.003 * estimate);
        assert_near(run.value(&format!("SELECT error {}", of("r2"))), estimate / exact - 1.0, 0.005);

        // The last pair's turn cannot start before cycle 21 x 160,256, and I-cache accesses are not modelled.
        let figures = "(turns > 0) || ' ' || quote(counted) || ' ' || quote(estimate) || ' ' || quote(exact)";
        assert_eq!(run.value::<String>(&format!("SELECT {figures} {}", of("r13"))), "0 NULL NULL 0");
        assert!(run.value::<String>(&format!("SELECT {figures} {}", of("r9"))).ends_with(" NULL NULL NULL"));
    }
    let page = succeed(&mut bench.pwb(["report", "--monitor", "--all"]));
    let lines: Vec<_> = page.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for line in ["0 sc [had no turn]", "I-cache accesses [not modelled]"] {
        assert!(lines.iter().any(|it| it == line), "{page}");
    }
    assert!(lines.iter().any(|it| it.contains(" 440,002 -54.") && it.ends_with("with b and bal")), "{page}");
    assert!(page.contains("a shorter --monitor-interval"), "{page}");
}

#[test]
fn the_monitor_changes_no_count_and_repeats_itself() {
    let bench = Bench::new();
    let program = steady(&bench);
    // The third has more threads than TCs.
    for (tcs, threads) in [("tcs=1", "1"), ("tcs=4", "2"), ("tcs=2", "3")] {
        let run = |options: &[&str]| bench.run(&[options, &["--set", tcs]].concat(), &program, &[threads, "40000"]);
        let (plain, monitored) = (run(&[]), run(&QUICKLY));
        assert_eq!(plain.own("cycles"), monitored.own("cycles"), "{tcs}");
        for view in ["totals", "tc_events", "thread_events", "intervals"] {
            assert_eq!(contents(&plain, view), contents(&monitored, view), "{view} with {tcs}");
        }
        let again = run(&[&QUICKLY[..], &["--model-thread=false", "--trace-chunk=777"]].concat());
        for view in ["monitors", "monitor_events", "monitor_samples"] {
            assert!(contents(&monitored, view) == contents(&again, view), "{view} with {tcs}");
            assert!(contents(&plain, view).is_empty() && !contents(&again, view).is_empty(), "{view}");
        }
    }
}

#[test]
fn a_run_that_is_cut_short_keeps_its_last_turn() {
    let bench = Bench::new();
    let run = bench.try_run(&["--monitor", "--max-instructions=100000"], steady(&bench), &["3", "40000"]);
    assert_eq!(run.status, Some(124));
    let queries = [
        "SELECT running_cycles FROM monitors WHERE run_id = ?1",
        "SELECT elapsed_cycles FROM monitors WHERE run_id = ?1",
        "SELECT sum(cycles) / 2 FROM monitor_events WHERE run_id = ?1 AND tc IS NULL",
    ];
    assert_eq!(queries.map(|sql| run.value::<i64>(sql)), [run.total("cycles"); 3]);
}

#[test]
fn counts_by_tc_add_up_to_the_totals() {
    let bench = Bench::new();
    let run = bench.finish(capture(bench.pwb(["run", "--set", "tcs=3"]).arg(steady(&bench)).args(["4", "40000"])));
    assert_eq!(run.counts("SELECT event, sum(count) FROM tc_events WHERE run_id = ?1 GROUP BY 1"), run.totals());
    assert!(run.stderr.contains("\n4 threads ran on 3 TCs, which had "), "{}", run.stderr);
    let sql = "SELECT count(DISTINCT tc) || ' ' || count(DISTINCT tid) FROM intervals WHERE run_id = ?1";
    assert_eq!(run.value::<String>(sql), "3 4");
    let overlaps = "SELECT count(*) FROM intervals a JOIN intervals b USING (run_id)
        WHERE run_id = ?1 AND (a.tc = b.tc) != (a.tid = b.tid)
        AND a.start_cycle < b.end_cycle AND b.start_cycle < a.end_cycle";
    assert_eq!(run.value::<i64>(overlaps), 0);
}

#[test]
fn samples_follow_the_cycles_and_a_sleep_draws_none() {
    // `brief` takes 900,000 cycles and `long` 2,700,000, in twice the instructions. The sleep is as long as both.
    let (brief, long) = (spin(60_000, 13), spin(900_000, 0));
    let body = format!(
        "jal brief; nop; la $a0, pause; li $a1, 0; li $v0, 4166; syscall; jal outer; nop; j finish; nop
        outer: move $s0, $ra; jal long; nop; jr $s0; nop
        brief: {brief} jr $ra; nop
        long: {long} jr $ra; nop
        .data; pause: .word 0, 7200000"
    );
    let bench = Bench::new();
    let program = bench.assemble(Isa::Mips, &body, &[]);
    let run = bench.finish(capture(bench.pwb(["run", "--monitor", "--monitor-interval=4"]).arg(program)));
    let samples =
        run.counts("SELECT ra_function || '>' || function, count(*) FROM monitor_samples WHERE run_id = ?1 GROUP BY 1");
    // One in 2,000 cycles.
    assert_near(samples["_start>brief"] as f64, 450.0, 45.0);
    assert_near(samples["outer>long"] as f64, 1350.0, 100.0);
    let gaps = "SELECT cycle - lag(cycle) OVER (ORDER BY cycle) AS gap FROM monitor_samples
        WHERE run_id = ?1 AND function = 'long'";
    // Turns last from 100 / 624 to 1,148 / 624 of the mean.
    assert_near(run.value(&format!("SELECT min(gap) FROM ({gaps})")), 320.0, 100.0);
    assert_near(run.value(&format!("SELECT max(gap) FROM ({gaps})")), 3680.0, 100.0);
    let misplaced = "SELECT count(*) FROM monitor_samples WHERE run_id = ?1 AND (pc != address OR ra != ra_address)";
    assert_eq!(run.value::<i64>(misplaced), 0);

    // 2,700,000 instructions, and 900,000 stalls.
    let processor = run.stderr.lines().find(|line| line.starts_with("Processor: 500 MHz, ")).expect(&run.stderr);
    let figures: Vec<f64> = processor.split([' ', '%', ')']).filter_map(|word| word.parse().ok()).collect();
    assert_eq!(figures.len(), 5, "{processor}");
    for (figure, (expected, tolerance)) in
        figures[1..].iter().zip([(50.0, 0.1), (0.75, 0.0), (1.0 / 3.0, 0.03), (1.0 / 3.0, 0.001)])
    {
        assert_near(*figure, expected, tolerance);
    }
    assert!(run.stderr.contains("long (ra in outer)\n") && !run.stderr.contains("TC 1"), "{}", run.stderr);
    let page = succeed(&mut bench.pwb(["report", "--monitor"]));
    assert!(run.stderr.contains(&page[page.find("Monitor: ").unwrap()..]), "{page}");
}

#[test]
fn samples_find_a_short_function_that_stalls() {
    // A division takes over 30 cycles, in a function of 5 instructions that a loop of 34 calls.
    let body = "li $t0, 30000; li $t1, 0x7fffffff
        1: jal divide; nop; .rept 30; nop; .endr; bnez $t0, 1b; addiu $t0, -1; j finish; nop
        divide: div $0, $t1, $t1; mflo $t2; addu $t2, $t2, $t2; jr $ra; nop";
    let bench = Bench::new();
    let run = bench.run(&["--monitor", "--monitor-interval=2"], bench.assemble(Isa::Mips, body, &[]), &[]);
    let sampled = run.value("SELECT avg(function = 'divide') FROM monitor_samples WHERE run_id = ?1");
    assert_near(sampled, run.own("cycles")["divide"] as f64 / run.total("cycles") as f64, 0.05);
}

#[test]
fn miss_ratios_are_of_the_same_turns() {
    // Of four loads, one reads a line that is new.
    let body = "la $s0, lines; li $t0, 100000
        1: lw $t1, 0($s0); addu $t1, $t1, $t1; lw $t1, 4($s0); lw $t1, 8($s0); lw $t1, 12($s0); addiu $s0, 32
        bnez $t0, 1b; addiu $t0, -1
        .bss; .balign 32; lines: .skip 32 * 100001";
    let bench = Bench::new();
    let run = bench.run(&QUICKLY, bench.assemble(Isa::Mipsel, body, &[]), &[]);
    let stored: f64 = run.value("SELECT miss_ratio FROM monitor_events WHERE run_id = ?1 AND tc = 0 AND code = 'r8d'");
    assert_near(stored, 0.25, 0.002);
    let rows: Vec<Value> =
        serde_json::from_str(&succeed(&mut bench.pwb(["report", "--monitor", "--format", "json"]))).unwrap();
    let ratio = |event: &str| rows.iter().find(|row| row["event"] == event).unwrap()["miss_ratio"].as_f64();
    assert_near(ratio("Load misses").unwrap(), stored, 1e-9);
    assert_eq!([ratio("Loads"), ratio("Store misses"), ratio("I-cache misses")], [None; 3]);
}

#[test]
fn the_monitor_is_refused_where_it_cannot_run_or_did_not() {
    let bench = Bench::new();
    for (isa, core) in [(Isa::Mips, "mips24k"), (Isa::Mips, "mips74k"), (Isa::X86_64, "x86-64")] {
        let run = bench.try_run(&["--monitor", "--arch", core], bench.assemble(isa, "", &[]), &[]);
        assert_eq!((run.status, run.stderr.lines().count()), (Some(125), 1), "{}", run.stderr);
        assert!(run.stderr.contains(&format!("{core} has none")), "{}", run.stderr);
    }
    let program = bench.assemble(Isa::Mips, "", &[]);
    for options in [&["--monitor-interval=5"][..], &["--monitor", "--monitor-interval=0"]] {
        assert_eq!(bench.try_run(options, &program, &[]).status, Some(2), "{options:?}");
    }
    bench.run(&[], &program, &[]);
    let output = capture(&mut bench.pwb(["report", "--monitor"]));
    assert_eq!(output.status.code(), Some(125));
    assert!(text(&output.stderr).contains("was made without the monitor"), "{output:?}");
}

#[test]
fn tcs_and_threads_are_as_the_manual_shows() {
    use event::*;
    let mut recorder = Recorder::new();
    recorder.profile.events = vec![INSTRUCTIONS, CYCLES, LOADS, STORES, DCACHE_LOAD_MISSES, DCACHE_STORE_MISSES];
    let counts = [[100, 150, 10, 0, 0, 0], [100, 650, 40, 0, 10, 0]];
    let function = recorder.function("work");
    for (tid, counts) in (100..).zip(counts) {
        recorder.enter(function);
        recorder.run(2, &counts);
        recorder.end_scope(1, tid);
    }
    recorder.profile.tc_totals = [counts[0], [0; 6], counts[1]].map(Vec::from).into();
    let bench = Bench::new();
    store(&bench.path("pwb.db"), &new_run("demo"), &recorder.profile);
    let page = succeed(&mut bench.pwb(["report", "--counters", "--all"]));
    let tables = &page[page.find("\ntc ").expect(&page)..];
    assert!(include_str!("../../docs/reports.md").contains(&format!("```text{tables}```")), "{page}");
}
