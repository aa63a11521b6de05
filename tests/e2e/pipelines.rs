//! The MIPS pipelines against published latencies and against measurements of real chips.
//!
//! A *period* is the cycles that one more copy of a sequence adds. A sequence that depends on itself has its latencies
//! as its period. One that is a producer and a consumer has the producer's latency plus one.

use std::fmt::Write;

use crate::support::*;

const IN_ORDER: [&str; 3] = ["mips24k", "mips34k", "interaptiv"];

/// `$s0` points at itself, `$s1` to `$s4` have one to four bytes, `$s5` is negative, and `$f0` to `$f6` are 1.
const SETUP: &str = "la $s0, cell; sw $s0, 0($s0); li $s1, 0x7f; li $s2, 0x7fff; li $s3, 0x7fffff; li $s4, 0x7fffffff
    li $s5, -0x7fffffff; li $t0, 0x3ff00000; .irp f, 0, 2, 4, 6; mtc1 $0, $f\\f; mthc1 $t0, $f\\f; .endr";

/// Checks the period of each sequence.
fn assert_periods(options: &[&str], cases: &[(&str, i64)]) {
    let (mut calls, mut functions) = (String::new(), String::new());
    for (index, (sequence, _)) in cases.iter().enumerate() {
        for copies in [24, 48] {
            let name = format!("case{index}x{copies}");
            // The first call fills the caches. The padding lets whatever came before it finish.
            writeln!(calls, "la $t9, {name}; jal first; nop; .rept 160; nop; .endr; jal {name}; nop").unwrap();
            writeln!(functions, ".balign 64; {name}: sync; .rept {copies}; {sequence}; .endr; jr $ra; nop").unwrap();
        }
    }
    let body =
        format!("{SETUP}\n{calls} j finish; nop\nfirst: jr $t9; nop\n{functions}.bss; .balign 32; cell: .skip 64");
    let bench = Bench::new();
    let quiet = ["--set=tlb.micro_miss=0", "--set=jtlb.entries=64"];
    let run = bench.run(&[options, &quiet].concat(), bench.assemble(Isa::Mips, &body, &["-mdspr2"]), &[]);
    let cycles = run.counts("SELECT callee, cycles FROM calls WHERE run_id = ?1 AND caller = '_start'");
    let period = |index| (cycles[&format!("case{index}x48")] - cycles[&format!("case{index}x24")]) as f64 / 24.0;
    let wrong = cases.iter().enumerate().filter(|&(index, case)| period(index) != case.1 as f64);
    let wrong: Vec<_> = wrong.map(|(index, case)| (case, period(index))).collect();
    assert!(wrong.is_empty(), "{options:?}: {wrong:#?}");
}

#[test]
fn integer_latencies_of_the_in_order_cores() {
    for core in IN_ORDER {
        assert_periods(
            &["--arch", core],
            &[
                ("addu $t0, $t0, $t1", 1),
                ("srl $t0, $t0, 9", 1),
                ("clz $t0, $t0", 1),
                ("ext $t0, $t0, 1, 5; ins $t0, $t0, 2, 3", 1 + 1),
                ("addiu $t0, $s0, 4; sw $t0, 4($s0)", 1 + 1),
                ("addiu $t0, $s0, 4; lw $t1, 0($t0)", 2 + 1),
                ("addiu $t0, $s0, 4; sw $0, 0($t0)", 2 + 1),
                ("addiu $t0, $s0, 4; pref 0, 0($t0)", 2 + 1),
                ("lw $t0, 0($s0); addu $t1, $t0, $t0", 2 + 1),
                ("lw $t0, 0($s0); sw $t0, 4($s0)", 2 + 1),
                ("lw $s0, 0($s0)", 3),
                ("rdhwr $t0, $29; addu $t1, $t0, $t0", 3 + 1),
                ("rdhwr $t0, $2; addu $t1, $t0, $t0", 3 + 1),
                ("rdhwr $t0, $29; pref 0, 0($t0)", 4 + 1),
                ("mul $t0, $t0, $t1", 5),
                ("mul $t0, $0, $t1; pref 0, 0($t0)", 6 + 1),
                ("mul $t0, $s1, $s1; mul $t1, $s1, $s1; mul $t2, $s1, $s1", 5),
                ("mflo $t0; addu $t1, $t0, $t0", 5 + 1),
                ("mult $0, $0; mfhi $t0; pref 0, 0($t0)", 1 + 6 + 1),
                ("mult $t0, $t1; mflo $t0", 1 + 5),
                ("madd $s1, $s1; msub $s1, $s2", 1 + 1),
                ("mtlo $s1; madd $s1, $s1", 2 + 1),
                ("divu $0, $s4, $s1; mflo $t0; addu $t1, $t0, $t0", 36 + 1),
                ("divu $0, $s4, $s1; mult $s1, $s1", 31 + 1),
                ("divu $0, $s1, $s1", 7),
                ("divu $0, $s2, $s1", 15),
                ("divu $0, $s3, $s1", 23),
                ("div $0, $s4, $s1", 31),
                ("div $0, $s5, $s1", 31 + 2),
                ("div $0, $s1, $s5", 7 + 2),
            ],
        );
    }
}

