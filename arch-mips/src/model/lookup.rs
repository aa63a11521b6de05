//! Takes a record through the TLBs, caches and predictors, and lists its incidents.

use pwb_counters::PathId;
use pwb_counters::reader::Record;
use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::trace::{Header, OperandKind, Path, Step};

use super::incidents::{Incident, Incidents};
use super::memo::{PathKey, State};
use super::memory::{Found, Lines, Memory, Page};
use super::predictor::{Branch, Predictor};
use super::timed_path::TimedPath;
use super::timing::{Timed, Timing};
use super::units::{Division, Finding};
use crate::decode::MipsDecoder;

/// The most operands of a plain path.
const PLAIN_OPERANDS: usize = 32;

/// The times that a record takes up: one for each operand, or for each line of its code.
pub const TICK: u64 = 256;

/// All that a look-up needs to know of a path, worked out once.
pub struct Prepared {
    pub key: PathKey,
    pub page: Page,
    pub branch: Branch,
    operand_count: u8,
    /// It fetches something, and its operands are a few loads and stores.
    is_plain: bool,
    /// Its code lies in two lines at most.
    is_short: bool,
    /// Which operands are stores.
    stores: [bool; PLAIN_OPERANDS],
    lines: Lines,
    pub timed: TimedPath,
    pub path: Path,
}

impl Prepared {
    /// Whether each operand of a plain path is a store.
    #[inline(always)]
    fn stores(&self) -> &[bool] {
        &self.stores[..self.operand_count.into()]
    }
}

pub struct Lookup {
    pub memory: Memory,
    pub predictor: Predictor,
    /// Those of the single stream's last record.
    pub incidents: Incidents,
    /// That of the single stream's process; see [`Memory::offset_for`].
    pub offset: u64,
    decoder: MipsDecoder,
    fill_queue: u32,
    pub time: u64,
}

impl Lookup {
    pub fn new(settings: &Settings, decoder: MipsDecoder) -> Result<Self, SettingError> {
        Ok(Self {
            memory: Memory::new(settings)?,
            predictor: Predictor::new(settings)?,
            incidents: Incidents::new(),
            offset: 0,
            decoder,
            fill_queue: settings.number("memory.fill_queue") as u32,
            time: 0,
        })
    }

    /// Paths must come in the order of their ids.
    pub fn prepare(&mut self, timing: &Timing, id: PathId, path: Path) -> Prepared {
        let (first, operands) = (path.block.steps[0].address, path.operands());
        let end = path.steps().last().map_or(first + 1, |step| step.end());
        let is_access = |kind| matches!(kind, OperandKind::Load | OperandKind::Store);
        let (page, lines) = self.memory.add_path(first, end - 1);
        Prepared {
            key: PathKey::new(id),
            page,
            branch: self.predictor.prepare(&path, end),
            operand_count: operands.len() as u8,
            is_plain: path.step_count > 0
                && operands.len() <= PLAIN_OPERANDS
                && operands.iter().all(|operand| is_access(operand.kind)),
            is_short: self.memory.are_few(&lines),
            stores: std::array::from_fn(|nth| operands.get(nth).is_some_and(|it| it.kind == OperandKind::Store)),
            lines,
            timed: TimedPath::new(self.decoder, timing, &path),
            path,
        }
    }

    /// Has the single stream go on in the process with this offset.
    pub fn switch_to(&mut self, offset: u64) {
        if std::mem::replace(&mut self.offset, offset) != offset {
            self.memory.end_leases();
        }
    }

    #[inline(always)]
    pub fn tick(&mut self) -> u64 {
        self.time += TICK;
        self.time
    }

    /// Whether the branch at the end of a record was predicted wrongly.
    #[inline(always)]
    pub fn mispredicts(&mut self, path: &Prepared, target: impl Fn() -> u64) -> bool {
        self.predictor.mispredicts(&path.branch, target)
    }

