//! The operands of each MMX and SSE instruction, up to SSE4.2 and with AES and `pclmulqdq`.
//!
//! The host runs what is listed here, so nothing may be listed that it would reject.

use std::arch::is_x86_feature_detected as host_has;

use pwb_counters::trace::OperandKind::{Load, Store};

use self::Bank::{General, Mmx, Xmm};
use super::Map::{Escaped, Escaped3A, Escaped38, Plain};
use super::{Access, Opcode};

/// The registers that a field of ModRM chooses from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    General,
    Mmx,
    Xmm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It writes its destination from its operands.
    Compute,
    /// With memory, it copies the low bytes of an XMM register; a load clears the others.
    Move,
    /// It writes only the flags.
    Compare,
    /// It also reads XMM0.
    Blend,
    /// It may read rAX and rDX, and writes the flags and either ECX or XMM0.
    Search { gives_index: bool },
    /// It stores the chosen bytes of a register at rDI.
    MaskedStore,
    /// Its result is an approximation that differs between processors.
    Estimate,
}

#[derive(Clone, Copy, Debug)]
pub struct Vector {
    /// None if the field is part of the opcode.
    pub reg: Option<Bank>,
    /// None if the field names memory.
    pub rm: Option<Bank>,
    pub access: Option<Access>,
    pub effect: Effect,
    /// The destination is `rm`, not `reg`.
    pub writes_rm: bool,
    /// It uses only the low half of each XMM register.
    pub scalar: bool,
    pub has_immediate: bool,
    /// The prefix that is part of the opcode.
    pub prefix: Option<u8>,
}

pub fn is_among(opcode: &Opcode) -> bool {
    match opcode.map {
        Plain => false,
        Escaped => matches!(opcode.byte, 0x10..=0x17 | 0x28..=0x2f | 0x50..=0x7f | 0xc2 | 0xc4..=0xc6 | 0xd0..=0xfe),
        Escaped38 => opcode.byte < 0xf0,
        Escaped3A => true,
    }
}

// The prefixes, by the types that they choose for arithmetic.
const PS: Option<u8> = None;
const PD: Option<u8> = Some(0x66);
const SS: Option<u8> = Some(0xf3);
const SD: Option<u8> = Some(0xf2);

impl Vector {
    pub fn of(opcode: &Opcode) -> Option<Self> {
        if opcode.narrow && opcode.repeat.is_some() {
            return None;
        }
        let prefix = opcode.repeat.or(opcode.narrow.then_some(0x66));
        let form = match opcode.map {
            Escaped => after_0f(opcode, prefix)?,
            Escaped38 if host_has!("sse4.2") => after_0f38(opcode.byte, prefix)?,
            Escaped3A if host_has!("sse4.2") => after_0f3a(opcode, prefix)?.immediate(),
            _ => return None,
        };
        let form = if opcode.register_operand().is_some() { form.register_only() } else { form.memory_only() };
        (form.rm.is_some() || form.access.is_some()).then_some(Self { prefix, ..form })
    }

    /// `reg` is written, from a register of `rm` or from so many bytes of memory.
    fn new(reg: Bank, rm: Bank, size: u16) -> Self {
        Self {
            reg: Some(reg),
            rm: Some(rm),
            access: Some(Access { kind: Load, size, aligned: size == 16 }),
            effect: Effect::Compute,
            writes_rm: false,
            scalar: false,
            has_immediate: false,
            prefix: None,
        }
    }

