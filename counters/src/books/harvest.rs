//! Turns one thread's share of the call tree into the contexts and calls of a [`Scope`].
//!
//! The tree tells calls from different sites apart, which gives each site its inclusive cost. A scope does not.

use rustc_hash::FxHashMap;

use super::{Formula, add_lanes, push_row};
use crate::call_tree::{CallTree, Edge, Node};
use crate::profile::{Call, Context, Scope};
use crate::tally::Tallies;
use crate::{ContextId, FunctionId, InstructionId};

/// Counts by lane, in rows that come into being when they are first used.
#[derive(Default)]
struct Rows(Vec<Vec<u64>>);

impl Rows {
    fn add(&mut self, row: usize, lanes: &[u64]) {
        self.0.resize(self.0.len().max(row + 1), Vec::new());
        add_lanes(&mut self.0[row], lanes);
    }

    fn take(&mut self, row: usize) -> Vec<u64> {
        self.0.get_mut(row).map(std::mem::take).unwrap_or_default()
    }
}

/// The nodes of one thread, by their place in its list. The first is its root.
struct Harvest<'a, const WORDS: usize> {
    tree: &'a CallTree,
    tallies: &'a Tallies<WORDS>,
    nodes: &'a [ContextId],
    parents: Vec<usize>,
}

pub(super) fn harvest<const WORDS: usize>(
    tree: &CallTree,
    thread: usize,
    tallies: &Tallies<WORDS>,
    formulas: &[Formula],
) -> Scope {
    let members = &tree.members[thread];
    let parents = members.nodes.iter().map(|id| tree.node(tree.node(*id).parent).place as usize).collect();
    let harvest = Harvest { tree, tallies, nodes: &members.nodes, parents };
    let edges: Vec<_> = members.edges.iter().map(|&id| tree.edge(id)).filter(|edge| edge.count > 0).collect();
    let mut scope = Scope { truncated: members.is_truncated, ..Scope::default() };
    harvest.write_contexts(&edges, &mut scope, formulas);
    harvest.write_calls(&edges, &mut scope, formulas);
    scope
}

impl<const WORDS: usize> Harvest<'_, WORDS> {
    fn node(&self, place: usize) -> &Node {
        self.tree.node(self.nodes[place])
    }

    fn place_of(&self, edge: &Edge) -> usize {
        self.tree.node(edge.to).place as usize
    }

    fn write_contexts(&self, edges: &[&Edge], scope: &mut Scope, formulas: &[Formula]) {
        let mut calls = vec![0; self.nodes.len()];
        for edge in edges.iter().filter(|edge| self.tree.node(edge.to).function == edge.key.callee) {
            calls[self.place_of(edge)] += edge.count;
        }
        let mut is_used = vec![false; self.nodes.len()];
        for place in (1..self.nodes.len()).rev() {
            is_used[place] |= calls[place] > 0 || !self.tallies.is_zero(self.nodes[place].index());
            is_used[self.parents[place]] |= is_used[place];
        }

        let (mut ids, mut merged) = (FxHashMap::default(), vec![None; self.nodes.len()]);
        let mut sources = Vec::new();
        for place in (1..self.nodes.len()).filter(|&place| is_used[place]) {
            let (parent, function) = (merged[self.parents[place]], self.node(place).function);
            let id = *ids.entry((parent, function)).or_insert_with(|| {
                scope.contexts.push(Context { parent, function, calls: 0 });
                ContextId::new(scope.contexts.len() - 1)
            });
            merged[place] = Some(id);
            scope.contexts[id.index()].calls += calls[place];
            sources.push((id, self.nodes[place]));
        }
        sources.sort_unstable();
        let mut lanes = Vec::new();
        for sources in sources.chunk_by(|a, b| a.0 == b.0) {
            lanes.clear();
            sources.iter().for_each(|(_, node)| self.tallies.add_row_to(node.index(), &mut lanes));
            push_row(&mut scope.context_counts, formulas, &lanes);
        }
    }

    fn write_calls(&self, edges: &[&Edge], scope: &mut Scope, formulas: &[Formula]) {
        let mut rows: FxHashMap<(InstructionId, FunctionId), usize> = FxHashMap::default();
        let mut row_of = |calls: &mut Vec<Call>, site, callee| {
            *rows.entry((site, callee)).or_insert_with(|| {
                calls.push(Call { site, callee, count: 0 });
                calls.len() - 1
            })
        };
        // Once the tree is large, several sites lead to one node.
        let mut later_sites: FxHashMap<usize, Vec<(usize, u64)>> = FxHashMap::default();
        let mut entries = vec![0; self.nodes.len()];
        let mut calls = Vec::new();
        for edge in edges {
            let (row, node) = (row_of(&mut calls, edge.key.site, edge.key.callee), self.tree.node(edge.to));
            calls[row].count += edge.count;
            if node.parent == edge.key.from && node.function == edge.key.callee && !node.is_repeat {
                entries[self.place_of(edge)] += edge.count;
                if node.site != edge.key.site {
                    later_sites.entry(self.place_of(edge)).or_default().push((row, edge.count));
                }
            }
        }
        scope.shares_sites = !later_sites.is_empty();

        let (mut subtrees, mut costs) = (Rows::default(), Rows::default());
        for place in (1..self.nodes.len()).rev() {
            let (node, mut subtree) = (self.node(place), subtrees.take(place));
            self.tallies.add_row_to(self.nodes[place].index(), &mut subtree);
            if self.parents[place] == 0 || subtree.iter().all(|&count| count == 0) {
                continue;
            }
            subtrees.add(self.parents[place], &subtree);
            if node.is_repeat {
                continue;
            }
            for &(row, count) in later_sites.get(&place).into_iter().flatten() {
                let part = |cost: &mut u64| {
                    let part = (u128::from(*cost) * u128::from(count) / u128::from(entries[place])) as u64;
                    *cost -= part;
                    part
                };
                costs.add(row, &subtree.iter_mut().map(part).collect::<Vec<_>>());
                entries[place] -= count;
            }
            costs.add(row_of(&mut calls, node.site, node.function), &subtree);
        }

        let mut order = Vec::from_iter(0..calls.len());
        order.sort_unstable_by_key(|&row| (calls[row].site, calls[row].callee));
        for row in order {
            scope.calls.push(calls[row]);
            push_row(&mut scope.call_counts, formulas, &costs.take(row));
        }
    }
}
