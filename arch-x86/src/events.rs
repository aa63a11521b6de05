//! The events of the x86 counters: Intel's architectural ones, and those that only perf has a name for.

use pwb_counters::pmu::{Counters, HardwareEvent};

/// How many counters take any event. The fixed ones are numbered after them.
pub const GENERAL: usize = 4;

/// What each fixed counter counts, by raw code.
pub const FIXED: [u64; 3] = [0xc0, 0x3c, 0x300];

/// The bits of an event select that say what to count: the event and its unit mask, then edge, invert and threshold.
pub const CODE_MASK: u32 = 0xff84_ffff;

const ANY: Counters = Counters { mask: 0b000_1111, name: "general" };
const OR_FIXED_0: Counters = Counters { mask: 0b001_1111, name: "general, fixed 0" };
const OR_FIXED_1: Counters = Counters { mask: 0b010_1111, name: "general, fixed 1" };
const FIXED_2: Counters = Counters { mask: 0b100_0000, name: "fixed 2" };

const L1_MISSES: &str = "icache_misses + dcache_load_misses + dcache_store_misses";
const L2_MISSES: &str = "l2_fetch_misses + l2_load_misses + l2_store_misses";

const fn coded(counters: Counters, code: u32, name: &'static str) -> HardwareEvent {
    HardwareEvent::new(counters, name).numbered(code & 0xff, code, CODE_MASK)
}

const fn unnumbered(name: &'static str) -> HardwareEvent {
    HardwareEvent::new(ANY, name)
}

/// How many of [`EVENTS`] are architectural. They come first, in the order of their bits in `cpuid`.
pub const ARCHITECTURAL: usize = 7;

#[rustfmt::skip]
pub const EVENTS: &[HardwareEvent] = &[
    coded(OR_FIXED_1, 0x003c, "Core cycles").is("cycles").perf(&["cycles"]),
    coded(OR_FIXED_0, 0x00c0, "Instructions retired").is("instructions").perf(&["instructions"]),
    coded(ANY, 0x013c, "Reference cycles").is("cycles").perf(&["bus-cycles"]),
    coded(ANY, 0x4f2e, "Last-level cache references").is(L1_MISSES).given("l2.size").perf(&["cache-references"]),
    coded(ANY, 0x412e, "Last-level cache misses").is(L2_MISSES).given("l2.size").perf(&["cache-misses"]),
    coded(ANY, 0x00c4, "Branches of all kinds").is("branches + indirect_branches + other_branches")
        .perf(&["branches", "branch-loads"]),
    coded(ANY, 0x00c5, "Mispredicted branches").is("branch_misses + indirect_misses")
        .perf(&["branch-misses", "branch-load-misses"]),
    coded(FIXED_2, 0x0300, "Cycles of the time-stamp counter").is("cycles").perf(&["ref-cycles"]),
    unnumbered("Loads").is("loads").perf(&["L1-dcache-loads"]),
    unnumbered("Stores").is("stores").perf(&["L1-dcache-stores"]),
    unnumbered("Load misses").is("dcache_load_misses").perf(&["L1-dcache-load-misses"]),
    unnumbered("Store misses").is("dcache_store_misses").perf(&["L1-dcache-store-misses"]),
    unnumbered("I-cache misses").is("icache_misses").perf(&["L1-icache-load-misses"]),
    unnumbered("Last-level loads").is("dcache_load_misses").given("l2.size").perf(&["LLC-loads"]),
    unnumbered("Last-level stores").is("dcache_store_misses").given("l2.size").perf(&["LLC-stores"]),
    unnumbered("Last-level load misses").is("l2_load_misses").given("l2.size").perf(&["LLC-load-misses"]),
    unnumbered("Last-level store misses").is("l2_store_misses").given("l2.size").perf(&["LLC-store-misses"]),
];
