//! CP0 register 25: pairs of a control register, PerfCtl, and a 32-bit counter, PerfCnt.

use pwb_counters::pmu::{Counter, NO_INTERRUPT, NO_KERNEL, Pmu, Reach, Source, Totals};

use super::Family;
use crate::events::ODD;

/// Another pair follows.
const MORE: u32 = 1 << 31;
/// TCID, the choice of a filter, and VPEID.
const FILTER: u32 = 0x3fff << 16;
/// PCTD, which keeps the counter out of a hardware trace.
const NO_TRACE: u32 = 1 << 15;
const EVENT_SHIFT: u32 = 5;
const EVENT: u32 = 0x7f << EVENT_SHIFT;
const INTERRUPT: u32 = 1 << 4;
const USER: u32 = 1 << 3;
/// User, supervisor, kernel and exception mode.
const MODES: u32 = 0xf;

pub struct Pair {
    index: usize,
    control: u32,
    writable: u32,
    counter: Counter,
}

impl Pair {
    /// Number `index` of `pairs`, stopped at zero.
    pub fn new(index: usize, pairs: usize, family: Family) -> Self {
        Self {
            index,
            control: if index + 1 < pairs { MORE } else { 0 },
            writable: NO_TRACE | EVENT | INTERRUPT | MODES | if family.is_multithreaded() { FILTER } else { 0 },
            counter: Counter::default(),
        }
    }

    pub fn control(&self) -> u32 {
        self.control
    }

    pub fn count(&self, totals: &mut dyn Totals) -> u32 {
        self.counter.read(totals) as u32
    }

    pub fn set_count(&mut self, value: u32, totals: &mut dyn Totals) {
        self.counter.write(value.into(), totals);
    }

    /// Returns what the user should know of this choice.
    pub fn set_control(&mut self, value: u32, pmu: &Pmu, totals: &mut dyn Totals) -> Option<String> {
        self.control = self.control & MORE | value & self.writable;
        let source = self.source(pmu);
        self.counter.follow(source.clone().unwrap_or_default(), totals);
        source.err().or_else(|| (self.control & INTERRUPT != 0).then(|| NO_INTERRUPT.into()))
    }

    fn source(&self, pmu: &Pmu) -> Result<Option<Source>, String> {
        match self.control & MODES {
            0 => return Ok(None),
            modes if modes & USER == 0 => return Err(NO_KERNEL.into()),
            _ => {}
        }
        let code = u64::from((self.control & EVENT) >> EVENT_SHIFT | (self.index as u32 % 2 * ODD));
        let sum = pmu.select(self.index, code)?;
        let is_unfiltered = pmu.raw(code).is_some_and(|event| event.reach == Reach::Processor);
        Ok((is_unfiltered || self.admits(0, 0)).then_some(Source { sum, thread: None }))
    }

    /// Whether the filter lets the events of a TC on a VPE through.
    fn admits(&self, tc: u32, vpe: u32) -> bool {
        match self.control >> 20 & 3 {
            1 => self.control >> 16 & 0xf == vpe,
            2 => self.control >> 22 & 0xff == tc,
            _ => true,
        }
    }
}
