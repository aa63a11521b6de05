//! Compiles each path that runs often into host code.
//!
//! That code does what [`Core::outcome`] does for hits and for a remembered outcome, in fewer instructions, and calls
//! the same functions for all else. The host also predicts it better than a loop that all paths share. The registers are
//! listed with the [`routines`](super::routines).

use std::mem::offset_of;

use pwb_counters::PathId;
use pwb_counters::machine_code::{Arena, Jump, Label, snippet};
use pwb_counters::predictor::{WRONG, lesson};
use pwb_counters::reader::{Record, WORDS_AHEAD};
use pwb_counters::trace::{Header, OperandKind, Transfer};
use pwb_emu::PAGE_SIZE;

use super::Core;
use super::routines::{Routines, dispatch_expecting};
use crate::model::lookup::{Prepared, TICK};
use crate::model::memo::{SHORTCUTS, Shortcut, Situation};
use crate::model::memory::{FOLD, HASH_BITS, Lease, Slot};

/// A path is compiled once it has run this often, which has then cost about as much.
const HOT_RUNS: u8 = 64;

/// No path takes more bytes in a section.
const LONGEST_CODE: usize = 32 << 10;

/// Further paths lie too far off for a 32-bit offset.
const MOST_PATHS: usize = i32::MAX as usize / size_of::<Prepared>();

const WORD: usize = size_of::<u64>();

pub struct Compiler {
    arena: Arena,
    pub routines: Routines,
    /// Where the cold code of the paths starts.
    routines_end: usize,
    /// What a notice is given to, and then a record of each path.
    entries: Vec<Label>,
    /// By path: how often it has run without code, up to [`HOT_RUNS`].
    runs: Vec<u8>,
}

impl Compiler {
    pub fn new() -> Option<Self> {
        let mut arena = Arena::new()?;
        let routines = Routines::new(&mut arena.cold);
        Some(Self { routines_end: arena.cold.len, arena, routines, entries: vec![routines.leave], runs: Vec::new() })
    }

    /// Those of so many paths.
    pub fn entries(&mut self, paths: usize) -> *const Label {
        self.entries.resize(1 + paths, self.routines.interpret);
        self.runs.resize(paths, 0);
        self.entries.as_ptr().wrapping_add(1)
    }

    /// Notes a run that compiled code has not dealt with, and compiles the path if it has become hot.
    #[inline(always)]
    pub fn note_run(&mut self, core: &Core, path: &Prepared, record: Record) {
        let runs = &mut self.runs[record.path().index()];
        if *runs < HOT_RUNS {
            *runs += 1;
            if *runs == HOT_RUNS && record.path().index() < MOST_PATHS {
                self.compile(core, path, record);
            }
        }
    }

    #[inline(never)]
    fn compile(&mut self, core: &Core, path: &Prepared, record: Record) {
        let Arena { hot, cold, .. } = &mut self.arena;
        if hot.room().min(cold.room()) < LONGEST_CODE {
            (hot.len, cold.len) = (0, self.routines_end);
            self.entries[1..].fill(self.routines.interpret);
            self.runs.fill(0);
        }
        let (id, after) = (record.path().index(), record.words().as_ptr_range().end);
        // SAFETY: unless the records end there, another starts.
        let next = (after.addr() < core.addresses.end).then(|| Header(unsafe { *after }).path());
        self.entries[1 + id] = hot.here();
        Writer { core, arena: &mut self.arena, routines: &self.routines, id, path }
            .write(1 + record.words().len(), next);
    }
}

/// Writes the code of one path.
struct Writer<'a> {
    core: &'a Core,
    arena: &'a mut Arena,
    routines: &'a Routines,
    id: usize,
    path: &'a Prepared,
}

