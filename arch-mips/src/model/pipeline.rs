//! When each instruction issues, and why no sooner. This is the one definition of time on the MIPS cores.
//!
//! Instructions come in program order. Each waits in turn for its fetch, its inputs, its unit and the memory system.
//! The clock is the latest issue so far, and only the part of a wait that lies beyond it is charged. So every cycle
//! goes to one instruction and one cause, also on the core that issues out of order, where a later instruction may
//! slip into an earlier free slot and cost nothing.

use pwb_counters::trace::OperandKind;

use super::lanes::Lane;
use super::memory::{Found, LONGEST_QUEUE};
use super::timing::{Timed, Timing, Unit};
use crate::decode::Reg;

/// The longest that an issue queue can be.
pub const LONGEST_ISSUE_QUEUE: usize = 8;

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
    fn latency(timing: &Timing, longest: u64, detail: u8) -> u64 {
        let skipped = u64::from(detail & !Self::NEGATIVE) * timing.divide_per_byte;
        longest.saturating_sub(skipped).max(1) + if detail & Self::NEGATIVE != 0 { 2 } else { 0 }
    }
}

/// How a path's branch came out.
#[derive(Clone, Copy, Debug)]
pub struct Resolution {
    pub taken: bool,
    pub mispredicted: bool,
    pub has_delay_slot: bool,
    pub slot_cancelled: bool,
    pub compressed: bool,
}

/// The times at which the last users of a queue are done, the newest first.
#[derive(Clone, Copy)]
struct Recent<const N: usize>([u64; N]);

impl<const N: usize> Recent<N> {
    /// When a queue of `length` has a free entry. Entries are freed in order.
    fn free_at(&self, length: usize) -> u64 {
        self.0[length - 1]
    }

    fn push(&mut self, time: u64, length: usize) {
        self.0.copy_within(..length - 1, 1);
        self.0[0] = time;
    }
}

/// An instruction on its way to issue.
struct Wait<F> {
    cycle: u64,
    /// The cycle after the clock. Waiting until then costs nothing.
    free_until: u64,
    charge: F,
}

impl<F: FnMut(Lane, u64)> Wait<F> {
    #[inline]
    fn until(&mut self, cycle: u64, cause: Lane) {
        let from = self.cycle.max(self.free_until);
        if cycle > from {
            (self.charge)(cause, cycle - from);
        }
        self.cycle = self.cycle.max(cycle);
    }
}

/// All fields are cycles unless they say otherwise.
#[derive(Clone)]
pub struct Pipeline {
    /// The latest issue.
    now: u64,
    /// When the last instruction left the fetch buffer. In order, that is its issue.
    dispatched: u64,
    /// No other can leave in that cycle.
    dispatch_full: bool,
    /// When the current group of instructions could have left.
    fetched: u64,
    /// `fetched` is already that of a branch's target.
    redirected: bool,
    branch_fetched: u64,
    branch_issued: u64,
    ready: [u64; Reg::COUNT],
    blame: [Lane; Reg::COUNT],
    pipes: [Recent<LONGEST_ISSUE_QUEUE>; 2],
    short_multiplies: Recent<3>,
    multiplier_free: u64,
    fpu_port_free: u64,
    fpu_free: u64,
    bus_free: u64,
    accesses: Recent<LONGEST_QUEUE>,
    fills: Recent<LONGEST_QUEUE>,
}

impl Pipeline {
    /// The first cycle of a pipeline. It leaves room for the fetch unit to be ahead.
    const ORIGIN: u64 = 256;

    /// With nothing in it.
    pub fn new(timing: &Timing) -> Self {
        let past = Self::ORIGIN - u64::from(timing.issue_queue > 0);
        Self {
            now: Self::ORIGIN,
            dispatched: Self::ORIGIN,
            dispatch_full: true,
            fetched: Self::ORIGIN + 1,
            redirected: true,
            branch_fetched: past,
            branch_issued: past,
            ready: [past; Reg::COUNT],
            blame: [Lane::Alu; Reg::COUNT],
            pipes: [Recent([past; _]); 2],
            short_multiplies: Recent([past; _]),
            multiplier_free: past,
            fpu_port_free: past,
            fpu_free: past,
            bus_free: past,
            accesses: Recent([past; _]),
            fills: Recent([past; _]),
        }
    }

