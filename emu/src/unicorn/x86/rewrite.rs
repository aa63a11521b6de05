//! Has the host run the guest's x87, MMX and SSE instructions itself.
//!
//! Unicorn's helpers for them are slow and often wrong: they keep no exception flags, take x87 operands through
//! doubles, check no alignment, and read more memory than some instructions do. So of Unicorn's translation only the
//! address is kept. A memory operand is copied to or from a buffer by ordinary guest accesses, and the host's
//! instruction works on that buffer and on registers. It never sees an address of the guest's.
#![allow(non_upper_case_globals, reason = "opcodes keep QEMU's names")]

use std::cell::Cell;
use std::mem::offset_of;

use super::super::engine::Unicorn;
use super::super::ir::{Emitter, Globals, Ir, Op, Temp};
use super::super::sys::*;
use super::host_code::{self, Code};
use super::units::{self, BUFFER};
use super::{Env, integer, vector, x87};
use crate::Protection;
use crate::x86::{Access, Form, Opcode};

/// CF, PF, AF, ZF, SF and OF.
const ARITHMETIC_FLAGS: u64 = 0x8d5;

/// Rewrites the ops of each such instruction in a block, and mends a few others.
pub fn rewrite(engine: &mut Unicorn, ir: Ir, tb: &TranslationBlock) {
    rewrite_instructions(engine, ir, tb);
    // As a global, the pc is known where it is a constant, and is stored only where it is needed. Unicorn loads it only
    // after a helper, when it is in memory.
    for op in ir.ops().filter(|&op| sets_pc(op)) {
        op.set_opcode(INDEX_op_mov_i64);
        op.set_arg(1, op.arg(0));
        op.set_arg(0, engine.pc.0);
    }
}

fn sets_pc(op: Op) -> bool {
    op.opcode() == INDEX_op_st_i64 && op.arg(2) == offset_of!(Env, eip)
}

fn rewrite_instructions(engine: &mut Unicorn, ir: Ir, tb: &TranslationBlock) {
    let (guest, mut code) = (engine.guest(), vec![0; tb.size.into()]);
    // Unicorn has just fetched these bytes.
    let _ = guest.memory.space(guest.space).read_as(Protection::READ, tb.pc, &mut code);
    let starts: Vec<_> = ir.ops().filter(|op| op.opcode() == INDEX_op_insn_start).collect();
    let offset = |start: &Op| start.arg(0) - tb.pc as usize;
    let long_mode = tb.flags & HF_CS64_MASK != 0;
    let has_x87 = &Cell::new(false);
    let temps = [(); 3].map(|()| ir.temp());
    for (index, &start) in starts.iter().enumerate() {
        let bytes = &code[offset(&start)..starts.get(index + 1).map_or(code.len(), offset)];
        let opcode = Opcode::parse(bytes, long_mode);
        let (form, remedy) = (Form::of(&opcode), integer::remedy(&opcode, long_mode));
        if form.is_none() && remedy.is_none() {
            continue;
        }
        let ops: Vec<_> = std::iter::successors(start.next(), |op| op.next()).take_while(|&op| !ends(op)).collect();
        // Unicorn raises an exception by setting the pc and calling a helper.
        let after = ops.last().unwrap_or(&start).next().filter(|op| op.opcode() != INDEX_op_insn_start);
        if std::iter::successors(after, |op| op.next()).any(|op| calls(op, helper_raise_exception as _)) {
            return;
        }
        let instruction = Instruction { ir, tb, long_mode, opcode, bytes, start, ops, has_x87, temps };
        match form {
            Some(Form::Vector(form)) => vector::rewrite(&instruction, &form),
            Some(Form::X87(form)) => x87::rewrite(&instruction, &form),
            _ => remedy.into_iter().for_each(|remedy| remedy(&instruction)),
        }
    }
}

/// Whether an op is past its instruction: it starts the next, or sets the pc to leave the block.
fn ends(op: Op) -> bool {
    op.opcode() == INDEX_op_insn_start || sets_pc(op)
}

fn calls(op: Op, helper: *const ()) -> bool {
    op.as_call().is_some_and(|call| call.function == helper as usize)
}

