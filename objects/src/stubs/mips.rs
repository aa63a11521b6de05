//! The stubs that linkers write for MIPS o32.

use pwb_counters::Role;

use super::{Decoded, Operand};
use crate::image::Image;
use crate::mips::{Flow, LUI_GP, Word};

// Opcodes with their registers: the upper halves of instructions.
const LUI_T7: u32 = 0x3c0f;
const LUI_T8: u32 = 0x3c18;
const LUI_T9: u32 = 0x3c19;
const LW_T9_FROM_GP: u32 = 0x8f99;
const LW_T9_FROM_T7: u32 = 0x8df9;
const ADDIU_T8_T7: u32 = 0x25f8;
const ADDIU_T9_T9: u32 = 0x2739;

// Whole instructions.
const LW_T9_RESOLVER: u32 = 0x8f99_8010;
const SUBU_T8_T8_GP: u32 = 0x031c_c023;
/// `move t7, ra`, as `or` and as `addu`.
const SAVE_RA: [u32; 2] = [0x03e0_7825, 0x03e0_7821];

/// A MIPS16 PLT entry. The address of its slot follows.
const MIPS16_ENTRY: [u16; 6] = [0xb203, 0x9a60, 0x651a, 0xeb00, 0x653b, 0x6500];

/// Recognises the stub that `code`, which is at `address`, starts with.
pub fn decode(image: &Image, code: &[u8], address: u64) -> Option<Decoded> {
    let word = |index: usize| image.words(code.get(4 * index..)?).next();
    let found = |size, role, operand| Some(Decoded { size, role, operand });
    let pair = |high: u32, low: u32| u64::from(Word(high).with_low(Word(low)));

    let first = word(0)?;
    match first >> 16 {
        // The header of the PLT that programs without PIC have.
        LUI_GP if word(1)? >> 16 == LW_T9_FROM_GP && word(3)? == SUBU_T8_T8_GP => {
            found(32, Role::Binder, Operand::Resolver)
        }
        // An entry of that PLT. The `addiu` is before the jump or in its delay slot.
        LUI_T7 if word(1)? >> 16 == LW_T9_FROM_T7 && [word(2)? >> 16, word(3)? >> 16].contains(&ADDIU_T8_T7) => {
            found(16, Role::Stub, Operand::Slot(pair(first, word(1)?)))
        }
        // An entry of `.MIPS.stubs` calls the resolver with a symbol's index in t8, which may need a `lui` too.
        LW_T9_FROM_GP if first == LW_T9_RESOLVER && SAVE_RA.contains(&word(1)?) => match word(2)? >> 16 {
            LUI_T8 => found(20, Role::Binder, Operand::Symbol(word(2)? << 16 | word(4)? & 0xffff)),
            _ => found(16, Role::Binder, Operand::Symbol(word(3)? & 0xffff)),
        },
        // A `.pic.` stub sets t9 for a PIC function, and then falls into it or jumps to it.
        LUI_T9 if word(1)? >> 16 == ADDIU_T9_T9 && pair(first, word(1)?) == address + 8 => {
            found(8, Role::Stub, Operand::Address(address + 8))
        }
        LUI_T9 if word(2)? >> 16 == ADDIU_T9_T9 => {
            let target = pair(first, word(2)?);
            let jumps_there = Word(word(1)?).flow(address + 4) == Flow::Jump(target);
            found(16, Role::Stub, Operand::Address(target)).filter(|_| jumps_there)
        }
        upper if upper == MIPS16_ENTRY[usize::from(!image.isa.is_big_endian())].into() => {
            let matches = (0..).zip(MIPS16_ENTRY).all(|(index, half)| image.half_at(address + 2 * index) == Some(half));
            found(16, Role::Stub, Operand::Slot(word(3)?.into())).filter(|_| matches)
        }
        _ => None,
    }
}
