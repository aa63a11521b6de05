//! Batches that are killed, interrupted, short of room or not alone.

use std::fs;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

fn seeds(bench: &Bench, count: usize, args: &str) {
    bench.write(
        "sweep.toml",
        format!("program = 'steps'\nargs = '{args}'\nmatrix.seed = {:?}", Vec::from_iter(0..count)),
    );
}

fn start(bench: &Bench, options: &[&str]) -> Child {
    bench.pwb(["batch", "sweep.toml", "--quiet"]).args(options).stderr(Stdio::null()).spawn().unwrap()
}

/// The children of all its threads.
fn workers(batch: &Child) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", batch.id())).unwrap().flatten();
    let lists: String = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    lists.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect()
}

/// One of a process's fields in `/proc`, unless it has ended.
fn status(process: Pid, field: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{}/status", process.as_raw_pid())).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(field))?;
    (!text.contains("(zombie)")).then(|| value.trim().into())
}

/// Waits for so many workers to be collecting a guest's output, with a thread for each stream.
fn busy_workers(batch: &Child, count: usize) -> Vec<Pid> {
    let is_busy = |worker: &Pid| status(*worker, "Threads:").is_some_and(|threads| threads != "1");
    wait_until("the workers are busy", || workers(batch).into_iter().filter(is_busy).count() == count);
    workers(batch)
}

/// The runs that lack some of their rows: all runs here are alike, so each must have as many as any has.
const PARTIAL_RUNS: &str = "
    SELECT count(*) FROM runs WHERE
        (SELECT count(*) FROM raw_instructions WHERE run_id = runs.id) < (SELECT count(*) FROM raw_instructions WHERE run_id = 1)
        OR (SELECT sum(instructions) FROM profile WHERE run_id = runs.id)
            IS NOT (SELECT count FROM totals WHERE run_id = runs.id AND event = 'instructions')
        OR NOT EXISTS (SELECT * FROM outputs WHERE run_id = runs.id AND content = '1 steps' || char(10))
        OR status != 'exited'";

#[test]
fn fifty_kills_at_random_moments_lose_and_double_nothing() {
    let bench = Bench::new();
    program(&bench, "steps");
    // Kills are spread over the time that a batch needs to start and store its first runs, however busy the host is.
    seeds(&bench, 3, "1");
    let (start_of_trial, mut random) = (Instant::now(), blake3::Hasher::new().finalize_xof());
    batch(&bench, &["--jobs", "2"]);
    let span = start_of_trial.elapsed();
    for _ in 0..50 {
        let stored: usize = sql(&bench, "SELECT count(*) FROM runs")[0].parse().unwrap();
        seeds(&bench, stored + 6, "1");
        let (mut batch, mut byte) = (start(&bench, &["--jobs", "2"]), [0]);
        random.fill(&mut byte);
        thread::sleep(span * byte[0].into() / 255);
        batch.kill().unwrap();
        batch.wait().unwrap();
        // pwb goes first, so that undoing an unfinished write is left to it.
        assert_eq!(pwb(&bench, &["list"]).status, Some(0));
        assert_eq!(sql(&bench, "PRAGMA integrity_check"), ["ok"]);
    }
    assert_eq!(sql(&bench, PARTIAL_RUNS), ["0"]);
    let size = sql(&bench, "SELECT max(value) + 7 FROM run_params WHERE key = 'seed'").remove(0);
    seeds(&bench, size.parse().unwrap(), "1");
    batch(&bench, &[]);
    let sizes = "SELECT count(*) FROM runs; SELECT count(DISTINCT seed) FROM sweep";
    assert_eq!(sql(&bench, &format!("{sizes}; {PARTIAL_RUNS}")), [&size, &size, "0"]);
    assert!(!succeed(Command::new("ls").arg(bench.path(""))).contains("batch-"));
}

#[test]
fn workers_die_with_a_killed_batch() {
    let bench = Bench::new();
    program(&bench, "steps");
    seeds(&bench, 4, "2000000000");
    let mut batch = start(&bench, &["--jobs", "2"]);
    let workers = busy_workers(&batch, 2);
    batch.kill().unwrap();
    batch.wait().unwrap();
    wait_until("the workers are gone", || workers.iter().all(|&worker| status(worker, "Name:").is_none()));
    assert_eq!(sql(&bench, "SELECT count(*) FROM runs"), ["0"]);
}

#[test]
fn a_killed_worker_and_an_interrupted_run_are_stored_and_not_reused() {
    let bench = Bench::new();
    program(&bench, "steps");
    seeds(&bench, 3, "2000000000");
    let mut batch = start(&bench, &["--jobs", "1"]);
    let first = busy_workers(&batch, 1)[0];
    kill_process(first, Signal::KILL).unwrap();
    wait_until("the next has started", || busy_workers(&batch, 1) != [first]);
    kill_process(Pid::from_child(&batch), Signal::INT).unwrap();
    assert_eq!(batch.wait().unwrap().code(), Some(130));
    assert_eq!(sql(&bench, "SELECT seed, status FROM sweep"), ["0|failed", "1|interrupted"]);
    assert_eq!(sql(&bench, "SELECT message FROM runs WHERE id = 1"), ["the process that ran it ended with SIGKILL"]);
    let list = pwb(&bench, &["batch", "sweep.toml", "--dry-run", "--format", "json"]).stdout;
    let list: Vec<serde_json::Value> = serde_json::from_str(&list).unwrap();
    assert!(list.len() == 3 && list.iter().all(|row| row["reuses"].is_null()));
}

#[test]
fn a_full_disk_stops_the_batch_with_one_line_and_loses_no_run() {
    let bench = Bench::new();
    program(&bench, "steps");
    seeds(&bench, 2, "1");
    batch(&bench, &[]);
    let (before, room) = (counts(&bench, "pwb.db"), fs::metadata(bench.path("pwb.db")).unwrap().len());
    let shim = bench.build(Isa::X86_64, "batch/full_disk.c", &["-shared", "-fPIC", &format!("-DROOM={room}")]);
    seeds(&bench, 8, "1");
    let output = capture(bench.pwb(["batch", "sweep.toml"]).env("LD_PRELOAD", shim));
    let said = text(&output.stderr);
    assert!(
        output.status.code() == Some(125) && said.contains("the disk is full") && said.lines().count() == 1,
        "{said}"
    );
    assert_eq!(sql(&bench, "PRAGMA integrity_check"), ["ok"]);
    assert!(counts(&bench, "pwb.db") == before);
    assert_eq!(batch(&bench, &[]), "sweep: 8 runs (6 new, 2 reused)");
}

#[test]
fn eight_runs_and_two_batches_share_one_new_database() {
    let bench = Bench::new();
    program(&bench, "steps");
    seeds(&bench, 4, "1");
    let run = |_| bench.pwb(["run", "--quiet", "steps"]).stdout(Stdio::null()).spawn().unwrap();
    let children: Vec<_> = (0..8).map(run).chain([start(&bench, &[]), start(&bench, &[])]).collect();
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    assert_eq!(
        sql(&bench, "PRAGMA integrity_check; SELECT count(*) FROM runs; SELECT count(*) FROM sweep"),
        ["ok", "12", "4"]
    );
}