/// In cycles of the FPU: a sequence that depends on itself, its period, and the same for one that does not.
const FPU: &[(&str, i64, &str, i64)] = &[
    ("add.d $f0, $f0, $f2", 4, "add.d $f0, $f4, $f2", 1),
    ("sub.s $f0, $f0, $f2", 4, "sub.s $f0, $f4, $f2", 1),
    ("abs.d $f0, $f0; neg.d $f0, $f0; mov.d $f0, $f0", 3 * 4, "abs.d $f0, $f2; neg.d $f0, $f2; mov.d $f0, $f2", 3),
    ("mul.s $f0, $f0, $f2", 4, "mul.s $f0, $f4, $f2", 1),
    ("madd.s $f0, $f0, $f2, $f4", 4, "madd.s $f0, $f6, $f2, $f4", 1),
    ("mul.d $f0, $f0, $f2", 5, "mul.d $f0, $f4, $f2", 2),
    ("madd.d $f0, $f0, $f2, $f4", 5, "madd.d $f0, $f6, $f2, $f4", 2),
    ("div.s $f0, $f0, $f2", 17, "div.s $f0, $f4, $f2", 14),
    ("div.d $f0, $f0, $f2", 32, "div.d $f0, $f4, $f2", 29),
];

#[test]
fn fpu_latencies_of_the_in_order_cores() {
    let more = [
        ("sqrt.s $f0, $f0", 17, "sqrt.s $f0, $f2", 14),
        ("rsqrt.s $f0, $f0", 17, "rsqrt.s $f0, $f2", 14),
        ("sqrt.d $f0, $f0", 32, "sqrt.d $f0, $f2", 29),
        ("rsqrt.d $f0, $f0", 35, "rsqrt.d $f0, $f2", 31),
        ("recip.s $f0, $f0", 13, "recip.s $f0, $f2", 10),
        ("recip.d $f0, $f0", 25, "recip.d $f0, $f2", 21),
        ("c.lt.d $f0, $f2; movt.d $f0, $f2, $fcc0", 2 + 4, "c.lt.d $f0, $f2", 1),
        ("cvt.d.w $f0, $f0", 4, "cvt.s.w $f0, $f2", 1),
        ("cvt.d.s $f0, $f0", 4, "cvt.d.s $f0, $f2", 1),
        ("trunc.w.d $f0, $f0", 5, "cvt.w.s $f0, $f2", 1),
        ("cvt.s.d $f0, $f0", 6, "cvt.s.d $f0, $f2", 1),
        ("ldc1 $f0, 8($s0); sdc1 $f0, 8($s0)", 3 + 1, "lwc1 $f0, 8($s0)", 1),
        ("mtc1 $t0, $f0; mfc1 $t0, $f0", 2 + 2, "mtc1 $s1, $f0", 1),
    ];
    for (core, fpu, ratio) in [("mips24k", "full", 1), ("mips34k", "half", 2), ("interaptiv", "half", 2)] {
        let cases = FPU.iter().chain(&more).flat_map(|case| [(case.0, ratio * case.1), (case.2, ratio * case.3)]);
        assert_periods(&["--arch", core, &format!("--set=fpu={fpu}")], &cases.collect::<Vec<_>>());
    }
}

