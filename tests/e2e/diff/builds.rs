//! Real builds, with the names that compilers make up.

use super::*;
use crate::support::{FREESTANDING, Isa};

#[test]
fn architectures_and_databases_are_compared() {
    let bench = Bench::new();
    // 1 + 10 * 3 instructions before `finish` on MIPS, and 1 + 20 * 2 on x86.
    let mips = bench.assemble(Isa::Mips, "li $t0, 10; 1: addiu $t0, -1; bnez $t0, 1b; nop", &[]);
    let x86 = bench.assemble(Isa::X86_64, "mov ecx, 20; 1: dec ecx; jnz 1b", &[]);
    bench.run(&["--db=mips.db"], mips, &[]);
    bench.run(&[], x86, &[]);
    let (status, said) = diff(&bench, &["mips.db:1", "1", "--limit=Ir=10"]);
    let has_row = |row: &str| said.lines().any(|line| line.split_whitespace().eq(row.split(' ')));
    assert!(status == 0 && has_row("instruction set mips x86-64") && has_row("core mips34k x86-64"), "{said}");
    assert!(has_row("31 41 +10 +32.26% +10 _start"), "{said}");
    assert_eq!(diff(&bench, &["mips.db:1", "1", "--limit=Ir=9"]).0, 3);
}

#[test]
fn cpp_operators_and_clones_are_followed_and_inlining_is_noticed() {
    let source = r#"
        volatile int sink;
        namespace math { struct Vector { __attribute__((noinline)) void operator=(int count); }; }
        void math::Vector::operator=(int count) { while (count--) sink = count; }
        static ATTRIBUTES void fill(int count, int value) { while (count--) sink = value; }
        extern "C" void _start() {
            math::Vector() = COUNT;
            fill(100, 1);
            asm volatile("syscall" :: "a"(60), "D"(0));
        }"#;
    let bench = Bench::new();
    let source = bench.write("vector.cpp", source);
    let run = |name, count: u32, attribute: &str| {
        let defines = [format!("-DCOUNT={count}"), format!("-DATTRIBUTES=__attribute__(({attribute}))")];
        let program = bench.compile(Isa::X86_64, &source, &[FREESTANDING, &[&defines[0], &defines[1]]].concat());
        bench.run(&["--name", name], program, &[]).own("instructions")
    };
    run("base", 100, "noipa");
    let names = run("new", 200, "noinline");
    assert!(names.keys().any(|name| name.starts_with("fill(") && name.contains("[clone")), "{names:?}");
    passes(&bench, "fill:stores=0");
    passes(&bench, "math::Vector::operator=:stores=100");
    fails(&bench, "math::Vector::operator=(int):stores=99", "EXCEEDED");
    run("new", 100, "always_inline");
    fails(&bench, "fill:stores=0", "inlined into _start");
}

#[test]
fn counting_less_of_a_program_is_no_improvement() {
    let bench = Bench::new();
    let body = "call work; jmp finish; .type work, @function; work: nop; ret; .size work, . - work";
    let program = bench.assemble(Isa::X86_64, body, &[]);
    bench.run(&["--name=base"], &program, &[]);
    for (option, limit, reason) in [
        ("--toggle-collect=work", "Ir=0", "differ in toggle-collect"),
        ("--zero-before=work", "Ir=0", "differ in zero-before"),
        ("--toggle-collect=wrok", "Ir=0", "The new run"),
        ("--max-instructions=2", "Ir=0", "stopped at a limit"),
        ("--cache-sim=no", "dcache_misses=0", "has no event"),
    ] {
        bench.try_run(&["--name=new", option], &program, &[]);
        fails(&bench, limit, reason);
    }
    bench.run(&["--name=new"], &program, &[]);
    passes(&bench, "cycles=0");
}
