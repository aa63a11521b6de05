//! The code for the ops that only compute.
#![allow(non_upper_case_globals, reason = "opcodes keep QEMU's names")]

use super::super::sys::*;
use super::registers::Registers;
use crate::unicorn::assembler::Operand::Number;
use crate::unicorn::assembler::*;

/// The host's condition for one of TCG's.
pub fn condition(condition: usize) -> Condition {
    Condition(match condition as TCGCond {
        TCG_COND_LTU => 2,
        TCG_COND_GEU => 3,
        TCG_COND_EQ => 4,
        TCG_COND_NE => 5,
        TCG_COND_LEU => 6,
        TCG_COND_GTU => 7,
        TCG_COND_LT => 12,
        TCG_COND_GE => 13,
        TCG_COND_LE => 14,
        TCG_COND_GT => 15,
        _ => unreachable!("TCG folds the conditions that always or never hold"),
    })
}

impl Registers {
    /// `size` is that of the op.
    pub fn compute(&mut self, opcode: TCGOpcode, size: Size) {
        use Size::{Byte, Half, Quad, Word};
        let op = self.live.op;
        match opcode {
            INDEX_op_movi_i32 => self.finish(Number((op.arg(1) as u32).into())),
            INDEX_op_movi_i64 => self.finish(Number(op.arg(1) as i64)),
            // A word is kept with zeros above it, but this is also how a quad is cut to one.
            INDEX_op_mov_i32 if self.ir.is_quad(op.arg(1)) => self.extend(Word, Word, false),
            INDEX_op_extu_i32_i64 if matches!(self.peek(1), Operand::Memory(..)) => self.extend(Quad, Word, false),
            INDEX_op_mov_i32 | INDEX_op_mov_i64 | INDEX_op_extu_i32_i64 => {
                let value = self.input(1);
                self.finish(value);
            }
            INDEX_op_ext8u_i32 | INDEX_op_ext8u_i64 => self.extend(size, Byte, false),
            INDEX_op_ext8s_i32 | INDEX_op_ext8s_i64 => self.extend(size, Byte, true),
            INDEX_op_ext16u_i32 | INDEX_op_ext16u_i64 => self.extend(size, Half, false),
            INDEX_op_ext16s_i32 | INDEX_op_ext16s_i64 => self.extend(size, Half, true),
            INDEX_op_ext32u_i64 | INDEX_op_extrl_i64_i32 => self.extend(size, Word, false),
            INDEX_op_ext32s_i64 | INDEX_op_ext_i32_i64 => self.extend(Quad, Word, true),

            INDEX_op_ld8u_i32 | INDEX_op_ld8u_i64 => self.load(size, Byte, false),
            INDEX_op_ld8s_i32 | INDEX_op_ld8s_i64 => self.load(size, Byte, true),
            INDEX_op_ld16u_i32 | INDEX_op_ld16u_i64 => self.load(size, Half, false),
            INDEX_op_ld16s_i32 | INDEX_op_ld16s_i64 => self.load(size, Half, true),
            INDEX_op_ld32u_i64 => self.load(size, Word, false),
            INDEX_op_ld32s_i64 => self.load(size, Word, true),
            INDEX_op_ld_i32 | INDEX_op_ld_i64 => self.load(size, size, false),
            INDEX_op_st8_i32 | INDEX_op_st8_i64 => self.store(Byte),
            INDEX_op_st16_i32 | INDEX_op_st16_i64 => self.store(Half),
            INDEX_op_st_i32 | INDEX_op_st32_i64 => self.store(Word),
            INDEX_op_st_i64 => self.store(Quad),

            INDEX_op_add_i32 | INDEX_op_add_i64 => self.arithmetic(size, Arithmetic::Add),
            INDEX_op_sub_i32 | INDEX_op_sub_i64 => self.arithmetic(size, Arithmetic::Sub),
            INDEX_op_and_i32 | INDEX_op_and_i64 => self.arithmetic(size, Arithmetic::And),
            INDEX_op_or_i32 | INDEX_op_or_i64 => self.arithmetic(size, Arithmetic::Or),
            INDEX_op_xor_i32 | INDEX_op_xor_i64 => self.arithmetic(size, Arithmetic::Xor),
            INDEX_op_shl_i32 | INDEX_op_shl_i64 => self.shift(size, Shift::Left),
            INDEX_op_shr_i32 | INDEX_op_shr_i64 => self.shift(size, Shift::Right),
            INDEX_op_sar_i32 | INDEX_op_sar_i64 => self.shift(size, Shift::RightSigned),
            INDEX_op_rotl_i32 | INDEX_op_rotl_i64 => self.shift(size, Shift::RotateLeft),
            INDEX_op_rotr_i32 | INDEX_op_rotr_i64 => self.shift(size, Shift::RotateRight),
            INDEX_op_mul_i32 | INDEX_op_mul_i64 => self.change(size, |asm, reg, other| {
                let other = asm.in_place(size, other);
                asm.encode(size, &[0x0f, 0xaf], reg, other);
            }),
            INDEX_op_andc_i32 | INDEX_op_andc_i64 => self.change(size, |asm, reg, other| {
                asm.load(size, RCX, other);
                asm.encode(size, &[0xf7], NOT, RCX);
                asm.arithmetic(size, Arithmetic::And, reg, RCX);
            }),
            INDEX_op_not_i32 | INDEX_op_not_i64 => self.change(size, |asm, reg, _| asm.encode(size, &[0xf7], NOT, reg)),
            INDEX_op_neg_i32 | INDEX_op_neg_i64 => self.change(size, |asm, reg, _| asm.encode(size, &[0xf7], NEG, reg)),
            INDEX_op_bswap16_i32 | INDEX_op_bswap16_i64 => self.change(size, |asm, reg, _| asm.swap_bytes(Half, reg)),
            INDEX_op_bswap32_i32 | INDEX_op_bswap32_i64 => self.change(size, |asm, reg, _| asm.swap_bytes(Word, reg)),
            INDEX_op_bswap64_i64 => self.change(size, |asm, reg, _| asm.swap_bytes(Quad, reg)),
            INDEX_op_ctpop_i32 | INDEX_op_ctpop_i64 => self.change(size, |asm, reg, _| {
                asm.bytes(&[0xf3]);
                asm.encode(size, &[0x0f, 0xb8], reg, reg);
            }),
            // The second input is the result for zero.
            INDEX_op_ctz_i32 | INDEX_op_ctz_i64 => self.change(size, |asm, reg, other| {
                asm.load(size, RCX, other);
                asm.encode(size, &[0x0f, 0xbc], reg, reg);
                asm.encode(size, &[0x0f, 0x40 | Condition::EQUAL.0], reg, RCX);
            }),
            INDEX_op_clz_i32 | INDEX_op_clz_i64 => self.change(size, |asm, reg, other| {
                let top = Number(size.bits() as i64 - 1);
                asm.load(size, RCX, other);
                asm.arithmetic(size, Arithmetic::Xor, RCX, top);
                asm.encode(size, &[0x0f, 0xbd], reg, reg);
                asm.encode(size, &[0x0f, 0x40 | Condition::EQUAL.0], reg, RCX);
                asm.arithmetic(size, Arithmetic::Xor, reg, top);
            }),

            INDEX_op_extrh_i64_i32 => self.extract(Quad, Shift::Right, 32, 32),
            INDEX_op_extract_i32 | INDEX_op_extract_i64 => self.extract(size, Shift::Right, op.arg(2), op.arg(3)),
            INDEX_op_sextract_i32 => self.extract(size, Shift::RightSigned, op.arg(2), op.arg(3)),
            INDEX_op_extract2_i32 | INDEX_op_extract2_i64 => self.change(size, |asm, reg, other| {
                let high = asm.in_register(size, other, RCX);
                asm.encode(size, &[0x0f, 0xac], high, reg);
                asm.bytes(&[op.arg(3) as u8]);
            }),
            // TCG asks only for the lowest byte, the next, or both.
            INDEX_op_deposit_i32 | INDEX_op_deposit_i64 => self.change(size, |asm, reg, other| {
                let (offset, field) = (op.arg(3) as i64, if op.arg(4) == 8 { Byte } else { Half });
                (offset > 0).then(|| asm.shift(size, Shift::RotateRight, reg, Number(offset)));
                asm.store(field, reg, other);
                (offset > 0).then(|| asm.shift(size, Shift::RotateLeft, reg, Number(offset)));
            }),

            INDEX_op_setcond_i32 | INDEX_op_setcond_i64 => {
                let (left, right) = (self.input(1), self.input(2));
                let reg = self.output(1, &[]);
                self.compare(size, left, right);
                self.asm.encode(Byte, &[0x0f, 0x90 | condition(op.arg(3)).0], RAX, RAX);
                self.asm.extend(size, reg, (Byte, false), RAX);
                self.finish(reg);
            }
            INDEX_op_movcond_i32 | INDEX_op_movcond_i64 => {
                self.compare(size, self.peek(1), self.peek(2));
                self.asm.load(size, RAX, self.peek(4));
                let chosen = self.asm.in_place(size, self.peek(3));
                self.asm.encode(size, &[0x0f, 0x40 | condition(op.arg(5)).0], RAX, chosen);
                self.finish(RAX);
            }

            INDEX_op_mulu2_i32 | INDEX_op_mulu2_i64 => self.with_pair(size, &[RAX, RCX], Reg(4)),
            INDEX_op_muls2_i32 | INDEX_op_muls2_i64 => self.with_pair(size, &[RAX, RCX], Reg(5)),
            INDEX_op_divu2_i32 | INDEX_op_divu2_i64 => self.with_pair(size, &[RAX, RDX, RCX], Reg(6)),
            INDEX_op_div2_i32 | INDEX_op_div2_i64 => self.with_pair(size, &[RAX, RDX, RCX], Reg(7)),
            INDEX_op_add2_i32 | INDEX_op_add2_i64 => self.with_carry(size, [Arithmetic::Add, Arithmetic::AddWithCarry]),
            INDEX_op_sub2_i32 | INDEX_op_sub2_i64 => {
                self.with_carry(size, [Arithmetic::Sub, Arithmetic::SubWithBorrow])
            }
            _ => unreachable!("TCG's x86-64 host has no op {opcode}"),
        }
    }

