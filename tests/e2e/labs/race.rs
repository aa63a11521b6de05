//! Lab 8. The seeds depend on the compiler, so the sheet finds them as it goes.

use serde_json::json;

use super::{assert_near, figure, follow};

#[test]
fn the_answers_are_right() {
    let said = follow("race");
    let rows = |heading| said.results(heading).remove(0);

    let callers = rows("1. A run that works");
    assert!(callers.len() > 1, "{callers:#?}");
    assert_eq!(callers.iter().map(|row| row["calls"].as_u64().unwrap()).sum::<u64>(), 8);
    assert_near(callers[0]["instructions_per_call"].as_f64().unwrap(), 20.0, 0.3);

    assert_eq!(rows("2. Testing harder"), [json!({ "exit_code": 0, "runs": 10 })]);

    let calls = rows("3. Exploring");
    assert!(calls.len() == 2 * 8 && calls.iter().any(|row| row["threads_inside"] == 2), "{calls:#?}");

    // The debugger's last value is the wrong one that the probed run printed.
    let number = |word: &str| word.parse::<u32>().ok();
    let changes = rows("4. Watching it go wrong");
    let last = changes.last().unwrap()["change"].as_str().unwrap().rsplit(' ').find_map(number).unwrap();
    assert!(last < 1600 && last % 200 == 0, "{changes:#?}");
    assert!(said.output("3. Exploring").ends_with(&format!("work {last}\nexit status 1\n")));

    let stuck = said.output("5. A second bug");
    let owners: Vec<_> = stuck.lines().rev().take(2).filter_map(|line| line.split(' ').find_map(number)).collect();
    assert!(
        owners.len() == 2 && owners[0] != owners[1] && owners.iter().all(|tid| (1001..=1003).contains(tid)),
        "{stuck}"
    );
    assert!(stuck.contains("deadlock") && stuck.matches("from audit").count() == 2, "{stuck}");

    // The sheet's commands must succeed, and `pwb explore` does only if all schedules agree.
    let costs = rows("6. The cure");
    let cost = |run: &str| figure(&costs, &[run.into()], "instructions_per_call");
    assert!(cost("fixed") > 3.0 * cost("first"), "{costs:#?}");
}
