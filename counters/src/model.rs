//! What the run loop needs from a model of a core.

use crate::books::Standing;
use crate::pipeline::{Span, Window};
use crate::profile::Profile;
use crate::regions::Collection;
use crate::stamp::Stamp;
use crate::trace::Chunk;
use crate::{Event, InstructionId, PathId, ThreadId};

/// Raised whenever the same program and settings would give other counts than before.
pub const MODEL_VERSION: u32 = 1;

/// The first part of a model that is too slow for one host thread to keep up with the engine. It takes the second
/// thread, and the [`Model`] that it belongs to then reads each chunk on either.
pub trait Simulator: Send {
    /// Works on the next stretch of the trace, and may change its records.
    fn simulate(&mut self, chunk: &mut Chunk);

    /// Its side that times several hardware contexts at once.
    fn interleaver(&mut self) -> &mut dyn Interleaver;

    /// Has it record a window of the pipeline. This must come before the first chunk.
    fn record(&mut self, window: Window);

    /// What it has recorded.
    fn take_spans(&mut self) -> Vec<Span>;
}

/// Times several hardware contexts in one pipeline, from a queue of records for each. Sets of contexts are bit masks.
///
/// Everything that it has timed must be reported before the [`Simulator`] is given another chunk.
pub trait Interleaver {
    /// Adds a chunk's records, which have no notices among them, to a context's queue, and takes the chunk's paths. The
    /// queue may hold no other thread's records, reported or not.
    fn enqueue(&mut self, context: usize, thread: ThreadId, chunk: &mut Chunk);

    /// Whether all of a context's records have been timed.
    fn is_empty(&self, context: usize) -> bool;

    /// Those that have not.
    fn untimed(&self, context: usize) -> &[u64];

    /// Issues from the contexts in `running` until one of those in `awaited` is empty, and names that one.
    fn advance(&mut self, running: u32, awaited: u32) -> usize;

    /// The most words that [`Self::report`] would write.
    fn unreported_words(&self) -> usize;

    /// The cycles of the records that are only partly timed.
    fn open_cycles(&self) -> u64;

    /// Moves the records that have been timed into an empty chunk, which the [`Model`] must then consume. `cycles`
    /// asks the model for those that it has counted so far.
    fn report(&mut self, chunk: &mut Chunk, cycles: &mut dyn FnMut() -> u64);
}

/// Reads a trace and counts. Its answers cover the chunks that it has been given, however they were cut.
pub trait Model: Send {
    /// The events that it counts, in the order of the columns of its scopes. The first is `cycles`.
    fn events(&self) -> Vec<Event>;

    /// Says what to collect, before the first chunk.
    fn collect(&mut self, collection: Collection);

    /// Reads the next stretch of the trace. It may take the paths and notices out.
    fn consume(&mut self, chunk: &mut Chunk);

    /// The count so far of the event at this index, for one thread or for all.
    fn count(&mut self, event: usize, thread: Option<ThreadId>) -> u64;

    /// The count so far of the event at this index on one hardware context.
    fn count_on(&mut self, event: usize, context: usize) -> u64;

    /// The cycles that have passed.
    fn cycles(&mut self) -> u64 {
        self.count(0, None)
    }

    /// What a thread has collected for the part that has not ended.
    fn standing(&mut self, thread: ThreadId) -> Standing;

    /// The calls that a thread is inside of, the innermost first, once it has also run the records that are `unread`.
    /// Each of those is given as its path and its last word, and is not counted.
    fn call_sites(&self, thread: ThreadId, unread: &[(PathId, u64)]) -> Vec<InstructionId>;

    /// The stamps that it has made since it was last asked.
    fn take_stamps(&mut self) -> Vec<Stamp>;

    /// Everything that it has counted. The profile has no code yet.
    fn finish(self: Box<Self>) -> Profile;
}