    pub fn compare(&mut self, size: Size, left: Operand, right: Operand) {
        match (left, right) {
            (Operand::Reg(reg), Number(0)) => self.asm.encode(size, &[0x85], reg, reg),
            (Number(_), _) => {
                self.asm.load(size, RAX, left);
                self.asm.arithmetic(size, Arithmetic::Compare, RAX, right);
            }
            _ => self.asm.arithmetic(size, Arithmetic::Compare, left, right),
        }
    }

    fn extend(&mut self, wide: Size, size: Size, is_signed: bool) {
        let value = self.input(1);
        let reg = self.output(1, &[]);
        self.asm.extend(wide, reg, (size, is_signed), value);
        self.finish(reg);
    }

    /// The host's memory that the op means.
    fn host_address(&mut self) -> Operand {
        let base = self.input(1);
        at(self.asm.in_register(Size::Quad, base, RAX), self.live.op.arg(2) as isize)
    }

    fn load(&mut self, wide: Size, size: Size, is_signed: bool) {
        let address = self.host_address();
        let reg = self.output(1, &[]);
        self.asm.extend(wide, reg, (size, is_signed), address);
        self.finish(reg);
    }

    fn store(&mut self, size: Size) {
        let (mut value, address) = (self.input(0), self.host_address());
        if matches!(value, Operand::Memory(..)) && !self.ir.is_quad(self.live.op.arg(0)) {
            value = self.asm.in_register(Size::Word, value, RCX).into();
        }
        self.asm.store(size, address, value);
        self.release_inputs();
    }

