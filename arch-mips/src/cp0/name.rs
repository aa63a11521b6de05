//! The CP0 registers by number and select.

use crate::decode::Word;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(pub u32, pub usize);

impl Name {
    /// The register that `word` names with `number`, which is one of its fields.
    pub fn in_word(word: Word, number: u32) -> Self {
        Self(number, word.0 as usize & 7)
    }
}

pub const MVP_CONTROL: Name = Name(0, 1);
pub const MVP_CONF0: Name = Name(0, 2);
pub const MVP_CONF1: Name = Name(0, 3);
pub const VPE_CONTROL: Name = Name(1, 1);
pub const VPE_CONF0: Name = Name(1, 2);
pub const VPE_CONF1: Name = Name(1, 3);
pub const YQ_MASK: Name = Name(1, 4);
pub const VPE_SCHEDULE: Name = Name(1, 5);
pub const TC_STATUS: Name = Name(2, 1);
pub const TC_BIND: Name = Name(2, 2);
pub const TC_RESTART: Name = Name(2, 3);
pub const TC_HALT: Name = Name(2, 4);
pub const TC_CONTEXT: Name = Name(2, 5);
pub const TC_SCHEDULE: Name = Name(2, 6);
pub const TC_FEEDBACK: Name = Name(2, 7);
pub const USER_LOCAL: Name = Name(4, 2);
pub const HWR_ENA: Name = Name(7, 0);
pub const BAD_VADDR: Name = Name(8, 0);
pub const COUNT: Name = Name(9, 0);
pub const COMPARE: Name = Name(11, 0);
pub const STATUS: Name = Name(12, 0);
pub const INT_CTL: Name = Name(12, 1);
pub const SRS_CTL: Name = Name(12, 2);
pub const CAUSE: Name = Name(13, 0);
pub const EPC: Name = Name(14, 0);
pub const PRID: Name = Name(15, 0);
pub const EBASE: Name = Name(15, 1);
pub const ERROR_EPC: Name = Name(30, 0);

// Numbers whose selects all belong together.
pub const CONFIG: u32 = 16;
pub const WATCH_LO: u32 = 18;
pub const PERFORMANCE: u32 = 25;
