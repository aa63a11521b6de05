//! The result of a run: the code that ran, and its counts per instruction and per calling context.
//!
//! The two sets of counts are kept apart, since their cross product is too large. Both add up to the same totals.

use crate::monitoring::Monitoring;
use crate::pipeline::Diagram;
use crate::stamp::Stamp;
use crate::{ContextId, Event, FileId, FunctionId, InlineId, InstructionId, ObjectId};

/// Everything that was counted in one run.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The events of the core, in the order of the columns of every [`Counts`].
    pub events: Vec<Event>,
    /// What the ids in `scopes` refer to.
    pub code: Code,
    /// What ended each part, such as `--dump-after=solve`, from part 1 on.
    pub parts: Vec<String>,
    /// The counts, split by part and thread.
    pub scopes: Vec<Scope>,
    /// The count of each event on each hardware context, up to the last that was used.
    pub tc_totals: Vec<Vec<u64>>,
    /// When each thread was on which hardware context, in order of their starts.
    pub intervals: Vec<Interval>,
    /// There were more than [`INTERVAL_LIMIT`] intervals, and the later ones are missing.
    pub intervals_truncated: bool,
    /// The counts in successive stretches of time.
    pub timeline: Vec<Stretch>,
    /// The stamps that nobody took while the run lasted.
    pub stamps: Vec<Stamp>,
    /// What the counter monitor saw, if it ran.
    pub monitoring: Option<Monitoring>,
    /// The window of the pipeline that was recorded, if any was.
    pub pipeline: Diagram,
}

/// The most intervals that are kept of a run.
pub const INTERVAL_LIMIT: usize = 1_000_000;

/// A stretch of time for which a thread had a hardware context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// The context.
    pub tc: u32,
    /// The guest's process id.
    pub pid: u32,
    /// The guest's thread id.
    pub tid: u32,
    /// The first cycle, counted from the start of the run with idle ones included.
    pub start: u64,
    /// The cycle after the last.
    pub end: u64,
}

/// What the core did, collected or not, in one stretch of time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// The first cycle, counted as in an [`Interval`].
    pub start: u64,
    /// The cycle after the last.
    pub end: u64,
    /// One for each event.
    pub counts: Vec<u64>,
}

/// The code of a run. It may hold instructions and functions that have no counts.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// Indexed by [`ObjectId`].
    pub objects: Vec<Object>,
    /// Indexed by [`FunctionId`].
    pub functions: Vec<Function>,
    /// Paths of source files, indexed by [`FileId`].
    pub files: Vec<String>,
    /// Indexed by [`InlineId`].
    pub inlines: Vec<Inline>,
    /// Indexed by [`InstructionId`].
    pub instructions: Vec<Instruction>,
    /// Those of `files` that could be read.
    pub sources: Vec<Source>,
}

impl Code {
    /// The inlined functions that hold an instruction, from the innermost out.
    pub fn inline_chain(&self, innermost: Option<InlineId>) -> impl Iterator<Item = &Inline> {
        let inline = |id: InlineId| &self.inlines[id.index()];
        std::iter::successors(innermost.map(inline), move |it| it.parent.map(inline))
    }
}

/// A source file as it was at the time of the run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// Which one.
    pub file: FileId,
    /// The BLAKE3 hash of its content, in hex.
    pub hash: String,
    /// It was written later than the program or library that it is a source of.
    pub is_newer: bool,
}

/// A program or library.
#[derive(Clone, Debug, Default)]
pub struct Object {
    /// The path by which the guest knows it.
    pub path: String,
    /// The BLAKE3 hash of the file in hex, unless the code came from no file.
    pub hash: Option<String>,
}

/// A function, with any `.cold` part.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The demangled name.
    pub name: String,
    /// The object that holds it.
    pub object: ObjectId,
    /// The address of its entry, as the object's symbol table gives it.
    pub address: u64,
    /// Where it starts in the source.
    pub line: Option<Line>,
}

/// A line of source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    /// The file.
    pub file: FileId,
    /// Counted from 1.
    pub number: u32,
}

/// One place where the compiler inlined a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inline {
    /// The demangled name of the inlined function.
    pub name: String,
    /// The inlined function that it was inlined into, if any. It has a lower id.
    pub parent: Option<InlineId>,
    /// The call that was replaced.
    pub call: Option<Line>,
}

/// A machine instruction.
#[derive(Clone, Debug, Default)]
pub struct Instruction {
    /// The function that holds it.
    pub function: FunctionId,
    /// Its address in the object, as a disassembler shows it.
    pub address: u64,
    /// Its encoding.
    pub bytes: Encoding,
    /// It is MIPS16 code.
    pub compressed: bool,
    /// The line that it was compiled from; inside the innermost inlined function, if there is one.
    pub line: Option<Line>,
    /// The innermost inlined function that it belongs to.
    pub inline: Option<InlineId>,
}

