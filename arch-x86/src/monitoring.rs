//! Version 2 of Intel's architectural performance monitoring. Unlike on a real processor, a program may use its MSRs.

use std::rc::Rc;

use pwb_counters::pmu::{Counter, NO_INTERRUPT, NO_KERNEL, Pmu, Source, Totals};
use pwb_emu::arch::{Emulation, Hardware};
use pwb_emu::{Fault, Register};

use crate::emulate::{AX, CX, DX, set_pair};
use crate::events::{ARCHITECTURAL, CODE_MASK, FIXED, GENERAL};

pub const COUNTERS: usize = GENERAL + FIXED.len();

const VERSION: u32 = 2;
const WIDTH: u32 = 48;
const COUNT_MASK: u64 = (1 << WIDTH) - 1;

// The bits of an event select, besides its code.
const USER: u64 = 1 << 16;
const KERNEL: u64 = 1 << 17;
const INTERRUPT: u64 = 1 << 20;
const ENABLE: u64 = 1 << 22;

/// In the global registers, the fixed counters have the bits from here on.
const FIRST_FIXED_BIT: usize = 32;
const ALL_GENERAL: u64 = (1 << GENERAL) - 1;
const ALL_COUNTERS: u64 = ((1 << FIXED.len()) - 1) << FIRST_FIXED_BIT | ALL_GENERAL;

const REFUSED: Emulation = Emulation::Fault(Fault::Protection);

#[derive(Clone, Copy)]
enum Msr {
    TimeStamp,
    Counter(usize),
    Select(usize),
    FixedControl,
    GlobalStatus,
    GlobalControl,
    ClearOverflow,
}

impl Msr {
    fn at(address: u32) -> Option<Self> {
        let among = |first: u32, count: usize| Some(address.wrapping_sub(first) as usize).filter(|&at| at < count);
        let single = match address {
            0x10 => Some(Self::TimeStamp),
            0x38d => Some(Self::FixedControl),
            0x38e => Some(Self::GlobalStatus),
            0x38f => Some(Self::GlobalControl),
            0x390 => Some(Self::ClearOverflow),
            _ => None,
        };
        single.or(among(0xc1, GENERAL).map(Self::Counter)).or(among(0x186, GENERAL).map(Self::Select)).or(among(
            0x309,
            FIXED.len(),
        )
        .map(|index| Self::Counter(GENERAL + index)))
    }

    /// The bits that a write may set, if it can be written.
    fn writable(self) -> Option<u64> {
        match self {
            Self::TimeStamp | Self::GlobalStatus => None,
            Self::Counter(..GENERAL) => Some(u64::MAX),
            Self::Counter(_) => Some(COUNT_MASK),
            Self::Select(_) => Some(0xffdf_ffff),
            Self::FixedControl => Some(0xbbb),
            Self::GlobalControl => Some(ALL_COUNTERS),
            Self::ClearOverflow => Some(ALL_COUNTERS | 3 << 62),
        }
    }
}

pub struct Monitoring {
    pmu: Rc<Pmu>,
    counters: [Counter; COUNTERS],
    selects: [u64; GENERAL],
    fixed_control: u64,
    global_control: u64,
    overflows: u64,
    /// The guest has written to an MSR.
    is_programmed: bool,
}

impl Monitoring {
    /// As after a reset.
    pub fn new(pmu: Rc<Pmu>) -> Self {
        let (counters, selects) = Default::default();
        Self {
            pmu,
            counters,
            selects,
            fixed_control: 0,
            global_control: ALL_GENERAL,
            overflows: 0,
            is_programmed: false,
        }
    }

    /// Leaf 0xA of `cpuid`.
    pub fn describe(&self) -> [u32; 4] {
        let events = self.pmu.events[..ARCHITECTURAL].iter();
        let missing = events.rfold(0, |bits, event| bits << 1 | u32::from(event.equals.is_none()));
        let general =
            u32::from_le_bytes([VERSION, GENERAL as u32, WIDTH, ARCHITECTURAL as u32].map(|field| field as u8));
        [general, missing, 0, WIDTH << 5 | FIXED.len() as u32]
    }

