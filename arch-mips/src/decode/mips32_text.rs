//! The MIPS32 instructions that Capstone lacks or misreads, as text that GNU `as` takes.

use super::Word;
use super::mips16_text::name;

const CONDITIONS: [&str; 16] =
    ["f", "un", "eq", "ueq", "olt", "ult", "ole", "ule", "sf", "ngle", "seq", "ngl", "lt", "nge", "le", "ngt"];

/// Mask, value and template; the first match wins. `S`, `T` and `D` are the general registers in those fields, and
/// `R`, `N` and `A` the bare numbers in `rt`, `rd` and `sa`. The other capitals are explained in [`disassemble`].
const FORMS: &[(u32, u32, &str)] = &[
    (0xffe0_07f8, 0x4000_0000, "mfc0 T, $N, L"),
    (0xffe0_07f8, 0x4080_0000, "mtc0 T, $N, L"),
    (0xffe0_07f8, 0x4100_0000, "mftc0 D, $R, L"),
    (0xffe0_07ff, 0x4100_0020, "mftgpr D, T"),
    (0xffe0_07c8, 0x4100_0000, "mftr D, $R, U, L, H"),
    (0xffe0_07f8, 0x4180_0000, "mttc0 T, $N, L"),
    (0xffe0_07ff, 0x4180_0020, "mttgpr T, D"),
    (0xffe0_07c8, 0x4180_0000, "mttr T, $N, U, L, H"),
    (0xffe0_ffff, 0x4160_0bc1, "dmt T"),
    (0xffe0_ffff, 0x4160_0be1, "emt T"),
    (0xffe0_ffff, 0x4160_0001, "dvpe T"),
    (0xffe0_ffff, 0x4160_0021, "evpe T"),
    (0xfc00_07ff, 0x7c00_0008, "fork D, S, T"),
    (0xfc1f_07ff, 0x7c00_0009, "yield D, S"),
    (0xffc0_07f0, 0x4600_0030, "c.C.F $fN, $fR"),
    (0xffc0_00f0, 0x4600_0030, "c.C.F $fccK, $fN, $fR"),
    (0xffdf_003f, 0x4600_0015, "recip.F $fA, $fN"),
    (0xffdf_003f, 0x4600_0016, "rsqrt.F $fA, $fN"),
];

/// The text of an instruction, unless it is one for Capstone.
pub fn disassemble(word: Word) -> Option<String> {
    let &(.., template) = FORMS.iter().find(|&&(mask, value, _)| word.0 & mask == value)?;
    let bits = |lowest: u32, mask: u32| word.0 >> lowest & mask;
    let expand = |letter| match letter {
        'S' => name(word.rs() as u16),
        'T' => name(word.rt() as u16),
        'D' => name(word.rd() as u16),
        'R' => word.rt().to_string(),
        'N' => word.rd().to_string(),
        'A' => word.sa().to_string(),
        // A register's select, whether it is a user's one, and whether its high half is meant.
        'L' => bits(0, 7).to_string(),
        'U' => bits(5, 1).to_string(),
        'H' => bits(4, 1).to_string(),
        // The FPU's condition, format and condition code.
        'C' => CONDITIONS[bits(0, 15) as usize].into(),
        'F' => ["s", "d"][bits(21, 1) as usize].into(),
        'K' => bits(8, 7).to_string(),
        _ => letter.into(),
    };
    Some(template.chars().map(expand).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    #[test]
    fn the_assembler_makes_the_same_words_of_the_text() {
        let free_bits = (0..64_u32).map(|index| index.wrapping_mul(0x9e37_79b9));
        let words = FORMS.iter().flat_map(|&(mask, value, _)| free_bits.clone().map(move |bits| value | bits & !mask));
        let words: Vec<u32> = words.collect();
        let lines: String = words.iter().map(|&word| disassemble(Word(word)).unwrap() + "\n").collect();

        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.s"), format!(".set noreorder\n.set noat\n{lines}")).unwrap();
        for command in ["as -mips32r2 -mmt -mfp64 -W a.s -o a.o", "objcopy -O binary -j .text a.o a.bin"] {
            let (tool, args) = command.split_once(' ').unwrap();
            let mut command = Command::new(format!("mips-linux-gnu-{tool}"));
            assert!(command.args(args.split(' ')).current_dir(&folder).status().unwrap().success());
        }
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
        assert!(fs::read(folder.path().join("a.bin")).unwrap() == bytes);
    }
}
