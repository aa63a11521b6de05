//! What a TC and a VPE hold, and the fields of their registers.

use pwb_counters::ThreadId;
use rustc_hash::FxHashMap;

use super::exceptions::Exception;
use super::schedule::Slice;
use crate::cp0::COUNT_RESOLUTION;
use crate::cp0::name::Name;

// Status.
pub const IE: u32 = 1;
pub const EXL: u32 = 1 << 1;
pub const ERL: u32 = 1 << 2;
pub const BEV: u32 = 1 << 22;
pub const FR: u32 = 1 << 26;
/// The interrupt lines, in Status and in Cause.
pub const LINES: u32 = 0xff << 8;
pub const COUNTER_LINE: u32 = 1 << 14;
pub const TIMER_LINE: u32 = 1 << 15;

// Cause.
pub const IV: u32 = 1 << 23;
pub const BD: u32 = 1 << 31;

// MVPControl.
pub const EVP: u32 = 1;
pub const VPC: u32 = 1 << 1;

// VPEControl.
pub const TARGET: u32 = 0xff;
pub const TE: u32 = 1 << 15;
pub const GSI: u32 = 1 << 20;
pub const YSI: u32 = 1 << 21;

// VPEConf0.
pub const VPA: u32 = 1;
pub const MVP: u32 = 1 << 1;

/// In VPESchedule: fixed priorities in place of weights.
pub const GPO: u32 = 1 << 5;

// TCStatus.
pub const IXMT: u32 = 1 << 10;
pub const TKSU: u32 = 3 << 11;
pub const ACTIVE: u32 = 1 << 13;
pub const DYNAMIC: u32 = 1 << 15;
pub const DIRTY: u32 = 1 << 20;
pub const TMX: u32 = 1 << 27;
/// The coprocessors that may be used, in Status too.
pub const TCU: u32 = 0xf << 28;
pub const TCU0: u32 = 1 << 28;

/// Why a TC that is allowed to issue does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocked {
    /// It is past a `wait`.
    Wait,
    /// It is at a `yield` for these inputs.
    Yield(u32),
    /// It is at an access to this ITC cell.
    Cell(usize),
}

pub struct Tc {
    pub thread: ThreadId,
    pub vpe: usize,
    /// The bits of TCStatus that can be written.
    pub status: u32,
    pub is_halted: bool,
    /// TCSchedule.STP.
    pub is_stopped: bool,
    pub blocked: Option<Blocked>,
    /// TCContext.
    pub context: u32,
    /// The exceptions that it has taken and not returned from.
    pub handlers: usize,
    /// None while it is off its context.
    pub slice: Option<Slice>,
    /// The cycles that an instruction of it has taken lately.
    pub pace: u64,
}

impl Tc {
    pub fn at_reset(number: usize, thread: ThreadId) -> Self {
        Self {
            thread,
            vpe: 0,
            status: if number == 0 { ACTIVE } else { 0 },
            is_halted: number != 0,
            is_stopped: false,
            blocked: None,
            context: 0,
            handlers: 0,
            slice: None,
            pace: 1,
        }
    }

    pub fn has(&self, bits: u32) -> bool {
        self.status & bits == bits
    }
}

#[derive(Default)]
pub struct Vpe {
    /// Without the fields that each TC has for itself.
    pub status: u32,
    /// Without the requests of the timer and the counters.
    pub cause: u32,
    pub control: u32,
    /// The low bits of VPEConf0.
    pub configuration: u32,
    /// VPEConf0.XTC: the TC that runs while the others may not.
    pub exclusive: usize,
    pub timer: Timer,
    /// The last exception that it took, and where.
    pub latest: Option<(Exception, u32)>,
    /// The registers that only hold what was written to them.
    stored: FxHashMap<Name, u32>,
}

impl Vpe {
    pub fn at_reset(number: usize, has_wide_floats: bool) -> Self {
        let mut vpe = Self {
            status: BEV | ERL | if has_wide_floats { FR } else { 0 },
            configuration: if number == 0 { VPA | MVP } else { 0 },
            ..Self::default()
        };
        vpe.timer.set_compare(0, 0);
        vpe
    }

    pub fn stored(&self, name: Name) -> u32 {
        self.stored.get(&name).copied().unwrap_or_default()
    }

    pub fn store(&mut self, name: Name, value: u32) {
        self.stored.insert(name, value);
    }

    pub fn is_in_handler(&self) -> bool {
        self.status & (EXL | ERL) != 0
    }

    pub fn takes_interrupts(&self) -> bool {
        self.status & IE != 0 && !self.is_in_handler()
    }
}

/// Count and Compare. `now` is in cycles.
#[derive(Default)]
pub struct Timer {
    offset: u32,
    pub compare: u32,
    /// The cycle from which it asks for an interrupt.
    pub due: u64,
}

impl Timer {
    pub fn count(&self, now: u64) -> u32 {
        ((now / COUNT_RESOLUTION) as u32).wrapping_add(self.offset)
    }

    pub fn set_count(&mut self, value: u32, now: u64) {
        self.offset = value.wrapping_sub((now / COUNT_RESOLUTION) as u32);
        if self.due > now {
            self.set_compare(self.compare, now);
        }
    }

    pub fn set_compare(&mut self, value: u32, now: u64) {
        let steps = u64::from(value.wrapping_sub(self.count(now)).wrapping_sub(1)) + 1;
        (self.compare, self.due) = (value, (now / COUNT_RESOLUTION + steps) * COUNT_RESOLUTION);
    }
}

/// `old` with the bits of `mask` taken from `new`.
pub fn merge(old: u32, new: u32, mask: u32) -> u32 {
    old & !mask | new & mask
}

/// `bits` if `is_set`.
pub fn flag(bits: u32, is_set: bool) -> u32 {
    if is_set { bits } else { 0 }
}
