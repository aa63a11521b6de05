//! Runs a user's SQL.
//!
//! The file is open read-only, which leaves `ATTACH`, and `VACUUM INTO` through it, as the only ways to write a file.
//! Temporary tables and views are allowed.

use std::path::Path;

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, ErrorCode};

use crate::{Database, Error, maths};

/// A value in a result.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// NULL.
    Null,
    /// An integer.
    Integer(i64),
    /// A real.
    Real(f64),
    /// Text, or a blob in hex.
    Text(String),
}

/// The result of one statement.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    /// The names of the columns, which need not be distinct.
    pub columns: Vec<String>,
    /// One value for each column.
    pub rows: Vec<Vec<Value>>,
}

impl Database {
    /// Runs the statements of `sql` on the database at `path`, and returns the results of those that have columns.
    ///
    /// The results are complete before any is printed, so a pager never holds a lock that a run is waiting for.
    pub fn query(path: &Path, sql: &str) -> Result<Vec<Rows>, Error> {
        let mut db = Self::open(path)?;
        db.attempt(maths::define)?;
        db.connection.authorizer(Some(deny_attach)).map_err(|cause| Error::sqlite(path, cause))?;
        run_statements(&db.connection, sql).map_err(|error| Error::Query(describe(error)))
    }
}

fn deny_attach(context: AuthContext<'_>) -> Authorization {
    match context.action {
        // The file name of an ATTACH is unknown when it is an expression.
        AuthAction::Attach { .. } | AuthAction::Unknown { code: rusqlite::ffi::SQLITE_ATTACH, .. } => {
            Authorization::Deny
        }
        _ => Authorization::Allow,
    }
}

fn run_statements(connection: &Connection, sql: &str) -> rusqlite::Result<Vec<Rows>> {
    // SQLite would take a NUL for the end of the text.
    std::ffi::CString::new(sql)?;
    let mut results = Vec::new();
    let mut statements = Batch::new(connection, sql);
    while let Some(mut statement) = statements.next()? {
        let columns: Vec<String> = statement.column_names().map(String::from).collect();
        let rows =
            statement.query_map([], |row| (0..columns.len()).map(|at| row.get_ref(at).map(value_of)).collect())?;
        let rows = rows.collect::<Result<_, _>>()?;
        if !columns.is_empty() {
            results.push(Rows { columns, rows });
        }
    }
    Ok(results)
}

fn value_of(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Value::Text(bytes.iter().map(|byte| format!("{byte:02x}")).collect()),
    }
}

fn describe(error: rusqlite::Error) -> String {
    use rusqlite::Error::{InvalidParameterCount, NulError, SqlInputError};
    let code = if let SqlInputError { error, .. } = &error { Some(error.code) } else { error.sqlite_error_code() };
    match (code, error) {
        (Some(ErrorCode::ReadOnly), _) => "pwb sql only reads, and this statement would change the database".into(),
        (Some(ErrorCode::AuthorizationForStatementDenied), _) => {
            "pwb sql only reads its own database, so ATTACH and VACUUM are not allowed".into()
        }
        (_, SqlInputError { msg, .. }) => msg,
        (_, InvalidParameterCount(..)) => "the query has a parameter, such as ? or $name, with no value".into(),
        (_, NulError(_)) => "the query contains a NUL byte; it must be UTF-8 text".into(),
        (_, error) => error.to_string(),
    }
}
