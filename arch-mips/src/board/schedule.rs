//! Decides, after each stop, which TCs run and for how long.
//!
//! The machine stops after instructions, not at cycles. So a TC gets a fraction of the instructions that it is likely
//! to run before the next timer or counter is due, and again, until the slices are single instructions.

use std::time::Duration;

use pwb_emu::Machine;

use super::exceptions::{Exception, SIGKILL};
use super::state::*;
use super::{Board, Done, Upset};
use crate::cp0::{Meter, Mode};

/// How many times slower a TC can suddenly become without being late.
const CAUTION: u64 = 4;
/// Bounds how late it is if it becomes slower still.
const LONGEST_SLICE: u64 = 4096;
/// A counter's next event may be far off, so its last events are not awaited one instruction at a time.
const COUNTER_SKID: u64 = 16;

#[derive(Clone, Copy)]
pub struct Slice {
    start: u64,
    instructions: u64,
    /// The cycle that it should end before.
    due: u64,
}

impl Tc {
    /// Learns its pace from a slice that it has used up.
    pub fn end_slice(&mut self, now: u64) {
        if let Some(slice) = self.slice {
            self.pace = (now - slice.start).div_ceil(slice.instructions).max(self.pace / 2).max(1);
        }
    }
}

impl Board {
    /// Takes interrupts, passes idle time, and assigns the TCs that can run. `stopped` is the one that came back.
    pub(super) fn settle(&mut self, machine: &mut Machine, stopped: usize) -> Done {
        loop {
            let now = machine.cycles();
            self.place_counters(machine);
            for vpe in 0..self.vpes.len() {
                self.interrupt(machine, vpe, stopped)?;
            }
            let inputs = self.devices.inputs(now);
            for tc in &mut self.tcs {
                tc.blocked.take_if(|blocked| matches!(*blocked, Blocked::Yield(awaited) if awaited & inputs != 0));
            }
            self.assign(machine, stopped, now);
            if self.tcs.iter().any(|tc| tc.slice.is_some()) {
                return Ok(());
            }
            let due = self.next_timer(now).ok_or_else(|| self.deadlock())?;
            machine.idle(machine.time_of(due - now).max(Duration::from_nanos(1)));
        }
    }

    pub(super) fn mode(&self, tc: usize) -> Mode {
        let Tc { vpe, status, .. } = self.tcs[tc];
        match (self.vpes[vpe].status & (ERL | EXL), (status & TKSU) >> TKSU.trailing_zeros()) {
            (0, 0) => Mode::Kernel,
            (0, 1) => Mode::Supervisor,
            (0, _) => Mode::User,
            (EXL, _) => Mode::Exception,
            _ => Mode::Error,
        }
    }

    fn place_counters(&mut self, machine: &mut Machine) {
        for tc in 0..self.tcs.len() {
            self.cp0.place(tc, self.tcs[tc].vpe, self.mode(tc), &mut Meter::new(machine));
        }
    }

    /// Whether a TC would issue if it were not blocked.
    fn is_allowed(&self, number: usize) -> bool {
        let tc = &self.tcs[number];
        let vpe = &self.vpes[tc.vpe];
        let has_vpe = vpe.exclusive == number || (vpe.control & TE != 0 && !vpe.is_in_handler());
        let has_core = if self.control & EVP == 0 { self.exclusive == number } else { vpe.configuration & VPA != 0 };
        tc.has(ACTIVE) && !tc.is_halted && !tc.is_stopped && has_vpe && has_core
    }

    /// The interrupt lines of a VPE that are high, masked or not.
    pub(super) fn lines(&self, machine: &mut Machine, vpe: usize) -> u32 {
        let has_overflowed = self.cp0.until_interrupt(vpe, &mut Meter::new(machine)) == Some(0);
        let Vpe { cause, timer, .. } = &self.vpes[vpe];
        cause & LINES | flag(COUNTER_LINE, has_overflowed) | flag(TIMER_LINE, timer.due <= machine.cycles())
    }

    fn requests(&self, machine: &mut Machine, vpe: usize) -> u32 {
        let enabled = self.vpes[vpe].status & LINES;
        if enabled == 0 { 0 } else { enabled & self.lines(machine, vpe) }
    }

    fn allowed_on(&self, vpe: usize) -> impl Iterator<Item = usize> {
        (0..self.tcs.len()).filter(move |&tc| self.tcs[tc].vpe == vpe && self.is_allowed(tc))
    }

