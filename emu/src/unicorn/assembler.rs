//! Encodes the host's instructions.

/// A general register, by its number in the encoding.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Reg(pub u8);

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
pub const R10: Reg = Reg(10);
pub const R11: Reg = Reg(11);
pub const R12: Reg = Reg(12);
pub const R13: Reg = Reg(13);
pub const R14: Reg = Reg(14);
pub const R15: Reg = Reg(15);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Operand {
    Reg(Reg),
    /// At a register plus any other, plus a number.
    Memory(Reg, Option<Reg>, i32),
    Number(i64),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

pub fn at(base: Reg, offset: isize) -> Operand {
    Operand::Memory(base, None, offset as i32)
}

/// The logarithm of a number of bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Debug)]
pub enum Size {
    Byte,
    Half,
    Word,
    Quad,
}

impl Size {
    pub const ALL: [Self; 4] = [Self::Byte, Self::Half, Self::Word, Self::Quad];

    pub fn bits(self) -> usize {
        8 << self as usize
    }

    /// The immediate that stands for a number, if there is one.
    pub fn immediate(self, number: i64) -> Option<i32> {
        if self == Self::Quad { number.try_into().ok() } else { Some(number as i32) }
    }
}

/// By the three bits that choose it.
#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Add,
    Or,
    AddWithCarry,
    SubWithBorrow,
    And,
    Sub,
    Xor,
    Compare,
}

/// Likewise.
#[derive(Clone, Copy, PartialEq)]
pub enum Shift {
    RotateLeft = 0,
    RotateRight = 1,
    Left = 4,
    Right = 5,
    RightSigned = 7,
}

/// The four bits that choose a condition.
#[derive(Clone, Copy, PartialEq)]
pub struct Condition(pub u8);

impl Condition {
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const NEGATIVE: Self = Self(8);
}

/// Where the distance of a jump is in the code.
#[derive(Clone, Copy)]
pub struct Patch(pub usize);

/// Code that is to run at `start`. An instruction that cannot take its operands as they are goes through RCX.
#[derive(Default)]
pub struct Assembler {
    pub code: Vec<u8>,
    pub start: usize,
}

impl Assembler {
    /// The address of the next instruction.
    pub fn here(&self) -> usize {
        self.start + self.code.len()
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code.extend_from_slice(bytes);
    }

    /// An instruction with a ModR/M byte, which has `reg` in the middle.
    #[inline]
    pub fn encode(&mut self, size: Size, opcode: &[u8], Reg(reg): Reg, rm: impl Into<Operand>) {
        self.encode_with(size, size == Size::Byte, opcode, reg, rm.into());
    }

    fn encode_with(&mut self, size: Size, has_bytes: bool, opcode: &[u8], reg: u8, rm: Operand) {
        let (Reg(base), index, offset) = match rm {
            Operand::Reg(base) => (base, None, None),
            Operand::Memory(base, index, offset) => (base, index, Some(offset)),
            Operand::Number(_) => unreachable!("a number has no place"),
        };
        if size == Size::Half {
            self.code.push(0x66);
        }
        let rex = u8::from(size == Size::Quad) << 3 | reg >> 3 << 2 | index.map_or(0, |it| it.0 >> 3 << 1) | base >> 3;
        // Without the prefix, the low bytes of RSI and RDI would be the second ones of RDX and RBX.
        if rex != 0 || has_bytes {
            self.code.push(0x40 | rex);
        }
        opcode.iter().for_each(|&byte| self.code.push(byte));
        let (reg, base) = ((reg & 7) << 3, base & 7);
        let Some(offset) = offset else { return self.code.push(0xc0 | reg | base) };
        let mode = match offset {
            0 if base != RBP.0 => 0,
            -128..=127 => 0x40,
            _ => 0x80,
        };
        match index.or((base == RSP.0).then_some(RSP)) {
            Some(Reg(index)) => self.bytes(&[mode | reg | RSP.0, (index & 7) << 3 | base]),
            None => self.code.push(mode | reg | base),
        }
        match mode {
            0 => {}
            0x40 => self.code.push(offset as u8),
            _ => self.bytes(&offset.to_le_bytes()),
        }
    }

    /// Moves a word or a quad. It leaves the flags alone.
    pub fn load(&mut self, size: Size, to: Reg, from: impl Into<Operand>) {
        match from.into() {
            Operand::Reg(from) if from == to => {}
            Operand::Number(number) if size != Size::Quad || u32::try_from(number).is_ok() => {
                self.bytes((to.0 >= 8).then_some(0x41).as_slice());
                self.code.push(0xb8 | to.0 & 7);
                self.bytes(&(number as u32).to_le_bytes());
            }
            Operand::Number(number) if size.immediate(number).is_none() => {
                self.bytes(&[0x48 | to.0 >> 3, 0xb8 | to.0 & 7]);
                self.bytes(&number.to_le_bytes());
            }
            number @ Operand::Number(_) => self.store(size, to, number),
            from => self.encode(size, &[0x8b], to, from),
        }
    }

    /// Widens a value of `size` to one of the size `wide`.
    pub fn extend(&mut self, wide: Size, to: Reg, (size, is_signed): (Size, bool), from: impl Into<Operand>) {
        let (wide, opcode): (_, &[u8]) = match (size, is_signed) {
            (Size::Byte, false) => (Size::Word, &[0x0f, 0xb6]),
            (Size::Half, false) => (Size::Word, &[0x0f, 0xb7]),
            (Size::Byte, true) => (wide, &[0x0f, 0xbe]),
            (Size::Half, true) => (wide, &[0x0f, 0xbf]),
            (Size::Word, true) if wide == Size::Quad => (wide, &[0x63]),
            _ => (size, &[0x8b]),
        };
        let from = self.in_place(Size::Quad, from.into());
        self.encode_with(wide, size == Size::Byte && matches!(from, Operand::Reg(_)), opcode, to.0, from);
    }

