//! Source files that have moved, changed or gone since the run.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, SystemTime};

use super::row_with;
use crate::reading::text;
use crate::support::{Bench, Isa, capture, succeed};

const SOURCE: &str = "int main(void) {\n    return 0; /* the first \x1b[2J text \u{e9} */\n}\n";
const QUOTE: &str = r"/* the first \u{1b}[2J text é */";

/// A bench with a run of `project/src/main.c`. The source is `age` seconds older than the program.
fn profiled(age: i64) -> Bench {
    let bench = Bench::new();
    fs::create_dir_all(bench.path("project/src")).unwrap();
    let source = bench.write("project/src/main.c", SOURCE);
    let program = bench.compile(Isa::Mips, &source, &["-static"]);
    let built = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    let written = SystemTime::UNIX_EPOCH + Duration::from_secs((1_000_000_000 - age) as u64);
    for (path, time) in [(&program, built), (&source, written)] {
        File::open(path).unwrap().set_modified(time).unwrap();
    }
    bench.run(&[], program, &[]);
    bench
}

/// Annotates `main`, and gives any caution about its file and whether its first text was shown.
fn state(bench: &Bench, options: &[&str]) -> (String, bool) {
    let listing = text(bench, &[&["annotate", "--function", "main"], options].concat());
    row_with(&listing, "  jr ");
    let caution = listing.lines().skip(1).find_map(|line| line.split_once("main.c ")?.1.split([',', ';']).next());
    (caution.unwrap_or_default().to_owned(), listing.contains(QUOTE))
}

#[test]
fn a_change_is_told_by_content() {
    let bench = profiled(1);
    bench.write("project/src/main.c", SOURCE);
    assert_eq!(state(&bench, &[]), (String::new(), true));
    bench.write("project/src/main.c", b"int main(void) { /* \xff */");
    assert_eq!(state(&bench, &[]), ("has changed since the run".into(), false));
    assert_eq!(state(&bench, &["--asm"]).0, "has changed since the run");
    let output = capture(&mut bench.pwb(["annotate", "-f", "main", "--lines", "--format", "csv"]));
    assert!(output.status.success() && crate::support::text(&output.stderr).contains("main.c has changed"));

    fs::create_dir(bench.path("old")).unwrap();
    bench.write("old/main.c", SOURCE);
    assert_eq!(state(&bench, &["--source-dir", "old"]), (String::new(), true), "the copy that matches wins");
}

#[test]
fn a_source_that_was_edited_before_the_run_is_suspect() {
    assert_eq!(state(&profiled(-1), &[]), ("is newer than the program that ran".into(), true));
}

#[test]
fn a_moved_source_is_found_again() {
    let bench = profiled(1);
    fs::rename(bench.path("project"), bench.path("moved")).unwrap();
    assert_eq!(state(&bench, &[]), ("was not found".into(), false));
    let map = |old: &str| format!("--source-map={}=moved", bench.path(old).display());
    assert_eq!(state(&bench, &[&map("project")]), (String::new(), true));
    assert_eq!(state(&bench, &[&map("proj")]).0, "was not found", "only whole names of folders are replaced");
    assert_eq!(state(&bench, &["-I", "moved"]), (String::new(), true));
    fs::rename(bench.path("moved/src"), bench.path("src")).unwrap();
    assert_eq!(state(&bench, &[]), (String::new(), true));
    bench.write("src/main.c", "another file of that name");
    assert_eq!(state(&bench, &[]).0, "was not found");
}

#[test]
fn a_path_that_leads_to_a_fifo_holds_nothing_up() {
    let bench = Bench::new();
    succeed(Command::new("mkfifo").arg(bench.path("main.c")));
    bench.write("real.c", format!("#line 1 \"main.c\"\n{SOURCE}"));
    bench.run(&["--bare-metal"], "real.c", &[]);
    assert_eq!(state(&bench, &[]), ("was not found".into(), false));
    fs::remove_file(bench.path("main.c")).unwrap();
    bench.write("main.c", SOURCE);
    assert_eq!(state(&bench, &[]), ("was not there during the run".into(), true));
}

#[test]
fn a_program_that_pwb_compiled_has_its_sources_and_those_of_the_runtime() {
    let bench = Bench::new();
    bench.write("main.c", SOURCE);
    bench.run(&["--bare-metal"], "main.c", &[]);
    assert_eq!(state(&bench, &[]), (String::new(), true));
    let listing = text(&bench, &["annotate", "--file", "start.S", "--all"]);
    let lines = include_str!("../../../workloads/bare-metal/start.S").lines().count();
    assert!(listing.lines().count() > lines && !listing.contains("start.S was"), "{listing}");
}
