//! What is in the caches and TLBs. This part of the model knows nothing of time: it says what each access finds.

mod code;
mod store;

use pwb_counters::PathId;
use pwb_counters::cache::{Cache, Geometry, Touch};
use pwb_counters::settings::{SettingError, Settings};
use pwb_emu::PAGE_SIZE;

use self::code::CodeCache;
pub use self::code::{Lease, Lines};
use self::store::{Bookmark, Store};
pub use self::store::{FOLD, HASH_BITS, Slot};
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

impl Found {
    #[inline(always)]
    fn only_if(self, condition: bool) -> Self {
        Self::from_bits_retain(self.bits() * u16::from(condition))
    }
}

/// The page that a path's code starts in.
pub struct Page(pub Bookmark);

impl Page {
    /// An address in it, without the offset of a process.
    #[inline(always)]
    pub fn address(&self) -> u64 {
        self.0.address.into()
    }
}

/// Addresses in here have the offset of their process added. Later uses of one cache or TLB must have later times.
pub struct Memory {
    icache: CodeCache,
    dcache: Store<true>,
    l2: Option<Cache>,
    micro_fetch: Store,
    /// The TLB that data goes to first: its micro-TLB, or the main one on a core that has none.
    data_tlb: Store,
    /// Unless that is `data_tlb`.
    main_tlb: Option<Store>,
    /// Stands in for the Random register, by which the kernel picks an entry to replace.
    random: u32,
    /// The address after the last line that came from memory.
    row_position: u64,
    /// How many lines data accesses have brought in. It wraps, since only the last few matter.
    fills: u32,
}

