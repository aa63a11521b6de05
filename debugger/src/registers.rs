//! The integer registers by name.

use pwb_counters::Isa;
use pwb_emu::Register;

const MIPS: &str = "zero at v0 v1 a0 a1 a2 a3 t0 t1 t2 t3 t4 t5 t6 t7 s0 s1 s2 s3 s4 s5 s6 s7 t8 t9 k0 k1 gp sp s8 ra";
const I386: &str = "eax ecx edx ebx esp ebp esi edi";
const X86_64: &str = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15";

/// Each that `print` lists, in order.
pub fn all(isa: Isa) -> Vec<(&'static str, Register)> {
    let (general, others): (_, &[_]) = match isa {
        Isa::Mips | Isa::Mipsel => (MIPS, &[("hi", Register::Hi(0)), ("lo", Register::Lo(0)), ("pc", Register::Pc)]),
        Isa::I386 => (I386, &[("eip", Register::Pc), ("eflags", Register::Flags)]),
        Isa::X86_64 => (X86_64, &[("rip", Register::Pc), ("eflags", Register::Flags)]),
    };
    general.split(' ').zip((0..).map(Register::General)).chain(others.iter().copied()).collect()
}

/// Also knows `pc`, `sp` and `fp` everywhere, and the numbers of MIPS registers.
pub fn named(isa: Isa, name: &str) -> Option<Register> {
    let number = match (name, isa.is_mips()) {
        ("pc", _) => return Some(Register::Pc),
        ("fp", true) => Some(30),
        ("sp", false) => Some(4),
        ("fp", false) => Some(5),
        (_, true) => name.parse().ok().filter(|&number| number < 32),
        (_, false) => None,
    };
    number.map(Register::General).or_else(|| Some(all(isa).into_iter().find(|(known, _)| *known == name)?.1))
}
