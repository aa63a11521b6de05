//! The i386 and x86-64 interfaces to Linux, from the kernel's headers in `arch/x86/include/uapi/asm`.

mod cpuinfo;
mod float_state;
mod signals;
mod structures;

use pwb_counters::Isa;
use pwb_emu::Register::General;
use pwb_linux::abi::{Abi, Addresses, Constants, Convention, Numbering, Platform, Renumbering};

/// The ABI of `isa`, which is i386 or x86-64.
pub fn abi(isa: Isa) -> &'static Abi {
    if isa == Isa::I386 { &I386 } else { &X86_64 }
}

static I386: Abi = Abi {
    isa: Isa::I386,
    numbering: Numbering::I386,
    // ebx, ecx, edx, esi, edi, ebp
    convention: convention(&[General(3), General(1), General(2), General(6), General(7), General(5)]),
    addresses: Addresses { program: 0x40_0000, end: 0xffff_e000 },
    platform: platform("i686", "i386", "i386-linux-gnu"),
    constants: constants(u32::MAX as u64),
    structures: structures::I386,
    signals: signals::I386,
};

static X86_64: Abi = Abi {
    isa: Isa::X86_64,
    numbering: Numbering::X86_64,
    // rdi, rsi, rdx, r10, r8, r9
    convention: convention(&[General(7), General(6), General(2), General(10), General(8), General(9)]),
    addresses: Addresses { program: 0x5555_5555_4000, end: 0x7fff_ffff_f000 },
    platform: platform("x86_64", "amd64", "x86_64-linux-gnu"),
    constants: constants(u64::MAX),
    structures: structures::X86_64,
    signals: signals::X86_64,
};

const fn convention(arguments: &'static [pwb_emu::Register]) -> Convention {
    let (accumulator, stack_pointer) = (General(0), General(4));
    Convention {
        number: accumulator,
        first_number: 0,
        arguments,
        stack_pointer,
        aligns_pairs: false,
        error_flag: None,
        second_result: None,
    }
}

const fn platform(name: &'static str, debian_name: &'static str, multiarch: &'static str) -> Platform {
    Platform {
        machine: name,
        name: Some(name),
        capabilities: crate::cpuid::FEATURES_EDX as u64,
        debian_name,
        multiarch,
        describe: cpuinfo::describe,
    }
}

const fn constants(unlimited: u64) -> Constants {
    Constants {
        errors: &[],
        open_flags: Renumbering::NONE,
        map_flags: Renumbering::NONE,
        fcntl_commands: Renumbering::NONE,
        ioctl_requests: Renumbering::NONE,
        poll_events: Renumbering::NONE,
        socket_types: Renumbering::NONE,
        socket_level: pwb_linux::abi::generic::SOL_SOCKET,
        socket_options: Renumbering::NONE,
        resources: Renumbering::NONE,
        unlimited,
        signals: Renumbering::NONE,
        signal_count: 64,
        mask_operations: Renumbering::NONE,
        extended_input: 0x8000,
        control_characters: &[3, 28, 127, 21, 4, 0, 1, 0, 17, 19, 26, 0, 18, 15, 23, 22, 0, 0, 0],
    }
}
