//! The commands, and how they are typed.

use std::str::FromStr;

use crate::{Error, Expression, Radix, mistake};

/// One line that the user has typed. [`help`] says what each does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the table of commands describes them")]
pub enum Command {
    Breakpoints,
    Break(String),
    BreakAt(Expression),
    Delete(Option<u64>),
    Continue(u64),
    Step(u64),
    Next(u64),
    Back(u64),
    Goto { run: Option<String>, step: u64 },
    Registers,
    Print(Expression, Radix),
    Threads,
    Thread(u64),
    Backtrace(Option<u64>),
    Counters(Vec<String>),
    Watch(Expression),
    Unwatch(Option<Expression>),
    Dump,
    Trace,
    Help,
    Quit,
}

struct Row {
    /// The name, and then its short forms.
    names: &'static [&'static str],
    operands: &'static str,
    meaning: &'static str,
    parse: fn(&str) -> Result<Command, Error>,
}

macro_rules! commands {
    ($([$($name:literal),+] $operands:literal $meaning:literal $parse:expr;)*) => {
        &[$(Row { names: &[$($name),+], operands: $operands, meaning: $meaning, parse: $parse }),*]
    };
}

const COMMANDS: &[Row] = commands! {
    ["break", "b"] "[PLACE]" "Stop at FUNCTION, FILE:LINE or *ADDRESS; alone, list the breakpoints" breakpoint;
    ["delete"] "[N]" "Remove breakpoint N, or all" |text| optional(text, number).map(Command::Delete);
    ["continue", "c", "run"] "[N]" "Run to the next breakpoint, or the Nth" |text| count(text).map(Command::Continue);
    ["step", "s", "si", "stepi"] "[N]" "Run one instruction of this thread, or N"
        |text| count(text).map(Command::Step);
    ["next", "n"] "[N]" "Run to the next function entry or thread switch, or the Nth"
        |text| count(text).map(Command::Next);
    ["back"] "[N]" "Go back to the stop before this one, or N stops" |text| count(text).map(Command::Back);
    ["goto"] "[RUN:]STATE" "Go to a state of this session, or of a stored run" goto;
    ["print", "p"] "[EXPRESSION]" "Show a value; alone, the registers" |text| print(text, Radix::Decimal);
    ["print/x", "p/x"] "EXPRESSION" "The same in hexadecimal" |text| print(text, Radix::Hexadecimal);
    ["threads"] "" "List the threads with their TCs" |text| alone(text, Command::Threads);
    ["thread"] "TID" "Look at another thread, and step that one" |text| number(text).map(Command::Thread);
    ["backtrace", "bt"] "[TID]" "Show the calls that a thread is in"
        |text| optional(text, number).map(Command::Backtrace);
    ["counters"] "[EVENT]..." "Show the counts so far" counters;
    ["watch", "w"] "EXPRESSION" "Add a variable, or ADDRESS,LENGTH, to the tracked state"
        |text| text.parse().map(Command::Watch);
    ["unwatch"] "[EXPRESSION]" "Take it out again, or all" |text| optional(text, str::parse).map(Command::Unwatch);
    ["dump"] "" "Show the tracked memory" |text| alone(text, Command::Dump);
    ["trace"] "" "List the states so far, with what changed" |text| alone(text, Command::Trace);
    ["help", "h", "?"] "" "List the commands" |_| Ok(Command::Help);
    ["quit", "q", "exit"] "" "Store the run as far as it has got, and leave" |text| alone(text, Command::Quit);
};

/// A line for each command.
pub fn help() -> String {
    let line = |row: &Row| format!("  {:<24}{}\n", format!("{} {}", row.names[0], row.operands), row.meaning);
    COMMANDS.iter().map(line).collect()
}

impl FromStr for Command {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self, Error> {
        let (name, operands) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        let Some(row) = COMMANDS.iter().find(|row| row.names.contains(&name)) else {
            let name = abridged(name);
            let is_near = |known: &&str| strsim::damerau_levenshtein(known, &name) <= 2 && name.len() > 2;
            let advice =
                COMMANDS.iter().map(|row| row.names[0]).find(|known| is_near(known) || known.starts_with(&name));
            let advice = advice.map_or("help lists them".into(), |known| format!("did you mean {known}?"));
            return mistake(format!("there is no command '{name}'; {advice}"));
        };
        let usage = format!("{} {}", row.names[0], row.operands);
        (row.parse)(operands.trim()).or_else(|error| mistake(format!("{error} (usage: {})", usage.trim_end())))
    }
}

/// The start of some text, for a message.
pub(crate) fn abridged(text: &str) -> String {
    text.char_indices().nth(40).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]))
}

fn number(text: &str) -> Result<u64, Error> {
    match text.parse::<i64>().map(u64::try_from) {
        Ok(Ok(number)) => Ok(number),
        _ if text.is_empty() => mistake("expected a number"),
        _ => mistake(format!("expected a whole number, and found '{}'", abridged(text))),
    }
}

fn optional<T>(text: &str, parse: fn(&str) -> Result<T, Error>) -> Result<Option<T>, Error> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}

fn count(text: &str) -> Result<u64, Error> {
    match optional(text, number)? {
        Some(0) => mistake("the count must be at least 1"),
        count => Ok(count.unwrap_or(1)),
    }
}

fn alone(text: &str, command: Command) -> Result<Command, Error> {
    if text.is_empty() { Ok(command) } else { mistake(format!("unexpected '{}'", abridged(text))) }
}

fn breakpoint(text: &str) -> Result<Command, Error> {
    // A pattern such as `*_lock` starts with a star too.
    let is_address =
        |rest: &&str| rest.trim_start().starts_with(|first: char| first.is_ascii_digit() || "$(".contains(first));
    match text.strip_prefix('*').filter(is_address) {
        Some(address) => address.parse().map(Command::BreakAt),
        None if text.is_empty() => Ok(Command::Breakpoints),
        None => Ok(Command::Break(text.into())),
    }
}

fn counters(text: &str) -> Result<Command, Error> {
    Ok(Command::Counters(text.split_whitespace().map(Into::into).collect()))
}

fn goto(text: &str) -> Result<Command, Error> {
    let (run, step) = text.rsplit_once(':').map_or((None, text), |(run, step)| (Some(run.into()), step));
    Ok(Command::Goto { run, step: number(step)? })
}

fn print(text: &str, radix: Radix) -> Result<Command, Error> {
    if matches!(text, "" | "registers") { Ok(Command::Registers) } else { Ok(Command::Print(text.parse()?, radix)) }
}
