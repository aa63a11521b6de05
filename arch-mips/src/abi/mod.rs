//! The o32 interface to Linux, from the kernel's headers in `arch/mips/include/uapi/asm`.

mod constants;
mod cpuinfo;
mod signals;
mod structures;

use pwb_counters::Isa;
use pwb_emu::Register::General;
use pwb_linux::abi::{Abi, Addresses, Convention, Numbering, Platform};

static BIG_ENDIAN: Abi = o32(Isa::Mips, "mips", "mips-linux-gnu");
static LITTLE_ENDIAN: Abi = o32(Isa::Mipsel, "mipsel", "mipsel-linux-gnu");

/// The o32 ABI in the byte order of `isa`.
pub fn abi(isa: Isa) -> &'static Abi {
    if isa.is_big_endian() { &BIG_ENDIAN } else { &LITTLE_ENDIAN }
}

const fn o32(isa: Isa, debian_name: &'static str, multiarch: &'static str) -> Abi {
    Abi {
        isa,
        numbering: Numbering::O32,
        convention: Convention {
            // v0; a0 to a3; sp
            number: General(2),
            first_number: 4000,
            arguments: &[General(4), General(5), General(6), General(7)],
            stack_pointer: General(29),
            aligns_pairs: true,
            error_flag: Some(General(7)),
            second_result: Some(General(3)),
        },
        addresses: Addresses { program: 0x40_0000, end: 0x7fff_8000 },
        platform: Platform {
            machine: "mips",
            name: None,
            capabilities: 0,
            debian_name,
            multiarch,
            describe: cpuinfo::describe,
        },
        constants: constants::CONSTANTS,
        structures: structures::STRUCTURES,
        signals: signals::SIGNALS,
    }
}
