//! The types of variables, as far as it takes to show their values.

use std::ops::Index;

/// Real types are nowhere near this deep in typedefs or dimensions. A damaged one may contain itself.
const DEEPEST: usize = 32;

/// A type's place among the [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeId(usize);

/// How the bytes of a number are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Number {
    Signed,
    Unsigned,
    SignedCharacter,
    UnsignedCharacter,
    Boolean,
    Real,
}

/// What a type is made of. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `void`, or a structure that is declared and not defined.
    Unknown,
    /// Code.
    Function,
    /// So many bytes, of a kind that pwb cannot show any better.
    Bytes(u64),
    /// A number of this size.
    Number(Number, u64),
    /// A pointer or reference to this type.
    Pointer(TypeId),
    /// So many elements of this type.
    Array(TypeId, u64),
    /// A structure, class or union of this size.
    Record(Vec<Member>, u64),
    /// Named values, and the number that holds one.
    Enumeration(Vec<(String, i128)>, Number, u64),
    /// A typedef, or the type with `const` or the like.
    Alias(TypeId),
}

/// A part of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// None for a base class or an anonymous record, whose members count as the outer record's own.
    pub name: Option<String>,
    /// Its type.
    pub kind: TypeId,
    /// The bits before it. Those of a byte are counted from the top if the byte order is big-endian.
    pub bit_offset: u64,
    /// Its width, if it is a bit field.
    pub bits: Option<u64>,
}

/// Types that refer to each other.
pub struct Types {
    shapes: Vec<Shape>,
    pointer_size: u64,
}

impl Types {
    /// None yet, for a program with pointers of this size.
    pub fn new(pointer_size: usize) -> Self {
        Self { shapes: Vec::new(), pointer_size: pointer_size as u64 }
    }

    /// The size of a pointer in bytes.
    pub fn pointer_size(&self) -> u64 {
        self.pointer_size
    }

    /// Adds a type.
    pub fn add(&mut self, shape: Shape) -> TypeId {
        self.shapes.push(shape);
        TypeId(self.shapes.len() - 1)
    }

    pub(crate) fn define(&mut self, id: TypeId, shape: Shape) {
        self.shapes[id.0] = shape;
    }

    /// Its size in bytes, if it has one.
    pub fn size(&self, mut id: TypeId) -> Option<u64> {
        let mut count = 1_u64;
        for _ in 0..DEEPEST {
            match self[id] {
                Shape::Array(element, length) => (id, count) = (element, count.checked_mul(length)?),
                Shape::Pointer(_) => return count.checked_mul(self.pointer_size),
                Shape::Bytes(size) | Shape::Number(_, size) | Shape::Record(_, size) | Shape::Enumeration(.., size) => {
                    return count.checked_mul(size);
                }
                Shape::Unknown | Shape::Function | Shape::Alias(_) => break,
            }
        }
        None
    }
}

/// Looks through aliases.
impl Index<TypeId> for Types {
    type Output = Shape;

    fn index(&self, id: TypeId) -> &Shape {
        let next = |shape: &&Shape| if let Shape::Alias(id) = shape { Some(&self.shapes[id.0]) } else { None };
        let mut shapes = std::iter::successors(Some(&self.shapes[id.0]), next).take(DEEPEST);
        shapes.find(|shape| !matches!(shape, Shape::Alias(_))).unwrap_or(&Shape::Unknown)
    }
}
