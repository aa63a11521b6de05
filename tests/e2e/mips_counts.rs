//! MIPS counts against qemu-user's log of instructions, and by hand where that log is no oracle.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::support::*;

/// How often qemu-user ran the instruction at each address.
fn by_qemu(bench: &Bench, isa: Isa, program: &Path) -> BTreeMap<i64, i64> {
    let log = bench.path("qemu.log");
    let mut command = qemu(isa);
    // The option's name since QEMU 8.1, and before.
    command.env("QEMU_ONE_INSN_PER_TB", "1").env("QEMU_SINGLESTEP", "1");
    succeed(command.args(["-cpu", "74Kf", "-d", "exec,nochain", "-D"]).arg(&log).arg(program));
    let mut counts = BTreeMap::new();
    for line in fs::read_to_string(log).unwrap().lines().filter(|line| line.starts_with("Trace")) {
        *counts.entry(i64::from_str_radix(line.split('/').nth(1).unwrap(), 16).unwrap()).or_default() += 1;
    }
    counts
}

fn by_pwb(run: &Run) -> BTreeMap<i64, i64> {
    let sql = "SELECT address, count FROM instruction_events WHERE run_id = ?1 AND event = 'instructions'";
    run.rows(sql, |row| Ok((row.get(0)?, row.get(1)?))).into_iter().collect()
}

pub fn assert_matches_qemu(bench: &Bench, isa: Isa, program: &Path) -> Run {
    let (expected, run) = (by_qemu(bench, isa, program), bench.run(&[], program, &[]));
    assert_eq!(by_pwb(&run), expected, "{program:?}");
    assert_eq!(run.total("instructions"), expected.values().sum::<i64>());
    run
}

#[test]
fn compiled_code_matches_qemu_at_every_address() {
    let bench = Bench::new();
    for (isa, flags) in [
        (Isa::Mips, &["-O2"][..]),
        (Isa::Mipsel, &["-O0"]),
        (Isa::Mipsel, &["-O3", "-mdspr2", "-mfp64"]),
        (Isa::Mips, &["-Os", "-mfp32"]),
    ] {
        assert_matches_qemu(&bench, isa, &bench.build(isa, "mixed.c", &[FREESTANDING, flags].concat()));
    }
}

/// Each load and store in a delay slot is the first access to its page, and each target is an increment or a branch.
#[test]
fn accesses_in_delay_slots_miss_the_tlb_and_change_nothing() {
    let bench = Bench::new();
    let body = "la $s0, pages; li $s1, 1000; li $s2, 0; la $s3, 4f
        0: b 1f; lw $t0, 0($s0); break
        1: addiu $s2, 1; bnez $s1, 2f; sw $s1, 4096($s0); break
        2: beqz $s1, 0b; lw $t0, 8192($s0)
           jal 3f; lw $t1, 4096($s0); break
        3: addiu $s2, 1; jr $s3; sw $t1, 12288($s0); break
        4: tne $t1, $s1; addiu $s1, -1; bnez $s1, 0b; addiu $s0, 16384
           li $t0, 2000; tne $s2, $t0
        .bss; .balign 4096; pages: .skip 1000 * 16384";
    for isa in MIPS {
        let run = assert_matches_qemu(&bench, isa, &bench.assemble(isa, body, &[]));
        assert_eq!([run.total("loads"), run.total("stores"), run.total("branches")], [3000, 2000, 3000]);
    }
}

#[test]
fn a_branch_may_end_a_page_or_a_long_block() {
    let bench = Bench::new();
    let body = "li $t0, 9; b 1f; nop; .balign 4096; .skip 4088
        1: addiu $t0, -1; bnez $t0, 1b; lw $t1, 0($sp)
           li $t0, 9
        2: addiu $t0, -1; .rept 638; sw $t0, -4($sp); .endr; bnez $t0, 2b; nop";
    for isa in MIPS {
        let run = assert_matches_qemu(&bench, isa, &bench.assemble(isa, body, &[]));
        assert_eq!([run.total("loads"), run.total("stores"), run.total("branches")], [9, 9 * 638, 18]);
    }
}

#[test]
fn mips16_code_matches_qemu() {
    let bench = Bench::new();
    let body = "li $s0, 5; 0: jalx sum; li $a0, 300; addiu $s0, -1; bnez $s0, 0b; nop; li $t0, 45150; tne $v0, $t0
        j finish; nop
        .set mips16; .type sum, @function
        sum: save 32, $ra, $s0, $s1; li $v0, 0
        1: addu $v0, $a0; sw $v0, 0($sp); addiu $a0, -1; bnez $a0, 1b
           restore 32, $ra, $s0, $s1; jr $ra; lw $v1, 0($sp)
        .size sum, . - sum; .set nomips16; .balign 4";
    for isa in MIPS {
        let run = assert_matches_qemu(&bench, isa, &bench.assemble(isa, body, &[]));
        assert_eq!([run.own("loads")["sum"], run.own("stores")["sum"]], [5 * 4, 5 * 303]);
        assert_eq!(run.calls()["_start>sum"], 5);
    }
}

