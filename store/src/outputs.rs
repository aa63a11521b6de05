//! What the runs of a batch printed and wrote.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result};

use crate::bulk::{Appender, row};
use crate::{Database, Error, RunId};

/// A stream or a file that a run wrote.
#[derive(Clone, Debug)]
pub struct Output {
    /// [`Self::STDOUT`], [`Self::STDERR`] or a file's path.
    pub name: String,
    /// The bytes in all of it.
    pub size: u64,
    /// The BLAKE3 hash of all of it, in hex.
    pub hash: String,
    /// As much of its start as was kept.
    pub content: Vec<u8>,
}

impl Output {
    /// The name of standard output.
    pub const STDOUT: &str = "/dev/stdout";
    /// The name of standard error.
    pub const STDERR: &str = "/dev/stderr";
}

pub fn write(connection: &Connection, run: RunId, outputs: &[Output]) -> Result<()> {
    let rows = outputs.iter().map(|it| {
        // Text where it can be, so that queries can compare it and show it.
        let is_text = str::from_utf8(&it.content).is_ok_and(|text| !text.contains('\0'));
        let content = if is_text { ValueRef::Text(&it.content) } else { ValueRef::Blob(&it.content) };
        row![it.name.as_str(), it.size, it.content.len(), it.hash.as_str(), content]
    });
    Appender { connection, run }.append("raw_outputs", rows)
}

impl Database {
    /// All that is kept of a run's output, by name.
    pub fn outputs(&self, run: RunId) -> Result<Vec<Output>, Error> {
        self.rows("SELECT name, size, hash, content FROM raw_outputs WHERE run_id = ? ORDER BY name", [run.0], |row| {
            let content = row.get_ref(3)?.as_bytes()?.to_vec();
            Ok(Output { name: row.get(0)?, size: row.get(1)?, hash: row.get(2)?, content })
        })
    }

    /// The size of an experiment's largest output that was not kept whole.
    pub fn largest_cut_output(&self, experiment: &str) -> Result<Option<u64>, Error> {
        let sql =
            "SELECT max(size) FROM raw_points JOIN raw_outputs ON run_id = run WHERE experiment = ? AND kept < size";
        Ok(self.rows(sql, [experiment], |row| row.get(0))?.pop().flatten())
    }
}
