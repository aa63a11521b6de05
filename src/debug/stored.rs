//! Going to a state of a stored run, which this session's program and options must be able to repeat.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use pwb_debugger::Expression;
use pwb_store::{Database, Param, RunId};

use super::Session;
use super::driver::{Destination, Motion};
use crate::compile;
use crate::job::{Job, Loaded};

const STDIN: &str = "stdin_hash";
const BUILD: &str = "build_hash";

/// A run that is to lead from now on.
pub struct Successor {
    pub loaded: Loaded,
    /// The stored run, and the paths that did not exist before it.
    pub followed: (RunId, Vec<PathBuf>),
    pub destination: Box<Destination>,
}

/// What a session depends on that a run's own settings and inputs do not tell.
pub fn params(job: &Job, stdin: Option<&Path>) -> anyhow::Result<Vec<(String, Param)>> {
    let stdin = match stdin {
        Some(path) if path.is_file() => Some((STDIN, compile::hash(path)?.hash)),
        _ => None,
    };
    // Two builds of the same sources differ in the names of temporary files.
    let build = job.built.as_ref().map(|built| fs::read(&built.path)).transpose()?;
    let build = build.map(|bytes| (BUILD, pwb_objects::fingerprint(&bytes).to_string()));
    Ok(stdin.into_iter().chain(build).map(|(key, hash)| (key.into(), Param::Text(hash))).collect())
}

pub(super) fn goto(session: &mut Session, run: &str, step: u64) -> anyhow::Result<Motion> {
    let (db, id) = pwb_store::open_run(&session.launcher.db, Some(run))?;
    let stored = db.session(id)?;
    let last =
        stored.stops.len().checked_sub(1).with_context(|| format!("run {id} has no states; pwb debug stores them"))?;
    let stop =
        stored.stops.get(step as usize).with_context(|| format!("run {id} has no state {step}; its last is {last}"))?;
    let absent: Vec<_> = stored.new_paths.iter().map(PathBuf::from).collect();
    let mut loaded = session.launcher.load_repeat(&absent)?;
    check(&db, id, &session.launcher.job, &mut loaded).with_context(|| format!("run {id} cannot be replayed"))?;

    // A register would stand for another address now.
    let watches =
        stop.watches.iter().filter(|text| !text.contains('$')).filter_map(|text| text.parse::<Expression>().ok());
    let watches: Vec<_> = watches.filter(|watch| !session.watches.contains(watch)).collect();
    session.watches.extend(watches);
    let name = format!("state {step} of run {id}");
    let destination = Box::new(Destination { stop: stop.clone(), name, previous: Some(0) });
    let followed = (id, absent);
    if session.launcher.followed.as_ref() == Some(&followed) {
        return Ok(Motion::Goto(destination));
    }
    Ok(Motion::Follow(Successor { loaded, followed, destination }.into()))
}

/// Fails with the first thing in which `loaded` would not be the stored run.
fn check(db: &Database, id: RunId, job: &Job, loaded: &mut Loaded) -> anyhow::Result<()> {
    let (old, surroundings) = (db.run(id)?, db.surroundings(id)?);
    let (new, tags) = (&loaded.run, job.describe().params);
    let command =
        |program: &str, args: &str| format!("{} {args}", pwb_store::shell_words([program])).trim_end().to_owned();
    let new_args = pwb_store::shell_words(new.args.iter().map(String::as_str));
    let (before, now) = (command(&old.program, &old.args), command(&new.program, &new_args));
    ensure!(before == now, "it ran {before}, and this session runs {now}");
    ensure!(surroundings.model_version == new.model_version, "another version of pwb made it");

    let has_stdin = new.params.iter().any(|(key, _)| key == STDIN);
    ensure!(has_stdin || surroundings.params.iter().all(|(key, _)| key != STDIN), "it had a file as --stdin");
    let mut params: Vec<_> = new.params.iter().filter(|&param| !tags.contains(param)).collect();
    // Every setting follows from the core.
    params.sort_by_key(|(key, _)| key != "core");
    for (key, value) in params {
        let before = surroundings.params.iter().find(|(known, _)| known == key).map(|(_, text)| text.as_str());
        let is_same = before.is_some_and(|text| Param::parse(text) == *value || Param::Text(text.into()) == *value);
        ensure!(is_same || key != STDIN, "its standard input has changed, or --stdin is not the same");
        ensure!(is_same || key != BUILD, "the program has changed");
        ensure!(is_same, "its {key} was {}; start pwb debug with the options that it had", before.unwrap_or("not set"));
    }
    let is_checked =
        |path: &str| path == "/dev/stdin" || job.built.as_ref().is_some_and(|it| it.guest_path == Path::new(path));
    for input in surroundings.inputs.iter().filter(|input| !is_checked(&input.path)) {
        ensure!(loaded.hash_of_input(&input.path).as_ref() == Some(&input.hash), "{} has changed", input.path);
    }
    Ok(())
}
