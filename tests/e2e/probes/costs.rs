//! `pwb cost`, and regions in the trace.

use std::path::Path;

use serde_json::Value;

use super::disassembly;
use crate::support::*;

/// The rows of `pwb cost` for one name and unit, each as its count, mean, best, worst, stddev, p50, p90 and p99.
fn cost(bench: &Bench, options: &[&str], name: &str, unit: &str) -> Vec<[f64; 8]> {
    let rows: Vec<Value> =
        serde_json::from_str(&succeed(bench.pwb(["cost", "--format", "json"]).args(options))).unwrap();
    let columns = ["count", "mean", "best", "worst", "stddev", "p50", "p90", "p99"];
    let rows = rows.iter().filter(|row| row["name"] == name && row["unit"] == unit);
    rows.map(|row| columns.map(|column| row[column].as_f64().unwrap())).collect()
}

#[test]
fn regions_cost_what_is_in_them() {
    let bench = Bench::new();
    for isa in [Isa::Mips, Isa::I386] {
        let run = bench.run(&["--set", "clock.mhz=250"], bench.build(isa, "probes/regions.c", &[]), &[]);
        // The loop has two instructions and runs 1 to 10 times.
        let of = |name, unit| cost(&bench, &[], name, unit)[0];
        assert_eq!(of("spin", "instructions"), [10.0, 11.0, 2.0, 20.0, 33_f64.sqrt(), 10.0, 18.0, 20.0], "{isa}");
        assert_eq!([of("empty", "instructions")[3], of("empty", "cycles")[3]], [0.0; 2], "{isa}");
        assert_eq!(of("once", "instructions")[..2], [1.0, 8.0], "{isa}");
        assert_eq!(super::hits(&run, "once"), 1, "{isa}");
        assert_eq!(of("spin", "ns")[3], 4.0 * of("spin", "cycles")[3], "{isa}");
        let slept = of("all", "elapsed_ns")[1] - of("all", "ns")[1];
        assert!((4.9e6..5.1e6).contains(&slept), "{isa} {slept}");
        let between = cost(&bench, &["--from", "spin", "--to", "spin%end"], "spin to spin%end", "instructions");
        assert_eq!(between, [of("spin", "instructions")], "{isa}");

        let trace: Value =
            serde_json::from_str(&succeed(&mut bench.pwb(["export", "--format", "trace", "-o", "-"]))).unwrap();
        let times = |phase: &str, name: &str| {
            let events = trace["traceEvents"].as_array().unwrap().iter();
            let events = events.filter(|event| event["ph"] == phase && event["name"] == name);
            events.map(|event| (250.0 * event["ts"].as_f64().unwrap()).round() as i64).collect::<Vec<_>>()
        };
        let stamps = |probe: &str| -> Vec<i64> {
            run.rows(&format!("SELECT cycles FROM probe_events WHERE run_id = ?1 AND probe = '{probe}'"), |row| {
                row.get(0)
            })
        };
        assert_eq!(
            [times("i", "spin"), times("b", "spin"), times("e", "spin")],
            ["spin", "spin", "spin%end"].map(stamps)
        );
    }
}

#[test]
fn runs_vary_only_with_their_input() {
    let bench = Bench::new();
    let source = "__attribute__((noipa)) void spin(int n) { __asm__ volatile(\"1: dec %0; jnz 1b\" : \"+r\"(n)); }\n\
        int main(int argc, char **argv) { spin(argc); spin(3 * argc); }";
    let program = bench.compile(Isa::X86_64, &bench.write("spin.c", source), &["-fcf-protection=none"]);
    for args in [&[][..], &[], &["a", "b", "c"]] {
        bench.run(&["--probe", "spin%return", "--name", "spin"], &program, args);
    }
    // A call has two instructions a round and a return, so the runs' means are 5, 5 and 17.
    let rows = cost(&bench, &["--every", "sp*"], "spin", "instructions");
    assert_eq!(rows.iter().map(|row| row[1]).collect::<Vec<_>>(), [5.0, 5.0, 17.0, 9.0]);
    assert_eq!(rows[3][..5], [3.0, 9.0, 5.0, 17.0, 32_f64.sqrt()]);
    assert!(succeed(&mut bench.pwb(["cost", "1", "2"])).contains("do not vary"));
    assert!(!succeed(&mut bench.pwb(["cost", "1", "3"])).contains("do not vary"));
    let refusal = capture(&mut bench.pwb(["cost", "--of", "main"]));
    assert!(refusal.status.code() == Some(125) && text(&refusal.stderr).contains("--probe main%return"));
}

#[test]
fn a_disabled_lttng_tracepoint_costs_its_test_and_branch() {
    let bench = Bench::new();
    let folder = format!("-I{}", guest("probes").display());
    let program = bench.build(Isa::X86_64, "probes/lttng.c", &[&folder, "-llttng-ust", "-ldl"]);
    // From one nop to the next, the way leads past a branch that is not taken.
    let code = disassembly(Isa::X86_64, &program, "serve");
    let between: Vec<_> = code.split(|(_, text)| text.trim() == "nop").nth(1).unwrap().iter().map(|it| &it.1).collect();
    assert!(between.iter().any(|text| text.contains("lttng_ust_tracepoint_app___request")), "{between:?}");
    assert_eq!(
        between.iter().filter(|text| text.starts_with('j') || text.starts_with("call")).count(),
        1,
        "{between:?}"
    );

    bench.run(&[], &program, &[]);
    let length = between.len() as f64;
    assert_eq!(
        cost(&bench, &[], "tracepoint", "instructions"),
        [[1000.0, length, length, length, 0.0, length, length, length]]
    );
    // Once its line is in the cache and its branch is predicted, each instruction takes a cycle.
    assert_eq!(cost(&bench, &[], "tracepoint", "cycles")[0][7], length);
}

#[test]
fn each_tracing_style_is_dearer_than_the_next() {
    let bench = Bench::new();
    let workload = Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads/tracing.c");
    for core in ["mips34k", "x86-64"] {
        bench.run(&["--arch", core], &workload, &["500"]);
        for unit in ["instructions", "cycles"] {
            let styles = ["disabled marker", "custom probe", "typed tracepoint", "format-string marker"];
            let costs = styles.map(|style| cost(&bench, &[], style, unit)[0]);
            assert!(costs.iter().all(|cost| cost[0] == 500.0), "{core}");
            assert!(costs.is_sorted_by(|a, b| a[1] < b[1]), "{core} {unit} {costs:?}");
        }
    }
}
