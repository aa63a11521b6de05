//! The engine's side of [`crate::inspect`]: the call before an instruction, and translating again when choices change.

use pwb_counters::trace::Header;

use super::engine::{Unicorn, running};
use super::leave::{Left, leave_from};
use super::sys::*;
use super::target;
use crate::inspect::{Arrival, Extent, Verdict, Visit};
use crate::translate::{Plan, Scan};
use crate::unicorn::{Guest, LONGEST_BLOCK, Saved, mxcsr};

/// Asks for a copy of a block with a call before every instruction. It is QEMU's `CF_LAST_IO`, which is part of each
/// block's key and has no other use in Unicorn.
const EVERY_INSTRUCTION: u32 = 0x8000;

#[derive(Default)]
pub struct Inspecting {
    /// The fuel at the engine's start.
    given: i64,
    /// Fuel that translated code is not shown, so that it comes back sooner.
    pub held: i64,
    /// During a visit: the arguments of the instruction's `insn_start`, and the guest's MXCSR.
    start: [u64; 3],
    mxcsr: u32,
    /// Registers that an inspector has written.
    pub replacement: Option<Saved>,
    /// Every block that Unicorn may still have.
    pub translated: Vec<(*mut TranslationBlock, Extent)>,
}

/// The last argument of [`on_instruction`].
pub fn call_argument(index: usize, is_chosen: bool) -> u64 {
    (index as u64) << 1 | u64::from(is_chosen)
}

/// The first arguments are those of the instruction's `insn_start`.
pub unsafe extern "C" fn on_instruction(first: u64, second: u64, third: u64, argument: u64) {
    // SAFETY: called from translated code. `visit` has dropped all that it owned when it returns.
    unsafe {
        let engine = running();
        let is_alert = engine.guest().inspected.as_ref().is_some_and(|it| it.inspection.choices.is_alert());
        if (argument & 1 != 0 || is_alert) && !engine.visit([first, second, third], argument as usize >> 1) {
            leave_from([first, second, third], Left::Inspected);
        }
    }
}

impl Unicorn {
    fn state<'a>(&mut self) -> &'a mut CPUState {
        // SAFETY: the CPU lives as long as Unicorn, and no reference is kept while guest code runs.
        unsafe { &mut *self.cpu }
    }

    /// From the registers, the distance of two unused fields of the CPU: one for the header of the newest record, and
    /// one for the arrival at a block that has calls.
    pub(super) fn arrival_offsets(&mut self) -> [isize; 2] {
        let cpu = self.state();
        [(&raw mut cpu.random_seed).addr(), (&raw mut cpu.opaque).addr()]
            .map(|at| at.wrapping_sub(cpu.env_ptr.addr()) as isize)
    }

    pub(super) fn set_arrival(&mut self, arrival: Arrival) {
        self.state().random_seed = arrival.to_word();
    }

    /// Says whether the block may go on.
    fn visit(&mut self, start: [u64; 3], index: usize) -> bool {
        let (guest, cpu) = (self.guest(), self.state());
        let buffer = guest.feed.chunk.buffer.as_ptr() as i64;
        guest.feed.chunk.len = (cpu.icount_extra - buffer) as usize / size_of::<u64>();
        let path = Header(guest.feed.chunk.buffer[guest.feed.chunk.len]).path();
        let paid_ahead = (guest.translator.block(path).steps.len() - index) as i64;
        let completed = (self.inspecting.given - self.inspecting.held - cpu.icount_budget - paid_ahead) as u64;
        let visit = Visit { path, index, completed, arrival: Arrival::from_word(cpu.opaque as u64) };
        (self.inspecting.start, self.inspecting.mxcsr) = (start, mxcsr::get());
        let verdict = mxcsr::with_default(|| guest.visit(self, visit));
        self.claim_ram();

        let cpu = self.state();
        cpu.icount_extra = buffer + (guest.feed.chunk.len * size_of::<u64>()) as i64;
        self.read = (guest.feed.chunk.len, None);
        match verdict {
            Verdict::RunOn => {}
            Verdict::ComeBack => {
                // Below zero, since a cancelled delay slot gives its fuel back.
                self.inspecting.held += std::mem::replace(&mut cpu.icount_budget, -1) + 1;
            }
            Verdict::Leave(registers) => {
                self.inspecting.replacement = registers;
                return false;
            }
        }
        self.forget_stale(&mut guest.memory.frames);
        true
    }

