//! The debugger's session.
//!
//! The *leader* is the run that changes files, shows output and is stored. It only ever goes forwards. To go back, it
//! stays paused at its *frontier* while a *replay* runs from the start, silently and on throw-away files. When a replay
//! gets to the frontier it is dropped, and the leader goes on with the user's command. So nothing is done twice.
//!
//! A state of a stored run is reached by a new leader, which has throw-away files from the start.

mod driver;
mod history;
mod prompt;
mod stored;
mod terminal;
mod tracker;
mod view;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::atomic::Ordering;

use anyhow::Context;
use pwb_counters::profile::Profile;
use pwb_debugger::Expression;
use pwb_emu::Watch;
use pwb_emu::inspect::Target;
use pwb_linux::{Files, Originals, Recording, Scratch};
use pwb_store::{Database, NewRun, RunId};

use self::driver::{Driver, Motion};
use self::history::History;
use self::terminal::Terminal;
pub use self::tracker::Tracker;
pub use self::view::{Library, View};
use crate::job::{Job, Loaded};
use crate::output;

/// The options that `pwb debug` and `pwb explore` share.
#[derive(clap::Args)]
pub struct Tracking {
    /// Add a variable, or ADDRESS,LENGTH, to the tracked state
    #[arg(long, value_name = "EXPRESSION")]
    pub watch: Vec<Expression>,

    /// What the guest reads as its standard input
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
}

impl Tracking {
    /// The recording of `--stdin`, if that is given.
    pub fn input(&self) -> anyhow::Result<Option<Recording>> {
        let open = |path: &PathBuf| {
            anyhow::ensure!(!path.is_dir(), "it is a folder");
            Ok(Recording::of(File::open(path)?))
        };
        let open = |path| open(path).with_context(|| format!("cannot use {} as --stdin", path.display()));
        self.stdin.as_ref().map(open).transpose()
    }
}

/// What lasts from one run of the program to the next.
struct Session {
    launcher: Launcher,
    terminal: Terminal,
    library: Library,
    /// By their numbers, each with its text.
    breakpoints: BTreeMap<u64, (String, Target)>,
    breakpoints_made: u64,
    watches: Vec<Expression>,
    history: History,
    /// What the user has last asked for.
    motion: Motion,
    /// The run of the last leader, once that has ended.
    result: Option<(NewRun, Profile)>,
}

type Shared = Rc<RefCell<Session>>;

/// Loads the program, for the first time or again.
struct Launcher {
    job: Job,
    db: PathBuf,
    watch: Watch,
    originals: Rc<Originals>,
    /// What a stored run must agree in besides the job's settings, and what is stored for that.
    params: Vec<(String, pwb_store::Param)>,
    /// The stored run that the leader follows, and the paths that did not exist before it.
    followed: Option<(RunId, Vec<PathBuf>)>,
}

impl Launcher {
    fn load(&self, job: &Job, notify: fn(&str)) -> anyhow::Result<Loaded> {
        let mut loaded = job.load(pwb_store::files_of(&self.db), self.watch.clone(), Box::new(notify))?;
        loaded.run.params.extend(self.params.iter().cloned());
        Ok(loaded)
    }

    /// A run that changes no file, and finds nothing at the `absent` paths.
    fn load_repeat(&self, absent: &[PathBuf]) -> anyhow::Result<Loaded> {
        let mut job = self.job.clone();
        (job.world.files, job.timeout) = (Files::Scratch(Scratch::new(Some(self.originals.clone()), absent)?), None);
        self.load(&job, |_| ())
    }

    fn absent(&self) -> &[PathBuf] {
        self.followed.as_ref().map_or(&[], |(_, absent)| absent)
    }
}

pub fn run(mut job: Job, tracking: Tracking, path: &Path, is_quiet: bool) -> anyhow::Result<ExitCode> {
    let watch = Watch::default();
    let terminal = Terminal::new(&watch)?;
    job.world.input = Some(tracking.input()?.unwrap_or_default());
    job.built = job.build()?;
    let originals = Originals::new().context("cannot use the temporary folder")?;
    job.world.files = Files::Recorded(originals.clone());
    let params = stored::params(&job, tracking.stdin.as_deref())?;
    let launcher = Launcher { job, db: path.into(), watch: watch.clone(), originals, params, followed: None };
    let loaded = launcher.load(&launcher.job, output::warn)?;
    let mut db = Database::create_or_open(path)?;

    let session = Rc::new(RefCell::new(Session {
        launcher,
        terminal,
        library: Library::new(loaded.machine.isa()),
        breakpoints: BTreeMap::new(),
        breakpoints_made: 0,
        watches: tracking.watch,
        history: History::default(),
        motion: Motion::Stay("start"),
        result: None,
    }));
    Driver::lead(&session, loaded, None);

    let Session { launcher, history, result, .. } = &mut *session.borrow_mut();
    let (run, profile) = result.take().expect("the first leader is kept unless another is");
    let new_paths = launcher.originals.new_paths().into_iter().chain(launcher.absent().iter().cloned());
    let new_paths = new_paths.map(|path| path.to_string_lossy().into_owned()).collect();
    let stored = pwb_store::Session { stops: std::mem::take(&mut history.stops), new_paths };
    let id = db.insert_session(&run, &profile, &stored).context("the run could not be stored")?;
    if !is_quiet {
        let states = if stored.stops.len() == 1 { "state" } else { "states" };
        output::warn(&format!("stored as run {id}, with {} {states}", stored.stops.len()));
    }
    let signal = watch.signal.load(Ordering::Relaxed);
    Ok(ExitCode::from(if signal == 0 { 0 } else { 128 + signal as u8 }))
}
