//! Unicorn makes pwb GPL-2.0-only, so every crate linked into it must allow that.

use std::collections::BTreeSet;
use std::iter::Peekable;
use std::process::Command;

/// Licences under which code may be part of a GPL-2.0-only program. Apache-2.0 alone is not one.
const COMPATIBLE: [&str; 16] = [
    "0BSD",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "GPL-2.0",
    "GPL-2.0-only",
    "GPL-2.0-or-later",
    "ISC",
    "MIT",
    "MIT-0",
    "MPL-2.0",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
];

/// Whether an SPDX expression can be met with compatible licences alone. A malformed one cannot.
fn is_compatible(expression: &str) -> bool {
    // Older crates write `/` for OR.
    let spaced = expression.replace('/', " OR ").replace('(', " ( ").replace(')', " ) ");
    let mut words = spaced.split_whitespace().peekable();
    any_of(&mut words) == Some(true) && words.next().is_none()
}

type Words<'a> = Peekable<std::str::SplitWhitespace<'a>>;

fn any_of(words: &mut Words) -> Option<bool> {
    let mut compatible = all_of(words)?;
    while words.next_if_eq(&"OR").is_some() {
        compatible |= all_of(words)?;
    }
    Some(compatible)
}

fn all_of(words: &mut Words) -> Option<bool> {
    let mut compatible = licence_or_group(words)?;
    while words.next_if_eq(&"AND").is_some() {
        compatible &= licence_or_group(words)?;
    }
    Some(compatible)
}

fn licence_or_group(words: &mut Words) -> Option<bool> {
    match words.next()? {
        "(" => any_of(words).filter(|_| words.next() == Some(")")),
        ")" | "AND" | "OR" | "WITH" => None,
        name if words.next_if_eq(&"WITH").is_some() => {
            Some(COMPATIBLE.contains(&format!("{name} WITH {}", words.next()?).as_str()))
        }
        name => Some(COMPATIBLE.contains(&name)),
    }
}

#[test]
fn every_linked_crate_is_compatible_with_gpl_2() {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--workspace", "--frozen", "--color=never", "--prefix=none", "--no-dedupe"])
        // Macros and build scripts run in the compiler, and are no part of the binary.
        .args(["--edges=normal,no-proc-macro", "--format={l}|{p}"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listing = String::from_utf8(output.stdout).unwrap();
    let crates: BTreeSet<_> = listing.lines().filter_map(|line| line.split_once('|')).collect();
    assert!(crates.iter().any(|(_, name)| name.starts_with("unicorn-engine-sys ")), "{listing}");

    let refused: Vec<_> = crates.iter().filter(|(licence, _)| !is_compatible(licence)).collect();
    assert!(refused.is_empty(), "not known to be compatible with GPL-2.0-only: {refused:#?}");
}

#[test]
fn one_compatible_choice_is_enough() {
    for expression in [
        "MIT",
        "Apache-2.0 OR MIT",
        "Apache-2.0/MIT",
        "Apache-2.0 WITH LLVM-exception",
        "(MIT OR Apache-2.0) AND Unicode-3.0",
        "MIT OR Apache-2.0 AND CDDL-1.0",
        "CDDL-1.0 AND Apache-2.0 OR MIT",
    ] {
        assert!(is_compatible(expression), "{expression}");
    }
}

#[test]
fn incompatible_licences_are_refused() {
    for expression in [
        "Apache-2.0",
        "CDDL-1.0",
        "GPL-3.0-only",
        "Apache-2.0 OR CDDL-1.0",
        "MIT AND Apache-2.0",
        "(MIT OR Apache-2.0) AND CDDL-1.0",
        "Apache-2.0 WITH Swift-exception",
        "MITNFA",
    ] {
        assert!(!is_compatible(expression), "{expression}");
    }
}

#[test]
fn missing_and_malformed_licences_are_refused() {
    for expression in ["", "MIT OR", "MIT OR AND", "MIT WITH", "(MIT", "MIT)", "MIT Zlib"] {
        assert!(!is_compatible(expression), "{expression}");
    }
}
