//! Carries the trace to the model, which runs on a second thread when there is a core for it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use pwb_counters::pipeline::Span;
use pwb_counters::trace::{Chunk, Notice, Path, records};
use pwb_counters::{Interleaver, Model, PathId, Simulator, ThreadId};

use crate::contexts::Context;
use crate::unicorn::{LONGEST_BLOCK, WORDS_PER_INSTRUCTION};
use crate::worker::{Job, MODEL_FAILED, Worker};

/// How the model is run. No choice here changes a count.
#[derive(Clone, Copy, Debug)]
pub struct Pacing {
    /// The model has a thread of its own.
    pub threaded: bool,
    /// How many instructions go into a chunk of the trace.
    pub chunk_instructions: u64,
    /// On a core with several hardware contexts, time even a single one the slow way that several need. This changes
    /// no total, but the cycles after a branch go to its target.
    pub always_interleave: bool,
}

impl Pacing {
    /// A chunk should outweigh the hand-over, which in line only refills the host's caches.
    pub fn new(threaded: bool) -> Self {
        Self { threaded, always_interleave: false, chunk_instructions: if threaded { 1 << 17 } else { 1 << 15 } }
    }
}

impl Default for Pacing {
    fn default() -> Self {
        Self::new(thread::available_parallelism().is_ok_and(|cores| cores.get() > 1))
    }
}

/// How many chunks the engine may be ahead of the model.
const CHUNKS_IN_FLIGHT: usize = 4;

/// The most instructions that a hardware context may run ahead of the timing.
pub(crate) const LONGEST_RUN_AHEAD: u64 = 4096;

/// Interleaved records go to the model in batches of about this many words, since each change of thread costs it.
const REPORT_WORDS: usize = 1 << 15;

/// Reads each stretch of the trace before the model does.
pub type Tap = Box<dyn FnMut(&Chunk)>;

pub(crate) struct Feed {
    pub chunk: Chunk,
    pub tap: Option<Tap>,
    /// How many more instructions the chunk can take.
    room: i64,
    pacing: Pacing,
    simulator: Option<Arc<Mutex<Box<dyn Simulator>>>>,
    model: Arc<Mutex<Box<dyn Model>>>,
    /// Started with the first full chunk.
    worker: Option<Worker>,
    /// While several hardware contexts run: room for what the interleaver reports. The interleaver runs in line.
    reports: Option<Chunk>,
    /// Otherwise the model gets only the paths and the notices.
    is_modelled: bool,
    /// The instructions that ran without the model. Each takes a cycle of the guest's time.
    pub unmodelled: u64,
}

impl Feed {
    pub fn new(simulator: Option<Box<dyn Simulator>>, model: Box<dyn Model>, mut pacing: Pacing) -> Self {
        pacing.chunk_instructions = pacing.chunk_instructions.max(LONGEST_BLOCK);
        let room = pacing.chunk_instructions as i64;
        let (simulator, model) =
            (simulator.map(|simulator| Arc::new(Mutex::new(simulator))), Arc::new(Mutex::new(model)));
        Self {
            chunk: empty_chunk(pacing),
            tap: None,
            room,
            pacing,
            simulator,
            model,
            worker: None,
            reports: None,
            is_modelled: true,
            unmodelled: 0,
        }
    }

    /// Makes room for at least one block, and says for how many instructions there is room.
    pub fn make_room(&mut self, new_paths: &mut Vec<Path>) -> i64 {
        if self.room < LONGEST_BLOCK as i64 {
            if self.pacing.threaded && self.is_modelled {
                self.hand_over(new_paths)
            } else {
                drop(self.drain(new_paths))
            }
        }
        self.room
    }

    /// Accounts for instructions that the engine has written.
    pub fn use_room(&mut self, instructions: i64) {
        self.room -= instructions;
    }

    pub fn push_record(&mut self, path: PathId, words: &[u64], new_paths: &mut Vec<Path>) {
        self.make_room(new_paths);
        self.chunk.push_record(path, words);
        self.room -= 1;
    }

    pub fn push_notice(&mut self, notice: Notice, new_paths: &mut Vec<Path>) {
        self.make_room(new_paths);
        self.chunk.push_notice(notice);
        self.room -= 1;
    }

    fn hand_over(&mut self, new_paths: &mut Vec<Path>) {
        self.chunk.paths.append(new_paths);
        self.tap.iter_mut().for_each(|tap| tap(&self.chunk));
        let chunk = std::mem::take(&mut self.chunk);
        self.worker().give(Job::Simulate(chunk));
        self.chunk = self.spare_chunk();
        self.room = self.pacing.chunk_instructions as i64;
    }

    fn worker(&mut self) -> &mut Worker {
        self.worker.get_or_insert_with(|| Worker::start(self.simulator.clone(), self.model.clone()))
    }

    /// An empty one, which the model has read or which is new.
    fn spare_chunk(&mut self) -> Chunk {
        self.worker().collect(CHUNKS_IN_FLIGHT);
        let mut chunk = self.worker().spare.pop().unwrap_or_else(|| empty_chunk(self.pacing));
        chunk.clear();
        chunk
    }

