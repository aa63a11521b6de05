//! `--pipeline`: the cycles that it shows are the model's own, and those that can be derived by hand.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::page::Page;
use crate::support::*;

const WHOLE: [&str; 2] = ["--pipeline=0", "--pipeline-cycles=100000"];
/// So that a C library's start fits into a window.
const QUICK_MEMORY: [&str; 3] = ["--set=memory.latency=20", "--set=memory.open_row_saving=5", "--set=tlb.refill=9"];

fn brief(bench: &Bench) -> PathBuf {
    bench.build(Isa::Mips, "pipeline/brief.c", &["-static", "-pthread", "-minterlink-compressed"])
}

fn record(bench: &Bench, program: &Path, options: &[&[&str]]) -> Run {
    bench.run(&[&QUICK_MEMORY, &options.concat()[..]].concat(), program, &[])
}

/// What each TC did in each cycle.
fn cycles(run: &Run) -> BTreeMap<i64, Vec<String>> {
    let sql = "SELECT start_cycle, end_cycle, concat_ws(' ', tc, tid, state, charged, address, instruction, function)
        FROM pipeline WHERE run_id = ?1 ORDER BY 3";
    let mut cycles = BTreeMap::<i64, Vec<String>>::new();
    for (start, end, text) in run.rows(sql, |row| <(i64, i64, String)>::try_from(row)) {
        (start..end).for_each(|cycle| cycles.entry(cycle).or_default().push(text.clone()));
    }
    cycles
}

#[test]
fn a_whole_run_adds_up_to_its_counts_and_changes_none() {
    let bench = Bench::new();
    let program = brief(&bench);
    for core in ["--arch=mips34k", "--arch=mips24k", "--arch=interaptiv", "--arch=mips74k"] {
        let (plain, run) = (record(&bench, &program, &[&[core]]), record(&bench, &program, &[&[core], &WHOLE]));
        let counted = |run: &Run, events: &str| {
            run.counts(&format!(
                "SELECT concat_ws(' ', tid, address, event), sum(count) FROM instruction_events
                WHERE run_id = ?1 AND count > 0 AND event {events} GROUP BY 1"
            ))
        };
        let shown = |event: &str, sum: &str, condition: &str| {
            let select = format!("SELECT concat_ws(' ', tid, address, {event}), {sum} FROM pipeline");
            run.counts(&format!("{select} WHERE run_id = ?1 AND {condition} GROUP BY 1"))
        };
        assert_eq!(run.totals(), plain.totals(), "{core}");
        let causes = counted(&plain, "GLOB 'cycles_*'");
        assert!(shown("'cycles_' || state", "sum(cycles)", "charged") == causes, "{core}");
        let instructions = shown("'instructions'", "count(DISTINCT sequence)", "state = 'issue'");
        assert!(instructions == counted(&plain, "= 'instructions'"), "{core}");
        let misses = shown("'icache_misses'", "count(*)", "misses GLOB '*icache_misses*'");
        assert_eq!(misses, counted(&plain, "= 'icache_misses'"), "{core}");

        let cycles = cycles(&run);
        assert_eq!(cycles.len() as i64, run.total("cycles"), "{core}: each cycle is charged once");
        let issues = cycles.values().map(|states| states.iter().filter(|it| it.contains(" issue ")).count());
        assert_eq!(issues.max(), Some(if core.ends_with("74k") { 2 } else { 1 }), "{core}");
        let tcs = run.value::<i64>("SELECT count(DISTINCT tc) FROM pipeline WHERE run_id = ?1");
        assert_eq!(tcs > 1, core.ends_with("34k") || core.ends_with("aptiv"), "{core}");
        // The clock is that of the other views, also after the sleep.
        let end = |view: &str| run.value::<i64>(&format!("SELECT max(end_cycle) FROM {view} WHERE run_id = ?1"));
        assert_eq!(end("pipeline"), end("intervals"), "{core}");
    }
}

