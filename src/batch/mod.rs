//! Experiments: one file that describes many runs.
//!
//! The file is read ([`file`]) and each combination of its variables checked ([`case`]). Programs are compiled and stored
//! runs picked for reuse ([`plan`]). The rest are carried out here or handed out ([`task`], [`slurm`]), each by a process
//! that stores its own run ([`worker`]). The database is the only record of progress, so a batch can die at any moment.

mod case;
mod document;
mod file;
mod kept;
mod keys;
mod matrix;
mod plan;
mod pool;
mod slurm;
mod summary;
mod task;
mod worker;
mod workspace;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::UNIX_EPOCH;
use std::{env, fs};

use anyhow::{Context, anyhow, ensure};
use pwb_counters::MODEL_VERSION;
use pwb_report::{Table, counted};
use pwb_store::{Database, Plan};
use tempfile::TempDir;

use self::case::Case;
use self::document::Mistake;
use self::file::Experiment;
pub use self::pool::{Interrupted, Pool};
use self::task::{Setup, Task};
pub use self::worker::work;
use self::workspace::Workspace;
use crate::job::read_regular;
use crate::{RUN_FAILED, output};

const LARGEST_FILE: u64 = 16 << 20;

/// Where the runs are to be carried out.
pub enum Destination {
    Here,
    /// As a job array of at most so many tasks, of which at most `at_once` run together.
    Slurm {
        tasks: usize,
        at_once: Option<usize>,
    },
    /// By whoever takes the task files from this folder.
    Folder {
        path: PathBuf,
        tasks: usize,
    },
}

/// An experiment whose file has been checked.
pub struct Batch {
    experiment: Experiment,
    cases: Vec<Case>,
    setup: Setup,
    db: PathBuf,
    /// The working folder that pwb was started in.
    origin: PathBuf,
}

impl Batch {
    /// Reads the file, and makes its folder the working folder.
    pub fn read(path: &Path, db: &Path) -> anyhow::Result<Self> {
        let read = || {
            ensure!(fs::metadata(path)?.len() <= LARGEST_FILE, "it is larger than {} MiB", LARGEST_FILE >> 20);
            String::from_utf8(read_regular(path)?).map_err(|_| anyhow!("it is not UTF-8 text"))
        };
        let text = read().with_context(|| format!("cannot read {}", path.display()))?;
        let locate = |mistake: Mistake| anyhow!("{}, line {}: {}", path.display(), mistake.line, mistake.message);
        let experiment =
            Experiment::read(&text, &path.file_stem().unwrap_or_default().to_string_lossy()).map_err(locate)?;

        let (origin, db) = (env::current_dir()?, real_path(db)?);
        env::set_current_dir(origin.join(path).parent().unwrap_or(&origin))?;
        let cases = case::cases(&experiment).map_err(locate)?;
        let plan = Plan {
            experiment: experiment.name.clone(),
            variables: experiment.matrix.variables.iter().map(|variable| variable.name.clone()).collect(),
            made: UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64,
        };
        let hidden = [pwb_store::files_of(&db), vec![Workspace::path_for(&db, &experiment.name)]].concat();
        let setup =
            Setup { model_version: MODEL_VERSION, plan, folder: env::current_dir()?, hidden, keep: experiment.keep };
        Ok(Self { experiment, cases, setup, db, origin })
    }

    /// The runs, with those that would be reused. The database is left as it is.
    pub fn list(self, pool: &Pool) -> anyhow::Result<Table> {
        let commands: Vec<_> = self.cases.iter().map(|case| (case.point.clone(), case.command())).collect();
        let (name, mut reused) = (&self.experiment.name, vec![None; commands.len()]);
        if let Some(db) = self.db.exists().then(|| Database::open(&self.db)).transpose()?
            && !db.reusable_runs(name)?.is_empty()
        {
            let orders = plan::orders(self.cases, TempDir::with_prefix("pwb-")?.path(), pool)?;
            reused = plan::reuse(&db, name, &orders, &self.setup.hidden)?;
        }
        let rows = commands.iter().zip(reused).map(|((point, command), run)| (point, command.clone(), run));
        Ok(summary::listing(&self.setup.plan.variables, rows))
    }

