//! Builds guests, runs pwb on them, and reads the results back.
#![allow(dead_code, reason = "each topic uses a part")]

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, str};

pub use pwb_counters::Isa;
use rusqlite::Connection;
use rusqlite::types::FromSql;
use tempfile::TempDir;

pub const MIPS: [Isa; 2] = [Isa::Mips, Isa::Mipsel];
pub const X86: [Isa; 2] = [Isa::X86_64, Isa::I386];

/// Flags for a program with no C library.
pub const FREESTANDING: &[&str] = &["-nostdlib", "-static", "-fno-pic", "-fno-stack-protector", "-ffreestanding"];

/// The path of a file beneath `tests/guests`.
pub fn guest(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guests").join(name)
}

/// Runs a command to its end with no input. A missing tool fails the test.
pub fn capture(command: &mut Command) -> Output {
    command.stdin(Stdio::null()).output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"))
}

/// Runs a command that must succeed, and gives its output.
pub fn succeed(command: &mut Command) -> String {
    let output = capture(command);
    assert!(output.status.success(), "{command:?} failed:\n{}", text(&output.stderr));
    text(&output.stdout)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Where `nm` has a symbol.
pub fn symbol_address(program: &Path, name: &str) -> u64 {
    let symbols = succeed(Command::new("nm").arg(program));
    let line = symbols.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap();
    u64::from_str_radix(line.split(' ').next().unwrap(), 16).unwrap()
}

/// qemu-user for an instruction set, with Debian's cross sysroot.
pub fn qemu(isa: Isa) -> Command {
    let mut command = Command::new(format!("qemu-{}", isa.to_string().replace('-', "_")));
    command.arg("-L").arg(pwb_linux::default_sysroot(isa));
    command
}

/// A scratch folder in which guests are built and run.
pub struct Bench {
    folder: TempDir,
    builds: AtomicUsize,
}

impl Bench {
    pub fn new() -> Self {
        Self { folder: TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), builds: AtomicUsize::new(0) }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// Compiles C, C++ or assembly with `-O2 -g` and then `flags`.
    pub fn compile(&self, isa: Isa, source: &Path, flags: &[&str]) -> PathBuf {
        let compiler = if source.extension() == Some("cpp".as_ref()) { "g++" } else { "gcc" };
        let stem = source.file_stem().unwrap().to_string_lossy();
        let program = self.path(format!("{stem}-{isa}-{:02}", self.builds.fetch_add(1, Ordering::Relaxed)));
        let mut command = Command::new(format!("{}-{compiler}", isa.triplet()));
        command.args(["-O2", "-g", "-I", concat!(env!("CARGO_MANIFEST_DIR"), "/workloads")]);
        if isa.is_mips() && flags.contains(&"-nostdlib") {
            // The last stops the assembler from putting a `sync` before each `ll`.
            command.args(["-mno-abicalls", "-Wl,-e_start", "-Wa,-mno-fix-loongson3-llsc"]);
        }
        succeed(command.arg(source).arg("-o").arg(&program).args(flags));
        program
    }

    /// Compiles a file of `tests/guests`.
    pub fn build(&self, isa: Isa, name: &str, flags: &[&str]) -> PathBuf {
        self.compile(isa, &guest(name), flags)
    }

    /// Makes a program of assembly that starts at `_start`, and exits with status 0 when it reaches its end.
    /// MIPS delay slots are not filled in, and x86 is in Intel syntax.
    pub fn assemble(&self, isa: Isa, body: &str, flags: &[&str]) -> PathBuf {
        let (syntax, exit) = match isa {
            Isa::Mips | Isa::Mipsel => (".set noreorder", "li $a0, 0; li $v0, 4001; syscall"),
            Isa::I386 => (".intel_syntax noprefix", "mov ebx, 0; mov eax, 1; int 0x80"),
            Isa::X86_64 => (".intel_syntax noprefix", "mov edi, 0; mov eax, 60; syscall"),
        };
        let source = format!("{syntax}\n.globl _start\n.text\n_start:\n{body}\n.text\nfinish: {exit}\n");
        self.compile(isa, &self.write("guest.S", source), &[FREESTANDING, flags].concat())
    }

    /// pwb, with this folder as its working folder.
    pub fn pwb(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pwb"));
        command.current_dir(self.folder.path()).env_remove("PWB_DB").args(args);
        command
    }

    /// `pwb run --quiet OPTIONS PROGRAM ARGS`, however it ends.
    pub fn try_run(&self, options: &[&str], program: impl AsRef<OsStr>, args: &[&str]) -> Run {
        self.finish(capture(self.pwb(["run", "--quiet"]).args(options).arg(program).args(args)))
    }

    /// The same for a guest that must exit with status 0.
    pub fn run(&self, options: &[&str], program: impl AsRef<OsStr>, args: &[&str]) -> Run {
        let run = self.try_run(options, &program, args);
        assert_eq!(run.status, Some(0), "{:?} {args:?}:\n{}{}", program.as_ref(), run.stdout, run.stderr);
        run
    }

    /// Pairs the output of a `pwb run` with the newest run in the database.
    pub fn finish(&self, output: Output) -> Run {
        let db = self.path("pwb.db");
        let newest = |db: Connection| db.query_row("SELECT max(id) FROM runs", [], |row| row.get(0)).ok();
        let id = db.exists().then(|| Connection::open(&db).ok().and_then(newest)).flatten();
        Run { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr), db, id }
    }
}

/// What one `pwb run` printed and stored.
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    db: PathBuf,
    id: Option<i64>,
}

impl Run {
    /// Maps the rows of a query in which `?1` is the run's id.
    pub fn rows<T>(&self, sql: &str, map: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>) -> Vec<T> {
        let db = Connection::open(&self.db).unwrap();
        let mut statement = db.prepare(sql).unwrap();
        statement.query_map([self.id.expect("a run was stored")], map).unwrap().collect::<Result<_, _>>().unwrap()
    }

    /// The one value that such a query gives.
    pub fn value<T: FromSql>(&self, sql: &str) -> T {
        let mut rows = self.rows(sql, |row| row.get(0));
        assert_eq!(rows.len(), 1, "{sql}");
        rows.remove(0)
    }

    /// A query for text and a count.
    pub fn counts(&self, sql: &str) -> BTreeMap<String, i64> {
        self.rows(sql, |row| Ok((row.get(0)?, row.get(1)?))).into_iter().collect()
    }

    pub fn totals(&self) -> BTreeMap<String, i64> {
        self.counts("SELECT event, count FROM totals WHERE run_id = ?1")
    }

    pub fn total(&self, event: &str) -> i64 {
        self.totals()[event]
    }

    /// Each function's own count of an event.
    pub fn own(&self, event: &str) -> BTreeMap<String, i64> {
        self.by_function("self", event)
    }

    pub fn inclusive(&self, event: &str) -> BTreeMap<String, i64> {
        self.by_function("inclusive", event)
    }

    fn by_function(&self, column: &str, event: &str) -> BTreeMap<String, i64> {
        let from = format!("FROM function_events WHERE run_id = ?1 AND event = '{event}'");
        self.counts(&format!("SELECT function, sum({column}) {from} GROUP BY function"))
    }

    /// How often each call was made, by `caller>callee`.
    pub fn calls(&self) -> BTreeMap<String, i64> {
        self.counts("SELECT caller || '>' || callee, sum(count) FROM calls WHERE run_id = ?1 GROUP BY 1")
    }
}
