//! `pwb control`, on runs that wait for the test's input.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::*;

struct Server<'a> {
    bench: &'a Bench,
    child: Option<Child>,
    pid: String,
}

impl<'a> Server<'a> {
    fn start(bench: &'a Bench, isa: Isa, options: &[&str]) -> Self {
        let mut command = bench.pwb(["run", "--quiet", "--timeout=300"]);
        command.args(options).arg(bench.build(isa, "regions/server.c", &["-pthread"]));
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { bench, pid: child.id().to_string(), child: Some(child) }
    }

    fn tick(&mut self, ticks: u32) {
        let child = self.child.as_mut().unwrap();
        writeln!(child.stdin.as_ref().unwrap(), "{ticks}").unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    }

    fn control(&self, args: &[&str]) -> String {
        succeed(self.bench.pwb(["control", &self.pid]).args(args))
    }

    fn rows(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.control(&[args, &["--format=json"]].concat())).unwrap()
    }

    fn end(mut self) -> Run {
        self.bench.finish(self.child.take().unwrap().wait_with_output().unwrap())
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        self.child.iter_mut().for_each(|child| _ = (child.kill(), child.wait()));
    }
}

#[test]
fn a_waiting_run_is_zeroed_dumped_and_switched() {
    let bench = Bench::new();
    for isa in [Isa::X86_64, Isa::Mips] {
        let mut server = Server::start(&bench, isa, &["--instr-atstart=no"]);
        server.tick(1);
        assert_eq!(server.rows(&[])[0]["instrumentation"], "off");
        assert_eq!(server.rows(&["--instr=on"])[0]["instrumentation"], "on");
        server.tick(20);
        server.control(&["--zero"]);
        server.tick(300);
        assert_eq!(server.rows(&["--dump=warm"])[0]["part"], 2);
        server.tick(4000);
        let stores = server.rows(&["-e"]).into_iter().find(|row| row["event"] == "stores").unwrap();
        assert!((4000..9000).contains(&stores["count"].as_i64().unwrap()), "{stores}");
        server.control(&["-i", "off"]);
        server.tick(50_000);
        let run = server.end();
        let sql = "SELECT label, (SELECT sum(count) FROM call_sites c WHERE (c.run_id, c.part, callee) = (?1, p.part, 'tick'))
            FROM parts p WHERE run_id = ?1";
        assert_eq!(Vec::from_iter(run.counts(sql)), [("the end of the run".into(), 4000), ("warm".into(), 300)]);
    }
}

#[test]
fn a_busy_run_shows_its_stacks_and_is_stored_when_stopped() {
    let bench = Bench::new();
    for isa in [Isa::X86_64, Isa::Mips] {
        let mut server = Server::start(&bench, isa, &[]);
        server.tick(7);
        server.tick(0);
        let stacks = (0..1000).map(|_| server.control(&["-b"])).find(|text| text.matches(" in spin (").count() == 2);
        assert!(stacks.expect("both threads come to spin").contains("from main ("));
        server.control(&["--stop"]);
        let run = server.end();
        assert!(run.status == Some(143) && run.stderr.contains("stopped by pwb control"), "{}", run.stderr);
        assert_eq!(run.value::<String>("SELECT status FROM runs WHERE id = ?1"), "interrupted");
        assert_eq!(run.calls()["serve>tick"], 7);
    }
}

#[test]
fn looking_changes_no_count() {
    let bench = Bench::new();
    let totals = |looks| {
        let mut server = Server::start(&bench, Isa::Mips, &["--max-instructions=8000000", "--name=looked-at"]);
        server.tick(5);
        (0..looks).for_each(|_| _ = server.control(&["-b", "-e"]));
        server.tick(0);
        (0..looks).for_each(|_| _ = capture(&mut bench.pwb(["control", "-b", &server.pid])));
        server.end().totals()
    };
    assert_eq!(totals(5), totals(0));
}

#[test]
fn steering_needs_to_know_which_run() {
    let bench = Bench::new();
    let mut servers = [(); 2].map(|()| Server::start(&bench, Isa::X86_64, &["--name=twin"]));
    servers.iter_mut().for_each(|server| server.tick(1));
    for (args, message) in [(["--zero", "twin"], "which run is meant"), (["-s", "nobody"], "no run in progress has")] {
        let output = capture(bench.pwb(["control"]).args(args));
        assert!(output.status.code() == Some(125) && text(&output.stderr).contains(message), "{output:?}");
    }
}

#[test]
fn another_user_hears_nothing() {
    let bench = Bench::new();
    let mut server = Server::start(&bench, Isa::X86_64, &[]);
    server.tick(1);
    let sockets = std::fs::read_dir(format!("/proc/{}/fd", server.pid)).unwrap();
    let inodes: Vec<_> = sockets.map(|fd| std::fs::read_link(fd.unwrap().path()).unwrap()).collect();
    let table = text(&std::fs::read("/proc/net/unix").unwrap());
    let is_its = |line: &&str| inodes.contains(&format!("socket:[{}]", line.split_whitespace().nth(6).unwrap()).into());
    let name = table.lines().find(is_its).and_then(|line| line.split_once(" @")).unwrap().1;
    let script =
        "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect('\\0' + sys.argv[1]); print(len(s.recv(1)))";
    let listen = ["/usr/bin/python3", "-c", script, name];
    assert_eq!(succeed(Command::new("env").args(listen)), "1\n");
    // Becoming another user takes root, as installing the tests' packages does.
    let as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
    let is_root = succeed(Command::new("id").arg("-u")) == "0\n";
    assert_eq!(
        succeed(Command::new(if is_root { "env" } else { "sudo" }).args(as_nobody).args(listen).current_dir("/")),
        "0\n"
    );
}
