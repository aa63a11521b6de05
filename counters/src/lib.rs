//! The trace, and the models that turn it into counts. This crate does no I/O and knows nothing of Unicorn.

pub mod event;
mod id;
mod isa;
pub mod profile;
mod role;

pub use event::{Accuracy, Event};
pub use id::{ContextId, FileId, FunctionId, InlineId, InstructionId, ObjectId, PathId, ThreadId};
pub use isa::Isa;
pub use role::Role;
