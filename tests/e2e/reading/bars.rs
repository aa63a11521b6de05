//! `--bars`. In a pipe the longest bar has 24 columns, each of eight parts.

use super::{add, bench_with, refusal, text};
use crate::sample::{chain, demo, new_run};

#[test]
fn the_example_of_the_manual_is_what_pwb_prints() {
    let query = "SELECT function, cycles FROM profile ORDER BY cycles DESC LIMIT 3";
    // 100 and 24 of 220 are 87 and 21 of 192 parts.
    let chart = "function  cycles\nhelper       220  ████████████████████████\nfib          100  ██████████▉\n\
        even          24  ██▋\n";
    assert_eq!(text(&bench_with(&demo()), &["sql", "--bars", query]), chart);
    assert!(include_str!("../../../docs/reports.md").contains(&format!("'{query}'\n{chart}")));
}

#[test]
fn each_command_draws_its_main_figure_or_the_one_that_is_named() {
    let bench = bench_with(&demo());
    add(&bench, &new_run("chain"), &chain(50));
    let lengths = |args: &[&str]| {
        let lengths = text(&bench, args).lines().map(|line| line.matches('█').count()).collect::<Vec<_>>();
        lengths.into_iter().filter(|&length| length > 0).take(2).collect::<Vec<_>>()
    };
    assert_eq!(lengths(&["list", "--bars"]), [24, 24 * 50 / 400]);
    assert_eq!(lengths(&["list", "--bars=instructions"]), [24, 24 * 50 / 100]);
    assert_eq!(lengths(&["report", "demo", "--bars"]), [24, 24 * 100 / 220]);
    assert_eq!(lengths(&["report", "demo", "--tree", "--bars"]), [24, 24 * 200 / 400]);
    assert_eq!(lengths(&["sql", "--bars", "SELECT instructions, run_id FROM profile WHERE run_id = 2"]), [24, 24]);
}

#[test]
fn a_chart_needs_numbers() {
    let bench = bench_with(&demo());
    let refuse = |args: &[&str]| refusal(&mut bench.pwb(args));
    let message = "--bars cannot draw 'name'; the columns of numbers are instructions, cycles";
    assert_eq!(refuse(&["list", "--bars=name"]), message);
    assert!(refuse(&["sql", "--bars", "SELECT id, name FROM runs"]).starts_with("--bars needs a column of numbers"));
    assert_eq!(text(&bench, &["sql", "--bars", "SELECT 1 AS one WHERE 0"]), "one\n");
    assert_eq!(bench.pwb(["list", "--bars", "--format=csv"]).output().unwrap().status.code(), Some(2));
}
