//! Inclusive costs in a tree whose nodes have keys: calling contexts and their functions, or inlined frames and their
//! names. A key's inclusive cost is the sum of the subtrees of its outermost nodes.
//!
//! A tree may be a million nodes deep, so nothing here recurses or walks from a node to the root.

use std::hash::Hash;

use pwb_counters::profile::Scope;
use pwb_counters::{ContextId, FunctionId};
use rustc_hash::FxHashSet;

use crate::lists::{Cell, Cost};

/// A node, in a slice where parents come before their children.
#[derive(Clone, Copy)]
pub struct Node<K> {
    pub parent: Option<usize>,
    pub key: K,
}

/// The call tree of a scope.
pub fn of_contexts(scope: &Scope) -> Vec<Node<FunctionId>> {
    scope.contexts.iter().map(|it| Node { parent: it.parent.map(ContextId::index), key: it.function }).collect()
}

/// For each node, whether none of its ancestors has its key.
pub fn outermost<K: Copy + Eq + Hash>(nodes: &[Node<K>]) -> Vec<bool> {
    let mut first_root = None;
    let mut first_child = vec![None; nodes.len()];
    let mut next_sibling = vec![None; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        next_sibling[index] = node.parent.map_or(&mut first_root, |parent| &mut first_child[parent]).replace(index);
    }

    let mut outermost = vec![false; nodes.len()];
    let mut keys_on_path = FxHashSet::default();
    let mut path = Vec::new();
    let mut next = first_root;
    loop {
        if let Some(entered) = next {
            outermost[entered] = keys_on_path.insert(nodes[entered].key);
            path.push(entered);
            next = first_child[entered];
        } else if let Some(left) = path.pop() {
            if outermost[left] {
                keys_on_path.remove(&nodes[left].key);
            }
            next = next_sibling[left];
        } else {
            return outermost;
        }
    }
}

/// Calls `visit` with each node's index and the cost of its subtree, from the last node to the first.
pub fn for_each_subtree<K, Cells: Iterator<Item = Cell>>(
    nodes: &[Node<K>],
    own: impl Fn(usize) -> Cells,
    mut visit: impl FnMut(usize, &Cost),
) {
    // Only nodes between their last child's visit and their own take any room.
    let mut of_children = vec![Cost::default(); nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        let mut subtree = std::mem::take(&mut of_children[index]);
        subtree.add_cells(own(index));
        visit(index, &subtree);
        if let Some(parent) = node.parent {
            of_children[parent].add(&subtree);
        }
    }
}
