//! The parameters and the result of a function, as far as a calling convention cares.

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, Expression, Operation};

use super::shapes::children;
use super::units::{Unit, Units};
use super::{DebugInfo, Reader};
use crate::signature::{Class, Parameter, Place, Prototype};

type Entry<'u, 'd> = (&'u Unit<'d>, DebuggingInformationEntry<Reader<'d>>);

/// Real chains of references are far shorter. A damaged one may be a circle.
const MOST_LINKS: usize = 32;

/// GCC declares these for a constructor or destructor, but only some of its variants take them.
const OPTIONAL: [&str; 2] = ["__in_chrg", "__vtt_parm"];

impl DebugInfo {
    /// The prototype of the function that starts at an address, unless it was written in assembly.
    pub fn prototype(&self, address: u64) -> Option<Prototype> {
        let dwarf = self.dwarf();
        let units = Units::new(&dwarf);
        let (unit, _) = units.group(self, vec![address]).next()?;
        let reader = PrototypeReader { info: self, units: &units, address };
        let mut entries = unit.get().unit.entries();
        let language = entries.next_dfs().ok()??.attr_value(gimli::DW_AT_language);
        if language == Some(AttributeValue::Language(gimli::DW_LANG_Mips_Assembler)) {
            return None;
        }
        while let Some(entry) = entries.next_dfs().ok()? {
            if entry.tag() == gimli::DW_TAG_subprogram && reader.starts_here(unit, entry) {
                return reader.read(&(unit, entry.clone()));
            }
        }
        None
    }
}

struct PrototypeReader<'u, 'd> {
    info: &'u DebugInfo,
    units: &'u Units<'d>,
    address: u64,
}

impl<'u, 'd> PrototypeReader<'u, 'd> {
    fn starts_here(&self, unit: &Unit<'d>, entry: &DebuggingInformationEntry<Reader<'d>>) -> bool {
        let first = unit.get().die_ranges(entry).ok().and_then(|mut ranges| ranges.next().ok()?);
        first.and_then(|range| self.info.kept(range)).is_some_and(|range| range.start == self.address)
    }

    fn follow(&self, (unit, entry): &Entry<'u, 'd>, attribute: DwAt) -> Option<Entry<'u, 'd>> {
        let (unit, offset) = self.units.follow(unit, entry.attr_value(attribute)?)?;
        Some((unit, unit.get().entry(offset).ok()?))
    }

    fn parameters_of(&self, (unit, function): &Entry<'u, 'd>) -> Option<Vec<Entry<'u, 'd>>> {
        let kinds = [gimli::DW_TAG_formal_parameter, gimli::DW_TAG_unspecified_parameters];
        let unpacked = children(unit, function)?.into_iter().flat_map(|child| match child.tag() {
            gimli::DW_TAG_GNU_formal_parameter_pack => children(unit, &child).unwrap_or_default(),
            _ => vec![child],
        });
        Some(unpacked.filter(|child| kinds.contains(&child.tag())).map(|child| (*unit, child)).collect())
    }

    fn read(&self, function: &Entry<'u, 'd>) -> Option<Prototype> {
        // An optimised copy lists its parameters in any order, and may leave some out.
        let origin = self.follow(function, gimli::DW_AT_abstract_origin);
        let own = self.parameters_of(function)?;
        let mut declared = origin.as_ref().map_or(Some(own.clone()), |origin| self.parameters_of(origin))?;
        let is_variadic = declared.pop_if(|last| last.1.tag() == gimli::DW_TAG_unspecified_parameters).is_some();
        let own_of = |declared: &Entry<'u, 'd>| {
            own.iter().find(|own| {
                let origin = self.follow(own, gimli::DW_AT_abstract_origin);
                origin.as_ref().unwrap_or(own).1.offset() == declared.1.offset()
            })
        };
        declared.retain(|declared| {
            let name = declared.1.attr_value(gimli::DW_AT_name).and_then(|name| declared.0.string(name));
            let is_passed = || own_of(declared).is_some_and(|own| !own.1.has_attr(gimli::DW_AT_const_value));
            !name.is_some_and(|name| OPTIONAL.contains(&&*name)) || is_passed()
        });
        let parameter = |declared: &Entry<'u, 'd>| {
            let place = own_of(declared).and_then(|own| self.place(own));
            Parameter { class: self.class_of(declared).unwrap_or(Class::Other), place }
        };
        let definition = origin.as_ref().unwrap_or(function);
        let declaration = self.follow(definition, gimli::DW_AT_specification);
        Some(Prototype {
            is_external: declaration.as_ref().unwrap_or(definition).1.attr_value(gimli::DW_AT_external).is_some(),
            parameters: declared.iter().map(parameter).collect(),
            is_variadic,
            result: self.class_of(function),
        })
    }

    /// Where a parameter is at the function's first instruction, if that is simple.
    fn place(&self, (unit, entry): &Entry<'u, 'd>) -> Option<Place> {
        if let Some(value) = entry.attr_value(gimli::DW_AT_const_value) {
            return value.udata_value().or(value.sdata_value().map(|it| it as u64)).map(Place::Constant);
        }
        let location = entry.attr_value(gimli::DW_AT_location)?;
        let expression: Expression<_> = location.exprloc_value().or_else(|| {
            let mut list = unit.get().attr_locations(location).ok()??;
            let mut entries = std::iter::from_fn(|| list.next().ok()?);
            entries
                .find(|it| self.info.kept(it.range).is_some_and(|range| range.start == self.address))
                .map(|it| it.data)
        })?;
        let mut operations = expression.operations(unit.get().encoding());
        match (operations.next().ok()??, operations.next().ok()?) {
            (Operation::Register { register }, None) => Some(Place::Register(register.0)),
            (Operation::FrameOffset { offset }, None) => Some(Place::Frame(offset)),
            _ => None,
        }
    }

    /// The class of an entry's type; none for `void`.
    fn class_of(&self, entry: &Entry<'u, 'd>) -> Option<Class> {
        let links = [gimli::DW_AT_type, gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        let next = |entry: &Entry<'u, 'd>| links.into_iter().find_map(|link| self.follow(entry, link));
        let pointer_size = self.info.isa.pointer_size();
        std::iter::successors(next(entry), next).take(MOST_LINKS).find_map(|(_, entry)| {
            let size = entry.attr_value(gimli::DW_AT_byte_size).and_then(|it| it.udata_value()).unwrap_or(0) as usize;
            Some(match (entry.tag(), entry.attr_value(gimli::DW_AT_encoding)) {
                (
                    gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type,
                    _,
                ) => Class::Unsigned(pointer_size),
                (_, Some(AttributeValue::Encoding(encoding))) if [1, 2, 4, 8].contains(&size) => match encoding {
                    gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => Class::Signed(size),
                    gimli::DW_ATE_float if size >= 4 => Class::Float(size),
                    gimli::DW_ATE_float | gimli::DW_ATE_complex_float => Class::Other,
                    _ => Class::Unsigned(size),
                },
                (gimli::DW_TAG_base_type | gimli::DW_TAG_array_type | gimli::DW_TAG_ptr_to_member_type, _) => {
                    Class::Other
                }
                (gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type, _) => Class::Other,
                _ => return None,
            })
        })
    }
}
