//! What is done for each record, and how it reaches the books.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use super::compiler::{CHAIN_WORDS, Compiler};
use super::hierarchy::Hierarchy;
use super::lanes::{Lane, fixed_counts};
use super::predictor::Predictor;
use super::routines::Registers;
use super::{HOT_WORDS, WORDS};
use crate::PathId;
use crate::books::Books;
use crate::call_stack::Link;
use crate::reader::{Linked, Record, Visitor};
use crate::tally::Tally;
use crate::trace::{Header, Path};
use crate::usage::Usage;

/// What a record needs of its path, in one line of the host's cache.
#[repr(C, align(64))]
pub(super) struct Prepared {
    /// Since the last settlement.
    pub runs: Cell<u64>,
    pub mispredictions: Cell<u64>,
    /// What each run adds.
    pub fixed: Tally<HOT_WORDS>,
    pub link: Link,
}

const _: () = assert!(size_of::<Prepared>() == 64);

impl Linked for Prepared {
    #[inline(always)]
    fn link(&self) -> &Link {
        &self.link
    }
}

/// The registers come first, where compiled code reaches them with short instructions.
#[repr(C)]
pub(super) struct State {
    pub registers: Registers,
    pub books: Books<WORDS>,
    pub hierarchy: Hierarchy,
    /// Takes the place of the hierarchy.
    pub usage: Option<Usage>,
    pub predictor: Predictor,
    pub has_caches: bool,
    pub predicts: bool,
    pub compiler: Option<Compiler>,
    /// That of the next use of a first-level cache.
    pub time: u64,
    /// What has yet to be added to the current context.
    pub pending: Tally<HOT_WORDS>,
    /// What contexts have been given, and the totals not yet.
    pub given: Tally<HOT_WORDS>,
    /// By [`PathId`], each with its accesses.
    pub paths: Vec<(Path, Range<u32>)>,
    /// The paths that may have run since the last settlement.
    pub unsettled: Vec<PathId>,
    /// By [`PathId`]: whether it is among those.
    pub is_listed: Vec<bool>,
}

impl State {
    /// Takes note of the next path.
    pub fn prepare(&mut self, path: Path) -> Prepared {
        let (link, mut fixed) = (self.books.link(&path), Tally::default());
        fixed_counts(&path, |_, lane| fixed.add(lane as usize, 1));
        let is_alike = |(last, _): &&(Path, _)| {
            Arc::ptr_eq(&last.block, &path.block)
                && (last.step_count, last.operand_count) == (path.step_count, path.operand_count)
        };
        let accesses = match self.paths.last().filter(is_alike) {
            Some((_, accesses)) => accesses.clone(),
            None if self.has_caches && self.usage.is_none() => self.hierarchy.add_accesses(&path),
            None => 0..0,
        };
        self.paths.push((path, accesses));
        self.is_listed.push(false);
        self.compiler.iter_mut().for_each(Compiler::add_path);
        Prepared { runs: Cell::new(0), mispredictions: Cell::new(0), link, fixed }
    }

    /// Puts a path that is about to run on the list of those to settle, with the rest of its chain.
    #[inline(always)]
    pub fn list(&mut self, id: PathId) {
        let followers = self.compiler.as_mut().map_or(&[][..], |compiler| compiler.open(id));
        for &id in [id].iter().chain(followers) {
            if !std::mem::replace(&mut self.is_listed[id.index()], true) {
                self.unsettled.push(id);
            }
        }
    }

    fn predict(&mut self, prepared: &Prepared, record: Record) {
        let path = &self.paths[record.path().index()].0;
        let (site, predictor) = (path.block.exit_site.address, &mut self.predictor);
        let misses = match path.exit.transfer.is_indirect() {
            true => predictor.misses_indirect(site, record.target()).into(),
            false => {
                path.exit.decisions.iter().map(|&taken| u64::from(predictor.misses_conditional(site, taken))).sum()
            }
        };
        prepared.mispredictions.update(|count| count + misses);
        self.pending.add(Lane::of_misprediction(path.exit.transfer) as usize, misses);
    }
}

impl Visitor<Prepared, WORDS> for State {
    #[inline(always)]
    fn books(&mut self) -> &mut Books<WORDS> {
        self.given.add_all(&self.pending);
        self.books.add_to_context(&std::mem::take(&mut self.pending));
        &mut self.books
    }

    fn catch_up(&mut self) {
        self.books();
        self.books.add_to_totals(&std::mem::take(&mut self.given), 1);
        self.hierarchy.catch_up(&mut self.books);
    }

    fn settle_totals(&mut self, _: &[Prepared]) {
        self.catch_up();
        self.books.balance();
    }

    /// Hands the paths' counts to the current thread's instructions.
    #[inline(never)]
    fn settle(&mut self, paths: &[Prepared]) {
        self.settle_totals(paths);
        let books = &mut self.books;
        for id in self.unsettled.drain(..) {
            let (path, accesses) = (&paths[id.index()], &self.paths[id.index()].1);
            self.compiler.iter_mut().for_each(|compiler| compiler.close(id));
            self.is_listed[id.index()] = false;
            if path.runs.get() == 0 {
                continue;
            }
            books.settle_runs(id, path.runs.take());
            let mut settle = |instruction, lane: usize, count| {
                if count > 0 {
                    books.settle(instruction, lane, count);
                }
            };
            settle(path.link.site, Lane::of_misprediction(path.link.transfer) as usize, path.mispredictions.take());
            for access in &mut self.hierarchy.accesses[accesses.start as usize..accesses.end as usize] {
                let misses = (access.lane as usize..).zip(std::mem::take(&mut access.misses));
                misses.for_each(|(lane, count)| settle(access.instruction, lane, count));
            }
        }
    }

    fn visit(&mut self, prepared: &Prepared, record: Record) {
        let ((path, accesses), row) = (&self.paths[record.path().index()], self.books.row());
        if let Some(usage) = &mut self.usage {
            usage.run((path, record.words()), &mut self.books, Some, |books, instruction, kind, levels| {
                (Lane::of_miss(kind) as usize..).take(levels).for_each(|lane| books.charge(instruction, lane, 1));
            });
        }
        for id in accesses.clone() {
            let access = &self.hierarchy.accesses[id as usize];
            match access.is_fetch() {
                true => self.hierarchy.fetch(
                    id,
                    prepared.link.address + u64::from(access.place),
                    access.lines,
                    (self.time, row),
                ),
                false => self.hierarchy.access(id, record.words()[usize::from(access.place)], self.time, row),
            }
            self.time += 2;
        }
        if self.predicts {
            self.predict(prepared, record);
        }
        prepared.runs.update(|runs| runs + 1);
        self.pending.add_all(&prepared.fixed);
    }

    #[inline(always)]
    fn visit_from<'a>(
        &mut self,
        (path, record): (&'a Prepared, Record),
        ends: Range<*const u64>,
        paths: &'a [Prepared],
    ) -> (&'a Prepared, *const u64) {
        // A chain does not look for the end between its records.
        let (span, end) = (record.span(), ends.start.min(ends.end.wrapping_sub(CHAIN_WORDS)));
        // SAFETY: the words go on there.
        let is_compiled = span.end < end && self.is_compiled(record, Header(unsafe { *span.end }).path(), paths);
        self.list(record.path());
        if is_compiled {
            return self.run_compiled(path, span.start..end, paths);
        }
        self.visit(path, record);
        (path, record.span().end)
    }
}
