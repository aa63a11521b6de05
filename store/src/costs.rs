//! Works out every stored figure from a profile, before the database is locked.
//!
//! - A function's own cost is that of its instructions.
//! - Its inclusive cost is that of the subtrees of its outermost contexts. A truncated tree lacks contexts, so it is
//!   never taken to be less than the function's own cost.
//! - The cost of the calls from one function to another is that of the callee's outermost contexts whose parent is the
//!   caller. A recursive call thus adds nothing, and the calls into a function add up to its inclusive cost.

use std::collections::BTreeMap;

use pwb_counters::FunctionId;
use pwb_counters::profile::{Code, Profile, Scope};
use rustc_hash::FxHashMap;

use crate::inlined::Frames;
use crate::lists::{Cost, ListId, Lists};
use crate::tree::{self, Node};

/// The two costs of something that contains or calls other things.
#[derive(Default)]
pub struct OwnAndInclusive<T = Cost> {
    pub own: T,
    pub inclusive: T,
}

/// The rows of counts of one scope.
pub struct ScopeCosts {
    pub total: ListId,
    pub instructions: Vec<ListId>,
    pub contexts: Vec<OwnAndInclusive<ListId>>,
    pub calls: Vec<ListId>,
}

/// The figures of a run. Maps are in the order of their tables' keys.
pub struct Costs<'a> {
    pub lists: Lists,
    pub total: Cost,
    pub scopes: Vec<ScopeCosts>,
    /// By process and thread id.
    pub threads: BTreeMap<(u32, u32), ListId>,
    /// From part 1 on.
    pub parts: Vec<ListId>,
    /// One for each stretch.
    pub timeline: Vec<ListId>,
    /// By TC.
    pub tcs: Vec<ListId>,
    /// The number of calls and the costs of each function that ran, called or was called.
    pub functions: BTreeMap<FunctionId, (u64, OwnAndInclusive<ListId>)>,
    /// The number and the cost of the calls, by caller and callee.
    pub calls: BTreeMap<(FunctionId, FunctionId), (u64, ListId)>,
    /// By function and the name of what was inlined into it.
    pub inlined: BTreeMap<(FunctionId, &'a str), OwnAndInclusive<ListId>>,
}

impl<'a> Costs<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let mut sums = Sums::default();
        let scopes = profile.scopes.iter().map(|scope| sums.add_scope(scope, &profile.code)).collect();
        let Sums { mut lists, total, threads, mut parts, functions, calls, frames } = sums;
        let inlined = frames.by_name(&profile.code);
        let cells = |counts: &'a Vec<u64>| counts.iter().copied().enumerate().filter(|&(_, count)| count != 0);
        let part_costs = (1..=profile.parts.len() as u32).map(|part| parts.remove(&part).unwrap_or_default());
        Self {
            parts: part_costs.map(|cost| lists.intern(cost.cells())).collect(),
            timeline: profile.timeline.iter().map(|stretch| lists.intern(cells(&stretch.counts))).collect(),
            tcs: profile.tc_totals.iter().map(|counts| lists.intern(cells(counts))).collect(),
            threads: threads.into_iter().map(|(thread, cost)| (thread, lists.intern(cost.cells()))).collect(),
            functions: functions
                .into_iter()
                .map(|(id, (calls, costs))| (id, (calls, costs.intern(&mut lists))))
                .collect(),
            calls: calls.into_iter().map(|(pair, (count, cost))| (pair, (count, lists.intern(cost.cells())))).collect(),
            inlined: inlined.into_iter().map(|(key, costs)| (key, costs.intern(&mut lists))).collect(),
            lists,
            total,
            scopes,
        }
    }
}

impl OwnAndInclusive {
    fn intern(&self, lists: &mut Lists) -> OwnAndInclusive<ListId> {
        OwnAndInclusive { own: lists.intern(self.own.cells()), inclusive: lists.intern(self.inclusive.cells()) }
    }
}

/// The sums over the scopes seen so far.
#[derive(Default)]
pub struct Sums {
    lists: Lists,
    total: Cost,
    threads: BTreeMap<(u32, u32), Cost>,
    parts: FxHashMap<u32, Cost>,
    pub functions: BTreeMap<FunctionId, (u64, OwnAndInclusive)>,
    pub calls: FxHashMap<(FunctionId, FunctionId), (u64, Cost)>,
    pub frames: Frames,
}

/// The costs of the functions within one scope.
type Functions = FxHashMap<FunctionId, OwnAndInclusive>;

impl Sums {
    pub fn add_scope(&mut self, scope: &Scope, code: &Code) -> ScopeCosts {
        let mut functions = Functions::default();
        let instructions = self.add_instructions(scope, code, &mut functions);
        let contexts = self.add_contexts(scope, &mut functions);
        for call in &scope.calls {
            let caller = code.instructions[call.site.index()].function;
            self.calls.entry((caller, call.callee)).or_default().0 += call.count;
            self.functions.entry(caller).or_default();
            self.functions.entry(call.callee).or_default().0 += call.count;
        }

        let mut total = Cost::default();
        for (function, mut costs) in functions {
            costs.inclusive.raise_to(&costs.own);
            let (_, sum) = self.functions.entry(function).or_default();
            sum.own.add(&costs.own);
            sum.inclusive.add(&costs.inclusive);
            total.add(&costs.own);
        }
        self.total.add(&total);
        self.threads.entry((scope.pid, scope.tid)).or_default().add(&total);
        self.parts.entry(scope.part).or_default().add(&total);
        let calls = (0..scope.calls.len()).map(|call| self.lists.intern(scope.call_counts.row(call))).collect();
        ScopeCosts { total: self.lists.intern(total.cells()), instructions, contexts, calls }
    }

    fn add_instructions(&mut self, scope: &Scope, code: &Code, functions: &mut Functions) -> Vec<ListId> {
        let mut lists = Vec::with_capacity(scope.instructions.len());
        for (row, id) in scope.instructions.iter().enumerate() {
            let instruction = &code.instructions[id.index()];
            let cells = || scope.instruction_counts.row(row);
            functions.entry(instruction.function).or_default().own.add_cells(cells());
            if let Some(inline) = instruction.inline {
                self.frames.add(instruction.function, inline, cells());
            }
            lists.push(self.lists.intern(cells()));
        }
        lists
    }

    fn add_contexts(&mut self, scope: &Scope, functions: &mut Functions) -> Vec<OwnAndInclusive<ListId>> {
        let nodes = tree::of_contexts(scope);
        let outermost = tree::outermost(&nodes);
        let own = |context| scope.context_counts.row(context);
        let mut lists = Vec::with_capacity(nodes.len());
        tree::for_each_subtree(&nodes, own, |context, subtree| {
            lists.push(OwnAndInclusive {
                own: self.lists.intern(own(context)),
                inclusive: self.lists.intern(subtree.cells()),
            });
            if outermost[context] {
                let Node { parent, key: function } = nodes[context];
                functions.entry(function).or_default().inclusive.add(subtree);
                if let Some(parent) = parent {
                    self.calls.entry((nodes[parent].key, function)).or_default().1.add(subtree);
                }
            }
        });
        lists.reverse();
        lists
    }
}
