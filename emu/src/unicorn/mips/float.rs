//! Does the common floating-point operations on the host, bit for bit as Unicorn's soft float does them.
//!
//! Both processors round and raise flags alike, except where a NaN is involved. So the host's MXCSR holds FCSR's
//! rounding mode and gathers the flags, and an operation that gives a NaN is done again by Unicorn. FCSR's Cause field
//! tells of the last operation alone. That one is only noted, and is replayed when FCSR is needed.
//!
//! Once a thread enables a trap or flush-to-zero, its code is translated with Unicorn's helpers as they are.

use std::arch::asm;

use super::super::engine::{Unicorn, running};
use super::super::ir::{Globals, Ir, Op};
use super::super::leave::{Left, leave_from};
use super::super::sys::*;
use super::{Env, Registers, save, swap};
use crate::unicorn::mxcsr;

/// The mode for Unicorn's helpers. The bit is part of each block's key, and means nothing to a 32-bit processor.
const SOFT: u32 = MIPS_HFLAG_ELPA;

/// The enabled traps and FS in FCSR.
const NEEDS_SOFT: u32 = 0x1f << 7 | 1 << 24;
const CAUSES: u32 = 0x3f << 12;
/// Marks that [`Last`] has yet to be replayed. It is a cause that no operation raises, and each clears.
const UNSETTLED: u32 = 1 << 17;

/// The last quick operation.
#[repr(C)]
struct Last {
    replay: Option<unsafe fn(&mut Env, [u64; 3])>,
    operands: [u64; 3],
}

fn last(env: &mut Env) -> &mut Last {
    // SAFETY: the spare copy of the FPU is large enough, starts as zeros, and has no other use without MT.
    unsafe { &mut *env.fpus[0].fpr.as_mut_ptr().cast() }
}

/// Runs guest code until it is left.
///
/// # Safety
/// As for `cpu_exec`.
pub unsafe fn run(uc: *mut uc_struct, cpu: *mut CPUState) {
    // SAFETY: passed on to the caller. No reference to the registers is held while guest code runs.
    unsafe {
        let env = (*cpu).env_ptr.cast::<Env>();
        if (*env).active_fpu.fcr31 & NEEDS_SOFT != 0 {
            (*env).hflags |= SOFT;
        }
        start_gathering(&mut *env);
        cpu_exec(uc, cpu);
        settle(&mut *env);
    }
    mxcsr::set(mxcsr::DEFAULT);
}

/// The registers as [`run`] would leave them after `rewind`, while guest code is free to run on.
///
/// # Safety
/// Only beneath [`run`], in a call that may change any register.
pub unsafe fn save_running(cpu: *mut CPUState, rewind: impl FnOnce(&mut Env)) -> Registers {
    // SAFETY: passed on to the caller.
    let env = unsafe { &mut *(*cpu).env_ptr.cast::<Env>() };
    settle(env);
    let mut registers = save(env);
    rewind(env);
    swap(env, &mut registers);
    registers
}

extern "C" fn start_gathering(env: &mut Env) {
    // MIPS numbers the modes nearest, to zero, up and down; x86 swaps the second and the last.
    // Unicorn's helpers use the host too when the guest rounds to nearest, and in their mode `ctc1` does not come here.
    let rounding = if env.hflags & SOFT == 0 { env.active_fpu.fcr31.wrapping_neg() & 3 } else { 0 };
    mxcsr::set(rounding << mxcsr::ROUNDING_SHIFT);
}

/// Brings FCSR up to date.
extern "C" fn settle(env: &mut Env) {
    if env.hflags & SOFT != 0 {
        return;
    }
    if let Some(replay) = last(env).replay.take().filter(|_| env.active_fpu.fcr31 & UNSETTLED != 0) {
        let operands = last(env).operands;
        // SAFETY: no trap is enabled.
        unsafe { replay(env, operands) };
    }
    // Division by zero, overflow, underflow and inexact, which MIPS has in the opposite order.
    let host = mxcsr::get();
    env.active_fpu.fcr31 |= u32::from((host as u8 & 0x3c).reverse_bits());
    mxcsr::set(host & !mxcsr::FLAGS);
}

