//! The part of coprocessor 0 that a Linux program and a bare-metal one both have: the registers that describe the core
//! and the time, the performance counters, and each TC's group and instruction count.

mod identity;
mod meter;
pub mod name;
mod performance;
mod user;

use std::rc::Rc;

use pwb_counters::event;
use pwb_counters::pmu::Pmu;
use pwb_counters::settings::Settings;
use pwb_counters::trace::{Step, Transfer};
use pwb_emu::Register;
use pwb_emu::arch::{Condition, Hardware};

pub use self::identity::Family;
use self::identity::Identity;
pub use self::meter::Meter;
use self::name::*;
use self::performance::Pair;
use crate::decode::MipsDecoder;

/// The cycles in a step of Count.
pub const COUNT_RESOLUTION: u64 = 2;

/// Each is its bit in PerfCtl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Status.ERL, in which nothing counts.
    Error = 0,
    Exception = 1,
    Kernel = 2,
    Supervisor = 4,
    User = 8,
}

/// A thread context.
#[derive(Clone)]
struct Context {
    vpe: usize,
    mode: Mode,
    group: u32,
    /// TCScheFBack less the instructions of the TC.
    feedback_offset: u64,
}

pub struct Cp0 {
    pub family: Family,
    pub vpes: usize,
    /// What the user has yet to be told.
    pub notices: Vec<String>,
    /// The policy takes no notice of groups.
    pub is_round_robin: bool,
    /// The guest has a kernel mode and interrupts.
    pub has_kernel: bool,
    decoder: MipsDecoder,
    identity: Identity,
    pmu: Rc<Pmu>,
    contexts: Vec<Context>,
    /// The counters of each TC, or one set for the core.
    banks: Vec<Vec<Pair>>,
}

impl Cp0 {
    /// As Linux leaves it: in user mode, with the TCs alternating between the VPEs.
    pub fn new(family: Family, settings: &Settings, decoder: MipsDecoder, pmu: Rc<Pmu>) -> Self {
        let counters = pmu.counters.count_ones() as usize;
        let [tcs, vpes] = ["tcs", "vpes"].map(|key| settings.number(key) as usize);
        let context = |tc| Context { vpe: tc % vpes, mode: Mode::User, group: 0, feedback_offset: 0 };
        let bank = |_| (0..counters).map(|index| Pair::new(index, counters, family)).collect();
        Self {
            family,
            vpes,
            notices: Vec::new(),
            is_round_robin: settings.choice("policy") == "round-robin",
            has_kernel: false,
            decoder,
            identity: Identity::new(family, settings, decoder.big_endian, counters),
            contexts: (0..tcs).map(context).collect(),
            banks: (0..if family.has_counters_per_tc(counters) { tcs } else { 1 }).map(bank).collect(),
            pmu,
        }
    }

    /// Reads a register of a TC, if it is one of these.
    pub fn read(&mut self, tc: usize, name: Name, meter: &mut Meter) -> Option<u32> {
        let (context, pairs) = (&self.contexts[tc], &self.banks[self.bank(tc)]);
        Some(match name {
            COUNT => (meter.hardware.cycles() / COUNT_RESOLUTION) as u32,
            PRID => self.identity.processor_id,
            Name(CONFIG, select) => {
                self.notices.extend(self.identity.omission(select));
                self.identity.config[select]?
            }
            Name(PERFORMANCE, select) if select % 2 == 0 => pairs.get(select / 2)?.control(),
            Name(PERFORMANCE, select) => pairs.get(select / 2)?.count(meter),
            _ if !self.family.is_multithreaded() => return None,
            // MVPConf1 follows, there is gating storage, and TCs can move between VPEs.
            MVP_CONF0 => 1 << 31 | 1 << 28 | 1 << 15 | ((self.vpes - 1) << 10 | (self.contexts.len() - 1)) as u32,
            TC_BIND => (tc << 21 | context.vpe) as u32,
            TC_SCHEDULE => context.group,
            TC_FEEDBACK => self.completed(tc, meter).wrapping_add(context.feedback_offset).try_into().unwrap_or(!0),
            _ => return None,
        })
    }

