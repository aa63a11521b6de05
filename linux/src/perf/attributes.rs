//! `struct perf_event_attr`: what a guest asks to count, and whether this core can.

use pwb_counters::pmu::{NO_KERNEL, Pmu, Sum};
use rustix::io::Errno;

use crate::call::{Call, Pointer, Reply, require};

const SMALLEST_SIZE: usize = 64;
/// The size in Linux 6.1. A larger structure must be zero from here on.
const KNOWN_SIZE: usize = 128;
const LARGEST_SIZE: usize = 4096;

// The flags.
pub const DISABLED: u64 = 1;
pub const INHERIT: u64 = 1 << 1;
pub const PINNED: u64 = 1 << 2;
pub const EXCLUSIVE: u64 = 1 << 3;
const EXCLUDE_USER: u64 = 1 << 4;
pub const ENABLE_ON_EXEC: u64 = 1 << 12;
const PRECISE_IP: u64 = 3 << 15;
pub const INHERIT_THREAD: u64 = 1 << 35;
pub const REMOVE_ON_EXEC: u64 = 1 << 36;
const KNOWN_FLAGS: u64 = (1 << 38) - 1;

// What a read gives besides the count.
pub const FORMAT_TIME_ENABLED: u64 = 1;
pub const FORMAT_TIME_RUNNING: u64 = 1 << 1;
pub const FORMAT_ID: u64 = 1 << 2;
pub const FORMAT_GROUP: u64 = 1 << 3;
pub const FORMAT_LOST: u64 = 1 << 4;
const KNOWN_FORMATS: u64 = (1 << 5) - 1;

// The types of event.
const HARDWARE: u64 = 0;
const SOFTWARE: u64 = 1;
const CACHE: u64 = 3;
const RAW: u64 = 4;

/// perf's names, by `config`.
#[rustfmt::skip]
const HARDWARE_NAMES: [&str; 10] = [
    "cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses", "bus-cycles",
    "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
];
#[rustfmt::skip]
const SOFTWARE_NAMES: [&str; 10] = [
    "cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults", "major-faults",
    "alignment-faults", "emulation-faults", "dummy",
];
const CACHE_NAMES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const CACHE_OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// What an event counts, and with what.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measure {
    pub sum: Sum,
    /// A bit for each counter that can take it. A software event needs none, and has none.
    pub counters: u32,
    /// The sum is of cycles, and the guest reads nanoseconds.
    pub is_time: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    pub measure: Measure,
    pub flags: u64,
    pub read_format: u64,
}

impl Attributes {
    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// Refuses whatever would not give a true count.
    pub fn read(call: &mut Call, from: Pointer) -> Reply<Self> {
        let (encoding, bytes) = (call.abi.encoding(), read_sized(call, from)?);
        let member = |offset: usize, size: usize| encoding.unsigned(&bytes[offset..][..size]);
        let (kind, config, sample_period, read_format) = (member(0, 4), member(8, 8), member(16, 8), member(32, 8));
        // A big-endian compiler fills bit fields from the top.
        let flags = if encoding.big_endian { member(40, 8).reverse_bits() } else { member(40, 8) };
        require(flags & !KNOWN_FLAGS == 0 && read_format & !KNOWN_FORMATS == 0, Errno::INVAL)?;
        if sample_period != 0 || flags & PRECISE_IP != 0 {
            return refuse(call, Errno::OPNOTSUPP, "it can count but not sample; `pwb report` has the whole profile");
        }
        let mut measure = match find(&call.machine.pmu(), kind, config) {
            Ok(measure) => measure,
            Err(why) => return refuse(call, Errno::NOENT, &format!("{why}; see `pwb events`")),
        };
        if flags & EXCLUDE_USER != 0 && !measure.is_time && measure.sum != Sum::default() {
            call.notice(NO_KERNEL.into());
            measure.sum = Sum::default();
        }
        Ok(Self { measure, flags, read_format })
    }
}

/// Fails, and tells the user why.
pub fn refuse<T>(call: &mut Call, error: Errno, why: &str) -> Reply<T> {
    call.notice(format!("perf_event_open failed: {why}"));
    Err(error.into())
}

/// The structure says how large it is. If that is wrong, the guest finds the right size in its place.
fn read_sized(call: &mut Call, from: Pointer) -> Reply<Vec<u8>> {
    let size = match call.read_integer(from.offset(4), 4)? as usize {
        0 => SMALLEST_SIZE,
        size => size,
    };
    if (SMALLEST_SIZE..=LARGEST_SIZE).contains(&size) {
        let bytes = call.read_bytes(from, size)?;
        if bytes.iter().skip(KNOWN_SIZE).all(|&byte| byte == 0) {
            return Ok(bytes);
        }
    }
    call.write_integers(from.offset(4), 4, &[KNOWN_SIZE as u64])?;
    Err(Errno::TOOBIG.into())
}

fn find(pmu: &Pmu, kind: u64, config: u64) -> Result<Measure, String> {
    let unknown = || format!("there is no event of type {kind} with config {config:#x}");
    let named = |name: &str| pmu.named(name).ok_or_else(|| format!("this core has no event for {name}"));
    let event = match kind {
        SOFTWARE => return software(pmu, SOFTWARE_NAMES.get(config as usize).ok_or_else(unknown)?),
        HARDWARE => named(HARDWARE_NAMES.get(config as usize).ok_or_else(unknown)?)?,
        CACHE => named(&cache_name(config).ok_or_else(unknown)?)?,
        RAW => pmu.raw(config).ok_or_else(|| format!("this core has no event r{config:x}"))?,
        _ => return Err(unknown()),
    };
    let sum = pmu.sum_of(event).ok_or_else(|| format!("{event} is not modelled"))?;
    Ok(Measure { sum, counters: event.counters.mask & pmu.counters, is_time: false })
}

fn cache_name(config: u64) -> Option<String> {
    let [cache, operation, result] = [config & 0xff, config >> 8 & 0xff, config >> 16].map(|field| field as usize);
    Some(format!("{}-{}", CACHE_NAMES.get(cache)?, CACHE_OPERATIONS.get(operation)?.get(result)?))
}

fn software(pmu: &Pmu, name: &str) -> Result<Measure, String> {
    let sum = match name {
        "cpu-clock" | "task-clock" => return Ok(Measure { sum: Sum::CYCLES, counters: 0, is_time: true }),
        "alignment-faults" => pmu.sum("unaligned_accesses"),
        "dummy" => Some(Sum::default()),
        _ => None,
    };
    Ok(Measure { sum: sum.ok_or_else(|| format!("{name} is not modelled"))?, ..Measure::default() })
}
