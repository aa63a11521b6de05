//! The host code for an MMX or SSE instruction.
//!
//! The guest's MMX registers are the host's own. Its XMM registers are in memory, since any call would change the
//! host's, and are loaded for each instruction.

use std::mem::offset_of;

use super::super::sys::*;
use super::Env;
use super::host_code::{AX, CX, Code, DX};
use super::rewrite::{Instruction, Writer};
use super::units::{self, BUFFER};
use crate::x86::Map;
use crate::x86::vector::Bank::{self, General, Mmx, Xmm};
use crate::x86::vector::{Effect, Vector};

/// Places in the buffer, after the memory operand.
const FLAGS: usize = BUFFER + 16;
const FIRST_GENERAL: usize = BUFFER + 24;
const SECOND_GENERAL: usize = BUFFER + 32;

/// A register of the guest, and the one that stands for it in the host's instruction.
#[derive(Clone, Copy, PartialEq)]
struct Register {
    bank: Bank,
    guest: u8,
    host: u8,
}

impl Register {
    fn new(bank: Bank, guest: u8, host_xmm: u8) -> Self {
        let host = match bank {
            General => AX,
            Mmx => guest & 7,
            Xmm => host_xmm,
        };
        Self { bank, guest, host }
    }
}

/// Some instructions use XMM0 without naming it.
const XMM0: Register = Register { bank: Xmm, guest: 0, host: 0 };
const REG_XMM: u8 = 1;
const RM_XMM: u8 = 2;

fn xmm_offset(number: u8) -> usize {
    offset_of!(Env, xmm_regs) + usize::from(number) * size_of::<ZMMReg>()
}

pub fn rewrite(instruction: &Instruction, form: &Vector) {
    let opcode = &instruction.opcode;
    let reg = form.reg.map(|bank| Register::new(bank, opcode.extended_reg(), REG_XMM));
    let rm = form.rm.zip(opcode.register_operand()).map(|(bank, number)| Register::new(bank, number, RM_XMM));
    let uses_mmx = [reg, rm].iter().flatten().any(|register| register.bank == Mmx);
    match (form.effect, form.access) {
        (Effect::Move, Some(access)) => instruction.replace(form.access, |writer| {
            let register = xmm_offset(opcode.extended_reg());
            if form.writes_rm {
                return writer.store(access, register);
            }
            writer.load(access, register);
            if access.size < 16 {
                writer.set(register + 8, 0);
            }
        }),
        // Unicorn's helper looks for MMX registers in memory.
        (Effect::MaskedStore, _) if uses_mmx => {
            let writer = instruction.before(instruction.last(INDEX_op_call));
            for Register { host, .. } in [reg, rm].into_iter().flatten() {
                let offset = offset_of!(Env, fpregs) + usize::from(host) * size_of::<FPReg>();
                writer.host(Code::default().store_mmx(host, offset));
            }
        }
        (Effect::Move | Effect::MaskedStore, _) => {}
        _ => instruction.replace(form.access, |writer| Operation { instruction, form, reg, rm }.write(writer)),
    }
    // With memory, `cvtpi2ps` and `cvtpi2pd` use no MMX register, but some processors wait all the same.
    if uses_mmx || (opcode.map == Map::Escaped && opcode.byte == 0x2a && !form.scalar) {
        instruction.prepare_x87(true);
    }
}

struct Operation<'a> {
    instruction: &'a Instruction<'a>,
    form: &'a Vector,
    reg: Option<Register>,
    rm: Option<Register>,
}

