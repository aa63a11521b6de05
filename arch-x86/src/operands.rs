//! Turns the accesses that Unicorn makes for an instruction into those that Callgrind counts.

use pwb_counters::trace::OperandKind::{Load, Store};
use pwb_emu::arch::Recorded;
use pwb_emu::x86::Map::{Escaped, Plain};
use pwb_emu::x86::{Form, Opcode};

pub fn apply_callgrind_rules(opcode: &Opcode, operands: &mut Vec<Recorded>) {
    match (Form::of(opcode).and_then(|form| form.access()), &operands[..]) {
        // The engine makes a long access in pieces.
        (Some(access), &[first, ..]) => *operands = vec![Recorded { kind: access.kind, size: access.size, ..first }],
        (_, &[Recorded { kind: Load, .. }, store @ Recorded { kind: Store, .. }]) if is_one_write(opcode) => {
            *operands = vec![store];
        }
        _ => {}
    }
}

/// Whether an instruction that loads and then stores counts as a store alone.
fn is_one_write(opcode: &Opcode) -> bool {
    match (opcode.map, opcode.byte) {
        // movs, pop, call and push use two addresses.
        (Plain, 0xa4 | 0xa5 | 0x8f) => false,
        (Plain, 0xff) if opcode.reg() >= 2 => false,
        // Callgrind makes an atomic update a load and then a compare-and-swap, which cmpxchg is by itself.
        (Escaped, 0xb0 | 0xb1) => true,
        (Plain, 0x86 | 0x87) => false,
        _ => !opcode.locked,
    }
}
