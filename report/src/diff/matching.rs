//! Finds each function of one run in the other.
//!
//! Ids, addresses and paths all change between builds, so the name decides, less the marks of a clone. Namesakes are
//! told apart by their object and source file, in passes that ask for less and less to be the same. Those that nothing
//! tells apart are taken as one function, as are the functions without a name in an object that has changed.

use std::collections::{BTreeMap, HashMap};

use pwb_counters::FunctionId;
use pwb_store::{Database, FunctionCost};

use super::comparison::{Change, Measure, Side};
use super::names::{original, stem, tail};
use crate::Error;
use crate::remarks::is_library;
use crate::subject::{file_name, is_unnamed};

/// The name for all the functions of an object that have none, and whose addresses mean nothing in the other run.
pub const UNNAMED: &str = "(unnamed)";

/// What namesakes must share in each pass: the object, and how many components of the source file's path.
const PASSES: [(bool, Option<usize>); 7] = [
    (true, Some(usize::MAX)),
    (true, Some(2)),
    (true, Some(1)),
    (false, Some(2)),
    (false, Some(1)),
    (true, None),
    (false, None),
];

/// A function in one run, together with its clones.
#[derive(Clone, Debug)]
pub struct Costs {
    /// The run's own records of them.
    pub members: Vec<FunctionCost>,
    calls: u64,
    own: Vec<u64>,
    inclusive: Vec<u64>,
}

impl Costs {
    /// The plain sums, which [`remove_overlaps`] corrects.
    fn of(members: Vec<FunctionCost>) -> Option<Self> {
        let events = 0..members.first()?.own.len();
        let own = events.map(|event| members.iter().map(|member| member.own[event]).sum()).collect();
        let calls = members.iter().map(|member| member.calls).sum();
        Some(Self { calls, own, inclusive: members[0].inclusive.clone(), members })
    }
}

/// A function that is in one of the runs or in both.
#[derive(Clone, Debug)]
pub struct Pair {
    /// Its name, without the marks of a clone.
    pub name: String,
    /// Its library, and its source file if it has a namesake, in brackets; or nothing.
    pub note: String,
    /// The path of its program or library, in the new run if it is there.
    pub object: String,
    /// Likewise its source file.
    pub file: Option<String>,
    /// Its costs in the base run.
    pub base: Option<Costs>,
    /// Its costs in the new run.
    pub new: Option<Costs>,
}

impl Pair {
    /// The cost of its own instructions.
    pub fn own(&self, measure: &Measure) -> Change {
        self.change(|side, costs| measure.metrics[side].of(&costs.own))
    }

    /// The cost while it was on the stack.
    pub fn inclusive(&self, measure: &Measure) -> Change {
        self.change(|side, costs| measure.metrics[side].of(&costs.inclusive))
    }

    /// How often it was called, not counting calls from one of its clones to another.
    pub fn calls(&self) -> Change {
        self.change(|_, costs| costs.calls)
    }

    fn change(&self, count: impl Fn(usize, &Costs) -> u64) -> Change {
        Change { base: self.base.as_ref().map(|it| count(0, it)), new: self.new.as_ref().map(|it| count(1, it)) }
    }

    fn new([base, new]: Namesakes) -> Self {
        let shown = new.first().or(base.first()).expect("a pair has a function");
        let (name, object, file) = (original(&shown.name).to_owned(), shown.object.clone(), shown.file.clone());
        Self { name, note: String::new(), object, file, base: Costs::of(base), new: Costs::of(new) }
    }
}

/// Functions of the base run and of the new one.
type Namesakes = [Vec<FunctionCost>; 2];

/// Every function of two runs, sorted by name.
pub fn pairs(databases: [&Database; 2], sides: &[Side; 2]) -> Result<Vec<Pair>, Error> {
    let mut by_name = BTreeMap::<String, Namesakes>::new();
    for (index, side) in sides.iter().enumerate() {
        for function in databases[index].functions(side.run.id)? {
            by_name.entry(lasting_name(&function, side, &sides[1 - index])).or_default()[index].push(function);
        }
    }
    let mut pairs = Vec::new();
    for (name, namesakes) in by_name {
        let mut found: Vec<Pair> = tell_apart(namesakes).into_iter().map(Pair::new).collect();
        if name == UNNAMED {
            found.iter_mut().for_each(|pair| pair.name = UNNAMED.into());
        }
        add_notes(&mut found);
        pairs.extend(found);
    }
    remove_overlaps(databases[0], &sides[0], pairs.iter_mut().filter_map(|pair| pair.base.as_mut()))?;
    remove_overlaps(databases[1], &sides[1], pairs.iter_mut().filter_map(|pair| pair.new.as_mut()))?;
    pairs.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(pairs)
}

