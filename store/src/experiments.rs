//! Experiments: which runs each consists of at present, and the view that shows them.
//!
//! Each `pwb batch` starts a new *plan*, whose *points* are the combinations of its variables. A point gets its run when
//! one is reused, stored or merged. A newer plan replaces the points of an older one, and never touches a run's counts.

use std::collections::HashMap;

use pwb_counters::profile::Profile;
use rusqlite::{Connection, OptionalExtension, Result, params};
use serde::{Deserialize, Serialize};

use crate::{Database, Error, NewRun, Output, Param, RunId, outputs, schema};

/// What an experiment's view has after the variables, unless one of them has the same name.
const RUN_COLUMNS: [&str; 2] = ["status", "exit_code"];

/// An experiment as its newest plan has it.
#[derive(Clone, Debug)]
pub struct Experiment {
    /// Also the name of its view.
    pub name: String,
    /// In the order of its file.
    pub variables: Vec<String>,
    /// Those that are stored so far, with the last variable changing fastest.
    pub runs: Vec<ExperimentRun>,
}

/// One run of an experiment.
#[derive(Clone, Debug)]
pub struct ExperimentRun {
    /// The run.
    pub id: RunId,
    /// A value for each variable.
    pub values: Vec<Param>,
}

/// One state of an experiment's file.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Plan {
    /// The experiment's name.
    pub experiment: String,
    /// The names of its variables.
    pub variables: Vec<String>,
    /// When it was made, in nanoseconds since 1970.
    pub made: i64,
}

/// One combination of a plan's variables.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Point {
    /// Its place in the plan, from 1.
    pub position: usize,
    /// The name of its run.
    pub name: String,
    /// A value for each variable.
    pub values: Vec<Param>,
}

/// What is stored with a run of a batch.
pub struct Membership<'a> {
    /// The plan that asked for it.
    pub plan: &'a Plan,
    /// Its place there.
    pub point: &'a Point,
    /// A hash of all that was known of it beforehand.
    pub key: &'a str,
    /// What it turned out to depend on, unless it must never be reused.
    pub dependencies: Option<Vec<u8>>,
    /// What it printed and wrote.
    pub outputs: Vec<Output>,
}

/// Whether every database needs this name for itself.
pub fn is_reserved(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("raw_") || name.starts_with("sqlite_") || schema::views().any(|view| view == name)
}

impl Database {
    /// Every experiment, by name.
    pub fn experiments(&self) -> Result<Vec<Experiment>, Error> {
        let experiment = |plan: Plan| {
            let points = self.points(&plan)?.into_iter();
            let runs = points.map(|(point, id)| ExperimentRun { id, values: point.values }).collect();
            Ok(Experiment { name: plan.experiment, variables: plan.variables, runs })
        };
        self.plans()?.into_iter().map(experiment).collect()
    }

    /// The newest plan of each experiment.
    pub fn plans(&self) -> Result<Vec<Plan>, Error> {
        self.rows("SELECT name, variables, planned FROM raw_experiments ORDER BY name", [], |row| {
            let variables = serde_json::from_str(row.get_ref(1)?.as_str()?).unwrap_or_default();
            Ok(Plan { experiment: row.get(0)?, variables, made: row.get(2)? })
        })
    }

    /// The points of a plan that have a run.
    pub fn points(&self, plan: &Plan) -> Result<Vec<(Point, RunId)>, Error> {
        let sql = "
            SELECT position, name, run FROM raw_points JOIN raw_runs ON id = run WHERE experiment = ? ORDER BY position";
        self.attempt(|connection| {
            let mut value = connection.prepare("SELECT value FROM raw_variables WHERE run_id = ? AND name = ?")?;
            let mut points = connection.prepare(sql)?;
            let points = points.query_map([&plan.experiment], |row| {
                let run: i64 = row.get(2)?;
                let values = plan.variables.iter().map(|name| value.query_row((run, name), |row| row.get(0)));
                let values = values.collect::<Result<_>>()?;
                Ok((Point { position: row.get(0)?, name: row.get(1)?, values }, RunId(run)))
            });
            points?.collect()
        })
    }

    /// When the plan was made that has this run at present, whether new or reused.
    pub fn planned_at(&self, run: RunId) -> Result<Option<i64>, Error> {
        let sql = "SELECT planned FROM raw_points JOIN raw_experiments ON name = experiment WHERE run = ?";
        Ok(self.rows(sql, [run.0], |row| row.get(0))?.pop())
    }

    /// The runs of an experiment that may be reused if their dependencies still hold, by key and newest first.
    pub fn reusable_runs(&self, experiment: &str) -> Result<HashMap<String, Vec<RunId>>, Error> {
        let sql = "
            SELECT key, run_id FROM raw_identities WHERE experiment = ? AND dependencies NOT NULL ORDER BY run_id DESC";
        let mut runs: HashMap<_, Vec<_>> = HashMap::new();
        for (key, id) in self.rows(sql, [experiment], |row| Ok((row.get(0)?, RunId(row.get(1)?))))? {
            runs.entry(key).or_default().push(id);
        }
        Ok(runs)
    }

    /// What one of those runs depends on.
    pub fn dependencies(&self, run: RunId) -> Result<Vec<u8>, Error> {
        let sql = "SELECT dependencies FROM raw_identities WHERE run_id = ?";
        self.attempt(|connection| connection.prepare_cached(sql)?.query_row([run.0], |row| row.get(0)))
    }

