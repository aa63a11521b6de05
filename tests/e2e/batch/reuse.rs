//! Which runs a second batch repeats.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

/// Checks that a change makes the one run of the experiment happen again, once, and that it then prints `printed`.
fn assert_repeats(bench: &Bench, printed: &str) {
    assert_eq!(batch(bench, &[]), "sweep: 1 run (1 new)", "{printed}");
    assert_eq!(batch(bench, &[]), "sweep: 1 run (1 reused)", "{printed}");
    assert_eq!(
        sql(bench, "SELECT content FROM sweep JOIN outputs USING (run_id) WHERE name = '/dev/stdout'").join(" "),
        printed
    );
}

#[test]
fn all_that_a_guest_learnt_of_files_is_part_of_its_run() {
    let bench = Bench::new();
    program(&bench, "files");
    fs::create_dir(bench.path("folder")).unwrap();
    for name in ["data", "input", "measured", "one", "two", "log"] {
        bench.write(name, &name[..1]);
    }
    symlink("one", bench.path("link")).unwrap();
    let args = "read data read - read optional read link append log read log size measured list folder";
    bench.write("sweep.toml", format!("program = 'files'\nstdin = 'input'\nargs = '{args}'"));
    assert_repeats(&bench, "diolmore 1 . .. ");
    for (name, content, printed) in [
        ("data", "D", "Diolmore 1 . .. "),
        ("input", "I", "DIolmore 1 . .. "),
        ("optional", "+", "DI+olmore 1 . .. "),
        ("log", "L", "DI+oLmore 1 . .. "),
        ("measured", "mm", "DI+oLmore 2 . .. "),
        ("folder/new", "", "DI+oLmore 2 . .. new "),
    ] {
        bench.write(name, content);
        assert_repeats(&bench, printed);
    }
    fs::remove_file(bench.path("link")).unwrap();
    symlink("two", bench.path("link")).unwrap();
    assert_repeats(&bench, "DI+tLmore 2 . .. new ");

    bench.write("unrelated", "");
    bench.write("data", "D");
    assert_eq!(batch(&bench, &[]), "sweep: 1 run (1 reused)");
    program(&bench, "steps");
    fs::rename(bench.path("steps"), bench.path("files")).unwrap();
    bench.write("sweep.toml", "program = 'files'");
    assert_repeats(&bench, "1 steps ");
}

#[test]
fn the_files_of_an_image_are_part_of_a_run() {
    let bench = Bench::new();
    program(&bench, "files");
    fs::create_dir_all(bench.path("image/etc")).unwrap();
    bench.write("image/log", "l");
    let args = "read /optional append /log read /log list /etc";
    bench.write("sweep.toml", format!("program = 'files'\nroot = 'image'\nargs = '{args}'"));
    assert_repeats(&bench, "lmore . .. ");
    for (name, printed) in [("optional", "+lmore . .. "), ("log", "++more . .. "), ("etc/new", "++more . .. new ")] {
        bench.write(&format!("image/{name}"), "+");
        assert_repeats(&bench, printed);
    }
}

#[test]
fn headers_flags_and_libraries_are_part_of_a_run() {
    let bench = Bench::new();
    let library = |number: u32| {
        let source = bench.write("library.c", format!("int library(void) {{ return {number}; }}"));
        fs::rename(bench.compile(Isa::Mips, &source, &["-shared", "-fPIC"]), bench.path("libnumber.so")).unwrap();
    };
    let file = |flag: u32| {
        let flags = format!("cflags = '-DFLAG={flag} -L. -lnumber'");
        bench.write("sweep.toml", format!("program = 'main.c'\n{flags}\nenv.LD_LIBRARY_PATH = '.'"));
    };
    let main = "int library(void); int main(void) { __builtin_printf(\"%d %d %d\", HEADER, FLAG, library()); }";
    bench.write("main.c", format!("#include \"header.h\"\n{main}"));
    bench.write("header.h", "#define HEADER 1");
    library(1);
    file(1);
    assert_repeats(&bench, "1 1 1");
    bench.write("header.h", "#define HEADER 2");
    assert_repeats(&bench, "2 1 1");
    file(2);
    assert_repeats(&bench, "2 2 1");
    library(2);
    assert_repeats(&bench, "2 2 2");
}

#[test]
fn the_names_of_the_compilers_temporary_files_are_no_part_of_a_run() {
    let bench = Bench::new();
    source(&bench, "steps.c");
    // The linker names the file of a local symbol, if the source does not, after its temporary object.
    bench.write("extra.S", "local: nop\n");
    bench
        .write("sweep.toml", "program = ['{source}', 'extra.S']\n[matrix]\nsource = 'steps.c'\ncflags = ['', '-flto']");
    batch(&bench, &[]);
    assert_eq!(batch(&bench, &[]), "sweep: 2 runs (2 reused)");
}

