//! MIPS16e instructions as text, which Capstone cannot give. The names and operands are those of GNU binutils.

use super::mips16::{EXTEND, JAL, register};

const NAMES: [&str; 32] = [
    "zero", "at", "v0", "v1", "a0", "a1", "a2", "a3", "t0", "t1", "t2", "t3", "t4", "t5", "t6", "t7", //
    "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "t8", "t9", "k0", "k1", "gp", "sp", "s8", "ra",
];

/// What stands for `#` in a template. With an `extend` prefix, a number has 16 bits and no scale unless noted.
#[derive(Clone, Copy)]
enum Field {
    /// There is none, and the instruction cannot be extended.
    Absent,
    /// So many bits, and their scale. It is signed when extended.
    Unsigned(u32, i32),
    Signed(u32, i32),
    /// Eight bits, which stay unsigned when extended.
    Constant,
    /// Four signed bits, or 15 when extended.
    Short,
    /// A distance in halfwords from the next instruction.
    Target(u32),
    Shift,
    /// The code of a `break`.
    Code,
    /// The frame size and registers of `save` and `restore`.
    Frame,
}

use Field::*;

/// Mask, value, template and field. `X`, `Y` and `Z` are the three-bit register fields in bits 8, 5 and 2, and `W`
/// the one in bit 0. `F` and `T` are any register, as the source and as the target of a move. The first match wins.
const FORMS: &[(u16, u16, &str, Field)] = &[
    (0xf800, 0x0000, "addiu X, $sp, #", Unsigned(8, 4)),
    (0xf800, 0x0800, "addiu X, $pc, #", Unsigned(8, 4)),
    (0xf800, 0x1000, "b #", Target(11)),
    (0xf800, 0x2000, "beqz X, #", Target(8)),
    (0xf800, 0x2800, "bnez X, #", Target(8)),
    (0xf803, 0x3000, "sll X, Y, #", Shift),
    (0xf803, 0x3002, "srl X, Y, #", Shift),
    (0xf803, 0x3003, "sra X, Y, #", Shift),
    (0xf810, 0x4000, "addiu Y, X, #", Short),
    (0xf800, 0x4800, "addiu X, #", Signed(8, 1)),
    (0xf800, 0x5000, "slti X, #", Unsigned(8, 1)),
    (0xf800, 0x5800, "sltiu X, #", Unsigned(8, 1)),
    (0xff00, 0x6000, "bteqz #", Target(8)),
    (0xff00, 0x6100, "btnez #", Target(8)),
    (0xff00, 0x6200, "sw $ra, #($sp)", Unsigned(8, 4)),
    (0xff00, 0x6300, "addiu $sp, #", Signed(8, 8)),
    (0xff80, 0x6400, "restore #", Frame),
    (0xff80, 0x6480, "save #", Frame),
    (0xffff, 0x6500, "nop", Absent),
    (0xff00, 0x6500, "move T, W", Absent),
    (0xff00, 0x6700, "move Y, F", Absent),
    (0xf800, 0x6800, "li X, #", Constant),
    (0xf800, 0x7000, "cmpi X, #", Constant),
    (0xf800, 0x8000, "lb Y, #(X)", Unsigned(5, 1)),
    (0xf800, 0x8800, "lh Y, #(X)", Unsigned(5, 2)),
    (0xf800, 0x9000, "lw X, #($sp)", Unsigned(8, 4)),
    (0xf800, 0x9800, "lw Y, #(X)", Unsigned(5, 4)),
    (0xf800, 0xa000, "lbu Y, #(X)", Unsigned(5, 1)),
    (0xf800, 0xa800, "lhu Y, #(X)", Unsigned(5, 2)),
    (0xf800, 0xb000, "lw X, #($pc)", Unsigned(8, 4)),
    (0xf800, 0xc000, "sb Y, #(X)", Unsigned(5, 1)),
    (0xf800, 0xc800, "sh Y, #(X)", Unsigned(5, 2)),
    (0xf800, 0xd000, "sw X, #($sp)", Unsigned(8, 4)),
    (0xf800, 0xd800, "sw Y, #(X)", Unsigned(5, 4)),
    (0xf803, 0xe001, "addu Z, X, Y", Absent),
    (0xf803, 0xe003, "subu Z, X, Y", Absent),
    (0xf8ff, 0xe800, "jr X", Absent),
    (0xffff, 0xe820, "jr $ra", Absent),
    (0xf8ff, 0xe840, "jalr X", Absent),
    (0xf8ff, 0xe880, "jrc X", Absent),
    (0xffff, 0xe8a0, "jrc $ra", Absent),
    (0xf8ff, 0xe8c0, "jalrc X", Absent),
    (0xf81f, 0xe801, "sdbbp #", Code),
    (0xf81f, 0xe802, "slt X, Y", Absent),
    (0xf81f, 0xe803, "sltu X, Y", Absent),
    (0xf81f, 0xe804, "sllv Y, X", Absent),
    (0xf81f, 0xe805, "break #", Code),
    (0xf81f, 0xe806, "srlv Y, X", Absent),
    (0xf81f, 0xe807, "srav Y, X", Absent),
    (0xf81f, 0xe80a, "cmp X, Y", Absent),
    (0xf81f, 0xe80b, "neg X, Y", Absent),
    (0xf81f, 0xe80c, "and X, Y", Absent),
    (0xf81f, 0xe80d, "or X, Y", Absent),
    (0xf81f, 0xe80e, "xor X, Y", Absent),
    (0xf81f, 0xe80f, "not X, Y", Absent),
    (0xf8ff, 0xe810, "mfhi X", Absent),
    (0xf8ff, 0xe811, "zeb X", Absent),
    (0xf8ff, 0xe831, "zeh X", Absent),
    (0xf8ff, 0xe891, "seb X", Absent),
    (0xf8ff, 0xe8b1, "seh X", Absent),
    (0xf8ff, 0xe812, "mflo X", Absent),
    (0xf81f, 0xe818, "mult X, Y", Absent),
    (0xf81f, 0xe819, "multu X, Y", Absent),
    (0xf81f, 0xe81a, "div X, Y", Absent),
    (0xf81f, 0xe81b, "divu X, Y", Absent),
];

