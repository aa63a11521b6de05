//! What a run was made with, and how that differs from another run.

use pwb_counters::ObjectId;

use crate::{Database, Error, Input, RunId};

/// All that a run's counts depend on besides its command line. Each list is sorted.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// The instruction set.
    pub isa: Option<String>,
    /// The version of the counting rules.
    pub model_version: u32,
    /// Each setting and tag, with its value as text.
    pub params: Vec<(String, String)>,
    /// The programs and libraries that ran.
    pub objects: Vec<Input>,
    /// The files that the guest read.
    pub inputs: Vec<Input>,
}

impl Database {
    /// What a run was made with.
    pub fn surroundings(&self, run: RunId) -> Result<Surroundings, Error> {
        let files = |table: &str| {
            let sql = format!("SELECT path, hash FROM {table} WHERE run_id = ? AND hash NOT NULL ORDER BY 1, 2");
            self.rows(&sql, [run.0], |row| Ok(Input { path: row.get(0)?, hash: row.get(1)? }))
        };
        let sql = "SELECT isa, model_version FROM raw_runs WHERE id = ?";
        let (isa, model_version) = self.rows(sql, [run.0], |row| row.try_into())?.pop().unwrap_or_default();
        let sql = "SELECT key, CAST(value AS TEXT) FROM raw_params WHERE run_id = ? ORDER BY key";
        let params = self.rows(sql, [run.0], |row| row.try_into())?;
        Ok(Surroundings { isa, model_version, params, objects: files("raw_objects")?, inputs: files("raw_inputs")? })
    }

    /// Which of a run's objects is the program itself, if any of it ran.
    pub fn program_object(&self, run: RunId) -> Result<Option<ObjectId>, Error> {
        Ok(self.program(run)?.map(|(object, _)| object))
    }

    /// The same object with its path, which a link can make unlike the one that the run was given.
    pub fn program(&self, run: RunId) -> Result<Option<(ObjectId, String)>, Error> {
        let sql = "
            SELECT o.id, o.path FROM raw_runs r JOIN raw_objects o ON o.run_id = r.id AND o.hash = r.program_hash
            WHERE r.id = ? ORDER BY o.id LIMIT 1";
        Ok(self.rows(sql, [run.0], |row| Ok((ObjectId(row.get(0)?), row.get(1)?)))?.pop())
    }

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
