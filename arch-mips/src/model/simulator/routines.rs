//! The ways into and out of [compiled paths](super::compiler).
//!
//! | Register | Content |
//! | --- | --- |
//! | `rbp` | The [`Core`] |
//! | `rbx` | The record |
//! | `r12` | The state of the pipeline |
//! | `r13` | The time of the record, plus the index of the operand |
//! | `r14` | The slots of the TLB that data goes to first |
//! | `r15` | The slots of the data cache |
//! | `r8` | The offset of the process |
//! | `r9` | The leases on the instruction cache |
//! | `r10` | The memo's shortcuts |
//! | `r11` | The code for each path |

use std::mem::{offset_of, transmute};

use pwb_counters::PathId;
use pwb_counters::machine_code::{Jump, Label, Section, snippet};
use pwb_counters::reader::Record;
use pwb_counters::trace::Header;

use super::Core;
use super::compiler::Compiler;
use crate::model::lookup::{Lookup, Prepared};
use crate::model::memo::{Outcome, State};

/// The addresses that compiled code works with. They hold while it runs, since no path is added and no cache emptied.
#[derive(Default)]
pub struct Addresses {
    pub end: usize,
    pub paths: usize,
    pub code_tlb: usize,
    pub counters: usize,
    pub returns: usize,
    data_tlb: usize,
    dcache: usize,
    leases: usize,
    shortcuts: usize,
    entries: usize,
    compiler: usize,
}

/// The code that all paths share.
#[derive(Clone, Copy)]
pub struct Routines {
    enter: Label,
    pub leave: Label,
    /// Takes a record through [`Core::outcome`] instead, and goes on to the next.
    pub interpret: Label,
    /// Is called if a quick look has not found the page of the code.
    pub translate_code: Label,
    /// The same for the page of the address in `rsi`, and also uses its line. `edx` says whether it is stored to.
    pub access: Label,
    /// The same for the line alone.
    pub use_line: Label,
    /// Is called to look up an operand of any kind.
    pub look_up_operand: Label,
    /// Is called to take the record through the predictors. `ecx` then says whether they were wrong.
    pub predict: Label,
    /// Is called if no shortcut has the outcome, with that in `ecx`. It sets the state, and puts the variant in `eax`.
    pub recall: Label,
}

/// Goes to the code for the record, unless the records have ended. A notice has the entry before the first.
pub fn dispatch(code: &mut Section, leave: Label) {
    dispatch_expecting(code, leave, None);
}

/// The host predicts a test for a likely path, with two jumps that seldom vary, better than one jump.
pub fn dispatch_expecting(code: &mut Section, leave: Label, likely: Option<PathId>) {
    const { assert!(Header::NOTICE.0 as i32 == -1) };
    code.add(snippet!("cmp rbx, [rbp + {end}]"; end = offset_of!(Core, addresses.end)), &[]);
    code.jump(Jump::IF_NOT_BELOW, leave).add(snippet!("movsxd rax, dword ptr [rbx + 1]"), &[]);
    if let Some(likely) = likely {
        code.add(snippet!("cmp eax, {hole}", "jne 2f", "jmp [r11 + rax * 8]", "2:"), &[likely.index()]);
    }
    code.add(snippet!("jmp [r11 + rax * 8]"), &[]);
}

/// Loads the registers that a call loses.
fn restore(code: &mut Section) -> &mut Section {
    let restore = snippet!(
        "mov r8, [rbp + {offset}]",
        "mov r9, [rbp + {leases}]",
        "mov r10, [rbp + {shortcuts}]",
        "mov r11, [rbp + {entries}]";
        offset = offset_of!(Core, lookup.offset),
        leases = offset_of!(Core, addresses.leases),
        shortcuts = offset_of!(Core, addresses.shortcuts),
        entries = offset_of!(Core, addresses.entries)
    );
    code.add(restore, &[])
}

/// The function may be too far for a direct call.
fn call(code: &mut Section, function: *const ()) -> &mut Section {
    let call = snippet!("movabs rax, {hole} << 32 | {hole}", "call rax");
    restore(code.add(call, &[function.addr(), function.addr() >> 32]))
}

/// Writes a routine that paths call. It calls a function in turn, between two snippets.
fn callback(code: &mut Section, before: &[u8], function: *const (), after: &[u8]) -> Label {
    let label = code.here();
    call(code.add(snippet!("push rax"), &[]).add(before, &[]), function).add(after, &[]);
    code.add(snippet!("pop rdx", "ret"), &[]);
    label
}

