//! Handlers, faults and timers.

use super::*;

#[test]
fn handlers_masks_and_interrupted_calls_behave_as_on_linux() {
    check_everywhere("signals");
}

#[test]
fn faults_are_precise_and_handlers_keep_every_register() {
    check_everywhere("faults");
    for flags in [&["-mfp32"][..], &["-mfp64", "-mdsp", "-static"]] {
        check(Isa::Mips, "faults", flags, &[&[]]);
    }
}

#[test]
fn timers_behave_as_on_linux() {
    Isa::ALL.into_iter().for_each(|isa| check(isa, "timers", &[], &[&[]]));
}

#[test]
fn mips16_code_is_preempted_and_signalled() {
    for isa in MIPS {
        check(isa, "mips16", &["-minterlink-mips16", "-fno-pic", "-no-pie"], &[&[], &["--turn=13", "--cpus=1"]]);
    }
}

#[test]
fn a_program_built_for_gprof_writes_its_own_profile() {
    for isa in Isa::ALL {
        let bench = Bench::new();
        let program = bench.build(isa, "tasks/profiled.c", &["-pg", "-static"]);
        let run = bench.run(&[], &program, &[]);
        let mut gprof = Command::new(format!("{}-gprof", isa.triplet()));
        let table = succeed(gprof.args(["--brief", "--flat-profile"]).arg(&program).arg(bench.path("gmon.out")));
        let row: Vec<_> = table.lines().find(|line| line.ends_with(" heavy")).unwrap().split_whitespace().collect();
        let samples = (row[2].parse::<f64>().unwrap() * 100.0).round() as i64;
        let handled = run.calls().into_iter().filter(|(call, _)| call.starts_with("heavy>") && call.contains("profil"));
        assert!(samples > 0 && row[3] == "10", "{isa}: {table}");
        assert_eq!(handled.map(|(_, count)| count).sum::<i64>(), samples, "{isa}");
    }
}
