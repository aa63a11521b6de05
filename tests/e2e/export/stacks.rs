//! The formats that hold call stacks: pprof's and folded stacks.

use std::fs;
use std::path::Path;

use super::*;
use crate::sample::{Recorder, new_run, store};

fn pprof(file: &Path, options: &[&str]) -> String {
    read_with(Command::new("go").args(["tool", "pprof", "-nodefraction=0"]).args(options).arg(file))
}

/// Each function's flat and cumulative value.
fn top(file: &Path, options: &[&str]) -> [BTreeMap<String, i64>; 2] {
    let text = pprof(file, &[&["-top"], options].concat());
    let rows = text.lines().skip_while(|line| !line.ends_with("cum%")).skip(1);
    let rows: Vec<Vec<&str>> = rows.map(|row| row.split_whitespace().collect()).collect();
    [0, 3].map(|column| by_name(rows.iter().map(|words| (words[5..].join(" "), number(words[column])))))
}

#[test]
fn pprof_shows_every_event_and_the_calls() {
    let bench = Bench::new();
    for isa in [Isa::X86_64, Isa::Mips] {
        let program = recursive(&bench, isa, &[]);
        let run = bench.run(&[], &program, &[]);
        let (file, _) = export(&bench, "pprof", &[]);
        assert_eq!(top(&file, &[]), [run.own("cycles"), run.inclusive("cycles")].map(by_name), "{isa}");
        let [calls, _] = top(&file, &["-sample_index=calls"]);
        assert_eq!(calls, by_name(run.counts("SELECT function, sum(calls) FROM profile WHERE run_id = ?1 GROUP BY 1")));
        assert_eq!([calls["fib"], calls["descend"], calls["work"]], [177, 5, 2]);

        let raw = pprof(&file, &["-raw"]);
        let mut lines = raw.lines().skip_while(|&line| line != "Samples:").skip(1);
        let events = lines.next().unwrap().split_whitespace().map(|it| it.split('/').next().unwrap().to_owned());
        let samples = lines.take_while(|&line| line != "Locations").filter(|line| !line.contains('['));
        let samples: Vec<Vec<&str>> =
            samples.map(|it| it.split(':').next().unwrap().split_whitespace().collect()).collect();
        let totals =
            events.enumerate().map(|(column, event)| (event, samples.iter().map(|it| number(it[column])).sum()));
        assert_eq!(BTreeMap::from_iter(totals.filter(|(event, _)| event != "calls")), run.totals(), "{isa}");
        let mappings: Vec<&str> = raw.lines().skip_while(|&line| line != "Mappings").skip(1).collect();
        assert!(mappings[0].contains(program.to_str().unwrap()), "{mappings:?}");
        assert!(mappings.iter().any(|mapping| mapping.contains("libc.so.6")), "{mappings:?}");
    }
}

#[test]
fn pprof_can_pick_a_part_or_thread_by_its_label() {
    let bench = Bench::new();
    let run = bench.run(&[], three_parts(&bench), &[]);
    let (file, _) = export(&bench, "pprof", &["--event", "Ir"]);
    assert_eq!(top(&file, &["-tagfocus=part=^2$"])[0], own_where(&run, "part = 2"));
    assert_eq!(top(&file, &["-tagfocus=thread=^1001$"])[0], own_where(&run, "tid = 1001"));
}

#[test]
fn folded_stacks_are_the_calling_contexts() {
    let bench = Bench::new();
    let run = bench.run(&[], bench.build(Isa::Mips, "calls.c", &[]), &["pointers"]);
    let text = fs::read_to_string(export(&bench, "folded", &["--event", "Ir"]).0).unwrap();
    let lines: Vec<(&str, &str)> = text.lines().map(|line| line.rsplit_once(' ').unwrap()).collect();
    let innermost = lines.iter().map(|(stack, count)| (stack.rsplit(';').next().unwrap().into(), number(count)));
    assert_eq!(by_name(innermost), by_name(run.own("instructions")));
    // A call graph would also have a > helper > y.
    let beneath_main = lines.iter().filter_map(|(stack, _)| Some(stack.split_once(";main;")?.1));
    let through_helper: Vec<&str> = beneath_main.filter(|stack| stack.contains("helper;")).collect();
    assert_eq!(through_helper, ["a;helper;x", "b;helper;y"]);
}

#[test]
fn awkward_names_stay_one_name_in_every_format() {
    let (bench, mut recorder) = (Bench::new(), Recorder::new());
    let names = ["<[u8; 4] as T>::f", "two\nlines", "(7) seven", "version 2", "twin"];
    let mut functions = Vec::from(names.map(|name| recorder.function(name)));
    functions.push(recorder.library_function("twin"));
    for (function, cycles) in functions.into_iter().zip(1..) {
        recorder.enter(function);
        recorder.run(2, &[1, cycles]);
    }
    recorder.end_scope(1, 100);
    store(&bench.path("pwb.db"), &new_run("demo"), &recorder.profile);

    let folded = fs::read_to_string(export(&bench, "folded", &[]).0).unwrap();
    let deepest = r"<[u8: 4] as T>::f;two\nlines;(7) seven;version_2;twin;twin [libc.so.6] 6";
    assert_eq!((folded.lines().count(), folded.lines().last()), (6, Some(deepest)));

    let by_pprof = pprof(&export(&bench, "pprof", &[]).0, &["-top"]);
    let (file, _) = export(&bench, "callgrind", &["--compress-strings=no"]);
    let by_callgrind = read_with(Command::new("callgrind_annotate").args(["--auto=no", "--threshold=100"]).arg(file));
    for name in ["<[u8; 4] as T>::f", r"two\nlines", "(7) seven"] {
        assert!(by_pprof.contains(&format!("  {name}\n")), "{by_pprof}");
        assert!(by_callgrind.contains(&format!("/src/demo.c:{name} [/bin/demo]")), "{by_callgrind}");
    }
}
