//! The same run gives the same counts, however and wherever it is carried out.

use std::fs;

use crate::support::*;

/// Every count of every instruction and every calling context.
fn all_counts(run: &Run) -> Vec<String> {
    let sql = "SELECT function || ' ' || address || ' ' || event || ' ' || count FROM instruction_events WHERE run_id = ?1
        UNION ALL SELECT function || ' ' || event || ' ' || inclusive FROM function_events WHERE run_id = ?1
        UNION ALL SELECT caller || ' ' || callee || ' ' || count || ' ' || cycles FROM calls WHERE run_id = ?1 ORDER BY 1";
    run.rows(sql, |row| row.get(0))
}

#[test]
fn chunks_and_host_threads_change_nothing() {
    let bench = Bench::new();
    for isa in Isa::ALL {
        let program = bench.build(isa, "surroundings.c", &[]);
        let usual = bench.run(&[], &program, &[]);
        for options in [["--model-thread=false", "--trace-chunk=64"], ["--model-thread=true", "--trace-chunk=333"]] {
            let other = bench.run(&options, &program, &[]);
            assert_eq!(other.stdout, usual.stdout, "{isa} {options:?}");
            assert!(all_counts(&other) == all_counts(&usual), "{isa} {options:?}");
        }
    }
}

/// Until the pipeline's window has passed, no path is compiled and contexts are timed cycle by cycle.
#[test]
fn the_shortcuts_of_the_mips_model_change_nothing() {
    let bench = Bench::new();
    let program = bench.build(Isa::Mips, "crowd.c", &["-static", "-pthread"]);
    let small_caches = ["--set=tcs=1", "--I1=1024,2,32", "--D1=1536,3,16", "--set=branch.return_stack=0"];
    let cases: [(&[&str], &[&str]); 6] = [
        (&[], &[]),
        (&[], &["processes"]),
        (&["--set=tcs=3", "--set=fetch.lead=1", "--set=branch.penalty=3"], &[]),
        (&["--set=tcs=1"], &["processes"]),
        (&small_caches, &[]),
        (&["--arch=mips74k"], &[]),
    ];
    let sql =
        "SELECT function || ' ' || event || ' ' || self || ' ' || inclusive FROM function_events WHERE run_id = ?1
        UNION ALL SELECT function || ' ' || address || ' ' || count FROM instruction_events
        WHERE run_id = ?1 AND event = 'cycles' ORDER BY 1";
    for (options, args) in cases {
        let counts =
            |more| bench.run(&[options, &[more]].concat(), &program, args).rows(sql, |row| row.get::<_, String>(0));
        assert!(counts("--model-thread=true") == counts("--pipeline=exit"), "{options:?} {args:?}");
    }
}

#[test]
fn the_folder_and_the_environment_change_nothing_and_the_seed_does() {
    for isa in Isa::ALL {
        let (here, there) = (Bench::new(), Bench::new());
        fs::rename(here.build(isa, "surroundings.c", &[]), here.path("program")).unwrap();
        fs::create_dir(there.path("a-folder-with-a-longer-name")).unwrap();
        fs::copy(here.path("program"), there.path("a-folder-with-a-longer-name/program")).unwrap();

        let first = here.run(&[], "./program", &[]);
        let mut command = there.pwb(["run", "--quiet", "--db", "../pwb.db", "./program"]);
        command
            .current_dir(there.path("a-folder-with-a-longer-name"))
            .env("PADDING", "x".repeat(999))
            .env("LANG", "de_DE");
        let second = there.finish(capture(&mut command));
        assert_eq!(second.stdout, first.stdout, "{isa}");
        assert!(all_counts(&second) == all_counts(&first), "{isa}");
        assert_ne!(here.run(&["--seed=1"], "./program", &[]).stdout, first.stdout);
    }
}

#[test]
fn a_limit_falls_on_the_instruction_or_just_after_its_slot() {
    let bench = Bench::new();
    let mips = bench.assemble(Isa::Mips, "1: addiu $t0, 1; addiu $t0, 1; b 1b; lw $t1, 0($sp)", &[]);
    let x86 = bench.assemble(Isa::X86_64, "1: inc eax; inc eax; mov ecx, [rsp]; jmp 1b", &[]);
    for limit in [1, 2, 3, 4, 5, 65_535, 65_536, 200_002, 200_003] {
        let counts = |program| {
            let run = bench.try_run(&[&format!("--max-instructions={limit}")], program, &[]);
            assert_eq!(run.status, Some(124));
            [run.total("instructions"), run.total("loads")]
        };
        assert_eq!(counts(&x86), [limit, (limit + 1) / 4]);
        assert_eq!(counts(&mips), [limit + i64::from(limit % 4 == 3), (limit + 1) / 4]);
    }
}
