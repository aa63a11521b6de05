//! Tells the engine which x86 instructions branch and which it must not run.

use capstone::Capstone;
use capstone::arch::x86::{ArchMode, ArchSyntax};
use capstone::arch::{BuildsCapstone, BuildsCapstoneSyntax};
use pwb_counters::trace::{Step, Transfer};
use pwb_emu::arch::{Branch, ClientRequest, Condition, Decoded, Decoder, Recorded};
use pwb_emu::x86::Map::{Escaped, Plain};
use pwb_emu::x86::Opcode;

use crate::emulate::{AX, DX, Special};
use crate::operands;

/// Reads i386 or x86-64 code.
pub struct X86Decoder {
    /// Whether it is x86-64.
    pub long_mode: bool,
    /// Loads and stores are counted.
    pub counts_accesses: bool,
}

/// Four rotations of RDI or EDI that undo each other, and an exchange of RBX or EBX with itself. Callgrind counts them
/// as one instruction.
const LONG_REQUEST: &[u8] = b"\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33\x48\x87\xdb";
const SHORT_REQUEST: &[u8] = b"\xc1\xc7\x03\xc1\xc7\x0d\xc1\xc7\x1d\xc1\xc7\x13\x87\xdb";

impl X86Decoder {
    fn request(&self) -> &'static [u8] {
        if self.long_mode { LONG_REQUEST } else { SHORT_REQUEST }
    }
}

/// The instruction at the start of `bytes`, if there is one.
pub fn text(long_mode: bool, bytes: &[u8], address: u64) -> Option<String> {
    let mode = if long_mode { ArchMode::Mode64 } else { ArchMode::Mode32 };
    let capstone = Capstone::new().x86().mode(mode).syntax(ArchSyntax::Intel).build().ok()?;
    let instructions = capstone.disasm_count(bytes, address, 1).ok()?;
    let instruction = instructions.first()?;
    Some(format!("{} {}", instruction.mnemonic()?, instruction.op_str()?).trim_end().to_owned())
}

impl Decoder for X86Decoder {
    fn decode(&self, bytes: &[u8], _: bool) -> Decoded {
        if bytes.starts_with(self.request()) {
            return Decoded { size: Some(self.request().len()), traps: true, ..Decoded::default() };
        }
        let opcode = Opcode::parse(bytes, self.long_mode);
        let traps = Special::of(&opcode, self.long_mode).is_some();
        let branch = branch(&opcode).map(|(transfer, condition)| Branch { transfer, condition, has_delay_slot: false });
        Decoded { size: None, branch, traps, synchronises: false }
    }

    fn choose_operands(&self, step: &Step, operands: &mut Vec<Recorded>) {
        if !self.counts_accesses {
            operands.clear();
        } else if !operands.is_empty() {
            operands::apply_callgrind_rules(&Opcode::parse(&step.bytes, self.long_mode), self.long_mode, operands);
        }
    }

    fn client_request(&self, step: &Step) -> Option<ClientRequest> {
        (*step.bytes == *self.request()).then(|| ClientRequest { preamble: Vec::new(), pointer: AX, result: DX })
    }

    fn disassemble(&self, bytes: &[u8], address: u64, _: bool) -> String {
        if bytes.starts_with(self.request()) {
            return "(a Valgrind client request)".into();
        }
        text(self.long_mode, bytes, address).unwrap_or_else(|| format!("{bytes:02x?}"))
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
