//! The trace: what the engine writes and the models read.
//!
//! Everything that is known when a block is translated goes into a [`Path`], once. Each execution adds only a record:
//!
//! | Words | Content |
//! | --- | --- |
//! | 1 | A [`Header`]: which path ran, and how long the record is. That is the same for all records of a path |
//! | One for each of [`Path::operands`] | An address that was accessed, or a register's value |
//! | Any | Unused, since all paths of a block write records of one length |
//! | The last but one, if [`Transfer::is_computed`] | The address that control goes to |
//! | The last, if [`Transfer::records_stack_pointer`] | The stack pointer, as it is in the caller |
//!
//! A header with [`Header::NOTICE`] for its path stands for the next of the chunk's [`Notice`]s.

use std::sync::Arc;

use crate::profile::Encoding;
use crate::regions::{Mark, Request};
use crate::stamp;
use crate::{FunctionId, InstructionId, PathId, Role, ThreadId};

/// The first word of a record.
#[derive(Clone, Copy, Debug)]
pub struct Header(pub u64);

impl Header {
    /// The id that no path has.
    pub const NOTICE: PathId = PathId(u32::MAX);
    /// The most words in a record, the header included.
    pub const MAX_WORDS: usize = 255;

    /// The header of a record of `words` words.
    pub fn new(path: PathId, words: usize) -> Self {
        debug_assert!((1..=Self::MAX_WORDS).contains(&words));
        Self(u64::from(path.0) << 8 | words as u64)
    }

    /// The path that ran.
    #[inline]
    pub fn path(self) -> PathId {
        PathId((self.0 >> 8) as u32)
    }

    /// The length of the record.
    #[inline]
    pub fn words(self) -> usize {
        usize::from(self.0 as u8)
    }
}

/// The path and the last word of each record, of which none may be a notice.
pub fn records(mut words: &[u64]) -> impl Iterator<Item = (PathId, u64)> {
    std::iter::from_fn(move || {
        let header = Header(*words.first()?);
        Some((header.path(), *words.split_off(..header.words())?.last()?))
    })
}

/// One instruction of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// Names its object and its offset there, and so outlives any mapping.
    pub id: InstructionId,
    /// Where it runs.
    pub address: u64,
    /// Its encoding.
    pub bytes: Encoding,
    /// It is MIPS16 code.
    pub compressed: bool,
}

impl Step {
    /// The address after its last byte.
    pub fn end(&self) -> u64 {
        self.address + self.bytes.len() as u64
    }
}

/// What a word of a record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandKind {
    /// The address of a load.
    Load,
    /// The address of a store.
    Store,
    /// The address of a prefetch.
    Prefetch,
    /// The value of a register.
    Value,
}

/// Something about an instruction that differs between executions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// The index of the instruction in its block.
    pub step: u8,
    /// What it is.
    pub kind: OperandKind,
    /// The size of the access in bytes.
    pub size: u16,
}

/// Instructions of one function that run one after another.
#[derive(Clone, Debug)]
pub struct Block {
    /// The function.
    pub function: FunctionId,
    /// The block starts at the function's entry.
    pub is_entry: bool,
    /// What the function is for.
    pub role: Role,
    /// What the user's rules say of the function.
    pub mark: Option<Arc<Mark>>,
    /// The function is one that the pipeline's window waits for.
    pub opens_window: bool,
    /// It is one instruction whose unaligned access the kernel carried out.
    pub fixed_up: bool,
    /// The instructions; at least one.
    pub steps: Vec<Step>,
    /// In the order of the record's words.
    pub operands: Vec<Operand>,
    /// The instruction that leads out of the block: the branch, or else the last one. When the block is only a delay
    /// slot, this is the branch before it, which an earlier record has counted as an instruction.
    pub exit_site: Step,
}

/// How control leaves a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Transfer {
    /// On to the next instruction.
    #[default]
    Next,
    /// To a fixed address.
    Jump,
    /// To a fixed address, leaving a return address.
    Call,
    /// To a computed address.
    IndirectJump,
    /// To a computed address, leaving a return address.
    IndirectCall,
    /// To a return address.
    Return,
}

impl Transfer {
    /// Whether the record ends with the stack pointer.
    #[inline]
    pub const fn records_stack_pointer(self) -> bool {
        !matches!(self, Self::Next | Self::Jump)
    }

    /// Whether the record holds the target, which is not known before the instruction runs.
    #[inline]
    pub const fn is_computed(self) -> bool {
        self.is_indirect() || matches!(self, Self::Return)
    }

    /// How many words it adds to the end of a record.
    #[inline]
    pub const fn words(self) -> usize {
        self.is_computed() as usize + self.records_stack_pointer() as usize
    }

    /// Whether it leaves a return address.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::IndirectCall)
    }

    /// Whether it counts as an indirect branch.
    #[inline]
    pub const fn is_indirect(self) -> bool {
        matches!(self, Self::IndirectJump | Self::IndirectCall)
    }
}

