//! The views of a database as SQLite lists them, with their meanings.

use std::path::Path;

use pwb_counters::event;

use super::meanings::{COLUMNS, EXPERIMENT_ROW, VARIABLE, VIEWS};
use crate::{Database, Error};

/// A view that users can query.
#[derive(Clone, Debug)]
pub struct View {
    /// Its name.
    pub name: String,
    /// What it has one row for each of, unless it is a user's own.
    pub row: Option<String>,
    /// Its columns, in order.
    pub columns: Vec<Column>,
}

/// A column of a view.
#[derive(Clone, Debug)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub meaning: Option<String>,
}

impl Database {
    /// The views of the database at `path`, or those of a new one if there is none yet.
    pub fn views(path: &Path) -> Result<Vec<View>, Error> {
        let db = match Self::open(path) {
            Err(Error::Missing(_)) => Self::unborn(path),
            db => db,
        }?;
        let sql = "SELECT name FROM sqlite_master WHERE type = 'view' AND name NOT GLOB 'raw_*' ORDER BY name";
        let mut names: Vec<String> = db.rows(sql, [], |row| row.get(0))?;
        let place = |name: &str| VIEWS.iter().position(|(view, _)| *view == name);
        names.sort_by_key(|name| place(name).unwrap_or(usize::MAX));
        let plans = db.plans()?;
        let view = |name: String| {
            let variables = plans.iter().find(|plan| plan.experiment == name).map(|plan| &plan.variables);
            let row = place(&name).map(|at| VIEWS[at].1).or(variables.map(|_| EXPERIMENT_ROW)).map(String::from);
            let column = |column: String| {
                let is_variable = variables.is_some_and(|variables| variables.contains(&column));
                let meaning =
                    if is_variable { Some(VARIABLE.into()) } else { row.as_ref().and(meaning(&name, &column)) };
                Column { name: column, meaning }
            };
            let columns = db.rows("SELECT name FROM pragma_table_info(?)", [&name], |it| it.get(0).map(column));
            // A user's own view may refer to something that is gone.
            let columns = if row.is_some() { columns? } else { columns.unwrap_or_default() };
            Ok(View { name, row, columns })
        };
        names.into_iter().map(view).collect()
    }
}

fn meaning(view: &str, column: &str) -> Option<String> {
    let find = |key: &str| COLUMNS.iter().find(|(keys, _)| keys.split(' ').any(|it| it == key)).map(|&(_, it)| it);
    let event = || event::COMMON.iter().find(|event| view == "profile" && event.name == column);
    let own_count = || event().map(|event| format!("{}, in its own code", event.meaning.trim_end_matches('.')));
    find(&format!("{view}.{column}")).map(String::from).or_else(own_count).or_else(|| find(column).map(String::from))
}
