//! Calls, contexts and inclusive costs where the stack does not simply grow and shrink.

use std::collections::BTreeMap;

use crate::support::*;

/// What holds for every run.
fn assert_consistent(run: &Run) {
    for (event, total) in run.totals() {
        assert_eq!(run.own(&event).values().sum::<i64>(), total, "{event}");
    }
    let over = "SELECT count(*) FROM function_events JOIN totals USING (run_id, event) \
                WHERE run_id = ?1 AND (inclusive > count OR inclusive < self)";
    assert_eq!(run.value::<i64>(over), 0);
}

/// The callers of a function, with how often each called it.
fn callers(run: &Run, callee: &str) -> BTreeMap<String, i64> {
    run.counts(&format!("SELECT caller, sum(count) FROM calls WHERE run_id = ?1 AND callee = '{callee}' GROUP BY 1"))
}

fn assert_callers(run: &Run, callee: &str, expected: &[(&str, i64)]) {
    let expected: BTreeMap<_, _> = expected.iter().map(|&(caller, count)| (caller.to_owned(), count)).collect();
    assert_eq!(callers(run, callee), expected, "callers of {callee}");
}

/// The functions in each calling context of `function`, from `main` down.
fn chains(run: &Run, function: &str) -> Vec<String> {
    let sql = format!(
        "WITH RECURSIVE contexts AS MATERIALIZED (SELECT * FROM context_events WHERE run_id = ?1 AND event = 'cycles'),
        chain (id, names, function) AS (
            SELECT context_id, function, function FROM contexts WHERE function = 'main'
            UNION ALL SELECT context_id, names || ' ' || c.function, c.function FROM contexts c, chain WHERE parent_id = id)
        SELECT names FROM chain WHERE function = '{function}' ORDER BY 1"
    );
    run.rows(&sql, |row| row.get(0))
}

#[test]
fn recursion_tail_calls_and_longjmp() {
    let bench = Bench::new();
    for isa in Isa::ALL {
        let program = bench.build(isa, "calls.c", &[]);
        let run = |case| {
            let run = bench.run(&[], &program, &[case]);
            assert_consistent(&run);
            assert_eq!(chains(&run, "after"), ["main after"], "{isa} {case}");
            let (own, inclusive) = (run.own("instructions"), run.inclusive("instructions"));
            (run, own, inclusive)
        };

        // fib(n) makes 2 * F(n + 1) - 1 calls, and F(16) is 987.
        let (fib, own, inclusive) = run("fib");
        assert_callers(&fib, "fib", &[("main", 1), ("fib", 1972)]);
        let thunks: i64 = own.iter().filter(|(name, _)| name.contains("get_pc_thunk")).map(|(_, count)| count).sum();
        assert!((own["fib"]..=own["fib"] + thunks).contains(&inclusive["fib"]));

        let (tail, own, inclusive) = run("tail");
        assert_callers(&tail, "even", &[("main", 1), ("odd", 500_000)]);
        assert_callers(&tail, "odd", &[("even", 500_000)]);
        assert_eq!(chains(&tail, "even"), ["main even", "main even odd even"]);
        assert_eq!(inclusive["even"], own["even"] + own["odd"]);

        // The work at the bottom is done with both functions on the stack.
        let (mutual, own, inclusive) = run("mutual");
        assert_callers(&mutual, "ping", &[("main", 1), ("pong", 10)]);
        assert!(inclusive["pong"] > own["work"] * 4 / 5 && inclusive["ping"] > inclusive["pong"]);

        let (longjmp, ..) = run("longjmp");
        assert_callers(&longjmp, "dive", &[("main", 3), ("dive", 15)]);
        assert_eq!(chains(&longjmp, "dive"), ["main dive"]);

        let (paths, ..) = run("paths");
        assert_eq!([chains(&paths, "x"), chains(&paths, "y")], [["main a helper x"], ["main b helper y"]]);
    }
}

#[test]
fn calls_through_the_plt_reach_their_target_from_their_caller() {
    let bench = Bench::new();
    for isa in Isa::ALL {
        let plt = if isa.is_mips() { "-mplt" } else { "-Wl,-z,ibtplt" };
        for flags in [&["-Wl,-z,lazy"][..], &["-Wl,-z,now"], &["-fno-pie", "-no-pie", plt], &["-static"]] {
            let run = bench.run(&[], bench.build(isa, "calls.c", flags), &["qsort"]);
            assert_consistent(&run);
            assert_callers(&run, "qsort", &[("main", 3)]);
            // The compiler turns atoi into strtol, which the library has other names for.
            let parses =
                run.calls().into_iter().filter(|(call, _)| call.starts_with("compare>") && call.contains("strto"));
            assert_eq!(
                parses.filter(|(call, _)| !call.contains('@')).map(|(_, count)| count).sum::<i64>(),
                6,
                "{isa} {flags:?}"
            );
            let glue = "SELECT count(*) FROM calls WHERE run_id = ?1 AND caller LIKE '%@plt'";
            assert_eq!(run.value::<i64>(glue), 0, "{isa} {flags:?}");
            assert_eq!(chains(&run, "after"), ["main after"]);
        }
    }
}

#[test]
fn exceptions_unwind_the_stack() {
    let bench = Bench::new();
    for isa in Isa::ALL {
        let run = bench.run(&[], bench.build(isa, "exceptions.cpp", &[]), &[]);
        assert_consistent(&run);
        assert_eq!(chains(&run, "after()"), ["main after()"], "{isa}");
        assert_callers(&run, "relay(int)", &[("main", 4)]);
        let frames = [1, 2, 3].map(|depth| format!("void shapes::descend<{depth}>(int)"));
        assert_callers(&run, "shapes::Guard::~Guard()", &frames.each_ref().map(|frame| (frame.as_str(), 4)));
        assert_callers(&run, &frames[0], &[(&frames[1], 4)]);
    }
}

#[test]
fn lines_and_inlined_functions() {
    let bench = Bench::new();
    let source = "static volatile int sink;
        static inline __attribute__((always_inline)) void put(int value) {
            sink = value;
        }
        int main(void) {
            for (int i = 0; i < 1000; i++)
                put(i);
            return 0;
        }";
    let source = bench.write("inline.c", source);
    for isa in Isa::ALL {
        let run = bench.run(&[], bench.compile(isa, &source, &[]), &[]);
        let line = "SELECT count FROM line_events WHERE run_id = ?1 AND file LIKE '%/inline.c' AND line = 3 AND event = 'stores'";
        assert_eq!(run.value::<i64>(line), 1000, "{isa}");
        let inlined = "SELECT self FROM inlined_events WHERE run_id = ?1 AND inlined = 'put' AND event = 'stores'";
        assert_eq!(run.value::<i64>(inlined), 1000);
        assert!(!run.own("instructions").contains_key("put"));
    }
}

/// glibc's loader starts so on x86-64.
#[test]
fn a_call_that_ends_a_function_returns_into_the_next() {
    let bench = Bench::new();
    let body = "call callee; next: nop; nop; jmp finish; callee: ret";
    let run = bench.run(&[], bench.assemble(Isa::X86_64, body, &[]), &[]);
    assert_callers(&run, "next", &[("_start", 1)]);
    let by_context = "SELECT function, self FROM context_events WHERE run_id = ?1 AND event = 'instructions'";
    assert_eq!(run.counts(by_context), run.own("instructions"));
    assert_eq!(run.inclusive("instructions")["next"], 6);
}
