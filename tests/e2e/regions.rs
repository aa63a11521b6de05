//! Callgrind's macros, and its options for regions and parts.

use std::collections::{BTreeMap, BTreeSet};

use crate::callgrind::{DEFAULT, cache_options, compare, counts_of, dumps, run_with};
use crate::support::*;

const ALL: [Isa; 4] = [Isa::X86_64, Isa::I386, Isa::Mips, Isa::Mipsel];

fn labels(run: &Run) -> Vec<String> {
    run.rows("SELECT DISTINCT part, label FROM parts WHERE run_id = ?1 ORDER BY part", |row| row.get(1))
}

/// The calls of `tick` in each part.
fn ticks(run: &Run) -> Vec<i64> {
    let sql = "SELECT (SELECT coalesce(sum(count), 0) FROM call_sites c
            WHERE (c.run_id, c.part) = (p.run_id, p.part) AND callee IN ('tick', 'tick()'))
        FROM parts p WHERE run_id = ?1 AND event = 'cycles' ORDER BY part";
    run.rows(sql, |row| row.get(0))
}

/// Every way of adding up a run gives its totals.
fn assert_consistent(run: &Run) {
    for view in ["parts", "thread_events", "tc_events", "instruction_events"] {
        let sql = format!("SELECT event, sum(count) FROM {view} WHERE run_id = ?1 GROUP BY event");
        assert_eq!(run.counts(&sql), run.totals(), "{view}");
    }
    let contexts = run.counts("SELECT event, sum(self) FROM context_events WHERE run_id = ?1 GROUP BY event");
    assert_eq!(contexts, run.totals());
    let sql = "SELECT count(*) FROM calls c WHERE run_id = ?1 AND cycles != (SELECT total(cycles) FROM call_sites s
        WHERE (s.run_id, s.caller_id, s.callee_id) = (c.run_id, c.caller_id, c.callee_id))";
    assert_eq!(run.value::<i64>(sql), 0, "the sites of a call add up to it");
}

#[test]
fn the_macros_give_callgrinds_parts_and_counts() {
    let bench = Bench::new();
    let options = [cache_options(DEFAULT), vec!["--instr-atstart=no".into()]].concat();
    for isa in X86 {
        let program = bench.build(isa, "regions/macros.c", FREESTANDING);
        let (run, expected) = (run_with(&bench, &program, &options), dumps(&bench, &program, &options));
        let triggers = Vec::from_iter(expected.iter().map(|dump| dump.trigger.as_str()));
        assert_eq!(triggers, ["Client Request", "Client Request: second", "Program termination"]);
        assert_eq!(labels(&run), ["CALLGRIND_DUMP_STATS", "second", "the end of the run"]);
        // Callgrind learns that a block has run only at the start of the next. So the block that ends in a request
        // escapes a zero, slips into the part after a dump, and is lost at a stop or the exit.
        let strays = [
            &["ask_dump +", "ask_zero -"][..],
            &["ask_dump -", "ask_dump_at +"],
            &["_start +", "ask_dump_at -", "ask_stop +"],
        ];
        let mut balance = BTreeMap::<_, i64>::new();
        for ((dump, strays), part) in expected.into_iter().zip(strays).zip(1..) {
            let mut found = BTreeSet::new();
            for line in compare(counts_of(&run, part), dump.counts) {
                let [function, event, count] = Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
                found.insert(format!("{function} {}", &count[..1]));
                *balance.entry(format!("{function} {event}")).or_default() += count.parse::<i64>().unwrap();
            }
            assert_eq!(Vec::from_iter(found), strays, "{isa}, part {part}");
        }
        assert!(balance.iter().all(|(key, &count)| count == 0 || !key.starts_with("ask_dump")), "{balance:?}");
        assert_eq!(balance["ask_zero instructions"], -balance["ask_stop instructions"]);
        assert_consistent(&run);
    }
}

