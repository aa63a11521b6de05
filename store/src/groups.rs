//! The inclusive cost of several functions taken as one.

use pwb_counters::FunctionId;
use rustc_hash::FxHashMap;

use crate::tree::{self, Node};
use crate::{Database, Error, RunId};

impl Database {
    /// For each group of functions, the counts while any of them was on the stack. Adding up their inclusive costs
    /// would count twice whatever one of them called another for. No function may be in two groups.
    pub fn inclusive_of_groups(&self, run: RunId, groups: &[Vec<FunctionId>]) -> Result<Vec<Vec<u64>>, Error> {
        let members = groups.iter().enumerate().flat_map(|(group, ids)| ids.iter().map(move |id| (id.0, group)));
        let group_of: FxHashMap<u32, usize> = members.collect();
        let sql = "SELECT id, parent_id, function_id, inclusive_id FROM raw_contexts WHERE run_id = ? ORDER BY id";
        let contexts: Vec<(u32, Option<u32>, u32, u32)> = self.rows(sql, [run.0], |row| row.try_into())?;
        let node = |&(_, parent, function, _): &(u32, Option<u32>, u32, u32)| Node {
            parent: parent.and_then(|parent| contexts.binary_search_by_key(&parent, |context| context.0).ok()),
            key: group_of.get(&function).copied(),
        };
        let nodes: Vec<_> = contexts.iter().map(node).collect();

        let counts = self.counts_reader(run)?;
        let mut sums = vec![vec![0; self.totals(run)?.len()]; groups.len()];
        self.attempt(|connection| {
            let mut list = connection.prepare("SELECT list FROM raw_counts WHERE run_id = ? AND id = ?")?;
            for ((node, context), is_outermost) in nodes.iter().zip(&contexts).zip(tree::outermost(&nodes)) {
                if let Some(group) = node.key.filter(|_| is_outermost) {
                    let subtree = list.query_row((run.0, context.3), |row| counts(row, 0))?;
                    sums[group].iter_mut().zip(subtree).for_each(|(sum, count)| *sum += count);
                }
            }
            Ok(sums)
        })
    }
}
