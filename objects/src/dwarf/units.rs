//! Compilation units: which one holds an address, and how they refer to each other. Each is parsed when first needed.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::iter;
use std::path::{Component, PathBuf};

use gimli::{AttributeValue, DebugInfoOffset, Dwarf, UnitHeader, UnitOffset, UnitRef};
use pwb_counters::FileId;
use pwb_counters::profile::Line;
use rustc_hash::FxHashMap;

use super::scopes::Entry;
use super::{DebugInfo, Reader};
use crate::spans::Spans;
use crate::tables::Tables;

/// The units of an object, and those of its supplementary file.
pub struct Units<'d> {
    own: Vec<Slot<'d>>,
    supplementary: Vec<Slot<'d>>,
}

/// Names an entry for longer than its unit is parsed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EntryId {
    is_supplementary: bool,
    offset: Option<DebugInfoOffset>,
}

struct Slot<'d> {
    dwarf: &'d Dwarf<Reader<'d>>,
    header: UnitHeader<Reader<'d>>,
    is_supplementary: bool,
    unit: OnceCell<Option<Box<Unit<'d>>>>,
}

pub struct Unit<'d> {
    dwarf: &'d Dwarf<Reader<'d>>,
    parsed: gimli::Unit<Reader<'d>>,
    is_supplementary: bool,
    files: RefCell<FxHashMap<u64, Option<FileId>>>,
}

impl<'d> Units<'d> {
    pub fn new(dwarf: &'d Dwarf<Reader<'d>>) -> Self {
        let list = |dwarf: &'d Dwarf<Reader<'d>>, is_supplementary| {
            let mut headers = dwarf.units();
            let slot = |header| Slot { dwarf, header, is_supplementary, unit: OnceCell::new() };
            iter::from_fn(|| headers.next().ok()?).map(slot).collect()
        };
        Self { own: list(dwarf, false), supplementary: dwarf.sup().map(|sup| list(sup, true)).unwrap_or_default() }
    }

    /// The object's own units that can be parsed.
    pub fn all(&self) -> impl Iterator<Item = &Unit<'d>> {
        self.own.iter().filter_map(Slot::unit)
    }

    /// Sorts `addresses` out by unit, keeping their order.
    pub fn group(&self, info: &DebugInfo, addresses: Vec<u64>) -> impl Iterator<Item = (&Unit<'d>, Vec<u64>)> {
        let holders = self.holders(info);
        let mut groups = BTreeMap::<usize, Vec<u64>>::new();
        for address in addresses {
            if let Some(index) = holders.get(address) {
                groups.entry(index).or_default().push(address);
            }
        }
        groups.into_iter().filter_map(|(index, addresses)| Some((self.own[index].unit()?, addresses)))
    }

    /// The unit of each address. `.debug_aranges` saves parsing the units, but not every compiler writes it.
    fn holders(&self, info: &DebugInfo) -> Spans<usize> {
        let mut ranges = Vec::new();
        let mut is_indexed = vec![false; self.own.len()];
        let mut sets = self.own.first().map(|slot| slot.dwarf.debug_aranges.headers());
        while let Some(set) = sets.as_mut().and_then(|sets| sets.next().ok()?) {
            let Some(index) = index_of(&self.own, set.debug_info_offset()) else { continue };
            is_indexed[index] = true;
            let mut entries = set.entries();
            ranges.extend(iter::from_fn(|| entries.next().transpose()).flatten().map(|entry| (entry.range(), index)));
        }
        for (index, slot) in self.own.iter().enumerate().filter(|&(index, _)| !is_indexed[index]) {
            let Some(mut list) = slot.unit().and_then(|unit| unit.get().unit_ranges().ok()) else { continue };
            ranges.extend(iter::from_fn(|| list.next().ok()?).map(|range| (range, index)));
        }
        // Several units claim a C++ inline function. The linker kept the first one's copy.
        ranges.sort_by_key(|&(_, index)| std::cmp::Reverse(index));
        ranges.into_iter().filter_map(|(range, index)| Some((info.kept(range)?, index))).collect()
    }

    /// The entry that an attribute of an entry in `from` refers to.
    pub fn follow<'u>(
        &'u self,
        from: &'u Unit<'d>,
        reference: AttributeValue<Reader<'d>>,
    ) -> Option<(&'u Unit<'d>, UnitOffset)> {
        match reference {
            AttributeValue::UnitRef(offset) => Some((from, offset)),
            AttributeValue::DebugInfoRef(offset) => self.find(from.is_supplementary, offset),
            AttributeValue::DebugInfoRefSup(offset) => self.find(true, offset),
            _ => None,
        }
    }

    pub fn entry(&self, id: EntryId) -> Option<(&Unit<'d>, Entry<'d>)> {
        let (unit, offset) = self.find(id.is_supplementary, id.offset?)?;
        Some((unit, unit.get().entry(offset).ok()?))
    }

    fn find(&self, is_supplementary: bool, offset: DebugInfoOffset) -> Option<(&Unit<'d>, UnitOffset)> {
        let slots = if is_supplementary { &self.supplementary } else { &self.own };
        let slot = &slots[index_of(slots, offset)?];
        Some((slot.unit()?, offset.to_unit_offset(&slot.header)?))
    }
}