#[test]
fn the_macros_cut_a_mips_run_at_the_same_places() {
    let bench = Bench::new();
    for (isa, core) in [(Isa::Mips, "mips34k"), (Isa::Mipsel, "mips74k")] {
        let program = bench.build(isa, "regions/macros.c", FREESTANDING);
        let run = bench.run(&["--arch", core, "--instr-atstart=no"], &program, &[]);
        assert_eq!(labels(&run), ["CALLGRIND_DUMP_STATS", "second", "the end of the run"]);
        // A round stores once.
        let sql = "SELECT part || ' ' || function || ' ' || sum(count) FROM instruction_events
            WHERE run_id = ?1 AND event = 'stores' AND function LIKE 'work%' GROUP BY part, function";
        let expected =
            ["1 work_first 300", "2 work_first 600", "2 work_second 500", "3 work_first 300", "3 work_last 800"];
        assert_eq!(run.rows(sql, |row| row.get::<_, String>(0)), expected);
        // After the restart the cache is empty, and 300 rounds reach 300 lines at a stride of 37 words.
        let sql = "SELECT sum(count) FROM instruction_events
            WHERE run_id = ?1 AND part = 3 AND function = 'work_first' AND event LIKE 'dcache_%_misses'";
        assert!(run.value::<i64>(sql) >= 300);
        assert_consistent(&run);
    }
}

/// The program makes 100 ticks, `descend` 30 and `inner` 5, then 1000, `descend` 10 and `inner` 5, and 10,000.
const PHASES: [(&[&str], &[i64]); 7] = [
    (&["--toggle-collect=descend"], &[50]),
    (&["--toggle-collect=desc*", "--toggle-collect=inner"], &[40]),
    (&["--toggle-collect=descend", "--collect-atstart=yes"], &[11_100]),
    (&["--zero-before=descend"], &[10_015]),
    (&["--dump-before=descend"], &[100, 1035, 10_015]),
    (&["--dump-after=descend", "--zero-before=descend"], &[35, 15, 10_000]),
    (&["--dump-after=inner", "--toggle-collect=descend"], &[35, 15, 0]),
];

#[test]
fn options_that_name_a_function_collect_what_they_say() {
    let bench = Bench::new();
    for isa in ALL {
        let program = bench.build(isa, "regions/phases.c", FREESTANDING);
        for (options, expected) in PHASES {
            let run = bench.run(options, &program, &[]);
            assert_eq!(ticks(&run), expected, "{isa} {options:?}");
            assert_consistent(&run);
        }
        let (whole, region) = (bench.run(&[], &program, &[]), bench.run(PHASES[0].0, &program, &[]));
        assert_eq!(region.total("cycles"), whole.inclusive("cycles")["descend"]);
        assert_eq!(region.calls()["main>descend"], 2);
    }
}

#[test]
fn options_that_name_a_function_count_as_callgrinds_do() {
    let bench = Bench::new();
    let program = bench.build(Isa::X86_64, "regions/phases.c", FREESTANDING);
    for (options, _) in PHASES {
        let options = Vec::from_iter(options.iter().map(|option| option.to_string()).chain(cache_options(DEFAULT)));
        let (run, expected) = (run_with(&bench, &program, &options), dumps(&bench, &program, &options));
        assert_eq!(labels(&run).len(), expected.len());
        for (dump, part) in expected.into_iter().zip(1..) {
            assert_eq!(labels(&run)[part - 1].replace("the end of the run", "Program termination"), dump.trigger);
            let mut found = compare(counts_of(&run, part), dump.counts);
            found.retain(|line| line != "_start instructions +3");
            assert_eq!(found, [""; 0], "{options:?}, part {part}");
        }
    }
}

#[test]
fn each_call_site_has_its_own_cost() {
    let bench = Bench::new();
    let run = bench.run(&[], bench.build(Isa::Mips, "regions/phases.c", FREESTANDING), &[]);
    let sql =
        "SELECT instructions FROM call_sites WHERE run_id = ?1 AND caller = 'main' AND callee = 'spin' ORDER BY line";
    let [small, medium, large]: [i64; 3] = run.rows(sql, |row| row.get(0)).try_into().unwrap();
    assert!(medium > small && large - medium == 10 * (medium - small));
}

