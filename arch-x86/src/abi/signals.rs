//! The frames of signal handlers, as in Linux's `arch/x86/include/asm/sigframe.h` and `uapi/asm/sigcontext.h`.

use pwb_counters::Isa;
use pwb_emu::Register::{self, Flags, General, Pc, Selector};
use pwb_emu::{BadAccess, Cpu, Fault, Protection, Refusal};
use pwb_linux::abi::{Delivery, Encoding, Field, Interrupted, Layout, Renumbering, Restored, Signals};

use super::float_state;

const AX: Register = General(0);
const CX: Register = General(1);
const DX: Register = General(2);
const SP: Register = General(4);
const SI: Register = General(6);
const DI: Register = General(7);

const ENCODING: Encoding = Encoding { big_endian: false };

pub const I386: Signals = Signals {
    action_flags: Renumbering::NONE,
    timer_code: -2,
    info_header: Layout(&[(Field::Signal, 4), (Field::Unused, 4), (Field::Code, 4)]),
    syscall_size: 2,
    red_zone: 0,
    // pop eax; mov eax, 119; int 0x80, and mov eax, 173; int 0x80
    return_code: [&[0x0077_b858, 0x80cd_0000], &[0x0000_adb8, 0x0080_cd00]],
    push_frame,
    pop_frame,
};

/// Every handler has to bring its own code to return to.
pub const X86_64: Signals = Signals {
    info_header: Layout(&[(Field::Signal, 4), (Field::Unused, 4), (Field::Code, 4), (Field::Unused, 4)]),
    red_zone: 128,
    return_code: [&[], &[]],
    ..I386
};

/// A word of `struct sigcontext`.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Saved(Register),
    /// Not loaded again.
    Shown(Register),
    /// CS, GS, FS and SS.
    Selectors,
    Trap,
    ErrorCode,
    FaultAddress,
    FloatState,
    /// The first word of the mask.
    Mask,
}
use Slot::*;

#[rustfmt::skip]
const CONTEXT_32: &[Slot] = &[
    Shown(Selector(5)), Shown(Selector(4)), Shown(Selector(0)), Shown(Selector(3)),
    Saved(DI), Saved(SI), Saved(General(5)), Saved(SP), Saved(General(3)), Saved(DX), Saved(CX), Saved(AX),
    Trap, ErrorCode, Saved(Pc), Shown(Selector(1)), Saved(Flags), Shown(SP), Shown(Selector(2)),
    FloatState, Mask, FaultAddress,
];

#[rustfmt::skip]
const CONTEXT_64: &[Slot] = &[
    Saved(General(8)), Saved(General(9)), Saved(General(10)), Saved(General(11)),
    Saved(General(12)), Saved(General(13)), Saved(General(14)), Saved(General(15)),
    Saved(DI), Saved(SI), Saved(General(5)), Saved(General(3)), Saved(DX), Saved(AX), Saved(CX), Saved(SP),
    Saved(Pc), Saved(Flags), Selectors, ErrorCode, Trap, Mask, FaultAddress, FloatState,
];

/// The offsets in one kind of frame, which starts with the handler's return address.
struct Shape {
    slots: &'static [Slot],
    context: usize,
    /// Of the mask, or in a plain frame of its second word.
    mask: usize,
    /// Of `siginfo_t` and `ucontext_t`.
    arguments: Option<(usize, usize)>,
    /// Where the stack pointer is at `sigreturn`.
    returned: u64,
    size: usize,
}

fn shape(isa: Isa, has_info: bool) -> Shape {
    match (isa, has_info) {
        (Isa::I386, false) => {
            Shape { slots: CONTEXT_32, context: 8, mask: 720, arguments: None, returned: 8, size: 732 }
        }
        (Isa::I386, true) => {
            Shape { slots: CONTEXT_32, context: 164, mask: 252, arguments: Some((16, 144)), returned: 4, size: 268 }
        }
        _ => Shape { slots: CONTEXT_64, context: 48, mask: 304, arguments: Some((312, 8)), returned: 8, size: 440 },
    }
}

/// The exception's vector, its error code, and CR2.
fn trap(fault: Option<Fault>) -> [u64; 3] {
    match fault {
        Some(Fault::Access(BadAccess { address, needed, cause })) => {
            let bits =
                [cause == Refusal::Protected, needed == Protection::WRITE, true, false, needed == Protection::EXECUTE];
            [14, bits.iter().rfold(0, |code, &bit| code << 1 | u64::from(bit)), address]
        }
        Some(Fault::Breakpoint) => [3, 0, 0],
        Some(Fault::IllegalInstruction) => [6, 0, 0],
        Some(Fault::Protection) => [13, 0, 0],
        Some(Fault::FloatingPoint) => [16, 0, 0],
        _ => [0; 3],
    }
}

