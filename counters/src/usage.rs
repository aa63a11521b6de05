//! How well cache lines are used between being brought in and making way, by Callgrind's rules.
//!
//! When a line leaves, the instruction that brought it in is charged for how seldom and how little of it was used. A
//! first-level line then passes its use on to the second level's copy.

use crate::books::{Books, Formula, Origin};
use crate::cache::Geometry;
use crate::settings::{Setting, SettingError, Settings};
use crate::trace::{OperandKind, Path};
use crate::{InstructionId, event};

/// The key of the setting that asks for it.
pub const SETTING: &str = "cache.use";

/// How many lanes it counts in.
pub const LANES: usize = 4;

/// Use is noted for this many equal pieces of a line.
const PIECES: u64 = 32;

/// The setting that asks for it.
pub fn setting() -> Setting {
    Setting::switch(SETTING, false, "Count how well cache lines are used")
}

#[derive(Clone, Copy, Default)]
struct Slot {
    uses: u64,
    pieces: u32,
    /// In the first level: the second level's slot for the line.
    copy: u32,
    origin: Option<Origin>,
}

struct Level {
    line: u64,
    line_shift: u32,
    set_mask: u64,
    ways: usize,
    /// Each set's lines, the most recently used first: the line's number plus one, and its slot.
    tags: Vec<(u64, u32)>,
    slots: Vec<Slot>,
}

impl Level {
    fn new(Geometry { sets, ways, line }: Geometry) -> Self {
        let (tags, slots) = ((0..(sets * ways) as u32).map(|slot| (0, slot)), vec![Slot::default(); sets * ways]);
        Self { line, line_shift: line.trailing_zeros(), set_mask: sets as u64 - 1, ways, tags: tags.collect(), slots }
    }

    /// The slot of the line that holds `address`, and whether it was there already.
    #[inline(always)]
    fn touch(&mut self, address: u64) -> (usize, bool) {
        let number = address >> self.line_shift;
        let set = &mut self.tags[(number & self.set_mask) as usize * self.ways..][..self.ways];
        if set[0].0 == number + 1 {
            return (set[0].1 as usize, true);
        }
        let found = set.iter().position(|tag| tag.0 == number + 1);
        set[..=found.unwrap_or(self.ways - 1)].rotate_right(1);
        set[0].0 = number + 1;
        (set[0].1 as usize, found.is_some())
    }

    /// The pieces of one line that hold the bytes from `first` to `last`.
    #[inline(always)]
    fn pieces(&self, first: u64, last: u64) -> u32 {
        let (start, end) = (first & (self.line - 1), (last & (self.line - 1)) + 1);
        let (low, high) = ((start * PIECES) >> self.line_shift, (end * PIECES + self.line - 1) >> self.line_shift);
        ((1_u64 << high) - (1 << low)) as u32
    }

    /// Empties a slot, and charges for the line that it held.
    fn retire<const WORDS: usize>(&mut self, slot: usize, lane: usize, books: &mut Books<WORDS>) -> Slot {
        let old = std::mem::take(&mut self.slots[slot]);
        if let Some(origin) = old.origin.filter(|_| old.uses > 0) {
            books.charge_origin(origin, lane, 1000 / old.uses);
            books.charge_origin(origin, lane + 1, u64::from(old.pieces.count_zeros()) * self.line / PIECES);
        }
        old
    }
}

/// Caches that keep track of the use of their lines.
pub struct Usage {
    /// For code and for data.
    first: [Level; 2],
    /// The address of the line in each of their slots.
    addresses: [Vec<u64>; 2],
    second: Option<Level>,
    first_lane: usize,
    shortest_line: u64,
}

impl Usage {
    /// If the settings ask for it. It counts in [`LANES`] lanes from `first_lane` on.
    pub fn new(settings: &Settings, first_lane: usize) -> Result<Option<Self>, SettingError> {
        if !settings.is_on(SETTING) {
            return Ok(None);
        }
        let first = [Geometry::required(settings, "icache")?, Geometry::required(settings, "dcache")?];
        let second = Geometry::from_settings(settings, "l2")?;
        Ok(Some(Self {
            shortest_line: first.iter().chain(&second).map(|cache| cache.line).fold(u64::MAX, u64::min),
            addresses: first.map(|cache| vec![0; cache.sets * cache.ways]),
            first: first.map(Level::new),
            second: second.map(Level::new),
            first_lane,
        }))
    }

    /// Its events.
    pub fn formulas(&self) -> impl Iterator<Item = Formula> {
        let events = [event::L1_ACCESS_COST, event::L1_UNUSED_BYTES, event::L2_ACCESS_COST, event::L2_UNUSED_BYTES];
        let events = events.into_iter().take(if self.second.is_some() { LANES } else { LANES / 2 });
        events.zip(self.first_lane..).map(|(event, lane)| Formula::of_lane(event, lane))
    }

