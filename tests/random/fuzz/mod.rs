//! Random input of every kind. pwb may refuse it, but must not panic, crash, hang or run out of memory.

mod code;
mod files;
mod gdb;
mod text;

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use crate::support::*;

/// Five minutes, of which one on a processor; files of 256 MiB; and the least memory with which the model still gets a
/// thread.
const LIMITS: [&str; 7] =
    ["--signal=KILL", "300", "prlimit", "--cpu=60", "--core=0", "--fsize=268435456", "--data=4294967296"];

/// Makes a guest see only the folder `root`, and keeps its changes from even that.
const CONFINED: [&str; 2] = ["--root=root", "--max-instructions=3000000"];

/// Puts a program into that folder, as `/guest`.
fn install(bench: &Bench, program: impl AsRef<[u8]>) {
    fs::create_dir_all(bench.path("root")).unwrap();
    bench.write("root/guest", program);
}

/// Runs pwb within limits, with the file `input` as its input if there is one.
fn survive(bench: &Bench, args: &[&str]) -> Run {
    let file = |name| File::create(bench.path(name)).unwrap();
    let mut command = Command::new("timeout");
    command.args(LIMITS).arg(env!("CARGO_BIN_EXE_pwb")).args(args);
    command.current_dir(bench.path("")).env("TMPDIR", bench.path("")).env_remove("PWB_DB");
    command.stdin(File::open(bench.path("input")).map_or(Stdio::null(), Stdio::from));
    let status = command.stdout(file("stdout")).stderr(file("stderr")).status().unwrap();
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| fs::read(bench.path(name)).unwrap());
    let is_fine = |line: &&str| !line.contains("panicked at") && !line.starts_with("pwb: out of memory");
    let complaint = text(&stderr).lines().skip_while(is_fine).take(2).collect::<String>();
    assert!(status.signal().is_none() && complaint.is_empty(), "pwb {args:?}: {status} {complaint}");
    bench.finish(std::process::Output { status, stdout, stderr })
}
