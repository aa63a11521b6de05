//! The counter registers and those that describe the core, used from user mode.

use crate::support::*;

/// Runs assembly in which `expect REGISTER, VALUE` ends the program with a signal unless it holds.
fn run(bench: &Bench, isa: Isa, options: &[&str], body: &str) -> Run {
    let expect = match isa.is_mips() {
        true => "li $t9, \\value; tne \\register, $t9",
        false => "cmp \\register, \\value; je 9f; ud2; 9:",
    };
    let msr = "mov ecx, \\msr; mov edx, \\high; mov eax, \\low; wrmsr";
    let macros = format!(".macro expect register, value\n{expect}\n.endm\n.macro write msr, high, low\n{msr}\n.endm");
    bench.try_run(options, bench.assemble(isa, &format!("{macros}\n{body}"), &[]), &[])
}

/// Returns the notices.
fn check(isa: Isa, options: &[&str], body: &str) -> String {
    let run = run(&Bench::new(), isa, options, body);
    assert_eq!(run.status, Some(0), "{options:?} {body}\n{}", run.stderr);
    run.stderr
}

fn expect_cp0(registers: &[(u32, u32, u32)]) -> String {
    registers
        .iter()
        .map(|(number, select, value)| format!("mfc0 $t0, ${number}, {select}; expect $t0, {value}\n"))
        .collect()
}

#[test]
fn each_core_describes_itself_as_its_chip_does() {
    const MORE: u32 = 1 << 31;
    for (core, prid, config1, config2, config3, controls) in [
        ("mips34k", 0x19556, 0x9ea3_519e, MORE, 0x2424, &[MORE, 0][..]),
        ("mips24k", 0x19374, 0x9ee3_519e, MORE, 0x2020, &[MORE, 0]),
        // 1024 sets of 8 lines of 32 bytes.
        ("interaptiv", 0x1a120, 0xbea3_519e, MORE | 0x447, 0x2424, &[MORE, 0]),
        ("mips74k", 0x1974c, 0xbee3_519e, MORE, 0x2c20, &[MORE, MORE, MORE, 0]),
    ] {
        let mut registers =
            vec![(15, 0, prid), (16, 0, 0x8000_8483), (16, 1, config1), (16, 2, config2), (16, 3, config3)];
        registers.extend((0..).zip(controls).map(|(pair, &control)| (25, 2 * pair, control)));
        assert_eq!(check(Isa::Mips, &["--arch", core, "--set=fpu=none"], &expect_cp0(&registers)), "");
    }
    // Config7 as a 24KEc with these caches gives it; then with counters per TC.
    check(Isa::Mipsel, &["--arch=mips24k"], &expect_cp0(&[(16, 0, 0x8000_0483), (16, 7, 0x8001_0400)]));
    check(Isa::Mipsel, &[], &expect_cp0(&[(16, 7, 0x8009_0400)]));
}

#[test]
fn config_follows_the_settings_or_says_that_it_cannot() {
    let options = ["--set=dcache.size=1K", "--set=dcache.ways=2", "--set=dcache.line=16", "--set=jtlb.entries=64"];
    let config1 = 1 << 31 | 63 << 25 | 0o243 << 16 | 0o731 << 7 | 0x1f;
    assert_eq!(check(Isa::Mips, &options, &(expect_cp0(&[(16, 1, config1)]) + "rdhwr $t0, $1; expect $t0, 16")), "");
    let notice = check(Isa::Mips, &["--set=dcache.ways=16"], &expect_cp0(&[(16, 1, 0x9ea3_001f)]));
    assert!(notice.contains("Config1 cannot describe this dcache"), "{notice}");
}

