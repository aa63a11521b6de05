//! The limits of docs/limits.md, and the caps that a host may set. Those of processes and probes are tested with them.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

fn grow(bench: &Bench, isa: Isa) -> PathBuf {
    bench.compile(isa, &Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads/bench/grow.c"), &["-static"])
}

/// `pwb run` after `ulimit CAP`.
fn run_under(bench: &Bench, cap: &str, program: &Path, args: &[&str]) -> Run {
    let mut command = Command::new("bash");
    command.args(["-c", &format!("ulimit {cap} && exec \"$@\""), "bash", env!("CARGO_BIN_EXE_pwb"), "run", "--quiet"]);
    bench.finish(capture(command.current_dir(bench.path("")).env_remove("PWB_DB").arg(program).args(args)))
}

fn assert_says(run: &Run, status: i32, words: &str) {
    assert!(run.status == Some(status) && run.stderr.contains(words), "{:?}: {}", run.status, run.stderr);
}

/// The database is sound, and has the first run still.
fn assert_kept(first: &Run) {
    assert_eq!(first.value::<String>("SELECT * FROM pragma_integrity_check WHERE ?1"), "ok");
    assert_eq!(first.calls()["calls>step"], 1000);
}

#[test]
fn a_cap_on_memory_changes_no_count_and_leaves_the_guest_half() {
    for (isa, option) in [(Isa::X86_64, "-v"), (Isa::Mips, "-d")] {
        let bench = Bench::new();
        let (program, cap) = (grow(&bench, isa), format!("{option} {}", 256 << 10));
        let (free, capped) =
            (bench.run(&[], &program, &["heap", "120"]), run_under(&bench, &cap, &program, &["heap", "120"]));
        assert_eq!((capped.status, capped.totals()), (Some(0), free.totals()), "{}", capped.stderr);

        let run = run_under(&bench, &cap, &program, &["heap", "130"]);
        assert_says(&run, 124, &format!("256 MiB by ulimit {option}, of which the guest may have 128 MiB"));
        assert!(run.own("stores")["heap"] > 120 * 256);
    }
}

/// Host code is kept in buffers, which start afresh when they are full. The model's hold about 3,500 of these blocks once
/// they are hot, and the engine's about 850 under the cap.
#[test]
fn more_code_than_its_buffers_hold_changes_no_count() {
    const STORES: i64 = 60;
    // Two bytes for each store and five for the jump. They go round and round, so every line misses every time.
    const BLOCK_BYTES: i64 = 2 * STORES + 5;
    for (cap, blocks, rounds) in [("-v unlimited", 64 * 64, 40), ("-v 262144", 18 * 64, 2)] {
        let bench = Bench::new();
        let body = format!(
            "mov ebx, {rounds}; lea rdi, [rsp]; jmp far_and_wide
             .balign 64; .type far_and_wide, @function; far_and_wide:
             .rept {blocks}; .rept {STORES}; add [rdi], eax; .endr; .byte 0xe9; .long 0; .endr
             .size far_and_wide, . - far_and_wide
             dec ebx; jnz far_and_wide"
        );
        let run = run_under(&bench, cap, &bench.assemble(Isa::X86_64, &body, &[]), &[]);
        assert_eq!(run.status, Some(0), "{}", run.stderr);
        let counts = ["instructions", "stores", "icache_misses"].map(|event| run.own(event)["far_and_wide"]);
        assert_eq!(counts, [blocks * (STORES + 1), blocks * STORES, blocks * BLOCK_BYTES / 64].map(|it| it * rounds));
    }
}

#[test]
fn caps_that_leave_pwb_no_room_are_named_and_lose_no_run() {
    let bench = Bench::new();
    let program = grow(&bench, Isa::X86_64);
    let first = bench.run(&["--name=first"], &program, &["calls", "1000"]);
    assert_says(
        &run_under(&bench, "-d 65536", &program, &["calls", "1"]),
        125,
        "needs 256 MiB of memory, and ulimit -d",
    );
    assert_says(&run_under(&bench, "-f 64", &program, &["calls", "1"]), 125, "could not be stored");

    // Whether the counts can still be stored depends on how soon the lack is noticed.
    let run = run_under(&bench, "-d 262144", &program, &["paths", "10000000"]);
    assert!(matches!(run.status, Some(124 | 125)) && run.stderr.contains("memory"), "{:?} {}", run.status, run.stderr);
    assert_says(&run_under(&bench, "-S -t 1", &program, &["calls", "1000000000000"]), 128 + libc::SIGXCPU, "SIGXCPU");
    assert_kept(&first);
}

#[test]
fn the_debugger_goes_back_under_a_cap() {
    let bench = Bench::new();
    let script = r#"ulimit -v 1000000 && printf 'break step\ncontinue\ncontinue\nback\n' | "$@""#;
    let mut command = Command::new("bash");
    command.args(["-c", script, "bash", env!("CARGO_BIN_EXE_pwb"), "debug", "--db"]).arg(bench.path("pwb.db"));
    let output = capture(command.arg(grow(&bench, Isa::X86_64)).args(["calls", "3"]));
    assert!(text(&output.stdout).contains("state 1") && !text(&output.stderr).contains("cannot"), "{output:?}");
}

#[test]
fn the_limit_on_threads_is_named() {
    let bench = Bench::new();
    let run = bench.try_run(&["--toggle-collect=printf"], grow(&bench, Isa::X86_64), &["threads", "20000"]);
    assert_says(&run, 1, "20000 threads at once");
    assert_eq!(run.stdout, "19999\n");
}

#[test]
fn a_full_call_tree_is_reported_and_every_call_is_counted() {
    let bench = Bench::new();
    // With those that lead to them, the paths have 8/7 as many contexts.
    let run = bench.run(&[], grow(&bench, Isa::X86_64), &["paths", "1800000"]);
    let calls = run.value::<i64>("SELECT sum(count) FROM calls WHERE run_id = ?1 AND callee GLOB 'fork[0-7][0-7]'");
    assert_eq!(calls, 8 * 1_800_000);
    assert!(succeed(&mut bench.pwb(["report"])).contains("call tree"));
    assert!(run.value::<bool>("SELECT truncated FROM runs WHERE id = ?1"));
}

#[test]
fn calls_past_the_deepest_are_counted_and_reported() {
    let bench = Bench::new();
    let depth = (1 << 24) + 1;
    let body = format!(
        ".lcomm stack, 8 * {depth}; lea rsp, [rip + stack + 8 * {depth}]; mov ecx, {depth}; call down
        down: dec ecx; jz finish; call down"
    );
    let run = bench.run(&[], bench.assemble(Isa::X86_64, &body, &[]), &[]);
    assert_eq!(run.calls()["down>down"], depth - 1);
    assert!(run.value::<bool>("SELECT truncated FROM runs WHERE id = ?1"));
}
