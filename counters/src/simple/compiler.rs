//! Decides which paths get [host code](super::writer), and keeps the table that leads to it.
//!
//! A path that runs often is compiled as the head of a *chain*, with the paths that are likeliest to follow it in its
//! function. What is known of the path before spares each of those about a third of its instructions.

use std::sync::Arc;

use super::routines::Routines;
use super::running::{Prepared, State};
use super::writer::Writer;
use crate::PathId;
use crate::machine_code::{Arena, Label};
use crate::reader::{MOST_RECORDS_AT_ONCE, Record};
use crate::trace::Header;

/// A path is compiled once it has run this often, which has then cost about as much and shown what follows it.
const HOT_RUNS: u8 = 48;

/// The last record of a chain starts at most so many words after the first.
pub(super) const CHAIN_WORDS: usize = 64;

/// No chain takes more bytes in a section.
const LONGEST_CODE: usize = 64 << 10;

/// Further paths, or their lines, lie too far off for a 32-bit offset.
const MOST_PATHS: usize = 1 << 22;

pub(super) struct Compiler {
    arena: Arena,
    pub routines: Routines,
    /// Where the cold code of the paths starts.
    routines_end: usize,
    /// What a notice is given to, and then a record of each path: the way out, unless the path is compiled and listed.
    entries: Vec<Label>,
    /// By [`PathId`].
    stages: Vec<Stage>,
    /// The paths of all chains, but for their heads.
    followers: Vec<PathId>,
}

/// How far a path has come.
#[derive(Clone, Copy)]
struct Stage {
    /// How often it has run without code.
    runs: u8,
    /// The length of its records, once it has run.
    words: u8,
    /// The path that last followed it then.
    next: PathId,
    code: Option<Chain>,
}

#[derive(Clone, Copy)]
struct Chain {
    /// In the arena's hot section.
    start: u32,
    first_follower: u32,
    followers: u8,
}

/// A path of a chain, and the length of its records.
pub(super) type Member = (PathId, usize);

impl Compiler {
    pub fn new() -> Option<Self> {
        let mut arena = Arena::new()?;
        let (routines, stages, followers) = (Routines::new(&mut arena.cold), Vec::new(), Vec::new());
        Some(Self { routines_end: arena.cold.len, arena, routines, entries: vec![routines.leave], stages, followers })
    }

    pub fn add_path(&mut self) {
        self.entries.push(self.routines.leave);
        self.stages.push(Stage { runs: 0, words: 0, next: Header::NOTICE, code: None });
    }

    /// That of the first path.
    pub fn entries(&self) -> *const Label {
        self.entries.as_ptr().wrapping_add(1)
    }

    /// Lets compiled code go on into a path, if that is compiled too. Gives the others that may then run.
    pub fn open(&mut self, id: PathId) -> &[PathId] {
        let Some(chain) = self.stages[id.index()].code.filter(|_| !self.is_open(id)) else { return &[] };
        self.entries[1 + id.index()] = self.arena.hot.label(chain.start as usize);
        &self.followers[chain.first_follower as usize..][..chain.followers.into()]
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
            self.stages.iter_mut().for_each(|stage| (stage.runs, stage.code) = (0, None));
            self.followers.clear();
        }
    }

    /// The path that is likeliest to follow one without a change of function.
    fn likeliest_after(&self, id: PathId, state: &State, paths: &[Prepared]) -> Option<PathId> {
        let next = self.stages[id.index()].next.index();
        paths.get(next).filter(|next| next.link.function() == paths[id.index()].link.stays_in())?;
        // The paths through a block have ids in a row.
        let is_sibling = |&other: &usize| Arc::ptr_eq(&state.paths[other].0.block, &state.paths[next].0.block);
        let siblings = (next.saturating_sub(1)..paths.len().min(next + 2)).filter(is_sibling);
        let likeliest = siblings.filter(|&it| self.stages[it].words > 0).max_by_key(|&it| paths[it].runs.get());
        likeliest.map(PathId::new)
    }

    /// Also says whether the chain is likely to be followed by itself.
    fn chain_from(&self, head: PathId, state: &State, paths: &[Prepared]) -> (Vec<Member>, bool) {
        let (mut chain, mut id, mut words) = (Vec::new(), head, 0);
        loop {
            chain.push((id, usize::from(self.stages[id.index()].words)));
            words += usize::from(self.stages[id.index()].words);
            let has_room = chain.len() < MOST_RECORDS_AT_ONCE && words <= CHAIN_WORDS;
            match self.likeliest_after(id, state, paths) {
                Some(next) if has_room && chain.iter().all(|member| member.0 != next) => id = next,
                next => return (chain, next == Some(head)),
            }
        }
    }
}

impl State {
    /// Whether the path of a record that is about to be read has code, which it gets if it is hot. Another record must
    /// follow, or a notice.
    #[inline(always)]
    pub(super) fn is_compiled(&mut self, record: Record, next: PathId, paths: &[Prepared]) -> bool {
        let Some(compiler) = &mut self.compiler else { return false };
        let stage = &mut compiler.stages[record.path().index()];
        debug_assert!([0, 1 + record.words().len()].contains(&stage.words.into()), "a path's records have one length");
        if stage.code.is_some() {
            return true;
        }
        (stage.runs, stage.words, stage.next) = (stage.runs.saturating_add(1), 1 + record.words().len() as u8, next);
        stage.runs > HOT_RUNS && self.paths.len() <= MOST_PATHS && self.compile(record.path(), paths)
    }

    #[inline(never)]
    fn compile(&mut self, head: PathId, paths: &[Prepared]) -> bool {
        let Some(mut compiler) = self.compiler.take() else { return false };
        compiler.make_room();
        let (chain, is_loop) = compiler.chain_from(head, self, paths);
        let Compiler { arena, routines, stages, followers, .. } = &mut compiler;
        let (start, first_follower) = (arena.hot.len as u32, followers.len() as u32);
        Writer::new(self, paths, arena, routines).write(&chain, is_loop);
        for &(id, _) in &chain[1..] {
            // It needs code of its own only if it is often reached in other ways.
            stages[id.index()].runs = 0;
            followers.push(id);
        }
        stages[head.index()].code = Some(Chain { start, first_follower, followers: chain.len() as u8 - 1 });
        self.compiler = Some(compiler);
        true
    }
}
