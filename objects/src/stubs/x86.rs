//! The PLT entries that GNU ld, gold, lld and mold write for x86.

use pwb_counters::{Isa, Role};

use super::{Decoded, Operand};
use crate::starts::padding;

const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const ENDBR32: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfb];
const BND: &[u8] = &[0xf2];
const PUSH_R11: &[u8] = &[0x41, 0x53];

// Each of these has a 32-bit operand.
const MOV_TO_R11: &[u8] = &[0x41, 0xbb];
const PUSH: &[u8] = &[0x68];
const PUSH_MEMORY: &[u8] = &[0xff, 0x35];
const PUSH_FROM_EBX: &[u8] = &[0xff, 0xb3];
const JMP: &[u8] = &[0xe9];
const JMP_MEMORY: &[u8] = &[0xff, 0x25];
const JMP_FROM_EBX: &[u8] = &[0xff, 0xa3];

/// The size of an i386 relocation. There an entry pushes an offset into the table, and on x86-64 an index.
const REL_SIZE: usize = 8;

/// Recognises the entry that `code`, which is at `address`, starts with. On i386, `ebx` points to `got`.
pub fn decode(isa: Isa, code: &[u8], address: u64, got: u64) -> Option<Decoded> {
    let mut cursor = Cursor { code, offset: 0 };
    cursor.skip(if isa == Isa::X86_64 { ENDBR64 } else { ENDBR32 });
    // mold passes the relocation's index in r11.
    cursor.skip(PUSH_R11);
    cursor.take(MOV_TO_R11);

    let (role, operand) = if let Some(pushed) = cursor.push_and_jump() {
        (Role::Binder, Operand::Relocation(if isa == Isa::X86_64 { pushed } else { pushed / REL_SIZE }))
    } else {
        let is_header = cursor.take(PUSH_MEMORY).or_else(|| cursor.take(PUSH_FROM_EBX)).is_some();
        cursor.skip(BND);
        let slot = match (cursor.take(JMP_MEMORY), isa) {
            (Some(distance), Isa::X86_64) => (address + cursor.offset as u64).wrapping_add_signed(distance.into()),
            (Some(slot), _) => u64::from(slot as u32),
            (None, _) => got.wrapping_add_signed(cursor.take(JMP_FROM_EBX)?.into()),
        };
        cursor.push_and_jump();
        if is_header { (Role::Binder, Operand::Resolver) } else { (Role::Stub, Operand::Slot(slot)) }
    };
    let size = cursor.offset.next_multiple_of(if role == Role::Binder { 16 } else { 8 });
    let rest = code.get(cursor.offset..size)?;
    (padding(isa, rest) == rest.len()).then_some(Decoded { size: size as u64, role, operand })
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    code: &'a [u8],
    offset: usize,
}

impl Cursor<'_> {
    fn skip(&mut self, optional: &[u8]) {
        if self.code[self.offset..].starts_with(optional) {
            self.offset += optional.len();
        }
    }

    /// Moves past an instruction with this opcode, if that is next, and returns its operand.
    fn take(&mut self, opcode: &[u8]) -> Option<i32> {
        let operand = self.code[self.offset..].strip_prefix(opcode)?.first_chunk()?;
        self.offset += opcode.len() + operand.len();
        Some(i32::from_le_bytes(*operand))
    }

    /// Moves past the lazy half of an entry, if that is next, and returns what it pushes.
    fn push_and_jump(&mut self) -> Option<usize> {
        let mut ahead = *self;
        let pushed = ahead.take(PUSH)?;
        ahead.skip(BND);
        ahead.take(JMP)?;
        *self = ahead;
        Some(pushed as u32 as usize)
    }
}
