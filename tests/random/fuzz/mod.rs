//! Random input of every kind. pwb may refuse it, but must not panic, crash, hang or run out of memory.

mod code;
mod files;
mod gdb;
mod text;

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use crate::support::*;

const MOST_SECONDS: &str = "60";
const MOST_FILE_BYTES: &str = "268435456";
const MOST_RESIDENT_PAGES: u64 = (3 << 30) / 4096;

/// Makes a guest see only the folder `root`, and keeps its changes from even that.
const CONFINED: [&str; 2] = ["--root=root", "--max-instructions=3000000"];

/// Puts a program into that folder, as `/guest`.
fn install(bench: &Bench, program: impl AsRef<[u8]>) -> PathBuf {
    fs::create_dir_all(bench.path("root")).unwrap();
    bench.write("root/guest", program)
}

/// Runs pwb within limits, with the file `input` as its input if there is one.
fn survive(bench: &Bench, args: &[&str]) -> Run {
    let file = |name| File::create(bench.path(name)).unwrap();
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", MOST_SECONDS, "prlimit", "--core=0", &format!("--fsize={MOST_FILE_BYTES}")]);
    command.args(["env", "--ignore-signal=XFSZ", env!("CARGO_BIN_EXE_pwb")]).args(args);
    command.current_dir(bench.path("")).env("TMPDIR", bench.path("")).env_remove("PWB_DB");
    command.stdin(File::open(bench.path("input")).map_or(Stdio::null(), Stdio::from));
    let mut child = command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
    let status = loop {
        if let Some(status) = child.try_wait().unwrap() {
            break status;
        }
        // pwb reserves the guest's memory in advance, so no resource limit can bound what it uses.
        if let Some(pid) = greedy_child(child.id()) {
            capture(Command::new("kill").args(["-KILL", &pid]));
            child.wait().unwrap();
            panic!("pwb {args:?} took too much memory");
        }
        thread::sleep(Duration::from_millis(3));
    };
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| fs::read(bench.path(name)).unwrap());
    let complaint = text(&stderr).lines().skip_while(|line| !line.contains("panicked at")).take(2).collect::<String>();
    assert!(status.signal().is_none() && complaint.is_empty(), "pwb {args:?}: {status} {complaint}");
    bench.finish(std::process::Output { status, stdout, stderr })
}

fn greedy_child(parent: u32) -> Option<String> {
    let pid = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).ok()?.trim().to_owned();
    let resident: u64 = fs::read_to_string(format!("/proc/{pid}/statm")).ok()?.split(' ').nth(1)?.parse().ok()?;
    (resident > MOST_RESIDENT_PAGES).then_some(pid)
}
