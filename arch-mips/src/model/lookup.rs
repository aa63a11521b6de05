//! Takes a record through the TLBs, caches and predictors, and lists its *incidents*: the fetches and operands that were
//! more than plain hits.

use pwb_counters::front::Time;
use pwb_counters::reader::Record;
use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::trace::{OperandKind, Path, Step, Transfer};

use super::memory::{Code, Found, Memory};
use super::predictor::Predictor;
use super::timed_path::TimedPath;
use super::timing::Timing;
use super::units::{Division, Finding};
use crate::decode::MipsDecoder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Incident {
    pub is_fetch: bool,
    /// The index of the step or of the operand.
    pub index: u8,
    pub found: Found,
    pub detail: u8,
}

/// Stands for a list, such as of incidents. Two lists have about one chance in 2^63 of sharing one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub u64);

impl Fingerprint {
    /// Of the empty list, and of no other.
    pub const NONE: Self = Self(0);

    /// Of the list with one more item.
    #[inline(always)]
    pub fn with(self, item: u64) -> Self {
        Self((self.0.rotate_left(29) ^ item).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1)
    }
}

/// All that a look-up needs to know of a path, worked out once.
pub struct Prepared {
    code: Code,
    /// Which operands are stores, the first in the lowest bit.
    stores: u32,
    site_address: u32,
    return_address: u32,
    operand_count: u8,
    /// Whether its branch was taken, if it has a condition.
    decision: Option<bool>,
    transfer: Transfer,
    /// It fetches something, and its operands are a few loads and stores.
    is_plain: bool,
    pub path: Path,
    pub timed: TimedPath,
}

pub struct Lookup {
    pub memory: Memory,
    pub predictor: Predictor,
    /// See [`Memory::offset_for`].
    pub offset: u64,
    decoder: MipsDecoder,
    fill_queue: usize,
    time: Time,
    /// Those of the current record, if it has any.
    incidents: Vec<Incident>,
    /// How many lines its accesses have brought in.
    new_lines: u8,
}

impl Lookup {
    pub fn new(settings: &Settings, decoder: MipsDecoder) -> Result<Self, SettingError> {
        Ok(Self {
            memory: Memory::new(settings)?,
            predictor: Predictor::new(settings)?,
            offset: 0,
            decoder,
            fill_queue: settings.number("memory.fill_queue") as usize,
            time: Time::default(),
            incidents: Vec::new(),
            new_lines: 0,
        })
    }

    pub fn prepare(&self, timing: &Timing, path: Path) -> Prepared {
        let (first, operands) = (path.block.steps[0].address, path.operands());
        let end = path.steps().last().map_or(first + 1, |step| step.end());
        let is_access = |kind| matches!(kind, OperandKind::Load | OperandKind::Store);
        Prepared {
            code: self.memory.code(first, end - 1),
            stores: operands
                .iter()
                .rev()
                .fold(0, |bits, operand| bits << 1 | u32::from(operand.kind == OperandKind::Store)),
            site_address: path.block.exit_site.address as u32,
            return_address: end as u32,
            operand_count: operands.len() as u8,
            decision: path.exit.decisions.first().copied(),
            transfer: path.exit.transfer,
            is_plain: path.step_count > 0
                && operands.len() <= 32
                && operands.iter().all(|operand| is_access(operand.kind)),
            timed: TimedPath::new(self.decoder, timing, &path),
            path,
        }
    }

    /// The list that the last look-up gave this fingerprint for.
    pub fn incidents(&self, fingerprint: Fingerprint) -> &[Incident] {
        if fingerprint == Fingerprint::NONE { &[] } else { &self.incidents }
    }

    /// Whether the branch at the end of a record was predicted wrongly.
    #[inline(always)]
    pub fn mispredicts(&mut self, path: &Prepared, target: impl Fn() -> u64) -> bool {
        let mut mispredicted =
            path.decision.is_some_and(|taken| self.predictor.miss_direction(path.site_address, taken));
        if path.transfer.records_stack_pointer() {
            if path.transfer == Transfer::Return {
                return self.predictor.miss_return(target() as u32);
            }
            mispredicted |=
                path.transfer.is_indirect() && self.predictor.miss_target(path.site_address, target() as u32);
            if path.transfer.is_call() {
                self.predictor.note_call(path.return_address);
            }
        }
        mispredicted
    }

    /// The last `in_flight` lines to have been brought in before this record may still be on their way.
    #[inline(always)]
    pub fn look_up(&mut self, path: &Prepared, record: Record, in_flight: u8) -> Fingerprint {
        let (mut time, offset, mut incidents) = (self.time.tick(), self.offset, Fingerprint::NONE);
        if !self.memory.translate_code_quickly(&path.code, offset, time) {
            incidents = self.translate_code(&path.path, time);
        }
        if !path.is_plain || !self.memory.fetch_quickly(&path.code, offset, time) {
            return self.look_up_in_order(path, record, in_flight, incidents);
        }
        let mut stores = path.stores;
        // SAFETY: the count is the path's.
        for (index, &address) in unsafe { record.operands(path.operand_count.into()) }.iter().enumerate() {
            if !self.memory.access_quickly(address + offset, stores & 1 != 0, time) {
                incidents = self.access((index as u8, stores & 1 != 0, in_flight), address, time, incidents);
            }
            (stores, time) = (stores >> 1, time.at(1));
        }
        incidents
    }

