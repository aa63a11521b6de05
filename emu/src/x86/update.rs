//! Splits an instruction such as `add [counter], 1` into its load and its store.
//!
//! Without `lock`, another processor can get between the two, and what it stores is then lost. The engine runs whole
//! instructions. But putting the loaded bytes back just before the instruction runs comes to the same.

use pwb_counters::profile::Encoding;
use pwb_counters::{Isa, ThreadId};

use super::Map::{Escaped, Plain};
use super::Opcode;
use crate::{Machine, Register};

/// What a thread's next instruction has loaded.
#[derive(Clone, Copy)]
pub struct Update {
    /// The thread.
    pub thread: ThreadId,
    pc: u64,
    address: u64,
    size: usize,
    bytes: [u8; 8],
}

/// The sizes of the memory operand and of the immediate, for an update that is not atomic.
fn sizes(opcode: &Opcode) -> Option<(usize, usize)> {
    let word = if opcode.is_wide() {
        8
    } else if opcode.narrow {
        2
    } else {
        4
    };
    let size = if opcode.byte & 1 == 0 { 1 } else { word };
    match (opcode.map, opcode.byte) {
        _ if opcode.locked || !opcode.is_lockable() || opcode.has_odd_address => None,
        // xchg is always atomic. The others reach beyond their operand.
        (Plain, 0x86 | 0x87) | (Escaped, 0xab | 0xb3 | 0xbb | 0xc7) => None,
        (Escaped, 0xba) => Some((word, 1)),
        (Plain, 0x81) => Some((size, size.min(4))),
        (Plain, 0x80..=0x83) => Some((size, 1)),
        _ => Some((size, 0)),
    }
}

impl Machine {
    /// Does the load of a thread's next instruction, if that is an x86 update of memory that is not atomic.
    pub fn start_update(&mut self, thread: ThreadId) -> Option<Update> {
        let long_mode = Some(self.isa()).filter(|isa| !isa.is_mips())? == Isa::X86_64;
        let (pc, space) = (self.cpu(thread).get(Register::Pc), self.threads[thread.index()].space);
        let mut code = [0; 2 * Encoding::MAX];
        // The read may run into an unmapped page after the instruction.
        let _ = self.memory.space(space).read(pc, &mut code[..Encoding::MAX]);
        let opcode = Opcode::parse(&code[..Encoding::MAX], long_mode);
        let (size, immediate) = sizes(&opcode)?;

        let mut register =
            |low: u8, rex_bit: u8| self.cpu(thread).get(Register::General(low & 7 | (opcode.rex >> rex_bit & 1) << 3));
        let (mode, has_index) = (opcode.modrm >> 6, opcode.modrm & 7 == 4);
        let (base, at) =
            if has_index { (code[opcode.length], opcode.length + 1) } else { (opcode.modrm, opcode.length) };
        let has_base = mode != 0 || base & 7 != 5;
        let displacement = match (mode, has_base) {
            (0, true) => 0,
            (1, _) => (code[at] as i8).into(),
            _ => i32::from_le_bytes(*code[at..].first_chunk()?),
        };
        let origin = match (has_base, has_index) {
            (true, _) => register(base, 0),
            (false, false) if long_mode => pc + (at + 4 + immediate) as u64,
            (false, _) => 0,
        };
        let is_indexed = has_index && (base >> 3 & 7 != 4 || opcode.rex & 2 != 0);
        let index = if is_indexed { register(base >> 3, 1) << (base >> 6) } else { 0 };
        let address = origin.wrapping_add(index).wrapping_add_signed(displacement.into());
        let (address, mut bytes) = (if long_mode { address } else { address & 0xffff_ffff }, [0; 8]);
        self.memory.space(space).read(address, &mut bytes[..size]).ok()?;
        Some(Update { thread, pc, address, size, bytes })
    }

    /// Has the instruction work on what it has loaded. The thread must be the next to run.
    pub fn resume_update(&mut self, Update { thread, pc, address, size, bytes }: Update) {
        // A signal handler may have come first. If the write fails, so will the instruction.
        if self.cpu(thread).get(Register::Pc) == pc {
            let _ = self.memory.space(self.threads[thread.index()].space).write(address, &bytes[..size]);
        }
    }
}