    fn does(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    fn store(self) -> Self {
        Self { writes_rm: true, access: self.access.map(|access| Access { kind: Store, ..access }), ..self }
    }

    fn unaligned(self) -> Self {
        Self { access: self.access.map(|access| Access { aligned: false, ..access }), ..self }
    }

    fn scalar(self) -> Self {
        Self { scalar: true, ..self }
    }

    fn immediate(self) -> Self {
        Self { has_immediate: true, ..self }
    }

    fn register_only(self) -> Self {
        Self { access: None, ..self }
    }

    fn memory_only(self) -> Self {
        Self { rm: None, ..self }
    }
}

fn xmm(size: u16) -> Vector {
    Vector::new(Xmm, Xmm, size)
}

fn copy(size: u16) -> Vector {
    xmm(size).does(Effect::Move)
}

fn mmx(size: u16) -> Vector {
    Vector::new(Mmx, Mmx, size)
}

/// Integer instructions work on MMX registers unless they have a prefix.
fn bank(prefix: Option<u8>) -> Bank {
    if prefix.is_some() { Xmm } else { Mmx }
}

fn integers(prefix: Option<u8>) -> Vector {
    if prefix.is_some() { xmm(16) } else { mmx(8) }
}

fn floats(prefix: Option<u8>) -> Vector {
    match prefix {
        SS => xmm(4).scalar(),
        SD => xmm(8).scalar(),
        _ => xmm(16),
    }
}

fn word_size(opcode: &Opcode) -> u16 {
    if opcode.is_wide() { 8 } else { 4 }
}

fn after_0f(opcode: &Opcode, prefix: Option<u8>) -> Option<Vector> {
    let word = Vector::new(bank(prefix), General, word_size(opcode));
    let shift = Vector { reg: None, ..integers(prefix).store().register_only().immediate() };
    Some(match (opcode.byte, prefix) {
        // Moves.
        (0x10, _) => floats(prefix).does(Effect::Move).unaligned(),
        (0x11, _) => floats(prefix).does(Effect::Move).unaligned().store(),
        (0x12 | 0x16, PS) | (0x12, SD) => xmm(8),
        (0x12 | 0x16, PD) => xmm(8).memory_only(),
        (0x13 | 0x17, PS | PD) => xmm(8).store().memory_only(),
        (0x28, PS | PD) | (0x6f, PD) => copy(16),
        (0x29, PS | PD) | (0x7f, PD) => copy(16).store(),
        (0x2b, PS | PD) | (0xe7, PD) => copy(16).store().memory_only(),
        (0x6f, SS) => copy(16).unaligned(),
        (0x7f, SS) => copy(16).unaligned().store(),
        (0xf0, SD) => copy(16).unaligned().memory_only(),
        (0x7e, SS) => copy(8),
        (0xd6, PD) => copy(8).store(),
        (0x6f, PS) => mmx(8),
        (0x7f, PS) => mmx(8).store(),
        (0xe7, PS) => mmx(8).store().memory_only(),
        (0x6e, PS | PD) => word,
        (0x7e, PS | PD) => word.store(),
        (0xd6, SS) => Vector::new(Xmm, Mmx, 8).register_only(),
        (0xd6, SD) => Vector::new(Mmx, Xmm, 8).register_only(),
        (0xf7, PS | PD) => integers(prefix).does(Effect::MaskedStore).register_only(),
        // Floating point.
        (0x51 | 0x58 | 0x59 | 0x5c..=0x5f, _) | (0x5a, PD | SS | SD) => floats(prefix),
        (0x52 | 0x53, PS | SS) => floats(prefix).does(Effect::Estimate),
        (0xc2, _) => floats(prefix).immediate(),
        (0x2e | 0x2f, PS) => floats(SS).does(Effect::Compare),
        (0x2e | 0x2f, PD) => floats(SD).does(Effect::Compare),
        (0x14 | 0x15 | 0x54..=0x57, PS | PD) | (0x12 | 0x16, SS) | (0x7c | 0x7d | 0xd0, PD | SD) => xmm(16),
        (0xc6, PS | PD) => xmm(16).immediate(),
        // Conversions.
        (0x5b, PS | PD | SS) | (0xe6, PD | SD) => xmm(16),
        (0x5a, PS) | (0xe6, SS) => xmm(8),
        (0x2a, PS | PD) => Vector::new(Xmm, Mmx, 8),
        (0x2a, _) => word.scalar(),
        (0x2c | 0x2d, PS) => Vector::new(Mmx, Xmm, 8),
        (0x2c | 0x2d, PD) => Vector::new(Mmx, Xmm, 16),
        (0x2c | 0x2d, _) => Vector { reg: Some(General), ..floats(prefix) },
        // Masks of signs, and single words.
        (0x50, PS | PD) => Vector::new(General, Xmm, 16).register_only(),
        (0xd7, PS | PD) => Vector::new(General, bank(prefix), 16).register_only(),
        (0xc4, PS | PD) => Vector::new(bank(prefix), General, 2).immediate(),
        (0xc5, PS | PD) => Vector::new(General, bank(prefix), 2).register_only().immediate(),
        // Integers.
        (0x60..=0x62, PS) => mmx(4),
        (0x6c | 0x6d, PD) => xmm(16),
        (0x70, _) => integers(prefix).immediate(),
        (0x71 | 0x72, PS | PD) if matches!(opcode.reg(), 2 | 4 | 6) => shift,
        (0x73, PS | PD) if matches!((opcode.reg(), prefix), (2 | 6, _) | (3 | 7, PD)) => shift,
        (0x60..=0x6b | 0x74..=0x76 | 0xd1..=0xd5 | 0xd8..=0xe5, PS | PD) => integers(prefix),
        (0xe8..=0xef | 0xf1..=0xf6 | 0xf8..=0xfe, PS | PD) => integers(prefix),
        _ => return None,
    })
}

fn after_0f38(byte: u8, prefix: Option<u8>) -> Option<Vector> {
    Some(match (byte, prefix) {
        (0x00..=0x0b | 0x1c..=0x1e, PS | PD) => integers(prefix),
        (0x28 | 0x29 | 0x2b | 0x37..=0x41, PD) => xmm(16),
        (0x10 | 0x14 | 0x15, PD) => xmm(16).does(Effect::Blend),
        (0x17, PD) => xmm(16).does(Effect::Compare),
        (0x2a, PD) => copy(16).memory_only(),
        // pmovsx and pmovzx.
        (0x20 | 0x23 | 0x25 | 0x30 | 0x33 | 0x35, PD) => xmm(8),
        (0x21 | 0x24 | 0x31 | 0x34, PD) => xmm(4),
        (0x22 | 0x32, PD) => xmm(2),
        (0xdb..=0xdf, PD) if host_has!("aes") => xmm(16),
        _ => return None,
    })
}

fn after_0f3a(opcode: &Opcode, prefix: Option<u8>) -> Option<Vector> {
    let element = |size| Vector::new(Xmm, General, size);
    Some(match (opcode.byte, prefix) {
        (0x0f, PS | PD) => integers(prefix),
        (0x08 | 0x09 | 0x0c..=0x0e | 0x40..=0x42, PD) => xmm(16),
        (0x0a, PD) => floats(SS),
        (0x0b, PD) => floats(SD),
        // pextr and extractps; pinsr and insertps.
        (0x14, PD) => element(1).store(),
        (0x15, PD) => element(2).store(),
        (0x16, PD) => element(word_size(opcode)).store(),
        (0x17, PD) => element(4).store(),
        (0x20, PD) => element(1),
        (0x21, PD) => xmm(4),
        (0x22, PD) => element(word_size(opcode)),
        (0x60..=0x63, PD) => xmm(16).unaligned().does(Effect::Search { gives_index: opcode.byte & 1 != 0 }),
        (0x44, PD) if host_has!("pclmulqdq") => xmm(16),
        (0xdf, PD) if host_has!("aes") => xmm(16),
        _ => return None,
    })
}
