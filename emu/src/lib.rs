//! Runs guest code in Unicorn and writes its trace.

pub mod arch;
mod code_offset;
mod contexts;
mod cpu;
mod errands;
mod feed;
pub mod inspect;
mod machine;
mod memory;
mod observer;
mod requests;
mod run;
mod stop;
mod translate;
mod unicorn;
mod window;
mod worker;
pub mod x86;

pub use code_offset::CodeOffset;
pub use cpu::{Cpu, FIRST_TLS_ENTRY, Register};
pub use errands::{Errand, LiveThread};
pub use feed::{Pacing, Tap};
pub use machine::{Budget, Machine, Options, Watch};
pub use memory::{
    Backing, BadAccess, MEMORY_LIMIT, MappedFile, Memory, PAGE_SIZE, PageCache, Protection, Refusal, Region,
    SharedPages, Space, SpaceId,
};
pub use observer::Observer;
pub use stop::{End, Fault, Halt, Stop};
