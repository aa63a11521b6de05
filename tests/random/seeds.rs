//! Runs a test for each of its seeds.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use crate::support::Bench;

const MOST_FAILURES: usize = 5;

fn seeds(usual: u64) -> Range<u64> {
    let Ok(text) = std::env::var("PWB_SEEDS") else { return 0..usual };
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.expect("PWB_SEEDS is FIRST..END")
}

/// Gives each case a folder of its own, which is kept if the case fails.
pub fn for_each_seed(usual: u64, case: impl Fn(&Bench, &mut Rng, u64)) {
    let failure = |seed| {
        let bench = Bench::new();
        catch_unwind(AssertUnwindSafe(|| case(&bench, &mut Rng::with_seed(seed), seed))).err()?;
        let folder = bench.path("");
        std::mem::forget(bench);
        Some(format!("PWB_SEEDS={seed}..{} failed in {}", seed + 1, folder.display()))
    };
    let failures = Vec::from_iter(seeds(usual).filter_map(failure).take(MOST_FAILURES));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Any of the items.
pub fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// True about once in so many times.
pub fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}

/// The item whose turn it is, so that a few seeds meet them all.
pub fn in_turn<T: Clone>(seed: u64, items: &[T]) -> T {
    items[seed as usize % items.len()].clone()
}
