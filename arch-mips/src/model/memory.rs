//! What is in the caches and TLBs. This part of the model knows nothing of time: it says what each access finds.

use pwb_counters::cache::{Cache, FrontCache, Geometry, Touch};
use pwb_counters::settings::{SettingError, Settings};

use super::tlb::Tlb;

const PAGE_BITS: u32 = 12;
/// An entry of the main TLB maps two pages.
const PAIR_BITS: u32 = PAGE_BITS + 1;

/// The longest that a queue of the memory system can be.
pub const LONGEST_QUEUE: usize = 9;

bitflags::bitflags! {
    /// What made an access more than a plain hit.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Found: u8 {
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
    }
}

pub struct Memory {
    icache: FrontCache,
    dcache: FrontCache,
    l2: Option<Cache>,
    micro_fetch: Tlb,
    /// On a core without one, data goes straight to `main`.
    micro_data: Option<Tlb>,
    main: Tlb,
    /// The page of the last fetch, which is the newest in its micro-TLB.
    fetch_page: u64,
    /// Stands in for the Random register, by which the kernel picks an entry to replace.
    random: u32,
    /// The address after the last line that came from memory.
    row_position: u64,
    /// The last lines that data accesses brought in, the newest first.
    recent_fills: [u64; LONGEST_QUEUE],
}

impl Memory {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let entries = |key| settings.number(key) as usize;
        Ok(Self {
            icache: FrontCache::new(Geometry::required(settings, "icache")?),
            dcache: FrontCache::new(Geometry::required(settings, "dcache")?),
            l2: Geometry::from_settings(settings, "l2")?.map(Cache::new),
            micro_fetch: Tlb::new(entries("itlb.entries")),
            micro_data: Some(entries("dtlb.entries")).filter(|&entries| entries > 0).map(Tlb::new),
            main: Tlb::new(entries("jtlb.entries")),
            fetch_page: u64::MAX,
            random: 1,
            row_position: u64::MAX,
            recent_fills: [u64::MAX; LONGEST_QUEUE],
        })
    }

    pub fn has_l2(&self) -> bool {
        self.l2.is_some()
    }

    pub fn has_micro_dtlb(&self) -> bool {
        self.micro_data.is_some()
    }

    /// Fetches the code from `first` to `last`, which lie in one page, if a quick look finds only plain hits.
    #[inline(always)]
    pub fn fetch_quickly(&mut self, first: u64, last: u64) -> bool {
        let page = first >> PAGE_BITS;
        if page != self.fetch_page {
            if !self.micro_fetch.hit_quickly(page) {
                return false;
            }
            self.fetch_page = page;
        }
        self.icache.all_newest(self.icache.line_of(first), self.icache.line_of(last))
    }

    /// Loads or stores if a quick look finds a plain hit.
    #[inline(always)]
    pub fn access_quickly(&mut self, address: u64, is_store: bool) -> bool {
        let translated = match &mut self.micro_data {
            Some(micro) => micro.hit_quickly(address >> PAGE_BITS),
            None => self.main.hit_quickly(address >> PAIR_BITS),
        };
        translated && self.dcache.is_unchanged_by(self.dcache.line_of(address), is_store)
    }

    #[inline]
    pub fn fetch(&mut self, address: u64) -> Found {
        let mut found = Found::empty();
        let page = address >> PAGE_BITS;
        if std::mem::replace(&mut self.fetch_page, page) != page && !self.micro_fetch.hit(page) {
            self.micro_fetch.replace_oldest(page);
            found = Found::MICRO_MISS | self.translate(address);
        }
        let line = self.icache.line_of(address);
        if !self.icache.is_unchanged_by(line, false) && self.icache.touch(line, false) != Touch::Hit {
            found |= self.fill(self.icache.address_of(line), self.icache.address_of(line + 1));
        }
        found
    }

    /// Loads or stores. If the line is one of the last `in_flight` to have been brought in, also says which.
    #[inline]
    pub fn access(&mut self, address: u64, is_store: bool, in_flight: usize) -> (Found, u8) {
        let page = address >> PAGE_BITS;
        let found = match &mut self.micro_data {
            Some(micro) => match micro.hit(page) {
                true => Found::empty(),
                false => {
                    micro.replace_oldest(page);
                    Found::MICRO_MISS | self.translate(address)
                }
            },
            None => self.translate(address),
        };
        let (more, age) = self.use_line(address, is_store, in_flight);
        (found | more, age)
    }

    /// A prefetch is dropped rather than cause a refill of the TLB.
    pub fn prefetch(&mut self, address: u64) -> Found {
        if self.main.hit(address >> PAIR_BITS) { self.use_line(address, false, 0).0 } else { Found::empty() }
    }

    #[inline]
    fn use_line(&mut self, address: u64, is_store: bool, in_flight: usize) -> (Found, u8) {
        let line = self.dcache.line_of(address);
        let touch =
            if self.dcache.is_unchanged_by(line, is_store) { Touch::Hit } else { self.dcache.touch(line, is_store) };
        let Touch::Miss { written_back } = touch else {
            let age = self.recent_fills.iter().take(in_flight).position(|&fill| fill == line);
            return age.map_or((Found::empty(), 0), |age| (Found::BEHIND, age as u8));
        };
        self.recent_fills.copy_within(..LONGEST_QUEUE - 1, 1);
        self.recent_fills[0] = line;
        let mut found = self.fill(self.dcache.address_of(line), self.dcache.address_of(line + 1));
        if let Some(victim) = written_back {
            let to_memory = self.l2.as_mut().is_none_or(|l2| {
                let touch = l2.touch(l2.line_of(self.dcache.address_of(victim)), true);
                matches!(touch, Touch::Miss { written_back: Some(_) })
            });
            found |= Found::WRITEBACK | if to_memory { Found::MEMORY_WRITE } else { Found::empty() };
        }
        (found, 0)
    }

    fn translate(&mut self, address: u64) -> Found {
        if self.main.hit(address >> PAIR_BITS) {
            return Found::empty();
        }
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        self.main.replace_any(address >> PAIR_BITS, self.random >> 16);
        Found::REFILL
    }

    /// Brings in the first-level line from `start` to `end`.
    fn fill(&mut self, start: u64, end: u64) -> Found {
        let mut found = Found::MISS | Found::MEMORY;
        match self.l2.as_mut().map(|l2| l2.touch(l2.line_of(start), false)) {
            Some(Touch::Hit) => return Found::MISS,
            Some(Touch::Miss { written_back: Some(_) }) => found |= Found::MEMORY_WRITE,
            _ => {}
        }
        found.set(Found::OPEN_ROW, std::mem::replace(&mut self.row_position, end) == start);
        found
    }
}
