//! What an expression stands for in a paused guest.

use pwb_objects::{Member, Number, Shape, TypeId, Types, Variable, VariableError};

use crate::command::abridged;
use crate::expression::Tree;
use crate::show::{DEEPEST, integer};
use crate::{Error, Expression, mistake};

/// A paused guest, from the viewpoint of one thread.
pub trait Guest {
    /// Whether the most significant byte of a word comes first.
    fn is_big_endian(&self) -> bool;

    /// Copies out of its memory.
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Error>;

    /// The register of this name, if it has one.
    fn register(&mut self, name: &str) -> Option<u64>;

    /// A variable or function, with the address that it has now.
    fn variable(&mut self, scopes: &[String], name: &str) -> Option<Result<Variable, VariableError>>;

    /// A type that its program or libraries define.
    fn named_type(&mut self, name: &str) -> Option<TypeId>;

    /// The name of the function at an address.
    fn function_at(&mut self, address: u64) -> Option<String>;

    /// The types of all that it has handed out.
    fn types(&mut self) -> &mut Types;
}

/// The types that a cast can name without DWARF. A size of 0 is that of a pointer.
const BUILT_IN: [(&[&str], Number, u64); 13] = [
    (&["char"], Number::SignedCharacter, 1),
    (&["int8_t", "signed char"], Number::Signed, 1),
    (&["uint8_t", "unsigned char"], Number::Unsigned, 1),
    (&["int16_t", "short"], Number::Signed, 2),
    (&["uint16_t", "unsigned short"], Number::Unsigned, 2),
    (&["int32_t", "int"], Number::Signed, 4),
    (&["uint32_t", "unsigned", "unsigned int"], Number::Unsigned, 4),
    (&["long"], Number::Signed, 0),
    (&["size_t", "unsigned long"], Number::Unsigned, 0),
    (&["int64_t", "long long"], Number::Signed, 8),
    (&["uint64_t", "unsigned long long"], Number::Unsigned, 8),
    (&["float"], Number::Real, 4),
    (&["double"], Number::Real, 8),
];

/// Something of a type.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub(crate) kind: TypeId,
    pub(crate) home: Home,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Home {
    Memory(u64),
    /// A bit field: the address of its first byte, the bits there that come before it, and its width.
    Bits(u64, u64, u64),
    /// It has been worked out, and is an integer or a pointer.
    Computed(i128),
}

impl Expression {
    /// Fails if it names what is not there, or leads through memory that cannot be read.
    pub fn evaluate(&self, guest: &mut dyn Guest) -> Result<Value, Error> {
        Evaluator(guest).value(&self.tree)
    }

    /// The integer or the address that it stands for.
    pub fn number(&self, guest: &mut dyn Guest) -> Result<u64, Error> {
        let value = self.evaluate(guest)?;
        Ok(Evaluator(guest).scalar(value)?.0 as u64)
    }

    /// Puts the present value of each register in its place.
    pub fn pin_registers(&mut self, guest: &mut dyn Guest) {
        let mut trees = vec![&mut self.tree];
        while let Some(tree) = trees.pop() {
            match tree {
                Tree::Register(name) => *tree = guest.register(name).map_or(tree.clone(), Tree::Number),
                Tree::Member(inner, _) | Tree::Cast(.., inner) | Tree::Unary(_, inner) => trees.push(inner),
                Tree::Binary(_, left, right) => trees.extend([&mut **left, right]),
                Tree::Number(_) | Tree::Name(..) => {}
            }
        }
    }
}

struct Evaluator<'a>(&'a mut dyn Guest);

