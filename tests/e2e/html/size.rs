//! Large profiles and deep trees.

use std::fs;

use super::browser::Browser;
use super::{number, open_page, visit_every_view, write_page};
use crate::support::{Bench, Isa};

#[test]
fn pythons_start_is_whole_and_under_ten_megabytes() {
    let bench = Bench::new();
    let run = bench.run(&[], "/usr/bin/python3", &["-c", "pass"]);
    let mut browser = open_page(&bench, &["report"]);
    assert!(fs::metadata(bench.path("page.html")).unwrap().len() < 10_000_000);
    assert!(!browser.text("main").contains("leaves out"));

    let interpreter = "_PyEval_EvalFrameDefault";
    browser.go("functions?event=instructions");
    browser.search(interpreter);
    browser.click("tbody a", interpreter);
    let counts = browser.texts("#disassembly .code .count");
    assert_eq!(counts.iter().map(|count| number(count)).sum::<i64>(), run.own("instructions")[interpreter]);
    browser.click(".links a", "In the flame graph");
    assert!(!browser.texts(".frame.found").is_empty());
}

#[test]
fn a_deep_tree_scrolls_and_a_huge_one_says_what_is_left_out() {
    // A chain of 5,000 calls, and beside it a tree that forks 15 times.
    let function = |name: String, body: String| {
        format!(".type {name}, @function\n{name}: {body}; ret\n.size {name}, . - {name}\n")
    };
    let chain = (0..5000).map(|depth| function(format!("link{depth}"), format!("call link{}", depth + 1)));
    let forks = (0..15).flat_map(|depth| {
        ["left", "right"]
            .map(|side| function(format!("{side}{depth}"), format!("call left{0}; call right{0}", depth + 1)))
    });
    let ends = [("link5000", "mov ecx, 100000; 1: loop 1b"), ("left15", "nop"), ("right15", "nop")];
    let functions: String =
        chain.chain(forks).chain(ends.map(|(name, body)| function(name.into(), body.into()))).collect();
    let bench = Bench::new();
    let run = bench.run(
        &[],
        bench.assemble(Isa::X86_64, &format!("call link0; call left0; jmp finish\n{functions}"), &[]),
        &[],
    );
    let contexts: i64 = run.value("SELECT count(*) FROM context_events WHERE run_id = ?1 AND event = 'instructions'");

    let mut browser = open_page(&bench, &["report", "--sort", "instructions"]);
    assert!(browser.text("main").contains("leaves out"));
    browser.go("flame");
    let notice = browser.text(".notice").replace(',', "");
    assert!(notice.contains(&format!("smallest of {contexts} calling contexts")), "{notice}");
    browser.click(".frame", "left0");
    assert_eq!(number(&browser.texts(".details .strong")[0]), run.inclusive("instructions")["left0"]);

    browser.press(&["Escape"]);
    assert!(browser.texts(".frame").len() < 2000);
    browser.evaluate("document.querySelector('#flame').scrollTop = 1e9");
    browser.press(&["Shift"]);
    browser.click(".frame", "link5000");
    assert_eq!(browser.texts(".frame").last().unwrap(), "link5000");
    // One instruction to set the count, the loop, and the return.
    assert_eq!(browser.texts(".details .strong"), ["100,002", "100,002"]);
    visit_every_view(&mut browser);
}

#[test]
fn long_schedules_and_windows_are_cut_unless_all_is_asked_for() {
    let bench = Bench::new();
    let window = ["--arch", "mips24k", "--pipeline", "take_turns", "--pipeline-cycles", "70000"];
    let run = bench.run(&window, bench.build(Isa::Mips, "turns.c", &["-static", "-pthread"]), &[]);
    let stays = "SELECT end_cycle FROM intervals WHERE run_id = ?1 ORDER BY start_cycle";
    let spans = "SELECT start_cycle FROM pipeline WHERE run_id = ?1 ORDER BY start_cycle";
    let cut: [i64; 2] =
        [format!("{stays} LIMIT 1 OFFSET 199999"), format!("{spans} LIMIT 1 OFFSET 50000")].map(|sql| run.value(&sql));
    let whole = [("end_cycle", "intervals"), ("start_cycle + cycles", "pipeline")]
        .map(|(end, view)| run.value(&format!("SELECT max({end}) FROM {view} WHERE run_id = ?1")));

    let mut browser = Browser::start();
    for (command, ends, notices) in [(&["report"][..], cut, 1), (&["report", "--all"], whole, 0)] {
        browser.open(&write_page(&bench, command));
        let shown = [("threads", ".tally"), ("pipeline?cycle=1e18", "h2")].map(|(view, title)| {
            browser.go(view);
            assert_eq!(browser.texts(".notice").len(), notices, "{view}");
            number(browser.texts(title)[0].split_whitespace().nth(3).unwrap())
        });
        // The pipeline's title has the last cycle, not the one after it.
        assert_eq!(shown, [ends[0], ends[1] - 1]);
    }
}
