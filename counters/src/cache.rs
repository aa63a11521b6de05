//! A set-associative cache that replaces the least recently used line.

use crate::settings::{Domain, Setting, SettingError, Settings};

/// The settings of `icache`, `dcache` and `l2`, given the default size, ways and line of each.
pub fn settings(defaults: [[&str; 3]; 3]) -> impl Iterator<Item = Setting> {
    const SIZE: Domain = Domain::Size(0, 1 << 30);
    const WAYS: Domain = Domain::Number(1, 1024);
    const LINE: Domain = Domain::Size(16, 256);
    let rows = [
        ("icache.size", SIZE, "Size of the first-level instruction cache"),
        ("icache.ways", WAYS, "Its associativity"),
        ("icache.line", LINE, "Its line size"),
        ("dcache.size", SIZE, "Size of the first-level data cache"),
        ("dcache.ways", WAYS, "Its associativity"),
        ("dcache.line", LINE, "Its line size"),
        ("l2.size", SIZE, "Size of the second-level cache, or 0 for none"),
        ("l2.ways", WAYS, "Its associativity"),
        ("l2.line", LINE, "Its line size"),
    ];
    let defaults = defaults.into_iter().flatten();
    rows.into_iter().zip(defaults).map(|((key, domain, meaning), default)| Setting::new(key, default, domain, meaning))
}

/// The shape of a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// How many sets; a power of two.
    pub sets: usize,
    /// How many lines in each set.
    pub ways: usize,
    /// The size of a line in bytes; a power of two.
    pub line: u64,
}

impl Geometry {
    /// Reads `NAME.size`, `NAME.ways` and `NAME.line`. A size of zero means that there is no such cache.
    pub fn from_settings(settings: &Settings, name: &str) -> Result<Option<Self>, SettingError> {
        let [size, ways, line] = ["size", "ways", "line"].map(|part| settings.number(&format!("{name}.{part}")));
        let impossible = |why: String| Err(SettingError::Impossible(format!("impossible {name} geometry: {why}")));
        if size == 0 {
            return Ok(None);
        }
        if !line.is_power_of_two() {
            return impossible(format!("the line size, {line}, is not a power of two"));
        }
        let sets = size / (ways * line);
        if size % (ways * line) != 0 || !sets.is_power_of_two() {
            return impossible(format!(
                "{size} bytes in {ways} ways of {line}-byte lines do not make a power-of-two number of sets"
            ));
        }
        Ok(Some(Self { sets: sets as usize, ways: ways as usize, line }))
    }

    /// As [`Self::from_settings`], for a cache that must exist.
    pub fn required(settings: &Settings, name: &str) -> Result<Self, SettingError> {
        Self::from_settings(settings, name)?
            .ok_or_else(|| SettingError::Impossible(format!("impossible {name} geometry: the size is 0")))
    }
}

/// Tags are line numbers plus one, so that an empty cache is all zeros and costs no memory until it is used.
const EMPTY: u64 = 0;

/// The tags of a cache. It holds no data.
pub struct Cache {
    line_shift: u32,
    set_mask: u64,
    ways: usize,
    /// Each set's tags, the most recently used first.
    tags: Vec<u64>,
}

impl Cache {
    /// An empty cache.
    pub fn new(geometry: Geometry) -> Self {
        Self {
            line_shift: geometry.line.trailing_zeros(),
            set_mask: geometry.sets as u64 - 1,
            ways: geometry.ways,
            tags: vec![EMPTY; geometry.sets * geometry.ways],
        }
    }

    /// The number of the line that holds `address`.
    #[inline]
    pub fn line_of(&self, address: u64) -> u64 {
        address >> self.line_shift
    }

    /// Uses a line, and says whether it was missing.
    #[inline]
    pub fn miss_line(&mut self, line: u64) -> bool {
        let first = (line & self.set_mask) as usize * self.ways;
        let wanted = line + 1;
        let mut moving = wanted;
        for tag in &mut self.tags[first..first + self.ways] {
            moving = std::mem::replace(tag, moving);
            if moving == wanted {
                return false;
            }
        }
        true
    }
}

/// A first-level cache, which also answers the common case quickly: the access changes nothing at all.
pub struct FrontCache {
    cache: Cache,
    /// By the low bits of a line number: that line if it is the most recently used of its set.
    newest: Vec<u64>,
}

impl FrontCache {
    /// An empty cache.
    pub fn new(geometry: Geometry) -> Self {
        // With at least two entries, neighbouring lines never share one, which `holds_newest` relies on.
        Self { cache: Cache::new(geometry), newest: vec![u64::MAX; geometry.sets.max(2)] }
    }

    /// The number of the line that holds `address`.
    #[inline]
    pub fn line_of(&self, address: u64) -> u64 {
        self.cache.line_of(address)
    }

    /// Whether `line` is the most recently used of its set.
    #[inline]
    pub fn is_newest(&self, line: u64) -> bool {
        self.newest_beside(line) == line
    }

    /// Whether the bytes from `first` to `last` lie in one line, the most recently used of its set.
    #[inline]
    pub fn holds_newest(&self, first: u64, last: u64) -> bool {
        self.newest_beside(self.line_of(first)) == self.line_of(last)
    }

    #[inline]
    fn newest_beside(&self, line: u64) -> u64 {
        // SAFETY: the length is a power of two and not zero, so the masked index is below it.
        unsafe { *self.newest.get_unchecked(line as usize & (self.newest.len() - 1)) }
    }

    /// Uses a line, and says whether it was missing.
    #[inline]
    pub fn miss_line(&mut self, line: u64) -> bool {
        if self.cache.set_mask == 0 {
            self.newest.fill(u64::MAX);
        }
        let index = line as usize & (self.newest.len() - 1);
        self.newest[index] = line;
        self.cache.miss_line(line)
    }
}

/// Uses the one or two lines from `first` to `last`, and says whether either was missing.
#[inline]
pub fn miss_either(first: u64, last: u64, mut miss_line: impl FnMut(u64) -> bool) -> bool {
    miss_line(first) | (first != last && miss_line(last))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_least_recently_used_line_is_replaced() {
        let mut cache = Cache::new(Geometry { sets: 2, ways: 2, line: 16 });
        let misses = [0, 2, 1, 0, 4, 0, 2, 1].map(|line| cache.miss_line(line));
        assert_eq!(misses, [true, true, true, false, true, false, true, false]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn skipping_the_newest_lines_changes_no_result(
            sets in 0..3u32, ways in 1..4usize, accesses in prop::collection::vec((0..200u64, 0..16u64), 1..200),
        ) {
            let geometry = Geometry { sets: 1 << sets, ways, line: 16 };
            let (mut plain, mut front) = (Cache::new(geometry), FrontCache::new(geometry));
            for (first, extent) in accesses {
                let (low, high) = (first / 16, (first + extent) / 16);
                let expected = miss_either(low, high, |line| plain.miss_line(line));
                let missed = !front.holds_newest(first, first + extent)
                    && miss_either(low, high, |line| front.miss_line(line));
                prop_assert_eq!(missed, expected);
            }
        }
    }
}
