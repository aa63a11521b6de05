//! Copies the runs of one database into another.
//!
//! A run is its row of `raw_runs` and its rows in every table that has a `run_id`, so a new table needs no code here.
//! The random id in `raw_origins` goes with it, and tells whether it has been copied before.

use std::collections::HashMap;

use rusqlite::{OptionalExtension, Statement};

use crate::experiments::{identifier, place};
use crate::{Database, Error, RunId};

/// What became of the runs of one database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Merged {
    /// Copied.
    pub added: usize,
    /// There already.
    pub present: usize,
}

impl Database {
    /// Adds those runs of `source` that are not here yet, all or none, and brings their experiments up to date.
    pub fn merge(&mut self, source: &Self) -> Result<Merged, Error> {
        // Read first, so that every run of a point is among the runs even if a batch is still adding to `source`.
        let plans = source.plans()?.into_iter().map(|plan| Ok((source.points(&plan)?, plan)));
        let plans = plans.collect::<Result<Vec<_>, Error>>()?;
        let sql = "SELECT id, (SELECT uid FROM raw_origins WHERE run_id = id) FROM raw_runs ORDER BY id";
        let runs: Vec<(i64, Vec<u8>)> = source.rows(sql, [], |row| row.try_into())?;

        let (transaction, _) = self.begin_writing()?;
        let mut run_table = Copier::new(source, self, "raw_runs", "id")?;
        let their_tables = source.tables_of_runs()?;
        let tables = self.tables_of_runs()?.into_iter().filter(|table| their_tables.contains(table));
        let mut tables = tables.map(|it| Copier::new(source, self, &it, "run_id")).collect::<Result<Vec<_>, _>>()?;
        let (mut merged, mut ids) = (Merged::default(), HashMap::new());
        for (theirs, uid) in runs {
            let sql = "SELECT run_id FROM raw_origins WHERE uid = ?";
            let ours = self.attempt(|db| db.prepare_cached(sql)?.query_row([uid], |row| row.get(0)).optional())?;
            let ours = if let Some(ours) = ours {
                merged.present += 1;
                ours
            } else {
                run_table.copy(theirs, None)?;
                let ours = self.connection.last_insert_rowid();
                tables.iter_mut().try_for_each(|table| table.copy(theirs, Some(ours)))?;
                merged.added += 1;
                ours
            };
            ids.insert(RunId(theirs), RunId(ours));
        }
        for (points, plan) in plans {
            if self.adopt(&plan)? {
                self.attempt(|db| points.iter().try_for_each(|(point, run)| place(db, &plan, point, ids[run])))?;
            }
        }
        self.attempt(|_| transaction.commit())?;
        Ok(merged)
    }

    fn tables_of_runs(&self) -> Result<Vec<String>, Error> {
        let sql = "
            SELECT name FROM sqlite_master t WHERE type = 'table' AND name GLOB 'raw_*'
            AND EXISTS (SELECT * FROM pragma_table_info(t.name) WHERE name = 'run_id')";
        self.rows(sql, [], |row| row.get(0))
    }
}

/// Copies one table's rows, a run at a time.
struct Copier<'a> {
    source: &'a Database,
    target: &'a Database,
    select: Statement<'a>,
    insert: Statement<'a>,
}

impl<'a> Copier<'a> {
    /// `id` is the column that holds the run's number.
    fn new(source: &'a Database, target: &'a Database, table: &str, id: &str) -> Result<Self, Error> {
        let sql = "SELECT name FROM pragma_table_info(?) WHERE name != ?";
        let others = target.rows(sql, (table, id), |row| Ok(identifier(row.get_ref(0)?.as_str()?)))?;
        let (table, places) = (identifier(table), ", ?".repeat(others.len()));
        // Without its table, SQLite would take a missing column's quoted name for a text.
        let theirs: String = others.iter().map(|column| format!(", t.{column}")).collect();
        let ours: String = others.iter().map(|column| format!(", {column}")).collect();
        let select = source.attempt(|db| db.prepare(&format!("SELECT {id}{theirs} FROM {table} t WHERE {id} = ?")))?;
        let insert =
            target.attempt(|db| db.prepare(&format!("INSERT INTO {table} ({id}{ours}) VALUES (?{places})")))?;
        Ok(Self { source, target, select, insert })
    }

    /// Without a number of ours, SQLite chooses the next.
    fn copy(&mut self, theirs: i64, ours: Option<i64>) -> Result<(), Error> {
        let columns = self.select.column_count();
        let mut rows = self.source.attempt(|_| self.select.query([theirs]))?;
        while let Some(row) = self.source.attempt(|_| rows.next())? {
            self.target.attempt(|_| {
                self.insert.raw_bind_parameter(1, ours)?;
                for column in 1..columns {
                    self.insert.raw_bind_parameter(column + 1, row.get_ref(column)?)?;
                }
                self.insert.raw_execute()
            })?;
        }
        Ok(())
    }
}
