/// One of the copies of QEMU inside Unicorn.
#[allow(dead_code, reason = "only the build script that makes the bindings reads the family")]
struct Target {
    name: &'static str,
    family: &'static str,
    /// The functions that are wrapped on this target alone.
    wraps: &'static [&'static str],
}

const MIPS_WRAPS: &[&str] = &["cpu_mips_translate_address", "float64_to_float32"];

const TARGETS: [Target; 3] = [
    Target { name: "x86_64", family: "i386", wraps: &[] },
    Target { name: "mips", family: "mips", wraps: MIPS_WRAPS },
    Target { name: "mipsel", family: "mips", wraps: MIPS_WRAPS },
];

const WRAPS: &[&str] = &[
    "cpu_loop_exit_noexc",
    "cpu_loop_exit_restore",
    "gen_intermediate_code",
    "tb_invalidate_phys_page_fast",
    "tcg_gen_code",
    "tlb_reset_dirty_by_vaddr",
    "unicorn_fill_tlb",
];

/// Has the linker put pwb's functions in front of Unicorn's.
fn ask_for_wraps() {
    for target in TARGETS {
        for function in WRAPS.iter().chain(target.wraps) {
            println!("cargo::rustc-link-arg=-Wl,--wrap={function}_{}", target.name);
        }
    }
}
