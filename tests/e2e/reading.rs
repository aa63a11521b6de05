//! `pwb list`, `pwb report` and `pwb sql` on hand-built runs. The figures follow from the comment on [`demo`].

mod bars;
mod choosing;
mod filters;
mod reports;
mod sql;

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use pwb_counters::profile::Profile;
use pwb_store::{NewRun, Status};
use serde_json::{Value, json};

use crate::sample::{demo, new_run, store};
use crate::support::Bench;

const PWB: &str = env!("CARGO_BIN_EXE_pwb");

/// The standard output of a command that must succeed and leave standard error empty.
#[track_caller]
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && stderr.is_empty(), "{command:?}: {}\n{stderr}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

/// The message of a command that must print one `pwb: ` line and nothing else, and exit with 125.
#[track_caller]
pub fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), stderr.lines().count()), (Some(125), 1), "{command:?}: {stderr}");
    assert!(output.stdout.is_empty(), "{command:?}");
    stderr.strip_prefix("pwb: ").expect(&stderr).trim_end().to_owned()
}

/// A bench whose `pwb.db` holds one run, named `demo`.
fn bench_with(profile: &Profile) -> Bench {
    let bench = Bench::new();
    add(&bench, &new_run("demo"), profile);
    bench
}

fn add(bench: &Bench, run: &NewRun, profile: &Profile) {
    store(&bench.path("pwb.db"), run, profile);
}

fn failed(name: &str) -> NewRun {
    NewRun { status: Status::Failed, exit_code: 125, message: Some("no loader".into()), ..new_run(name) }
}

#[track_caller]
pub fn text(bench: &Bench, args: &[&str]) -> String {
    stdout(&mut bench.pwb(args))
}

#[track_caller]
pub fn rows(bench: &Bench, args: &[&str]) -> Vec<Value> {
    serde_json::from_str(&stdout(bench.pwb(args).args(["--format", "json"]))).unwrap()
}

fn file_names(bench: &Bench) -> Vec<String> {
    let entries = fs::read_dir(bench.path(".")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn list_shows_each_run_in_local_time() {
    let bench = bench_with(&demo());
    add(&bench, &failed("broken"), &Profile::default());
    let expected = "\
id  name    arch     status    instructions  cycles  started           command
 1  demo    mips34k  exited 0           100     400  2001-09-09 03:46  ./demo 30 'two words'
 2  broken  mips34k  failed                          2001-09-09 03:46  ./demo 30 'two words'
";
    assert_eq!(stdout(bench.pwb(["list"]).env("TZ", "EET-2")), expected);
    let broken = json!({
        "id": 2, "name": "broken", "program": "./demo", "args": "30 'two words'", "arch": "mips34k", "status": "failed",
        "exit_code": 125, "instructions": null, "cycles": null, "started": "2001-09-09T01:46:40.000Z",
        "wall_seconds": 0.25,
    });
    assert_eq!(rows(&bench, &["list"])[1], broken);
}

#[test]
fn a_missing_database_is_named_and_not_created() {
    let bench = Bench::new();
    for args in [&["list"][..], &["report"], &["sql", "SELECT 1"]] {
        assert!(refusal(&mut bench.pwb(args)).starts_with("there is no database pwb.db"));
    }
    assert!(file_names(&bench).is_empty());
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let bench = bench_with(&demo());
    let wrong = [
        &[][..],
        &["lisst"],
        &["sql", "--fromat=csv"],
        &["list", "--format", "xml"],
        &["report", "--graph", "--tree"],
        &["report", "--top=0"],
    ];
    for args in wrong {
        assert_eq!(bench.pwb(args).output().unwrap().status.code(), Some(2), "{args:?}");
    }
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let bench = bench_with(&demo());
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    stdout(bench.pwb(["report"]).stdout(writer));
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    assert!(refusal(bench.pwb(["report"]).stdout(full)).starts_with("cannot write the output: No space left"));
}

#[test]
fn a_read_only_file_in_a_read_only_folder_can_be_read() {
    const NOBODY: u32 = 65534;
    // Root ignores permissions, and another user may not be able to reach the build folder.
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    store(&path("pwb.db"), &new_run("demo"), &demo());
    stdout(Command::new("cp").arg(PWB).arg(path("pwb")));
    let set_mode = |name: &str, mode| fs::set_permissions(path(name), Permissions::from_mode(mode)).unwrap();
    [("pwb", 0o555), ("pwb.db", 0o444), (".", 0o555)].into_iter().for_each(|(name, mode)| set_mode(name, mode));
    for args in [&["list"][..], &["report", "--tree"], &["sql", "SELECT name FROM runs"]] {
        let mut command = Command::new(path("pwb"));
        if path(".").metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        assert!(stdout(command.args(args).arg("--db").arg(path("pwb.db"))).contains("demo"));
    }
    set_mode(".", 0o700);
}

#[test]
fn names_never_act_on_a_terminal() {
    let name = "a\x1b]0;title\x07\r\u{9b}2J";
    let mut profile = demo();
    profile.code.functions.iter_mut().for_each(|function| function.name = name.into());
    profile.code.objects[1].path = name.into();
    let bench = Bench::new();
    let run = NewRun { program: name.into(), args: vec![name.into()], message: Some(name.into()), ..new_run(name) };
    add(&bench, &run, &profile);
    let is_safe = |text: &str| text.contains("title") && !text.contains(|c: char| c.is_control() && c != '\n');
    for args in
        [&["list"][..], &["report"], &["report", "--graph"], &["report", "--tree"], &["sql", "SELECT * FROM runs"]]
    {
        for format in ["table", "csv", "json", "markdown"] {
            let output = stdout(bench.pwb(args).args(["--format", format]));
            assert!(is_safe(&output), "{output:?}");
        }
    }
    assert!(is_safe(&refusal(&mut bench.pwb(["report", "--sort", name]))));
}
