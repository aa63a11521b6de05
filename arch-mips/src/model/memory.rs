//! What is in the caches and TLBs. This part of the model knows nothing of time: it says what each access finds.

use pwb_counters::cache::{Cache, Geometry, Touch};
use pwb_counters::front::{Bookmark, CodeLines, Front, Time};
use pwb_counters::settings::{SettingError, Settings};
use pwb_emu::PAGE_SIZE;

use crate::segments::{is_uncached, is_unmapped};

/// The longest that a queue of the memory system can be.
pub const LONGEST_QUEUE: usize = 9;

bitflags::bitflags! {
    /// What made an access more than a plain hit.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Found: u16 {
        /// It missed its micro-TLB.
        const MICRO_MISS = 1;
        /// It missed the main TLB.
        const REFILL = 1 << 1;
        /// It missed its first-level cache.
        const MISS = 1 << 2;
        /// The line comes from memory.
        const MEMORY = 1 << 3;
        /// The line follows the last that came from memory, so its row is still open.
        const OPEN_ROW = 1 << 4;
        /// A changed line left the data cache.
        const WRITEBACK = 1 << 5;
        /// A changed line goes to memory.
        const MEMORY_WRITE = 1 << 6;
        /// It hit a line that may still be on its way.
        const BEHIND = 1 << 7;
        /// It passes the caches by.
        const UNCACHED = 1 << 8;
    }
}

/// Where a path's code is, worked out once.
pub struct Code {
    page: Bookmark,
    lines: CodeLines,
}

pub struct Memory {
    icache: Front,
    dcache: Front,
    l2: Option<Cache>,
    micro_fetch: Front,
    /// The TLB that data goes to first: its micro-TLB, or the main one on a core that has none.
    data_tlb: Front,
    /// Unless that is `data_tlb`.
    main_tlb: Option<Front>,
    /// Stands in for the Random register, by which the kernel picks an entry to replace.
    random: u32,
    /// The address after the last line that came from memory.
    row_position: u64,
    /// The last lines that data accesses brought in, as a ring.
    recent_fills: [u64; RING],
    fills: usize,
}

const RING: usize = LONGEST_QUEUE.next_power_of_two();

