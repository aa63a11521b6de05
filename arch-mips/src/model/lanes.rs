//! What the MIPS model counts, and the events made of it.

use pwb_counters::Accuracy::{Exact, Modelled};
use pwb_counters::books::Formula;
use pwb_counters::tally::Tally;
use pwb_counters::{Event, event};

/// How many words of a tally hold all lanes.
pub const WORDS: usize = 14;

macro_rules! lanes {
    ($($lane:ident => $event:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Lane { $($lane),* }

        const LANES: &[(Lane, Event)] = &[$((Lane::$lane, $event)),*];
    };
}

const fn exact(name: &'static str, meaning: &'static str) -> Event {
    Event { name, callgrind: None, accuracy: Exact, meaning }
}

const fn modelled(name: &'static str, meaning: &'static str) -> Event {
    Event { name, callgrind: None, accuracy: Modelled, meaning }
}

lanes! {
    // What follows from the path alone.
    Loads => event::LOADS,
    Stores => event::STORES,
    Branches => event::BRANCHES,
    IndirectBranches => event::INDIRECT_BRANCHES,
    Returns => exact("returns", "Jumps through $31."),
    Jumps => exact("jumps", "j, jal and jalx instructions."),
    OtherBranches => exact("other_branches", "Relative branches and calls that have no condition, such as b and bal."),
    Integer => exact("integer_instructions", "Instructions that are not for the FPU."),
    Float => exact("fpu_instructions", "Instructions for the FPU, its loads, stores and branches included."),
    Compressed => exact("mips16_instructions", "MIPS16e instructions."),
    Dsp => exact("dsp_instructions", "Arithmetic instructions of the DSP extension."),
    MultiplyDivide => exact("multiply_divide_instructions", "Integer multiplications and divisions."),
    Nops => exact("nops", "Arithmetic instructions whose result goes to $0."),
    StoreConditionals => exact("store_conditionals", "sc instructions, failed ones too."),
    Prefetches => exact("prefetches", "pref instructions."),
    Unaligned => exact("unaligned_accesses", "Loads and stores that the kernel had to carry out."),

    // What also depends on the pipeline and the predictors.
    BranchMisses => event::BRANCH_MISSES,
    IndirectMisses => event::INDIRECT_MISSES,
    ReturnMisses => modelled("return_misses", "Returns whose target the return stack did not give."),
    Issue => event::CYCLES_ISSUE,
    Fetch => modelled("cycles_fetch", "Cycles lost to fetching after taken branches, and to cancelled delay slots."),
    Mispredict => event::CYCLES_MISPREDICT,
    Dcache => event::CYCLES_DCACHE,
    LoadUse => modelled("cycles_load_use", "Cycles waiting for a load that hit the cache."),
    Address => modelled("cycles_address", "Cycles waiting for arithmetic whose result is an address."),
    Alu => modelled("cycles_alu", "Cycles waiting for other arithmetic."),
    Multiplier => modelled("cycles_multiply_divide", "Cycles waiting for the multiply and divide unit."),
    Fpu => modelled("cycles_fpu", "Cycles waiting for the FPU."),
    System => modelled("cycles_cp0", "Cycles waiting for mfc0 or rdhwr."),
    Uncached => modelled("cycles_uncached", "Cycles waiting for code or data that passes the caches by."),
    Sync => modelled("cycles_sync", "Cycles in which sync waited for memory."),
    Trap => modelled("cycles_trap", "Cycles in which the kernel emulated an unaligned access or the FPU."),

    // What takes an incident.
    FetchMisses => event::ICACHE_MISSES,
    LoadMisses => event::DCACHE_LOAD_MISSES,
    StoreMisses => event::DCACHE_STORE_MISSES,
    PrefetchMisses => modelled("prefetch_misses", "Prefetches that brought a line in."),
    Writebacks => modelled("dcache_writebacks", "Changed lines that left the data cache."),
    L2FetchMisses => event::L2_FETCH_MISSES,
    L2LoadMisses => event::L2_LOAD_MISSES,
    L2StoreMisses => event::L2_STORE_MISSES,
    L2PrefetchMisses => modelled("l2_prefetch_misses", "Prefetches that missed both cache levels."),
    L2Writebacks => modelled("l2_writebacks", "Changed lines that left the second-level cache."),
    MicroFetchMisses => modelled("itlb_misses", "Fetches that missed the instruction micro-TLB."),
    MicroDataMisses => modelled("dtlb_misses", "Loads and stores that missed the data micro-TLB."),
    FetchRefills => modelled("jtlb_fetch_misses", "Fetches that missed the main TLB, which the kernel then refills."),
    DataRefills => modelled("jtlb_data_misses", "Loads and stores that missed the main TLB."),
    Icache => event::CYCLES_ICACHE,
    UncachedFetches => exact("uncached_fetches", "Groups of instructions fetched through kseg1."),
    UncachedLoads => exact("uncached_loads", "Loads through kseg1."),
    UncachedStores => exact("uncached_stores", "Stores through kseg1."),
    LoadQueue => modelled("cycles_load_queue", "Cycles waiting because too many accesses had missed."),
    FillQueue => modelled("cycles_fill_queue", "Cycles waiting because too many lines were on their way."),
    Tlb => modelled("cycles_tlb", "Cycles lost to misses in the TLBs."),
}

impl Lane {
    /// That of its event.
    pub fn name(self) -> &'static str {
        LANES[self as usize].1.name
    }

    pub fn is_cause(self) -> bool {
        self.name().starts_with(event::CAUSE_PREFIX)
    }

    /// The name of a cause, without the prefix.
    pub fn cause(self) -> &'static str {
        &self.name()[event::CAUSE_PREFIX.len()..]
    }

    /// Whether it counts something that a fetch or an access found.
    pub fn is_miss(self) -> bool {
        self as usize >= Self::FetchMisses as usize && !self.is_cause()
    }

    pub fn from_index(index: usize) -> Self {
        LANES[index].0
    }
}

/// The events of a core, with `cycles` and `instructions` first. What it has no hardware for is left out.
pub fn formulas(has_l2: bool, has_micro_dtlb: bool) -> Vec<Formula> {
    let sum =
        |event, lanes: &[(Lane, Event)]| Formula { event, terms: lanes.iter().map(|l| (l.0 as usize, 1)).collect() };
    let exists = |lane| match lane {
        Lane::L2FetchMisses
        | Lane::L2LoadMisses
        | Lane::L2StoreMisses
        | Lane::L2PrefetchMisses
        | Lane::L2Writebacks => has_l2,
        Lane::MicroDataMisses => has_micro_dtlb,
        _ => true,
    };
    let lanes = LANES.iter().filter(|row| exists(row.0));
    let (causes, counts): (Vec<(Lane, Event)>, Vec<_>) = lanes.partition(|row| row.0.is_cause());
    let totals =
        [sum(event::CYCLES, &causes), sum(event::INSTRUCTIONS, &LANES[Lane::Integer as usize..=Lane::Float as usize])];
    totals.into_iter().chain(counts.iter().chain(&causes).map(|row| sum(row.1, &[*row]))).collect()
}

const _: () = assert!(LANES.len() <= Tally::<WORDS>::LANES);
