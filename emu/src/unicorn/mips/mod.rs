//! What is special to Unicorn's MIPS32 targets.
#![allow(non_upper_case_globals, reason = "exceptions keep QEMU's names")]

mod float;

use pwb_counters::Isa;
use pwb_counters::trace::OperandKind;
use unicorn_engine_sys::{Mips32CpuModel, RegisterMIPS};

pub use self::float::{rewrite, run, save_running};
use super::ir::{Emitter, Ir, Temp};
use super::sys::*;
use crate::arch::Exception;
use crate::translate::Scan;
use crate::unicorn::assembler::{Assembler, Operand};
use crate::{Fault, Register};

pub type Env = CPUMIPSState;

pub const ARCH: uc_arch = UC_ARCH_MIPS;
/// It has MIPS16e and DSP, and no MT, whose instructions therefore come to the host.
pub const MODEL: u32 = Mips32CpuModel::Model_74KF as u32;
pub const STACK_POINTER: u8 = 29;
pub const CALLS_PUSH: bool = false;
/// `$sp` and `$v0`.
pub const BUSIEST_REGISTERS: [u8; 2] = [STACK_POINTER, 2];
pub const IS_ALIGNED_ONLY: bool = true;
/// MIPS16 blocks two bytes apart share an entry of the jump cache, which is rare.
pub const ALIGNMENT_BITS: u32 = 2;

pub fn mode(isa: Isa) -> uc_mode {
    UC_MODE_MIPS32 | if isa.is_big_endian() { UC_MODE_BIG_ENDIAN } else { 0 }
}

/// In user mode every CP0 instruction raises a precise exception, so none has to be looked for.
///
/// # Safety
/// `env` must belong to `uc`.
pub unsafe fn enter_user_mode(uc: *mut uc_struct, env: &mut Env, _: Isa) {
    const USER: u32 = 1 << 4;
    const DSP: u32 = 1 << 24;
    const FPU: u32 = 1 << 29;
    // SAFETY: Status is a 32-bit register.
    unsafe { uc_reg_write(uc, RegisterMIPS::CP0_STATUS as i32, std::ptr::from_ref(&(USER | DSP | FPU)).cast()) };
    env.hflags |= MIPS_HFLAG_HWRENA_ULR;
}

/// The registers of a thread.
#[derive(Clone)]
pub struct Registers {
    integer: TCState,
    float: CPUMIPSFPUContext,
    /// The mode and any pending branch: `hflags`, `btarget` and `bcond`.
    control: [u32; 3],
    /// The address and value of the last `ll`.
    link: [u32; 2],
}

pub fn save(env: &Env) -> Registers {
    Registers {
        integer: env.active_tc,
        float: env.active_fpu,
        control: [env.hflags, env.btarget, env.bcond],
        link: [env.lladdr, env.llval],
    }
}

pub fn swap(env: &mut Env, saved: &mut Registers) {
    std::mem::swap(&mut env.active_tc, &mut saved.integer);
    std::mem::swap(&mut env.active_fpu, &mut saved.float);
    [env.hflags, env.btarget, env.bcond] = std::mem::replace(&mut saved.control, [env.hflags, env.btarget, env.bcond]);
    [env.lladdr, env.llval] = std::mem::replace(&mut saved.link, [env.lladdr, env.llval]);
}

pub fn get(env: &mut Env, register: Register) -> u64 {
    let tc = &env.active_tc;
    u64::from(match register {
        Register::General(number) => tc.gpr[usize::from(number)],
        Register::Pc => tc.PC.wrapping_sub(branch_size(env.hflags)) | u32::from(env.hflags & MIPS_HFLAG_M16 != 0),
        Register::ThreadPointer => tc.CP0_UserLocal,
        Register::Hi(number) => tc.HI[usize::from(number)],
        Register::Lo(number) => tc.LO[usize::from(number)],
        Register::DspControl => tc.DSPControl,
        // SAFETY: every member of the union is plain bits.
        Register::Float(number) => return unsafe { env.active_fpu.fpr[usize::from(number)].d },
        Register::FloatControl => env.active_fpu.fcr31,
        Register::WideFloat => (env.hflags & MIPS_HFLAG_F64 != 0).into(),
        _ => 0,
    })
}