#[test]
fn a_mips_counter_starts_stops_and_wraps() {
    let body = "
        li $t0, -2; mtc0 $t0, $25, 1; nop; mfc0 $t1, $25, 1; expect $t1, -2
        li $t0, 1 << 5 | 8; mtc0 $t0, $25, 0; nop; nop; mfc0 $t1, $25, 1; mtc0 $0, $25, 0
        expect $t1, 1; mfc0 $t1, $25, 1; expect $t1, 2
        mtc0 $t0, $25, 2; mtc0 $t0, $25, 3; nop; mfc0 $t1, $25, 3; expect $t1, 40 + 2
        li $t0, 0xffffffe0; mtc0 $t0, $25, 0; mtc0 $t0, $25, 2
        mfc0 $t1, $25, 0; expect $t1, 0x80008fe0 | FILTER; mfc0 $t1, $25, 2; expect $t1, 0x8fe0 | FILTER";
    assert_eq!(check(Isa::Mips, &[], &body.replace("FILTER", "0x3fff0000")), "");
    assert_eq!(check(Isa::Mipsel, &["--arch=mips24k"], &body.replace("FILTER", "0")), "");
}

#[test]
fn a_filter_for_another_tc_holds_back_all_but_the_processor_s_events() {
    let counts = |control: u32, does_count: u32| {
        format!(
            "mtc0 $0, $25, 1; li $t0, {control}; mtc0 $t0, $25, 0; mtc0 $0, $25, 0; mfc0 $t1, $25, 1
                 sltu $t1, $0, $t1; expect $t1, {does_count}\n"
        )
    };
    let (instructions, cycles, by_vpe, by_tc) = (1 << 5 | 8, 8, 1 << 20, 2 << 20);
    let cases = [
        counts(instructions | by_tc | 1 << 16, 1),
        counts(instructions | by_tc | 1 << 22, 0),
        counts(instructions | by_vpe | 1 << 22, 1),
        counts(instructions | by_vpe | 1 << 16, 0),
        counts(cycles | by_tc | 1 << 22, 1),
    ];
    check(Isa::Mips, &[], &cases.concat());
}

#[test]
fn a_read_in_a_delay_slot_includes_its_branch() {
    // Each case has what comes before the branch, the branch, and the even event that counts it.
    let cases = [
        ("mips74k", "li $t2, 1", "bnez $t2, 1f", 39),
        ("mips74k", "li $t2, 0", "bnez $t2, 1f", 39),
        ("mips74k", "li $t2, 1", "bnezl $t2, 1f", 39),
        ("mips34k", "la $ra, 1f", "jr $ra", 3),
        ("mips34k", "la $t2, 1f", "jalr $t2", 4),
        ("mips34k", "", "jal 1f", 16),
    ];
    for (core, before, branch, event) in cases {
        let body = format!(
            "li $t0, {event} << 5 | 8; li $t1, 1 << 5 | 8; mtc0 $t0, $25, 0
             {before}; {branch}; mfc0 $s0, $25, 1
          1: mfc0 $s1, $25, 1; expect $s0, 1; expect $s1, 1
             {before}; mtc0 $t1, $25, 2; {branch}; mfc0 $s0, $25, 3
          1: expect $s0, 2
             {before}; {branch}; mtc0 $0, $25, 1
          1: mfc0 $s0, $25, 1; expect $s0, 0"
        );
        check(Isa::Mips, &["--arch", core], &body);
    }
}

#[test]
fn count_and_the_time_stamp_follow_the_cycles() {
    // Nothing stalls in the second half of the line after the loop. The exit status is the time at the end of `first`.
    let body = ".type first, @function; first: li $t1, 1000; 1: bnez $t1, 1b; addiu $t1, -1
        .balign 32; nop; nop; nop; nop; mfc0 $s0, $9; nop; rdhwr $s1, $2; nop
        subu $s1, $s0; expect $s1, 1; rdhwr $s1, $3; expect $s1, 2
        .size first, . - first; .type last, @function; last: mfc0 $a0, $9; andi $a0, 255; li $v0, 4001; syscall";
    let bench = Bench::new();
    let mips = run(&bench, Isa::Mips, &[], body);
    assert_eq!(mips.status, Some((mips.own("cycles")["first"] / 2 % 256) as i32), "{}", mips.stderr);

    let body =
        ".type first, @function; first: mov ecx, 16; rdmsr; mov ebx, eax; nop; rdtsc; sub eax, ebx; expect eax, 3
        .size first, . - first; .type last, @function; last: rdtsc; mov ebx, eax; mov eax, 1; int 0x80";
    let x86 = run(&bench, Isa::I386, &[], body);
    assert_eq!(x86.status, Some((x86.own("cycles")["first"] % 256) as i32), "{}", x86.stderr);
}