impl Operation<'_> {
    fn write(&self, writer: &Writer) {
        let form = self.form;
        if let Some(access) = form.access.filter(|_| !form.writes_rm) {
            writer.load(access, BUFFER);
        }
        let mut code = Code::default();
        self.load_operands(writer, &mut code);
        if form.effect == Effect::Estimate {
            self.estimate(&mut code);
        } else {
            self.operate(&mut code);
        }
        let destination = match form.effect {
            Effect::Compare => None,
            Effect::Search { gives_index: true } => Some(Register { bank: General, guest: CX, host: CX }),
            Effect::Search { gives_index: false } => Some(XMM0),
            _ if form.writes_rm => self.rm,
            _ => self.reg,
        };
        let general = destination.filter(|register| register.bank == General);
        // A trial changes nothing but the flags, or an MMX register that it does not read.
        if self.instruction.may_trap() && [form.reg, form.rm].contains(&Some(Xmm)) | self.converts_to_mmx() {
            writer.call(units::start_trial as _, 0);
            writer.host(&code);
            writer.call(units::end_trial as _, 0);
        }

        match destination {
            Some(Register { bank: Xmm, guest, host }) => code.store_xmm(host, xmm_offset(guest), form.scalar),
            Some(Register { bank: General, host, .. }) => code.store(host, FIRST_GENERAL),
            _ => &mut code,
        };
        let writes_flags = matches!(form.effect, Effect::Compare | Effect::Search { .. });
        if writes_flags {
            code.store_flags(FLAGS);
        }
        writer.host(&code);
        if let Some(register) = general {
            writer.write_general(register.guest, FIRST_GENERAL);
        }
        if writes_flags {
            writer.write_flags(FLAGS);
        }
        if let Some(access) = form.access.filter(|_| form.writes_rm) {
            writer.store(access, BUFFER);
        }
    }

    fn load_operands(&self, writer: &Writer, code: &mut Code) {
        let xmm0 = (self.form.effect == Effect::Blend).then_some(XMM0);
        for register in [self.reg, self.rm, xmm0].into_iter().flatten().filter(|register| register.bank == Xmm) {
            code.load_xmm(register.host, xmm_offset(register.guest), self.form.scalar);
        }
        if self.has_whole_operand_in_buffer() {
            code.load_xmm(RM_XMM, BUFFER, false);
        }
        let generals = match (self.form.effect, self.rm) {
            (Effect::Search { .. }, _) => vec![(AX, AX), (DX, DX)],
            (_, Some(Register { bank: General, guest, host })) if !self.form.writes_rm => vec![(guest, host)],
            _ => vec![],
        };
        for (&(guest, host), offset) in generals.iter().zip([FIRST_GENERAL, SECOND_GENERAL]) {
            writer.read_general(guest, offset);
            code.load(host, offset);
        }
    }

    fn has_whole_operand_in_buffer(&self) -> bool {
        self.form.access.is_some_and(|access| access.size == 16)
    }

    /// `cvtps2pi` and its kin, whose only XMM operand may be in memory.
    fn converts_to_mmx(&self) -> bool {
        self.instruction.opcode.map == Map::Escaped && matches!(self.instruction.opcode.byte, 0x2c | 0x2d)
    }

    /// The guest's instruction, on the host's operands.
    fn operate(&self, code: &mut Code) {
        let opcode = &self.instruction.opcode;
        let escape: &[u8] = match opcode.map {
            Map::Escaped38 => &[0x0f, 0x38],
            Map::Escaped3A => &[0x0f, 0x3a],
            _ => &[0x0f],
        };
        code.bytes(self.form.prefix.as_slice()).bytes(opcode.is_wide().then_some(0x48).as_slice()).bytes(escape);
        self.on_source(code, opcode.byte, self.reg.map_or(opcode.reg(), |register| register.host));
        if self.form.has_immediate {
            code.bytes(&self.instruction.bytes[self.instruction.bytes.len() - 1..]);
        }
    }

    fn on_source(&self, code: &mut Code, opcode: u8, reg: u8) {
        match self.rm {
            Some(rm) => code.on_register(&[opcode], reg, rm.host),
            None if self.has_whole_operand_in_buffer() => code.on_register(&[opcode], reg, RM_XMM),
            None => code.on_memory(&[opcode], reg, BUFFER),
        };
    }

    /// `rcp` and `rsqrt` as a division and a square root, which every host does alike. Like the estimates, these
    /// take denormals for zeros and ignore MXCSR.
    fn estimate(&self, code: &mut Code) {
        const RSQRT: u8 = 0x52;
        let (movups, sqrt, div, mxcsr) = (0x10, 0x51, 0x5e, [0x0f, 0xae]);
        let (ldmxcsr, stmxcsr, divisor) = (2, 3, 3);
        let escape = [self.form.prefix.as_slice(), &[0x0f]].concat();
        code.on_memory(&mxcsr, stmxcsr, FLAGS).on_memory(&mxcsr, ldmxcsr, units::ESTIMATING);
        let first = if self.instruction.opcode.byte == RSQRT { sqrt } else { movups };
        self.on_source(code.bytes(&escape), first, divisor);
        code.load_xmm(0, units::ONES, false).bytes(&escape).on_register(&[div], 0, divisor);
        code.bytes(&escape).on_register(&[movups], REG_XMM, 0).on_memory(&mxcsr, ldmxcsr, FLAGS);
    }
}