fn value_of(slot: Slot, cpu: &mut dyn Cpu, delivery: &Delivery, float_address: u64) -> u64 {
    match slot {
        Saved(register) | Shown(register) => cpu.get(register),
        Selectors => [2, 4, 5, 1].into_iter().fold(0, |word, segment| word << 16 | cpu.get(Selector(segment))),
        Trap => trap(delivery.fault)[0],
        ErrorCode => trap(delivery.fault)[1],
        FaultAddress => trap(delivery.fault)[2],
        FloatState => float_address,
        Mask => ENCODING.unsigned(&delivery.mask),
    }
}

fn push_frame(thread: &mut dyn Interrupted, delivery: &Delivery) -> Option<()> {
    const DIRECTION: u64 = 0x400;
    let (isa, signal) = (delivery.isa, u64::from(delivery.signal));
    let (word, shape) = (isa.pointer_size(), shape(isa, delivery.wants_info));
    let floats = float_state::save(thread.registers(), isa);
    let image = delivery.place(delivery.room.end, float_state::IMAGE_SIZE, 64)?;
    let float_address = delivery.place(image, floats.len() - float_state::IMAGE_SIZE, 1)?;
    // As after a call, the stack is aligned above the return address.
    let start = delivery.place(delivery.place(float_address, shape.size - word, 16)?, word, 1)?;

    let mut frame = vec![0; shape.size];
    let mut put = |offset: usize, bytes: &[u8]| frame[offset..][..bytes.len()].copy_from_slice(bytes);
    let (mut info_address, mut context_address) = (0, 0);
    if let Some((info, context)) = shape.arguments {
        put(info, &delivery.info);
        put(context + 2 * word, &delivery.signal_stack);
        put(shape.mask, &delivery.mask);
        (info_address, context_address) = (start + info as u64, start + context as u64);
    } else {
        put(shape.mask, &delivery.mask[word..]);
    }
    // On i386 the arguments follow the return address. A plain frame has its context in place of the last two.
    let first_words = [delivery.return_address, signal, info_address, context_address];
    let first_words = (0..).zip(first_words).take(if isa == Isa::I386 { 4 } else { 1 });
    let context = shape.slots.iter().map(|&slot| value_of(slot, thread.registers(), delivery, float_address));
    for (index, value) in first_words.chain((shape.context / word..).zip(context)) {
        put(index * word, &value.to_le_bytes()[..word]);
    }
    thread.write(float_address, &floats)?;
    thread.write(start, &frame)?;

    let cpu = thread.registers();
    let arguments = if isa == Isa::I386 { [AX, DX, CX] } else { [DI, SI, DX] };
    let others = [(AX, 0), (SP, start), (Pc, delivery.handler), (Flags, cpu.get(Flags) & !DIRECTION)];
    for (register, value) in
        others.into_iter().chain(arguments.into_iter().zip([signal, info_address, context_address]))
    {
        cpu.set(register, value);
    }
    float_state::reset(cpu);
    Some(())
}

fn pop_frame(thread: &mut dyn Interrupted, isa: Isa, has_info: bool) -> Option<Restored> {
    let (word, shape) = (isa.pointer_size(), shape(isa, has_info));
    let start = thread.registers().get(SP).checked_sub(shape.returned)?;
    let frame = thread.read(start, shape.size)?;
    let context = || shape.slots.iter().zip(frame[shape.context..].chunks(word));
    let member = |wanted| context().find(|(slot, _)| **slot == wanted).map(|(_, bytes)| bytes);
    match ENCODING.unsigned(member(FloatState)?) {
        0 => float_state::reset(thread.registers()),
        address => {
            let floats = thread.read(address, float_state::size(isa))?;
            float_state::load(thread.registers(), &floats);
        }
    }
    for (slot, bytes) in context() {
        if let Saved(register) = *slot {
            thread.registers().set(register, ENCODING.unsigned(bytes));
        }
    }
    let first_word = if shape.arguments.is_some() { &[] } else { member(Mask)? };
    Some(Restored {
        mask: [first_word, &frame[shape.mask..][..8 - first_word.len()]].concat(),
        signal_stack: shape.arguments.map(|(_, context)| start + (context + 2 * word) as u64),
    })
}
