//! The options and output of `pwb run`, `pwb cores` and `pwb events`.

use std::collections::BTreeSet;

use crate::support::*;

const ECHO: &str = "#include <stdio.h>
    int main(int argc, char **argv, char **env) {
        while (*++argv) puts(*argv);
        while (*env) puts(*env++);
        return 0;
    }";

#[test]
fn every_word_after_the_program_is_the_guests() {
    let bench = Bench::new();
    let words = ["--db", "other.db", "--help", "--", "-q", "", "two words"];
    let run = bench.run(&[], bench.compile(Isa::Mips, &bench.write("echo.c", ECHO), &[]), &words);
    assert_eq!(run.stdout.lines().take(words.len()).collect::<Vec<_>>(), words);
    assert!(!bench.path("other.db").exists());
}

#[test]
fn the_environment_is_fixed_unless_asked_for() {
    let bench = Bench::new();
    let program = bench.compile(Isa::X86_64, &bench.write("echo.c", ECHO), &[]);
    let environment = |options: &[&str]| succeed(bench.pwb(["run"]).args(options).arg(&program).env("MINE", "a=b"));
    assert!(!environment(&[]).contains("MINE"));
    assert!(environment(&["--inherit-env"]).contains("MINE=a=b\n"));
    let chosen = environment(&["--env=MINE", "--env=LANG=x=y", "--env=UNSET_ANYWHERE"]);
    assert!(chosen.contains("MINE=a=b\n") && chosen.contains("LANG=x=y\n") && !chosen.contains("UNSET"));
    assert_eq!(chosen.matches("LANG=").count(), 1);
}

#[test]
fn the_summary_goes_to_standard_error_and_names_the_hottest_function() {
    let bench = Bench::new();
    let output = capture(bench.pwb(["run"]).arg(bench.build(Isa::Mips, "calls.c", &[])).arg("tail"));
    let summary = text(&output.stderr);
    assert!(output.stdout.is_empty() && !summary.contains('\x1b'));
    assert!(["mips34k", "instructions", "even", "odd"].iter().all(|word| summary.contains(word)), "{summary}");
}

#[test]
fn settings_tags_and_inputs_are_stored() {
    let bench = Bench::new();
    let program = bench.assemble(Isa::Mipsel, "", &[]);
    // As Notepad saves it.
    bench.write(
        "board.toml",
        "\u{feff}core = \"MIPS24K\"\r\nmemory.latency = 70\r\n[dcache]\r\nsize = \"8KiB\"\r\nways = 2\r\n",
    );
    let run = bench.run(&["--arch=board.toml", "--set=dcache.ways=1", "--tag=size=12", "--name=mine"], &program, &[]);
    let params = run.counts("SELECT key, value FROM run_params WHERE run_id = ?1 AND typeof(value) = 'integer'");
    let keys = ["dcache.size", "dcache.ways", "memory.latency", "icache.size", "size"];
    assert_eq!(keys.map(|key| params[key]), [8192, 1, 70, 65536, 12]);
    assert_eq!(run.value::<String>("SELECT name || ' ' || arch FROM runs WHERE id = ?1"), "mine board");
    assert_eq!(
        run.value::<String>("SELECT path FROM inputs WHERE run_id = ?1"),
        program.file_name().unwrap().to_str().unwrap()
    );
}

#[test]
fn each_core_stores_the_events_and_settings_that_it_lists() {
    let bench = Bench::new();
    let column = |args: [&str; 3], index| -> BTreeSet<String> {
        let csv = succeed(bench.pwb(args).arg("--format=csv"));
        csv.lines()
            .skip(1)
            .map(|line| line.split(',').nth(index).unwrap().to_owned())
            .filter(|cell| !cell.is_empty())
            .collect()
    };
    let cores = [("mips24k", Isa::Mips), ("mips34k", Isa::Mipsel), ("mips74k", Isa::Mips), ("interaptiv", Isa::Mips)];
    for (core, isa) in cores.into_iter().chain([("x86", Isa::I386), ("x86-64", Isa::X86_64)]) {
        let run = bench.run(&["--arch", core], bench.assemble(isa, "", &[]), &[]);
        let events = column(["events", "--arch", core], 0);
        assert_eq!(run.totals().into_keys().collect::<BTreeSet<_>>(), events, "{core}");
        let has_l2 = !core.starts_with("mips");
        assert!(
            pwb_counters::event::COMMON
                .iter()
                .all(|e| events.contains(e.name) == (has_l2 || !e.name.starts_with("l2_")))
        );
        let params: BTreeSet<String> =
            run.rows("SELECT key FROM run_params WHERE run_id = ?1", |row| row.get(0)).into_iter().collect();
        assert!(column(["cores", "--arch", core], 1).is_subset(&params));
    }
}

#[test]
fn a_program_that_was_run_through_a_link_is_not_called_a_library() {
    let bench = Bench::new();
    let program = bench.compile(Isa::X86_64, &bench.write("echo.c", ECHO), &[]);
    std::os::unix::fs::symlink(program, bench.path("alias")).unwrap();
    bench.run(&[], bench.path("alias"), &[]);
    let report = succeed(&mut bench.pwb(["report", "--all"]));
    assert!(report.contains("  main\n") && report.contains("puts [libc.so.6]\n"), "{report}");
}
