//! Finds in a run's trace the moments at which holding a thread back would change what the threads see.
//!
//! An access is such a moment if another thread touches the same word later, and one of the two stores. A run has far
//! too many to try, and most repeat each other. So they are sorted by *site*, and one of each site is picked at random:
//! code that runs once then gets as many tries as code that runs all the time. The site of an access in a library is the
//! program's own call that led to it, which tells apart the locks that one library function takes. The moment is then
//! mostly that of the call, before any lock has been taken.
//!
//! Threads that meet in a library are taken to synchronise there. An access of the program's own that this has always put
//! before the other thread's is probably under a lock, and so less promising. An update stays promising, since a lock that
//! has nothing to do with it often orders it by chance.

use std::ops::Range;

use pwb_counters::ThreadId;
use pwb_counters::trace::{Chunk, Header, Notice, OperandKind, Path, Transfer};
use rustc_hash::FxHashMap;

/// What is remembered of the accesses so far. Past the first limit it starts afresh.
const MOST_WORDS: usize = 1 << 18;
const MOST_ACCESSES_TO_A_WORD: usize = 12;
const MOST_CALLS: usize = 1 << 12;
/// Threads beyond so many share their knowledge of each other.
const CLOCKS: usize = 16;
/// A store is an *update* if its thread has loaded the word within so many instructions.
const LONGEST_UPDATE: u64 = 32;

/// The program's own instruction that makes an access or leads to it, and the call of its function.
type Site = [u64; 2];

/// A moment at which to hold a thread back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// Tells it from moments elsewhere in the code, in any run of the program.
    pub site: [u64; 2],
    /// The instructions that all threads have run by then.
    pub moment: u64,
    /// The best that was seen at its site.
    pub promise: Promise,
}

/// How likely it is that a hold will change something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    /// The threads have synchronised between the two accesses.
    #[default]
    Ordered,
    /// The access is an update, or in a library that may be taking a lock.
    Possible,
    /// Nothing has kept the two accesses in their order.
    Race,
}

#[derive(Clone, Copy)]
struct Call {
    address: u64,
    stack_pointer: u64,
    moment: u64,
}

#[derive(Clone, Copy)]
struct Access {
    thread: ThreadId,
    is_store: bool,
    is_own: bool,
    is_update: bool,
    site: Site,
    /// When to hold the thread for it, or for a recent one like it.
    moment: u64,
    /// The same for the first one like it. A hold there leaves the other threads most to do.
    first_moment: u64,
    /// When it, or one like it, last happened.
    latest: u64,
}

/// Reads the trace of a run in which one thread runs at a time.
#[derive(Default)]
pub struct Survey {
    /// The program's own code, in order.
    own: Vec<Range<u64>>,
    paths: Vec<Path>,
    /// For each thread, the calls that it is in.
    stacks: Vec<Vec<Call>>,
    /// For each thread, how far it knows each other one to have come.
    clocks: [[u64; CLOCKS]; CLOCKS],
    thread: ThreadId,
    instructions: u64,
    /// For each word, the accesses that no other thread has followed yet.
    words: FxHashMap<u64, Vec<Access>>,
    /// For each site, how many moments it has had and the one that is picked.
    sites: FxHashMap<Site, (u64, Conflict)>,
    random: u64,
}

impl Survey {
    /// `seed` varies the picks.
    pub fn new(seed: u64) -> Self {
        Self { random: seed, ..Self::default() }
    }

    /// Says which code is the program's own.
    pub fn set_own_code(&mut self, mut ranges: Vec<Range<u64>>) {
        ranges.sort_by_key(|range| range.start);
        self.own = ranges;
    }

    /// One for each site, in the order of the sites.
    pub fn conflicts(&self) -> Vec<Conflict> {
        let mut conflicts: Vec<_> = self.sites.values().map(|&(_, conflict)| conflict).collect();
        conflicts.sort_by_key(|conflict| conflict.site);
        conflicts
    }

    /// Reads the next stretch.
    pub fn read(&mut self, chunk: &Chunk) {
        let mut paths = std::mem::take(&mut self.paths);
        paths.extend_from_slice(&chunk.paths);
        let (mut words, mut notices) = (chunk.words(), chunk.notices.iter());
        while let Some(header) = words.first().map(|&word| Header(word)) {
            let record;
            (record, words) = words.split_at(header.words());
            match paths.get(header.path().index()) {
                Some(path) => self.follow(path, record),
                None => match notices.next() {
                    Some(Notice::Spawn { .. }) => self.stacks.push(Vec::new()),
                    Some(Notice::Switch { thread, .. }) => self.thread = *thread,
                    _ => {}
                },
            }
        }
        self.paths = paths;
    }