    /// During a visit, the registers as they would be if the block had been left.
    pub(super) fn registers_at_visit(&mut self) -> target::Registers {
        let mut start = self.inspecting.start.map(|word| word as target_ulong);
        mxcsr::set(self.inspecting.mxcsr);
        // SAFETY: translated code has called, so its globals are in the registers. Of the block, only the base of the
        // code segment is read, which is zero.
        let registers = unsafe {
            target::save_running(self.cpu, |env| restore_state_to_opc(env, &mut std::mem::zeroed(), start.as_mut_ptr()))
        };
        mxcsr::set(mxcsr::DEFAULT);
        registers
    }

    pub(super) fn begin_inspected_run(&mut self, guest: &Guest, fuel: i64) {
        if let Some(inspected) = &guest.inspected {
            self.inspecting.given = fuel;
            self.set_arrival(inspected.threads[inspected.thread.index()].trail.arrival);
        }
    }

    pub(super) fn end_inspected_run(&mut self, guest: &mut Guest) {
        guest.finish_visit(false);
        if let Some(inspected) = &mut guest.inspected {
            inspected.threads[inspected.thread.index()].trail.arrival = Arrival::from_word(self.state().random_seed);
        }
    }

    /// Brings the code up to date with the choices, and sees to it that the next pause is not run past.
    pub(super) fn prepare_for_inspectors(&mut self, guest: &mut Guest, fuel: i64) {
        guest.finish_visit(false);
        let Some(inspected) = &mut guest.inspected else { return };
        if let Some(changes) = inspected.inspection.choices.take_changes() {
            for (tb, _) in self.inspecting.translated.extract_if(.., |(_, extent)| changes.outdate(extent)) {
                // SAFETY: a block stays in memory until the next flush, and dropping it twice does nothing.
                unsafe { tb_phys_invalidate((*self.uc).tcg_ctx, tb, tb_page_addr_t::MAX) };
            }
            self.note_invalidation();
        }
        let until_pause = inspected.until_pause((self.inspecting.given - fuel) as u64);
        if until_pause < LONGEST_BLOCK {
            // All bits set means that nothing has been asked for.
            let flags = &mut self.state().cflags_next_tb;
            *flags = if *flags == u32::MAX { 0 } else { *flags } | EVERY_INSTRUCTION;
        } else {
            self.inspecting.held = fuel.saturating_sub_unsigned(until_pause).max(0);
        }
    }

    /// The instructions of a new block that get a call, each with whether it is chosen. None without inspectors.
    pub(super) fn plan_calls(
        &mut self,
        tb: &mut TranslationBlock,
        scan: &Scan,
        plan: &Plan,
    ) -> Option<Vec<(usize, bool)>> {
        let guest = self.guest();
        let choices = &mut guest.inspected.as_mut()?.inspection.choices;
        choices.meet(guest.translator, &mut guest.memory.space(guest.space), plan.block.steps[0].address);
        self.forget_stale(&mut guest.memory.frames);
        let extent = Extent::of(&plan.block, guest.translator);
        self.inspecting.translated.push((tb, extent));
        // A block that starts in a delay slot runs even without fuel.
        let all = tb.cflags & EVERY_INSTRUCTION != 0 || scan.pending_branch.is_some();
        Some(choices.calls(&plan.block, extent, guest.translator.ends_with_call(plan.headers[0].path()), all))
    }
}
