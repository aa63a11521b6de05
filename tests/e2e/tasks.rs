//! Threads, signals and child processes.

mod languages;
mod processes;
mod signals;
mod threads;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// What the self-checking guests are built with.
const FLAGS: &[&str] = &["-frounding-math", "-lm"];

/// Linux itself, or qemu-user. qemu-i386 7.2 loses thread-local storage in handlers, so it cannot judge.
fn oracle(isa: Isa) -> Option<Command> {
    let mut command = match isa {
        Isa::X86_64 => return Some(Command::new("env")),
        Isa::I386 => return None,
        _ => qemu(isa),
    };
    command.env("UNDER_QEMU", "1").env("QEMU_CPU", "74Kf");
    Some(command)
}

/// The checks of a guest of `tests/guests/tasks` must hold under the oracle, and then in pwb with each set of options.
fn check(isa: Isa, name: &str, flags: &[&str], option_sets: &[&[&str]]) {
    let bench = Bench::new();
    let program = bench.build(isa, &format!("tasks/{name}.c"), &[FLAGS, flags].concat());
    let run = |command: &mut Command| {
        let folder = tempfile::tempdir_in(bench.path("")).unwrap();
        let output = capture(command.arg(&program).current_dir(&folder));
        (text(&output.stdout), text(&output.stderr))
    };
    let passed = ("ok\n".to_owned(), String::new());
    // Linux may wake a thread for no reason, or leave it waiting on a busy host. pwb may not, and gets one try.
    let tries = std::iter::from_fn(|| Some(run(&mut oracle(isa)?))).take(3);
    let failures: Vec<_> = tries.take_while(|output| *output != passed).collect();
    assert!(failures.len() < 3, "{name} on {isa:?} under the oracle: {failures:#?}");
    for options in option_sets {
        let mut command = bench.pwb([&["run", "--quiet", "--timeout=60"], *options].concat());
        assert_eq!(run(&mut command), passed, "{command:?}");
    }
}

/// Also with turns so short that every wait and wake is interrupted somewhere, by a switch or by a pause.
fn check_everywhere(name: &str) {
    Isa::ALL
        .into_iter()
        .for_each(|isa| check(isa, name, &[], &[&[], &["--turn=97", "--cpus=1"], &["--turn=997", "--seed=1"]]));
}

fn ways(bench: &Bench, isa: Isa) -> PathBuf {
    bench.build(isa, "tasks/ways.c", &[])
}
