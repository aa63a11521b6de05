//! Lends the current thread's call stack to compiled code, which can follow its ordinary calls and returns.

use super::{Books, Row};
use crate::ContextId;
use crate::call_stack::{DEPTH_LIMIT, Frame, Position};
use crate::call_tree::{Edge, EdgeId};

/// Until they are given back, they hold the position and the depth, and the books must gain no context or frame.
#[derive(Clone, Copy)]
pub(crate) struct Reins {
    pub position: Position,
    pub root: ContextId,
    /// All ones while the thread is collected, and else zero.
    pub collecting: u32,
    /// What a call adds to its edge.
    pub call_count: u64,
    /// The first frame, the one after the last, and the one after the last that there is room for.
    pub bottom: *mut Frame,
    pub top: *mut Frame,
    pub limit: *mut Frame,
    pub edges: *mut Edge,
    /// See [`CallKey::place`](crate::call_tree::CallKey::place).
    pub recent_edges: *const EdgeId,
    /// A [`Tally`](crate::tally::Tally) for every context.
    pub rows: *mut u64,
}

impl Reins {
    #[inline(always)]
    pub fn row(&self) -> Row {
        Row(self.position.context.0 & self.collecting)
    }
}

impl<const WORDS: usize> Books<WORDS> {
    #[inline(always)]
    pub(crate) fn lend_reins(&mut self) -> Reins {
        let (frames, tree) = (&mut self.stack.frames, &mut self.calls.tree);
        let bottom = frames.as_mut_ptr();
        Reins {
            position: self.stack.position,
            root: self.stack.root.context,
            collecting: self.calls.collecting,
            call_count: u64::from(self.calls.collecting & 1),
            bottom,
            top: bottom.wrapping_add(frames.len()),
            limit: bottom.wrapping_add(frames.capacity().min(DEPTH_LIMIT)),
            edges: tree.edges.as_mut_ptr(),
            recent_edges: tree.recent.as_ptr(),
            rows: self.contexts.first_rows(tree.nodes.len()).as_mut_ptr().cast(),
        }
    }

    /// # Safety
    /// They must be the last that were lent, with every frame beneath the top written.
    #[inline(always)]
    pub(crate) unsafe fn take_back(&mut self, reins: &Reins) {
        self.stack.position = reins.position;
        // SAFETY: see above.
        unsafe { self.stack.frames.set_len(reins.top.offset_from_unsigned(reins.bottom)) };
    }
}