/// The last unit that starts at or before `offset`.
fn index_of(slots: &[Slot], offset: DebugInfoOffset) -> Option<usize> {
    slots.partition_point(|slot| slot.header.debug_info_offset() <= Some(offset)).checked_sub(1)
}

impl<'d> Slot<'d> {
    fn unit(&self) -> Option<&Unit<'d>> {
        let Self { dwarf, is_supplementary, .. } = *self;
        let parse = || {
            let parsed = dwarf.unit(self.header).ok()?;
            Some(Box::new(Unit { dwarf, parsed, is_supplementary, files: RefCell::default() }))
        };
        self.unit.get_or_init(parse).as_deref()
    }
}

impl<'d> Unit<'d> {
    pub fn get(&self) -> UnitRef<'_, Reader<'d>> {
        UnitRef::new(self.dwarf, &self.parsed)
    }

    pub fn id_of(&self, entry: UnitOffset) -> EntryId {
        EntryId { is_supplementary: self.is_supplementary, offset: entry.to_debug_info_offset(&self.parsed.header) }
    }

    pub fn string(&self, value: AttributeValue<Reader<'d>>) -> Option<String> {
        Some(self.get().attr_string(value).ok()?.to_string_lossy().into_owned())
    }

    /// The compiler that made it.
    pub fn producer(&self) -> Option<String> {
        let root = self.get().entry(self.parsed.header.root_offset()).ok()?;
        self.string(root.attr_value(gimli::DW_AT_producer)?)
    }

    /// A line of the file with this index in the unit's table. Line 0 means that there is none.
    pub fn line(&self, file: u64, number: u64, tables: &mut Tables) -> Option<Line> {
        let number = u32::try_from(number).ok().filter(|&number| number != 0)?;
        let file = *self.files.borrow_mut().entry(file).or_insert_with(|| Some(tables.file(self.path(file)?)));
        Some(Line { file: file?, number })
    }

    /// `..` stays in the path, since what is before it may be a symbolic link.
    pub fn path(&self, index: u64) -> Option<String> {
        let header = self.parsed.line_program.as_ref()?.header();
        let file = header.file(index)?;
        // Directory 0 is the one that the compiler ran in, and the others are relative to it.
        let mut path = PathBuf::from(header.directory(0).and_then(|folder| self.string(folder)).unwrap_or_default());
        if file.directory_index() != 0 {
            path.push(self.string(file.directory(header)?)?);
        }
        path.push(self.string(file.path_name())?);
        let path: PathBuf = path.components().filter(|&part| part != Component::CurDir).collect();
        Some(path.to_string_lossy().into_owned())
    }
}
