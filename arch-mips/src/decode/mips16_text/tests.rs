//! The disassembler and the pipelines' decoder against objdump.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use pwb_counters::trace::Transfer;
use pwb_emu::arch::Condition;

use super::*;
use crate::decode::{Class, Reg, mips16};

const NOP: u16 = 0x6500;
/// Far enough from 0 that no branch wraps.
const BASE: u32 = 0x40_0000;

struct Sample {
    first: u16,
    second: u16,
    address: u32,
    /// objdump's mnemonic and operands, unless it finds no instruction.
    words: Option<Vec<String>>,
}

/// Every halfword alone and behind a prefix, and every prefix before each kind of field.
fn encodings() -> impl Iterator<Item = (u16, u16)> {
    let scatter = |half: u16| half.wrapping_mul(40503) >> 5;
    let alone = (0..=u16::MAX).map(move |half| (half, if half >> 11 == JAL { scatter(half) * 31 } else { NOP }));
    // The bits that an extended instruction must leave zero.
    let unused = |half: u16| match half >> 11 {
        2 => 0x7e0,
        6 => 0x1c,
        12 if half >> 8 == 0x64 => 0,
        0 | 1 | 4 | 5 | 9..=14 | 18 | 22 | 26 => 0xe0,
        _ => 0,
    };
    let extendable = (0..=u16::MAX).filter(move |&half| mips16::size(half) == 2 && half & unused(half) == 0);
    let extended = extendable.map(move |half| (scatter(half), half));
    let kinds = [0x1003, 0x3220, 0x4369, 0x4c11, 0x64f5, 0x6400, 0x6a1f, 0x9a7e];
    let prefixed = (0..0x800).flat_map(move |bits| kinds.map(|half| (bits, half)));
    let prefix = |(bits, half): (u16, u16)| (EXTEND << 11 | if half >> 11 == 6 { bits & 0x7c0 } else { bits }, half);
    alone.chain(extended.chain(prefixed).map(prefix))
}

fn words(text: &str) -> Vec<String> {
    text.replace('$', "").split([' ', '\t', ',', '(', ')']).filter(|word| !word.is_empty()).map(String::from).collect()
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let mut source = String::from(".set mips16\ncode: .insn\n");
    encodings().for_each(|(first, second)| writeln!(source, ".half {first}, {second}").unwrap());
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("all.s"), source).unwrap();
    let run = |tool: &str, arguments: &str| {
        let mut command = Command::new(format!("mips-linux-gnu-{tool}"));
        let output = command.current_dir(&folder).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    run("as", "-mips32r2 all.s -o all.o");
    let listing = run("objdump", &format!("-dz -Mno-aliases --no-show-raw-insn --adjust-vma={BASE} all.o"));
    let lines = listing.lines().filter_map(|line| line.trim().split_once(":\t"));
    let texts: HashMap<_, _> = lines.map(|(address, text)| (u32::from_str_radix(address, 16).unwrap(), text)).collect();
    let sample = |((first, second), address)| {
        let words = Some(normalise(texts[&address])).filter(|words| !RESERVED.contains(&words[0].as_str()));
        Sample { first, second, address, words }
    };
    encodings().zip((BASE..).step_by(4)).map(sample).collect()
});

/// What objdump prints for no instruction, a chip designer's own macros, and two that only GNU's tools ever knew.
const RESERVED: [&str; 5] = [".short", "extend", "asmacro", "entry", "exit"];

/// Undoes objdump's shorthands and its ways with numbers.
fn normalise(text: &str) -> Vec<String> {
    let (text, symbol) = text.split_once(" <").map_or((text, false), |(text, _)| (text, true));
    let mut words = words(text);
    if symbol {
        words.last_mut().unwrap().insert_str(0, "0x");
    }
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["move", "zero", "s0"] => words = vec!["nop".into()],
        ["neg" | "not", same] => words.push(same.into()),
        ["sll" | "srl" | "sra" | "addu" | "subu", same, _] => words.insert(1, same.into()),
        ["div" | "divu", "zero", _, _] => drop(words.remove(1)),
        ["break" | "sdbbp"] => words.push("0".into()),
        ["break" | "sdbbp", code] => words[1] = u8::from_str_radix(&code[2..], 16).unwrap().to_string(),
        _ => {}
    }
    words
}

