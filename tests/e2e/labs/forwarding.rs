//! Lab 6. Its figures depend a little on the compiler.

use super::{assert_near, figure, follow};

#[test]
fn the_answers_are_right() {
    let said = follow("forwarding");
    let rows = |heading| said.results(heading).remove(0);

    let causes = rows("1. One TC");
    let [cycles, issue, dcache, misses] = ["cycles", "cycles_issue", "cycles_dcache", "dcache_load_misses"]
        .map(|event| figure(&causes, &[event.into()], "per_packet"));
    // Three misses of 60 cycles each.
    assert_eq!(misses, 3.0);
    [(cycles, 258.0), (issue, 77.0), (dcache, 3.0 * 60.0)].into_iter().for_each(|it| assert_near(it.0, it.1, 0.1));

    // Four TCs and a prefetch change nothing in the packets.
    let digest = said.output("1. One TC");
    assert!(digest.starts_with("10080 packets, 0 bad"), "{digest}");
    assert_eq!(said.output("4. Asking early"), digest.repeat(2));

    let states = rows("2. Four TCs, cycle by cycle");
    let state = |state: &str, column| figure(&states, &[state.into()], column);
    let waits = state("dcache", "cycles_of_all_tcs");
    let for_memory = waits + state("load_queue", "cycles_of_all_tcs");
    assert!(for_memory / state("issue", "cycles_of_the_core") > 0.9 * dcache / issue, "{states:?}");
    assert!(state("dcache", "cycles_of_the_core") < waits / 4.0 && state("held", "cycles_of_all_tcs") > 0.0);

    let scaling = rows("3. More and more TCs");
    let at = |routes: u32, tcs: u32, column: &str| {
        scaling.iter().find(|row| row["routes"] == routes && row["tcs"] == tcs).unwrap()[column].as_f64().unwrap()
    };
    assert_near(at(64, 2, "cycles"), issue, 0.05);
    assert!((0.5..0.6).contains(&(at(65536, 2, "cycles") / cycles)), "{scaling:?}");
    for tcs in [3, 4, 6, 9] {
        assert!(at(64, tcs, "cycles") > 0.95 * at(64, 2, "cycles"), "{scaling:?}");
        assert!(at(65536, tcs, "cycles") > 0.75 * at(65536, 2, "cycles"), "{scaling:?}");
        assert!(at(65536, tcs, "load_queue") > at(65536, tcs, "dcache"), "{scaling:?}");
    }

    let early = rows("4. Asking early");
    let [one, four, both] = ["early", "four", "early-four"].map(|it| figure(&early, &[it.into()], "cycles_per_packet"));
    assert_near(cycles - one, 60.0, 0.25);
    assert!(one > four && four > both && both < 1.25 * issue, "{early:?}");

    let policies = rows("5. Who goes first");
    let policy = |name: &str, column| figure(&policies, &[name.into()], column);
    for (name, voice) in [("round-robin", 490.0), ("weighted", 180.0), ("priority", 150.0)] {
        assert_near(policy(name, "cycles_per_voice_packet"), voice, 0.1);
        assert_near(policy(name, "cycles_per_packet_in_all"), policy("round-robin", "cycles_per_packet_in_all"), 0.02);
    }
    assert_near(policy("priority", "cycles_per_voice_packet"), at(64, 1, "cycles"), 0.05);
}
