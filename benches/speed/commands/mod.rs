//! `--commands`: times each command of pwb on a small and a large input.

mod cases;
mod many_runs;

use std::fs;
use std::iter::once;
use std::path::{self, Path};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use self::cases::{BUILD, Case, TABLES};
use crate::Options;
use crate::host::{measure, output_of};
use crate::tables::markdown;

/// A case that has taken this long is not repeated.
const ENOUGH: Duration = Duration::from_secs(3);

/// The shortest time and the largest memory of a command, on each input.
#[derive(Clone, Copy)]
struct Best {
    milliseconds: [f64; 2],
    mebibytes: [f64; 2],
}

/// The tables of the cases whose names hold `filter`.
pub fn benchmark(filter: &str, options: &Options) -> Result<String> {
    let programs = tempfile::tempdir()?;
    let shell = Shell { pwb: &path::absolute(&options.pwb)?, programs: programs.path() };
    output_of(&mut shell.command(BUILD, programs.path(), ""))?;
    let progress = ProgressBar::no_length().with_style(ProgressStyle::with_template("{msg}")?);
    let mut tables = Vec::new();
    for (title, cases, shows_growth) in TABLES {
        let mut rows = Vec::new();
        for case in cases.iter().filter(|case| case.name.contains(filter)) {
            progress.set_message(case.name);
            let results = shell.time(case, options.repeat.get()).context(case.name)?;
            let mut label = format!("{}: {}", case.name, case.sizes.join("; "));
            for (command, best) in case.commands.iter().zip(results) {
                rows.push(row(std::mem::take(&mut label), command, best, shows_growth));
            }
        }
        tables.extend((!rows.is_empty()).then(|| format!("### {title}\n\n{}", table(&rows))));
    }
    progress.finish_and_clear();
    ensure!(!tables.is_empty(), "no case has `{filter}` in its name");
    Ok(tables.join("\n\n"))
}

/// A cell of a row, under its title.
type Cell = (String, String);

fn row(label: String, command: &str, best: Best, shows_growth: bool) -> Vec<Cell> {
    let mut cells = vec![("N: small; large".into(), label), ("pwb".into(), format!("`{}`", command.replace('$', "")))];
    for (unit, [small, large]) in [("ms", best.milliseconds), ("MiB", best.mebibytes)] {
        cells.push((format!("small, {unit}"), format!("{small:.0}")));
        cells.push((format!("large, {unit}"), format!("{large:.0}")));
        cells.extend(shows_growth.then(|| ("growth".into(), format!("{:.1}x", large / small))));
    }
    cells
}

fn table(rows: &[Vec<Cell>]) -> String {
    let column = |index: usize| once(&rows[0][index].0).chain(rows.iter().map(|row| &row[index].1)).cloned().collect();
    markdown(&Vec::from_iter((0..rows[0].len()).map(column)), 2)
}

/// Runs the lines of the cases.
struct Shell<'a> {
    pwb: &'a Path,
    programs: &'a Path,
}

impl Shell<'_> {
    fn command(&self, script: &str, folder: &Path, size: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(folder).env_remove("PWB_DB");
        command.env("W", concat!(env!("CARGO_MANIFEST_DIR"), "/workloads"));
        command.env("PWB", self.pwb).env("N", size);
        command
    }

    /// Each repetition starts in a new folder, with only what [`BUILD`] has made.
    fn time(&self, case: &Case, times: usize) -> Result<Vec<Best>> {
        let mut results = vec![Best { milliseconds: [f64::INFINITY; 2], mebibytes: [0.0; 2] }; case.commands.len()];
        for (which, size) in case.sizes.into_iter().enumerate() {
            let start = Instant::now();
            for _ in (0..times).take_while(|_| start.elapsed() < ENOUGH) {
                let folder = tempfile::tempdir()?;
                for program in fs::read_dir(self.programs)? {
                    let program = program?;
                    fs::hard_link(program.path(), folder.path().join(program.file_name()))?;
                }
                output_of(&mut self.command(case.setup, folder.path(), size))?;
                if case.multiplies_runs {
                    many_runs::multiply(&folder.path().join("pwb.db"), size.parse()?)?;
                }
                for (line, best) in case.commands.iter().zip(&mut results) {
                    let run = measure(&mut self.command(&format!("exec \"$PWB\" {line}"), folder.path(), size))?;
                    best.milliseconds[which] = best.milliseconds[which].min(run.seconds * 1e3);
                    best.mebibytes[which] = best.mebibytes[which].max(run.peak_bytes as f64 / f64::from(1 << 20));
                }
            }
        }
        Ok(results)
    }
}
