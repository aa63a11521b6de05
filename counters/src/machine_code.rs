//! Builds host code from snippets of assembly, whose holes are filled with numbers.

use std::ptr::{self, NonNull};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

/// In a snippet, `{hole}` is a 32-bit number that is given later. The assembler cannot shorten this one.
pub const HOLE: u32 = 0x7a5c_3e1d;
/// Likewise, `{byte}` is one of eight bits. No snippet may have this byte before it.
pub const BYTE: u8 = 0x1b;

/// The bytes of some lines of assembly. After a semicolon come the constants that they name.
#[macro_export]
macro_rules! snippet {
    ($($line:literal),+ $(; $($name:ident = $value:expr),+)?) => {{
        let (start, end): (*const u8, *const u8);
        // SAFETY: only the two addresses are computed. What lies between them is constant data.
        unsafe {
            std::arch::asm!(
                "lea {first_byte}, [rip + 8f]",
                "lea {after_last}, [rip + 9f] /* {hole} {byte} */",
                ".pushsection .rodata",
                "8:",
                $($line,)+
                "9:",
                ".popsection",
                first_byte = out(reg) start,
                after_last = out(reg) end,
                hole = const $crate::machine_code::HOLE,
                byte = const $crate::machine_code::BYTE,
                $($($name = const $value,)+)?
                options(pure, nomem, nostack, preserves_flags),
            );
            std::slice::from_raw_parts(start, end.addr() - start.addr())
        }
    }};
}
pub use snippet;

/// The opcodes of jumps and calls that take a 32-bit distance.
#[derive(Clone, Copy)]
pub struct Jump(&'static [u8]);

#[expect(missing_docs, reason = "the names say it all")]
impl Jump {
    pub const ALWAYS: Self = Self(&[0xe9]);
    pub const CALL: Self = Self(&[0xe8]);
    pub const IF_EQUAL: Self = Self(&[0x0f, 0x84]);
    pub const IF_NOT_EQUAL: Self = Self(&[0x0f, 0x85]);
    pub const IF_ABOVE: Self = Self(&[0x0f, 0x87]);
    pub const IF_NOT_BELOW: Self = Self(&[0x0f, 0x83]);
}

/// The address of some code.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Label(pub usize);

/// A jump that has no target yet.
#[must_use]
pub struct Patch(usize);

/// A stretch of an [`Arena`] that is written from its start on.
pub struct Section {
    bytes: &'static mut [u8],
    /// How much has been written.
    pub len: usize,
}

impl Section {
    /// Where the next code goes.
    pub fn here(&self) -> Label {
        self.label(self.len)
    }

    /// The code at an offset.
    pub fn label(&self, offset: usize) -> Label {
        Label(self.bytes.as_ptr().addr() + offset)
    }

    /// How many more bytes it can take.
    pub fn room(&self) -> usize {
        self.bytes.len() - self.len
    }

    /// Appends a snippet, with a number for each of its holes.
    pub fn add(&mut self, snippet: &[u8], numbers: &[usize]) -> &mut Self {
        let mut rest = &mut self.bytes[self.len..][..snippet.len()];
        rest.copy_from_slice(snippet);
        for &number in numbers {
            let size_at = |at: usize| match rest[at..].starts_with(&HOLE.to_le_bytes()) {
                true => Some((at, size_of::<u32>())),
                false => (rest[at] == BYTE).then_some((at, 1)),
            };
            let (at, size) = (0..rest.len()).find_map(size_at).expect("there is a hole for each number");
            rest[at..][..size].copy_from_slice(&number.to_le_bytes()[..size]);
            rest = &mut rest[at + size..];
        }
        self.len += snippet.len();
        self
    }

    /// Appends a jump or a call.
    pub fn jump(&mut self, Jump(opcode): Jump, to: Label) -> &mut Self {
        self.add(opcode, &[]).refer(&[0; size_of::<u32>()], to)
    }

    /// Appends an instruction that ends with its distance from something.
    pub fn refer(&mut self, snippet: &[u8], to: Label) -> &mut Self {
        let end = self.add(snippet, &[]).len;
        self.set_distance(end, to);
        self
    }

    /// Appends a jump to where it is [landed](Self::land).
    pub fn jump_ahead(&mut self, jump: Jump) -> Patch {
        Patch(self.jump(jump, self.here()).len)
    }

    /// Has a jump lead here.
    pub fn land(&mut self, Patch(end): Patch) {
        self.set_distance(end, self.here());
    }

    fn set_distance(&mut self, end: usize, Label(to): Label) {
        let distance = to.wrapping_sub(self.label(end).0) as u32;
        self.bytes[end - size_of::<u32>()..end].copy_from_slice(&distance.to_le_bytes());
    }

    /// Appends data for an SSE instruction.
    pub fn constant(&mut self, words: [u64; 2]) -> Label {
        self.len = self.len.next_multiple_of(size_of_val(&words));
        let label = self.here();
        self.add(words.map(u64::to_le_bytes).as_flattened(), &[]);
        label
    }
}

/// Memory that can be written and run. What is rarely run lies apart, so that the rest takes less of the host's cache.
pub struct Arena {
    /// For what runs often.
    pub hot: Section,
    /// For the rest.
    pub cold: Section,
    start: NonNull<u8>,
}

// SAFETY: it owns its memory.
unsafe impl Send for Arena {}

impl Arena {
    const SECTION_SIZE: usize = 8 << 20;

    /// None if the host refuses such memory.
    pub fn new() -> Option<Self> {
        let protection = ProtFlags::READ | ProtFlags::WRITE | ProtFlags::EXEC;
        // SAFETY: the memory is new, and the sections go with it.
        unsafe {
            let start = mmap_anonymous(ptr::null_mut(), 2 * Self::SECTION_SIZE, protection, MapFlags::PRIVATE).ok()?;
            let start = NonNull::new(start.cast())?;
            let [hot, cold] = [0, Self::SECTION_SIZE].map(|offset| Section {
                bytes: NonNull::slice_from_raw_parts(start.add(offset), Self::SECTION_SIZE).as_mut(),
                len: 0,
            });
            Some(Self { hot, cold, start })
        }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: nothing uses the sections after this.
        let _ = unsafe { munmap(self.start.as_ptr().cast(), 2 * Self::SECTION_SIZE) };
    }
}
