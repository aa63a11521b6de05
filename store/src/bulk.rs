//! Inserts many rows quickly.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi};

use crate::RunId;

/// Within one statement SQLite keeps its place at the end of the table, which saves a search for each row.
const ROWS_PER_STATEMENT: usize = 32;

const UTF8: u8 = ffi::SQLITE_UTF8 as u8;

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
            let mut insert = Insert::new(self.connection, &format!("INSERT OR FAIL INTO {table} VALUES {values}"))?;
            while batch.len() == size {
                for (nth, row) in batch.iter().enumerate() {
                    for (index, &column) in (nth * columns.len()..).zip(&columns) {
                        insert.bind(index, row[column])?;
                    }
                }
                batch.clear();
                insert.execute()?;
                batch.extend(rows.by_ref().take(ROWS_PER_STATEMENT));
            }
        }
        Ok(())
    }
}

/// A prepared statement. rusqlite's own spends a quarter of an insert on binding, and copies every text.
struct Insert<'a> {
    connection: &'a Connection,
    statement: *mut ffi::sqlite3_stmt,
    /// The integer that each parameter holds. Most are the same from one batch to the next.
    integers: Vec<Option<i64>>,
}

impl<'a> Insert<'a> {
    fn new(connection: &'a Connection, sql: &str) -> rusqlite::Result<Self> {
        let mut insert = Self { connection, statement: null_mut(), integers: vec![None; sql.matches('?').count()] };
        let (text, length, answer) = (sql.as_ptr().cast(), sql.len() as c_int, &raw mut insert.statement);
        // SAFETY: the connection is open and this thread's alone, and the length is that of the text.
        insert.check(unsafe { ffi::sqlite3_prepare_v2(connection.handle(), text, length, answer, null_mut()) })?;
        Ok(insert)
    }

    #[inline]
    fn bind(&mut self, index: usize, value: ValueRef<'a>) -> rusqlite::Result<()> {
        let integer = if let ValueRef::Integer(integer) = value { Some(integer) } else { None };
        if std::mem::replace(&mut self.integers[index], integer) == integer && integer.is_some() {
            return Ok(());
        }
        let (statement, at, kept) = (self.statement, index as c_int + 1, ffi::SQLITE_STATIC());
        // SAFETY: the statement is prepared, and texts and blobs outlive it. A slice's pointer is never null.
        self.check(unsafe {
            match value {
                ValueRef::Null => ffi::sqlite3_bind_null(statement, at),
                ValueRef::Integer(integer) => ffi::sqlite3_bind_int64(statement, at, integer),
                ValueRef::Real(real) => ffi::sqlite3_bind_double(statement, at, real),
                ValueRef::Text(it) => {
                    ffi::sqlite3_bind_text64(statement, at, it.as_ptr().cast(), it.len() as u64, kept, UTF8)
                }
                ValueRef::Blob(it) => {
                    ffi::sqlite3_bind_blob64(statement, at, it.as_ptr().cast(), it.len() as u64, kept)
                }
            }
        })
    }

    fn execute(&mut self) -> rusqlite::Result<()> {
        // SAFETY: the statement is prepared. Resetting it gives the error of the step, if there was one.
        self.check(unsafe {
            ffi::sqlite3_step(self.statement);
            ffi::sqlite3_reset(self.statement)
        })
    }

    #[inline]
    fn check(&self, code: c_int) -> rusqlite::Result<()> {
        if code == ffi::SQLITE_OK {
            return Ok(());
        }
        // SAFETY: an open connection always has a message, which is copied before the next call.
        let message = unsafe { CStr::from_ptr(ffi::sqlite3_errmsg(self.connection.handle())) };
        Err(rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(message.to_string_lossy().into())))
    }
}

impl Drop for Insert<'_> {
    fn drop(&mut self) {
        // SAFETY: the statement is prepared or null, and is not used again.
        unsafe { ffi::sqlite3_finalize(self.statement) };
    }
}
