//! A replay sees what the first run saw, and does nothing twice.

use std::fs;

use super::*;

const STDIN: [&str; 2] = ["--stdin", "typed"];

/// The files that `debug/files.c` works on.
fn lay_out(bench: &Bench) {
    let _ = fs::remove_dir_all(bench.path("data"));
    fs::create_dir_all(bench.path("data/old")).unwrap();
    for name in ["typed", "data/input", "data/log", "data/old/doomed", "data/old/kept"] {
        bench.write(name, format!("{name}\n"));
    }
    succeed(std::process::Command::new("find").arg(bench.path("data")).args([
        "-exec",
        "touch",
        "-d",
        "2020-02-02",
        "{}",
        "+",
    ]));
}

fn files(bench: &Bench) -> String {
    succeed(&mut crate::page::shell(bench, "find data | sort; find data -type f | sort | xargs cat"))
}

fn said(run: &Run) -> Vec<&str> {
    run.stdout.lines().filter(|line| line.starts_with("guest: ")).collect()
}

#[test]
fn going_back_finds_the_files_as_they_were_and_repeats_nothing() {
    let bench = Bench::new();
    for isa in [Isa::Mips, Isa::X86_64] {
        let program = bench.build(isa, "debug/files.c", &["-D_FILE_OFFSET_BITS=64"]);
        lay_out(&bench);
        let plain =
            bench.pwb(["run", "--quiet"]).arg(&program).stdin(File::open(bench.path("typed")).unwrap()).output();
        let (plain, expected) = (bench.finish(plain.unwrap()), files(&bench));
        lay_out(&bench);
        let run = debug(
            &bench,
            &STDIN,
            &program,
            &[],
            "watch seen\nbreak stage\nc\nc\nback\nc\nc\nc\ngoto 1\nc\nc\nc\ngoto 5",
        );
        assert_eq!(
            (&*run.stderr, said(&run), files(&bench), run.totals()),
            ("", said(&plain), expected, plain.totals())
        );
        let hashes: Vec<String> = states(&run, "hash");
        assert_eq!([3, 4, 7, 8, 9, 10, 11].map(|step| &hashes[step]), [1, 2, 1, 2, 5, 6, 5].map(|step| &hashes[step]));
        assert!(hashes[1] != hashes[2] && hashes[2] != hashes[5] && hashes[5] != hashes[6]);
    }
}

#[test]
fn no_schedule_changes_a_file_and_each_sees_them_as_a_plain_run_does() {
    let bench = Bench::new();
    let source = format!(
        "#define main work\n#include \"{}\"\n#undef main\n#include <pthread.h>
        static void *idle(void *it) {{ return it; }}
        int main(void) {{ pthread_t it; pthread_create(&it, 0, idle, 0); pthread_join(it, 0); work(); return seen % 100; }}",
        guest("debug/files.c").display()
    );
    let program = bench.compile(Isa::X86_64, &bench.write("threaded.c", source), &["-static"]);
    lay_out(&bench);
    let (before, typed) = (files(&bench), || File::open(bench.path("typed")).unwrap());
    let explored =
        bench.pwb(["explore", "--schedules", "12", "--format", "csv"]).arg(&program).stdin(typed()).output().unwrap();
    assert_eq!((explored.status.code(), files(&bench)), (Some(0), before));
    let plain = bench.pwb(["run", "--quiet"]).arg(&program).stdin(typed()).output().unwrap();
    assert_has(&text(&explored.stdout), &[&format!("1,12,exit {},", plain.status.code().unwrap())]);
}

#[test]
fn a_stored_state_is_replayed_unless_something_has_changed() {
    let bench = Bench::new();
    let source = |start: u32| {
        let main = r#"
            int main(void) {
                sum += getchar() + fgetc(fopen("input", "r")) + mkdir("made", 0777);
                dprintf(1, "guest: early\n"); mark();
                fputs("once\n", fopen("made/log", "a")); puts("guest: late");
            }"#;
        let head = "#include <stdio.h>\n#include <sys/stat.h>\n__attribute__((noipa)) void mark(void) {}";
        bench.write("sum.c", format!("{head}\nint sum = {start};{main}"));
    };
    let lay_out = || (source(0), bench.write("input", "\x02"), bench.write("typed", "\x01"));
    lay_out();
    let first = debug(&bench, &STDIN, "sum.c", &[], "watch sum\nbreak mark\ncontinue\ncontinue");
    let again = debug(&bench, &STDIN, "sum.c", &[], "goto 1:1\nprint sum\ncontinue\ngoto 1:0\ngoto 1:2");
    assert_has(&again.stdout, &["back at state 1 of run 1", "sum = 3\n", "back at state 2 of run 1"]);
    assert_eq!((&*again.stderr, said(&again), again.totals()), ("", vec!["guest: late"], first.totals()));
    assert_eq!(states::<String>(&again, "hash")[1..3], states::<String>(&first, "hash")[1..]);
    assert_eq!(fs::read_to_string(bench.path("made/log")).unwrap(), "once\n");

    let assert_refused = |options: &[&str], reason: &str| {
        let run = debug(&bench, &[&STDIN, options].concat(), "sum.c", &[], "goto 1:1\nstep");
        assert_has(&run.stderr, &["run 1 cannot be replayed: ", reason]);
        assert_eq!(states::<i64>(&run, "instructions"), [0, 1]);
        lay_out();
    };
    assert_refused(&["--seed", "1"], "its seed was 0");
    bench.write("input", "x");
    assert_refused(&[], "input has changed");
    bench.write("typed", "x");
    assert_refused(&[], "its standard input has changed");
    source(1);
    assert_refused(&[], "the program has changed");
    // The environment is not stored, so only the replay itself can tell.
    let run = debug(&bench, &[&STDIN[..], &["--env", "A=1"]].concat(), "sum.c", &[], "goto 1:1");
    assert_has(&run.stderr, &["the replay goes another way"]);
}

#[test]
fn a_breakpoint_finds_the_code_that_glibc_has_already_picked() {
    let bench = Bench::new();
    let source =
        "#include <string.h>\nint main(int c, char **v) { return !memchr(v[1], 'e', 5) + !memchr(v[1], 'o', 5); }";
    for linking in ["-Wl,-z,now", "-static"] {
        let program = bench.compile(Isa::X86_64, &bench.write("find.c", source), &[linking, "-fno-builtin"]);
        let script = "break main\ncontinue\nbreak memchr\ncontinue\np $rsi\ncontinue\nback 2\ncontinue\np $rsi + 1";
        let run = debug(&bench, &[], program, &["hello"], script);
        assert_has(&run.stdout, &["state 3: breakpoint 2", "$rsi = 101 ", "state 5: breakpoint 2", "$rsi + 1 = 102 "]);
    }
}
