//! Every way out of translated code. Each leaves the registers as they are before the instruction at the pc.

use pwb_counters::trace::Header;

use super::engine::running;
use super::sys::*;
use super::target;
use crate::BadAccess;
use crate::arch::Cause;
use crate::unicorn::jump_cache::Entry;

/// Why guest code was left.
#[derive(Clone, Copy)]
pub enum Left {
    /// At the entry of this path's block, which has paid its fuel and opened no record.
    OutOfFuel(Header),
    /// Between blocks, or while translating one.
    Fetch(BadAccess),
    /// Inside a block, at an instruction that only has to run again: an x86 store into that very block, or one that
    /// needs the block translated for another mode.
    Rewritten,
    /// Inside a block, at an instruction that must wait for the timing.
    Rendezvous,
    /// Inside a block, where an inspector has changed registers or code, or has ended the run.
    Inspected,
    /// Inside a block.
    Instruction(Cause),
}

/// Jumps back to `cpu_exec`, which `EXCP_INTERRUPT` makes return before it can touch the pc.
///
/// # Safety
/// As for [`running`]; and no frame between here and `cpu_exec` may own a value with a destructor.
pub unsafe fn leave(why: Left) -> ! {
    // SAFETY: passed on to the caller.
    unsafe {
        let engine = running();
        engine.left = Some(why);
        target::forget_exception(engine.env());
        (*engine.cpu).exception_index = EXCP_INTERRUPT as i32;
        cpu_loop_exit(engine.cpu)
    }
}

pub unsafe extern "C" fn on_empty_tank(header: u64) {
    // SAFETY: called from translated code.
    unsafe { leave(Left::OutOfFuel(Header(header))) }
}

/// Leaves from the start of the instruction whose `insn_start` has these arguments.
///
/// # Safety
/// As for [`leave`].
pub unsafe fn leave_from(start: [u64; 3], why: Left) -> ! {
    let mut state = start.map(|word| word as target_ulong);
    // SAFETY: passed on to the caller. Of the block, only the base of the code segment is read, which is zero.
    unsafe {
        restore_state_to_opc(running().env(), &mut std::mem::zeroed(), state.as_mut_ptr());
        leave(why)
    }
}

pub unsafe extern "C" fn on_trap(first: u64, second: u64, third: u64) {
    // SAFETY: called from translated code.
    unsafe { leave_from([first, second, third], Left::Instruction(Cause::Trap)) }
}

/// `index` is the instruction's place in its block.
pub unsafe extern "C" fn on_rendezvous(first: u64, second: u64, third: u64, index: u64) {
    // SAFETY: called from translated code.
    unsafe {
        if running().must_wait_for_timing(index) {
            leave_from([first, second, third], Left::Rendezvous)
        }
    }
}

/// Finds the block at the pc and links `jump` to it, or if that is null enters it in the jump cache at `table`. Gives
/// the host code to go on with.
pub unsafe extern "C" fn on_jump_miss(table: usize, jump: *mut [u8; 4]) -> usize {
    // SAFETY: called from translated code. The lookup may leave through a refused fetch, and may call back.
    unsafe {
        let code = helper_lookup_tb_ptr(running().env()) as usize;
        let engine = running();
        let (index, key) = (target::address(engine.env()) >> target::ALIGNMENT_BITS, target::jump_key(engine.env()));
        if code == engine.context().code_gen_epilogue as usize {
            return code;
        }
        if !jump.is_null() {
            engine.links.add(jump, code);
        } else if let Some(cache) = engine.jump_cache_at(table) {
            cache.insert(index, Entry { key, code });
        }
        code
    }
}

/// Every exception that the guest raises passes through here.
#[unsafe(export_name = symbol!("__wrap_cpu_loop_exit_restore"))]
unsafe extern "C" fn on_exception(cpu: *mut CPUState, host_pc: usize) {
    // SAFETY: called from one of Unicorn's helpers.
    unsafe {
        cpu_restore_state(cpu, host_pc, true);
        let exception = target::exception(running().env(), (*cpu).exception_index);
        leave(Left::Instruction(Cause::Exception(exception)))
    }
}

#[unsafe(export_name = symbol!("__wrap_cpu_loop_exit_noexc"))]
unsafe extern "C" fn on_rewritten(_: *mut CPUState) {
    // SAFETY: called from Unicorn's store helper, which has restored the registers.
    unsafe {
        running().note_invalidation();
        leave(Left::Rewritten)
    }
}
