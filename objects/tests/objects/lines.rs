//! Lines and inlined calls, compared with `addr2line`.

use std::fs;
use std::process::Command;

use pwb_counters::Isa;
use pwb_counters::profile::Code;

use crate::tools::{Binary, FIXTURES, MIPS, SAMPLE, run, show};

/// For each instruction: its line, then the name and the call site of each inlined function from the inside out.
pub fn frames(code: &Code) -> Vec<Vec<String>> {
    let frames = code.instructions.iter().map(|instruction| {
        let mut frames = vec![show(code, instruction.line)];
        let mut next = instruction.inline;
        while let Some(id) = next {
            let inline = &code.inlines[id.index()];
            assert!(inline.parent < Some(id));
            frames.extend([inline.name.clone(), show(code, inline.call)]);
            next = inline.parent;
        }
        frames
    });
    frames.collect()
}

/// The addresses within the functions whose names pass, in no sorted order.
pub fn addresses(binary: &Binary, wanted: impl Fn(&str) -> bool) -> Vec<u64> {
    let symbols = binary.symbols("").into_iter().filter(|symbol| wanted(&symbol.name));
    symbols.flat_map(|s| (s.address..s.address + s.size).step_by(if binary.isa.is_mips() { 4 } else { 1 })).collect()
}

pub fn own_addresses(binary: &Binary) -> Vec<u64> {
    addresses(binary, |name| name.starts_with("_Z") || !name.starts_with(['_', '.']))
}

fn addr2line(binary: &Binary, addresses: &[u64]) -> Vec<Vec<String>> {
    let mut command = Command::new(format!("{}-addr2line", binary.isa.triplet()));
    command.arg("-aifC").arg("-e").arg(&binary.path).args(addresses.iter().map(|address| format!("{address:x}")));
    let place = |line: &str| match line.split(" (discriminator").next().unwrap() {
        unknown if unknown.ends_with(":?") || unknown.ends_with(":0") => "?".into(),
        known => known.to_string(),
    };
    let output = format!("\n{}", run(&mut command));
    let answers = output.split("\n0x").skip(1).map(|answer| {
        let lines: Vec<_> = answer.lines().skip(1).collect();
        let mut frames: Vec<_> = lines.chunks(2).flat_map(|frame| [place(frame[1]), frame[0].into()]).collect();
        // The last name is that of the function itself.
        frames.pop();
        frames
    });
    answers.collect()
}

/// Compares `binary` with what `addr2line` says of `reference`, which has the same code.
pub fn check(binary: &Binary, reference: &Binary) {
    let addresses = own_addresses(reference);
    let expected = addr2line(reference, &addresses);
    assert!(expected.iter().any(|frames| frames.len() > 1));
    let found = frames(&binary.view().describe(&addresses));
    assert_eq!(found.len(), expected.len());
    for ((found, expected), address) in found.iter().zip(&expected).zip(addresses) {
        assert_eq!(found, expected, "{} {address:#x}", binary.isa);
    }
}

#[test]
fn c_and_cpp_agree_with_addr2line() {
    for isa in Isa::ALL {
        for sources in [SAMPLE, "shapes.cpp -O2"] {
            // The code is the same for both versions, and binutils 2.40 take some files of DWARF 5 for others.
            let version_4 = Binary::build(isa, &format!("{sources} -gdwarf-4"));
            check(&version_4, &version_4);
            check(&Binary::build(isa, &format!("{sources} -gdwarf-5")), &version_4);
        }
    }
}

#[test]
fn compressed_sections_and_a_missing_index_change_nothing() {
    for isa in [Isa::Mips, Isa::X86_64] {
        let binary = Binary::build(isa, &format!("{SAMPLE} -gdwarf-4"));
        for method in ["zlib", "zlib-gnu", "zstd"] {
            let compressed = binary.after(&format!("objcopy --compress-debug-sections={method}"));
            assert!(compressed.bytes().len() < binary.bytes().len());
            check(&compressed, &binary);
        }
        check(&binary.after("objcopy --remove-section=.debug_aranges"), &binary);
    }
}

#[test]
fn names_are_found_across_units_after_link_time_optimisation() {
    let binary = Binary::build(Isa::X86_64, &format!("{SAMPLE} -gdwarf-4 -flto"));
    check(&binary, &binary);
}

#[test]
fn code_that_the_linker_dropped_lends_no_lines() {
    for isa in [Isa::Mipsel, Isa::X86_64] {
        let binary = Binary::build(isa, "other.c sample.c -O2 -g -ffunction-sections -Wl,--gc-sections");
        let code = binary.view().describe(&addresses(&binary, |name| name == "chooses" || name == "_start"));
        assert_eq!((&code.files[..], &code.inlines[..]), (&[format!("{FIXTURES}/sample.c")][..], &[][..]));
    }
}

/// `FILE:LINE` of the first line of a fixture that holds `text`.
fn line_of(fixture: &str, text: &str) -> String {
    let path = format!("{FIXTURES}/{fixture}");
    let index = fs::read_to_string(&path).unwrap().lines().position(|line| line.contains(text)).unwrap();
    format!("{path}:{}", index + 1)
}

#[test]
fn a_function_has_the_line_of_its_definition() {
    let cases = [
        ("sample.c other.c -O2 -g", "sample.c", "inlines", "int inlines("),
        ("sample.c other.c -O2 -g", "sample.c", "scaled.constprop.0", "int scaled("),
        ("shapes.cpp -O2 -g", "shapes.cpp", "_ZN6shapes5GuardclEPKcz", "Guard::operator()"),
    ];
    for (isa, (arguments, fixture, symbol, text)) in Isa::ALL.into_iter().flat_map(|isa| cases.map(|case| (isa, case)))
    {
        let binary = Binary::build(isa, arguments);
        let address = binary.address_of(symbol);
        let code = binary.view().describe(&[address + 4]);
        assert_eq!((code.functions[0].address, show(&code, code.functions[0].line)), (address, line_of(fixture, text)));
    }
}

#[test]
fn assembly_has_lines() {
    let binary = Binary::build(Isa::Mips, "branches.S -g -nostdlib -static -e _start");
    let code = binary.view().describe(&[binary.address_of("called") + 8]);
    assert_eq!(show(&code, code.instructions[0].line), line_of("branches.S", "lui $gp"));
    assert_eq!(show(&code, code.functions[0].line), line_of("branches.S", "move $t0"));
}

#[test]
fn mips16_lines_start_at_even_addresses() {
    for isa in MIPS {
        let binary = Binary::build(isa, &format!("{SAMPLE} -g -mips16"));
        let code = binary.view().describe(&[binary.address_of("chooses")]);
        assert_eq!(show(&code, code.functions[0].line), line_of("sample.c", "int chooses("));
        assert_eq!(show(&code, code.instructions[0].line), line_of("sample.c", "int chooses("));
    }
}

#[test]
fn rust_has_lines_and_demangled_inlined_names() {
    let binary = Binary::rust("-O -g -Csymbol-mangling-version=v0");
    let code = binary.view().describe(&addresses(&binary, |name| name.contains("6Square4area")));
    assert_eq!(show(&code, code.functions[0].line), line_of("names.rs", "fn area"));
    let expected =
        [line_of("names.rs", "+ 1"), "<names::shapes::Square>::side".into(), line_of("names.rs", "self.side()")];
    assert!(frames(&code).iter().any(|frames| *frames == expected), "{:?}", frames(&code));
}
