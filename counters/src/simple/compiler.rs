//! Compiles each path that runs often into host code for its usual case: all hits.
//!
//! A loop over the records takes more than twice the instructions, and the host predicts its branches badly, since all
//! paths share them. The code of a path does what [`Visitor::visit`](crate::reader::Visitor::visit) does for it, calls
//! the same functions for a miss and for a change of function, and jumps to the code for the next record. The registers
//! are listed with the [`routines`](super::routines).

use std::mem::offset_of;

use super::first_level::{HASHED_SLOTS, LineId, Slot};
use super::hierarchy::Access;
use super::lanes::Lane;
use super::predictor::{HISTORIES, Predictor};
use super::routines::{Passage, Routines, dispatch};
use super::running::{Prepared, State};
use super::shortcuts::stay;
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

/// The farthest word that an offset of one byte reaches.
const NEAR: usize = 120;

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

    /// The id may be that of a notice.
    pub fn is_open(&self, id: PathId) -> bool {
        self.entries.get(1 + id.index()).is_some_and(|&entry| entry != self.routines.leave)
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
        let mut writer = Writer { state: self, arena, routines, id, path, prepared, used: [false; 2], passed: 0 };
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
    /// How many bytes of the record `rbx` has moved past.
    passed: usize,
}

impl Writer<'_> {
    /// Its records have so many words.
    fn write(&mut self, words: usize) {
        let link = &self.prepared.link;
        for offset in (0..words * WORD).step_by(HOST_LINE) {
            self.arena.hot.add(snippet!("prefetcht0 [rbx + {hole}]"), &[WORDS_AHEAD * WORD + offset]);
        }
        let hot = self.arena.hot.add(snippet!("cmp r10d, {hole}"), &[link.function().index()]);
        let is_watchful = self.state.books.is_watchful();
        hot.jump(Jump::IF_NOT_EQUAL, if is_watchful { self.routines.change } else { self.routines.shortcuts.change });
        for id in self.state.paths[self.id.index()].1.clone() {
            match &self.state.hierarchy.accesses[id as usize] {
                access if access.is_fetch() => self.fetch(id, access),
                access => self.access(id, access),
            }
        }
        self.arena.hot.add(snippet!("inc r13"), &[]);
        let count = snippet!(
            "lea rdx, [r12 + {hole}]",
            "inc qword ptr [rdx + {runs}]",
            "paddq xmm0, [rdx + {fixed}]";
            runs = offset_of!(Prepared, runs),
            fixed = offset_of!(Prepared, fixed)
        );
        self.arena.hot.add(count, &[self.id.index() * size_of::<Prepared>()]);
        self.reach(words * WORD, 0);
        if self.state.predicts {
            self.predict();
        }

        let passage = Passage::new(self.id, link.stays_in()).0 as usize;
        let end = snippet!(
            "movabs r10, {hole} << 32 | {hole}",
            "cmp rbx, [rbp + {end}]";
            end = offset_of!(State, registers.end)
        );
        let hot = self.arena.hot.add(end, &[passage, passage >> 32]);
        hot.jump(Jump::IF_NOT_BELOW, self.routines.leave);
        let shortcuts = self.routines.shortcuts;
        match (link.transfer, link.role) {
            _ if is_watchful => {}
            (Transfer::Call | Transfer::IndirectCall, Role::Body | Role::Stub) => {
                let (call, back) =
                    (snippet!("mov edi, {hole}", "movabs rsi, {hole} << 32 | {hole}"), link.return_address());
                hot.add(call, &[link.site.index(), back as usize, back as usize >> 32])
                    .jump(Jump::CALL, shortcuts.call);
            }
            (Transfer::Return, _) => _ = hot.jump(Jump::CALL, shortcuts.return_),
            (Transfer::IndirectJump, Role::Stub) => _ = hot.jump(Jump::CALL, shortcuts.stub),
            (Transfer::IndirectJump, _) => stay(hot, link),
            _ => {}
        }
        dispatch(hot);
    }

    /// Moves `rbx` on until an offset into the record is at most `near` beyond it, and gives that distance. The code of
    /// a large program does not fit the host's cache, so short instructions are quicker.
    fn reach(&mut self, offset: usize, near: usize) -> usize {
        while offset - self.passed > near {
            let step = (offset - self.passed).min(NEAR);
            self.arena.hot.add(snippet!("add rbx, {byte}"), &[step]);
            self.passed += step;
        }
        offset - self.passed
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
        let arguments = snippet!("movabs rdx, {hole} << 32 | {hole}", "movabs r8, {hole} << 32 | {hole}");
        self.arena.cold.add(arguments, &[address, address >> 32, first / WORD, last / WORD]);
        self.call_and_go_on(self.routines.fetch, id);
    }

    fn access(&mut self, id: u32, access: &Access) {
        let (operand, line) =
            (self.reach((1 + usize::from(access.place)) * WORD, NEAR), self.state.hierarchy.dcache.geometry.line);
        let miss = self.arena.cold.here();
        self.move_time_past(false);
        let hot = &mut self.arena.hot;
        if self.state.hierarchy.is_written_through(access) {
            hot.jump(Jump::ALWAYS, miss);
        } else {
            // The slot's offset is worked out as in `DataCache::misses`.
            let look_up = snippet!(
                "mov rcx, [rbx + {byte}]",
                "mov eax, [rbx + {byte}]",
                "xor eax, ecx",
                "shr eax, {byte}",
                "and eax, {slots}",
                "sub rcx, [r15 + rax + {base}]";
                slots = (HASHED_SLOTS - 1) * size_of::<Slot>(),
                base = offset_of!(Slot, base)
            );
            let (shift, limit) = (line.ilog2() - size_of::<Slot>().ilog2(), line - 1 - u64::from(access.last));
            let fits =
                if i8::try_from(limit).is_ok() { snippet!("cmp rcx, {byte}") } else { snippet!("cmp rcx, {hole}") };
            hot.add(look_up, &[operand, operand + 1, shift as usize]).add(fits, &[limit as usize]);
            hot.jump(Jump::IF_ABOVE, miss)
                .add(snippet!("mov [r15 + rax + {used}], r13"; used = offset_of!(Slot, used)), &[]);
        }
        self.arena
            .cold
            .add(snippet!("mov rdx, [rbx + {byte}]", "lea r8, [rdx + {hole}]"), &[operand, access.last.into()]);
        self.call_and_go_on(self.routines.access, id);
    }

    fn call_and_go_on(&mut self, routine: Label, access: u32) {
        let Arena { hot, cold, .. } = self.arena;
        cold.add(snippet!("mov esi, {hole}"), &[access as usize]);
        cold.jump(Jump::CALL, routine).jump(Jump::ALWAYS, hot.here());
    }

    /// The path's [`Prepared`] is in `rdx`, and `rbx` is past the record.
    fn predict(&mut self) {
        let (site, exit) = (self.path.block.exit_site.address, self.path.exit);
        if exit.transfer.is_indirect() {
            let compare = snippet!(
                "mov rcx, [rbx - 16]",
                "xor eax, eax",
                "cmp rcx, [rbp + {hole}]",
                "setne al",
                "mov [rbp + {hole}], rcx"
            );
            let target = offset_of!(State, predictor.targets) + Predictor::target_of(site) * WORD;
            self.arena.hot.add(compare, &[target, target]);
            self.count_misprediction();
        }
        for &taken in exit.decisions {
            let learn = snippet!(
                "lea rsi, [rbp + r14 + {hole}]",
                "movzx ecx, byte ptr [rsi]",
                "mov eax, {hole}",
                "shr eax, cl",
                "mov [rsi], al",
                "movzx eax, al",
                "shr eax, {wrong}",
                "lea r14d, [r14 + r14 + {byte}]",
                "and r14d, {histories}";
                wrong = WRONG.ilog2(),
                histories = HISTORIES - 1
            );
            let counters = offset_of!(State, predictor.counters) + Predictor::counters_of(site);
            self.arena.hot.add(learn, &[counters, lesson(taken) as usize, taken.into()]);
            self.count_misprediction();
        }
    }

    /// Adds `rax`, to one of the first two lanes.
    fn count_misprediction(&mut self) {
        let lane = Lane::of_misprediction(self.path.exit.transfer) as usize;
        let own = snippet!("add [rdx + {own}], rax"; own = offset_of!(Prepared, mispredictions));
        let hot = self.arena.hot.add(own, &[]);
        if lane > 0 {
            hot.add(snippet!("shl eax, {byte}"), &[lane * u16::BITS as usize]);
        }
        hot.add(snippet!("movd xmm1, eax", "paddq xmm0, xmm1"), &[]);
    }
}
