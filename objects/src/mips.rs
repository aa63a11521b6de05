//! The fields of a MIPS32 instruction, and as much of the encoding as it takes to recognise stubs and function boundaries.

// Registers.
pub const T9: u32 = 25;
pub const GP: u32 = 28;
pub const SP: u32 = 29;
const RA: u32 = 31;

// Opcodes.
pub const JAL: u32 = 3;
pub const ADDIU: u32 = 9;
pub const LUI: u32 = 15;
pub const LW: u32 = 35;

// The upper halves of instructions.
pub const BAL: u32 = 0x0411;
pub const LUI_GP: u32 = 0x3c1c;
pub const ADDIU_GP_GP: u32 = 0x279c;
const ADDIU_SP_SP: u32 = 0x27bd;

pub const ADDU_GP_GP_T9: u32 = 0x0399_e021;

/// A MIPS32 instruction.
#[derive(Clone, Copy)]
pub struct Word(pub u32);

/// How an instruction passes control on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call(u64),
    IndirectCall,
    Branch(u64),
    Jump(u64),
    /// A return, or a tail call through t9.
    Leave,
    /// A jump through a table.
    Switch,
}

impl Word {
    /// Bits 31 to 26.
    pub fn opcode(self) -> u32 {
        self.0 >> 26
    }

    /// Bits 25 to 21.
    pub fn rs(self) -> u32 {
        self.0 >> 21 & 31
    }

    /// Bits 20 to 16.
    pub fn rt(self) -> u32 {
        self.0 >> 16 & 31
    }

    /// Bits 15 to 11.
    pub fn rd(self) -> u32 {
        self.0 >> 11 & 31
    }

    /// Bits 10 to 6.
    pub fn sa(self) -> u32 {
        self.0 >> 6 & 31
    }

    /// Bits 5 to 0.
    pub fn function(self) -> u32 {
        self.0 & 63
    }

    /// The lower half, with its sign.
    pub fn immediate(self) -> i32 {
        (self.0 as i16).into()
    }

    /// The opcode with the first two registers.
    pub(crate) fn upper(self) -> u32 {
        self.0 >> 16
    }

    /// The value that this `lui` and the signed offset of `low` make up.
    pub(crate) fn with_low(self, low: Self) -> u32 {
        (self.0 << 16).wrapping_add_signed(low.immediate())
    }

    pub(crate) fn flow(self, address: u64) -> Flow {
        let relative = address.wrapping_add_signed(4 + 4 * i64::from(self.immediate()));
        let absolute = address.wrapping_add(4) & !0x0fff_ffff | u64::from(self.0 & 0x03ff_ffff) << 2;
        match (self.opcode(), self.rs(), self.rt()) {
            (0, RA | T9, _) if self.function() == 8 => Flow::Leave,
            (0, ..) if self.function() == 8 => Flow::Switch,
            (0, ..) if self.function() == 9 => Flow::IndirectCall,
            (2, ..) => Flow::Jump(absolute),
            (JAL, ..) => Flow::Call(absolute),
            // A `bal` to the next instruction only reads the pc, as in a long branch.
            (1, 0, 17) if self.immediate() != 1 => Flow::Call(relative),
            // `b`, as `beq` and as `bgez`.
            (4, 0, 0) | (1, 0, 1) => Flow::Jump(relative),
            (1, _, 0..=3) | (4..=7 | 20..=23, ..) | (17, 8, _) => Flow::Branch(relative),
            _ => Flow::Next,
        }
    }

    /// By how much this moves the stack pointer.
    pub(crate) fn stack_change(self) -> Option<i32> {
        (self.upper() == ADDIU_SP_SP).then(|| self.immediate())
    }

    /// Whether this treats `ra` as an address to compute with or load from.
    pub(crate) fn computes_with_ra(self) -> bool {
        match self.opcode() {
            0 => self.function() == 0x21 && self.rs().min(self.rt()) != 0 && self.rs().max(self.rt()) == RA,
            ADDIU | LW => self.rs() == RA,
            _ => false,
        }
    }
}
