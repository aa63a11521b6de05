//! The ways into and out of [compiled paths](super::writer).
//!
//! | Register | Content |
//! | --- | --- |
//! | `rbp` | The [`State`] |
//! | `rbx` | The record |
//! | `r12` | The [`Prepared`] paths |
//! | `r13` | [`State::time`] |
//! | `r14` | The predictor's history |
//! | `r15` | The slots of the data cache |
//! | `r8` | The code for each path |
//! | `r9` | The uses of the lines of code |
//! | `r10` | Between records, a [`Passage`] |
//! | `xmm0` | [`State::pending`] |
//! | `xmm2` | [`State::given`] |

use std::mem::{offset_of, transmute};
use std::ops::Range;
use std::ptr;

use super::WORDS;
use super::callbacks::Callbacks;
use super::first_level::Slot;
use super::hierarchy::Hierarchy;
use super::running::{Prepared, State};
use super::shortcuts::Shortcuts;
use crate::books::{Books, Reins};
use crate::machine_code::{Jump, Label, Section, snippet};
use crate::trace::Header;
use crate::{FunctionId, PathId};

/// How one record leads to the next.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Passage(pub u64);

impl Passage {
    /// If the next record is of the function `stays_in`, the call stack need not hear of it.
    #[inline(always)]
    pub fn new(from: PathId, stays_in: FunctionId) -> Self {
        Self(u64::from(from.0) << 32 | u64::from(stays_in.0))
    }

    #[inline(always)]
    pub fn from(self) -> PathId {
        PathId((self.0 >> 32) as u32)
    }
}

/// What compiled code starts with.
#[repr(C)]
pub(super) struct Registers {
    pub end: *const u64,
    pub reins: Reins,
    record: *const u64,
    pub paths: *const Prepared,
    slots: *mut Slot,
    entries: *const Label,
    uses: *mut u64,
    callbacks: Callbacks,
}

// SAFETY: its pointers are followed only during `State::run_compiled`, which sets them.
unsafe impl Send for Registers {}

impl Registers {
    pub fn new(hierarchy: &Hierarchy, books: &mut Books<WORDS>) -> Self {
        Self {
            record: ptr::null(),
            end: ptr::null(),
            paths: ptr::null(),
            slots: ptr::null_mut(),
            entries: ptr::null(),
            uses: ptr::null_mut(),
            reins: books.lend_reins(),
            callbacks: Callbacks::new(hierarchy),
        }
    }
}

impl State {
    /// Runs compiled paths, from `first` on, until one is not compiled or the records end. Gives the last, and the end
    /// of its record.
    pub(super) fn run_compiled<'a>(
        &mut self,
        first: &Prepared,
        records: Range<*const u64>,
        paths: &'a [Prepared],
    ) -> (&'a Prepared, *const u64) {
        let compiler = self.compiler.as_ref().expect("a path is compiled");
        let Label(enter) = compiler.routines.enter;
        self.registers = Registers {
            record: records.start,
            end: records.end,
            paths: paths.as_ptr(),
            slots: self.hierarchy.dcache.slots.as_mut_ptr(),
            entries: compiler.entries(),
            uses: self.hierarchy.icache.uses.as_mut_ptr(),
            reins: self.books.lend_reins(),
            ..self.registers
        };
        // SAFETY: that is the routine's signature. No callback adds a path or empties a cache, so the pointers hold.
        let last = unsafe {
            let enter = transmute::<usize, extern "sysv64" fn(*mut Self, FunctionId) -> Passage>(enter);
            let last = enter(self, first.link.function());
            self.books.take_back(&self.registers.reins);
            last
        };
        (&paths[last.from().index()], self.registers.record)
    }
}

/// The code that all paths share.
#[derive(Clone, Copy)]
pub(super) struct Routines {
    enter: Label,
    pub leave: Label,
    /// Has the call stack follow the transfer to the record, and starts that again.
    pub change: Label,
    pub shortcuts: Shortcuts,
    /// Is called to make the load or store in `esi`, from the address in `rdx` to that in `r8`.
    pub access: Label,
    /// The same for a fetch, with its lines in `r8`.
    pub fetch: Label,
}

