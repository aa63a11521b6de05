//! `pwb diff`. Most runs are built by hand, so that each expected figure follows from the lines above it.

mod builds;
mod gate;
mod in_ci;
mod matching;
mod showing;

use std::time::Duration;

use pwb_counters::profile::{Line, Profile};
use pwb_counters::{FileId, FunctionId};
use pwb_store::NewRun;
use serde_json::Value;

use crate::sample::{Recorder, new_run, store};
use crate::support::{Bench, capture, succeed, text};

/// A profile in which `main` makes one call for each line, such as `f@a.c 10 > g 5`: `f`, from `a.c`, runs 10
/// instructions and calls `g`, which runs 5. Each takes 2 cycles. `f@lib` is in the library, and `f@?1` has no source.
fn profile(chains: &[&str]) -> Profile {
    let mut r = Recorder::new();
    let mut known: Vec<(&str, FunctionId)> = Vec::new();
    let main = r.function("main");
    r.enter(main);
    r.run(1, &[1000, 2000]);
    for chain in chains {
        for step in chain.split(" > ") {
            let (function, count) = step.rsplit_once(' ').unwrap();
            let id = known.iter().find(|it| it.0 == function).map_or_else(|| declare(&mut r, function), |it| it.1);
            known.push((function, id));
            r.enter(id);
            let count: u64 = count.parse().unwrap();
            r.run(2, &[count, 2 * count]);
        }
        chain.split(" > ").for_each(|_| r.leave());
    }
    r.end_scope(1, 100);
    r.profile
}

fn declare(r: &mut Recorder, function: &str) -> FunctionId {
    let (name, file) = function.split_once('@').unwrap_or((function, "/src/demo.c"));
    if file == "lib" {
        return r.library_function(name);
    }
    let id = r.function(name);
    let code = &mut r.profile.code;
    code.files.push(file.into());
    let line = Line { file: FileId::new(code.files.len() - 1), number: 1 };
    code.functions[id.index()].line = Some(line).filter(|_| !file.starts_with('?'));
    id
}

fn bench_of(runs: [(NewRun, Profile); 2]) -> Bench {
    let bench = Bench::new();
    for (seconds, (run, profile)) in (1..).zip(runs) {
        store(&bench.path("pwb.db"), &NewRun { wall_time: Duration::from_secs(seconds), ..run }, &profile);
    }
    bench
}

/// A bench with the runs `base` and `new`.
fn bench_with(base: &[&str], new: &[&str]) -> Bench {
    bench_of([(new_run("base"), profile(base)), (new_run("new"), profile(new))])
}

/// The exit status of `pwb diff ARGS`, and all that it printed.
fn diff(bench: &Bench, args: &[&str]) -> (i32, String) {
    let output = capture(bench.pwb(["diff"]).args(args));
    (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
}

#[track_caller]
fn passes(bench: &Bench, limit: &str) {
    let (status, said) = diff(bench, &["base", "new", "--limit", limit]);
    assert!(status == 0 && said.contains("Passed"), "{limit}: {status}\n{said}");
}

#[track_caller]
fn fails(bench: &Bench, limit: &str, reason: &str) {
    let (status, said) = diff(bench, &["base", "new", "--limit", limit]);
    assert!(status == 3 && said.contains("Failed") && said.contains(reason), "{limit}: {status}\n{said}");
}

/// The rows of the functions, by instructions.
fn functions(bench: &Bench) -> Vec<Value> {
    let json = succeed(&mut bench.pwb(["diff", "base", "new", "--sort=Ir", "--format=json"]));
    serde_json::from_str::<Vec<Value>>(&json).unwrap().into_iter().filter(|row| !row["function"].is_null()).collect()
}
