//! Where a model writes its counts: per thread, per instruction and per calling context.
//!
//! Contexts are kept up to date as the trace is read. The same counts reach the instructions and the totals later, when
//! the model *settles*: before it changes thread, and before it answers a question.
//!
//! A model counts in *lanes* of its own choosing. The events that users see are sums of lanes, given by [`Formula`]s.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::call_stack::{CallStack, Calls, Departure, Link};
use crate::call_tree::CONTEXT_LIMIT;
use crate::profile::{Call, Context, Counts, INTERVAL_LIMIT, Interval, Profile, Scope};
use crate::stamp::{Request, Stamp};
use crate::tally::{Tallies, Tally};
use crate::trace::{Notice, Path};
use crate::{ContextId, Event, InstructionId, PathId, ThreadId};

/// An event as a weighted sum of lanes.
#[derive(Clone, Debug)]
pub struct Formula {
    /// The event.
    pub event: Event,
    /// Pairs of lane and weight.
    pub terms: Vec<(usize, u64)>,
}

impl Formula {
    fn apply(&self, lanes: &[u64]) -> u64 {
        self.terms.iter().map(|&(lane, weight)| lanes[lane] * weight).sum()
    }
}

struct Account {
    pid: u32,
    tid: u32,
    /// Taken out while the thread is the current one.
    stack: Option<CallStack>,
    charges: FxHashMap<(InstructionId, u8), u64>,
    /// How often each path has run. What a path always counts is spread over its instructions only at the end.
    runs: FxHashMap<PathId, u64>,
    /// By lane.
    totals: Vec<u64>,
}

/// The counts of a run, in `4 * WORDS` lanes.
pub struct Books<const WORDS: usize> {
    formulas: Vec<Formula>,
    /// By hardware context, then by lane.
    totals: Vec<Vec<u64>>,
    /// The one that the current thread is on.
    context: usize,
    intervals: Vec<Interval>,
    /// By context: the index of its interval that has not ended.
    open_intervals: FxHashMap<usize, usize>,
    calls: Calls,
    stack: CallStack,
    thread: ThreadId,
    accounts: Vec<Account>,
    contexts: Tallies<WORDS>,
    /// Those that have been asked for and not yet taken.
    pub stamps: Vec<Stamp>,
}

impl<const WORDS: usize> Books<WORDS> {
    /// Empty books for these events.
    pub fn new(formulas: Vec<Formula>) -> Self {
        let mut calls = Calls::new(CONTEXT_LIMIT);
        Self {
            formulas,
            totals: vec![vec![0; Tally::<WORDS>::LANES]],
            context: 0,
            intervals: Vec::new(),
            open_intervals: FxHashMap::default(),
            stack: CallStack::new(&mut calls.tree, 0),
            calls,
            thread: ThreadId(0),
            accounts: Vec::new(),
            contexts: Tallies::default(),
            stamps: Vec::new(),
        }
    }

    /// The events, in the order of their columns.
    pub fn events(&self) -> Vec<Event> {
        self.formulas.iter().map(|formula| formula.event).collect()
    }

    /// What has been settled of the event at this index, for one thread or for all.
    pub fn count(&self, event: usize, thread: Option<ThreadId>) -> u64 {
        match thread {
            Some(thread) => self.formulas[event].apply(&self.accounts[thread.index()].totals),
            None => self.totals.iter().map(|totals| self.formulas[event].apply(totals)).sum(),
        }
    }

    /// The same for one hardware context.
    pub fn count_on(&self, event: usize, context: usize) -> u64 {
        self.totals.get(context).map_or(0, |totals| self.formulas[event].apply(totals))
    }

    /// The current thread's unfinished transfer. A model takes it into its loop, and puts it back before it leaves.
    pub fn departure(&mut self) -> &mut Departure {
        &mut self.stack.departure
    }

    /// Follows a transfer. Needed only where the function of `to` is not [`Link::stays_in`] of `from`.
    #[inline(always)]
    pub fn arrive(&mut self, from: &Link, stack_pointer: u64, to: &Link) {
        self.stack.arrive(&mut self.calls, from, stack_pointer, to);
    }

    /// Adds to the first lanes of the current context. The same counts have to be settled later.
    #[inline(always)]
    pub fn add_to_context<const FIRST: usize>(&mut self, tally: &Tally<FIRST>) {
        self.contexts.add(self.stack.position.context.index(), tally);
    }

