//! The trace, and the models that turn it into counts. This crate does no I/O and knows nothing of Unicorn.

pub mod books;
pub mod cache;
pub mod call_stack;
mod call_tree;
pub mod event;
mod id;
mod isa;
pub mod machine_code;
mod model;
pub mod monitoring;
pub mod pattern;
pub mod pipeline;
pub mod pmu;
pub mod predictor;
pub mod profile;
pub mod reader;
pub mod regions;
mod role;
pub mod settings;
pub mod simple;
pub mod stamp;
pub mod tally;
pub mod trace;
pub mod usage;

pub use call_tree::CONTEXT_LIMIT;
pub use event::{Accuracy, Event};
pub use id::{ContextId, FileId, FunctionId, InlineId, InstructionId, ObjectId, PathId, ThreadId};
pub use isa::Isa;
pub use model::{Interleaver, MODEL_VERSION, Model, Simulator};
pub use role::Role;

/// Makes a property test try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
