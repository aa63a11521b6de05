//! `pwb report --counters`, and what the summary says of causes and of the kernel's emulation.

use pwb_counters::event;
use pwb_counters::profile::Profile;
use serde_json::{Value, json};

use crate::sample::{Recorder, new_run, store};
use crate::support::*;

/// `main` runs 100 instructions in 150 cycles, and `walk` 100 in 650.
fn two_functions() -> Profile {
    use event::*;
    let mut recorder = Recorder::new();
    recorder.profile.events =
        vec![INSTRUCTIONS, CYCLES, LOADS, DCACHE_LOAD_MISSES, CYCLES_ISSUE, CYCLES_MISPREDICT, CYCLES_DCACHE];
    for (name, counts) in [("main", [100, 150, 10, 0, 100, 50, 0]), ("walk", [100, 650, 40, 10, 100, 50, 500])] {
        let function = recorder.function(name);
        recorder.enter(function);
        recorder.run(2, &counts);
    }
    recorder.end_scope(0, 1);
    recorder.profile
}

#[test]
fn the_stack_is_as_the_manual_shows() {
    let bench = Bench::new();
    store(&bench.path("pwb.db"), &new_run("demo"), &two_functions());
    let page = succeed(&mut bench.pwb(["report", "--counters"]));
    assert!(include_str!("../../docs/reports.md").contains(&format!("```text\n{page}```")), "{page}");

    let rows = succeed(&mut bench.pwb(["report", "--counters", "--format", "json", "--top", "1"]));
    let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
    let figures = rows.iter().map(|row| json!([row["function"], row["cpi"], row["cycles_mispredict"]]));
    assert_eq!(figures.collect::<Vec<_>>(), [json!([null, 4.0, 100]), json!(["walk", 6.5, 50])]);
}

#[test]
fn the_stack_fits_a_narrow_terminal() {
    let bench = Bench::new();
    bench.run(&[], guest("floats.c"), &[]);
    let (db, run) = pwb_store::open_run(&bench.path("pwb.db"), None).unwrap();
    for width in [80, 100, 120] {
        let style = pwb_report::Style { width: Some(width), colour: false };
        let options = pwb_report::Options { view: pwb_report::View::Counters, style, ..<_>::default() };
        let (page, _) = pwb_report::report(&db, run, &options).unwrap();
        let tables = page.lines().skip(2).filter(|line| !line.starts_with("Not shown"));
        assert!(tables.map(|line| line.chars().count()).all(|columns| columns <= width), "{page}");
        assert!(["\nissue ", "\njtlb_data_misses ", "% of returns"].iter().all(|part| page.contains(part)), "{page}");
    }
}

#[test]
fn the_summary_says_what_the_kernel_or_an_added_fpu_did() {
    let bench = Bench::new();
    let summary = |body: &str, options: &[&str]| {
        text(&capture(bench.pwb(["run"]).args(options).arg(bench.assemble(Isa::Mips, body, &[]))).stderr)
    };
    // Each pass issues two instructions and loses one cycle to fetching.
    let plain = summary("li $t0, 100000; .balign 32; 1: bnez $t0, 1b; addiu $t0, -1", &[]);
    assert!(plain.contains("\nCycles by cause: issue 67%, fetch 33%; "), "{plain}");
    assert!(!plain.contains("FPU") && !plain.contains("unaligned"), "{plain}");

    let body = "mtc1 $0, $f0; add.s $f0, $f0, $f0; lw $t0, 1($sp); lw $t0, 2($sp); lh $t0, 1($sp)";
    let added = summary(body, &[]);
    assert!(added.contains("no FPU, so one was added at half the clock for 2 FPU instructions; --set fpu=none"));
    assert!(added.contains("The kernel carried out 3 unaligned accesses"), "{added}");
    let emulated = summary(body, &["--set", "fpu=none"]);
    assert!(emulated.contains("The kernel emulated 2 FPU instructions") && !emulated.contains("added"), "{emulated}");
}
