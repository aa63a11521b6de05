//! Carries out an unaligned load or store, as Linux does when the processor traps one.

use pwb_counters::trace::{OperandKind, Step};
use pwb_emu::arch::{Emulation, Hardware};
use pwb_emu::{Cpu, Fault, Register};

use crate::decode::{Class, MipsDecoder, Reg};

pub fn fix_up(decoder: MipsDecoder, step: &Step, address: u64, hardware: &mut dyn Hardware) -> Emulation {
    let Some((size, is_signed)) = decoder.fixable_access(step).filter(|_| address != step.address) else {
        return Emulation::Fault(Fault::Unaligned(address));
    };
    let op = decoder.op(&step.bytes, step.compressed);
    let in_memory_order = |bytes: &mut [u8]| decoder.big_endian.then(|| bytes.reverse());
    let mut bytes = [0; 8];
    let (kind, result) = if matches!(op.class, Class::Load | Class::FloatLoad) {
        let result = hardware.space().read(address, &mut bytes[..size]);
        in_memory_order(&mut bytes[..size]);
        let value = u64::from_le_bytes(bytes);
        if result.is_ok() {
            write(hardware.cpu(), op.result, size, if is_signed { i64::from(value as i16) as u64 } else { value });
        }
        (OperandKind::Load, result)
    } else {
        bytes = read(hardware.cpu(), op.inputs[0], size).to_le_bytes();
        in_memory_order(&mut bytes[..size]);
        (OperandKind::Store, hardware.space().write(address, &bytes[..size]))
    };
    result.map_or_else(|bad| Emulation::Fault(Fault::Access(bad)), |()| Emulation::FixedUp(kind, size as u16, address))
}

const LOW_HALF: u64 = u32::MAX as u64;

/// With 32-bit floating-point registers, a double has its high half in the odd one of a pair.
fn partner(cpu: &mut dyn Cpu, register: Register, size: usize) -> Option<Register> {
    match register {
        Register::Float(number) if size == 8 && cpu.get(Register::WideFloat) == 0 => Some(Register::Float(number | 1)),
        _ => None,
    }
}

fn read(cpu: &mut dyn Cpu, reg: Reg, size: usize) -> u64 {
    let value = cpu.get(reg.register());
    partner(cpu, reg.register(), size).map_or(value, |odd| value & LOW_HALF | cpu.get(odd) << 32)
}

fn write(cpu: &mut dyn Cpu, reg: Reg, size: usize, value: u64) {
    let register = reg.register();
    let kept = if size == 8 { 0 } else { cpu.get(register) & !LOW_HALF };
    cpu.set(register, kept | if size == 8 { value } else { value & LOW_HALF });
    partner(cpu, register, size).into_iter().for_each(|odd| cpu.set(odd, value >> 32));
}
