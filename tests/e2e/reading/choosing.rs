//! Which database and which run a command uses.

use std::fs;

use pwb_counters::profile::Profile;

use super::{add, bench_with, failed, refusal, rows, stdout, text};
use crate::sample::{demo, new_run, store};
use crate::support::Bench;

/// The start of the report's title, such as "Run 1 (demo)".
fn chosen(bench: &Bench, args: &[&str]) -> String {
    text(bench, &[&["report"], args].concat()).split_once(": ./demo").unwrap().0.to_owned()
}

#[test]
fn a_run_is_an_id_or_the_newest_of_a_name() {
    let bench = bench_with(&demo());
    for name in ["demo", "1", "300", "std::sort", "01"] {
        add(&bench, &new_run(name), &demo());
    }
    assert_eq!(chosen(&bench, &[]), "Run 6 (01)");
    for (run, title) in
        [("demo", "2 (demo)"), ("1", "1 (demo)"), ("300", "4 (300)"), ("std::sort", "5 (std::sort)"), ("01", "6 (01)")]
    {
        assert_eq!(chosen(&bench, &[run]), format!("Run {title}"));
    }
    assert_eq!(refusal(&mut bench.pwb(["report", "7"])), "pwb.db has no run '7'; `pwb list` shows the runs");
    assert!(refusal(&mut bench.pwb(["report", ""])).starts_with("RUN is empty"));
}

#[test]
fn a_name_never_falls_back_to_an_older_run() {
    let bench = bench_with(&demo());
    add(&bench, &failed("demo"), &Profile::default());
    assert_eq!(refusal(&mut bench.pwb(["report", "demo"])), "run 2 has no counts: no loader");
}

#[test]
fn a_run_can_be_in_another_database() {
    let bench = Bench::new();
    for name in ["a:b", "newest"] {
        store(&bench.path("at 12:30.db"), &new_run(name), &demo());
    }
    for (run, title) in [("at 12:30.db:1", "1 (a:b)"), ("at 12:30.db:a:b", "1 (a:b)"), ("at 12:30.db:", "2 (newest)")] {
        assert_eq!(chosen(&bench, &[run]), format!("Run {title}"));
    }
    let refuse = |run| refusal(&mut bench.pwb(["report", run]));
    assert!(refuse("gone.db:1").starts_with("there is no database gone.db"));
    store(&bench.path("old.db"), &new_run("demo"), &demo());
    assert!(refuse("old.db").starts_with("old.db is a database and not a run; old.db: is its newest run"));
    add(&bench, &new_run("demo"), &demo());
    assert_eq!(refuse("gone.db:1"), "pwb.db has no run 'gone.db:1', and there is no database gone.db");
    assert!(refuse("at 12:30.db:demo").starts_with("at 12:30.db has no run 'demo'"));
}

#[test]
fn the_option_beats_the_variable_which_beats_the_default() {
    let bench = bench_with(&demo());
    for name in ["option", "variable"] {
        store(&bench.path(name), &new_run(name), &demo());
    }
    let name =
        |variable: &str, args: &[&str]| stdout(bench.pwb(args).arg("SELECT name FROM runs").env("PWB_DB", variable));
    assert_eq!(name("", &["sql"]), "name\ndemo\n");
    assert_eq!(name("variable", &["sql"]), "name\nvariable\n");
    assert_eq!(name("variable", &["sql", "--db", "option"]), "name\noption\n");
    assert_eq!(name("variable", &["--db", "option", "sql"]), "name\noption\n");
}

#[test]
fn a_path_is_never_a_uri() {
    let bench = bench_with(&demo());
    for path in [":memory:", "file:pwb.db", "file:x?mode=memory"] {
        store(&bench.path(path), &new_run(path), &demo());
        assert_eq!(rows(&bench, &["list", "--db", path])[0]["name"], path);
    }
}

#[test]
fn an_empty_file_has_no_runs() {
    let bench = Bench::new();
    fs::write(bench.path("pwb.db"), "").unwrap();
    assert!(rows(&bench, &["list"]).is_empty() && rows(&bench, &["sql", "SELECT * FROM profile"]).is_empty());
    assert_eq!(refusal(&mut bench.pwb(["report"])), "pwb.db holds no runs yet");
}