impl Memory {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let tlb = |key, line| Store::new(Geometry { sets: 1, ways: settings.number(key) as usize, line });
        // An entry of the main TLB maps two pages.
        let main = tlb("jtlb.entries", 2 * PAGE_SIZE);
        let (data_tlb, main_tlb) = match settings.number("dtlb.entries") {
            0 => (main, None),
            _ => (tlb("dtlb.entries", PAGE_SIZE), Some(main)),
        };
        Ok(Self {
            icache: CodeCache::new(Geometry::required(settings, "icache")?),
            dcache: Store::new(Geometry::required(settings, "dcache")?),
            l2: Geometry::from_settings(settings, "l2")?.map(Cache::new),
            micro_fetch: tlb("itlb.entries", PAGE_SIZE),
            data_tlb,
            main_tlb,
            random: 1,
            row_position: u64::MAX,
            fills: 0,
        })
    }

    pub fn empty_caches(&mut self) {
        self.icache.empty();
        self.dcache.empty();
        self.l2.iter_mut().for_each(Cache::empty);
    }

    /// What to add to the addresses of a process, so that it shares no line and no page with another.
    pub fn offset_for(process: u32) -> u64 {
        u64::from(process) << 36
    }

    /// For the next path, whose bytes go from `first` to `last`. The results are for this memory alone.
    pub fn add_path(&mut self, first: u64, last: u64) -> (Page, Lines) {
        (Page(Bookmark::new(&self.micro_fetch, first)), self.icache.add_path(first, last))
    }

    /// For compiled code: the slots of the two first TLBs and of the data cache, and the leases.
    pub fn addresses(&mut self) -> [usize; 4] {
        let slots = [&mut self.micro_fetch.slots, &mut self.data_tlb.slots, &mut self.dcache.slots];
        let [code_tlb, data_tlb, dcache] = slots.map(|slots| slots.as_mut_ptr() as usize);
        [code_tlb, data_tlb, dcache, self.icache.leases.as_mut_ptr() as usize]
    }

    /// From the address of data to its page, and to its line.
    pub fn data_shifts(&self) -> [usize; 2] {
        [self.data_tlb.line_shift, self.dcache.line_shift].map(|shift| shift as usize)
    }

    /// Uses the page of a path, if a quick look finds it.
    #[inline(always)]
    pub fn translate_code_quickly(&mut self, page: &Page, offset: u64, time: u64) -> bool {
        page.0.read_quickly(&mut self.micro_fetch, offset, time)
    }

    #[inline(always)]
    pub fn translate_code(&mut self, address: u64, time: u64) -> Found {
        let page = self.micro_fetch.line_of(address);
        if self.micro_fetch.read(page, time) {
            return Found::empty();
        }
        let found = self.translate_for_micro_tlb(address, time);
        self.micro_fetch.put_for_oldest(page, time);
        found
    }

    /// The end of what one fetch of `address` brings: a line, or without the cache one beat of the bus.
    #[inline(always)]
    pub fn end_of_fetch(&self, address: u64) -> u64 {
        (address | if is_uncached(address) { 7 } else { self.icache.store.line_size() - 1 }) + 1
    }

    /// Whether a path has no lines between its first and its last.
    pub fn are_few(&self, lines: &Lines) -> bool {
        self.icache.count(lines) <= 2
    }

    /// Fetches a path's lines, if it has a lease on them.
    #[inline(always)]
    pub fn fetch_leased(&mut self, path: PathId, time: u64) -> bool {
        self.icache.read_leased(path, time)
    }

    /// Fetches a path's lines, if a quick look finds only hits.
    #[inline(always)]
    pub fn fetch_quickly(&mut self, lines: &Lines, offset: u64, time: u64) -> bool {
        self.icache.read_quickly(lines, offset, time)
    }

    /// Gives a path a lease on the lines that it has just fetched quickly.
    pub fn lease(&mut self, path: PathId, lines: &Lines, offset: u64) {
        self.icache.lease(path, lines, offset);
    }

    /// Needed before another process's paths use leases.
    pub fn end_leases(&mut self) {
        self.icache.end_leases();
    }

    #[inline(always)]
    pub fn fetch(&mut self, address: u64, time: u64) -> Found {
        let (line, size) = (self.icache.store.line_of(address), self.icache.store.line_size());
        match is_uncached(address) {
            true => Found::UNCACHED,
            false if self.icache.read(line, time) => Found::empty(),
            false => self.fill(line * size, size),
        }
    }

    /// Uses the page of a load or store, if a quick look finds it.
    #[inline(always)]
    pub fn translate_data_quickly(&mut self, address: u64, time: u64) -> bool {
        self.data_tlb.use_quickly(address, false, time)
    }

    #[inline(always)]
    pub fn translate_data(&mut self, address: u64, time: u64) -> Found {
        let page = self.data_tlb.line_of(address);
        if is_uncached(address) || self.data_tlb.read(page, time) {
            return Found::empty();
        }
        if self.main_tlb.is_none() && !is_unmapped(address) {
            return self.translate(address, time);
        }
        let found = self.translate_for_micro_tlb(address, time);
        self.data_tlb.put_for_oldest(page, time);
        found
    }

    /// Loads or stores, if a quick look finds a plain hit. A line that may still be on its way is hidden from it.
    #[inline(always)]
    pub fn use_line_quickly(&mut self, address: u64, is_store: bool, time: u64) -> bool {
        self.dcache.use_quickly(address, is_store, time)
    }

    /// The same, hidden or not. If the line is one of the last `in_flight` to have been brought in, says which.
    #[inline(always)]
    pub fn use_recent_line(&mut self, address: u64, is_store: bool, in_flight: u32, time: u64) -> Option<(Found, u8)> {
        let slot = self.dcache.find_quickly(self.dcache.line_of(address))?;
        let age = self.fills.wrapping_sub(slot.serial);
        let is_behind = slot.is_hidden() && age < in_flight;
        slot.note_use(is_store, time);
        slot.set_hidden(is_behind);
        Some(if is_behind { (Found::BEHIND, age as u8) } else { (Found::empty(), 0) })
    }

    /// The same wherever the line is.
    #[inline(always)]
    pub fn use_line(&mut self, address: u64, is_store: bool, in_flight: u32, time: u64) -> (Found, u8) {
        loop {
            if let Some(found) = self.use_recent_line(address, is_store, in_flight, time) {
                return found;
            }
            if let Some(found) = self.miss(address, is_store, time) {
                return (found, 0);
            }
        }
    }

    /// For an access that [`Self::use_recent_line`] has not found. If its line is there after all, that now will.
    #[inline(always)]
    pub fn miss(&mut self, address: u64, is_store: bool, time: u64) -> Option<Found> {
        let line = self.dcache.line_of(address);
        match is_uncached(address) {
            true => Some(Found::UNCACHED),
            false if self.dcache.bring_back(line) => None,
            false => Some(self.replace_line(line, is_store, time)),
        }
    }

    /// A prefetch is dropped rather than cause a refill of the TLB.
    pub fn prefetch(&mut self, address: u64, in_flight: u32, time: u64) -> Found {
        let main = self.main_tlb.as_mut().unwrap_or(&mut self.data_tlb);
        match !is_uncached(address) && (is_unmapped(address) || main.read(main.line_of(address), time)) {
            true => self.use_line(address, false, in_flight, time).0 - Found::BEHIND,
            false => Found::empty(),
        }
    }

    /// Brings in a line of data.
    #[inline(always)]
    fn replace_line(&mut self, line: u64, is_store: bool, time: u64) -> Found {
        let (slot, victim, is_changed) = self.dcache.put(line, is_store, time, Store::oldest);
        self.fills = self.fills.wrapping_add(1);
        slot.serial = self.fills;
        slot.set_hidden(true);
        let found = self.fill(self.dcache.address_of(line), self.dcache.line_size());
        let reaches_memory = match &mut self.l2 {
            Some(l2) if is_changed => {
                matches!(l2.touch(self.dcache.address_of(victim), true), Touch::Miss { written_back: Some(_) })
            }
            _ => is_changed,
        };
        found | Found::WRITEBACK.only_if(is_changed) | Found::MEMORY_WRITE.only_if(reaches_memory)
    }

    /// An unmapped page takes an entry there only so that the next use is quick.
    #[inline(always)]
    fn translate_for_micro_tlb(&mut self, address: u64, time: u64) -> Found {
        if is_unmapped(address) { Found::empty() } else { Found::MICRO_MISS | self.translate(address, time) }
    }

    /// Asks the main TLB.
    #[inline(always)]
    fn translate(&mut self, address: u64, time: u64) -> Found {
        let main = self.main_tlb.as_mut().unwrap_or(&mut self.data_tlb);
        let pages = main.line_of(address);
        if main.read(pages, time) {
            return Found::empty();
        }
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        main.put(pages, false, time, |main, _| main.pick(pages, self.random >> 16));
        Found::REFILL
    }

    /// Brings in a first-level line.
    #[inline(always)]
    fn fill(&mut self, base: u64, size: u64) -> Found {
        let mut found = Found::MISS | Found::MEMORY;
        match self.l2.as_mut().map(|l2| l2.touch(base, false)) {
            Some(Touch::Hit) => return Found::MISS,
            Some(Touch::Miss { written_back: Some(_) }) => found |= Found::MEMORY_WRITE,
            _ => {}
        }
        found | Found::OPEN_ROW.only_if(std::mem::replace(&mut self.row_position, base + size) == base)
    }
}
