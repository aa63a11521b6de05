//! Reads a type and all that it refers to.

use gimli::{AttributeValue, DwAt, Operation};
use rustc_hash::FxHashMap;

use super::DebugInfo;
use super::names::{Names, type_name};
use super::scopes::Entry;
use super::units::{EntryId, Unit, Units};
use crate::types::{Member, Number, Shape, TypeId, Types};

/// The types of one object that have been read.
pub type Known = FxHashMap<EntryId, TypeId>;

struct Reading<'a, 'd> {
    units: &'a Units<'d>,
    names: &'a Names,
    is_big_endian: bool,
    known: &'a mut Known,
    types: &'a mut Types,
    /// Those that have an id and no shape yet. Types refer to each other in circles.
    waiting: Vec<(EntryId, TypeId)>,
}

pub fn read(info: &DebugInfo, names: &Names, entry: EntryId, known: &mut Known, types: &mut Types) -> TypeId {
    if let Some(&id) = known.get(&entry) {
        return id;
    }
    let dwarf = info.dwarf();
    let (units, is_big_endian) = (&Units::new(&dwarf), info.isa.is_big_endian());
    let mut reading = Reading { units, names, is_big_endian, known, types, waiting: Vec::new() };
    let wanted = reading.id_for(entry);
    while let Some((entry, id)) = reading.waiting.pop() {
        let shape = units.entry(entry).and_then(|(unit, entry)| reading.shape(unit, &entry));
        reading.types.define(id, shape.unwrap_or(Shape::Unknown));
    }
    wanted
}

fn unsigned(entry: &Entry, attribute: DwAt) -> Option<u64> {
    entry.attr_value(attribute)?.udata_value()
}

/// Compilers write a negative constant as `sdata`, and mean no sign by the forms of fixed size.
fn signed(entry: &Entry, attribute: DwAt) -> Option<i128> {
    match entry.attr_value_raw(attribute)? {
        AttributeValue::Sdata(value) => Some(value.into()),
        value => value.udata_value().map(i128::from),
    }
}

fn number(entry: &Entry) -> Option<Number> {
    let AttributeValue::Encoding(encoding) = entry.attr_value(gimli::DW_AT_encoding)? else { return None };
    Some(match encoding {
        gimli::DW_ATE_signed => Number::Signed,
        gimli::DW_ATE_unsigned | gimli::DW_ATE_UTF => Number::Unsigned,
        gimli::DW_ATE_signed_char => Number::SignedCharacter,
        gimli::DW_ATE_unsigned_char => Number::UnsignedCharacter,
        gimli::DW_ATE_boolean => Number::Boolean,
        gimli::DW_ATE_float => Number::Real,
        _ => return None,
    })
}

pub fn children<'d>(unit: &Unit<'d>, entry: &Entry<'d>) -> Option<Vec<Entry<'d>>> {
    let mut tree = unit.get().unit.entries_tree(Some(entry.offset())).ok()?;
    let (mut nodes, mut children) = (tree.root().ok()?.children(), Vec::new());
    while let Some(node) = nodes.next().ok()? {
        children.push(node.entry().clone());
    }
    Some(children)
}

impl<'d> Reading<'_, 'd> {
    fn id_for(&mut self, entry: EntryId) -> TypeId {
        *self.known.entry(entry).or_insert_with(|| {
            let id = self.types.add(Shape::Unknown);
            self.waiting.push((entry, id));
            id
        })
    }

    /// The type that an entry has, or is made from.
    fn inner(&mut self, unit: &Unit<'d>, entry: &Entry<'d>) -> TypeId {
        let link = entry.attr_value(gimli::DW_AT_type).and_then(|link| self.units.follow(unit, link));
        match link {
            Some((unit, offset)) => self.id_for(unit.id_of(offset)),
            None => self.types.add(Shape::Unknown),
        }
    }

    fn shape(&mut self, unit: &Unit<'d>, entry: &Entry<'d>) -> Option<Shape> {
        if entry.has_attr(gimli::DW_AT_declaration) {
            return Some(Shape::Alias(self.id_for(*self.names.types.get(&type_name(unit, entry)?)?)));
        }
        let size = unsigned(entry, gimli::DW_AT_byte_size);
        Some(match entry.tag() {
            gimli::DW_TAG_base_type => {
                number(entry).map_or(Shape::Bytes(size?), |it| Shape::Number(it, size.unwrap_or(0)))
            }
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                Shape::Pointer(self.inner(unit, entry))
            }
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => Shape::Alias(self.inner(unit, entry)),
            gimli::DW_TAG_subroutine_type => Shape::Function,
            gimli::DW_TAG_array_type => self.array(unit, entry)?,
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                let children = children(unit, entry)?;
                // These are Rust's enumerations with data, whose members do not tell the whole.
                if children.iter().any(|child| child.tag() == gimli::DW_TAG_variant_part) {
                    return size.map(Shape::Bytes);
                }
                Shape::Record(children.iter().filter_map(|child| self.member(unit, child)).collect(), size?)
            }
            gimli::DW_TAG_enumeration_type => {
                let value = |child: &Entry<'d>| {
                    Some((unit.string(child.attr_value(gimli::DW_AT_name)?)?, signed(child, gimli::DW_AT_const_value)?))
                };
                let values: Vec<_> = children(unit, entry)?.iter().filter_map(value).collect();
                let guess = if values.iter().any(|(_, value)| *value < 0) { Number::Signed } else { Number::Unsigned };
                Shape::Enumeration(values, number(entry).unwrap_or(guess), size?)
            }
            _ => Shape::Bytes(size?),
        })
    }

    fn array(&mut self, unit: &Unit<'d>, entry: &Entry<'d>) -> Option<Shape> {
        let mut shape = Shape::Alias(self.inner(unit, entry));
        for dimension in children(unit, entry)?.iter().rev() {
            let last = unsigned(dimension, gimli::DW_AT_upper_bound).and_then(|last| last.checked_add(1));
            shape = Shape::Array(self.types.add(shape), unsigned(dimension, gimli::DW_AT_count).or(last).unwrap_or(0));
        }
        Some(shape)
    }

    /// None for what is not at a fixed place in the record, such as a static member or a virtual base.
    fn member(&mut self, unit: &Unit<'d>, entry: &Entry<'d>) -> Option<Member> {
        let is_part = matches!(entry.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance);
        if !is_part || entry.has_attr(gimli::DW_AT_declaration) {
            return None;
        }
        let bytes = match entry.attr_value(gimli::DW_AT_data_member_location) {
            None => 0,
            Some(AttributeValue::Exprloc(steps)) => match steps.operations(unit.get().encoding()).next().ok()?? {
                Operation::PlusConstant { value } => value,
                _ => return None,
            },
            Some(offset) => offset.udata_value()?,
        };
        let bits = unsigned(entry, gimli::DW_AT_bit_size);
        // Before DWARF 5, bits are counted from the top of a word in either byte order.
        let within = match signed(entry, gimli::DW_AT_bit_offset) {
            None => unsigned(entry, gimli::DW_AT_data_bit_offset).unwrap_or(0).into(),
            Some(above) if self.is_big_endian => above,
            Some(above) => 8 * i128::from(unsigned(entry, gimli::DW_AT_byte_size)?) - above - i128::from(bits?),
        };
        let name = entry.attr_value(gimli::DW_AT_name).and_then(|name| unit.string(name));
        let bit_offset = u64::try_from(8 * i128::from(bytes) + within).ok()?;
        Some(Member { name, kind: self.inner(unit, entry), bit_offset, bits })
    }
}
