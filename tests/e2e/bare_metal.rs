//! MIPS programs with no operating system, and the MT instructions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::support::*;

const CORES: [&str; 4] = ["mips34k", "mips24k", "interaptiv", "mips74k"];

fn run(bench: &Bench, options: &[&str], source: PathBuf, args: &[&str]) -> Run {
    bench.run(&[&["--bare-metal", "--max-instructions=50000000"], options].concat(), source, args)
}

/// Each line of the output as its words but the last, and the number at its end.
fn numbers(run: &Run) -> BTreeMap<&str, f64> {
    let pairs = run.stdout.lines().filter_map(|line| line.rsplit_once(' '));
    pairs.map(|(name, number)| (name, number.parse().unwrap())).collect()
}

/// Links assembly at `address`, where it exits by semihosting with the status in `$a0`.
fn link(bench: &Bench, address: u32, body: &str) -> PathBuf {
    let script =
        format!("SECTIONS {{ . = {address:#x}; .text : {{ *(.text) }} /DISCARD/ : {{ *(.MIPS.* .reginfo) }} }}");
    let script = format!("-T{}", bench.write("guest.ld", script).display());
    bench.assemble(Isa::Mips, &format!(".set mt\n{body}\nli $25, 1; sdbbp 1"), &[&script, "-Wl,--build-id=none"])
}

#[test]
fn a_c_program_prints_and_exits_with_main_s_value() {
    let bench = Bench::new();
    for (core, flags) in CORES.into_iter().zip(["-EB", "-EL", "-mips16", "-O0"]) {
        let options = ["--bare-metal", "--arch", core, "--cflags", flags];
        let run = bench.try_run(&options, guest("bare-metal/hello.c"), &["word"]);
        assert_eq!(run.stdout, "word|  -42|42   |-0042|beef|1099511627776|z%\nuart\n", "{core}: {}", run.stderr);
        assert_eq!((run.status, run.stderr.as_str()), (Some(40 + 2 + 6), ""), "{core}");
        // The UART is read and written for each of 5 bytes, and one word is changed through kseg1.
        assert_eq!(["uncached_loads", "uncached_stores"].map(|event| run.total(event)), [6, 6], "{core}");
        assert_eq!(run.total("cycles_trap"), 0);
        assert_eq!(run.calls()["board_main>main"], 1);
    }
}

#[test]
fn an_elf_file_is_recognised_and_its_instructions_are_counted() {
    let bench = Bench::new();
    let body = "li $t0, 99; 1: cache 1, 0($0); bnez $t0, 1b; addiu $t0, -1; mfc0 $a0, $12; srl $a0, 16";
    for (address, is_cached) in [(0x8010_0000, true), (0xbfc0_0000, false)] {
        let run = bench.try_run(&[], link(&bench, address, body), &[]);
        assert_eq!(run.status, Some(0x40), "Status.BEV is set at reset: {}", run.stderr);
        assert_eq!(run.stderr, "pwb: the cache instruction has no effect on pwb's model of the caches\n");
        assert_eq!(run.total("instructions"), 1 + 3 * 100 + 4);
        assert_eq!((run.total("uncached_fetches") == 0, run.total("itlb_misses")), (is_cached, 0));
    }
}

#[test]
fn the_counters_tell_uncached_accesses_from_cached_ones() {
    let bench = Bench::new();
    let accesses = "lui $t1, 0xa020; lui $t2, 0x8020; lw $t3, ($t1); lw $t3, ($t1); sw $0, ($t1); sync
        .rept 4; lw $t3, ($t2); .endr";
    for (core, counter, event, expected) in [
        ("mips34k", 0, 33, 2),
        ("mips34k", 1, 33, 1),
        ("mips34k", 0, 10, 4),
        ("mips74k", 0, 46, 2),
        ("mips74k", 1, 46, 1),
        ("mips74k", 0, 23, 4),
        ("mips74k", 1, 23, 4),
    ] {
        let body = format!(
            "mtc0 $0, $12; li $t0, {event} << 5 | 2; mtc0 $t0, $25, 2 * {counter}
             {accesses}; mfc0 $a0, $25, 2 * {counter} + 1"
        );
        let run = bench.try_run(&["--arch", core], link(&bench, 0x8010_0000, &body), &[]);
        assert_eq!(run.status, Some(expected), "{core} {counter} {event}: {}", run.stderr);
    }
}

