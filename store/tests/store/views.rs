//! Each view, read by the system's `sqlite3` and by the bundled SQLite. The answers follow from [`demo`]'s comment.

use std::path::{Path, PathBuf};

use pwb_counters::InlineId;
use pwb_counters::profile::{Inline, Interval, Profile};
use pwb_store::{Database, Input, NewRun, Param, Status, Value};
use tempfile::TempDir;

use crate::sample::{Recorder, demo, new_run, store};
use crate::{scratch, sqlite3};

fn holding(profile: &Profile) -> (TempDir, PathBuf) {
    let (folder, path) = scratch();
    store(&path, &new_run("demo"), profile);
    (folder, path)
}

fn bundled(path: &Path, sql: &str) -> Vec<String> {
    let text = |value: &Value| match value {
        Value::Null => "NULL".into(),
        Value::Integer(integer) => integer.to_string(),
        Value::Real(real) => format!("{real:?}"),
        Value::Text(text) => text.clone(),
    };
    let rows = Database::query(path, sql).unwrap().remove(0).rows;
    rows.iter().map(|row| row.iter().map(text).collect::<Vec<_>>().join("|")).collect()
}

#[track_caller]
fn check(path: &Path, sql: &str, expected: &[&str]) {
    assert_eq!(sqlite3(path, sql), expected, "sqlite3: {sql}");
    assert_eq!(bundled(path, sql), expected, "bundled: {sql}");
}

#[test]
fn runs_keep_their_description() {
    let (_folder, path) = scratch();
    let params = [("size", "1"), ("opt", "-O2"), ("clock", "0.5"), ("size", "300"), ("version", "1.10")];
    let input = Input { path: "/etc/words".into(), hash: "ab12".into() };
    let run = NewRun {
        status: Status::Signaled,
        exit_code: 139,
        message: Some("SIGSEGV".into()),
        params: params.map(|(key, value)| (key.into(), Param::parse(value))).into(),
        inputs: vec![input.clone(), input],
        ..new_run("it's")
    };
    store(&path, &run, &demo());
    let row = r#"1|it's|./demo|30 'two words'|["30","two words"]|mips34k|mips|signaled|139|SIGSEGV"#;
    check(&path, "SELECT * FROM runs", &[&format!("{row}|2001-09-09T01:46:40.000Z|0.25|1|0|0|0")]);
    let params = ["clock|0.5|real", "opt|-O2|text", "size|300|integer", "version|1.10|text"];
    check(&path, "SELECT key, value, typeof(value) FROM run_params ORDER BY key", &params);
    check(&path, "SELECT * FROM inputs", &["1|/etc/words|ab12"]);
    check(&path, "SELECT hash FROM objects WHERE object = '/bin/demo'", &["hash of /bin/demo"]);
    let sql = "SELECT event, callgrind, accuracy FROM events WHERE event IN ('loads', 'stalls') ORDER BY 1";
    check(&path, sql, &["loads|Dr|exact", "stalls|NULL|modelled"]);
}

#[test]
fn profile_has_a_row_for_each_function_that_ran() {
    let (_folder, path) = holding(&demo());
    let sql = "SELECT function, calls, instructions, cycles, inclusive_instructions, inclusive_cycles FROM profile
        ORDER BY function_id";
    let rows = [
        "main|0|10|20|100|400",
        "fib|2|50|100|55|200",
        "helper|2|12|220|12|220",
        "even|2|12|24|28|60",
        "odd|1|6|12|24|52",
        "puts|1|10|24|10|24",
    ];
    check(&path, sql, &rows);
    let sql = "SELECT object, file, line, address, loads, stores, dcache_misses, dcache_miss_rate FROM profile
        WHERE function IN ('main', 'helper', 'puts') ORDER BY function_id";
    let rows = [
        "/bin/demo|/src/demo.c|1|4096|0|0|0|NULL",
        "/bin/demo|/src/demo.c|1|12288|6|2|2|0.25",
        "/lib/libc.so.6|NULL|NULL|28672|8|0|4|0.5",
    ];
    check(&path, sql, &rows);
}

