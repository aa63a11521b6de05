//! `pwb run --gdb`, driven by the real GDB with the command that pwb prints.

mod connecting;
mod ending;
mod steering;

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const ISAS: [Isa; 4] = [Isa::Mips, Isa::Mipsel, Isa::X86_64, Isa::I386];

/// A run that waits for GDB.
struct Waiting<'a> {
    bench: &'a Bench,
    child: Option<Child>,
    /// The command that pwb has printed.
    invitation: Vec<String>,
}

/// Reads a byte at a time, so that the rest stays in the pipe.
fn await_line(stream: impl Read, start: &str) -> String {
    let mut lines = BufReader::with_capacity(1, stream).lines().map(Result::unwrap);
    lines.find(|line| line.starts_with(start)).unwrap_or_else(|| panic!("no line starts with {start:?}"))
}

impl<'a> Waiting<'a> {
    fn start(bench: &'a Bench, options: &[&str], program: &Path, args: &[&str]) -> Self {
        let mut command = bench.pwb(["run", "--quiet"]);
        for (name, default) in [("--gdb", "--gdb"), ("--timeout", "--timeout=300")] {
            command.args(options.iter().all(|option| !option.starts_with(name)).then_some(default));
        }
        command.args(options).arg(program).args(args);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let invitation = shlex::split(&await_line(child.stderr.as_mut().unwrap(), "  gdb-multiarch")).unwrap();
        Self { bench, child: Some(child), invitation }
    }

    fn child(&mut self) -> &mut Child {
        self.child.as_mut().unwrap()
    }

    fn address(&self) -> String {
        self.invitation.iter().find_map(|word| word.strip_prefix("target remote ")).unwrap().into()
    }

    /// Starts GDB on commands that are separated by semicolons.
    fn gdb(&self, script: &str) -> Child {
        let mut command = Command::new(&self.invitation[0]);
        command.args(["-nx", "-batch"]).args(&self.invitation[1..]).env_remove("DEBUGINFOD_URLS");
        command.args(script.split(';').flat_map(|line| ["-ex", line.trim()]));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn debug(self, script: &str) -> (Transcript, Run) {
        (Transcript::of(self.gdb(script)), self.end())
    }

    fn end(mut self) -> Run {
        self.bench.finish(self.child.take().unwrap().wait_with_output().unwrap())
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.child.iter_mut().for_each(|child| _ = (child.kill(), child.wait()));
    }
}

fn send(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// What GDB has printed: its output, and then its errors.
struct Transcript(String);

impl Transcript {
    fn of(gdb: Child) -> Self {
        let output = gdb.wait_with_output().unwrap();
        Self(text(&output.stdout) + &text(&output.stderr))
    }

    /// Demands these pieces, which are separated by bars, in this order.
    #[track_caller]
    fn shows(&self, pieces: &str) {
        let mut rest = &self.0[..];
        for piece in pieces.split('|') {
            let Some((_, after)) = rest.split_once(piece) else { panic!("{piece:?} is missing from:\n{}", self.0) };
            rest = after;
        }
    }
}

/// Debugs a program, and demands that it counts and ends as it does without GDB.
#[track_caller]
fn observe(bench: &Bench, options: &[&str], program: &Path, args: &[&str], script: &str) -> (Transcript, Run) {
    let plain = bench.try_run(options, program, args);
    let (transcript, run) = Waiting::start(bench, options, program, args).debug(script);
    assert_eq!(
        (run.status, &run.stdout, &run.stderr),
        (plain.status, &plain.stdout, &plain.stderr),
        "{}",
        transcript.0
    );
    assert_eq!(run.totals(), plain.totals(), "{}", transcript.0);
    assert_eq!((run.own("cycles"), run.calls()), (plain.own("cycles"), plain.calls()));
    (transcript, run)
}

fn sample(bench: &Bench, isa: Isa) -> std::path::PathBuf {
    bench.build(isa, "gdb/sample.c", &["-O0", "-fPIE", "-pie"])
}
