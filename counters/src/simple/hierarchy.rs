//! Two first-level caches over an optional second level, under Callgrind's rules: every access allocates, and one that
//! spans two lines misses at most once in each level.

use crate::cache::{Cache, Geometry, Touch};
use crate::front::{Front, Time};
use crate::settings::{SettingError, Settings};

pub(super) struct Hierarchy {
    pub icache: Front,
    pub dcache: Front,
    l2: Option<Cache>,
    shortest_line: u64,
}

impl Hierarchy {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let (icache, dcache) = (Geometry::required(settings, "icache")?, Geometry::required(settings, "dcache")?);
        let l2 = Geometry::from_settings(settings, "l2")?;
        Ok(Self {
            icache: Front::new(icache),
            dcache: Front::new(dcache),
            l2: l2.map(Cache::new),
            shortest_line: l2.iter().fold(icache.line.min(dcache.line), |shortest, l2| shortest.min(l2.line)),
        })
    }

    pub fn has_l2(&self) -> bool {
        self.l2.is_some()
    }

    /// How far into a line an access can start and still fit. A huge one, such as `fxsave`, counts as one line.
    pub fn limit(&self, size: u16) -> u8 {
        (self.dcache.line() - u64::from(size).min(self.shortest_line)) as u8
    }

    /// Fetches the bytes from `first` to `last`, and says how many levels missed.
    #[inline]
    pub fn fetch(&mut self, first: u64, last: u64, time: Time) -> usize {
        let limit = self.icache.line() - 1 - (last - first);
        match self.icache.read_quickly(first, limit, time) {
            true => 0,
            false => levels_missed(&mut self.icache, &mut self.l2, first, last, time),
        }
    }

    /// Loads or stores, and says how many levels missed.
    #[inline(always)]
    pub fn access(&mut self, address: u64, limit: u8, time: Time) -> usize {
        let last = address.wrapping_add(self.dcache.line() - 1 - u64::from(limit));
        levels_missed(&mut self.dcache, &mut self.l2, address, last, time)
    }
}

/// Takes two steps of `time`.
#[inline(always)]
fn levels_missed(l1: &mut Front, l2: &mut Option<Cache>, first: u64, last: u64, time: Time) -> usize {
    let mut missed = l1.touch(first, false, time) != Touch::Hit;
    if first ^ last >= l1.line() {
        missed |= l1.touch(last, false, time.at(1)) != Touch::Hit;
    }
    let Some(l2) = l2.as_mut().filter(|_| missed) else { return missed.into() };
    let mut missed = l2.touch(first, false) != Touch::Hit;
    if first ^ last >= l2.line() {
        missed |= l2.touch(last, false) != Touch::Hit;
    }
    1 + usize::from(missed)
}
