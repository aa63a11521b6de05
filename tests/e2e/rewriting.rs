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
fn a_jump_is_credited_to_the_version_of_its_target_that_ran() {
    let bench = Bench::new();
    let body = "mov ecx, 30; 1: jmp 2f; nop; 2: mov al, 1
        cmp ecx, 21; jne 3f; mov byte ptr [2b + 1], 2; 3: dec ecx; jnz 1b";
    let program = bench.assemble(Isa::X86_64, body, &["-Wl,-N,--no-warn-rwx-segments"]);
    let first_jump =
        "SELECT count FROM jumps WHERE run_id = ?1 AND address = (SELECT min(address) FROM jumps) ORDER BY 1";
    assert_eq!(
        bench.run(&["--collect-jumps=yes"], program, &[]).rows(first_jump, |row| row.get::<_, i64>(0)),
        [10, 20]
    );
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
