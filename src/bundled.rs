//! The files that pwb brings along for guests to be compiled with.

use crate::compile::GUEST_FOLDER;

/// Any source can `#include <pwb.h>`.
pub const PWB_H: &str = include_str!("../workloads/pwb.h");

/// What `--bare-metal` adds to the folder of headers. Those that are sources are compiled with the program.
pub const RUNTIME: [(&str, &str); 5] = [
    ("board.h", include_str!("../workloads/bare-metal/board.h")),
    (LINKER_SCRIPT, include_str!("../workloads/bare-metal/board.ld")),
    ("start.S", include_str!("../workloads/bare-metal/start.S")),
    ("runtime.c", include_str!("../workloads/bare-metal/runtime.c")),
    ("library.c", include_str!("../workloads/bare-metal/library.c")),
];
pub const LINKER_SCRIPT: &str = "board.ld";

/// The path that the debug information gives each file, and its text.
pub fn sources() -> impl Iterator<Item = (String, &'static str)> {
    RUNTIME.into_iter().chain([("pwb.h", PWB_H)]).map(|(name, text)| (format!("{GUEST_FOLDER}/include/{name}"), text))
}
