//! Lab 7. The figures depend on the compiler and the C library, so they are held only loosely.

use super::{assert_near, figure, follow};

#[test]
fn the_answers_are_right() {
    let said = follow("tracing");
    let rows = |heading| said.results(heading).remove(0);

    let marker = rows("1. A first profile");
    let whole: f64 = marker.iter().map(|row| row["cycles_per_event"].as_f64().unwrap()).sum();
    assert!(figure(&marker, &["serialise".into()], "cycles_per_event") > 0.6 * whole);
    assert_near(figure(&marker, &["memcpy".into()], "cycles_per_event"), whole / 6.0, 0.2);

    let (means, worst, budget) = (rows("2. The cost of one event"), rows("3. The worst event"), rows("4. A budget"));
    let styles = [
        ("disabled marker", 4.0),
        ("custom probe", 60.0),
        ("typed tracepoint", 270.0),
        ("format-string marker", 530.0),
    ];
    for (rank, (style, cycles)) in styles.into_iter().enumerate() {
        let of = |rows, column| figure(rows, &[style.into()], column);
        assert_near(of(&means, "cycles"), cycles, 0.25);
        assert_eq!(of(&worst, "number"), 1.0, "{style}");
        assert_eq!(of(&worst, "instructions") > of(&means, "instructions"), style == "format-string marker");
        let fits = |column| figure(&budget, &["mips34k".into(), style.into()], column) >= 50.0;
        assert_eq!([fits("thousands_a_second"), fits("unoptimised")], [rank <= 1, rank == 0], "{style}");
    }
    assert!(worst[3]["cycles"].as_f64().unwrap() > 10.0 * means[3]["cycles"].as_f64().unwrap());

    // A custom probe for each event, and four fields for each event of two styles.
    let runs = rows("5. Tracing for nothing");
    let added = |column| figure(&runs, &["probed".into()], column) - figure(&runs, &["first".into()], column);
    assert_eq!([added("hits"), added("cycles")], [10_000.0 * (1.0 + 4.0 * 2.0), 0.0]);
}
