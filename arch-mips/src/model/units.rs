//! What all thread contexts of a core share: the clock, the multiplier, the FPU and the way to memory.

use pwb_counters::trace::OperandKind;

use super::lanes::Lane;
use super::memory::{Found, LONGEST_QUEUE};
use super::timing::{Timing, Unit};

/// What one word of a record came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: OperandKind,
    pub found: Found,
    /// With [`Found::BEHIND`], how many lines have been asked for since. For a dividend, its [`Division`].
    pub detail: u8,
}

/// What the time of a division depends on.
pub struct Division;

impl Division {
    const NEGATIVE: u8 = 4;

    /// How many leading bytes of the dividend are unused, and whether an operand is negative.
    pub fn detail(dividend: u32, divisor: u32, is_signed: bool) -> u8 {
        let magnitude = if is_signed { (dividend as i32).unsigned_abs() } else { dividend };
        let is_negative = is_signed && ((dividend | divisor) as i32) < 0;
        ((magnitude | 1).leading_zeros() / 8) as u8 | if is_negative { Self::NEGATIVE } else { 0 }
    }

    /// The divider skips unused bytes, and takes two cycles to change signs.
    pub fn latency(timing: &Timing, longest: u64, detail: u8) -> u64 {
        let skipped = u64::from(detail & !Self::NEGATIVE) * timing.divide_per_byte;
        longest.saturating_sub(skipped).max(1) + if detail & Self::NEGATIVE != 0 { 2 } else { 0 }
    }
}

/// The times at which the last users of a queue are done, the newest first.
#[derive(Clone, Copy)]
pub struct Recent<const N: usize>(pub [u64; N]);

impl<const N: usize> Recent<N> {
    /// When a queue of `length` has a free entry. Entries are freed in order.
    pub fn free_at(&self, length: usize) -> u64 {
        self.0[length - 1]
    }

    pub fn push(&mut self, time: u64, length: usize) {
        self.0.copy_within(..length - 1, 1);
        self.0[0] = time;
    }
}

/// An instruction on its way to issue.
pub struct Wait<F> {
    pub cycle: u64,
    /// The cycle after the clock. Waiting until then costs nothing.
    pub free_until: u64,
    pub charge: F,
}

impl<F: FnMut(Lane, u64)> Wait<F> {
    #[inline(always)]
    pub fn until(&mut self, cycle: u64, cause: Lane) {
        let from = self.cycle.max(self.free_until);
        if cycle > from {
            (self.charge)(cause, cycle - from);
        }
        self.cycle = self.cycle.max(cycle);
    }
}

/// All fields are cycles.
#[derive(Clone)]
pub struct Units {
    /// The clock: the latest issue.
    pub now: u64,
    short_multiplies: Recent<3>,
    multiplier_free: u64,
    fpu_port_free: u64,
    fpu_free: u64,
    bus_free: u64,
    accesses: Recent<LONGEST_QUEUE>,
    fills: Recent<LONGEST_QUEUE>,
}

impl Units {
    /// Idle since `past`.
    pub fn new(now: u64, past: u64) -> Self {
        Self {
            now,
            short_multiplies: Recent([past; _]),
            multiplier_free: past,
            fpu_port_free: past,
            fpu_free: past,
            bus_free: past,
            accesses: Recent([past; _]),
            fills: Recent([past; _]),
        }
    }

    /// When an instruction can use a unit, and what waiting for that counts as.
    #[inline(always)]
    pub fn free_at(&self, unit: Unit) -> (u64, Lane) {
        match unit {
            Unit::None | Unit::Kernel(_) => (0, Lane::Alu),
            Unit::Multiplier | Unit::Divider => (self.multiplier_free, Lane::Multiplier),
            Unit::ShortMultiplier => (self.multiplier_free.max(self.short_multiplies.free_at(3)), Lane::Multiplier),
            Unit::FpuPort => (self.fpu_port_free, Lane::Fpu),
            Unit::Fpu(_) => (self.fpu_port_free.max(self.fpu_free), Lane::Fpu),
            Unit::Barrier => (self.fills.0.into_iter().fold(self.now + 1, u64::max), Lane::Sync),
        }
    }

