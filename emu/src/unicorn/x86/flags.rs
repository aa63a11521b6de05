//! Works out the lazy flags without a call, where the last instruction to set them is known. Every rotation needs that.

use super::super::sys::*;
use crate::unicorn::assembler::Operand::Number;
use crate::unicorn::assembler::*;

const CARRY: i64 = 1;
const ADJUST: i64 = 1 << 4;
const OVERFLOW_SHIFT: i64 = 11;
/// Those that `lahf` loads.
const LOW_FLAGS: i64 = 0xd5;

/// Does the work of a helper in place, if it can, and leaves the result in RAX.
pub fn inline(asm: &mut Assembler, function: usize, inputs: &[Operand]) -> bool {
    let &[result, source, second_source, Number(state)] = inputs else { return false };
    if function != helper_cc_compute_all as *const () as usize {
        return false;
    }
    let (size, operation, undo) = match state as CCOp {
        CC_OP_ADCOX => {
            asm.load(Size::Word, RAX, second_source);
            asm.shift(Size::Word, Shift::Left, RAX, Number(OVERFLOW_SHIFT));
            asm.arithmetic(Size::Word, Arithmetic::Or, RAX, result);
            asm.load(Size::Word, RDX, source);
            asm.arithmetic(Size::Word, Arithmetic::And, RDX, Number(!(CARRY | 1 << OVERFLOW_SHIFT)));
            asm.arithmetic(Size::Word, Arithmetic::Or, RAX, RDX);
            return true;
        }
        CC_OP_ADDL => (Size::Word, Arithmetic::Add, Some(Arithmetic::Sub)),
        CC_OP_ADDQ => (Size::Quad, Arithmetic::Add, Some(Arithmetic::Sub)),
        CC_OP_SUBL => (Size::Word, Arithmetic::Sub, Some(Arithmetic::Add)),
        CC_OP_SUBQ => (Size::Quad, Arithmetic::Sub, Some(Arithmetic::Add)),
        CC_OP_LOGICL => (Size::Word, Arithmetic::Or, None),
        CC_OP_LOGICQ => (Size::Quad, Arithmetic::Or, None),
        _ => return false,
    };
    // The host does the operation again.
    asm.load(size, RAX, result);
    undo.into_iter().for_each(|undo| asm.arithmetic(size, undo, RAX, source));
    asm.arithmetic(size, operation, RAX, undo.map_or(RAX.into(), |_| source));
    // `seto cl`, `lahf`, `movzx eax, ah` and `movzx ecx, cl`
    asm.bytes(&[0x0f, 0x90, 0xc1, 0x9f, 0x0f, 0xb6, 0xc4, 0x0f, 0xb6, 0xc9]);
    asm.arithmetic(Size::Word, Arithmetic::And, RAX, Number(undo.map_or(LOW_FLAGS & !ADJUST, |_| LOW_FLAGS)));
    asm.shift(Size::Word, Shift::Left, RCX, Number(OVERFLOW_SHIFT));
    asm.arithmetic(Size::Word, Arithmetic::Or, RAX, RCX);
    true
}
