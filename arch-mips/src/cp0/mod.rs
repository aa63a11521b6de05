//! Coprocessor 0, as far as a Linux program may use it.
//!
//! On the chip only the kernel can reach it. Here a program may read the registers that describe the core and the time,
//! and may program the performance counters, so that counter code from a driver runs as it is.

mod identity;
mod performance;

use std::rc::Rc;

use pwb_counters::pmu::{Pmu, Totals};
use pwb_counters::settings::Settings;
use pwb_counters::trace::{Step, Transfer};
use pwb_counters::{ThreadId, event};
use pwb_emu::arch::{Condition, Emulation, Hardware};
use pwb_emu::{Fault, Register};

pub use self::identity::Family;
use self::identity::Identity;
use self::performance::Pair;
use crate::decode::{MipsDecoder, Word};

const COUNT: u32 = 9;
const PRID: u32 = 15;
const CONFIG: u32 = 16;
const PERFORMANCE: u32 = 25;

/// The cycles in a step of Count.
const COUNT_RESOLUTION: u64 = 2;

pub struct Cp0 {
    decoder: MipsDecoder,
    identity: Identity,
    pmu: Rc<Pmu>,
    pairs: Vec<Pair>,
}

impl Cp0 {
    pub fn new(family: Family, settings: &Settings, decoder: MipsDecoder, pmu: Rc<Pmu>) -> Self {
        let counters = pmu.counters.count_ones() as usize;
        Self {
            decoder,
            identity: Identity::new(family, settings, decoder.big_endian, counters),
            pairs: (0..counters).map(|index| Pair::new(index, counters, family)).collect(),
            pmu,
        }
    }

    /// Deals with an instruction that user mode may not run.
    pub fn emulate(&mut self, step: &Step, hardware: &mut dyn Hardware) -> Emulation {
        const MFC0: u32 = 0x4000_0000;
        const MTC0: u32 = 0x4080_0000;
        const RDHWR: u32 = 0x7c00_003b;
        let word = self.decoder.word(&step.bytes);
        let emulation = match (word.0 & 0xffe0_07f8, word.0 & 0xffe0_07ff) {
            (MFC0, _) => self.read(word, step, hardware),
            (MTC0, _) => self.write(word, step, hardware),
            (_, RDHWR) => self.read_hardware_register(word, hardware),
            _ => None,
        };
        emulation.unwrap_or(Emulation::Fault(Fault::IllegalInstruction))
    }

    fn read(&self, word: Word, step: &Step, hardware: &mut dyn Hardware) -> Option<Emulation> {
        let mut notice = None;
        let value = match (word.rd(), select(word)) {
            (COUNT, 0) => count(hardware),
            (PRID, 0) => self.identity.processor_id,
            (CONFIG, select) => {
                notice = self.identity.omission(select);
                self.identity.config[select]?
            }
            (PERFORMANCE, select) if select % 2 == 0 => self.pairs.get(select / 2)?.control(),
            (PERFORMANCE, select) => self.pairs.get(select / 2)?.count(&mut self.totals(step, hardware)),
            _ => return None,
        };
        hardware.cpu().set(general(word), value.into());
        Some(Emulation::done_with(notice))
    }

    fn write(&mut self, word: Word, step: &Step, hardware: &mut dyn Hardware) -> Option<Emulation> {
        let value = hardware.cpu().get(general(word)) as u32;
        let totals = &mut self.totals(step, hardware);
        let pair = self.pairs.get_mut(select(word) / 2).filter(|_| word.rd() == PERFORMANCE)?;
        if select(word).is_multiple_of(2) {
            return Some(Emulation::done_with(pair.set_control(value, &self.pmu, totals)));
        }
        pair.set_count(value, totals);
        Some(Emulation::Done)
    }

    /// Unicorn itself reads register 29, the thread pointer.
    fn read_hardware_register(&self, word: Word, hardware: &mut dyn Hardware) -> Option<Emulation> {
        const PROCESSOR_NUMBER: u32 = 0;
        let value = match word.rd() {
            0 => PROCESSOR_NUMBER,
            1 => self.identity.synci_step,
            2 => count(hardware),
            3 => COUNT_RESOLUTION as u32,
            _ => return None,
        };
        hardware.cpu().set(general(word), value.into());
        Some(Emulation::Done)
    }

    fn totals<'a>(&self, step: &Step, hardware: &'a mut dyn Hardware) -> BeforeStep<'a> {
        let pending = self.pending_branch(step, hardware).and_then(|name| self.pmu.sum(name)?.terms().next());
        BeforeStep { hardware, pending: pending.map(|(event, _)| event) }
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

/// The totals of all earlier instructions. The model sees which kind a branch is only after its delay slot.
struct BeforeStep<'a> {
    hardware: &'a mut dyn Hardware,
    pending: Option<usize>,
}

impl Totals for BeforeStep<'_> {
    fn total(&mut self, event: usize, thread: Option<ThreadId>) -> u64 {
        self.hardware.total(event, thread) + u64::from(self.pending == Some(event))
    }
}

fn count(hardware: &mut dyn Hardware) -> u32 {
    (hardware.cycles() / COUNT_RESOLUTION) as u32
}

fn select(word: Word) -> usize {
    word.0 as usize & 7
}

fn general(word: Word) -> Register {
    Register::General(word.rt() as u8)
}