    /// Issues the next instruction, and reports the cycles that it adds by cause.
    pub fn issue(
        &mut self,
        timing: &Timing,
        op: &Timed,
        fetch: Found,
        findings: &[Finding],
        charge: impl FnMut(Lane, u64),
    ) {
        let earliest = self.dispatched + u64::from(self.dispatch_full);
        let mut wait = Wait { cycle: earliest, free_until: self.now + 1, charge };
        self.fetch(timing, op, fetch, &mut wait);
        let pipe = usize::from(op.second_pipe);
        if timing.issue_queue > 0 {
            wait.until(self.pipes[pipe].free_at(timing.issue_queue) + 1, Lane::Alu);
        }
        let dispatch = wait.cycle;

        self.wait_for_inputs(op, &mut wait);
        self.wait_for_unit(op.unit, &mut wait);
        while timing.issue_queue > 0 && self.pipes[pipe].0.contains(&wait.cycle) {
            wait.until(wait.cycle + 1, Lane::Alu);
        }
        let (mut latency, mut blame) = (u64::from(op.latency), op.blame);
        let mut stops_core = matches!(op.unit, Unit::Kernel(_) | Unit::Barrier);
        let mut accesses = 0;
        for finding in findings {
            match finding.kind {
                OperandKind::Value => latency = Division::latency(timing, latency, finding.detail),
                _ => {
                    wait.until(wait.cycle + accesses.min(1), Lane::Issue);
                    let late = self.access(timing, finding, &mut wait);
                    (latency, blame) =
                        if late > 0 { (u64::from(op.latency) + late, Lane::Dcache) } else { (latency, blame) };
                    stops_core |= finding.found.contains(Found::REFILL);
                    accesses += 1;
                }
            }
        }

        let issued = wait.cycle;
        if issued > self.now {
            (wait.charge)(Lane::Issue, 1);
            self.now = issued;
        }
        self.occupy(timing, op.unit, issued, latency);
        self.produce(op, issued, latency, blame);
        if timing.issue_queue == 0 || stops_core {
            (self.dispatched, self.dispatch_full) = (issued, true);
        } else {
            (self.dispatched, self.dispatch_full) = (dispatch, dispatch == self.dispatched);
        }
        if timing.issue_queue > 0 {
            self.pipes[pipe].push(issued, timing.issue_queue);
        }
        self.fetched = self.fetched.max(self.dispatched - timing.fetch_lead - 1);
        if op.is_branch {
            (self.branch_fetched, self.branch_issued) = (self.fetched, issued);
        }
    }

    /// The fetch unit delivers a group a cycle, and runs ahead until its buffer is full.
    fn fetch(&mut self, timing: &Timing, op: &Timed, found: Found, wait: &mut Wait<impl FnMut(Lane, u64)>) {
        let advances = !std::mem::take(&mut self.redirected) && op.starts_group;
        self.fetched = (self.fetched + u64::from(advances)).max(self.dispatched - timing.fetch_lead);
        wait.until(self.fetched, Lane::Fetch);
        if found.contains(Found::MICRO_MISS) {
            self.fetched += timing.micro_tlb_miss;
        }
        if found.contains(Found::REFILL) {
            self.fetched = self.fetched.max(self.now + 1) + timing.tlb_refill;
        }
        wait.until(self.fetched, Lane::Tlb);
        if found.contains(Found::MISS) {
            let asked = self.fetched.max(self.dispatched);
            self.fetched += self.request_line(timing, found, asked).0 - asked;
            wait.until(self.fetched, Lane::Icache);
        }
    }

    fn wait_for_inputs(&self, op: &Timed, wait: &mut Wait<impl FnMut(Lane, u64)>) {
        for input in op.inputs.iter().chain(&op.address) {
            wait.until(self.ready[input.index()], self.blame[input.index()]);
        }
        for input in op.address {
            let blame = self.blame[input.index()];
            wait.until(self.ready[input.index()] + 1, if blame == Lane::Alu { Lane::Address } else { blame });
        }
    }

    fn wait_for_unit(&self, unit: Unit, wait: &mut Wait<impl FnMut(Lane, u64)>) {
        match unit {
            Unit::None => {}
            Unit::Multiplier | Unit::Divider => wait.until(self.multiplier_free, Lane::Multiplier),
            Unit::ShortMultiplier => {
                wait.until(self.multiplier_free.max(self.short_multiplies.free_at(3)), Lane::Multiplier)
            }
            Unit::FpuPort => wait.until(self.fpu_port_free, Lane::Fpu),
            Unit::Fpu(_) => wait.until(self.fpu_port_free.max(self.fpu_free), Lane::Fpu),
            Unit::Barrier => wait.until(self.fills.0.into_iter().fold(self.now + 1, u64::max), Lane::Sync),
            Unit::Kernel(cycles) => wait.until(wait.cycle.max(self.now + 1) + u64::from(cycles), Lane::Trap),
        }
    }

