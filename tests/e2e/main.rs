//! End-to-end tests of the `pwb` binary, one module for each topic. They are one program, which is linked once.

mod bad_input;
mod bare_metal;
mod batch;
mod call_graph;
mod callgrind;
mod compiling;
mod control;
mod counters;
mod cycle_stack;
mod debian;
mod determinism;
mod diff;
mod endings;
mod export;
mod firmware;
mod hardware_threads;
mod inspecting;
mod instruction_counts;
mod instruction_faults;
mod instructions;
mod mips_counts;
mod monitor;
mod page;
mod pipelines;
mod reading;
mod regions;
mod rewriting;
mod router;
mod running;
#[path = "../../store/tests/store/sample.rs"]
mod sample;
mod sandbox;
mod stripped;
mod support;
mod syscalls;
mod tasks;
