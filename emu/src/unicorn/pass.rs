//! Adds pwb's code to each block that Unicorn translates.
//!
//! On entry the block pays its fuel and writes the header of its first path at the cursor. It writes each operand
//! before the access, so a fault finds the earlier ones in place. Where it takes a branch it writes that path's header
//! over the first, and each exit moves the cursor on.
#![allow(non_upper_case_globals, reason = "opcodes keep QEMU's names")]

use pwb_counters::trace::{Header, OperandKind, Transfer};

use super::engine::{Unicorn, running};
use super::ir::{Emitter, Globals, Intrinsic, Ir, Op, Temp};
use super::sys::*;
use super::{inspect, leave, target};
use crate::arch::{Condition, Recorded, Source};
use crate::translate::{Plan, Scan, TooLong};
use crate::unicorn::{LONGEST_BLOCK, mxcsr};

unsafe extern "C" {
    #[link_name = symbol!("__real_gen_intermediate_code")]
    pub fn translate(cpu: *mut CPUState, tb: *mut TranslationBlock, most: i32);
}

#[unsafe(export_name = symbol!("__wrap_gen_intermediate_code"))]
unsafe extern "C" fn translate_and_instrument(cpu: *mut CPUState, tb: *mut TranslationBlock, most: i32) {
    let mut most = most.min(LONGEST_BLOCK as i32);
    // SAFETY: Unicorn calls this from `Unicorn::run`, with a fresh context. `translate` may leave by `longjmp`, and
    // nothing here has a destructor while it runs.
    unsafe {
        let context = (*(*cpu).uc).tcg_ctx;
        loop {
            translate(cpu, tb, most);
            match mxcsr::with_default(|| instrument(running(), Ir::new(context), &mut *tb)) {
                Ok(()) => return,
                Err(TooLong(count)) => most = count as i32,
            }
            tcg_func_start(context);
        }
    }
}

/// Where things are in the list of ops.
#[derive(Default)]
struct Landmarks {
    /// Each instruction's `insn_start`.
    starts: Vec<Op>,
    /// Each access with its address, in the order of [`Scan::accesses`].
    accesses: Vec<(Op, Temp)>,
    /// The conditional branches of the last instruction.
    tests: Vec<Op>,
    labels: Vec<Op>,
    /// The last instruction calls a helper.
    ends_with_helper: bool,
    /// The first op of each way out.
    exits: Vec<Op>,
    /// The exit at the end of the list, which nothing reaches.
    end: Option<Op>,
}

fn scan(ir: Ir, tb: &TranslationBlock) -> (Scan, Landmarks) {
    let mut scan = Scan { end: tb.pc as u64 + u64::from(tb.size), ..target::describe(tb) };
    let mut marks = Landmarks::default();
    let mut stale = Vec::new();
    let mut chained = false;
    for op in ir.ops() {
        let size = || 1 << (op.arg(2) >> 4 & 3);
        let mut access = None;
        match op.opcode() {
            INDEX_op_insn_start => {
                scan.instructions.push((op.arg(0) as target_ulong as u64, scan.accesses.len()));
                marks.starts.push(op);
                marks.tests.clear();
                marks.ends_with_helper = false;
            }
            INDEX_op_qemu_ld_i32 | INDEX_op_qemu_ld_i64 => access = Some((OperandKind::Load, size(), Temp(op.arg(1)))),
            INDEX_op_qemu_st_i32 | INDEX_op_qemu_st_i64 => access = Some((OperandKind::Store, size(), Temp(op.arg(1)))),
            INDEX_op_brcond_i32 | INDEX_op_brcond_i64 => marks.tests.push(op),
            INDEX_op_set_label => marks.labels.push(op),
            INDEX_op_goto_tb => {
                marks.exits.push(op);
                chained = true;
            }
            INDEX_op_exit_tb if op.next().is_none() => marks.end = Some(op),
            INDEX_op_exit_tb if !std::mem::take(&mut chained) => marks.exits.push(op),
            _ => match op.as_call() {
                Some(call) if call.function == helper_check_exit_request as *const () as usize => stale.push(op),
                Some(call) if call.function == helper_lookup_tb_ptr as *const () as usize => marks.exits.push(op),
                Some(call) => {
                    access = target::hidden_access(call.function).map(|(kind, size, at)| (kind, size, call.input(at)));
                    marks.ends_with_helper = true;
                }
                None => {}
            },
        }
        if let (Some((kind, size, address)), Some(&(_, first))) = (access, scan.instructions.last()) {
            scan.accesses.push(Recorded { kind, size, source: Source::Access(scan.accesses.len() - first) });
            marks.accesses.push((op, address));
        }
    }
    stale.into_iter().for_each(|op| ir.remove(op));
    (scan, marks)
}

