//! The emulated machine as an operating system uses it: memory, threads and a clock.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use pwb_counters::pipeline::Window;
use pwb_counters::pmu::{Pmu, Totals};
use pwb_counters::profile::Profile;
use pwb_counters::regions::Collection;
use pwb_counters::trace::Notice;
use pwb_counters::{Isa, Model, PathId, ThreadId};

use crate::arch::{Arch, Processor};
use crate::contexts::Context;
use crate::feed::{Feed, LONGEST_RUN_AHEAD, Pacing, Tap};
use crate::inspect::{Arrival, Inspection, Trail};
use crate::observer::Observation;
use crate::translate::Translator;
use crate::unicorn::{self, Engine, Saved};
use crate::{Cpu, Errand, Halt, MEMORY_LIMIT, Memory, SpaceId, window};

/// How a run is limited and carried out.
#[derive(Clone, Default)]
pub struct Options {
    /// End the run after this many instructions.
    pub max_instructions: Option<u64>,
    /// End the run after this much real time.
    pub timeout: Option<Duration>,
    /// How much memory the run may use.
    pub budget: Budget,
    /// The folders beneath which separate debug files are looked for.
    pub debug_roots: Vec<PathBuf>,
    /// What to collect.
    pub collection: Collection,
    /// The cycles of the pipeline to record, on a core that has one.
    pub window: Option<Window>,
    /// How the model is run.
    pub pacing: Pacing,
    /// Where to show progress and to learn of interruptions.
    pub watch: Watch,
}

/// How much memory a run may use. It ends with [`Halt::OutOfMemory`] when it needs more.
#[derive(Clone)]
pub struct Budget {
    /// What the guests may touch: a multiple of the page size, up to [`MEMORY_LIMIT`].
    pub guest_bytes: u64,
    /// Set by another thread when the host has little left.
    pub is_spent: Arc<AtomicBool>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { guest_bytes: MEMORY_LIMIT, is_spent: Arc::default() }
    }
}

/// What other threads and signal handlers share with a run.
#[derive(Clone, Default)]
pub struct Watch {
    /// Storing a signal's number here ends the run.
    pub signal: Arc<AtomicUsize>,
    /// The instructions that have run so far.
    pub instructions: Arc<AtomicU64>,
}

pub(crate) struct Thread {
    pub space: SpaceId,
    pub alarm: Option<u64>,
    /// Its instructions that ran with instrumentation off.
    pub unmodelled: u64,
    /// None while they are in the engine.
    pub registers: Option<Saved>,
    pub trail: Trail,
}

/// A processor with its memory and its model.
pub struct Machine {
    /// Comes before `memory`, which it points into, so that it is dropped first.
    pub(crate) engine: Box<dyn Engine>,
    pub(crate) memory: Memory,
    pub(crate) translator: Translator,
    /// Taken out while it emulates an instruction.
    pub(crate) arch: Option<Box<dyn Arch>>,
    pub(crate) feed: Feed,
    pub(crate) threads: Vec<Thread>,
    pub(crate) contexts: Vec<Context>,
    /// The one whose instruction is being carried out.
    pub(crate) context: usize,
    pub(crate) run_ahead: u64,
    /// The block and index of the instruction of the last [`Stop::Deferred`](crate::Stop::Deferred).
    pub(crate) deferred: Option<(PathId, usize)>,
    pub(crate) observation: Option<Observation>,
    pub(crate) inspection: Option<Box<Inspection>>,
    /// The thread whose registers are in the engine.
    pub(crate) loaded: ThreadId,
    /// The thread and context that the end of the trace belongs to.
    pub(crate) traced: Option<(ThreadId, usize)>,
    pub(crate) instructions: u64,
    pub(crate) errands: Option<Receiver<Errand>>,
    pub(crate) is_stopped: bool,
    pub(crate) options: Options,
    isa: Isa,
    pmu: Rc<Pmu>,
    megahertz: u64,
    idle_time: Duration,
    started: Instant,
}

