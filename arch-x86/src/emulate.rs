//! The x86 instructions that Unicorn must not run, and what happens instead.

use pwb_counters::trace::Step;
use pwb_emu::arch::{Arch, Cause, Emulation, Exception, Hardware};
use pwb_emu::x86::Map::{Escaped, Escaped38, Plain};
use pwb_emu::x86::{Form, Opcode};
use pwb_emu::{Cpu, FIRST_TLS_ENTRY, Fault, Register};

use crate::cpuid::cpuid;
use crate::decode;
use crate::monitoring::Monitoring;

pub const AX: Register = Register::General(0);
pub const CX: Register = Register::General(1);
pub const DX: Register = Register::General(2);
const BX: Register = Register::General(3);
const R11: Register = Register::General(11);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    Syscall,
    Cpuid,
    /// `rdtsc`; with `true`, `rdtscp`.
    ReadTime(bool),
    ReadCounter,
    ReadMsr,
    WriteMsr,
    /// `mov` from a register to FS or GS. Unicorn would need a descriptor table in guest memory.
    LoadSegment,
    /// Unicorn leaves its block in the middle for this.
    Pause,
    Fails(Fault),
    /// An encoding that Unicorn should reject, and may not.
    Rejected,
    Unsupported,
}

impl Special {
    pub fn of(opcode: &Opcode, long_mode: bool) -> Option<Self> {
        let on_register = opcode.register_operand().is_some();
        let is_prefixed = opcode.narrow || opcode.repeat.is_some();
        Some(match (opcode.map, opcode.byte) {
            _ if opcode.locked && !opcode.is_lockable() => Self::Fails(Fault::IllegalInstruction),
            (Escaped, 0x05) if long_mode => Self::Syscall,
            (Escaped, 0xa2) => Self::Cpuid,
            (Escaped, 0x33) => Self::ReadCounter,
            (Escaped, 0x32) => Self::ReadMsr,
            (Escaped, 0x30) => Self::WriteMsr,
            (Escaped, 0x31) => Self::ReadTime(false),
            (Escaped, 0x01) if opcode.modrm == 0xf9 => Self::ReadTime(true),
            (Plain, 0x8e) if on_register && matches!(opcode.reg(), 4 | 5) => Self::LoadSegment,
            (Plain, 0x90) if opcode.repeat == Some(0xf3) && opcode.rex & 1 == 0 => Self::Pause,
            // Port I/O, and the one-byte debug trap.
            (Plain, 0x6c..=0x6f | 0xe4..=0xe7 | 0xec..=0xef) => Self::Fails(Fault::Protection),
            (Plain, 0xf1) => Self::Fails(Fault::Breakpoint),
            // VEX and EVEX. Unicorn runs some as their two-operand SSE forms, without an error
            // (https://github.com/unicorn-engine/unicorn/issues/1879).
            (Plain, 0xc4 | 0xc5 | 0x62) if long_mode || on_register => Self::Unsupported,
            // xgetbv, the xsave family, and the random numbers, which would differ from run to run.
            (Escaped, 0x01) if opcode.modrm == 0xd0 => Self::Unsupported,
            (Escaped, 0xae) if !on_register && matches!(opcode.reg(), 4..=6) => Self::Unsupported,
            (Escaped, 0xc7) if opcode.reg() != 1 => Self::Unsupported,
            // What reads the descriptor tables, which there are none of, or the machine's status word.
            (Escaped, 0x00) if matches!(opcode.reg(), 0 | 1 | 4 | 5) => Self::Unsupported,
            (Escaped, 0x01) if opcode.reg() == 4 || (!on_register && opcode.reg() < 2) => Self::Unsupported,
            (Escaped, 0x02 | 0x03) => Self::Unsupported,
            // Other loads of segments, far transfers, and the other ways into the kernel.
            (Plain, 0x07 | 0x17 | 0x1f | 0x9a | 0xc4 | 0xc5 | 0xea) if !long_mode => Self::Unsupported,
            (Plain, 0x8e | 0xca | 0xcb | 0xcf) => Self::Unsupported,
            (Plain, 0xff) if !on_register && matches!(opcode.reg(), 3 | 5) => Self::Unsupported,
            (Escaped, 0x05 | 0x34 | 0xa1 | 0xa9 | 0xb2 | 0xb4 | 0xb5) => Self::Unsupported,
            // Unicorn makes lahf and sahf use SPL after a REX prefix, and rejects these hints.
            (Plain, 0x9e | 0x9f) if opcode.rex != 0 => Self::Unsupported,
            (Escaped, 0x18) if on_register && opcode.reg() < 4 => Self::Unsupported,
            // Unicorn takes XOP and transactions for pop and mov, and runs movbe on a register.
            (Plain, 0x8f | 0xc6 | 0xc7) if opcode.reg() != 0 => Self::Rejected,
            (Escaped38, 0xf0 | 0xf1) if on_register && opcode.repeat.is_none() => Self::Rejected,
            // It ignores the prefixes that turn a fence into tpause and the like, and those that movnti must not have.
            (Escaped, 0xae) if opcode.modrm >= 0xe8 && is_prefixed => Self::Rejected,
            (Escaped, 0xc3) if is_prefixed => Self::Rejected,
            _ if matches!(Form::of(opcode), Some(Form::Unknown)) => Self::Rejected,
            _ => return None,
        })
    }
}

