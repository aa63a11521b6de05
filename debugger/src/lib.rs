//! The debugger's language, the values and states of a paused guest, and the stub for GDB.
//!
//! Nothing here runs a guest: it is seen through [`Guest`], through a pause, or through its trace.

mod command;
mod counters;
mod evaluate;
mod expression;
pub mod gdb;
pub mod registers;
mod show;
mod state;
mod survey;
#[cfg(test)]
mod tests;

pub use command::{Command, help};
pub use counters::counters;
pub use evaluate::{Guest, Value};
pub use expression::Expression;
pub use show::{Radix, Viewer};
pub use state::{Item, MOST_TRACKED, State};
pub use survey::{Conflict, Promise, Survey};

/// A command or an expression is wrong, or cannot be carried out now.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It could never be right.
    #[error("{0}")]
    Mistake(String),
    /// It leads to memory that is not there at present.
    #[error("there is no readable memory at {0:#x}")]
    Unreadable(u64),
}

fn mistake<T>(message: impl Into<String>) -> Result<T, Error> {
    Err(Error::Mistake(message.into()))
}
