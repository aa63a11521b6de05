//! Writes the host code of a chain of paths for their usual case: all hits.
//!
//! A loop over the records takes more than twice the instructions, and the host predicts its branches badly, since all
//! paths share them. The code of a path does what [`Visitor::visit`](crate::reader::Visitor::visit) does for it, calls
//! the same functions for a miss and for a change of function, and jumps to the code for the next record. The registers
//! are listed with the [`routines`](super::routines).

use std::mem::offset_of;

use super::HOT_WORDS;
use super::compiler::Member;
use super::first_level::{HASHED_SLOTS, LineId, Slot};
use super::hierarchy::Access;
use super::lanes::Lane;
use super::predictor::{HISTORIES, Predictor};
use super::routines::{Passage, Routines, dispatch};
use super::running::{Prepared, State};
use super::shortcuts::stay;
use crate::machine_code::{Arena, Jump, Label, Patch, snippet};
use crate::predictor::{WRONG, lesson};
use crate::reader::WORDS_AHEAD;
use crate::tally::Tally;
use crate::trace::Transfer;
use crate::{PathId, Role};

/// The farthest word that an offset of one byte reaches.
const NEAR: usize = 120;

const HOST_LINE: usize = 64;
const WORD: usize = size_of::<u64>();

pub(super) struct Writer<'a> {
    state: &'a State,
    paths: &'a [Prepared],
    arena: &'a mut Arena,
    routines: &'a Routines,
    /// Whether the data cache, and the instruction cache, have been used at the present time.
    used: [bool; 2],
    /// The line of code that was used last, if the chain has used one.
    fetched: LineId,
    place: Place,
}

/// How far the code has come in its chain.
#[derive(Clone, Copy)]
struct Place {
    path: PathId,
    /// How many bytes of the chain's records lie before the path's, and once that is done before the next.
    record: usize,
    /// How many of them `rbx` has moved past.
    passed: usize,
    /// What the paths so far always count. It is added on the way out.
    fixed: Tally<HOT_WORDS>,
}

impl<'a> Writer<'a> {
    pub fn new(state: &'a State, paths: &'a [Prepared], arena: &'a mut Arena, routines: &'a Routines) -> Self {
        let place = Place { path: PathId(0), record: 0, passed: 0, fixed: Tally::default() };
        Self { state, paths, arena, routines, used: [false; 2], fetched: LineId::default(), place }
    }

    /// `is_loop` says that the head is likely to follow the chain.
    pub fn write(mut self, chain: &[Member], is_loop: bool) {
        let (head, shortcuts) = (chain[0].0, self.routines.shortcuts);
        let hot = self.arena.hot.add(snippet!("cmp r10d, {hole}"), &[self.paths[head.index()].link.function().index()]);
        hot.jump(
            Jump::IF_NOT_EQUAL,
            if self.state.books.is_watchful() { self.routines.change } else { shortcuts.change },
        );
        let (start, mut side_exits) = (hot.here(), Vec::<(Patch, Place)>::new());
        for (nth, &(id, words)) in chain.iter().enumerate() {
            if nth > 0 {
                let header = self.reach(0, NEAR);
                let hot =
                    self.arena.hot.add(snippet!("cmp dword ptr [rbx + {byte}], {hole}"), &[header + 1, id.index()]);
                side_exits.push((hot.jump_ahead(Jump::IF_NOT_EQUAL), self.place));
            }
            self.path(id, words);
        }
        self.leave(is_loop.then_some((head, start)));
        for (jump, place) in side_exits {
            self.arena.hot.land(jump);
            self.place = place;
            self.leave(None);
        }
    }

    /// Its records have so many words.
    fn path(&mut self, id: PathId, words: usize) {
        self.place.path = id;
        let record = self.place.record;
        for offset in (record.next_multiple_of(HOST_LINE)..record + words * WORD).step_by(HOST_LINE) {
            self.arena
                .hot
                .add(snippet!("prefetcht0 [rbx + {hole}]"), &[WORDS_AHEAD * WORD + offset - self.place.passed]);
        }
        for id in self.state.paths[id.index()].1.clone() {
            match &self.state.hierarchy.accesses[id as usize] {
                access if access.is_fetch() => self.fetch(id, access),
                access => self.access(id, access),
            }
        }
        self.arena.hot.add(snippet!("inc qword ptr [r12 + {hole}]"), &[self.field(offset_of!(Prepared, runs))]);
        if self.state.predicts {
            self.predict(words);
        }
        self.place.fixed.add_all(&self.paths[id.index()].fixed);
        self.place.record += words * WORD;
    }

