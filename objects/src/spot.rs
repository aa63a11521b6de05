//! Places in code as people name them, for probes and breakpoints, and the instructions that they stand for.

use std::fmt;
use std::iter::once;
use std::str::FromStr;

use pwb_counters::pattern::{Pattern, glob};
use pwb_counters::{ObjectId, Role};

use crate::markers::{self, Marker};
use crate::object::Analysis;

/// A function, a line, an address or a marker, in one object or in any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spot {
    text: String,
    /// A pattern for the object's file name or path.
    object: Option<String>,
    what: What,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum What {
    Function(Pattern),
    /// So many bytes into a function, or an address in the object of that name.
    Offset(String, u64),
    Address(u64),
    Line(String, u64),
    /// Patterns for the provider and the name.
    Marker(String, String),
}

/// One instruction that a [`Spot`] stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The program or library.
    pub object: ObjectId,
    /// Its address, as the linker chose it.
    pub address: u64,
    /// The function, `PROVIDER:NAME` for a marker, or else the spot as it was written.
    pub name: String,
    /// What is there.
    pub kind: SiteKind,
}

/// What is at a [`Site`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SiteKind {
    /// A function starts there.
    Entry,
    /// The start of the code that picks, at run time, where a function of that name is.
    Resolver,
    /// Any instruction.
    Instruction,
    /// A marker.
    Marker(Marker),
}

/// Why a text names no place.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpotError {
    /// It has an empty part.
    #[error("expected a function, FILE:LINE, an address such as 0x400120, or a marker as PROVIDER:NAME")]
    Incomplete,
    /// What follows `0x` is no address.
    #[error("0x{0} is not a hexadecimal address")]
    Address(String),
}

/// What is searched.
pub(crate) struct Searched<'a> {
    pub id: ObjectId,
    pub path: &'a str,
    pub short_name: &'a str,
    pub is_program: bool,
    pub analysis: &'a Analysis,
}

impl FromStr for Spot {
    type Err = SpotError;

    fn from_str(text: &str) -> Result<Self, SpotError> {
        // C++ has operators with these characters in their names.
        let qualified = text.split_once('!').filter(|(object, _)| !object.trim_end().ends_with("operator"));
        let (object, rest) = qualified.map_or((None, text), |(object, rest)| (Some(object), rest));
        let number = |digits: &str| u64::from_str_radix(digits, 16).map_err(|_| SpotError::Address(digits.into()));
        let marker = ["sdt:", "usdt:"].iter().find_map(|prefix| rest.strip_prefix(prefix));
        let halves = rest.rsplit_once(':').filter(|(first, _)| !first.ends_with(':') && !rest.contains("[abi:"));
        let what = match (marker.filter(|marker| !marker.starts_with(':')), halves) {
            (Some(marker), _) => {
                let (provider, name) = marker.split_once(':').unwrap_or(("*", marker));
                What::Marker(provider.into(), name.into())
            }
            (None, Some((first, second))) => match second.parse() {
                Ok(line) => What::Line(first.trim_start_matches("./").into(), line),
                Err(_) => What::Marker(first.into(), second.into()),
            },
            (None, None) => match (rest.strip_prefix("0x"), rest.rsplit_once("+0x")) {
                (Some(digits), _) => What::Address(number(digits)?),
                (None, Some((base, digits))) => What::Offset(base.into(), number(digits)?),
                (None, None) => What::Function(Pattern::new(rest)),
            },
        };
        let has_empty_part = match &what {
            What::Marker(provider, name) => provider.is_empty() || name.is_empty(),
            What::Line(name, _) | What::Offset(name, _) => name.is_empty(),
            What::Function(_) | What::Address(_) => rest.trim().is_empty(),
        };
        if has_empty_part || object == Some("") {
            return Err(SpotError::Incomplete);
        }
        Ok(Self { text: text.into(), object: object.map(String::from), what })
    }
}

