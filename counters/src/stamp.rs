//! Stamps: the cycles before chosen instructions. They are asked for in the trace, so nobody waits for the model.

/// The cycles before one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The number that it was asked for under.
    pub ticket: u64,
    /// Since the start of the run, idle ones included.
    pub cycles: u64,
    /// Those that are counted as the thread's own.
    pub thread_cycles: u64,
}

/// Asks a model for a stamp of the current thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// For this point of the trace.
    Now {
        /// See [`Stamp::ticket`].
        ticket: u64,
        /// The cycles so far that the records before do not account for, such as idle ones.
        other_cycles: u64,
    },
    /// For a point within the thread's next record, which was timed among those of other hardware contexts. Its
    /// `thread_cycles` are only those of that record.
    Timed(Stamp),
}

/// Asks for a stamp within records that will be timed among those of other hardware contexts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// See [`Stamp::ticket`].
    pub ticket: u64,
    /// Where the record starts. It may be the one that comes after the last.
    pub word: usize,
    /// How many of the record's instructions come first.
    pub step: usize,
    /// The idle cycles so far.
    pub idle_cycles: u64,
}
