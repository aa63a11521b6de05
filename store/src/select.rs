//! Finds the run that a user means by RUN: an id, a name, nothing for the newest, or one of those after `other.db:`.

use std::path::Path;

use crate::{Database, Error, RunId};

/// Opens the database that `run` refers to, which is `default` unless it names another, and finds the run there.
pub fn open_run(default: &Path, run: Option<&str>) -> Result<(Database, RunId), Error> {
    if run == Some("") {
        // A script's unset variable must not stand for the newest run.
        return Err(Error::EmptyRun);
    }
    let find_in = |path: &Path, run: &str| {
        let db = Database::open(path)?;
        let id = db.find(Some(run).filter(|run| !run.is_empty()))?;
        Ok((db, id))
    };
    let run = run.unwrap_or_default();
    // Both names and paths may contain colons. A name that exists wins, then the shortest path that exists.
    let in_default = find_in(default, run);
    let Some((first_path, _)) = run.split_once(':').filter(|_| in_default.is_err()) else {
        let is_database = |_: &Error| !run.is_empty() && Database::open(run).is_ok();
        return in_default.map_err(|error| if is_database(&error) { Error::NotARun(run.into()) } else { error });
    };
    let mut splits = run.match_indices(':').map(|(at, _)| (Path::new(&run[..at]), &run[at + 1..]));
    match (splits.find(|(path, _)| path.is_file()), in_default) {
        (Some((path, run)), _) => find_in(path, run),
        (None, Err(Error::NoSuchRun { path, run })) => {
            Err(Error::NoSuchRunOrDatabase { path, run, other: first_path.into() })
        }
        (None, Err(Error::Missing(_))) => Err(Error::Missing(first_path.into())),
        (None, failure) => failure,
    }
}

impl Database {
    /// The run with this id, else the newest of this name however it ended; or the newest of all.
    pub fn find(&self, run: Option<&str>) -> Result<RunId, Error> {
        let path = self.path().to_owned();
        let id_of = |row: &rusqlite::Row<'_>| row.get::<_, Option<i64>>(0);
        let Some(run) = run else {
            let newest = self.rows("SELECT max(id) FROM raw_runs", [], id_of)?.pop().flatten();
            return newest.map(RunId).ok_or(Error::NoRuns(path));
        };
        let id = run.parse::<i64>().ok().filter(|id| id.to_string() == run);
        // An experiment that is changed back reuses an older run, and has then dropped the newer one of that name.
        let sql = "
            SELECT coalesce((SELECT id FROM raw_runs WHERE id = ?), (
                SELECT id FROM raw_runs WHERE name = ?
                ORDER BY id IN (SELECT run_id FROM raw_identities) AND id NOT IN (SELECT run FROM raw_points), id DESC))";
        let found = self.rows(sql, (id, run), id_of)?.pop().flatten();
        found.map(RunId).ok_or_else(|| Error::NoSuchRun { path, run: run.to_owned() })
    }
}
