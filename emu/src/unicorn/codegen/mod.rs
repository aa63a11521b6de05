//! Turns a block's TCG ops into host code, in place of TCG's own code generator.
//!
//! TCG's code spends more on the fuel, the cursor and jumps between pages than on the guest's own work, since it keeps
//! nothing in a register from one block to the next. This one does, can link any jump to its target, and takes
//! [`Intrinsic`]s. Unicorn still decodes, optimises, and keeps the blocks.
#![allow(non_upper_case_globals, reason = "opcodes keep QEMU's names")]

mod access;
mod arithmetic;
mod liveness;
mod registers;
mod routines;

use std::mem::offset_of;

use self::access::Detour;
use self::liveness::Liveness;
use self::registers::{PINNED, Registers};
use self::routines::Routines;
use super::engine::running;
use super::ir::{Globals, Intrinsic, Ir, Temp};
use super::sys::*;
use super::target;
use crate::unicorn::assembler::Operand::Number;
use crate::unicorn::assembler::*;
use crate::unicorn::jump_cache::{Entry, JumpCache};

pub struct Generator {
    routines: Routines,
    /// The indices of those globals, and that of the pc.
    pinned: [usize; PINNED.len()],
    pc: usize,
    liveness: Liveness,
    code: Vec<u8>,
}

impl Generator {
    /// The `pinned` globals are to stay in registers.
    ///
    /// # Safety
    /// Unicorn must not have translated anything yet.
    pub unsafe fn new(ir: Ir, pinned: [Temp; PINNED.len()], pc: Temp) -> Self {
        let (pinned, pc) = (pinned.map(|temp| ir.index_of(temp.0)), ir.index_of(pc.0));
        // SAFETY: passed on to the caller.
        let routines = unsafe { Routines::install(ir, pinned) };
        Self { routines, pinned, pc, liveness: Liveness::default(), code: Vec::new() }
    }
}

/// Gives the size of the code, or else tells Unicorn to empty its buffer or to take fewer instructions.
#[unsafe(export_name = symbol!("__wrap_tcg_gen_code"))]
unsafe extern "C" fn generate(context: *mut TCGContext, tb: &mut TranslationBlock) -> i32 {
    const BUFFER_IS_FULL: i32 = -1;
    const TOO_LONG: i32 = -2;
    // SAFETY: Unicorn calls this from `Unicorn::run`, with the ops of a block.
    let (generator, ir) = unsafe {
        tcg_optimize(context);
        (&mut running().generator, Ir::new(context))
    };
    generator.liveness.analyse(ir, generator.pc);
    let ops = &generator.liveness.ops;
    let mut asm = Assembler { code: std::mem::take(&mut generator.code), start: tb.tc.ptr as usize };
    asm.code.clear();
    let mut writer = Writer {
        registers: Registers::new(ir, asm, generator.pinned, ops[0]),
        routines: &generator.routines,
        pc: Registers::home(ir, generator.pc),
        tb,
        instructions: 0,
        branches: Vec::new(),
        detours: Vec::new(),
    };
    for &live in ops {
        writer.registers.start_op(live);
        writer.write_op();
    }
    let asm = writer.finish();
    let (end, size) = (asm.here(), asm.code.len());
    generator.code = asm.code;
    if size > u16::MAX.into() {
        return TOO_LONG;
    }
    if end > ir.context().code_gen_highwater as usize {
        return BUFFER_IS_FULL;
    }
    // SAFETY: it fits into the buffer, where nothing runs yet.
    unsafe { tb.tc.ptr.cast::<u8>().copy_from_nonoverlapping(generator.code.as_ptr(), size) };
    size as i32
}

/// Writes one block.
struct Writer<'a> {
    registers: Registers,
    routines: &'a Routines,
    /// The home of the pc.
    pc: (Operand, Size),
    tb: &'a mut TranslationBlock,
    /// How many have been started.
    instructions: usize,
    branches: Vec<(Patch, &'a TCGLabel)>,
    detours: Vec<Detour>,
}

