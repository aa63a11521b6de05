//! Turns the accesses that the engine makes for an instruction into those that are counted, by Callgrind's rules.

use pwb_counters::trace::OperandKind::{Load, Store};
use pwb_emu::arch::Recorded;
use pwb_emu::x86::Map::{Escaped, Plain};
use pwb_emu::x86::{Form, Opcode};

/// The size of the operand of `fxsave` and `fxrstor`.
const WHOLE_STATE: u16 = 512;

pub fn apply_callgrind_rules(opcode: &Opcode, long_mode: bool, operands: &mut Vec<Recorded>) {
    // The engine makes a long access in pieces of eight bytes, and some stores twice.
    *operands = match (Form::of(opcode).and_then(|form| form.access()), &operands[..]) {
        (Some(access), pieces) if access.size == WHOLE_STATE && long_mode => {
            // The x87, MXCSR, and each XMM register.
            let parts = [(0, 160), (24, 8)].into_iter().chain((160..416).step_by(16).map(|offset| (offset, 16)));
            parts.map(|(offset, size)| Recorded { size, ..pieces[offset / 8] }).collect()
        }
        (Some(access), &[first, ..]) => vec![Recorded { kind: access.kind, size: access.size, ..first }],
        (_, &[load @ Recorded { kind: Load, .. }, .., store @ Recorded { kind: Store, .. }]) => match update(opcode) {
            Update::TwoAddresses => return,
            Update::Atomic => vec![load, store],
            Update::Plain => vec![store],
        },
        _ => return,
    };
}

/// How an instruction that loads and then stores is counted.
enum Update {
    /// Every access counts.
    TwoAddresses,
    /// A load, and then a compare-and-swap.
    Atomic,
    /// A store alone.
    Plain,
}

fn update(opcode: &Opcode) -> Update {
    match (opcode.map, opcode.byte) {
        // movs, pop, enter, call and push.
        (Plain, 0xa4 | 0xa5 | 0x8f | 0xc8) => Update::TwoAddresses,
        (Plain, 0xff) if opcode.reg() >= 2 => Update::TwoAddresses,
        // cmpxchg is a compare-and-swap by itself.
        (Escaped, 0xb0 | 0xb1) => Update::Plain,
        (Plain, 0x86 | 0x87) => Update::Atomic,
        _ if opcode.locked => Update::Atomic,
        _ => Update::Plain,
    }
}