    pub fn rdpmc(&self, hardware: &mut dyn Hardware) -> Emulation {
        const IS_FIXED: usize = 1 << 30;
        let index = match argument(hardware, CX) as usize {
            index @ ..GENERAL => index,
            index if (IS_FIXED..IS_FIXED + FIXED.len()).contains(&index) => index - IS_FIXED + GENERAL,
            _ => return REFUSED,
        };
        let value = self.counters[index].read(hardware) & COUNT_MASK;
        set_pair(hardware.cpu(), value);
        let notice = "rdpmc gave 0: the counters start stopped, and only wrmsr programs them";
        Emulation::done_with((!self.is_programmed).then(|| notice.into()))
    }

    pub fn rdmsr(&mut self, hardware: &mut dyn Hardware) -> Emulation {
        let Some(msr) = Msr::at(argument(hardware, CX)) else { return REFUSED };
        let value = match msr {
            Msr::TimeStamp => hardware.cycles(),
            Msr::Counter(index) => self.counters[index].read(hardware) & COUNT_MASK,
            Msr::Select(index) => self.selects[index],
            Msr::FixedControl => self.fixed_control,
            Msr::GlobalStatus => {
                self.note_overflows(hardware);
                self.overflows
            }
            Msr::GlobalControl => self.global_control,
            Msr::ClearOverflow => 0,
        };
        set_pair(hardware.cpu(), value);
        Emulation::Done
    }

    pub fn wrmsr(&mut self, hardware: &mut dyn Hardware) -> Emulation {
        let value = u64::from(argument(hardware, DX)) << 32 | u64::from(argument(hardware, AX));
        let accepts = |msr: &Msr| msr.writable().is_some_and(|bits| value & !bits == 0);
        let Some(msr) = Msr::at(argument(hardware, CX)).filter(accepts) else { return REFUSED };
        self.is_programmed = true;
        self.note_overflows(hardware);
        match msr {
            // A general counter takes 32 bits and extends their sign.
            Msr::Counter(index @ ..GENERAL) => self.counters[index].write(value as i32 as u64 & COUNT_MASK, hardware),
            Msr::Counter(index) => self.counters[index].write(value, hardware),
            Msr::Select(index) => self.selects[index] = value,
            Msr::FixedControl => self.fixed_control = value,
            Msr::GlobalControl => self.global_control = value,
            Msr::ClearOverflow => self.overflows &= !value,
            Msr::TimeStamp | Msr::GlobalStatus => {}
        }
        Emulation::Noticed((0..COUNTERS).filter_map(|index| self.apply_select(index, hardware)).collect())
    }

    /// Moves each carry out of a counter's top bit into the status.
    fn note_overflows(&mut self, totals: &mut dyn Totals) {
        for (index, counter) in self.counters.iter_mut().enumerate() {
            let value = counter.read(totals);
            if value > COUNT_MASK {
                self.overflows |= global_bit(index);
                counter.write(value & COUNT_MASK, totals);
            }
        }
    }

    /// A counter's event select. A fixed counter has four bits of the fixed control instead.
    fn select(&self, index: usize) -> u64 {
        let Some(fixed) = index.checked_sub(GENERAL) else { return self.selects[index] };
        let control = self.fixed_control >> (4 * fixed);
        let flags = [(1, KERNEL), (2, USER), (8, INTERRUPT)].into_iter().filter(|(bit, _)| control & bit != 0);
        flags.fold(FIXED[fixed] | ENABLE, |select, (_, flag)| select | flag)
    }

    /// Starts or stops a counter as the registers say, and returns what the user should know of that.
    fn apply_select(&mut self, index: usize, totals: &mut dyn Totals) -> Option<String> {
        let select = self.select(index);
        let is_on =
            select & ENABLE != 0 && select & (USER | KERNEL) != 0 && self.global_control & global_bit(index) != 0;
        let sum = is_on.then(|| match select & USER {
            0 => Err(NO_KERNEL.into()),
            _ => self.pmu.select(index, select & u64::from(CODE_MASK)),
        });
        self.counters[index].follow(sum.clone().and_then(Result::ok).map(|sum| Source { sum, thread: None }), totals);
        sum?.err().or_else(|| (select & INTERRUPT != 0).then(|| NO_INTERRUPT.into()))
    }
}

fn global_bit(index: usize) -> u64 {
    1 << index.checked_sub(GENERAL).map_or(index, |fixed| FIRST_FIXED_BIT + fixed)
}

fn argument(hardware: &mut dyn Hardware, register: Register) -> u32 {
    hardware.cpu().get(register) as u32
}
