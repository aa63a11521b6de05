//! MIPS32: decoding, the o32 ABI and the cores.
