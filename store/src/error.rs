//! What can go wrong with a database. Each message is one line that names the file.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::{ErrorCode, ffi};

/// A database could not be opened, read or written.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("there is no database {0}; `pwb run` creates it, and --db names another")]
    Missing(PathBuf),
    #[error("cannot open the database {path}: {cause}")]
    Open { path: PathBuf, cause: io::Error },
    #[error("{path} is not a pwb database: {reason}")]
    Foreign { path: PathBuf, reason: &'static str },
    #[error("{path} was written by a newer pwb: its schema is version {found}, and this pwb knows up to {known}")]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error("cannot write to the database {0}: the file or its folder is read-only")]
    ReadOnly(PathBuf),
    #[error("cannot write to the database {0}: the disk is full; the runs stored earlier are intact")]
    Full(PathBuf),
    #[error("the database {0} is locked by another program")]
    Locked(PathBuf),
    #[error("a write to {0} was cut short; run `pwb list` once with permission to write the file and its folder")]
    Unrecovered(PathBuf),
    #[error("{0} holds no runs yet")]
    NoRuns(PathBuf),
    #[error("{path} has no run '{run}'; `pwb list` shows the runs")]
    NoSuchRun { path: PathBuf, run: String },
    #[error("{path} has no run '{run}', and there is no database {other}")]
    NoSuchRunOrDatabase { path: PathBuf, run: String, other: PathBuf },
    #[error("RUN is empty; give an id or a name, or leave it out for the newest run")]
    EmptyRun,
    #[error("{0} is a database and not a run; {0}: is its newest run, and {0}:RUN any other")]
    NotARun(PathBuf),
    #[error("run {run} has no {noun} {number}; it has {known}")]
    NotInRun { run: crate::RunId, noun: &'static str, number: u32, known: String },
    #[error("{path} has a table or view named {name} already; give the experiment another name")]
    NameTaken { path: PathBuf, name: String },
    #[error("SQL error: {0}")]
    Query(String),
    #[error("cannot use the database {path}: {cause}")]
    Sqlite { path: PathBuf, cause: rusqlite::Error },
}

impl Error {
    /// Puts one of SQLite's errors in the user's terms.
    pub(crate) fn sqlite(path: &Path, cause: rusqlite::Error) -> Self {
        let path = path.to_owned();
        match cause.sqlite_error_code() {
            _ if cause.sqlite_extended_error_code() == Some(ffi::SQLITE_READONLY_ROLLBACK) => Self::Unrecovered(path),
            Some(ErrorCode::ReadOnly) => Self::ReadOnly(path),
            Some(ErrorCode::DiskFull) => Self::Full(path),
            Some(ErrorCode::DatabaseBusy) => Self::Locked(path),
            _ => Self::Sqlite { path, cause },
        }
    }
}
