//! A set-associative cache that replaces the least recently used line.

use crate::settings::{Domain, Setting, SettingError, Settings};

/// The settings of `icache`, `dcache` and `l2`, given the default size, ways and line of each.
pub fn settings(defaults: [[&str; 3]; 3]) -> impl Iterator<Item = Setting> {
    const SIZE: Domain = Domain::Size(0, 1 << 30);
    const FIRST_SIZE: Domain = Domain::Size(0, 16 << 20);
    const WAYS: Domain = Domain::Number(1, 1024);
    const LINE: Domain = Domain::Size(16, 256);
    let rows = [
        ("icache.size", FIRST_SIZE, "Size of the first-level instruction cache"),
        ("icache.ways", WAYS, "Its associativity"),
        ("icache.line", LINE, "Its line size"),
        ("dcache.size", FIRST_SIZE, "Size of the first-level data cache"),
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

    /// The first address of the line that holds `address`.
    #[inline(always)]
    pub fn base_of(&self, address: u64) -> u64 {
        address & !(self.line - 1)
    }

    /// The index of its set.
    #[inline(always)]
    pub fn set_of(&self, address: u64) -> usize {
        (address >> self.line.trailing_zeros()) as usize & (self.sets - 1)
    }

    /// The index of the first way of its set, if the sets follow one another.
    #[inline(always)]
    pub fn first_way(&self, address: u64) -> usize {
        self.set_of(address) * self.ways
    }

    /// As [`Self::from_settings`], for a cache that must exist.
    pub fn required(settings: &Settings, name: &str) -> Result<Self, SettingError> {
        Self::from_settings(settings, name)?
            .ok_or_else(|| SettingError::Impossible(format!("impossible {name} geometry: the size is 0")))
    }
}

/// What using a line found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// It was there.
    Hit,
    /// It has been brought in.
    Miss {
        /// The address of the line that made way, if that had been written.
        written_back: Option<u64>,
    },
}

/// The tags of a cache that may be large, and is asked only after a miss in a first-level one.
pub struct Cache {
    line_shift: u32,
    set_mask: u64,
    ways: usize,
    /// Each set's tags, the most recently used first. A tag is a line's number plus one, above a bit that says whether
    /// it has been written. An empty way is zero, so a cache costs no memory until it is used.
    tags: Vec<u64>,
    /// Where in `tags` the sets start, so that each lies in as few of the host's lines as it can.
    start: usize,
}

const HOST_LINE_TAGS: usize = 8;

impl Cache {
    /// An empty cache.
    pub fn new(geometry: Geometry) -> Self {
        let (sets, ways) = (geometry.sets, geometry.ways);
        let tags = vec![0_u64; sets * ways + HOST_LINE_TAGS];
        let start = (tags.as_ptr().addr() / size_of::<u64>()).wrapping_neg() % HOST_LINE_TAGS;
        Self { line_shift: geometry.line.trailing_zeros(), set_mask: sets as u64 - 1, ways, tags, start }
    }

    /// The size of a line.
    #[inline(always)]
    pub fn line(&self) -> u64 {
        1 << self.line_shift
    }

    /// Forgets every line.
    pub fn empty(&mut self) {
        *self = Self::new(Geometry { sets: self.set_mask as usize + 1, ways: self.ways, line: self.line() });
    }

    #[inline(always)]
    fn first_way(&self, address: u64) -> usize {
        self.start + (address >> self.line_shift & self.set_mask) as usize * self.ways
    }

    /// Has the host fetch the tags that a use of `address` will need.
    #[inline(always)]
    pub fn expect(&self, address: u64) {
        let set = self.tags.as_ptr().wrapping_add(self.first_way(address));
        [set, set.wrapping_add(self.ways - 1)].into_iter().for_each(crate::reader::prefetch);
    }

    /// Uses the line that holds `address`.
    #[inline(always)]
    pub fn touch(&mut self, address: u64, write: bool) -> Touch {
        self.touch_if(address, write, |tag, wanted| tag ^ wanted <= 1)
    }

    /// The same, quicker, for a cache that is never written.
    #[inline(always)]
    pub fn read(&mut self, address: u64) -> Touch {
        self.touch_if(address, false, |tag, wanted| tag == wanted)
    }

    #[inline(always)]
    fn touch_if(&mut self, address: u64, write: bool, matches: impl Fn(u64, u64) -> bool) -> Touch {
        let (first, line_shift) = (self.first_way(address), self.line_shift);
        let wanted = ((address >> line_shift) + 1) << 1 | u64::from(write);
        with_known_length(
            self.ways,
            #[inline(always)]
            |ways| {
                // SAFETY: there are tags for every set.
                let set = unsafe { self.tags.get_unchecked_mut(first..first + ways) };
                let mut moving = wanted;
                for way in 0..ways {
                    moving = std::mem::replace(&mut set[way], moving);
                    if matches(moving, wanted) {
                        set[0] = moving | wanted;
                        return Touch::Hit;
                    }
                }
                Touch::Miss { written_back: (moving & 1 != 0).then(|| ((moving >> 1) - 1) << line_shift) }
            },
        )
    }
}

/// Has `work` compiled apart for the usual numbers of ways, so that its loops are unrolled.
#[inline(always)]
pub(crate) fn with_known_length<T>(ways: usize, work: impl FnOnce(usize) -> T) -> T {
    match ways {
        4 => work(4),
        8 => work(8),
        16 => work(16),
        _ => work(ways),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_line_is_replaced() {
        let mut cache = Cache::new(Geometry { sets: 2, ways: 2, line: 16 });
        let misses = [0, 2, 1, 0, 4, 0, 2, 1].map(|line| cache.touch(16 * line, false) != Touch::Hit);
        assert_eq!(misses, [true, true, true, false, true, false, true, false]);
    }

    #[test]
    fn a_written_line_is_written_back_once() {
        let mut cache = Cache::new(Geometry { sets: 1, ways: 2, line: 16 });
        let (clean, dirty) = (Touch::Miss { written_back: None }, Touch::Miss { written_back: Some(16 * 7) });
        let uses = [(7, false), (7, true), (8, false), (7, false), (9, false), (8, false), (7, false), (9, false)];
        let expected = [clean, Touch::Hit, clean, Touch::Hit, clean, dirty, clean, clean];
        assert_eq!(uses.map(|(line, write)| cache.touch(16 * line, write)), expected);
    }
}