impl Machine {
    /// Fails if the host refuses to reserve addresses for the guest's memory.
    pub fn new(processor: Processor, options: Options) -> std::io::Result<Self> {
        let Processor { isa, decoder, arch, mut simulator, mut model, pmu, contexts, run_ahead, megahertz } = processor;
        let mut memory = Memory::new(options.budget.guest_bytes)?;
        model.collect(options.collection.clone());
        let mut translator = Translator::new(isa, decoder, options.debug_roots.clone());
        translator.rules = options.collection.rules.clone();
        if let Some((window, simulator)) = options.window.clone().zip(simulator.as_mut()) {
            translator.window_function = window.function().cloned();
            simulator.record(window);
        }
        let mut feed = Feed::new(simulator, model, options.pacing);
        if options.collection.starts_uninstrumented {
            feed.set_modelled(false, &mut translator.new_paths);
        }
        Ok(Self {
            engine: unicorn::open(isa, &mut memory),
            memory,
            translator,
            arch: Some(arch),
            feed,
            threads: Vec::new(),
            contexts: vec![Context::default(); contexts],
            context: 0,
            run_ahead: run_ahead.min(LONGEST_RUN_AHEAD),
            deferred: None,
            observation: None,
            inspection: None,
            loaded: ThreadId(0),
            traced: None,
            instructions: 0,
            errands: None,
            is_stopped: false,
            options,
            isa,
            pmu,
            megahertz,
            idle_time: Duration::ZERO,
            started: Instant::now(),
        })
    }

    /// The instruction set that it runs.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The counters that its guests can see.
    pub fn pmu(&self) -> Rc<Pmu> {
        self.pmu.clone()
    }

    /// Has `tap` read the trace, in a run that has not started and in which one hardware context runs at a time.
    pub fn tap(&mut self, tap: Tap) {
        self.options.pacing.always_interleave = false;
        self.feed.tap = Some(tap);
    }

    /// Says that code from a file is likely to run, so that a spare core can find its functions meanwhile.
    pub fn foresee(&mut self, guest_path: &Path, host_path: &Path) {
        if self.options.pacing.threaded {
            self.translator.catalog.foresee(guest_path, host_path);
        }
    }

    /// All address spaces.
    pub fn memory(&mut self) -> &mut Memory {
        &mut self.memory
    }

    /// Adds a thread that runs in `space`, with a copy of the registers of `parent` or with registers as at reset.
    /// Its counts are stored under `pid` and `tid`. The first thread of a process also inherits the call stack.
    pub fn create_thread(&mut self, space: SpaceId, parent: Option<ThreadId>, pid: u32, tid: u32) -> ThreadId {
        let registers = match parent {
            _ if self.threads.is_empty() => None,
            Some(parent) => Some(self.load(parent).save()),
            None => Some(self.engine.initial()),
        };
        self.threads.push(Thread { space, alarm: None, unmodelled: 0, registers, trail: Trail::new(pid, tid) });
        self.notify(Notice::Spawn { pid, tid, parent });
        ThreadId::new(self.threads.len() - 1)
    }

    /// Moves a thread to `space`, resets its registers and empties its call stack, as `execve` does.
    pub fn restart_thread(&mut self, thread: ThreadId, space: SpaceId) {
        let mut registers = self.engine.initial();
        self.load(thread).swap(&mut registers);
        self.threads[thread.index()].space = space;
        self.threads[thread.index()].trail.arrival = Arrival::Fresh;
        self.notify(Notice::Restart(thread));
    }

    /// Says that the next thing a thread runs is a signal handler, which counts as a call.
    pub fn enter_signal_handler(&mut self, thread: ThreadId) {
        self.threads[thread.index()].trail.enter_handler();
        self.notify(Notice::EnterHandler(thread));
    }

    /// Says that a thread goes back to what its innermost signal handler interrupted.
    pub fn leave_signal_handler(&mut self, thread: ThreadId) {
        self.threads[thread.index()].trail.leave_handler();
        self.notify(Notice::LeaveHandler(thread));
    }

    /// The registers of a thread.
    pub fn cpu(&mut self, thread: ThreadId) -> &mut dyn Cpu {
        self.load(thread)
    }

    pub(crate) fn load(&mut self, thread: ThreadId) -> &mut dyn Engine {
        if let Some(mut registers) = self.threads[thread.index()].registers.take() {
            self.engine.swap(&mut registers);
            self.threads[std::mem::replace(&mut self.loaded, thread).index()].registers = Some(registers);
        }
        &mut *self.engine
    }

    /// How many more instructions a thread runs before [`Stop::Alarm`](crate::Stop::Alarm), whatever its slices.
    pub fn alarm(&mut self, thread: ThreadId) -> &mut Option<u64> {
        &mut self.threads[thread.index()].alarm
    }

    /// The instructions that all threads have run. Unlike the time, this is known without waiting for the model.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    /// Virtual time since the start of the run. This waits for the model, so ask only when the guest needs to know.
    pub fn now(&mut self) -> Duration {
        self.busy_time().saturating_add(self.idle_time)
    }

    /// The part of [`Self::now`] in which the processor was not idle.
    pub fn busy_time(&mut self) -> Duration {
        let cycles = self.busy_cycles();
        self.time_of(cycles)
    }