    /// The model, once it has read everything. The last stretch is read in line, which spares two hand-overs.
    pub fn drain(&mut self, new_paths: &mut Vec<Path>) -> MutexGuard<'_, Box<dyn Model>> {
        if let Some(worker) = &mut self.worker {
            worker.collect(0);
        }
        self.report();
        self.chunk.paths.append(new_paths);
        self.tap.iter_mut().for_each(|tap| tap(&self.chunk));
        if !self.is_modelled {
            self.chunk.drop_records();
        }
        if let Some(simulator) = &self.simulator {
            simulator.lock().expect(MODEL_FAILED).simulate(&mut self.chunk);
        }
        let mut model = self.model.lock().expect(MODEL_FAILED);
        model.consume(&mut self.chunk);
        self.chunk.clear();
        self.room = self.pacing.chunk_instructions as i64;
        model
    }

    pub fn is_modelled(&self) -> bool {
        self.is_modelled
    }

    pub fn set_modelled(&mut self, is_modelled: bool, new_paths: &mut Vec<Path>) {
        drop(self.drain(new_paths));
        self.is_modelled = is_modelled;
    }

    pub fn is_interleaved(&self) -> bool {
        self.reports.is_some()
    }

    /// Changes between one stream of records and a queue for each hardware context.
    pub fn set_interleaved(&mut self, interleaved: bool, new_paths: &mut Vec<Path>) {
        if self.is_interleaved() != interleaved {
            drop(self.drain(new_paths));
            self.reports = interleaved.then(Chunk::default);
        }
    }

    pub fn interleaver<T>(&mut self, work: impl FnOnce(&mut dyn Interleaver) -> T) -> T {
        interleaver(self.simulator.as_deref(), work)
    }

    /// The cycles of the records that are only partly timed.
    pub fn open_cycles(&mut self, contexts: &[Context]) -> u64 {
        let may_have_some = contexts.iter().any(|context| context.queued.is_some());
        self.unmodelled + if may_have_some { self.interleaver(|interleaver| interleaver.open_cycles()) } else { 0 }
    }

    /// The path and the last word of each record of a thread that is still in a queue.
    pub fn untimed(&mut self, contexts: &[Context], thread: ThreadId) -> Vec<(PathId, u64)> {
        let context = contexts.iter().position(|context| context.queued == Some(thread));
        context.map_or_else(Vec::new, |context| self.interleaver(|it| records(it.untimed(context)).collect()))
    }

    /// Moves the chunk's records to a context's queue.
    pub fn enqueue(&mut self, context: usize, thread: ThreadId, new_paths: &mut Vec<Path>) {
        self.chunk.paths.append(new_paths);
        let unreported = interleaver(self.simulator.as_deref(), |interleaver| {
            interleaver.enqueue(context, thread, &mut self.chunk);
            interleaver.unreported_words()
        });
        self.chunk.clear();
        self.room = self.pacing.chunk_instructions as i64;
        if unreported > REPORT_WORDS && self.pacing.threaded && self.is_interleaved() {
            let mut chunk = self.spare_chunk();
            self.write_report(&mut chunk);
            self.worker().give(Job::Read(chunk));
        } else if unreported > REPORT_WORDS {
            self.report();
        }
    }

    /// Has the model read all interleaved records that have been timed.
    pub fn report(&mut self) {
        let Some(mut chunk) = self.reports.take() else { return };
        self.write_report(&mut chunk);
        self.worker.iter_mut().for_each(|worker| worker.collect(0));
        self.model.lock().expect(MODEL_FAILED).consume(&mut chunk);
        chunk.clear();
        self.reports = Some(chunk);
    }

    fn write_report(&mut self, chunk: &mut Chunk) {
        interleaver(self.simulator.as_deref(), |interleaver| {
            chunk.buffer.resize(chunk.buffer.len().max(interleaver.unreported_words()), 0);
            interleaver.report(chunk, &mut || {
                self.worker.iter_mut().for_each(|worker| worker.collect(0));
                self.model.lock().expect(MODEL_FAILED).cycles()
            });
        });
    }

    /// What has been recorded of the pipeline.
    pub fn take_spans(&mut self, new_paths: &mut Vec<Path>) -> Vec<Span> {
        drop(self.drain(new_paths));
        self.simulator.as_ref().map_or_else(Vec::new, |simulator| simulator.lock().expect(MODEL_FAILED).take_spans())
    }

    pub fn into_model(mut self, new_paths: &mut Vec<Path>) -> Box<dyn Model> {
        drop(self.drain(new_paths));
        self.worker.into_iter().for_each(Worker::stop);
        Arc::into_inner(self.model).and_then(|model| model.into_inner().ok()).expect(MODEL_FAILED)
    }
}

fn interleaver<T>(simulator: Option<&Mutex<Box<dyn Simulator>>>, work: impl FnOnce(&mut dyn Interleaver) -> T) -> T {
    work(simulator.expect("a core with several contexts has a simulator").lock().expect(MODEL_FAILED).interleaver())
}

/// Room for the worst case. The host provides memory only for the part that is written.
fn empty_chunk(pacing: Pacing) -> Chunk {
    let words = (pacing.chunk_instructions.max(LONGEST_RUN_AHEAD) + LONGEST_BLOCK) as usize * WORDS_PER_INSTRUCTION;
    Chunk { buffer: vec![0; words], ..Chunk::default() }
}
