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
use super::lanes::{Lane, WORDS};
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

/// The lanes of a tally, rounded up to what the host adds best.
const LANES: usize = Tally::<WORDS>::LANES.next_power_of_two();

/// The most that a lane may count for each word of a record, if the sum over a stretch is to fit into a tally.
const MOST_FOR_A_WORD: u64 = 64;

#[repr(C, align(64))]
struct Variant {
    /// What a run adds to each lane, as far as that is small.
    counts: [u8; LANES],
    link: Link,
    /// Those that the totals do not have yet. Zero also means that it is not on the list for them.
    runs: Cell<u64>,
    /// Those that only its instructions do not have yet, likewise.
    unsettled_runs: Cell<u64>,
    path: PathId,
    charges: Range<u32>,
    /// How many of the charges, at their end, are not in the counts.
    large_charges: u16,
    /// There are such charges, or the use of lines is tracked.
    takes_more: bool,
}

impl Variant {
    fn charges<'a>(&self, all: &'a [Charge]) -> &'a [Charge] {
        &all[self.charges.start as usize..self.charges.end as usize]
    }

    fn large_charges<'a>(&self, all: &'a [Charge]) -> &'a [Charge] {
        &all[..self.charges.end as usize][self.charges.end as usize - usize::from(self.large_charges)..]
    }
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
    paths: Vec<(Path, Option<Box<[u8; LANES]>>)>,
    /// Follows the use of lines in caches of its own, which are like the simulator's.
    usage: Option<Box<Usage>>,
    charges: Vec<Charge>,
    /// The variants that have [`Variant::runs`].
    recent: Vec<PathId>,
    /// Those that have [`Variant::unsettled_runs`].
    unsettled: Vec<PathId>,
}

/// Reads the records.
struct Reader<'a> {
    accounts: &'a mut Accounts,
    /// What has yet to be added to the current context.
    pending: [u16; LANES],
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
        let (paths, charges, recent, unsettled) = Default::default();
        let accounts = Accounts { books, paths, usage: usage.map(Box::new), charges, recent, unsettled };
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
            let mut counts = **fixed.get_or_insert_with(|| {
                let mut counts = Box::new([0; LANES]);
                fixed::count(self.decoder, path, |_, lane| counts[lane as usize] += 1);
                counts
            });
            let most = (MOST_FOR_A_WORD * (1 + path.operand_count as u64)).min(u8::MAX.into());
            let mut small = start;
            for index in start..end {
                let (_, lane, count) = new.charges[index];
                if u64::from(counts[lane as usize]) + count <= most {
                    counts[lane as usize] += count as u8;
                    new.charges.swap(small, index);
                    small += 1;
                }
            }
            self.variants.push(Variant {
                counts,
                link: self.accounts.books.link(path),
                runs: Cell::new(0),
                unsettled_runs: Cell::new(0),
                path: id,
                charges: (base + start) as u32..(base + end) as u32,
                large_charges: (end - small) as u16,
                takes_more: small < end || self.accounts.usage.is_some(),
            });
            start = end;
        }
        self.accounts.charges.append(&mut new.charges);
    }

    /// Reads records up to the end or the next notice, and returns the rest.
    fn read_records<'a>(&mut self, words: &'a [u64]) -> &'a [u64] {
        with_host_features(
            #[inline(always)]
            || read_records(words, &self.variants, &mut Reader { accounts: &mut self.accounts, pending: [0; _] }),
        )
    }

    fn books(&mut self) -> &mut Books<WORDS> {
        self.accounts.settle_totals(&self.variants);
        &mut self.accounts.books
    }
}

impl Visitor<Variant, WORDS> for Reader<'_> {
    #[inline(always)]
    fn books(&mut self) -> &mut Books<WORDS> {
        // SAFETY: any bits make a tally, and on this host its lanes lie in the same order.
        let pending: Tally<{ LANES / 4 }> =
            unsafe { std::mem::transmute(std::mem::replace(&mut self.pending, [0; _])) };
        self.accounts.books.add_to_context(&pending.first::<WORDS>());
        &mut self.accounts.books
    }

    fn settle(&mut self, variants: &[Variant]) {
        self.accounts.settle(variants);
    }

    fn settle_totals(&mut self, variants: &[Variant]) {
        self.accounts.settle_totals(variants);
    }

    #[inline(always)]
    fn visit(&mut self, variant: &Variant, record: Record) {
        if variant.runs.replace(variant.runs.get() + 1) == 0 {
            self.accounts.note_recent(record.path());
        }
        if variant.takes_more {
            self.accounts.count_more(variant, record);
        }
        self.pending = std::array::from_fn(|lane| self.pending[lane] + u16::from(variant.counts[lane]));
    }
}

impl Accounts {
    #[cold]
    #[inline(never)]
    fn note_recent(&mut self, variant: PathId) {
        self.recent.push(variant);
    }

    #[cold]
    #[inline(never)]
    fn count_more(&mut self, variant: &Variant, record: Record) {
        for &(_, lane, count) in variant.large_charges(&self.charges) {
            self.books.add_to_context_lane(lane as usize, count);
        }
        if self.usage.is_some() {
            self.track_use(variant.path, record);
        }
    }

    #[inline(never)]
    fn settle_totals(&mut self, variants: &[Variant]) {
        let mut totals = [0; Tally::<WORDS>::LANES];
        for id in self.recent.drain(..) {
            let variant = &variants[id.index()];
            let runs = variant.runs.take();
            totals.iter_mut().zip(&variant.counts).for_each(|(total, &count)| *total += runs * u64::from(count));
            variant
                .large_charges(&self.charges)
                .iter()
                .for_each(|&(_, lane, count)| totals[lane as usize] += runs * count);
            if variant.unsettled_runs.replace(variant.unsettled_runs.get() + runs) == 0 {
                self.unsettled.push(id);
            }
        }
        totals.into_iter().enumerate().for_each(|(lane, count)| self.books.add_to_total(lane, count));
        self.books.balance();
    }

    #[inline(never)]
    fn settle(&mut self, variants: &[Variant]) {
        self.settle_totals(variants);
        for id in self.unsettled.drain(..) {
            let variant = &variants[id.index()];
            let runs = variant.unsettled_runs.take();
            self.books.settle_runs(variant.path, runs);
            for &(instruction, lane, count) in variant.charges(&self.charges) {
                self.books.settle(instruction, lane as usize, runs * count);
            }
        }
    }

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
        self.accounts.settle(&self.variants);
        self.accounts.books.standing(thread)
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
