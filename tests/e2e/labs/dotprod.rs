//! Lab 1. The misses follow from the sizes of the vectors and the cache.

use super::{assert_near, figure, follow};

#[test]
fn the_answers_are_right() {
    let said = follow("dotprod");
    let rows = |heading| said.results(heading).remove(0);

    let element = |start: u32| std::iter::successors(Some(start), |value| Some(value * 31 % 1009)).skip(1);
    let product = element(1).zip(element(2)).take(30_000).fold(0_u32, |sum, (a, b)| sum.wrapping_add(a * b));
    assert_eq!(said.output("1. A first profile").lines().next(), Some(product.to_string().as_str()));
    let profile = rows("1. A first profile");
    assert_eq!(profile[0]["function"], "dot");
    assert_near(figure(&profile, &["dot".into()], "cycles_per_instruction"), 3.7, 0.15);

    assert!(said.output("2. Other inputs").contains("ld.so.1"));
    // By size, then by repeats.
    let shares = rows("2. Other inputs");
    let share = |row: usize, column: &str| shares[row][column].as_f64().unwrap();
    assert!(share(0, "percent_dot") < 1.0 && share(0, "percent_rest") > 90.0, "{shares:#?}");
    assert!(share(6, "percent_fill") > share(6, "percent_dot"), "{shares:#?}");
    assert_near(share(7, "percent_dot"), 80.0, 0.1);
    assert_near(share(8, "percent_dot"), 97.0, 0.02);

    let elements = rows("3. The cost of one element");
    for (size, misses, cycles) in [(3000, 0.0, 6.0), (30_000, 2.0 / 8.0, 22.0)] {
        let each = |column| figure(&elements, &[size.into()], column);
        assert_eq!((each("instructions"), each("misses")), (6.0, misses));
        assert_near(each("cycles"), cycles, 0.1);
    }

    assert_near(figure(&rows("4. Choosing a function"), &[100.into(), "dot".into()], "speedup"), 3.7, 0.05);

    let threads = rows("5. Threads");
    let count = |size: u32, threads_used: u32, column| figure(&threads, &[size.into(), threads_used.into()], column);
    assert_near(count(3000, 4, "cycles"), count(3000, 1, "cycles"), 0.03);
    assert_near(count(30_000, 1, "cycles_dcache") / count(30_000, 1, "cycles"), 2.0 / 3.0, 0.1);
    assert_near(count(30_000, 1, "cycles") / count(30_000, 4, "cycles"), 2.3, 0.1);
    assert!(count(30_000, 4, "cycles") > count(30_000, 4, "instructions"));
}