#[test]
fn an_event_is_zero_only_where_the_run_has_it() {
    let (_folder, path) = holding(&demo());
    store(&path, &NewRun { status: Status::Failed, ..new_run("failed") }, &Profile::default());
    let sql = "SELECT DISTINCT branches, branch_miss_rate, icache_misses, l2_misses FROM profile";
    check(&path, sql, &["NULL|NULL|NULL|NULL"]);
    let totals = [
        "1|cycles|400",
        "1|dcache_load_misses|5",
        "1|dcache_store_misses|1",
        "1|instructions|100",
        "1|loads|14",
        "1|stalls|208",
        "1|stores|2",
    ];
    check(&path, "SELECT * FROM totals ORDER BY event", &totals);
    let sql = "SELECT event, self, inclusive FROM function_events
        WHERE function = 'fib' AND event IN ('stalls', 'stores', 'branches') ORDER BY 1";
    check(&path, sql, &["stalls|0|95", "stores|0|0"]);
}

#[test]
fn recursive_calls_are_counted_but_cost_nothing() {
    let (_folder, path) = holding(&demo());
    let rows = [
        "even|odd|1|24|52",
        "even|puts|1|10|24",
        "fib|fib|1|0|0",
        "fib|helper|1|5|100",
        "main|even|1|28|60",
        "main|fib|1|55|200",
        "main|helper|1|7|120",
        "odd|even|1|0|0",
    ];
    check(&path, "SELECT caller, callee, count, instructions, cycles FROM calls ORDER BY 1, 2", &rows);
    let sql = "SELECT caller, inclusive FROM call_events WHERE callee = 'helper' AND event = 'stalls' ORDER BY 1";
    check(&path, sql, &["fib|95", "main|113"]);
    let sql = "SELECT caller, address, file, line, count FROM call_sites WHERE callee = 'helper' ORDER BY 1";
    check(&path, sql, &["fib|8196|/src/demo.c|1|1", "main|4100|/src/demo.c|1|1"]);
}

#[test]
fn contexts_keep_the_whole_path() {
    let (_folder, path) = holding(&demo());
    let sql = "SELECT context_id, parent_id, function, calls, self, inclusive FROM context_events
        WHERE event = 'instructions' ORDER BY 1";
    let rows = [
        "0|NULL|main|0|10|100",
        "1|0|fib|2|50|55",
        "2|1|helper|1|5|5",
        "3|0|helper|1|7|7",
        "4|0|even|1|4|28",
        "5|4|odd|1|6|24",
        "6|5|even|1|8|18",
        "7|6|puts|1|10|10",
    ];
    check(&path, sql, &rows);
}

#[test]
fn lines_and_threads_are_summed_over_scopes() {
    let mut r = Recorder::new();
    let (work, puts) = (r.function("work"), r.library_function("puts"));
    for (part, tid, count) in [(1, 100, 1), (1, 101, 10), (2, 100, 100)] {
        r.enter(work);
        r.run(2, &[count]);
        r.run(3, &[2 * count]);
        // A second instruction of line 2.
        r.run(4, &[4 * count]).line.as_mut().unwrap().number = 2;
        r.enter(puts);
        r.run(1, &[count]);
        r.run(2, &[count]);
        r.end_scope(part, tid);
    }
    let (_folder, path) = holding(&r.profile);
    let sql = "SELECT function, file, line, count FROM line_events WHERE event = 'instructions' ORDER BY 1, 3";
    check(&path, sql, &["puts|NULL|NULL|222", "work|/src/demo.c|2|555", "work|/src/demo.c|3|222"]);
    let sql = "SELECT pid, tid, count FROM thread_events WHERE event = 'instructions' ORDER BY tid";
    check(&path, sql, &["100|100|909", "100|101|90"]);
    let sql = "SELECT part, tid, bytes, line, count FROM instruction_events
        WHERE address = 0x1010 AND event = 'instructions' ORDER BY count";
    check(&path, sql, &["1|100|27bd0004|2|4", "1|101|27bd0004|2|40", "2|100|27bd0004|2|400"]);
    let sql = "SELECT context_id, parent_id, tid, self FROM context_events
        WHERE function = 'puts' AND event = 'instructions' ORDER BY 1";
    check(&path, sql, &["1|0|100|2", "3|2|101|20", "5|4|100|200"]);
}

