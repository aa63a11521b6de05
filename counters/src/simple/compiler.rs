//! Compiles each path that runs often into host code for its usual case: all hits.
//!
//! A loop over the records takes more than twice the instructions, and the host predicts its branches badly, since all
//! paths share them. The code of a path does what [`Visitor::visit`](crate::reader::Visitor::visit) does for it, calls
//! the same functions for a miss and for a change of function, and jumps to the code for the next record. The registers
//! are listed with the [`routines`](super::routines).

use std::mem::offset_of;

use super::callbacks::Callbacks;
use super::first_level::{HASHED_SLOTS, LineId, Slot};
use super::hierarchy::Access;
use super::lanes::Lane;
use super::predictor::{HISTORIES, Predictor};
use super::routines::{Passage, Routines, arrive, dispatch};
use super::running::{Prepared, State};
use crate::machine_code::{Arena, Jump, Label, snippet};
use crate::predictor::{WRONG, lesson};
use crate::reader::{Record, WORDS_AHEAD};
use crate::trace::{Path, Transfer};
use crate::{PathId, Role};

/// A path is compiled once it has run this often, which has then cost about as much.
const HOT_RUNS: u8 = 16;

/// No path takes more bytes in a section.
const LONGEST_CODE: usize = 32 << 10;

/// Further paths, or their lines, lie too far off for a 32-bit offset.
const MOST_PATHS: usize = 1 << 22;

const HOST_LINE: usize = 64;
const WORD: usize = size_of::<u64>();

pub(super) struct Compiler {
    arena: Arena,
    pub routines: Routines,
    /// Where the cold code of the paths starts.
    routines_end: usize,
    /// What a notice is given to, and then a record of each path: the way out, unless the path is compiled and listed.
    entries: Vec<Label>,
    /// By [`PathId`].
    stages: Vec<Stage>,
}

#[derive(Clone, Copy)]
enum Stage {
    Runs(u8),
    Compiled(Label),
}

impl Compiler {
    pub fn new() -> Option<Self> {
        let mut arena = Arena::new()?;
        let routines = Routines::new(&mut arena.cold);
        Some(Self { routines_end: arena.cold.len, arena, routines, entries: vec![routines.leave], stages: Vec::new() })
    }

    pub fn add_path(&mut self) {
        self.entries.push(self.routines.leave);
        self.stages.push(Stage::Runs(0));
    }

    /// That of the first path.
    pub fn entries(&self) -> *const Label {
        self.entries.as_ptr().wrapping_add(1)
    }

    /// Lets compiled code go on into a path, if that is compiled too.
    pub fn open(&mut self, id: PathId) {
        if let Stage::Compiled(code) = self.stages[id.index()] {
            self.entries[1 + id.index()] = code;
        }
    }

    pub fn close(&mut self, id: PathId) {
        self.entries[1 + id.index()] = self.routines.leave;
    }

    fn make_room(&mut self) {
        let Arena { hot, cold, .. } = &mut self.arena;
        if hot.room().min(cold.room()) < LONGEST_CODE {
            (hot.len, cold.len) = (0, self.routines_end);
            self.entries.fill(self.routines.leave);
            self.stages.fill(Stage::Runs(0));
        }
    }
}

impl State {
    /// Whether the path of a record that is about to be read has code, which it gets if it is hot.
    #[inline(always)]
    pub(super) fn is_compiled(&mut self, path: &Prepared, record: Record) -> bool {
        let Some(compiler) = &mut self.compiler else { return false };
        match &mut compiler.stages[record.path().index()] {
            Stage::Compiled(_) => true,
            Stage::Runs(HOT_RUNS) => self.paths.len() <= MOST_PATHS && self.compile(path, record),
            Stage::Runs(runs) => {
                *runs += 1;
                false
            }
        }
    }

