//! The state of the guest's x87 and SSE units, which the host's own hold while guest code runs.
//!
//! Moving the x87's state takes longer than the rest of a stop, so the first block that needs it loads it.
//!
//! No exception may trap on the host. Until a thread unmasks one, none can, and its code has no checks. From then on
//! it runs in the mode [`UNMASKED`]. An x87 exception is only raised by the next instruction that waits, so each of
//! those looks first. SSE exceptions stay masked on the host, and each instruction has a trial run to find them.

use std::arch::asm;
use std::mem::offset_of;
use std::ops::Range;

use super::super::engine::running;
use super::super::leave::{Left, leave_from};
use super::super::sys::*;
use super::host_code::Code;
use super::image::{EXCEPTIONS, Image, PENDING, consistent};
use super::{Env, Registers, failure, save, swap};
use crate::Fault;
use crate::unicorn::mxcsr;
use crate::x86::x87::Part;

/// A bit that is part of each block's key, and otherwise matters only to port I/O.
pub const UNMASKED: u32 = HF_IOBPT_MASK;

/// What `fnstenv` writes, and `fnsave` in front of the stack. Each word has an unused half.
#[repr(C)]
struct Environment {
    control: [u16; 2],
    status: [u16; 2],
    tags: [u16; 2],
    last_instruction: u32,
    last_selector_and_opcode: u32,
    last_operand: u32,
    last_operand_selector: [u16; 2],
}

/// What pwb keeps for each thread in the place of Unicorn's unused AVX registers.
#[repr(C)]
struct Extra {
    /// The x87 while the host's does not hold it, as `fnsave` writes it.
    x87: Environment,
    x87_stack: [[u8; 10]; 8],
    x87_is_loaded: bool,
    /// Operands on their way between guest memory and the host's instruction.
    buffer: Image,
    ones: [f32; 4],
    /// MXCSR for `rcp` and `rsqrt`.
    estimating: u32,
    before_trial: u32,
}

const EXTRA: usize = offset_of!(Env, ymmh_regs).next_multiple_of(align_of::<Extra>());
const _: () = assert!(EXTRA + size_of::<Extra>() <= offset_of!(Env, sysenter_cs));

pub const BUFFER: usize = EXTRA + offset_of!(Extra, buffer);
const X87: usize = EXTRA + offset_of!(Extra, x87);
const X87_IS_LOADED: usize = EXTRA + offset_of!(Extra, x87_is_loaded);
pub const ONES: usize = EXTRA + offset_of!(Extra, ones);
pub const ESTIMATING: usize = EXTRA + offset_of!(Extra, estimating);

fn extra(env: &mut Env) -> &mut Extra {
    // SAFETY: it fits and is plain numbers, and `reset` checks the alignment.
    unsafe { &mut *std::ptr::from_mut(env).byte_add(EXTRA).cast() }
}

fn environment(env: &mut Env) -> &mut Environment {
    // SAFETY: the buffer is larger, and both are plain numbers.
    unsafe { &mut *(&raw mut extra(env).buffer).cast() }
}

/// The first word of the buffer.
fn word(env: &mut Env) -> &mut u32 {
    // SAFETY: as for `environment`.
    unsafe { &mut *(&raw mut extra(env).buffer).cast() }
}

/// Sets the state that a program starts with, in registers that are all zero.
pub fn reset(env: &mut Env) {
    assert!(std::ptr::from_mut(env).cast::<Extra>().is_aligned(), "QEMU aligns the registers");
    env.mxcsr = mxcsr::DEFAULT;
    let extra = extra(env);
    (extra.x87.control[0], extra.x87.tags[0]) = (0x37f, 0xffff);
    extra.ones = [1.0; 4];
    extra.estimating = mxcsr::DEFAULT | mxcsr::DENORMALS_ARE_ZERO | mxcsr::FLUSH_TO_ZERO;
}

/// The words of [`Image`] in which a thread at rest has something to show.
const X87_WORDS: usize = 0;
const LAST_INSTRUCTION_WORD: usize = 1;
const MXCSR_WORD: usize = 3;
const STACK_WORDS: Range<usize> = 4..20;
const XMM_WORDS: Range<usize> = 20..52;

/// The tag of an x87 register that holds nothing. `frstor` works out the others afresh.
const EMPTY: u16 = 3;

/// The bytes of a word of [`Image`] that are part of an x87 or XMM register.
fn register_bytes(env: &mut Env, index: usize) -> &mut [u8] {
    let half = 8 * (index % 2);
    if STACK_WORDS.contains(&index) {
        &mut extra(env).x87_stack[(index - STACK_WORDS.start) / 2][half..(half + 8).min(10)]
    } else if XMM_WORDS.contains(&index) {
        // SAFETY: every member of the union is plain numbers.
        unsafe { &mut env.xmm_regs[(index - XMM_WORDS.start) / 2]._b_ZMMReg[half..half + 8] }
    } else {
        &mut []
    }
}

