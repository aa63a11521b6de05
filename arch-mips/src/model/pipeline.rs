//! When each instruction issues, and why no sooner. This is the one definition of time on the MIPS cores.
//!
//! A thread's instructions come in program order. Each waits in turn for its fetch, its inputs, its unit and the memory
//! system. The clock is the latest issue so far, and only the part of a wait that lies beyond it is charged. So every
//! cycle goes to one instruction and one cause, also when another thread context fills a wait, and on the core that
//! issues out of order, where a later instruction may slip into an earlier free slot and cost nothing.

use std::hint::select_unpredictable;

use pwb_counters::trace::OperandKind;

use super::lanes::Lane;
use super::memory::Found;
use super::timing::{Timed, Timing, Unit};
use super::units::{Division, Finding, Recent, Units, Wait};
use crate::decode::Reg;

/// The longest that an issue queue can be.
pub const LONGEST_ISSUE_QUEUE: usize = 8;

/// The first cycle of a pipeline. It leaves room for the fetch unit to be ahead.
const ORIGIN: u64 = 256;

/// How a path's branch came out.
#[derive(Clone, Copy, Debug)]
pub struct Resolution {
    pub taken: bool,
    pub mispredicted: bool,
    pub has_delay_slot: bool,
    pub slot_cancelled: bool,
    pub compressed: bool,
}

/// What a record leaves for the next, while a context issues at a steady rate and never waits.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The cycles from each instruction to the next.
    pub period: u8,
    /// How many cycles before its turn the fetch unit has got to the next.
    pub ahead: u8,
    pub redirected: bool,
}

/// One thread context's part of the pipeline. Fields are cycles unless they say otherwise.
#[derive(Clone)]
pub struct Thread {
    /// When the last instruction left the fetch buffer. In order, that is its issue.
    dispatched: u64,
    /// No other can leave in that cycle.
    dispatch_full: bool,
    /// What it counts as if the last branch has put `dispatched` beyond the clock.
    delay: Lane,
    /// When the current group of instructions could have left.
    fetched: u64,
    /// The same if the cache had hit, and if the TLBs had too.
    fetched_but_for: [u64; 2],
    /// What it counts as if the cache has not.
    fetch_delay: Lane,
    /// `fetched` is already that of a branch's target.
    redirected: bool,
    branch_fetched: u64,
    branch_issued: u64,
    ready: [u64; Reg::COUNT],
    blame: [Lane; Reg::COUNT],
    pipes: [Recent<LONGEST_ISSUE_QUEUE>; 2],
}

impl Thread {
    /// With nothing in it since `past`, and able to issue in the cycle after `now`.
    pub fn new(now: u64, past: u64) -> Self {
        Self {
            dispatched: now,
            dispatch_full: true,
            delay: Lane::Fetch,
            fetched: now + 1,
            fetched_but_for: [past; 2],
            fetch_delay: Lane::Icache,
            redirected: true,
            branch_fetched: past,
            branch_issued: past,
            ready: [past; Reg::COUNT],
            blame: [Lane::Alu; Reg::COUNT],
            pipes: [Recent([past; _]); 2],
        }
    }

    /// Fetches the next instruction. The fetch unit delivers a group a cycle, and runs ahead until its buffer is full.
    #[inline(always)]
    pub fn fetch_hit(&mut self, timing: &Timing, op: &Timed) {
        let advances = !std::mem::take(&mut self.redirected) & op.starts_group;
        self.fetched = (self.fetched + u64::from(advances)).max(self.dispatched - timing.fetch_lead);
        self.fetched_but_for = [self.fetched; 2];
    }

    /// The same, whatever it has found.
    #[inline(always)]
    pub fn fetch(&mut self, timing: &Timing, units: &mut Units, op: &Timed, found: Found) {
        self.fetch_hit(timing, op);
        if !found.is_empty() {
            self.fetch_slowly(timing, units, found);
        }
    }

    #[inline(never)]
    fn fetch_slowly(&mut self, timing: &Timing, units: &mut Units, found: Found) {
        if found.contains(Found::MICRO_MISS) {
            self.fetched += timing.micro_tlb_miss;
        }
        if found.contains(Found::REFILL) {
            self.fetched = self.fetched.max(units.now + 1) + timing.tlb_refill;
        }
        self.fetched_but_for[0] = self.fetched;
        let asked = self.fetched.max(self.dispatched);
        if found.contains(Found::MISS) {
            self.fetched += units.request_line(timing, found, asked).0 - asked;
            self.fetch_delay = Lane::Icache;
        } else if found.contains(Found::UNCACHED) {
            self.fetched += units.transfer_uncached(timing, asked) - asked;
            self.fetch_delay = Lane::Uncached;
        }
    }

