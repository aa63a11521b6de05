//! What a file asks for, and what the database then shows.

use std::fs;

use super::*;

#[test]
fn each_combination_is_a_row_of_the_view_and_counts_as_pwb_run_does() {
    let bench = Bench::new();
    source(&bench, "steps.c");
    bench.write(
        "sweep.toml",
        r#"
        program = "steps.c"
        args = ["{size}"]
        cflags = ["{opt}"]
        exclude = [{ arch = "X86-64", opt = "-O0" }, { "dcache.size" = "8192", size = [300] }]
        [matrix]
        arch = ["MIPS34K", "x86-64"]
        opt = ["-O0", "-O2"]
        size = [7, 300]
        dcache.size = ["8K", "32KiB"]
        "#,
    );
    // Each compiler notes its uses, and then is the real one.
    fs::create_dir(bench.path("bin")).unwrap();
    for name in ["bin/mips-linux-gnu-gcc", "bin/x86_64-linux-gnu-gcc"] {
        let script =
            "#!/bin/sh\n[ \"$1\" = --version ] || echo >> \"${0%/*}/uses\"\nPATH=${PATH#*:} exec \"${0##*/}\" \"$@\"\n";
        succeed(Command::new("install").arg(bench.write("script", script)).arg(bench.path(name)));
    }
    let path = format!("{}:{}", bench.path("bin").display(), std::env::var("PATH").unwrap());
    succeed(bench.pwb(["batch", "sweep.toml"]).env("PATH", path));
    assert_eq!(fs::read(bench.path("bin/uses")).unwrap().len(), 3);

    let each_build = ["7|8192|7", "7|32768|7", "300|32768|300"];
    let builds = ["mips34k|-O0", "mips34k|-O2", "x86-64|-O2"];
    let expected: Vec<_> = builds.iter().flat_map(|build| each_build.map(|rest| format!("{build}|{rest}"))).collect();
    let rows = r#"SELECT arch, opt, size, "dcache.size", calls FROM sweep JOIN profile USING (run_id)
        WHERE function = 'step' ORDER BY 1, 2, 3, 4"#;
    assert_eq!(sql(&bench, rows), expected);
    let params = "SELECT key, value, typeof(value) FROM run_params JOIN runs ON id = run_id
        WHERE name = 'sweep/mips34k/-O0/7/8K' AND key IN ('experiment', 'opt', 'size', 'dcache.size') ORDER BY 1";
    assert_eq!(
        sql(&bench, params),
        ["dcache.size|8192|integer", "experiment|sweep|text", "opt|-O0|text", "size|7|integer"]
    );
    assert_eq!(pwb(&bench, &["output", "sweep/x86-64/-O2/300/32K"]).stdout, "300 steps\n");

    let alone = bench.run(&["--cflags=-O0", "--set=dcache.size=8K"], "steps.c", &["7"]);
    let in_batch =
        "SELECT event, count FROM totals JOIN runs ON id = run_id WHERE name = 'sweep/mips34k/-O0/7/8K' AND ?1";
    assert_eq!(alone.counts(in_batch), alone.totals());
}

#[test]
fn any_option_of_pwb_run_is_a_key() {
    let bench = Bench::new();
    bench.write("board.c", "int twice(int); int main(void) { return twice(START) - 4; }");
    bench.write("twice.c", "int twice(int number) { return 2 * number; }");
    let file = "program = ['board.c', 'twice.c']\nbare_metal = true\ncflags = '-DSTART=2'\n[tag]\nbranch = 'main'\n";
    bench.write(
        "sweep.toml",
        format!("{file}[set]\nmemory.latency = 77\n[matrix]\nmonitor = [false, true]\nseed = [5]"),
    );
    assert_eq!(batch(&bench, &[]), "sweep: 2 runs (2 new)");
    assert_eq!(sql(&bench, "SELECT monitor FROM sweep JOIN monitors USING (run_id)"), ["true"]);
    let params = "SELECT DISTINCT value FROM run_params WHERE key IN ('branch', 'memory.latency', 'seed') ORDER BY key";
    assert_eq!(sql(&bench, params), ["main", "77", "5"]);
    assert_eq!(batch(&bench, &[]), "sweep: 2 runs (2 reused)");
}

#[test]
fn callgrinds_options_are_keys_too() {
    let bench = Bench::new();
    program(&bench, "steps");
    let file = "program = '{tool}'\nargs = 9\ncollect-jumps = true\nD1 = '8192,2,32'";
    bench.write("sweep.toml", format!("{file}\n[matrix]\ntool = 'steps'\ntoggle-collect = ['step', '']"));
    batch(&bench, &[]);
    let ran = r#"SELECT DISTINCT function FROM sweep JOIN profile USING (run_id) WHERE "toggle-collect" = 'step' AND instructions"#;
    assert_eq!(sql(&bench, ran), ["step"]);
    let rest = "SELECT DISTINCT value FROM run_params WHERE key = 'dcache.ways'; SELECT count(*) > 0 FROM jumps";
    assert_eq!(sql(&bench, rest), ["2", "1"]);
}

