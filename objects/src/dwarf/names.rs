//! An index of the variables that have a fixed address, and of the types that have a name.

use std::ops::Range;

use gimli::{AttributeValue, DwTag, Operation};
use rustc_hash::FxHashMap;

use super::DebugInfo;
use super::scopes::{Entry, origins};
use super::units::{EntryId, Unit, Units};

/// The entries whose names lead those of the things in them.
const SCOPES: [DwTag; 5] = [
    gimli::DW_TAG_namespace,
    gimli::DW_TAG_class_type,
    gimli::DW_TAG_structure_type,
    gimli::DW_TAG_union_type,
    gimli::DW_TAG_subprogram,
];

const NAMED_TYPES: [DwTag; 6] = [
    gimli::DW_TAG_base_type,
    gimli::DW_TAG_typedef,
    gimli::DW_TAG_structure_type,
    gimli::DW_TAG_class_type,
    gimli::DW_TAG_union_type,
    gimli::DW_TAG_enumeration_type,
];

/// Where a variable's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// At this address, as linked.
    Fixed(u64),
    /// In each thread's own block.
    PerThread,
    /// Nowhere: the compiler has done away with it.
    OptimizedAway,
}

pub struct Definition {
    /// The source file of its unit, then the namespaces, classes and functions around it.
    pub scopes: Vec<String>,
    pub storage: Storage,
    pub kind: Option<EntryId>,
}

#[derive(Default)]
pub struct Names {
    pub variables: FxHashMap<String, Vec<Definition>>,
    /// The first definition of each. The name of a record or an enumeration follows its keyword.
    pub types: FxHashMap<String, EntryId>,
    /// The code that the units describe.
    pub code: Vec<Range<u64>>,
}

/// The name of a type as C spells it.
pub fn type_name<'d>(unit: &Unit<'d>, entry: &Entry<'d>) -> Option<String> {
    let keyword = match entry.tag() {
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => "struct ",
        gimli::DW_TAG_union_type => "union ",
        gimli::DW_TAG_enumeration_type => "enum ",
        _ => "",
    };
    Some(format!("{keyword}{}", unit.string(entry.attr_value(gimli::DW_AT_name)?)?))
}

impl Names {
    pub fn of(info: &DebugInfo) -> Self {
        let (dwarf, mut names) = (info.dwarf(), Self::default());
        let units = Units::new(&dwarf);
        for unit in units.all() {
            // What was found before an error stands.
            let _ = names.read(&units, unit);
            let mut ranges = unit.get().unit_ranges().ok();
            names.code.extend(std::iter::from_fn(|| ranges.as_mut()?.next().ok()?).filter_map(|it| info.kept(it)));
        }
        names
    }

    fn read<'d>(&mut self, units: &Units<'d>, unit: &Unit<'d>) -> gimli::Result<()> {
        let mut entries = unit.get().unit.entries();
        let mut open: Vec<(isize, String)> = Vec::new();
        // C++ declares a variable in its namespace or class, and defines it at the top.
        let mut declared: FxHashMap<EntryId, Vec<String>> = FxHashMap::default();
        while let Some(entry) = entries.next_dfs()? {
            while open.pop_if(|(depth, _)| *depth >= entry.depth()).is_some() {}
            let (tag, id) = (entry.tag(), unit.id_of(entry.offset()));
            let is_declaration = entry.has_attr(gimli::DW_AT_declaration);
            let scopes = || Vec::from_iter(open.iter().map(|(_, name)| name.clone()).filter(|name| !name.is_empty()));
            if is_declaration && matches!(tag, gimli::DW_TAG_variable | gimli::DW_TAG_member) {
                declared.insert(id, scopes());
            } else if tag == gimli::DW_TAG_variable
                && let Some(storage) = storage(unit, entry)
            {
                let origins = origins(units, unit, entry.clone());
                let find = |name| origins.iter().find_map(|(unit, entry)| Some((*unit, entry.attr_value(name)?)));
                let Some(name) = find(gimli::DW_AT_name).and_then(|(unit, name)| unit.string(name)) else { continue };
                let kind = find(gimli::DW_AT_type).and_then(|(unit, link)| units.follow(unit, link));
                let declaration = origins.iter().find_map(|(unit, entry)| declared.get(&unit.id_of(entry.offset())));
                let scopes = declaration.cloned().unwrap_or_else(scopes);
                let kind = kind.map(|(unit, offset)| unit.id_of(offset));
                self.variables.entry(name).or_default().push(Definition { scopes, storage, kind });
            }
            if NAMED_TYPES.contains(&tag)
                && !is_declaration
                && let Some(name) = type_name(unit, entry)
            {
                self.types.entry(name).or_insert(id);
            }
            if entry.has_children() && (entry.depth() == 0 || SCOPES.contains(&tag)) {
                let name = entry.attr_value(gimli::DW_AT_name).and_then(|name| unit.string(name)).unwrap_or_default();
                open.push((entry.depth(), name.rsplit('/').next().unwrap_or_default().into()));
            }
        }
        Ok(())
    }
}

/// None for a variable of a stack frame.
fn storage<'d>(unit: &Unit<'d>, entry: &Entry<'d>) -> Option<Storage> {
    let nowhere = (entry.depth() == 1).then_some(Storage::OptimizedAway);
    let Some(AttributeValue::Exprloc(location)) = entry.attr_value(gimli::DW_AT_location) else { return nowhere };
    let mut operations = location.operations(unit.get().encoding());
    let address = match (operations.next().ok()??, operations.next().ok()?) {
        (Operation::Address { address }, None) => address,
        (Operation::AddressIndex { index }, None) => unit.get().address(index).ok()?,
        (_, Some(Operation::TLS)) => return Some(Storage::PerThread),
        _ => return nowhere,
    };
    // A linker leaves 0 for what it has dropped.
    Some(if address == 0 { Storage::OptimizedAway } else { Storage::Fixed(address) })
}
