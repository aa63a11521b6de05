//! Where a marker's argument is. The note gives it as `SIZE@OPERAND`, with the operand as the compiler wrote it for the
//! assembler, and with a negative size for a signed value.

use pwb_counters::Isa;

/// An argument of a marker or a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// In bytes: 1, 2, 4 or 8.
    pub size: usize,
    /// Its type has a sign.
    pub is_signed: bool,
    /// It is a floating-point value.
    pub is_float: bool,
    /// Where it is.
    pub location: Location,
}

/// Where a value is. Registers have their numbers in the instruction encoding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// It is this sum.
    Value(Vec<Term>),
    /// It is in memory, at this sum.
    Memory(Vec<Term>),
    /// It is in a register, so many bits from the lowest.
    Register(u8, u32),
    /// It is in two 32-bit registers, the low half in the first.
    Pair(u8, u8),
}

/// A part of a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// A number.
    Constant(i64),
    /// An address that the linker chose, and that moves with the object.
    Linked(u64),
    /// A register times a scale.
    Register(u8, u8),
}

type Symbols<'a> = &'a dyn Fn(&str) -> Option<u64>;

pub fn parse(text: &str, isa: Isa, symbols: Symbols) -> Option<Argument> {
    let (size, operand) = match text.split_once('@') {
        Some((size, operand)) => (size.trim_end_matches('f').parse::<i8>().ok()?, operand),
        None => (isa.pointer_size() as i8, text),
    };
    let (is_signed, size) = (size < 0, usize::from(size.unsigned_abs()));
    let is_float = size >= 4 && text.split('@').next().is_some_and(|size| size.ends_with('f'));
    let location = if isa.is_mips() { mips(operand, symbols)? } else { x86(operand, symbols)? };
    let location = match (location, isa) {
        (Location::Register(first, _), Isa::Mips) if size == 8 && first < 31 => Location::Pair(first + 1, first),
        (Location::Register(first, _), Isa::Mipsel) if size == 8 && first < 31 => Location::Pair(first, first + 1),
        // GCC pairs the registers in its own order: eax, edx, ecx, ebx, esi, edi, ebp.
        (Location::Register(low, _), Isa::I386) if size == 8 => {
            Location::Pair(low, [0, 2, 1, 3, 6, 7, 5].windows(2).find(|pair| pair[0] == low)?[1])
        }
        (location, _) => location,
    };
    [1, 2, 4, 8].contains(&size).then_some(Argument { size, is_signed, is_float, location })
}

/// A sum of numbers and symbols, such as `table+8`.
fn sum(text: &str, symbols: Symbols) -> Option<Vec<Term>> {
    let text = text.replace('-', "+-");
    let term = |part: &str| match part.parse::<i128>() {
        Ok(number) => Some(Term::Constant(number as i64)),
        Err(_) => symbols(part).map(Term::Linked),
    };
    text.split('+').filter(|part| !part.is_empty()).map(term).collect()
}

/// What comes before the last pair of brackets, and what is in them.
fn bracketed(operand: &str) -> Option<(&str, &str)> {
    operand.strip_suffix(')')?.rsplit_once('(')
}

fn mips(operand: &str, symbols: Symbols) -> Option<Location> {
    let register = |name: &str| match name.strip_prefix('$')? {
        "gp" => Some(28),
        "sp" => Some(29),
        "fp" => Some(30),
        "ra" => Some(31),
        number => number.parse().ok().filter(|&number| number < 32),
    };
    let Some((offset, base)) = bracketed(operand) else {
        let value = || sum(operand, symbols).map(Location::Value);
        return register(operand).map(|number| Location::Register(number, 0)).or_else(value);
    };
    Some(Location::Memory(match bracketed(offset) {
        // The register holds only the rest of that address.
        Some(("%lo" | "%gp_rel", symbol)) => sum(symbol, symbols)?,
        Some(_) => return None,
        None => [sum(offset, symbols)?, vec![Term::Register(register(base)?, 1)]].concat(),
    }))
}

