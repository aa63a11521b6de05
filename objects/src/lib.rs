//! ELF files: what to load, and the function and source line at each address.
//!
//! [`Program`] is strict, since a file that Linux would refuse must not run. [`Catalog`] takes any bytes: what it
//! cannot read costs names and lines, never counts. `docs/symbols.md` gives the rules for names and boundaries.

mod architecture;
mod background;
mod catalog;
mod debug_file;
mod demangle;
mod dependencies;
mod dwarf;
mod dynamic;
mod error;
mod fingerprint;
mod globals;
mod image;
mod layout;
pub mod markers;
mod mips;
mod object;
mod program;
mod signature;
mod sources;
mod spans;
mod spot;
mod starts;
mod stubs;
mod symbol_file;
mod symbols;
mod tables;
mod types;

pub use catalog::{Catalog, Place};
pub use dependencies::Dependencies;
pub use error::ProgramError;
pub use fingerprint::fingerprint;
pub use globals::{Globals, Variable, VariableError};
pub use mips::Word as MipsWord;
pub use program::{HeaderTable, Program, Segment};
pub use signature::{Convention, Signature};
pub use sources::read_source;
pub use spot::{Site, SiteKind, Spot, SpotError};
pub use symbol_file::{SymbolsError, symbol_files};
pub use types::{Member, Number, Shape, TypeId, Types};