    /// Where a field of the present path is among the [`Prepared`] ones.
    fn field(&self, offset: usize) -> usize {
        self.place.path.index() * size_of::<Prepared>() + offset
    }

    /// Ends the chain after the present path, and goes on to the next record. That is likely to be for the code at a
    /// label, if one is given.
    fn leave(&mut self, likely: Option<(PathId, Label)>) {
        self.reach(0, 0);
        let (link, Arena { hot, cold, .. }) = (&self.paths[self.place.path.index()].link, &mut *self.arena);
        hot.add(snippet!("inc r13"), &[]).refer(snippet!("paddq xmm0, [rip]"), cold.constant(self.place.fixed.0));
        let passage = Passage::new(self.place.path, link.stays_in()).0 as usize;
        let end = snippet!(
            "movabs r10, {hole} << 32 | {hole}",
            "cmp rbx, [rbp + {end}]";
            end = offset_of!(State, registers.end)
        );
        hot.add(end, &[passage, passage >> 32]).jump(Jump::IF_NOT_BELOW, self.routines.leave);
        if let Some((id, code)) = likely {
            hot.add(snippet!("cmp dword ptr [rbx + 1], {hole}"), &[id.index()]).jump(Jump::IF_EQUAL, code);
        }
        let shortcuts = self.routines.shortcuts;
        match (link.transfer, link.role) {
            _ if self.state.books.is_watchful() => {}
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
        let Place { record, passed, .. } = &mut self.place;
        while *record + offset - *passed > near {
            let step = (*record + offset - *passed).min(NEAR);
            self.arena.hot.add(snippet!("add rbx, {byte}"), &[step]);
            *passed += step;
        }
        *record + offset - *passed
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
        let (miss, mut is_needed) = (self.arena.cold.here(), false);
        for line in access.lines {
            // The line that was used last is there, and stays the newest.
            if std::mem::replace(&mut self.fetched, line) != line {
                self.move_time_past(true);
                let line = line.0 as usize * WORD;
                let hot = self.arena.hot.add(snippet!("cmp qword ptr [r9 + {hole}], 0"), &[line]);
                hot.jump(Jump::IF_EQUAL, miss).add(snippet!("mov [r9 + {hole}], r13"), &[line]);
                is_needed = true;
            }
        }
        if !is_needed {
            return;
        }
        let address = self.paths[self.place.path.index()].link.address as usize + usize::from(access.place);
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
            // The slot's offset is worked out as in `DataCache::hash`.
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
            let note = snippet!("mov [r15 + rax + {used}], r13"; used = offset_of!(Slot, used));
            hot.jump(Jump::IF_ABOVE, miss).add(note, &[]);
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

    /// The path's records have so many words.
    fn predict(&mut self, words: usize) {
        let path = &self.state.paths[self.place.path.index()].0;
        let (site, exit) = (path.block.exit_site.address, path.exit);
        if exit.transfer.is_indirect() {
            let compare = snippet!(
                "mov rcx, [rbx + {byte}]",
                "xor eax, eax",
                "cmp rcx, [rbp + {hole}]",
                "setne al",
                "mov [rbp + {hole}], rcx"
            );
            let target = offset_of!(State, predictor.targets) + Predictor::target_of(site) * WORD;
            let word = self.reach((words - 2) * WORD, NEAR);
            self.arena.hot.add(compare, &[word, target, target]);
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
        let lane = Lane::of_misprediction(self.paths[self.place.path.index()].link.transfer) as usize;
        let own = self.field(offset_of!(Prepared, mispredictions));
        let hot = self.arena.hot.add(snippet!("add [r12 + {hole}], rax"), &[own]);
        if lane > 0 {
            hot.add(snippet!("shl eax, {byte}"), &[lane * u16::BITS as usize]);
        }
        hot.add(snippet!("movd xmm1, eax", "paddq xmm0, xmm1"), &[]);
    }
}
