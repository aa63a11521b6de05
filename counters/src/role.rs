//! The part that a piece of code plays in a call.

/// Tells a function's own code from the glue that the linker puts between a call and its target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Ordinary code.
    #[default]
    Body,
    /// Passes control on to the function that was really meant: a PLT entry or a MIPS `.pic.` stub.
    Stub,
    /// Leads to the dynamic linker's lazy resolver: the PLT's header, the lazy half of a split PLT entry, or an
    /// entry of `.MIPS.stubs`.
    Binder,
}
