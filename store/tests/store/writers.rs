//! Writers that compete, are killed or run out of room. Each is a process: this test program, started again.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::{env, fs, thread};

use pwb_store::Database;

use crate::sample::{demo, new_run, store};
use crate::size::large;
use crate::{scratch, sqlite3};

const WRITER_DB: &str = "PWB_TEST_WRITER_DB";

/// In a writer, does its work and returns true.
fn is_writer(work: impl FnOnce(&Path)) -> bool {
    env::var_os(WRITER_DB).map(|path| work(path.as_ref())).is_some()
}

/// Starts the current test again as a writer, after some shell commands.
fn start_writer(path: &Path, preparation: &str) -> Child {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{preparation}\nexec \"$0\" --exact \"$1\"")]);
    command.arg(env::current_exe().unwrap()).arg(thread::current().name().unwrap());
    command.env(WRITER_DB, path).stdout(Stdio::null()).spawn().unwrap()
}

#[test]
fn eight_processes_create_and_fill_one_database() {
    if is_writer(|path| (0..5).for_each(|_| _ = store(path, &new_run("demo"), &demo()))) {
        return;
    }
    for _ in 0..5 {
        let (_folder, path) = scratch();
        let writers: Vec<Child> = (0..8).map(|_| start_writer(&path, "")).collect();
        writers.into_iter().for_each(|mut writer| assert!(writer.wait().unwrap().success()));
        let sql = "PRAGMA integrity_check; SELECT count(DISTINCT run_id), sum(instructions) FROM profile";
        assert_eq!(sqlite3(&path, sql), ["ok", "40|4000"]);
    }
}

#[test]
fn a_long_wait_is_announced_and_the_run_is_then_stored() {
    static HOLDER: Mutex<Option<rusqlite::Connection>> = Mutex::new(None);
    let (_folder, path) = scratch();
    store(&path, &new_run("first"), &demo());
    let holder = rusqlite::Connection::open(&path).unwrap();
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    *HOLDER.lock().unwrap() = Some(holder);
    // Nothing but the notice releases the lock.
    pwb_store::announce_waits(|| *HOLDER.lock().unwrap() = None);
    store(&path, &new_run("second"), &demo());
    assert_eq!(sqlite3(&path, "SELECT name FROM runs ORDER BY id"), ["first", "second"]);
}

/// Stores a small run, lets `fail` go wrong in storing a large one, and checks that a reader finds nothing changed.
fn assert_leaves_no_trace(fail: impl FnOnce(&Path)) {
    let (_folder, path) = scratch();
    store(&path, &new_run("demo"), &demo());
    let before = fs::read(&path).unwrap();
    fail(&path);
    assert_eq!(Database::open(&path).unwrap().runs().unwrap().len(), 1);
    assert!(fs::read(&path).unwrap() == before, "the file changed");
}

#[test]
fn a_killed_writer_leaves_no_partial_run() {
    if is_writer(|path| _ = store(path, &new_run("large"), &large())) {
        return;
    }
    assert_leaves_no_trace(|path| {
        // Past this size the kernel kills the writer with SIGXFSZ, in the middle of its transaction.
        assert_eq!(start_writer(path, "ulimit -c 0; ulimit -f 4000").wait().unwrap().code(), None);
        assert!(path.with_extension("db-journal").exists());
    });
}

#[test]
fn a_writer_without_room_fails_and_loses_nothing() {
    if is_writer(|path| assert!(Database::create_or_open(path).unwrap().insert(&new_run("large"), &large()).is_err())) {
        return;
    }
    assert_leaves_no_trace(|path| {
        assert!(start_writer(path, "trap '' XFSZ; ulimit -f 4000").wait().unwrap().success())
    });
}
