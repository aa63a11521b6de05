//! Adds up the variants that have run, by calling context and by instruction.

use std::cell::Cell;
use std::ops::Range;
use std::sync::mpsc::Receiver;

use pwb_counters::books::{Books, Formula, Standing};
use pwb_counters::call_stack::Link;
use pwb_counters::profile::Profile;
use pwb_counters::reader::{Linked, Record, Visitor, read_records, with_host_features};
use pwb_counters::regions::Collection;
use pwb_counters::stamp::Stamp;
use pwb_counters::tally::Tally;
use pwb_counters::trace::{Chunk, Path};
use pwb_counters::usage::{self, Usage};
use pwb_counters::{Event, InstructionId, Model, PathId, ThreadId};

use super::fixed;
use super::lanes::{FIXED_WORDS, HOT_WORDS, Lane, WORDS};
use super::memory::Memory;
use crate::decode::MipsDecoder;
use crate::segments::is_uncached;

/// A count in one lane of one instruction.
pub type Charge = (InstructionId, Lane, u64);

pub fn cycles_of(charges: &[Charge]) -> u64 {
    charges.iter().filter(|charge| charge.1.is_cause()).map(|charge| charge.2).sum()
}

/// The variants that the simulator first met in one chunk.
#[derive(Default)]
pub struct NewVariants {
    /// They are numbered from zero, and the earlier ones do not run again.
    pub replace_all: bool,
    /// What one run of each adds to its instructions, besides what its path always does.
    pub charges: Vec<Charge>,
    /// Each one's path, and where its charges end.
    ends: Vec<(PathId, usize)>,
}

impl NewVariants {
    /// Those since the last variant.
    pub fn open_charges(&self) -> &[Charge] {
        &self.charges[self.ends.last().map_or(0, |&(_, end)| end)..]
    }

    pub fn drop_open_charges(&mut self) {
        self.charges.truncate(self.charges.len() - self.open_charges().len());
    }

    /// Makes the next variant of the open charges.
    pub fn finish_variant(&mut self, path: PathId) {
        self.ends.push((path, self.charges.len()));
    }
}

#[repr(C, align(64))]
struct Variant {
    /// What a run adds to its context in the lanes that most runs keep to, unless that is too much for a tally.
    tally: Tally<HOT_WORDS>,
    link: Link,
    /// Since the last settlement. Zero also means that it is not on the list of those to settle.
    runs: Cell<u64>,
    path: PathId,
    charges: Range<u32>,
    /// The charges from here on are not in the tally.
    first_untallied: u32,
}

impl Linked for Variant {
    #[inline(always)]
    fn link(&self) -> &Link {
        &self.link
    }
}

pub struct Ledger {
    variants: Vec<Variant>,
    accounts: Accounts,
    decoder: MipsDecoder,
    simulator: Receiver<NewVariants>,
}

/// What the loop changes.
struct Accounts {
    books: Books<WORDS>,
    /// By [`PathId`], with what each always counts once it has run.
    paths: Vec<(Path, Option<Tally<FIXED_WORDS>>)>,
    /// Follows the use of lines in caches of its own, which are like the simulator's.
    usage: Option<Box<Usage>>,
    charges: Vec<Charge>,
    /// The variants that have run since the last settlement.
    unsettled: Vec<PathId>,
}

impl Ledger {
    /// The lane after the simulator's.
    pub const FIRST_USAGE_LANE: usize = Tally::<WORDS>::LANES;

    pub fn new(
        mut formulas: Vec<Formula>,
        usage: Option<Usage>,
        decoder: MipsDecoder,
        simulator: Receiver<NewVariants>,
    ) -> Self {
        formulas.extend(usage.iter().flat_map(Usage::formulas));
        let books = Books::new(formulas, Self::FIRST_USAGE_LANE + usage::LANES);
        let (paths, charges, unsettled) = Default::default();
        let accounts = Accounts { books, paths, usage: usage.map(Box::new), charges, unsettled };
        Self { variants: Vec::new(), accounts, decoder, simulator }
    }

    fn add_variants(&mut self, mut new: NewVariants) {
        if new.replace_all {
            self.accounts.settle(&self.variants);
            self.variants.clear();
            self.accounts.charges.clear();
        }
        let (base, mut start) = (self.accounts.charges.len(), 0);
        for &(id, end) in &new.ends {
            let (path, fixed) = &mut self.accounts.paths[id.index()];
            let fixed = fixed.get_or_insert_with(|| {
                let mut tally = Tally::default();
                fixed::count(self.decoder, path, |_, lane| tally.add(lane as usize, 1));
                tally
            });
            let mut tally = Tally::<HOT_WORDS>::default();
            tally.0[..FIXED_WORDS].copy_from_slice(&fixed.0);
            let mut tallied = start;
            for index in start..end {
                let (_, lane, count) = new.charges[index];
                if tally.try_add(lane as usize, count) {
                    new.charges.swap(tallied, index);
                    tallied += 1;
                }
            }
            let [first, first_untallied, last] = [start, tallied, end].map(|index| (base + index) as u32);
            let (link, runs) = (self.accounts.books.link(path), Cell::new(0));
            self.variants.push(Variant { tally, link, runs, path: id, charges: first..last, first_untallied });
            start = end;
        }
        self.accounts.charges.append(&mut new.charges);
    }

