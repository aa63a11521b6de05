//! Drops the ops that have no effect, and works out which values are read later and which must reach memory.
#![allow(non_upper_case_globals, reason = "opcodes keep QEMU's names")]

use super::super::ir::{Globals, Intrinsic, Ir, Op};
use super::super::sys::*;

/// An op that stays. Its outputs are its first arguments, and its inputs follow.
#[derive(Clone, Copy)]
pub struct Live {
    pub op: Op,
    pub outputs: u8,
    pub inputs: u8,
    /// A bit for each argument whose value is read after the op.
    read_later: u16,
    /// A bit for each output that has to be stored.
    stored: u8,
}

impl Live {
    pub fn is_read_later(&self, argument: usize) -> bool {
        self.read_later >> argument & 1 != 0
    }

    pub fn is_stored(&self, output: usize) -> bool {
        self.stored >> output & 1 != 0
    }

    /// TCG's flags, if it is a call.
    pub fn call_flags(&self) -> usize {
        self.op.arg(usize::from(self.outputs + self.inputs) + 1)
    }

    /// Takes the place of the next op too, if that only copies this one's result or cuts it to a word.
    fn absorbs(&mut self, ir: Ir, next: &Self) -> bool {
        if self.outputs != 1 || self.is_stored(0) || next.op.arg(1) != self.op.arg(0) || next.is_read_later(1) {
            return false;
        }
        let opcode = match (self.op.opcode(), next.op.opcode()) {
            (opcode, INDEX_op_mov_i64) => opcode,
            (opcode, INDEX_op_mov_i32) if !ir.is_quad(self.op.arg(0)) => opcode,
            (INDEX_op_add_i64, INDEX_op_ext32u_i64) => INDEX_op_add_i32,
            (INDEX_op_sub_i64, INDEX_op_ext32u_i64) => INDEX_op_sub_i32,
            (INDEX_op_and_i64, INDEX_op_ext32u_i64) => INDEX_op_and_i32,
            (INDEX_op_or_i64, INDEX_op_ext32u_i64) => INDEX_op_or_i32,
            (INDEX_op_xor_i64, INDEX_op_ext32u_i64) => INDEX_op_xor_i32,
            _ => return false,
        };
        self.op.set_opcode(opcode);
        self.op.set_arg(0, next.op.arg(0));
        (self.read_later, self.stored) = (self.read_later & !1 | next.read_later & 1, next.stored);
        true
    }

    fn never_goes_on(&self) -> bool {
        match self.op.opcode() {
            INDEX_op_br | INDEX_op_exit_tb | INDEX_op_goto_ptr => true,
            INDEX_op_call => self.call_flags() & Globals::Abandoned as usize != 0,
            _ => false,
        }
    }
}

/// What happens to a temporary next. Each is a count of places that have been passed, from the end.
#[derive(Clone, Copy, Default)]
struct Future {
    /// It is read before this flush.
    read_before: u32,
    /// It is written before this place that looks at memory.
    written_before: u32,
    /// Some later op reads it. Unicorn jumps back only to a way out, which reads nothing but globals.
    is_ever_read: bool,
}

/// Keeps its room from block to block.
#[derive(Default)]
pub struct Liveness {
    pub ops: Vec<Live>,
    futures: Vec<Future>,
}

impl Liveness {
    /// `pc` is the index of that global.
    pub fn analyse(&mut self, ir: Ir, pc: usize) {
        self.list_reachable(ir);
        self.futures.clear();
        self.futures.resize(ir.context().nb_temps as usize, Future::default());
        // Places after which registers are forgotten: all of them, and those of globals.
        let (mut flushes, mut looks) = ([1, 1], 1);
        let mut kept = self.ops.len();
        for index in (0..self.ops.len()).rev() {
            let mut live = self.ops[index];
            let (opcode, outputs) = (live.op.opcode(), usize::from(live.outputs));
            let temp = |argument: usize| ir.index_of(live.op.arg(argument));
            let is_read = |future: &Future, temp, flushes: [u32; 2]| {
                future.read_before == flushes[usize::from(ir.is_global(temp))]
            };
            for output in 0..outputs {
                let future = &mut self.futures[temp(output)];
                let lasts = ir.is_global(temp(output)) || (future.is_ever_read && ir.is_local(temp(output)));
                let is_stored = lasts && future.written_before != looks;
                live.read_later |= u16::from(is_read(future, temp(output), flushes)) << output;
                live.stored |= u8::from(is_stored) << output;
                *future = Future { read_before: 0, written_before: looks, ..*future };
            }
            let flags = if opcode == INDEX_op_call { live.call_flags() } else { 0 };
            let is_pure = match opcode {
                INDEX_op_call => flags & Globals::NO_SIDE_EFFECTS != 0,
                INDEX_op_qemu_ld_i32 | INDEX_op_qemu_ld_i64 => false,
                _ => outputs > 0,
            };
            if opcode == INDEX_op_discard || (is_pure && live.read_later == 0 && live.stored == 0) {
                continue;
            }

            if live.never_goes_on() || opcode == INDEX_op_set_label {
                flushes = flushes.map(|count| count + 1);
            }
            let flags_of_op = ir.definition(opcode).flags;
            if opcode == INDEX_op_call && flags & Globals::Untouched as usize == 0 {
                looks += 1;
                flushes[1] += u32::from(flags & Globals::Read as usize == 0);
                if live.op.as_call().and_then(|call| call.intrinsic()) == Some(Intrinsic::LookUp) {
                    self.futures[pc].written_before = looks;
                }
            } else if u32::from(flags_of_op) & (TCG_OPF_BB_END | TCG_OPF_SIDE_EFFECTS) != 0 {
                looks += 1;
            }
            let inputs = outputs..outputs + usize::from(live.inputs);
            for input in inputs.clone() {
                live.read_later |= u16::from(is_read(&self.futures[temp(input)], temp(input), flushes)) << input;
            }
            for input in inputs {
                let future = &mut self.futures[temp(input)];
                (future.read_before, future.is_ever_read) = (flushes[usize::from(ir.is_global(temp(input)))], true);
            }
            if !self.ops.get(kept).is_some_and(|next| live.absorbs(ir, next)) {
                kept -= 1;
            }
            self.ops[kept] = live;
        }
        self.ops.drain(..kept);
    }

    fn list_reachable(&mut self, ir: Ir) {
        self.ops.clear();
        let mut is_reachable = true;
        for op in ir.ops() {
            let (outputs, inputs) = ir.arity(op);
            let live = Live { op, outputs, inputs, read_later: 0, stored: 0 };
            match (op.opcode(), op.label()) {
                (INDEX_op_set_label, Some(label)) if label.refs() == 0 => continue,
                (INDEX_op_set_label, _) => is_reachable = true,
                (INDEX_op_insn_start, _) => {}
                (_, Some(label)) if !is_reachable => {
                    label.set_refs(label.refs() - 1);
                    continue;
                }
                _ if !is_reachable => continue,
                _ => is_reachable = !live.never_goes_on(),
            }
            self.ops.push(live);
        }
    }
}