    /// Lists the incidents of a record of the single stream, which finds the pipeline in `state`.
    #[inline(always)]
    pub fn look_up(&mut self, path: &Prepared, record: Record, state: State) {
        let time = self.tick();
        self.incidents.clear();
        self.translate_code(path, time);
        if !self.memory.fetch_leased(record.path(), time) || !path.is_plain {
            return self.look_up_slowly(path, record, state);
        }
        for (nth, (address, &is_store)) in record.words().iter().zip(path.stores()).enumerate() {
            let (address, time) = (address + self.offset, time + nth as u64);
            if !self.memory.translate_data_quickly(address, time) {
                self.access(address, is_store, time, state);
            } else if !self.memory.use_line_quickly(address, is_store, time) {
                self.use_line(address, is_store, time, state);
            }
        }
    }

    #[inline(always)]
    pub fn translate_code(&mut self, path: &Prepared, time: u64) {
        // A cancelled slot is not fetched.
        if !self.memory.translate_code_quickly(&path.page, self.offset, time) && !path.timed.ops.is_empty() {
            let found = self.memory.translate_code(path.page.address() + self.offset, time);
            self.incidents.note(Incident::of_fetch(0, found));
        }
    }

    /// For a load or store whose page a quick look has not found. The low bits of the time say which operand it is.
    #[inline(never)]
    pub extern "sysv64" fn access(&mut self, address: u64, is_store: bool, time: u64, state: State) {
        let found = self.memory.translate_data(address, time);
        self.incidents.note(Incident::of_operand((time % TICK) as u8, found, 0));
        if !self.memory.use_line_quickly(address, is_store, time) {
            self.use_line(address, is_store, time, state);
        }
    }

    /// The same for its line.
    #[inline(never)]
    pub extern "sysv64" fn use_line(&mut self, address: u64, is_store: bool, time: u64, state: State) {
        match self.memory.use_recent_line(address, is_store, self.in_flight(state), time) {
            Some((found, age)) => self.incidents.note(Incident::of_operand((time % TICK) as u8, found, age)),
            None => self.miss(address, is_store, time, state),
        }
    }

    /// Kept apart so that the use of a hidden line saves no registers.
    #[inline(never)]
    fn miss(&mut self, address: u64, is_store: bool, time: u64, state: State) {
        match self.memory.miss(address, is_store, time) {
            Some(found) => self.incidents.note(Incident::of_operand((time % TICK) as u8, found, 0)),
            None => self.use_line(address, is_store, time, state),
        }
    }

    /// For a path that is not plain, or has no lease on its lines.
    #[cold]
    #[inline(never)]
    fn look_up_slowly(&mut self, path: &Prepared, record: Record, state: State) {
        let (id, offset) = (record.path(), self.offset);
        let is_fetched = self.memory.fetch_leased(id, self.time)
            || !path.timed.ops.is_empty() && self.fetch_quickly((id, path), offset, true);
        if is_fetched {
            return (0..path.operand_count).for_each(|nth| self.look_up_operand_next(path, record, nth, state));
        }
        // One instruction at a time, since fetches and accesses meet behind the first-level caches.
        let mut fetched_to = 0;
        for (step, op) in path.path.steps().iter().zip(&path.timed.ops) {
            let found = self.fetch(step, offset, &mut fetched_to);
            self.incidents.note(Incident::of_fetch(op.step, found));
            op.operands().for_each(|nth| self.look_up_operand_next(path, record, nth, state));
        }
    }

    fn look_up_operand_next(&mut self, path: &Prepared, record: Record, nth: u8, state: State) {
        let time = self.tick();
        self.look_up_operand(path, record, time + u64::from(nth), state);
    }

    /// For an operand of any kind. The low bits of the time say which.
    #[inline(always)]
    pub fn look_up_operand(&mut self, path: &Prepared, record: Record, time: u64, state: State) {
        let nth = (time % TICK) as u8;
        let op = &path.timed.ops[usize::from(path.path.block.operands[usize::from(nth)].step)];
        if let Some(Finding { found, detail, .. }) =
            self.find(op, (record.words(), nth), self.offset, self.in_flight(state), time)
        {
            self.incidents.note(Incident::of_operand(nth, found, detail));
        }
    }

