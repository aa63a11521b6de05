//! Times pwb beside Valgrind and prints the ratios. docs/performance.md describes the method.

mod commands;
mod host;
mod programs;
mod tables;
mod tools;

use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use indicatif::{ProgressBar, ProgressStyle};

use programs::{PROGRAMS, Program, Target};
use tables::Row;
use tools::{TOOLS, Tool};

/// Time pwb beside Valgrind, and print the ratios as Markdown
#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Options {
    /// The programs to time [default: all]
    #[arg(value_name = "PROGRAM", value_parser = PossibleValuesParser::new(PROGRAMS.map(|program| program.name)))]
    programs: Vec<String>,
    /// The Valgrind tools and pwb cores to time, separated by commas [default: all]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(TOOLS.map(|tool| tool.name)))]
    tools: Vec<String>,
    /// Time each of pwb's commands on a small and a large input instead, or only the cases with this in their name
    #[arg(long, value_name = "CASE", num_args = 0..=1, default_missing_value = "")]
    #[arg(conflicts_with_all = ["programs", "tools", "scale"])]
    commands: Option<String>,
    /// Leave Valgrind out
    #[arg(long)]
    quick: bool,
    /// Keep the best of this many runs
    #[arg(long, value_name = "N", default_value = "3")]
    repeat: NonZero<usize>,
    /// Multiply each program's work by this, from 0.01 to 100
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0)]
    scale: f64,
    /// Hold pwb and Valgrind to one core
    #[arg(long)]
    one_core: bool,
    /// The Valgrind to compare with
    #[arg(long, value_name = "FILE", default_value = "valgrind")]
    valgrind: PathBuf,
    /// Time this pwb instead of the one just built
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_pwb"), hide_default_value = true)]
    pwb: PathBuf,
    /// Added by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

/// The size that a program is given at scale 1.
const DEFAULT_SIZE: f64 = 100.0;

fn main() -> ExitCode {
    // `cargo test --all-targets` starts this program too, without the flag.
    if !std::env::args_os().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    if let Err(error) = benchmark(&Options::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn benchmark(options: &Options) -> Result<()> {
    ensure!((0.01..=100.0).contains(&options.scale), "--scale must be from 0.01 to 100, not {}", options.scale);
    let picked = |names: &[String], name: &str| names.is_empty() || names.iter().any(|picked| picked == name);
    let programs: Vec<_> = PROGRAMS.iter().filter(|program| picked(&options.programs, program.name)).collect();
    let tools: Vec<_> = TOOLS
        .iter()
        .filter(|tool| picked(&options.tools, tool.name) && !(options.quick && tool.is_valgrind()))
        .collect();
    ensure!(!tools.is_empty(), "--quick leaves none of --tools to time");

    if options.one_core {
        host::hold_to_one_core()?;
    }
    if let Some(filter) = &options.commands {
        let tables = commands::benchmark(filter, options)?;
        return Ok(writeln!(io::stdout(), "{}\n\n{tables}", conditions(options, &[])?)?);
    }
    let conditions = conditions(options, &tools)?;
    let progress = ProgressBar::new((programs.len() * tools.len() * options.repeat.get()) as u64)
        .with_style(ProgressStyle::with_template("{pos}/{len} {msg}")?);
    let rows = programs.iter().map(|program| time(program, &tools, options, &progress).context(program.name));
    let rows = rows.collect::<Result<Vec<_>>>()?;
    progress.finish_and_clear();

    Ok(writeln!(io::stdout(), "{conditions}\n\n{}", tables::render(&rows))?)
}

/// What a reader needs to know to repeat the run.
fn conditions(options: &Options, tools: &[&Tool]) -> Result<String> {
    let version = |program: &Path| host::output_of(Command::new(program).arg("--version"));
    let mut versions = vec![version(&options.pwb)?];
    if tools.iter().any(|tool| tool.is_valgrind()) {
        versions.push(version(&options.valgrind)?);
    }
    let Options { repeat, scale, .. } = options;
    Ok(format!("{}; {}; best of {repeat} at scale {scale}.", host::describe()?, versions.join(", ")))
}

/// The tools take turns, so that a busy moment on the host does not fall on one of them alone.
fn time(program: &'static Program, tools: &[&'static Tool], options: &Options, progress: &ProgressBar) -> Result<Row> {
    let size = (DEFAULT_SIZE * options.scale).round() as usize;
    progress.set_message(format!("preparing {}", program.name));
    let expected = host::measure(&mut program.prepare(Target::Host, size)?.native())?.output;
    let (tools, absent): (Vec<&Tool>, Vec<_>) = tools.iter().partition(|tool| program.exists_for(tool.target));
    progress.inc((absent.len() * options.repeat.get()) as u64);
    let guests = tools.iter().map(|tool| program.prepare(tool.target, size)).collect::<Result<Vec<_>>>()?;

    let mut row = Row::new(program);
    for _ in 0..options.repeat.get() {
        for (tool, guest) in tools.iter().zip(&guests) {
            progress.set_message(format!("{} on {}", program.name, tool.name));
            row.add(tool, tool.run(guest, expected, options).context(tool.name)?);
            progress.inc(1);
        }
    }
    Ok(row)
}
