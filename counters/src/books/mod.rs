//! Where a model writes its counts: per thread, per instruction and per calling context.
//!
//! Contexts are kept up to date as the trace is read. The same counts reach the instructions and the totals later, when
//! the model *settles*: before it changes thread or region, and before it answers a question.
//!
//! A model counts in *lanes* of its own choosing. The events that users see are sums of lanes, given by [`Formula`]s.
//! The totals, which the guest's clocks and counters read, take in what is not collected too.

mod harvest;
mod parts;
mod reins;
mod sheet;
mod timeline;

use std::borrow::Cow;

use rustc_hash::FxHashMap;

pub(crate) use self::reins::Reins;
use self::sheet::Sheet;
use self::timeline::Timeline;
use crate::call_stack::{CallStack, Calls, Departure, Link};
use crate::profile::{Counts, INTERVAL_LIMIT, Interval, Scope};
use crate::regions::{Collection, Switch};
use crate::stamp::{self, Stamp};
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
    /// An event that is one lane.
    pub fn of_lane(event: Event, lane: usize) -> Self {
        Self { event, terms: vec![(lane, 1)] }
    }

    /// Lanes that are missing at the end are zero.
    fn apply(&self, lanes: &[u64]) -> u64 {
        self.terms.iter().filter_map(|&(lane, weight)| Some(lanes.get(lane)? * weight)).sum()
    }
}

pub(crate) fn add_lanes(sum: &mut Vec<u64>, lanes: &[u64]) {
    sum.resize(sum.len().max(lanes.len()), 0);
    sum.iter_mut().zip(lanes).for_each(|(sum, count)| *sum += count);
}

fn push_row(counts: &mut Counts, formulas: &[Formula], lanes: &[u64]) {
    counts.push(formulas.iter().map(|formula| formula.apply(lanes)).enumerate());
}

/// Where one thread stands in the middle of a run.
pub struct Standing {
    /// The number of the part that is being collected.
    pub part: usize,
    /// Whether its collection is on.
    pub is_collected: bool,
    /// What it has collected for that part, by event.
    pub counts: Vec<u64>,
}

/// Where an instruction ran, for a cost that is known only later.
#[derive(Clone, Copy)]
pub struct Origin {
    instruction: InstructionId,
    context: ContextId,
    thread: ThreadId,
    hardware_context: u32,
    /// The thread's [`Account::zeros`] at the time.
    zeros: u32,
}

/// Where the counts of a calling context go.
#[derive(Clone, Copy, Default)]
pub struct Row(u32);

struct Account {
    pid: u32,
    tid: u32,
    /// Taken out while the thread is the current one.
    stack: Option<CallStack>,
    switch: Switch,
    sheet: Sheet,
    /// How often its counts have been dropped.
    zeros: u32,
    /// By lane.
    totals: Vec<u64>,
}

/// The counts of a run. The first `4 * WORDS` lanes are quick to add to.
pub struct Books<const WORDS: usize> {
    formulas: Vec<Formula>,
    collection: Collection,
    /// There are rules, or jumps are counted.
    is_watchful: bool,
    /// By lane: what has been settled and is not in any total yet.
    recent: Vec<u64>,
    /// By hardware context, then by lane.
    totals: Vec<Vec<u64>>,
    /// The one that the current thread is on.
    context: usize,
    /// The cycles that no record accounts for.
    other_cycles: u64,
    intervals: Vec<Interval>,
    /// By context: the index of its interval that has not ended.
    open_intervals: FxHashMap<usize, usize>,
    timeline: Timeline,
    calls: Calls,
    stack: CallStack,
    thread: ThreadId,
    accounts: Vec<Account>,
    contexts: Tallies<WORDS>,
    /// The labels of the parts that have ended.
    parts: Vec<String>,
    finished: Vec<(Scope, Sheet)>,
    dumps_refused: u64,
    /// Those that have been asked for and not yet taken.
    pub stamps: Vec<Stamp>,
}

impl<const WORDS: usize> Books<WORDS> {
    /// Empty books for these events, in `lanes` lanes.
    pub fn new(formulas: Vec<Formula>, lanes: usize) -> Self {
        let (mut calls, lanes) = (Calls::new(), vec![0; lanes.max(Tally::<WORDS>::LANES)]);
        Self {
            formulas,
            collection: Collection::default(),
            is_watchful: false,
            totals: vec![lanes.clone()],
            recent: lanes,
            context: 0,
            other_cycles: 0,
            intervals: Vec::new(),
            open_intervals: FxHashMap::default(),
            timeline: Timeline::new(),
            stack: CallStack::new(&mut calls.tree),
            calls,
            thread: ThreadId(0),
            accounts: Vec::new(),
            contexts: Tallies::default(),
            parts: Vec::new(),
            finished: Vec::new(),
            dumps_refused: 0,
            stamps: Vec::new(),
        }
    }

