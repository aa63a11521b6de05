//! Stopping, looking and going back change no count.

use super::*;

/// Stops in every way, and looks at everything.
fn script(function: &str) -> String {
    let round = "continue\nstep\nstep 7\nbacktrace\nnext\nthreads\nback 2\nprint\nstep 3\nnext 3\ncounters\n";
    format!("break {function}\n{}delete\ncontinue\nquit\n", round.repeat(3))
}

fn assert_counts_as_plain(bench: &Bench, options: &[&str], program: &Path, script: &str) -> Run {
    let (plain, debugged) = (bench.try_run(options, program, &[]), debug(bench, options, program, &[], script));
    assert_eq!(debugged.stderr, "", "{options:?}");
    assert_eq!(debugged.totals(), plain.totals(), "{options:?}\n{}", debugged.stdout);
    assert_eq!(debugged.own("cycles"), plain.own("cycles"), "{options:?}");
    assert_eq!(debugged.calls(), plain.calls(), "{options:?}");
    debugged
}

#[test]
fn a_threaded_program_counts_the_same_on_every_core() {
    let bench = Bench::new();
    let cores = [
        (Isa::Mips, &["mips34k", "mips24k"][..]),
        (Isa::Mipsel, &["mips74k", "interaptiv"]),
        (Isa::X86_64, &["x86-64"]),
        (Isa::I386, &["x86"]),
    ];
    for (isa, cores) in cores {
        let program = task_manager(&bench, isa, &["-static"]);
        for core in cores {
            let run = assert_counts_as_plain(&bench, &["--arch", core, "--seed", "3"], &program, &script("run_task"));
            assert_eq!(run.stdout.matches("sum 1279200").count(), 1);
        }
    }
}

#[test]
fn mips16_code_and_firmware_count_the_same() {
    let bench = Bench::new();
    let flags = ["-mips16", "-static", "-minterlink-mips16"];
    let run = assert_counts_as_plain(&bench, &[], &task_manager(&bench, Isa::Mips, &flags), &script("run_task"));
    assert!(run.total("mips16_instructions") > 1000);
    let run = assert_counts_as_plain(
        &bench,
        &["--bare-metal"],
        &guest("bare-metal/hello.c"),
        "break main\nc\nstep 9\nback\nnext\nc\n",
    );
    assert_eq!(states::<String>(&run, "function")[3], "main");
}

#[test]
fn a_delay_slot_is_a_step_of_its_own() {
    let bench = Bench::new();
    let body = "li $t0, 3\n1: addiu $t0, -1\nbnez $t0, 1b\naddiu $t1, 10\nbeql $t0, $t1, 1b\nnop";
    let program = bench.assemble(Isa::Mips, body, &[]);
    let script = "break *$pc+12\ncontinue\np $t1\ncontinue\np $t1\nback\nstep\np $t1\ndelete\nstep 8\ncontinue";
    for core in ["mips34k", "mips24k", "mips74k", "interaptiv"] {
        let run = assert_counts_as_plain(&bench, &["--arch", core], &program, script);
        let addresses: Vec<i64> = states(&run, "pc");
        assert_eq!(Vec::from_iter(addresses[..5].iter().map(|pc| pc - addresses[0])), [0, 12, 12, 12, 4]);
        assert_eq!(states::<i64>(&run, "instructions")[..6], [0, 3, 6, 3, 4, 12]);
        assert_eq!(
            Vec::from_iter(run.stdout.lines().filter(|line| line.starts_with("$t1"))),
            ["$t1 = 0", "$t1 = 10 (0xa)", "$t1 = 10 (0xa)"]
        );
    }
}