/// The bytes of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Encoding {
    bytes: [u8; Self::MAX],
    len: u8,
}

impl Encoding {
    /// The length of a client request on x86-64, which counts as one instruction. No real one is as long.
    pub const MAX: usize = 19;

    /// Copies at most [`Self::MAX`] bytes.
    pub fn new(bytes: &[u8]) -> Self {
        let len = bytes.len().min(Self::MAX);
        let mut encoding = Self { len: len as u8, ..Self::default() };
        encoding.bytes[..len].copy_from_slice(&bytes[..len]);
        encoding
    }
}

impl std::ops::Deref for Encoding {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

/// The counts of one thread in one part of a run.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Counted from 1.
    pub part: u32,
    /// The guest's process id.
    pub pid: u32,
    /// The guest's thread id.
    pub tid: u32,
    /// The instructions that have counts, in ascending order.
    pub instructions: Vec<InstructionId>,
    /// One row for each of `instructions`.
    pub instruction_counts: Counts,
    /// For each of `instructions`, how often it was a conditional branch that was taken.
    pub taken: Vec<u64>,
    /// The call tree, indexed by [`ContextId`]. A parent comes before its children.
    pub contexts: Vec<Context>,
    /// One row for each of `contexts`: the cost of the function's own instructions in that context.
    pub context_counts: Counts,
    /// How often each call was made. A pair of site and callee appears once.
    pub calls: Vec<Call>,
    /// One row for each of `calls`: the inclusive cost of those that were not recursive.
    pub call_counts: Counts,
    /// The run had too many contexts to tell all sites apart. Where a function calls another from several, their cost
    /// may have been shared out by their numbers of calls.
    pub shares_sites: bool,
    /// The jumps within functions, if they were asked for. A pair of site and target appears once.
    pub jumps: Vec<Jump>,
    /// The call tree reached its limit. Calls that found no room are charged to their caller's context.
    pub truncated: bool,
}

/// A function, reached by one chain of calls.
///
/// Recursion is folded, but never so that a function leaves the chain while it is on the stack. A function can
/// therefore be its own ancestor, and its exact inclusive cost is the sum of the subtrees of its outermost contexts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    /// The caller's context; none for a root.
    pub parent: Option<ContextId>,
    /// The function that runs.
    pub function: FunctionId,
    /// How often it was entered by a call, folded recursive calls included.
    pub calls: u64,
}

/// The calls from one instruction to one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// The call or jump; its function is the caller.
    pub site: InstructionId,
    /// The function that was entered.
    pub callee: FunctionId,
    /// How often.
    pub count: u64,
}

/// The jumps from one instruction to another of the same function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jump {
    /// The jump or branch.
    pub site: InstructionId,
    /// Where it led.
    pub target: InstructionId,
    /// How often.
    pub count: u64,
}

/// A table with one column for each event. Most cells are zero, so only the others are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    row_ends: Vec<u32>,
    /// Each cell's column and count, in LEB128. Most take two bytes.
    cells: Vec<u8>,
}

impl Counts {
    /// Appends a row, given as pairs of column and count, each column at most once.
    pub fn push(&mut self, row: impl IntoIterator<Item = (usize, u64)>) {
        for (event, count) in row.into_iter().filter(|&(_, count)| count != 0) {
            for mut number in [event as u64, count] {
                while number >= 0x80 {
                    self.cells.push(number as u8 | 0x80);
                    number >>= 7;
                }
                self.cells.push(number as u8);
            }
        }
        self.row_ends.push(self.cells.len().try_into().expect("a table has less than 4 GiB of cells"));
    }

    /// The cells of a row that are not zero, as pairs of column and count.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, u64)> + '_ {
        let start = row.checked_sub(1).map_or(0, |previous| self.row_ends[previous]);
        let mut bytes = self.cells[start as usize..self.row_ends[row] as usize].iter();
        let mut next = move || {
            let (mut number, mut shift) = (0, 0);
            loop {
                let byte = *bytes.next()?;
                number |= u64::from(byte & 0x7f) << shift;
                if byte < 0x80 {
                    return Some(number);
                }
                shift += 7;
            }
        };
        std::iter::from_fn(move || Some((next()? as usize, next()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_of_every_size_are_kept() {
        let rows: [&[(usize, u64)]; 3] = [&[(0, 1), (127, 127), (128, 128)], &[], &[(3, u64::MAX), (70_000, 1 << 14)]];
        let mut counts = Counts::default();
        rows.iter().for_each(|row| counts.push(row.iter().copied().chain([(5, 0)])));
        assert_eq!([0, 1, 2].map(|row| Vec::from_iter(counts.row(row))), rows);
    }
}
