//! `pwb merge`.

use std::fs;

use super::*;

/// The rows of one run in every table that has a `run_id`, without that.
fn rows_of(bench: &Bench, db: &str, run: u32) -> Vec<String> {
    let tables = "SELECT t.name, group_concat('quote(' || c.name || ')') FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND c.cid > 0 AND (SELECT name FROM pragma_table_info(t.name)) IN ('run_id', 'id') GROUP BY 1";
    let selects = query(bench, db, &tables.replace("c.name", "'[' || c.name || ']'")).into_iter().map(|row| {
        let (table, columns) = row.split_once('|').unwrap();
        let id = if table == "raw_runs" { "id" } else { "run_id" };
        format!("SELECT '{table}', {columns} FROM {table} WHERE {id} = {run};")
    });
    query(bench, db, &selects.collect::<String>())
}

#[test]
fn a_run_arrives_whole_and_once_even_with_a_table_that_pwb_does_not_know() {
    let bench = Bench::new();
    program(&bench, "steps");
    bench.write("sweep.toml", "program = 'steps'\nargs = '{size}'\nmonitor = true\nmatrix.size = [100]");
    batch(&bench, &["--db", "other.db"]);
    bench.run(&[], "steps", &[]);
    let table = "CREATE TABLE raw_later (run_id INTEGER NOT NULL, note);";
    sql(&bench, table);
    query(&bench, "other.db", &format!("{table} INSERT INTO raw_later VALUES (1, x'00ff'), (1, NULL)"));

    assert_eq!(pwb(&bench, &["merge", "other.db"]).stderr, "pwb: added 1 run to pwb.db\n");
    let rows = rows_of(&bench, "pwb.db", 2);
    assert!(rows.len() > 1000 && rows.contains(&"raw_later|X'00FF'".into()));
    assert!(rows == rows_of(&bench, "other.db", 1));
    assert_eq!(pwb(&bench, &["output", "sweep/100"]).stdout, "100 steps\n");

    // Directly, through a third database, and into itself.
    pwb(&bench, &["merge", "--db", "third.db", "other.db"]);
    let said = pwb(&bench, &["merge", "other.db", "third.db", "pwb.db"]);
    assert_eq!(said.stderr, "pwb: added 0 runs to pwb.db, which had the other 4\n");
    assert_eq!(sql(&bench, "SELECT * FROM sweep"), ["2|100|exited|0"]);
    assert_eq!(batch(&bench, &[]), "sweep: 1 run (1 reused)");
}

#[test]
fn the_view_follows_the_newer_plan_in_either_order() {
    let bench = Bench::new();
    program(&bench, "steps");
    for (db, sizes) in [("old.db", "[1, 2]"), ("new.db", "[3]")] {
        bench.write("sweep.toml", format!("program = 'steps'\nargs = '{{size}}'\nmatrix.size = {sizes}"));
        batch(&bench, &["--db", db]);
    }
    for (db, first, second) in [("a.db", "old.db", "new.db"), ("b.db", "new.db", "old.db")] {
        pwb(&bench, &["merge", "--db", db, first, second]);
        assert_eq!(query(&bench, db, "SELECT size FROM sweep; SELECT count(*) FROM runs"), ["3", "3"]);
    }
}

#[test]
fn a_file_that_is_refused_leaves_every_database_as_it_was() {
    let bench = Bench::new();
    program(&bench, "steps");
    for db in ["pwb.db", "good.db", "newer.db"] {
        succeed(&mut bench.pwb(["run", "--db", db, "steps"]));
    }
    query(&bench, "newer.db", "PRAGMA user_version = 999");
    let contents = || ["pwb.db", "newer.db"].map(|db| fs::read(bench.path(db)).unwrap());
    let before = contents();
    for (args, message) in [
        (&["merge", "good.db", "newer.db"][..], "newer.db was written by a newer pwb"),
        (&["merge", "good.db", "--db", "newer.db"], "newer.db was written by a newer pwb"),
        (&["merge", "good.db", "steps"], "steps is not a pwb database"),
        (&["merge", "good.db", "absent.db"], "there is no database absent.db"),
    ] {
        let said = pwb(&bench, args);
        assert!(said.status == Some(125) && said.stderr.contains(message), "{}", said.stderr);
        assert!(contents() == before);
    }
}