/// What a function must be called in the other run. An address is a name only in the very same file.
fn lasting_name(function: &FunctionCost, side: &Side, other: &Side) -> String {
    if !is_unnamed(function) {
        return original(&function.name).to_owned();
    }
    let object = side.surroundings.objects.iter().find(|object| object.path == function.object);
    match object.filter(|object| other.surroundings.objects.iter().any(|it| it.hash == object.hash)) {
        Some(object) => function.name.replacen(file_name(&object.path), &object.hash, 1),
        None => UNNAMED.into(),
    }
}

fn tell_apart(mut rest: Namesakes) -> Vec<Namesakes> {
    let mut found = Vec::new();
    for pass in PASSES {
        for [base, new] in split(std::mem::take(&mut rest), pass) {
            if base.is_empty() || new.is_empty() {
                rest[0].extend(base);
                rest[1].extend(new);
            } else {
                found.push([base, new]);
            }
        }
    }
    found.extend(split(rest, PASSES[0]));
    found
}

fn split(namesakes: Namesakes, (by_object, components): (bool, Option<usize>)) -> Vec<Namesakes> {
    let mut groups = BTreeMap::<_, Namesakes>::new();
    for (side, functions) in namesakes.into_iter().enumerate() {
        for function in functions {
            // A function may move to another object, but one library's unnamed code is never another's.
            let is_bound = by_object || (is_unnamed(&function) && is_library(file_name(&function.object)));
            let object = is_bound.then(|| stem(&function.object).to_owned());
            let file = function.file.as_deref().zip(components).map(|(file, count)| tail(file, count).to_owned());
            groups.entry((object, file)).or_default()[side].push(function);
        }
    }
    groups.into_values().collect()
}

/// Names the library of each function, and as much of the source file's path as tells it from its namesakes.
fn add_notes(namesakes: &mut [Pair]) {
    let places: Vec<_> = namesakes.iter().map(|pair| (stem(&pair.object).to_owned(), pair.file.clone())).collect();
    for (pair, (object, file)) in namesakes.iter_mut().zip(&places) {
        let rivals: Vec<_> = places.iter().filter(|it| it.0 == *object).map(|it| it.1.as_deref()).collect();
        let source = file.as_deref().filter(|_| rivals.len() > 1).map(|file| {
            let is_shared =
                |count| rivals.iter().flatten().filter(|it| tail(it, count) == tail(file, count)).count() > 1;
            if is_shared(1) { tail(file, 2) } else { tail(file, 1) }
        });
        let name = file_name(&pair.object);
        let library = (pair.name == UNNAMED || (is_library(name) && !pair.name.starts_with(name))).then_some(name);
        let words: Vec<&str> = library.into_iter().chain(source).collect();
        if !words.is_empty() {
            pair.note = format!("[{}]", words.join(" "));
        }
    }
}

/// Counts once what the members of a group have in common: `f` calls `f.part.0`, and so includes its cost.
fn remove_overlaps<'a>(db: &Database, side: &Side, all: impl Iterator<Item = &'a mut Costs>) -> Result<(), Error> {
    let mut groups: Vec<&mut Costs> = all.filter(|costs| costs.members.len() > 1).collect();
    if groups.is_empty() {
        return Ok(());
    }
    let ids: Vec<Vec<_>> = groups.iter().map(|costs| costs.members.iter().map(|it| it.id).collect()).collect();
    for (costs, inclusive) in groups.iter_mut().zip(db.inclusive_of_groups(side.run.id, &ids)?) {
        // A truncated tree lacks contexts.
        costs.inclusive = inclusive.into_iter().zip(&costs.own).map(|(inclusive, &own)| inclusive.max(own)).collect();
    }
    let members = ids.iter().enumerate().flat_map(|(group, ids)| ids.iter().map(move |&id| (id, group)));
    let group_of: HashMap<FunctionId, usize> = members.collect();
    for call in db.calls(side.run.id)?.into_iter().filter(|call| call.caller != call.callee) {
        if let Some(&group) = group_of.get(&call.callee).filter(|&group| group_of.get(&call.caller) == Some(group)) {
            groups[group].calls = groups[group].calls.saturating_sub(call.count);
        }
    }
    Ok(())
}
