//! The ways into and out of [compiled paths](super::compiler).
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

use std::mem::{offset_of, transmute};
use std::ops::Range;
use std::ptr;

use super::callbacks::Callbacks;
use super::first_level::Slot;
use super::hierarchy::Hierarchy;
use super::running::{Prepared, State};
use crate::machine_code::{Label, Section, snippet};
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
pub(super) struct Registers {
    record: *const u64,
    pub end: *const u64,
    pub paths: *const Prepared,
    slots: *mut Slot,
    pub entries: *const Label,
    uses: *mut u64,
    callbacks: Callbacks,
}

// SAFETY: its pointers are followed only during `State::run_compiled`, which sets them.
unsafe impl Send for Registers {}

impl Registers {
    pub fn new(hierarchy: &Hierarchy) -> Self {
        Self {
            record: ptr::null(),
            end: ptr::null(),
            paths: ptr::null(),
            slots: ptr::null_mut(),
            entries: ptr::null(),
            uses: ptr::null_mut(),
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
            ..self.registers
        };
        // SAFETY: that is the routine's signature. No callback adds a path or empties a cache, so the pointers hold.
        let last = unsafe {
            let enter = transmute::<usize, extern "sysv64" fn(*mut Self, FunctionId) -> Passage>(enter);
            enter(self, first.link.function())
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
    /// Is called to make the load or store in `esi`, from the address in `rdx` to that in `r8`.
    pub access: Label,
    /// The same for a fetch.
    pub fetch: Label,
}

/// Loads the registers that a call loses.
fn restore(code: &mut Section) -> &mut Section {
    let restore = snippet!(
        "mov r8, [rbp + {entries}]",
        "mov r9, [rbp + {uses}]";
        entries = offset_of!(State, registers.entries),
        uses = offset_of!(State, registers.uses)
    );
    code.add(restore, &[])
}

/// Goes to the code for the record. A notice has the entry before the first.
pub(super) fn dispatch(code: &mut Section) -> &mut Section {
    const { assert!(Header::NOTICE.0 as i32 == -1) };
    code.add(snippet!("movsxd rax, dword ptr [rbx + 1]", "jmp qword ptr [r8 + rax * 8]"), &[])
}

/// Has the one of [`Callbacks`] at this offset follow the transfer to the record.
pub(super) fn arrive(code: &mut Section, callback: usize) -> &mut Section {
    let call = snippet!(
        "mov rdi, rbp",
        "mov rsi, rbx",
        "mov rdx, r10",
        "call qword ptr [rbp + {hole}]",
        "mov r10, rax",
        "pxor xmm0, xmm0"
    );
    restore(code.add(call, &[offset_of!(State, registers.callbacks) + callback]))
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
            "mov r15, [rbp + {slots}]",
            "movdqu xmm0, [rbp + {pending}]";
            pending = offset_of!(State, pending),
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
            "movdqu [rbp + {pending}], xmm0",
            "pop rax; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
            "mov rax, r10",
            "ret";
            pending = offset_of!(State, pending),
            record = offset_of!(State, registers.record),
            time = offset_of!(State, time),
            history = offset_of!(State, predictor.history)
        );
        code.add(store, &[]);

        let change = code.here();
        dispatch(arrive(code, offset_of!(Callbacks, transfer)));

        let [access, fetch] = [offset_of!(Callbacks, access), offset_of!(Callbacks, fetch)].map(|callback| {
            let label = code.here();
            let call = snippet!(
                "sub rsp, 24",
                "movdqa [rsp], xmm0",
                "mov rdi, rbp",
                "lea rcx, [r13 + 1]",
                "add r13, 3",
                "call qword ptr [rbp + {hole}]",
                "movdqa xmm0, [rsp]",
                "add rsp, 24"
            );
            restore(code.add(call, &[offset_of!(State, registers.callbacks) + callback])).add(snippet!("ret"), &[]);
            label
        });
        Self { enter, leave, change, access, fetch }
    }
}
