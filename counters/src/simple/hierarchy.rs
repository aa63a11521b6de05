//! Two first-level caches over an optional second level, under Callgrind's rules: every access allocates, and one that
//! spans two lines misses at most once in each level.

use std::ops::Range;

use super::first_level::{CodeCache, DataCache, LineId};
use super::lanes::Lane;
use super::prefetcher::Prefetcher;
use super::{PREFETCH, WORDS, WRITEBACKS};
use crate::InstructionId;
use crate::books::{Books, Row};
use crate::cache::{Cache, Geometry, Touch};
use crate::settings::{SettingError, Settings};
use crate::trace::Path;

/// A load, store or fetch of a path.
pub(super) struct Access {
    /// In each level, since the last settlement.
    pub misses: [u64; 2],
    pub instruction: InstructionId,
    /// That of a miss in the first level.
    pub lane: Lane,
    /// The offset of its last byte.
    pub last: u8,
    /// The index of its operand, or for a fetch how far into the path it is.
    pub place: u16,
    /// For a fetch, the lines of its first and last byte.
    pub lines: [LineId; 2],
}

impl Access {
    #[inline(always)]
    pub fn is_fetch(&self) -> bool {
        self.lane == Lane::FetchMisses
    }
}

/// An access on its way to the second level.
struct Onward {
    address: u64,
    access: u32,
    row: Row,
    /// Otherwise it is only written through.
    missed: bool,
}

pub(super) struct Hierarchy {
    pub icache: CodeCache,
    pub dcache: DataCache,
    l2: Option<SecondLevel>,
    pub writes_through: bool,
    shortest_line: u64,
    /// Those of all paths.
    pub accesses: Vec<Access>,
    /// They wait so that the host has time to fetch their tags.
    onward: Vec<Onward>,
}

