//! Printing, for every command.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pwb_report::{Format, Style, printable};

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

/// What standard output can show.
pub fn style() -> Style {
    Style::of(io::stdout())
}

/// Prints a command's result. A reader that leaves early, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<ExitCode> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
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
