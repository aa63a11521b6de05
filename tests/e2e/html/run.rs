//! The views of one run.

use std::collections::BTreeMap;

use super::browser::Browser;
use super::{number, open_page, visit_every_view};
use crate::support::{Bench, Isa, Run};

fn profile(bench: &Bench) -> Run {
    let window = ["--pipeline", "walk", "--pipeline-skip", "2"];
    bench.run(&window, bench.build(Isa::Mips, "shapes.c", &["-static", "-pthread", "-DEXTRA"]), &[])
}

fn function_id(run: &Run, name: &str) -> i64 {
    run.value(&format!("SELECT function_id FROM profile WHERE run_id = ?1 AND function = '{name}'"))
}

/// Two columns of a table, as a name and a count.
fn column(browser: &mut Browser, rows: &str, name: usize, count: usize) -> BTreeMap<String, i64> {
    browser.rows(rows).iter().map(|row| (row[name].clone(), number(&row[count]))).collect()
}

#[test]
fn every_view_shows_what_sql_has() {
    let bench = Bench::new();
    let run = profile(&bench);
    let mut browser = open_page(&bench, &["report"]);
    let views = visit_every_view(&mut browser);
    assert_eq!(
        views[..8],
        ["Summary", "Functions", "Flame graph", "Calls", "Code", "Cycles by cause", "Over time", "Threads"]
    );
    for check in [summary, events, functions, flame, calls, code, causes, time, threads, pipeline] {
        check(&mut browser, &run);
    }
}

fn summary(browser: &mut Browser, run: &Run) {
    browser.go("summary");
    let tiles = column(browser, ".tile", 0, 1);
    assert_eq!(tiles["cyclesmodelled"], run.total("cycles"));
    assert_eq!(tiles["instructionsexact"], run.total("instructions"));
    assert_eq!(tiles["dcache_missesmodelled"], run.total("dcache_load_misses") + run.total("dcache_store_misses"));
    assert_eq!(browser.texts("#hottest a")[0], "walk");
}

fn events(browser: &mut Browser, run: &Run) {
    browser.go("events");
    let (names, rows) = (browser.texts("tbody a"), browser.rows("tbody tr"));
    let sql = "SELECT event, accuracy, meaning, count FROM events JOIN totals USING (run_id, event) WHERE run_id = ?1";
    for (event, accuracy, meaning, count) in run.rows(sql, |row| <(String, String, String, i64)>::try_from(row)) {
        let row = &rows[names.iter().position(|name| *name == event).unwrap()];
        assert!(row[0].ends_with(&meaning) && meaning.ends_with('.'), "{row:?}");
        assert_eq!((&row[1], number(&row[2])), (&accuracy, count), "{event}");
    }
}

fn functions(browser: &mut Browser, run: &Run) {
    browser.go("functions?event=loads");
    assert_eq!(browser.text(".event-bar .badge, .event-bar .meaning"), "exact\nReads of data from memory.");
    browser.click(".more", "Show");
    for (index, expected) in [(1, run.own("loads")), (3, run.inclusive("loads"))] {
        let shown = column(browser, "tbody tr", 0, index);
        assert_eq!(shown.values().sum::<i64>(), expected.values().sum::<i64>());
        assert!(["main", "walk", "fibonacci"].iter().all(|&name| shown[name] == expected[name]));
    }
    browser.choose("#event", "dcache_misses");
    browser.search("SHAPES.c wal");
    let sql = "SELECT dcache_misses, printf('%.2f%%', 100 * dcache_miss_rate), printf('%.2f', cycles_per_instruction)
        FROM profile WHERE run_id = ?1 AND function = 'walk'";
    let rows = browser.rows("tbody tr");
    let shown: Vec<_> = rows.iter().map(|row| (number(&row[1]), row[7].clone(), row[6].clone())).collect();
    assert_eq!(shown, run.rows(sql, |row| <(i64, String, String)>::try_from(row)));
}

fn flame(browser: &mut Browser, run: &Run) {
    for event in ["instructions", "dcache_load_misses"] {
        browser.go(&format!("flame?event={event}"));
        let widths = browser.evaluate(
            "[...document.querySelectorAll('.frame')].filter((it) => it.textContent === 'work')
                .map((it) => it.getBoundingClientRect().width / it.parentNode.getBoundingClientRect().width)",
        );
        let expected = run.inclusive(event)["work"];
        assert!((widths[0].as_f64().unwrap() - expected as f64 / run.total(event) as f64).abs() < 0.001);
        browser.click(".frame", "work");
        assert_eq!(number(&browser.texts(".details .strong")[0]), expected);
        assert!(browser.text(".details").contains("5 calls"));
        // main reaches walk too, but by another chain.
        assert_eq!(browser.texts(".frame:not(.caller)"), ["work", "far", "walk"]);
    }
}