impl Memory {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let tlb = |key, line| Front::new(Geometry { sets: 1, ways: settings.number(key) as usize, line });
        // An entry of the main TLB maps two pages.
        let main = tlb("jtlb.entries", 2 * PAGE_SIZE);
        let (data_tlb, main_tlb) = match settings.number("dtlb.entries") {
            0 => (main, None),
            _ => (tlb("dtlb.entries", PAGE_SIZE), Some(main)),
        };
        Ok(Self {
            icache: Front::new(Geometry::required(settings, "icache")?),
            dcache: Front::new(Geometry::required(settings, "dcache")?),
            l2: Geometry::from_settings(settings, "l2")?.map(Cache::new),
            micro_fetch: tlb("itlb.entries", PAGE_SIZE),
            data_tlb,
            main_tlb,
            random: 1,
            row_position: u64::MAX,
            recent_fills: [u64::MAX; RING],
            fills: 0,
        })
    }

    pub fn empty_caches(&mut self) {
        self.icache.empty();
        self.dcache.empty();
        self.l2.iter_mut().for_each(Cache::empty);
    }

    fn has_micro_dtlb(&self) -> bool {
        self.main_tlb.is_some()
    }

    /// What to add to the addresses of a process, so that it shares no line and no page with another.
    pub fn offset_for(process: u32) -> u64 {
        u64::from(process) << 36
    }

    pub fn code(&self, first: u64, last: u64) -> Code {
        // SAFETY: a model has one of these, and gives it only its own paths.
        unsafe {
            Code { page: Bookmark::new(&self.micro_fetch, first), lines: CodeLines::new(&self.icache, first, last) }
        }
    }

    /// Uses the page of a path, if a quick look finds it.
    #[inline(always)]
    pub fn translate_code_quickly(&mut self, code: &Code, offset: u64, time: Time) -> bool {
        code.page.read_quickly(&mut self.micro_fetch, offset, time)
    }

    #[inline]
    pub fn translate_code(&mut self, address: u64, time: Time) -> Found {
        if self.micro_fetch.read_quickly(address, PAGE_SIZE - 1, time) {
            return Found::empty();
        }
        match self.micro_fetch.touch(address, false, time) {
            Touch::Hit => Found::empty(),
            Touch::Miss { .. } if is_unmapped(address) => Found::empty(),
            Touch::Miss { .. } => Found::MICRO_MISS | self.translate(address, time),
        }
    }

    /// The end of what one fetch of `address` brings: a line, or without the cache one beat of the bus.
    pub fn end_of_fetch(&self, address: u64) -> u64 {
        if is_uncached(address) { (address | 7) + 1 } else { self.icache.base_of(address) + self.icache.line() }
    }

    /// Fetches a path's lines, if a quick look finds only hits.
    #[inline(always)]
    pub fn fetch_quickly(&mut self, code: &Code, offset: u64, time: Time) -> bool {
        code.lines.read_quickly(&mut self.icache, offset, time)
    }

    #[inline]
    pub fn fetch(&mut self, address: u64, time: Time) -> Found {
        if is_uncached(address) {
            return Found::UNCACHED;
        }
        let is_hit = self.icache.read_quickly(address, self.icache.line() - 1, time)
            || self.icache.touch(address, false, time) == Touch::Hit;
        if is_hit { Found::empty() } else { self.fill(self.icache.base_of(address), self.icache.line()) }
    }

    /// Loads or stores, if a quick look finds a plain hit. A line that may still be on its way is hidden from it.
    #[inline(always)]
    pub fn access_quickly(&mut self, address: u64, is_store: bool, time: Time) -> bool {
        self.translate_data_quickly(address, time)
            && self.dcache.use_quickly(address, self.dcache.line() - 1, is_store, time)
    }

    #[inline(always)]
    fn translate_data_quickly(&mut self, address: u64, time: Time) -> bool {
        self.data_tlb.read_quickly(address, self.data_tlb.line() - 1, time)
    }

    /// Loads or stores. If the line is one of the last `in_flight` to have been brought in, also says which.
    #[inline(always)]
    pub fn access(&mut self, address: u64, is_store: bool, in_flight: usize, time: Time) -> (Found, u8) {
        let found = match self.has_micro_dtlb() {
            _ if is_uncached(address) => return (Found::UNCACHED, 0),
            _ if self.translate_data_quickly(address, time) => Found::empty(),
            // It takes an entry only so that the next access is quick.
            _ if is_unmapped(address) => {
                self.data_tlb.touch(address, false, time);
                Found::empty()
            }
            false => self.translate(address, time),
            true if self.data_tlb.touch(address, false, time) == Touch::Hit => Found::empty(),
            true => Found::MICRO_MISS | self.translate(address, time),
        };
        let (more, age) = self.use_line(address, is_store, in_flight, time);
        (found | more, age)
    }

    /// A prefetch is dropped rather than cause a refill of the TLB.
    pub fn prefetch(&mut self, address: u64, in_flight: usize, time: Time) -> Found {
        let main = self.main_tlb.as_mut().unwrap_or(&mut self.data_tlb);
        match !is_uncached(address) && (is_unmapped(address) || main.touch_if_held(address, time)) {
            true => self.use_line(address, false, in_flight, time).0 - Found::BEHIND,
            false => Found::empty(),
        }
    }

    #[inline(always)]
    fn use_line(&mut self, address: u64, is_store: bool, in_flight: usize, time: Time) -> (Found, u8) {
        let (base, mut age) = (self.dcache.base_of(address), None);
        let mut is_behind = || {
            age = (0..in_flight).position(|age| self.recent_fills[self.fills.wrapping_sub(age) % RING] == base);
            age.is_some()
        };
        if !self.dcache.use_hidden(address, is_store, time, &mut is_behind) {
            if let Touch::Miss { written_back } = self.dcache.touch(address, is_store, time) {
                return (self.replace_line(base, written_back), 0);
            }
            is_behind().then(|| self.dcache.hide(address));
        }
        age.map_or((Found::empty(), 0), |age| (Found::BEHIND, age as u8))
    }

    /// Brings in a line of data, which has just taken another's way.
    #[inline(always)]
    fn replace_line(&mut self, base: u64, written_back: Option<u64>) -> Found {
        self.dcache.hide(base);
        self.fills += 1;
        self.recent_fills[self.fills % RING] = base;
        let mut found = self.fill(base, self.dcache.line());
        if let Some(victim) = written_back {
            let to_memory = |l2: &mut Cache| matches!(l2.touch(victim, true), Touch::Miss { written_back: Some(_) });
            found |= Found::WRITEBACK
                | if self.l2.as_mut().is_none_or(to_memory) { Found::MEMORY_WRITE } else { Found::empty() };
        }
        found
    }

    /// Asks the main TLB.
    #[inline]
    fn translate(&mut self, address: u64, time: Time) -> Found {
        let main = self.main_tlb.as_mut().unwrap_or(&mut self.data_tlb);
        if main.touch_if_held(address, time) {
            return Found::empty();
        }
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        main.replace(address, (self.random >> 16) as usize, time);
        Found::REFILL
    }

    /// Brings in a first-level line.
    #[inline(always)]
    fn fill(&mut self, base: u64, line: u64) -> Found {
        let mut found = Found::MISS | Found::MEMORY;
        match self.l2.as_mut().map(|l2| l2.touch(base, false)) {
            Some(Touch::Hit) => return Found::MISS,
            Some(Touch::Miss { written_back: Some(_) }) => found |= Found::MEMORY_WRITE,
            _ => {}
        }
        found.set(Found::OPEN_ROW, std::mem::replace(&mut self.row_position, base + line) == base);
        found
    }
}
