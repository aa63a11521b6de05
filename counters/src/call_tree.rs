//! The calling contexts of a run, and the calls that lead from one to another.
//!
//! Recursion is folded so that the tree stays small, but never so that a function leaves the chain while it is still
//! on the stack: that would take cost away from it. A call to a function that is already in the chain makes a
//! *repeat* node. A further call folds back to an earlier node only if nothing but repeats lie in between.
//!
//! Calls from different sites get different nodes, which about doubles a real program's tree. It can also make a tree
//! grow exponentially, so beyond [`SITE_LIMIT`] they share one.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::regions::{RegionId, Regions};
use crate::{ContextId, FunctionId, InstructionId};

/// The most contexts in one run. Calls that find no room stay in their caller's context.
pub const CONTEXT_LIMIT: usize = 2_000_000;

const SITE_LIMIT: usize = 200_000;

/// Of a place among the recent edges.
pub(crate) const RECENT_BITS: u32 = 13;

/// Stands for no function: at a root, or while a transfer has yet to arrive.
pub(crate) const NO_FUNCTION: FunctionId = FunctionId(u32::MAX);

#[derive(Clone)]
pub(crate) struct Node {
    /// A root is its own parent. It stands for a thread, and has no function and no counts.
    pub parent: ContextId,
    pub function: FunctionId,
    /// The first call that led to it.
    pub site: InstructionId,
    pub region: RegionId,
    thread: u32,
    /// Its index among its thread's nodes.
    pub place: u32,
    pub is_repeat: bool,
}

/// One thread's share of the tree.
#[derive(Clone, Default)]
pub(crate) struct Members {
    /// The root first, and each parent before its children.
    pub nodes: Vec<ContextId>,
    pub edges: Vec<EdgeId>,
    /// A call has found no room.
    pub is_truncated: bool,
}

/// A call as the tree tells calls apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallKey {
    pub from: ContextId,
    pub site: InstructionId,
    pub callee: FunctionId,
}

impl CallKey {
    pub const MIXER: i32 = 0x61c8_8647;

    /// Its place among the recent edges.
    #[inline(always)]
    fn place(self) -> usize {
        let call = self.site.0.wrapping_add(self.callee.0 << 3).wrapping_mul(Self::MIXER as u32);
        ((call >> (u32::BITS - RECENT_BITS)) as usize + self.from.index()) % (1 << RECENT_BITS)
    }
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub key: CallKey,
    pub to: ContextId,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct EdgeId(pub u32);

#[derive(Clone)]
pub(crate) struct CallTree {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// By thread.
    pub members: Vec<Members>,
    pub regions: Regions,
    limit: usize,
    edge_ids: FxHashMap<CallKey, EdgeId>,
    /// By a hash of its key, the edge that was last looked for. At first that is the first root's.
    pub recent: Box<[EdgeId; 1 << RECENT_BITS]>,
    children: FxHashMap<(ContextId, FunctionId), ContextId>,
    /// Only these can be in a chain already, which saves most walks up the tree.
    functions_seen: FxHashSet<FunctionId>,
}

impl CallTree {
    pub fn new(limit: usize) -> Self {
        Self {
            nodes: Vec::new(),
            edges: Vec::new(),
            members: Vec::new(),
            regions: Regions::default(),
            limit,
            edge_ids: FxHashMap::default(),
            recent: Box::new([EdgeId(0); _]),
            children: FxHashMap::default(),
            functions_seen: FxHashSet::default(),
        }
    }

    /// Starts the tree of the next thread, and gives the edge that leads to its root.
    pub fn add_root(&mut self) -> EdgeId {
        let (parent, thread) = (ContextId::new(self.nodes.len()), self.members.len() as u32);
        let (site, region) = Default::default();
        self.members.push(Members::default());
        let root =
            self.push_node(Node { parent, function: NO_FUNCTION, site, region, thread, place: 0, is_repeat: false });
        self.push_edge(CallKey { from: root, site: InstructionId(0), callee: NO_FUNCTION }, root)
    }

    #[inline]
    pub fn edge(&self, id: EdgeId) -> &Edge {
        &self.edges[id.0 as usize]
    }

    /// The edge for a call, added if it is new.
    #[inline(always)]
    pub fn find_edge(&mut self, key: CallKey) -> EdgeId {
        let id = self.recent[key.place()];
        if self.edge(id).key == key { id } else { self.find_edge_slowly(key) }
    }

    #[inline(never)]
    fn find_edge_slowly(&mut self, key: CallKey) -> EdgeId {
        let id = self.edge_ids.get(&key).copied().unwrap_or_else(|| {
            let to = self.context_for(key);
            let id = self.push_edge(key, to);
            self.edge_ids.insert(key, id);
            id
        });
        self.recent[key.place()] = id;
        id
    }