    /// In order: when the instruction that has been fetched can issue if it is simple, and a bound if it is not.
    #[inline(always)]
    pub fn ready_no_sooner_than(&self, op: &Timed) -> u64 {
        let [first, second] = op.main_inputs.map(|input| self.ready[input.index()]);
        first.max(second + u64::from(op.has_address)).max(self.fetched.max(self.dispatched + 1))
    }

    /// In order: when it has all its inputs and its unit.
    #[inline(always)]
    pub fn ready_at(&self, units: &Units, op: &Timed) -> u64 {
        let inputs = op.inputs.iter().fold(self.fetched, |cycle, input| cycle.max(self.ready[input.index()]));
        let address = op.address.iter().fold(self.dispatched, |cycle, input| cycle.max(self.ready[input.index()]));
        inputs.max(address + 1).max(units.free_at(op.unit).0)
    }

    /// Has the instruction that has been fetched wait for its fetch, its inputs and its unit, and reports the cycles by
    /// cause. Also gives its dispatch.
    #[inline(always)]
    pub fn wait_until_ready<F: FnMut(Lane, u64)>(
        &self,
        timing: &Timing,
        units: &Units,
        op: &Timed,
        charge: F,
    ) -> (Wait<F>, u64) {
        let earliest = self.dispatched + u64::from(self.dispatch_full);
        let first = if timing.issue_queue > 0 { earliest } else { units.now + 1 };
        let mut wait = Wait { cycle: first, free_until: units.now + 1, charge };
        wait.until(earliest, self.delay);
        wait.until(self.fetched_but_for[1], Lane::Fetch);
        wait.until(self.fetched_but_for[0], Lane::Tlb);
        wait.until(self.fetched, self.fetch_delay);
        let pipe = &self.pipes[usize::from(op.second_pipe)];
        if timing.issue_queue > 0 {
            wait.until(pipe.free_at(timing.issue_queue) + 1, Lane::Alu);
        }
        let dispatch = wait.cycle;

        for input in op.inputs.iter().chain(&op.address) {
            wait.until(self.ready[input.index()], self.blame[input.index()]);
        }
        for input in op.address {
            let blame = self.blame[input.index()];
            wait.until(self.ready[input.index()] + 1, if blame == Lane::Alu { Lane::Address } else { blame });
        }
        let (free, cause) = units.free_at(op.unit);
        wait.until(free, cause);
        (wait, dispatch)
    }

    /// Issues the instruction that has been fetched, reports the cycles that it adds by cause, and gives its issue.
    #[inline(always)]
    pub fn issue(
        &mut self,
        timing: &Timing,
        units: &mut Units,
        op: &Timed,
        findings: &[Finding],
        charge: impl FnMut(Lane, u64),
    ) -> u64 {
        let (mut wait, dispatch) = self.wait_until_ready(timing, units, op, charge);
        let pipe = &self.pipes[usize::from(op.second_pipe)];
        if let Unit::Kernel(cycles) = op.unit {
            wait.until(wait.cycle.max(units.now + 1) + u64::from(cycles), Lane::Trap);
        }
        let wait_for_slot = |wait: &mut Wait<_>| {
            while timing.issue_queue > 0 && pipe.0.contains(&wait.cycle) {
                wait.until(wait.cycle + 1, Lane::Alu);
            }
        };
        wait_for_slot(&mut wait);

        let (mut result, mut accesses) = ((u64::from(op.latency), op.blame), 0);
        let mut stops_core = matches!(op.unit, Unit::Kernel(_) | Unit::Barrier);
        for finding in findings {
            if finding.kind == OperandKind::Value {
                result.0 = Division::latency(timing, result.0, finding.detail);
                continue;
            }
            wait.until(wait.cycle + accesses.min(1), Lane::Issue);
            let late = units.access(timing, finding, &mut wait);
            let cause = if finding.found.contains(Found::UNCACHED) { Lane::Uncached } else { Lane::Dcache };
            result = if late > 0 { (u64::from(op.latency) + late, cause) } else { result };
            stops_core |= finding.found.contains(Found::REFILL);
            accesses += 1;
        }
        // Accesses that have waited for the same line still pass through their pipe one by one.
        wait_for_slot(&mut wait);

        let issued = wait.cycle;
        if issued > units.now {
            (wait.charge)(Lane::Issue, 1);
        }
        let mut dispatched = (issued, true);
        if timing.issue_queue > 0 {
            self.pipes[usize::from(op.second_pipe)].push(issued, timing.issue_queue);
            dispatched = if stops_core { dispatched } else { (dispatch, dispatch == self.dispatched) };
        }
        units.occupy(timing, op.unit, issued, result.0);
        if let Some(chain) = op.result.chained() {
            let latency = op.chain_latency.map_or(result.0, u64::from);
            (self.ready[chain.index()], self.blame[chain.index()]) = (issued + latency, result.1);
        }
        units.now = units.now.max(issued);
        self.finish(timing, op, (issued, dispatched), result);
        issued
    }