fn calls(browser: &mut Browser, run: &Run) {
    browser.go(&format!("calls?event=cycles&function={}", function_id(run, "far")));
    for (table, far_end, near_end) in [("callers", "caller", "callee"), ("callees", "callee", "caller")] {
        for (index, figure) in [(1, "count"), (2, "cycles")] {
            let sql = format!("SELECT {far_end}, {figure} FROM calls WHERE run_id = ?1 AND {near_end} = 'far'");
            assert_eq!(column(browser, &format!("#{table} tbody tr"), 0, index), run.counts(&sql));
        }
    }
}

fn code(browser: &mut Browser, run: &Run) {
    browser.go(&format!("code?event=cycles&function={}", function_id(run, "walk")));
    let of_walk = "WHERE run_id = ?1 AND function = 'walk' AND event = 'cycles' GROUP BY 1";
    let mut lines = column(browser, "#source .code", 2, 0);
    lines.retain(|_, count| *count != 0);
    assert_eq!(lines, run.counts(&format!("SELECT '' || line, sum(count) FROM line_events {of_walk}")));
    let sql = format!("SELECT printf('0x%x', address), sum(count) FROM instruction_events {of_walk}");
    assert_eq!(column(browser, "#disassembly .code", 2, 0), run.counts(&sql));

    let sql = format!("SELECT '' || line FROM line_events {of_walk} ORDER BY sum(count) DESC");
    let costliest: Vec<String> = run.rows(&sql, |row| row.get(0));
    assert_eq!(browser.text("#source .marked .place"), costliest[0]);
    assert_eq!(
        browser.evaluate("document.querySelector('#source .marked').style.getPropertyValue('--strength')"),
        "1.00"
    );
    browser.press(&["n"]);
    assert_eq!(browser.text("#source .marked .place"), costliest[1]);

    // A row marks its partners in the other pane.
    browser.click("#source .text", "        sum += table");
    assert!(browser.texts("#disassembly .marked .text").iter().any(|text| text.starts_with("lw")));
    browser.click("#disassembly .text", "bne");
    assert!(browser.text("#source .marked .text").contains("for (int step"));
}

fn causes(browser: &mut Browser, run: &Run) {
    browser.go("causes");
    let sql = "SELECT substr(event, 8), count FROM totals WHERE run_id = ?1 AND event GLOB 'cycles_*' AND count > 0";
    assert_eq!(column(browser, "#causes tbody tr", 0, 2), run.counts(sql));
    browser.point_at("#order .stack span", "");
    let (cause, cycles) =
        browser.text(".tip .strong").split_once(": ").map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
    assert_eq!(number(cycles.split(' ').next().unwrap()), run.own(&format!("cycles_{cause}"))["walk"]);
}

fn time(browser: &mut Browser, run: &Run) {
    browser.go("time?event=loads");
    let sql =
        "SELECT start_cycle, 1000.0 * a.count / b.count FROM timeline a JOIN timeline b USING (run_id, start_cycle)
        WHERE run_id = ?1 AND a.event = 'loads' AND b.event = 'instructions' ORDER BY 1";
    let expected = run.rows(sql, |row| <(u64, Option<f64>)>::try_from(row));
    assert!(expected.len() > 10);
    let series = browser.series(0);
    let points = series[0]["data"].as_array().unwrap().iter().step_by(2);
    let rounded = |(start, rate): (u64, Option<f64>)| (start, rate.map(|rate| format!("{rate:.6}")));
    let shown: Vec<_> = points.map(|point| rounded((point["x"].as_u64().unwrap(), point["y"].as_f64()))).collect();
    assert_eq!(shown, expected.into_iter().map(rounded).collect::<Vec<_>>());
}

fn threads(browser: &mut Browser, run: &Run) {
    browser.go("threads?event=instructions");
    for (table, name, view) in [("threads", "'thread ' || tid", "thread_events"), ("tcs", "'TC ' || tc", "tc_events")] {
        let sql = format!("SELECT {name}, count FROM {view} WHERE run_id = ?1 AND event = 'instructions'");
        assert_eq!(column(browser, &format!("#{table} tbody tr"), 0, 1), run.counts(&sql));
    }
    let bars = browser.series(0)[0]["data"].take();
    let sql = "SELECT tc, start_cycle, end_cycle FROM intervals WHERE run_id = ?1 ORDER BY end_cycle - start_cycle DESC LIMIT 4";
    for (tc, start, end) in run.rows(sql, |row| <(u32, u64, u64)>::try_from(row)) {
        assert!(bars.as_array().unwrap().contains(&serde_json::json!({ "x": [start, end], "y": format!("TC {tc}") })));
    }
    let whole = browser.text(".tally");
    let [x, y] = browser.point_at("canvas", "");
    browser.drag([x + 300.0, y], [x + 500.0, y]);
    assert_ne!(browser.text(".tally"), whole);
    browser.press(&["Escape"]);
    assert_eq!(browser.text(".tally"), whole);
}

