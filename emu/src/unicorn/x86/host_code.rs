//! Machine code for the host's x87 and SSE units, to go into a [translated block](super::super::ir::Emitter::host_code).

/// The host's RAX, RCX and RDX, which have the same numbers in the guest.
pub const AX: u8 = 0;
pub const CX: u8 = 1;
pub const DX: u8 = 2;

/// Machine code. Each `offset` is one into the guest's registers.
#[derive(Clone, Default)]
pub struct Code(pub Vec<u8>);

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

    /// Loads in halves, since guest accesses are made in halves, and a load that spans two recent stores stalls.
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
}
