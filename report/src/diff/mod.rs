//! Compares two runs. [`Comparison`] has the figures, and the other modules judge or show them.

mod comparison;
mod differences;
mod matching;
mod names;

pub use comparison::{Change, Comparison, Measure, Side};
pub use differences::Difference;
pub use matching::{Costs, Pair};
