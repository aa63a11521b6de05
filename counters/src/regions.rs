//! Which stretches of a run are collected, and where its parts end.
//!
//! A function that a [`Rule`] names is *marked*. Each calling context lies in a *region*: the marked functions of its
//! chain, each once however deep it recursed. So a return, a `longjmp` and a tail call all leave a region in the same way.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashMap;

use crate::FunctionId;
use crate::pattern::Pattern;

/// The most rules of one run.
pub const RULE_LIMIT: usize = u64::BITS as usize;

/// The most parts of one run. What would make more stays in the last.
pub const PART_LIMIT: usize = 100_000;

/// What to collect of a run.
#[derive(Clone, Debug, Default)]
pub struct Collection {
    /// At most [`RULE_LIMIT`].
    pub rules: Vec<Rule>,
    /// A thread starts with collection off.
    pub starts_uncollected: bool,
    /// The run starts with no model at all.
    pub starts_uninstrumented: bool,
    /// A thread's zero or dump leaves the other threads of its process alone.
    pub separates_threads: bool,
    /// Jumps are counted by their targets.
    pub counts_jumps: bool,
}

/// What happens at a function.
#[derive(Clone, Debug)]
pub struct Rule {
    /// What.
    pub action: Action,
    /// Where.
    pub pattern: Pattern,
}

/// What a [`Rule`] does. Recursive calls do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Collection is switched over while the function is on the stack.
    ToggleCollect,
    /// The counts are dropped when it is entered.
    ZeroBefore,
    /// A part ends when it is entered.
    DumpBefore,
    /// A part ends when it is left.
    DumpAfter,
}

/// Shows the option that asks for it.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ToggleCollect => "--toggle-collect",
            Self::ZeroBefore => "--zero-before",
            Self::DumpBefore => "--dump-before",
            Self::DumpAfter => "--dump-after",
        })
    }
}

/// What a guest or a user asks of the counts in the middle of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Switch the thread's collection over.
    ToggleCollect,
    /// Drop what has been collected since the last dump.
    Zero,
    /// End a part, which gets this label.
    Dump(Box<str>),
    /// Start or stop the model. Either empties the caches and the call stacks.
    Instrument(bool),
}

/// What the rules say of one function.
#[derive(Debug)]
pub struct Mark {
    name: String,
    actions: Vec<Action>,
    /// A bit for the first rule that toggles it. Functions that share a rule, such as overloads, may call each other
    /// without switching collection back.
    toggle: u64,
    was_entered: AtomicBool,
}

impl Mark {
    /// The mark of the function with this demangled name, if any rule names it.
    pub fn of(name: String, rules: &[Rule]) -> Option<Self> {
        let matches: Vec<_> = rules.iter().enumerate().filter(|(_, rule)| rule.pattern.matches(&name)).collect();
        let toggle = matches.iter().find(|(_, rule)| rule.action == Action::ToggleCollect).map_or(0, |it| 1 << it.0);
        let actions: Vec<_> = matches.iter().map(|(_, rule)| rule.action).collect();
        (!actions.is_empty()).then(|| Self { name, actions, toggle, was_entered: false.into() })
    }

    /// Whether the model has seen this function run, and `rule` names it.
    pub fn has_met(&self, rule: &Rule) -> bool {
        self.was_entered.load(Ordering::Relaxed) && rule.pattern.matches(&self.name)
    }

    fn dump(&self, action: Action) -> Option<Request> {
        self.actions.contains(&action).then(|| Request::Dump(format!("{action}={}", self.name).into()))
    }

    fn on_entry(&self) -> Option<Request> {
        self.dump(Action::DumpBefore).or(self.actions.contains(&Action::ZeroBefore).then_some(Request::Zero))
    }
}

/// The default is outside every marked function. A region has a higher id than the one around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RegionId(u32);

#[derive(Clone)]
struct Region {
    outer: RegionId,
    mark: Arc<Mark>,
    toggles: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Regions {
    marks: FxHashMap<FunctionId, Arc<Mark>>,
    /// From id 1 on.
    regions: Vec<Region>,
    ids: FxHashMap<(RegionId, FunctionId), RegionId>,
}

impl Regions {
    pub fn mark(&mut self, function: FunctionId, mark: &Arc<Mark>) {
        self.marks.entry(function).or_insert_with(|| mark.clone());
    }

    /// The region that a call of `function` from `outer` leads to, if it is not recursive.
    pub fn after_call(&mut self, outer: RegionId, function: FunctionId) -> RegionId {
        let Some(mark) = self.marks.get(&function) else { return outer };
        let toggles = self.toggles(outer) | mark.toggle;
        *self.ids.entry((outer, function)).or_insert_with(|| {
            mark.was_entered.store(true, Ordering::Relaxed);
            self.regions.push(Region { outer, mark: mark.clone(), toggles });
            RegionId(self.regions.len() as u32)
        })
    }

    fn region(&self, id: RegionId) -> &Region {
        &self.regions[id.0 as usize - 1]
    }

    fn toggles(&self, id: RegionId) -> u64 {
        if id == RegionId::default() { 0 } else { self.region(id).toggles }
    }

    /// What the rules ask for when a thread goes from one region to another: first for leaving, then for entering.
    pub fn crossing(&self, mut from: RegionId, mut to: RegionId) -> (Vec<Request>, Vec<Request>) {
        let (mut leaving, mut entering) = (Vec::new(), Vec::new());
        while from != to {
            if from > to {
                leaving.extend(self.region(from).mark.dump(Action::DumpAfter));
                from = self.region(from).outer;
            } else {
                entering.splice(..0, self.region(to).mark.on_entry());
                to = self.region(to).outer;
            }
        }
        (leaving, entering)
    }
}

/// What decides whether one thread is collected.
#[derive(Clone, Copy, Default)]
pub(crate) struct Switch {
    pub region: RegionId,
    /// The thread has toggled an odd number of times.
    is_flipped: bool,
    /// It started inside a collected region, and has not toggled since.
    is_adopted: bool,
}

impl Switch {
    /// For a thread or program that one which is collected, or not, has started.
    pub fn started_by(is_collected: bool) -> Self {
        Self { is_adopted: is_collected, ..Self::default() }
    }

    pub fn toggle(&mut self) {
        (self.is_flipped, self.is_adopted) = (!self.is_flipped, false);
    }

    /// Callgrind starts each thread uncollected, so its users toggle in their workers too. That must not switch an
    /// adopted thread off.
    pub fn is_on(self, collection: &Collection, regions: &Regions) -> bool {
        let toggles = regions.toggles(self.region);
        let is_switched = self.is_flipped != (toggles.count_ones() % 2 == 1);
        is_switched == collection.starts_uncollected || (self.is_adopted && toggles == 0)
    }
}
