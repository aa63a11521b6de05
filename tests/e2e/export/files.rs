//! Where exports go, and what they must leave alone.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

const PWB: &str = env!("CARGO_BIN_EXE_pwb");

/// A bench with one run of `hello.c`, which prints.
fn bench_with_run() -> Bench {
    let bench = Bench::new();
    bench.write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"it ran\"); }\n");
    bench.run(&["--arch", "x86-64"], "hello.c", &[]);
    bench
}

fn contents(bench: &Bench) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let paths = fs::read_dir(bench.path("")).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
}

#[track_caller]
fn assert_refused(command: &mut Command, status: i32, reason: &str) {
    let output = capture(command);
    let message = text(&output.stderr);
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(status), String::new()), "{command:?}: {message}");
    assert!(message.lines().next().unwrap().contains(reason), "{command:?}: {message}");
}

/// A shell in which `$0` is pwb.
fn shell(bench: &Bench, script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script, PWB]).current_dir(bench.path("")).env_remove("PWB_DB");
    command
}

#[test]
fn no_export_takes_the_place_of_a_database_a_program_or_a_source() {
    let bench = bench_with_run();
    fs::copy(bench.path("pwb.db"), bench.path("other.db")).unwrap();
    fs::hard_link(bench.path("hello.c"), bench.path("twin")).unwrap();
    symlink("pwb.db", bench.path("link")).unwrap();
    symlink("pwb.db-journal", bench.path("dangling")).unwrap();
    let program = bench.assemble(Isa::Mips, "nop", &[]);
    let before = contents(&bench);
    let own = "it is the database, the program or one of its sources";
    let refusals = [
        ("pwb.db", own),
        ("link", own),
        ("./pwb.db-wal", own),
        ("dangling", own),
        ("hello.c", own),
        ("twin", own),
        ("other.db", "it is a database"),
        (program.to_str().unwrap(), "it is a program"),
        (".", "it is a folder"),
        ("absent/file", "No such file or directory"),
    ];
    for (name, reason) in refusals {
        assert_refused(&mut bench.pwb(["export", "--format", "folded", "-o", name]), 125, reason);
    }
    assert!(contents(&bench) == before);
}

#[test]
fn a_bad_callgrind_out_file_is_refused_before_the_run() {
    let bench = bench_with_run();
    let refusals = [
        ("out.%x", 2, "a % must start %p, %q{VAR} or %%"),
        ("out.%", 2, "a % must start"),
        ("%q{PWB_DB", 2, "lacks its }"),
        ("%q{PWB_DB}", 2, "the variable 'PWB_DB' is not set"),
        ("~/out", 2, "use $HOME"),
        ("", 2, "empty"),
        ("absent/out", 125, "cannot write absent/out: No such file or directory"),
        ("pwb.db", 125, "it is the database"),
        ("hello.c", 125, "the program"),
    ];
    for (name, status, reason) in refusals {
        assert_refused(&mut bench.pwb(["run", &format!("--callgrind-out-file={name}"), "hello.c"]), status, reason);
    }
}

#[test]
fn a_failed_export_leaves_the_old_file_and_a_good_one_keeps_its_mode() {
    let bench = bench_with_run();
    fs::set_permissions(bench.write("old", "precious"), Permissions::from_mode(0o640)).unwrap();
    symlink("old", bench.path("link")).unwrap();
    let before = contents(&bench);
    let script = r#"trap "" XFSZ; ulimit -f 1; "$0" export --format callgrind -o link"#;
    assert_refused(&mut shell(&bench, script), 125, "cannot write link: File too large");
    let export = |options: &str| shell(&bench, &format!(r#""$0" export -o old --format {options}"#));
    assert_refused(&mut export("gmon --event cycels"), 125, "did you mean cycles?");
    assert_refused(&mut export("pprof --part 2"), 125, "part 2");
    assert_refused(&mut export("folded --event Ir,Dr"), 2, "holds one event");
    assert_refused(&mut export("pprof --dump-instr=yes"), 2, "for --format callgrind");
    assert_refused(&mut export("trace --part 1"), 2, "takes no --part");
    assert!(contents(&bench) == before);

    succeed(&mut bench.pwb(["export", "--format", "callgrind", "-o", "link"]));
    assert!(fs::read_to_string(bench.path("old")).unwrap().starts_with("# callgrind format\n"));
    assert_eq!(fs::metadata(bench.path("old")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn standard_output_takes_text_anywhere_and_binary_only_off_a_terminal() {
    let bench = bench_with_run();
    let file = fs::read(export(&bench, "pprof", &[]).0).unwrap();
    assert_eq!(capture(&mut bench.pwb(["export", "--format", "pprof"])).stdout, file);
    succeed(&mut shell(&bench, r#"printf first > log; "$0" export --format pprof -o /dev/stdout >> log"#));
    assert_eq!(fs::read(bench.path("log")).unwrap(), [b"first", &file[..]].concat());

    let on_terminal = |options: &str| {
        let output = capture(&mut shell(&bench, &format!(r#"script -qec "'$0' export --format {options}" /dev/null"#)));
        (output.status.code(), text(&output.stdout))
    };
    let refusal = "pwb: this format is binary, and the output is a terminal; name a file with -o\r\n";
    for options in ["pprof", "gmon -o /dev/tty"] {
        assert_eq!(on_terminal(options), (Some(125), refusal.into()));
    }
    assert!(on_terminal("folded").1.contains(";main;"));
}
