//! i386 and x86-64: decoding, both ABIs and the cores.

mod abi;
mod cores;
mod cpuid;
mod decode;
mod emulate;
mod events;
mod monitoring;
mod operands;

pub use abi::abi;
pub use cores::CORES;
pub use decode::X86Decoder;