    /// The same for one lane.
    #[inline(always)]
    pub fn add_to_context_lane(&mut self, lane: usize, count: u64) {
        self.contexts.add_to_lane(self.stack.position.context.index(), lane, count);
    }

    /// Adds to one lane of the current context, and settles it at once.
    #[inline]
    pub fn charge(&mut self, instruction: InstructionId, lane: usize, count: u64) {
        self.add_to_context_lane(lane, count);
        self.settle(instruction, lane, count);
    }

    /// Adds to one lane of an instruction and of the totals.
    #[inline]
    pub fn settle(&mut self, instruction: InstructionId, lane: usize, count: u64) {
        let account = &mut self.accounts[self.thread.index()];
        *account.charges.entry((instruction, lane as u8)).or_default() += count;
        account.totals[lane] += count;
        self.totals[self.context][lane] += count;
    }

    /// Settles runs of a path, each of which counts `fixed`.
    pub fn settle_runs<const FIRST: usize>(&mut self, path: PathId, runs: u64, fixed: &Tally<FIRST>) {
        let account = &mut self.accounts[self.thread.index()];
        *account.runs.entry(path).or_default() += runs;
        for lane in 0..Tally::<FIRST>::LANES {
            account.totals[lane] += runs * fixed.get(lane);
            self.totals[self.context][lane] += runs * fixed.get(lane);
        }
    }

    /// Acts on a notice in the trace.
    pub fn notice(&mut self, notice: Notice) {
        match notice {
            Notice::Spawn { pid, tid, copy_of } => {
                let (tree, scope) = (&mut self.calls.tree, self.accounts.len() as u32);
                let stack = match copy_of {
                    _ if self.accounts.is_empty() => None,
                    Some(parent) => {
                        Some(self.accounts[parent.index()].stack.as_ref().unwrap_or(&self.stack).copy_to(tree, scope))
                    }
                    None => Some(CallStack::new(tree, scope)),
                };
                let (charges, runs) = Default::default();
                self.accounts.push(Account { pid, tid, stack, charges, runs, totals: vec![0; Tally::<WORDS>::LANES] });
            }
            Notice::Switch { thread, context } => {
                self.context = context;
                self.totals.resize(self.totals.len().max(context + 1), vec![0; Tally::<WORDS>::LANES]);
                if let Some(stack) = self.accounts[thread.index()].stack.take() {
                    self.accounts[self.thread.index()].stack = Some(std::mem::replace(&mut self.stack, stack));
                    self.thread = thread;
                }
            }
            Notice::Assign { context, thread, other_cycles } => self.assign(context, thread, other_cycles),
            Notice::Group { .. } | Notice::Policy(_) => {}
            Notice::Restart(thread) => self.stack_of(thread).restart(),
            Notice::EnterHandler(thread) => self.stack_of(thread).enter_handler(),
            Notice::LeaveHandler(thread) => self.stack_of(thread).leave_handler(),
            Notice::Stamp(request) => self.stamp(request),
        }
    }

    fn stamp(&mut self, request: Request) {
        let thread_cycles = self.count(0, Some(self.thread));
        self.stamps.push(match request {
            Request::Now { ticket, other_cycles } => {
                Stamp { ticket, cycles: self.count(0, None).saturating_add(other_cycles), thread_cycles }
            }
            Request::Timed(stamp) => Stamp { thread_cycles: thread_cycles + stamp.thread_cycles, ..stamp },
        });
    }

    fn assign(&mut self, context: usize, thread: Option<ThreadId>, other_cycles: u64) {
        let now = self.count(0, None).saturating_add(other_cycles);
        if let Some(index) = self.open_intervals.remove(&context) {
            self.intervals[index].end = now;
        }
        // One more than the limit shows that it was passed.
        if let Some(thread) = thread.filter(|_| self.intervals.len() <= INTERVAL_LIMIT) {
            let Account { pid, tid, .. } = self.accounts[thread.index()];
            self.open_intervals.insert(context, self.intervals.len());
            self.intervals.push(Interval { tc: context as u32, pid, tid, start: now, end: now });
        }
    }

    fn stack_of(&mut self, thread: ThreadId) -> &mut CallStack {
        self.accounts[thread.index()].stack.as_mut().unwrap_or(&mut self.stack)
    }

