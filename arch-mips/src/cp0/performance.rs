//! CP0 register 25: pairs of a control register, PerfCtl, and a 32-bit counter, PerfCnt.

use pwb_counters::pmu::{Counter, NO_INTERRUPT, NO_KERNEL, Pmu, Reach, Source};

use super::meter::{Meter, Tcs};
use super::{Context, Family, Mode};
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
/// One bit for each [`Mode`].
const MODES: u32 = 0xf;
/// A counter asks for an interrupt while it has this bit.
const OVERFLOW: u32 = 1 << 31;

pub struct Pair {
    index: usize,
    control: u32,
    writable: u32,
    counter: Counter,
    /// That of its event, if it has one that counts.
    reach: Option<Reach>,
    /// The TCs that its filter and its mode bits let through at present.
    heard: Tcs,
}

impl Pair {
    /// Number `index` of `pairs`, stopped at zero.
    pub fn new(index: usize, pairs: usize, family: Family) -> Self {
        Self {
            index,
            control: if index + 1 < pairs { MORE } else { 0 },
            writable: NO_TRACE | EVENT | INTERRUPT | MODES | if family.is_multithreaded() { FILTER } else { 0 },
            counter: Counter::default(),
            reach: None,
            heard: Tcs::NONE,
        }
    }

    pub fn control(&self) -> u32 {
        self.control
    }

    pub fn count(&self, meter: &mut Meter) -> u32 {
        self.counter.read(&mut meter.of(self.heard)) as u32
    }

    pub fn set_count(&mut self, value: u32, meter: &mut Meter) {
        self.counter.write(value.into(), &mut meter.of(self.heard));
    }

    /// Returns what the user should know of this choice. It takes full effect with [`Self::listen`].
    pub fn set_control(&mut self, value: u32, pmu: &Pmu, has_kernel: bool, meter: &mut Meter) -> Option<String> {
        self.control = self.control & MORE | value & self.writable;
        let code = u64::from((self.control & EVENT) >> EVENT_SHIFT | (self.index as u32 % 2 * ODD));
        let sum = match self.control & MODES {
            0 => Ok(None),
            modes if !has_kernel && modes & Mode::User as u32 == 0 => Err(NO_KERNEL.into()),
            _ => pmu.select(self.index, code).map(Some),
        };
        let source = sum.clone().unwrap_or_default().map(|sum| Source { sum, thread: None });
        self.counter.follow(source, &mut meter.of(self.heard));
        self.reach = source.and(pmu.raw(code)).map(|event| event.reach);
        sum.err().or_else(|| (!has_kernel && self.control & INTERRUPT != 0).then(|| NO_INTERRUPT.into()))
    }

    /// Goes on counting for the modes and VPEs that the TCs have now. Events of the whole processor go by the mode of
    /// `owner`, the TC that the pair belongs to.
    pub fn listen(&mut self, contexts: &[Context], owner: usize, meter: &mut Meter) {
        let counts_in = |tc: usize| self.control & contexts[tc].mode as u32 != 0;
        let heard = Tcs::such_that(contexts.len(), |tc| match self.reach {
            None => false,
            Some(Reach::Processor) => counts_in(owner),
            Some(reach) => counts_in(tc) && self.admits(contexts, tc, reach),
        });
        if heard != self.heard {
            let value = self.count(meter);
            self.heard = heard;
            self.set_count(value, meter);
        }
    }

    /// The events that are left until it asks for an interrupt, if it does or is on its way to.
    pub fn until_interrupt(&self, meter: &mut Meter) -> Option<u32> {
        let left = (self.control & INTERRUPT != 0).then(|| OVERFLOW.saturating_sub(self.count(meter)));
        left.filter(|&left| left == 0 || self.heard != Tcs::NONE)
    }

    /// Whether the filter lets the events of a TC through.
    fn admits(&self, contexts: &[Context], tc: usize, reach: Reach) -> bool {
        let (chosen, vpe) = (self.control as usize >> 22 & 0xff, contexts[tc].vpe);
        match self.control >> 20 & 3 {
            1 => self.control as usize >> 16 & 0xf == vpe,
            2 if reach == Reach::Vpe => contexts.get(chosen).is_some_and(|chosen| chosen.vpe == vpe),
            2 => chosen == tc,
            _ => true,
        }
    }
}
