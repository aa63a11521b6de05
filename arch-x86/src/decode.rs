//! Tells the engine which x86 instructions branch and which it must not run.

use capstone::Capstone;
use capstone::arch::x86::{ArchMode, ArchSyntax};
use capstone::arch::{BuildsCapstone, BuildsCapstoneSyntax};
use pwb_counters::trace::{Step, Transfer};
use pwb_emu::arch::{Branch, Condition, Decoded, Decoder, Recorded};
use pwb_emu::x86::Map::{Escaped, Plain};
use pwb_emu::x86::Opcode;

use crate::emulate::Special;
use crate::operands;

/// Reads i386 or x86-64 code.
pub struct X86Decoder {
    /// Whether it is x86-64.
    pub long_mode: bool,
}

impl X86Decoder {
    /// The instruction at the start of `bytes`, if there is one.
    pub fn text(&self, bytes: &[u8], address: u64) -> Option<String> {
        let mode = if self.long_mode { ArchMode::Mode64 } else { ArchMode::Mode32 };
        let capstone = Capstone::new().x86().mode(mode).syntax(ArchSyntax::Intel).build().ok()?;
        let instructions = capstone.disasm_count(bytes, address, 1).ok()?;
        let instruction = instructions.first()?;
        Some(format!("{} {}", instruction.mnemonic()?, instruction.op_str()?).trim_end().to_owned())
    }
}

impl Decoder for X86Decoder {
    fn decode(&self, bytes: &[u8], _: bool) -> Decoded {
        let opcode = Opcode::parse(bytes, self.long_mode);
        let traps = Special::of(&opcode, self.long_mode).is_some();
        let branch = branch(&opcode).map(|(transfer, condition)| Branch { transfer, condition, has_delay_slot: false });
        Decoded { size: None, branch, traps, synchronises: false }
    }

    fn choose_operands(&self, step: &Step, operands: &mut Vec<Recorded>) {
        if !operands.is_empty() {
            operands::apply_callgrind_rules(&Opcode::parse(&step.bytes, self.long_mode), self.long_mode, operands);
        }
    }

    fn disassemble(&self, bytes: &[u8], address: u64, _: bool) -> String {
        self.text(bytes, address).unwrap_or_else(|| format!("{bytes:02x?}"))
    }
}

fn branch(opcode: &Opcode) -> Option<(Transfer, Condition)> {
    let repeats = opcode.repeat.is_some();
    Some(match (opcode.map, opcode.byte) {
        (Plain, 0x70..=0x7f | 0xe0..=0xe3) | (Escaped, 0x80..=0x8f) => (Transfer::Jump, Condition::Tested),
        (Plain, 0xe9 | 0xeb) => (Transfer::Jump, Condition::Always),
        (Plain, 0xe8) => (Transfer::Call, Condition::Always),
        (Plain, 0xc2 | 0xc3) => (Transfer::Return, Condition::Always),
        (Plain, 0xff) if opcode.reg() == 2 => (Transfer::IndirectCall, Condition::Always),
        (Plain, 0xff) if opcode.reg() == 4 => (Transfer::IndirectJump, Condition::Always),
        // movs, stos and lods; then cmps and scas.
        (Plain, 0xa4 | 0xa5 | 0xaa..=0xad) if repeats => (Transfer::Jump, Condition::Counted),
        (Plain, 0xa6 | 0xa7 | 0xae | 0xaf) if repeats => (Transfer::Jump, Condition::CountedAndTested),
        _ => return None,
    })
}
