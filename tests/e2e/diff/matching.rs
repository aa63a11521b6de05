//! Which functions are taken for the same.

use super::*;

/// The name, and the instructions in each run, of each function but `main`.
fn pairs(bench: &Bench) -> Vec<String> {
    let rows = functions(bench).into_iter().filter(|row| row["function"] != "main");
    let mut pairs: Vec<_> =
        rows.map(|row| format!("{} {} {}", row["function"].as_str().unwrap(), row["base"], row["new"])).collect();
    pairs.sort();
    pairs
}

#[test]
fn namesakes_are_matched_from_one_checkout_to_another() {
    let base = ["f@/old/a/util.c 1", "f@/old/b/util.c 2", "f@/old/main.c 3", "f@lib 4", "f@/old/gone.c 5"];
    let new = ["f@lib 40", "f@/new/main.c 30", "f@/new/b/util.c 20", "f@/new/a/util.c 10"];
    let bench = bench_with(&base, &new);
    assert_eq!(pairs(&bench), ["f 1 10", "f 2 20", "f 3 30", "f 4 40", "f 5 null"]);
    let (_, said) = diff(&bench, &["base", "new"]);
    for label in ["f [a/util.c]\n", "f [b/util.c]\n", "f [main.c]\n", "f [libc.so.6]\n", "f [gone.c]\n"] {
        assert!(said.contains(label), "{label}{said}");
    }
}

#[test]
fn a_program_and_a_library_may_change_their_paths_and_versions() {
    let mut new = profile(&["malloc@lib 20", "malloc@? 10"]);
    new.code.objects[0].path = "/tmp/demo-v2".into();
    new.code.objects[1].path = "/opt/libc-2.99.so".into();
    let bench = bench_of([(new_run("base"), profile(&["malloc@? 1", "malloc@lib 2"])), (new_run("new"), new)]);
    assert_eq!(pairs(&bench), ["malloc 1 10", "malloc 2 20"]);
}

#[test]
fn an_address_is_a_name_only_in_the_same_file() {
    let base = || (new_run("base"), profile(&["demo+0x10@? 1", "demo+0x20@? 2"]));
    let mut new = profile(&["copy+0x10@? 10", "copy+0x20@? 20"]);
    new.code.objects[0].path = "/bin/copy".into();
    assert_eq!(pairs(&bench_of([base(), (new_run("new"), new.clone())])), ["copy+0x10 1 10", "copy+0x20 2 20"]);
    new.code.objects[0].hash = Some("another".into());
    let bench = bench_of([base(), (new_run("new"), new)]);
    assert_eq!(pairs(&bench), ["(unnamed) 3 30"]);
    fails(&bench, "demo+0x10:Ir=10000%", "UNCHECKED");

    let mut other = profile(&["libc.so.6+0x10@lib 4"]);
    other.code.objects.iter_mut().for_each(|object| object.hash = None);
    assert_eq!(pairs(&bench_of([base(), (new_run("new"), other)])), ["(unnamed) 3 null", "(unnamed) null 4"]);
}

#[test]
fn calls_between_clones_are_not_calls_of_the_function() {
    let bench = bench_with(&["f 1 > f 1"], &["f 1 > f.part.0 2 > g 4 > f.part.0 8"]);
    let row = functions(&bench).into_iter().find(|row| row["function"] == "f").unwrap();
    assert_eq!(["new", "inclusive_new", "base_calls", "new_calls"].map(|column| row[column].clone()), [11, 15, 2, 2]);
}
