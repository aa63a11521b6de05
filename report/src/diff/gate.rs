//! Judges a comparison by its limits. A limit passes only when it was measured in two sound runs and was met: whatever
//! cannot be checked fails.

use std::collections::HashSet;

use pwb_counters::pattern::Pattern;
use pwb_counters::{FunctionId, event};
use pwb_store::InlinedCost;

use super::comparison::{Change, Comparison, Measure};
use super::limit::{Allowance, Limit};
use super::matching::{Costs, Pair, UNNAMED};
use super::names::stem;
use crate::number::grouped;
use crate::remarks::is_library;
use crate::subject::file_name;

const LOST: &str = "was it renamed, inlined or never called?";

/// What came of a check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Met,
    Exceeded,
    /// The figures prove nothing, for this reason.
    Unchecked(String),
}

/// One limit, applied to the total or to one function.
#[derive(Clone, Debug)]
pub struct Check {
    /// The function's name and note.
    pub function: Option<(String, String)>,
    pub event: String,
    pub allowance: Allowance,
    pub change: Change,
    pub outcome: Outcome,
}

/// Applies limits to a comparison.
pub struct Gate<'a> {
    pub comparison: &'a Comparison,
    /// Those of the new run.
    pub inlined: &'a [InlinedCost],
}

impl Gate<'_> {
    /// At least one check. Each function that the limit names gets its own, so that none can hide behind another.
    pub fn check(&self, limit: &Limit) -> Vec<Check> {
        let measure = self.comparison.measure(&limit.event);
        let event = measure.as_ref().map_or(&limit.event, |measure| &measure.name);
        let check = |function, change: Change, doubt: Option<String>| {
            let outcome = match (doubt, change.base.zip(change.new)) {
                (None, Some((base, new))) if limit.allowance.permits(base, new) => Outcome::Met,
                (None, _) => Outcome::Exceeded,
                (Some(reason), _) => Outcome::Unchecked(reason),
            };
            Check { function, event: event.clone(), allowance: limit.allowance, change, outcome }
        };
        let unchecked = |reason| {
            vec![check(limit.function.clone().map(|name| (name, String::new())), Change::default(), Some(reason))]
        };
        let measure = match &measure {
            Ok(measure) => measure,
            Err(_) if self.comparison.sides().iter().any(|side| side.totals.is_empty()) => {
                return unchecked("a run has no counts".into());
            }
            Err(error) => return unchecked(error.to_string()),
        };
        let Some(name) = &limit.function else { return vec![check(None, self.comparison.total(measure), None)] };

        let pattern = Pattern::new(name);
        // The C library has static functions of ordinary names, which come and go with what the program asks of it.
        let is_own = |pair: &Pair| pair.name == *name && pair.file.is_some() && !is_in_c_library(pair);
        let has_own = self.comparison.functions.iter().any(is_own);
        let is_meant = |pair: &&Pair| !(has_own && is_in_c_library(pair));
        let is_named = |pair: &&Pair| {
            let members = pair.base.iter().chain(&pair.new).flat_map(|costs| &costs.members);
            members.map(|member| &member.name).chain([&pair.name]).any(|name| pattern.matches(name))
        };
        let checks =
            self.comparison.functions.iter().filter(is_named).filter(is_meant).map(|pair| {
                check(Some((pair.name.clone(), pair.note.clone())), pair.inclusive(measure), self.doubt(pair))
            });
        let checks: Vec<Check> = checks.collect();
        if checks.is_empty() { unchecked(self.unknown(&pattern)) } else { checks }
    }

    /// Why a function's two costs may not be those of the same work.
    fn doubt(&self, pair: &Pair) -> Option<String> {
        let name = &pair.name;
        let members: HashSet<_> = pair.new.iter().flat_map(|costs| &costs.members).map(|member| member.id).collect();
        let calls = pair.calls();
        let has_fewer_calls = calls.difference() < 0;
        // Debug information may give a copy its bare name, which many functions can share.
        let is_copy =
            |copy: &InlinedCost| copy.name == *name || (has_fewer_calls && Pattern::new(&copy.name).matches(name));
        let copies = self.inlined.iter().filter(|copy| !members.contains(&copy.function) && is_copy(copy));
        let mut hosts = copies.filter_map(|copy| self.pair_of(copy.function));
        if let Some(Pair { name: host, .. }) = hosts.find(|host| is_in_c_library(pair) || !is_in_c_library(host)) {
            return Some(format!("the new run has it inlined into {host}; prevent that, or limit that function"));
        }
        let (base, new) = match (&pair.base, &pair.new) {
            (Some(base), Some(new)) => (base, new),
            (None, _) => return Some("it is not in the base run, which needs making again".into()),
            (_, None) => return Some(format!("it is not in the new run; {LOST}")),
        };
        let ran = |instructions: Measure| {
            let Change { base, new } = pair.inclusive(&instructions);
            base > Some(0) && new > Some(0)
        };
        if !self.comparison.measure(event::INSTRUCTIONS.name).is_ok_and(ran) {
            Some("none of its instructions were counted in one of the runs".into())
        } else if name == UNNAMED {
            Some("it has no symbol, and its file has changed".into())
        } else if has_namesakes(base) || has_namesakes(new) {
            Some("several functions have that name; build with debug information to tell them apart".into())
        } else if has_fewer_calls && pair.file.is_none() && !is_library(file_name(&pair.object)) {
            let [base, new] = [calls.base, calls.new].map(|count| grouped(count.unwrap_or(0)));
            Some(format!("its calls fell from {base} to {new}; build with debug information to rule out inlining"))
        } else {
            None
        }
    }

    fn pair_of(&self, id: FunctionId) -> Option<&Pair> {
        let holds = |pair: &&Pair| pair.new.iter().flat_map(|costs| &costs.members).any(|it| it.id == id);
        self.comparison.functions.iter().find(holds)
    }

    /// What to say of a name that neither run has.
    fn unknown(&self, pattern: &Pattern) -> String {
        let names = self.comparison.functions.iter().map(|pair| pair.name.as_str());
        let copies = self.inlined.iter().filter(|copy| pattern.matches(&copy.name));
        let copies = copies.filter_map(|copy| Some((copy.name.as_str(), self.pair_of(copy.function)?.name.as_str())));
        let advice = pattern.advice(names, copies).unwrap_or_else(|| LOST.into());
        format!("neither run has such a function; {advice}")
    }
}

/// Such a function was compiled without sight of the user's code.
fn is_in_c_library(pair: &Pair) -> bool {
    is_library(file_name(&pair.object)) && ["libc", "libm", "ld"].contains(&stem(&pair.object))
}

/// Whether functions were taken as one only for want of their source files.
fn has_namesakes(costs: &Costs) -> bool {
    let mut names = HashSet::new();
    costs.members.iter().any(|member| member.file.is_none() && !names.insert(&member.name))
}