    /// Has `write` change a copy of the first input, given the second if there is one. That must leave RAX alone.
    fn change(&mut self, size: Size, write: impl FnOnce(&mut Assembler, Reg, Operand)) {
        self.change_input(size, [1, 2], write);
    }

    fn change_input(
        &mut self,
        size: Size,
        [first, second]: [usize; 2],
        write: impl FnOnce(&mut Assembler, Reg, Operand),
    ) {
        let value = self.input(first);
        let other = if self.live.inputs > 1 { self.input(second) } else { Number(0) };
        let reg = self.output(first, &[other]);
        self.asm.load(size, reg, value);
        write(&mut self.asm, reg, other);
        self.finish(reg);
    }

    fn arithmetic(&mut self, size: Size, operation: Arithmetic) {
        let (left, right) = (self.input(1), self.input(2));
        let swaps = operation != Arithmetic::Sub && self.reusable(1).is_none() && self.reusable(2).is_some();
        let sum = match (operation, left, right) {
            _ if self.reusable(1).is_some() => None,
            (Arithmetic::Add, Operand::Reg(base), Operand::Reg(index)) => Some(Operand::Memory(base, Some(index), 0)),
            (Arithmetic::Add | Arithmetic::Sub, Operand::Reg(base), Number(number)) => {
                let number = if operation == Arithmetic::Sub { number.wrapping_neg() } else { number };
                size.immediate(number).map(|offset| Operand::Memory(base, None, offset))
            }
            _ => None,
        };
        if self.changes_home(1, size) {
            self.asm.arithmetic(size, operation, left, right);
            self.release_inputs();
        } else if let Some(sum) = sum {
            let reg = self.output(2, &[]);
            self.asm.load_address(size, reg, sum);
            self.finish(reg);
        } else {
            let mut flags = None;
            self.change_input(size, if swaps { [2, 1] } else { [1, 2] }, |asm, reg, other| {
                asm.arithmetic(size, operation, reg, other);
                flags = Some((asm.here(), size, reg));
            });
            self.flags = flags;
        }
    }