fn instrument(engine: &mut Unicorn, ir: Ir, tb: &mut TranslationBlock) -> Result<(), TooLong> {
    target::rewrite(engine, ir, tb);
    let (mut scan, marks) = scan(ir, tb);
    scan.came_from = engine.last_path();
    let guest = engine.guest();
    let plan = guest.translator.plan(&scan, &mut guest.memory.space(guest.space))?;
    engine.note_translation(tb, scan.pending_branch.is_some());
    let calls = engine.plan_calls(tb, &scan, &plan);
    let pass = Pass {
        arrival_offsets: calls.as_ref().map(|_| engine.arrival_offsets()),
        calls: calls.unwrap_or_default(),
        ir,
        marks: &marks,
        plan: &plan,
        cursor: engine.cursor,
        fuel: engine.fuel,
        pc: engine.pc,
        scratch: [(); 4].map(|()| ir.temp()),
    };
    pass.open_record(scan.pending_branch.is_none());
    pass.record_operands(&scan);
    pass.call_inspectors();
    pass.name_taken_paths();
    let jump_cache = engine.jump_cache_for(target::jump_cache_mode(tb));
    for &exit in &marks.exits {
        pass.close_record(exit, engine.pointer_size);
        // A plain exit goes back to Unicorn's loop in case the mode has changed, which only a helper can do.
        if exit.opcode() == INDEX_op_call || (exit.opcode() == INDEX_op_exit_tb && !marks.ends_with_helper) {
            pass.look_up_inline(exit, jump_cache);
        }
    }
    Ok(())
}

struct Pass<'a> {
    ir: Ir,
    marks: &'a Landmarks,
    plan: &'a Plan,
    /// See [`Unicorn::cursor`] and the next.
    cursor: Temp,
    fuel: Temp,
    pc: Temp,
    /// If the run has inspectors; see [`Unicorn::arrival_offsets`].
    arrival_offsets: Option<[isize; 2]>,
    /// The instructions before which they are called, each with whether it is chosen.
    calls: Vec<(usize, bool)>,
    scratch: [Temp; 4],
}

