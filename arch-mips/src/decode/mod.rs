//! Reads MIPS instructions, for the engine and for the pipelines.

mod mips16;
mod mips16_text;
mod mips32;
mod mips32_text;
mod op;
mod privileged;

use capstone::arch::mips::ArchMode;
use capstone::arch::{BuildsCapstone, BuildsCapstoneEndian};
use capstone::{Capstone, Endian};
use pwb_counters::trace::{OperandKind, Step};
use pwb_emu::arch::{ClientRequest, Decoded, Decoder, Recorded, Source};
use pwb_emu::{Fault, Register};
pub use pwb_objects::MipsWord as Word;

pub use self::op::{Class, Op, Reg};
pub use self::privileged::Privileged;

/// Reads MIPS32 and MIPS16 code.
#[derive(Clone, Copy)]
pub struct MipsDecoder {
    /// The byte order.
    pub big_endian: bool,
}

impl MipsDecoder {
    /// A halfword of a MIPS16 instruction.
    pub fn half(self, bytes: &[u8], index: usize) -> u16 {
        let pair = bytes.get(2 * index..).and_then(<[u8]>::first_chunk).copied().unwrap_or_default();
        if self.big_endian { u16::from_be_bytes(pair) } else { u16::from_le_bytes(pair) }
    }

    /// The encoding of a 32-bit instruction.
    pub fn word(self, bytes: &[u8]) -> Word {
        let bytes = bytes.first_chunk().copied().unwrap_or_default();
        Word(if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    /// What the pipelines need to know of an instruction.
    pub fn op(self, bytes: &[u8], compressed: bool) -> Op {
        if compressed {
            mips16::decode(self.half(bytes, 0), self.half(bytes, 1))
        } else {
            mips32::decode(self.word(bytes))
        }
    }

    /// Whether this is `j`, `jal` or `jalx`.
    pub fn is_absolute_jump(self, step: &Step) -> bool {
        match step.compressed {
            true => self.half(&step.bytes, 0) >> 11 == mips16::JAL,
            false => matches!(self.word(&step.bytes).opcode(), 2 | 3 | 29),
        }
    }

    /// Whether a division is `div` and not `divu`. Both encodings tell them apart by the lowest bit.
    pub fn divides_signed(self, step: &Step) -> bool {
        (if step.compressed { self.half(&step.bytes, 0).into() } else { self.word(&step.bytes).0 }) & 1 == 0
    }

    /// The size of an access that Linux carries out if it is not aligned, and whether its sign is extended.
    pub fn fixable_access(self, step: &Step) -> Option<(usize, bool)> {
        match step.compressed {
            true => mips16::fixable_access(self.half(&step.bytes, 0), self.half(&step.bytes, 1)),
            false => mips32::fixable_access(self.word(&step.bytes)),
        }
    }

    /// What a `break` or a trap instruction stands for. Compilers and Linux agree on its code.
    pub fn trap_reason(self, step: &Step) -> Fault {
        let word = self.word(&step.bytes);
        let code = match (word.opcode(), word.function()) {
            _ if step.compressed => u32::from(self.half(&step.bytes, 0) >> 5 & 63),
            // Assemblers put the code of a `break` in either half of its field.
            (0, 13) => (word.0 >> 16 | word.0 >> 6) & 0x3ff,
            (0, _) => word.0 >> 6 & 0x3ff,
            _ => 0,
        };
        match code {
            6 => Fault::Overflow,
            7 => Fault::Division,
            _ => Fault::Breakpoint,
        }
    }
}

/// A client request is four shifts of $0, and then `or $13, $13, $13`.
const REQUEST_PREAMBLE: [u32; 4] = [0x342, 0x742, 0xc2, 0x4c2];
const REQUEST_MARKER: u32 = 0x01ad_6825;

impl Decoder for MipsDecoder {
    fn decode(&self, bytes: &[u8], compressed: bool) -> Decoded {
        let size = if compressed { mips16::size(self.half(bytes, 0)) } else { 4 };
        let op = self.op(bytes, compressed);
        let is_linked_load = !compressed && self.word(bytes).opcode() == 48;
        Decoded {
            size: Some(size),
            branch: op.branch,
            traps: !compressed && self.word(bytes).0 == REQUEST_MARKER,
            synchronises: is_linked_load || op.class == Class::Sync,
        }
    }

    fn choose_operands(&self, step: &Step, operands: &mut Vec<Recorded>) {
        let (op, word) = (self.op(&step.bytes, step.compressed), self.word(&step.bytes));
        if op.class == Class::Divide {
            let value = |input: Reg| Recorded {
                kind: OperandKind::Value,
                size: 4,
                source: Source::Register(input.index() as u8, 0),
            };
            operands.extend([value(op.inputs[0]), value(op.inputs[1])]);
        }
        let (kind, size) = match word.opcode() {
            _ if step.compressed => return,
            // lwl and lwr, which Unicorn starts with a probe of one byte; swl and swr, which it does in a helper.
            34 | 38 => (OperandKind::Load, 1),
            42 | 46 => (OperandKind::Store, 1),
            // ll is in a helper too, and sc is a compare-and-swap that may be skipped.
            48 => (OperandKind::Load, 4),
            56 => (OperandKind::Store, 4),
            // Unicorn ignores pref. Hints from 25 on manage the cache and fetch nothing.
            51 if word.rt() < 25 => (OperandKind::Prefetch, 1),
            _ => return,
        };
        *operands = vec![Recorded { kind, size, source: Source::Register(word.rs() as u8, word.immediate()) }];
    }

    fn client_request(&self, step: &Step) -> Option<ClientRequest> {
        let bytes = if self.big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
        (!step.compressed && *step.bytes == bytes(REQUEST_MARKER)).then(|| ClientRequest {
            preamble: REQUEST_PREAMBLE.map(bytes).concat(),
            pointer: Register::General(12),
            result: Register::General(11),
        })
    }

    fn disassemble(&self, bytes: &[u8], address: u64, compressed: bool) -> String {
        let endian = if self.big_endian { Endian::Big } else { Endian::Little };
        let text = || {
            let capstone = Capstone::new().mips().mode(ArchMode::Mips32).endian(endian).build().ok()?;
            let instructions = capstone.disasm_count(bytes, address, 1).ok()?;
            let instruction = instructions.first()?;
            Some(format!("{} {}", instruction.mnemonic()?, instruction.op_str()?).trim_end().to_owned())
        };
        match compressed {
            true => mips16_text::disassemble(self.half(bytes, 0), self.half(bytes, 1), address as u32)
                .unwrap_or_else(|| format!(".half {:#06x}", self.half(bytes, 0))),
            false => mips32_text::disassemble(self.word(bytes))
                .or_else(text)
                .unwrap_or_else(|| format!(".word {:#010x}", self.word(bytes).0)),
        }
    }
}
