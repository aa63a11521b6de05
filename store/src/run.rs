//! What is recorded about a run besides its counts.

use std::fmt;
use std::time::{Duration, SystemTime};

use pwb_counters::Isa;
use rusqlite::types::{FromSql, FromSqlResult, ValueRef};
use serde::{Deserialize, Serialize};

/// The number of a run in its database. A later run has a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub i64);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A run that is about to be stored.
#[derive(Clone, Debug)]
pub struct NewRun {
    /// A label; many runs may share one.
    pub name: String,
    /// The path of the program.
    pub program: String,
    /// The BLAKE3 hash of the file that ran in hex, unless it could not be read.
    pub program_hash: Option<String>,
    /// Its arguments, without the program itself.
    pub args: Vec<String>,
    /// The name of the core.
    pub arch: String,
    /// The program's instruction set, unless it could not be read.
    pub isa: Option<Isa>,
    /// How it ended.
    pub status: Status,
    /// The status with which `pwb run` exits.
    pub exit_code: i32,
    /// Why it did not exit normally, with the call stack.
    pub message: Option<String>,
    /// When it started, by the host's clock.
    pub started: SystemTime,
    /// How long it took on the host.
    pub wall_time: Duration,
    /// The version of the counting rules.
    pub model_version: u32,
    /// Core settings, tags and the seed. Of two with the same key, the later one is kept.
    pub params: Vec<(String, Param)>,
    /// Each file that the guest read.
    pub inputs: Vec<Input>,
    /// Its probes and their hits.
    pub probing: crate::Probing,
}

/// A stored run.
#[derive(Clone, Debug)]
pub struct Run {
    /// Its number.
    pub id: RunId,
    /// Its label.
    pub name: String,
    /// The path of the program.
    pub program: String,
    /// The arguments, as they would be typed into a shell.
    pub args: String,
    /// The name of the core.
    pub arch: String,
    /// The program's instruction set, unless it could not be read.
    pub isa: Option<Isa>,
    /// How it ended.
    pub status: Status,
    /// The status with which `pwb run` exited.
    pub exit_code: i32,
    /// Why it did not exit normally.
    pub message: Option<String>,
    /// When it started, in UTC and ISO 8601.
    pub started: String,
    /// The same to the minute, in the reader's time zone.
    pub started_local: String,
    /// How long it took on the host.
    pub wall_seconds: f64,
    /// A call tree reached its limit, so inclusive costs may be too low.
    pub truncated: bool,
    /// See [`Scope::shares_sites`](pwb_counters::profile::Scope::shares_sites).
    pub shares_sites: bool,
    /// There were too many intervals, and the later ones are missing.
    pub intervals_truncated: bool,
    /// The total of `instructions`, if it was counted.
    pub instructions: Option<u64>,
    /// The total of `cycles`, if it was counted.
    pub cycles: Option<u64>,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The guest exited, with any status.
    Exited,
    /// A signal killed the guest.
    Signaled,
    /// It reached a limit on instructions or time.
    Limit,
    /// The user stopped it.
    Interrupted,
    /// pwb could not go on.
    Failed,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 5] = [Self::Exited, Self::Signaled, Self::Limit, Self::Interrupted, Self::Failed];

    /// The word in the `status` column.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exited => "exited",
            Self::Signaled => "signaled",
            Self::Limit => "limit",
            Self::Interrupted => "interrupted",
            Self::Failed => "failed",
        }
    }
}

/// The value of a setting or tag. Numbers are stored as numbers, so that they sort.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Param {
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Real(f64),
    /// Anything else.
    Text(String),
}

impl Param {
    /// A number if `text` is one that reads back the same, else text: `007`, the version `1.10` and the commit
    /// `1234e56` would not survive as numbers.
    pub fn parse(text: &str) -> Self {
        match (text.parse::<i64>(), text.parse::<f64>()) {
            (Ok(integer), _) if integer.to_string() == text => Self::Integer(integer),
            (_, Ok(real)) if text.contains('.') && [real.to_string(), format!("{real:.1}")].contains(&text.into()) => {
                Self::Real(real)
            }
            _ => Self::Text(text.to_owned()),
        }
    }

    pub(crate) fn value(&self) -> ValueRef<'_> {
        match self {
            Self::Integer(integer) => ValueRef::Integer(*integer),
            Self::Real(real) => ValueRef::Real(*real),
            Self::Text(text) => text.as_str().into(),
        }
    }
}

impl FromSql for Param {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        match value {
            ValueRef::Integer(integer) => Ok(Self::Integer(integer)),
            ValueRef::Real(real) => Ok(Self::Real(real)),
            other => String::column_result(other).map(Self::Text),
        }
    }
}

/// A file that the guest read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Input {
    /// The path by which the guest knows it.
    pub path: String,
    /// The BLAKE3 hash of its content, in hex.
    pub hash: String,
}

/// Words as they would be typed into a shell.
pub fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).expect("only a NUL can be refused")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_becomes_a_number_only_when_nothing_is_lost() {
        assert_eq!(Param::parse("32768"), Param::Integer(32768));
        assert_eq!(Param::parse("-3"), Param::Integer(-3));
        assert_eq!(Param::parse("0.25"), Param::Real(0.25));
        assert_eq!(Param::parse("2.0"), Param::Real(2.0));
        for text in ["", "-O2", "007", "+1", "1.10", "1234e56", "inf", "NaN", " 1", "100000000000000000000"] {
            assert_eq!(Param::parse(text), Param::Text(text.into()));
        }
    }
}