/// The instruction at `address`, unless it is a reserved one. `second` matters only if it has 32 bits.
pub fn disassemble(first: u16, second: u16, address: u32) -> Option<String> {
    if first >> 11 == JAL {
        let index = u32::from(first & 31) << 21 | u32::from(first >> 5 & 31) << 16 | u32::from(second);
        let target = address.wrapping_add(4) & 0xf000_0000 | index << 2;
        return Some(format!("{} {target:#x}", if first & 0x400 == 0 { "jal" } else { "jalx" }));
    }
    let (prefix, half) = if first >> 11 == EXTEND { (Some(first), second) } else { (None, first) };
    let &(.., template, field) = FORMS.iter().find(|&&(mask, value, ..)| half & mask == value)?;
    let operand = field.text(prefix, half, address)?;
    let expand = |letter| match letter {
        '#' => operand.clone(),
        'X' => name(register(half >> 8).index() as _),
        'Y' => name(register(half >> 5).index() as _),
        'Z' => name(register(half >> 2).index() as _),
        'W' => name(register(half).index() as _),
        'F' => name(half & 31),
        'T' => name(half & 0x18 | half >> 5 & 7),
        _ => letter.into(),
    };
    Some(template.chars().map(expand).collect())
}

pub(super) fn name(register: u16) -> String {
    format!("${}", NAMES[usize::from(register)])
}

fn signed(value: u16, bits: u32) -> i32 {
    i32::from(value) << (32 - bits) >> (32 - bits)
}

impl Field {
    fn text(self, prefix: Option<u16>, half: u16, address: u32) -> Option<String> {
        let wide = prefix.map(|prefix| prefix << 11 | prefix & 0x7e0 | half & 31);
        let number = match (self, prefix) {
            (Absent | Code, Some(_)) => return None,
            (Absent, None) => 0,
            (Code, None) => i32::from(half >> 5 & 63),
            (Unsigned(bits, scale), None) => (i32::from(half) & ((1 << bits) - 1)) * scale,
            (Signed(bits, scale), None) => signed(half, bits) * scale,
            (Unsigned(..) | Signed(..), Some(_)) => signed(wide?, 16),
            (Constant, _) => wide.unwrap_or(half & 255).into(),
            (Short, None) => signed(half, 4),
            (Short, Some(prefix)) => signed(prefix << 11 | prefix & 0x7f0 | half & 15, 15),
            // A field of 0 means 8.
            (Shift, None) => i32::from(((half >> 2) + 7) % 8 + 1),
            (Shift, Some(prefix)) => i32::from(prefix >> 6 & 31),
            (Target(bits), _) => {
                let halves = wide.map_or(1 + signed(half, bits), |wide| 2 + signed(wide, 16));
                return Some(format!("{:#x}", address.wrapping_add_signed(2 * halves)));
            }
            (Frame, _) => return frame(prefix, half),
        };
        Some(number.to_string())
    }
}

/// The arguments, the frame's size, the saved registers, and the argument registers that are saved like those.
fn frame(prefix: Option<u16>, half: u16) -> Option<String> {
    let more = prefix.unwrap_or(0);
    let (arguments, statics) = match more & 15 {
        0b1011 => (0, 4),
        0b1110 => (4, 0),
        0b1111 => return None,
        both => (both >> 2, both & 3),
    };
    let size = match more & 0xf0 | half & 15 {
        0 if prefix.is_none() => 128,
        units => 8 * units,
    };
    let saved = half >> 5 & 1 | half >> 3 & 2 | ((1 << (more >> 8 & 7)) - 1) << 2;
    let mut operands = ranges('a', (1 << arguments) - 1);
    operands.push(size.to_string());
    operands.extend((half & 0x40 != 0).then(|| "$ra".into()));
    operands.extend(ranges('s', saved));
    operands.extend(ranges('a', 0xf0 >> statics & 15));
    Some(operands.join(", "))
}

/// A set of registers as `$s0` and `$s2-$s5`.
fn ranges(kind: char, set: u16) -> Vec<String> {
    let members: Vec<_> = (0..16).filter(|number| set >> number & 1 != 0).collect();
    let text = |run: &[u16]| match run {
        [first, .., last] => format!("${kind}{first}-${kind}{last}"),
        _ => format!("${kind}{}", run[0]),
    };
    members.chunk_by(|a, b| a + 1 == *b).map(text).collect()
}

#[cfg(test)]
mod tests;
