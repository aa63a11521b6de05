//! A processor's part of `/proc/cpuinfo`, which agrees with [`crate::cpuid`].

use pwb_linux::Chip;

const FLAGS: &str = "fpu de pse tsc msr pae mce cx8 mtrr pge mca cmov pat pse36 clflush mmx fxsr sse sse2 syscall nx \
    rdtscp lm pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm";

pub fn describe(chip: Chip, index: usize) -> String {
    let megahertz = chip.megahertz;
    format!(
        "processor\t: {index}\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 26\n\
        model name\t: pwb virtual x86-64-v2 processor\nstepping\t: 5\ncpu MHz\t\t: {megahertz}.000\n\
        physical id\t: 0\ncore id\t\t: {index}\nflags\t\t: {FLAGS}\nclflush size\t: 64\n"
    )
}