    /// The calls that a thread is inside of, the innermost first, once it has also run the `unread` paths. Each comes
    /// with the last word of its record.
    pub fn call_sites<'a>(
        &self,
        thread: ThreadId,
        unread: impl Iterator<Item = (&'a Path, u64)>,
    ) -> Vec<InstructionId> {
        let mut stack = self.accounts[thread.index()].stack.as_ref().unwrap_or(&self.stack).clone();
        let mut calls = Cow::Borrowed(&self.calls);
        for (path, stack_pointer) in unread {
            let link = Link::new(path);
            let from = std::mem::replace(&mut stack.departure, Departure { link: link.clone(), stack_pointer });
            if link.function() != from.link.stays_in() {
                stack.arrive(calls.to_mut(), &from.link, from.stack_pointer, &link);
            }
        }
        stack.sites(&calls.tree)
    }

    /// Turns the books into a profile without code. `spread` names the instruction and lane of each count that a path always makes.
    pub fn close(mut self, mut spread: impl FnMut(PathId, &mut dyn FnMut(InstructionId, usize))) -> Profile {
        let events = self.events();
        let tc_totals = self
            .totals
            .iter()
            .map(|lanes| self.formulas.iter().map(|formula| formula.apply(lanes)).collect())
            .collect();
        let intervals_truncated = self.intervals.len() > INTERVAL_LIMIT;
        self.intervals.truncate(INTERVAL_LIMIT);
        let push_row = |counts: &mut Counts, lanes: &[u64]| {
            counts.push(self.formulas.iter().map(|formula| formula.apply(lanes)).enumerate());
        };
        let mut lanes = vec![0; Tally::<WORDS>::LANES];
        let mut scopes = Vec::new();
        for (index, account) in self.accounts.into_iter().enumerate() {
            let mut scope = Scope { part: 1, pid: account.pid, tid: account.tid, ..Scope::default() };
            scope.truncated = self.calls.tree.truncated.contains(&(index as u32));
            let mut entries: Vec<_> = account.charges.into_iter().map(|((id, lane), n)| (id, lane, n)).collect();
            for (path, runs) in account.runs {
                spread(path, &mut |instruction, lane| entries.push((instruction, lane as u8, runs)));
            }
            entries.sort_unstable_by_key(|entry| entry.0);
            for entries in entries.chunk_by(|a, b| a.0 == b.0) {
                lanes.fill(0);
                entries.iter().for_each(|&(_, lane, count)| lanes[usize::from(lane)] += count);
                scope.instructions.push(entries[0].0);
                scope.taken.push(0);
                push_row(&mut scope.instruction_counts, &lanes);
            }
            scopes.push(scope);
        }

        let tree = &self.calls.tree;
        let mut renumbered: Vec<Option<ContextId>> = vec![None; tree.nodes.len()];
        for (index, node) in tree.nodes.iter().enumerate().filter(|&(index, _)| !tree.is_root(ContextId::new(index))) {
            let scope = &mut scopes[node.scope as usize];
            renumbered[index] = Some(ContextId::new(scope.contexts.len()));
            scope.contexts.push(Context { parent: renumbered[node.parent.index()], function: node.function, calls: 0 });
            lanes.iter_mut().zip(self.contexts.row(index)).for_each(|(lane, count)| *lane = count);
            push_row(&mut scope.context_counts, &lanes);
        }

        let mut calls = FxHashMap::default();
        for edge in tree.edges.iter().filter(|edge| edge.count > 0) {
            let node = &tree.nodes[edge.to.index()];
            *calls.entry((node.scope, edge.key.site, edge.key.callee)).or_default() += edge.count;
            if let Some(context) = renumbered[edge.to.index()].filter(|_| node.function == edge.key.callee) {
                scopes[node.scope as usize].contexts[context.index()].calls += edge.count;
            }
        }
        let mut calls = Vec::from_iter(calls);
        calls.sort_unstable();
        for ((scope, site, callee), count) in calls {
            scopes[scope as usize].calls.push(Call { site, callee, count });
            scopes[scope as usize].call_counts.push([]);
        }
        let parts = vec!["the end of the run".into()];
        Profile {
            events,
            parts,
            scopes,
            tc_totals,
            intervals: self.intervals,
            intervals_truncated,
            stamps: self.stamps,
            ..Profile::default()
        }
    }
}
