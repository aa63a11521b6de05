//! The cost of each inlined function within each function that it was inlined into.

use std::collections::BTreeMap;

use pwb_counters::profile::Code;
use pwb_counters::{FunctionId, InlineId};
use rustc_hash::FxHashMap;

use crate::costs::OwnAndInclusive;
use crate::lists::{Cell, Cost};
use crate::tree::{self, Node};

/// Collects the costs of inlined instructions.
#[derive(Default)]
pub struct Frames {
    /// Two functions may share an [`InlineId`], as the instances of a template do.
    own: BTreeMap<(FunctionId, InlineId), Cost>,
}

impl Frames {
    pub fn add(&mut self, function: FunctionId, innermost: InlineId, cells: impl Iterator<Item = Cell>) {
        self.own.entry((function, innermost)).or_default().add_cells(cells);
    }

    /// The sums by function and inlined name. Inclusive costs cover what was inlined in turn, but no real calls.
    pub fn by_name(mut self, code: &Code) -> BTreeMap<(FunctionId, &str), OwnAndInclusive> {
        let parent_of = |(function, inline): (FunctionId, InlineId)| {
            code.inlines[inline.index()].parent.map(|parent| (function, parent))
        };
        // Parents have lower ids, so working down from the highest meets every frame that gets added.
        let mut frames = Vec::new();
        while let Some((frame, cost)) = self.own.pop_last() {
            if let Some(parent) = parent_of(frame) {
                self.own.entry(parent).or_default();
            }
            frames.push((frame, cost));
        }
        frames.reverse();

        let index_of: FxHashMap<_, _> = frames.iter().enumerate().map(|(index, (frame, _))| (*frame, index)).collect();
        let node = |&(frame, _): &((FunctionId, InlineId), Cost)| Node {
            parent: parent_of(frame).map(|parent| index_of[&parent]),
            key: (frame.0, code.inlines[frame.1.index()].name.as_str()),
        };
        let nodes: Vec<_> = frames.iter().map(node).collect();

        let outermost = tree::outermost(&nodes);
        let mut sums = BTreeMap::<_, OwnAndInclusive>::new();
        let own = |index: usize| frames[index].1.cells();
        tree::for_each_subtree(&nodes, own, |index, subtree| {
            let sum = sums.entry(nodes[index].key).or_default();
            sum.own.add(&frames[index].1);
            if outermost[index] {
                sum.inclusive.add(subtree);
            }
        });
        sums
    }
}
