//! Files that are not what they should be.

use std::fs;
use std::path::Path;

use pwb_store::{Database, Error, files_of};

use crate::sample::{demo, new_run, store};
use crate::{scratch, sqlite3};

/// Every file of a folder with its content.
fn snapshot(folder: &Path) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
    files.sort();
    files
}

#[track_caller]
fn assert_refused_untouched(path: &Path, words: &str) {
    let before = snapshot(path.parent().unwrap());
    for result in [Database::create_or_open(path), Database::open(path)] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words) && message.contains("pwb.db"), "{message}");
    }
    assert!(snapshot(path.parent().unwrap()) == before, "the files changed");
}

#[test]
fn text_is_refused() {
    let (_folder, path) = scratch();
    for text in ["\n", "notes", "SQLite format 3\0", &"notes\n".repeat(2000)] {
        fs::write(&path, text).unwrap();
        assert_refused_untouched(&path, "is not a pwb database: it is not an SQLite file");
    }
}

#[test]
fn the_path_of_a_missing_folder_does_not_become_a_file() {
    let (folder, _) = scratch();
    for name in ["results/", "results/."] {
        let message = Database::create_or_open(folder.path().join(name)).unwrap_err().to_string();
        assert!(message.ends_with("that is the path of a folder"), "{message}");
    }
    assert!(snapshot(folder.path()).is_empty());
}

#[test]
fn another_applications_database_is_refused() {
    let (_folder, path) = scratch();
    sqlite3(&path, "CREATE TABLE runs (distance)");
    assert_refused_untouched(&path, "another application's");
}

#[test]
fn another_applications_log_is_not_checkpointed() {
    let (_original_folder, original) = scratch();
    let connection = rusqlite::Connection::open(&original).unwrap();
    connection.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)").unwrap();
    let (_folder, path) = scratch();
    for extension in ["db", "db-wal"] {
        fs::copy(original.with_extension(extension), path.with_extension(extension)).unwrap();
    }
    assert_refused_untouched(&path, "another application's");
}

#[test]
fn a_newer_schema_is_refused() {
    let (_folder, path) = scratch();
    store(&path, &new_run("demo"), &demo());
    sqlite3(&path, "PRAGMA user_version = 99");
    assert_refused_untouched(&path, "newer pwb: its schema is version 99");
}

#[test]
fn a_truncated_database_is_refused() {
    let (_folder, path) = scratch();
    store(&path, &new_run("demo"), &demo());
    fs::write(&path, &fs::read(&path).unwrap()[..20_000]).unwrap();
    assert_refused_untouched(&path, "malformed");
}

#[test]
fn an_empty_file_is_a_new_database() {
    let (_folder, path) = scratch();
    fs::write(&path, "").unwrap();
    assert!(Database::open(&path).unwrap().runs().unwrap().is_empty());
    assert_eq!(path.metadata().unwrap().len(), 0);
    store(&path, &new_run("demo"), &demo());
    assert_eq!(sqlite3(&path, "PRAGMA application_id; PRAGMA user_version"), ["1886872064", "1"]);
}

#[test]
fn paths_that_cannot_be_a_database_are_named() {
    let (folder, path) = scratch();
    assert!(matches!(Database::open(&path), Err(Error::Missing(_))));
    let message = |path: &Path| Database::create_or_open(path).unwrap_err().to_string();
    assert!(message(folder.path()).ends_with("it is a folder, device or pipe"));
    assert!(message(&path.join("inner.db")).ends_with("its folder does not exist"));
    assert!(snapshot(folder.path()).is_empty());
}

#[test]
fn journals_are_looked_for_beside_a_links_target() {
    let (folder, path) = scratch();
    store(&path, &new_run("demo"), &demo());
    let link = folder.path().join("link");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let (files, target) = (files_of(&link), path.canonicalize().unwrap());
    for file in [link, target.with_extension("db-journal"), target.with_extension("db-wal"), target] {
        assert!(files.contains(&file), "{file:?} is not in {files:?}");
    }
}
