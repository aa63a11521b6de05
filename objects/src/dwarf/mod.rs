//! Source lines and inlined calls from DWARF.
//!
//! A run touches few of a library's compilation units, and all its addresses are known at once. So only the units
//! that hold an address are parsed, each in one pass. An error in a unit loses the rest of that unit and no more.

mod lines;
mod names;
mod prototype;
mod scopes;
mod sections;
mod shapes;
mod statements;
mod units;

use gimli::{DwarfSections, EndianSlice, RunTimeEndian};
use pwb_counters::profile::Line;
use pwb_counters::{InlineId, Isa};

pub use self::names::{Definition, Names, Storage};
use self::sections::Section;
pub use self::shapes::{Known, read as read_type};
pub use self::units::EntryId;
use self::units::Units;
use crate::image::{Image, code_address};
use crate::spans::Spans;
use crate::tables::Tables;

type Reader<'a> = EndianSlice<'a, RunTimeEndian>;

pub fn byte_order(isa: Isa) -> RunTimeEndian {
    if isa.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little }
}

/// The decompressed DWARF of one object.
pub struct DebugInfo {
    isa: Isa,
    code: Spans<u64>,
    sections: DwarfSections<Section>,
    supplement: Option<DwarfSections<Section>>,
}

/// Where the code at one address came from.
#[derive(Clone, Copy, Default)]
pub struct Source {
    pub line: Option<Line>,
    pub inline: Option<InlineId>,
    /// Where the function that holds it, and any inlined ones, is declared.
    pub declaration: Option<Line>,
}

/// The sources of some addresses, in ascending order.
pub struct Sources(Vec<(u64, Source)>);

impl Sources {
    pub fn at(&self, address: u64) -> Source {
        self.0.binary_search_by_key(&address, |&(at, _)| at).map(|index| self.0[index].1).unwrap_or_default()
    }
}

impl DebugInfo {
    pub fn is_in(image: &Image) -> bool {
        sections::has_info(image)
    }

    pub fn load(image: &Image, supplement: Option<&Image>) -> Self {
        let (sections, supplement) = (sections::load(image), supplement.map(sections::load));
        Self { isa: image.isa, code: image.code(), sections, supplement }
    }

    /// Finds the source of each address, adding the files and inlined calls to `tables`.
    pub fn look_up(&self, mut addresses: Vec<u64>, tables: &mut Tables) -> Sources {
        addresses.sort_unstable();
        addresses.dedup();
        let dwarf = self.dwarf();
        let units = Units::new(&dwarf);
        let mut found = Vec::with_capacity(addresses.len());
        for (unit, addresses) in units.group(self, addresses) {
            let mut batch =
                Batch { info: self, sources: addresses.iter().map(|&at| (at, Source::default())).collect() };
            // What was found before an error stands.
            let _ = lines::fill(unit, &mut batch, tables);
            let _ = scopes::fill(&units, unit, &mut batch, tables);
            found.append(&mut batch.sources);
        }
        found.sort_unstable_by_key(|&(address, _)| address);
        Sources(found)
    }

    fn dwarf(&self) -> gimli::Dwarf<Reader<'_>> {
        self.sections.borrow_with_sup(self.supplement.as_ref(), |it| EndianSlice::new(it.bytes(), byte_order(self.isa)))
    }

    /// The addresses of a range, unless it is of code that the linker dropped. Those ranges stay, moved to near 0.
    fn kept(&self, range: gimli::Range) -> Option<std::ops::Range<u64>> {
        let range = code_address(self.isa, range.begin)..code_address(self.isa, range.end);
        self.code.contains(range.start).then_some(range)
    }
}

/// The addresses that are wanted from one unit, in ascending order.
struct Batch<'i> {
    info: &'i DebugInfo,
    sources: Vec<(u64, Source)>,
}

impl Batch<'_> {
    fn within(&mut self, range: gimli::Range) -> &mut [(u64, Source)] {
        let index = |at| self.sources.partition_point(|&(address, _)| address < code_address(self.info.isa, at));
        let range = index(range.begin)..index(range.end);
        self.sources.get_mut(range).unwrap_or_default()
    }
}
