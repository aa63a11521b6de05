//! The operands of each x87 instruction, and of those that move the state of the floating-point and vector units.
//!
//! The host runs what is listed here, so nothing may be listed that it would reject.

use pwb_counters::trace::OperandKind::{Load, Store};

use super::Map::{Escaped, Plain};
use super::{Access, Opcode};

/// A part of the state that an instruction moves to or from memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Part {
    ControlWord,
    /// The control, status and tag words, and the last instruction's address.
    Environment,
    /// The environment and the stack.
    X87,
    Mxcsr,
    /// All that `fxsave` saves.
    Everything,
}

/// A function whose last bit differs between processors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Function {
    PowerLessOne,
    Log,
    LogOfOneMore,
    Angle,
    Sine,
    Cosine,
    SineAndCosine,
    Tangent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It works on the stack.
    Compute,
    /// It works out a function on the stack.
    Function(Function),
    /// It writes the flags.
    Compare,
    /// `fcmov`.
    MoveIf,
    /// `fnstsw ax`.
    StatusToAx,
    /// `fninit`.
    Initialize,
    /// `fnclex`, `fnstsw` and `fnstcw`.
    Control,
    /// `fwait`.
    Wait,
    /// `emms`.
    Empty,
    /// It loads or stores this.
    Transfer(Part),
}

#[derive(Clone, Copy, Debug)]
pub struct X87 {
    pub effect: Effect,
    pub access: Option<Access>,
}

pub fn is_among(opcode: &Opcode) -> bool {
    match (opcode.map, opcode.byte) {
        (Plain, 0x9b | 0xd8..=0xdf) | (Escaped, 0x77) => true,
        (Escaped, 0xae) => opcode.register_operand().is_none() && opcode.reg() < 4,
        _ => false,
    }
}

impl X87 {
    pub fn of(opcode: &Opcode) -> Option<Self> {
        let effect = match (opcode.map, opcode.byte) {
            (Plain, 0x9b) => Effect::Wait,
            (Escaped, _) if opcode.narrow || opcode.repeat.is_some() => return None,
            (Escaped, 0x77) => Effect::Empty,
            _ if opcode.register_operand().is_none() => return Self::on_memory(opcode),
            _ => on_registers(opcode)?,
        };
        Some(Self { effect, access: None })
    }

    fn on_memory(opcode: &Opcode) -> Option<Self> {
        use Effect::{Compute, Control, Transfer};
        let (effect, kind, size) = match (opcode.byte, opcode.reg()) {
            (0xde, _) | (0xdf, 0) => (Compute, Load, 2),
            (0xd8 | 0xda, _) | (0xd9 | 0xdb, 0) => (Compute, Load, 4),
            (0xdc, _) | (0xdd, 0) | (0xdf, 5) => (Compute, Load, 8),
            (0xdb, 5) | (0xdf, 4) => (Compute, Load, 10),
            (0xdf, 1..=3) => (Compute, Store, 2),
            (0xd9, 2 | 3) | (0xdb, 1..=3) => (Compute, Store, 4),
            (0xdd, 1..=3) | (0xdf, 7) => (Compute, Store, 8),
            (0xdb, 7) | (0xdf, 6) => (Compute, Store, 10),
            (0xd9 | 0xdd, 7) => (Control, Store, 2),
            (0xd9, 5) => (Transfer(Part::ControlWord), Load, 2),
            // The 16-bit layouts of the next four.
            _ if opcode.narrow => return None,
            (0xd9, 4) => (Transfer(Part::Environment), Load, 28),
            (0xd9, 6) => (Transfer(Part::Environment), Store, 28),
            (0xdd, 4) => (Transfer(Part::X87), Load, 108),
            (0xdd, 6) => (Transfer(Part::X87), Store, 108),
            (0xae, 0) => (Transfer(Part::Everything), Store, 512),
            (0xae, 1) => (Transfer(Part::Everything), Load, 512),
            (0xae, 2) => (Transfer(Part::Mxcsr), Load, 4),
            (0xae, 3) => (Transfer(Part::Mxcsr), Store, 4),
            _ => return None,
        };
        Some(Self { effect, access: Some(Access { kind, size, aligned: effect == Transfer(Part::Everything) }) })
    }

    /// Whether it first raises an exception that an earlier instruction has left pending.
    pub fn waits(&self) -> bool {
        match self.effect {
            Effect::StatusToAx | Effect::Initialize | Effect::Control => false,
            Effect::Transfer(Part::Mxcsr | Part::Everything) => false,
            Effect::Transfer(_) => self.access.is_some_and(|access| access.kind == Load),
            _ => true,
        }
    }
}

fn on_registers(opcode: &Opcode) -> Option<Effect> {
    Some(match (opcode.byte, opcode.modrm) {
        (0xd9, 0xf0) => Effect::Function(Function::PowerLessOne),
        (0xd9, 0xf1) => Effect::Function(Function::Log),
        (0xd9, 0xf2) => Effect::Function(Function::Tangent),
        (0xd9, 0xf3) => Effect::Function(Function::Angle),
        (0xd9, 0xf9) => Effect::Function(Function::LogOfOneMore),
        (0xd9, 0xfb) => Effect::Function(Function::SineAndCosine),
        (0xd9, 0xfe) => Effect::Function(Function::Sine),
        (0xd9, 0xff) => Effect::Function(Function::Cosine),
        (0xda | 0xdb, 0xc0..=0xdf) => Effect::MoveIf,
        (0xdb | 0xdf, 0xe8..=0xf7) => Effect::Compare,
        (0xdf, 0xe0) => Effect::StatusToAx,
        (0xdb, 0xe2) => Effect::Control,
        (0xdb, 0xe3) => Effect::Initialize,
        (0xd8 | 0xdc, _)
        | (0xd9, 0xc0..=0xd0 | 0xd8..=0xe1 | 0xe4 | 0xe5 | 0xe8..=0xee | 0xf0..)
        | (0xda, 0xe9)
        | (0xdd, 0xc0..=0xef)
        | (0xde, 0xc0..=0xd7 | 0xd9 | 0xe0..)
        | (0xdf, 0xc0..=0xdf) => Effect::Compute,
        _ => return None,
    })
}
