//! Patterns that name functions, as people type them.
//!
//! A demangled name has much that nobody wants to type. So a pattern is compared with every shorter way to write the
//! name, and spaces matter only between words. `*` and `?` are Callgrind's wildcards, and a leading `::` asks for the
//! name with all of its scopes.

mod name;

use std::collections::BTreeSet;
use std::fmt;

pub use self::name::split_clone;
use self::name::{Name, abbreviated, normalised};

/// The most names that a message lists.
const MOST_NAMES: usize = 3;
/// How alike two names must be, from 0 to 1, for one to be suggested for the other.
const NEAR: f64 = 0.6;

/// A name of functions, perhaps shortened or with wildcards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: String,
    glob: String,
    abbreviated: String,
    is_anchored: bool,
}

impl Pattern {
    /// Any text is a pattern.
    pub fn new(text: &str) -> Self {
        let (body, clone) = name::split_clone(without_decoration(text.trim()));
        let glob = match body.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
            // Callgrind calls a function that has no symbol by its address.
            Some(address) => format!("*+{address:#x}"),
            None if body == "(below main)" => "__libc_start*_main".into(),
            None => normalised(body.strip_prefix("::").unwrap_or(body)) + &clone,
        };
        Self { text: text.into(), abbreviated: abbreviated(&glob), glob, is_anchored: body.starts_with("::") }
    }

    /// Whether it names the function with this demangled name.
    pub fn matches(&self, name: &str) -> bool {
        let has_wildcards = self.glob.contains(['*', '?']);
        let name = Name::parse(name);
        let fits = |spelling: &str| {
            let may_differ = spelling.contains('<') || self.abbreviated != self.glob;
            glob(&self.glob, spelling) || (may_differ && glob(&self.abbreviated, &abbreviated(spelling)))
        };
        (has_wildcards || self.glob.contains(&name.bare())) && name.any_spelling(self.is_anchored, fits)
    }

    /// What to add to the news that no function matched: where it was inlined, or else which names are near.
    ///
    /// `inlined` has the name of each inlined function with that of a function that it was inlined into.
    pub fn advice<'a>(
        &self,
        functions: impl IntoIterator<Item = &'a str>,
        inlined: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Option<String> {
        let hosts: BTreeSet<_> = inlined.into_iter().filter(|(name, _)| self.matches(name)).map(|it| it.1).collect();
        if !hosts.is_empty() {
            let mut names: Vec<_> = hosts.iter().take(MOST_NAMES).map(|host| short_name(host)).collect();
            names.extend((hosts.len() > MOST_NAMES).then(|| format!("{} more", hosts.len() - MOST_NAMES)));
            return Some(format!("it was only inlined, into {}", listed(&names, "and")));
        }
        let near = self.near(functions);
        (!near.is_empty()).then(|| format!("did you mean {}?", listed(&near, "or")))
    }

    fn near<'a>(&self, functions: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let wanted = Name::parse(&self.glob).bare().replace(['*', '?'], "").to_lowercase();
        let likeness = |name: &Name| {
            let bare = name.bare().to_lowercase();
            let likeness = strsim::normalized_damerau_levenshtein(&bare, &wanted);
            if wanted.len() > 2 && bare.contains(&wanted) { NEAR + likeness * (1.0 - NEAR) } else { likeness }
        };
        let names = functions.into_iter().filter(|name| !name.ends_with("@plt")).map(Name::parse);
        let scored = names.map(|name| (likeness(&name), name)).filter(|(likeness, _)| *likeness >= NEAR);
        let mut near: Vec<_> = scored.map(|(likeness, name)| (likeness, name.qualified())).collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        near.dedup();
        near.into_iter().take(MOST_NAMES).map(|(_, name)| name).collect()
    }
}

/// As it was typed.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

/// A function's name with its scopes and nothing else: `std::vector::push_back`.
pub fn short_name(name: &str) -> String {
    Name::parse(name).qualified()
}

/// Drops what Callgrind adds to a name: the depth of recursion, a symbol's version and Rust's hash.
fn without_decoration<'a>(text: &'a str) -> &'a str {
    let without = |text: &'a str, separator: &str, is_decoration: fn(&str) -> bool| {
        text.rsplit_once(separator).filter(|(_, end)| is_decoration(end)).map_or(text, |(start, _)| start)
    };
    let text = without(text, "'", |depth| depth.parse::<u32>().is_ok());
    let text = without(text, "@", |version| version.starts_with(|first: char| first.is_ascii_uppercase()));
    without(text.trim_end_matches('@'), "::h", |hash| hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok())
}

fn listed(names: &[String], conjunction: &str) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!("{} {conjunction} {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// Whether all of `text` fits `pattern`, in which `*` is any run of characters and `?` is any one.
pub fn glob(pattern: &str, text: &str) -> bool {
    let (mut wanted, mut rest) = (pattern.chars(), text.chars());
    // Only the latest `*` ever needs to take more.
    let mut after_star = None;
    loop {
        match wanted.next() {
            Some('*') => after_star = Some((wanted.clone(), rest.clone())),
            next => match (next, rest.next()) {
                (None, None) => return true,
                (Some(next), Some(found)) if next == found || next == '?' => {}
                _ => {
                    let Some((pattern, text)) = &mut after_star else { return false };
                    if text.next().is_none() {
                        return false;
                    }
                    (wanted, rest) = (pattern.clone(), text.clone());
                }
            },
        }
    }
}

#[cfg(test)]
mod tests;
