//! The host code for an x87 instruction. The guest's stack, tags, control and status are in the host's own unit.

use std::mem::offset_of;

use pwb_counters::trace::OperandKind::Load;

use super::super::sys::{INDEX_op_call, INDEX_op_set_label};
use super::host_code::Code;
use super::image::Image;
use super::rewrite::{Instruction, Writer};
use super::units::{self, BUFFER};
use super::{Env, elementary};
use crate::x86::Access;
use crate::x86::x87::{Effect, Part, X87};

const LAST_INSTRUCTION: usize = offset_of!(Env, fpip);

pub fn rewrite(instruction: &Instruction, form: &X87) {
    if form.effect == Effect::MoveIf {
        move_if(instruction);
    } else {
        instruction.replace(form.access, |writer| {
            match (form.effect, form.access) {
                (Effect::Transfer(part), Some(access)) => transfer(instruction, writer, part, access),
                (_, Some(access)) => on_memory(instruction, writer, form.effect, access),
                (_, None) => on_registers(instruction, writer, form.effect),
            }
            if matches!(form.effect, Effect::Compute | Effect::Compare | Effect::Function(_)) {
                writer.set(LAST_INSTRUCTION, instruction.address());
            }
        });
    }
    if form.effect != Effect::Transfer(Part::Mxcsr) {
        instruction.prepare_x87(form.waits());
    }
}

/// Unicorn tests the condition, and branches round its helper. The host's instruction runs in either case, since it
/// checks the tags in either case.
fn move_if(instruction: &Instruction) {
    let (mut code, fcmovne) = (Code::default(), 1);
    code.test_byte(BUFFER).on_register(&[0xdb], fcmovne, instruction.opcode.modrm & 7);
    let (call, label) = (instruction.last(INDEX_op_call), instruction.last(INDEX_op_set_label));
    instruction.after(instruction.start).set(BUFFER, 0);
    instruction.after(call).set(BUFFER, 1);
    instruction.after(label).host(&code);
    instruction.after(label).set(LAST_INSTRUCTION, instruction.address());
    instruction.ir.remove(call);
}

fn on_registers(instruction: &Instruction, writer: &Writer, effect: Effect) {
    let (itself, mut code) = ([instruction.opcode.byte, instruction.opcode.modrm], Code::default());
    match effect {
        Effect::Wait => {}
        Effect::Function(function) => writer.call(elementary::compute as _, function as u64),
        Effect::Empty => writer.host(code.bytes(&[0x0f, 0x77])),
        Effect::Compare => {
            // `cmp ebp, ebp` comes first, since an unmasked exception leaves the flags as they were.
            writer.host(code.bytes(&[0x39, 0xed]).bytes(&itself).store_flags(BUFFER));
            writer.write_flags(BUFFER);
        }
        Effect::StatusToAx => {
            writer.host(code.on_memory(&[0xdd], 7, BUFFER));
            writer.write_ax();
        }
        Effect::Initialize => {
            writer.host(code.bytes(&itself));
            writer.set(LAST_INSTRUCTION, 0);
        }
        _ => writer.host(code.bytes(&itself)),
    }
}

fn on_memory(instruction: &Instruction, writer: &Writer, effect: Effect, access: Access) {
    // An unmasked exception makes a store leave memory as it was.
    if access.kind == Load || instruction.may_trap() {
        writer.load(access, BUFFER);
    }
    // A store that is going to fault must do so before it pops the stack or raises a flag.
    if access.kind != Load && effect == Effect::Compute {
        writer.probe(access);
    }
    writer.host(Code::default().on_memory(&[instruction.opcode.byte], instruction.opcode.reg(), BUFFER));
    if access.kind != Load {
        writer.store(access, BUFFER);
    }
}

fn transfer(instruction: &Instruction, writer: &Writer, part: Part, mut access: Access) {
    if part == Part::Everything {
        access.size = Image::used(instruction.long_mode);
    }
    if access.kind == Load {
        writer.load(access, BUFFER);
        return writer.call(units::load as _, part as u64);
    }
    // These two change the control word.
    if matches!(part, Part::Environment | Part::X87) {
        writer.probe(access);
    }
    writer.call(units::store as _, part as u64);
    writer.store(access, BUFFER);
}
