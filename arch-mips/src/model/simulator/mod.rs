//! Finds the variant of each record: what its path counted this time.
//!
//! While one thread context runs, that is nearly always remembered from before. While several do, `interleave` takes over
//! the same pipeline, caches and predictors.

mod compiler;
mod routines;

use std::sync::mpsc::Sender;

use pwb_counters::pipeline::{Span, Window};
use pwb_counters::reader::{Record, rewrite_records, with_host_features};
use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::trace::{Chunk, Notice, Path, Policy};
use pwb_counters::{Interleaver, PathId, Simulator, ThreadId};

use self::compiler::Compiler;
use self::routines::Addresses;
use crate::decode::MipsDecoder;
use crate::model::interleave::{Contexts, Shared};
use crate::model::ledger::NewVariants;
use crate::model::lookup::{Lookup, Prepared};
use crate::model::memo::{Outcome, Situation, State};
use crate::model::memory::Memory;
use crate::model::pipeline::Pipeline;
use crate::model::recorder::Recorder;
use crate::model::timing::Timing;
use crate::model::variants::Variants;

pub struct MipsSimulator {
    /// By [`PathId`].
    prepared: Vec<Prepared>,
    core: Core,
    /// Unless the host forbids it.
    compiler: Option<Compiler>,
    contexts: Contexts,
    /// The context that the single stream of records belongs to.
    running: usize,
    /// By thread; see [`Memory::offset_for`].
    offsets: Vec<u64>,
    /// Paths that came with a context's records, which the ledger has not been told of.
    unreported_paths: Vec<Path>,
    ledger: Sender<NewVariants>,
    /// The loops pay for this only until the window has passed.
    recorder: Option<Box<Recorder>>,
}

/// What the loop changes.
pub struct Core {
    lookup: Lookup,
    variants: Variants,
    /// Unless the contexts are interleaved.
    state: State,
    timing: Timing,
    summary: Vec<u64>,
    addresses: Addresses,
}

impl MipsSimulator {
    pub fn new(settings: &Settings, decoder: MipsDecoder, ledger: Sender<NewVariants>) -> Result<Self, SettingError> {
        let timing = Timing::new(settings);
        let contexts = settings.number("tcs") as usize;
        if contexts > 1 && timing.issue_queue > 0 {
            return Err(SettingError::Impossible("several thread contexts need pipeline.issue_queue=0".into()));
        }
        let policy = Policy::ALL[settings.number("policy") as usize];
        let pipeline = Pipeline::new(&timing);
        let mut core = Core {
            lookup: Lookup::new(settings, decoder)?,
            variants: Variants::new(),
            state: State::default(),
            timing,
            summary: Vec::new(),
            addresses: Addresses::default(),
        };
        core.state = core.state_of(pipeline);
        let (contexts, offsets, unreported_paths) = (Contexts::new(contexts, policy), Vec::new(), Vec::new());
        Ok(Self {
            prepared: Vec::new(),
            core,
            compiler: Compiler::new(),
            contexts,
            running: 0,
            offsets,
            unreported_paths,
            ledger,
            recorder: None,
        })
    }

    fn prepare(&mut self, paths: &[Path]) {
        let ids = (self.prepared.len()..).map(PathId::new);
        let Core { lookup, timing, .. } = &mut self.core;
        self.prepared.extend(paths.iter().zip(ids).map(|(path, id)| lookup.prepare(timing, id, path.clone())));
        self.recorder.iter_mut().for_each(|recorder| recorder.expect(paths));
    }

