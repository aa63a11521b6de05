//! PLT entries and the other stubs, with and without section headers.

use pwb_counters::{Isa, Role};

use crate::tools::{Binary, MIPS, SAMPLE, X86, hex};

/// The labels that `objdump` shows in these sections.
fn labels(binary: &Binary, sections: &str) -> Vec<(u64, String)> {
    let listing = binary.tool(&format!("objdump -d {sections}"));
    let labels = listing.lines().filter_map(|line| line.strip_suffix(">:")?.split_once(" <"));
    labels.map(|(address, name)| (hex(address), name.into())).collect()
}

/// Checks the stubs in the file as it is, stripped, and without section headers.
fn check(binary: &Binary, role: Role, stubs: &[(u64, String)]) {
    assert!(!stubs.is_empty());
    for mut view in [binary.view(), binary.after("strip").view(), binary.without_sections().view()] {
        for (address, name) in stubs {
            let place = view.at(*address);
            assert_eq!((&view.name_at(*address), place.role, place.is_entry), (name, role, true), "{}", binary.isa);
        }
    }
}

fn check_plt(binary: &Binary) {
    let mut entries = labels(binary, "-j .plt -j .plt.sec -j .plt.got");
    let header = entries[0].0;
    entries.retain(|(_, name)| name.ends_with("plt") && name.contains('@'));
    entries.iter_mut().for_each(|(_, name)| *name = name.replace("@mips16plt", "@plt"));
    assert!(entries.iter().any(|(_, name)| name == "puts@plt"));
    check(binary, Role::Stub, &entries);
    check(binary, Role::Binder, &[(header, "lazy-binding@plt".into())]);
}

#[test]
fn x86_plt_entries_agree_with_objdump() {
    for isa in X86 {
        for flags in ["-pie", "-fno-pie -no-pie", "-z now", "-z ibtplt", "-fno-pie -no-pie -z ibtplt"] {
            check_plt(&Binary::build(isa, &format!("{SAMPLE} {flags}")));
        }
    }
}

#[test]
fn mips_plt_entries_agree_with_objdump() {
    for isa in MIPS {
        for flags in ["-mips32r2", "-mips16"] {
            check_plt(&Binary::build(isa, &format!("{SAMPLE} -fno-pie -no-pie -mplt {flags}")));
        }
    }
}

#[test]
fn the_lazy_half_of_a_split_entry_is_a_binder() {
    for isa in X86 {
        let binary = Binary::build(isa, &format!("{SAMPLE} -z ibtplt"));
        let (header, mut view) = (labels(&binary, "-j .plt")[0].0, binary.view());
        // The two tables have their entries, of 16 bytes each, in the same order.
        for (index, (called, _)) in (1..).zip(labels(&binary, "-j .plt.sec")) {
            let lazy = view.at(header + 16 * index);
            assert_eq!((lazy.function, lazy.role, lazy.bytes_left), (view.at(called).function, Role::Binder, 16));
        }
    }
}

#[test]
fn mips_lazy_stubs_are_binders() {
    for isa in MIPS {
        let binary = Binary::build(isa, SAMPLE);
        // The value of an undefined function is the address of its stub.
        let listing = binary.tool("readelf --dyn-syms -W");
        let stubs: Vec<_> = (listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()))
            .filter(|row| row.len() > 7 && row[6] == "UND" && hex(row[1]) != 0)
            .map(|row| (hex(row[1]), format!("{}@plt", row[7].split('@').next().unwrap())))
            .collect();
        check(&binary, Role::Binder, &stubs);
    }
}

#[test]
fn mips_pic_stubs_are_named_after_their_targets() {
    for isa in MIPS {
        let binary = Binary::build(isa, &format!("{SAMPLE} -fno-pie -static -mplt"));
        let (mut view, mut stripped) = (binary.view(), binary.without_sections().view());
        let symbols = binary.symbols("");
        let stubs: Vec<_> = symbols.iter().filter_map(|stub| Some((stub, stub.name.strip_prefix(".pic.")?))).collect();
        assert!(stubs.iter().any(|(stub, _)| stub.size == 8) && stubs.iter().any(|(stub, _)| stub.size == 16));
        for (stub, target) in stubs {
            let target = symbols.iter().find(|symbol| symbol.name == target).unwrap().address;
            for view in [&mut view, &mut stripped] {
                let place = view.at(stub.address);
                assert_eq!((place.role, place.bytes_left), (Role::Stub, stub.size));
                assert_eq!(view.name_at(stub.address), view.name_at(target) + "@plt");
            }
        }
    }
}

#[test]
fn the_entry_of_an_ifunc_has_its_name() {
    for (isa, flags) in X86.into_iter().flat_map(|isa| [(isa, "-pie"), (isa, "-static")]) {
        let binary = Binary::build(isa, &format!("ifunc.c -O2 {flags}"));
        let listing = binary.tool("objdump --disassemble=main");
        let mut calls = listing.lines().filter(|line| !line.contains("get_pc_thunk"));
        let entry = calls.find_map(|line| line.split_once("call ")?.1.split_whitespace().next()).map(hex).unwrap();
        let mut view = binary.view();
        assert_eq!((&*view.name_at(entry), view.at(entry).role), ("picked@plt", Role::Stub), "{isa} {flags}");
    }
}

#[test]
fn molds_entries_are_recognised() {
    // mold 1.10 writes `endbr64; mov $index, %r11d; jmp *slot(%rip)`, which takes the place of GNU ld's entry here.
    let binary = Binary::build(Isa::X86_64, SAMPLE);
    let (entry, name) = labels(&binary, "-j .plt").pop().unwrap();
    let edited = binary.edited(|bytes| {
        let code = &mut bytes[entry as usize..][..16];
        let distance = i32::from_le_bytes(code[2..6].try_into().unwrap()) - 10;
        code[..12].copy_from_slice(b"\xf3\x0f\x1e\xfa\x41\xbb\0\0\0\0\xff\x25");
        code[12..].copy_from_slice(&distance.to_le_bytes());
    });
    check(&edited, Role::Stub, &[(entry, name)]);
}