#[test]
fn exceptions_modes_and_the_timer_follow_the_architecture() {
    let bench = Bench::new();
    for core in CORES {
        let run = run(&bench, &["--arch", core], guest("bare-metal/exceptions.c"), &[]);
        let calls = run.calls();
        assert_eq!(["sleep_ten", "spin_ten"].map(|name| calls[&format!("{name}>board_exception")]), [10, 10]);
        assert_eq!((calls["board_dispatch>tick"], calls["main>spin_ten"]), (20, 1));
        // Each spans ten ticks of 10,000 cycles, and those in `wait` belong to no function.
        let cycles = run.inclusive("cycles");
        assert!(cycles["sleep_ten"] < 5_000 && (99_000..101_000).contains(&cycles["spin_ten"]), "{cycles:?}");
    }
}

#[test]
fn interrupts_reach_their_own_vectors_and_the_runtime_s_handlers() {
    let bench = Bench::new();
    let run = run(&bench, &[], guest("bare-metal/vectors.c"), &[]);
    // Two lines, at each of six spacings.
    assert_eq!(run.calls()["main>board_exception"], 2 * 6);
}

#[test]
fn data_is_at_its_load_address_too_and_plog_prints_it() {
    let bench = Bench::new();
    // The linker pads the data's segment down to 64 KiB, so that its load address is below the board's memory.
    let script = "SECTIONS { .text 0xbfc00000 : { *(.text) } .data 0x80200000 : AT(0x9fc08000) { *(.data) }
        /DISCARD/ : { *(.MIPS.* .reginfo) } }";
    let script = format!("-T{}", bench.write("rom.ld", script).display());
    let body = r#"li $25, 13; lui $a0, 0x8020; li $a1, -5; sdbbp 1; li $a0, 0xbfc08000; li $a1, 7; sdbbp 1
        move $a0, $v0; li $25, 1; sdbbp 1; .data; .asciz "n=%d;""#;
    let run = bench.try_run(&[], bench.assemble(Isa::Mips, body, &[&script, "-Wl,--build-id=none"]), &[]);
    assert_eq!((run.status, run.stdout.as_str()), (Some(4), "n=-5;n=7;"), "{}", run.stderr);
}

