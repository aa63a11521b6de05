//! What instructions compute, against the host's processor and qemu-user.

use std::path::{Path, PathBuf};
use std::process::Command;

use pwb_emu::x86::{Form, Opcode};

use crate::support::*;

/// How many seeded states each form runs from. `tests/guests/forms/forms.h` says how to look at one that differs.
const ROUNDS: &str = "100";

fn build_forms(bench: &Bench, isa: Isa, forms: &str, flags: &[&str]) -> PathBuf {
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
fn integer_instructions_do_what_the_host_does() {
    compare_with_the_host("integer", 790);
}

#[test]
fn mmx_and_sse_do_what_the_host_does() {
    compare_with_the_host("vector", 1000);
}

#[test]
fn the_x87_does_what_the_hosts_does() {
    compare_with_the_host("x87", 130);
}

/// The host runs these, so one that it rejects would kill pwb.
#[test]
fn every_encoding_that_is_given_to_the_host_runs() {
    let mut body = Vec::new();
    for prefix in [&[][..], &[0x66], &[0xf2], &[0xf3], &[0x48], &[0x66, 0x48]] {
        for escape in [&[][..], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]] {
            for (byte, modrm) in (0..=0xff).flat_map(|byte| (0..=0xff).map(move |modrm| (byte, modrm))) {
                // Any register for the x87, otherwise the second; or [rbx].
                let is_chosen = modrm & 0xc7 == 3 || modrm & 0xc7 == 0xc1 || (escape.is_empty() && modrm >= 0xc0);
                let bytes = [prefix, escape, &[byte, modrm]].concat();
                let opcode = Opcode::parse(&bytes, true);
                let has_modrm = opcode.modrm == modrm && opcode.byte == byte && ![0x77, 0x9b].contains(&byte);
                let runs = matches!(Form::of(&opcode), Some(Form::Vector(_) | Form::X87(_)));
                if is_chosen && has_modrm && runs && (prefix.is_empty() || !escape.is_empty()) {
                    // An immediate, or else a `nop`. Comparisons go only up to 7.
                    let rest = if (escape, byte) == (&[0x0f], 0xc2) { "0" } else { "0x90" };
                    body.push(format!(
                        "mov esp, offset operand; call reset; .byte {}, {rest}",
                        format!("{bytes:?}").trim_matches(['[', ']'])
                    ));
                }
            }
        }
    }
    assert!(body.len() > 7000, "{}", body.len());
    // As a control word or MXCSR, this masks every exception.
    let end = "jmp finish
        reset: mov edi, offset operand; mov ebx, edi; mov dword ptr [rbx], 0x1fbf; mov dword ptr [rbx + 24], 0x1fbf
        fninit; ret
        .bss; .balign 16; .skip 16; operand: .skip 512";
    let bench = Bench::new();
    bench.run(&[], bench.assemble(Isa::X86_64, &(body.join("\n") + "\n" + end), &[]), &[]);
}

/// The place of a number of the x87, given in hexadecimal, among all of them.
fn rank(text: &str) -> i128 {
    let bits = i128::from_str_radix(text, 16).unwrap();
    ((bits >> 64 & 0x7fff) << 63 | bits & i128::from(i64::MAX)) * (1 - 2 * (bits >> 79))
}

#[test]
fn the_x87s_functions_are_as_close_to_the_hosts_as_its_manual_allows() {
    let bench = Bench::new();
    let program = bench.build(Isa::I386, "forms/functions.c", &["-static"]);
    let (expected, found) = (succeed(Command::new(&program).arg("500")), bench.run(&[], &program, &["500"]).stdout);
    assert_eq!(found.lines().count(), 8 * 500);
    for (expected, found) in expected.lines().zip(found.lines()) {
        let [host, ours] = [expected, found].map(|line| line.split(' ').collect::<Vec<_>>());
        // Underflow, inexact and the direction of rounding depend on the last bit.
        let [host_status, our_status] = [&host, &ours].map(|words| rank(words[3]) & !0x230);
        let is_close = [4, 5].iter().all(|&word| rank(host[word]).abs_diff(rank(ours[word])) <= 2);
        assert!(host_status == our_status && is_close, "\n{expected}\n{found}");
    }
}

#[test]
fn what_differs_between_processors_is_correctly_rounded() {
    let bench = Bench::new();
    bench.run(&[], bench.build(Isa::X86_64, "forms/rounded.c", &[]), &[]);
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

/// On x86 the same bits are a signalling NaN, which the host would change and flag.
#[test]
fn mips_passes_a_quiet_nan_on_unchanged_and_raises_nothing() {
    let body = "li $t0, 0x7f812345; mtc1 $t0, $f0; mtc1 $0, $f2; mul.s $f4, $f2, $f0
        mfc1 $t1, $f4; tne $t0, $t1; cfc1 $t1, $31; tne $t1, $0";
    let bench = Bench::new();
    bench.run(&[], bench.assemble(Isa::Mips, body, &[]), &[]);
}
