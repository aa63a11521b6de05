//! The run that a report is about, and what every view says of it in the same way.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use pwb_counters::{FunctionId, event};
use pwb_store::{Breakdown, CallCost, Database, FunctionCost, InlinedCost, Run, RunId, Selection, Status, Total};

use crate::metric::Metric;
use crate::number::ratio;
use crate::{Cell, Cutoff, Error, Filter, Label};

/// What to tell the reader of a run whose call tree is incomplete.
pub const TRUNCATED: &str =
    "The call tree reached its size limit, so inclusive costs may be too low. Self costs and call counts are complete.";

/// What to tell the reader of costs by call site, if the run had too many contexts to keep them all apart.
pub const SHARED_SITES: &str =
    "Where a function calls another from several places, their costs may be shared out by the numbers of calls.";

/// A run with its functions and the metric that ranks them.
pub struct Subject {
    pub run: Run,
    pub selection: Selection,
    /// Those of the selection, or of the code of the `wanted` functions in it.
    pub totals: Vec<Total>,
    /// The counts of `totals`.
    pub total_counts: Vec<u64>,
    pub metric: Metric,
    /// The selection's total of `metric`, which shares are of.
    pub total: u64,
    pub calls: Vec<CallCost>,
    pub inlined: Vec<InlinedCost>,
    /// The functions that passed a filter, if there was one.
    pub wanted: Option<HashSet<FunctionId>>,
    functions: HashMap<FunctionId, FunctionCost>,
    /// What tells a function from others, where its name does not.
    notes: HashMap<FunctionId, String>,
}

impl Subject {
    /// Reads a run. It is ranked by `sort`, else by cycles if it has them, else by its first event.
    pub fn load(db: &Database, id: RunId, sort: Option<&str>) -> Result<Self, Error> {
        Self::selected(db, id, sort, &Selection::default())
    }

    /// The same for some of its parts and threads.
    pub fn selected(db: &Database, id: RunId, sort: Option<&str>, selection: &Selection) -> Result<Self, Error> {
        let run = db.run(id)?;
        let totals = db.selected_totals(id, selection)?;
        let first = totals.first().ok_or_else(|| no_counts(&run))?;
        let name = sort.unwrap_or(if run.cycles.is_some() { event::CYCLES.name } else { &first.event });
        let metric = Metric::require(id, &totals, name)?;
        let total_counts: Vec<u64> = totals.iter().map(|total| total.count).collect();
        let Breakdown { functions, calls, inlined } = db.breakdown(id, selection)?;
        Ok(Self {
            notes: notes(&functions, db.program(id)?.map(|(_, path)| path)),
            functions: functions.into_iter().map(|function| (function.id, function)).collect(),
            total: metric.of(&total_counts),
            selection: selection.clone(),
            calls,
            inlined,
            wanted: None,
            run,
            totals,
            total_counts,
            metric,
        })
    }

    /// Keeps to the functions that pass a filter.
    pub fn filtered(mut self, filter: &Filter) -> Result<Self, Error> {
        self.wanted = filter.apply(&self)?;
        let Some(wanted) = &self.wanted else { return Ok(self) };
        for (event, total) in self.totals.iter_mut().enumerate() {
            total.count = wanted.iter().map(|id| self.functions[id].own[event]).sum();
            self.total_counts[event] = total.count;
        }
        Ok(self)
    }

    pub fn is_wanted(&self, function: FunctionId) -> bool {
        self.wanted.as_ref().is_none_or(|wanted| wanted.contains(&function))
    }

    pub fn function(&self, id: FunctionId) -> Option<&FunctionCost> {
        self.functions.get(&id)
    }

    /// The metrics with these names.
    pub fn metrics(&self, names: &[String]) -> Result<Vec<Metric>, Error> {
        names.iter().map(|name| Metric::require(self.run.id, &self.totals, name)).collect()
    }

    /// The wanted functions in descending order of `key`, then by name.
    pub fn ranked<K: Ord>(&self, key: impl Fn(&FunctionCost) -> K) -> Vec<&FunctionCost> {
        let mut functions: Vec<&FunctionCost> = self.functions.values().filter(|it| self.is_wanted(it.id)).collect();
        functions.sort_by_cached_key(|function| (Reverse(key(function)), &function.name, function.id));
        functions
    }

    /// How many entries to show, given their self costs in descending order.
    pub fn shown(&self, costs: impl Iterator<Item = u64> + Clone, cutoff: Cutoff, default: usize) -> usize {
        cutoff.count(costs.clone(), cutoff.least(costs, self.total), default)
    }

    /// What a function, call or context must cost to be shown.
    pub fn least(&self, cutoff: Cutoff) -> u64 {
        let functions = self.functions.values().filter(|function| self.is_wanted(function.id));
        cutoff.least(functions.map(|function| self.own(function)), self.total)
    }

