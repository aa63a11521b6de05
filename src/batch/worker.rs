//! The process that carries out one run of a batch and stores it. Its scratch folder is its `$TMPDIR`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::ExitCode;
use std::{env, os};

use anyhow::{Context, bail, ensure};
use pwb_counters::profile::Profile;
use pwb_emu::Watch;
use pwb_linux::{Aspect, Files, Observations, Scratch};
use pwb_store::{Database, Membership, NewRun, Output, Status};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};

use super::case::parse_job;
use super::kept::{self, Streams};
use super::keys::PARSER;
use super::plan::{Build, Order};
use super::task::Setup;
use crate::job::{Job, Loaded, ends_alike};
use crate::{RUN_FAILED, memory, output, signals};

/// What a worker reads from its standard input.
#[derive(Deserialize, Serialize)]
pub struct Assignment {
    pub setup: Setup,
    pub order: Order,
    /// The process of the batch.
    pub parent: u32,
    pub has_spare_core: bool,
}

/// Exits with [`RUN_FAILED`] if the run is stored but did not succeed. An error means that the batch cannot go on.
pub fn work(db_path: &Path) -> anyhow::Result<ExitCode> {
    memory::share_heap();
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let mut text = Vec::new();
    io::stdin().read_to_end(&mut text)?;
    let assignment: Assignment = serde_json::from_slice(&text)?;
    ensure!(os::unix::process::parent_id() == assignment.parent, "the batch has ended");
    let setup = &assignment.setup;
    let watch = Watch::default();
    signals::catch(&watch)?;
    let mut db = Database::reopen(db_path)?;

    let observations = Observations::new(setup.hidden.clone());
    let cannot_write = || format!("cannot write to the scratch folder {}", env::temp_dir().display());
    let scratch = Scratch::observed(observations.clone()).with_context(cannot_write)?;
    let mut job = assignment.job()?;
    job.world.files = Files::Scratch(scratch.clone());
    let streams = Streams::capture(setup.keep)?;
    let (run, profile) = match assignment.load(&mut job, &observations, watch) {
        Ok(loaded) => loaded.run(),
        Err(error) => (NewRun { message: Some(format!("{error:#}")), ..job.describe() }, Profile::default()),
    };
    let mut outputs = streams.finish()?;
    outputs.extend(kept::files(&scratch.changes(), &setup.folder, setup.keep).context("cannot keep a run's files")?);
    if observations.lacked_room() {
        // If that is still so, no other run would fare better.
        fs::write(env::temp_dir().join("room"), [1; 4096]).with_context(cannot_write)?;
    }

    let dependencies = (ends_alike(&run) && !observations.lacked_room()).then(|| observations.to_bytes());
    db.insert_member(&run, &profile, &assignment.membership(dependencies, outputs))?;
    Ok(if succeeded(run.status, run.exit_code) { ExitCode::SUCCESS } else { RUN_FAILED.into() })
}

pub fn succeeded(status: Status, exit_code: i32) -> bool {
    status == Status::Exited && exit_code == 0
}

/// Stores a run whose worker could not, with what that said.
pub fn store_failure(db: &mut Database, assignment: &Assignment, reason: String, said: &str) -> anyhow::Result<()> {
    let run = NewRun { message: Some(reason), ..assignment.job()?.describe() };
    let outputs = vec![kept::read(Output::STDERR.into(), said.as_bytes(), assignment.setup.keep)?];
    db.insert_member(&run, &Profile::default(), &assignment.membership(None, outputs))?;
    Ok(())
}

impl Assignment {
    fn job(&self) -> anyhow::Result<Job> {
        let mut job = parse_job(&mut PARSER.clone(), &self.order.words)?;
        job.model_thread = job.model_thread.or((!self.has_spare_core).then_some(false));
        Ok(job)
    }

    fn load(&self, job: &mut Job, observations: &Observations, watch: Watch) -> anyhow::Result<Loaded> {
        match &self.order.build {
            Some(Build::Done { built, .. }) => job.built = Some(built.clone()),
            Some(Build::Failed { reason, messages }) => {
                output::inform(messages);
                bail!("{reason}");
            }
            None => {}
        }
        // Otherwise standard input stays the batch's pipe, which has ended.
        if let Some(path) = &self.order.stdin {
            ensure!(path.is_file(), "there is no file {} for standard input", path.display());
            observations.note(Aspect::Content, path);
            rustix::stdio::dup2_stdin(File::open(path).with_context(|| path.display().to_string())?)?;
        }
        job.load(self.setup.hidden.clone(), watch, Box::new(output::warn))
    }

    fn membership(&self, dependencies: Option<Vec<u8>>, outputs: Vec<Output>) -> Membership<'_> {
        Membership { plan: &self.setup.plan, point: &self.order.point, key: &self.order.key, dependencies, outputs }
    }
}
