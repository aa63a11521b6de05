//! Symbols and DWARF that are kept apart from the code.

use std::fs;
use std::path::Path;
use std::process::Command;

use pwb_counters::Isa;
use tempfile::TempDir;

use crate::lines::{check, frames, own_addresses};
use crate::tools::{Binary, SAMPLE, View, run};

fn install(file: &Path, path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::copy(file, path).unwrap();
}

/// Whether `view` has the names and lines of `whole`, the file from before stripping.
fn knows_all(mut view: View, whole: &Binary) -> bool {
    let addresses = own_addresses(whole);
    let (found, expected) = (view.describe(&addresses), whole.view().describe(&addresses));
    let names = [&found, &expected].map(|code| code.functions.iter().map(|f| &f.name).collect::<Vec<_>>());
    assert_eq!(names[0] == names[1], frames(&found) == frames(&expected));
    names[0] == names[1]
}

#[test]
fn found_by_build_id() {
    for isa in Isa::ALL {
        let whole = Binary::build(isa, &format!("{SAMPLE} -g -Wl,--build-id=0x0123456789abcdef"));
        let root = TempDir::new().unwrap();
        let path = root.path().join("usr/lib/debug/.build-id/01/23456789abcdef.debug");
        let roots = || vec![whole.folder.path().into(), root.path().into()];
        let stripped = whole.after("strip");

        install(&whole.after("objcopy --only-keep-debug --compress-debug-sections").path, &path);
        assert!(knows_all(stripped.view_with_roots(roots()), &whole));
        assert!(knows_all(stripped.without_sections().view_with_roots(roots()), &whole));

        install(&Binary::build(isa, &format!("{SAMPLE} -g -Wl,--build-id=0x01")).path, &path);
        assert!(!knows_all(stripped.view_with_roots(roots()), &whole), "the file of another build was used");
    }
}

#[test]
fn found_by_debuglink() {
    for isa in [Isa::Mips, Isa::X86_64] {
        let whole = Binary::build(isa, &format!("{SAMPLE} -g -Wl,--build-id=none"));
        let debug = whole.folder.path().join("sample.debug");
        install(&whole.after("objcopy --only-keep-debug").path, &debug);
        for place in ["sample.debug", ".debug/sample.debug", "root/usr/lib/debug/bin/sample.debug"] {
            let stripped = whole.after(&format!("objcopy --strip-all --add-gnu-debuglink={}", debug.display()));
            let path = stripped.folder.path().join(place);
            let is_found = || knows_all(stripped.view_with_roots(vec![stripped.folder.path().join("root")]), &whole);

            install(&debug, &path);
            assert!(is_found(), "{place}");
            install(&whole.path, &path);
            assert!(!is_found(), "a file with the wrong checksum was used");
            fs::remove_file(&path).unwrap();
            run(Command::new("mkfifo").arg(&path));
            assert!(!is_found());
        }
    }
}

#[test]
fn dwarf_that_dwz_shares_is_found() {
    let whole = Binary::build(Isa::X86_64, &format!("{SAMPLE} -gdwarf-4"));
    let shrunk = whole.edited(|_| {});
    install(&whole.path, &shrunk.folder.path().join("copy"));
    run(Command::new("dwz").current_dir(&shrunk.folder).args(["-m", "shared.debug", "program", "copy"]));
    check(&shrunk, &whole);
}
