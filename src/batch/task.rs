//! A share of a plan's runs, which can be written to a file and carried out anywhere that sees the same folders.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, thread};

use anyhow::{Context, bail, ensure};
use pwb_counters::MODEL_VERSION;
use pwb_store::{Database, Plan};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::plan::Order;
use super::pool::Pool;
use super::worker::{self, Assignment};
use crate::job::read_regular;
use crate::{FAILURE, RUN_FAILED};

/// Page faults are a fifth of a tiny run. These have glibc keep one heap, in huge pages where Linux offers them.
const LARGE_PAGES: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x800000:glibc.malloc.mmap_threshold=0x1000000";
const TUNABLES: &str = "GLIBC_TUNABLES";

/// What all runs of a plan have in common.
#[derive(Clone, Deserialize, Serialize)]
pub struct Setup {
    pub model_version: u32,
    pub plan: Plan,
    /// The folder of the experiment's file, in which guests start.
    pub folder: PathBuf,
    /// pwb's own files, which guests do not see.
    pub hidden: Vec<PathBuf>,
    pub keep: u64,
}

#[derive(Deserialize, Serialize)]
pub struct Task {
    pub setup: Setup,
    pub orders: Vec<Order>,
}

impl Task {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || Ok::<Self, anyhow::Error>(serde_json::from_slice(&read_regular(path)?)?);
        let task = read().with_context(|| format!("cannot use {} as a task from --plan", path.display()))?;
        ensure!(task.setup.model_version == MODEL_VERSION, "{} is for another version of pwb", path.display());
        Ok(task)
    }

    /// Deals the runs out to at most `most` files, `1.task` and so on, and returns how many there are.
    pub fn write_shares(&self, folder: &Path, most: usize) -> anyhow::Result<usize> {
        let count = most.min(self.orders.len());
        for index in 0..count {
            let orders = self.orders.iter().skip(index).step_by(count).cloned().collect();
            let text = serde_json::to_vec(&Self { setup: self.setup.clone(), orders })?;
            let path = folder.join(format!("{}.task", index + 1));
            // It can hold variables of the environment.
            let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
            file.and_then(|mut file| file.write_all(&text))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(count)
    }

    /// Carries out each run in a process of its own, with a scratch folder in `workspace`. Returns how many failed.
    ///
    /// Unless it `has_host` to itself, no run takes a second thread.
    pub fn perform(&self, db: &Path, workspace: &Path, pool: &Pool, has_host: bool) -> anyhow::Result<usize> {
        let pwb = env::current_exe()?;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let has_spare_core = has_host && 2 * pool.jobs.min(self.orders.len()) <= cores;
        let failures = pool.map("runs", &self.orders, |order, _| {
            let scratch = TempDir::with_prefix_in("run-", workspace);
            let scratch =
                scratch.with_context(|| format!("cannot make a scratch folder in {}", workspace.display()))?;
            let assignment =
                Assignment { setup: self.setup.clone(), order: order.clone(), parent: process::id(), has_spare_core };
            let mut command = Command::new(&pwb);
            command.args(["batch", "--worker", "--db"]).arg(db).env("TMPDIR", scratch.path());
            command.env(TUNABLES, env::var_os(TUNABLES).unwrap_or(LARGE_PAGES.into()));
            let output = pool.run(command.current_dir(&self.setup.folder), &serde_json::to_vec(&assignment)?);
            let output =
                output.with_context(|| format!("cannot start {} in {}", pwb.display(), self.setup.folder.display()))?;
            let said = String::from_utf8_lossy(&output.stderr);
            match output.status.code().map(|code| code as u8) {
                Some(0) => Ok(false),
                Some(RUN_FAILED) => Ok(true),
                Some(FAILURE) => bail!("{}", said.trim().trim_start_matches("pwb: ")),
                _ => {
                    pool.check()?;
                    let signal = output.status.signal().and_then(signal_hook::low_level::signal_name);
                    let how = signal.map_or(output.status.to_string(), String::from);
                    let reason = format!("the process that ran it ended with {how}");
                    worker::store_failure(&mut Database::create_or_open(db)?, &assignment, reason, &said).map(|()| true)
                }
            }
        })?;
        Ok(failures.into_iter().filter(|&has_failed| has_failed).count())
    }
}

/// The databases that tasks have written beside their files, in the order of their numbers.
pub fn databases(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension() == Some("db".as_ref()));
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    Ok(paths)
}
