//! Guests that run random bytes, or make random system calls.

use std::fs;
use std::sync::OnceLock;

use fastrand::Rng;
use pwb_counters::settings::Domain;
use pwb_emu::arch::{Core, Decoder};

use super::{CONFINED, install, survive};
use crate::seeds::{for_each_seed, in_turn, one_in, pick};
use crate::support::*;

const CODE_SIZE: usize = 1 << 15;

/// A static program of `tests/guests`, built once for each instruction set that is asked for.
struct Guest(&'static str, [OnceLock<Vec<u8>>; 4]);

impl Guest {
    fn new(name: &'static str) -> Self {
        Self(name, Default::default())
    }

    fn install(&self, bench: &Bench, isa: Isa) {
        let build = || fs::read(bench.build(isa, self.0, &["-static", "-O1", "-g0", "-w"])).unwrap();
        install(bench, self.1[Isa::ALL.iter().position(|&other| other == isa).unwrap()].get_or_init(build));
    }
}

fn any_core(rng: &mut Rng, isa: Isa) -> &'static Core {
    let cores = pwb_arch_mips::CORES.iter().chain(&pwb_arch_x86::CORES);
    pick(rng, &Vec::from_iter(cores.filter(|core| core.isas.contains(&isa))))
}

fn decoder(core: &Core, isa: Isa) -> Box<dyn Decoder> {
    (core.build)(&(core.settings)(), isa).unwrap().decoder
}

/// `--arch`, and sometimes settings at the ends of their ranges, unless the core refuses them.
fn random_chip(rng: &mut Rng, core: &Core, isa: Isa) -> Vec<String> {
    let (mut settings, mut options) = ((core.settings)(), vec![format!("--arch={}", core.name)]);
    for _ in 0..pick(rng, &[0, 4, 30]) {
        let setting = pick(rng, &Vec::from_iter(settings.iter().cloned()));
        let value = match setting.domain {
            Domain::Choice(words) => pick(rng, words).to_owned(),
            Domain::Size(low, high) | Domain::Number(low, high) => {
                pick(rng, &[low, low + 1, high.min(1 << 20)]).to_string()
            }
        };
        let mut changed = settings.clone();
        if changed.set(setting.key, &value).is_ok() && (core.build)(&changed, isa).is_ok() {
            settings = changed;
            options.push(format!("--set={}={value}", setting.key));
        }
    }
    options
}

fn words(isa: Isa, words: impl Iterator<Item = u32>) -> Vec<u8> {
    words.flat_map(if isa.is_big_endian() { u32::to_be_bytes } else { u32::to_le_bytes }).collect()
}

/// Fields are often zero, as those must be that an instruction has no use for. Branches are short.
fn mips_word(rng: &mut Rng) -> u32 {
    let word =
        [6, 11, 16, 21].iter().fold(rng.u32(..), |word, at| if one_in(rng, 4) { word & !(31 << at) } else { word });
    let word = if rng.bool() { word & 0x03ff_ffff | pick(rng, &[0, 0, 1, 17, 17, 19, 28, 31]) << 26 } else { word };
    let is_branch = matches!(word >> 26, 1 | 4..=7 | 20..=23) || word >> 21 == 17 << 5 | 8;
    if is_branch { word & 0xffff_001f } else { word }
}

/// With few of the instructions that would end the run.
fn x86_code(rng: &mut Rng, decoder: &dyn Decoder) -> Vec<u8> {
    let likely = [0x0f, 0x0f, 0x0f, 0x66, 0xf2, 0xf3, 0x48, 0x38, 0x3a, 0xd9, 0xdb, 0xdd, 0x00, 0x03, 0xc1];
    let mut code = vec![0x90; CODE_SIZE + 32];
    for at in (0..CODE_SIZE).rev() {
        loop {
            code[at] = if one_in(rng, 3) { pick(rng, &likely) } else { rng.u8(..) };
            // After popf, the trap flag might be set.
            if !decoder.decode(&code[at..], false).traps && code[at] != 0x9d || one_in(rng, 100) {
                break;
            }
        }
    }
    code
}

/// Runs twice with the trace cut up differently, which must change no count.
fn run_twice(bench: &Bench, rng: &mut Rng, options: &[&str], command: &[&str]) {
    let chunk = format!("--trace-chunk={}", rng.u32(64..300));
    let [first, second] = ["--model-thread=true", &chunk].map(|way| {
        let run = survive(bench, &[&["run", way], options, command].concat());
        (run.status, run.totals())
    });
    assert_eq!(first, second, "{options:?} {chunk} {command:?}");
    survive(bench, &["annotate", "--all", "--asm"]);
}

#[test]
fn random_bytes_as_code() {
    let guest = Guest::new("fuzz/code.c");
    for_each_seed(4, |bench, rng, seed| {
        let isa = in_turn(seed, &Isa::ALL);
        let core = any_core(rng, isa);
        let code = match isa.is_mips() {
            true => {
                words(isa, (0..CODE_SIZE / 4).map(|at| if at < CODE_SIZE / 8 { mips_word(rng) } else { rng.u32(..) }))
            }
            false => x86_code(rng, &*decoder(core, isa)),
        };
        guest.install(bench, isa);
        bench.write("root/code", code);
        let chip = random_chip(rng, core, isa);
        let extras = [
            "--seed=1",
            "--collect-jumps=yes",
            "--probe=start_again",
            "--toggle-collect=start_again",
            "--pipeline=99999",
        ];
        let extra = pick(rng, &extras[..extras.len() - usize::from(!isa.is_mips())]);
        let options =
            Vec::from_iter(chip.iter().map(String::as_str).chain([CONFINED[0], "--max-instructions=500000", extra]));
        run_twice(bench, rng, &options, &["/guest", &seed.to_string()]);
    });
}

