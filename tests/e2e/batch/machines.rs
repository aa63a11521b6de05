//! The same sweep on one core, on two, under GNU parallel and on Slurm.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::process::{Child, Stdio};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::*;

/// A cluster of one node, which listens only at the address of the host's name: usually on the loopback interface.
struct Slurm {
    folder: TempDir,
    daemons: Vec<Child>,
}

impl Slurm {
    fn start() -> Self {
        // The path of a socket must be short.
        let mut slurm = Self { folder: TempDir::with_prefix("slurm-").unwrap(), daemons: Vec::new() };
        let folder = slurm.folder.path().display().to_string();
        let [user, host] =
            [["id", "-un"], ["hostname", "-s"]].map(|[name, flag]| succeed(Command::new(name).arg(flag)));
        let (user, host) = (user.trim(), host.trim());
        let address = (host, 0).to_socket_addrs().unwrap().find(SocketAddr::is_ipv4).unwrap();
        let (listeners, address) = ([(); 2].map(|()| TcpListener::bind(address).unwrap()), address.ip());
        let [controller_port, node_port] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let settings = format!(
            "ClusterName=test
            SlurmctldHost={host}({address})
            NodeName=node NodeHostname={host} NodeAddr={address} Port={node_port} CPUs=2
            PartitionName=usual Nodes=node Default=YES State=DOWN
            PartitionName=sweeps Nodes=node
            SlurmctldPort={controller_port}
            CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
            SlurmUser={user}
            SlurmdUser={user}
            AuthInfo=socket={folder}/socket
            StateSaveLocation={folder}
            SlurmdSpoolDir={folder}
            SlurmctldPidFile={folder}/controller.pid
            SlurmdPidFile={folder}/node.pid
            SlurmdParameters=config_overrides
            SchedulerParameters=batch_sched_delay=0,sched_interval=1
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            ProctrackType=proctrack/linuxproc
            MailProg=/bin/true\n"
        );
        fs::write(slurm.path("slurm.conf"), settings).unwrap();
        succeed(slurm.command("mungekey").args(["--create", "--keyfile"]).arg(slurm.path("key")));
        let files = ["key-file=key", "socket=socket", "pid-file=munge.pid", "seed-file=seed"];
        let files = files.map(|option| format!("--{}", option.replace('=', &format!("={folder}/"))));
        slurm.spawn("munged", &[&["--foreground".into(), "--force".into()], &files[..]].concat());
        wait_until("munged listens", || slurm.path("socket").exists());
        slurm.spawn("slurmctld", &["-D".into()]);
        slurm.spawn("slurmd", &["-D".into(), "-Nnode".into()]);
        wait_until("the node is idle", || text(&capture(&mut slurm.command("sinfo")).stdout).contains("idle"));
        slurm
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Has a command use this cluster and no other.
    fn direct(&self, mut command: Command) -> Command {
        let path = format!("{}:/usr/sbin", env::var("PATH").unwrap());
        command.env_clear().env("PATH", path).env("SLURM_CONF", self.path("slurm.conf"));
        command
    }

    fn command(&self, name: &str) -> Command {
        self.direct(Command::new(name))
    }

    fn spawn(&mut self, name: &str, args: &[String]) {
        let daemon = self.command(name).args(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        self.daemons.push(daemon.unwrap_or_else(|error| panic!("cannot start {name}: {error}")));
    }

    fn queue(&self) -> String {
        succeed(self.command("squeue").args(["--noheader", "--format=%P %l %T"]))
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        for mut daemon in self.daemons.drain(..).rev() {
            let _ = kill_process(Pid::from_child(&daemon), Signal::TERM);
            let _ = daemon.wait();
        }
    }
}

const ON_SLURM: &str = "[slurm]\npartition = 'sweeps'\ntime = '9:00'\n";

#[test]
fn two_hundred_runs_count_the_same_with_one_job_two_jobs_and_slurm() {
    let (bench, slurm) = (Bench::new(), Slurm::start());
    source(&bench, "steps.c");
    let matrix = "[matrix]
        arch = ['mips34k', 'mips74k', 'x86-64', 'x86']
        dcache.size = ['4K', '8K', '16K', '32K', '64K']
        size = [1, 10, 100, 1000, 5000]
        seed = [0, 1]";
    bench.write(
        "sweep.toml",
        format!("program = 'steps.c'\nargs = '{{size}}'\ncflags = '-static'\n{matrix}\n{ON_SLURM}"),
    );
    // Each database has its scratch folders beside it, and this one's path would upset a careless script.
    let odd = "it's $(a) `b` %j.db";
    for (db, options) in
        [("1.db", ["--jobs=1"; 1].as_slice()), ("two-jobs.db", &["--jobs=2"]), (odd, &["--on=slurm", "--tasks=4"])]
    {
        let output = capture(slurm.direct(bench.pwb(["batch", "sweep.toml", "--db", db])).args(options));
        let said = text(&output.stderr);
        assert!(output.status.success() && said.contains("sweep: 200 runs (200 new)"), "{said}");
        let right = "SELECT count(*) FROM sweep JOIN profile USING (run_id) WHERE function = 'step' AND calls = size";
        assert_eq!(query(&bench, db, right), ["200"]);
    }
    let expected = counts(&bench, "1.db");
    assert!(expected == counts(&bench, "two-jobs.db") && expected == counts(&bench, odd));
    assert_eq!(pwb(&bench, &["output", "--db", odd, "sweep/x86/8K/100/1"]).stdout, "100 steps\n");
}

#[test]
fn an_array_outlives_a_killed_batch_and_not_an_interrupted_one() {
    let (bench, slurm) = (Bench::new(), Slurm::start());
    program(&bench, "steps");
    let command = |size: u32, options: &str| {
        bench.write("sweep.toml", format!("program = 'steps'\nargs = {size}\nmatrix.seed = [1, 2]\n{options}"));
        slurm.direct(bench.pwb(["batch", "sweep.toml", "--on", "slurm", "--quiet"]))
    };
    let said = text(&capture(&mut command(1, "slurm.partition = 'absent'")).stderr);
    assert!(said.starts_with("pwb: sbatch failed: ") && said.contains("nvalid partition"), "{said}");

    let mut batch = command(1, &format!("{ON_SLURM}hold = true")).spawn().unwrap();
    wait_until("the array is queued", || slurm.queue() == "sweeps 9:00 PENDING\n");
    batch.kill().unwrap();
    batch.wait().unwrap();
    let id = succeed(slurm.command("squeue").args(["--noheader", "--format=%F"]));
    succeed(slurm.command("scontrol").args(["release", id.trim()]));
    // A second array could not be submitted with these options.
    succeed(&mut command(1, "slurm.partition = 'absent'"));
    assert_eq!(sql(&bench, "SELECT count(*) FROM runs; SELECT count(*) FROM sweep"), ["2", "2"]);

    let mut batch = command(2_000_000_000, ON_SLURM).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the array runs", || slurm.queue().contains("RUNNING"));
    kill_process(Pid::from_child(&batch), Signal::INT).unwrap();
    assert_eq!((batch.wait().unwrap().code(), slurm.queue()), (Some(130), String::new()));
}

#[test]
fn the_manuals_steps_for_gnu_parallel_give_the_same_counts() {
    let bench = Bench::new();
    source(&bench, "steps.c");
    let file =
        |sizes| bench.write("sweep.toml", format!("program = 'steps.c'\nargs = '{{size}}'\nmatrix.size = {sizes}"));
    file("[1]");
    batch(&bench, &[]);
    file("[1, 2, 3]");
    let manual = include_str!("../../../docs/batch.md");
    let steps =
        manual.split("```sh\n").filter_map(|it| it.split("```").next()).find(|it| it.contains("--task {}")).unwrap();
    let pwb = std::path::Path::new(env!("CARGO_BIN_EXE_pwb"));
    let path = format!("{}:{}", pwb.parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.current_dir(bench.path("")).env_clear().env("PATH", path).env("HOME", bench.path(""));
    succeed(shell.args(["-ec", steps]));
    assert_eq!(sql(&bench, "SELECT run_id, size FROM sweep"), ["1|1", "2|2", "3|3"]);
    batch(&bench, &["--db", "direct.db"]);
    assert!(counts(&bench, "pwb.db") == counts(&bench, "direct.db"));
}

#[test]
fn a_task_that_is_started_again_repeats_nothing() {
    let bench = Bench::new();
    program(&bench, "steps");
    bench.write("sweep.toml", "program = 'steps'\nmatrix.seed = [1, 2, 3]");
    batch(&bench, &["--plan", "tasks", "--tasks", "2"]);
    assert!(pwb(&bench, &["batch", "sweep.toml", "--plan", "tasks"]).stderr.contains("it is not empty"));
    for _ in 0..2 {
        succeed(&mut bench.pwb(["batch", "--task", "tasks/1.task", "--db", "task.db"]));
        assert_eq!(query(&bench, "task.db", "SELECT run_id, seed FROM sweep"), ["1|1", "2|3"]);
    }
}
