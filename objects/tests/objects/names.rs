//! Functions from symbol tables.

use std::fs;
use std::path::Path;
use std::process::Command;

use pwb_counters::{FunctionId, Isa, Role};
use pwb_objects::Catalog;

use crate::tools::{Binary, LABELS, MIPS, SAMPLE, Symbol, X86, run};

/// Each sized symbol that `nm` lists is one function, under one of the names at its address.
fn check_against_nm(binary: &Binary, symbols: &[Symbol]) {
    let mut view = binary.view();
    let functions: Vec<_> = symbols.iter().filter(|s| s.size != 0 && !s.name.contains(".cold")).collect();
    assert!(functions.len() >= 4);
    for symbol in functions {
        let (place, name) = (view.at(symbol.address), view.name_at(symbol.address));
        assert!(place.is_entry && place.role == Role::Body, "{name}");
        assert!(place.bytes_left >= symbol.size, "{name}");
        let is_alias = |alias: &Symbol| alias.address == symbol.address && alias.name == name;
        assert!(symbols.iter().any(is_alias), "{}: {name} for {}", binary.isa, symbol.name);
        let last = view.at(symbol.address + symbol.size - 1);
        assert_eq!((last.function, last.is_entry), (place.function, symbol.size == 1), "{name}");
    }
}

#[test]
fn c_and_cpp_functions_agree_with_nm() {
    for isa in Isa::ALL {
        for sources in [SAMPLE, "shapes.cpp -O2"] {
            let binary = Binary::build(isa, sources);
            check_against_nm(&binary, &binary.symbols("--demangle"));
        }
    }
}

#[test]
fn mips16_functions_start_at_even_addresses() {
    for isa in MIPS {
        let binary = Binary::build(isa, &format!("{SAMPLE} -mips16 -rdynamic"));
        check_against_nm(&binary, &binary.symbols(""));
        check_against_nm(&binary.after("strip"), &binary.symbols("--dynamic"));
    }
}

#[test]
fn dynamic_symbols_need_no_sections() {
    let styles =
        [(Isa::Mips, "sysv"), (Isa::Mipsel, "sysv"), (Isa::I386, "gnu"), (Isa::X86_64, "gnu"), (Isa::X86_64, "sysv")];
    for (isa, style) in styles {
        let binary = Binary::build(isa, &format!("{SAMPLE} -rdynamic -Wl,--hash-style={style}"));
        check_against_nm(&binary.without_sections(), &binary.symbols("--dynamic"));
    }
}

#[test]
fn rust_names_have_no_hashes() {
    for flags in ["-O", "-O -Csymbol-mangling-version=v0"] {
        let binary = Binary::rust(flags);
        let symbol = binary.symbols("").into_iter().find(|symbol| symbol.name.contains("6Square4area")).unwrap();
        // Which scheme is the default depends on the compiler's version.
        let expected = if symbol.name.starts_with("_ZN") {
            "names::shapes::Square::area"
        } else {
            "<names::shapes::Square>::area"
        };
        assert_eq!(binary.view().name_at(symbol.address), expected);
    }
}

#[test]
fn labels_aliases_and_overlaps() {
    for isa in Isa::ALL {
        let binary = Binary::build(isa, LABELS);
        let (start, mut view) = (binary.address_of("_start"), binary.view());
        let unnamed = format!("program+{:#x}", start + 96);
        let expected = [
            (0, "_start", true, 16),
            (16, "helper", true, 16),
            (32, "outer", true, 32),
            (48, "outer", false, 16),
            (64, "inner", true, 16),
            (80, "outer", false, 16),
            (96, &unnamed, true, 16),
            (112, "left", true, 16),
            (128, "right", true, 32),
            (160, "take", true, 16),
            (176, "outer", false, 16),
            (192, "outer.part.0", true, 32),
            (208, "outer.part.0", false, 16),
            (224, "orphan.cold", true, 16),
            (240, "unsized", true, 16),
        ];
        for (offset, name, is_entry, bytes_left) in expected {
            let (place, found) = (view.at(start + offset), view.name_at(start + offset));
            assert_eq!((&*found, place.is_entry, place.bytes_left), (name, is_entry, bytes_left), "{isa} +{offset}");
        }
    }
}

