//! Lab 4. The loops are in assembly, so the answers follow from counting their instructions and the cores' latencies.

use super::{figure, follow};

#[test]
fn the_answers_are_right() {
    let said = follow("hazards");
    let rows = |heading| said.results(heading).remove(0);

    let loops = rows("1. A first profile");
    let per_word =
        |name: &str| ["instructions_per_word", "cycles_per_word"].map(|it| figure(&loops, &[name.into()], it));
    assert_eq!(loops[0]["function"], "large_branch");
    let names = ["large_branch", "large_mask", "sum_plain", "sum_scheduled"];
    assert_eq!(names.map(per_word), [[7.5, 10.5], [8.0, 8.0], [5.0, 6.0], [4.0, 4.0]]);

    let waits: Vec<_> = rows("2. Waiting for a load").into_iter().filter(|row| row["state"] != "issue").collect();
    assert_eq!(waits, [serde_json::json!({ "instruction": "addu $v0, $v0, $t0", "state": "load_use", "cycles": 2 })]);
    assert!(said.output("2. Waiting for a load").contains("[addu $v0, $v0, $t0]"));

    assert!(said.output("3. Guessing a branch").contains("mispredict"));
    let (guesses, prices) = (rows("3. Guessing a branch"), rows("4. The price of a wrong guess"));
    for (core, alternating, price) in [("mips24k", 50.0, 5.0), ("mips34k", 50.0, 6.0), ("mips74k", 0.0, 14.0)] {
        let wrong = |data: &str| figure(&guesses, &[core.into(), data.into()], "percent_wrong");
        assert_eq!([wrong("sorted"), wrong("alternating")], [0.0, alternating], "{core}");
        assert!((wrong("random") - 50.0).abs() <= 2.0, "{core}");
        assert_eq!(figure(&prices, &[core.into()], "cycles_per_wrong_guess").round(), price, "{core}");
    }

    let masks = rows("5. Doing without the branch");
    assert_eq!(["with_branch", "with_mask"].map(|it| figure(&masks, &["sorted".into()], it)), [7.5, 8.0]);

    let hashes = rows("6. Waiting for the multiplier");
    let cycles: Vec<_> = hashes.iter().map(|row| row["cycles_per_word"].as_f64().unwrap()).collect();
    assert_eq!(cycles, [5.0 + 1.0, 6.0, 7.0 + 2.0, 5.0]);
}
