//! Binds Unicorn's private headers, once for each target.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bindgen::callbacks::{ItemInfo, ParseCallbacks};

include!("link/wraps.rs");

const HEADERS: [&str; 7] =
    ["qemu/osdep.h", "cpu.h", "exec/exec-all.h", "tcg/tcg.h", "exec/helper-proto.h", "translate-all.h", "uc_priv.h"];
const INCLUDES: [&str; 7] =
    ["glib_compat", "include", "qemu", "qemu/include", "qemu/accel/tcg", "qemu/tcg", "qemu/tcg/i386"];

/// Unicorn appends the target to each function's name. Without it, one source file serves every target.
#[derive(Debug)]
struct StripTarget(String);

impl ParseCallbacks for StripTarget {
    fn generated_name_override(&self, item: ItemInfo) -> Option<String> {
        item.name.strip_suffix(&self.0).map(String::from)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_ARCH")? != "x86_64" || env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Err("pwb runs on x86-64 Linux only".into());
    }
    let root =
        env::var_os("DEP_UNICORN_ROOT").ok_or("Unicorn was not built from source, so its headers are missing")?;
    let build = Path::new(&root).join("build");
    let cache = fs::read_to_string(build.join("CMakeCache.txt"))?;
    let source = (cache.lines().find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL=")))
        .ok_or("CMakeCache.txt does not say where Unicorn's source is")?;
    for Target { name, family, .. } in TARGETS {
        let own = format!("{name}.h");
        let headers: String = [own.as_str()].iter().chain(&HEADERS).map(|h| format!("#include \"{h}\"\n")).collect();
        let folders = (INCLUDES.iter().map(|folder| Path::new(source).join(folder)))
            .chain([Path::new(source).join("qemu/target").join(family), build.join(format!("{name}-softmmu"))])
            .chain([build.clone()]);
        bindgen::builder()
            .header_contents("private.h", &headers)
            .clang_args(["-DNEED_CPU_H", "-D_GNU_SOURCE", "-DNDEBUG", "-mcx16"])
            .clang_args(folders.map(|folder| format!("-I{}", folder.display())))
            .allowlist_item(
                "(uc|cpu|tcg|tlb|tb|helper|EXCP|PAGE|MIPS_HFLAG|HF|CC|DESC|TCG_OPF|MMU_USER)_.*|EXCP[0-9A-F]+_.*",
            )
            .allowlist_item("gen_new_label.*|restore_state.*|update_(fp|mxcsr)_status.*")
            .allowlist_type("CCOp|TCGCond|CPUArchState|CPUNegativeOffsetState|MMUAccessType")
            .parse_callbacks(Box::new(StripTarget(format!("_{name}"))))
            .prepend_enum_name(false)
            .layout_tests(false)
            .derive_debug(false)
            .generate()?
            .write_to_file(PathBuf::from(env::var("OUT_DIR")?).join(format!("{name}.rs")))?;
    }
    ask_for_wraps();
    Ok(())
}
