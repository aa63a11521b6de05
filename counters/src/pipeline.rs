//! A window of a run, cycle by cycle: which hardware context issued which instruction, and why the others waited.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::pattern::Pattern;
use crate::{FunctionId, InstructionId};

/// The most cycles in a window.
pub const WINDOW_LIMIT: u64 = 100_000;

/// The state of an instruction that issues.
pub const ISSUE: &str = "issue";
/// The state of one that could issue, in a cycle that the policy gives to another context.
pub const READY: &str = "ready";
/// The state of one that could issue, while another context's instruction holds up the whole core.
pub const HELD: &str = "held";

/// The cycles to record.
#[derive(Clone, Debug)]
pub struct Window {
    /// Where it starts.
    pub start: Start,
    /// Its length, not counting cycles in which the core is idle.
    pub cycles: u64,
}

/// Where a [`Window`] starts.
#[derive(Clone, Debug)]
pub enum Start {
    /// At this cycle, counted from the start of the run with idle ones included.
    Cycle(u64),
    /// After a function has first been entered.
    Entry {
        /// The function.
        function: Pattern,
        /// How many cycles after, not counting idle ones.
        skip: u64,
    },
}

impl Window {
    /// The function that it waits for, if it does.
    pub fn function(&self) -> Option<&Pattern> {
        match &self.start {
            Start::Cycle(_) => None,
            Start::Entry { function, .. } => Some(function),
        }
    }
}

/// What happened in a window.
#[derive(Clone, Debug, Default)]
pub struct Diagram {
    /// In order of start, context and sequence.
    pub spans: Vec<Span>,
    /// The instructions of the spans.
    pub code: BTreeMap<InstructionId, Listing>,
}

/// Cycles that one execution of an instruction spends in one state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first, counted as in [`Start::Cycle`].
    pub start: u64,
    /// How many.
    pub cycles: u64,
    /// The hardware context.
    pub tc: u32,
    /// The guest's process id.
    pub pid: u32,
    /// The guest's thread id.
    pub tid: u32,
    /// Numbers the executions from 1. Those of one context are in program order.
    pub sequence: u32,
    /// The instruction.
    pub instruction: InstructionId,
    /// [`ISSUE`], [`READY`], [`HELD`], or the name of a `cycles_` event without that prefix.
    pub state: Cow<'static, str>,
    /// The cycles count in the event of that name. Each cycle has exactly one such span.
    pub is_charged: bool,
    /// For an issue, the events of the caches and TLBs that the execution counted, with spaces between.
    pub misses: String,
}

impl Span {
    /// The cycle after the last.
    pub fn end(&self) -> u64 {
        self.start + self.cycles
    }
}

/// An instruction as a diagram shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// The function that holds it, which has no counts if it was not collected.
    pub function_id: FunctionId,
    /// That function's name.
    pub function: String,
    /// Its address in the object.
    pub address: u64,
    /// Its mnemonic and operands.
    pub text: String,
    /// Its source file and line.
    pub line: Option<(String, u32)>,
}
