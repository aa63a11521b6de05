//! Debian's own programs give the same output and status as under qemu-user, or as when they run natively.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

const LUA: &str = r#"
local words = {}
for word in io.open("text"):read("a"):gmatch("%a+") do words[#words + 1] = word:lower() end
table.sort(words)
local counter = coroutine.wrap(function() for i = 1, math.huge do coroutine.yield(i * i) end end)
print(#words, words[1], words[#words], counter(), counter(), pcall(error, "caught"))
print(("%.12f %g %d"):format(math.sin(1) ^ 0.5, 1e300 * 10, 1 << 62), os.date("!%F", 86400 * 365))
print(io.open("missing"))
os.exit(7)
"#;

const PIPELINES: &str = r#"
$0 tr -cs a-z '\n' <text | $0 sort | $0 uniq -c | $0 sort -rn | $0 head -n 3
$0 yes | $0 head -c 200000 | $0 md5sum
$0 mkfifo fifo; echo through a fifo >fifo & $0 cat fifo; wait; $0 rm fifo
echo "$(echo nested | $0 rev)"
$0 false | (exit 5)
"#;

const SQL: &str = "
PRAGMA journal_mode = WAL; DROP TABLE IF EXISTS t; CREATE TABLE t (n INTEGER PRIMARY KEY, word TEXT);
WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT 500) INSERT INTO t SELECT n, hex(n * n) FROM c;
CREATE INDEX words ON t (word); SELECT count(*), max(word), round(avg(n), 2) FROM t; PRAGMA integrity_check;
";

const PYTHON: &str = "
import _thread, os, select, sys
reader, writer = os.pipe()
_thread.start_new_thread(os.write, (writer, b'from a thread'))
print(select.select([reader], [], [])[0] == [reader], os.read(reader, 99))
print(7 ** 99, sorted(set(open('text').read().split()))[-3:], 2 ** 0.5)
sys.exit(3)
";

const PERL: &str = r#"
my %count; open my $text, '<', 'text' or die; while (<$text>) { $count{lc $_}++ for /\w{9,}/g }
my $child = open(my $from, '-|') // die;
if (!$child) { print join(' ', (sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count)[0 .. 4]); exit 4 }
print <$from>, "\n"; close $from; printf "%d %.6f\n", $? >> 8, atan2(1, 1);
$SIG{USR1} = sub { die "signalled\n" }; eval { kill USR1 => $$; sleep 5 }; print $@;
"#;

/// The package, the program, its arguments and the status that it must end with. `SELF` stands for the program.
type Case = (&'static str, &'static str, &'static [&'static str], i32);

/// These run on i386 too.
const CASES_FOR_ALL: &[Case] = &[
    ("busybox", "busybox", &["sh", "-c", PIPELINES, "SELF"], 5),
    ("gzip", "gzip", &["-9", "--stdout", "text"], 0),
    ("gzip", "gzip", &["--test", "text"], 1),
    ("lua5.4", "lua5.4", &["-e", LUA], 7),
    ("sqlite3", "sqlite3", &["data.db", SQL], 0),
    ("xz-utils", "xz", &["-0", "--threads=3", "--block-size=4096", "--stdout", "text"], 0),
];

const CASES: &[Case] = &[
    ("bc", "bc", &["-lq", "sums"], 0),
    ("bzip2", "bzip2", &["--stdout", "text"], 0),
    ("coreutils", "ls", &["-RaF", "tree", "missing"], 2),
    ("coreutils", "sha256sum", &["text", "sums"], 0),
    ("coreutils", "sort", &["-u", "-k2", "text"], 0),
    ("dash", "dash", &["-c", "trap 'echo bye' EXIT; (echo a; echo b) | while read x; do echo $x$x; done; exit 9"], 9),
    ("diffutils", "diff", &["sums", "text"], 1),
    ("grep", "grep", &["-rnE", "(copy|modif)[a-z]+ (of|the)", "text", "tree"], 0),
    ("jq", "jq", &["-nc", "[range(9)] | map({(tostring): sqrt}) | add"], 0),
    ("mawk", "mawk", &["{ n += NF } END { print n, n / NR }", "text"], 0),
    ("perl-base", "perl", &["-e", PERL], 0),
    ("python3.11-minimal", "python3.11", &["-BIS", "-c", PYTHON], 3),
    ("sed", "sed", &["-nE", r"s/(\w+) software/\U\1/p", "text"], 0),
    ("tar", "tar", &["-c", "--sort=name", "--numeric-owner", "--owner=:0", "--group=:0", "tree"], 0),
];

fn cases(isa: Isa) -> impl Iterator<Item = &'static Case> {
    CASES_FOR_ALL.iter().chain(CASES.iter().filter(move |_| isa != Isa::I386))
}

