//! Printing, for every command.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pwb_report::{Bars, Cutoff, Format, Style, printable};

/// The `--format` option of a command that prints a table.
#[derive(clap::Args)]
pub struct FormatOption {
    /// How to print it: aligned for people, or raw values for programs
    #[arg(long, default_value = "table", ignore_case = true, value_parser = format_parser())]
    pub format: Format,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::NAMES.map(|(name, _)| name)).try_map(|name| name.parse::<Format>())
}

/// The `--bars` option of a command that also has `--format`.
#[derive(clap::Args)]
pub struct BarsOption {
    /// Draw a bar chart of the main figure, or of the column with this heading
    #[arg(long, value_name = "COLUMN", require_equals = true, conflicts_with = "format")]
    bars: Option<Option<String>>,
}

impl BarsOption {
    pub fn bars(&self) -> Bars {
        self.bars.clone().map_or(Bars::None, |heading| heading.map_or(Bars::Main, Bars::Of))
    }
}

/// The options that say how much of a ranking to show.
#[derive(clap::Args)]
pub struct CutoffOptions {
    /// Show the first N entries
    #[arg(long, value_name = "N", conflicts_with = "all", value_parser = count)]
    top: Option<NonZeroUsize>,

    /// Leave nothing out
    #[arg(long)]
    all: bool,
}

impl CutoffOptions {
    pub fn cutoff(&self) -> Cutoff {
        match self.top {
            Some(count) => Cutoff::Top(count.get()),
            None if self.all => Cutoff::All,
            None => Cutoff::Default,
        }
    }
}

fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a whole number from 1 up; --all shows everything")
}

/// What standard output can show.
pub fn style() -> Style {
    Style::of(io::stdout())
}

/// Prints a command's result. A reader that leaves early, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<ExitCode> {
    print_bytes(text.as_bytes())
}

/// The same for what need not be text.
pub fn print_bytes(bytes: &[u8]) -> anyhow::Result<ExitCode> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// What standard error can show.
pub fn error_style() -> Style {
    Style::of(io::stderr())
}

/// Prints text on standard error.
pub fn inform(text: &str) {
    // There is nowhere left to report a failure of standard error.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Passes on what another program said, without its control characters.
pub fn relay(text: &str) {
    text.lines().for_each(|line| inform(&format!("{}\n", printable(line))));
}

/// Prints `pwb: ` and a message on standard error, as one line with no control characters.
pub fn warn(message: &str) {
    inform(&format!("pwb: {}\n", printable(message)));
}

/// The same for a message that has further lines, such as a call stack.
pub fn warn_with_details(message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    inform(&format!("pwb: {}\n", lines.join("\n")));
}
