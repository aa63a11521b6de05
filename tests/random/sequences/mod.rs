//! Random sequences of instructions, with branches, loops and faults, against the host's processor and qemu-user.
//! `tests/guests/forms/sequences.c` runs them.

mod mips;
mod x86;

use std::process::Command;

use fastrand::Rng;

use crate::seeds::{for_each_seed, in_turn, one_in, pick};
use crate::support::*;

/// In one program.
const SEQUENCES: usize = 60;
/// How many seeded states each runs from.
const ROUNDS: &str = "5";

/// Chooses among the alternatives of each word like `add|sub`, and replaces each `%` and its letter with an operand.
fn expand(rng: &mut Rng, form: &str, mut operand: impl FnMut(&mut Rng, char) -> String) -> String {
    let words = Vec::from_iter(form.split(' ').map(|word| pick(rng, &Vec::from_iter(word.split('|'))))).join(" ");
    let mut parts = words.split('%');
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |text, part| text + &operand(rng, part.chars().next().unwrap()) + &part[1..])
}

/// A displacement from the middle of the arena, and whether an access there may fault.
fn displacement(rng: &mut Rng) -> (i32, bool) {
    let near = rng.i32(-24..24);
    if one_in(rng, 14) { (near + pick(rng, &[-4096, 4096]), true) } else { (near, false) }
}

/// Marks instructions that are skipped together if one faults.
fn site(code: &str, undefined_flags: u32) -> String {
    format!("7: {code}; 6: HERE; .pushsection sites, \"a\"; .dc.a 7b, 6b, {undefined_flags}; .popsection\n")
}

fn compare(bench: &Bench, rng: &mut Rng, isa: Isa, source: &str, flags: &[&str]) {
    let (forms, driver) = (guest("forms"), guest(if isa.is_mips() { "forms/mips.c" } else { "forms/x86.c" }));
    let [forms, driver, runner] = [forms, driver, guest("forms/sequences.c")].map(|path| path.display().to_string());
    let flags = [&["-O1", "-g0", "-static", "-fno-pic", "-Wl,--wrap=enter", "-I", &forms, &driver, &runner], flags];
    let program = bench.compile(isa, &bench.write("sequences.S", source), &flags.concat());
    let mut oracle = if isa.is_mips() { qemu(isa) } else { Command::new("env") };
    let args = [ROUNDS, pick(rng, &["0", "0", "1"])];
    let expected = succeed(oracle.env("QEMU_CPU", "74Kf").arg(&program).args(args));
    assert!(expected.matches("signal").count() > SEQUENCES / 2, "there are faults");

    // The code that the engine makes depends on what is traced, and on where slices end.
    let options = ["--seed=0", "--seed=0", "--trace-chunk=67", "--instr-atstart=no", "--cache-sim=no"];
    let option = pick(rng, &options[..options.len() - usize::from(isa.is_mips())]);
    let run = bench.try_run(&[option], &program, &args);
    for (host, ours) in expected.lines().zip(run.stdout.lines()) {
        assert!(host == ours, "{isa} {option} {args:?}\nexpected {host}\n   found {ours}");
    }
    assert!(run.stdout == expected, "{isa} {option} {args:?}: {}", run.stderr);
}

#[test]
fn x86_sequences_do_what_the_host_does() {
    for_each_seed(4, |bench, rng, seed| {
        let isa = in_turn(seed, &X86);
        let source = x86::program(rng, isa == Isa::X86_64);
        compare(bench, rng, isa, &source, &[]);
    });
}

#[test]
fn mips_sequences_do_what_qemu_does() {
    for_each_seed(2, |bench, rng, seed| {
        let (source, registers) = (mips::program(rng), in_turn(seed + seed / 2, &["-mfp32", "-mfp64"]));
        compare(bench, rng, in_turn(seed, &MIPS), &source, &[registers, "-mno-abicalls"]);
    });
}
