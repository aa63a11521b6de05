//! What to load, and the refusals.

use std::path::Path;

use elf::abi;
use pwb_counters::Isa;
use pwb_objects::{Program, ProgramError, Segment};

use crate::tools::{Binary, LABELS, MIPS, SAMPLE, hex};

fn parse(binary: &Binary) -> Program {
    Program::parse(&binary.bytes()).unwrap()
}

fn refusal(binary: &Binary) -> String {
    Program::parse(&binary.bytes()).unwrap_err().to_string()
}

/// The rows of `readelf -l` for one type of segment, without the type.
fn rows<'a>(listing: &'a str, kind: &str) -> Vec<Vec<&'a str>> {
    let rows = listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row.first() == Some(&kind)).map(|row| row[1..].to_vec()).collect()
}

#[test]
fn headers_agree_with_readelf() {
    for (isa, flags) in
        Isa::ALL.into_iter().flat_map(|isa| [(isa, "-pie"), (isa, "-no-pie -lm -Wl,--no-as-needed -lm")])
    {
        let binary = Binary::build(isa, &format!("{SAMPLE} {flags}"));
        let (program, listing) = (parse(&binary), binary.tool("readelf -hldW"));
        let after = |label| {
            listing.lines().filter_map(move |line| Some(line.split_once(label)?.1.trim().trim_end_matches(']')))
        };

        assert_eq!((program.isa, program.position_independent), (isa, flags == "-pie"));
        assert_eq!(Some(program.entry), after("Entry point address:").map(hex).next());
        assert_eq!(program.interpreter.as_deref(), after("program interpreter:").map(Path::new).next());
        assert_eq!(program.needed, after("Shared library: [").collect::<Vec<_>>());
        let segment = |row: &Vec<&str>| {
            let flags = row[5..row.len() - 1].concat();
            Segment {
                offset: hex(row[0]),
                address: hex(row[1]),
                load_address: hex(row[2]),
                file_size: hex(row[3]),
                memory_size: hex(row[4]),
                align: hex(row[row.len() - 1]),
                readable: flags.contains('R'),
                writable: flags.contains('W'),
                executable: flags.contains('E'),
            }
        };
        assert_eq!(program.segments, rows(&listing, "LOAD").iter().map(segment).collect::<Vec<_>>());
        let (table, expected) = (program.header_table, segment(&rows(&listing, "PHDR")[0]));
        assert_eq!((table.address, table.count * table.entry_size), (expected.address, expected.file_size));

        assert_eq!(parse(&binary.without_sections()), program);
        let last = program.segments.last().unwrap();
        assert_eq!(parse(&binary.edited(|bytes| bytes.truncate((last.offset + last.file_size) as usize))), program);
    }
}

#[test]
fn the_stack_is_executable_when_linux_makes_it_so() {
    for isa in Isa::ALL {
        let stack = |flags| parse(&Binary::build(isa, &format!("{LABELS}{flags}"))).executable_stack;
        assert!(stack(" -z execstack"));
        assert!(!stack(" -z noexecstack"));
        assert_eq!(stack(""), isa != Isa::X86_64);
    }
}

#[test]
fn reads_the_mips_floating_point_abi() {
    let cases = [
        ("-mfp32", false, false),
        ("-mfpxx", false, false),
        ("-msoft-float", false, false),
        ("-mfp64 -modd-spreg", true, false),
        ("-mfp64 -mno-odd-spreg", true, false),
        ("-mfp32 -mnan=2008", false, true),
    ];
    for isa in MIPS {
        for (flags, fp64, nan2008) in cases {
            let program = parse(&Binary::build(isa, &format!("{LABELS} {flags}")).without_sections());
            assert_eq!((program.mips_fp64, program.mips_nan2008), (fp64, nan2008), "{flags}");
        }
    }
}

#[test]
fn says_what_a_file_is_if_not_elf() {
    assert_eq!(Program::parse(b""), Err(ProgramError::Empty));
    assert_eq!(Program::parse(b"#!/bin/sh\n"), Err(ProgramError::Script));
    assert_eq!(Program::parse("int main() {} /* é */\n".as_bytes()), Err(ProgramError::Text));
    assert_eq!(Program::parse(b"MZ\x90\0"), Err(ProgramError::NotElf));
}

#[test]
fn names_other_architectures() {
    let built = [
        (Isa::X86_64, "-mx32", "x32"),
        (Isa::Mips, "-mabi=64 -march=mips64r2", "64-bit MIPS"),
        (Isa::Mipsel, "-mabi=n32 -march=mips64r2", "MIPS n32"),
        (Isa::Mips, "-march=mips32r6", "MIPS R6"),
        (Isa::Mipsel, "-mmicromips", "microMIPS"),
    ];
    for (isa, flags, name) in built {
        let binary = Binary::build(isa, &format!("other.c -c {flags}"));
        assert_eq!(Program::parse(&binary.bytes()), Err(ProgramError::Architecture(name.into())));
    }
    let binary = Binary::build(Isa::X86_64, LABELS);
    for (machine, name) in
        [(183u16, "AArch64"), (40, "ARM"), (243, "RISC-V"), (20, "PowerPC"), (9999, "the unknown machine 9999")]
    {
        let message = refusal(&binary.edited(|bytes| bytes[18..20].copy_from_slice(&machine.to_le_bytes())));
        assert!(message.starts_with(&format!("built for {name}; ")), "{message}");
    }
}

#[test]
fn refuses_elf_files_that_are_not_programs() {
    let parse = |binary: Binary| Program::parse(&binary.bytes());
    assert_eq!(parse(Binary::build(Isa::Mips, "other.c -c")), Err(ProgramError::Relocatable));
    let program = Binary::build(Isa::X86_64, SAMPLE);
    assert_eq!(parse(program.edited(|bytes| bytes[16] = abi::ET_CORE as u8)), Err(ProgramError::CoreDump));
    assert_eq!(parse(Binary::build(Isa::I386, "other.c -shared -fPIC -Wl,-e,0")), Err(ProgramError::NoEntry(0)));
    let entry = program.address_of("_start");
    assert_eq!(parse(program.after("objcopy --only-keep-debug")), Err(ProgramError::NoEntry(entry)));
}

#[test]
fn every_cut_through_what_is_loaded_is_truncation() {
    let binary = Binary::build(Isa::Mips, LABELS);
    let (bytes, listing) = (binary.bytes(), binary.tool("readelf -lW"));
    let end = rows(&listing, "LOAD").iter().map(|row| hex(row[0]) + hex(row[3])).max().unwrap();
    for length in 4..end as usize {
        assert!(matches!(Program::parse(&bytes[..length]), Err(ProgramError::Truncated { .. })), "{length}");
    }
}

#[test]
fn refuses_segments_that_cannot_be_mapped() {
    // The first program header, which is a `PT_LOAD`, follows the 52 bytes of the ELF header.
    const VADDR: usize = 52 + 8;
    const MEMSZ: usize = 52 + 20;
    let binary = Binary::build(Isa::I386, LABELS);
    let cases = [
        (MEMSZ, u32::MAX, "ends beyond the address space"),
        (MEMSZ, 1, "is larger in the file than in memory"),
        (VADDR, 0x1001, "is not at the same place in a page as in the file, as when it is linked with -N or -n"),
    ];
    for (field, value, fault) in cases {
        let message = refusal(&binary.edited(|bytes| bytes[field..field + 4].copy_from_slice(&value.to_le_bytes())));
        assert!(message.ends_with(fault), "{message}");
    }
}
