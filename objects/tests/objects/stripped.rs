//! Functions in stripped files, compared with the symbols that were stripped.

use pwb_counters::Isa;

use crate::tools::{Binary, MIPS, SAMPLE, Symbol, X86};

/// The sized functions that do not come out with their own start and extent.
fn mistakes(symbols: &[Symbol], stripped: &Binary) -> Vec<String> {
    let mut view = stripped.view();
    let functions = symbols.iter().filter(|symbol| symbol.size != 0 && !symbol.name.ends_with(".cold"));
    let mut wrong: Vec<_> = functions
        .filter(|symbol| {
            let place = view.at(symbol.address);
            !place.is_entry || place.bytes_left < symbol.size
        })
        .collect();
    wrong.sort_by_key(|symbol| symbol.address);
    wrong.dedup_by_key(|symbol| symbol.address);
    wrong.into_iter().map(|symbol| symbol.name.clone()).collect()
}

fn stripped_forms(binary: &Binary) -> [Binary; 2] {
    [binary.after("strip"), binary.without_sections()]
}

#[test]
fn every_compiled_function_is_found() {
    for isa in Isa::ALL {
        for arguments in [SAMPLE, "sample.c other.c -O0", "sample.c other.c -Os -fno-pie -no-pie", "shapes.cpp -O2"] {
            let binary = Binary::build(isa, arguments);
            let mut symbols = binary.symbols("");
            // On i386, `_start` calls a routine within itself.
            symbols.retain(|symbol| symbol.name != "_start");
            for stripped in stripped_forms(&binary) {
                assert_eq!(mistakes(&symbols, &stripped), [""; 0], "{isa} {arguments}");
            }
        }
    }
}

#[test]
fn functions_are_named_by_object_and_address() {
    let binary = Binary::build(Isa::Mipsel, SAMPLE);
    let address = binary.address_of("chooses");
    assert_eq!(binary.after("strip").view().name_at(address + 8), format!("program+{address:#x}"));
}

#[test]
fn constructors_are_found_without_unwind_tables() {
    for isa in Isa::ALL {
        let binary = Binary::build(isa, SAMPLE);
        for stripped in stripped_forms(&binary) {
            for name in ["frame_dummy", "__do_global_dtors_aux", "_init", "_fini"] {
                assert!(stripped.view().at(binary.address_of(name)).is_entry, "{isa} {name}");
            }
        }
    }
}

#[test]
fn called_x86_functions_are_found_without_unwind_tables() {
    for isa in X86 {
        let binary = Binary::build(isa, &format!("{SAMPLE} -fno-asynchronous-unwind-tables"));
        let called = ["twin", "scaled.constprop.0", "inlines", "chooses", "fails", "tail_calls", "third", "other"];
        let mut symbols = binary.symbols("");
        symbols.retain(|symbol| called.contains(&&*symbol.name));
        assert_eq!(symbols.len(), called.len() + 1);
        for stripped in stripped_forms(&binary) {
            assert_eq!(mistakes(&symbols, &stripped), [""; 0], "{isa}");
        }
    }
}

#[test]
fn a_cold_part_joins_the_function_that_jumps_to_it() {
    for isa in X86 {
        let binary = Binary::build(isa, SAMPLE);
        for stripped in stripped_forms(&binary) {
            let mut view = stripped.view();
            let cold = view.at(binary.address_of("other.cold"));
            assert_eq!((cold.function, cold.is_entry), (view.at(binary.address_of("other")).function, false));
        }
    }
}

#[test]
fn a_bal_that_reads_the_pc_starts_no_function() {
    for isa in MIPS {
        let binary = Binary::build(isa, "branches.S -nostdlib -static -e _start");
        let (start, called) = (binary.address_of("_start"), binary.address_of("called"));
        let mut view = binary.after("strip").view();
        assert_eq!(view.at(start).bytes_left, called - start);
        assert!(view.at(called).is_entry && view.at(called).bytes_left >= 7 * 4);
    }
}

#[test]
fn nearly_all_of_a_static_glibc_is_found() {
    for isa in Isa::ALL {
        let binary = Binary::build(isa, &format!("{SAMPLE} -static"));
        let symbols = binary.symbols("");
        let mut addresses: Vec<_> = symbols.iter().filter(|s| s.size != 0).map(|symbol| symbol.address).collect();
        addresses.sort_unstable();
        addresses.dedup();
        for stripped in stripped_forms(&binary) {
            let mistakes = mistakes(&symbols, &stripped);
            assert!(addresses.len() > 800 && mistakes.len() * 100 <= addresses.len(), "{isa}: {mistakes:?}");
        }
    }
}

#[test]
fn a_call_that_is_seen_starts_a_function_but_moves_no_located_code() {
    let binary = Binary::build(Isa::Mips, &format!("{SAMPLE} -mips16"));
    let mut starts: Vec<_> = ["chooses", "fails", "tail_calls"].map(|name| binary.address_of(name)).into();
    starts.sort();
    let (first, second, third) = (starts[0], starts[1], starts[2]);
    for stripped in stripped_forms(&binary) {
        let mut view = stripped.view();
        let earlier = view.at(third).function;
        [second, first, third].into_iter().for_each(|target| view.note_call(target));
        assert_eq!(view.at(third).function, earlier);
        for (start, end) in [(first, second), (second, third)] {
            assert_eq!(view.name_at(start + 2), format!("program+{start:#x}"));
            assert!(view.at(start).is_entry && view.at(start).bytes_left <= end - start);
        }
    }
    let mut named = binary.view();
    named.note_call(first + 4);
    assert!(!named.at(first + 4).is_entry);
}