    /// Fetches a path's lines if a quick look finds only hits, and then may take a lease on them.
    #[inline(always)]
    fn fetch_quickly(&mut self, (id, path): (PathId, &Prepared), offset: u64, may_lease: bool) -> bool {
        let is_hit = self.memory.fetch_quickly(&path.lines, offset, self.time);
        if is_hit && may_lease {
            self.memory.lease(id, &path.lines, offset);
        }
        is_hit
    }

    /// Adds the lines that the record itself has brought in so far to those that were on their way before it.
    #[inline(always)]
    fn in_flight(&self, before: State) -> u32 {
        self.with_more_lines(before.lines_in_flight().into(), self.incidents.new_lines())
    }

    /// How many lines may be on their way once so many more have been asked for.
    #[inline(always)]
    pub fn with_more_lines(&self, in_flight: u32, more: u32) -> u32 {
        (in_flight + more).min(self.fill_queue)
    }

    /// Uses the page of a record's first instruction.
    pub fn translate_first(&mut self, step: &Step, offset: u64) -> Found {
        let time = self.tick();
        self.memory.translate_code(step.address + offset, time)
    }

    /// Fetches what of an instruction lies beyond `fetched_to`, and moves that on.
    #[inline(always)]
    pub fn fetch(&mut self, step: &Step, offset: u64, fetched_to: &mut u64) -> Found {
        let mut found = Found::empty();
        while *fetched_to < step.end() {
            let (address, time) = (step.address.max(*fetched_to), self.tick());
            found |= self.memory.fetch(address + offset, time);
            *fetched_to = self.memory.end_of_fetch(address);
        }
        found
    }

    /// Takes the record that `words` start with through the TLBs and caches for as long as quick looks find plain hits,
    /// and says whether all did.
    #[inline(always)]
    pub fn hits_quickly(&mut self, path: &Prepared, words: &[u64], offset: u64) -> bool {
        let (time, id) = (self.tick(), Header(words[0]).path());
        // A lease would also find a line in the middle that a quick look does not.
        let may_lease = path.is_short && offset == self.offset;
        path.is_plain
            && self.memory.translate_code_quickly(&path.page, offset, time)
            && (may_lease && self.memory.fetch_leased(id, time) || self.fetch_quickly((id, path), offset, may_lease))
            && words[1..].iter().zip(path.stores()).zip(time..).all(|((address, &is_store), time)| {
                self.memory.translate_data_quickly(address + offset, time)
                    && self.memory.use_line_quickly(address + offset, is_store, time)
            })
    }

    /// What the `nth` of a record's words, which belongs to `op`, comes to. A divisor counts with its dividend.
    #[inline(always)]
    pub fn find(
        &mut self,
        op: &Timed,
        (words, nth): (&[u64], u8),
        offset: u64,
        in_flight: u32,
        time: u64,
    ) -> Option<Finding> {
        let (word, is_store) = (words[usize::from(nth)], op.access == OperandKind::Store);
        let (address, memory) = (word + offset, &mut self.memory);
        let (found, detail) = match op.access {
            OperandKind::Value if nth != op.first_operand => return None,
            OperandKind::Value => {
                (Found::empty(), Division::detail(word as u32, words[usize::from(nth) + 1] as u32, op.divides_signed))
            }
            OperandKind::Prefetch => (memory.prefetch(address, in_flight, time), 0),
            OperandKind::Load | OperandKind::Store => {
                let is_mapped = memory.translate_data_quickly(address, time);
                let page = if is_mapped { Found::empty() } else { memory.translate_data(address, time) };
                let (line, age) = memory.use_line(address, is_store, in_flight, time);
                (page | line, age)
            }
        };
        Some(Finding { kind: op.access, found, detail })
    }
}
