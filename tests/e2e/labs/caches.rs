//! Lab 3. The misses are derived in the answers, and the unknown cache is that of `mystery.toml`.

use std::collections::HashSet;

use super::{assert_near, figure, follow};

#[test]
fn the_answers_are_right() {
    let said = follow("caches");
    let rows = |heading| said.results(heading).remove(0);

    let printed = said.output("1. Loop order") + &said.output("2. Conflicts");
    let checksums: Vec<_> = printed.lines().filter_map(|line| Some(line.split_once("checksum")?.1)).collect();
    assert_eq!((checksums.len(), checksums.iter().collect::<HashSet<_>>().len()), (5, 1));

    let (orders, padded) = (rows("1. Loop order"), rows("2. Conflicts"));
    let step = |order: &str, column| figure(&orders, &[order.into()], column);
    for (order, misses) in [("ikj", 1.0 / 8.0), ("ijk", 1.0), ("jki", 2.0)] {
        assert_near(step(order, "misses_per_step"), misses, 0.05);
    }
    assert!(step("ijk", "instructions_per_step") < step("ikj", "instructions_per_step"));
    assert_near(step("ijk", "cycles_per_step") / step("ikj", "cycles_per_step"), 3.0, 0.2);
    for order in ["ijk", "jki"] {
        assert_near(figure(&padded, &[order.into()], "misses_per_step"), 1.0 / 8.0, 0.05);
    }

    let tiles = rows("3. Blocking");
    let tiled = |tile: u32, column| figure(&tiles, &[tile.into()], column);
    for column in ["misses_per_step", "cycles_per_step"] {
        assert!([8, 16, 64, 128].into_iter().all(|other| tiled(32, column) < tiled(other, column)), "{tiles:#?}");
    }
    assert_near(tiled(128, "misses_per_step"), 1.0 / 8.0, 0.05);
    assert_near(step("jki", "cycles_per_step") / tiled(32, "cycles_per_step"), 6.0, 0.1);

    // The values of a variable at which no load misses, and at which all do.
    let costs = |heading, variable: &str, wanted: fn(f64) -> bool| -> Vec<u64> {
        let rows = rows(heading).into_iter().filter(|row| wanted(row["cycles_per_load"].as_f64().unwrap()));
        rows.map(|row| row[variable].as_u64().unwrap()).collect()
    };
    let (hits, misses) = (|cycles| cycles < 6.0, |cycles| cycles > 60.0);
    assert_eq!(costs("4. The size of an unknown cache", "kib", hits), [4, 8, 12]);
    assert_eq!(costs("5. Its lines", "stride", misses), [64, 128]);
    assert_eq!(costs("6. Its ways", "words", hits), [1, 2, 3]);
    assert_eq!(costs("6. Its ways", "words", misses), [4, 5, 6]);
}
