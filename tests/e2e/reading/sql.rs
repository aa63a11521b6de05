//! `pwb sql`.

use std::fs::{self, File};

use serde_json::json;

use super::{bench_with, file_names, refusal, rows, stdout, text};
use crate::sample::demo;
use crate::support::Bench;

#[test]
fn quantities_are_grouped_and_ids_are_not() {
    let bench = bench_with(&demo());
    let query = "SELECT 1234 AS run_id, 1234 AS count, 2.0 / 3 AS rate, NULL AS none, x'00ff' AS bytes";
    assert_eq!(text(&bench, &["sql", query]), "run_id  count   rate  none  bytes\n  1234  1,234  0.667        00ff\n");
    let raw = json!({"run_id": 1234, "count": 1234, "rate": 2.0 / 3.0, "none": null, "bytes": "00ff"});
    assert_eq!(rows(&bench, &["sql", query]), [raw]);
}

#[test]
fn a_geometric_mean_can_be_taken() {
    let query = "SELECT round(exp(avg(ln(column1))), 9) AS mean FROM (VALUES (2), (8))";
    assert_eq!(rows(&bench_with(&demo()), &["sql", query]), [json!({"mean": 4.0})]);
}

#[test]
fn a_script_works_as_an_editor_saves_it() {
    let bench = bench_with(&demo());
    let script = "\u{feff}-- the hottest; first\r\nCREATE TEMP VIEW hot AS SELECT * FROM profile WHERE cycles > 200;\r\n\
        SELECT function FROM hot;;\r\n/* then */ SELECT ';' AS mark;\r\n-- end";
    let path = bench.path("script.sql");
    fs::write(&path, script).unwrap();
    let output = stdout(bench.pwb(["sql", "--format", "csv"]).stdin(File::open(path).unwrap()));
    assert_eq!(output, "function\nhelper\n\nmark\n;\n");
    assert_eq!(text(&bench, &["sql", "-- a comment first\nSELECT 1 AS one", "--format=csv"]), "one\n1\n");
}

#[test]
fn mistakes_get_one_plain_line() {
    let bench = bench_with(&demo());
    let refuse = |query| refusal(&mut bench.pwb(["sql", query]));
    assert_eq!(refuse("SELECT 1;\nSELECT cycels\nFROM profile"), "SQL error: no such column: cycels");
    assert_eq!(refuse("SELECT * FROM profiles"), "SQL error: no such table: profiles");
    assert_eq!(refuse("SELEC 1"), "SQL error: near \"SELEC\": syntax error");
    assert!(refuse("SELECT $run").contains("parameter"));
    assert!(refuse("-- nothing\n").starts_with("there is no query"));
}

#[test]
fn the_schema_is_explained_with_or_without_a_database() {
    let bench = Bench::new();
    let expected = "\
totals: one row for each event
  run_id  The run: runs.id
  event   The event's name. pwb events explains each
  count   How often the event occurred
";
    assert_eq!(text(&bench, &["sql", "--schema", "Totals"]), expected);
    assert!(refusal(&mut bench.pwb(["sql", "--schema", "total"])).starts_with("there is no view 'total'; the views"));
    assert!(file_names(&bench).is_empty());

    let bench = bench_with(&demo());
    let db = rusqlite::Connection::open(bench.path("pwb.db")).unwrap();
    db.execute_batch("CREATE VIEW mine AS SELECT 1 AS count; CREATE VIEW broken AS SELECT * FROM gone").unwrap();
    let mine = json!({"view": "mine", "one_row_for_each": null, "column": "count", "meaning": null});
    assert_eq!(rows(&bench, &["sql", "--schema"]).last(), Some(&mine));
    assert!(text(&bench, &["sql", "--schema"]).contains(expected));
}

#[test]
fn nothing_is_ever_written() {
    let bench = bench_with(&demo());
    let before = fs::read(bench.path("pwb.db")).unwrap();
    for query in [
        "DELETE FROM raw_runs",
        "DROP VIEW profile",
        "CREATE TABLE notes (text)",
        "PRAGMA query_only = 0; UPDATE raw_runs SET name = 'x' RETURNING id",
        "PRAGMA user_version = 9",
        "PRAGMA journal_mode = WAL",
        "ANALYZE",
        "VACUUM",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'new.db' AS new",
        "ATTACH 'file:' || 'new.db?mode=rwc' AS new",
    ] {
        let message = refusal(&mut bench.pwb(["sql", query]));
        assert!(message.starts_with("SQL error: pwb sql only reads"), "{query}: {message}");
    }
    assert_eq!(file_names(&bench), ["pwb.db"]);
    assert!(fs::read(bench.path("pwb.db")).unwrap() == before);
}
