//! Turns C++ and Rust symbols back into names.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Deep enough for real templates, and shallow enough for a thread's stack.
const MAX_DEPTH: u32 = 256;
/// Back references let a short symbol stand for an exponentially long name.
const MAX_LENGTH: usize = 1 << 16;

/// The name that `symbol` stands for, if it is a mangled one. Rust names lose their hashes.
pub fn demangle(symbol: &str) -> Option<String> {
    // Both demanglers also take forms without the underscore, which a C name such as `RNG` or `f` could match.
    if !symbol.starts_with("_Z") && !symbol.starts_with("_R") {
        return None;
    }
    let mut name = Bounded(String::new());
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        fmt::write(&mut name, format_args!("{rust:#}")).ok()?;
    } else {
        let parsed = Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(MAX_DEPTH)).ok()?;
        parsed.structured_demangle(&mut name, &DemangleOptions::new().recursion_limit(MAX_DEPTH)).ok()?;
    }
    Some(name.0)
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() <= MAX_LENGTH { Ok(()) } else { Err(fmt::Error) }
    }
}
