//! Mends the integer instructions that Unicorn runs wrongly.
#![allow(non_upper_case_globals, reason = "opcodes keep QEMU's names")]

use super::super::ir::{Op, Temp};
use super::super::sys::*;
use super::host_code::AX;
use super::rewrite::Instruction;
use crate::x86::Map::{Escaped, Plain};
use crate::x86::Opcode;

/// What an instruction needs, if anything.
pub fn remedy(opcode: &Opcode, long_mode: bool) -> Option<fn(&Instruction)> {
    let on_memory = opcode.register_operand().is_none();
    Some(match (opcode.map, opcode.byte, opcode.reg()) {
        (Plain, 0xf6 | 0xf7, 3) if opcode.locked => negate_before_the_flags,
        (Escaped, 0xb1, _) if long_mode && !opcode.narrow && !opcode.is_wide() => write_one_register,
        (Plain, 0xe0 | 0xe1, _) | (Escaped, 0xc7, 1) => store_flags_state,
        (Escaped, 0x90..=0x9f, _) if on_memory => keep_flags_at_a_fault,
        (Plain, 0xc0 | 0xc1 | 0xd0..=0xd3, 2 | 3) if on_memory => rotate_after_any_fault,
        _ => return None,
    })
}

/// `lock neg` sets the flags from the old value.
fn negate_before_the_flags(instruction: &Instruction) {
    let result = instruction.ir.global(instruction.ir.context().cpu_cc_dst);
    let op = instruction.last_to_write(result).expect("it sets the flags");
    instruction.ir.before(op).emit(INDEX_op_neg_i64, &[op.arg(1), op.arg(1)]);
}

/// A 32-bit `cmpxchg` writes both EAX and its destination, and so clears the upper half of the one that should stay.
fn write_one_register(instruction: &Instruction) {
    let (ir, [old_ax, old_destination, difference]) = (instruction.ir, instruction.temps);
    let (result, zero) = (ir.global(ir.context().cpu_cc_dst), ir.temp());
    let (start, end) = (ir.after(instruction.start), ir.after(instruction.last_to_write(result).expect("it compares")));
    end.emit(INDEX_op_ext32u_i64, &[difference.0, result.0]);
    end.constant(zero, 0);
    let keep = |number: u8, old: Temp, condition: TCGCond| {
        let register = ir.global(ir.context().cpu_regs[usize::from(number)]);
        start.emit(INDEX_op_mov_i64, &[old.0, register.0]);
        end.emit(INDEX_op_movcond_i64, &[register.0, difference.0, zero.0, old.0, register.0, condition as usize]);
    };
    let destination = instruction.opcode.register_operand();
    if destination != Some(AX) {
        keep(AX, old_ax, TCG_COND_EQ);
        destination.into_iter().for_each(|number| keep(number, old_destination, TCG_COND_NE));
    }
}

/// Some instructions work out the lazy flags before their access, and a fault would have that done a second time. So
/// the block keeps the state of the flags up to date here, instead of leaving it to the table that a fault consults.
fn keep_flags_at_a_fault(instruction: &Instruction) {
    let ir = instruction.ir;
    if instruction.last_to_write(ir.global(ir.context().cpu_cc_src)).is_some() {
        store_flags_state(instruction);
        instruction.start.set_arg(1, CC_OP_DYNAMIC as usize);
        set_flags_state(instruction, instruction.first_access(), CC_OP_EFLAGS as usize);
    }
}

/// Stores the state of the lazy flags, where only the translator knows it. `loope` and `loopne` fail to when the count
/// runs out, and `cmpxchg8b` and `cmpxchg16b` always do, which leaves any bit of EFLAGS wrong.
fn store_flags_state(instruction: &Instruction) {
    let state = instruction.start.arg(1);
    if state != CC_OP_DYNAMIC as usize {
        set_flags_state(instruction, instruction.start, state);
    }
}

fn set_flags_state(Instruction { ir, .. }: &Instruction, before: Op, state: usize) {
    ir.before(before).emit(INDEX_op_movi_i32, &[ir.global(ir.context().cpu_cc_op).0, state]);
}

/// `rcl` and `rcr` change the carry before they store. Storing the old value first makes any fault come in time.
fn rotate_after_any_fault(instruction: &Instruction) {
    keep_flags_at_a_fault(instruction);
    let load = instruction.first_access();
    instruction.ir.after(load).emit(INDEX_op_qemu_st_i64, &[0, 1, 2].map(|index| load.arg(index)));
}
