//! `pwb.h` in each kind of program.

use crate::support::*;

const STRICT: &[&str] = &["-Wall", "-Wextra", "-Werror"];

#[test]
fn regions_and_registers_work_with_a_library() {
    let bench = Bench::new();
    let as_cpp = bench.write("header.cpp", format!("#include {:?}", guest("counters/header.c")));
    let as_c = guest("counters/header.c");
    for (isa, source, flags) in [
        (Isa::Mips, &as_c, &["-std=gnu99", "-pedantic", "-mips16"][..]),
        (Isa::Mipsel, &as_cpp, &["-std=c++17"]),
        (Isa::I386, &as_c, &["-O0"]),
        (Isa::X86_64, &as_cpp, &["-std=c++11", "-pedantic"]),
    ] {
        let run = bench.run(&[], bench.compile(isa, source, &[STRICT, flags].concat()), &[]);
        let names: Vec<_> = run.stdout.split_whitespace().skip(1).step_by(2).collect();
        assert_eq!(names, ["instructions", if isa.is_mips() { "r81" } else { "rC0" }, "task-clock"]);
    }
}

#[test]
fn regions_and_registers_work_without_one() {
    let bench = Bench::new();
    for (isa, flags) in
        [(Isa::Mips, &["-O0"][..]), (Isa::Mipsel, &["-Os", "-mips16"]), (Isa::I386, &["-Os"]), (Isa::X86_64, &["-O3"])]
    {
        bench.run(&[], bench.build(isa, "counters/header.c", &[FREESTANDING, STRICT, flags].concat()), &[]);
    }
}
