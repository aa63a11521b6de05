//! The scheduler, futexes, and counts per thread.

use std::collections::BTreeSet;

use super::*;

#[test]
fn threads_wait_for_each_other_and_keep_their_own_state() {
    check_everywhere("threads");
}

#[test]
fn a_racy_program_repeats_exactly_and_another_seed_differs() {
    for isa in [Isa::Mips, Isa::X86_64] {
        let bench = Bench::new();
        let program = bench.build(isa, "tasks/race.c", &["-static"]);
        let outcome = |options: &[&str]| {
            let run = bench.run(options, &program, &[]);
            let counts = run.counts("SELECT tid || event, count FROM thread_events WHERE run_id = ?1");
            (run.stdout, counts)
        };
        let first = outcome(&[]);
        let pacings = ["--model-thread=true", "--model-thread=false", "--trace-chunk=100"].into_iter().cycle();
        pacings.take(if isa.is_mips() { 19 } else { 3 }).for_each(|pacing| assert_eq!(outcome(&[pacing]), first));

        // An update is lost only if a turn ends between a load and its store.
        let outputs: BTreeSet<_> = (1..=4).map(|seed| outcome(&[&format!("--seed={seed}")]).0).collect();
        assert!(outputs.len() > 1 && outputs.iter().all(|output| output.ends_with(" 3000\n")), "{outputs:?}");
        assert!(outputs.iter().any(|output| !output.starts_with("300000 ")), "{outputs:?}");
    }
}

#[test]
fn each_attempt_at_ll_and_sc_is_one_load_and_one_store() {
    let bench = Bench::new();
    let run = bench.run(&["--turn=23", "--cpus=1"], bench.build(Isa::Mips, "tasks/race.c", &["-static"]), &[]);
    assert!(run.stdout.ends_with(" 3000\n"), "{}", run.stdout);
    let counts_of = |opcodes: &str| {
        run.counts(&format!(
            "SELECT event, sum(count) FROM instruction_events
             WHERE run_id = ?1 AND function = 'add_atomically' AND bytes GLOB '{opcodes}*' AND count > 0
                 AND event IN ('instructions', 'loads', 'stores') GROUP BY event"
        ))
    };
    let (ll, sc) = (counts_of("c[0-3]"), counts_of("e[0-3]"));
    let attempts = ll["instructions"];
    assert!(attempts > 3000, "no turn ended between the two");
    assert_eq!(ll, [("instructions".into(), attempts), ("loads".into(), attempts)].into());
    assert_eq!((sc["instructions"], sc["stores"], sc.get("loads")), (attempts, attempts, None));
}

#[test]
fn no_length_of_turn_changes_a_result_or_a_count() {
    for (isa, flags, step) in [(Isa::Mips, &[][..], 1), (Isa::Mipsel, &["-mips16"], 7), (Isa::X86_64, &[], 7)] {
        let bench = Bench::new();
        let program = bench.build(isa, "tasks/branchy.c", &[FREESTANDING, flags].concat());
        let status = capture(qemu(isa).arg(&program)).status.code();
        let outcome = |options: &[&str]| {
            let run = bench.try_run(options, &program, &[]);
            let each = "SELECT address || event, count FROM instruction_events WHERE run_id = ?1 AND count > 0";
            (run.status, run.counts(each), run.calls())
        };
        let unbroken = outcome(&[]);
        assert_eq!(unbroken.0, status);
        for turn in (1..=50).step_by(step) {
            let broken = outcome(&[&format!("--turn={turn}")]);
            let changed: Vec<_> = broken.1.iter().filter(|(key, count)| unbroken.1.get(*key) != Some(count)).collect();
            assert!(broken == unbroken, "{isa} with turns of {turn}: {changed:?}");
        }
    }
}

#[test]
fn counts_and_call_trees_are_per_thread_and_add_up() {
    for isa in Isa::ALL {
        let bench = Bench::new();
        let run = bench.run(&["--turn=211", "--cpus=2"], bench.build(isa, "tasks/scopes.c", &["-static"]), &[]);
        let sums = |view: &str, column: &str| {
            run.counts(&format!("SELECT event, sum({column}) FROM {view} WHERE run_id = ?1 GROUP BY event"))
        };
        let totals = run.totals();
        for sums in [sums("thread_events", "count"), sums("context_events", "self")] {
            ["instructions", "loads", "stores"]
                .iter()
                .for_each(|&event| assert_eq!(sums[event], totals[event], "{isa}"));
        }

        let paths = run.counts(
            "WITH RECURSIVE
             node AS MATERIALIZED (SELECT * FROM context_events WHERE run_id = ?1 AND event = 'instructions'),
             path(id, place, names, calls) AS (
                 SELECT context_id, pid || '/' || tid, '', calls FROM node WHERE function IN ('worker', 'run')
                 UNION ALL
                 SELECT context_id, place, names || iif(function GLOB '*_handler' OR function GLOB 'after_*'
                     OR function IN ('repeat', 'leaf', 'crash'), ' ' || function, ' _'), node.calls
                 FROM path JOIN node ON parent_id = id)
             SELECT place || replace(replace(replace(names, ' _ _', ' _'), ' _ _', ' _'), ' _ _', ' _'), sum(calls)
             FROM path WHERE names GLOB '*leaf' OR names GLOB '*after_*[a-z]' OR names GLOB '*escaping_handler'
             GROUP BY 1",
        );
        // `_` stands for frames of the C library.
        let expected = [
            ("1000/1000 after_jump", 2),
            ("1000/1000 crash escaping_handler", 2),
            ("1000/1001 _ outer_handler _ inner_handler repeat leaf", 2),
            ("1000/1001 after_signals", 1),
            ("1000/1001 repeat leaf", 30000),
            ("1000/1002 _ outer_handler _ inner_handler repeat leaf", 2),
            ("1000/1002 after_signals", 1),
            ("1000/1002 repeat leaf", 50000),
            ("1003/1003 repeat leaf", 700),
        ];
        assert_eq!(paths, expected.map(|(path, calls)| (path.to_owned(), calls)).into(), "{isa}");
    }
}

#[test]
fn a_deadlock_ends_the_run_with_each_threads_stack() {
    for isa in [Isa::Mips, Isa::X86_64] {
        let bench = Bench::new();
        let run = bench.try_run(&[], ways(&bench, isa), &["deadlock"]);
        assert_eq!(run.status, Some(128 + 9));
        let parts: Vec<_> = run.stderr.split("\nthread ").collect();
        let [reason, first, second] = parts[..] else { panic!("{}", run.stderr) };
        assert!(reason.contains("deadlock"), "{reason}");
        for (stack, tid, caller) in [(first, "1000", "main"), (second, "1001", "right_to_left")] {
            assert!(
                stack.starts_with(tid) && ["in futex", "take_both", caller].iter().all(|word| stack.contains(word))
            );
        }
    }
}

#[test]
fn a_thousand_threads_live_at_once() {
    let bench = Bench::new();
    let run = bench.run(&[], ways(&bench, Isa::Mips), &["crowd", "1000"]);
    assert_eq!(run.value::<i64>("SELECT count(DISTINCT tid) FROM thread_events WHERE run_id = ?1"), 1001);
}

#[test]
fn the_guest_sees_the_chosen_number_of_processors() {
    for (isa, cpus) in [(Isa::Mips, 40), (Isa::X86_64, 3)] {
        let bench = Bench::new();
        let run = bench.run(&[&format!("--cpus={cpus}")], ways(&bench, isa), &["processors"]);
        assert_eq!(run.stdout, format!("{cpus} {} {cpus}\nok\n", cpus - 1));
    }
}
