//! A processor's part of `/proc/cpuinfo`.

use pwb_linux::Chip;

/// Each core with Linux's name for it and for its extensions.
const MODELS: [(&str, &str, &str); 4] = [
    ("mips34k", "34Kc", "mips16 dsp mt"),
    ("mips24k", "24Kc", "mips16"),
    ("interaptiv", "interAptiv", "mips16 dsp mt"),
    ("mips74k", "74Kc", "mips16 dsp dsp2"),
];

pub fn describe(chip: Chip, index: usize) -> String {
    let known = MODELS.into_iter().find(|model| model.0 == chip.core);
    let (_, model, extensions) = known.unwrap_or(("", chip.core, ""));
    let system = if index == 0 { "system type\t\t: pwb\nmachine\t\t\t: pwb\n" } else { "" };
    // Linux reports about two thirds of the clock on these cores.
    let speed = chip.megahertz as f64 / 1.5;
    format!(
        "{system}processor\t\t: {index}\ncpu model\t\t: MIPS {model}\nBogoMIPS\t\t: {speed:.2}\n\
        isa\t\t\t: mips1 mips2 mips32r1 mips32r2\nASEs implemented\t: {extensions}\ncore\t\t\t: 0\n"
    )
}