    /// Sees to it that every run is in the database, or for [`Destination::Folder`] in a task.
    pub fn run(mut self, destination: &Destination, pool: &Pool) -> anyhow::Result<ExitCode> {
        let name = &self.experiment.name;
        let mut db = Database::create_or_open(&self.db)?;
        let workspace = Workspace::claim(&self.db, name, pool)?;
        if workspace.slurm().exists() {
            tell(pool, "collecting the runs of the Slurm array that an earlier batch left");
            slurm::collect(&workspace.slurm(), &mut db, pool)?;
        }
        let folder = match destination {
            Destination::Here => workspace.local(),
            Destination::Slurm { .. } => empty_folder(&workspace.slurm())?,
            Destination::Folder { path, .. } => empty_folder(&self.origin.join(path))?,
        };
        self.setup.hidden.push(folder.clone());

        let orders = plan::orders(self.cases, &folder, pool)?;
        let reused = plan::reuse(&db, name, &orders, &self.setup.hidden)?;
        let points = orders.iter().zip(&reused).filter_map(|(order, run)| Some((&order.point, (*run)?)));
        db.start_plan(&mut self.setup.plan, points)?;
        let orders = orders.into_iter().zip(&reused).filter(|(_, run)| run.is_none()).map(|(order, _)| order);
        let task = Task { setup: self.setup, orders: orders.collect() };
        let (size, to_run) = (reused.len(), task.orders.len());

        match *destination {
            Destination::Here => _ = task.perform(&self.db, &folder, pool, true)?,
            Destination::Slurm { tasks, at_once } => {
                if to_run > 0 {
                    let id = slurm::submit(&task, &folder, &self.experiment.slurm, tasks, at_once);
                    let id = id.inspect_err(|_| _ = fs::remove_dir_all(&folder))?;
                    tell(pool, &format!("submitted {} as Slurm job {id}", counted(to_run, "run")));
                }
                slurm::collect(&folder, &mut db, pool)?;
            }
            Destination::Folder { ref path, tasks } => {
                let (tasks, path) = (counted(task.write_shares(&folder, tasks)?, "task"), path.display());
                tell(
                    pool,
                    &format!("{name}: {} in {tasks} in {path}, and {} reused", counted(to_run, "run"), size - to_run),
                );
                return Ok(ExitCode::SUCCESS);
            }
        }
        env::set_current_dir(&self.origin)?;
        summary::conclude(&db, &task.setup.plan, size, size - to_run, pool.is_quiet)
    }
}

/// Carries out those runs of a task's file that `db` does not have yet.
pub fn run_task(path: &Path, db: &Path, pool: &Pool) -> anyhow::Result<ExitCode> {
    let (mut task, path) = (Task::read(path)?, real_path(db)?);
    let db = Database::create_or_open(&path)?;
    let workspace = TempDir::with_prefix("pwb-").context("cannot make a scratch folder")?;
    let (workspace, setup) = (workspace.path().canonicalize()?, &mut task.setup);
    setup.hidden.extend(pwb_store::files_of(&path).into_iter().chain([workspace.clone()]));
    env::set_current_dir(&setup.folder).with_context(|| format!("cannot enter {}", setup.folder.display()))?;

    // Slurm starts a task again if its node fails.
    let stored = plan::reuse(&db, &setup.plan.experiment, &task.orders, &setup.hidden)?;
    let current = db.plans()?.into_iter().find(|plan| plan.made == setup.plan.made);
    let points = current.map(|plan| db.points(&plan)).transpose()?.unwrap_or_default();
    let placed: HashSet<_> = points.into_iter().map(|(_, run)| run).collect();
    let (mut stored, mut failures) = (stored.into_iter(), 0);
    for order in std::mem::take(&mut task.orders) {
        match stored.next().flatten().filter(|run| placed.contains(run)).map(|id| db.run(id)).transpose()? {
            Some(run) => failures += usize::from(!worker::succeeded(run.status, run.exit_code)),
            None => task.orders.push(order),
        }
    }
    failures += task.perform(&path, &workspace, pool, false)?;
    Ok(if failures == 0 { ExitCode::SUCCESS } else { RUN_FAILED.into() })
}

fn tell(pool: &Pool, news: &str) {
    if !pool.is_quiet {
        output::warn(news);
    }
}

/// An absolute path without links, for a file that need not exist.
fn real_path(path: &Path) -> anyhow::Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    // What is wrong with a path that has no folder is for the database to say.
    let in_folder = || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    let is_file_name = !path.as_os_str().as_encoded_bytes().ends_with(b"/");
    Ok(absolute.canonicalize().ok().or_else(in_folder).filter(|_| is_file_name).unwrap_or(absolute))
}

/// Tasks of two plans in one folder would be run and merged together.
fn empty_folder(path: &Path) -> anyhow::Result<PathBuf> {
    let make = || {
        fs::create_dir_all(path)?;
        ensure!(fs::read_dir(path)?.next().is_none(), "it is not empty; merge the results in it, then remove it");
        Ok(path.canonicalize()?)
    };
    make().with_context(|| format!("cannot put the tasks in {}", path.display()))
}

/// A hash that is the same for equal values in every build of pwb.
fn hash(value: &impl serde::Serialize) -> blake3::Hash {
    blake3::hash(&serde_json::to_vec(value).expect("no map and no path that is not text is hashed"))
}
