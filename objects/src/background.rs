//! Work that is done on another thread while the program runs, or else by whoever first needs its result.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;

/// A result that may not be ready. Reading it waits for the work, or does it.
pub type Deferred<T> = Arc<LazyLock<T, Box<dyn FnOnce() -> T + Send>>>;

/// Queues `work`, which is skipped if its result has been dropped by its turn.
///
/// One thread does it all in order, so that a program with many libraries does not have them all in memory at once.
pub fn defer<T: Send + Sync + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Deferred<T> {
    static QUEUE: OnceLock<Sender<Box<dyn FnOnce() + Send>>> = OnceLock::new();
    let queue = QUEUE.get_or_init(|| {
        let (queue, tasks) = channel::<Box<dyn FnOnce() + Send>>();
        // If no thread can be had, the queue is closed.
        let _ = thread::Builder::new().name("symbols".into()).spawn(|| tasks.into_iter().for_each(|task| task()));
        queue
    });
    let result: Deferred<T> = Arc::new(LazyLock::new(Box::new(work)));
    let wanted = Arc::downgrade(&result);
    let _ = queue.send(Box::new(move || wanted.upgrade().iter().for_each(|result| _ = LazyLock::force(result))));
    result
}