/// Out of order, only a chain shows a latency. `$s0` goes round through a load, which takes 3 more cycles to a use.
#[test]
fn latencies_of_the_74k() {
    let integer = [
        ("xor $t0, $t0, $t1", 1),
        ("move $t0, $t0", 1),
        ("slt $t0, $t0, $t1", 1),
        ("seb $t0, $t0", 1),
        ("sll $t0, $t0, 2", 1),
        ("or $s0, $s0, $0; lw $s0, 0($s0)", 2 + 3),
        ("addu $t0, $t0, $t1", 2),
        ("subu $t0, $t0, $t1", 2),
        ("srl $t0, $t0, 2; sll $t0, $t0, 9", 2 + 2),
        ("clz $t0, $t0", 2),
        ("addiu $s0, $s0, 0; lw $s0, 0($s0)", 3 + 3),
        ("lw $s0, 0($s0)", 4),
        ("movn $t0, $t0, $s1", 4),
        ("movz $s0, $s0, $0; lw $s0, 0($s0)", 5 + 3),
        ("mult $t0, $t1; mflo $t0", 4 + 7),
        ("madd $s1, $s1", 1),
        ("madd $t0, $s1; mfhi $t0", 4 + 7),
        ("mul $t0, $t0, $t1", 7),
        ("mtlo $t0; mflo $t0", 7 + 7),
        ("divu $0, $s4, $s1", 50),
        ("divu $0, $s1, $s1", 50 - 3 * 8),
        ("addq.ph $t0, $t0, $t1", 2),
        ("addq_s.ph $t0, $t0, $t1", 3),
        ("dpa.w.ph $ac1, $t0, $t1; mflo $t0, $ac1", 6 + 7),
        ("dpaq_sa.l.w $ac1, $t0, $t1; mflo $t0, $ac1", 7 + 7),
        // Two instructions pair only if they take different pipes.
        ("xor $t0, $s1, $s2; xor $t1, $s1, $s2", 2),
        ("xor $t0, $s1, $s2; lw $t1, 0($s0)", 1),
        ("lw $t0, 0($s0); sw $s1, 4($s0)", 2),
        // Other work goes past a chain that waits.
        ("mul $t0, $t0, $t1; xor $t2, $s1, $s2; xor $t3, $s1, $s2; lw $t4, 0($s0)", 7),
    ];
    let float = [
        ("cvt.d.w $f0, $f0; cvt.s.d $f0, $f0; trunc.w.s $f0, $f0", 3 * 4),
        ("c.lt.d $f0, $f2; movt.d $f0, $f2, $fcc0", 4 + 4),
        // The load's address, the load, and the move back.
        ("lwc1 $f0, 0($s0); mfc1 $s0, $f0", 1 + 4 + 2),
    ];
    let cases = integer.into_iter().chain(float).chain(FPU.iter().map(|case| (case.0, case.1)));
    assert_periods(&["--arch=mips74k", "--set=fpu=full"], &cases.collect::<Vec<_>>());
}

#[test]
fn the_kernels_work_has_its_price() {
    let cases =
        [("add.d $f0, $f2, $f4", 1 + 400), ("lwc1 $f0, 0($s0)", 1 + 400), ("lw $t0, 1($s0)", 1 + 320), ("nop", 1)];
    assert_periods(&["--set=fpu=none"], &cases);
}

/// The cycles of a pass through a loop that counts `$a0` down from a large number.
fn cycles_per_pass(options: &[&str], body: &str) -> f64 {
    let bench = Bench::new();
    let program = bench.assemble(Isa::Mips, &format!("li $a0, 100000; .balign 16; {body}"), &[]);
    bench.run(options, program, &[]).total("cycles") as f64 / 100_000.0
}

