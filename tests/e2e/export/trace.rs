//! Trace-event JSON.

use serde_json::Value;

use super::*;

const MEGAHERTZ: f64 = 250.0;

fn events(bench: &Bench, options: &[&str]) -> Vec<Value> {
    let trace: Value = serde_json::from_slice(&std::fs::read(export(bench, "trace", options).0).unwrap()).unwrap();
    trace["traceEvents"].as_array().unwrap().clone()
}

/// A time in microseconds, as cycles. One is four whole nanoseconds.
fn cycles(time: &Value) -> i64 {
    (time.as_f64().unwrap() * MEGAHERTZ).round() as i64
}

/// The name of each slice's track, its own name, its first cycle and the one after its last.
fn slices(events: &[Value]) -> Vec<(String, String, i64, i64)> {
    let slices = events.iter().filter(|event| event["ph"] == "X").map(|slice| {
        let names_track =
            |it: &&Value| it["name"] == "thread_name" && (&it["pid"], &it["tid"]) == (&slice["pid"], &slice["tid"]);
        let [track, name] = [&events.iter().find(names_track).unwrap()["args"], slice].map(|it| it["name"].as_str());
        let start = cycles(&slice["ts"]);
        (track.unwrap().into(), name.unwrap().into(), start, start + cycles(&slice["dur"]))
    });
    let mut slices: Vec<_> = slices.collect();
    slices.sort();
    slices
}

#[test]
fn threads_tcs_and_counters_have_tracks_in_the_cores_time() {
    let bench = Bench::new();
    let source = "#include <pthread.h>\n#include <unistd.h>
        void *work(void *none) { for (volatile int i = 0; i < 30000; i++); return none; }
        int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); work(0); usleep(5000); return pthread_join(t, 0); }";
    let program = bench.compile(Isa::Mips, &bench.write("two.c", source), &["-pthread"]);
    let run = bench.run(&["--set", "clock.mhz=250"], program, &[]);
    let stays = "SELECT 'thread ' || tid, 'TC ' || tc, start_cycle, end_cycle FROM intervals WHERE run_id = ?1
        UNION ALL SELECT 'TC ' || tc, 'thread ' || tid, start_cycle, end_cycle FROM intervals WHERE run_id = ?1
        ORDER BY 1, 2, 3, 4";
    let stays: Vec<(String, String, i64, i64)> = run.rows(stays, |row| row.try_into());
    let all = events(&bench, &[]);
    assert_eq!(slices(&all), stays);
    assert!(stays.iter().any(|stay| stay.0 == "TC 1"), "{stays:?}");
    let end = all.iter().filter_map(|event| event["ts"].as_f64()).fold(0.0, f64::max);
    assert!((5_000.0..20_000.0).contains(&end), "the guest sleeps for 5,000 microseconds, and ends at {end}");

    for event in ["instructions", "dcache_load_misses"] {
        let points: Vec<&Value> = all.iter().filter(|it| it["ph"] == "C" && it["name"] == event).collect();
        let rate = |point: &Value| point["args"]["per µs"].as_f64().unwrap() / MEGAHERTZ;
        let area =
            points.windows(2).map(|pair| rate(pair[0]) * (cycles(&pair[1]["ts"]) - cycles(&pair[0]["ts"])) as f64);
        assert_eq!(area.sum::<f64>().round() as i64, run.total(event));
    }

    let of_second = stays.into_iter().filter(|stay| stay.0 == "thread 1001" || stay.1 == "thread 1001");
    assert_eq!(slices(&events(&bench, &["--thread", "1001"])), Vec::from_iter(of_second));
}