/// The address of a guest access. The helpers for long x87 operands take it after the registers.
fn address_in(op: Op) -> Option<Temp> {
    match op.opcode() {
        INDEX_op_qemu_ld_i32 | INDEX_op_qemu_ld_i64 | INDEX_op_qemu_st_i32 | INDEX_op_qemu_st_i64 => {
            Some(Temp(op.arg(1)))
        }
        _ => op.as_call().filter(|call| call.input_count() > 1).map(|call| call.input(1)),
    }
}

/// An instruction as Unicorn has translated it.
pub struct Instruction<'a> {
    pub ir: Ir,
    tb: &'a TranslationBlock,
    pub long_mode: bool,
    pub opcode: Opcode,
    pub bytes: &'a [u8],
    /// Its `insn_start`.
    pub start: Op,
    ops: Vec<Op>,
    /// An earlier instruction of the block has loaded the x87.
    has_x87: &'a Cell<bool>,
    /// Free for the new ops.
    pub temps: [Temp; 3],
}

impl Instruction<'_> {
    /// Whether exceptions may be unmasked.
    pub fn may_trap(&self) -> bool {
        self.tb.flags & units::UNMASKED != 0
    }

    pub fn address(&self) -> u64 {
        self.start.arg(0) as u64
    }

    /// Has the guest's x87 in the host's. If the instruction waits, it also raises any exception that is pending, which
    /// the host's must never find. This is added last, since it goes in front of all other ops.
    pub fn prepare_x87(&self, waits: bool) {
        let writer = self.after(self.start);
        if !self.has_x87.replace(true) {
            writer.host(&units::load_x87());
        }
        if waits && self.may_trap() {
            writer.call(units::raise_pending as _, 0);
        }
    }

    /// The last of its ops with an opcode that Unicorn is known to use for it.
    pub fn last(&self, opcode: TCGOpcode) -> Op {
        *self.ops.iter().rfind(|op| op.opcode() == opcode).expect("the instruction has such an op")
    }

    /// The last op that gives a value to a 64-bit global.
    pub fn last_to_write(&self, global: Temp) -> Option<Op> {
        let writers = [INDEX_op_mov_i64, INDEX_op_movi_i64, INDEX_op_sub_i64, INDEX_op_call];
        self.ops.iter().copied().rfind(|op| writers.contains(&op.opcode()) && op.arg(0) == global.0)
    }

    /// Its first load or store of a word.
    pub fn first_access(&self) -> Op {
        let is_access = |op: &Op| [INDEX_op_qemu_ld_i64, INDEX_op_qemu_st_i64].contains(&op.opcode());
        self.ops.iter().copied().find(is_access).expect("the instruction has an operand in memory")
    }

    pub fn before(&self, op: Op) -> Writer<'_> {
        Writer { instruction: self, at: self.ir.before(op), address: None }
    }

    pub fn after(&self, op: Op) -> Writer<'_> {
        Writer { instruction: self, at: self.ir.after(op), address: None }
    }

    /// Puts other ops in the place of all but those that work out the address and keep track of the lazy flags.
    pub fn replace(&self, access: Option<Access>, write: impl FnOnce(&Writer)) {
        let first_access = access.and_then(|_| self.ops.iter().position(|&op| address_in(op).is_some()));
        let (before, after) = self.ops.split_at(first_access.unwrap_or(0));
        let address = first_access.and_then(|index| address_in(self.ops[index]));
        write(&Writer { address, ..self.after(*before.last().unwrap_or(&self.start)) });
        let calls = before.iter().filter(|op| op.as_call().is_some());
        let is_kept = |op: &Op| [INDEX_op_movi_i32, INDEX_op_movi_i64, INDEX_op_discard].contains(&op.opcode());
        calls.chain(after.iter().filter(|op| !is_kept(op))).for_each(|&op| self.ir.remove(op));
    }
}

/// Adds the new ops of an instruction. Each `offset` is one into the guest's registers.
pub struct Writer<'a> {
    instruction: &'a Instruction<'a>,
    at: Emitter,
    address: Option<Temp>,
}

