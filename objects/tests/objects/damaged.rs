//! Damaged files cause no panic, no hang and no huge allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use elf::ElfBytes;
use elf::endian::AnyEndian;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use pwb_counters::Isa;
use pwb_counters::profile::Instruction;
use pwb_objects::{Catalog, Program};

use crate::lines::own_addresses;
use crate::tools::{Binary, SAMPLE};

/// The other tests share the allocator, and the largest file that they read is below this.
const ALLOCATION_LIMIT: usize = 64 << 20;

static LARGEST_ALLOCATION: AtomicUsize = AtomicUsize::new(0);

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: every request is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.fetch_max(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Uses the whole interface on `bytes`, and checks what it promises for any file.
fn exercise(bytes: Vec<u8>) {
    let size = bytes.len() as u64;
    for segment in Program::parse(&bytes).iter().flat_map(|program| &program.segments) {
        assert!(segment.file_size == 0 || segment.offset + segment.file_size <= size);
        assert!(segment.file_size <= segment.memory_size && segment.address + segment.memory_size <= 1 << 47);
        assert_eq!(segment.offset % 4096, segment.address % 4096);
    }
    let mut catalog = Catalog::new(Vec::new());
    let object = catalog.add_file(Path::new("damaged"), Path::new(""), bytes);
    let mut instructions = Vec::new();
    let mut offset = 0;
    while offset < size {
        let place = catalog.locate(object, offset);
        let step = place.bytes_left.min(64);
        let last = catalog.locate(object, offset + step - 1);
        assert_eq!((last.function, last.role), (place.function, place.role));
        instructions.push(Instruction { function: place.function, address: place.address, ..<_>::default() });
        offset += step;
    }
    assert!(catalog.locate(object, u64::MAX).bytes_left >= 1);
    let code = catalog.describe(instructions);
    for instruction in &code.instructions {
        assert!(instruction.line.is_none_or(|line| line.file.index() < code.files.len() && line.number >= 1));
        assert!(instruction.inline.is_none_or(|inline| inline.index() < code.inlines.len()));
    }
    assert!(LARGEST_ALLOCATION.load(Ordering::Relaxed) < ALLOCATION_LIMIT);
}

/// The offsets and sizes of the headers and of each section, so that small ones are hit as often as large ones.
fn parts(bytes: &[u8]) -> Vec<(usize, usize)> {
    let file = ElfBytes::<AnyEndian>::minimal_parse(bytes).unwrap();
    let header = file.ehdr;
    let mut parts = [
        (0, header.e_ehsize.into()),
        (header.e_phoff, (header.e_phnum * header.e_phentsize).into()),
        (header.e_shoff, (header.e_shnum * header.e_shentsize).into()),
    ]
    .repeat(4);
    parts.extend(file.section_headers().into_iter().flatten().map(|section| (section.sh_offset, section.sh_size)));
    parts.into_iter().filter(|&(_, size)| size != 0).map(|(offset, size)| (offset as usize, size as usize)).collect()
}

#[test]
fn any_damage_is_survived() {
    let mut originals = Vec::new();
    for (isa, sources, compression) in [
        (Isa::Mips, "sample.c other.c -gdwarf-4 -fno-pie -no-pie -mplt", "zlib"),
        (Isa::Mipsel, "shapes.cpp -gdwarf-5", "zstd"),
        (Isa::I386, "shapes.cpp -gdwarf-4", "zstd"),
        (Isa::X86_64, "sample.c other.c -gdwarf-5", "zlib"),
    ] {
        let binary = Binary::build(isa, &format!("{sources} -O2"));
        let compressed = binary.after(&format!("objcopy --compress-debug-sections={compression}"));
        let forms = [&binary, &compressed, &binary.after("strip")].map(|form| (form.bytes(), parts(&form.bytes())));
        originals.push((binary.without_sections().bytes(), forms[0].1.clone()));
        originals.extend(forms);
    }
    let byte = prop_oneof![Just(0u8), Just(0xff), Just(0x7f), Just(0x80), any::<u8>()];
    let edit = (any::<Index>(), any::<Index>(), byte, prop::sample::select(&[1usize, 1, 2, 4, 8][..]));
    let damage = (any::<Index>(), prop::collection::vec(edit, 1..12), prop::option::weighted(0.1, any::<Index>()));
    let config =
        ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default() };
    let result = TestRunner::new(config).run(&damage, |(original, edits, cut)| {
        let (bytes, parts) = original.get(&originals);
        let mut bytes = bytes.clone();
        for (part, place, value, width) in edits {
            let &(offset, size) = part.get(parts);
            bytes
                .iter_mut()
                .skip(offset + place.index(size) / width * width)
                .take(width)
                .for_each(|byte| *byte = value);
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        exercise(bytes);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn damaged_dwarf_loses_only_lines() {
    let binary = Binary::build(Isa::X86_64, &format!("{SAMPLE} -g"));
    let bytes = binary.bytes();
    let file = ElfBytes::<AnyEndian>::minimal_parse(&bytes).unwrap();
    let info = file.section_header_by_name(".debug_info").unwrap().unwrap();
    let damaged = binary.edited(|bytes| bytes[info.sh_offset as usize..][..info.sh_size as usize].fill(0xee));
    let code = damaged.view().describe(&own_addresses(&binary));
    assert!(code.functions.iter().any(|function| function.name == "chooses"));
    assert!(code.instructions.iter().all(|instruction| instruction.line.is_none()));
}

#[test]
fn a_symbol_that_expands_without_bound_stays_mangled() {
    // Each parameter is a pair of the one before it, so the name doubles with each.
    let symbol = |digits: &str| {
        digits.chars().fold("_Z1f1a1PIS_S_E".to_string(), |name, digit| name + &format!("S0_IS{digit}_S{digit}_E"))
    };
    let binary = Binary::build(Isa::X86_64, SAMPLE);
    let name = |symbol: &str| {
        binary.after(&format!("objcopy --redefine-sym chooses={symbol}")).view().name_at(binary.address_of("chooses"))
    };
    assert_eq!(name(&symbol("1")), "f(a, P<a, a>, P<P<a, a>, P<a, a> >)");
    let huge = symbol("123456789ABCDEFGHIJKLMNOPQRSTUVWX");
    assert_eq!(name(&huge), huge);
}