/// Stores the registers that a call loses and that may have changed.
fn save(code: &mut Section) -> &mut Section {
    let save = snippet!(
        "movdqu [rbp + {pending}], xmm0",
        "movdqu [rbp + {given}], xmm2";
        pending = offset_of!(State, pending),
        given = offset_of!(State, given)
    );
    code.add(save, &[])
}

/// Loads all that a call loses.
fn restore(code: &mut Section) -> &mut Section {
    let restore = snippet!(
        "mov r8, [rbp + {entries}]",
        "mov r9, [rbp + {uses}]",
        "movdqu xmm0, [rbp + {pending}]",
        "movdqu xmm2, [rbp + {given}]";
        entries = offset_of!(State, registers.entries),
        uses = offset_of!(State, registers.uses),
        pending = offset_of!(State, pending),
        given = offset_of!(State, given)
    );
    code.add(restore, &[])
}

/// A routine that calls the one of [`Callbacks`] at this offset, between two snippets.
fn call_back(code: &mut Section, before: &[u8], callback: usize, after: &[u8]) -> Label {
    let label = code.here();
    let call = snippet!("push rax", "mov rdi, rbp", "call qword ptr [rbp + {hole}]", "pop rcx");
    save(code).add(before, &[]).add(call, &[offset_of!(State, registers.callbacks) + callback]);
    restore(code).add(after, &[]);
    label
}

/// Goes to the code for the record. A notice has the entry before the first.
///
/// The two paths of a block have ids in a row, so each jump mostly has one target, which the host predicts better.
pub(super) fn dispatch(code: &mut Section) -> &mut Section {
    const { assert!(Header::NOTICE.0 as i32 == -1) };
    code.add(
        snippet!(
            "movsxd rax, dword ptr [rbx + 1]",
            "test al, 1",
            "jnz 2f",
            "jmp qword ptr [r8 + rax * 8]",
            "2: jmp qword ptr [r8 + rax * 8]"
        ),
        &[],
    )
}

impl Routines {
    pub fn new(code: &mut Section) -> Self {
        let enter = code.here();
        let load = snippet!(
            "push rbp; push rbx; push r12; push r13; push r14; push r15; push rax",
            "mov rbp, rdi",
            "mov r10d, esi",
            "mov rbx, [rbp + {record}]",
            "mov r12, [rbp + {paths}]",
            "mov r13, [rbp + {time}]",
            "mov r14, [rbp + {history}]",
            "mov r15, [rbp + {slots}]";
            record = offset_of!(State, registers.record),
            paths = offset_of!(State, registers.paths),
            time = offset_of!(State, time),
            history = offset_of!(State, predictor.history),
            slots = offset_of!(State, registers.slots)
        );
        dispatch(restore(code.add(load, &[])));

        let leave = code.here();
        let store = snippet!(
            "mov [rbp + {record}], rbx",
            "mov [rbp + {time}], r13",
            "mov [rbp + {history}], r14",
            "pop rax; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
            "mov rax, r10",
            "ret";
            record = offset_of!(State, registers.record),
            time = offset_of!(State, time),
            history = offset_of!(State, predictor.history)
        );
        save(code).add(store, &[]);

        let arguments = snippet!("mov rsi, rbx", "mov rdx, r10");
        let transfer = call_back(code, arguments, offset_of!(Callbacks, transfer), snippet!("mov r10, rax", "ret"));
        let change = code.here();
        dispatch(code.jump(Jump::CALL, transfer));

        let [access, fetch] = [offset_of!(Callbacks, access), offset_of!(Callbacks, fetch)]
            .map(|callback| call_back(code, snippet!("lea rcx, [r13 + 1]", "add r13, 3"), callback, snippet!("ret")));
        Self { enter, leave, change, shortcuts: Shortcuts::new(code, transfer), access, fetch }
    }
}