    #[inline(never)]
    fn compile(&mut self, prepared: &Prepared, record: Record) -> bool {
        let (Some(mut compiler), id) = (self.compiler.take(), record.path()) else { return false };
        compiler.make_room();
        let code = compiler.arena.hot.here();
        let Compiler { arena, routines, .. } = &mut compiler;
        let path = &self.paths[id.index()].0;
        let mut writer = Writer { state: self, arena, routines, id, path, prepared, used: [false; 2] };
        writer.write(1 + record.words().len());
        compiler.stages[id.index()] = Stage::Compiled(code);
        compiler.open(id);
        self.compiler = Some(compiler);
        true
    }
}

/// Writes the code of one path.
struct Writer<'a> {
    state: &'a State,
    arena: &'a mut Arena,
    routines: &'a Routines,
    id: PathId,
    path: &'a Path,
    prepared: &'a Prepared,
    /// Whether the data cache, and the instruction cache, have been used at the present time.
    used: [bool; 2],
}

impl Writer<'_> {
    /// Its records have so many words.
    fn write(&mut self, words: usize) {
        let link = &self.prepared.link;
        for offset in (0..words * WORD).step_by(HOST_LINE) {
            self.arena.hot.add(snippet!("prefetcht0 [rbx + {hole}]"), &[WORDS_AHEAD * WORD + offset]);
        }
        let hot = self.arena.hot.add(snippet!("cmp r10d, {hole}"), &[link.function().index()]);
        hot.jump(Jump::IF_NOT_EQUAL, self.routines.change);
        for id in self.state.paths[self.id.index()].1.clone() {
            match &self.state.hierarchy.accesses[id as usize] {
                access if access.is_fetch() => self.fetch(id, access),
                access => self.access(id, access),
            }
        }
        self.arena.hot.add(snippet!("inc r13"), &[]);
        if self.state.predicts {
            self.predict(words);
        }
        self.count();

        let passage = Passage::new(self.id, link.stays_in()).0 as usize;
        let end = snippet!(
            "movabs r10, {hole} << 32 | {hole}",
            "add rbx, {hole}",
            "cmp rbx, [rbp + {end}]";
            end = offset_of!(State, registers.end)
        );
        let hot = self.arena.hot.add(end, &[passage, passage >> 32, words * WORD]);
        hot.jump(Jump::IF_NOT_BELOW, self.routines.leave);
        let callback = match (link.transfer, link.role()) {
            (Transfer::Call | Transfer::IndirectCall, Role::Body) => Some(offset_of!(Callbacks, call)),
            (Transfer::Return, _) => Some(offset_of!(Callbacks, return_)),
            (Transfer::IndirectJump, Role::Body) => Some(offset_of!(Callbacks, indirect_jump)),
            (Transfer::IndirectJump, Role::Stub) => Some(offset_of!(Callbacks, stub)),
            _ => None,
        };
        if let Some(callback) = callback.filter(|_| !self.state.books.is_watchful()) {
            arrive(hot, callback);
        }
        dispatch(hot);
    }

    /// Makes the time later than that of a cache's last use.
    fn move_time_past(&mut self, is_fetch: bool) {
        if self.used[usize::from(is_fetch)] {
            self.arena.hot.add(snippet!("inc r13"), &[]);
            self.used = [false; 2];
        }
        self.used[usize::from(is_fetch)] = true;
    }

    fn fetch(&mut self, id: u32, access: &Access) {
        let [first, last] = access.lines.map(|LineId(line)| line as usize * WORD);
        // Unless it is the path's first, it starts in the line that has just been used.
        let lines: &[usize] = if access.place == 0 && first != last { &[first, last] } else { &[last] };
        let miss = self.arena.cold.here();
        for &line in lines {
            self.move_time_past(true);
            let hot = self.arena.hot.add(snippet!("cmp qword ptr [r9 + {hole}], 0"), &[line]);
            hot.jump(Jump::IF_EQUAL, miss).add(snippet!("mov [r9 + {hole}], r13"), &[line]);
        }
        let address = self.prepared.link.address as usize + usize::from(access.place);
        self.arena.cold.add(snippet!("movabs rdx, {hole} << 32 | {hole}"), &[address, address >> 32]);
        self.call_and_go_on(self.routines.fetch, id);
    }

    fn access(&mut self, id: u32, access: &Access) {
        let (operand, line) = ((1 + usize::from(access.place)) * WORD, self.state.hierarchy.dcache.geometry.line);
        let miss = self.arena.cold.here();
        self.move_time_past(false);
        let hot = &mut self.arena.hot;
        if self.state.hierarchy.is_written_through(access) {
            hot.jump(Jump::ALWAYS, miss);
        } else {
            // The slot's offset is worked out as in `DataCache::misses`.
            let look_up = snippet!(
                "mov rax, [rbx + {hole}]",
                "mov ecx, [rbx + {hole}]",
                "xor ecx, eax",
                "shr ecx, {byte}",
                "and ecx, {slots}",
                "sub rax, [r15 + rcx + {base}]",
                "cmp rax, {hole}";
                slots = (HASHED_SLOTS - 1) * size_of::<Slot>(),
                base = offset_of!(Slot, base)
            );
            let (shift, limit) = (line.ilog2() - size_of::<Slot>().ilog2(), line - 1 - u64::from(access.last));
            hot.add(look_up, &[operand, operand + 1, shift as usize, limit as usize]).jump(Jump::IF_ABOVE, miss);
            hot.add(snippet!("mov [r15 + rcx + {used}], r13"; used = offset_of!(Slot, used)), &[]);
        }
        self.arena
            .cold
            .add(snippet!("mov rdx, [rbx + {hole}]", "lea r8, [rdx + {hole}]"), &[operand, access.last.into()]);
        self.call_and_go_on(self.routines.access, id);
    }

    fn call_and_go_on(&mut self, routine: Label, access: u32) {
        let Arena { hot, cold, .. } = self.arena;
        cold.add(snippet!("mov esi, {hole}"), &[access as usize]);
        cold.jump(Jump::CALL, routine).jump(Jump::ALWAYS, hot.here());
    }

    /// The offset of a field of the path's [`Prepared`].
    fn own(&self, field: usize) -> usize {
        self.id.index() * size_of::<Prepared>() + field
    }

    fn predict(&mut self, words: usize) {
        let (site, exit) = (self.path.block.exit_site.address, self.path.exit);
        if exit.transfer.is_indirect() {
            let compare = snippet!(
                "mov rcx, [rbx + {hole}]",
                "xor eax, eax",
                "cmp rcx, [rbp + {hole}]",
                "setne al",
                "mov [rbp + {hole}], rcx"
            );
            let target = offset_of!(State, predictor.targets) + Predictor::target_of(site) * WORD;
            self.arena.hot.add(compare, &[(words - 2) * WORD, target, target]);
            self.count_misprediction();
        }
        for &taken in exit.decisions {
            let learn = snippet!(
                "movzx ecx, byte ptr [rbp + r14 + {hole}]",
                "mov eax, {hole}",
                "shr eax, cl",
                "mov [rbp + r14 + {hole}], al",
                "movzx eax, al",
                "shr eax, {wrong}",
                "lea r14d, [r14 + r14 + {byte}]",
                "and r14d, {histories}";
                wrong = WRONG.ilog2(),
                histories = HISTORIES - 1
            );
            let counters = offset_of!(State, predictor.counters) + Predictor::counters_of(site);
            self.arena.hot.add(learn, &[counters, lesson(taken) as usize, counters, taken.into()]);
            self.count_misprediction();
        }
    }

    /// Adds `rax`, to one of the first two lanes.
    fn count_misprediction(&mut self) {
        let lane = Lane::of_misprediction(self.path.exit.transfer) as usize;
        let own = self.own(offset_of!(Prepared, mispredictions));
        let hot = self.arena.hot.add(snippet!("add [r12 + {hole}], rax"), &[own]);
        if lane > 0 {
            hot.add(snippet!("shl eax, {byte}"), &[lane * u16::BITS as usize]);
        }
        hot.add(snippet!("movd xmm1, eax", "paddq xmm0, xmm1"), &[]);
    }

    fn count(&mut self) {
        let fields = [offset_of!(Prepared, runs), offset_of!(Prepared, fixed)].map(|field| self.own(field));
        self.arena.hot.add(snippet!("inc qword ptr [r12 + {hole}]", "paddq xmm0, [r12 + {hole}]"), &fields);
    }
}
