//! MIPS32: decoding, the o32 ABI and the cores.

mod cores;
mod decode;
mod emulate;

pub use cores::CORES;
