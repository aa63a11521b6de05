//! Does several things at once, shows how far they have come, and stops when told to.

use std::collections::HashSet;
use std::io::{self, Write};
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use pwb_emu::Watch;
use rustix::process::{Pid, Signal, kill_process};

use crate::signals;

/// How often to redraw the progress and look for a signal.
pub const GLANCE: Duration = Duration::from_millis(100);

/// A signal asked the batch to stop.
#[derive(Debug, thiserror::Error)]
#[error("interrupted; the same command goes on from here")]
pub struct Interrupted(pub i32);

pub struct Pool {
    pub jobs: usize,
    pub is_quiet: bool,
    watch: Watch,
    children: Mutex<HashSet<Pid>>,
}

impl Pool {
    /// From now on, the signals that would end pwb make the pool stop.
    pub fn new(jobs: usize, is_quiet: bool) -> io::Result<Self> {
        let watch = Watch::default();
        signals::catch(&watch)?;
        Ok(Self { jobs, is_quiet, watch, children: Mutex::default() })
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        match self.watch.signal.load(Ordering::Relaxed) {
            0 => Ok(()),
            signal => Err(Interrupted(signal as i32)),
        }
    }

    /// A line on the terminal that counts up to so many `things`.
    pub fn bar(&self, things: &'static str, count: usize) -> ProgressBar {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {prefix}{msg}").expect("the template is valid");
        let bar = if self.is_quiet || count == 0 { ProgressBar::hidden() } else { ProgressBar::new(count as u64) };
        bar.with_style(style).with_prefix(things).with_finish(indicatif::ProgressFinish::AndClear)
    }

    /// Works on each item, and gives the results in order. After an error or a signal it starts no more.
    pub fn map<T: Sync, R: Send>(
        &self,
        things: &'static str,
        items: &[T],
        work: impl Fn(&T, &ProgressBar) -> anyhow::Result<R> + Sync,
    ) -> anyhow::Result<Vec<R>> {
        let (bar, next, has_failed) = (self.bar(things, items.len()), AtomicUsize::new(0), AtomicBool::new(false));
        let is_stopping = || has_failed.load(Ordering::Relaxed) || self.check().is_err();
        let (sender, receiver) = channel();
        let mut results = Vec::new();
        thread::scope(|scope| {
            for _ in 0..self.jobs.min(items.len()) {
                let (sender, work, bar, next, has_failed) = (sender.clone(), &work, &bar, &next, &has_failed);
                scope.spawn(move || {
                    let mut indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                    while let Some(index) = indices.next().filter(|&index| index < items.len() && !is_stopping()) {
                        let result = work(&items[index], bar);
                        has_failed.fetch_or(result.is_err(), Ordering::Relaxed);
                        let _ = sender.send((index, result));
                    }
                });
            }
            drop(sender);
            loop {
                match receiver.recv_timeout(GLANCE) {
                    Ok(result) => results.push(result),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                advance(&bar, results.len());
                if is_stopping() {
                    self.children().iter().for_each(|&child| _ = kill_process(child, Signal::TERM));
                }
            }
        });
        self.check()?;
        // In the order of arrival, so that an error is the one that stopped the rest.
        let results = results.into_iter().map(|(index, result)| Ok((index, result?)));
        let mut results = results.collect::<anyhow::Result<Vec<_>>>()?;
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Runs a command that reads all of `input` first. It gets SIGTERM if the pool stops.
    pub fn run(&self, command: &mut Command, input: &[u8]) -> io::Result<Output> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let pid = Pid::from_child(&child);
        self.children().insert(pid);
        // If it has died, its status says more than this would.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
        let output = child.wait_with_output();
        self.children().remove(&pid);
        output
    }

    fn children(&self) -> std::sync::MutexGuard<'_, HashSet<Pid>> {
        self.children.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

/// Shows that so many things are done. The rest are expected to take as long each as those did.
pub fn advance(bar: &ProgressBar, done: usize) {
    bar.set_position(done as u64);
    if done > 0 {
        let left = bar.length().unwrap_or(0).saturating_sub(done as u64);
        let time = bar.elapsed().mul_f64(left as f64 / done as f64);
        bar.set_message(format!(", about {} left", indicatif::HumanDuration(time)));
    }
}