    /// Reads records up to the end or the next notice, and returns the rest.
    fn read_records<'a>(&mut self, words: &'a [u64]) -> &'a [u64] {
        with_host_features(
            #[inline(always)]
            || read_records(words, &self.variants, &mut self.accounts),
        )
    }

    fn books(&mut self) -> &mut Books<WORDS> {
        self.accounts.settle(&self.variants);
        &mut self.accounts.books
    }
}

impl Visitor<Variant, WORDS> for Accounts {
    #[inline(always)]
    fn books(&mut self) -> &mut Books<WORDS> {
        &mut self.books
    }

    #[inline(never)]
    fn settle(&mut self, variants: &[Variant]) {
        let Self { books, charges, unsettled, .. } = self;
        for id in unsettled.drain(..) {
            let variant = &variants[id.index()];
            let runs = variant.runs.take();
            books.settle_runs(variant.path, runs, &variant.tally.first::<FIXED_WORDS>());
            for &(instruction, lane, count) in &charges[variant.charges.start as usize..variant.charges.end as usize] {
                books.settle(instruction, lane as usize, runs * count);
            }
        }
        books.balance();
    }

    #[inline(always)]
    fn visit(&mut self, variant: &Variant, record: Record) {
        if self.usage.is_some() {
            self.track_use(variant.path, record);
        }
        if variant.runs.replace(variant.runs.get() + 1) == 0 {
            self.note_unsettled(record.path());
        }
        self.books.add_to_context(&variant.tally);
        if variant.first_untallied < variant.charges.end {
            for &(_, lane, count) in &self.charges[variant.first_untallied as usize..variant.charges.end as usize] {
                self.books.add_to_context_lane(lane as usize, count);
            }
        }
    }
}

impl Accounts {
    #[cold]
    #[inline(never)]
    fn note_unsettled(&mut self, variant: PathId) {
        self.unsettled.push(variant);
    }

    #[cold]
    #[inline(never)]
    fn track_use(&mut self, path: PathId, record: Record) {
        let (path, offset) = (&self.paths[path.index()].0, Memory::offset_for(self.books.process()));
        let locate = |address| (!is_uncached(address)).then_some(address + offset);
        let usage = self.usage.as_mut().expect("use is tracked");
        usage.run((path, record.words()), &mut self.books, locate, |_, _, _, _| ());
    }

    fn empty_caches(&mut self) {
        self.usage.iter_mut().for_each(|usage| usage.empty(&mut self.books));
    }
}

impl Model for Ledger {
    fn events(&self) -> Vec<Event> {
        self.accounts.books.events()
    }

    fn collect(&mut self, collection: Collection) {
        self.accounts.books.collect(collection);
    }

    fn consume(&mut self, chunk: &mut Chunk) {
        self.accounts.paths.extend(chunk.paths.drain(..).map(|path| (path, None)));
        self.add_variants(self.simulator.try_recv().expect("the simulator has seen the chunk"));
        let mut words = self.read_records(chunk.words());
        for notice in &chunk.notices {
            if notice.empties_caches() {
                self.accounts.empty_caches();
            }
            if self.accounts.books.needs_settlement(notice) {
                self.accounts.settle(&self.variants);
            }
            self.accounts.books.notice(notice);
            words = self.read_records(&words[1..]);
        }
    }

    fn count(&mut self, event: usize, thread: Option<ThreadId>) -> u64 {
        self.books().count(event, thread)
    }

    fn count_on(&mut self, event: usize, context: usize) -> u64 {
        self.books().count_on(event, context)
    }

    fn standing(&mut self, thread: ThreadId) -> Standing {
        self.books().standing(thread)
    }

    fn call_sites(&self, thread: ThreadId, unread: &[(PathId, u64)]) -> Vec<InstructionId> {
        self.accounts
            .books
            .call_sites(thread, unread.iter().map(|&(id, word)| (&self.accounts.paths[id.index()].0, word)))
    }

    fn take_stamps(&mut self) -> Vec<Stamp> {
        std::mem::take(&mut self.accounts.books.stamps)
    }

    fn finish(mut self: Box<Self>) -> Profile {
        self.accounts.empty_caches();
        self.accounts.settle(&self.variants);
        let (Accounts { books, paths, .. }, decoder) = (self.accounts, self.decoder);
        books.close(
            |id| &paths[id.index()].0,
            |path, add| fixed::count(decoder, path, |at, lane| add(at, lane as usize)),
        )
    }
}
