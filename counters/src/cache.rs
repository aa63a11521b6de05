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

/// The tags of a cache that may be large, and is asked only after a miss in a [`Front`](crate::front::Front).
pub struct Cache {
    line_shift: u32,
    set_mask: u64,
    ways: usize,
    /// Each set's tags, the most recently used first. A tag is a line's number plus one, above a bit that says whether
    /// it has been written. An empty way is zero, so a cache costs no memory until it is used.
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

    /// The size of a line.
    #[inline(always)]
    pub fn line(&self) -> u64 {
        1 << self.line_shift
    }

    /// Forgets every line.
    pub fn empty(&mut self) {
        self.tags = vec![0; self.tags.len()];
    }

    /// Uses the line that holds `address`.
    #[inline(always)]
    pub fn touch(&mut self, address: u64, write: bool) -> Touch {
        let line = address >> self.line_shift;
        let set = &mut self.tags[(line & self.set_mask) as usize * self.ways..][..self.ways];
        let wanted = (line + 1) << 1 | u64::from(write);
        let mut moving = wanted;
        for way in 0..set.len() {
            moving = std::mem::replace(&mut set[way], moving);
            if moving ^ wanted <= 1 {
                set[0] = moving | wanted;
                return Touch::Hit;
            }
        }
        Touch::Miss { written_back: (moving & 1 != 0).then(|| ((moving >> 1) - 1) << self.line_shift) }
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
