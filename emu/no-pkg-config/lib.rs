//! Takes the place of the `pkg-config` crate, and finds no library.
//!
//! Unicorn's build script prefers a libunicorn that is installed, which lacks the private headers that pwb needs and may be
//! another version. Only the environment can tell it not to, and `cargo install --git` lets a repository set none. It does
//! apply a `[patch]`.
//!
//! This is as much of the crate's interface as the build scripts of Unicorn and SQLite name.
#![allow(missing_docs, reason = "the items are those of the pkg-config crate")]

use std::path::PathBuf;

#[derive(Default)]
pub struct Config;

pub struct Library {
    pub link_paths: Vec<PathBuf>,
    pub include_paths: Vec<PathBuf>,
}

pub struct NotFound;

impl Config {
    pub fn new() -> Self {
        Self
    }

    pub fn atleast_version(self, _: &str) -> Self {
        self
    }

    pub fn cargo_metadata(self, _: bool) -> Self {
        self
    }

    pub fn print_system_libs(self, _: bool) -> Self {
        self
    }

    pub fn probe(self, _: &str) -> Result<Library, NotFound> {
        Err(NotFound)
    }
}