    #[inline(always)]
    pub fn occupy(&mut self, timing: &Timing, unit: Unit, issued: u64, latency: u64) {
        match unit {
            Unit::ShortMultiplier => self.short_multiplies.push(issued + timing.multiply_window, 3),
            Unit::Divider => self.multiplier_free = issued + latency,
            Unit::FpuPort => self.fpu_port_free = issued + timing.fpu_ratio,
            Unit::Fpu(cycles) => {
                (self.fpu_port_free, self.fpu_free) = (issued + timing.fpu_ratio, issued + u64::from(cycles))
            }
            _ => {}
        }
    }

    /// Carries out a load, store or prefetch, and says how much later than for a hit its data is there. A wait in here
    /// holds up every thread context.
    pub fn access(&mut self, timing: &Timing, finding: &Finding, wait: &mut Wait<impl FnMut(Lane, u64)>) -> u64 {
        let found = finding.found;
        if found.contains(Found::MICRO_MISS) {
            wait.until(wait.cycle + timing.micro_tlb_miss, Lane::Tlb);
        }
        if found.contains(Found::REFILL) {
            wait.until(wait.cycle.max(self.now + 1) + timing.tlb_refill, Lane::Tlb);
        }
        if found.contains(Found::UNCACHED) {
            wait.until(self.accesses.free_at(timing.load_queue), Lane::Uncached);
            let done = self.transfer_uncached(timing, wait.cycle);
            self.accesses.push(done, timing.load_queue);
            return if finding.kind == OperandKind::Load { done - wait.cycle } else { 0 };
        }
        let line_done = found.contains(Found::BEHIND).then(|| self.fills.0[usize::from(finding.detail)]);
        if !found.contains(Found::MISS) && line_done.is_none_or(|done| done <= wait.cycle) {
            return 0;
        }
        let is_queued =
            finding.kind == OperandKind::Load || (finding.kind == OperandKind::Store && !timing.stores_merge);
        if is_queued {
            wait.until(self.accesses.free_at(timing.load_queue), Lane::LoadQueue);
        }
        let data = line_done.unwrap_or_else(|| {
            wait.until(self.fills.free_at(timing.fill_queue), Lane::FillQueue);
            let (data, line_done) = self.request_line(timing, found, wait.cycle);
            self.fills.push(line_done, timing.fill_queue);
            data
        });
        if is_queued {
            self.accesses.push(data, timing.load_queue);
        }
        if finding.kind == OperandKind::Load { data.saturating_sub(wait.cycle) } else { 0 }
    }

    /// When the word that missed arrives, which comes first, and when the rest of its line has.
    pub fn request_line(&mut self, timing: &Timing, found: Found, asked: u64) -> (u64, u64) {
        let mut data = asked + timing.l2_latency.unwrap_or(0);
        let mut rest = 0;
        if found.contains(Found::MEMORY) {
            let start = self.bus_free.max(data);
            self.bus_free = start + timing.line_read;
            data =
                start + if found.contains(Found::OPEN_ROW) { timing.open_row_latency } else { timing.memory_latency };
            rest = timing.line_read * 3 / 4;
        }
        if found.contains(Found::MEMORY_WRITE) {
            self.bus_free = self.bus_free.max(asked) + timing.line_write;
        }
        (data, data + rest)
    }

    /// When a word that passes the caches by is done. It holds the bus for one of a line's four beats.
    pub fn transfer_uncached(&mut self, timing: &Timing, asked: u64) -> u64 {
        let start = self.bus_free.max(asked);
        self.bus_free = start + timing.line_read / 4;
        start + timing.memory_latency
    }

    /// How many of the lines that were last asked for may not have arrived by the cycle after `cycle`.
    #[inline]
    pub fn lines_in_flight(&self, cycle: u64) -> u8 {
        self.fills.0.iter().rposition(|&done| done > cycle).map_or(0, |oldest| oldest as u8 + 1)
    }

    /// Every time that can hold a later instruction up.
    pub fn times(&mut self) -> impl Iterator<Item = &mut u64> {
        let units = [&mut self.multiplier_free, &mut self.fpu_port_free, &mut self.fpu_free, &mut self.bus_free];
        units.into_iter().chain(&mut self.short_multiplies.0).chain(&mut self.accesses.0).chain(&mut self.fills.0)
    }
}