#[test]
fn a_region_ends_however_it_is_left_and_takes_in_its_threads() {
    const INSIDE: i64 = 1 + 2 + 4 + 8 + 100 + 200 + 16;
    let bench = Bench::new();
    for isa in [Isa::X86_64, Isa::Mips] {
        let program = bench.build(isa, "regions/ways_out.cpp", &["-pthread"]);
        for options in
            [&["--toggle-collect=measured"][..], &["--toggle-collect=job::measured", "--toggle-collect=worker"]]
        {
            let run = bench.run(options, &program, &[]);
            assert_eq!(ticks(&run), [INSIDE], "{isa} {options:?}");
            assert_eq!(run.value::<i64>("SELECT count(DISTINCT tid) FROM thread_events WHERE run_id = ?1"), 3);
        }
        let run = bench.run(&["--instr-atstart=no"], &program, &["again"]);
        assert_eq!(ticks(&run), [8 + 100 + 200]);
        assert_consistent(&run);
    }
}

#[test]
fn a_region_that_never_ran_is_an_error() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mips, "regions/phases.c", FREESTANDING);
    for (option, message) in [
        ("--toggle-collect=decsend", "--toggle-collect=decsend: no function has that name; did you mean descend?"),
        ("--dump-after=unused", "--dump-after=unused: the function was never entered"),
        ("--zero-before=melted", "it was only inlined, into main"),
        ("--instr-atstart=no", "nothing was collected: instrumentation was off at the start"),
        ("--collect-atstart=no", "nothing was collected: collection was off at the start"),
    ] {
        let run = bench.try_run(&[option], &program, &[]);
        assert!(run.status == Some(125) && run.stderr.contains(message), "{option}: {}", run.stderr);
        assert_eq!(run.value::<String>("SELECT status FROM runs WHERE id = ?1"), "failed");
    }
    let cut_short = bench.try_run(&["--toggle-collect=decsend", "--max-instructions=1000"], &program, &[]);
    assert!(
        cut_short.status == Some(124) && cut_short.stderr.contains("did you mean descend?"),
        "{}",
        cut_short.stderr
    );
    let zeroed = bench.try_run(&["--toggle-collect=halved", "--zero-before=inner"], &program, &[]);
    assert!(zeroed.status == Some(125) && zeroed.stderr.contains("the counts were zeroed"), "{}", zeroed.stderr);
    let warning = bench.run(&["--toggle-collect=halved"], &program, &[]).stderr;
    assert_eq!(warning, "pwb: --toggle-collect=halved does not apply where the function was inlined, as in main\n");
    assert_eq!(bench.run(&["--toggle-collect=descend"], &program, &[]).stderr, "");
}

#[test]
fn a_tutorials_options_are_accepted_on_every_core() {
    let bench = Bench::new();
    let options = "--tool=callgrind --callgrind-out-file=out --dump-instr=yes --cache-sim=no --cache-sim=yes --cacheuse=yes \
        --simulate-hwpref=yes --branch-sim=yes --collect-jumps=yes --separate-callers=3";
    for isa in ALL {
        let program = bench.build(isa, "regions/macros.c", FREESTANDING);
        let run = bench.run(&Vec::from_iter(options.split_whitespace()), &program, &[]);
        assert!(run.stderr.contains("--simulate-hwpref=yes is ignored beside --cacheuse=yes"), "{}", run.stderr);
        assert!(run.total("l1_unused_bytes") > 0 && bench.path("out").exists());
        assert_consistent(&run);
    }
}

#[test]
fn a_plt_stub_is_no_region() {
    let bench = Bench::new();
    let source = bench.write("hello.c", "#include <stdio.h>\nint main(void) { return puts(\"hello\") < 0; }");
    let run = bench.try_run(&["--toggle-collect=puts@plt"], bench.compile(Isa::X86_64, &source, &[]), &[]);
    assert!(run.status == Some(125) && run.stderr.contains("only passes a call on"), "{}", run.stderr);
}

