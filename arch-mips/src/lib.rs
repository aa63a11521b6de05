//! MIPS32: decoding, the o32 ABI and the cores.

mod abi;
mod board;
mod cores;
mod cp0;
mod decode;
mod emulate;
mod events;
mod model;
mod monitor;
mod segments;
mod unaligned;

pub use abi::abi;
pub use board::{Board, Firmware};
pub use cores::CORES;
pub use decode::MipsDecoder;
pub use monitor::Monitor;