/// The last arguments are those of the instruction's `insn_start`.
unsafe extern "C" fn before_ctc1(value: u32, register: u32, first: u64, second: u64, third: u64) {
    const FENR: u32 = 28;
    const FS_IN_FENR: u32 = 4;
    // SAFETY: called from translated code.
    unsafe {
        let env = running().env();
        settle(env);
        if value & (NEEDS_SOFT | if register == FENR { FS_IN_FENR } else { 0 }) != 0 {
            env.hflags |= SOFT;
            leave_from([first, second, third], Left::Rewritten);
        }
    }
}

/// Puts the quick helpers in the place of Unicorn's.
pub fn rewrite(_: &mut Unicorn, ir: Ir, tb: &TranslationBlock) {
    if tb.flags & SOFT != 0 {
        return;
    }
    let mut start: Option<Op> = None;
    for op in ir.ops() {
        if op.opcode() == INDEX_op_insn_start {
            start = Some(op);
        }
        let (Some(call), Some(start)) = (op.as_call(), start) else { continue };
        let calls = |helper: *const ()| call.function == helper as usize;
        if calls(helper_cfc1 as _) {
            ir.before(op).call_with(settle as _, &[ir.env()], Globals::Changed);
        } else if calls(helper_ctc1 as _) {
            let at = ir.before(op);
            let [first, second, third] = [0, 1, 2].map(|word| at.constant(ir.temp(), start.arg(word) as u64));
            let arguments = [call.input(1), call.input(2), first, second, third];
            at.call_with(before_ctc1 as _, &arguments, Globals::Changed);
            ir.after(op).call_with(start_gathering as _, &[ir.env()], Globals::Read);
        } else if let Some(&(_, quick)) = ARITHMETIC.iter().find(|pair| calls(pair.0)) {
            call.redirect(quick, Globals::Untouched);
        } else if let Some(&(_, quick)) = COMPARISONS.iter().find(|pair| calls(pair.0)) {
            call.redirect(quick, Globals::Changed);
        } else if let Some(&pure) = SIGN_CHANGES.iter().find(|&&helper| calls(helper)) {
            call.redirect(pure, Globals::Untouched);
        }
    }
}

/// Unicorn turns a quiet NaN into an infinity if all of its payload is cut off.
#[unsafe(export_name = symbol!("__wrap_float64_to_float32"))]
unsafe extern "C" fn narrow(double: u64, status: *mut float_status) -> u32 {
    const DEFAULT_NAN: u32 = 0x7fbf_ffff;
    unsafe extern "C" {
        #[link_name = symbol!("__real_float64_to_float32")]
        fn convert(double: u64, status: *mut float_status) -> u32;
    }
    // SAFETY: the arguments are passed on.
    let single = unsafe { convert(double, status) };
    if double_is_nan(double) && !single_is_nan(single) { DEFAULT_NAN } else { single }
}

fn double_is_nan(bits: u64) -> bool {
    f64::from_bits(bits).is_nan()
}

fn single_is_nan(bits: u32) -> bool {
    f32::from_bits(bits).is_nan()
}

fn word_is_invalid(bits: u32) -> bool {
    bits == 1 << 31
}

/// Pairs each helper with one that runs the given instructions, which leave their result in the first operand. The
/// rows of a group have the same operands, and the same test for a result that is left to Unicorn.
macro_rules! arithmetic {
    ($($operands:tt -> $result:ty, unless $is_special:ident { $($helper:ident: $code:literal,)* })*) => {
        &[$($(($helper as _, arithmetic!(@one $helper $operands $result, $is_special, $code)),)*)*]
    };
    (@one $helper:ident ($first:ident $(, $other:ident)*: $type:ty) $result:ty, $is_special:ident, $code:literal) => {{
        unsafe fn replay(env: &mut Env, [$first, $($other,)* ..]: [u64; 3]) {
            // SAFETY: the caller sees to it that no trap is enabled.
            unsafe { $helper(env, $first as $type $(, $other as $type)*) };
        }
        unsafe extern "C" fn quick(env: &mut Env, $first: $type $(, $other: $type)*) -> $result {
            let result: u64;
            // SAFETY: the instructions work on registers alone, and no trap is enabled on either processor.
            unsafe {
                asm!(
                    $code,
                    $first = inout(xmm_reg) $first as u64 => result,
                    $($other = in(xmm_reg) $other as u64,)*
                    options(nomem, nostack),
                );
                if $is_special(result as $result) {
                    return $helper(env, $first $(, $other)*);
                }
            }
            env.active_fpu.fcr31 |= UNSETTLED;
            let operands = [$first as u64 $(, $other as u64)*];
            last(env).operands[..operands.len()].copy_from_slice(&operands);
            last(env).replay = Some(replay);
            result as $result
        }
        quick as _
    }};
}