    pub fn store(&mut self, size: Size, to: impl Into<Operand>, from: impl Into<Operand>) {
        let (wide, from) = (u8::from(size != Size::Byte), from.into());
        match from {
            Operand::Number(number) if size.immediate(number).is_some() => {
                self.encode(size, &[0xc6 | wide], RAX, to);
                self.bytes(&number.to_le_bytes()[..(size.bits() / 8).min(size_of::<u32>())]);
            }
            _ => {
                let from = self.in_register(if size == Size::Quad { size } else { Size::Word }, from, RCX);
                self.encode(size, &[0x88 | wide], from, to);
            }
        }
    }

    /// The register that holds an operand, which is `spare` unless it is one itself.
    pub fn in_register(&mut self, size: Size, operand: Operand, spare: Reg) -> Reg {
        let Operand::Reg(reg) = operand else {
            self.load(size, spare, operand);
            return spare;
        };
        reg
    }

    /// The operand, or RCX in place of a number.
    pub fn in_place(&mut self, size: Size, operand: Operand) -> Operand {
        if matches!(operand, Operand::Number(_)) { self.in_register(size, operand, RCX).into() } else { operand }
    }

    /// `left = left OPERATION right`, on words or quads.
    pub fn arithmetic(
        &mut self,
        size: Size,
        operation: Arithmetic,
        left: impl Into<Operand>,
        right: impl Into<Operand>,
    ) {
        let (left, right, bits) = (left.into(), right.into(), operation as u8);
        let immediate = if let Operand::Number(number) = right { size.immediate(number) } else { None };
        match (left, right, immediate) {
            (_, _, Some(short @ -128..=127)) => {
                self.encode(size, &[0x83], Reg(bits), left);
                self.code.push(short as u8);
            }
            (_, _, Some(long)) => {
                self.encode(size, &[0x81], Reg(bits), left);
                self.bytes(&long.to_le_bytes());
            }
            (Operand::Reg(left), Operand::Memory(..), _) => self.encode(size, &[bits << 3 | 3], left, right),
            _ => {
                let right = self.in_register(size, right, RCX);
                self.encode(size, &[bits << 3 | 1], right, left);
            }
        }
    }

    pub fn shift(&mut self, size: Size, shift: Shift, reg: Reg, count: Operand) {
        if let Operand::Number(count) = count {
            self.encode(size, &[0xc1], Reg(shift as u8), reg);
            self.code.push(count as u8);
        } else {
            self.load(Size::Word, RCX, count);
            self.encode(size, &[0xd3], Reg(shift as u8), reg);
        }
    }

    /// Reverses the low bytes of a register. The others stay if they are two.
    pub fn swap_bytes(&mut self, size: Size, reg: Reg) {
        match size {
            Size::Byte => {}
            Size::Half => self.shift(size, Shift::RotateLeft, reg, Operand::Number(8)),
            _ => self.bytes(&[0x40 | u8::from(size == Size::Quad) << 3 | reg.0 >> 3, 0x0f, 0xc8 | reg.0 & 7]),
        }
    }

    pub fn load_address(&mut self, size: Size, to: Reg, of: Operand) {
        self.encode(size, &[0x8d], to, of);
    }

    pub fn push(&mut self, reg: Reg) {
        self.bytes(&[0x40 | reg.0 >> 3, 0x50 | reg.0 & 7]);
    }

    pub fn pop(&mut self, reg: Reg) {
        self.bytes(&[0x40 | reg.0 >> 3, 0x58 | reg.0 & 7]);
    }

    /// An instruction that ends with a distance, which is zero until it is patched.
    pub fn with_distance(&mut self, opcode: &[u8]) -> Patch {
        self.bytes(opcode);
        self.bytes(&[0; size_of::<u32>()]);
        Patch(self.code.len() - size_of::<u32>())
    }

    pub fn jump(&mut self) -> Patch {
        self.with_distance(&[0xe9])
    }

    pub fn jump_if(&mut self, Condition(bits): Condition) -> Patch {
        self.with_distance(&[0x0f, 0x80 | bits])
    }

    pub fn patch(&mut self, Patch(at): Patch, target: usize) {
        let distance = distance(self.start + at, target);
        self.code[at..][..distance.len()].copy_from_slice(&distance);
    }

    /// Makes a jump lead to the next instruction.
    pub fn land(&mut self, patch: Patch) {
        self.patch(patch, self.here());
    }

    pub fn jump_to(&mut self, target: usize) {
        let patch = self.jump();
        self.patch(patch, target);
    }

    /// The target must be in the code buffer.
    pub fn call(&mut self, target: usize) {
        let patch = self.with_distance(&[0xe8]);
        self.patch(patch, target);
    }

    /// Calls any address, through RAX.
    pub fn call_far(&mut self, target: usize) {
        self.load(Size::Quad, RAX, Operand::Number(target as i64));
        self.encode(Size::Word, &[0xff], Reg(2), RAX);
    }

    pub fn jump_through(&mut self, target: impl Into<Operand>) {
        self.encode(Size::Word, &[0xff], Reg(4), target);
    }
}

/// What a jump that has its distance at this address needs there to reach `target`.
pub fn distance(at: usize, target: usize) -> [u8; 4] {
    (target.wrapping_sub(at + size_of::<u32>()) as u32).to_le_bytes()
}