    /// The TC that should take an interrupt: one in `wait`, else one that runs, else one that is blocked.
    fn taker(&self, vpe: usize, stopped: usize) -> Option<usize> {
        let willing = self.allowed_on(vpe).filter(|&tc| self.vpes[vpe].takes_interrupts() && !self.tcs[tc].has(IXMT));
        willing.min_by_key(|&tc| match self.tcs[tc].blocked {
            Some(Blocked::Wait) => 0,
            None if tc == stopped => 1,
            None => 2,
            Some(_) => 3,
        })
    }

    fn interrupt(&mut self, machine: &mut Machine, vpe: usize, stopped: usize) -> Done {
        let requests = self.requests(machine, vpe);
        if requests == 0 {
            return Ok(());
        }
        match self.taker(vpe, stopped) {
            Some(tc) if tc == stopped || self.tcs[tc].blocked.is_some() => {
                self.raise(machine, tc, Exception::interrupt(requests))?;
                self.place_counters(machine);
            }
            // It has run ahead of the clock, so it takes the interrupt at its own next stop.
            Some(_) => {}
            // A request ends `wait` even with interrupts off, as Config7.WII says.
            None => {
                for tc in self.allowed_on(vpe).collect::<Vec<_>>() {
                    self.tcs[tc].blocked.take_if(|blocked| *blocked == Blocked::Wait);
                }
            }
        }
        Ok(())
    }

    /// The next cycle at which a timer may interrupt or wake a TC.
    fn next_timer(&self, now: u64) -> Option<u64> {
        let compares = self.vpes.iter().filter(|vpe| vpe.status & TIMER_LINE != 0).map(|vpe| vpe.timer.due);
        let is_awaited = self.tcs.iter().any(|tc| matches!(tc.blocked, Some(Blocked::Yield(_))));
        compares.chain(self.devices.timer_due.filter(|_| is_awaited)).filter(|&due| due > now).min()
    }

    /// The earliest cycle at which a VPE may have to take an interrupt that is not the timer's.
    fn next_request(&self, machine: &mut Machine, vpe: usize, now: u64) -> Option<u64> {
        if self.requests(machine, vpe) != 0 {
            return self.taker(vpe, 0).map(|_| now);
        }
        let is_enabled = self.vpes[vpe].status & COUNTER_LINE != 0;
        let events = is_enabled.then(|| self.cp0.until_interrupt(vpe, &mut Meter::new(machine)))??;
        Some(now + u64::from(events).max(COUNTER_SKID))
    }

    fn assign(&mut self, machine: &mut Machine, stopped: usize, now: u64) {
        let requests = (0..self.vpes.len()).filter_map(|vpe| self.next_request(machine, vpe, now));
        let due = requests.chain(self.next_timer(now)).min().unwrap_or(u64::MAX);
        for number in 0..self.tcs.len() {
            let runs = self.is_allowed(number) && self.tcs[number].blocked.is_none();
            let tc = &mut self.tcs[number];
            if !runs {
                if tc.slice.take().is_some() {
                    machine.assign(number, None, 0);
                }
            } else if number == stopped || tc.slice.is_none_or(|slice| slice.due > due) {
                let instructions = match due {
                    u64::MAX => u64::MAX,
                    _ => ((due - now) / (CAUTION * tc.pace)).clamp(1, LONGEST_SLICE),
                };
                tc.slice = Some(Slice { start: now, instructions, due });
                machine.assign(number, Some(tc.thread), instructions);
            }
        }
    }

    fn deadlock(&self) -> Upset {
        let active = self.tcs.iter().enumerate().filter(|(_, tc)| tc.has(ACTIVE));
        let states: Vec<_> = active
            .map(|(number, tc)| match tc.blocked {
                _ if tc.is_halted => format!("TC {number} is halted"),
                Some(Blocked::Wait) => format!("TC {number} is in wait"),
                Some(Blocked::Yield(inputs)) => format!("TC {number} is in yield for the inputs {inputs:#x}"),
                Some(Blocked::Cell(cell)) => format!("TC {number} is blocked on ITC cell {cell}"),
                None => format!("TC {number} is not allowed to issue"),
            })
            .collect();
        let states = if states.is_empty() { "no TC is active".into() } else { states.join(", ") };
        Upset::Fatal(SIGKILL, format!("the program waits for something that can never happen: {states}"))
    }
}