    /// Times a single context's records up to the end or the next notice, and returns the rest.
    fn rewrite<'a>(&mut self, words: &'a mut [u64]) -> &'a mut [u64] {
        let core = &mut self.core;
        if Record::starts(words)
            && let Some(pipeline) = self.contexts.hand_back(self.running)
        {
            core.lookup.predictor.has_return_stack = true;
            core.state = core.state_of(pipeline);
        }
        match (self.recorder.as_deref_mut().filter(|recorder| !recorder.is_done()), &mut self.compiler) {
            (None, Some(compiler)) => core.rewrite_compiled(words, &self.prepared, compiler),
            (recorder, _) => core.rewrite(words, &self.prepared, recorder),
        }
    }

    fn tell_ledger(&mut self) {
        // If the ledger has gone, so has any use for this.
        let _ = self.ledger.send(std::mem::take(&mut self.core.variants.unreported));
    }
}

/// What the timing of a path depends on besides its incidents: the state before it, and whether its branch was predicted
/// wrongly.
type Circumstances = (State, bool);

impl Core {
    fn rewrite<'a>(
        &mut self,
        words: &'a mut [u64],
        paths: &[Prepared],
        mut recorder: Option<&mut Recorder>,
    ) -> &'a mut [u64] {
        rewrite_records(words, paths, |path, record| {
            let (circumstances, outcome) = self.outcome(path, record, self.state);
            let cycles = self.variants.cycles(outcome);
            if let Some(recorder) = &mut recorder
                && !recorder.skips(cycles)
            {
                self.replay(path, circumstances, cycles, recorder);
            }
            self.state = outcome.state;
            PathId(outcome.variant)
        })
    }

    #[inline(always)]
    fn outcome(&mut self, path: &Prepared, record: Record, state: State) -> (Circumstances, Outcome) {
        self.lookup.look_up(path, record, state);
        let mispredicted = self.lookup.mispredicts(path, || record.target());
        let situation = Situation::new(path.key, state, mispredicted, self.lookup.incidents.fingerprint());
        let known = self.variants.memo.recall_quickly(situation);
        let outcome = known.unwrap_or_else(|| self.recall_or_simulate(path, record.path(), (state, mispredicted)));
        ((state, mispredicted), outcome)
    }

    /// Takes a record that has been timed through the pipeline once more, for the recorder to see each instruction.
    #[cold]
    #[inline(never)]
    fn replay(&self, path: &Prepared, (state, mispredicted): Circumstances, cycles: u64, recorder: &mut Recorder) {
        recorder.meet(&path.path);
        if recorder.is_before_window(cycles) {
            return;
        }
        let (mut pipeline, mut charges, mut issues) = (self.pipeline_in(state), Vec::new(), Vec::new());
        let (core, list) = ((&self.timing, &mut pipeline), self.lookup.incidents.list());
        path.timed.simulate(core, &path.path, list, mispredicted, &mut charges, |end, early| issues.push((end, early)));
        let mut start = 0;
        for (step, (end, early)) in path.path.steps().iter().zip(issues) {
            recorder.issue(recorder.alone(step.id), charges[start..end].iter().copied(), early);
            start = end;
        }
        recorder.lose(recorder.alone(path.path.block.exit_site.id), charges[start..].iter().copied());
        recorder.stop_if_past(pipeline.most_early());
    }

    #[cold]
    #[inline(never)]
    fn recall_or_simulate(&mut self, path: &Prepared, id: PathId, (state, mispredicted): Circumstances) -> Outcome {
        let situation = Situation::new(path.key, state, mispredicted, self.lookup.incidents.fingerprint());
        if let Some(outcome) = self.variants.memo.recall(situation) {
            return outcome;
        }
        let mut pipeline = self.pipeline_in(state);
        let (list, new) = (self.lookup.incidents.list(), &mut self.variants.unreported);
        path.timed.simulate((&self.timing, &mut pipeline), &path.path, list, mispredicted, &mut new.charges, |_, _| {});
        let variant = self.variants.number(id);
        let state = self.state_of(pipeline);
        self.variants.memo.remember(situation, Outcome { variant, state })
    }

    fn pipeline_in(&self, state: State) -> Pipeline {
        Pipeline::restore(&self.timing, self.variants.memo.summary(state))
    }

    fn state_of(&mut self, mut pipeline: Pipeline) -> State {
        self.summary.clear();
        pipeline.summarise(&self.timing, &mut self.summary);
        self.variants.memo.state(&self.summary, pipeline.lines_in_flight())
    }

    /// Only when the ledger has been given every record that names a variant.
    fn forget_variants_if_many(&mut self) {
        if self.variants.memo.is_full() {
            let pipeline = self.pipeline_in(self.state);
            self.variants = Variants::new();
            self.variants.unreported.replace_all = true;
            self.state = self.state_of(pipeline);
        }
    }
}