    /// Makes `plan` its experiment's newest, whatever the clock says, with the runs that it reuses.
    pub fn start_plan<'a>(
        &mut self,
        plan: &mut Plan,
        reused: impl IntoIterator<Item = (&'a Point, RunId)>,
    ) -> Result<(), Error> {
        let (transaction, _) = self.begin_writing()?;
        let last = self.attempt(|connection| planned(connection, &plan.experiment))?;
        plan.made = plan.made.max(last.unwrap_or(0).saturating_add(1));
        self.adopt(plan)?;
        self.attempt(|connection| {
            reused.into_iter().try_for_each(|(point, run)| place(connection, plan, point, run))?;
            transaction.commit()
        })
    }

    /// Stores a run of a batch, whole or not at all.
    pub fn insert_member(&mut self, run: &NewRun, profile: &Profile, member: &Membership) -> Result<RunId, Error> {
        self.insert_and(run, profile, |db, id| {
            let is_current = db.adopt(member.plan)?;
            db.attempt(|connection| {
                let identity = params![id.0, member.plan.experiment, member.key, member.dependencies];
                connection.execute("INSERT INTO raw_identities VALUES (?, ?, ?, ?)", identity)?;
                outputs::write(connection, id, &member.outputs)?;
                let enrol = if is_current { place } else { label };
                enrol(connection, member.plan, member.point, id)
            })
        })
    }

    /// Within a transaction, makes `plan` the current one unless there is a newer. Returns whether it then is.
    pub(crate) fn adopt(&self, plan: &Plan) -> Result<bool, Error> {
        let name = &plan.experiment;
        let last = self.attempt(|connection| planned(connection, name))?;
        if let Some(last) = last.filter(|&last| last >= plan.made) {
            return Ok(last == plan.made);
        }
        let sql = "SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE";
        if last.is_none() && !self.rows(sql, [name], |_| Ok(()))?.is_empty() {
            return Err(Error::NameTaken { path: self.path().to_owned(), name: name.clone() });
        }
        self.attempt(|connection| {
            let variables = serde_json::Value::from(plan.variables.as_slice()).to_string();
            connection.execute("REPLACE INTO raw_experiments VALUES (?, ?, ?)", (name, variables, plan.made))?;
            connection.execute("DELETE FROM raw_points WHERE experiment = ?", [name])?;
            connection.execute(&format!("DROP VIEW IF EXISTS {}", identifier(name)), [])?;
            connection.execute(&view(plan), []).map(|_| true)
        })
    }
}

fn planned(connection: &Connection, experiment: &str) -> Result<Option<i64>> {
    connection
        .query_row("SELECT planned FROM raw_experiments WHERE name = ?", [experiment], |row| row.get(0))
        .optional()
}

/// Gives a point of the current plan its run, unless it has one that started later.
pub(crate) fn place(connection: &Connection, plan: &Plan, point: &Point, run: RunId) -> Result<()> {
    let sql = "
        REPLACE INTO raw_points SELECT ?1, ?2, ?3 WHERE NOT EXISTS (
            SELECT * FROM raw_points JOIN raw_runs ON id = run
            WHERE (experiment, position) = (?1, ?2) AND started >= (SELECT started FROM raw_runs WHERE id = ?3))";
    let is_placed = connection.prepare_cached(sql)?.execute((&plan.experiment, point.position, run.0))? > 0;
    if is_placed { label(connection, plan, point, run) } else { Ok(()) }
}

/// Gives a run the name and variables of a point, in place of those that it had in an earlier plan.
fn label(connection: &Connection, plan: &Plan, point: &Point, run: RunId) -> Result<()> {
    let for_run = |sql| connection.prepare_cached(sql)?.execute([run.0]);
    for_run(
        "DELETE FROM raw_params WHERE run_id = ?1 AND key IN (SELECT name FROM raw_variables WHERE run_id = ?1 AND is_param)",
    )?;
    for_run("DELETE FROM raw_variables WHERE run_id = ?")?;
    connection.prepare_cached("UPDATE raw_runs SET name = ? WHERE id = ?")?.execute((&point.name, run.0))?;

    let mut param = connection.prepare_cached("INSERT OR IGNORE INTO raw_params VALUES (?, ?, ?)")?;
    let mut variable = connection.prepare_cached("INSERT OR IGNORE INTO raw_variables VALUES (?, ?, ?, ?)")?;
    let experiment = Param::Text(plan.experiment.clone());
    let variables = plan.variables.iter().map(String::as_str).zip(&point.values);
    for (name, value) in variables.chain([("experiment", &experiment)]) {
        let is_param = param.execute((run.0, name, value.value()))?;
        variable.execute((run.0, name, value.value(), is_param))?;
    }
    Ok(())
}

fn view(plan: &Plan) -> String {
    let variables = plan.variables.iter().map(|name| {
        let value = format!("SELECT value FROM raw_variables WHERE run_id = p.run AND name = {}", literal(name));
        format!(",\n    ({value}) AS {}", identifier(name))
    });
    let is_free = |column: &&str| !plan.variables.iter().any(|name| name.eq_ignore_ascii_case(column));
    let others = RUN_COLUMNS.into_iter().filter(is_free).map(|column| format!(", r.{column} AS {column}"));
    format!(
        "CREATE VIEW {} AS\nSELECT p.run AS run_id{}\nFROM raw_points p JOIN raw_runs r ON r.id = p.run WHERE p.experiment = {}",
        identifier(&plan.experiment),
        variables.chain(others).collect::<String>(),
        literal(&plan.experiment),
    )
}

/// A name as SQL takes it, whatever is in it.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
