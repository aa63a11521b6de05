//! i386 and x86-64: decoding, both ABIs and the cores.
