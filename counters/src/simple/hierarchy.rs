//! Two first-level caches over an optional second level, under Callgrind's rules: every access allocates, and one that
//! spans two lines misses at most once in each level.

use crate::cache::{Cache, FrontCache, Geometry, miss_either};
use crate::settings::{SettingError, Settings};
use crate::trace::Path;

pub(super) struct Hierarchy {
    icache: FrontCache,
    dcache: FrontCache,
    l2: Option<Cache>,
    shortest_line: u64,
}

impl Hierarchy {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let (icache, dcache) = (Geometry::required(settings, "icache")?, Geometry::required(settings, "dcache")?);
        let l2 = Geometry::from_settings(settings, "l2")?;
        Ok(Self {
            icache: FrontCache::new(icache),
            dcache: FrontCache::new(dcache),
            l2: l2.map(Cache::new),
            shortest_line: l2.iter().fold(icache.line.min(dcache.line), |shortest, l2| shortest.min(l2.line)),
        })
    }

    pub fn has_l2(&self) -> bool {
        self.l2.is_some()
    }

    /// The distance from the first byte of an access to its last. A huge one, such as `fxsave`, counts as one line.
    pub fn extent(&self, size: u16) -> u8 {
        (u64::from(size).min(self.shortest_line) - 1) as u8
    }

    /// The first line of a path's code, and how many more follow.
    pub fn lines_fetched(&self, path: &Path) -> (u64, u16) {
        let first = self.icache.line_of(path.block.steps[0].address);
        let last = path.steps().last().map_or(first, |step| self.icache.line_of(step.end() - 1));
        (first, (last - first) as u16)
    }

    #[inline(always)]
    pub fn fetch_changes_nothing(&self, first_line: u64, more_lines: u16) -> bool {
        self.icache.all_newest(first_line, first_line + u64::from(more_lines))
    }

    #[inline(always)]
    pub fn access_changes_nothing(&self, address: u64, extent: u8) -> bool {
        self.dcache.holds_newest(address, address.wrapping_add(extent.into()))
    }

    /// Fetches the bytes from `first` to `last`, and says how many levels missed.
    #[inline]
    pub fn fetch(&mut self, first: u64, last: u64) -> usize {
        if self.icache.holds_newest(first, last) {
            0
        } else {
            levels_missed(&mut self.icache, &mut self.l2, first, last)
        }
    }

    /// Loads or stores, and says how many levels missed.
    #[inline]
    pub fn access(&mut self, address: u64, extent: u8) -> usize {
        levels_missed(&mut self.dcache, &mut self.l2, address, address.wrapping_add(extent.into()))
    }
}

#[inline(always)]
fn levels_missed(l1: &mut FrontCache, l2: &mut Option<Cache>, first: u64, last: u64) -> usize {
    if !miss_either(l1.line_of(first), l1.line_of(last), |line| l1.touch(line, false)) {
        return 0;
    }
    1 + l2.as_mut().is_some_and(|l2| miss_either(l2.line_of(first), l2.line_of(last), |line| l2.touch(line, false)))
        as usize
}