#[test]
fn a_cancelled_slot_is_not_counted() {
    let bench = Bench::new();
    for placement in ["", "b 1f; nop; .balign 4096; .skip 4092"] {
        let body = format!(
            "li $t0, 1000; li $t1, 0; {placement}
            1: bnel $t1, $0, finish; lw $t2, 0($0)
               addiu $t0, -1; bnel $t0, $0, 1b; sw $t0, -4($sp)"
        );
        for isa in MIPS {
            let run = bench.run(&[], bench.assemble(isa, &body, &[]), &[]);
            // Each pass runs two branches and the decrement; the store runs in all but the last. Exiting takes three.
            let setup = if placement.is_empty() { 2 } else { 4 };
            assert_eq!(run.total("instructions"), setup + 3 * 1000 + 999 + 3);
            assert_eq!([run.total("loads"), run.total("stores"), run.total("branches")], [0, 999, 2000]);
        }
    }
}

#[test]
fn odd_accesses_count_once() {
    let bench = Bench::new();
    let body = "addiu $sp, -64
        ll $t0, 0($sp); sc $t0, 0($sp); teq $t0, $0
        sc $t0, 8($sp); tne $t0, $0
        lwl $t0, 5($sp); lwr $t0, 2($sp); swl $t0, 5($sp); swr $t0, 2($sp)
        ldc1 $f0, 0($sp); sdc1 $f0, 8($sp); lwx $t0, $0($sp); pref 0, 0($sp)";
    for isa in MIPS {
        let run = assert_matches_qemu(&bench, isa, &bench.assemble(isa, body, &["-mdsp"]));
        assert_eq!([run.total("loads"), run.total("stores")], [5, 5]);
    }
}

#[test]
fn an_emulated_instruction_finishes_the_branch_of_its_slot() {
    let bench = Bench::new();
    let body = "la $s0, 4f; b 1f; rdhwr $t0, $2; break
        1: bnez $s0, 2f; rdhwr $t1, $2; break
        2: beqz $s0, 1b; rdhwr $t2, $1
           jal 3f; rdhwr $t2, $0; b 4f; nop
        .type callee, @function; callee: 3: jr $ra; rdhwr $t2, $3; .size callee, . - callee
        4: tgeu $t0, $t1";
    for isa in MIPS {
        let run = bench.run(&[], bench.assemble(isa, body, &[]), &[]);
        assert_eq!([run.total("instructions"), run.total("branches")], [2 + 6 * 2 + 1 + 3, 2]);
        assert_eq!((run.calls()["_start>callee"], run.inclusive("instructions")["callee"]), (1, 2));
    }
}

#[test]
fn unaligned_accesses_are_carried_out_as_by_linux() {
    let bench = Bench::new();
    // Each value goes out and back at an odd address, and is compared with what the aligned instructions find there.
    let body = "la $s0, data; li $t0, 0x8899aabb
        b 1f; sw $t0, 1($s0); break
        1: ulw $t1, 1($s0); tne $t0, $t1; lw $t1, 1($s0); tne $t0, $t1
        sh $t0, 7($s0); ulh $t2, 7($s0); lh $t1, 7($s0); tne $t1, $t2; tge $t1, $0
        lhu $t1, 7($s0); li $t2, 0xaabb; tne $t1, $t2
        mtc1 $t0, $f2; mthc1 $t2, $f2; sdc1 $f2, 16($s0); sdc1 $f2, 28($s0)
        lw $t1, 16($s0); lw $t3, 28($s0); tne $t1, $t3
        ldc1 $f4, 28($s0); mfc1 $t1, $f4; tne $t1, $t0; mfhc1 $t1, $f4; tne $t1, $t2
        lwc1 $f4, 1($s0); mfc1 $t1, $f4; tne $t1, $t0
        .bss; .balign 8; data: .skip 64";
    for (isa, registers) in [(Isa::Mips, "-mfp32"), (Isa::Mipsel, "-mfp32"), (Isa::Mips, "-mfp64")] {
        assert_eq!(bench.run(&[], bench.assemble(isa, body, &[registers]), &[]).total("unaligned_accesses"), 8);
    }
    let atomic = bench.try_run(&[], bench.assemble(Isa::Mips, "ll $t0, 1($sp)", &[]), &[]);
    assert!(atomic.status == Some(135) && atomic.stderr.contains("SIGBUS"), "{}", atomic.stderr);
}
