//! Unicorn, with pwb's tracing compiled into the code that it translates.
//!
//! Unicorn's own hooks are slower than Callgrind, and run MIPS code wrongly when an access is in a delay slot
//! (<https://github.com/unicorn-engine/unicorn/issues/2272>). So the library stays as it is, bindgen reads its private
//! headers, and the linker's `--wrap` puts functions of this module in front of a few of its own.
//!
//! Unicorn holds one copy of QEMU for each target, with types of its own. The files of this folder, this one,
//! `assembler.rs`, `jump_cache.rs` and `mxcsr.rs` apart, are therefore compiled once for each target, with `mips` or `x86` as `target`.
//!
//! Unicorn leaves guest code by `longjmp`. No Rust frame that can be beneath such a jump may own a value with a
//! destructor.
#![allow(clippy::duplicate_mod, reason = "the same source is compiled against each target's bindings")]
#![allow(clippy::unnecessary_cast, clippy::clone_on_copy, reason = "the types differ between targets")]

mod assembler;
mod jump_cache;
mod mxcsr;

use std::any::Any;

use pwb_counters::{Isa, PathId};

use crate::arch::Cause;
use crate::feed::Feed;
use crate::inspect::Inspected;
use crate::translate::Translator;
use crate::{BadAccess, Cpu, Memory, SpaceId};

macro_rules! target {
    ($module:ident, $name:literal, $file:literal) => {
        #[path = "."]
        mod $module {
            /// The linker's name for one of this target's functions.
            macro_rules! symbol {
                ($function:literal) => {
                    concat!($function, "_", $name)
                };
            }

            #[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
            mod sys {
                include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"));
            }

            mod codegen;
            pub(super) mod engine;
            mod inspect;
            #[allow(dead_code, reason = "each target uses a part")]
            mod ir;
            mod leave;
            mod pass;
            #[path = $file]
            mod target;
            mod tlb;
        }
    };
}

target!(mips, "mips", "mips/mod.rs");
target!(mipsel, "mipsel", "mips/mod.rs");
target!(x86, "x86_64", "x86/mod.rs");

/// No instruction adds more words to the trace. The most is x86's `enter`, with 63 accesses.
pub(crate) const WORDS_PER_INSTRUCTION: usize = 68;

/// No block has more instructions. The MIPS translator leaks temporaries, and overruns their array in long blocks.
pub(crate) const LONGEST_BLOCK: u64 = 64;

/// What guest code works on.
pub(crate) struct Guest<'a> {
    pub memory: &'a mut Memory,
    pub space: SpaceId,
    pub translator: &'a mut Translator,
    /// Its chunk must have [`WORDS_PER_INSTRUCTION`] free words for each instruction of fuel, and for one block more.
    pub feed: &'a mut Feed,
    /// Several hardware contexts run. The chunk then starts empty, and all that came before it has been timed.
    pub is_interleaved: bool,
    pub inspected: Option<Inspected<'a>>,
}

/// Why the engine came back. The instruction at the pc has not run and is not in the trace.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Return {
    /// The next block is longer than the fuel that is left.
    OutOfFuel,
    /// The next instruction must wait until those before it have been timed.
    Rendezvous,
    /// This instruction of this path's block needs the host.
    Instruction { path: PathId, index: usize, cause: Cause },
    /// The instruction at the pc could not be fetched.
    Fetch(BadAccess),
}

/// The registers of a thread that is not in the engine.
pub(crate) type Saved = Box<dyn Any>;

pub(crate) trait Engine: Cpu {
    /// Runs whole blocks while `fuel` lasts, and takes from it the instructions that it completes. A delay slot runs
    /// even without fuel. With `exact`, it goes on into the next block until the fuel is gone.
    fn run(&mut self, guest: Guest, fuel: &mut i64, exact: bool) -> Return;

    /// The address of the next instruction, even if that is a delay slot.
    fn address(&mut self) -> u64;

    /// Moves past an instruction that the host has carried out. Says whether it was the slot of a taken branch.
    fn skip(&mut self, size: usize) -> bool;

    fn stack_pointer(&mut self) -> u64;

    /// A copy of the registers.
    fn save(&mut self) -> Saved;

    /// The same while an inspector is called from within a block, as they would be if the block had been left.
    fn save_in_block(&mut self) -> Saved;

    /// Exchanges the registers with saved ones.
    fn swap(&mut self, saved: &mut Saved);

    /// Registers as a program starts with them.
    fn initial(&self) -> Saved;
}

pub(crate) fn open(isa: Isa, memory: &mut Memory) -> Box<dyn Engine> {
    match isa {
        Isa::Mips => mips::engine::Unicorn::open(isa, memory),
        Isa::Mipsel => mipsel::engine::Unicorn::open(isa, memory),
        Isa::I386 | Isa::X86_64 => x86::engine::Unicorn::open(isa, memory),
    }
}