/// As it was written.
impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Spot {
    /// Whether it says which object it is in.
    pub fn names_object(&self) -> bool {
        self.object.is_some()
    }

    /// Whether any program or library could have it, as none but the program has a bare address.
    pub fn is_name(&self) -> bool {
        !matches!(self.what, What::Address(_))
    }

    /// The pattern, if it names functions.
    pub fn pattern(&self) -> Option<&Pattern> {
        if let What::Function(pattern) = &self.what { Some(pattern) } else { None }
    }

    /// Says that nothing was found, in the words that fit its kind.
    pub fn absence(&self) -> &'static str {
        match self.what {
            What::Function(_) => "no function has that name",
            What::Offset(..) | What::Address(_) => "no instruction is at that address",
            What::Line(..) => "no statement starts on that line, or the file was compiled without -g",
            What::Marker(..) => "no marker has that name",
        }
    }

    /// `contents` gives the whole file.
    pub(crate) fn sites(&self, object: &Searched, contents: impl FnOnce() -> Vec<u8>) -> Vec<Site> {
        let is_called = |name: &str| {
            glob(name, object.short_name) || glob(name, object.path) || glob(&format!("{name}.so*"), object.short_name)
        };
        if self.object.as_deref().is_some_and(|name| !is_called(name)) {
            return Vec::new();
        }
        let layout = &object.analysis.layout;
        let site = |address, name, kind| Site { object: object.id, address, name, kind };
        let instruction = |address| site(address, self.text.clone(), SiteKind::Instruction);
        let instruction_at = |address| layout.instruction_at(address).map(instruction);
        // A stub only passes a call on, so it is meant only if it is spelled out.
        let entries = || {
            let entries = layout.entries().filter(|&(.., role)| role == Role::Body || self.text.contains('@'));
            entries.map(|(function, size, _)| (function.address, size, function.name(object.short_name)))
        };
        // Each comes once, under the best of its names that fit.
        let entries_named = |pattern: &Pattern| {
            let best = |address, name| once(name).chain(layout.aliases_at(address)).find(|name| pattern.matches(name));
            Vec::from_iter(entries().filter_map(|(address, size, name)| Some((address, size, best(address, name)?))))
        };
        match &self.what {
            What::Function(pattern) => {
                let functions = entries_named(pattern).into_iter().map(|(at, _, name)| site(at, name, SiteKind::Entry));
                let ifuncs = layout.ifuncs().map(|ifunc| site(ifunc.address, ifunc.name(), SiteKind::Resolver));
                let mut ifuncs: Vec<_> = ifuncs.filter(|site| pattern.matches(&site.name)).collect();
                ifuncs.dedup_by_key(|site| site.address);
                functions.chain(ifuncs).collect()
            }
            What::Offset(base, address) if base == object.short_name => {
                let entry = entries().find(|(start, ..)| start == address);
                let entry = entry.map(|(address, _, name)| site(address, name, SiteKind::Entry));
                entry.or_else(|| instruction_at(*address)).into_iter().collect()
            }
            What::Offset(base, offset) => {
                let holders = entries_named(&Pattern::new(base)).into_iter().filter(|(_, size, _)| offset < size);
                holders.filter_map(|(address, ..)| instruction_at(address + offset)).collect()
            }
            What::Address(address) if object.is_program || self.object.is_some() => {
                instruction_at(*address).into_iter().collect()
            }
            What::Address(_) => Vec::new(),
            What::Line(file, line) => {
                let starts =
                    object.analysis.debug_info().map(|info| info.statements(file, *line, |at| layout.owner(at)));
                starts.into_iter().flatten().map(instruction).collect()
            }
            What::Marker(provider, name) => (markers::read(&contents()).into_iter())
                .filter(|marker| glob(provider, &marker.provider) && glob(name, &marker.name))
                .map(|m| site(m.address, format!("{}:{}", m.provider, m.name), SiteKind::Marker(m)))
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_names_its_kind() {
        let function = |text| What::Function(Pattern::new(text));
        let marker = |provider: &str, name: &str| What::Marker(provider.into(), name.into());
        for (text, object, what) in [
            ("ns::fib", None, function("ns::fib")),
            ("sdt::open", None, function("sdt::open")),
            ("Key::operator!=", None, function("Key::operator!=")),
            ("name[abi:cxx11]", None, function("name[abi:cxx11]")),
            ("libc.so.6!malloc", Some("libc.so.6"), function("malloc")),
            ("./src/a.c:12", None, What::Line("src/a.c".into(), 12)),
            ("0x400120", None, What::Address(0x40_0120)),
            ("libstdc++.so.6+0x1f0", None, What::Offset("libstdc++.so.6".into(), 0x1f0)),
            ("libc:setjmp", None, marker("libc", "setjmp")),
            ("sdt:app:404", None, marker("app", "404")),
            ("sdt:start", None, marker("*", "start")),
        ] {
            let spot: Spot = text.parse().unwrap();
            assert_eq!((spot.object.as_deref(), spot.what), (object, what), "{text}");
        }
        for text in ["", " ", "!f", "lib!", ":3", "a.c:", "sdt:", "0x", "0xg", "f+0x", "+0x4"] {
            assert!(text.parse::<Spot>().is_err(), "{text}");
        }
    }
}