pub fn set(env: &mut Env, register: Register, value: u64) {
    let (tc, word) = (&mut env.active_tc, value as u32);
    match register {
        Register::General(number @ 1..) => tc.gpr[usize::from(number)] = word,
        Register::Pc => {
            tc.PC = word & !1;
            env.hflags = env.hflags & !(MIPS_HFLAG_BMASK | MIPS_HFLAG_M16) | ((word & 1) * MIPS_HFLAG_M16);
        }
        Register::ThreadPointer => tc.CP0_UserLocal = word,
        Register::Hi(number) => tc.HI[usize::from(number)] = word,
        Register::Lo(number) => tc.LO[usize::from(number)] = word,
        Register::DspControl => tc.DSPControl = word,
        Register::Link => env.lladdr = 1,
        Register::Float(number) => env.active_fpu.fpr[usize::from(number)].d = value,
        Register::FloatControl => {
            const CAUSES: u32 = 0x3f << 12;
            const FCSR: u32 = 31;
            // SAFETY: with no cause bit set, the helper raises no exception.
            unsafe { helper_ctc1(env, word & !CAUSES, FCSR, 0) };
            // As in Linux, the causes stay that can raise none: those of the five traps that are not enabled.
            env.active_fpu.fcr31 |= word & !(word << 5) & 0x1f << 12;
        }
        Register::WideFloat => env.hflags = env.hflags & !MIPS_HFLAG_F64 | ((word & 1) * MIPS_HFLAG_F64),
        _ => {}
    }
}

/// The size of the pending branch, or zero if there is none.
fn branch_size(flags: u32) -> u32 {
    match (flags & MIPS_HFLAG_BMASK_BASE, flags & MIPS_HFLAG_B16) {
        (0, _) => 0,
        (_, 0) => 4,
        _ => 2,
    }
}

pub fn address(env: &Env) -> u64 {
    env.active_tc.PC.into()
}

pub fn set_address(env: &mut Env, address: u64) {
    env.active_tc.PC = address as u32;
}

pub fn skip(env: &mut Env, size: usize) -> bool {
    let compressed = u32::from(env.hflags & MIPS_HFLAG_M16 != 0);
    let target = match env.hflags & MIPS_HFLAG_BMASK_BASE {
        MIPS_HFLAG_BR => Some(env.btarget),
        MIPS_HFLAG_B => Some(env.btarget | (compressed ^ u32::from(env.hflags & MIPS_HFLAG_BX != 0))),
        MIPS_HFLAG_BC | MIPS_HFLAG_BL if env.bcond != 0 => Some(env.btarget | compressed),
        _ => None,
    };
    let next = env.active_tc.PC.wrapping_add(size as u32) | compressed;
    set(env, Register::Pc, target.unwrap_or(next).into());
    target.is_some()
}

pub fn exception(env: &Env, number: i32) -> Exception {
    Exception::Fault(match number {
        EXCP_SYSCALL => return Exception::Syscall,
        EXCP_AdEL | EXCP_AdES => Fault::Unaligned(env.CP0_BadVAddr.into()),
        EXCP_BREAK | EXCP_TRAP | EXCP_DBp => Fault::Breakpoint,
        EXCP_OVERFLOW => Fault::Overflow,
        EXCP_FPE => Fault::FloatingPoint,
        _ => Fault::IllegalInstruction,
    })
}

pub fn forget_exception(_: &mut Env) {}

/// `ll` asks the real MIPS MMU for an address that only ends up in the LLAddr register, and faults above 2 GiB
/// (<https://github.com/unicorn-engine/unicorn/issues/2345>).
#[unsafe(export_name = symbol!("__wrap_cpu_mips_translate_address"))]
extern "C" fn translate_address(_: *mut Env, address: u32, _: i32) -> u64 {
    address.into()
}

/// What a block's flags say about it.
pub fn describe(tb: &TranslationBlock) -> Scan {
    let branch = Some(branch_size(tb.flags)).filter(|&size| size > 0).map(|size| tb.pc.wrapping_sub(size).into());
    Scan { compressed: tb.flags & MIPS_HFLAG_M16 != 0, pending_branch: branch, ..Scan::default() }
}

/// None: the decoder takes the addresses of `ll`, `swl` and `swr` from their registers.
pub fn hidden_access(_: usize) -> Option<(OperandKind, u16, usize)> {
    None
}

/// No helper's work is done in place.
pub fn inline(_: &mut Assembler, _: usize, _: &[Operand]) -> bool {
    false
}

/// `$0` has no global.
pub fn register(ir: Ir, number: u8) -> Option<Temp> {
    (number != 0).then(|| ir.global(ir.context().cpu_gpr[usize::from(number)]))
}

pub fn stack_pointer(ir: Ir) -> Temp {
    ir.global(ir.context().cpu_gpr[usize::from(STACK_POINTER)])
}

pub fn pc(ir: Ir) -> Temp {
    ir.global(ir.context().cpu_pc)
}

/// One table serves all modes, since the mode is part of the key.
pub fn jump_cache_mode(_: &TranslationBlock) -> u32 {
    0
}

pub fn jump_key(env: &Env) -> u64 {
    u64::from(env.hflags) << 32 | address(env)
}

/// Computes [`jump_key`] in translated code.
pub fn jump_key_in(ir: Ir, at: Emitter, pc: Temp) -> Temp {
    let key = at.widen(ir.temp(), ir.global(ir.context().hflags));
    at.compute(INDEX_op_shl_i64, key, key, at.constant(ir.temp(), 32));
    at.compute(INDEX_op_or_i64, key, key, pc)
}
