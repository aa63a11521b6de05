//! The versions of the schema.
//!
//! A released migration never changes: add another. Views hold no data, so there is only their newest form, and each
//! upgrade makes them afresh. A change to a view alone therefore needs a migration too, which may be empty.

mod meanings;
pub mod views;

use rusqlite::Connection;

/// "pwb" and a zero byte, in the file's header.
pub const APPLICATION_ID: u32 = u32::from_be_bytes(*b"pwb\0");

/// The one at index `n` takes the tables from version `n` to `n + 1`.
const MIGRATIONS: &[&str] = &[include_str!("schema/v1.sql")];
const VIEWS: &str = include_str!("schema/views.sql");

/// The version that this pwb writes.
pub const VERSION: u32 = MIGRATIONS.len() as u32;

/// The version of a database; 0 if it is empty.
pub fn version(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// Records in the header that the file is a pwb database of the current version.
pub fn stamp(connection: &Connection) -> rusqlite::Result<()> {
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.pragma_update(None, "user_version", VERSION)
}

/// The names of the views that every database has.
pub fn views() -> impl Iterator<Item = &'static str> {
    VIEWS.lines().filter_map(|line| line.strip_prefix("CREATE VIEW ")?.strip_suffix(" AS"))
}

/// Brings a database up to date from an older version, within the caller's transaction.
pub fn upgrade(connection: &Connection, from: u32) -> rusqlite::Result<()> {
    // By name, so that views which the user has added stay.
    for view in views() {
        connection.execute_batch(&format!("DROP VIEW IF EXISTS {view}"))?;
    }
    for migration in &MIGRATIONS[from as usize..] {
        connection.execute_batch(migration)?;
    }
    connection.execute_batch(VIEWS)?;
    stamp(connection)
}
