//! How x86 instructions are encoded, as far as both the engine and the x86 cores have to know.

mod opcode;
mod update;
pub(crate) mod vector;
pub(crate) mod x87;

use pwb_counters::trace::OperandKind;

pub use opcode::{Map, Opcode};
pub use update::Update;
use vector::Vector;
use x87::X87;

/// The memory operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// A load or a store.
    pub kind: OperandKind,
    /// Its size in bytes.
    pub size: u16,
    /// It faults unless its address is a multiple of 16.
    pub aligned: bool,
}

/// An instruction of the floating-point and vector units.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// MMX or SSE.
    Vector(Vector),
    /// x87, or one that moves the state of the units.
    X87(X87),
    /// It is encoded among these, but pwb does not run it.
    Unknown,
}

impl Form {
    /// The form of an instruction, if it is encoded among those of these units.
    pub fn of(opcode: &Opcode) -> Option<Self> {
        let form = if x87::is_among(opcode) {
            X87::of(opcode).map(Self::X87)
        } else if vector::is_among(opcode) {
            Vector::of(opcode).map(Self::Vector)
        } else {
            return None;
        };
        Some(form.filter(|_| !opcode.locked).unwrap_or(Self::Unknown))
    }

    /// What it does with the memory that its ModRM byte names.
    pub fn access(&self) -> Option<Access> {
        match self {
            Self::Vector(vector) => vector.access,
            Self::X87(x87) => x87.access,
            Self::Unknown => None,
        }
    }
}