#[test]
fn placeholders_stand_for_values_and_other_braces_for_themselves() {
    let bench = Bench::new();
    program(&bench, "steps");
    let file = r#"program = "steps"
        args = ["{words}", "<{words}>", "{{words}}", "{ x }", "{{1,2}}", "{}"]
        [matrix]
        words = [["a", "b c"], [], 0x10]"#;
    bench.write("sweep.toml", file);
    batch(&bench, &[]);
    let rest = r#""{words}","{ x }","{{1,2}}","{}"]"#;
    let expected = [r#"["a","b c","<a b c>","#, r#"["<>","#, r#"["16","<16>","#].map(|start| format!("{start}{rest}"));
    assert_eq!(
        sql(&bench, "SELECT args_json FROM runs JOIN experiment_runs ON id = run_id ORDER BY position"),
        expected
    );
}

#[test]
fn a_run_sees_the_files_folder_and_changes_only_its_scratch_folder() {
    let bench = Bench::new();
    program(&bench, "files");
    fs::create_dir(bench.path("lab")).unwrap();
    bench.write("lab/log", "old\n");
    bench.write("lab/input", "typed\n");
    let elsewhere = format!("/tmp/{}", bench.path("").file_name().unwrap().display());
    let args = format!("append log read log remove input append {elsewhere} read {elsewhere} read - list . where .");
    bench.write(
        "lab/sweep.toml",
        format!("program = '../files'\nargs = '{args}'\nstdin = 'input'\nmatrix.seed = [1, 2, 3]"),
    );
    assert_eq!(pwb(&bench, &["batch", "lab/sweep.toml", "--db", "lab/pwb.db"]).status, Some(0));

    let folder = bench.path("lab").canonicalize().unwrap();
    for run in ["lab/pwb.db:1", "lab/pwb.db:2", "lab/pwb.db:3"] {
        let expected = format!("old\nmore\nmore\ntyped\n. .. log sweep.toml {}\n", folder.display());
        assert_eq!(pwb(&bench, &["output", run]).stdout, expected);
        assert_eq!(pwb(&bench, &["output", run, "log"]).stdout, "old\nmore\n");
        assert_eq!(pwb(&bench, &["output", run, &elsewhere]).stdout, "more\n");
    }
    assert_eq!(fs::read_to_string(bench.path("lab/log")).unwrap(), "old\n");
    assert_eq!(succeed(Command::new("ls").arg(folder)), "input\nlog\npwb.db\nsweep.toml\n");
    assert!(!fs::exists(elsewhere).unwrap());
}

#[test]
fn output_beyond_keep_is_measured() {
    let bench = Bench::new();
    program(&bench, "files");
    let input = "0123456789".repeat(30_000);
    bench.write("input", &input);
    bench.write("sweep.toml", "program = 'files'\nargs = 'read input'\nkeep = '1K'");
    assert!(pwb(&bench, &["batch", "sweep.toml"]).stderr.contains("up to 300000 bytes, is kept only in part"));
    let row = "SELECT size, kept, hash FROM outputs WHERE name = '/dev/stdout'";
    assert_eq!(sql(&bench, row), [format!("300000|1024|{}", blake3::hash(input.as_bytes()))]);
    let said = pwb(&bench, &["output"]);
    assert_eq!(
        (&*said.stdout, &*said.stderr),
        (&input[..1024], "pwb: only the first 1024 of 300000 bytes were kept\n")
    );
}

#[test]
fn failures_are_stored_and_stop_nothing() {
    let bench = Bench::new();
    program(&bench, "steps");
    bench.write("broken.c", "int main(void) { return undeclared; }");
    bench.write("crash.c", "int main(void) { return *(volatile int *)0; }");
    let programs = "program = ['broken.c', 'crash.c', 'absent', 'sweep.toml', 'steps']";
    bench.write("sweep.toml", format!("args = '1 {{code}}'\n[matrix]\n{programs}\ncode = [3, 0]"));
    for summary in ["10 runs (10 new); 9 failed", "10 runs (6 new, 4 reused); 9 failed"] {
        let said = pwb(&bench, &["batch", "--quiet", "sweep.toml"]);
        assert_eq!(said.status, Some(1));
        assert!(
            said.stderr.contains(summary) && said.stderr.contains("sweep/steps/3: it exited with status 3"),
            "{}",
            said.stderr
        );
    }
    let ends =
        ["absent|failed|125", "broken.c|failed|125", "crash.c|signaled|139", "steps|exited|3", "sweep.toml|failed|125"];
    assert_eq!(sql(&bench, "SELECT program, status, exit_code FROM sweep WHERE code = 3 ORDER BY 1"), ends);
    assert!(pwb(&bench, &["output", "sweep/broken.c/0", "stderr"]).stdout.contains("undeclared"));
}

#[test]
fn a_dry_run_lists_the_runs_and_writes_nothing() {
    let bench = Bench::new();
    program(&bench, "steps");
    let file =
        |sizes| bench.write("sweep.toml", format!("program = 'steps'\nargs = '{{size}}'\nmatrix.size = {sizes}"));
    let list = || pwb(&bench, &["batch", "sweep.toml", "--dry-run", "--format", "csv"]).stdout.replace('\r', "");
    file("[1]");
    assert_eq!(list(), "size,reuses,command\n1,,pwb run -- steps 1\n");
    assert!(!bench.path("pwb.db").exists());
    batch(&bench, &[]);
    file("[2, 1]");
    let before = fs::read(bench.path("pwb.db")).unwrap();
    assert_eq!(list(), "size,reuses,command\n2,,pwb run -- steps 2\n1,1,pwb run -- steps 1\n");
    assert!(fs::read(bench.path("pwb.db")).unwrap() == before);
}

#[test]
fn names_stay_text_in_sql() {
    let bench = Bench::new();
    program(&bench, "steps");
    let file = r#"name = "a\"; DROP VIEW runs; --'"
        program = "steps"
        args = ["{it's \"n\"}", "{status}"]
        [matrix]
        "it's \"n\"" = [4]
        status = [0]"#;
    bench.write("sweep.toml", file);
    batch(&bench, &[]);
    assert_eq!(sql(&bench, r#"SELECT "it's ""n""", * FROM "a""; DROP VIEW runs; --'""#), ["4|1|4|0|0"]);
    assert_eq!(sql(&bench, "SELECT args FROM runs"), ["4 0"]);

    sql(&bench, "CREATE VIEW Sweep AS SELECT 'mine'");
    bench.write("sweep.toml", "program = 'steps'");
    assert!(pwb(&bench, &["batch", "sweep.toml"]).stderr.contains("has a table or view named sweep already"));
    assert_eq!(sql(&bench, "SELECT * FROM sweep"), ["mine"]);
}

#[test]
fn the_store_lists_experiments_with_their_values() {
    use pwb_store::Param::{Integer, Real, Text};
    let bench = Bench::new();
    program(&bench, "steps");
    bench.write("sweep.toml", "program = 'steps'\nargs = '{size}'\nmatrix.size = [2, 0.50, '007']");
    batch(&bench, &[]);
    let [experiment] = &pwb_store::Database::open(bench.path("pwb.db")).unwrap().experiments().unwrap()[..] else {
        panic!()
    };
    assert_eq!((&*experiment.name, &experiment.variables[..]), ("sweep", &["size".to_owned()][..]));
    let values: Vec<_> = experiment.runs.iter().flat_map(|run| run.values.clone()).collect();
    assert_eq!(values, [Integer(2), Real(0.5), Text("007".into())]);
}

#[test]
fn a_real_number_keeps_its_point() {
    let bench = Bench::new();
    bench.write("half.c", r#"int main(void) { __builtin_printf("%g", (double)(1 / SCALE)); }"#);
    bench.write(
        "sweep.toml",
        "program = 'half.c'\ncflags = '-DSCALE={scale}'\nargs = [1e3, 0.50]\nmatrix.scale = [2.0]",
    );
    batch(&bench, &[]);
    assert_eq!(pwb(&bench, &["output", "sweep/2.0"]).stdout, "0.5");
    assert_eq!(sql(&bench, "SELECT typeof(scale), args FROM sweep JOIN runs ON id = run_id"), ["real|1000 0.5"]);
}

#[test]
fn probes_are_part_of_a_run_and_their_hits_go_with_it() {
    let bench = Bench::new();
    program(&bench, "steps");
    bench.write("sweep.toml", "program = 'steps'\nargs = 3\nmatrix.probe = ['', 'step', ['step', 'main']]");
    assert_eq!(batch(&bench, &[]), "sweep: 3 runs (3 new)");
    assert_eq!(batch(&bench, &[]), "sweep: 3 runs (3 reused)");
    assert_eq!(pwb(&bench, &["merge", "--db=all.db", "pwb.db"]).status, Some(0));
    // step gets 0, 1 and 2, and main an argc of 2.
    let hits =
        "SELECT s.probe, count(*), sum(arg0) FROM sweep s JOIN probe_events USING (run_id) GROUP BY 1 ORDER BY 1";
    assert_eq!(query(&bench, "all.db", hits), ["step|3|3", "step main|4|5"]);

    bench.write("sweep.toml", "program = 'steps'\nargs = 3\nprobe = 'stop'");
    let said = pwb(&bench, &["batch", "sweep.toml"]);
    assert!(said.status == Some(1) && said.stderr.contains("stop"), "{}", said.stderr);
}