    /// How many of the functions to show by default. Those that cost nothing do not fill up the screen.
    pub fn screenful(&self, functions: &[&FunctionCost], most: usize) -> usize {
        functions.iter().filter(|function| self.inclusive(function) > 0).count().min(most)
    }

    /// Whether calls that have this inclusive cost were all recursive: in a whole run with a whole tree, only those
    /// add nothing to a function that costs something.
    pub fn is_recursive(&self, callee: FunctionId, inclusive: &[u64]) -> bool {
        let is_whole = self.run.status == Status::Exited && !self.run.truncated && self.selection.parts.is_empty();
        let is_free = |counts: &[u64]| counts.iter().all(|&count| count == 0);
        is_whole && is_free(inclusive) && self.function(callee).is_some_and(|callee| !is_free(&callee.inclusive))
    }

    pub fn own(&self, function: &FunctionCost) -> u64 {
        self.metric.of(&function.own)
    }

    pub fn inclusive(&self, function: &FunctionCost) -> u64 {
        self.metric.of(&function.inclusive)
    }

    /// An event or a sum in a list of counts, if the run has it.
    pub fn count(&self, name: &str, counts: &[u64]) -> Option<u64> {
        Metric::find(&self.totals, name).map(|metric| metric.of(counts))
    }

    /// The total of an event, unless there was none.
    pub fn occurred(&self, name: &str) -> Option<u64> {
        self.count(name, &self.total_counts).filter(|&count| count != 0)
    }

    /// A cost as a share of the total.
    pub fn share(&self, cost: u64) -> Cell {
        ratio(cost, self.total).map(Cell::Percent).into()
    }

    pub fn event_names(&self) -> impl Iterator<Item = String> {
        self.totals.iter().map(|total| total.event.clone())
    }

    /// A function's name, for people.
    pub fn label(&self, id: FunctionId) -> Label {
        let name = self.functions.get(&id).map(|function| function.name.clone()).unwrap_or_default();
        Label { name, note: self.notes.get(&id).cloned().unwrap_or_default(), ..Label::default() }
    }

    /// A function's id, name and object, for programs.
    pub fn identity(&self, id: FunctionId) -> [Cell; 3] {
        let function = self.functions.get(&id);
        [
            Cell::Id(id.0.into()),
            function.map(|it| it.name.as_str()).into(),
            function.map(|it| it.object.as_str()).into(),
        ]
    }
}

/// Names the library of each function outside the program, and the source file or id of each that has a namesake.
fn notes(functions: &[FunctionCost], program: Option<String>) -> HashMap<FunctionId, String> {
    let mut by_name = HashMap::<_, usize>::new();
    let mut by_name_and_file = HashMap::<_, usize>::new();
    for it in functions {
        *by_name.entry((&it.name, &it.object)).or_default() += 1;
        *by_name_and_file.entry((&it.name, &it.object, it.file.as_deref().map(file_name))).or_default() += 1;
    }
    let note = |it: &FunctionCost| {
        let is_news = program.as_ref() != Some(&it.object) && !is_unnamed(it);
        let library = is_news.then(|| file_name(&it.object).to_owned());
        let source = match it.file.as_deref().map(file_name) {
            _ if by_name[&(&it.name, &it.object)] == 1 => None,
            Some(file) if by_name_and_file[&(&it.name, &it.object, Some(file))] == 1 => Some(file.to_owned()),
            _ => Some(format!("#{}", it.id.0)),
        };
        let words: Vec<String> = library.into_iter().chain(source).collect();
        (!words.is_empty()).then(|| (it.id, format!("[{}]", words.join(" "))))
    };
    functions.iter().filter_map(note).collect()
}

/// Whether a function has no symbol, and so is named after its object.
pub fn is_unnamed(function: &FunctionCost) -> bool {
    function.name.strip_prefix(file_name(&function.object)).is_some_and(|rest| rest.starts_with("+0x"))
}

/// What follows the last slash of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// How a run ended, as the end of a sentence about it.
pub fn outcome(run: &Run) -> String {
    match run.status {
        Status::Exited => format!("exited with status {}", run.exit_code),
        Status::Signaled => "was killed by a signal".into(),
        Status::Limit => "was stopped at a limit".into(),
        Status::Interrupted => "was interrupted".into(),
        Status::Failed => "failed".into(),
    }
}

/// The error for a run that failed before it counted anything.
pub fn no_counts(run: &Run) -> Error {
    let reason = run.message.as_deref().and_then(|message| message.lines().next());
    Error::NoCounts { run: run.id, reason: reason.map_or_else(|| outcome(run), String::from) }
}

/// The program and its arguments.
pub fn command_line(run: &Run) -> String {
    format!("{} {}", pwb_store::shell_words([run.program.as_str()]), run.args).trim_end().to_owned()
}