impl Writer<'_> {
    /// Its records have so many words, and `next` has just followed one.
    fn write(&mut self, words: usize, next: Option<PathId>) {
        self.fetch();
        let operands = self.path.path.operands();
        for (nth, operand) in operands.iter().enumerate() {
            if nth > 0 {
                self.arena.hot.add(snippet!("inc r13"), &[]);
            }
            match operand.kind {
                OperandKind::Load | OperandKind::Store => self.access(nth, operand.kind == OperandKind::Store),
                OperandKind::Prefetch | OperandKind::Value => {
                    self.arena.hot.jump(Jump::CALL, self.routines.look_up_operand);
                }
            }
        }
        self.predict(words);
        self.recall();
        if operands.len() > 1 {
            self.arena.hot.add(snippet!("sub r13, {hole}"), &[operands.len() - 1]);
        }
        dispatch_expecting(self.arena.hot.add(snippet!("add rbx, {hole}"), &[words * WORD]), self.routines.leave, next);
    }

    /// Ends some cold code, which has a routine do what the hot code since the jump to it does.
    fn call_and_go_on(&mut self, routine: Label) {
        let Arena { hot, cold, .. } = self.arena;
        cold.jump(Jump::CALL, routine).jump(Jump::ALWAYS, hot.here());
    }

    fn fetch(&mut self) {
        let (Arena { hot, cold, .. }, lease) = (&mut *self.arena, self.id * size_of::<Lease>());
        hot.add(snippet!("cmp byte ptr [r9 + {hole}], 0"), &[lease + offset_of!(Lease, holds)]);
        hot.jump(Jump::IF_EQUAL, self.routines.interpret);
        let start = snippet!(
            "add r13, {hole}",
            "mov [r9 + {hole}], r13",
            "prefetchw [rbx + {ahead}]",
            "pxor xmm0, xmm0",
            "movups [rbp + {incidents}], xmm0";
            ahead = WORDS_AHEAD * WORD,
            incidents = offset_of!(Core, lookup.incidents.summary)
        );
        hot.add(start, &[TICK as usize, lease + offset_of!(Lease, last_run)]);

        let page = &self.path.page.0;
        let [line, used, way] = [offset_of!(Slot, line), offset_of!(Slot, used), offset_of!(Slot, way)]
            .map(|field| usize::from(page.hash) * size_of::<Slot>() + field);
        let compare = snippet!(
            "mov eax, {hole}",
            "add rax, r8",
            "shr rax, {byte}",
            "mov rdx, [rbp + {hole}]",
            "cmp rax, [rdx + {hole}]"
        );
        let numbers = [page.address as usize, PAGE_SIZE.ilog2() as usize, offset_of!(Core, addresses.code_tlb), line];
        hot.add(compare, &numbers).jump(Jump::IF_NOT_EQUAL, cold.here());
        let note = snippet!(
            "mov [rdx + {hole}], r13",
            "mov eax, [rdx + {hole}]",
            "mov rdx, [rbp + {hole}]",
            "mov [rdx + {hole}], eax"
        );
        let bookmark = self.id * size_of::<Prepared>() + offset_of!(Prepared, page.0.way);
        hot.add(note, &[used, way, offset_of!(Core, addresses.paths), bookmark]);
        self.call_and_go_on(self.routines.translate_code);
    }

    fn access(&mut self, nth: usize, is_store: bool) {
        let (Arena { hot, cold, .. }, operand) = (&mut *self.arena, (1 + nth) * WORD);
        let [page_shift, line_shift] = self.core.lookup.memory.data_shifts();
        // From the number of a line to the offset of its slot, as in `Store::use_quickly`.
        let hash = snippet!(
            "imul edx, eax, {fold}",
            "shr edx, {shift}",
            "and edx, {mask}";
            fold = FOLD,
            shift = HASH_BITS - size_of::<Slot>().ilog2(),
            mask = ((1 << HASH_BITS) - 1) * size_of::<Slot>()
        );
        let page = snippet!("mov rcx, [rbx + {hole}]", "add rcx, r8", "mov rax, rcx", "shr rax, {byte}");
        hot.add(page, &[operand, page_shift]).add(hash, &[]);
        hot.add(snippet!("cmp rax, [r14 + rdx + {line}]"; line = offset_of!(Slot, line)), &[]);
        let arguments = snippet!("mov rsi, [rbx + {hole}]", "mov edx, {hole}");
        hot.jump(Jump::IF_NOT_EQUAL, cold.here());
        cold.add(arguments, &[operand, is_store.into()]).jump(Jump::CALL, self.routines.access);
        // This is written again once it is known where the access ends.
        let way_back = cold.len;
        cold.jump(Jump::ALWAYS, hot.here());

        hot.add(snippet!("mov [r14 + rdx + {used}], r13"; used = offset_of!(Slot, used)), &[]);
        hot.add(snippet!("mov rax, rcx", "shr rax, {byte}"), &[line_shift]).add(hash, &[]);
        hot.add(snippet!("cmp rax, [r15 + rdx + {line}]"; line = offset_of!(Slot, line)), &[]);
        hot.jump(Jump::IF_NOT_EQUAL, cold.here());
        hot.add(snippet!("mov [r15 + rdx + {byte}], r13"), &[offset_of!(Slot, used) + usize::from(is_store) * WORD]);
        cold.len = way_back;
        cold.jump(Jump::ALWAYS, hot.here()).add(arguments, &[operand, is_store.into()]);
        self.call_and_go_on(self.routines.use_line);
    }

    /// Leaves [`Situation::MISPREDICTED`] or zero in `ecx`.
    fn predict(&mut self, words: usize) {
        const TOP: usize = offset_of!(Core, lookup.predictor.top);
        let (hot, predictor, branch) = (&mut self.arena.hot, &self.core.lookup.predictor, &self.path.branch);
        let (returns, depth) = (offset_of!(Core, addresses.returns), predictor.returns.len());
        let wrong = Situation::MISPREDICTED as usize;
        match (branch.decision, branch.transfer) {
            (Some(taken), Transfer::Next | Transfer::Jump) if !predictor.votes => {
                let learn = snippet!(
                    "mov rdx, [rbp + {hole}]",
                    "movzx ecx, byte ptr [rdx + {hole}]",
                    "mov eax, {hole}",
                    "shr eax, cl",
                    "mov [rdx + {hole}], al",
                    "and eax, {wrong}",
                    "shr eax, {shift}",
                    "mov ecx, eax";
                    wrong = WRONG,
                    shift = WRONG.ilog2() - Situation::MISPREDICTED.ilog2()
                );
                let (counters, counter) = (offset_of!(Core, addresses.counters), branch.counter as usize);
                hot.add(learn, &[counters, counter, lesson(taken) as usize, counter]);
            }
            (None, Transfer::Return) if depth > 0 => {
                let pop = snippet!(
                    "mov rax, [rbp + {hole}]",
                    "mov rdx, [rbp + {hole}]",
                    "mov ecx, [rdx + rax * 4]",
                    "mov dword ptr [rdx + rax * 4], 0",
                    "mov edx, {hole}",
                    "sub eax, 1",
                    "cmovb eax, edx",
                    "mov [rbp + {hole}], rax",
                    "sub ecx, [rbx + {hole}]",
                    "mov edx, {hole}",
                    "cmovne ecx, edx"
                );
                hot.add(pop, &[TOP, returns, depth - 1, TOP, (words - 2) * WORD, wrong]);
            }
            (None, transfer) if depth > 0 && (!transfer.is_indirect() || predictor.targets.is_empty()) => {
                let push = snippet!(
                    "mov rax, [rbp + {hole}]",
                    "xor ecx, ecx",
                    "inc eax",
                    "cmp eax, {hole}",
                    "cmove eax, ecx",
                    "mov [rbp + {hole}], rax",
                    "mov rdx, [rbp + {hole}]",
                    "mov dword ptr [rdx + rax * 4], {hole}"
                );
                if transfer.is_call() {
                    hot.add(push, &[TOP, depth, TOP, returns, branch.return_address as usize]);
                }
                hot.add(snippet!("mov ecx, {hole}"), &[wrong * usize::from(transfer.is_indirect())]);
            }
            _ => {
                hot.jump(Jump::CALL, self.routines.predict).add(snippet!("imul ecx, ecx, {hole}"), &[wrong]);
            }
        }
    }

    /// Looks for the outcome as `Memo::recall_quickly` does, and writes the variant over the path.
    fn recall(&mut self) {
        let (Arena { hot, cold, .. }, key) = (&mut *self.arena, self.path.key.0 as usize);
        let look = snippet!(
            "movabs rax, {hole} << 32 | {hole}",
            "xor rax, [rbp + {fingerprint}]",
            "xor rax, rcx",
            "xor rax, r12",
            "mov edx, eax",
            "and edx, {mask}",
            "cmp rax, [r10 + rdx + {situation}]";
            fingerprint = offset_of!(Core, lookup.incidents.summary.fingerprint),
            mask = (SHORTCUTS - 1) * size_of::<Shortcut>(),
            situation = offset_of!(Shortcut, 0)
        );
        hot.add(look, &[key, key >> 32]).jump(Jump::IF_NOT_EQUAL, cold.here());
        let take = snippet!(
            "mov eax, [r10 + rdx + {variant}]",
            "mov r12d, [r10 + rdx + {state}]";
            variant = offset_of!(Shortcut, 1),
            state = offset_of!(Shortcut, 2)
        );
        hot.add(take, &[]);
        self.call_and_go_on(self.routines.recall);
        self.arena.hot.add(snippet!("mov [rbx + 1], eax"), &[]);
    }
}