    fn occupy(&mut self, timing: &Timing, unit: Unit, issued: u64, latency: u64) {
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

    fn produce(&mut self, op: &Timed, issued: u64, latency: u64, blame: Lane) {
        if op.result != Reg::NONE {
            (self.ready[op.result.index()], self.blame[op.result.index()]) = (issued + latency, blame);
        }
        if let Some(chain) = op.result.chained() {
            let latency = op.chain_latency.map_or(latency, u64::from);
            (self.ready[chain.index()], self.blame[chain.index()]) = (issued + latency, blame);
        }
    }

    /// Carries out a load, store or prefetch, and says how much later than for a hit its data is there.
    fn access(&mut self, timing: &Timing, finding: &Finding, wait: &mut Wait<impl FnMut(Lane, u64)>) -> u64 {
        let found = finding.found;
        if found.contains(Found::MICRO_MISS) {
            wait.until(wait.cycle + timing.micro_tlb_miss, Lane::Tlb);
        }
        if found.contains(Found::REFILL) {
            wait.until(wait.cycle.max(self.now + 1) + timing.tlb_refill, Lane::Tlb);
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
    fn request_line(&mut self, timing: &Timing, found: Found, asked: u64) -> (u64, u64) {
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

    /// Finishes the last branch, after its delay slot, and reports the cycles that it loses.
    pub fn resolve(&mut self, timing: &Timing, branch: Resolution, mut charge: impl FnMut(Lane, u64)) {
        let issued = std::mem::take(&mut self.branch_issued);
        let (next, cause) = if branch.mispredicted {
            let penalty = if branch.compressed { timing.mispredict_compressed } else { timing.mispredict };
            let slot = branch.has_delay_slot && timing.issue_queue == 0;
            (issued + u64::from(slot) + 1 + penalty, Lane::Mispredict)
        } else if branch.taken {
            (self.branch_fetched + timing.taken_branch, Lane::Fetch)
        } else if branch.slot_cancelled {
            (self.dispatched + 2, Lane::Fetch)
        } else {
            return;
        };
        if branch.mispredicted || branch.taken {
            (self.fetched, self.redirected) = (next.max(self.fetched + 1), true);
        }
        let idle_until = next - 1;
        if idle_until >= self.dispatched {
            (self.dispatched, self.dispatch_full) = (idle_until, true);
        }
        if idle_until > self.now {
            charge(cause, idle_until - self.now);
            self.now = idle_until;
        }
    }

    /// How many of the lines that were last asked for may not have arrived.
    pub fn lines_in_flight(&self) -> u8 {
        self.fills.0.iter().rposition(|&done| done > self.dispatched).map_or(0, |oldest| oldest as u8 + 1)
    }

    /// Every time that can hold a later instruction up, registers first.
    fn times(&mut self) -> impl Iterator<Item = &mut u64> {
        let Self { ready, pipes: [alu, address], short_multiplies, accesses, fills, .. } = self;
        let units = [&mut self.multiplier_free, &mut self.fpu_port_free, &mut self.fpu_free, &mut self.bus_free];
        let queues = [&mut alu.0[..], &mut address.0, &mut short_multiplies.0, &mut accesses.0, &mut fills.0];
        ready.iter_mut().chain(units).chain(queues.into_iter().flatten()).chain([&mut self.branch_issued])
    }

    /// Writes down all that matters of the state, relative to the last dispatch. Pipelines that give the same summary
    /// time all further instructions alike.
    pub fn summarise(&mut self, timing: &Timing, summary: &mut Vec<u64>) {
        let (origin, blame) = (self.dispatched, self.blame);
        let past = origin - u64::from(timing.issue_queue > 0);
        let fetched = self.fetched.max(origin - timing.fetch_lead - 1) + Self::ORIGIN - origin;
        let flags = u64::from(self.dispatch_full) << 1 | u64::from(self.redirected);
        summary.push((self.now - origin) << 32 | fetched << 2 | flags);
        self.times().enumerate().filter(|(_, time)| **time > past).for_each(|(index, time)| {
            let blame = blame.get(index).map_or(0, |&lane| lane as u64);
            summary.push((*time + Self::ORIGIN - origin) << 16 | blame << 8 | index as u64);
        });
    }

    /// A pipeline with this summary.
    pub fn restore(timing: &Timing, summary: &[u64]) -> Self {
        let fetched = u64::from(summary[0] as u32 >> 2);
        let mut pipeline = Self {
            now: Self::ORIGIN + (summary[0] >> 32),
            dispatch_full: summary[0] & 2 != 0,
            fetched,
            redirected: summary[0] & 1 != 0,
            branch_fetched: fetched,
            ..Self::new(timing)
        };
        for &entry in &summary[1..] {
            let index = usize::from(entry as u8);
            pipeline.times().nth(index).into_iter().for_each(|time| *time = entry >> 16);
            pipeline
                .blame
                .get_mut(index)
                .into_iter()
                .for_each(|blame| *blame = Lane::from_index((entry >> 8) as u8 as usize));
        }
        pipeline
    }
}
