//! The pairs of events that take turns, as on AVM's routers. `docs/monitor.md` lists them.

/// The numbers of the events on the even and on the odd counter.
#[derive(Clone, Copy)]
pub struct Pair {
    pub numbers: [u32; 2],
    /// The counter whose event is the misses among the other's.
    pub misses: Option<usize>,
}

const fn unrelated(even: u32, odd: u32) -> Pair {
    Pair { numbers: [even, odd], misses: None }
}

const fn with_misses(accesses: u32, misses: u32) -> Pair {
    Pair { numbers: [accesses, misses], misses: Some(1) }
}

const fn misses_first(misses: u32, accesses: u32) -> Pair {
    Pair { numbers: [misses, accesses], misses: Some(0) }
}

/// Pairs that pwb does not model keep their turns, so that the others get the time that they would on the chip.
pub const OF_TC: &[Pair] = &[
    with_misses(2, 2),    // branches
    with_misses(3, 3),    // returns
    unrelated(16, 16),    // jumps, MIPS16
    with_misses(5, 5),    // ITLB
    with_misses(6, 6),    // DTLB
    with_misses(7, 7),    // JTLB for code
    with_misses(8, 8),    // JTLB for data
    with_misses(9, 9),    // I-cache
    with_misses(10, 11),  // D-cache
    misses_first(13, 15), // stores
    with_misses(15, 13),  // loads
    unrelated(26, 17),    // DSP, multiplier
    unrelated(23, 10),    // exceptions, writebacks
    unrelated(33, 33),    // uncached accesses
    unrelated(37, 37),    // stalls: caches
    unrelated(38, 38),    // sync, fill buffer
    unrelated(40, 40),    // uncached, ITC
    unrelated(41, 42),    // multiplier, CorExtend
    unrelated(43, 43),    // scratchpads
    unrelated(45, 44),    // load to use, long ones
    unrelated(48, 45),    // refetches, addresses
    with_misses(19, 19),  // sc
];

pub const OF_PROCESSOR: &[Pair] = &[
    unrelated(18, 0),  // stalls, cycles
    unrelated(25, 25), // stalls: fetch unit, ALU
    unrelated(39, 39), // pending misses
    unrelated(44, 46), // cache instruction, mispredictions
    unrelated(51, 51), // fill buffer
    unrelated(53, 53), // load queue
    unrelated(55, 55), // write buffer
];

/// These join the processor's where there is a second-level cache.
pub const OF_L2: &[Pair] = &[misses_first(22, 21), unrelated(21, 22)];