pub struct X86 {
    pub long_mode: bool,
    pub monitoring: Monitoring,
}

impl Arch for X86 {
    fn emulate(&mut self, step: &Step, cause: Cause, hardware: &mut dyn Hardware) -> Emulation {
        let opcode = Opcode::parse(&step.bytes, self.long_mode);
        match cause {
            Cause::Trap => self.carry_out(&opcode, step, hardware),
            Cause::Exception(Exception::Syscall) if self.long_mode => Emulation::Unsupported,
            Cause::Exception(Exception::Syscall) => Emulation::Syscall,
            Cause::Exception(Exception::Fault(Fault::Breakpoint)) => match (opcode.map, opcode.byte) {
                (Plain, 0xcc | 0xcd) => Emulation::DoneThen(Fault::Breakpoint),
                // Single-stepping with the trap flag.
                _ => Emulation::Unsupported,
            },
            Cause::Exception(Exception::Fault(Fault::IllegalInstruction)) => self.reject(step, hardware),
            Cause::Exception(Exception::Fault(fault)) => Emulation::Fault(fault),
        }
    }
}

impl X86 {
    fn carry_out(&mut self, opcode: &Opcode, step: &Step, hardware: &mut dyn Hardware) -> Emulation {
        match Special::of(opcode, self.long_mode).unwrap_or(Special::Unsupported) {
            Special::Syscall => {
                let cpu = hardware.cpu();
                let flags = cpu.get(Register::Flags);
                cpu.set(CX, step.end());
                cpu.set(R11, flags);
                return Emulation::Syscall;
            }
            Special::Cpuid => {
                let cpu = hardware.cpu();
                let answer = cpuid(cpu.get(AX) as u32, cpu.get(CX) as u32, &self.monitoring);
                [AX, BX, CX, DX].into_iter().zip(answer).for_each(|(register, word)| cpu.set(register, word.into()));
            }
            Special::ReadTime(with_processor) => {
                let cycles = hardware.cycles();
                set_pair(hardware.cpu(), cycles);
                if with_processor {
                    hardware.cpu().set(CX, 0);
                }
            }
            Special::ReadCounter => return self.monitoring.rdpmc(hardware),
            Special::ReadMsr => return self.monitoring.rdmsr(hardware),
            Special::WriteMsr => return self.monitoring.wrmsr(hardware),
            Special::LoadSegment => return load_segment(opcode, hardware.cpu()),
            Special::Pause => {}
            Special::Fails(fault) => return Emulation::Fault(fault),
            Special::Rejected => return self.reject(step, hardware),
            Special::Unsupported => return Emulation::Unsupported,
        }
        Emulation::Done
    }

    /// An instruction that does not run here is the guest's fault only if no real processor runs it either.
    fn reject(&self, step: &Step, hardware: &mut dyn Hardware) -> Emulation {
        let mut bytes = [0; 15];
        let _ = hardware.space().read(step.address, &mut bytes);
        match decode::text(self.long_mode, &bytes, step.address) {
            Some(text) if !text.starts_with("ud") => Emulation::Unsupported,
            _ => Emulation::Fault(Fault::IllegalInstruction),
        }
    }
}

/// Writes EDX:EAX.
pub fn set_pair(cpu: &mut dyn Cpu, value: u64) {
    cpu.set(AX, value & 0xffff_ffff);
    cpu.set(DX, value >> 32);
}

fn load_segment(opcode: &Opcode, cpu: &mut dyn Cpu) -> Emulation {
    const USER_DATA_ENTRY: u8 = 5;
    let selector = cpu.get(Register::General(opcode.register_operand().unwrap_or_default())) & 0xffff;
    let in_global_table = selector & 4 == 0;
    let base = match u8::try_from(selector >> 3).ok().filter(|_| in_global_table) {
        Some(0 | USER_DATA_ENTRY) => 0,
        Some(entry) if (FIRST_TLS_ENTRY..FIRST_TLS_ENTRY + 3).contains(&entry) => {
            cpu.get(Register::TlsBase(entry - FIRST_TLS_ENTRY))
        }
        _ => return Emulation::Fault(Fault::Protection),
    };
    cpu.set(Register::Selector(opcode.reg()), selector);
    cpu.set(Register::SegmentBase(opcode.reg()), base);
    Emulation::Done
}
