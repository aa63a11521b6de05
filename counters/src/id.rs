//! Typed indexes, so that one table's index cannot be used on another.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl $name {
            /// The id of the element at `index`.
            pub fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("tables hold fewer than 2^32 rows"))
            }

            /// The position in its table.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A program or library.
    ObjectId,
    /// A function of an object.
    FunctionId,
    /// A source file.
    FileId,
    /// One place where the compiler inlined a function.
    InlineId,
    /// A machine instruction of an object.
    InstructionId,
    /// One way through a translated block.
    PathId,
    /// A node of a call tree.
    ContextId,
    /// A guest thread, numbered in order of creation over all processes of a run.
    ThreadId,
}