    /// Writes a register of a TC, if it is one of these and can be written.
    pub fn write(&mut self, tc: usize, name: Name, value: u32, meter: &mut Meter) -> Option<()> {
        let bank = self.bank(tc);
        match name {
            Name(PERFORMANCE, select) if select % 2 == 0 => {
                let pair = self.banks[bank].get_mut(select / 2)?;
                self.notices.extend(pair.set_control(value, &self.pmu, self.has_kernel, meter));
                pair.listen(&self.contexts, bank, meter);
            }
            Name(PERFORMANCE, select) => self.banks[bank].get_mut(select / 2)?.set_count(value, meter),
            _ if !self.family.is_multithreaded() => return None,
            TC_SCHEDULE => {
                let group = value & 3;
                self.contexts[tc].group = group;
                meter.hardware.set_group(tc, group as u8);
                if group != 0 && self.is_round_robin {
                    let notice = "the program sets a TC's group, which round-robin ignores; try --set policy=weighted";
                    self.notices.push(notice.into());
                }
            }
            TC_FEEDBACK => self.contexts[tc].feedback_offset = u64::from(value).wrapping_sub(self.completed(tc, meter)),
            _ => return None,
        }
        Some(())
    }

    /// What `rdhwr` reads of the core's description. Unicorn itself reads register 29, the thread pointer.
    pub fn constant(&self, number: u32) -> Option<u32> {
        match number {
            1 => Some(self.identity.synci_step),
            3 => Some(COUNT_RESOLUTION as u32),
            _ => None,
        }
    }

    /// Tells the counters which VPE a TC is on, and in which mode.
    pub fn place(&mut self, tc: usize, vpe: usize, mode: Mode, meter: &mut Meter) {
        let context = &mut self.contexts[tc];
        if (context.vpe, context.mode) != (vpe, mode) {
            (context.vpe, context.mode) = (vpe, mode);
            for (owner, pairs) in self.banks.iter_mut().enumerate() {
                pairs.iter_mut().for_each(|pair| pair.listen(&self.contexts, owner, meter));
            }
        }
    }

    /// The fewest events that are left until a counter interrupts a VPE; zero while one does.
    pub fn until_interrupt(&self, vpe: usize, meter: &mut Meter) -> Option<u32> {
        let banks = self.banks.iter().zip(&self.contexts).filter(|(_, owner)| owner.vpe == vpe);
        banks.flat_map(|(pairs, _)| pairs).filter_map(|pair| pair.until_interrupt(meter)).min()
    }

    /// The totals of all instructions before `step`, at which the thread in `hardware` has stopped on `tc`.
    pub fn meter<'a>(&self, tc: usize, step: &Step, hardware: &'a mut dyn Hardware) -> Meter<'a> {
        let event = self.pending_branch(step, hardware).and_then(|name| self.index_of(name));
        Meter { hardware, pending: event.map(|event| (tc, event)) }
    }

    fn bank(&self, tc: usize) -> usize {
        tc % self.banks.len()
    }

    fn index_of(&self, event: &str) -> Option<usize> {
        Some(self.pmu.sum(event)?.terms().next()?.0)
    }

    fn completed(&self, tc: usize, meter: &mut Meter) -> u64 {
        self.index_of(event::INSTRUCTIONS.name).map_or(0, |event| meter.hardware.context_total(event, tc))
    }

    /// If `step` is a delay slot, the stored event that its branch is about to add to.
    fn pending_branch(&self, step: &Step, hardware: &mut dyn Hardware) -> Option<&'static str> {
        let address = Some(hardware.cpu().get(Register::Pc)).filter(|&resumes_at| resumes_at != step.address)?;
        let mut bytes = [0; 4];
        hardware.space().read(address, &mut bytes).ok()?;
        let branch = self.decoder.op(&bytes, false).branch?;
        match branch.transfer {
            _ if branch.condition != Condition::Always => Some(event::BRANCHES.name),
            Transfer::Return => Some("returns"),
            transfer if transfer.is_indirect() => Some(event::INDIRECT_BRANCHES.name),
            _ => (!matches!(self.decoder.word(&bytes).opcode(), 2 | 3 | 29)).then_some("other_branches"),
        }
    }
}