    /// Fetches a path and makes its accesses. `locate` gives an address as the caches see it, unless it passes them by.
    /// `on_miss` hears the instruction, the kind of access unless it is a fetch, and how many levels missed.
    #[inline(always)]
    pub fn run<const WORDS: usize>(
        &mut self,
        (path, words): (&Path, &[u64]),
        books: &mut Books<WORDS>,
        locate: impl Fn(u64) -> Option<u64>,
        mut on_miss: impl FnMut(&mut Books<WORDS>, InstructionId, Option<OperandKind>, usize),
    ) {
        let mut operands = path.operands().iter().zip(words).peekable();
        for (index, step) in path.steps().iter().enumerate() {
            let mut access = |usage: &mut Self, kind: Option<OperandKind>, address, size| {
                let Some(first) = locate(address) else { return };
                let levels = usage.access(kind.is_some().into(), first, first + size - 1, step.id, books);
                if levels > 0 {
                    on_miss(books, step.id, kind, levels);
                }
            };
            access(self, None, step.address, step.bytes.len() as u64);
            while let Some((operand, &address)) = operands.next_if(|(operand, _)| usize::from(operand.step) == index) {
                if operand.kind != OperandKind::Value {
                    access(self, Some(operand.kind), address, u64::from(operand.size).min(self.shortest_line));
                }
            }
        }
    }

    #[inline(always)]
    fn access<const WORDS: usize>(
        &mut self,
        cache: usize,
        mut first: u64,
        last: u64,
        instruction: InstructionId,
        books: &mut Books<WORDS>,
    ) -> usize {
        let mut levels = 0;
        loop {
            let level = &mut self.first[cache];
            let end = last.min(first | (level.line - 1));
            let ((slot, is_hit), pieces) = (level.touch(first), level.pieces(first, end));
            if !is_hit {
                levels = levels.max(self.bring_in(cache, slot, first, instruction, books));
            }
            let slot = &mut self.first[cache].slots[slot];
            (slot.uses, slot.pieces) = (slot.uses + 1, slot.pieces | pieces);
            if end == last {
                return levels;
            }
            first = end + 1;
        }
    }

    #[inline(never)]
    fn bring_in<const WORDS: usize>(
        &mut self,
        cache: usize,
        slot: usize,
        address: u64,
        instruction: InstructionId,
        books: &mut Books<WORDS>,
    ) -> usize {
        self.retire_first(cache, slot, books);
        let (origin, address) = (books.origin(instruction), address & !(self.first[cache].line - 1));
        (self.first[cache].slots[slot].origin, self.addresses[cache][slot]) = (origin, address);
        let Some(second) = &mut self.second else { return 1 };
        let (copy, is_hit) = second.touch(address);
        self.first[cache].slots[slot].copy = copy as u32;
        if is_hit {
            return 1;
        }
        second.retire(copy, self.first_lane + 2, books);
        second.slots[copy].origin = origin;
        2
    }

    fn retire_first<const WORDS: usize>(&mut self, cache: usize, slot: usize, books: &mut Books<WORDS>) {
        let (old, line) = (self.first[cache].retire(slot, self.first_lane, books), self.first[cache].line);
        let Some(second) = &mut self.second else { return };
        let mut pieces = old.pieces;
        if line != second.line {
            let used = (0..PIECES).filter(|piece| old.pieces >> piece & 1 != 0);
            let bytes = used.map(|piece| (piece * line / PIECES, ((piece + 1) * line - 1) / PIECES));
            let base = self.addresses[cache][slot];
            let bytes = bytes.filter(|&(_, last)| last < second.line);
            pieces = bytes.fold(0, |pieces, (first, last)| pieces | second.pieces(base + first, base + last));
        }
        let copy = &mut second.slots[old.copy as usize];
        (copy.uses, copy.pieces) = (copy.uses + old.uses, copy.pieces | pieces);
    }

    /// Charges for every line, and empties the caches.
    pub fn empty<const WORDS: usize>(&mut self, books: &mut Books<WORDS>) {
        for cache in 0..self.first.len() {
            (0..self.first[cache].slots.len()).for_each(|slot| self.retire_first(cache, slot, books));
        }
        if let Some(second) = &mut self.second {
            (0..second.slots.len()).for_each(|slot| _ = second.retire(slot, self.first_lane + 2, books));
        }
        self.first.iter_mut().chain(&mut self.second).flat_map(|level| &mut level.tags).for_each(|tag| tag.0 = 0);
    }
}
