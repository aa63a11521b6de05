//! Walks over the records of a chunk for a model, and keeps the call tree in step.

use std::ops::Range;

use crate::PathId;
use crate::books::Books;
use crate::call_stack::{Departure, Link};
use crate::tally::Tally;
use crate::trace::Header;

/// [`Visitor::books`] is called after the records that start within so many words.
const STRETCH: usize = 500;
/// A model may take so many records together, even if only the first starts within the stretch.
pub(crate) const MOST_RECORDS_AT_ONCE: usize = 12;
// No record has more than 64 instructions, so a tally of what they count cannot overflow in between.
const _: () = assert!((STRETCH - 1 + MOST_RECORDS_AT_ONCE) * 64 <= Tally::<1>::MAX as usize);

/// Another core has just written the chunk, and the host's own prefetcher does not look far enough for that.
pub const WORDS_AHEAD: usize = 256;

/// A model's own description of a path.
pub trait Linked {
    /// What the call tree needs of it.
    fn link(&self) -> &Link;
}

/// What a model does with each record.
pub trait Visitor<Prepared, const WORDS: usize> {
    /// Its books. Anything that it still holds for the current context must be added first.
    fn books(&mut self) -> &mut Books<WORDS>;

    /// Hands the counts of the paths that have run to the books.
    fn settle(&mut self, paths: &[Prepared]);

    /// Does what it has put off. This ends each stretch.
    fn catch_up(&mut self) {}

    /// Brings at least the books' totals up to date.
    fn settle_totals(&mut self, paths: &[Prepared]) {
        self.settle(paths);
    }

    /// Counts one record.
    fn visit(&mut self, path: &Prepared, record: Record);

    /// The same, and it may go on to others if it follows their transfers itself. It has to stop within the `ends`. Gives
    /// the path of the last, and where that ends.
    #[inline(always)]
    fn visit_from<'a>(
        &mut self,
        (path, record): (&'a Prepared, Record),
        _ends: Range<*const u64>,
        _paths: &'a [Prepared],
    ) -> (&'a Prepared, *const u64) {
        self.visit(path, record);
        (path, record.span().end)
    }
}

/// A whole record.
#[derive(Clone, Copy)]
pub struct Record<'a>(&'a [u64]);

impl<'a> Record<'a> {
    /// The one that `words` start with.
    ///
    /// # Safety
    /// They must start with a whole record.
    #[inline(always)]
    pub unsafe fn first_of(words: *const u64) -> Self {
        // SAFETY: see above.
        Self(unsafe { std::slice::from_raw_parts(words, Header(*words).words()) })
    }

    /// Whether `words` start with a record, and not with a notice.
    pub fn starts(words: &[u64]) -> bool {
        words.first().is_some_and(|&header| Header(header).path() != Header::NOTICE)
    }

    /// Where it lies.
    #[inline(always)]
    pub(crate) fn span(self) -> Range<*const u64> {
        self.0.as_ptr_range()
    }

    /// The path that ran.
    #[inline(always)]
    pub fn path(self) -> PathId {
        // SAFETY: a record has its header.
        Header(unsafe { *self.0.get_unchecked(0) }).path()
    }

    /// The words after the header, the operands first.
    #[inline(always)]
    pub fn words(self) -> &'a [u64] {
        // SAFETY: as above.
        unsafe { self.0.get_unchecked(1..) }
    }

    /// The first `count` operands.
    ///
    /// # Safety
    /// The path must have that many.
    #[inline(always)]
    pub unsafe fn operands(self, count: usize) -> &'a [u64] {
        // SAFETY: a record has a word for each operand of its path.
        unsafe { self.words().get_unchecked(..count) }
    }

    /// Where a computed transfer went.
    #[inline(always)]
    pub fn target(self) -> u64 {
        self.0[self.0.len() - 2]
    }
}

/// Visits the records up to the end or the next notice, and returns the rest. `paths` is indexed by id.
#[inline(always)]
pub fn read_records<'a, Prepared: Linked, const WORDS: usize>(
    words: &'a [u64],
    paths: &[Prepared],
    visitor: &mut impl Visitor<Prepared, WORDS>,
) -> &'a [u64] {
    let departure = visitor.books().departure().clone();
    let (start, end) = (words.as_ptr(), words.as_ptr_range().end);
    // SAFETY: past the first record, the word before a record is the last of another.
    let stack_pointer = |at: *const u64| if at == start { departure.stack_pointer } else { unsafe { *at.sub(1) } };
    let (mut at, mut from) = (start, &departure.link);
    let mut at_notice = false;
    while at < end && !at_notice {
        let (stretch_start, limit) = (at, end.min(at.wrapping_add(*visitor.books().words_until_note())));
        let stretch_end = limit.min(at.wrapping_add(STRETCH));
        while at < stretch_end {
            // SAFETY: `at` lies in `words`.
            let header = Header(unsafe { *at });
            read_ahead(at);
            let Some(path) = paths.get(header.path().index()) else { break };
            if path.link().function() != from.stays_in() && visitor.books().arrive(from, stack_pointer(at), path.link())
            {
                visitor.settle(paths);
                visitor.books().cross(from.enters(path.link()));
            }
            // SAFETY: the engine and `Chunk::push_record` write whole records, and count the header in their length.
            let record = unsafe { std::slice::from_raw_parts(at, header.words()) };
            let (last, last_end) = visitor.visit_from((path, Record(record)), stretch_end..limit, paths);
            (from, at) = (last.link(), last_end);
        }
        at_notice = at < stretch_end;
        visitor.catch_up();
        let due = visitor.books().words_until_note();
        *due = due.saturating_sub((at.addr() - stretch_start.addr()) / size_of::<u64>());
        if *due == 0 {
            visitor.settle_totals(paths);
            visitor.books().note_time();
        }
    }
    *visitor.books().departure() = Departure { link: from.clone(), stack_pointer: stack_pointer(at) };
    &words[(at.addr() - start.addr()) / size_of::<u64>()..]
}

/// Replaces the id in each header by what `rewrite` gives, up to the end or the next notice, and returns the rest.
#[inline(always)]
pub fn rewrite_records<'a, Prepared>(
    mut words: &'a mut [u64],
    paths: &[Prepared],
    mut rewrite: impl FnMut(&Prepared, Record) -> PathId,
) -> &'a mut [u64] {
    while let Some(header) = words.first().copied().map(Header) {
        let Some(path) = paths.get(header.path().index()) else { break };
        read_ahead(words.as_ptr());
        let record;
        // SAFETY: as in `read_records`.
        (record, words) = unsafe { words.split_at_mut_unchecked(header.words()) };
        let header = Header::new(rewrite(path, Record(record)), header.words());
        // SAFETY: a record has its header.
        unsafe { *record.get_unchecked_mut(0) = header.0 };
    }
    words
}

#[inline(always)]
fn read_ahead(record: *const u64) {
    prefetch(record.wrapping_add(WORDS_AHEAD));
}

#[inline(always)]
pub(crate) fn prefetch(word: *const u64) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch takes any address.
    unsafe { _mm_prefetch(word.cast(), _MM_HINT_T0) };
}

/// Runs `work` compiled for AVX2 and BMI2 if the host has them. The loops gain from wider additions and freer shifts.
#[inline(always)]
pub fn with_host_features<T>(work: impl FnOnce() -> T) -> T {
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    fn enabled<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2") {
        // SAFETY: just checked.
        unsafe { enabled(work) }
    } else {
        work()
    }
}