    /// The same in order, for a simple instruction that finds plain hits and is ready for the next cycle.
    #[inline(always)]
    pub fn issue_at_once(&mut self, timing: &Timing, units: &mut Units, op: &Timed) {
        units.now += 1;
        let issued = units.now;
        self.finish(timing, op, (issued, (issued, true)), (op.latency.into(), op.blame));
    }

    /// The same for several, of which the first has been fetched. They issue `period` cycles apart, which is at least
    /// their path's [`least_period`](super::timed_path::TimedPath::least_period), and the last in cycle `issued`.
    #[inline(always)]
    pub fn issue_in_turns(&mut self, timing: &Timing, ops: &[Timed], (issued, period): (u64, u64)) {
        let [first, ..] = ops else { return };
        let start = self.fetched - u64::from(first.group);
        let mut finish = |op: &Timed, issued| {
            self.fetched = start + u64::from(op.group);
            self.finish(timing, op, (issued, (issued, true)), (op.latency.into(), op.blame));
        };
        // The others' results are there before anything later can issue, and none of them is a branch.
        if let [.., before, _] = ops {
            finish(before, issued - period);
        }
        finish(&ops[ops.len() - 1], issued);
    }

    /// After a record that has ended in cycle `end`, unless the next might not be able to start `period` cycles later.
    pub fn pace(&self, (end, period): (u64, u64)) -> Option<Pace> {
        let is_on_time = (self.dispatched + 1).max(self.fetched + u64::from(!self.redirected)) <= end + period;
        let ahead = || (end + period - self.fetched) as u8;
        is_on_time.then(|| Pace { period: period as u8, ahead: ahead(), redirected: self.redirected })
    }

    /// Goes on from a record that has ended in cycle `end`, and has left nothing else that holds the next one up.
    pub fn resume_at(&mut self, pace: Pace, end: u64) {
        (self.dispatched, self.redirected) = (end, pace.redirected);
        self.fetched = end + u64::from(pace.period) - u64::from(pace.ahead);
    }

    /// Whether every result is there in time for any instruction to issue in a cycle.
    #[inline(always)]
    pub fn has_all_by(&self, cycle: u64) -> bool {
        // The host can gather the signs of many differences at once.
        (self.ready.iter().fold(0, |late, &ready| late | (cycle - 1).wrapping_sub(ready)) as i64) >= 0
    }

    #[inline(always)]
    fn finish(
        &mut self,
        timing: &Timing,
        op: &Timed,
        (issued, dispatched): (u64, (u64, bool)),
        (latency, blame): (u64, Lane),
    ) {
        (self.dispatched, self.dispatch_full) = dispatched;
        (self.ready[op.result.index()], self.blame[op.result.index()]) = (issued + latency, blame);
        self.ready[Reg::NONE.index()] = 0;
        self.fetched = self.fetched.max(self.dispatched - timing.fetch_lead - 1);
        (self.branch_fetched, self.branch_issued) =
            select_unpredictable(op.is_branch, (self.fetched, issued), (self.branch_fetched, self.branch_issued));
    }