impl Writer<'_> {
    fn ir(&self) -> Ir {
        self.instruction.ir
    }

    pub fn host(&self, code: &Code) {
        self.at.host_code(&code.0);
    }

    /// Calls a function with the instruction's [`units::Start`] and a constant.
    pub fn call(&self, function: *const (), argument: u64) {
        let Instruction { start, temps, .. } = self.instruction;
        let values = [start.arg(0) as u64, start.arg(1) as u64, argument];
        let arguments = [0, 1, 2].map(|index| self.at.constant(temps[index], values[index]));
        self.at.call_with(function, &arguments, Globals::Read);
    }

    pub fn set(&self, offset: usize, value: u64) {
        self.put(offset, self.at.constant(self.instruction.temps[0], value));
    }

    fn put(&self, offset: usize, value: Temp) {
        self.at.store(value, self.ir().env(), offset as isize);
    }

    fn get(&self, offset: usize) -> Temp {
        self.at.load(self.instruction.temps[0], self.ir().env(), offset as isize)
    }

    fn general(&self, number: u8) -> Temp {
        self.ir().global(self.ir().context().cpu_regs[usize::from(number)])
    }

    pub fn read_general(&self, number: u8, offset: usize) {
        self.put(offset, self.general(number));
    }

    pub fn write_general(&self, number: u8, offset: usize) {
        self.at.load(self.general(number), self.ir().env(), offset as isize);
    }

    /// Writes the low 16 bits of rAX from the buffer.
    pub fn write_ax(&self) {
        let (ax, value) = (self.general(host_code::AX), self.instruction.temps[0]);
        self.at.emit(INDEX_op_ld16u_i64, &[value.0, self.ir().env().0, BUFFER]);
        self.at.emit(INDEX_op_deposit_i64, &[ax.0, ax.0, value.0, 0, 16]);
    }

    /// Unicorn's translator has already noted that the flags will be there in full.
    pub fn write_flags(&self, offset: usize) {
        let flags = self.ir().global(self.ir().context().cpu_cc_src);
        let mask = self.at.constant(self.instruction.temps[1], ARITHMETIC_FLAGS);
        self.at.compute(INDEX_op_and_i64, flags, self.get(offset), mask);
    }

    /// Copies the memory operand to `offset`, and fills up the last word with zeros.
    pub fn load(&self, access: Access, offset: usize) {
        let value = self.instruction.temps[0];
        for piece in pieces(access) {
            self.access(INDEX_op_qemu_ld_i64, value, access, piece);
            self.put(offset + piece, value);
        }
    }

    /// Copies from `offset` to the memory operand.
    pub fn store(&self, access: Access, offset: usize) {
        for piece in pieces(access) {
            let value = self.instruction.temps[0];
            // A load that is wider than the store before it stalls.
            let load = [INDEX_op_ld8u_i64, INDEX_op_ld16u_i64, INDEX_op_ld32u_i64, INDEX_op_ld_i64];
            self.at.emit(load[size_bits(access, piece)], &[value.0, self.ir().env().0, offset + piece]);
            self.access(INDEX_op_qemu_st_i64, value, access, piece);
        }
    }

    /// Faults now if a store to the memory operand would. It may change the operand.
    pub fn probe(&self, access: Access) {
        self.store(access, BUFFER);
    }

    fn access(&self, opcode: TCGOpcode, value: Temp, access: Access, piece: usize) {
        const ALIGN_16: usize = 4 << 4;
        const USER_MMU: usize = 1;
        let (mut address, sum) = (self.address.expect("Unicorn makes the access too"), self.instruction.temps[1]);
        if piece > 0 {
            address = self.at.compute(INDEX_op_add_i64, sum, address, self.at.constant(sum, piece as u64));
        }
        let operation = size_bits(access, piece) | if access.aligned && piece == 0 { ALIGN_16 } else { 0 };
        self.at.emit(opcode, &[value.0, address.0, operation << 4 | USER_MMU]);
    }
}

/// Where each piece of at most a word starts.
fn pieces(access: Access) -> impl Iterator<Item = usize> {
    (0..access.size.into()).step_by(size_of::<u64>())
}

/// The logarithm of a piece's size.
fn size_bits(access: Access, piece: usize) -> usize {
    (usize::from(access.size) - piece).min(size_of::<u64>()).ilog2() as usize
}
