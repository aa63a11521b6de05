//! The second host thread.
//!
//! It runs a model's simulator, if there is one. The model itself then reads each chunk on whichever thread would
//! otherwise wait, since some programs keep the engine busier than the simulator and others the reverse. Without a
//! simulator, the model stays on this thread.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::sync::{Arc, Mutex, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pwb_counters::trace::Chunk;
use pwb_counters::{Model, Simulator};

pub(crate) const MODEL_FAILED: &str = "the model's thread has panicked";

/// A thread with nothing to do looks again after so long, which is less than the other needs for a chunk.
const NAP: Duration = Duration::from_micros(50);
const MOST_NAPS: usize = 20;

pub(crate) enum Job {
    /// A chunk for the simulator, if there is one, and then for the model.
    Simulate(Chunk),
    /// One for the model alone. None of the other kind may be in flight.
    Read(Chunk),
}

pub(crate) struct Worker {
    full: Sender<Job>,
    /// A chunk that has been read, or word that the backlog has grown.
    news: Receiver<Option<Chunk>>,
    backlog: Arc<Backlog>,
    in_flight: usize,
    /// The engine has just needed all chunks back, and so may soon again. It then does not nap, and wakes the other thread.
    is_urgent: bool,
    /// Chunks that have been read.
    pub spare: Vec<Chunk>,
    thread: JoinHandle<()>,
}

/// The chunks that have been simulated, and the model that has yet to read them.
struct Backlog {
    chunks: Mutex<VecDeque<Chunk>>,
    model: Arc<Mutex<Box<dyn Model>>>,
}

impl Backlog {
    /// Has the model read the oldest chunk, unless there is none or the other thread is at it.
    fn read_next(&self) -> Option<Chunk> {
        let mut model = match self.model.try_lock() {
            Err(TryLockError::WouldBlock) => return None,
            model => model.expect(MODEL_FAILED),
        };
        let mut chunk = self.chunks.lock().expect(MODEL_FAILED).pop_front()?;
        model.consume(&mut chunk);
        Some(chunk)
    }

    /// What the thread does, until the engine has gone.
    fn work(
        &self,
        simulator: Option<&Mutex<Box<dyn Simulator>>>,
        full: &Receiver<Job>,
        news: &Sender<Option<Chunk>>,
    ) -> Option<()> {
        loop {
            let job = match full.try_recv() {
                Err(TryRecvError::Empty) => match self.read_next() {
                    Some(read) => {
                        news.send(Some(read)).ok()?;
                        continue;
                    }
                    None => receive(full)?,
                },
                job => job.ok()?,
            };
            match (job, simulator) {
                (Job::Simulate(mut chunk), Some(simulator)) => {
                    simulator.lock().expect(MODEL_FAILED).simulate(&mut chunk);
                    self.chunks.lock().expect(MODEL_FAILED).push_back(chunk);
                    news.send(None).ok()?;
                }
                (Job::Simulate(mut chunk) | Job::Read(mut chunk), _) => {
                    self.model.lock().expect(MODEL_FAILED).consume(&mut chunk);
                    news.send(Some(chunk)).ok()?;
                }
            }
        }
    }
}

impl Worker {
    pub fn start(simulator: Option<Arc<Mutex<Box<dyn Simulator>>>>, model: Arc<Mutex<Box<dyn Model>>>) -> Self {
        let ((full, to_read), (tell, news)) = (channel(), channel());
        let backlog = Arc::new(Backlog { chunks: Mutex::default(), model });
        let shared = backlog.clone();
        let thread = thread::spawn(move || _ = shared.work(simulator.as_deref(), &to_read, &tell));
        Self { full, news, backlog, in_flight: 0, is_urgent: false, spare: Vec::new(), thread }
    }

    pub fn give(&mut self, job: Job) {
        self.full.send(job).expect(MODEL_FAILED);
        self.in_flight += 1;
        if self.is_urgent {
            self.thread.thread().unpark();
        }
    }

    /// Takes back the chunks that are ready, and helps or waits until at most `in_flight` are left.
    pub fn collect(&mut self, in_flight: usize) {
        self.is_urgent = in_flight == 0;
        loop {
            let read = match self.news.try_recv() {
                Ok(news) => news,
                Err(_) if self.in_flight <= in_flight => return,
                Err(_) => self.backlog.read_next().or_else(|| self.wait().expect(MODEL_FAILED)),
            };
            self.in_flight -= usize::from(read.is_some());
            self.spare.extend(read);
        }
    }

    /// Gives the next news.
    fn wait(&self) -> Option<Option<Chunk>> {
        if !self.is_urgent {
            return receive(&self.news);
        }
        self.thread.thread().unpark();
        self.news.recv().ok()
    }

    pub fn stop(self) {
        drop(self.full);
        self.thread.join().expect(MODEL_FAILED);
    }
}

/// Waits for a message, at first without having to be woken. Waking a thread for each chunk costs the busier one up to a
/// tenth of its time.
fn receive<T>(channel: &Receiver<T>) -> Option<T> {
    for _ in 0..MOST_NAPS {
        match channel.try_recv() {
            Err(TryRecvError::Empty) => thread::park_timeout(NAP),
            message => return message.ok(),
        }
    }
    channel.recv().ok()
}