const ARITHMETIC: &[(*const (), *const ())] = arithmetic! {
    (a, b: u64) -> u64, unless double_is_nan {
        helper_float_add_d: "addsd {a}, {b}",
        helper_float_sub_d: "subsd {a}, {b}",
        helper_float_mul_d: "mulsd {a}, {b}",
        helper_float_div_d: "divsd {a}, {b}",
    }
    (a, b: u32) -> u32, unless single_is_nan {
        helper_float_add_s: "addss {a}, {b}",
        helper_float_sub_s: "subss {a}, {b}",
        helper_float_mul_s: "mulss {a}, {b}",
        helper_float_div_s: "divss {a}, {b}",
    }
    // These round twice on MIPS32r2 too.
    (a, b, c: u64) -> u64, unless double_is_nan {
        helper_float_madd_d: "mulsd {a}, {b}; addsd {a}, {c}",
        helper_float_msub_d: "mulsd {a}, {b}; subsd {a}, {c}",
    }
    (a, b, c: u32) -> u32, unless single_is_nan {
        helper_float_madd_s: "mulss {a}, {b}; addss {a}, {c}",
        helper_float_msub_s: "mulss {a}, {b}; subss {a}, {c}",
    }
    (a: u64) -> u64, unless double_is_nan {
        helper_float_sqrt_d: "sqrtsd {a}, {a}",
    }
    (a: u32) -> u32, unless single_is_nan {
        helper_float_sqrt_s: "sqrtss {a}, {a}",
        helper_float_cvts_w: "cvtdq2ps {a}, {a}",
    }
    (a: u32) -> u64, unless double_is_nan {
        helper_float_cvtd_s: "cvtss2sd {a}, {a}",
        helper_float_cvtd_w: "cvtdq2pd {a}, {a}",
    }
    (a: u64) -> u32, unless single_is_nan {
        helper_float_cvts_d: "cvtsd2ss {a}, {a}",
    }
    (a: u64) -> u32, unless word_is_invalid {
        helper_float_trunc_w_d: "movq {a}, {a}; cvttpd2dq {a}, {a}",
        helper_float_cvt_w_d: "movq {a}, {a}; cvtpd2dq {a}, {a}",
    }
    (a: u32) -> u32, unless word_is_invalid {
        helper_float_trunc_w_s: "movq {a}, {a}; cvttps2dq {a}, {a}",
        helper_float_cvt_w_s: "movq {a}, {a}; cvtps2dq {a}, {a}",
    }
};

/// Pairs the helpers for doubles and singles with ones that are quick unless an operand is a NaN.
macro_rules! comparisons {
    ($($test:tt: $($double:ident $single:ident),*;)*) => {
        &[$($(comparisons!(@one $double $test u64 f64), comparisons!(@one $single $test u32 f32),)*)*]
    };
    (@one $helper:ident $test:tt $bits:ident $float:ident) => {{
        unsafe extern "C" fn quick(env: &mut Env, a: $bits, b: $bits, code: i32) {
            let (left, right) = ($float::from_bits(a), $float::from_bits(b));
            if left.is_nan() || right.is_nan() {
                // SAFETY: no trap is enabled.
                return unsafe { $helper(env, a, b, code) };
            }
            let bit = if code == 0 { 23 } else { 24 + code };
            env.active_fpu.fcr31 = env.active_fpu.fcr31 & !(CAUSES | 1 << bit) | u32::from(left $test right) << bit;
        }
        ($helper as _, quick as _)
    }};
}

const COMPARISONS: &[(*const (), *const ())] = comparisons! {
    ==: helper_cmp_d_eq helper_cmp_s_eq, helper_cmp_d_ueq helper_cmp_s_ueq;
    <: helper_cmp_d_lt helper_cmp_s_lt, helper_cmp_d_olt helper_cmp_s_olt, helper_cmp_d_ult helper_cmp_s_ult;
    <=: helper_cmp_d_le helper_cmp_s_le, helper_cmp_d_ole helper_cmp_s_ole, helper_cmp_d_ule helper_cmp_s_ule;
};

/// Unicorn saves every register for these, which use none.
const SIGN_CHANGES: [*const (); 4] =
    [helper_float_abs_d as _, helper_float_abs_s as _, helper_float_chs_d as _, helper_float_chs_s as _];
