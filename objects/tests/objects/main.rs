//! Builds small programs for each instruction set, and compares what the crate reads with what binutils do.

mod damaged;
mod debug_files;
mod lines;
mod names;
mod program;
mod stripped;
mod stubs;
mod tools;
