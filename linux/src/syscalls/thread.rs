//! A thread's own state: its end, its name and its thread-local storage.

use pwb_emu::{FIRST_TLS_ENTRY, Register};
use rustix::io::Errno;

use crate::abi::Numbering;
use crate::call::{Call, Failure, Pointer, Reply, require};
use crate::kernel::End;
use crate::process::NAME_SIZE;

const FS: u8 = 4;
const GS: u8 = 5;
const SET_FS: u32 = 0x1002;

pub fn exit(_: &mut Call, status: u32) -> Reply {
    Err(Failure::ThreadEnded(status as u8))
}

pub fn set_tid_address(call: &mut Call, word: Pointer) -> Reply {
    call.thread().tid_word = word;
    Ok(call.thread().tid.into())
}

pub fn get_robust_list(call: &mut Call, tid: i32, head_to: Pointer, size_to: Pointer) -> Reply {
    let thread = call.named_thread(tid)?;
    let head = call.kernel.tasks.thread(thread).robust_list;
    call.write_words(head_to, &[head.0])?;
    call.write_words(size_to, &[3 * call.abi.word() as u64])?;
    Ok(0)
}

/// Takes what `clone` is given for a new thread.
pub fn set_thread_local_storage(call: &mut Call, storage: Pointer) -> Reply {
    match call.abi.numbering {
        Numbering::O32 => set_thread_pointer(call, storage),
        Numbering::I386 => set_thread_area(call, storage),
        Numbering::X86_64 => arch_prctl(call, SET_FS, storage),
    }
}

pub fn exit_group(_: &mut Call, status: u32) -> Reply {
    Err(Failure::Ended(End::Exited(status as u8)))
}

pub fn set_robust_list(call: &mut Call, head: Pointer, size: u64) -> Reply {
    require(size == 3 * call.abi.word() as u64, Errno::INVAL)?;
    call.thread().robust_list = head;
    Ok(0)
}

pub fn set_thread_pointer(call: &mut Call, pointer: Pointer) -> Reply {
    call.cpu().set(Register::ThreadPointer, pointer.0);
    Ok(0)
}

/// Fills one of an i386 thread's three descriptors from a `struct user_desc`. One with a base of 0 counts as unused.
pub fn set_thread_area(call: &mut Call, description: Pointer) -> Reply {
    let (wanted, base) = call.read_pair(description, 4)?;
    let slot = match wanted - i64::from(FIRST_TLS_ENTRY) {
        slot @ 0..3 => slot as u8,
        _ if wanted == -1 => (0..3).find(|&slot| call.cpu().get(Register::TlsBase(slot)) == 0).ok_or(Errno::SRCH)?,
        _ => return Err(Errno::INVAL.into()),
    };
    let (entry, base) = (u64::from(FIRST_TLS_ENTRY + slot), u64::from(base as u32));
    if wanted == -1 {
        call.write_integers(description, 4, &[entry])?;
    }
    let cpu = call.cpu();
    cpu.set(Register::TlsBase(slot), base);
    for segment in [FS, GS] {
        if cpu.get(Register::Selector(segment)) >> 3 == entry {
            cpu.set(Register::SegmentBase(segment), base);
        }
    }
    Ok(0)
}

pub fn arch_prctl(call: &mut Call, operation: u32, address: Pointer) -> Reply {
    const SET_GS: u32 = 0x1001;
    const GET_FS: u32 = 0x1003;
    const GET_GS: u32 = 0x1004;
    let base = Register::SegmentBase(if matches!(operation, SET_FS | GET_FS) { FS } else { GS });
    match operation {
        SET_FS | SET_GS => call.cpu().set(base, address.0),
        GET_FS | GET_GS => {
            let base = call.cpu().get(base);
            call.write_words(address, &[base])?;
        }
        _ => return Err(Errno::INVAL.into()),
    }
    Ok(0)
}

pub fn prctl(call: &mut Call, option: u32, argument: Pointer) -> Reply {
    const SET_PDEATHSIG: u32 = 1;
    const GET_DUMPABLE: u32 = 3;
    const SET_DUMPABLE: u32 = 4;
    const SET_NAME: u32 = 15;
    const GET_NAME: u32 = 16;
    const SET_TIMERSLACK: u32 = 29;
    const PERF_DISABLE: u32 = 31;
    const PERF_ENABLE: u32 = 32;
    const SET_NO_NEW_PRIVS: u32 = 38;
    const SET_FP_MODE: u32 = 45;
    const GET_FP_MODE: u32 = 46;
    match option {
        SET_PDEATHSIG => call.process().orphan_signal = call.optional_signal(argument.0 as u32)?,
        SET_DUMPABLE | SET_TIMERSLACK | SET_NO_NEW_PRIVS => {}
        GET_DUMPABLE => return Ok(1),
        PERF_DISABLE | PERF_ENABLE => call.kernel.perf.switch_all(call.machine, call.caller, option == PERF_ENABLE),
        SET_NAME => {
            let name = match call.read_string(argument, NAME_SIZE)? {
                Some(short) => short,
                None => call.read_bytes(argument, NAME_SIZE)?,
            };
            call.thread().set_name(&name);
        }
        GET_NAME => {
            let name = call.thread().name;
            call.write_bytes(argument, &name)?;
        }
        SET_FP_MODE if call.abi.isa.is_mips() => {
            require(argument.0 <= 1, Errno::OPNOTSUPP)?;
            call.cpu().set(Register::WideFloat, argument.0);
        }
        GET_FP_MODE if call.abi.isa.is_mips() => return Ok(call.cpu().get(Register::WideFloat)),
        _ => return Err(Errno::INVAL.into()),
    }
    Ok(0)
}