    /// Finishes the last branch, after its delay slot.
    #[inline(always)]
    pub fn resolve(&mut self, timing: &Timing, branch: Resolution) {
        let issued = std::mem::take(&mut self.branch_issued);
        let penalty = if branch.compressed { timing.mispredict_compressed } else { timing.mispredict };
        let slot = branch.has_delay_slot & (timing.issue_queue == 0);
        // The host cannot predict the guest's branches, so nothing here branches on them.
        let not_taken = select_unpredictable(branch.slot_cancelled, self.dispatched + 2, 0);
        let predicted = select_unpredictable(branch.taken, self.branch_fetched + timing.taken_branch, not_taken);
        let next = select_unpredictable(branch.mispredicted, issued + u64::from(slot) + 1 + penalty, predicted);
        let cause = select_unpredictable(branch.mispredicted, Lane::Mispredict, Lane::Fetch);
        let (redirects, delays) = (branch.mispredicted | branch.taken, next > self.dispatched);
        self.fetched = select_unpredictable(redirects, next.max(self.fetched + 1), self.fetched);
        self.redirected |= redirects;
        self.dispatched = self.dispatched.max(next.saturating_sub(1));
        self.dispatch_full |= delays;
        self.delay = select_unpredictable(delays, cause, self.delay);
    }
}

/// A core on which one thread context runs.
#[derive(Clone)]
pub struct Pipeline {
    pub thread: Thread,
    pub units: Units,
}

impl Pipeline {
    /// With nothing in it.
    pub fn new(timing: &Timing) -> Self {
        let past = ORIGIN - u64::from(timing.issue_queue > 0);
        Self { thread: Thread::new(ORIGIN, past), units: Units::new(ORIGIN, past) }
    }

    /// What is left when the other thread contexts have stopped.
    pub fn alone(thread: &Thread, units: &Units) -> Self {
        Self { thread: Thread { dispatched: units.now, ..thread.clone() }, units: units.clone() }
    }

    /// Lets the cycles pass that the last branch loses, since nothing else can fill them, and reports them.
    pub fn wait_for_target(&mut self, mut charge: impl FnMut(Lane, u64)) {
        if self.thread.dispatched > self.units.now {
            charge(self.thread.delay, self.thread.dispatched - self.units.now);
            self.units.now = self.thread.dispatched;
        }
    }

    /// How many cycles before the one after the clock the next instruction might issue.
    pub fn most_early(&self) -> u64 {
        self.units.now + 1 - self.thread.dispatched
    }

    /// How many of the lines that were last asked for may not have arrived.
    pub fn lines_in_flight(&self) -> u8 {
        self.units.lines_in_flight(self.thread.dispatched)
    }

    /// Every time that can hold a later instruction up, registers first.
    fn times(&mut self) -> impl Iterator<Item = &mut u64> {
        let Thread { ready, pipes: [alu, address], branch_issued, .. } = &mut self.thread;
        ready.iter_mut().chain(self.units.times()).chain(&mut alu.0).chain(&mut address.0).chain([branch_issued])
    }

    /// Writes down all that matters of the state, relative to the last dispatch. Pipelines that give the same summary
    /// time all further instructions alike.
    pub fn summarise(&mut self, timing: &Timing, summary: &mut Vec<u64>) {
        let Thread { dispatched: origin, blame, fetched, dispatch_full, redirected, .. } = self.thread;
        let past = origin - u64::from(timing.issue_queue > 0);
        let fetched = fetched.max(origin - timing.fetch_lead - 1) + ORIGIN - origin;
        summary.push(
            (self.units.now - origin) << 32 | fetched << 2 | u64::from(dispatch_full) << 1 | u64::from(redirected),
        );
        self.times().enumerate().filter(|(_, time)| **time > past).for_each(|(index, time)| {
            let blame = blame.get(index).map_or(0, |&lane| lane as u64);
            summary.push((*time + ORIGIN - origin) << 16 | blame << 8 | index as u64);
        });
    }

    /// A pipeline with this summary.
    pub fn restore(timing: &Timing, summary: &[u64]) -> Self {
        let mut pipeline = Self::new(timing);
        pipeline.units.now += summary[0] >> 32;
        let thread = &mut pipeline.thread;
        (thread.dispatch_full, thread.redirected) = (summary[0] & 2 != 0, summary[0] & 1 != 0);
        thread.fetched = u64::from(summary[0] as u32 >> 2);
        thread.branch_fetched = thread.fetched;
        for &entry in &summary[1..] {
            let index = usize::from(entry as u8);
            pipeline.times().nth(index).into_iter().for_each(|time| *time = entry >> 16);
            let blame = Lane::from_index(usize::from((entry >> 8) as u8));
            pipeline.thread.blame.get_mut(index).into_iter().for_each(|lane| *lane = blame);
        }
        pipeline
    }
}
