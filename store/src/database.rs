//! Opening a database.
//!
//! The file uses SQLite's rollback journal rather than a write-ahead log. At rest it is then a single file, which can
//! be copied, committed or read from a read-only folder. Writers take turns, each for the moment that it takes to
//! append rows that it has already worked out.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{fs, io, thread};

use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};

use crate::header::{self, Content};
use crate::{Error, schema};

/// How long to wait for a lock. Giving up can lose a run that took hours.
const PATIENCE: Duration = Duration::from_secs(600);
/// How long to wait before saying so. Other runs hold the lock for less.
const SILENCE: Duration = Duration::from_secs(2);
/// Storing a small run takes a few times this.
const RETRY: Duration = Duration::from_millis(1);

/// SQLite's busy handler can carry no data of its own.
static WAIT_NOTICE: OnceLock<fn()> = OnceLock::new();

/// Has `notice` called once in each long wait for a lock, on any database. Only the first `notice` is kept.
pub fn announce_waits(notice: fn()) {
    WAIT_NOTICE.get_or_init(|| notice);
}

fn keep_waiting(attempts: i32) -> bool {
    let waited = RETRY * attempts.unsigned_abs();
    if let Some(notice) = WAIT_NOTICE.get().filter(|_| waited == SILENCE) {
        notice();
    }
    thread::sleep(RETRY);
    waited < PATIENCE
}

/// An open results database.
#[derive(Debug)]
pub struct Database {
    pub(crate) connection: Connection,
    path: PathBuf,
}

impl Database {
    /// Opens a database for writing. A missing or empty file becomes a new database.
    pub fn create_or_open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let db = Self::connect(path.as_ref(), OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        let (transaction, version) = db.begin_writing()?;
        db.attempt(|_| {
            if version < schema::VERSION {
                schema::upgrade(&transaction, version)?;
                transaction.commit()
            } else {
                // A trial write, so that a read-only folder is found before the run and not after it.
                schema::stamp(&transaction)?;
                transaction.rollback()
            }
        })?;
        Ok(db)
    }

    /// Opens for writing a database that another process has just opened with [`Self::create_or_open`].
    pub fn reopen(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::connect(path.as_ref(), OpenFlags::SQLITE_OPEN_READ_WRITE)
    }

    /// Opens an existing database for reading.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut db = Self::connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let version = match db.version() {
            // A writer was killed. Only a connection that may write can undo its unfinished transaction.
            Err(Error::Unrecovered(_)) => {
                let recovered = Self::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?.version();
                recovered.map_err(|_| Error::Unrecovered(path.to_owned()))?;
                db.version()?
            }
            version => version?,
        };
        if version == 0 {
            db.connection = db.attempt(|_| without_runs())?;
        }
        Ok(db)
    }

    /// Stands in for a database that has not been created yet.
    pub(crate) fn unborn(path: &Path) -> Result<Self, Error> {
        Ok(Self { connection: without_runs().map_err(|cause| Error::sqlite(path, cause))?, path: path.to_owned() })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Does some work with SQLite, naming this database in any error.
    pub(crate) fn attempt<'a, T>(
        &'a self,
        work: impl FnOnce(&'a Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        work(&self.connection).map_err(|cause| Error::sqlite(&self.path, cause))
    }

    /// Waits for the turn to write. Also returns the schema's version, which another writer may just have raised.
    pub(crate) fn begin_writing(&self) -> Result<(Transaction<'_>, u32), Error> {
        let transaction = self.attempt(|db| Transaction::new_unchecked(db, TransactionBehavior::Immediate))?;
        Ok((transaction, self.version()?))
    }

    fn connect(path: &Path, flags: OpenFlags) -> Result<Self, Error> {
        check_file(path, flags.contains(OpenFlags::SQLITE_OPEN_CREATE))?;
        // After "./", neither ":memory:" nor "file:" means anything to SQLite.
        let connection =
            Connection::open_with_flags(Path::new(".").join(path), flags | OpenFlags::SQLITE_OPEN_NO_MUTEX);
        // SQLite says only that it failed. The reason is that of the last system call, which for a file that cannot
        // be created is an attempt to read it.
        let connection = connection.map_err(|_| match io::Error::last_os_error() {
            cause if cause.kind() == io::ErrorKind::NotFound => Error::ReadOnly(path.to_owned()),
            cause => Error::Open { path: path.to_owned(), cause },
        })?;
        let mut db = Self { connection, path: path.to_owned() };
        db.connection.busy_handler(Some(keep_waiting)).map_err(|cause| Error::sqlite(path, cause))?;
        match db.attempt(header::identify)? {
            Content::Pwb(version) => db.known(version).map(|_| db),
            Content::Foreign(reason) => Err(Error::Foreign { path: db.path, reason }),
        }
    }

    fn version(&self) -> Result<u32, Error> {
        self.known(self.attempt(schema::version)?)
    }

    fn known(&self, version: u32) -> Result<u32, Error> {
        if version > schema::VERSION {
            return Err(Error::Newer { path: self.path.clone(), found: version, known: schema::VERSION });
        }
        Ok(version)
    }
}

/// Checks that `path` is a regular file, or one that may be created in a folder that exists.
fn check_file(path: &Path, may_create: bool) -> Result<(), Error> {
    let cannot_open = |cause| Error::Open { path: path.to_owned(), cause };
    // SQLite would drop the end of "results/", and make a file that no later command finds by that path.
    let names_file = path.file_name().is_some_and(|name| path.as_os_str().as_bytes().ends_with(name.as_bytes()));
    match fs::metadata(path) {
        Ok(file) if file.is_file() => Ok(()),
        Ok(_) => Err(Error::Foreign { path: path.to_owned(), reason: "it is a folder, device or pipe" }),
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cannot_open(cause)),
        Err(_) if !may_create => Err(Error::Missing(path.to_owned())),
        Err(_) if !names_file => Err(cannot_open(io::Error::other("that is the path of a folder"))),
        Err(_) if Path::new(".").join(path).parent().is_some_and(Path::is_dir) => Ok(()),
        Err(_) => Err(cannot_open(io::Error::other("its folder does not exist"))),
    }
}

/// Stands in for an empty file, which a reader may not set up.
fn without_runs() -> rusqlite::Result<Connection> {
    let connection = Connection::open_in_memory()?;
    schema::upgrade(&connection, 0)?;
    connection.pragma_update(None, "query_only", true)?;
    Ok(connection)
}

/// The database and its journal files, whether or not they exist. Guests must not write to them.
pub fn files_of(path: &Path) -> Vec<PathBuf> {
    // SQLite puts the journals beside the target of a symbolic link.
    let target = fs::canonicalize(path).ok().filter(|target| target != path);
    let with_suffix = |path: &Path, suffix: &str| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        PathBuf::from(name)
    };
    let names = std::iter::once(path).chain(target.as_deref());
    names.flat_map(|path| ["", "-journal", "-wal", "-shm"].map(|suffix| with_suffix(path, suffix))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let db = Database::create_or_open(folder.path().join("pwb.db")).unwrap();
        // SQLite reports this limit with the same code as a full disk.
        let sql = "PRAGMA max_page_count = 1; CREATE TABLE large AS SELECT zeroblob(100000)";
        assert!(matches!(db.attempt(|connection| connection.execute_batch(sql)), Err(Error::Full(_))));
    }
}
