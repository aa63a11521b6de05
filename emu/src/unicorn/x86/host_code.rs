//! Puts machine code of pwb's choosing into a translated block.
//!
//! TCG has no op for that. So the block gets a run of stores that are as long as the code and whose encoding is known,
//! and the code is written over them when TCG has finished. They need no register, so nothing comes between them.
//! Their displacements start at a random number, which keeps a guest from spelling them in its constants.
//!
//! TCG keeps nothing in XMM registers or in the flags from one op to the next, and its frame is above the stack
//! pointer. The code may use all three, and finds the guest's registers at RBP.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use super::super::ir::{Emitter, Temp};
use super::super::sys::*;

/// `mov [rbp + displacement], ebp`.
const FILLER: [u8; 2] = [0x89, 0xad];
const FILLER_SIZE: usize = FILLER.len() + size_of::<u32>();
/// One could hide in a 64-bit constant.
const FEWEST_FILLERS: usize = 2;
const MOST_FILLERS: u32 = 256;

/// By their length.
const NOPS: [&[u8]; 11] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    &[0x66, 0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

static FIRST_DISPLACEMENT: LazyLock<u32> = LazyLock::new(|| RandomState::new().hash_one(()) as u32 >> 3 | 1 << 30);

struct Patch {
    fillers: Vec<u8>,
    code: Vec<u8>,
}

thread_local! {
    /// Those of the block that is being translated.
    static PATCHES: RefCell<Vec<Patch>> = const { RefCell::new(Vec::new()) };
}

/// Forgets the code of a translation that was abandoned.
pub fn start_block() {
    PATCHES.with_borrow_mut(Vec::clear);
}

#[unsafe(export_name = symbol!("__wrap_tcg_gen_code"))]
unsafe extern "C" fn generate_and_patch(context: *mut TCGContext, tb: *mut TranslationBlock) -> i32 {
    unsafe extern "C" {
        #[link_name = symbol!("__real_tcg_gen_code")]
        fn generate(context: *mut TCGContext, tb: *mut TranslationBlock) -> i32;
    }
    // SAFETY: the arguments are passed on. A result that is not negative is the size of code that nothing runs yet.
    let (size, block) = unsafe {
        let size = generate(context, tb);
        (size, std::slice::from_raw_parts_mut((*tb).tc.ptr.cast::<u8>(), size.max(0) as usize))
    };
    let patches = PATCHES.take();
    if patches.is_empty() {
        return size;
    }
    for at in 0..block.len() {
        // A patch is never found if TCG has seen that it cannot be reached.
        if let Some(patch) = patch_at(&block[at..], &patches) {
            block[at..][..patch.code.len()].copy_from_slice(&patch.code);
        }
    }
    size
}

/// The patch whose fillers `code` starts with.
fn patch_at<'a>(code: &[u8], patches: &'a [Patch]) -> Option<&'a Patch> {
    let displacement = u32::from_le_bytes(*code.strip_prefix(&FILLER)?.first_chunk()?);
    let patch = patches.get((displacement.wrapping_sub(*FIRST_DISPLACEMENT) / MOST_FILLERS) as usize)?;
    code.starts_with(&patch.fillers).then_some(patch)
}

/// The host's RAX, RCX and RDX, which have the same numbers in the guest.
pub const AX: u8 = 0;
pub const CX: u8 = 1;
pub const DX: u8 = 2;

/// Machine code. Each `offset` is one into the guest's registers.
#[derive(Clone, Default)]
pub struct Code(Vec<u8>);

impl Code {
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    pub fn on_register(&mut self, opcode: &[u8], reg: u8, rm: u8) -> &mut Self {
        self.bytes(opcode).bytes(&[0xc0 | reg << 3 | rm])
    }

    pub fn on_memory(&mut self, opcode: &[u8], reg: u8, offset: usize) -> &mut Self {
        self.bytes(opcode).bytes(&[0x85 | reg << 3]).bytes(&(offset as u32).to_le_bytes())
    }

    /// Loads in halves, since TCG stores in halves, and a load that spans two recent stores stalls.
    pub fn load_xmm(&mut self, xmm: u8, offset: usize, only_low_half: bool) -> &mut Self {
        let (movq, movhps) = ([0xf3, 0x0f, 0x7e], [0x0f, 0x16]);
        self.on_memory(&movq, xmm, offset);
        if only_low_half { self } else { self.on_memory(&movhps, xmm, offset + 8) }
    }

    pub fn store_xmm(&mut self, xmm: u8, offset: usize, only_low_half: bool) -> &mut Self {
        let (movq, movups): (&[u8], &[u8]) = (&[0x66, 0x0f, 0xd6], &[0x0f, 0x11]);
        self.on_memory(if only_low_half { movq } else { movups }, xmm, offset)
    }

    pub fn store_mmx(&mut self, mmx: u8, offset: usize) -> &mut Self {
        self.on_memory(&[0x0f, 0x7f], mmx, offset)
    }

    pub fn load(&mut self, register: u8, offset: usize) -> &mut Self {
        self.on_memory(&[0x48, 0x8b], register, offset)
    }

    pub fn store(&mut self, register: u8, offset: usize) -> &mut Self {
        self.on_memory(&[0x48, 0x89], register, offset)
    }

    /// Compares a byte with zero.
    pub fn test_byte(&mut self, offset: usize) -> &mut Self {
        self.on_memory(&[0x80], 7, offset).bytes(&[0])
    }

    /// Runs short code if the zero flag is set.
    pub fn if_zero(&mut self, code: &Self) -> &mut Self {
        self.bytes(&[0x75, code.0.len() as u8]).bytes(&code.0)
    }

    /// `pushf`, and `pop` to memory.
    pub fn store_flags(&mut self, offset: usize) -> &mut Self {
        self.on_memory(&[0x9c, 0x8f], 0, offset)
    }

    /// The same code, between pushes and pops of registers that it changes.
    pub fn preserving(&self, registers: &[u8]) -> Self {
        let pushes = registers.iter().map(|register| 0x50 + register);
        let pops = registers.iter().rev().map(|register| 0x58 + register);
        Self(pushes.chain(self.0.iter().copied()).chain(pops).collect())
    }

    /// Adds the code, which must hold an instruction, to the block.
    pub fn insert(&self, at: Emitter, env: Temp) {
        let count = self.0.len().div_ceil(FILLER_SIZE).max(FEWEST_FILLERS);
        PATCHES.with_borrow_mut(|patches| {
            let first = *FIRST_DISPLACEMENT + patches.len() as u32 * MOST_FILLERS;
            let mut fillers = Vec::with_capacity(count * FILLER_SIZE);
            for displacement in (first..).take(count) {
                at.emit(INDEX_op_st_i32, &[env.0, env.0, displacement as usize]);
                fillers.extend(FILLER.into_iter().chain(displacement.to_le_bytes()));
            }
            patches.push(Patch { code: [&self.0, NOPS[fillers.len() - self.0.len()]].concat(), fillers });
        });
    }
}