    fn follow(&mut self, path: &Path, record: &[u64]) {
        let block = &path.block;
        // What happens before there is a second thread cannot be overtaken.
        let operands = if self.stacks.len() > 1 { path.operands() } else { &[] };
        for (operand, address) in operands.iter().zip(&record[1..]) {
            if matches!(operand.kind, OperandKind::Load | OperandKind::Store) {
                let (index, step) = (usize::from(operand.step), block.steps[usize::from(operand.step)]);
                // A thread cannot be stopped between a branch and its delay slot.
                let is_slot = index + 1 == block.steps.len() && step.address != block.exit_site.address;
                let moment = (self.instructions + index as u64).saturating_sub(is_slot.into());
                let access = self.access(step.address, operand.kind == OperandKind::Store, moment);
                self.note(address / 4, access);
            }
        }
        self.instructions += path.step_count as u64;
        let (stack, stack_pointer) = (&mut self.stacks[self.thread.index()], record[record.len() - 1]);
        if path.exit.transfer.is_call() || path.exit.transfer == Transfer::Return {
            // This also drops the calls that `longjmp` or an exception has left.
            while stack.pop_if(|call| call.stack_pointer <= stack_pointer).is_some() {}
        }
        if path.exit.transfer.is_call() && stack.len() < MOST_CALLS {
            stack.push(Call { address: block.exit_site.address, stack_pointer, moment: self.instructions - 1 });
        }
    }

    /// The access that the running thread makes with the instruction at `address`.
    fn access(&mut self, address: u64, is_store: bool, now: u64) -> Access {
        let is_own = |address: u64| {
            let after = self.own.partition_point(|range| range.start <= address);
            self.own[..after].last().is_some_and(|range| range.contains(&address))
        };
        let calls = self.stacks[self.thread.index()].iter().rev().map(|call| (call.address, call.moment));
        let mut own = [(address, now)].into_iter().chain(calls).filter(|&(address, _)| is_own(address));
        let (first, start) = own.next().unwrap_or((0, now));
        let site = [first, own.next().map_or(0, |(address, _)| address)];
        let moment = if is_one_in(4, &mut self.random) { now } else { start };
        let (thread, is_own) = (self.thread, first == address);
        Access { thread, is_store, is_own, is_update: false, site, moment, first_moment: moment, latest: now }
    }

    fn note(&mut self, word: u64, mut access: Access) {
        if self.words.len() >= MOST_WORDS {
            self.words.clear();
        }
        let (earlier, random) = (self.words.entry(word).or_default(), &mut self.random);
        let is_its_load =
            |old: &Access| old.thread == access.thread && !old.is_store && old.latest + LONGEST_UPDATE >= access.latest;
        access.is_update = access.is_store && earlier.iter().any(is_its_load);
        for old in earlier.extract_if(.., |old| old.thread != access.thread && (old.is_store || access.is_store)) {
            let [me, other] = [access.thread, old.thread].map(|thread| thread.index() % CLOCKS);
            let promise = match old.is_own {
                true if old.latest >= self.clocks[me][other] => Promise::Race,
                true if !old.is_update => Promise::Ordered,
                _ => Promise::Possible,
            };
            if !old.is_own && !access.is_own {
                self.clocks[me] = std::array::from_fn(|thread| self.clocks[me][thread].max(self.clocks[other][thread]));
                self.clocks[me][other] = self.clocks[me][other].max(old.latest);
            }
            let conflict = Conflict { site: old.site, moment: old.moment, promise };
            let (count, picked) = self.sites.entry(old.site).or_insert((0, conflict));
            *count += 1;
            picked.promise = picked.promise.max(promise);
            if is_one_in(*count, random) {
                picked.moment = if is_one_in(2, random) { old.first_moment } else { old.moment };
            }
        }
        let likeness = |access: &Access| (access.thread, access.is_store, access.site);
        match earlier.iter().position(|old| likeness(old) == likeness(&access)) {
            Some(index) if is_one_in(2, random) => {
                earlier[index] = Access { first_moment: earlier[index].first_moment, ..access }
            }
            Some(index) => earlier[index].latest = access.latest,
            None if earlier.len() < MOST_ACCESSES_TO_A_WORD => earlier.push(access),
            None => {}
        }
    }
}

/// Draws from Knuth's linear congruential generator, whose upper bits are good enough for this.
fn is_one_in(count: u64, state: &mut u64) -> bool {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    (*state >> 32).is_multiple_of(count)
}
