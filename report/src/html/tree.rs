//! The calling contexts of one run or two, as one tree for a flame graph.

use std::collections::HashMap;

use pwb_counters::FunctionId;
use pwb_counters::profile::{Counts, Scope};
use pwb_store::{Total, subtree_counts};
use serde::Serialize;

use super::{Options, omission, weight};
use crate::number::grouped;

const MOST_NODES: usize = 50_000;

/// One run's contexts.
pub struct Side<'a> {
    /// The sum of all its scopes.
    pub scope: Scope,
    pub totals: &'a [Total],
    /// For each of the page's events, its column in the run's counts.
    pub columns: Vec<Option<usize>>,
    /// The page's number for a function.
    pub function: &'a dyn Fn(FunctionId) -> usize,
}

/// Node 0 is a root above all contexts. The columns of counts of each side follow those of the side before.
#[derive(Serialize)]
pub struct Tree {
    parents: Vec<usize>,
    functions: Vec<usize>,
    calls: Vec<u64>,
    own: Vec<Vec<u64>>,
    inclusive: Vec<Vec<u64>>,
    pub omission: Option<String>,
}

#[derive(Default)]
struct Node {
    parent: usize,
    function: usize,
    weight: f64,
}

impl Tree {
    /// Contexts whose chains of functions have the same numbers become one node.
    pub fn new(sides: &[Side], options: &Options) -> Self {
        let subtrees: Vec<_> = sides.iter().map(|side| subtree_counts(&side.scope)).collect();
        let (nodes, nodes_of_contexts) = merge(sides, &subtrees);

        // The sort is stable and no node outweighs its parent, so each is kept with its parent, and comes after it.
        let mut kept: Vec<usize> = (0..nodes.len()).collect();
        kept.sort_by(|&a, &b| nodes[b].weight.total_cmp(&nodes[a].weight));
        kept.truncate(options.limit(MOST_NODES));
        kept.sort_unstable();
        let place = |node: usize| kept.binary_search(&node).ok();

        let what = format!(
            "the {} smallest of {} calling contexts. Their cost is still in their callers' frames",
            grouped(nodes.len() - kept.len()),
            grouped(nodes.len() - 1)
        );
        let mut tree = Self {
            parents: kept.iter().filter_map(|&node| place(nodes[node].parent)).collect(),
            functions: kept.iter().map(|&node| nodes[node].function).collect(),
            calls: vec![0; kept.len()],
            own: Vec::new(),
            inclusive: Vec::new(),
            omission: (kept.len() < nodes.len()).then(|| omission(&what)),
        };
        for ((side, subtrees), nodes) in sides.iter().zip(&subtrees).zip(nodes_of_contexts) {
            tree.add_counts(side, subtrees, nodes.into_iter().map(place));
        }
        tree
    }

    /// `places` has the node of each context, if it was kept.
    fn add_counts(&mut self, side: &Side, subtrees: &Counts, places: impl Iterator<Item = Option<usize>>) {
        let mut own = vec![vec![0; self.calls.len()]; side.totals.len()];
        let mut inclusive = own.clone();
        for (row, (context, place)) in side.scope.contexts.iter().zip(places).enumerate() {
            if context.parent.is_none() {
                subtrees.row(row).for_each(|(event, count)| inclusive[event][0] += count);
            }
            let Some(node) = place else { continue };
            self.calls[node] += context.calls;
            side.scope.context_counts.row(row).for_each(|(event, count)| own[event][node] += count);
            subtrees.row(row).for_each(|(event, count)| inclusive[event][node] += count);
        }
        for &column in side.columns.iter().flatten() {
            self.own.push(std::mem::take(&mut own[column]));
            self.inclusive.push(std::mem::take(&mut inclusive[column]));
        }
    }
}

/// The nodes, and for each side the node of each context.
fn merge(sides: &[Side], subtrees: &[Counts]) -> (Vec<Node>, Vec<Vec<usize>>) {
    let mut nodes = vec![Node { weight: f64::INFINITY, ..Node::default() }];
    let mut children = HashMap::new();
    let mut all = Vec::new();
    for (side, subtrees) in sides.iter().zip(subtrees) {
        let mut of_contexts: Vec<usize> = Vec::new();
        for (row, context) in side.scope.contexts.iter().enumerate() {
            let parent = context.parent.map_or(0, |parent| of_contexts[parent.index()]);
            let function = (side.function)(context.function);
            let node = *children.entry((parent, function)).or_insert_with(|| {
                nodes.push(Node { parent, function, weight: 0.0 });
                nodes.len() - 1
            });
            nodes[node].weight = nodes[node].weight.max(weight(subtrees.row(row), side.totals));
            of_contexts.push(node);
        }
        all.push(of_contexts);
    }
    (nodes, all)
}
