//! What [compiled paths](super::compiler) call. The quick ones call nothing themselves, so that they save no registers,
//! and hand what they cannot do to a general one.
#![allow(improper_ctypes_definitions, reason = "the callers are written for the way that a vector is passed")]

use std::arch::x86_64::{__m128i, _mm_add_epi64, _mm_loadu_si128, _mm_movemask_epi8, _mm_storeu_si128};
use std::mem::transmute;

use super::hierarchy::Hierarchy;
use super::routines::Passage;
use super::running::{HOT_WORDS, Prepared, State};
use crate::PathId;
use crate::books::Books;
use crate::call_stack::Link;
use crate::reader::Visitor;
use crate::tally::Tally;
use crate::trace::Header;

/// Is given the access, its address, the time, and the address of its last byte.
type Access = extern "sysv64" fn(&mut State, u32, u64, u64, u64);

/// Takes what is pending, and follows a passage to the record. Unless the path of that is compiled and listed, the
/// transfer is left to the caller of the code.
///
/// Only beneath [`State::run_compiled`], and a record of the path that the passage comes from must end at this one.
type Arrival = unsafe extern "sysv64" fn(&mut State, *const u64, Passage, __m128i) -> Passage;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Callbacks {
    pub access: Access,
    pub fetch: Access,
    pub transfer: Arrival,
    /// These are quicker for their kind, and are not for watchful books.
    pub call: Arrival,
    pub return_: Arrival,
    pub indirect_jump: Arrival,
    pub stub: Arrival,
}

impl Callbacks {
    pub fn new(hierarchy: &Hierarchy) -> Self {
        let access: Access = match hierarchy.dcache.geometry.ways {
            _ if hierarchy.writes_through => access,
            4 => miss::<4>,
            8 => miss::<8>,
            _ => access,
        };
        Self { access, fetch, transfer, call, return_, indirect_jump, stub }
    }
}

#[inline(never)]
extern "sysv64" fn access(state: &mut State, id: u32, address: u64, time: u64, _: u64) {
    state.hierarchy.access(id, address, time, state.books.row());
}

extern "sysv64" fn miss<const WAYS: usize>(state: &mut State, id: u32, address: u64, time: u64, last: u64) {
    let is_in_one_line = address ^ last < state.hierarchy.dcache.geometry.line;
    // SAFETY: `Callbacks::new` has chosen this by the ways.
    if !is_in_one_line || !unsafe { state.hierarchy.access_unhashed(id, address, (time, state.books.row()), WAYS) } {
        access(state, id, address, time, last);
    }
}

extern "sysv64" fn fetch(state: &mut State, id: u32, address: u64, time: u64, _: u64) {
    state.hierarchy.fetch(id, address, time, state.books.row());
}

/// The path of a record, if it is compiled and listed.
///
/// # Safety
/// See [`Arrival`].
#[inline(always)]
unsafe fn open_path<'a>(state: &State, record: *const u64) -> Option<(PathId, &'a Prepared)> {
    // SAFETY: the code has checked that the record lies in the chunk. A notice has an entry too, which is the way out.
    unsafe {
        let (id, entries) = (Header(*record).path(), state.registers.entries);
        if *entries.offset(id.0 as i32 as isize) == *entries.sub(1) {
            return None;
        }
        let path = state.registers.paths.add(id.index());
        std::hint::assert_unchecked(!path.is_null());
        Some((id, &*path))
    }
}

#[inline(never)]
unsafe extern "sysv64" fn transfer(
    state: &mut State,
    record: *const u64,
    passage: Passage,
    pending: __m128i,
) -> Passage {
    // SAFETY: see `Arrival`. A vector is two plain words.
    unsafe {
        state.pending = Tally(transmute::<__m128i, [u64; HOT_WORDS]>(pending));
        let paths = std::slice::from_raw_parts(state.registers.paths, state.paths.len());
        state.books();
        let Some((id, to)) = open_path(state, record) else { return passage };
        let from = &paths[passage.from().index()].link;
        if state.books.arrive(from, *record.sub(1), &to.link) {
            state.settle(paths);
            state.books.cross(from.enters(&to.link));
            state.list(id, to);
        }
        Passage::new(passage.from(), to.link.function())
    }
}

/// An [`Arrival`] that tries `follow`, which is given the path that is left, its stack pointer and the next path.
#[inline(always)]
unsafe fn quickly(
    (state, record, passage, pending): (&mut State, *const u64, Passage, __m128i),
    follow: impl FnOnce(&mut Books<{ super::WORDS }>, &Link, u64, &Link) -> bool,
) -> Passage {
    const TOP_BITS: i32 = 0xaaaa;
    // SAFETY: see `Arrival`. Every x86-64 has SSE2, and both tallies are two plain words.
    unsafe {
        let Some(context) = state.books.context_words::<HOT_WORDS>().map(|words| words.as_mut_ptr().cast()) else {
            return transfer(state, record, passage, pending);
        };
        let sum = _mm_add_epi64(_mm_loadu_si128(context), pending);
        if _mm_movemask_epi8(sum) & TOP_BITS != 0 {
            return transfer(state, record, passage, pending);
        }
        _mm_storeu_si128(context, sum);
        let given = state.given.0.as_mut_ptr().cast();
        _mm_storeu_si128(given, _mm_add_epi64(_mm_loadu_si128(given), pending));

        let Some((_, to)) = open_path(state, record) else { return passage };
        let from = &*state.registers.paths.add(passage.from().index());
        match follow(&mut state.books, &from.link, *record.sub(1), &to.link) {
            // The next path runs at once, so nothing asks where it came from.
            true => Passage::new(PathId(0), to.link.function()),
            false => transfer(state, record, passage, transmute::<[u64; HOT_WORDS], __m128i>([0; _])),
        }
    }
}

macro_rules! arrivals {
    ($($name:ident: |$books:ident, $from:pat_param, $stack_pointer:pat_param, $to:ident| $follow:expr;)*) => {$(
        unsafe extern "sysv64" fn $name(state: &mut State, record: *const u64, passage: Passage, pending: __m128i) -> Passage {
            // SAFETY: see `Arrival`.
            unsafe { quickly((state, record, passage, pending), #[inline(always)] |$books, $from, $stack_pointer, $to| $follow) }
        }
    )*};
}

arrivals! {
    call: |books, from, stack_pointer, to| books.calls_quickly(from, stack_pointer, to);
    return_: |books, _, _, to| books.returns_quickly(to);
    indirect_jump: |books, from, stack_pointer, to| books.stays(from, stack_pointer, to);
    stub: |books, _, _, to| books.passes_on_quickly(to);
}