#[test]
fn a_window_is_a_slice_of_the_whole() {
    let bench = Bench::new();
    let program = brief(&bench);
    for core in ["--arch=mips34k", "--arch=mips74k"] {
        let whole = cycles(&record(&bench, &program, &[&[core], &WHOLE]));
        let first_in = |name| *whole.iter().find(|(_, it)| it.iter().any(|state| state.ends_with(name))).unwrap().0;
        let asleep = whole.keys().zip(whole.keys().skip(1)).find(|&(last, next)| next - last > 1).unwrap().0 + 1;
        let (work, woken) = (first_in(" work"), first_in(" after_sleep"));
        let cases = [
            (vec!["--pipeline=work".into(), "--pipeline-skip=333".into()], work + 333),
            (vec!["--pipeline=after_sleep".into(), "--trace-chunk=64".into()], woken),
            (vec![format!("--pipeline={}", work + 777), "--model-thread=false".into()], work + 777),
            (vec![format!("--pipeline={}", asleep - 100)], asleep - 100),
            (vec![format!("--pipeline={}", asleep + 100)], asleep + 100),
            (vec![format!("--pipeline={woken}"), "--pipeline-skip=5".into()], woken + 5),
        ];
        for (options, start) in cases {
            let options: Vec<&str> = options.iter().map(String::as_str).collect();
            let expected: BTreeMap<_, _> = whole.range(start..).take(200).map(|(&at, it)| (at, it.clone())).collect();
            assert_eq!(cycles(&record(&bench, &program, &[&[core], &options])), expected, "{core} {options:?}");
        }
    }
}

#[test]
fn a_window_passes_over_what_runs_without_instrumentation() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mips, "regions/macros.c", FREESTANDING);
    let run = record(&bench, &program, &[&["--instr-atstart=no"], &WHOLE]);
    let shown = run.counts("SELECT function, max(end_cycle) FROM pipeline WHERE run_id = ?1 GROUP BY 1");
    let names = ["work_before", "work_between", "work_zeroed", "work_unseen"];
    assert_eq!(names.map(|name| shown.contains_key(name)), [false, false, true, true]);
    assert_eq!(shown.into_values().max(), run.value("SELECT max(end_cycle) FROM intervals WHERE run_id = ?1"));
}

/// `body` runs three times to warm up. The fourth time its second load is of a new line, and its branch is taken.
const HAZARDS: &str = "
    la $s0, cells; move $s1, $s0; li $a0, 0
    .rept 3; jal body; nop; .endr
    addiu $s1, $s0, 64; li $a0, 1; jal last_time; nop; j finish; nop
last_time: j body; nop
    .balign 64
body: sync
    lw $t0, 0($s0); addu $t1, $t0, $t0
    lw $t2, 0($s1); subu $t3, $t2, $t0
    bnez $a0, 1f; nop; nop
1:  jr $ra; nop
    .bss; .balign 128; cells: .skip 128";

#[test]
fn a_load_use_stall_a_miss_and_a_wrong_prediction() {
    let bench = Bench::new();
    let program = bench.assemble(Isa::Mips, HAZARDS, &[]);
    for (core, penalty) in [("--arch=mips24k", 4), ("--arch=mips34k", 5)] {
        let run = bench.run(&[core, "--pipeline=last_time", "--pipeline-cycles=400"], &program, &[]);
        let sql = "SELECT substr(instruction, 1, 2), state, cycles, ifnull(misses, '') FROM pipeline
            WHERE run_id = ?1 AND function = 'body' AND instruction != 'sync' ORDER BY start_cycle LIMIT 10";
        let rows = run.rows(sql, |row| <(String, String, i64, String)>::try_from(row));
        let rows: Vec<_> = rows.iter().map(|it| (&*it.0, &*it.1, it.2, &*it.3)).collect();
        // A load's result can be used after 2 cycles, and memory adds 60.
        let expected = [
            ("lw", "issue", 1, ""),
            ("ad", "load_use", 1, ""),
            ("ad", "issue", 1, ""),
            ("lw", "issue", 1, "dcache_load_misses"),
            ("su", "dcache", 61, ""),
            ("su", "issue", 1, ""),
            ("bn", "issue", 1, ""),
            ("no", "issue", 1, ""),
            ("bn", "mispredict", penalty, ""),
            ("jr", "issue", 1, ""),
        ];
        assert_eq!(rows, expected, "{core}");
    }
}

