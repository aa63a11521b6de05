//! The code for the guest's loads and stores: a look into Unicorn's TLB, and a detour through its helpers.

use std::mem::offset_of;

use super::super::sys::*;
use super::super::target;
use super::registers::{ENV, Registers, TLB};
use super::routines::Routines;
use crate::PAGE_SIZE;
use crate::unicorn::assembler::Operand::Number;
use crate::unicorn::assembler::*;

type Entry = CPUTLBEntry__bindgen_ty_1__bindgen_ty_1;

/// How far the user's TLB is from the guest's registers. QEMU keeps it right in front of them.
pub const TLB_OFFSET: isize = (offset_of!(CPUNegativeOffsetState, tlb.f)
    + MMU_USER_IDX as usize * size_of::<CPUTLBDescFast>()) as isize
    - size_of::<CPUNegativeOffsetState>() as isize;

const ADDRESS_SIZE: Size = if size_of::<target_ulong>() == size_of::<u64>() { Size::Quad } else { Size::Word };

/// QEMU's description of an access, and whether it is a store.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Kind(u32);

impl Kind {
    const STORE: u32 = 1 << 30;
    /// A load gives a quad.
    const WIDE: u32 = 1 << 29;

    fn size(self) -> Size {
        Size::ALL[self.0 as usize >> 4 & 3]
    }

    fn is_signed(self) -> bool {
        self.0 >> 4 & 4 != 0
    }

    fn is_swapped(self) -> bool {
        self.0 >> 4 & 8 != 0
    }

    fn is_store(self) -> bool {
        self.0 & Self::STORE != 0
    }

    /// The low bits of the address that must be zero.
    fn alignment_mask(self) -> i64 {
        let bits = match (self.0 >> 8 & 7, target::IS_ALIGNED_ONLY) {
            (0, true) | (7, false) => self.size() as u32,
            (0 | 7, _) => 0,
            (bits, _) => bits,
        };
        (1 << bits) - 1
    }
}

/// The way round an access that the TLB has no entry for.
pub struct Detour {
    start: Patch,
    /// Where the block goes on.
    end: usize,
    kind: Kind,
    address: Reg,
    value: Operand,
}

impl Registers {
    /// `wide` is the size of the op.
    pub fn access(&mut self, wide: Size, is_store: bool) -> Detour {
        let description = self.live.op.arg(2) as u32;
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        let kind = Kind(description | flag(Kind::STORE, is_store) | flag(Kind::WIDE, wide == Size::Quad));
        let address = self.input(1);
        let value = if is_store { self.input(0) } else { self.output(1, &[]).into() };
        let asm = &mut self.asm;
        let (address, size) = (asm.in_register(ADDRESS_SIZE, address, RDX), kind.size());

        asm.load(Size::Word, RAX, address);
        asm.shift(
            Size::Word,
            Shift::Right,
            RAX,
            Number((PAGE_SIZE as usize / size_of::<CPUTLBEntry>()).ilog2().into()),
        );
        asm.arithmetic(
            Size::Word,
            Arithmetic::And,
            RAX,
            at(ENV, TLB_OFFSET + offset_of!(CPUTLBDescFast, mask) as isize),
        );
        // An access that is misaligned, or ends on the next page, matches no entry.
        match ((1 << size as u32) - 1 - kind.alignment_mask()).max(0) {
            0 => asm.load(ADDRESS_SIZE, RCX, address),
            last => asm.load_address(ADDRESS_SIZE, RCX, at(address, last as isize)),
        }
        asm.arithmetic(ADDRESS_SIZE, Arithmetic::And, RCX, Number(-(PAGE_SIZE as i64) | kind.alignment_mask()));
        let field = |offset: usize| Operand::Memory(TLB, Some(RAX), offset as i32);
        let page = if is_store { offset_of!(Entry, addr_write) } else { offset_of!(Entry, addr_read) };
        asm.arithmetic(ADDRESS_SIZE, Arithmetic::Compare, RCX, field(page));
        let start = if description & 15 == MMU_USER_IDX { asm.jump_if(Condition::NOT_EQUAL) } else { asm.jump() };
        asm.load(Size::Quad, RAX, field(offset_of!(Entry, addend)));

        let memory = Operand::Memory(RAX, Some(address), 0);
        match value {
            _ if is_store && kind.is_swapped() => {
                asm.load(wide, RCX, value);
                asm.swap_bytes(size, RCX);
                asm.store(size, memory, RCX);
            }
            _ if is_store => asm.store(size, memory, value),
            Operand::Reg(reg) if kind.is_swapped() => {
                asm.extend(wide, reg, (size, false), memory);
                asm.swap_bytes(size, reg);
                kind.is_signed().then(|| asm.extend(wide, reg, (size, true), reg));
            }
            Operand::Reg(reg) => asm.extend(wide, reg, (size, kind.is_signed()), memory),
            _ => unreachable!("a load has a register"),
        }
        let end = asm.here();
        if is_store {
            self.release_inputs()
        } else {
            self.finish(value)
        }
        Detour { start, end, kind, address, value }
    }
}