#[test]
fn what_cannot_go_on_is_named() {
    let bench = Bench::new();
    let check = |run: Run, status, words: &str| {
        assert!(run.status == Some(status) && run.stderr.contains(words), "{words}: {:?} {}", run.status, run.stderr);
    };
    for (body, status, words) in [
        ("tlbwi", 125, "the instruction `tlbwi`"),
        ("mfc0 $t0, $23", 125, "the instruction `mfc0"),
        ("li $25, 2; sdbbp 1", 125, "UHI operation 2, open"),
        ("wait", 137, "can never happen: TC 0 is in wait"),
        ("li $t0, 1; mtc0 $t0, $1, 4; yield $t0", 137, "TC 0 is in yield for the inputs 0x1"),
        ("lui $t0, 0xbe00; lw $t0, 16($t0)", 137, "TC 0 is blocked on ITC cell 0"),
        ("sw $0, 4($0)", 139, "unhandled exception 3 at 0x80100000 (a write to 0x4, which is not mapped)"),
        ("lui $t0, 0x9800; jr $t0; nop", 135, "the board has nothing at 0x98000000"),
        ("mtc0 $0, $12; lui $t0, 0x8000; li $t1, 13; sw $t1, 0x180($t0); break", 133, "exception 9 at 0x80000180"),
    ] {
        check(bench.try_run(&[], link(&bench, 0x8010_0000, body), &[]), status, words);
    }
    check(bench.try_run(&["--arch=mips24k"], link(&bench, 0x8010_0000, "dvpe"), &[]), 132, "a reserved instruction");
    check(bench.try_run(&[], link(&bench, 0x9800_0000, ""), &[]), 125, "outside the board's");
    let source = bench.write("null.c", "int main(void) { return *(volatile int *)8; }");
    check(bench.try_run(&["--bare-metal"], &source, &[]), 139, " in main ");
    let no_stack = bench.write("stack.c", r#"int main(void) { __asm__("lui $sp, 0x7000; sw $0, ($sp)"); }"#);
    check(bench.try_run(&["--bare-metal", "--max-instructions=100000"], no_stack, &[]), 139, "from main ");
    check(bench.try_run(&["--bare-metal", "--arch=x86"], &source, &[]), 125, "needs a MIPS core");
    check(bench.try_run(&["--bare-metal", "--strace"], &source, &[]), 125, "--strace is for Linux programs");
}

#[test]
fn the_mt_instructions_cells_and_filters_work() {
    let bench = Bench::new();
    for (core, flags) in [("mips34k", "-EB -mfp32"), ("interaptiv", "-EL -mfp64")] {
        let options = ["--arch", core, "--set=tcs=4", "--set=vpes=2", "--cflags", flags];
        assert_eq!(run(&bench, &options, guest("bare-metal/threads.c"), &[]).stderr, "");
    }
}

#[test]
fn interrupts_fall_alike_however_the_model_is_run() {
    let bench = Bench::new();
    let totals = |options| run(&bench, options, guest("bare-metal/exceptions.c"), &[]).totals();
    assert_eq!(totals(&["--model-thread=true"]), totals(&["--model-thread=false", "--trace-chunk=100"]));
}

#[test]
fn groups_share_the_pipeline_by_their_weights() {
    let bench = Bench::new();
    for (options, args) in [(&["--set=policy=weighted"][..], &[][..]), (&[], &["chosen by the guest"])] {
        let run = run(&bench, options, guest("bare-metal/groups.c"), args);
        let completed = numbers(&run);
        let sum: f64 = completed.values().sum();
        for (group, weight) in [("0", 1.0), ("1", 2.0), ("2", 4.0), ("3", 8.0)] {
            assert!((completed[group] / sum * 15.0 / weight - 1.0).abs() < 0.02, "{completed:?}");
        }
    }
}

#[test]
fn an_overflow_profiler_in_the_guest_finds_the_hottest_function() {
    let bench = Bench::new();
    for core in ["mips34k", "mips74k"] {
        let run = run(&bench, &["--arch", core], guest("bare-metal/profiler.c"), &[]);
        let (samples, cycles) = (numbers(&run), run.own("cycles"));
        let sampled = samples.iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap().0;
        assert_eq!(sampled, cycles.iter().max_by_key(|row| row.1).unwrap().0);
        assert!((samples[sampled] * 4999.0 / cycles[*sampled] as f64 - 1.0).abs() < 0.1, "{samples:?} {cycles:?}");
    }
}

/// Each event of each working TC, with what the monitor counted and its estimate as a multiple of the exact count.
fn monitor(args: &[&str]) -> Vec<(String, i64, f64)> {
    let bench = Bench::new();
    let run = run(&bench, &[], Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads/bare-metal/monitor.c"), args);
    let exact = run.counts("SELECT (tid - 1) || event, coalesce(count, 0) FROM thread_events WHERE run_id = ?1");
    let row = |line: &str| {
        let [tc, event, counted, estimate] = line.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
        let ratio = estimate.parse::<f64>().unwrap() / exact[&format!("{tc}{event}")] as f64;
        (event.to_owned(), counted.parse().unwrap(), ratio)
    };
    let rows: Vec<_> = run.stdout.lines().skip(1).map(row).collect();
    assert_eq!(rows.len(), 2 * 8);
    rows
}

#[test]
fn the_monitor_in_the_guest_estimates_a_steady_workload() {
    for (event, counted, ratio) in monitor(&[]) {
        assert!(counted >= 10_000 && (ratio - 1.0).abs() < 0.05, "{event}: {counted}, {ratio}");
    }
}

#[test]
fn the_monitor_in_the_guest_is_misled_by_phases() {
    // The work stops halfway through one rotation of four pairs. The first two pairs each see half of their events
    // in a quarter of the time, and so estimate twice the truth. The third sees only what a TC had
    // run ahead, which is at most 1024 instructions.
    for (event, counted, ratio) in monitor(&["phases"]) {
        match event.as_str() {
            "loads" | "stores" | "returns" => assert!((ratio - 2.0).abs() < 0.05, "{event}: {ratio}"),
            "jumps" | "multiply_divide_instructions" => assert!(counted <= 1024 && ratio < 0.01, "{event}: {ratio}"),
            _ => {}
        }
    }
}

#[test]
fn each_linux_thread_has_the_counters_of_its_tc() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mips, "counters/tcs.c", &["-pthread", "-static"]);
    let run = bench.run(&["--set=tcs=4", "--set=policy=weighted"], program, &[]);
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("1 1000\n2 2000\n3 3000\n", ""));
}