/// The folder into which Debian's packages for an instruction set have been unpacked.
pub fn sysroot(isa: Isa) -> PathBuf {
    let architecture = if isa == Isa::X86_64 { "amd64".into() } else { isa.to_string() };
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("debian").join(&architecture);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/debian-sysroot");
    let packages = cases(isa).map(|case| case.0).chain((isa == Isa::Mipsel).then_some("linux-perf"));
    succeed(Command::new(script).arg(architecture).arg(&folder).args(packages));
    folder
}

/// The program of a case, and its arguments.
fn words(sysroot: &Path, &(_, name, args, _): &Case) -> Vec<PathBuf> {
    let folders = ["usr/bin", "bin"].into_iter();
    let program = folders.map(|folder| sysroot.join(folder).join(name)).find(|path| path.exists()).unwrap();
    ["SELF"].iter().chain(args).map(|&word| if word == "SELF" { program.clone() } else { word.into() }).collect()
}

/// qemu-user cannot start another program of the guest's, so a case that does is compared with a native run.
fn oracle(isa: Isa, root: &Path, case: &Case) -> Command {
    if isa != Isa::X86_64 && !case.2.contains(&"SELF") {
        let mut command = qemu(isa);
        command.arg("-L").arg(root).args(words(root, case));
        return command;
    }
    let root = sysroot(Isa::X86_64);
    let folders = ["lib", "usr/lib"].map(|folder| root.join(folder).join("x86_64-linux-gnu"));
    let mut command = Command::new(folders[0].join("ld-linux-x86-64.so.2"));
    command.arg("--library-path").arg(std::env::join_paths(folders).unwrap()).args(words(&root, case));
    command
}

fn compare_all(isa: Isa) {
    let (bench, root) = (Bench::new(), sysroot(isa));
    bench.write("text", include_str!("../../LICENSE"));
    bench.write("sums", "scale = 60; 4 * a(1); 3 ^ 200\n");
    fs::create_dir_all(bench.path("tree/branch")).unwrap();
    bench.write("tree/branch/leaf", "copying of leaves\n");
    std::os::unix::fs::symlink("branch/leaf", bench.path("tree/link")).unwrap();
    for case @ &(_, name, _, status) in cases(isa) {
        let mut oracle = oracle(isa, &root, case);
        let expected = capture(oracle.env_clear().envs(pwb_linux::default_env()).current_dir(bench.path("")));
        assert_eq!(expected.status.code(), Some(status), "{name}: {}", text(&expected.stderr));
        let actual = capture(bench.pwb(["run", "--quiet", "--sysroot"]).arg(&root).args(words(&root, case)));
        assert_eq!(text(&actual.stderr), text(&expected.stderr), "{name}");
        assert!(actual == expected, "{name} ended with {} and printed:\n{}", actual.status, text(&actual.stdout));
    }
}

#[test]
fn mipsel_programs_do_as_under_qemu() {
    compare_all(Isa::Mipsel);
}

#[test]
fn i386_programs_do_as_under_qemu() {
    compare_all(Isa::I386);
}

#[test]
fn x86_64_programs_do_as_on_the_host() {
    compare_all(Isa::X86_64);
}

#[test]
fn perf_stat_prints_what_the_database_holds() {
    let (bench, root) = (Bench::new(), sysroot(Isa::Mipsel));
    let program = bench.build(Isa::Mipsel, "contexts.c", &["-static", "-pthread"]);
    let [root, perf, program] =
        [root.clone(), root.join("usr/bin/perf"), program].map(|path| path.display().to_string());
    // With two counters the three events take turns, and perf scales each count by its time.
    for (counters, tolerance) in [("--set=pmu.counters=4", 0.0), ("--set=pmu.counters=2", 0.05)] {
        let words = ["stat", "-x,", "-e", "cycles,instructions,r2d", &program, "spin", "1"];
        let run = bench.run(&["--sysroot", &root, counters], &perf, &words);
        assert_eq!(run.stderr.lines().count(), 3, "{}", run.stderr);
        for (line, event) in run.stderr.lines().zip(["cycles", "instructions", "cycles_load_use"]) {
            let printed: f64 = line.split(',').next().unwrap().parse().expect(line);
            // perf counts from the exec, and before it the process ran perf's own code.
            let from = format!("FROM function_events WHERE run_id = ?1 AND event = '{event}' AND object = '{program}'");
            let stored = run.value::<i64>(&format!("SELECT sum(self) {from}")) as f64;
            assert!((printed / stored - 1.0).abs() <= tolerance, "{counters} {event}: {printed} for {stored}");
        }
    }
}
