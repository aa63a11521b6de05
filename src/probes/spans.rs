//! The calls and regions that have begun and not ended.
//!
//! A call ends when a return leads its thread to its return address with its caller's stack pointer. That holds for
//! any depth of recursion and on any stack, and a tail call ends together with the call that it replaces. A call that
//! `longjmp` or an exception has left never ends, and is forgotten when its caller makes the same call again.

use std::collections::{BTreeMap, VecDeque};

use pwb_counters::{Isa, ThreadId};
use pwb_emu::inspect::{BreakpointId, Pause, Target};
use rustc_hash::FxHashMap;

use super::queue::Start;

/// The most tail calls in one chain, and the most regions of one name within each other. The oldest make room.
const MOST_OPEN: usize = 1 << 20;

/// The most bytes of arguments that an i386 function is expected to take off the stack as it returns.
const MOST_POPPED: u64 = 256;

/// A call that has begun.
pub struct Call {
    /// The index of the site that it entered.
    pub site: usize,
    /// None once no more hits are kept.
    pub start: Option<Start>,
}

/// What a breakpoint at a return address is for.
#[derive(Clone, Copy)]
pub enum Sentry {
    Return(u64),
    Call(u64),
}

#[derive(Default)]
pub struct Spans {
    /// By thread, return address and stack pointer; the outermost first.
    calls: BTreeMap<(ThreadId, u64, u64), VecDeque<Call>>,
    regions: FxHashMap<(ThreadId, u32), VecDeque<Start>>,
    sentries: FxHashMap<BreakpointId, Sentry>,
    guarded: FxHashMap<u64, [BreakpointId; 2]>,
}

fn push<T>(open: &mut VecDeque<T>, new: T) {
    if open.len() == MOST_OPEN {
        open.pop_front();
    }
    open.push_back(new);
}

impl Spans {
    /// At a function's entry.
    pub fn enter(&mut self, pause: &mut Pause, call: Call) {
        let Some((address, stack_pointer)) = pause.return_point() else { return };
        self.guarded.entry(address).or_insert_with(|| {
            let ids = [Target::ReturnTo(address), Target::CallBefore(address)].map(|it| pause.add_breakpoint(it));
            self.sentries.extend(ids.into_iter().zip([Sentry::Return(address), Sentry::Call(address)]));
            ids
        });
        push(self.calls.entry((pause.thread(), address, stack_pointer)).or_default(), call);
    }

    pub fn sentry(&self, id: BreakpointId) -> Option<Sentry> {
        self.sentries.get(&id).copied()
    }

    /// The calls that end at a sentry, the outermost first.
    pub fn pass(&mut self, pause: &mut Pause, sentry: Sentry) -> Option<VecDeque<Call>> {
        let (thread, stack_pointer) = (pause.thread(), pause.stack_pointer());
        match sentry {
            Sentry::Call(address) => self.calls.remove(&(thread, address, stack_pointer)).and(None),
            Sentry::Return(address) => {
                let lowest = stack_pointer.saturating_sub(if pause.isa() == Isa::I386 { MOST_POPPED } else { 0 });
                let (&key, _) =
                    self.calls.range((thread, address, lowest)..=(thread, address, stack_pointer)).next_back()?;
                self.calls.remove(&key)
            }
        }
    }

    /// `region` is the probe at its end.
    pub fn begin(&mut self, thread: ThreadId, region: u32, start: Start) {
        push(self.regions.entry((thread, region)).or_default(), start);
    }

    pub fn end(&mut self, thread: ThreadId, region: u32) -> Option<Start> {
        self.regions.get_mut(&(thread, region))?.pop_back()
    }
}
