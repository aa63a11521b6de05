//! Tells what a file is from its first bytes, before SQLite gets to use it.
//!
//! Even a query can change another application's database, by replaying its journal or checkpointing its log, and
//! SQLite takes any file of one byte for an empty database.

use rusqlite::{Connection, ffi};

use crate::schema::APPLICATION_ID;

const MAGIC: &[u8] = b"SQLite format 3\0";
const USER_VERSION_OFFSET: usize = 60;
const APPLICATION_ID_OFFSET: usize = 68;

/// What a file holds.
pub enum Content {
    /// A pwb database with this schema version; 0 for an empty file.
    Pwb(u32),
    /// Something else, as described.
    Foreign(&'static str),
}

/// Looks at the file behind a connection that has not run a statement yet.
pub fn identify(connection: &Connection) -> rusqlite::Result<Content> {
    if !read_start(connection, &mut [0])? {
        return Ok(Content::Pwb(0));
    }
    let mut header = [0; 100];
    let is_sqlite = read_start(connection, &mut header)? && header.starts_with(MAGIC);
    let word = |offset: usize| u32::from_be_bytes(std::array::from_fn(|byte| header[offset + byte]));
    Ok(if !is_sqlite {
        Content::Foreign("it is not an SQLite file")
    } else if word(APPLICATION_ID_OFFSET) != APPLICATION_ID {
        Content::Foreign("it is another application's SQLite file")
    } else {
        Content::Pwb(word(USER_VERSION_OFFSET))
    })
}

/// Fills `buffer` from the start of the file, or returns false if the file is too short.
///
/// This borrows SQLite's descriptor. Closing one of our own would release the POSIX locks that other connections of
/// this process hold on the file.
fn read_start(connection: &Connection, buffer: &mut [u8]) -> rusqlite::Result<bool> {
    let mut file: *mut ffi::sqlite3_file = std::ptr::null_mut();
    // SAFETY: the connection is open and this thread's alone. SQLITE_FCNTL_FILE_POINTER stores a pointer that is valid
    // while it stays open, both pointers are checked for null, and xRead writes at most the length that it is given.
    let code = unsafe {
        let answer = (&raw mut file).cast();
        ffi::sqlite3_file_control(connection.handle(), c"main".as_ptr(), ffi::SQLITE_FCNTL_FILE_POINTER, answer);
        match file.as_ref().and_then(|file| file.pMethods.as_ref()).and_then(|methods| methods.xRead) {
            Some(read) => read(file, buffer.as_mut_ptr().cast(), buffer.len() as i32, 0),
            None => ffi::SQLITE_CANTOPEN,
        }
    };
    match code {
        ffi::SQLITE_OK => Ok(true),
        ffi::SQLITE_IOERR_SHORT_READ => Ok(false),
        _ => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(code), None)),
    }
}