#[test]
fn inlined_functions_include_what_was_inlined_into_them_once() {
    let mut r = Recorder::new();
    let frames = [("outer", None), ("walk", Some(0)), ("walk", Some(1)), ("leaf", Some(2)), ("leaf", None)];
    let inline =
        |(name, parent): (&str, Option<u32>)| Inline { name: name.into(), parent: parent.map(InlineId), call: None };
    r.profile.code.inlines = frames.map(inline).into();
    let (first, second) = (r.function("first"), r.function("second"));
    r.enter(first);
    r.run(1, &[1000]);
    for (frame, count) in [(1, 1), (2, 2), (3, 4), (4, 8)] {
        r.run(frame + 1, &[count]).inline = Some(InlineId(frame));
    }
    r.enter(second);
    r.run(1, &[16]).inline = Some(InlineId(1));
    r.end_scope(1, 100);
    let (_folder, path) = holding(&r.profile);
    let sql =
        "SELECT function, inlined, self, inclusive FROM inlined_events WHERE event = 'instructions' ORDER BY 1, 2";
    check(
        &path,
        sql,
        &["first|leaf|12|12", "first|outer|0|7", "first|walk|3|7", "second|outer|0|16", "second|walk|16|16"],
    );
    let sql = "SELECT inlined FROM instruction_events WHERE function = 'first' AND event = 'cycles' ORDER BY address";
    check(&path, sql, &["NULL", "walk", "walk", "leaf", "leaf"]);
}

#[test]
fn tcs_keep_their_counts_and_their_threads_stays() {
    let mut profile = demo();
    profile.tc_totals = vec![vec![70, 300], vec![0, 0], vec![30, 100]];
    profile.intervals = vec![Interval { tc: 2, pid: 100, tid: 101, start: 7, end: 1 << 40 }];
    profile.intervals_truncated = true;
    let (_folder, path) = holding(&profile);
    check(&path, "SELECT tc, count FROM tc_events WHERE event = 'cycles' ORDER BY tc", &["0|300", "1|0", "2|100"]);
    check(&path, "SELECT * FROM intervals", &["1|2|100|101|7|1099511627776"]);
    check(&path, "SELECT truncated, intervals_truncated FROM runs", &["0|1"]);
}

#[test]
fn no_view_reads_other_runs_when_one_is_picked() {
    let (_folder, path) = holding(&demo());
    // The tests of their meanings hold this list to the schema and the manual.
    for view in Database::views(&path).unwrap().into_iter().map(|view| view.name).filter(|name| name != "runs") {
        for query in [
            format!("SELECT * FROM {view} WHERE run_id = 1"),
            format!("SELECT * FROM {view} WHERE run_id = (SELECT max(id) FROM runs)"),
            format!("SELECT * FROM runs JOIN {view} v ON v.run_id = runs.id WHERE runs.name = 'demo'"),
            format!("SELECT * FROM {view} v JOIN runs ON v.run_id = runs.id WHERE runs.name = 'demo'"),
        ] {
            let sql = format!("EXPLAIN QUERY PLAN {query}");
            for plan in [sqlite3(&path, &sql), bundled(&path, &sql)].map(|lines| lines.join("\n")) {
                let is_slow =
                    ["SCAN", "ANY(", "AUTOMATIC", "BLOOM", "MATERIALIZE"].iter().any(|step| plan.contains(step));
                assert!(plan.contains("SEARCH") && !is_slow, "{query}\n{plan}");
            }
        }
    }
}

#[test]
fn a_function_is_found_across_runs_by_index() {
    let (_folder, path) = holding(&demo());
    store(&path, &new_run("again"), &demo());
    check(&path, "SELECT run_id, cycles FROM profile WHERE function = 'fib' ORDER BY 1", &["1|100", "2|100"]);
    let views = ["profile", "function_events", "line_events", "instruction_events", "inlined_events"];
    for (view, column) in
        views.map(|view| (view, "function")).into_iter().chain([("calls", "caller"), ("calls", "callee")])
    {
        let sql = format!("EXPLAIN QUERY PLAN SELECT * FROM {view} WHERE {column} = 'fib'");
        for plan in [sqlite3(&path, &sql), bundled(&path, &sql)].map(|lines| lines.join("\n")) {
            let by_name = |step: &str| step.contains("raw_functions_by_name") && step.ends_with("AND name=?)");
            assert!(plan.lines().any(by_name) && !plan.contains("SCAN"), "{view}\n{plan}");
        }
    }
}

#[test]
fn the_queries_of_the_manual_run() {
    let (_folder, path) = holding(&demo());
    let manual = include_str!("../../../docs/database.md");
    store(&path, &NewRun { params: vec![("dcache.size".into(), Param::Integer(8192))], ..new_run("demo") }, &demo());
    let queries: Vec<&str> = manual.split("```sql\n").skip(1).map(|text| text.split("```").next().unwrap()).collect();
    assert!(!queries.is_empty());
    for query in queries {
        assert!(!sqlite3(&path, query).is_empty() && !bundled(&path, query).is_empty(), "{query}");
    }
}
