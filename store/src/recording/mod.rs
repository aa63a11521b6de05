//! A stored run, back in the form in which it was counted.

mod load;
mod merge;

use pwb_counters::FunctionId;
use pwb_counters::profile::{Code, Counts, Scope};

use crate::costs::Sums;
use crate::lists::Cost;
use crate::{CallCost, Database, Error, FunctionCost, InlinedCost, RunId, Selection, Total, tree};

/// The code and the counts of the selected parts and threads of a run.
#[derive(Clone, Debug)]
pub struct Recording {
    /// The events, in the order of the columns of every [`Counts`], with the selection's totals.
    pub totals: Vec<Total>,
    /// Functions keep the ids that SQL shows, and one that never ran has no name. Instructions are numbered afresh, in
    /// order of function and address. One that was not counted, but made a call or ended a jump, has no bytes.
    pub code: Code,
    /// In order of part and thread.
    pub scopes: Vec<Scope>,
}

/// The costs of the selected parts and threads, by function. Each list is in the order of its ids.
#[derive(Clone, Debug)]
pub struct Breakdown {
    /// Each function that ran, called or was called.
    pub functions: Vec<FunctionCost>,
    /// The edges of the call graph.
    pub calls: Vec<CallCost>,
    /// What was inlined into each function.
    pub inlined: Vec<InlinedCost>,
}

impl Database {
    /// Reads all that was counted in the selection.
    pub fn recording(&self, run: RunId, selection: &Selection) -> Result<Recording, Error> {
        load::load(self, run, selection, None)
    }

    /// Reads only the instructions, calls and jumps of some functions, and no contexts.
    pub fn recording_of(&self, run: RunId, selection: &Selection, only: &[FunctionId]) -> Result<Recording, Error> {
        load::load(self, run, selection, Some(only))
    }

    /// The costs by function: as stored for a whole run, and else worked out in the same way.
    pub fn breakdown(&self, run: RunId, selection: &Selection) -> Result<Breakdown, Error> {
        if selection.is_whole() {
            return Ok(Breakdown {
                functions: self.functions(run)?,
                calls: self.calls(run)?,
                inlined: self.inlined(run)?,
            });
        }
        Ok(self.recording(run, selection)?.breakdown())
    }
}

impl Recording {
    /// The costs by function.
    pub fn breakdown(&self) -> Breakdown {
        let code = &self.code;
        let mut sums = Sums::default();
        self.scopes.iter().for_each(|scope| drop(sums.add_scope(scope, code)));
        let counts = |cost: &Cost| (0..self.totals.len()).map(|event| cost.get(event)).collect();

        let functions = sums.functions.iter().map(|(&id, (calls, costs))| {
            let function = &code.functions[id.index()];
            FunctionCost {
                id,
                name: function.name.clone(),
                object: code.objects[function.object.index()].path.clone(),
                file: function.line.map(|line| code.files[line.file.index()].clone()),
                calls: *calls,
                own: counts(&costs.own),
                inclusive: counts(&costs.inclusive),
            }
        });
        let calls = sums.calls.iter().map(|(&(caller, callee), (count, cost))| CallCost {
            caller,
            callee,
            count: *count,
            inclusive: counts(cost),
        });
        let mut calls: Vec<_> = calls.collect();
        calls.sort_unstable_by_key(|call| (call.caller, call.callee));
        let inlined = sums.frames.by_name(code).into_iter().map(|((function, name), costs)| InlinedCost {
            function,
            name: name.into(),
            own: counts(&costs.own),
            inclusive: counts(&costs.inclusive),
        });
        Breakdown { functions: functions.collect(), calls, inlined: inlined.collect() }
    }

    /// The sum of all its scopes, with 0 for part, pid and tid. Equal chains of calls become one context.
    pub fn merged(&self) -> Scope {
        merge::merge(&self.scopes)
    }
}

/// A row for each context of a scope, with the cost of its subtree.
pub fn subtree_counts(scope: &Scope) -> Counts {
    let mut backwards = Counts::default();
    let own = |context| scope.context_counts.row(context);
    tree::for_each_subtree(&tree::of_contexts(scope), own, |_, subtree| backwards.push(subtree.cells()));
    let mut counts = Counts::default();
    (0..scope.contexts.len()).rev().for_each(|row| counts.push(backwards.row(row)));
    counts
}