impl Hierarchy {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let (icache, dcache) = (Geometry::required(settings, "icache")?, Geometry::required(settings, "dcache")?);
        let l2 = Geometry::from_settings(settings, "l2")?;
        if let Some(key) = [PREFETCH, WRITEBACKS].into_iter().find(|key| l2.is_none() && settings.is_on(key)) {
            return Err(SettingError::Impossible(format!("{key} needs a second-level cache")));
        }
        let prefetcher = settings.is_on(PREFETCH).then(Prefetcher::default);
        Ok(Self {
            icache: CodeCache::new(icache),
            dcache: DataCache::new(dcache),
            l2: l2.map(|l2| SecondLevel { cache: Cache::new(l2), prefetcher }),
            writes_through: settings.is_on(WRITEBACKS),
            shortest_line: l2.iter().fold(icache.line.min(dcache.line), |shortest, l2| shortest.min(l2.line)),
            accesses: Vec::new(),
            onward: Vec::new(),
        })
    }

    pub fn empty(&mut self) {
        self.icache.empty();
        self.dcache.empty();
        if let Some(l2) = &mut self.l2 {
            l2.cache.empty();
            l2.prefetcher.iter_mut().for_each(|prefetcher| *prefetcher = Prefetcher::default());
        }
    }

    /// Adds the accesses of a path, in their order, since fetches and data meet in the second level. Only a fetch that
    /// reaches another line can miss. A huge operand, such as that of `fxsave`, counts as one line.
    pub fn add_accesses(&mut self, path: &Path) -> Range<u32> {
        let (start, mut last_line) = (self.accesses.len(), None);
        let mut operands = path.operands().iter().zip(0..).peekable();
        for (index, step) in path.steps().iter().enumerate() {
            let access = |lane, size: u64, place, lines| Access {
                misses: [0; 2],
                instruction: step.id,
                lane,
                last: (size - 1) as u8,
                place,
                lines,
            };
            let line = self.icache.geometry.base_of(step.end() - 1);
            if last_line.replace(line) != Some(line) {
                let lines = [step.address, line].map(|address| self.icache.line_of(address));
                let offset = (step.address - path.steps()[0].address) as u16;
                self.accesses.push(access(Lane::FetchMisses, step.bytes.len() as u64, offset, lines));
            }
            while let Some((operand, nth)) = operands.next_if(|(operand, _)| usize::from(operand.step) == index) {
                let size = u64::from(operand.size).min(self.shortest_line);
                self.accesses.push(access(Lane::of_miss(Some(operand.kind)), size, nth, Default::default()));
            }
        }
        let id = |index| u32::try_from(index).expect("memory runs out long before");
        id(start)..id(self.accesses.len())
    }

    /// Whether an access goes to the second level even if it hits the first.
    #[inline(always)]
    pub fn is_written_through(&self, access: &Access) -> bool {
        self.writes_through && access.lane == Lane::StoreMisses
    }

    /// Makes a fetch from its lines in the first level, at `time` and the step after. `row` is that of its context.
    #[inline(always)]
    pub fn fetch(&mut self, access: u32, address: u64, [first, second]: [LineId; 2], (time, row): (u64, Row)) {
        let mut missed = self.icache.misses(first, address, time);
        if second != first {
            missed |= self.icache.misses(second, address + self.icache.geometry.line, time + 1);
        }
        if missed {
            self.pass_on(Onward { address, access, row, missed });
        }
    }

    /// The same for a load or store.
    pub fn access(&mut self, access: u32, address: u64, time: u64, row: Row) {
        let last = address + u64::from(self.accesses[access as usize].last);
        let mut missed = self.dcache.misses(address, time);
        if address ^ last >= self.dcache.geometry.line {
            missed |= self.dcache.misses(last, time + 1);
        }
        if missed || self.is_written_through(&self.accesses[access as usize]) {
            self.pass_on(Onward { address, access, row, missed });
        }
    }

    /// The same for one that is not written through and lies in one line, which is not in its hashed slot. It changes
    /// nothing, and gives `false`, if that would take new room.
    ///
    /// # Safety
    /// The data cache must have so many `ways`.
    #[inline(always)]
    pub unsafe fn access_unhashed(&mut self, access: u32, address: u64, (time, row): (u64, Row), ways: usize) -> bool {
        if self.onward.len() == self.onward.capacity() {
            return false;
        }
        // SAFETY: passed on to the caller, and there is room.
        unsafe {
            if self.dcache.misses_unhashed(address, time, ways) {
                std::hint::assert_unchecked(self.onward.len() != self.onward.capacity());
                self.pass_on(Onward { address, access, row, missed: true });
            }
        }
        true
    }

    #[inline(always)]
    fn pass_on(&mut self, onward: Onward) {
        let address = onward.address;
        self.onward.push(onward);
        self.l2.iter().for_each(|l2| l2.cache.expect(address));
    }

    /// Takes the waiting accesses through the second level, and counts their misses.
    #[inline(never)]
    pub fn catch_up(&mut self, books: &mut Books<WORDS>) {
        for Onward { address, access, row, missed } in self.onward.drain(..) {
            let access = &mut self.accesses[access as usize];
            let last = address + u64::from(access.last);
            let found = match &mut self.l2 {
                None => Found::Line,
                Some(l2) if self.writes_through || l2.prefetcher.is_some() || address ^ last >= l2.cache.line() => {
                    l2.find(address, last, self.writes_through && access.lane == Lane::StoreMisses)
                }
                Some(l2) => Found::from(l2.cache.read(address)).min(Found::AnotherLine),
            };
            if !missed {
                continue;
            }
            let missed_both = u64::from(found != Found::Line);
            access.misses[0] += 1;
            access.misses[1] += missed_both;
            books.charge_pair(row, access.lane as usize, [1, missed_both]);
            if found == Found::ChangedLine {
                books.charge_row(row, access.instruction, access.lane.of_writeback() as usize);
            }
        }
    }
}

struct SecondLevel {
    cache: Cache,
    prefetcher: Option<Prefetcher>,
}

/// What the second level has where an access needs a line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Found {
    Line,
    AnotherLine,
    /// Another, which has to be written back.
    ChangedLine,
}

impl From<Touch> for Found {
    #[inline(always)]
    fn from(touch: Touch) -> Self {
        match touch {
            Touch::Hit => Self::Line,
            Touch::Miss { written_back: None } => Self::AnotherLine,
            Touch::Miss { written_back: Some(_) } => Self::ChangedLine,
        }
    }
}

impl SecondLevel {
    #[inline(never)]
    fn find(&mut self, first: u64, last: u64, write: bool) -> Found {
        let line = self.cache.line();
        if let Some(address) = self.prefetcher.as_mut().and_then(|prefetcher| prefetcher.observe(first, line)) {
            self.cache.touch(address, false);
        }
        let found = Found::from(self.cache.touch(first, write));
        if first ^ last < line { found } else { found.max(self.cache.touch(last, write).into()) }
    }
}
