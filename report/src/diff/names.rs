//! The parts of a name that last from one build to the next.

use pwb_counters::pattern::split_clone;

use crate::remarks::is_library;
use crate::subject::file_name;

/// The function that a clone was made from: `f` for `f.isra.0`, and `g(int)` for `g(int) [clone .part.0]`.
pub fn original(name: &str) -> &str {
    let (original, marks) = split_clone(name);
    // A clone has a number, and Go's `main.part` has none.
    if marks.ends_with(|last: char| last.is_ascii_digit()) { original } else { name }
}

/// A program's file name, or a library's without its version: `libc` for `libc.so.6` and `libc-2.31.so`.
pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    if !is_library(name) {
        return name;
    }
    let name = name.split(".so").next().unwrap_or(name);
    let is_version = |&at: &usize| name[at + 1..].starts_with(|c: char| c.is_ascii_digit());
    let name = &name[..name.match_indices(['-', '.']).map(|(at, _)| at).find(is_version).unwrap_or(name.len())];
    // The loader has another name on each architecture.
    if name.starts_with("ld-linux") { "ld" } else { name }
}

/// The last `count` components of a path.
pub fn tail(path: &str, count: usize) -> &str {
    path.rmatch_indices('/').nth(count - 1).map_or(path, |(at, _)| &path[at + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_lose_their_marks() {
        for clone in ["f", "f.constprop.0", "f.part.12.isra.0", "f.lto_priv.1", "f.llvm.8812"] {
            assert_eq!(original(clone), "f");
        }
        assert_eq!(original("A::g(int) const [clone .part.0] [clone .isra.0]"), "A::g(int) const");
        for name in ["main.part", "main.init.0", "main.main.func1.2", "part.0", "isra", ""] {
            assert_eq!(original(name), name);
        }
    }

    #[test]
    fn libraries_lose_their_versions() {
        for path in ["/lib/libc.so.6", "libc-2.31.so", "/opt/libc.so", "libc.1.2.so"] {
            assert_eq!(stem(path), "libc");
        }
        assert_eq!(["/lib/ld.so.1", "/lib64/ld-linux-x86-64.so.2", "ld-2.31.so"].map(stem), ["ld"; 3]);
        assert_eq!(["libpcre2-8.so.0", "libgcc_s.so.1", "/bin/tool-2"].map(stem), ["libpcre2", "libgcc_s", "tool-2"]);
    }
}
