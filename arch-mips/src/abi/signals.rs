//! The frames of signal handlers, as `struct sigframe` and `struct rt_sigframe` of Linux's `arch/mips/kernel/signal.c`.

use pwb_counters::Isa;
use pwb_emu::Register::{self, *};
use pwb_linux::abi::generic::{SA_NOCLDWAIT, SA_SIGINFO};
use pwb_linux::abi::{Delivery, Encoding, Field, Interrupted, Layout, Renumbering, Restored, Signals};

const SYSCALL: u64 = 0xc;
const LI_V0: u64 = 0x2402_0000;

pub const SIGNALS: Signals = Signals {
    action_flags: Renumbering(&[(SA_SIGINFO, 8), (SA_NOCLDWAIT, 0x10000)]),
    timer_code: -3,
    info_header: Layout(&[(Field::Signal, 4), (Field::Code, 4), (Field::Unused, 4)]),
    syscall_size: 4,
    red_zone: 32,
    // Unwinders know a frame by exactly these instructions.
    return_code: [&[LI_V0 | 4119, SYSCALL], &[LI_V0 | 4193, SYSCALL]],
    push_frame,
    pop_frame,
};

const STACK_POINTER: Register = General(29);

// Offsets in a frame. A plain one has its `struct sigcontext` where the other has `siginfo_t`.
const INFO: usize = 24;
const USER_CONTEXT: usize = INFO + 128;
const SIGNAL_STACK: usize = USER_CONTEXT + 8;

// Offsets in `struct sigcontext`, which the mask follows.
const FLOATS: usize = 272;
const USED_MATH: usize = 540;
const MASK: usize = 592;
const MASK_SIZE: usize = 16;

fn context_offset(has_info: bool) -> usize {
    if has_info { USER_CONTEXT + 24 } else { INFO }
}

/// The offset and size of each register but the floating-point ones.
fn slots() -> impl Iterator<Item = (Register, usize, usize)> {
    let general = (1..32).map(|number| (General(number), 16 + 8 * usize::from(number), 8));
    let accumulators = [Hi(1), Lo(1), Hi(2), Lo(2), Hi(3), Lo(3)].into_iter().zip((568..).step_by(4));
    let others = [(Pc, 8, 8), (FloatControl, 532, 4), (DspControl, 544, 4), (Hi(0), 552, 8), (Lo(0), 560, 8)];
    general.chain(accumulators.map(|(register, offset)| (register, offset, 4))).chain(others)
}

/// The number and offset of each double. Without 64-bit registers, that is a pair in the slot of the even one.
fn float_slots(is_wide: bool) -> impl Iterator<Item = (u8, usize)> {
    (0..32).step_by(if is_wide { 1 } else { 2 }).map(|number| (number, FLOATS + 8 * usize::from(number)))
}

fn push_frame(thread: &mut dyn Interrupted, delivery: &Delivery) -> Option<()> {
    const USED_FP: u64 = 1;
    const USED_FR1: u64 = 2;
    let (encoding, context) = (Encoding::of(delivery.isa), context_offset(delivery.wants_info));
    let mut frame = vec![0; context + MASK];
    if delivery.wants_info {
        frame[INFO..USER_CONTEXT].copy_from_slice(&delivery.info);
        frame[SIGNAL_STACK..][..delivery.signal_stack.len()].copy_from_slice(&delivery.signal_stack);
    }
    let mut put = |offset: usize, size, value| encoding.store(&mut frame[context + offset..][..size], value);
    let cpu = thread.registers();
    slots().for_each(|(register, offset, size)| put(offset, size, cpu.get(register)));
    let is_wide = cpu.get(WideFloat) != 0;
    for (number, offset) in float_slots(is_wide) {
        let low = cpu.get(Float(number));
        put(offset, 8, if is_wide { low } else { cpu.get(Float(number + 1)) << 32 | low & 0xffff_ffff });
    }
    put(USED_MATH, 4, if is_wide { USED_FP | USED_FR1 } else { USED_FP });
    frame.extend(&delivery.mask);

    let start = delivery.place(delivery.room.end, frame.len(), 8)?;
    thread.write(start, &frame)?;
    let at = |offset: usize| start + offset as u64;
    let (second, third) = if delivery.wants_info { (at(INFO), at(USER_CONTEXT)) } else { (0, at(context)) };
    let registers = [
        (General(4), delivery.signal.into()),
        (General(5), second),
        (General(6), third),
        (General(25), delivery.handler),
        (General(31), delivery.return_address),
        (STACK_POINTER, start),
        (Pc, delivery.handler),
        (Link, 0),
    ];
    registers.into_iter().for_each(|(register, value)| thread.registers().set(register, value));
    Some(())
}

fn pop_frame(thread: &mut dyn Interrupted, isa: Isa, has_info: bool) -> Option<Restored> {
    let start = thread.registers().get(STACK_POINTER);
    let context = thread.read(start + context_offset(has_info) as u64, MASK + MASK_SIZE)?;
    let get = |offset: usize, size| Encoding::of(isa).unsigned(&context[offset..][..size]);
    let cpu = thread.registers();
    slots().for_each(|(register, offset, size)| cpu.set(register, get(offset, size)));
    let is_wide = cpu.get(WideFloat) != 0;
    for (number, offset) in float_slots(is_wide) {
        cpu.set(Float(number), get(offset, 8));
        if !is_wide {
            cpu.set(Float(number + 1), get(offset, 8) >> 32);
        }
    }
    cpu.set(Link, 0);
    Some(Restored { mask: context[MASK..].into(), signal_stack: has_info.then_some(start + SIGNAL_STACK as u64) })
}