    /// Says what to collect, before the first path.
    pub fn collect(&mut self, collection: Collection) {
        self.is_watchful = collection.counts_jumps || !collection.rules.is_empty();
        self.collection = collection;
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

    /// The process of the current thread.
    pub fn process(&self) -> u32 {
        self.accounts[self.thread.index()].pid
    }

    /// Takes note of a path before it runs.
    pub fn link(&mut self, path: &Path) -> Link {
        let (block, link) = (&path.block, Link::new(path));
        block.mark.iter().for_each(|mark| self.calls.tree.regions.mark(block.function, mark));
        if self.collection.counts_jumps { link.reporting_jumps() } else { link }
    }

    /// The current thread's unfinished transfer. A model takes it into its loop, and puts it back before it leaves.
    pub fn departure(&mut self) -> &mut Departure {
        &mut self.stack.departure
    }

    /// Whether [`Self::arrive`] may ask for a settlement.
    pub fn is_watchful(&self) -> bool {
        self.is_watchful
    }

    /// Follows a transfer. Needed only where the function of `to` is not [`Link::stays_in`] of `from`. If this gives
    /// `true`, the model must settle and then call [`Self::cross`].
    #[inline(always)]
    pub fn arrive(&mut self, from: &Link, stack_pointer: u64, to: &Link) -> bool {
        self.stack.arrive(&mut self.calls, from, stack_pointer, to);
        self.is_watchful && self.watch(from, to)
    }

    #[inline(never)]
    fn watch(&mut self, from: &Link, to: &Link) -> bool {
        if self.collection.counts_jumps && self.calls.is_collecting() && from.jumps_within(to) {
            *self.accounts[self.thread.index()].sheet.jumps.entry((from.site, to.start)).or_default() += 1;
        }
        self.has_crossed()
    }

    /// Adds to the first lanes of the current context. The same counts have to be settled later.
    #[inline(always)]
    pub fn add_to_context<const FIRST: usize>(&mut self, tally: &Tally<FIRST>) {
        self.contexts.add(self.row().0 as usize, tally);
    }

    /// That of the current context, for counts that are known later but before the next settlement.
    #[inline(always)]
    pub fn row(&self) -> Row {
        Row(self.calls.row_of(self.stack.position.context) as u32)
    }

    /// Adds small counts to an even lane and the next, of a context and of the totals.
    #[inline(always)]
    pub fn charge_pair(&mut self, row: Row, lane: usize, counts: [u64; 2]) {
        (lane..).zip(counts).for_each(|(lane, count)| self.add_to_total(lane, count));
        self.contexts.add_pair(row.0 as usize, lane, counts);
    }

    /// Adds one to a lane, and settles it at once.
    pub fn charge_row(&mut self, row: Row, instruction: InstructionId, lane: usize) {
        self.contexts.add_to_lane(row.0 as usize, lane, 1);
        self.add_to_total(lane, 1);
        self.settle(instruction, lane, 1);
    }

    /// Adds to one lane of the current context.
    #[inline(always)]
    pub fn add_to_context_lane(&mut self, lane: usize, count: u64) {
        self.contexts.add_to_lane(self.calls.row_of(self.stack.position.context), lane, count);
    }

    /// Adds to one lane of the current context, and settles it at once.
    #[inline]
    pub fn charge(&mut self, instruction: InstructionId, lane: usize, count: u64) {
        self.add_to_context_lane(lane, count);
        self.add_to_total(lane, count);
        self.settle(instruction, lane, count);
    }

    /// Where an instruction of the current record runs, unless it is not collected.
    #[inline]
    pub fn origin(&self, instruction: InstructionId) -> Option<Origin> {
        let (context, hardware_context) = (self.stack.position.context, self.context as u32);
        let (thread, zeros) = (self.thread, self.accounts[self.thread.index()].zeros);
        self.calls.is_collecting().then_some(Origin { instruction, context, thread, hardware_context, zeros })
    }

    /// Adds to one lane of an instruction that ran earlier, in the part that is being collected now, unless a zero has
    /// come between.
    pub fn charge_origin(&mut self, origin: Origin, lane: usize, count: u64) {
        let (account, context) = (&mut self.accounts[origin.thread.index()], origin.hardware_context as usize);
        if account.zeros != origin.zeros {
            return;
        }
        self.contexts.add_to_lane(origin.context.index(), lane, count);
        *account.sheet.charges.entry((origin.instruction, lane as u8)).or_default() += count;
        account.sheet.totals_on(context, self.recent.len())[lane] += count;
        account.totals[lane] += count;
        self.totals[context][lane] += count;
    }

    /// Adds to one lane of an instruction what the totals have already.
    #[inline]
    pub fn settle(&mut self, instruction: InstructionId, lane: usize, count: u64) {
        if self.calls.is_collecting() {
            *self.accounts[self.thread.index()].sheet.charges.entry((instruction, lane as u8)).or_default() += count;
        }
    }

    /// The same for runs of a path.
    pub fn settle_runs(&mut self, path: PathId, runs: u64) {
        if self.calls.is_collecting() {
            *self.accounts[self.thread.index()].sheet.runs.entry(path).or_default() += runs;
        }
    }

    /// Adds to one lane of the totals. Its instruction has to get the count by the next settlement.
    #[inline(always)]
    pub fn add_to_total(&mut self, lane: usize, count: u64) {
        self.recent[lane] += count;
    }

    /// The same for the first lanes, so many times.
    #[inline(always)]
    pub fn add_to_totals<const FIRST: usize>(&mut self, tally: &Tally<FIRST>, times: u64) {
        for (lane, recent) in self.recent[..Tally::<FIRST>::LANES].iter_mut().enumerate() {
            *recent += times * tally.get(lane);
        }
    }

    /// Ends a settlement, or one of the totals alone.
    pub fn balance(&mut self) {
        let Some(account) = self.accounts.get_mut(self.thread.index()) else { return };
        let (totals, lanes) = (&mut self.totals[self.context], self.recent.len());
        let mut sheet = self.calls.is_collecting().then(|| account.sheet.totals_on(self.context, lanes));
        // Probes settle after a few instructions each, so most lanes are zero.
        for (lane, recent) in self.recent.iter_mut().enumerate().filter(|(_, recent)| **recent != 0) {
            let count = std::mem::take(recent);
            totals[lane] += count;
            account.totals[lane] += count;
            sheet.iter_mut().for_each(|sheet| sheet[lane] += count);
        }
    }

    /// How many more words of records may be read before [`Self::note_time`].
    #[inline(always)]
    pub fn words_until_note(&mut self) -> &mut usize {
        &mut self.timeline.due
    }

    /// Ends a stretch of the timeline. The totals must have been settled.
    pub fn note_time(&mut self) {
        let mut lanes = Vec::new();
        self.totals.iter().for_each(|totals| add_lanes(&mut lanes, totals));
        self.timeline.note(self.now(), lanes);
    }

    fn now(&self) -> u64 {
        self.count(0, None).saturating_add(self.other_cycles)
    }

    /// Whether a model must settle before [`Self::notice`].
    pub fn needs_settlement(&self, notice: &Notice) -> bool {
        match notice {
            Notice::Switch { .. } | Notice::Assign { .. } | Notice::Restart(_) | Notice::Request { .. } => true,
            Notice::Stamp(_) => true,
            Notice::LeaveHandler(_) => self.is_watchful,
            _ => false,
        }
    }

    /// Acts on a notice in the trace.
    pub fn notice(&mut self, notice: &Notice) {
        match *notice {
            Notice::Spawn { pid, tid, parent } => self.spawn(pid, tid, parent),
            Notice::Switch { thread, context } => {
                self.context = context;
                self.totals.resize(self.totals.len().max(context + 1), vec![0; self.recent.len()]);
                if let Some(stack) = self.accounts[thread.index()].stack.take() {
                    self.accounts[self.thread.index()].stack = Some(std::mem::replace(&mut self.stack, stack));
                    self.thread = thread;
                }
            }
            Notice::Assign { context, thread, other_cycles } => {
                self.other_cycles = other_cycles;
                self.assign(context, thread);
            }
            Notice::Restart(thread) => self.leave_functions(thread, Switch::started_by(self.is_collected(thread))),
            Notice::EnterHandler(thread) => self.stack_of(thread).enter_handler(),
            Notice::LeaveHandler(thread) => self.stack_of(thread).leave_handler(),
            Notice::Request { from, ref request, other_cycles } => {
                self.other_cycles = other_cycles;
                self.request(from, request);
            }
            Notice::Stamp(request) => return self.stamp(request),
            Notice::Group { .. } | Notice::Policy(_) | Notice::Untimed(_) => {}
        }
        if self.needs_settlement(notice) && !self.accounts.is_empty() {
            self.cross(false);
        }
    }

    fn stamp(&mut self, request: stamp::Request) {
        let thread_cycles = self.count(0, Some(self.thread));
        self.stamps.push(match request {
            stamp::Request::Now { ticket, other_cycles } => {
                Stamp { ticket, cycles: self.count(0, None).saturating_add(other_cycles), thread_cycles }
            }
            stamp::Request::Timed(stamp) => Stamp { thread_cycles: thread_cycles + stamp.thread_cycles, ..stamp },
        });
    }

    fn spawn(&mut self, pid: u32, tid: u32, parent: Option<ThreadId>) {
        let tree = &mut self.calls.tree;
        let (stack, switch) = match parent {
            _ if self.accounts.is_empty() => (None, Switch::default()),
            Some(parent) if pid == tid => {
                let parent = &self.accounts[parent.index()];
                (Some(parent.stack.as_ref().unwrap_or(&self.stack).copy(tree)), parent.switch)
            }
            _ => (Some(CallStack::new(tree)), Switch::started_by(parent.is_some_and(|it| self.is_collected(it)))),
        };
        let totals = vec![0; self.recent.len()];
        self.accounts.push(Account { pid, tid, stack, switch, sheet: Sheet::default(), zeros: 0, totals });
    }

    fn assign(&mut self, context: usize, thread: Option<ThreadId>) {
        let now = self.now();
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
}
