//! Adds scopes up.

use pwb_counters::ContextId;
use pwb_counters::profile::{Call, Context, Counts, Jump, Scope};
use rustc_hash::FxHashMap;

use crate::lists::Cost;

/// A row of one scope: the key that it is merged by, its plain count, and where its events are.
type Row<'a, K> = (K, u64, &'a Counts, usize);

pub fn merge(scopes: &[Scope]) -> Scope {
    if let [only] = scopes {
        return Scope { part: 0, pid: 0, tid: 0, ..only.clone() };
    }
    let mut sum = Scope { truncated: scopes.iter().any(|scope| scope.truncated), ..Scope::default() };

    let instructions = scopes.iter().flat_map(|scope| {
        let rows = scope.instructions.iter().zip(&scope.taken).enumerate();
        rows.map(|(row, (&id, &taken))| (id, taken, &scope.instruction_counts, row))
    });
    (sum.instructions, sum.taken) = add_up(instructions.collect(), &mut sum.instruction_counts).into_iter().unzip();

    let calls = scopes.iter().flat_map(|scope| {
        scope.calls.iter().enumerate().map(|(row, it)| ((it.site, it.callee), it.count, &scope.call_counts, row))
    });
    let calls = add_up(calls.collect(), &mut sum.call_counts).into_iter();
    sum.calls = calls.map(|((site, callee), count)| Call { site, callee, count }).collect();

    let mut jumps: Vec<Jump> = scopes.iter().flat_map(|scope| scope.jumps.iter().copied()).collect();
    jumps.sort_unstable_by_key(|jump| (jump.site, jump.target));
    let jumps = jumps.chunk_by(|a, b| (a.site, a.target) == (b.site, b.target));
    sum.jumps = jumps.map(|same| Jump { count: same.iter().map(|jump| jump.count).sum(), ..same[0] }).collect();

    let mut ids = FxHashMap::default();
    let mut rows: Vec<Row<'_, ContextId>> = Vec::new();
    for scope in scopes {
        let first = rows.len();
        for (row, context) in scope.contexts.iter().enumerate() {
            let parent = context.parent.map(|parent| rows[first + parent.index()].0);
            let id = *ids.entry((parent, context.function)).or_insert_with(|| {
                sum.contexts.push(Context { parent, ..*context });
                ContextId::new(sum.contexts.len() - 1)
            });
            rows.push((id, context.calls, &scope.context_counts, row));
        }
    }
    add_up(rows, &mut sum.context_counts).into_iter().for_each(|(id, calls)| sum.contexts[id.index()].calls = calls);
    sum
}

/// Each distinct key in order, with the sum of its plain counts. The sum of its events is appended to `counts`.
fn add_up<K: Copy + Ord>(mut rows: Vec<Row<'_, K>>, counts: &mut Counts) -> Vec<(K, u64)> {
    rows.sort_unstable_by_key(|row| row.0);
    let sums = rows.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let mut cost = Cost::default();
        same.iter().for_each(|&(_, _, counts, row)| cost.add_cells(counts.row(row)));
        counts.push(cost.cells());
        (same[0].0, same.iter().map(|row| row.1).sum())
    });
    sums.collect()
}