#[test]
fn a_cold_part_belongs_to_the_function_of_its_own_file() {
    for isa in X86 {
        let binary = Binary::build(isa, SAMPLE);
        let (symbols, mut view) = (binary.symbols("--no-sort"), binary.view());
        let mut functions = |name: &str| -> Vec<_> {
            let places = symbols.iter().filter(|symbol| symbol.name == name).map(|symbol| view.at(symbol.address));
            places.inspect(|place| assert_eq!(place.is_entry, !name.ends_with(".cold"))).map(|p| p.function).collect()
        };
        let twins = functions("twin");
        assert!(twins.len() == 2 && twins[0] != twins[1]);
        assert_eq!(functions("twin.cold"), twins);
        assert_eq!(functions("other.cold"), functions("other"));
    }
}

#[test]
fn glibc_functions_have_their_everyday_names() {
    let names = ["malloc", "free", "puts", "printf", "fopen", "raise", "qsort", "write", "pthread_create"];
    for isa in Isa::ALL {
        let libc = run(Command::new(format!("{}-gcc", isa.triplet())).arg("-print-file-name=libc.so.6"));
        let binary = Binary::make(isa, |path| fs::write(path, fs::read(libc.trim()).unwrap()).unwrap());
        let symbols = binary.symbols("--dynamic");
        // The host may have glibc's debug file, which adds the internal aliases.
        for mut view in [binary.view(), binary.view_with_roots(vec!["/".into()])] {
            for name in names {
                let symbol = symbols.iter().find(|symbol| symbol.name.starts_with(&format!("{name}@@"))).unwrap();
                assert_eq!(view.name_at(symbol.address), name, "{isa}");
            }
        }
    }
}

#[test]
fn a_resolver_does_not_pass_for_its_ifunc() {
    for isa in X86 {
        let binary = Binary::build(isa, "ifunc.c -rdynamic");
        let resolver = binary.address_of("pick");
        assert_eq!(binary.view().name_at(resolver), "pick");
        assert_eq!(binary.after("strip").view().name_at(resolver), "picked@ifunc");
    }
}

#[test]
fn code_from_other_files_and_from_none() {
    let mut catalog = Catalog::new(Vec::new());
    let mut add = |path: &str, bytes: &[u8]| catalog.add_file(Path::new(path), Path::new(path), bytes.to_vec());
    let (empty, file) = (add("/tmp/code", b""), add("/tmp/code", b"\x7fELF"));
    assert!(empty != file && add("/tmp/code", b"") == empty && add("/tmp/copy", b"") != empty);
    let anonymous = catalog.add_anonymous("[anonymous]");
    assert_eq!(catalog.add_anonymous("[anonymous]"), anonymous);

    for (object, offset, function, name, path) in [
        (anonymous, 0x7000_0000, 0, "[anonymous]", "[anonymous]"),
        (file, 2, 1, "code", "/tmp/code"),
        (anonymous, u64::MAX, 0, "[anonymous]", "[anonymous]"),
    ] {
        let place = catalog.locate(object, offset);
        assert_eq!((place.function, place.address, place.is_entry), (FunctionId(function), offset, false));
        assert!(place.bytes_left >= 1);
        assert_eq!(
            (&*catalog.function_name(place.function), catalog.object_path(catalog.object_of(place.function))),
            (name, path)
        );
    }
    let code = catalog.describe(Vec::new());
    assert_eq!(code.functions.iter().map(|function| function.object).collect::<Vec<_>>(), [anonymous, file]);
    // BLAKE3's published hash of no bytes.
    let hash = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262";
    assert_eq!(code.objects[empty.index()].hash.as_deref(), Some(hash));
    assert_eq!(code.objects[anonymous.index()].hash, None);
}
