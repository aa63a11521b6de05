//! What a run was made with, and how that differs from another run.

use crate::{Database, Error, RunId};

impl Database {
    /// A setting or tag of a run, as text.
    pub fn param(&self, run: RunId, key: &str) -> Result<Option<String>, Error> {
        let sql = "SELECT CAST(value AS TEXT) FROM raw_params WHERE run_id = ? AND key = ?";
        Ok(self.rows(sql, (run.0, key), |row| row.get(0))?.pop())
    }

    /// The newest earlier run that has the same name and instruction set, and ran some code.
    pub fn predecessor(&self, run: RunId) -> Result<Option<RunId>, Error> {
        let sql = "
            SELECT old.id FROM runs old JOIN runs new USING (name, isa)
            WHERE new.id = ? AND old.id < new.id AND EXISTS (SELECT * FROM raw_objects WHERE run_id = old.id)
            ORDER BY old.id DESC LIMIT 1";
        Ok(self.rows(sql, [run.0], |row| row.get(0).map(RunId))?.pop())
    }

    /// The paths of the programs and libraries that ran in both runs, with other contents in `new`.
    pub fn changed_objects(&self, old: RunId, new: RunId) -> Result<Vec<String>, Error> {
        let sql = "
            SELECT DISTINCT path FROM (
                SELECT path, hash FROM raw_objects WHERE run_id = ?2
                EXCEPT SELECT path, hash FROM raw_objects WHERE run_id = ?1)
            WHERE path IN (SELECT path FROM raw_objects WHERE run_id = ?1) ORDER BY path";
        self.rows(sql, [old.0, new.0], |row| row.get(0))
    }
}
