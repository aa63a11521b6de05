//! Seeded random tests of the `pwb` binary. Each runs a few seeds, or those of `PWB_SEEDS=FIRST..END`.

mod fuzz;
mod models;
mod seeds;
mod sequences;
#[path = "../e2e/support.rs"]
mod support;