    #[cold]
    #[inline(never)]
    fn translate_code(&mut self, path: &Path, time: Time) -> Fingerprint {
        // A cancelled slot is not fetched.
        let found = path.steps().first().map(|step| self.memory.translate_code(step.address + self.offset, time));
        self.note(Incident { is_fetch: true, index: 0, found: found.unwrap_or_default(), detail: 0 }, Fingerprint::NONE)
    }

    #[cold]
    #[inline(never)]
    fn access(
        &mut self,
        (index, is_store, in_flight): (u8, bool, u8),
        address: u64,
        time: Time,
        incidents: Fingerprint,
    ) -> Fingerprint {
        let (found, detail) =
            self.memory.access(address + self.offset, is_store, self.in_flight(in_flight, incidents), time);
        self.note(Incident { is_fetch: false, index, found, detail }, incidents)
    }

    /// Goes one instruction at a time, since fetches and accesses meet behind the first-level caches.
    #[cold]
    #[inline(never)]
    fn look_up_in_order(
        &mut self,
        path: &Prepared,
        record: Record,
        in_flight: u8,
        mut incidents: Fingerprint,
    ) -> Fingerprint {
        let mut fetched_to = 0;
        for (index, (step, op)) in path.path.steps().iter().zip(&path.timed.ops).enumerate() {
            let found = self.fetch(step, false, &mut fetched_to);
            incidents = self.note(Incident { is_fetch: true, index: index as u8, found, detail: 0 }, incidents);
            let words = &record.words()[op.first_operand.into()..][..op.operands.into()];
            let mut findings = [None; 16];
            let in_flight = self.in_flight(in_flight, incidents) as u8;
            self.find_each(step, (op.access, words), in_flight, |nth, finding| findings[nth] = Some(finding));
            for (index, Finding { found, detail, .. }) in
                (op.first_operand..).zip(findings.into_iter().map_while(|found| found))
            {
                incidents = self.note(Incident { is_fetch: false, index, found, detail }, incidents);
            }
        }
        incidents
    }

    /// Fetches what of an instruction lies beyond `fetched_to`, and moves that on. The first of a record starts afresh.
    #[inline(always)]
    pub fn fetch(&mut self, step: &Step, is_first: bool, fetched_to: &mut u64) -> Found {
        let mut found = Found::empty();
        if is_first {
            (found, *fetched_to) = (self.memory.translate_code(step.address + self.offset, self.time.tick()), 0);
        }
        while *fetched_to < step.end() {
            let address = step.address.max(*fetched_to);
            found |= self.memory.fetch(address + self.offset, self.time.tick());
            *fetched_to = self.memory.end_of_fetch(address);
        }
        found
    }

    /// Takes a record through the TLBs and caches for as long as quick looks find plain hits, and says whether all did.
    #[inline(always)]
    pub fn hits_quickly(&mut self, path: &Prepared, words: &[u64], offset: u64) -> bool {
        let time = self.time.tick();
        let mut operands = words[..path.operand_count.into()].iter().enumerate();
        path.is_plain
            && self.memory.translate_code_quickly(&path.code, offset, time)
            && self.memory.fetch_quickly(&path.code, offset, time)
            && operands.all(|(nth, address)| {
                self.memory.access_quickly(address + offset, path.stores >> nth & 1 != 0, time.at(nth))
            })
    }

    /// Reports what each of an instruction's words, all of one kind, comes to. It has at most 16.
    #[inline(always)]
    pub fn find_each(
        &mut self,
        step: &Step,
        (kind, words): (OperandKind, &[u64]),
        in_flight: u8,
        mut report: impl FnMut(usize, Finding),
    ) {
        if let (OperandKind::Value, &[dividend, divisor]) = (kind, words) {
            let detail = Division::detail(dividend as u32, divisor as u32, self.decoder.divides_signed(step));
            return report(0, Finding { kind, found: Found::empty(), detail });
        }
        let mut in_flight = usize::from(in_flight);
        for (nth, word) in words.iter().enumerate() {
            let (address, time) = (word + self.offset, self.time.tick());
            let (found, detail) = match kind {
                OperandKind::Prefetch => (self.memory.prefetch(address, in_flight, time), 0),
                _ => self.memory.access(address, kind == OperandKind::Store, in_flight, time),
            };
            in_flight = (in_flight + usize::from(found.contains(Found::MISS))).min(self.fill_queue);
            report(nth, Finding { kind, found, detail });
        }
    }

    /// Adds the lines that the record itself has brought in so far.
    #[inline(always)]
    fn in_flight(&self, before: u8, incidents: Fingerprint) -> usize {
        let new_lines = if incidents == Fingerprint::NONE { 0 } else { self.new_lines };
        (usize::from(before) + usize::from(new_lines)).min(self.fill_queue)
    }

    /// Adds an incident to the list, unless nothing happened.
    #[inline(always)]
    fn note(&mut self, incident: Incident, incidents: Fingerprint) -> Fingerprint {
        if incident.found.is_empty() && incident.detail == 0 {
            return incidents;
        }
        if incidents == Fingerprint::NONE {
            self.incidents.clear();
            self.new_lines = 0;
        }
        self.incidents.push(incident);
        self.new_lines += u8::from(!incident.is_fetch && incident.found.contains(Found::MISS));
        let Incident { is_fetch, index, found, detail } = incident;
        incidents
            .with(u64::from(found.bits()) << 24 | u64::from(detail) << 16 | u64::from(index) << 8 | u64::from(is_fetch))
    }
}
