//! The calling contexts as a tree, with those of all threads and parts merged. Under a filter, its roots are
//! the outermost contexts of the wanted functions.
//!
//! The tree may be a million nodes deep, so nothing recurses and the indentation is bounded.

use std::cmp::Reverse;
use std::collections::HashMap;

use pwb_counters::FunctionId;
use pwb_store::Database;

use crate::number::{counted, grouped};
use crate::report::Page;
use crate::subject::Subject;
use crate::{Cell, Cutoff, Error, Table};

const DEFAULT_CONTEXTS: usize = 100;
/// By default a context needs one part in this many of the total.
const DEFAULT_PARTS: u64 = 200;
/// Deeper contexts show their depth as a number.
const DEEPEST_INDENT: usize = 24;

struct Node {
    parent: Option<usize>,
    function: FunctionId,
    calls: u64,
    own: u64,
    inclusive: u64,
    children: usize,
}

/// A node's place in the printed tree.
struct Row {
    node: usize,
    depth: usize,
    is_last_child: bool,
    hidden_children: usize,
}

/// The merged tree. Parents come before their children.
pub struct Tree<'a> {
    subject: &'a Subject,
    nodes: Vec<Node>,
}

impl<'a> Tree<'a> {
    pub fn load(db: &Database, subject: &'a Subject) -> Result<Self, Error> {
        let mut nodes: Vec<Node> = Vec::new();
        let mut node_of_context = HashMap::new();
        let mut node_of_call = HashMap::<(Option<usize>, FunctionId), usize>::new();
        for context in db.contexts(subject.run.id, &subject.selection, |counts| subject.metric.of(counts))? {
            let parent = context.parent.and_then(|parent| node_of_context.get(&parent).copied());
            if parent.is_none() && !subject.is_wanted(context.function) {
                continue;
            }
            let index = *node_of_call.entry((parent, context.function)).or_insert_with(|| {
                if let Some(parent) = parent {
                    nodes[parent].children += 1;
                }
                nodes.push(Node { parent, function: context.function, calls: 0, own: 0, inclusive: 0, children: 0 });
                nodes.len() - 1
            });
            node_of_context.insert(context.id, index);
            let node = &mut nodes[index];
            node.calls += context.calls;
            node.own += context.own;
            node.inclusive += context.inclusive;
        }
        Ok(Self { subject, nodes })
    }

    /// The `limit` costliest nodes that cost at least `least`, depth first with the costliest child first.
    fn rows(&self, limit: usize, least: u64) -> Vec<Row> {
        let mut shown: Vec<usize> = (0..self.nodes.len()).filter(|&node| self.nodes[node].inclusive >= least).collect();
        // The sort is stable and no child costs more than its parent, so a node is never shown without its parent.
        shown.sort_by_key(|&node| Reverse(self.nodes[node].inclusive));
        shown.truncate(limit);
        let mut children = HashMap::<Option<usize>, Vec<usize>>::new();
        shown.iter().for_each(|&node| children.entry(self.nodes[node].parent).or_default().push(node));

        let mut rows = Vec::with_capacity(shown.len());
        let mut stack = vec![children.remove(&None).unwrap_or_default().into_iter()];
        while let Some(siblings) = stack.last_mut() {
            let Some(node) = siblings.next() else {
                stack.pop();
                continue;
            };
            let is_last_child = siblings.len() == 0;
            let below = children.remove(&Some(node)).unwrap_or_default();
            let hidden_children = self.nodes[node].children - below.len();
            rows.push(Row { node, depth: stack.len() - 1, is_last_child, hidden_children });
            stack.push(below.into_iter());
        }
        rows
    }

    fn least(&self, cutoff: Cutoff) -> u64 {
        cutoff.least(self.nodes.iter().map(|node| node.own), self.subject.total)
    }

    pub fn page(&self, cutoff: Cutoff) -> Page {
        let least = match cutoff {
            Cutoff::Default => self.nodes.iter().map(|node| node.own).sum::<u64>().div_ceil(DEFAULT_PARTS).max(1),
            _ => self.least(cutoff),
        };
        let rows = self.rows(cutoff.limit(DEFAULT_CONTEXTS), least);
        let mut table = Table::new(["inclusive", "%", "self", "calls", "function"]);
        // For each ancestor below the root, what its descendants show in its column.
        let mut guides: Vec<&str> = Vec::new();
        for row in &rows {
            let node = &self.nodes[row.node];
            let mut label = self.subject.label(node.function);
            if row.depth > DEEPEST_INDENT {
                label.lead = format!("{}{}: ", guides.concat(), grouped(row.depth));
            } else if row.depth > 0 {
                guides.truncate(row.depth - 1);
                label.lead = guides.concat() + if row.is_last_child { "└ " } else { "├ " };
                guides.push(if row.is_last_child { "  " } else { "│ " });
            }
            if row.hidden_children > 0 {
                label.remark(&format!("(+{})", grouped(row.hidden_children)));
            }
            let share = self.subject.share(node.inclusive);
            table.push([node.inclusive.into(), share, node.own.into(), node.calls.into(), label.into()]);
        }
        let hidden = self.nodes.len() - rows.len();
        let left_out = (hidden > 0).then(|| format!("{}; (+N) marks N hidden callees", counted(hidden, "context")));
        Page { caption: "by calling context", tables: vec![table], left_out }
    }

    /// Each context with its cost in the chosen event. Contexts are numbered in the order of the rows.
    pub fn data(&self, cutoff: Cutoff) -> Table {
        let event = &self.subject.metric.name;
        let fixed = ["context", "parent", "depth", "function_id", "function", "object", "calls"].map(String::from);
        let mut table = Table::new(fixed.into_iter().chain([event.clone(), format!("inclusive_{event}")]));
        let mut numbers = vec![0; self.nodes.len()];
        for (number, row) in (1..).zip(self.rows(cutoff.limit(usize::MAX), self.least(cutoff))) {
            let node = &self.nodes[row.node];
            numbers[row.node] = number;
            let parent = node.parent.map(|parent| Cell::Id(numbers[parent]));
            let place = [Cell::Id(number), parent.into(), (row.depth as u64).into()];
            let counts = [node.calls, node.own, node.inclusive].map(Cell::from);
            table.push(place.into_iter().chain(self.subject.identity(node.function)).chain(counts));
        }
        table
    }
}
