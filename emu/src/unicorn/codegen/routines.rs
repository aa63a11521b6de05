//! The code that all blocks share, at the start of Unicorn's code buffer.

use std::mem::offset_of;

use super::super::ir::Ir;
use super::super::leave;
use super::super::sys::*;
use super::access::{self, TLB_OFFSET};
use super::registers::{ENV, LENT, PINNED, Registers, TLB};
use crate::unicorn::assembler::Operand::Number;
use crate::unicorn::assembler::*;

const KEPT_BY_CALLS: [Reg; 6] = [RBP, RBX, R12, R13, R14, R15];

/// Their addresses.
#[derive(Clone, Copy)]
pub struct Routines {
    /// Returns RAX to Unicorn's loop.
    pub exit: usize,
    /// Is called to store the pinned globals.
    pub save: usize,
    /// Is called to load them, and the address of the TLB, which any helper may move.
    pub restore: usize,
    /// Is called for [`access::slowly`], with the address in RAX, its other arguments in place, and the kind pushed.
    pub access: usize,
    /// Goes on with the block that [`leave::on_jump_miss`] finds, whose arguments are in place.
    pub find: usize,
}

impl Routines {
    /// Writes them, and has Unicorn enter and leave guest code through them. `pinned` are the indices of those globals.
    ///
    /// # Safety
    /// Unicorn must not have translated anything yet.
    pub unsafe fn install(ir: Ir, pinned: [usize; PINNED.len()]) -> Self {
        const RET: u8 = 0xc3;
        let context = ir.context();
        let asm = &mut Assembler { code: Vec::new(), start: context.code_gen_ptr as usize };
        let homes = pinned.map(|temp| Registers::home(ir, temp));

        let save = asm.here();
        homes.iter().zip(PINNED).for_each(|(&(home, size), reg)| asm.store(size, home, reg));
        asm.bytes(&[RET]);

        let restore = asm.here();
        homes.iter().zip(PINNED).for_each(|(&(home, size), reg)| asm.load(size, reg, home));
        asm.load(Size::Quad, TLB, at(ENV, TLB_OFFSET + offset_of!(CPUTLBDescFast, table) as isize));
        asm.bytes(&[RET]);

        // A word for each temporary, and one that aligns the stack.
        let frame = Number(((context.temps.len() | 1) * size_of::<u64>()) as i64);
        context.code_gen_prologue = asm.here() as _;
        KEPT_BY_CALLS.into_iter().for_each(|reg| asm.push(reg));
        asm.arithmetic(Size::Quad, Arithmetic::Sub, RSP, frame);
        asm.load(Size::Quad, ENV, RDI);
        asm.call(restore);
        asm.jump_through(RSI);

        context.code_gen_epilogue = asm.here() as _;
        asm.load(Size::Word, RAX, Number(0));
        let exit = asm.here();
        asm.call(save);
        asm.arithmetic(Size::Quad, Arithmetic::Add, RSP, frame);
        KEPT_BY_CALLS.into_iter().rev().for_each(|reg| asm.pop(reg));
        asm.bytes(&[RET]);

        let access = asm.here();
        LENT.into_iter().for_each(|reg| asm.push(reg));
        asm.call(save);
        asm.load(Size::Quad, RDI, ENV);
        asm.load(Size::Quad, RSI, RAX);
        asm.load(Size::Word, R8, at(RSP, ((LENT.len() + 1) * size_of::<u64>()) as isize));
        const { assert!(LENT.len().is_multiple_of(2), "the stack stays aligned") };
        asm.call_far(access::slowly as *const () as usize);
        asm.call(restore);
        LENT.into_iter().rev().for_each(|reg| asm.pop(reg));
        // `ret 8`
        asm.bytes(&[0xc2, 8, 0]);

        let find = asm.here();
        asm.call(save);
        asm.call_far(leave::on_jump_miss as *const () as usize);
        asm.call(restore);
        asm.jump_through(RAX);

        // SAFETY: the buffer is far larger, and its one region starts afresh at `region.start` when it is full.
        unsafe { context.code_gen_ptr.cast::<u8>().copy_from_nonoverlapping(asm.code.as_ptr(), asm.code.len()) };
        context.code_gen_ptr = asm.here().next_multiple_of(64) as _;
        context.region.start = context.code_gen_ptr;
        Self { exit, save, restore, access, find }
    }
}
