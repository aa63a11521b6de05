//! The build script of each package that links the engine, since link arguments do not reach dependent packages.

include!("wraps.rs");

fn main() {
    // Cargo reruns a script whose source has changed anyway; this stops it from watching the whole package.
    println!("cargo::rerun-if-env-changed=DEP_UNICORN_ROOT");
    ask_for_wraps();
}
