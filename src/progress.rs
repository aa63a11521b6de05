//! A line on the terminal that shows how far a long run has come.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

/// Short runs show nothing.
const FIRST_SHOWN: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_millis(100);

/// The line. It shares the terminal with the guest, and so makes way whenever anything else is written.
#[derive(Clone)]
pub struct Progress(Arc<Mutex<Line>>);

struct Line {
    bar: Option<ProgressBar>,
    /// When the terminal was last used by another; none if that left a line unfinished, such as a prompt.
    quiet_since: Option<Instant>,
}

/// Keeps the line up to date until it is dropped.
pub struct Ticker(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Line { bar: None, quiet_since: Some(Instant::now()) })))
    }

    /// Clears the line, because something else is about to use the terminal and will end its line or not.
    pub fn make_way(&self, ends_line: bool) {
        let mut line = self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        line.quiet_since = ends_line.then(Instant::now);
        line.bar.take().inspect(|bar| bar.finish_and_clear());
    }

    /// Starts to show `instructions`, if standard error is a terminal.
    pub fn start(&self, instructions: Arc<AtomicU64>) -> Ticker {
        let (progress, started) = (self.clone(), Instant::now());
        Ticker(io::stderr().is_terminal().then(|| {
            let (stop, stopped) = channel();
            let thread = thread::spawn(move || {
                while stopped.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                    progress.show(instructions.load(Ordering::Relaxed), started.elapsed());
                }
                progress.make_way(true);
            });
            (stop, thread)
        }))
    }

    fn show(&self, instructions: u64, elapsed: Duration) {
        let mut line = self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if line.quiet_since.is_some_and(|since| since.elapsed() >= FIRST_SHOWN) {
            let style = || ProgressStyle::with_template("{spinner} {msg}").expect("the template is valid");
            let bar = line.bar.get_or_insert_with(|| ProgressBar::new_spinner().with_style(style()));
            let (millions, seconds) = (instructions / 1_000_000, elapsed.as_secs_f64());
            let rate = millions as f64 / seconds;
            bar.set_message(format!(
                "{} million instructions in {seconds:.1} s, {rate:.0} million/s",
                HumanCount(millions)
            ));
            bar.tick();
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