#[test]
fn a_run_that_found_a_disk_full_is_never_reused() {
    let bench = Bench::new();
    program(&bench, "files");
    bench.write("sweep.toml", "program = 'files'\nargs = 'append /dev/full'");
    for _ in 0..2 {
        assert!(pwb(&bench, &["batch", "sweep.toml"]).stderr.contains("(1 new); 1 failed"));
    }
}

#[test]
fn the_view_shows_todays_runs_and_no_run_is_deleted() {
    let bench = Bench::new();
    program(&bench, "steps");
    let change = |rest: &str| {
        bench.write("sweep.toml", format!("program = 'steps'\n{rest}"));
        batch(&bench, &["--jobs", "1"])
    };
    let view = || sql(&bench, "SELECT * FROM sweep ORDER BY run_id");
    let first = "args = '{size}'\nmatrix.size = [1, 2]";
    change(first);
    assert_eq!(change("args = '{n}'\nmatrix.n = [2, 3]\nmatrix.seed = [0]"), "sweep: 2 runs (1 new, 1 reused)");
    assert_eq!(view(), ["2|2|0|exited|0", "3|3|0|exited|0"]);
    assert_eq!(
        sql(&bench, "SELECT key FROM run_params WHERE run_id = 2 AND key IN ('size', 'n', 'seed')"),
        ["n", "seed"]
    );

    assert_eq!(change("args = '{size}0'\nmatrix.size = [1]"), "sweep: 1 run (1 new)");
    assert_eq!(pwb(&bench, &["output", "sweep/1"]).stdout, "10 steps\n");
    assert_eq!(change(first), "sweep: 2 runs (2 reused)");
    assert_eq!(pwb(&bench, &["output", "sweep/1"]).stdout, "1 steps\n");
    assert_eq!(view(), ["1|1|exited|0", "2|2|exited|0"]);
    assert_eq!(sql(&bench, "SELECT count(*) FROM runs"), ["4"]);
}

#[test]
fn a_run_that_timed_out_is_never_reused() {
    let bench = Bench::new();
    program(&bench, "steps");
    for (limit, again) in [("timeout = 0.05", "(1 new)"), ("max-instructions = 1e4", "(1 reused)")] {
        bench.write("sweep.toml", format!("program = 'steps'\nargs = 2000000000\n{limit}"));
        assert_eq!(pwb(&bench, &["batch", "sweep.toml"]).status, Some(1));
        let said = pwb(&bench, &["batch", "sweep.toml"]);
        assert!(said.status == Some(1) && said.stderr.contains(again), "{}", said.stderr);
        assert_eq!(sql(&bench, "SELECT status FROM sweep"), ["limit"]);
    }
}

#[test]
fn a_task_for_another_model_version_is_refused() {
    let bench = Bench::new();
    program(&bench, "steps");
    bench.write("sweep.toml", "program = 'steps'");
    batch(&bench, &["--plan", "tasks"]);
    let task = fs::read_to_string(bench.path("tasks/1.task")).unwrap();
    bench.write("tasks/1.task", task.replace("\"model_version\":", "\"model_version\":9"));
    assert!(pwb(&bench, &["batch", "--task", "tasks/1.task"]).stderr.contains("is for another version of pwb"));
}

#[test]
fn a_run_that_is_reused_passes_a_gate_against_its_older_copy() {
    let bench = Bench::new();
    program(&bench, "steps");
    bench.write("sweep.toml", "program = 'steps'");
    batch(&bench, &[]);
    assert_eq!(pwb(&bench, &["merge", "--db=base.db", "pwb.db"]).status, Some(0));
    let gate = |base, new| pwb(&bench, &["diff", base, new, "--limit=step:Ir=0"]).status;
    assert_eq!(gate("base.db:sweep", "sweep"), Some(3));
    assert_eq!(batch(&bench, &[]), "sweep: 1 run (1 reused)");
    assert_eq!(gate("base.db:sweep", "sweep"), Some(0));
    assert_eq!([gate("sweep", "sweep"), gate("sweep", "base.db:sweep")], [Some(3); 2]);
}

#[test]
fn a_run_on_a_chip_that_was_edited_while_it_waited_is_not_taken_for_the_planned_one() {
    let bench = Bench::new();
    program(&bench, "steps");
    let chip = |ways: u32| bench.write("chip.toml", format!("core = 'mips24k'\ndcache.ways = {ways}"));
    bench.write("sweep.toml", "program = 'steps'\narch = 'chip.toml'");
    chip(2);
    batch(&bench, &["--plan", "tasks"]);
    chip(1);
    assert_eq!(pwb(&bench, &["batch", "--task", "tasks/1.task"]).status, Some(0));
    chip(2);
    assert_repeats(&bench, "1 steps ");
    assert_eq!(sql(&bench, "SELECT value FROM sweep JOIN run_params USING (run_id) WHERE key = 'dcache.ways'"), ["2"]);
}