impl Writer<'_> {
    fn write_op(&mut self) {
        let registers = &mut self.registers;
        let (op, ir) = (registers.live.op, registers.ir);
        let size =
            if u32::from(ir.definition(op.opcode()).flags) & TCG_OPF_64BIT != 0 { Size::Quad } else { Size::Word };
        match op.opcode() {
            INDEX_op_insn_start => {
                self.end_instruction();
                ir.context().gen_insn_data[self.instructions] = std::array::from_fn(|word| op.arg(word) as _);
                self.instructions += 1;
            }
            INDEX_op_set_label => {
                registers.flush(false);
                registers.flags = None;
                op.label().expect("it has one").u.value = registers.asm.here();
            }
            INDEX_op_br => self.branches.push((registers.asm.jump(), op.label().expect("it has one"))),
            INDEX_op_brcond_i32 | INDEX_op_brcond_i64 => {
                let (left, right) = (registers.input(0), registers.input(1));
                let has_flags = registers
                    .flags
                    .is_some_and(|(at, of, reg)| (at, of, reg.into()) == (registers.asm.here(), size, left));
                let condition = match op.arg(2) as TCGCond {
                    TCG_COND_LT if has_flags && right == Number(0) => Condition::NEGATIVE,
                    _ => {
                        registers.compare(size, left, right);
                        arithmetic::condition(op.arg(2))
                    }
                };
                registers.release_inputs();
                self.branches.push((registers.asm.jump_if(condition), op.label().expect("it has one")));
            }
            INDEX_op_goto_tb => {
                self.tb.jmp_target_arg[op.arg(0)] = registers.asm.jump().0;
                self.tb.jmp_reset_offset[op.arg(0)] = registers.asm.code.len() as u16;
            }
            INDEX_op_exit_tb => {
                registers.asm.load(Size::Quad, RAX, Number(op.arg(0) as i64));
                registers.asm.jump_to(self.routines.exit);
            }
            INDEX_op_goto_ptr => {
                let target = registers.asm.in_place(Size::Quad, registers.peek(0));
                registers.asm.jump_through(target);
            }
            INDEX_op_call => match op.as_call().and_then(|call| call.intrinsic()) {
                Some(Intrinsic::LookUp) => self.look_up(),
                Some(Intrinsic::HostCode) => registers.asm.bytes(op.host_code()),
                Some(Intrinsic::WriteAhead) => self.write_ahead(),
                None => self.call(),
            },
            INDEX_op_qemu_ld_i32 | INDEX_op_qemu_ld_i64 => self.detours.push(registers.access(size, false)),
            INDEX_op_qemu_st_i32 | INDEX_op_qemu_st_i64 => self.detours.push(registers.access(size, true)),
            // The guest's threads take turns on one of the host's.
            INDEX_op_mb => {}
            opcode => registers.compute(opcode, size),
        }
    }

    /// Unicorn finds the instruction of a fault by these places.
    fn end_instruction(&mut self) {
        if let Some(last) = self.instructions.checked_sub(1) {
            self.registers.ir.context().gen_insn_end_off[last] = self.registers.asm.code.len() as u16;
        }
    }

    fn finish(mut self) -> Assembler {
        self.end_instruction();
        let mut asm = self.registers.asm;
        // SAFETY: both members of the union are an address.
        self.branches.into_iter().for_each(|(branch, label)| asm.patch(branch, unsafe { label.u.value }));
        self.detours.iter().for_each(|detour| detour.write(&mut asm, self.routines));
        asm
    }

    fn call(&mut self) {
        const ARGUMENTS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
        let registers = &mut self.registers;
        let (live, flags) = (registers.live, registers.live.call_flags());
        let (function, first) = (live.op.as_call().expect("it is one").function, usize::from(live.outputs));
        let inputs: Vec<_> = (first..first + usize::from(live.inputs)).map(|input| registers.peek(input)).collect();
        if target::inline(&mut registers.asm, function, &inputs) {
            return registers.finish(RAX);
        }
        let size = |input| if registers.ir.is_quad(live.op.arg(input)) { Size::Quad } else { Size::Word };
        let arguments = ARGUMENTS.into_iter().zip(first..).zip(inputs);
        let mut moves: Vec<_> = arguments.map(|((to, input), from)| (to, size(input), from)).collect();
        registers.release_inputs();
        registers.vacate_all();
        while !moves.is_empty() {
            let is_free = |&(to, _, own): &(Reg, _, _)| own == to.into() || moves.iter().all(|it| it.2 != to.into());
            match moves.iter().position(is_free).map(|index| moves.swap_remove(index)) {
                Some((to, size, from)) => registers.asm.load(size, to, from),
                // They go round in a circle.
                None => {
                    let blocked = Operand::from(moves[0].0);
                    registers.asm.load(Size::Quad, RAX, blocked);
                    moves.iter_mut().filter(|it| it.2 == blocked).for_each(|it| it.2 = RAX.into());
                }
            }
        }

        let sees_globals = flags & Globals::Untouched as usize == 0;
        sees_globals.then(|| registers.asm.call(self.routines.save));
        registers.asm.call_far(function);
        if sees_globals && flags & Globals::Abandoned as usize == 0 {
            registers.asm.call(self.routines.restore);
        }
        if sees_globals && flags & Globals::Read as usize == 0 {
            registers.flush(true);
        }
        if live.outputs > 0 {
            registers.give(0, RAX.into());
        }
    }

    /// The model's core has last read the trace's memory, and taking it back store by store would halve the speed.
    fn write_ahead(&mut self) {
        const DISTANCE: isize = 3 << 10;
        const HOST_LINE: usize = 64;
        const PREFETCHW: Reg = Reg(1);
        let base = self.registers.asm.in_register(Size::Quad, self.registers.peek(0), RAX);
        let Number(size) = self.registers.peek(1) else { unreachable!("the size is a constant") };
        for offset in (0..size as isize).step_by(HOST_LINE) {
            self.registers.asm.encode(Size::Word, &[0x0f, 0x0d], PREFETCHW, at(base, DISTANCE + offset));
        }
        self.registers.release_inputs();
    }

    /// See [`Intrinsic::LookUp`].
    fn look_up(&mut self) {
        let [pc, key, table] = [0, 1, 2].map(|input| self.registers.peek(input));
        let asm = &mut self.registers.asm;
        let link = if let Number(_) = pc {
            asm.start + asm.jump().0
        } else {
            let shift = size_of::<Entry>().ilog2() - target::ALIGNMENT_BITS;
            asm.load(Size::Word, RAX, pc);
            asm.shift(Size::Word, Shift::Left, RAX, Number(shift.into()));
            asm.arithmetic(Size::Word, Arithmetic::And, RAX, Number(JumpCache::OFFSET_MASK as i64));
            asm.load(Size::Quad, RDX, table);
            let field = |offset: usize| Operand::Memory(RDX, Some(RAX), offset as i32);
            asm.arithmetic(Size::Quad, Arithmetic::Compare, field(offset_of!(Entry, key)), key);
            let miss = asm.jump_if(Condition::NOT_EQUAL);
            asm.jump_through(field(offset_of!(Entry, code)));
            asm.land(miss);
            0
        };
        asm.store(self.pc.1, self.pc.0, pc);
        asm.load(Size::Quad, RDI, table);
        asm.load(Size::Quad, RSI, Number(link as i64));
        asm.jump_to(self.routines.find);
    }
}