impl Routines {
    pub fn new(code: &mut Section) -> Self {
        const TIME: usize = offset_of!(Core, lookup.time);
        let leave = code.here();
        let store = snippet!(
            "mov [rbp + {time}], r13",
            "mov [rbp + {state}], r12d",
            "mov rax, rbx",
            "pop rdx; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
            "ret";
            time = TIME,
            state = offset_of!(Core, state)
        );
        let enter = code.add(store, &[]).here();
        let load = snippet!(
            "push rbp; push rbx; push r12; push r13; push r14; push r15; push rax",
            "mov rbp, rdi",
            "mov rbx, rsi",
            "mov r12d, [rbp + {state}]",
            "mov r13, [rbp + {time}]",
            "mov r14, [rbp + {data_tlb}]",
            "mov r15, [rbp + {dcache}]";
            time = TIME,
            state = offset_of!(Core, state),
            data_tlb = offset_of!(Core, addresses.data_tlb),
            dcache = offset_of!(Core, addresses.dcache)
        );
        dispatch(restore(code.add(load, &[])), leave);

        let arguments = snippet!("mov rdi, rbp", "mov rsi, rbx", "mov edx, r12d");
        let interpret = code.here();
        code.add(snippet!("mov [rbp + {time}], r13"; time = TIME), &[]).add(arguments, &[]);
        let go_on = snippet!(
            "mov r13, [rbp + {time}]",
            "mov [rbx + 1], eax",
            "shr rax, 32",
            "mov r12d, eax",
            "movzx eax, byte ptr [rbx]",
            "lea rbx, [rbx + rax * 8]";
            time = TIME
        );
        dispatch(call(code, Core::interpret as _).add(go_on, &[]), leave);

        let of_access = snippet!(
            "lea rdi, [rbp + {lookup}]",
            "add rsi, r8",
            "mov rcx, r13",
            "mov r8d, r12d";
            lookup = offset_of!(Core, lookup)
        );
        let timed = snippet!("mov rdi, rbp", "mov rsi, rbx", "mov rdx, r13", "mov ecx, r12d");
        Self {
            enter,
            leave,
            interpret,
            translate_code: callback(code, timed, Core::translate_code as _, &[]),
            access: callback(code, of_access, Lookup::access as _, &[]),
            use_line: callback(code, of_access, Lookup::use_line as _, &[]),
            look_up_operand: callback(code, timed, Core::look_up_operand as _, &[]),
            predict: callback(code, arguments, Core::predict as _, snippet!("movzx ecx, al")),
            recall: callback(code, arguments, Core::recall as _, snippet!("mov r12, rax", "shr r12, 32")),
        }
    }
}

impl Core {
    /// As [`Self::rewrite`], with compiled code for the paths that run often.
    pub(super) fn rewrite_compiled<'a>(
        &mut self,
        words: &'a mut [u64],
        paths: &[Prepared],
        compiler: &mut Compiler,
    ) -> &'a mut [u64] {
        let (Label(enter), records) = (compiler.routines.enter, words.as_mut_ptr_range());
        let [code_tlb, data_tlb, dcache, leases] = self.lookup.memory.addresses();
        self.addresses = Addresses {
            end: records.end as usize,
            paths: paths.as_ptr() as usize,
            code_tlb,
            counters: self.lookup.predictor.counters.as_mut_ptr() as usize,
            returns: self.lookup.predictor.returns.as_mut_ptr() as usize,
            data_tlb,
            dcache,
            leases,
            shortcuts: self.variants.memo.shortcuts.as_ptr() as usize,
            entries: compiler.entries(paths.len()) as usize,
            compiler: std::ptr::from_mut(compiler) as usize,
        };
        // SAFETY: that is the routine's signature, and it stops at a record of `words` or at their end.
        let read = unsafe {
            let enter = transmute::<usize, extern "sysv64" fn(*mut Self, *mut u64) -> *mut u64>(enter);
            enter(self, records.start).offset_from_unsigned(records.start)
        };
        &mut words[read..]
    }

    /// # Safety
    /// Compiled code must be at that record, and the results may be used only until it goes on.
    unsafe fn current<'a>(&self, record: *const u64) -> (&'a Prepared, Record<'a>) {
        // SAFETY: it has found the record's path among the entries, so there is one.
        unsafe {
            let record = Record::first_of(record);
            (&*(self.addresses.paths as *const Prepared).add(record.path().index()), record)
        }
    }

    unsafe extern "sysv64" fn interpret(&mut self, record: *const u64, state: State) -> Outcome {
        // SAFETY: only a routine calls this. No path's code is running, so the compiler may start afresh.
        let ((path, record), compiler) =
            unsafe { (self.current(record), &mut *(self.addresses.compiler as *mut Compiler)) };
        compiler.note_run(self, path, record);
        self.outcome(path, record, state).1
    }

    unsafe extern "sysv64" fn translate_code(&mut self, record: *const u64, time: u64) {
        // SAFETY: only a routine calls this.
        self.lookup.translate_code(unsafe { self.current(record) }.0, time);
    }

    unsafe extern "sysv64" fn look_up_operand(&mut self, record: *const u64, time: u64, state: State) {
        // SAFETY: only a routine calls this.
        let (path, record) = unsafe { self.current(record) };
        self.lookup.look_up_operand(path, record, time, state);
    }

    unsafe extern "sysv64" fn predict(&mut self, record: *const u64) -> bool {
        // SAFETY: only a routine calls this.
        let (path, record) = unsafe { self.current(record) };
        self.lookup.mispredicts(path, || record.target())
    }

    unsafe extern "sysv64" fn recall(&mut self, record: *const u64, state: State, mispredicted: u32) -> Outcome {
        // SAFETY: only a routine calls this.
        let (path, record) = unsafe { self.current(record) };
        self.recall_or_simulate(path, record.path(), (state, mispredicted != 0))
    }
}