#[test]
fn options_that_change_nothing_are_accepted_and_named_if_ignored() {
    let bench = Bench::new();
    let program = bench.build(Isa::X86_64, "regions/phases.c", FREESTANDING);
    let options = "-v -v --separate-callers3=spin --separate-recs10=descend --trace-children=yes --max-threads=900 \
        --log-file=log --fn-skip=a --fn-skip=b";
    let run = bench.run(&Vec::from_iter(options.split_whitespace()), &program, &[]);
    assert_eq!(run.stderr, "pwb: --fn-skip is ignored\npwb: --log-file is ignored\n");
    assert_eq!(run.totals(), bench.run(&[], &program, &[]).totals());
}

#[test]
fn the_monitor_is_never_set_against_the_counts_of_a_region() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mips, "regions/macros.c", FREESTANDING);
    let refused = bench.try_run(&["--arch=mips34k", "--monitor", "--toggle-collect=tick"], &program, &[]);
    assert!(refused.status == Some(125) && refused.stderr.contains("watches whole runs"), "{}", refused.stderr);
    let run = bench.run(&["--arch=mips34k", "--monitor"], &program, &[]);
    assert!(run.stderr.contains("the monitor's results are left out"), "{}", run.stderr);
    assert_eq!(run.value::<i64>("SELECT count(*) FROM monitors WHERE run_id = ?1"), 0);
}

/// One word of each of 64 lines is read once, so each line wastes 28 of its 32 bytes and costs 1000.
#[test]
fn cache_use_on_mips_is_as_derived() {
    let bench = Bench::new();
    let body = "la $t0, lines; li $t1, 64\n1: lw $t2, 0($t0); addiu $t1, -1; bnez $t1, 1b; addiu $t0, 32
        .data; .balign 32; lines: .space 2048";
    let run = bench.run(&["--cacheuse=yes"], bench.assemble(Isa::Mips, body, &[]), &[]);
    let sql =
        "SELECT event, count FROM instruction_events WHERE run_id = ?1 AND bytes = '8d0a0000' AND event LIKE 'l1_%'";
    assert_eq!(Vec::from_iter(run.counts(sql).into_values()), [64 * 1000, 64 * 28]);
}

#[test]
fn a_zero_drops_the_cache_use_of_what_ran_before_it() {
    let bench = Bench::new();
    for isa in [Isa::X86_64, Isa::Mips] {
        let program = bench.build(isa, "regions/phases.c", FREESTANDING);
        let run = bench.run(&["--cacheuse=yes", "--zero-before=halved"], &program, &[]);
        let sql = "SELECT count(*) FROM (SELECT address FROM instruction_events WHERE run_id = ?1
            EXCEPT SELECT address FROM instruction_events WHERE run_id = ?1 AND event = 'instructions' AND count > 0)";
        assert_eq!(run.value::<i64>(sql), 0, "{isa}: only instructions that were collected are charged");
        assert_consistent(&run);
    }
}

#[test]
fn the_timeline_adds_up_to_the_totals_whatever_the_chunks() {
    let bench = Bench::new();
    for isa in [Isa::X86_64, Isa::Mips] {
        let program = bench.build(isa, "mixed.c", FREESTANDING);
        let timeline = |options: &[&str]| {
            let run = bench.run(options, &program, &[]);
            assert_eq!(
                run.counts("SELECT event, sum(count) FROM timeline WHERE run_id = ?1 GROUP BY event"),
                run.totals()
            );
            let sql = "SELECT end_cycle - start_cycle, count FROM timeline WHERE run_id = ?1 AND event = 'cycles'";
            run.rows(sql, |row| Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?)))
        };
        let stretches = timeline(&[]);
        assert!((64..=128).contains(&stretches.len()) && stretches.iter().all(|(length, cycles)| length == cycles));
        assert_eq!(timeline(&["--trace-chunk=100", "--model-thread=false"]), stretches);
    }
}