/// The cycles of a window of `pair.c` by TC, state and whether they are charged.
fn pair(options: &[&str], args: &[&str]) -> Vec<(String, i64)> {
    let options = [options, &["--bare-metal", "--pipeline=50,000", "--max-instructions=60000"]].concat();
    let bench = Bench::new();
    let run = bench.try_run(&options, guest("pipeline/pair.c"), args);
    let sql = "SELECT concat_ws(' ', tc, state, charged), sum(cycles) FROM pipeline WHERE run_id = ?1 GROUP BY 1";
    Vec::from_iter(run.counts(sql))
}

#[test]
fn two_tcs_hide_each_others_stalls() {
    // In four cycles each TC loads, waits for that, adds, and is passed over.
    let each = |tc| [("issue 1", 100), ("load_use 0", 50), ("ready 0", 50)].map(|it| (format!("{tc} {}", it.0), it.1));
    assert_eq!(pair(&[], &[]), [each(0), each(1)].concat());
}

#[test]
fn a_trap_holds_up_the_other_tc() {
    // In 100 cycles TC 1 traps for 98 and issues. TC 0 issues once, and its loads have long arrived by then, though
    // every other time it first waits a cycle for one.
    let states = pair(&["--set=fpu=none", "--set=trap.fpu=98"], &["floats"]);
    let expected = [
        ("0 held 0", 195),
        ("0 issue 1", 2),
        ("0 load_use 0", 1),
        ("0 ready 0", 2),
        ("1 issue 1", 2),
        ("1 ready 0", 2),
        ("1 trap 1", 196),
    ];
    assert_eq!(states, expected.map(|(state, cycles)| (state.to_owned(), cycles)));
}

#[test]
fn the_report_has_every_format() {
    let bench = Bench::new();
    let program = bench.assemble(Isa::Mips, HAZARDS, &[]);
    let run = bench.run(&["--pipeline=last_time", "--pipeline-cycles=400"], &program, &[]);
    let report = |format| succeed(&mut bench.pwb(["report", "--pipeline", "--format", format]));
    let text = report("table");
    let words: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().skip(1).collect()).collect();
    let has = |start: &[&str], end: &[&str]| words.iter().any(|it| it.starts_with(start) && it.ends_with(end));
    assert!(has(&["61", "dcache"], &["[subu", "$t3,", "$t2,", "$t0]", "body"]), "{text}");
    assert!(has(&["issue"], &["lw", "$t2,", "($s1)", "body", "dcache_load_misses"]), "{text}");

    let spans = run.value::<i64>("SELECT count(*) FROM pipeline WHERE run_id = ?1") as usize;
    let rows: Vec<serde_json::Value> = serde_json::from_str(&report("json")).unwrap();
    assert!(rows.iter().any(|row| row["state"] == "dcache" && row["cycles"] == 61 && row["function"] == "body"));
    assert_eq!([rows.len(), report("csv").lines().count() - 1, report("markdown").lines().count() - 2], [spans; 3]);
}

#[test]
fn a_window_that_cannot_be_had_is_refused() {
    let bench = Bench::new();
    let (mips, x86) = (bench.assemble(Isa::Mips, HAZARDS, &[]), bench.assemble(Isa::X86_64, "", &[]));
    let cases: [(&[&str], _, _, _); 6] = [
        (&["--pipeline=last_tim"], &mips, 125, "no function has that name; did you mean last_time?"),
        (&["--pipeline=1000000"], &mips, 125, "before the window began"),
        (&["--pipeline=body", "--pipeline-skip=18446744073709551615"], &mips, 125, "before the window began"),
        (&["--pipeline=0"], &x86, 125, "needs a MIPS core"),
        (&["--pipeline=0", "--pipeline-cycles=100001"], &mips, 2, "100000"),
        (&["--pipeline-cycles=5"], &mips, 2, "--pipeline <"),
    ];
    for (options, program, status, message) in cases {
        let run = bench.try_run(options, program, &[]);
        assert!(run.status == Some(status) && run.stderr.contains(message), "{options:?}: {}", run.stderr);
    }
    bench.run(&[], &mips, &[]);
    let report = capture(&mut bench.pwb(["report", "--pipeline"]));
    assert!(report.status.code() == Some(125) && text(&report.stderr).contains("pwb run --pipeline"));
}

#[test]
fn the_manual_is_right() {
    let said = Page::read("docs/pipeline.md").follow(&Bench::new());
    let costliest = &said.results("In the database")[0][0];
    assert!(costliest["state"] == "dcache" && costliest["function"] == "sum", "{costliest}");
}
