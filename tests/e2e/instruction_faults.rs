//! Which instructions fault, start again or are refused.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::support::*;

const SIGILL: i32 = 4;
const SIGFPE: i32 = 8;
const SIGSEGV: i32 = 11;

/// The end of the data is that of the last page. XMM1 holds ones, and the stack zero and one.
const X86_DATA: &str = "jmp finish
    .data; .balign 4096
    ones: .float 1, 1, 1, 1; least_normal: .long 0x800000; half: .float 0.5
    no_zero_divide: .long 0x1d80; no_underflow: .long 0x1780; reserved: .long 0x11f80; x87_no_zero_divide: .word 0x37b
    .balign 4096; .skip 4096 - 512; spare: .skip 512; last:";

/// Checks that a signal ends a guest at its last instruction, or that it runs to its end, under `oracle` too.
fn check(bench: &Bench, isa: Isa, [start, body, rest]: [&str; 3], signal: Option<i32>) {
    let (before, last) = body.rsplit_once(';').unwrap_or(("", body));
    let source =
        format!("{start}; {before}; .type culprit, @function; culprit: {last}; .size culprit, . - culprit\n{rest}");
    let program = bench.assemble(isa, &source, &[]);
    let mut oracle = Command::new("sh");
    oracle
        .args(["-c", "ulimit -c 0; exec \"$@\"", "sh"])
        .args(isa.is_mips().then(|| format!("qemu-{isa}")))
        .arg(&program);
    assert_eq!(capture(&mut oracle).status.signal(), signal, "the oracle, on {isa}: {body}");
    let run = bench.try_run(&[], program, &[]);
    assert_eq!(run.status, Some(signal.map_or(0, |signal| 128 + signal)), "{isa}: {body}\n{}", run.stderr);
    assert_eq!(run.stderr.contains("in culprit"), signal.is_some(), "{isa}: {body}\n{}", run.stderr);
}

#[test]
fn x86_faults_are_those_of_the_host() {
    let cases = [
        ("movaps xmm0, [spare + 8]", Some(SIGSEGV)),
        ("movdqa [spare + 4], xmm0", Some(SIGSEGV)),
        ("paddb xmm0, [spare + 1]", Some(SIGSEGV)),
        ("fxsave [spare - 8]", Some(SIGSEGV)),
        ("ldmxcsr [reserved]", Some(SIGSEGV)),
        // Operands end where the memory does.
        ("roundss xmm0, [last - 4], 1; roundsd xmm0, [last - 8], 1; punpcklbw mm0, [last - 4]", None),
        ("cvtps2pd xmm0, [last - 8]; cvtdq2pd xmm0, [last - 8]; cvttps2pi mm0, [last - 8]", None),
        ("roundss xmm0, [last - 3], 1", Some(SIGSEGV)),
        ("fstp tbyte ptr [last - 9]", Some(SIGSEGV)),
        // Unmasked exceptions.
        ("divss xmm1, xmm0; ldmxcsr [no_zero_divide]; divps xmm0, [ones]; rcpps xmm0, xmm0", None),
        ("ldmxcsr [no_zero_divide]; divss xmm1, xmm0", Some(SIGFPE)),
        ("ldmxcsr [no_underflow]; movss xmm0, [least_normal]; mulss xmm0, [half]", Some(SIGFPE)),
        ("fldcw [x87_no_zero_divide]; fdiv st(1), st; fnstsw ax; fnclex; fwait", None),
        ("fldcw [x87_no_zero_divide]; fdiv st(1), st; nop; fwait", Some(SIGFPE)),
        ("fldcw [x87_no_zero_divide]; fdiv st(1), st; cpuid; fsin", Some(SIGFPE)),
        ("fdiv st(1), st; fldcw [x87_no_zero_divide]; paddb mm0, mm1", Some(SIGFPE)),
        ("fdiv st(1), st; fxsave [spare]; mov byte ptr [spare], 0x7b; fxrstor [spare]; fcmove st, st(1)", Some(SIGFPE)),
        // addps, mov and bts with a lock; movbe from a register; movmskps from memory; a gap in the x87's table.
        (".byte 0xf0, 0x0f, 0x58, 0xc1", Some(SIGILL)),
        (".byte 0xf0, 0x89, 0x04, 0x24", Some(SIGILL)),
        (".byte 0xf0, 0x0f, 0xab, 0xd1", Some(SIGILL)),
        (".byte 0x0f, 0x38, 0xf0, 0xd1", Some(SIGILL)),
        (".byte 0x0f, 0x50, 0x00", Some(SIGILL)),
        (".byte 0xd9, 0xd1", Some(SIGILL)),
    ];
    let bench = Bench::new();
    for (isa, (body, signal)) in X86.into_iter().flat_map(|isa| cases.map(|case| (isa, case))) {
        check(&bench, isa, ["movaps xmm1, [ones]; fld1; fldz", body, X86_DATA], signal);
    }
}

