//! The profilers that are compared, and one timed run of each.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::Options;
use crate::host::{measure, output_of};
use crate::programs::{Guest, Target};

pub const CALLGRIND: Tool = Tool::new("callgrind", Kind::Valgrind, Target::Host);
pub const CACHEGRIND: Tool = Tool::new("cachegrind", Kind::Valgrind, Target::Host);
pub const X86_64: Tool = Tool::new("x86-64", Kind::Pwb, Target::Host);
pub const MIPS_34K: Tool = Tool::new("mips34k", Kind::Pwb, Target::Mips);
pub const MIPS_74K: Tool = Tool::new("mips74k", Kind::Pwb, Target::Mips);
pub const MIPS_16: Tool = Tool { name: "mips16", target: Target::Mips16, ..MIPS_34K };
pub const CALLGRIND_BARE: Tool = Tool { name: "callgrind-bare", simulates: false, ..CALLGRIND };
pub const X86_64_BARE: Tool = Tool { name: "x86-64-bare", simulates: false, ..X86_64 };
pub const TOOLS: [Tool; 8] = [CALLGRIND, CACHEGRIND, X86_64, MIPS_34K, MIPS_74K, MIPS_16, CALLGRIND_BARE, X86_64_BARE];

const NO_SIMULATION: [&str; 2] = ["--cache-sim=no", "--branch-sim=no"];
/// Both simulations, with the caches that pwb's x86 cores have by default.
const VALGRIND_OPTIONS: [&str; 5] =
    ["--cache-sim=yes", "--branch-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"];
const INSTRUCTIONS_QUERY: &str = "select count from totals where event='instructions' order by run_id desc limit 1";

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    /// A tool of Valgrind's or a core of pwb's.
    engine: &'static str,
    /// Caches and branches are simulated.
    simulates: bool,
    kind: Kind,
    pub target: Target,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Valgrind,
    Pwb,
}

#[derive(Clone, Copy)]
pub struct Measurement {
    pub seconds: f64,
    pub peak_bytes: u64,
    pub instructions: u64,
}

impl Tool {
    const fn new(name: &'static str, kind: Kind, target: Target) -> Self {
        Self { name, engine: name, simulates: true, kind, target }
    }

    pub fn is_valgrind(&self) -> bool {
        self.kind == Kind::Valgrind
    }

    /// Profiles the guest into a new file. `expected` is the hash of what the guest must print.
    pub fn run(&self, guest: &Guest, expected: u64, options: &Options) -> Result<Measurement> {
        let folder = tempfile::tempdir()?;
        let profile = folder.path().join("profile");
        let mut command = self.command(guest, &profile, options);
        let finished = measure(command.arg(&guest.path).args(&guest.arguments))?;
        ensure!(finished.output == expected, "{command:?} did not print what the native run printed");
        let instructions = match self.kind {
            Kind::Valgrind => valgrind_instructions(&profile),
            Kind::Pwb => pwb_instructions(&options.pwb, &profile),
        };
        let instructions = instructions.context("the profile has no instruction count")?;
        ensure!(instructions > 0, "{command:?} counted no instructions");
        Ok(Measurement { seconds: finished.seconds, peak_bytes: finished.peak_bytes, instructions })
    }

    fn command(&self, guest: &Guest, profile: &Path, options: &Options) -> Command {
        let name = self.engine;
        let mut command = Command::new(if self.is_valgrind() { &options.valgrind } else { &options.pwb });
        match self.kind {
            Kind::Valgrind => command
                .args([&format!("--tool={name}"), "--quiet", "--command-line-only=yes"])
                .args(VALGRIND_OPTIONS.iter().filter(|_| self.simulates))
                .arg(format!("--{name}-out-file={}", profile.display())),
            Kind::Pwb => command.args(["run", "--quiet", "--arch", name, "--db"]).arg(profile),
        };
        command.args(NO_SIMULATION.iter().filter(|_| !self.simulates));
        if let Some(root) = &guest.sysroot {
            command.arg("--sysroot").arg(root);
        }
        command
    }
}

/// Both tools write a line of totals that starts with `Ir`.
fn valgrind_instructions(profile: &Path) -> Result<u64> {
    let mut lines = BufReader::new(File::open(profile)?).lines().map_while(Result::ok);
    let count = lines.find_map(|line| line.strip_prefix("summary:")?.split_whitespace().next()?.parse().ok());
    count.context("there is no summary line")
}

fn pwb_instructions(pwb: &Path, database: &Path) -> Result<u64> {
    let csv =
        output_of(Command::new(pwb).args(["sql", "--format", "csv", "--db"]).arg(database).arg(INSTRUCTIONS_QUERY))?;
    csv.lines().last().and_then(|count| count.parse().ok()).with_context(|| format!("pwb sql printed {csv:?}"))
}
