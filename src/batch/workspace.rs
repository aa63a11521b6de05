//! The folder beside the database in which a batch keeps its programs, scratch folders and Slurm's files.
//!
//! Its name follows from the database and the experiment. So a batch finds what a killed one left, and two batches of
//! one experiment take turns instead of doing the same runs.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Context;

use super::pool::{GLANCE, Pool};
use crate::output;

pub struct Workspace {
    path: PathBuf,
    _lock: File,
}

impl Workspace {
    pub fn path_for(db: &Path, experiment: &str) -> PathBuf {
        db.with_added_extension(format!("batch-{:.8}", super::hash(&experiment.to_ascii_lowercase()).to_hex()))
    }

    /// Waits until no other batch has it.
    pub fn claim(db: &Path, experiment: &str, pool: &Pool) -> anyhow::Result<Self> {
        let path = Self::path_for(db, experiment);
        for attempt in 0.. {
            if let Some(lock) = try_lock(&path).with_context(|| format!("cannot use the folder {}", path.display()))? {
                let workspace = Self { path, _lock: lock };
                // A worker of a killed batch may still be dying in there.
                let _ = fs::remove_dir_all(workspace.local());
                fs::create_dir_all(workspace.local()).with_context(|| workspace.path.display().to_string())?;
                return Ok(workspace);
            }
            if attempt == 5 && !pool.is_quiet {
                output::warn(&format!("waiting for another batch of {experiment} to end"));
            }
            pool.check()?;
            thread::sleep(GLANCE);
        }
        unreachable!("the attempts have no end")
    }

    /// For what no later batch needs.
    pub fn local(&self) -> PathBuf {
        self.path.join("local")
    }

    /// For the tasks of a job array. It exists until their results have been merged.
    pub fn slurm(&self) -> PathBuf {
        self.path.join("slurm")
    }
}

fn try_lock(folder: &Path) -> io::Result<Option<File>> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let file = File::create(folder.join("lock"))?;
    match file.try_lock() {
        // The last holder may have removed it meanwhile.
        Ok(()) => Ok((file.metadata()?.nlink() > 0).then_some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // What stays is removed by the next batch.
        let _ = fs::remove_dir_all(if self.slurm().exists() { self.local() } else { self.path.clone() });
    }
}
