//! Which instruction set an ELF header asks for, and the names of those that pwb does not run.

use elf::abi;
use elf::endian::{AnyEndian, EndianParse};
use elf::file::{Class, FileHeader};
use pwb_counters::Isa;

use crate::ProgramError;

/// Machines that users are likely to bring, by their everyday names.
const MACHINES: &[(u16, &str)] = &[
    (abi::EM_AARCH64, "AArch64"),
    (abi::EM_ARM, "ARM"),
    (abi::EM_RISCV, "RISC-V"),
    (abi::EM_PPC, "PowerPC"),
    (abi::EM_PPC64, "64-bit PowerPC"),
    (abi::EM_S390, "IBM Z (s390)"),
    (249, "nanoMIPS"),
    (258, "LoongArch"),
];

const EF_MIPS_ABI: u32 = 0xf000;

/// Variants of 32-bit MIPS, as a mask and a value of `e_flags`.
const MIPS_VARIANTS: &[(u32, u32, &str)] = &[
    (abi::EF_MIPS_ABI2, abi::EF_MIPS_ABI2, "MIPS n32"),
    (EF_MIPS_ABI, 0x2000, "MIPS o64"),
    (EF_MIPS_ABI, abi::EF_MIPS_ABI_EABI32, "MIPS EABI"),
    (EF_MIPS_ABI, abi::EF_MIPS_ABI_EABI64, "64-bit MIPS EABI"),
    (abi::EF_MIPS_ARCH, abi::EF_MIPS_ARCH_32R6, "MIPS R6"),
    (abi::EF_MIPS_ARCH, abi::EF_MIPS_ARCH_64R6, "MIPS R6"),
    (abi::EF_MIPS_ARCH_ASE_MICROMIPS, abi::EF_MIPS_ARCH_ASE_MICROMIPS, "microMIPS"),
];

/// The instruction set of a file, or the refusal that names it.
pub fn identify(header: &FileHeader<AnyEndian>) -> Result<Isa, ProgramError> {
    let big_endian = header.endianness.is_big();
    let name = match (header.e_machine, header.class) {
        (abi::EM_MIPS, Class::ELF64) => "64-bit MIPS",
        (abi::EM_MIPS, Class::ELF32) => {
            match MIPS_VARIANTS.iter().find(|&&(mask, value, _)| header.e_flags & mask == value) {
                Some(&(.., name)) => name,
                None => return Ok(if big_endian { Isa::Mips } else { Isa::Mipsel }),
            }
        }
        (abi::EM_386 | abi::EM_X86_64, _) if big_endian => "big-endian x86",
        (abi::EM_386, Class::ELF32) => return Ok(Isa::I386),
        (abi::EM_386, Class::ELF64) => "i386 in a 64-bit file",
        (abi::EM_X86_64, Class::ELF64) => return Ok(Isa::X86_64),
        (abi::EM_X86_64, Class::ELF32) => "x32",
        (machine, _) => (MACHINES.iter().find(|row| row.0 == machine).map(|row| row.1))
            .or_else(|| elf::to_str::e_machine_to_human_str(machine))
            .ok_or_else(|| ProgramError::Architecture(format!("the unknown machine {machine}")))?,
    };
    Err(ProgramError::Architecture(name.into()))
}