    #[inline]
    pub fn node(&self, id: ContextId) -> &Node {
        &self.nodes[id.index()]
    }

    pub fn count_of(&mut self, edge: EdgeId) -> &mut u64 {
        &mut self.edges[edge.0 as usize].count
    }

    pub fn zero_calls(&mut self, thread: usize) {
        self.members[thread].edges.iter().for_each(|edge| self.edges[edge.0 as usize].count = 0);
    }

    pub fn is_root(&self, context: ContextId) -> bool {
        self.nodes[context.index()].function == NO_FUNCTION
    }

    fn push_edge(&mut self, key: CallKey, to: ContextId) -> EdgeId {
        self.edges.push(Edge { key, to, count: 0 });
        let id = EdgeId(self.edges.len() as u32 - 1);
        self.members[self.nodes[to.index()].thread as usize].edges.push(id);
        id
    }

    fn push_node(&mut self, node: Node) -> ContextId {
        let (id, members) = (ContextId::new(self.nodes.len()), &mut self.members[node.thread as usize].nodes);
        self.nodes.push(Node { place: members.len() as u32, ..node });
        members.push(id);
        id
    }

    fn context_for(&mut self, CallKey { from: caller, site, callee }: CallKey) -> ContextId {
        let is_shared = |child: &ContextId| {
            self.node(*child).is_repeat || self.is_root(caller) || self.nodes.len() >= SITE_LIMIT.min(self.limit)
        };
        if let Some(child) = self.children.get(&(caller, callee)).copied().filter(is_shared) {
            return child;
        }
        let (mut is_repeat, mut only_repeats_between) = (false, true);
        let mut at = caller;
        let may_repeat = !self.functions_seen.insert(callee);
        while may_repeat && !is_repeat && !self.is_root(at) {
            let node = &self.nodes[at.index()];
            is_repeat = node.function == callee;
            if is_repeat && only_repeats_between {
                return at;
            }
            only_repeats_between &= node.is_repeat;
            at = node.parent;
        }
        let Node { thread, region: outer, .. } = *self.node(caller);
        let region = if is_repeat { outer } else { self.regions.after_call(outer, callee) };
        if self.nodes.len() >= self.limit && !self.is_root(caller) && region == outer {
            self.truncate(caller);
            return caller;
        }
        let child =
            self.push_node(Node { parent: caller, function: callee, site, region, thread, place: 0, is_repeat });
        self.children.insert((caller, callee), child);
        child
    }

    /// Notes that a call from a context could not be followed in full.
    #[cold]
    pub fn truncate(&mut self, caller: ContextId) {
        let thread = self.node(caller).thread;
        self.members[thread as usize].is_truncated = true;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    /// Makes the calls of `stack` from the root, and gives the functions in the chain that they lead to.
    fn chain(tree: &mut CallTree, stack: &[u32]) -> Vec<u32> {
        let mut at = ContextId(0);
        for &callee in stack {
            let edge = tree.find_edge(CallKey { from: at, site: InstructionId(0), callee: FunctionId(callee) });
            at = tree.edge(edge).to;
        }
        let mut functions = Vec::new();
        while !tree.is_root(at) {
            functions.insert(0, tree.nodes[at.index()].function.0);
            at = tree.nodes[at.index()].parent;
        }
        functions
    }

    fn tree(limit: usize) -> CallTree {
        let mut tree = CallTree::new(limit);
        tree.add_root();
        tree
    }

    #[test]
    fn recursion_folds() {
        let mut tree = tree(100);
        assert_eq!(chain(&mut tree, &[1, 2, 2, 2]), [1, 2]);
        assert_eq!(chain(&mut tree, &[1, 2, 1, 2, 1, 2, 1]), [1, 2, 1]);
        assert_eq!(chain(&mut tree, &[1, 2, 1, 2, 1, 3]), [1, 2, 1, 3]);
        assert_eq!(tree.nodes.len(), 5);
    }

    #[test]
    fn calls_past_the_limit_stay_with_their_caller() {
        let mut tree = tree(3);
        assert_eq!(chain(&mut tree, &[1, 2]), [1, 2]);
        assert!(!tree.members[0].is_truncated);
        assert_eq!(chain(&mut tree, &[1, 2, 3, 4]), [1, 2]);
        assert!(tree.members[0].is_truncated);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_chain_has_the_functions_of_the_stack_and_only_its_calls(
            stacks in prop::collection::vec(prop::collection::vec(0..5u32, 1..30), 1..20),
        ) {
            let mut tree = tree(usize::MAX);
            for stack in stacks {
                let chain = chain(&mut tree, &stack);
                prop_assert_eq!(chain.last(), stack.last());
                prop_assert_eq!(BTreeSet::from_iter(&chain), BTreeSet::from_iter(&stack));
                prop_assert!(chain.windows(2).all(|call| stack.windows(2).any(|made| made == call)));
            }
        }
    }
}
