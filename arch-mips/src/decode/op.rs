//! An instruction as the engine and the pipelines see it, whichever encoding it came in.

use pwb_counters::trace::Transfer;
use pwb_emu::Register;
use pwb_emu::arch::{Branch, Condition};

/// Anything that one instruction can wait for another to write. `$0` also stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(u8);

impl Reg {
    pub const NONE: Self = Self(0);
    /// Where MIPS16 comparisons put their result.
    pub const T8: Self = Self(24);
    pub const SP: Self = Self(29);
    pub const RA: Self = Self(31);
    /// The floating-point condition codes, as one.
    pub const CONDITIONS: Self = Self(64);
    pub const COUNT: usize = 73;
    const ACCUMULATORS: u8 = 65;

    pub fn general(field: u32) -> Self {
        Self(field as u8 & 31)
    }

    pub fn float(field: u32) -> Self {
        Self(32 + (field as u8 & 31))
    }

    /// A pair of HI and LO, as one.
    pub fn accumulator(field: u32) -> Self {
        Self(Self::ACCUMULATORS + (field as u8 & 3))
    }

    /// If this is an accumulator: the same as a multiply-add sees it, which may be sooner.
    pub fn chained(self) -> Option<Self> {
        (Self::ACCUMULATORS..Self::ACCUMULATORS + 4).contains(&self.0).then(|| Self(self.0 + 4))
    }

    /// The general or floating-point register that this is.
    pub fn register(self) -> Register {
        if self.0 < 32 { Register::General(self.0) } else { Register::Float(self.0 & 31) }
    }

    /// Below [`Self::COUNT`].
    #[inline(always)]
    pub fn index(self) -> usize {
        // SAFETY: every way to make one keeps to that range.
        unsafe { std::hint::assert_unchecked(usize::from(self.0) < Self::COUNT) };
        self.0.into()
    }
}

macro_rules! classes {
    ($($(#[$attribute:meta])* $class:ident,)*) => {
        /// Instructions that every core times alike.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum Class { $($(#[$attribute])* $class),* }

        impl Class {
            pub const ALL: &[Self] = &[$(Self::$class),*];
        }
    };
}

classes! {
    /// Logic, moves, comparisons, sign extension and left shifts by at most 8.
    #[default]
    Logic,
    /// Addition, other shifts, bit fields, counting zeros and loading constants.
    Arithmetic,
    ConditionalMove,
    /// Branches and jumps.
    Control,
    Load,
    Store,
    StoreConditional,
    Prefetch,
    Sync,
    /// `mul`, whose result goes to a general register.
    Multiply,
    /// `mult`, whose result goes to an accumulator.
    MultiplyWide,
    MultiplyAdd,
    Divide,
    FromAccumulator,
    ToAccumulator,
    /// `mfc0` and `rdhwr`.
    FromSystem,
    /// `mtc0`, traps, and all else that is privileged or invalid.
    System,
    DspAlu,
    DspSaturating,
    DspMac,
    DspSaturatingMac,
    FloatLoad,
    FloatStore,
    /// Moves to and from general registers.
    FloatTransfer,
    /// Also subtraction, moves, and conversions to a wider format.
    FloatAdd,
    FloatCompare,
    FloatMultiplySingle,
    FloatMultiplyDouble,
    /// Also square roots, and the reciprocal square root of a single.
    FloatDivideSingle,
    FloatDivideDouble,
    FloatReciprocalSingle,
    FloatReciprocalDouble,
    FloatReciprocalRootDouble,
    FloatToInteger,
    FloatNarrow,
}

impl Class {
    pub fn accesses_memory(self) -> bool {
        use Class::*;
        matches!(self, Load | Store | StoreConditional | Prefetch | FloatLoad | FloatStore)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Op {
    pub class: Class,
    pub result: Reg,
    pub inputs: [Reg; 3],
    /// What its address is made of. These are needed a cycle earlier than other inputs.
    pub address: [Reg; 2],
    pub branch: Option<Branch>,
}

impl Op {
    pub fn new<const N: usize>(class: Class, result: Reg, inputs: [Reg; N]) -> Self {
        Self {
            class,
            result,
            inputs: std::array::from_fn(|i| inputs.get(i).copied().unwrap_or_default()),
            ..Self::default()
        }
    }

    pub fn at(self, base: Reg, index: Reg) -> Self {
        Self { address: [base, index], ..self }
    }

    pub fn control<const N: usize>(transfer: Transfer, condition: Condition, inputs: [Reg; N]) -> Self {
        let link = if transfer.is_call() { Reg::RA } else { Reg::NONE };
        Self {
            branch: Some(Branch { transfer, condition, has_delay_slot: true }),
            ..Self::new(Class::Control, link, inputs)
        }
    }

    /// A jump to the address in `target`, which leaves its return address in `link`, if that is a register.
    pub fn jump_to(target: Reg, link: Reg) -> Self {
        let transfer = match (target, link) {
            (Reg::RA, Reg::NONE) => Transfer::Return,
            (_, Reg::NONE) => Transfer::IndirectJump,
            _ => Transfer::IndirectCall,
        };
        Self { result: link, ..Self::control(transfer, Condition::Always, [target]) }
    }

    pub fn without_delay_slot(self) -> Self {
        Self { branch: self.branch.map(|branch| Branch { has_delay_slot: false, ..branch }), ..self }
    }

    pub fn uses_fpu(&self) -> bool {
        self.class as usize >= Class::FloatLoad as usize || self.inputs.contains(&Reg::CONDITIONS)
    }

    pub fn system() -> Self {
        Self::new(Class::System, Reg::NONE, [])
    }
}
