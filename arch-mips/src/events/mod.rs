//! The events of the counters in CP0.
//!
//! An event's number means one thing on the even counters and another on the odd ones. Linux's raw code is the number,
//! plus 128 for the odd meaning, and its generic names stand for the events that its own driver gives them.

mod in_order;
mod out_of_order;

use pwb_counters::pmu::{Counters, HardwareEvent, Reach};

use crate::cp0::Family;

/// What a raw code adds for an odd counter.
pub const ODD: u32 = 128;

const CACHED_ACCESSES: &str = "loads + stores - uncached_loads - uncached_stores";
const L2_ACCESSES: &str =
    "icache_misses + dcache_load_misses + dcache_store_misses + prefetch_misses + dcache_writebacks";
const L2_MISSES: &str = "l2_fetch_misses + l2_load_misses + l2_store_misses + l2_prefetch_misses";

const fn even(number: u32, name: &'static str) -> HardwareEvent {
    HardwareEvent::new(Counters { mask: 0b0101, name: "even" }, name).numbered(number, number, 0xff)
}

const fn odd(number: u32, name: &'static str) -> HardwareEvent {
    HardwareEvent::new(Counters { mask: 0b1010, name: "odd" }, name).numbered(number, number + ODD, 0xff)
}

const fn both(number: u32, name: &'static str) -> HardwareEvent {
    HardwareEvent::new(Counters { mask: 0b1111, name: "both" }, name).numbered(number, number, ODD - 1)
}

/// A core's events, in the order of their numbers.
pub fn of(family: Family) -> Vec<HardwareEvent> {
    use in_order::*;
    let mut events = match family {
        Family::Mips24K => [COMMON, ONLY_24K].concat(),
        Family::Mips34K => [COMMON, MULTITHREADED].concat(),
        Family::InterAptiv => [COMMON, MULTITHREADED, COHERENT].concat(),
        Family::Mips74K => out_of_order::EVENTS.to_vec(),
    };
    if family.is_multithreaded() {
        events.iter_mut().for_each(|event| event.reach = reach(event, family));
    }
    events.sort_by_key(|event| (event.number, event.code));
    events
}

fn reach(event: &HardwareEvent, family: Family) -> Reach {
    let code = event.code.unwrap_or_default();
    match (code % ODD, code >= ODD) {
        (0 | 21 | 22 | 25 | 36 | 39 | 50..=59 | 61..=67, _) | (18 | 44, false) | (46 | 48 | 60, true) => {
            Reach::Processor
        }
        (38, _) if family == Family::InterAptiv => Reach::Processor,
        (47, _) => Reach::Vpe,
        _ => Reach::Tc,
    }
}
