//! What the run loop needs from a model of a core.

use crate::profile::Scope;
use crate::trace::Chunk;
use crate::{Event, InstructionId, ThreadId};

/// Raised whenever the same program and settings would give other counts than before.
pub const MODEL_VERSION: u32 = 1;

/// The first part of a model that is too slow for one host thread to keep up with the engine. It takes the second
/// thread, and the [`Model`] that it belongs to then reads each chunk on the engine's.
pub trait Simulator: Send {
    /// Works on the next stretch of the trace, and may change its records.
    fn simulate(&mut self, chunk: &mut Chunk);
}

/// Reads a trace and counts. Its answers cover the chunks that it has been given, however they were cut.
pub trait Model: Send {
    /// The events that it counts, in the order of the columns of its scopes. The first is `cycles`.
    fn events(&self) -> Vec<Event>;

    /// Reads the next stretch of the trace. It may take the paths and notices out.
    fn consume(&mut self, chunk: &mut Chunk);

    /// The count so far of the event at this index, for one thread or for all.
    fn count(&mut self, event: usize, thread: Option<ThreadId>) -> u64;

    /// The cycles that have passed.
    fn cycles(&mut self) -> u64 {
        self.count(0, None)
    }

    /// The calls that a thread is inside of, the innermost first.
    fn call_sites(&self, thread: ThreadId) -> Vec<InstructionId>;

    /// Everything that it has counted.
    fn finish(self: Box<Self>) -> Vec<Scope>;
}
