//! The processor that guests are told of: the same on every host, with only what Unicorn runs correctly.

use crate::monitoring::Monitoring;

const HIGHEST_LEAF: u32 = 0xa;
const HIGHEST_EXTENDED_LEAF: u32 = 0x8000_0008;
const BRAND: &[u8; 48] = b"pwb virtual x86-64-v2 processor\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

/// Family 6, model 0x1a: a Nehalem, whose features these are.
const SIGNATURE: u32 = 0x0001_06a5;
/// fpu, de, pse, tsc, msr, pae, mce, cx8, mtrr, pge, mca, cmov, pat, pse36, clflush, mmx, fxsr, sse, sse2.
pub const FEATURES_EDX: u32 = 0x078b_f1fd;
/// sse3, ssse3, cx16, sse4.1, sse4.2, popcnt.
const FEATURES_ECX: u32 = 0x0098_2201;
/// syscall, nx, rdtscp, long mode.
const EXTENDED_EDX: u32 = 0x2810_0800;
/// lahf in long mode.
const EXTENDED_ECX: u32 = 1;

/// The caches that leaf 4 lists: type, level, ways and sets. They stay fixed when settings change, because the C
/// library chooses its copying loops by them, and a sweep over cache sizes should run the same instructions.
const CACHES: [(u32, u32, u32, u32); 4] = [(1, 1, 8, 64), (2, 1, 8, 64), (3, 2, 8, 512), (3, 3, 16, 8192)];
const LINE: u32 = 64;

/// EAX, EBX, ECX and EDX.
pub fn cpuid(leaf: u32, subleaf: u32, monitoring: &Monitoring) -> [u32; 4] {
    let text = |bytes: &[u8], word: usize| u32::from_le_bytes(std::array::from_fn(|byte| bytes[4 * word + byte]));
    match leaf {
        0 => [HIGHEST_LEAF, text(b"Genu", 0), text(b"ntel", 0), text(b"ineI", 0)],
        1 => [SIGNATURE, 1 << 16 | (LINE / 8) << 8, FEATURES_ECX, FEATURES_EDX],
        // One descriptor, which refers to leaf 4.
        2 => [0xff01, 0, 0, 0],
        4 => CACHES.get(subleaf as usize).map_or([0; 4], |&(kind, level, ways, sets)| {
            [1 << 8 | level << 5 | kind, (ways - 1) << 22 | (LINE - 1), sets - 1, 0]
        }),
        0xa => monitoring.describe(),
        0x8000_0000 => [HIGHEST_EXTENDED_LEAF, 0, 0, 0],
        0x8000_0001 => [0, 0, EXTENDED_ECX, EXTENDED_EDX],
        0x8000_0002..=0x8000_0004 => std::array::from_fn(|word| text(BRAND, 4 * (leaf - 0x8000_0002) as usize + word)),
        // 48 bits of virtual address and 40 of physical.
        0x8000_0008 => [48 << 8 | 40, 0, 0, 0],
        _ => [0; 4],
    }
}