impl Detour {
    pub fn write(&self, asm: &mut Assembler, routines: &Routines) {
        asm.land(self.start);
        asm.load(Size::Quad, RAX, self.address);
        if self.kind.is_store() {
            asm.load(if self.kind.0 & Kind::WIDE != 0 { Size::Quad } else { Size::Word }, RDX, self.value);
        }
        // `lea rcx, [rip + distance]`, which tells Unicorn the instruction, and `push`.
        let end = asm.with_distance(&[0x48, 0x8d, 0x0d]);
        asm.patch(end, self.end);
        asm.bytes(&[0x68]);
        asm.bytes(&self.kind.0.to_le_bytes());
        asm.call(routines.access);
        if let (false, Operand::Reg(reg)) = (self.kind.is_store(), self.value) {
            asm.load(Size::Quad, reg, RAX);
        }
        asm.jump_to(self.end);
    }
}

/// Makes an access through Unicorn's helpers, and gives what a load finds.
pub unsafe extern "C" fn slowly(env: *mut CPUArchState, address: u64, value: u64, host_pc: usize, kind: Kind) -> u64 {
    let (address, description) = (address as target_ulong, kind.0 & !(Kind::STORE | Kind::WIDE));
    macro_rules! store {
        ($helper:ident) => {{
            $helper(env, address, value as _, description, host_pc);
            0
        }};
    }
    // SAFETY: called from translated code, as the helpers expect.
    let loaded = unsafe {
        match (kind.is_store(), kind.size(), kind.is_swapped()) {
            (false, Size::Byte, _) => helper_ret_ldub_mmu(env, address, description, host_pc),
            (false, Size::Half, false) => helper_le_lduw_mmu(env, address, description, host_pc),
            (false, Size::Half, true) => helper_be_lduw_mmu(env, address, description, host_pc),
            (false, Size::Word, false) => helper_le_ldul_mmu(env, address, description, host_pc),
            (false, Size::Word, true) => helper_be_ldul_mmu(env, address, description, host_pc),
            (false, Size::Quad, false) => helper_le_ldq_mmu(env, address, description, host_pc),
            (false, Size::Quad, true) => helper_be_ldq_mmu(env, address, description, host_pc),
            (true, Size::Byte, _) => store!(helper_ret_stb_mmu),
            (true, Size::Half, false) => store!(helper_le_stw_mmu),
            (true, Size::Half, true) => store!(helper_be_stw_mmu),
            (true, Size::Word, false) => store!(helper_le_stl_mmu),
            (true, Size::Word, true) => store!(helper_be_stl_mmu),
            (true, Size::Quad, false) => store!(helper_le_stq_mmu),
            (true, Size::Quad, true) => store!(helper_be_stq_mmu),
        }
    };
    let unused = 64 - kind.size().bits();
    let extended = if kind.is_signed() { ((loaded << unused) as i64 >> unused) as u64 } else { loaded };
    if kind.0 & Kind::WIDE != 0 { extended } else { (extended as u32).into() }
}
