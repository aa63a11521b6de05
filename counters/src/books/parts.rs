//! Switches collection on and off, and cuts the counts into parts.

use super::harvest::harvest;
use super::{Books, Standing, add_lanes};
use crate::profile::{INTERVAL_LIMIT, Profile, Scope};
use crate::regions::{PART_LIMIT, RegionId, Request, Switch};
use crate::trace::Path;
use crate::{InstructionId, PathId, ThreadId};

impl<const WORDS: usize> Books<WORDS> {
    pub(super) fn is_collected(&self, thread: ThreadId) -> bool {
        self.accounts[thread.index()].switch.is_on(&self.collection, &self.calls.tree.regions)
    }

    /// Whether the current thread has gone into another region.
    pub(super) fn has_crossed(&self) -> bool {
        self.calls.tree.node(self.stack.position.context).region != self.accounts[self.thread.index()].switch.region
    }

    /// Acts on the current thread's change of region. Everything must have been settled. A thread that comes into a
    /// function other than at its entry, as when instrumentation starts there, is not *before* it.
    pub fn cross(&mut self, is_entry: bool) {
        let (was_collected, region) =
            (self.calls.is_collecting(), self.calls.tree.node(self.stack.position.context).region);
        let from = std::mem::replace(&mut self.accounts[self.thread.index()].switch.region, region);
        let (leaving, entering) = self.calls.tree.regions.crossing(from, region);
        // The call that has just been made belongs to what follows it.
        let is_call = is_entry && !self.calls.tree.is_root(self.calls.tree.edge(self.stack.position.edge).key.from);
        let call = self.stack.position.edge;
        *self.calls.tree.count_of(call) -= u64::from(is_call && was_collected);
        for request in leaving.iter().chain(entering.iter().filter(|_| is_entry)) {
            self.request(Some(self.thread), request);
        }
        self.calls.collect(self.is_collected(self.thread));
        *self.calls.tree.count_of(call) += u64::from(is_call && (was_collected || self.calls.is_collecting()));
    }

    /// Carries out a thread's request, or the user's, which is for all threads.
    pub(super) fn request(&mut self, from: Option<ThreadId>, request: &Request) {
        let pid = from.map(|thread| self.accounts[thread.index()].pid);
        let only = from.filter(|_| self.collection.separates_threads || *request == Request::ToggleCollect);
        let is_meant = |thread: &ThreadId| {
            pid.is_none_or(|pid| self.accounts[thread.index()].pid == pid) && only.is_none_or(|only| only == *thread)
        };
        let threads: Vec<_> = (0..self.accounts.len()).map(ThreadId::new).filter(is_meant).collect();
        match request {
            Request::ToggleCollect => threads.iter().for_each(|thread| self.accounts[thread.index()].switch.toggle()),
            Request::Zero => threads.into_iter().for_each(|thread| {
                let zeros = &mut self.accounts[thread.index()].zeros;
                *zeros = zeros.wrapping_add(1);
                self.zero(thread);
            }),
            Request::Dump(_) if self.parts.len() + 1 == PART_LIMIT => self.dumps_refused += 1,
            Request::Dump(label) => self.end_part(&threads, label.to_string()),
            Request::Instrument(_) => self.leave_all_functions(),
        }
    }

    fn zero(&mut self, thread: ThreadId) {
        self.accounts[thread.index()].sheet = Default::default();
        self.calls.tree.members[thread.index()].nodes.iter().for_each(|node| self.contexts.clear_row(node.index()));
        self.calls.tree.zero_calls(thread.index());
    }

    fn end_part(&mut self, threads: &[ThreadId], label: String) {
        self.parts.push(label);
        for &thread in threads {
            let account = &mut self.accounts[thread.index()];
            if !account.sheet.is_empty() {
                let scope = harvest(&self.calls.tree, thread.index(), &self.contexts, &self.formulas);
                let scope = Scope { part: self.parts.len() as u32, pid: account.pid, tid: account.tid, ..scope };
                self.finished.push((scope, std::mem::take(&mut account.sheet)));
                self.zero(thread);
            }
        }
    }

    /// Empties a thread's call stack, as its end or a new program does.
    pub(super) fn leave_functions(&mut self, thread: ThreadId, switch: Switch) {
        let from = std::mem::replace(&mut self.accounts[thread.index()].switch, switch).region;
        self.stack_of(thread).restart();
        for request in self.calls.tree.regions.crossing(from, RegionId::default()).0 {
            self.request(Some(thread), &request);
        }
    }

    fn leave_all_functions(&mut self) {
        (0..self.accounts.len()).for_each(|thread| self.leave_functions(ThreadId::new(thread), Switch::default()));
    }

    /// Where a thread stands, as far as has been settled.
    pub fn standing(&self, thread: ThreadId) -> Standing {
        let mut lanes = vec![0; self.recent.len()];
        self.accounts[thread.index()].sheet.totals.iter().for_each(|totals| add_lanes(&mut lanes, totals));
        let counts = self.formulas.iter().map(|formula| formula.apply(&lanes)).collect();
        Standing { part: self.parts.len() + 1, is_collected: self.is_collected(thread), counts }
    }

    /// Turns settled books into a profile without code. `fixed` names the instruction and lane of each count that a
    /// path always makes.
    pub fn close<'a>(
        mut self,
        path: impl Fn(PathId) -> &'a Path,
        fixed: impl Fn(&Path, &mut dyn FnMut(InstructionId, usize)),
    ) -> Profile {
        self.note_time();
        self.leave_all_functions();
        let label = match self.dumps_refused {
            0 => "the end of the run".into(),
            refused => format!("the end of the run, with {refused} dumps past the limit of {PART_LIMIT} parts"),
        };
        self.end_part(&Vec::from_iter((0..self.accounts.len()).map(ThreadId::new)), label);

        let (events, lane_count) = (self.events(), self.recent.len());
        let mut tc_lanes = vec![vec![0; lane_count]; self.totals.len()];
        let mut scopes = Vec::new();
        for (mut scope, sheet) in self.finished {
            tc_lanes.iter_mut().zip(&sheet.totals).for_each(|(sum, lanes)| add_lanes(sum, lanes));
            sheet.write_to(&mut scope, (&self.formulas, lane_count), &path, &fixed);
            scopes.push(scope);
        }
        let counts = |lanes: &Vec<u64>| self.formulas.iter().map(|formula| formula.apply(lanes)).collect();
        let intervals_truncated = self.intervals.len() > INTERVAL_LIMIT;
        self.intervals.truncate(INTERVAL_LIMIT);
        Profile {
            events,
            parts: self.parts,
            scopes,
            tc_totals: tc_lanes.iter().map(counts).collect(),
            intervals: self.intervals,
            intervals_truncated,
            stamps: self.stamps,
            timeline: self.timeline.stretches(&self.formulas),
            ..Profile::default()
        }
    }
}