    fn shift(&mut self, size: Size, shift: Shift) {
        self.change(size, |asm, reg, count| asm.shift(size, shift, reg, count));
    }

    fn extract(&mut self, size: Size, down: Shift, offset: usize, bits: usize) {
        let size = if offset + bits <= Size::Word.bits() { Size::Word } else { size };
        self.change(size, |asm, reg, _| {
            let above = size.bits() - offset - bits;
            (above > 0).then(|| asm.shift(size, Shift::Left, reg, Number(above as i64)));
            asm.shift(size, down, reg, Number((above + offset) as i64));
        });
    }

    /// A multiplication or division by RCX, which takes its inputs in these registers.
    fn with_pair(&mut self, size: Size, inputs: &[Reg], operation: Reg) {
        inputs.iter().zip(2..).for_each(|(&reg, input)| self.asm.load(size, reg, self.peek(input)));
        self.asm.encode(size, &[0xf7], operation, RCX);
        self.finish_pair();
    }

    fn with_carry(&mut self, size: Size, operations: [Arithmetic; 2]) {
        for (half, (reg, operation)) in [RAX, RDX].into_iter().zip(operations).enumerate() {
            self.asm.load(size, reg, self.peek(2 + half));
            self.asm.arithmetic(size, operation, reg, self.peek(4 + half));
        }
        self.finish_pair();
    }

    fn finish_pair(&mut self) {
        self.finish(RAX);
        self.give(1, RDX.into());
    }
}

/// What chooses these among the instructions of the opcode `0xf7`.
const NOT: Reg = Reg(2);
const NEG: Reg = Reg(3);