/// A word of what `fxsave` would write for a thread that is not running.
pub fn image_word(env: &mut Env, index: usize) -> u64 {
    let x87 = &extra(env).x87;
    match index {
        X87_WORDS => {
            let used = (0..8).filter(|number| x87.tags[0] >> (2 * number) & EMPTY != EMPTY);
            u64::from(x87.control[0])
                | u64::from(x87.status[0]) << 16
                | used.map(|number| 1 << (32 + number)).sum::<u64>()
        }
        LAST_INSTRUCTION_WORD => env.fpip,
        MXCSR_WORD => u64::from(env.mxcsr) | u64::from(mxcsr::VALID) << 32,
        _ => register_bytes(env, index).iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

pub fn set_image_word(env: &mut Env, index: usize, value: u64) {
    let x87 = &mut extra(env).x87;
    match index {
        X87_WORDS => {
            (x87.control[0], x87.status[0]) = (value as u16, consistent((value >> 16) as u16, value as u16));
            x87.tags[0] =
                (0..8).filter(|number| value >> (32 + number) & 1 == 0).map(|number| EMPTY << (2 * number)).sum();
        }
        LAST_INSTRUCTION_WORD => env.fpip = value,
        MXCSR_WORD => env.mxcsr = value as u32 & mxcsr::VALID,
        _ => register_bytes(env, index).iter_mut().zip(value.to_le_bytes()).for_each(|(byte, new)| *byte = new),
    }
}

/// Runs guest code until it is left.
///
/// # Safety
/// As for `cpu_exec`.
pub unsafe fn run(uc: *mut uc_struct, cpu: *mut CPUState) {
    // SAFETY: passed on to the caller. No reference to the registers is held while guest code runs. No host code
    // beneath `cpu_exec` uses the x87, and both units are left as compiled code expects them.
    unsafe {
        let env = (*cpu).env_ptr.cast::<Env>();
        if unmasks(extra(&mut *env).x87.control[0], (*env).mxcsr) {
            (*env).hflags |= UNMASKED;
        }
        mxcsr::set((*env).mxcsr);
        cpu_exec(uc, cpu);
        take_from_host(&mut *env);
    }
    mxcsr::set(mxcsr::DEFAULT);
}

fn take_from_host(env: &mut Env) {
    if std::mem::take(&mut extra(env).x87_is_loaded) {
        // SAFETY: there is room for the state at that place.
        unsafe { asm!("fnsave [{}]", in(reg) std::ptr::from_mut(env).byte_add(X87), options(nostack)) };
    }
    env.mxcsr = with_masks(mxcsr::get(), env);
}

/// The registers as [`run`] would leave them after `rewind`, while guest code is free to run on.
///
/// # Safety
/// Only beneath [`run`], in a call that may change any register.
pub unsafe fn save_running(cpu: *mut CPUState, rewind: impl FnOnce(&mut Env)) -> Registers {
    // SAFETY: passed on to the caller. The x87 is given back what `fnsave` has just taken from it.
    unsafe {
        let env = (*cpu).env_ptr.cast::<Env>();
        let (mut registers, has_x87) = (save(&mut *env), extra(&mut *env).x87_is_loaded);
        rewind(&mut *env);
        (*(*cpu).cc).cpu_exec_exit.expect("x86 gathers its flags on exit")(cpu);
        take_from_host(&mut *env);
        if has_x87 {
            asm!("frstor [{}]", in(reg) env.byte_add(X87), options(nostack));
        }
        swap(&mut *env, &mut registers);
        registers
    }
}

/// Loads the guest's x87 into the host's, unless it is there.
pub fn load_x87() -> Code {
    let (frstor, mov) = (4, 0);
    let mut load = Code::default();
    load.on_memory(&[0xdd], frstor, X87).on_memory(&[0xc6], mov, X87_IS_LOADED).bytes(&[1]);
    let mut code = Code::default();
    code.test_byte(X87_IS_LOADED).if_zero(&load);
    code
}

fn unmasks(control: u16, mxcsr: u32) -> bool {
    !control & EXCEPTIONS != 0 || !mxcsr & mxcsr::MASKS != 0
}

/// The guest's MXCSR, given the host's.
fn with_masks(host: u32, env: &Env) -> u32 {
    host & !mxcsr::MASKS | env.mxcsr & mxcsr::MASKS
}

/// The arguments of an instruction's `insn_start`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Start(u64, u64);

impl Start {
    /// # Safety
    /// Only in a function that translated code has called, with nothing to drop.
    unsafe fn leave(self, why: Left) -> ! {
        // SAFETY: passed on to the caller.
        unsafe { leave_from([self.0, self.1, 0], why) }
    }
}

/// Loads a part of the state from the buffer.
pub unsafe extern "C" fn load(start: Start, part: Part) {
    // SAFETY: called from translated code, which has waited if the instruction does.
    unsafe {
        let env = running().env();
        let (control, new_mxcsr) = match part {
            Part::Mxcsr => (EXCEPTIONS, *word(env)),
            Part::Everything => (extra(env).buffer.control, extra(env).buffer.mxcsr),
            _ => (*word(env) as u16, mxcsr::DEFAULT),
        };
        if new_mxcsr & !mxcsr::VALID != 0 {
            start.leave(failure(Fault::Protection));
        }
        if unmasks(control, new_mxcsr) && env.hflags & UNMASKED == 0 {
            env.hflags |= UNMASKED;
            start.leave(Left::Rewritten);
        }
        match part {
            Part::ControlWord => asm!("fldcw [{}]", in(reg) word(env), options(nostack)),
            Part::Environment => asm!("fldenv [{}]", in(reg) accept_environment(env), options(nostack)),
            Part::X87 => asm!("frstor [{}]", in(reg) accept_environment(env), options(nostack)),
            Part::Mxcsr => {
                env.mxcsr = new_mxcsr;
                mxcsr::set(new_mxcsr);
            }
            Part::Everything => {
                let mut image = extra(env).buffer;
                (env.mxcsr, env.fpip) = (new_mxcsr, image.last_instruction);
                for number in 0..Image::xmm_count(env.hflags & HF_CS64_MASK != 0) {
                    env.xmm_regs[number]._q_ZMMReg[..2].copy_from_slice(&image.xmm[number]);
                }
                image.restore();
            }
        }
    }
}

fn accept_environment(env: &mut Env) -> *const Environment {
    env.fpip = environment(env).last_instruction.into();
    let words = environment(env);
    words.status[0] = consistent(words.status[0], words.control[0]);
    words
}

/// Stores a part of the state in the buffer, without the host's addresses or anything that differs between hosts.
pub unsafe extern "C" fn store(_: Start, part: Part) {
    // SAFETY: called from translated code. None of the instructions waits, and the buffer has room for each.
    unsafe {
        let env = running().env();
        let (buffer, last_instruction) = (&raw mut extra(env).buffer, env.fpip);
        match part {
            Part::ControlWord => asm!("fnstcw [{}]", in(reg) buffer, options(nostack)),
            Part::Mxcsr => *word(env) = with_masks(mxcsr::get(), env),
            Part::Environment | Part::X87 => {
                if part == Part::X87 {
                    asm!("fnsave [{}]", in(reg) buffer, options(nostack));
                    env.fpip = 0;
                } else {
                    asm!("fnstenv [{}]", in(reg) buffer, options(nostack));
                }
                let words = environment(env);
                (words.last_instruction, words.last_selector_and_opcode) = (last_instruction as u32, 0);
                (words.last_operand, words.last_operand_selector[0]) = (0, 0);
            }
            Part::Everything => {
                let host = Image::of_host();
                extra(env).buffer = Image {
                    last_opcode: 0,
                    last_instruction,
                    last_operand: 0,
                    mxcsr: with_masks(host.mxcsr, env),
                    valid_mxcsr: mxcsr::VALID,
                    xmm: std::array::from_fn(|number| [0, 1].map(|half| env.xmm_regs[number]._q_ZMMReg[half])),
                    ..host
                };
            }
        }
    }
}

pub unsafe extern "C" fn raise_pending(start: Start) {
    let (mut status, mut control) = (0u16, 0u16);
    // SAFETY: called from translated code. Neither instruction waits.
    unsafe {
        asm!("fnstsw [{}]", "fnstcw [{}]", in(reg) &raw mut status, in(reg) &raw mut control, options(nostack));
        if (status | consistent(status, control)) & PENDING != 0 {
            start.leave(failure(Fault::FloatingPoint));
        }
    }
}

pub unsafe extern "C" fn start_trial() {
    const UNDERFLOW_MASK: u32 = 1 << 11;
    // SAFETY: called from translated code.
    let (env, before) = (unsafe { running().env() }, mxcsr::get());
    extra(env).before_trial = before;
    // Unmasked, underflow is raised by an exact result too. Masked, it is so only when results are flushed.
    mxcsr::set(before & !mxcsr::FLAGS | if env.mxcsr & UNDERFLOW_MASK == 0 { mxcsr::FLUSH_TO_ZERO } else { 0 });
}

pub unsafe extern "C" fn end_trial(start: Start) {
    // SAFETY: called from translated code.
    unsafe {
        let (env, raised) = (running().env(), mxcsr::get() & mxcsr::FLAGS);
        mxcsr::set(extra(env).before_trial | raised);
        if raised & !(env.mxcsr >> mxcsr::MASKS_SHIFT) != 0 {
            start.leave(failure(Fault::FloatingPoint));
        }
    }
}
