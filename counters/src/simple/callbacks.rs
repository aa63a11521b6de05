//! What [compiled paths](super::compiler) call.

use super::first_level::LineId;
use super::hierarchy::Hierarchy;
use super::routines::Passage;
use super::running::State;
use crate::reader::Visitor;
use crate::trace::Header;

/// Is given the access, its address, the time, and the address of its last byte, or for a fetch its two lines.
type Access = extern "sysv64" fn(&mut State, u32, u64, u64, u64);

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Callbacks {
    pub access: Access,
    pub fetch: Access,
    pub transfer: unsafe extern "sysv64" fn(&mut State, *const u64, Passage) -> Passage,
}

impl Callbacks {
    pub fn new(hierarchy: &Hierarchy) -> Self {
        let access: Access = match hierarchy.dcache.geometry.ways {
            _ if hierarchy.writes_through => access,
            4 => miss::<4>,
            8 => miss::<8>,
            _ => access,
        };
        Self { access, fetch, transfer }
    }
}

#[inline(never)]
extern "sysv64" fn access(state: &mut State, id: u32, address: u64, time: u64, _: u64) {
    state.hierarchy.access(id, address, time, state.registers.reins.row());
}

/// It calls nothing else unless it gives up, so that it has few registers to save.
extern "sysv64" fn miss<const WAYS: usize>(state: &mut State, id: u32, address: u64, time: u64, last: u64) {
    let is_in_one_line = address ^ last < state.hierarchy.dcache.geometry.line;
    let row = state.registers.reins.row();
    // SAFETY: `Callbacks::new` has chosen this by the ways.
    if !is_in_one_line || !unsafe { state.hierarchy.access_unhashed(id, address, (time, row), WAYS) } {
        access(state, id, address, time, last);
    }
}

extern "sysv64" fn fetch(state: &mut State, id: u32, address: u64, time: u64, lines: u64) {
    let lines = [LineId(lines as u32), LineId((lines >> 32) as u32)];
    state.hierarchy.fetch(id, address, lines, (time, state.registers.reins.row()));
}

/// Follows a passage to the record. Unless the path of that is compiled and listed, it is left to the code's caller.
///
/// # Safety
/// Only beneath [`State::run_compiled`], and a record of the path that the passage comes from must end at this one.
unsafe extern "sysv64" fn transfer(state: &mut State, record: *const u64, passage: Passage) -> Passage {
    // SAFETY: the code has checked that the record lies in the chunk, and the paths and the reins are lent to it.
    let (stack_pointer, id, paths) = unsafe {
        state.books.take_back(&state.registers.reins);
        (*record.sub(1), Header(*record).path(), std::slice::from_raw_parts(state.registers.paths, state.paths.len()))
    };
    if !state.compiler.as_ref().is_some_and(|compiler| compiler.is_open(id)) {
        return passage;
    }
    let (from, to) = (&paths[passage.from().index()].link, &paths[id.index()]);
    if state.books().arrive(from, stack_pointer, &to.link) {
        state.settle(paths);
        state.books.cross(from.enters(&to.link));
        state.list(id);
    }
    state.registers.reins = state.books.lend_reins();
    Passage::new(passage.from(), to.link.function())
}