impl Evaluator<'_> {
    fn value(&mut self, tree: &Tree) -> Result<Value, Error> {
        match tree {
            Tree::Number(number) => Ok(self.computed((*number).into(), None)),
            Tree::Register(name) => {
                self.register(name).map_or_else(|| mistake(format!("there is no register ${}", abridged(name))), Ok)
            }
            Tree::Name(scopes, name) => self.name(scopes, name),
            Tree::Member(record, name) => self.value(record).and_then(|record| self.member(record, name)),
            Tree::Cast(name, stars, inner) => {
                let (named, inner) = (self.named_type(name)?, self.value(inner)?);
                let target = (1..*stars).fold(named, |target, _| self.0.types().add(Shape::Pointer(target)));
                self.scalar(inner).map(|(address, _)| self.computed(address, Some(target)))
            }
            Tree::Unary(sign, inner) => self.value(inner).and_then(|inner| self.unary(sign, inner)),
            Tree::Binary(sign, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                match self.scalar(right)? {
                    (_, Some(_)) => mistake(format!("what follows '{sign}' must be an integer, not a pointer")),
                    (count, None) if matches!(*sign, "@" | ",") => self.range(sign, left, count),
                    (right, None) => self.arithmetic(sign, left, right),
                }
            }
        }
    }

    /// An integer, or a pointer to `target`.
    fn computed(&mut self, number: i128, target: Option<TypeId>) -> Value {
        let shape = target.map_or(Shape::Number(Number::Signed, 16), Shape::Pointer);
        Value { kind: self.0.types().add(shape), home: Home::Computed(number) }
    }

    fn register(&mut self, name: &str) -> Option<Value> {
        self.0.register(name).map(|content| self.computed(content.into(), None))
    }

    fn name(&mut self, scopes: &[String], name: &str) -> Result<Value, Error> {
        let shown = abridged(name);
        match self.0.variable(scopes, name) {
            Some(Ok(Variable { address, kind })) => Ok(Value { kind, home: Home::Memory(address) }),
            Some(Err(error)) => mistake(format!("cannot use {shown}: {error}")),
            None if self.0.register(name).is_some() => {
                mistake(format!("there is no variable {shown}; the register is ${shown}"))
            }
            None if !scopes.is_empty() => {
                mistake(format!("there is no variable {shown} in {}", abridged(&scopes.join("::"))))
            }
            None => mistake(format!("there is no global or static variable {shown} in the code loaded so far")),
        }
    }

    fn named_type(&mut self, name: &str) -> Result<TypeId, Error> {
        if let Some(&(_, number, size)) = BUILT_IN.iter().find(|(names, ..)| names.contains(&name)) {
            let size = if size == 0 { self.0.types().pointer_size() } else { size };
            return Ok(self.0.types().add(Shape::Number(number, size)));
        }
        let found = if name == "void" { Some(self.0.types().add(Shape::Unknown)) } else { self.0.named_type(name) };
        found.map_or_else(|| mistake(format!("there is no type {} in the debug information", abridged(name))), Ok)
    }

    /// A value as an integer, with the type that it points to if it is a pointer. An array stands for its start.
    fn scalar(&mut self, value: Value) -> Result<(i128, Option<TypeId>), Error> {
        let (number, target) = match (&self.0.types()[value.kind], value.home) {
            (&Shape::Array(element, _), Home::Memory(address)) => return Ok((address.into(), Some(element))),
            (Shape::Function | Shape::Bytes(_), Home::Memory(address)) => {
                return Ok((address.into(), Some(self.0.types().add(Shape::Unknown))));
            }
            (&Shape::Pointer(target), _) => (Number::Unsigned, Some(target)),
            (&(Shape::Number(number, 1..=16) | Shape::Enumeration(_, number, 1..=16)), _) if number != Number::Real => {
                (number, None)
            }
            (Shape::Record(..), _) => {
                return mistake("expected an integer or a pointer, and found a structure; & gives its address");
            }
            _ => return mistake("expected an integer or a pointer"),
        };
        if let Home::Computed(number) = value.home {
            return Ok((number, target));
        }
        let (bytes, bits) = value.read(self.0, u64::MAX)?;
        let whole = (0, 8 * bytes.len() as u64);
        Ok((integer(&bytes, bits.unwrap_or(whole), number, self.0.is_big_endian()).unwrap_or(0), target))
    }

    fn unary(&mut self, sign: &str, value: Value) -> Result<Value, Error> {
        match (sign, value.home) {
            ("&", Home::Memory(address)) => Ok(self.computed(address.into(), Some(value.kind))),
            ("&", _) => mistake("only something in memory that is not a bit field has an address"),
            ("-", _) => self.arithmetic("*", value, -1),
            _ => match self.scalar(value)? {
                (address, Some(kind)) if self.0.types()[kind] != Shape::Unknown => {
                    Ok(Value { kind, home: Home::Memory(address as u64) })
                }
                _ => {
                    mistake("the type of what is at that address is not known; write *(int *)ADDRESS or ADDRESS,LENGTH")
                }
            },
        }
    }

    /// `[` adds too, but only to a pointer.
    fn arithmetic(&mut self, sign: &str, left: Value, right: i128) -> Result<Value, Error> {
        let (left, target) = self.scalar(left)?;
        let stride = target.and_then(|target| self.0.types().size(target)).map_or(1, i128::from);
        let result = match (sign, target) {
            ("[", None) => return mistake("only an array or a pointer can be indexed"),
            ("*", Some(_)) => return mistake("a pointer cannot be multiplied"),
            ("*", None) => left.checked_mul(right),
            ("-", _) => right.checked_mul(stride).and_then(|distance| left.checked_sub(distance)),
            _ => right.checked_mul(stride).and_then(|distance| left.checked_add(distance)),
        };
        match result.filter(|result| result.unsigned_abs() <= u64::MAX.into()) {
            Some(result) => Ok(self.computed(result, target)),
            None => mistake("the result does not fit into 64 bits"),
        }
    }

    /// `FIRST@COUNT`, or `ADDRESS,LENGTH`.
    fn range(&mut self, sign: &str, start: Value, count: i128) -> Result<Value, Error> {
        let Ok(count @ 1..) = u64::try_from(count) else {
            return mistake(format!("what follows '{sign}' must be at least 1"));
        };
        let (shape, address) = match (sign, start.home) {
            ("@", Home::Memory(address)) => (Shape::Array(start.kind, count), address),
            ("@", _) => return mistake("'@' follows the first element, as in *pointer@4; ADDRESS,LENGTH gives bytes"),
            _ => (Shape::Bytes(count), self.scalar(start)?.0 as u64),
        };
        Ok(Value { kind: self.0.types().add(shape), home: Home::Memory(address) })
    }

    /// Both `.` and `->` follow a pointer if there is one.
    fn member(&mut self, mut record: Value, name: &str) -> Result<Value, Error> {
        if matches!(self.0.types()[record.kind], Shape::Pointer(_) | Shape::Array(..)) {
            record = self.unary("*", record)?;
        }
        let (types, shown) = (&*self.0.types(), abridged(name));
        let (Shape::Record(..), Home::Memory(start)) = (&types[record.kind], record.home) else {
            return mistake(format!("what comes before {shown} is no structure, or was compiled without -g"));
        };
        let mut members = Vec::new();
        flatten(types, record.kind, 0, DEEPEST, &mut members);
        let Some(member) = members.iter().find(|member| member.name.as_deref() == Some(name)) else {
            let names: Vec<_> = members.iter().filter_map(|member| member.name.as_deref()).take(20).collect();
            return mistake(format!("there is no member {shown}; the members are {}", names.join(", ")));
        };
        let address = start.wrapping_add(member.bit_offset / 8);
        let home = member.bits.map_or(Home::Memory(address), |width| Home::Bits(address, member.bit_offset % 8, width));
        Ok(Value { kind: member.kind, home })
    }
}