#[test]
fn the_delay_loop_of_linux_takes_as_long_as_on_real_chips() {
    // From each chip's clock and BogoMIPS.
    for (core, measured) in [("mips24k", 3.008), ("mips34k", 3.007), ("interaptiv", 3.003), ("mips74k", 4.015)] {
        let cycles = cycles_per_pass(&["--arch", core], "1: bnez $a0, 1b; addiu $a0, -1");
        assert!((cycles / measured - 1.0).abs() < 0.01, "{core}: {cycles}");
    }
}

#[test]
fn branches_cost_what_the_fetch_unit_cannot_hide() {
    let calls = |depth: usize| {
        let nested = (0..depth).map(|level| {
            format!("f{level}: move $s{level}, $ra; jal f{}; nop; move $ra, $s{level}; jr $ra; nop\n", level + 1)
        });
        format!(
            "1: jal f0; nop; addiu $a0, -1; bnez $a0, 1b; nop; j finish; nop\n{}f{depth}: jr $ra; nop",
            nested.collect::<String>()
        )
    };
    let assert_near =
        |cycles: f64, expected: f64| assert!((cycles - expected).abs() < 0.02, "{cycles} is not {expected}");
    for (core, bubbles) in [("mips24k", 4.0), ("mips34k", 5.0)] {
        let cycles = |more: &[&str], body: &str| cycles_per_pass(&[&["--arch", core], more].concat(), body);
        // Four instructions are two fetches, and the target comes three cycles after the second.
        assert_near(cycles(&[], "1: nop; nop; bnez $a0, 1b; addiu $a0, -1"), 4.0);
        // A computed jump is never predicted.
        assert_near(cycles(&[], "la $t0, 2f; 1: jr $t0; nop; 2: nop; nop; bnez $a0, 1b; addiu $a0, -1"), 6.0 + bubbles);
        // A cancelled slot takes its cycle.
        assert_near(cycles(&[], "1: beql $a0, $sp, 1b; nop; .rept 6; nop; .endr; bnez $a0, 1b; addiu $a0, -1"), 10.0);
        // The return stack holds four addresses, so a fifth and sixth call each cost one wrong prediction.
        let bench = Bench::new();
        for (depth, misses) in [(3, 0), (4, 1), (5, 2)] {
            let run = bench.run(
                &["--arch", core],
                bench.assemble(Isa::Mips, &format!("li $a0, 100; {}", calls(depth)), &[]),
                &[],
            );
            assert_eq!(run.total("return_misses"), 100 * misses);
        }
    }
}

#[test]
fn a_missed_load_stalls_only_its_first_use() {
    let pass = |options: &[&str], work: &str| {
        let body = format!(
            "la $s0, data; 1: andi $t1, $a0, 0x7ff; sll $t1, 5; addu $t1, $s0; nop; lw $t0, 0($t1); {work}
            addu $t2, $t0, $t0; bnez $a0, 1b; addiu $a0, -1; .bss; .balign 8192; data: .skip 65536"
        );
        cycles_per_pass(&[options, &["--set=tlb.micro_miss=0"]].concat(), &body).round()
    };
    // Seven other instructions, the load's own two cycles, and the miss.
    assert_eq!(pass(&[], ""), 7.0 + 2.0 + 60.0);
    assert_eq!(pass(&[], ".rept 50; nop; .endr"), 7.0 + 2.0 + 60.0);
    assert_eq!(pass(&[], ".rept 100; nop; .endr"), 7.0 + 1.0 + 100.0);
    assert_eq!(pass(&["--set=memory.latency=200"], ""), 7.0 + 2.0 + 200.0);
    // The 64 KiB fit in the second level, but for the first pass over them.
    assert_eq!(pass(&["--set=l2.size=256K"], ""), (7.0 + 2.0 + 12.0 + 60.0 * 2048.0 / 100_000.0f64).round());
}

