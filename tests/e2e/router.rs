//! The kinds of MIPS program that firmware holds: MIPS16e, musl, and each floating-point ABI.

use std::path::Path;
use std::process::Command;

use crate::mips_counts::assert_matches_qemu;
use crate::support::*;

/// 1.5 * 36 + 36 / 4 - 8 * 1.5, 1.5 to the 8th, the root of 2, and a sum that saturates.
const FLOATS: &str = "51.00 25.62890625 1.414214 15000000000 1 7fffffff\n";

#[test]
fn compiled_mips16_matches_qemu_at_every_address() {
    let bench = Bench::new();
    for (isa, level) in [(Isa::Mips, "-Os"), (Isa::Mipsel, "-O2")] {
        // Every other function is MIPS16.
        let flags = [FREESTANDING, &[level, "-mflip-mips16", "-minterlink-mips16", "-lgcc"]].concat();
        let run = assert_matches_qemu(&bench, isa, &bench.build(isa, "mixed.c", &flags));
        assert!((1000..run.total("instructions") - 1000).contains(&run.total("mips16_instructions")));
    }
}

#[test]
fn calls_between_mips16_and_mips32_reach_their_targets() {
    let bench = Bench::new();
    for (isa, flags, glue) in [
        (Isa::Mips, &["-fno-pie", "-no-pie", "-mplt"][..], ["__call_stub_wide_sink", "__call_stub_fp_wide_real"]),
        (Isa::Mipsel, &["-fno-pie", "-static"], ["__call_stub_wide_sink", "__call_stub_fp_wide_real"]),
        (Isa::Mipsel, &["-fpie"], ["__mips16_call_stub_2", "__mips16_call_stub_df_2"]),
    ] {
        let program = bench.build(isa, "interlinked.c", &[flags, &["-mips16"]].concat());
        let run = bench.run(&[], &program, &[]);
        assert_eq!(run.stdout, succeed(qemu(isa).arg(&program)));
        let (calls, [passing, calling]) = (run.calls(), glue);
        let mut expected = vec![
            ("main", "narrow_caller"),
            ("narrow_caller", "narrow_leaf"),
            ("narrow_caller", "wide_leaf"),
            ("narrow_caller", passing),
            ("narrow_caller", "wide_sink"),
            ("narrow_caller", calling),
            (calling, "wide_real"),
            ("wide_caller", "narrow_leaf"),
            ("wide_caller", "__fn_stub_narrow_real"),
            ("wide_caller", "narrow_real"),
            ("wide_caller", "by_pointer"),
            ("wide_caller", "atoi"),
        ];
        if flags.contains(&"-mplt") {
            expected.extend([
                ("narrow_caller", "strtol@plt"),
                ("narrow_caller", "strtol"),
                ("wide_caller", "atoi@plt"),
            ]);
        }
        for (caller, callee) in expected {
            assert_eq!(
                calls.get(&format!("{caller}>{callee}")),
                Some(&7),
                "{flags:?}: {caller}>{callee} in {calls:#?}"
            );
        }
        let (own, inclusive) = (run.own("instructions"), run.inclusive("instructions"));
        assert!(["narrow_leaf", "wide_leaf", "by_pointer", passing].iter().all(|&leaf| own[leaf] == inclusive[leaf]));
        assert_eq!(run.own("mips16_instructions")["narrow_real"], own["narrow_real"]);
    }
}

#[test]
fn each_hard_float_abi_and_dsp_give_the_right_output() {
    let bench = Bench::new();
    for flags in ["-mfp32", "-mfpxx", "-mfp64", "-mfp64 -mno-odd-spreg", "-mdsp", "-mdspr2 -mfp64 -static", "-mips16"] {
        for order in ["-EB", "-EL"] {
            let run = bench.run(&["--cflags", flags, "--cflags", order], guest("floats.c"), &[]);
            assert_eq!(run.stdout, FLOATS, "{flags} {order}");
            assert_eq!(
                run.own("dsp_instructions").get("main").is_some_and(|&n| n > 0),
                flags.contains("dsp"),
                "{flags}"
            );
        }
    }
}

/// Zig builds musl for each target at first use, which takes most of a minute, so there is only one.
#[test]
fn a_soft_float_musl_program_needs_no_fpu() {
    let (bench, zig) = (Bench::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("target/zig"));
    assert!(zig.exists(), "scripts/test installs Zig");
    let mut command = Command::new(zig.join("bin/python"));
    command.env("ZIG_GLOBAL_CACHE_DIR", zig.join("cache")).env("ZIG_LOCAL_CACHE_DIR", bench.path("cache"));
    command.args("-m ziglang cc -target mips-linux-musleabi -O2 -g -o".split(' '));
    succeed(command.arg(bench.path("floats")).arg(guest("floats.c")));

    let run = bench.run(&[], "floats", &[]);
    assert_eq!((&*run.stdout, run.total("fpu_instructions")), (FLOATS, 0));
    assert_eq!(run.calls()["main>printf"], 2);
    assert_eq!(bench.run(&["--set", "fpu=none"], "floats", &[]).total("cycles_trap"), 0);
}

#[test]
fn what_the_cores_lack_is_refused_by_name() {
    let bench = Bench::new();
    let source = bench.write("spin.S", ".globl _start; _start: b _start; nop");
    for (flags, name) in [
        (&["-mnan=2008"][..], "-mnan=2008"),
        (&["-mmicromips"], "microMIPS"),
        (&["-march=mips32r6"], "MIPS R6"),
        (&["-march=mips64r2", "-mabi=64"], "64-bit MIPS"),
        (&["-march=mips64r2", "-mabi=n32"], "MIPS n32"),
    ] {
        let run = bench.try_run(&[], bench.compile(Isa::Mips, &source, &[FREESTANDING, flags].concat()), &[]);
        assert_eq!((run.status, run.stderr.lines().count()), (Some(125), 1), "{}", run.stderr);
        assert!(run.stderr.contains(name), "{}", run.stderr);
    }
}
