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

/// A line's number plus one, above a bit that says whether it has been written. An empty way is zero, so a cache costs
/// no memory until it is used.
#[inline(always)]
fn tag(line: u64, is_dirty: bool) -> u64 {
    (line + 1) << 1 | u64::from(is_dirty)
}

/// What using a line found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// It was there.
    Hit,
    /// It has been brought in.
    Miss {
        /// The line that made way, if that had been written.
        written_back: Option<u64>,
    },
}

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
            tags: vec![0; geometry.sets * geometry.ways],
        }
    }

    /// The number of the line that holds `address`.
    #[inline(always)]
    pub fn line_of(&self, address: u64) -> u64 {
        address >> self.line_shift
    }

    /// Uses a line.
    #[inline(always)]
    pub fn touch(&mut self, line: u64, write: bool) -> Touch {
        self.make_newest(line, write).0
    }

    /// Also gives the line's tag afterwards.
    #[inline(always)]
    fn make_newest(&mut self, line: u64, write: bool) -> (Touch, u64) {
        let set = &mut self.tags[(line & self.set_mask) as usize * self.ways..][..self.ways];
        let wanted = tag(line, write);
        let mut moving = wanted;
        for way in 0..set.len() {
            moving = std::mem::replace(&mut set[way], moving);
            if moving ^ wanted <= 1 {
                set[0] = moving | wanted;
                return (Touch::Hit, moving | wanted);
            }
        }
        (Touch::Miss { written_back: (moving & 1 != 0).then(|| (moving >> 1) - 1) }, wanted)
    }
}

/// A first-level cache, which also answers the common case quickly: the access changes nothing at all.
pub struct FrontCache {
    cache: Cache,
    /// By the low bits of a line's number: that number if the line is the most recently used of its set, and again if
    /// it has also been written.
    newest: Vec<[u64; 2]>,
}

const NO_LINE: u64 = u64::MAX;

impl FrontCache {
    /// An empty cache.
    pub fn new(geometry: Geometry) -> Self {
        // With at least two entries, neighbouring lines never share one, which `holds_newest` relies on.
        Self { cache: Cache::new(geometry), newest: vec![[NO_LINE; 2]; geometry.sets.max(2)] }
    }

    /// The number of the line that holds `address`.
    #[inline(always)]
    pub fn line_of(&self, address: u64) -> u64 {
        self.cache.line_of(address)
    }

    /// The first address of a line.
    pub fn address_of(&self, line: u64) -> u64 {
        line << self.cache.line_shift
    }

    /// Whether [`Self::touch`] would hit and leave everything as it is.
    #[inline(always)]
    pub fn is_unchanged_by(&self, line: u64, write: bool) -> bool {
        self.newest_beside(line)[usize::from(write)] == line
    }

    /// Whether reading the lines from `first` to `last` would leave everything as it is.
    #[inline(always)]
    pub fn all_newest(&self, first: u64, last: u64) -> bool {
        self.is_unchanged_by(first, false) & self.is_unchanged_by(last, false)
            && (last - first < 2 || (first + 1..last).all(|line| self.is_unchanged_by(line, false)))
    }

    /// Whether the bytes from `first` to `last` lie in one line, the most recently used of its set.
    #[inline(always)]
    pub fn holds_newest(&self, first: u64, last: u64) -> bool {
        self.newest_beside(self.line_of(first))[0] == self.line_of(last)
    }

    #[inline(always)]
    fn newest_beside(&self, line: u64) -> &[u64; 2] {
        // SAFETY: the length is a power of two and not zero, so the masked index is below it.
        unsafe { self.newest.get_unchecked(line as usize & (self.newest.len() - 1)) }
    }

    /// Uses a line.
    #[inline(always)]
    pub fn touch(&mut self, line: u64, write: bool) -> Touch {
        if self.cache.set_mask == 0 {
            self.newest.fill([NO_LINE; 2]);
        }
        let (touch, tag) = self.cache.make_newest(line, write);
        let index = line as usize & (self.newest.len() - 1);
        self.newest[index] = [line, if tag & 1 != 0 { line } else { NO_LINE }];
        touch
    }
}

/// Uses the one or two lines from `first` to `last`, and says whether either was missing.
#[inline(always)]
pub fn miss_either(first: u64, last: u64, mut touch: impl FnMut(u64) -> Touch) -> bool {
    (touch(first) != Touch::Hit) | (first != last && touch(last) != Touch::Hit)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_least_recently_used_line_is_replaced() {
        let mut cache = Cache::new(Geometry { sets: 2, ways: 2, line: 16 });
        let misses = [0, 2, 1, 0, 4, 0, 2, 1].map(|line| cache.touch(line, false) != Touch::Hit);
        assert_eq!(misses, [true, true, true, false, true, false, true, false]);
    }

    #[test]
    fn a_written_line_is_written_back_once() {
        let mut cache = FrontCache::new(Geometry { sets: 1, ways: 2, line: 16 });
        let clean = Touch::Miss { written_back: None };
        let uses = [(7, false), (7, true), (8, false), (7, false), (9, false), (8, false), (7, false), (9, false)];
        let expected =
            [clean, Touch::Hit, clean, Touch::Hit, clean, Touch::Miss { written_back: Some(7) }, clean, clean];
        assert_eq!(uses.map(|(line, write)| cache.touch(line, write)), expected);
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
                let expected = miss_either(low, high, |line| plain.touch(line, false));
                let missed = !front.holds_newest(first, first + extent)
                    && miss_either(low, high, |line| front.touch(line, false));
                prop_assert_eq!(missed, expected);
            }
        }
    }
}
