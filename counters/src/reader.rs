//! Walks over the records of a chunk for a model, and keeps the call tree in step.

use crate::PathId;
use crate::books::Books;
use crate::call_stack::{Departure, Link};
use crate::trace::Header;

/// A model's own description of a path.
pub trait Linked {
    /// What the call tree needs of it.
    fn link(&self) -> &Link;
}

/// What a model does with each record.
pub trait Visitor<Prepared, const WORDS: usize> {
    /// Its books. Anything that it still holds for the current context must be added first.
    fn books(&mut self) -> &mut Books<WORDS>;

    /// Counts one record, of which `words` is what follows the header.
    fn visit(&mut self, id: PathId, path: &Prepared, words: &[u64]);
}

/// Visits the records up to the end or the next notice, and returns the rest. `paths` is indexed by id, less one.
#[inline(always)]
pub fn read_records<'a, Prepared: Linked, const WORDS: usize>(
    mut words: &'a [u64],
    paths: &[Prepared],
    mut visitor: impl Visitor<Prepared, WORDS>,
) -> &'a [u64] {
    let Departure { link: first_link, mut stack_pointer } = visitor.books().departure().clone();
    let mut from = &first_link;
    let mut expected = from.stays_in();
    while let Some(header) = words.first().copied().map(Header) {
        let Some(path) = paths.get(header.path().index().wrapping_sub(1)) else { break };
        if path.link().function() != expected {
            visitor.books().arrive(from, stack_pointer, path.link());
        }
        let record;
        // SAFETY: the engine and `Chunk::push_record` write whole records, and count the header in their length.
        (record, words) = unsafe { words.split_at_unchecked(header.words()) };
        // SAFETY: as above.
        let (last, record) = unsafe { (record.get_unchecked(record.len() - 1), record.get_unchecked(1..)) };
        stack_pointer = *last;
        (from, expected) = (path.link(), path.link().stays_in());
        visitor.visit(header.path(), path, record);
    }
    *visitor.books().departure() = Departure { link: from.clone(), stack_pointer };
    words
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