/// The ends of the address space are the likeliest marks of an empty place in a table of targets.
#[test]
fn a_computed_jump_to_nowhere_faults_there() {
    let bench = Bench::new();
    for (target, jump) in
        [0, -1_i64, -2].into_iter().flat_map(|it| ["call rax", "push rax; ret"].map(|jump| (it, jump)))
    {
        let body = format!("push {target}; mov rax, [rsp]; {jump}");
        let run = bench.try_run(&["--max-instructions", "100"], bench.assemble(Isa::X86_64, &body, &[]), &[]);
        assert_eq!(run.status, Some(128 + SIGSEGV), "{body}: {}", run.stderr);
        assert!(run.stderr.contains(&format!("a jump to {target:#x}")), "{body}: {}", run.stderr);
    }
}

#[test]
fn mips_traps_are_those_of_qemu() {
    let start = "li $t0, 3; mtc1 $t0, $f0; cvt.d.w $f2, $f0; mtc1 $0, $f0; cvt.d.w $f0, $f0; li $t0, 0x400";
    let bench = Bench::new();
    for (body, signal) in [
        ("div.d $f4, $f2, $f0; ctc1 $t0, $31; div.d $f4, $f0, $f2", None),
        ("ctc1 $t0, $31; div.d $f4, $f2, $f0", Some(SIGFPE)),
        ("b 1f; ctc1 $t0, $28; 1: nop; div.d $f4, $f2, $f0", Some(SIGFPE)),
        // The cause of the division is still there when its trap is enabled.
        ("div.d $f4, $f2, $f0; ctc1 $t0, $28", Some(SIGFPE)),
    ] {
        check(&bench, Isa::Mipsel, [start, body, ""], signal);
    }
}

/// A store into its own block stops an instruction as a fault would, and starts it again.
#[test]
fn an_instruction_that_starts_again_finds_everything_as_it_was() {
    let bench = Bench::new();
    for (isa, instruction) in X86.into_iter().flat_map(|isa| {
        ["rcl byte ptr [1f + 1], 1", "rcr byte ptr [1f + 1], 3", "setp [1f + 1]", "fistp word ptr [1f + 1]"]
            .map(|instruction| (isa, instruction))
    }) {
        // The status is made of the stored byte, the flags but for overflow, and the top of the x87's stack.
        let exit = if isa == Isa::I386 { "mov eax, 1; int 0x80" } else { "mov edi, ebx; mov eax, 60; syscall" };
        let body = format!(
            "fld1; fldpi; mov eax, 5; cmp eax, 0x87; {instruction}
            1: mov ebx, 0x41; lahf; add bl, ah; fnstsw ax; add bl, ah; {exit}"
        );
        let program = bench.assemble(isa, &body, &["-Wl,-N,--no-warn-rwx-segments"]);
        let expected = capture(&mut Command::new(&program)).status.code().expect("it exits");
        assert_eq!(bench.try_run(&[], program, &[]).status, Some(expected), "{isa} {instruction}");
    }
}

#[test]
fn what_pwb_cannot_run_rightly_is_refused_by_name() {
    let bench = Bench::new();
    for instruction in [
        "extrq xmm0, 4, 8",
        "insertq xmm0, xmm1",
        "movntsd [rsp], xmm0",
        "pfadd mm0, mm1",
        "femms",
        "adcx eax, ebx",
        "sha1msg1 xmm0, xmm1",
        "andn eax, ebx, ecx",
        "rdrand eax",
        "vprotd xmm0, xmm1, 3",
        "xabort 1",
        "tpause ecx",
        "sgdt [rsp]",
        "lsl eax, eax",
        "data16 fnstenv [rsp]",
        "rex lahf",
    ] {
        let name = instruction.split(' ').find(|word| !["data16", "rex"].contains(word)).unwrap();
        let run = bench.try_run(&[], bench.assemble(Isa::X86_64, &format!("nop; {instruction}"), &[]), &[]);
        assert!(run.status == Some(125) && run.stderr.contains(name), "{instruction}: {}", run.stderr);
        assert_eq!(run.total("instructions"), 1, "{instruction}");
    }
}
