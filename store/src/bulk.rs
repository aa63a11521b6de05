//! Inserts many rows quickly.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::RunId;

/// Within one statement SQLite keeps its place at the end of the table, which saves a search for each row.
const ROWS_PER_STATEMENT: usize = 32;

/// Something that can be stored in a column.
pub trait Field<'a> {
    fn value(self) -> ValueRef<'a>;
}

macro_rules! integer_fields {
    ($($type:ty),*) => {$(
        impl<'a> Field<'a> for $type {
            fn value(self) -> ValueRef<'a> {
                // Only an address can have the top bit set, and it keeps its bits.
                ValueRef::Integer(self as i64)
            }
        }
    )*};
}
integer_fields!(bool, u32, u64, usize);

impl<'a> Field<'a> for &'a str {
    fn value(self) -> ValueRef<'a> {
        self.into()
    }
}

impl<'a> Field<'a> for ValueRef<'a> {
    fn value(self) -> ValueRef<'a> {
        self
    }
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn value(self) -> ValueRef<'a> {
        self.map_or(ValueRef::Null, T::value)
    }
}

/// The columns of a row that follow `run_id`.
macro_rules! row {
    ($($field:expr),* $(,)?) => { [$($crate::bulk::Field::value($field)),*] };
}
pub(crate) use row;

/// Adds the rows of one run to tables.
pub struct Appender<'a> {
    pub connection: &'a Connection,
    pub run: RunId,
}

impl Appender<'_> {
    /// Adds rows, which is fastest in the order of the table's key.
    pub fn append<'a, const COLUMNS: usize>(
        &self,
        table: &str,
        rows: impl IntoIterator<Item = [ValueRef<'a>; COLUMNS]>,
    ) -> rusqlite::Result<()> {
        self.append_sparse(table, [true; COLUMNS], rows)
    }

    /// The same, but quicker if only the `filled` columns are ever anything but NULL.
    pub fn append_sparse<'a, const COLUMNS: usize>(
        &self,
        table: &str,
        filled: [bool; COLUMNS],
        rows: impl IntoIterator<Item = [ValueRef<'a>; COLUMNS]>,
    ) -> rusqlite::Result<()> {
        let places = filled.map(|is_filled| if is_filled { ",?" } else { ",NULL" }).concat();
        let columns: Vec<_> = (0..COLUMNS).filter(|&column| filled[column]).collect();
        let mut rows = rows.into_iter().fuse();
        let mut batch: Vec<_> = rows.by_ref().take(ROWS_PER_STATEMENT).collect();
        while !batch.is_empty() {
            let size = batch.len();
            let values = vec![format!("({}{places})", self.run); size].join(",");
            // OR FAIL spares SQLite a journal for each statement. Any failure rolls back the whole run.
            let mut statement = self.connection.prepare(&format!("INSERT OR FAIL INTO {table} VALUES {values}"))?;
            while batch.len() == size {
                for (nth, row) in batch.iter().enumerate() {
                    for (index, &column) in (nth * columns.len() + 1..).zip(&columns) {
                        statement.raw_bind_parameter(index, row[column])?;
                    }
                }
                batch.clear();
                statement.raw_execute()?;
                batch.extend(rows.by_ref().take(ROWS_PER_STATEMENT));
            }
        }
        Ok(())
    }
}
