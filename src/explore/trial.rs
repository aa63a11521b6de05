//! Runs one schedule, and notes how it ends.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, anyhow, ensure};
use pwb_counters::ThreadId;
use pwb_debugger::{Conflict, Expression, Guest, Item, State, Survey};
use pwb_emu::inspect::{Inspector, Pause, Reason, Resume};
use pwb_emu::{End, Watch};
use pwb_linux::{Files, Recording, Scratch};

use super::command_line::CommandLine;
use crate::compile::Built;
use crate::debug::{Library, Tracker, View};
use crate::output;

/// How much of each stream is kept, to show where two differ.
const KEPT_OUTPUT: usize = 1 << 14;
const MOST_CHANGES: usize = 6;

/// What all schedules have in common.
pub struct Setup {
    pub line: CommandLine,
    pub built: Option<Built>,
    pub input: Recording,
    pub protected: Vec<PathBuf>,
    pub watch: Watch,
    pub watches: Vec<Expression>,
    /// The most instructions.
    pub limit: Option<u64>,
    /// The tracked state at the end of the ordinary schedule, once that has run.
    pub usual: Option<State>,
}

/// What a guest has written to one stream.
#[derive(Default)]
pub struct Stream {
    pub hasher: blake3::Hasher,
    pub start: Vec<u8>,
}

/// How one schedule went.
#[derive(Default)]
pub struct Trial {
    pub seed: u64,
    pub end: Option<End>,
    pub instructions: u64,
    pub is_threaded: bool,
    /// Standard output and standard error.
    pub streams: [Stream; 2],
    /// The hash of the files that it wrote.
    pub files: String,
    /// Only the ordinary schedule keeps it.
    pub state: State,
    /// The hash of the tracked state, unless nothing was tracked.
    pub hash: Option<String>,
    /// How that differs from the ordinary schedule's.
    pub changes: Vec<String>,
    pub conflicts: Vec<Conflict>,
    /// Why one of the watches means nothing.
    mistake: Option<String>,
}

/// Runs schedules on one host thread.
pub struct Runner<'a> {
    setup: &'a Setup,
    common: Option<Rc<Common>>,
}

/// What the inspectors of one [`Runner`] share.
struct Common {
    library: RefCell<Library>,
    watches: Vec<Expression>,
    usual: Option<State>,
}

struct Observer {
    common: Rc<Common>,
    trial: Rc<RefCell<Trial>>,
    survey: Option<Rc<RefCell<Survey>>>,
    tracker: Tracker,
}

impl<'a> Runner<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self { setup, common: None }
    }

    pub fn run(&mut self, seed: u64, is_survey: bool) -> anyhow::Result<Trial> {
        let (setup, mut job) = (self.setup, self.setup.line.job()?);
        let (scratch, is_usual) =
            (Scratch::new(None, &[]).context("cannot use the temporary folder")?, setup.usual.is_none());
        (job.world.seed, job.world.files, job.world.input) =
            (seed, Files::Scratch(scratch.clone()), Some(setup.input.clone()));
        (job.built, job.max_instructions, job.model_thread) = (setup.built.clone(), setup.limit, Some(is_usual));
        let notify = move |notice: &str| _ = is_usual.then(|| output::warn(notice));
        let mut loaded = job.load(setup.protected.clone(), setup.watch.clone(), Box::new(notify))?;
        ensure!(
            !loaded.is_bare_metal(),
            "a bare-metal program schedules its own threads, so there is nothing to explore"
        );

        let trial = Rc::new(RefCell::new(Trial { seed, ..Trial::default() }));
        let written = trial.clone();
        loaded.divert_output(Box::new(move |number, bytes| {
            let Stream { hasher, start } = &mut written.borrow_mut().streams[usize::from(number) - 1];
            hasher.update(bytes);
            start.extend(bytes.iter().take(KEPT_OUTPUT - start.len()));
        }));
        let survey = is_survey.then(|| Rc::new(RefCell::new(Survey::new(seed))));
        if let Some(survey) = survey.clone() {
            loaded.machine.tap(Box::new(move |chunk| survey.borrow_mut().read(chunk)));
        }
        let common = self.common.get_or_insert_with(|| {
            let library = Library::new(loaded.machine.isa()).into();
            Rc::new(Common { library, watches: setup.watches.clone(), usual: setup.usual.clone() })
        });
        let mut observer = Observer {
            common: common.clone(),
            trial: trial.clone(),
            survey: survey.clone(),
            tracker: Tracker::default(),
        };
        observer.tracker.is_vocal = is_usual;
        loaded.machine.attach(Box::new(observer));

        let end = Some(loaded.rehearse());
        let conflicts = survey.map(|survey| survey.borrow().conflicts()).unwrap_or_default();
        let mut trial = Trial { end, conflicts, files: scratch.digest().to_string(), ..trial.take() };
        trial.mistake.take().map_or(Ok(trial), |mistake| Err(anyhow!(mistake)))
    }
}

impl Observer {
    fn note_end(&self, view: &mut View) {
        let Common { watches, usual, .. } = &*self.common;
        // This has the rest of the trace surveyed.
        view.pause.counts(None);
        let state = self.tracker.state(view, watches, true);
        let trial = &mut *self.trial.borrow_mut();
        trial.is_threaded = view.pause.threads_made() > 1;
        trial.instructions = view.pause.instructions();
        trial.hash = (!state.items.is_empty()).then(|| state.hash(view.is_big_endian()));
        if let Some(usual) = usual {
            trial.changes = state.changes_since(usual, MOST_CHANGES, view);
        } else {
            let check =
                |watch: &Expression| Item::of(watch, view).err().map(|error| format!("--watch {watch}: {error}"));
            (trial.mistake, trial.state) = (watches.iter().find_map(check), state);
        }
    }
}

impl Inspector for Observer {
    fn paused(&mut self, pause: &mut Pause, reasons: &[Reason]) -> Resume {
        let common = self.common.clone();
        let library = &mut *common.library.borrow_mut();
        let view = &mut View::new(pause, library);
        self.tracker.note(view, reasons);
        for reason in reasons {
            match reason {
                Reason::Start => {
                    let own = self.survey.as_ref().map(|survey| (survey, view.own_code()));
                    own.into_iter().for_each(|(survey, own)| survey.borrow_mut().set_own_code(own));
                }
                Reason::End => {
                    // The watches are those of the first process, whichever has run last.
                    let first = view.pause.thread_info(ThreadId(0)).pid;
                    let thread = view.pause.threads().into_iter().find(|thread| thread.pid == first);
                    self.note_end(&mut view.of(thread.map_or(view.thread, |thread| thread.id)));
                }
                _ => {}
            }
        }
        Resume::Continue
    }
}
