//! Splits off the prefixes of an instruction, which is all the parsing that pwb needs: Unicorn finds the length.

/// The table that an opcode byte belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Map {
    /// The first.
    Plain,
    /// After `0F`.
    Escaped,
    /// After `0F 38`.
    Escaped38,
    /// After `0F 3A`.
    Escaped3A,
}

/// The start of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Opcode {
    /// The table that `byte` belongs to.
    pub map: Map,
    /// The last byte of the opcode.
    pub byte: u8,
    /// The byte after the opcode; only some instructions have a ModRM byte there.
    pub modrm: u8,
    /// It has a `lock` prefix.
    pub locked: bool,
    /// It has a `66` prefix.
    pub narrow: bool,
    /// The last `F2` or `F3` prefix.
    pub repeat: Option<u8>,
    /// The REX prefix, or 0.
    pub rex: u8,
    /// A prefix bases its address on FS or GS, or changes the size of that.
    pub has_odd_address: bool,
    /// Its bytes up to the end of `modrm`.
    pub length: usize,
}

impl Opcode {
    /// Reads the instruction at the start of `bytes`.
    pub fn parse(bytes: &[u8], long_mode: bool) -> Self {
        let mut opcode = Self {
            map: Map::Plain,
            byte: 0,
            modrm: 0,
            locked: false,
            narrow: false,
            repeat: None,
            rex: 0,
            has_odd_address: false,
            length: 0,
        };
        let mut length = 0;
        let mut next = || {
            length += 1;
            bytes.get(length - 1).copied().unwrap_or_default()
        };
        loop {
            opcode.byte = next();
            let mut rex = 0;
            match opcode.byte {
                0xf0 => opcode.locked = true,
                0xf2 | 0xf3 => opcode.repeat = Some(opcode.byte),
                0x66 => opcode.narrow = true,
                0x26 | 0x2e | 0x36 | 0x3e => {}
                0x64 | 0x65 | 0x67 => opcode.has_odd_address = true,
                0x40..=0x4f if long_mode => rex = opcode.byte,
                _ => break,
            }
            opcode.rex = rex;
        }
        if opcode.byte == 0x0f {
            (opcode.map, opcode.byte) = match next() {
                0x38 => (Map::Escaped38, next()),
                0x3a => (Map::Escaped3A, next()),
                byte => (Map::Escaped, byte),
            };
        }
        opcode.modrm = next();
        Self { length, ..opcode }
    }

    /// The middle field of ModRM: a register, or more of the opcode.
    pub fn reg(&self) -> u8 {
        self.modrm >> 3 & 7
    }

    /// The middle field of ModRM as one of 16 registers.
    pub fn extended_reg(&self) -> u8 {
        self.reg() | (self.rex & 4) << 1
    }

    /// Whether REX asks for 64-bit operands.
    pub fn is_wide(&self) -> bool {
        self.rex & 8 != 0
    }

    /// Whether it may have a `lock` prefix, which only an update of memory may.
    pub fn is_lockable(&self) -> bool {
        let updates = match (self.map, self.byte) {
            // Arithmetic, but for cmp.
            (Map::Plain, 0x00..=0x31) => self.byte & 7 < 2,
            (Map::Plain, 0x80..=0x83) => self.reg() != 7,
            // not and neg; inc and dec; bts, btr and btc; cmpxchg8b.
            (Map::Plain, 0xf6 | 0xf7) => matches!(self.reg(), 2 | 3),
            (Map::Plain, 0xfe | 0xff) => self.reg() < 2,
            (Map::Escaped, 0xba) => self.reg() > 4,
            (Map::Escaped, 0xc7) => self.reg() == 1,
            // xchg; bts, btr and btc; cmpxchg and xadd.
            (Map::Plain, 0x86 | 0x87) | (Map::Escaped, 0xab | 0xb3 | 0xbb | 0xb0 | 0xb1 | 0xc0 | 0xc1) => true,
            _ => false,
        };
        updates && self.register_operand().is_none()
    }

    /// The register that ModRM names in place of memory.
    pub fn register_operand(&self) -> Option<u8> {
        (self.modrm >= 0xc0).then_some(self.modrm & 7 | (self.rex & 1) << 3)
    }
}