/// How a path ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Exit {
    /// Where control goes.
    pub transfer: Transfer,
    /// The conditions that were tested on the way, `true` for taken. Only `repe` and `repne` test two.
    pub decisions: &'static [bool],
}

/// One way through a block.
#[derive(Clone, Debug)]
pub struct Path {
    /// The block.
    pub block: Arc<Block>,
    /// How many of its instructions complete.
    pub step_count: usize,
    /// How many of its operands are recorded.
    pub operand_count: usize,
    /// How it ends.
    pub exit: Exit,
}

impl Path {
    /// The instructions that complete. There are none if the block is a delay slot that is cancelled.
    pub fn steps(&self) -> &[Step] {
        &self.block.steps[..self.step_count]
    }

    /// What the words after the header hold.
    pub fn operands(&self) -> &[Operand] {
        &self.block.operands[..self.operand_count]
    }
}

/// Something that happens between two instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A thread comes into being, and gets the next [`ThreadId`].
    Spawn {
        /// The guest's process id.
        pid: u32,
        /// The guest's thread id.
        tid: u32,
        /// The thread that made it. The first thread of a process starts with that one's call stack.
        parent: Option<ThreadId>,
    },
    /// The records that follow are this thread's, on this hardware context.
    Switch {
        /// The thread.
        thread: ThreadId,
        /// The context.
        context: usize,
    },
    /// A hardware context is given another thread, or none.
    Assign {
        /// The context.
        context: usize,
        /// The thread.
        thread: Option<ThreadId>,
        /// The cycles so far that the records before do not account for, such as idle ones.
        other_cycles: u64,
    },
    /// A hardware context joins one of the policy's four groups.
    Group {
        /// The context.
        context: usize,
        /// The group; 3 is the most favoured.
        group: u8,
    },
    /// The policy changes.
    Policy(Policy),
    /// The thread starts a new program.
    Restart(ThreadId),
    /// The thread enters a signal handler.
    EnterHandler(ThreadId),
    /// The thread returns from its innermost signal handler.
    LeaveHandler(ThreadId),
    /// So many cycles of the run have now passed with the core idle or the model off. Only for the pipeline's window.
    Untimed(u64),
    /// A stamp is wanted.
    Stamp(stamp::Request),
    /// Something is asked of the counts.
    Request {
        /// The thread that asks, unless the user does.
        from: Option<ThreadId>,
        /// What is asked.
        request: Request,
        /// As in [`Self::Assign`].
        other_cycles: u64,
    },
}

impl Notice {
    /// Whether a model must empty its caches first.
    pub fn empties_caches(&self) -> bool {
        matches!(self, Self::Request { request: Request::Instrument(_), .. })
    }
}

/// How a core chooses among the hardware contexts that are ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Each in turn.
    RoundRobin,
    /// The groups lead in the ratio 8:4:2:1, and the contexts of a group take turns.
    Weighted,
    /// The highest group always leads.
    Priority,
}

impl Policy {
    /// Every policy.
    pub const ALL: [Self; 3] = [Self::RoundRobin, Self::Weighted, Self::Priority];
    /// Their names, in the same order.
    pub const NAMES: &[&str] = &["round-robin", "weighted", "priority"];
}

/// A stretch of the trace.
#[derive(Default)]
pub struct Chunk {
    /// Room for the records.
    pub buffer: Vec<u64>,
    /// How many words of the buffer are in use.
    pub len: usize,
    /// The paths that are new since the last chunk, in the order of their ids.
    pub paths: Vec<Path>,
    /// One for each notice record.
    pub notices: Vec<Notice>,
    /// The stamps that are wanted, if the records are for a hardware context's queue.
    pub marks: Vec<stamp::Mark>,
}

impl Chunk {
    /// The records.
    pub fn words(&self) -> &[u64] {
        &self.buffer[..self.len]
    }

    /// Appends a record.
    pub fn push_record(&mut self, path: PathId, words: &[u64]) {
        self.buffer[self.len] = Header::new(path, 1 + words.len()).0;
        self.buffer[self.len + 1..][..words.len()].copy_from_slice(words);
        self.len += 1 + words.len();
    }

    /// Appends whole records.
    pub fn push_records(&mut self, words: &[u64]) {
        self.buffer[self.len..][..words.len()].copy_from_slice(words);
        self.len += words.len();
    }

    /// Appends a notice.
    pub fn push_notice(&mut self, notice: Notice) {
        self.notices.push(notice);
        self.push_record(Header::NOTICE, &[]);
    }

    /// Keeps only the paths and the notices.
    pub fn drop_records(&mut self) {
        self.len = self.notices.len();
        self.buffer[..self.len].fill(Header::new(Header::NOTICE, 1).0);
    }

    /// Makes the chunk empty, keeping its room.
    pub fn clear(&mut self) {
        self.len = 0;
        self.paths.clear();
        self.notices.clear();
        self.marks.clear();
    }
}