fn pipeline(browser: &mut Browser, run: &Run) {
    let sql = "SELECT start_cycle, tc, instruction FROM pipeline WHERE run_id = ?1 AND state = 'issue' ORDER BY 1";
    let issues = run.rows(sql, |row| <(i64, i64, String)>::try_from(row));
    let waits =
        "SELECT tc || ' ' || state, sum(cycles) FROM pipeline WHERE run_id = ?1 AND state != 'issue' GROUP BY 1";
    let (mut shown_issues, mut shown_waits) = (Vec::new(), BTreeMap::new());
    browser.go("pipeline");
    // The window has 200 cycles, and a page 100.
    for _ in 0..2 {
        let tcs: Vec<_> = browser.texts("#pipeline th")[1..].iter().map(|title| number(&title[3..])).collect();
        let mut texts = browser.texts("#pipeline .issue code").into_iter().peekable();
        for row in browser.rows("#pipeline tbody tr") {
            let (cycle, repeats) = row[0].split_once(" ×").unwrap_or((&row[0], "1"));
            for (&tc, cell) in tcs.iter().zip(&row[1..]).filter(|(_, cell)| !cell.is_empty()) {
                match texts.next_if(|text| cell.starts_with(text) && (cell.contains(' ') || cell == text)) {
                    Some(text) => shown_issues.push((number(cycle), tc, text)),
                    None => *shown_waits.entry(format!("{tc} {cell}")).or_default() += number(repeats),
                }
            }
        }
        browser.press(&["]"]);
    }
    assert!(issues.iter().any(|issue| issue.1 != issues[0].1), "only one TC issued");
    assert_eq!((shown_issues, shown_waits), (issues.clone(), run.counts(waits)));

    browser.press(&["["]);
    browser.click(".switcher button", "By instruction");
    browser.click("#pipeline a", &issues[0].2);
    assert_eq!(browser.text("nav [aria-current]"), "Code");
    assert!(browser.text("#disassembly .marked .text").starts_with(&issues[0].2));
}

#[test]
fn the_keyboard_and_the_back_button_go_everywhere() {
    let bench = Bench::new();
    let run = profile(&bench);
    let mut browser = open_page(&bench, &["report", "--sort", "Ir"]);
    browser.press(&["2"]);
    assert_eq!(browser.evaluate("document.querySelector('#event').value"), "instructions");
    browser.click("th button", "Calls");
    let most_called: String = run.value("SELECT function FROM profile WHERE run_id = ?1 ORDER BY calls DESC LIMIT 1");
    assert_eq!(browser.texts("td.name")[0], most_called);
    browser.click("th button", "Function");
    browser.search("shapes.c");
    let listed = ["far", "fibonacci", "main", "near", "walk", "work"];
    assert_eq!(browser.texts("td.name"), listed);

    browser.press(&["Enter", "j", "j", "Enter"]);
    assert_eq!(browser.text(".function-name"), "main");
    browser.click("#source .call a", "near");
    browser.press(&["4"]);
    assert_eq!(browser.text(".function-name, td.name"), "near\nmain\nwalk");
    for _ in 0..3 {
        browser.back();
    }
    assert_eq!(browser.texts("td.name"), listed);

    browser.press(&["3"]);
    let folder = bench.path("").file_name().unwrap().to_str().unwrap().to_owned();
    for (text, finds) in [(folder.clone(), false), (folder + "/", true)] {
        browser.search(&text);
        assert_eq!(!browser.texts(".frame.found").is_empty(), finds, "{text}");
        browser.go("flame");
    }
    browser.search("work");
    assert_eq!(browser.texts(".frame.found"), ["work"]);
    browser.click(".frame", "work");
    browser.press(&["ArrowDown", "ArrowDown", "ArrowUp", "Enter"]);
    assert_eq!(browser.texts(".frame:not(.caller)"), ["far", "walk"]);
    browser.back();
    assert_eq!(browser.text(".details .function"), "work");
    browser.press(&["Escape"]);
    assert_eq!(browser.text(".details .function"), "The whole run");

    // An address may be mistyped, or come from another report.
    for place in [
        "nowhere",
        "flame?zoom=99999&event=none",
        "flame?zoom=length",
        "code?function=-1&line=x",
        "threads?from=9&to=1",
    ] {
        browser.go(place);
        assert!(browser.texts(".nothing").is_empty(), "{place}");
    }
    browser.press(&["?"]);
    assert!(browser.text("dialog[open]").contains("Search"));
}
