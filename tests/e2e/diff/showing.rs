//! The comparison in each format.

use pwb_store::{Input, Param};
use serde_json::json;

use super::*;

/// `checksum` doubles, `old_log` gives way to `log`, and the cache and the C library change.
fn example() -> Bench {
    let run = |name, size| NewRun { params: vec![("dcache.size".into(), Param::Integer(size))], ..new_run(name) };
    let mut base = profile(&["checksum 400", "old_log 150 > puts@lib 50"]);
    let mut new = profile(&["checksum 800", "log 50 > puts@lib 50"]);
    base.code.objects[1].hash = Some("5c1e70d2ffff".into());
    new.code.objects[1].hash = Some("b8a04f39ffff".into());
    bench_of([(run("base", 32768), base), (run("new", 16384), new)])
}

#[test]
fn the_example_of_the_manual_is_what_pwb_prints() {
    let (status, said) = diff(&example(), &["base", "new", "--limit", "checksum:instructions=2%"]);
    assert_eq!((status, said.as_str()), (3, crate::page::Page::read("docs/comparing.md").last("text")));
}

#[test]
fn markdown_leads_with_the_verdict_and_the_log_gets_the_reason() {
    let output = capture(&mut example().pwb(["diff", "1", "2", "--limit=checksum:Ir=2%", "--format=markdown"]));
    let start = "\
### Failed: 1 of 1 limit not met

| result | limit | event | base | new | change | % | function |
| --- | ---: | --- | ---: | ---: | ---: | ---: | --- |
| EXCEEDED | +2% | instructions | 400 | 800 | +400 | +100.00% | `checksum` |

- Base: `run 1 (base): ./demo 30 'two words' on mips34k exited with status 0`
";
    assert!(text(&output.stdout).starts_with(start), "{}", text(&output.stdout));
    let reason = "pwb: The instructions of checksum came to 800 (+400, +100.00%), and the limit is +2%.\n";
    assert_eq!(text(&output.stderr), reason);
}

#[test]
fn programs_get_raw_values_that_add_up() {
    let bench = example();
    let rows = functions(&bench);
    let old_log = json!({
        "function": "old_log", "object": "/bin/demo", "file": "/src/demo.c", "event": "instructions",
        "base": 150, "new": null, "change": -150, "relative_change": -1.0,
        "inclusive_base": 200, "inclusive_new": null, "inclusive_change": -200, "inclusive_relative_change": -1.0,
        "base_calls": 1, "new_calls": null,
    });
    assert_eq!(rows[1], old_log);
    assert_eq!(rows.iter().map(|row| row["change"].as_i64().unwrap()).sum::<i64>(), 300);
    let (_, csv) = diff(&bench, &["1", "2", "--format=csv"]);
    assert_eq!(csv.lines().nth(1), Some(",,,instructions,1600,1900,300,0.1875,,,,,,"));
    assert!(csv.ends_with("pwb: The runs differ in library libc, dcache.size.\n"), "{csv}");
}

#[test]
fn falls_are_drawn_to_the_left() {
    // +400, -150 and +50 share 24 columns: 17.45, 6.55 and 2.18.
    let (_, said) = diff(&example(), &["1", "2", "--bars"]);
    for bar in ["+100.00%         │█████████████████▌ ", "gone  ▐██████│  ", "new         │██▏ "]
    {
        assert!(said.contains(bar), "{bar}\n{said}");
    }
}

#[test]
fn another_input_or_argument_is_noted() {
    let run = |name, folder: &str, hash: &str| {
        let files = [("data", hash), ("same", "1")];
        let inputs = files.map(|(name, hash)| Input { path: format!("{folder}/{name}"), hash: hash.into() }).into();
        (NewRun { inputs, args: vec![hash.into()], ..new_run(name) }, profile(&[]))
    };
    let (_, said) = diff(&bench_of([run("base", "/a", "x"), run("new", "/b", "y")]), &["1", "2"]);
    assert!(said.contains("\ndiffers    base  new\narguments  x     y\nfile data  x     y\n\n"), "{said}");
    assert!(said.ends_with("No function's cycles changed.\n"), "{said}");
}

/// Every text that a user or a guest can choose is a formula here.
#[test]
fn no_command_puts_a_formula_in_its_csv() {
    const FORMULA: &str = "=1+1;@SUM(1)\t-2\r+3";
    let run = |cost: u64| {
        let mut profile = profile(&[&format!("f {cost}")]);
        profile.code.functions.iter_mut().for_each(|function| function.name = FORMULA.into());
        profile.code.objects.iter_mut().for_each(|object| object.path = FORMULA.into());
        profile.code.files.fill(FORMULA.into());
        (NewRun { program: FORMULA.into(), args: vec![FORMULA.into()], ..new_run(FORMULA) }, profile)
    };
    let bench = bench_of([run(2), run(1)]);
    let query = format!("SELECT name AS \"{FORMULA}\" FROM runs");
    let reports = ["--all", "--graph", "--tree", "--counters"].map(|view| vec!["report", view]);
    let others = [&["list"][..], &["diff", "1", "2"], &["sql", &query], &["sql", "--schema"], &["cores"], &["events"]];
    for args in reports.iter().map(Vec::as_slice).chain(others) {
        let csv = succeed(bench.pwb(args).arg("--format=csv"));
        for cell in csv.split([',', ';', '\t', '\r', '\n']).map(|cell| cell.trim_start_matches([' ', '"'])) {
            assert!(!cell.starts_with(['=', '+', '-', '@']) || cell.parse::<f64>().is_ok(), "{args:?}: {cell}");
        }
    }
}
