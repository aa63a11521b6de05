//! The function and the inlined calls around each address, from a unit's tree of entries.

use std::iter;

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, Range};
use pwb_counters::InlineId;
use pwb_counters::profile::{Inline, Line};

use super::units::{Unit, Units};
use super::{Batch, Reader};
use crate::demangle::demangle;
use crate::tables::Tables;

pub type Entry<'d> = DebuggingInformationEntry<Reader<'d>>;

/// Real chains of references have at most four links. A damaged one may be a circle.
const MAX_LINKS: usize = 8;

/// A function or an inlined call that holds some of the wanted addresses.
struct Scope {
    depth: isize,
    /// None for a function.
    inline: Option<InlineId>,
}

pub fn fill<'d>(units: &Units<'d>, unit: &Unit<'d>, batch: &mut Batch, tables: &mut Tables) -> gimli::Result<()> {
    let reader = unit.get();
    let mut entries = reader.unit.entries_raw(None)?;
    let mut open: Vec<Scope> = Vec::new();
    // The depth of the outermost function or inlined call that holds none of the addresses.
    let mut idle_depth = None;
    while !entries.is_empty() {
        let (offset, depth) = (entries.next_offset(), entries.next_depth());
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(abbreviation.attributes())?;
        while open.pop_if(|scope| scope.depth >= depth).is_some() {}
        idle_depth = idle_depth.filter(|&idle| idle < depth);

        // A function within another, such as a lambda, has code of its own.
        let is_function = abbreviation.tag() == gimli::DW_TAG_subprogram;
        let is_call = abbreviation.tag() == gimli::DW_TAG_inlined_subroutine && idle_depth.is_none();
        let has_code = || {
            abbreviation
                .attributes()
                .iter()
                .any(|spec| matches!(spec.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges))
        };
        if !(is_function || is_call) || !has_code() {
            continue;
        }
        let entry = reader.entry(offset)?;
        let ranges = wanted_ranges(unit, &entry, batch);
        idle_depth = ranges.is_empty().then_some(depth);
        if ranges.is_empty() {
            continue;
        }

        let (declaration, inline) = if is_function {
            (declaration(&origins(units, unit, entry), tables), None)
        } else {
            let call = number(&entry, gimli::DW_AT_call_file).zip(number(&entry, gimli::DW_AT_call_line));
            let inline = Inline {
                call: call.and_then(|(file, line)| unit.line(file, line, tables)),
                name: name(&origins(units, unit, entry)).unwrap_or_else(|| "[unknown]".into()),
                parent: open.last().and_then(|scope| scope.inline),
            };
            (None, Some(tables.inline(inline)))
        };
        open.push(Scope { depth, inline });
        for range in ranges {
            for (_, source) in batch.within(range) {
                source.inline = inline;
                source.declaration = declaration.or(source.declaration);
            }
        }
    }
    Ok(())
}

/// The entry's ranges that hold any of the addresses.
fn wanted_ranges<'d>(unit: &Unit<'d>, entry: &Entry<'d>, batch: &mut Batch) -> Vec<Range> {
    let Ok(mut ranges) = unit.get().die_ranges(entry) else { return Vec::new() };
    iter::from_fn(|| ranges.next().ok()?)
        .filter(|&range| batch.info.kept(range).is_some() && !batch.within(range).is_empty())
        .collect()
}

/// An entry, and those from which it inherits the attributes that it lacks.
pub fn origins<'u, 'd>(units: &'u Units<'d>, unit: &'u Unit<'d>, entry: Entry<'d>) -> Vec<(&'u Unit<'d>, Entry<'d>)> {
    let next = |(unit, entry): &(&'u Unit<'d>, Entry<'d>)| {
        let link = entry.attr_value(gimli::DW_AT_abstract_origin).or(entry.attr_value(gimli::DW_AT_specification))?;
        let (unit, offset) = units.follow(unit, link)?;
        Some((unit, unit.get().entry(offset).ok()?))
    };
    iter::successors(Some((unit, entry)), next).take(MAX_LINKS).collect()
}

/// A linkage name is used only if it is mangled. In C it is an internal alias, such as glibc's `__GI_read`.
fn name<'d>(origins: &[(&Unit<'d>, Entry<'d>)]) -> Option<String> {
    let find = |attribute| origins.iter().find_map(|(unit, entry)| unit.string(entry.attr_value(attribute)?));
    let linkage_name = find(gimli::DW_AT_linkage_name).or_else(|| find(gimli::DW_AT_MIPS_linkage_name));
    linkage_name.as_deref().and_then(demangle).or_else(|| find(gimli::DW_AT_name)).or(linkage_name)
}

fn declaration(origins: &[(&Unit, Entry)], tables: &mut Tables) -> Option<Line> {
    let find = |attribute| origins.iter().find_map(|(unit, entry)| Some((unit, number(entry, attribute)?)));
    let ((unit, file), (_, line)) = find(gimli::DW_AT_decl_file).zip(find(gimli::DW_AT_decl_line))?;
    unit.line(file, line, tables)
}

fn number(entry: &Entry, attribute: DwAt) -> Option<u64> {
    match entry.attr_value(attribute)? {
        AttributeValue::FileIndex(index) => Some(index),
        value => value.udata_value(),
    }
}
