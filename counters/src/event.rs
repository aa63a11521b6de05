//! What can be counted. These are the events that every core has; a core may add its own.

use std::fmt;

/// How far a count can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    /// A fact about the execution: any correct processor gives the same number.
    Exact,
    /// The result of a model of the hardware.
    Modelled,
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Exact => "exact",
            Self::Modelled => "modelled",
        })
    }
}

/// Something that a core counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// The name used in SQL and on the command line.
    pub name: &'static str,
    /// Callgrind's name for it, accepted wherever an event is named.
    pub callgrind: Option<&'static str>,
    /// How far it can be trusted.
    pub accuracy: Accuracy,
    /// One sentence for a reader who has not met it.
    pub meaning: &'static str,
}

macro_rules! events {
    ($(#[$doc:meta])* $list:ident: $($constant:ident $name:literal $callgrind:expr, $accuracy:ident, $meaning:literal;)*) => {
        $(
            #[doc = $meaning]
            pub const $constant: Event =
                Event { name: $name, callgrind: $callgrind, accuracy: Accuracy::$accuracy, meaning: $meaning };
        )*
        $(#[$doc])*
        pub const $list: &[Event] = &[$($constant),*];
    };
}

events! {
    /// The events that every core has; the `l2_` ones only where there is a second-level cache.
    COMMON:
    INSTRUCTIONS "instructions" Some("Ir"), Exact, "Instructions completed.";
    LOADS "loads" Some("Dr"), Exact, "Reads of data from memory.";
    STORES "stores" Some("Dw"), Exact, "Writes of data to memory.";
    BRANCHES "branches" Some("Bc"), Exact, "Conditional branches, taken or not.";
    INDIRECT_BRANCHES "indirect_branches" Some("Bi"), Exact,
        "Jumps and calls whose target comes from a register or memory, returns excepted.";
    BRANCH_MISSES "branch_misses" Some("Bcm"), Modelled, "Conditional branches that were predicted wrongly.";
    INDIRECT_MISSES "indirect_misses" Some("Bim"), Modelled, "Indirect branches whose target was not predicted.";
    ICACHE_MISSES "icache_misses" Some("I1mr"), Modelled, "Instruction fetches that missed the first-level cache.";
    DCACHE_LOAD_MISSES "dcache_load_misses" Some("D1mr"), Modelled, "Loads that missed the first-level cache.";
    DCACHE_STORE_MISSES "dcache_store_misses" Some("D1mw"), Modelled, "Stores that missed the first-level cache.";
    CYCLES "cycles" None, Modelled, "Clock cycles of the core.";
    L2_FETCH_MISSES "l2_fetch_misses" Some("ILmr"), Modelled, "Instruction fetches that missed both cache levels.";
    L2_LOAD_MISSES "l2_load_misses" Some("DLmr"), Modelled, "Loads that missed both cache levels.";
    L2_STORE_MISSES "l2_store_misses" Some("DLmw"), Modelled, "Stores that missed both cache levels.";
}

events! {
    /// The events that only `--cacheuse` or `--simulate-wb` adds.
    OPTIONAL:
    L1_ACCESS_COST "l1_access_cost" Some("AcCost1"), Modelled,
        "For each line brought into a first-level cache, 1000 divided by its uses there: high means little reuse.";
    L1_UNUSED_BYTES "l1_unused_bytes" Some("SpLoss1"), Modelled,
        "Spatial loss: bytes brought into a first-level cache and never used there.";
    L2_ACCESS_COST "l2_access_cost" Some("AcCost2"), Modelled,
        "For each line brought into the second-level cache, 1000 divided by its uses: high means little reuse.";
    L2_UNUSED_BYTES "l2_unused_bytes" Some("SpLoss2"), Modelled,
        "Spatial loss: bytes brought into the second-level cache and never used.";
    L2_FETCH_WRITEBACKS "l2_fetch_writebacks" Some("ILdmr"), Modelled,
        "Instruction fetches that made a changed line leave the second-level cache.";
    L2_LOAD_WRITEBACKS "l2_load_writebacks" Some("DLdmr"), Modelled,
        "Loads that made a changed line leave the second-level cache.";
    L2_STORE_WRITEBACKS "l2_store_writebacks" Some("DLdmw"), Modelled,
        "Stores that made a changed line leave the second-level cache.";
}

/// Events whose names start with this are the causes of `cycles`, and add up to it.
pub const CAUSE_PREFIX: &str = "cycles_";

const fn cause(name: &'static str, meaning: &'static str) -> Event {
    Event { name, callgrind: None, accuracy: Accuracy::Modelled, meaning }
}

/// A cause of cycles that every core has.
pub const CYCLES_ISSUE: Event = cause("cycles_issue", "Cycles in which an instruction was issued.");
/// A cause of cycles that every core has.
pub const CYCLES_MISPREDICT: Event = cause("cycles_mispredict", "Cycles lost to wrong predictions of branches.");
/// A cause of cycles that every core has.
pub const CYCLES_ICACHE: Event = cause("cycles_icache", "Cycles waiting for code that missed the cache.");
/// A cause of cycles that every core has.
pub const CYCLES_DCACHE: Event = cause("cycles_dcache", "Cycles waiting for data that missed the cache.");

/// pwb's name for an event that a user named in either pwb's or Callgrind's way.
pub fn canonical_name(name: &str) -> &str {
    let is_alias = |event: &&Event| event.callgrind.is_some_and(|alias| alias.eq_ignore_ascii_case(name));
    COMMON.iter().chain(OPTIONAL).find(is_alias).map_or(name, |event| event.name)
}