impl Pass<'_> {
    fn write_word(&self, at: Emitter, index: usize, value: Temp) {
        at.store(value, self.cursor, (index * size_of::<u64>()) as isize);
    }

    fn write_header(&self, at: Emitter, header: Header) {
        let header = at.constant(self.scratch[0], header.0);
        self.write_word(at, 0, header);
        if let Some([newest, _]) = self.arrival_offsets {
            at.store(header, self.ir.env(), newest);
        }
    }

    fn add_fuel(&self, at: Emitter, amount: i64) -> Temp {
        at.compute(INDEX_op_add_i64, self.fuel, self.fuel, at.constant(self.scratch[0], amount as u64))
    }

    /// A block that starts in a delay slot may not stop, since a thread cannot be left between a branch and its slot.
    fn open_record(&self, may_stop: bool) {
        let entry = self.ir.before(self.marks.starts[0]);
        let header = self.plan.headers[0];
        let fuel = self.add_fuel(entry, -(self.plan.block.steps.len() as i64));
        if let (true, Some(end)) = (may_stop, self.marks.end) {
            let label = entry.branch(TCG_COND_LT, fuel, entry.constant(self.scratch[1], 0));
            let end = self.ir.before(end);
            end.label(label);
            end.call(leave::on_empty_tank as *const (), &[header.0], Globals::Abandoned);
        }
        if let Some([newest, arrival]) = self.arrival_offsets.filter(|_| !self.calls.is_empty()) {
            entry.store(entry.load(self.scratch[0], self.ir.env(), newest), self.ir.env(), arrival);
        }
        let size = entry.constant(self.scratch[0], (header.words() * size_of::<u64>()) as u64);
        entry.call_with(Intrinsic::WriteAhead as usize as _, &[self.cursor, size], Globals::Untouched);
        self.write_header(entry, header);
    }

    /// These go in front of whatever else an instruction has been given.
    fn call_inspectors(&self) {
        for &(index, is_chosen) in &self.calls {
            let (at, start) = (self.start_of(index), self.marks.starts[index]);
            let values = [
                start.arg(0) as u64,
                start.arg(1) as u64,
                start.arg(2) as u64,
                inspect::call_argument(index, is_chosen),
            ];
            let arguments = [0, 1, 2, 3].map(|nth| at.constant(self.scratch[nth], values[nth]));
            at.call_with(inspect::on_instruction as *const (), &arguments, Globals::Changed);
        }
    }

    /// Where an instruction really starts, which for the slot of a branch-likely is after the test that cancels it.
    fn start_of(&self, index: usize) -> Emitter {
        let is_likely = self.plan.branch.is_some_and(|branch| branch.condition == Condition::Likely);
        match self.marks.tests.first() {
            Some(&test) if is_likely && index + 1 == self.marks.starts.len() => self.target_of(test),
            _ => self.ir.after(self.marks.starts[index]),
        }
    }

    fn target_of(&self, test: Op) -> Emitter {
        let label = self.marks.labels.iter().find(|label| Some(label.arg(0)) == test.branch_label());
        self.ir.after(*label.expect("a branch has its label"))
    }

    fn record_operands(&self, scan: &Scan) {
        let [value, other, ..] = self.scratch;
        for (index, (operand, &source)) in self.plan.block.operands.iter().zip(&self.plan.sources).enumerate() {
            let step = usize::from(operand.step);
            match source {
                Source::Access(nth) => {
                    let (op, address) = self.marks.accesses[scan.instructions[step].1 + nth];
                    self.write_word(self.ir.before(op), 1 + index, address);
                }
                Source::Register(number, offset) => {
                    let at = self.start_of(step);
                    let base = target::register(self.ir, number).map(|register| at.widen(value, register));
                    let base = base.unwrap_or_else(|| at.constant(value, 0));
                    at.compute(INDEX_op_add_i64, value, base, at.constant(other, i64::from(offset) as u64));
                    at.compute(INDEX_op_and_i64, value, value, at.constant(other, target_ulong::MAX as u64));
                    self.write_word(at, 1 + index, value);
                }
            }
        }
        for &index in &self.plan.rendezvous {
            let [first, second, third] = [0, 1, 2].map(|word| self.marks.starts[index].arg(word) as u64);
            self.start_of(index).call(
                leave::on_rendezvous as *const (),
                &[first, second, third, index as u64],
                Globals::Changed,
            );
        }
        if let Some(index) = self.plan.trap {
            let at = self.start_of(index);
            let state =
                [0, 1, 2].map(|word| at.constant(self.scratch[word], self.marks.starts[index].arg(word) as u64));
            // Unicorn's ops for some invalid encodings would abort the code generator.
            at.call_with(leave::on_trap as *const (), &state, Globals::Abandoned);
        }
    }

    /// A translated branch ends with a test whose label starts the taken path. No test means that the instruction
    /// raises an exception before it gets that far.
    fn name_taken_paths(&self) {
        let (Some(branch), Some(&first), Some(&last)) =
            (self.plan.branch, self.marks.tests.first(), self.marks.tests.last())
        else {
            return;
        };
        let headers = &self.plan.headers;
        match branch.condition {
            Condition::Always => {}
            Condition::Tested => self.write_header(self.target_of(last), headers[1]),
            Condition::Counted => self.write_header(self.target_of(first), headers[1]),
            Condition::Likely => {
                self.add_fuel(self.ir.after(first), 1);
                self.write_header(self.target_of(first), headers[1]);
            }
            Condition::CountedAndTested => {
                self.write_header(self.target_of(first), headers[1]);
                self.write_header(self.ir.after(last), headers[2]);
            }
        }
    }

    fn close_record(&self, exit: Op, pointer_size: u64) {
        let at = self.ir.before(exit);
        let [value, other, ..] = self.scratch;
        let words = self.plan.headers[0].words();
        let transfer = self.plan.branch.map_or(Transfer::Next, |branch| branch.transfer);
        if transfer.is_computed() {
            self.write_word(at, words - 2, self.pc);
        }
        if transfer.records_stack_pointer() {
            let mut stack_pointer = at.widen(value, target::stack_pointer(self.ir));
            if transfer.is_call() && target::CALLS_PUSH {
                stack_pointer = at.compute(INDEX_op_add_i64, value, stack_pointer, at.constant(other, pointer_size));
            }
            self.write_word(at, words - 1, stack_pointer);
        }
        let size = at.constant(other, (words * size_of::<u64>()) as u64);
        at.compute(INDEX_op_add_i64, self.cursor, self.cursor, size);
    }

    /// Takes the place of Unicorn's own way of finding the next block.
    fn look_up_inline(&self, exit: Op, table: usize) {
        let at = self.ir.before(exit);
        let pc = at.widen(self.scratch[0], self.pc);
        let inputs = [pc, target::jump_key_in(self.ir, at, pc), at.constant(self.scratch[1], table as u64)];
        at.call_with(Intrinsic::LookUp as usize as _, &inputs, Globals::Abandoned);
    }
}