/// Lists a record's own members, and then those of its bases and anonymous parts.
fn flatten(types: &Types, record: TypeId, start: u64, depth: usize, into: &mut Vec<Member>) {
    const MOST_MEMBERS: usize = 100_000;
    let (Shape::Record(members, _), 1.., ..MOST_MEMBERS) = (&types[record], depth, into.len()) else { return };
    into.extend(members.iter().map(|it| Member { bit_offset: start.wrapping_add(it.bit_offset), ..it.clone() }));
    for part in members.iter().filter(|member| member.name.is_none()) {
        flatten(types, part.kind, start.wrapping_add(part.bit_offset), depth - 1, into);
    }
}

/// Of a bit field: the bits before it, and its width.
pub(crate) type Bits = (u64, u64);

impl Value {
    /// Where it starts, if it is in memory.
    pub(crate) fn address(&self) -> Option<u64> {
        match self.home {
            Home::Memory(address) | Home::Bits(address, ..) => Some(address),
            Home::Computed(_) => None,
        }
    }

    pub(crate) fn size(&self, types: &Types) -> Result<u64, Error> {
        match self.home {
            Home::Bits(_, before, width) => Ok(before.saturating_add(width.min(128)).div_ceil(8)),
            _ => types.size(self.kind).map_or_else(|| mistake("its size is not known; write ADDRESS,LENGTH"), Ok),
        }
    }

    /// At most so many of its bytes, and the bits of them that it takes if that is not all.
    pub(crate) fn read(&self, guest: &mut dyn Guest, most: u64) -> Result<(Vec<u8>, Option<Bits>), Error> {
        let Some(address) = self.address() else { return mistake("it is a number, not memory; write ADDRESS,LENGTH") };
        let mut bytes = vec![0; self.size(guest.types())?.min(most) as usize];
        guest.read(address, &mut bytes)?;
        Ok((bytes, if let Home::Bits(_, before, width) = self.home { Some((before, width)) } else { None }))
    }
}
