//! The pages of two runs and of an experiment.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use super::{number, open_page, visit_every_view};
use crate::support::{Bench, Isa, capture, guest, succeed};

#[test]
fn two_runs_show_their_differences() {
    let bench = Bench::new();
    let build = |extra: &[&str]| bench.build(Isa::X86_64, "shapes.c", &[&["-static", "-pthread"], extra].concat());
    let base = bench.run(&["--name", "before"], build(&[]), &["2000"]);
    let new = bench.run(&["--name", "after", "--set", "dcache.size=8K"], build(&["-DEXTRA"]), &["1000"]);
    let mut browser = open_page(&bench, &["diff", "before", "after", "--sort", "instructions"]);
    assert_eq!(visit_every_view(&mut browser), ["Summary", "Functions", "Flame graph", "Events"]);

    let (names, rows) = (browser.texts("tbody a"), browser.rows("tbody tr"));
    for (event, count) in base.totals() {
        let row = &rows[names.iter().position(|name| *name == event).unwrap()];
        assert_eq!([2, 3, 4].map(|at| number(&row[at])), [count, new.total(&event), new.total(&event) - count]);
    }
    browser.go("summary");
    assert!(browser.rows("#differences tr").iter().any(|row| row[0] == "dcache.size"));

    browser.go("functions");
    let [before, after] = [&base, &new].map(|run| run.own("instructions"));
    let rows = browser.rows("tbody tr");
    assert_eq!((&*rows[0][0], number(&rows[0][3])), ("walk", after["walk"] - before["walk"]));
    assert_eq!((&*rows[1][0], number(&rows[1][3]), &*rows[1][4]), ("fibonacci", after["fibonacci"], "added"));

    browser.click("tbody a", "walk");
    browser.click(".frame", "work");
    let shown = browser.texts(".details .strong")[0].split(" → ").map(number).collect::<Vec<_>>();
    assert_eq!(shown, [&base, &new].map(|run| run.inclusive("instructions")["work"]));
    browser.press(&["Escape"]);
    let colours =
        "[...document.querySelectorAll('.frame')].map((it) => it.textContent + it.style.getPropertyValue('--colour'))";
    let colours: Vec<String> = serde_json::from_value(browser.evaluate(colours)).unwrap();
    let has = |name: &str, tint: &str| colours.iter().any(|it| it.starts_with(name) && it.contains(tint));
    assert!(has("work", "--shrunk") && has("fibonacci", "--grown) 100%"), "{colours:?}");
    browser.click(".switcher button", "Of the base");
    assert!(!browser.texts(".frame").contains(&"fibonacci".into()));

    fs::remove_file(bench.path("page.html")).unwrap();
    let limits = ["Ir=1%", "walk:Ir=900%", "<b>lost:Ir=1"].into_iter().flat_map(|limit| ["--limit", limit]);
    let gate = capture(bench.pwb(["diff", "after", "before", "--html", "page.html"]).args(limits));
    assert_eq!(gate.status.code(), Some(3));
    browser.open(&bench.path("page.html"));
    assert_eq!(browser.texts("h2")[0], "Failed: 2 of 3 limits not met");
    let rows = browser.rows("#limits tbody tr");
    assert_eq!([0, 1, 2].map(|at| &*rows[at][0]), ["exceeded", "ok", "unchecked"]);
    assert_eq!([2, 3].map(|at| number(&rows[1][at])), [&new, &base].map(|run| run.inclusive("instructions")["walk"]));
    let text = browser.text("main");
    assert!(
        text.contains("Cannot check the instructions of <b>lost") && text.contains("in self instructions"),
        "{text}"
    );
    visit_every_view(&mut browser);
}

#[test]
fn an_experiment_charts_any_event_against_any_variable() {
    let bench = Bench::new();
    fs::copy(guest("shapes.c"), bench.path("shapes.c")).unwrap();
    let file = r#"
        name = "sweep"
        program = "shapes.c"
        args = ["{steps}"]
        [matrix]
        arch = ["mips24k", "x86-64"]
        steps = [3000, 100]
        "dcache.size" = ["8K", "32K"]"#;
    bench.write("sweep.toml", file);
    succeed(&mut bench.pwb(["batch", "--quiet", "sweep.toml"]));
    let db = Connection::open(bench.path("pwb.db")).unwrap();
    let query = |sql: &str| -> Vec<i64> {
        db.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut browser = open_page(&bench, &["report", "--experiment", "sweep"]);
    assert_eq!(visit_every_view(&mut browser), ["Chart", "Runs", "Events"]);

    browser.go("runs?event=branch_misses");
    let shown: Vec<_> = browser.rows("tbody tr").iter().map(|row| number(&row[5])).collect();
    let totals = "SELECT count FROM sweep JOIN totals USING (run_id)";
    assert_eq!(
        shown,
        query(&format!("{totals} WHERE event = 'branch_misses' ORDER BY arch, steps DESC, \"dcache.size\""))
    );

    browser.go("chart?event=cycles");
    let series = browser.series(0);
    assert_eq!((series.len(), &series[3]["label"]), (4, &json!("arch x86-64, dcache.size 32K")));
    let cycles =
        query(&format!("{totals} WHERE (event, arch, \"dcache.size\") = ('cycles', 'x86-64', 32768) ORDER BY steps"));
    assert_eq!(series[3]["data"], json!([{ "x": 100, "y": cycles[0] }, { "x": 3000, "y": cycles[1] }]));

    for (menu, words) in [("against", "arch"), ("hold-1", "3,000"), ("hold-2", "8K"), ("function", "far")] {
        browser.choose(&format!("#choose-{menu}"), words);
    }
    let sql = "SELECT inclusive_cycles FROM sweep JOIN profile USING (run_id)
        WHERE (function, steps, \"dcache.size\") = ('far', 3000, 8192) ORDER BY arch";
    assert_eq!(browser.series(0)[0]["data"], json!(query(sql)));
    browser.click(".switcher button", "Logarithmic");
    assert_eq!(browser.evaluate("Chart.getChart(document.querySelector('canvas')).config.type"), "line");
    // The 24K has no second-level cache, so it has no count of its misses, not a count of 0.
    browser.choose("#event", "l2_misses");
    assert!(browser.series(0)[0]["data"][0].is_null() && browser.series(0)[0]["data"][1].is_u64());
}