impl Simulator for MipsSimulator {
    fn simulate(&mut self, chunk: &mut Chunk) {
        self.prepare(&chunk.paths);
        let mut words = self.rewrite(&mut chunk.buffer[..chunk.len]);
        for notice in &chunk.notices {
            match *notice {
                Notice::Spawn { pid, .. } => self.offsets.push(Memory::offset_for(pid)),
                Notice::Switch { thread, context } => {
                    self.running = context;
                    self.core.lookup.switch_to(self.offsets[thread.index()]);
                }
                Notice::Group { context, group } => self.contexts.manager.set_group(context, group),
                Notice::Policy(policy) => self.contexts.manager.policy = policy,
                _ if notice.empties_caches() => self.core.lookup.memory.empty_caches(),
                _ => {}
            }
            self.recorder.iter_mut().for_each(|recorder| recorder.notice(notice));
            words = self.rewrite(&mut words[1..]);
        }
        self.tell_ledger();
        self.core.forget_variants_if_many();
    }

    fn interleaver(&mut self) -> &mut dyn Interleaver {
        self
    }

    fn record(&mut self, window: Window) {
        self.recorder = Some(Box::new(Recorder::new(window)));
    }

    fn take_spans(&mut self) -> Vec<Span> {
        self.recorder.take().map_or_else(Vec::new, |recorder| recorder.finish())
    }
}

impl Interleaver for MipsSimulator {
    fn enqueue(&mut self, context: usize, thread: ThreadId, chunk: &mut Chunk) {
        self.prepare(&chunk.paths);
        self.unreported_paths.append(&mut chunk.paths);
        let queue = &mut self.contexts.contexts[context];
        (queue.owner, queue.offset) = (thread, self.offsets[thread.index()]);
        self.contexts.push(context, chunk);
    }

    fn untimed(&self, context: usize) -> &[u64] {
        self.contexts.contexts[context].untimed()
    }

    fn is_empty(&self, context: usize) -> bool {
        self.contexts.contexts[context].is_empty()
    }

    fn advance(&mut self, running: u32, awaited: u32) -> usize {
        let Self { core, contexts, prepared, recorder, .. } = self;
        if !contexts.are_interleaved() {
            contexts.take_over(self.running, core.pipeline_in(core.state));
        }
        // The contexts share one return stack, which the core uses only while a single one can run.
        core.lookup.predictor.has_return_stack = running.count_ones() == 1;
        let mut shared =
            Shared { timing: &core.timing, paths: prepared, lookup: &mut core.lookup, variants: &mut core.variants };
        match recorder.as_deref_mut().filter(|recorder| !recorder.is_done()) {
            None => with_host_features(
                #[inline(always)]
                || contexts.advance(&mut shared, running, awaited, None),
            ),
            recorder => with_host_features(
                #[inline(always)]
                || contexts.advance(&mut shared, running, awaited, recorder),
            ),
        }
    }

    fn unreported_words(&self) -> usize {
        self.contexts.contexts.iter().map(|context| context.unreported_words()).sum()
    }

    fn open_cycles(&self) -> u64 {
        self.contexts.open_cycles()
    }

    fn report(&mut self, chunk: &mut Chunk, cycles: &mut dyn FnMut() -> u64) {
        chunk.paths.append(&mut self.unreported_paths);
        self.contexts.report(chunk, cycles);
        self.tell_ledger();
        self.core.forget_variants_if_many();
    }
}
