//! The Linux kernel as a guest sees it.
//!
//! A [`Kernel`] loads a program into a machine and answers its system calls. Each call is written once, over an [`Abi`]
//! that says how one architecture numbers and lays out things. Everything that a guest could use to tell one host from
//! another is virtual, and every path that it names goes through the sandbox.

pub mod abi;
mod address_space;
mod alarms;
mod call;
mod clock;
mod exit;
mod file;
mod fs;
mod futex;
mod idle;
mod kernel;
mod loader;
mod notices;
mod options;
mod perf;
mod process;
mod scheduler;
mod signal;
mod syscalls;
mod tasks;
mod timer;
mod user;
mod wait;

pub use abi::Abi;
pub use file::{Listener, Recording};
pub use fs::{Aspect, Files, Observations, Originals, ROOT_PATH, Scratch, find_in_root};
pub use kernel::{End, Kernel, Outcome};
pub use options::{Chip, Options, StartError, default_env, default_sysroot};
pub use scheduler::Schedule;