#[test]
fn every_encoding_reads_as_in_objdump() {
    let wrong = SAMPLES.iter().filter_map(|&Sample { first, second, address, words: ref expected }| {
        let ours = disassemble(first, second, address).map(|text| words(&text));
        // objdump shows the reserved list of argument registers as if it were a valid one.
        let is_reserved_list = first & 0xf80f == 0xf00f && second >> 8 == 0x64;
        (ours != *expected && !is_reserved_list)
            .then(|| format!("{first:04x} {second:04x}: {ours:?}, not {expected:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(
        wrong.is_empty(),
        "{} differ: {:#?}",
        wrong.len(),
        wrong.iter().step_by(wrong.len() / 20 + 1).collect::<Vec<_>>()
    );
    assert!(SAMPLES.iter().filter(|sample| sample.words.is_some()).count() > 80_000);
}

/// The register that an instruction writes and those that it reads, from its text and the architecture's manual.
fn dataflow(mnemonic: &str, named: &[Reg], operands: usize) -> (Reg, Vec<Reg>) {
    let accumulator = Reg::accumulator(0);
    match mnemonic {
        "nop" => (Reg::NONE, vec![Reg::general(16)]),
        "sb" | "sh" | "sw" | "b" | "beqz" | "bnez" | "jr" | "jrc" | "break" | "sdbbp" => (Reg::NONE, named.into()),
        "bteqz" | "btnez" => (Reg::NONE, vec![Reg::T8]),
        "jal" | "jalx" | "jalr" | "jalrc" => (Reg::RA, named.into()),
        "slt" | "sltu" | "slti" | "sltiu" | "cmp" | "cmpi" => (Reg::T8, named.into()),
        "mult" | "multu" | "div" | "divu" => (accumulator, named.into()),
        "mfhi" | "mflo" => (named[0], vec![accumulator]),
        "and" | "or" | "xor" | "sllv" | "srlv" | "srav" | "zeb" | "zeh" | "seb" | "seh" => (named[0], named.into()),
        "addiu" if operands == 2 => (named[0], named.into()),
        _ => (named[0], named[1..].into()),
    }
}

fn transfer(mnemonic: &str, named: &[Reg]) -> Option<(Transfer, Condition, bool)> {
    Some(match mnemonic {
        "b" => (Transfer::Jump, Condition::Always, false),
        "beqz" | "bnez" | "bteqz" | "btnez" => (Transfer::Jump, Condition::Tested, false),
        "jal" | "jalx" => (Transfer::Call, Condition::Always, true),
        "jalr" | "jalrc" => (Transfer::IndirectCall, Condition::Always, mnemonic == "jalr"),
        "jr" | "jrc" if named == [Reg::RA] => (Transfer::Return, Condition::Always, mnemonic == "jr"),
        "jr" | "jrc" => (Transfer::IndirectJump, Condition::Always, mnemonic == "jr"),
        _ => return None,
    })
}

#[test]
fn the_pipelines_see_the_registers_and_branches_that_objdump_shows() {
    let set = |registers: Vec<Reg>| registers.into_iter().filter(|&it| it != Reg::NONE).collect::<BTreeSet<_>>();
    for &Sample { first, second, ref words, .. } in SAMPLES.iter() {
        let Some((mnemonic, operands)) = words.as_ref().and_then(|words| words.split_first()) else { continue };
        let (op, mnemonic) = (mips16::decode(first, second), mnemonic.as_str());
        let number =
            |word: &String| NAMES.iter().position(|name| name == word).map(|number| Reg::general(number as u32));
        let named: Vec<_> = operands.iter().filter_map(number).collect();

        let branch = op.branch.map(|branch| (branch.transfer, branch.condition, branch.has_delay_slot));
        assert_eq!(branch, transfer(mnemonic, &named), "{words:?}");
        let access = match mnemonic {
            "lb" | "lbu" | "lh" | "lhu" | "lw" | "restore" => Some(Class::Load),
            "sb" | "sh" | "sw" | "save" => Some(Class::Store),
            _ => None,
        };
        assert_eq!(Some(op.class).filter(|class| class.accesses_memory()), access, "{words:?}");
        let fixable =
            [("lh", (2, true)), ("lhu", (2, false)), ("sh", (2, false)), ("lw", (4, false)), ("sw", (4, false))];
        let fixable = fixable.into_iter().find(|row| row.0 == mnemonic).map(|row| row.1);
        assert_eq!(mips16::fixable_access(first, second), fixable, "{words:?}");

        // An `Op` has no room for their lists.
        if matches!(mnemonic, "save" | "restore") {
            assert_eq!((op.result, op.address[0]), (Reg::SP, Reg::SP));
            continue;
        }
        let (result, inputs) = dataflow(mnemonic, &named, operands.len());
        assert_eq!((op.result, set([&op.inputs[..], &op.address].concat())), (result, set(inputs)), "{words:?}");
    }
}
