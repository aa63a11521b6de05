//! Lab 5.

use super::{assert_near, figure, follow};

/// The last number on the first line that has all these words.
fn printed(output: &str, words: &[&str]) -> f64 {
    let line = output.lines().find(|line| words.iter().all(|word| line.split_whitespace().any(|it| it == *word)));
    line.and_then(|line| line.rsplit(' ').next()?.parse().ok()).unwrap_or_else(|| panic!("{words:?} in {output}"))
}

#[test]
fn the_answers_are_right() {
    let said = follow("counters");
    let step = |heading| (said.output(heading), said.results(heading).remove(0));

    let (output, exact) = step("1. Counting cycles and instructions");
    let extra = printed(&output, &["counter", "1,"]) - figure(&exact, &["work".into()], "instructions");
    assert!((1.0..20.0).contains(&extra), "{extra}");
    assert_near(printed(&output, &["counter", "0,"]), figure(&exact, &["work".into()], "cycles"), 0.001);
    let pace = |name: &str| figure(&exact, &[name.into()], "cycles_per_instruction");
    assert!(pace("walk") > 10.0 && pace("decide").round() == 2.0, "{exact:?}");

    let (output, exact) = step("2. Choosing events");
    let [branches, misses] = ["0,", "1,"].map(|counter| printed(&output, &["counter", counter, "2:"]));
    assert_near(branches, figure(&exact, &["branches".into()], "count"), 0.001);
    assert_near(misses, figure(&exact, &["branch_misses".into()], "count"), 0.001);
    assert_near(misses / branches, 0.25, 0.15);
    for event in ["Load misses", "Mispredicted branches"] {
        assert!(output.lines().any(|line| line.contains(event) && line.contains("odd")), "{output}");
    }

    let (output, exact) = step("3. Eight events on two counters");
    let (steady, phases) = output.rsplit_once("estimate").unwrap();
    for (event, is_early) in
        [("loads", true), ("returns", true), ("multiply_divide_instructions", false), ("branch_misses", false)]
    {
        let ratio =
            |output, run: &str| printed(output, &["1", event]) / figure(&exact, &[run.into(), event.into()], "exact");
        assert_near(ratio(steady, "steady"), 1.0, 0.05);
        assert!((ratio(phases, "phases") - if is_early { 2.0 } else { 0.0 }).abs() < 0.1, "{event}");
    }

    let (_, errors) = step("4. How long a turn should be");
    let error: Vec<_> = errors.iter().map(|row| row["mean_error_percent"].as_f64().unwrap()).collect();
    let [phased, mixed] = [&error[..3], &error[3..]];
    assert!(phased[0] < 10.0 && phased[1] > 10.0 && phased[2] > phased[1].max(40.0), "{errors:?}");
    assert!(mixed.len() == 3 && mixed.iter().zip(phased).all(|(mixed, phased)| *mixed < phased / 2.0), "{errors:?}");

    let errors = said.results("5. Rare events").remove(0);
    let error = |events: &str| figure(&errors, &[events.into()], "mean_error_percent");
    assert!(error("common") < 10.0 && error("rare") > 50.0, "{errors:?}");
}
