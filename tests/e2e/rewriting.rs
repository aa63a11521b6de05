//! Code that changes while the program runs.

use crate::support::*;

#[test]
fn rewritten_code_is_never_run_stale() {
    let bench = Bench::new();
    for isa in Isa::ALL {
        let run = bench.run(&[], bench.build(isa, "rewrite.c", &[]), &[]);
        // Ten rounds of three versions, each called three times, of two instructions.
        assert_eq!(run.own("instructions")["[anonymous]"], 10 * 3 * 3 * 2, "{isa}");
    }
}

#[test]
fn a_block_that_rewrites_itself_is_counted_once() {
    let bench = Bench::new();
    let body = "nop; mov byte ptr [1f + 1], 0; 1: mov al, 1; test al, al; jz finish; ud2";
    for isa in X86 {
        let run = bench.run(&[], bench.assemble(isa, body, &["-Wl,-N,--no-warn-rwx-segments"]), &[]);
        assert_eq!([run.total("instructions"), run.total("stores")], [5 + 3, 1]);
    }
}

#[test]
fn a_changed_branch_takes_its_slot_on_the_next_page_along() {
    let bench = Bench::new();
    let body = "la $s0, 1f; li $s1, 0; b 1f; nop; .balign 4096; .skip 4092
        1: b 2f; addiu $s1, 1
        2: li $t0, 2; teq $s1, $t0; lw $t0, 0($s0); addiu $t0, 7; sw $t0, 0($s0); b 1b; nop
           li $t0, 2; tne $s1, $t0";
    for isa in MIPS {
        bench.run(&[], bench.assemble(isa, body, &["-Wl,-N,--no-warn-rwx-segments"]), &[]);
    }
}
