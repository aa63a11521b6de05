//! The registers in which a core describes itself: PRId and Config. They follow the settings.

use pwb_counters::cache::Geometry;
use pwb_counters::settings::Settings;
use pwb_emu::PAGE_SIZE;

/// The design that a core is built from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Mips34K,
    Mips24K,
    InterAptiv,
    Mips74K,
}

impl Family {
    pub fn is_multithreaded(self) -> bool {
        matches!(self, Self::Mips34K | Self::InterAptiv)
    }

    /// A core with four counters has them once.
    pub fn has_counters_per_tc(self, counters: usize) -> bool {
        self.is_multithreaded() && counters == 2
    }

    /// That of the chip whose figures the core has.
    fn processor_id(self) -> u32 {
        match self {
            Self::Mips34K => 0x0001_9556,
            Self::Mips24K => 0x0001_9374,
            Self::InterAptiv => 0x0001_a120,
            Self::Mips74K => 0x0001_974c,
        }
    }
}

/// Another Config register follows.
const MORE: u32 = 1 << 31;

/// Each cache with the select of the Config register that describes it.
const CACHES: [(&str, usize); 3] = [("icache", 1), ("dcache", 1), ("l2", 2)];

pub struct Identity {
    pub processor_id: u32,
    /// By select.
    pub config: [Option<u32>; 8],
    pub synci_step: u32,
    /// Those of [`CACHES`] whose shape the fields cannot hold.
    omitted: Vec<(&'static str, usize)>,
}

impl Identity {
    pub fn new(family: Family, settings: &Settings, big_endian: bool, counters: usize) -> Self {
        let caches = CACHES.map(|(name, _)| Geometry::from_settings(settings, name).ok().flatten());
        let fields = [(0, 3), (1, 3), (2, 4)].map(|(at, width)| caches[at].map_or(Some(0), |c| describe(c, width)));
        let [icache, dcache, l2] = fields.map(Option::unwrap_or_default);
        let bit = |position: u32, is_set: bool| u32::from(is_set) << position;

        // Release 2, a TLB, and a write-back kseg0.
        let config0 = MORE | bit(15, big_endian) | 1 << 10 | 1 << 7 | 3;
        // Counters, watch registers, MIPS16e and EJTAG.
        let features = 0b1_1110 | bit(0, settings.choice("fpu") != "none");
        let config1 = MORE | (settings.number("jtlb.entries") as u32 - 1) << 25 | icache << 16 | dcache << 7 | features;
        // UserLocal and vectored interrupts; then both revisions of DSP, and MT.
        let config3 = 1 << 13
            | 1 << 5
            | bit(10, family != Family::Mips24K)
            | bit(11, family == Family::Mips74K)
            | bit(2, family.is_multithreaded());
        let has_large_ways = |cache: Option<Geometry>| cache.is_some_and(|c| c.sets as u64 * c.line > PAGE_SIZE);
        // `wait` ends with interrupts off; counters are per TC; large ways have no aliases; no return stack.
        let config7 = 1 << 31
            | bit(19, family.has_counters_per_tc(counters))
            | bit(16, has_large_ways(caches[1]))
            | bit(10, has_large_ways(caches[0]))
            | bit(2, settings.number("branch.return_stack") == 0);
        Self {
            processor_id: family.processor_id(),
            config: [Some(config0), Some(config1), Some(MORE | l2), Some(config3), None, None, None, Some(config7)],
            synci_step: settings.number("icache.line").min(settings.number("dcache.line")) as u32,
            omitted: CACHES.into_iter().zip(fields).filter(|(_, field)| field.is_none()).map(|pair| pair.0).collect(),
        }
    }

    /// What to tell the user of a program that reads this Config register.
    pub fn omission(&self, select: usize) -> Option<String> {
        let names: Vec<_> = self.omitted.iter().filter(|cache| cache.1 == select).map(|cache| cache.0).collect();
        (!names.is_empty()).then(|| {
            format!("Config{select} cannot describe this {}, and tells the program there is none", names.join(" or "))
        })
    }
}

/// The three fields for a cache's sets, line and ways, each `width` bits wide.
fn describe(cache: Geometry, width: u32) -> Option<u32> {
    let sets = match (cache.sets.ilog2(), width) {
        (5, 3) => 7,
        (power @ 6..=12, _) | (power @ 13, 4) => power - 6,
        _ => return None,
    };
    let (line, ways) = (cache.line.ilog2() - 1, cache.ways as u32 - 1);
    (line < (1 << width) - 1 && ways < 1 << width).then_some((sets << width | line) << width | ways)
}