#[test]
fn a_counter_that_cannot_count_stands_still_and_the_user_is_told_once() {
    let mips = |control: u32| {
        format!("li $t0, {control}; mtc0 $t0, $25, 0; mtc0 $t0, $25, 0; mfc0 $t1, $25, 1; expect $t1, 0")
    };
    let x86 = |select: u32| format!("write 0x186, 0, {select}; wrmsr; mov ecx, 0; rdpmc; expect eax, 0");
    for (isa, body, notice) in [
        (Isa::Mips, mips(9 << 5 | 8), "counter 0 stands still: event r9 (I-cache accesses) is not modelled"),
        (Isa::Mips, mips(22 << 5 | 8), "event r16 (L2 misses) is not modelled"),
        (Isa::Mips, mips(12 << 5 | 8), "this core has no event rc"),
        (Isa::Mips, mips(1 << 5 | 7), "only in kernel mode"),
        (Isa::Mips, mips(15 << 5 | 0x18), "an interrupt"),
        (Isa::X86_64, x86(0x41_010e), "this core has no event r10e"),
        (Isa::X86_64, x86(0x141_00c0), "this core has no event r10000c0"),
        (Isa::X86_64, x86(0x42_00c0), "only in kernel mode"),
        (Isa::I386, x86(0x51_00c4), "an interrupt"),
        (Isa::I386, "mov ecx, 1 << 30; rdpmc; rdpmc".into(), "the counters start stopped"),
    ] {
        let stderr = check(isa, &[], &body);
        assert!(stderr.lines().count() == 1 && stderr.contains(notice), "{notice}: {stderr}");
    }
}

#[test]
fn other_privileged_use_still_faults() {
    for body in
        ["mfc0 $t0, $12", "mfc0 $t0, $16, 4", "mfc0 $t0, $25, 4", "mtc0 $0, $9", "mtc0 $0, $16", "rdhwr $t0, $4", "di"]
    {
        assert_eq!(run(&Bench::new(), Isa::Mips, &[], body).status, Some(128 + libc::SIGILL), "{body}");
    }
    let reads = ["mov ecx, 4; rdpmc", "mov ecx, 0x40000003; rdpmc", "mov ecx, 0x1b; rdmsr"];
    let writes =
        ["write 0x10, 0, 0", "write 0x18a, 0, 0", "write 0x186, 1, 0", "write 0x38f, 0, 16", "write 0x38e, 0, 0"];
    for body in reads.into_iter().chain(writes) {
        assert_eq!(run(&Bench::new(), Isa::X86_64, &[], body).status, Some(128 + libc::SIGSEGV), "{body}");
    }
}

#[test]
fn x86_counters_obey_their_global_control_and_note_overflows() {
    let describe = "mov eax, 10; cpuid; expect eax, 0x07300402; expect ebx, MISSING; expect edx, 0x603";
    check(Isa::X86_64, &["--set=l2.size=0"], &describe.replace("MISSING", "0x18"));
    // `write` is four instructions.
    let body = "
        write 0x38f, 0, 0; write 0x187, 0, 0x4100c0; write 0x38d, 0, 2; write 0xc2, 5, -3; write 0x309, 5, 0
        mov ecx, 1; rdpmc; expect eax, -3; expect edx, 0xffff
        write 0x38f, 1, 2; nop; write 0x38f, 0, 0
        mov ecx, 1; rdpmc; expect eax, 2; expect edx, 0
        mov ecx, 1 << 30; rdpmc; expect eax, 5; expect edx, 5
        mov ecx, 0x309; rdmsr; expect eax, 5; mov ecx, 0x187; rdmsr; expect eax, 0x4100c0
        mov ecx, 0x38e; rdmsr; expect eax, 2; expect edx, 0
        write 0x390, 0, 2; mov ecx, 0x38e; rdmsr; expect eax, 0";
    for isa in X86 {
        assert_eq!(check(isa, &[], &format!("{}\n{body}", describe.replace("MISSING", "0"))), "");
    }
}