#[test]
fn misses_of_the_tlbs_and_write_backs_are_counted() {
    let bench = Bench::new();
    let sweep = |pages: i64| {
        let body = format!(
            "li $a0, 100; 1: la $s0, data; li $a1, {pages}; 2: sw $0, 0($s0); addiu $a1, -1; bnez $a1, 2b; addiu $s0, 4096
            addiu $a0, -1; bnez $a0, 1b; nop; .bss; .balign 8192; data: .skip 65536"
        );
        let run = bench.run(&["--set=jtlb.entries=64"], bench.assemble(Isa::Mips, &body, &[]), &[]);
        ["dtlb_misses", "dcache_store_misses", "dcache_writebacks"].map(|event| run.total(event))
    };
    // A way of the cache is two pages, so its four ways hold eight such lines. The micro-TLB holds eight pages.
    assert_eq!(sweep(8), [8, 8, 0]);
    assert_eq!(sweep(10), [1000, 1000, 1000 - 8]);
}

#[test]
fn the_74k_is_within_15_percent_of_an_ar9344() {
    const CYCLES_PER_NS: f64 = 0.56;
    const STEPS: f64 = 32768.0;
    let time = |cycles: f64, ns: f64| cycles + ns * CYCLES_PER_NS;
    let rate = |bytes: f64, megabytes: f64| time(0.0, bytes * 1000.0 / megabytes);
    let bench = Bench::new();
    let run = bench.run(&["--arch=mips74k"], bench.build(Isa::Mips, "ar9344.c", FREESTANDING), &[]);
    let (cycles, misses) = (run.own("cycles"), run.own("branch_misses"));
    let extra = |counts: &std::collections::BTreeMap<_, i64>| {
        counts["branch_randomly"] as f64 - (counts["branch_always"] + counts["branch_never"]) as f64 / 2.0
    };
    let mut figures = vec![("mispredict", extra(&cycles) / extra(&misses), 10.0)];
    figures.extend(
        [
            ("chase_16k", 4.0),
            ("chase_indexes", 7.0),
            ("read_cached", 1.0),
            ("chase_64k", time(4.0, 80.0)),
            ("chase_128k", time(4.0, 120.0)),
            ("chase_256k", time(4.0, 140.0)),
            ("chase_512k", time(24.0, 200.0)),
            ("chase_1m", time(34.0, 225.0)),
            ("chase_4m", time(42.0, 246.0)),
            ("chase_16m", time(44.0, 290.0)),
            ("read_scattered_lines", time(0.0, 44.0)),
            ("read_words", rate(4.0, 200.0)),
            ("read_lines", rate(32.0, 860.0)),
            ("chase_in_order", rate(32.0, 260.0)),
            ("write_words", rate(4.0, 220.0)),
            ("write_lines", time(0.0, 120.0)),
        ]
        .map(|(name, measured)| (name, cycles[name] as f64 / STEPS, measured)),
    );
    let table: String =
        figures.iter().map(|(name, model, chip)| format!("{name}: {model:.1} for {chip:.1} cycles\n")).collect();
    println!("{table}");
    assert!(figures.iter().all(|(_, model, chip)| (model / chip - 1.0).abs() <= 0.15), "{table}");
}

#[test]
fn causes_add_up_to_cycles_for_every_instruction() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mipsel, "mixed.c", FREESTANDING);
    // The last makes single paths too long for the remembered timings.
    let options = ["--arch=mips24k", "--arch=interaptiv", "--arch=mips74k", "--set=memory.latency=10000"];
    for option in options {
        let run = bench.run(&[option], &program, &[]);
        let sql = "SELECT count(*) FROM (SELECT 1 FROM instruction_events WHERE run_id = ?1 GROUP BY address
            HAVING sum(count * (event = 'cycles')) != sum(count * (event LIKE 'cycles\\_%' ESCAPE '\\')))";
        assert_eq!(run.value::<i64>(sql), 0);
        assert_eq!(run.inclusive("cycles")["_start"], run.total("cycles"));
    }
}
