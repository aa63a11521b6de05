//! What is special to Unicorn's `x86_64` target, which also runs i386.

mod elementary;
mod flags;
mod host_code;
mod image;
mod integer;
mod real;
mod rewrite;
mod units;
mod vector;
mod x87;

use std::mem::offset_of;

use pwb_counters::Isa;
use pwb_counters::trace::OperandKind::{self, Store};
use unicorn_engine_sys::X86CpuModel;

pub use self::flags::inline;
pub use self::rewrite::rewrite;
pub use self::units::{run, save_running};
use super::ir::{Emitter, Ir, Temp};
use super::leave::{Left, leave};
use super::sys::*;
use crate::arch::{Cause, Exception};
use crate::translate::Scan;
use crate::{Fault, Register};

pub type Env = CPUX86State;

pub const ARCH: uc_arch = UC_ARCH_X86;
pub const MODEL: u32 = X86CpuModel::HASWELL as u32;
pub const STACK_POINTER: u8 = 4;
pub const CALLS_PUSH: bool = true;
/// RSP and RAX.
pub const BUSIEST_REGISTERS: [u8; 2] = [STACK_POINTER, 0];
pub const IS_ALIGNED_ONLY: bool = false;
pub const ALIGNMENT_BITS: u32 = 0;

/// The arithmetic flags, and DF.
const USER_FLAGS: u64 = 0xcd5;

pub fn mode(isa: Isa) -> uc_mode {
    if isa == Isa::I386 { UC_MODE_32 } else { UC_MODE_64 }
}

/// Ring 3, so that privileged instructions raise exceptions, with the state that Linux starts a program in.
///
/// # Safety
/// `env` must be Unicorn's.
pub unsafe fn enter_user_mode(uc: *mut uc_struct, env: &mut Env, isa: Isa) {
    const ES: usize = 0;
    const CS: usize = 1;
    const SS: usize = 2;
    const DS: usize = 3;
    let (code, data) = if isa == Isa::I386 { (0x23, 0x2b) } else { (0x33, 0) };
    for (segment, selector) in [(CS, code), (SS, 0x2b), (DS, data), (ES, data)] {
        env.segs[segment].selector = selector;
    }
    env.hflags |= HF_CPL_MASK;
    env.eflags = 0x202;
    units::reset(env);
    // SAFETY: the class belongs to this CPU alone.
    unsafe { (*(*(*uc).cpu).cc).do_unaligned_access = Some(on_misaligned) };
}

/// Unicorn has no handler, since none of its own x86 accesses asks for alignment.
unsafe extern "C" fn on_misaligned(cpu: *mut CPUState, _: vaddr, _: MMUAccessType, _: i32, host_pc: usize) {
    // SAFETY: called from Unicorn's load or store helper.
    unsafe {
        cpu_restore_state(cpu, host_pc, true);
        leave(failure(Fault::Protection))
    }
}

fn failure(fault: Fault) -> Left {
    Left::Instruction(Cause::Exception(Exception::Fault(fault)))
}

/// The registers of a thread: the part of the CPU's state that has no pointers into the host.
pub type Registers = [u8; offset_of!(Env, end_init_save)];

fn registers(env: &mut Env) -> &mut Registers {
    // SAFETY: the state starts with this many bytes of plain numbers.
    unsafe { &mut *std::ptr::from_mut(env).cast() }
}

pub fn save(env: &mut Env) -> Registers {
    *registers(env)
}

pub fn swap(env: &mut Env, saved: &mut Registers) {
    std::mem::swap(registers(env), saved);
}

/// The thread's descriptors are kept in the MPX registers, which are switched with it and otherwise unused.
fn word(env: &mut Env, register: Register) -> Option<&mut u64> {
    match register {
        Register::General(number) => env.regs.get_mut(usize::from(number)),
        Register::Pc => Some(&mut env.eip),
        Register::SegmentBase(number) => Some(&mut env.segs.get_mut(usize::from(number))?.base),
        Register::TlsBase(number) => Some(&mut env.bnd_regs.get_mut(usize::from(number))?.lb),
        _ => None,
    }
}

pub fn get(env: &mut Env, register: Register) -> u64 {
    match register {
        Register::Flags => env.eflags,
        Register::FloatImage(index) => units::image_word(env, index.into()),
        Register::Selector(number) => env.segs[usize::from(number)].selector.into(),
        _ => word(env, register).map_or(0, |word| *word),
    }
}

pub fn set(env: &mut Env, register: Register, value: u64) {
    if let Register::FloatImage(index) = register {
        return units::set_image_word(env, index.into(), value);
    }
    let value = if env.hflags & HF_CS64_MASK == 0 { value & u64::from(u32::MAX) } else { value };
    match register {
        Register::Flags => env.eflags = env.eflags & !USER_FLAGS | value & USER_FLAGS,
        Register::Selector(number) => env.segs[usize::from(number)].selector = value as u16 as u32,
        _ => word(env, register).into_iter().for_each(|word| *word = value),
    }
}

pub fn address(env: &Env) -> u64 {
    env.eip
}

pub fn set_address(env: &mut Env, address: u64) {
    env.eip = address;
}

pub fn skip(env: &mut Env, size: usize) -> bool {
    env.eip += size as u64;
    false
}

pub fn exception(env: &Env, number: i32) -> Exception {
    const LINUX_SYSCALL: u32 = 0x80;
    Exception::Fault(match (number as u32, env.exception_is_int != 0) {
        (LINUX_SYSCALL, true) => return Exception::Syscall,
        (EXCP03_INT3, _) | (EXCP01_DB, false) => Fault::Breakpoint,
        (EXCP00_DIVZ, false) => Fault::Division,
        (EXCP06_ILLOP, false) => Fault::IllegalInstruction,
        _ => Fault::Protection,
    })
}

/// Otherwise a second divide error or protection fault becomes a double fault.
pub fn forget_exception(env: &mut Env) {
    env.old_exception = -1;
}

pub fn describe(_: &TranslationBlock) -> Scan {
    Scan::default()
}

/// The access that a helper makes by itself, with the input that holds its address.
pub fn hidden_access(function: usize) -> Option<(OperandKind, u16, usize)> {
    let helpers = [
        (helper_cmpxchg8b_unlocked as *const (), Store, 8, 1),
        (helper_cmpxchg16b_unlocked as _, Store, 16, 1),
        (helper_maskmov_mmx as _, Store, 8, 3),
        (helper_maskmov_xmm as _, Store, 16, 3),
    ];
    helpers.iter().find(|helper| helper.0 as usize == function).map(|&(_, kind, size, input)| (kind, size, input))
}

pub fn register(ir: Ir, number: u8) -> Option<Temp> {
    Some(ir.global(ir.context().cpu_regs[usize::from(number)]))
}

pub fn stack_pointer(ir: Ir) -> Temp {
    ir.global(ir.context().cpu_regs[usize::from(STACK_POINTER)])
}

/// Unicorn has no global for it, so [`rewrite`] puts this one in. Only once.
pub fn pc(ir: Ir) -> Temp {
    ir.add_global(offset_of!(Env, eip) as isize, c"eip")
}

/// A block that looks up its successor leaves the mode as it found it, so each mode has a table.
pub fn jump_cache_mode(tb: &TranslationBlock) -> u32 {
    tb.flags
}

pub fn jump_key(env: &Env) -> u64 {
    env.eip
}

/// Computes [`jump_key`] in translated code.
pub fn jump_key_in(_: Ir, _: Emitter, pc: Temp) -> Temp {
    pc
}