    /// The cycles since the start of the run, idle ones included. This waits for the model too.
    pub fn cycles(&mut self) -> u64 {
        self.busy_cycles().wrapping_add(self.idle_cycles())
    }

    fn busy_cycles(&mut self) -> u64 {
        let counted = self.model().cycles();
        counted + self.open_cycles()
    }

    /// The time that is counted as one thread's.
    pub fn thread_time(&mut self, thread: ThreadId) -> Duration {
        let cycles = self.model().count(0, Some(thread));
        self.time_of(cycles + self.threads[thread.index()].unmodelled)
    }

    /// How long some cycles take.
    pub fn time_of(&self, cycles: u64) -> Duration {
        Duration::from_nanos((u128::from(cycles) * 1000 / u128::from(self.megahertz)) as u64)
    }

    /// Lets virtual time pass with nothing running.
    pub fn idle(&mut self, duration: Duration) {
        self.idle_time = self.idle_time.saturating_add(duration);
        self.note_untimed();
    }

    /// The part of [`Self::cycles`] in which nothing ran.
    pub fn idle_cycles(&self) -> u64 {
        (self.idle_time.as_nanos() * u128::from(self.megahertz) / 1000) as u64
    }

    /// Whether the run must end. Call it now and then while waiting for the host, as for input.
    pub fn halted(&mut self) -> Option<Halt> {
        self.run_errands();
        self.offer_pause();
        self.reason_to_halt()
    }

    pub(crate) fn reason_to_halt(&self) -> Option<Halt> {
        let abandoned = self.inspection.as_ref().filter(|inspection| inspection.is_abandoned);
        let abandoned = abandoned.map(|inspection| inspection.cause.clone().unwrap_or(Halt::Abandoned));
        match self.options.watch.signal.load(Ordering::Relaxed) {
            _ if self.is_stopped => Some(Halt::Stopped),
            _ if abandoned.is_some() => abandoned,
            0 if self.options.budget.is_spent.load(Ordering::Relaxed) => Some(Halt::OutOfMemory),
            0 => self.options.timeout.filter(|&timeout| self.started.elapsed() >= timeout).map(|_| Halt::Timeout),
            signal => Some(Halt::Interrupted(signal as i32)),
        }
    }

    /// Describes where a thread is, for a message: its pc and function, then a line for each caller.
    pub fn backtrace(&mut self, thread: ThreadId) -> String {
        const MOST_CALLERS: usize = 24;
        let address = self.load(thread).address();
        let unread = self.feed.untimed(&self.contexts, thread);
        let sites = self.model().call_sites(thread, &unread);
        let space = self.memory.space(self.threads[thread.index()].space);
        let place = self.translator.describe_address(&space, address);
        let mut lines = vec![format!("  at {address:#x} in {}", place.as_deref().unwrap_or("no function"))];
        let callers = sites.iter().take(MOST_CALLERS).map(|&site| self.translator.describe_instruction(site));
        lines.extend(callers.map(|caller| format!("  from {caller}")));
        if sites.len() > MOST_CALLERS {
            lines.push(format!("  and {} more callers", sites.len() - MOST_CALLERS));
        }
        lines.join("\n")
    }

    /// Everything that was counted.
    pub fn finish(mut self) -> Profile {
        self.stop_all_contexts();
        let spans = self.feed.take_spans(&mut self.translator.new_paths);
        let model = self.feed.into_model(&mut self.translator.new_paths);
        // What follows needs more memory than the run did, so the guest's is given back first.
        drop(self.engine);
        drop(self.memory);
        let ((code, decoder), counts) = std::thread::scope(|threads| {
            let counts = threads.spawn(|| model.finish());
            (self.translator.into_code(), counts.join().expect("the model finishes"))
        });
        Profile { pipeline: window::diagram(spans, &code, &*decoder), code, ..counts }
    }

    /// The model, once it has caught up.
    pub(crate) fn model(&mut self) -> MutexGuard<'_, Box<dyn Model>> {
        self.feed.drain(&mut self.translator.new_paths)
    }

    pub(crate) fn notify(&mut self, notice: Notice) {
        if let Notice::Spawn { parent: Some(thread), .. }
        | Notice::Restart(thread)
        | Notice::EnterHandler(thread)
        | Notice::LeaveHandler(thread) = notice
        {
            self.catch_up_with(thread);
        }
        self.feed.push_notice(notice, &mut self.translator.new_paths);
        if self.feed.is_interleaved() {
            drop(self.model());
        }
    }
}

/// Each answer waits for the model.
impl Totals for Machine {
    fn total(&mut self, event: usize, thread: Option<ThreadId>) -> u64 {
        self.model().count(event, thread)
    }
}
