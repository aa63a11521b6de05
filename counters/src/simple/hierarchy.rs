//! Two first-level caches over an optional second level, under Callgrind's rules: every access allocates, and one that
//! spans two lines misses at most once in each level.

use super::prefetcher::Prefetcher;
use super::{PREFETCH, WRITEBACKS};
use crate::cache::{Cache, Geometry, Touch};
use crate::front::{Front, Time};
use crate::settings::{SettingError, Settings};

/// What an access gives that missed both levels and made a changed line leave. Others give the levels that missed.
pub(super) const WROTE_BACK: usize = 3;

pub(super) struct Hierarchy {
    pub icache: Front,
    pub dcache: Front,
    l2: Option<SecondLevel>,
    shortest_line: u64,
}

struct SecondLevel {
    cache: Cache,
    prefetcher: Option<Prefetcher>,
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
            icache: Front::new(icache),
            dcache: Front::new(dcache),
            l2: l2.map(|l2| SecondLevel { cache: Cache::new(l2), prefetcher }),
            shortest_line: l2.iter().fold(icache.line.min(dcache.line), |shortest, l2| shortest.min(l2.line)),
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

    /// How far into a line an access can start and still fit. A huge one, such as `fxsave`, counts as one line.
    pub fn limit(&self, size: u16) -> u8 {
        (self.dcache.line() - u64::from(size).min(self.shortest_line)) as u8
    }

    /// Fetches the bytes from `first` to `last`, and says how many levels missed.
    #[inline]
    pub fn fetch(&mut self, first: u64, last: u64, time: Time) -> usize {
        let fits = first ^ last < self.icache.line();
        match fits && self.icache.read_quickly(first, self.icache.line() - 1, time) {
            true => 0,
            false => levels_missed(&mut self.icache, &mut self.l2, (first, last), false, time),
        }
    }

    /// Loads or stores, and says how many levels missed. A store that is `written_through` changes the second level's
    /// line even if it hits the first.
    #[inline(always)]
    pub fn access(&mut self, address: u64, limit: u8, written_through: bool, time: Time) -> usize {
        let last = address.wrapping_add(self.dcache.line() - 1 - u64::from(limit));
        levels_missed(&mut self.dcache, &mut self.l2, (address, last), written_through, time)
    }
}

/// Takes two steps of `time`.
#[inline(always)]
fn levels_missed(
    l1: &mut Front,
    l2: &mut Option<SecondLevel>,
    (first, last): (u64, u64),
    write: bool,
    time: Time,
) -> usize {
    let mut missed = l1.touch(first, false, time) != Touch::Hit;
    if first ^ last >= l1.line() {
        missed |= l1.touch(last, false, time.at(1)) != Touch::Hit;
    }
    let Some(SecondLevel { cache, prefetcher }) = l2.as_mut().filter(|_| missed || write) else { return missed.into() };
    if let Some(address) = prefetcher.as_mut().and_then(|prefetcher| prefetcher.observe(first, cache.line())) {
        cache.touch(address, false);
    }
    let depth = |touch| match touch {
        Touch::Hit => 1,
        Touch::Miss { written_back: None } => 2,
        Touch::Miss { written_back: Some(_) } => WROTE_BACK,
    };
    let mut levels = depth(cache.touch(first, write));
    if first ^ last >= cache.line() {
        levels = levels.max(depth(cache.touch(last, write)));
    }
    if missed { levels } else { 0 }
}
