//! Lab 2. The figures depend on the compiler, so this checks the rankings and ratios that the answers rest on.

use serde_json::Value;

use super::{assert_near, figure, follow};

/// The functions that have a figure in `column`, from the least to the most.
fn ranking<'a>(rows: &'a [Value], column: &str) -> Vec<&'a str> {
    let mut found: Vec<_> = rows.iter().filter_map(|row| row[column].as_u64().zip(row["function"].as_str())).collect();
    found.sort();
    found.into_iter().map(|(_, function)| function).collect()
}

#[test]
fn the_answers_are_right() {
    let said = follow("fibonacci");
    let rows = |heading| said.results(heading).remove(0);

    assert!(!said.output("1. A first profile").contains("wrong"));
    let ways = rows("1. A first profile");
    let cycles = |row: usize| ways[row]["cycles_per_number"].as_f64().unwrap();
    assert_eq!((ways.len(), &ways[0]["function"]), (8, &"by_recursion".into()));
    assert_near(cycles(0) / cycles(1), 10.0, 0.3);
    assert!(figure(&ways, &["by_recursion".into()], "calls") > 100.0 * 1000.0);
    for way in ["by_binet", "by_table", "by_coroutine"] {
        assert!(figure(&ways, &[way.into()], "percent_in_others") > 50.0, "{way}");
    }

    let instructions = rows("2. Instructions");
    let winners =
        ["mips_upto_15", "x86_upto_15", "mips_upto_90", "x86_upto_90"].map(|it| ranking(&instructions, it)[0]);
    assert_eq!(winners, ["by_pairs", "by_pairs", "by_doubling", "by_doubling"]);
    assert!(instructions.iter().all(|row| row["mips_upto_15"].as_u64() > row["x86_upto_15"].as_u64()));

    let accesses = rows("3. Data accesses");
    for (core, of_a_loop) in [("mips", 0.0), ("x86", 1.0)] {
        assert!(ranking(&accesses, core).ends_with(&["by_table", "by_coroutine"]), "{accesses:#?}");
        assert_eq!(["by_loop", "by_pairs"].map(|way| figure(&accesses, &[way.into()], core)), [of_a_loop; 2]);
    }
    assert!(said.output("3. Data accesses").contains("co_yield now"));

    let guesses = rows("4. Mispredicts");
    let wrong = |which: [&str; 3]| figure(&guesses, &which.map(Value::from), "mispredicts");
    for core in ["mips34k", "x86-64"] {
        assert_near(wrong(["by_loop", core, "upto"]), 1.0, 0.15);
        for way in ["by_doubling", "by_matrix"] {
            assert!(wrong([way, core, "upto"]) > 3.0, "{way} on {core}");
            assert_eq!(wrong([way, core, "always"]) < 0.2, core == "x86-64", "{way} on {core}");
        }
    }

    // The other ways are right up to 90.
    assert_eq!(said.output("5. The formula"), "binet is first wrong at n = 71\n");
    let formula = rows("5. The formula");
    let cost = |run: &str, way: &str| figure(&formula, &[run.into(), way.into()], "cycles_per_number");
    let with_fpu = cost("fibonacci/mips34k/upto/90", "by_binet");
    assert_near(cost("no-fpu", "by_binet") / with_fpu, 100.0, 0.2);
    assert!(with_fpu > cost("no-fpu", "by_doubling"));
}
