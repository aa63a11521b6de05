//! What instructions compute, against the host's processor and qemu-user.

use std::path::Path;
use std::process::Command;

use crate::support::*;

/// How many seeded states each form runs from. `tests/guests/forms/forms.h` says how to look at one that differs.
const ROUNDS: &str = "100";

fn build_forms(bench: &Bench, isa: Isa, forms: &str, flags: &[&str]) -> std::path::PathBuf {
    let driver = guest(if isa.is_mips() { "forms/mips.c" } else { "forms/x86.c" });
    let flags = [&["-static", "-fno-pic", driver.to_str().unwrap()], flags].concat();
    bench.build(isa, &format!("forms/{forms}.S"), &flags)
}

/// Compares at least `count` forms with what `oracle` makes of them.
fn compare(bench: &Bench, mut oracle: Command, program: &Path, mode: &str, count: usize) {
    let expected = succeed(oracle.args([ROUNDS, mode]));
    let found = bench.run(&[], program, &[ROUNDS, mode]).stdout;
    let wrong: Vec<_> = expected.lines().zip(found.lines()).filter(|(a, b)| a != b).map(|pair| pair.0).collect();
    assert!(wrong.is_empty(), "{program:?} in mode {mode}: {wrong:#?}");
    assert!(expected == found && found.lines().count() >= count, "{program:?}: {found}");
}

/// With exceptions masked in one instruction set and unmasked in the other, which takes another translation.
fn compare_with_the_host(forms: &str, count: usize) {
    let bench = Bench::new();
    for (isa, mode) in X86.into_iter().zip(["0", "1"]) {
        let program = build_forms(&bench, isa, forms, &[]);
        compare(&bench, Command::new(&program), &program, mode, count);
    }
}

#[test]
fn mmx_and_sse_do_what_the_host_does() {
    compare_with_the_host("vector", 1000);
}

#[test]
fn the_x87_does_what_the_hosts_does() {
    compare_with_the_host("x87", 130);
}

#[test]
fn mips_with_its_fpu_and_dsp_does_what_qemu_does() {
    let bench = Bench::new();
    for (isa, registers) in MIPS.into_iter().zip(["-mfp32", "-mfp64"]) {
        let program = build_forms(&bench, isa, "mips", &[registers, "-mno-abicalls"]);
        for mode in ["0", "1"] {
            let mut oracle = qemu(isa);
            oracle.args(["-cpu", "74Kf"]).arg(&program);
            compare(&bench, oracle, &program, mode, 390);
        }
    }
}