fn x86_register(name: &str) -> Option<(u8, u32)> {
    const NAMES: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
    const BYTES: [&str; 12] = ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil", "ah", "ch", "dh", "bh"];
    let name = name.strip_prefix('%')?;
    let numbered = name.strip_prefix('r').and_then(|rest| rest.trim_end_matches(['d', 'w', 'b']).parse().ok());
    let word = NAMES.iter().position(|&known| known == name.strip_prefix(['r', 'e']).unwrap_or(name));
    let number = numbered.filter(|number| (8..16).contains(number)).or(word).map(|number| (number as u8, 0));
    number.or_else(|| BYTES.iter().position(|&known| known == name).map(|at| (at as u8 % 8, at as u32 & 8)))
}

fn x86(operand: &str, symbols: Symbols) -> Option<Location> {
    if let Some(value) = operand.strip_prefix('$') {
        return sum(value, symbols).map(Location::Value);
    }
    if operand.starts_with('%') {
        return x86_register(operand).map(|(number, shift)| Location::Register(number, shift));
    }
    let (offset, registers) = bracketed(operand).unwrap_or((operand, ""));
    let mut terms = sum(&offset.replace("@GOTOFF", ""), symbols)?;
    if offset.contains("@GOTOFF") {
        // Either register may be the one that holds the table's address, so both are added and the table is taken off.
        let table = symbols("_GLOBAL_OFFSET_TABLE_")?;
        let Term::Linked(address) = *terms.iter().find(|term| matches!(term, Term::Linked(_)))? else { return None };
        terms.retain(|term| !matches!(term, Term::Linked(_)));
        terms.push(Term::Constant(address.wrapping_sub(table) as i64));
    }
    let mut parts = registers.split(',');
    let (base, index, scale) = (parts.next(), parts.next(), parts.next().unwrap_or("1").parse().ok()?);
    for (name, scale) in [(base, 1), (index, scale)] {
        // Relative to `%rip`, a symbol stands for its own address.
        if let Some(name) = name.filter(|&name| !name.is_empty() && name != "%rip") {
            terms.push(Term::Register(x86_register(name)?.0, scale));
        }
    }
    Some(Location::Memory(terms))
}

#[cfg(test)]
mod tests {
    use Location::*;
    use Term::{Constant, Linked};

    use super::*;

    #[test]
    fn operands_are_read_as_the_assembler_reads_them() {
        let symbols =
            |name: &str| [("t", 0x5000), ("_GLOBAL_OFFSET_TABLE_", 0x4000)].iter().find(|s| s.0 == name).map(|s| s.1);
        let scaled = Term::Register;
        for (isa, text, location) in [
            (Isa::X86_64, "-1@%r8b", Some(Register(8, 0))),
            (Isa::X86_64, "1@%ch", Some(Register(1, 8))),
            (Isa::X86_64, "-4@$-7", Some(Value(vec![Constant(-7)]))),
            (Isa::X86_64, "-4@-8(%r9,%rcx,4)", Some(Memory(vec![Constant(-8), scaled(9, 1), scaled(1, 4)]))),
            (Isa::X86_64, "-2@4+t(%rip)", Some(Memory(vec![Constant(4), Linked(0x5000)]))),
            (Isa::X86_64, "4@%fs:t@tpoff", None),
            (Isa::X86_64, "4@missing(%rip)", None),
            (Isa::X86_64, "16@%rax", None),
            (Isa::I386, "2@4+t@GOTOFF(%ecx)", Some(Memory(vec![Constant(4), Constant(0x1000), scaled(1, 1)]))),
            (Isa::I386, "-8@%eax", Some(Pair(0, 2))),
            (Isa::Mips, "-8@$4", Some(Pair(5, 4))),
            (Isa::Mipsel, "8f@$4", Some(Pair(4, 5))),
            (Isa::Mips, "-4@-7", Some(Value(vec![Constant(-7)]))),
            (Isa::Mips, "4@32($fp)", Some(Memory(vec![Constant(32), scaled(30, 1)]))),
            (Isa::Mips, "4@%lo(t+4)($8)", Some(Memory(vec![Linked(0x5000), Constant(4)]))),
            (Isa::Mips, "4@$40", None),
        ] {
            assert_eq!(parse(text, isa, &symbols).map(|argument| argument.location), location, "{text}");
        }
    }
}