/// An instruction of CP0 or of the MT extension, on a register that the board has.
fn privileged_word(rng: &mut Rng, has_threads: bool) -> u32 {
    let usual = [(4, 2), (7, 0), (9, 0), (11, 0), (12, 0), (12, 1), (14, 0), (15, 1), (25, 0), (25, 1), (25, 3)];
    let threads = [(0, 1), (1, 1), (1, 2), (1, 4), (1, 5), (2, 1), (2, 2), (2, 4), (2, 5), (2, 6)];
    let (register, select) = if has_threads && rng.bool() { pick(rng, &threads) } else { pick(rng, &usual) };
    let [s, t, d] = [(); 3].map(|()| rng.u32(..32));
    let (mfc0, mtc0, mftr, mttr) = (0x4000_0000, 0x4080_0000, 0x4100_0000, 0x4180_0000);
    let (dvpe, dmt, di, on) = (0x4160_0001, 0x4160_0bc1, 0x4160_6000, rng.u32(..4).min(1) << 5);
    let (fork, yield_, wait, eret) = (0x7c00_0008, 0x7c00_0009, 0x4200_0020, 0x4200_0018);
    match rng.u32(..40) {
        0..24 => pick(rng, &[mfc0, mtc0, mtc0, mttr]) | t << 16 | register << 11 | select,
        24..27 => mftr | register << 16 | d << 11 | select,
        27..31 => pick(rng, &[mftr, mttr]) | t << 16 | d << 11 | 0x20,
        31..36 => pick(rng, &[dvpe, dmt, di]) | t << 16 | on,
        36..39 => fork | s << 21 | t << 16 | d << 11,
        _ => pick(rng, &[yield_ | s << 21 | d << 11, wait, eret]),
    }
}

#[test]
fn random_bytes_on_bare_metal() {
    for_each_seed(4, |bench, rng, seed| {
        let (isa, share) = (in_turn(seed, &MIPS), pick(rng, &[3, 10, 100]));
        let core = any_core(rng, isa);
        let has_threads = (core.settings)().number("tcs") > 1;
        let word = |rng: &mut Rng| match mips_word(rng) {
            word if one_in(rng, share) || word >> 26 == 16 && !one_in(rng, 50) => privileged_word(rng, has_threads),
            // Jumps would end among the zeros of the RAM, and run through them.
            word if matches!(word >> 26, 2 | 3 | 29) || word & 0xfc00_003e == 8 => 0,
            word => word,
        };
        bench.write("code", words(isa, (0..CODE_SIZE / 4).map(|_| word(rng))));
        let places = [0, 0, 0x8000_2000, 0x8000_2001, 0x8010_0000, 0xa010_0000, 0xb800_03f8, 0xbe00_0000, 0xbf10_0000];
        let value = |rng: &mut Rng| match rng.u32(..6) {
            0 => rng.u32(..),
            1 => rng.u32(..8),
            2 => 1 << rng.u32(..32),
            _ => pick(rng, &places) + 8 * rng.u32(..256) * u32::from(rng.bool()),
        };
        bench.write("values", words(isa, (0..CODE_SIZE / 4).map(|_| value(rng))));
        let folder = format!("-Wa,-I{}", bench.path("").display());
        let layout = concat!("-T", env!("CARGO_MANIFEST_DIR"), "/workloads/bare-metal/board.ld");
        let program = bench.build(isa, "fuzz/board.S", &[FREESTANDING, &["-g0", &folder, layout]].concat());
        let chip = random_chip(rng, core, isa);
        let options =
            Vec::from_iter(chip.iter().map(String::as_str).chain(["--confine=.", "--max-instructions=50000"]));
        run_twice(bench, rng, &options, &[program.to_str().unwrap()]);
    });
}

#[test]
fn random_system_calls() {
    let guest = Guest::new("fuzz/calls.c");
    for_each_seed(4, |bench, rng, seed| {
        guest.install(bench, in_turn(seed, &Isa::ALL));
        let option = pick(rng, &["--strace", "--tty", "--cpus=1"]);
        let run = survive(
            bench,
            &["run", CONFINED[0], "--max-instructions=30000000", option, "/guest", &(seed + 1).to_string()],
        );
        assert!(
            run.total("instructions") > 0 && run.status != Some(125),
            "{}",
            run.stderr.lines().last().unwrap_or("")
        );
    });
}

#[test]
fn random_bytes_can_be_decoded_and_shown() {
    for_each_seed(4, |_, rng, seed| {
        let isa = in_turn(seed, &Isa::ALL);
        let decoder = decoder(any_core(rng, isa), isa);
        for _ in 0..20_000 {
            let (bytes, compressed) = ([(); 32].map(|()| rng.u8(..)), isa.is_mips() && !one_in(rng, 4));
            let size = decoder.decode(&bytes, compressed).size;
            assert!(size.is_none_or(|size| (1..=bytes.len()).contains(&size)), "{bytes:x?}");
            let address = pick(rng, &[0, 0x40_0000, 0xffff_fffc]);
            assert!(!decoder.disassemble(&bytes, address, compressed).is_empty(), "{bytes:x?}");
        }
    });
}
