//! Decides which pauses GDB hears of.
//!
//! To get a thread past a breakpoint, GDB removes the breakpoint and resumes that thread alone. Holding the others would
//! change the schedule, so they run, and may reach a breakpoint while GDB expects nothing of them. The resumed thread is
//! then reported first: as having arrived if it has, or else with a harmless signal, on which GDB puts its breakpoints
//! back and resumes all. The other thread has not moved meanwhile, and is reported next. So no hit is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gdbstub::common::{Signal, Tid};
use gdbstub::stub::MultiThreadStopReason;
use gdbstub::target::ext::breakpoints::WatchKind;
use pwb_counters::ThreadId;
use pwb_emu::inspect::{BreakpointId, Pause, Reason, Target, ThreadInfo, Watchpoint, WatchpointId};
use pwb_emu::{Fault, Protection, Register, SpaceId};

use super::signals;

pub type Stop = MultiThreadStopReason<u64>;

/// How many instructions run between two looks for Ctrl-C.
const POLL: u64 = 1_000_000;
/// By default GDB neither stops for this nor mentions it, and no guest has it.
const HARMLESS: Signal = Signal::SIGPRIO;

#[derive(Clone, PartialEq)]
pub struct Watch {
    pub range: Range<u64>,
    pub kind: WatchKind,
}

/// What GDB has asked of one thread.
#[derive(Clone, Copy)]
struct Order {
    /// As it was then.
    thread: ThreadInfo,
    is_step: bool,
}

/// What is known of the present pause.
#[derive(Default)]
struct Here {
    /// The thread is about to run an instruction, and is not blocked or failing.
    is_running: bool,
    /// GDB has yet to hear of these.
    fault: Option<Fault>,
    access: Option<(Watch, u64)>,
    /// GDB has heard of the fault, and has not passed its signal on.
    dismisses_fault: bool,
    /// GDB has heard of a fault with this signal.
    signal: Option<Signal>,
    /// The threads that have been given the harmless signal.
    stalled: Vec<ThreadId>,
    has_shown_end: bool,
}

pub struct Stops {
    pid: u32,
    /// The program's memory. After an `execve`, GDB's addresses mean nothing.
    space: SpaceId,
    /// What GDB has inserted: addresses with whether they are of hardware breakpoints, and watchpoints.
    pub breakpoints: BTreeSet<(u64, bool)>,
    pub watches: Vec<Watch>,
    /// What the engine has. GDB removes and inserts everything at each stop, which the engine need not know.
    armed: BTreeMap<u64, BreakpointId>,
    armed_watches: Vec<(Watch, WatchpointId)>,
    orders: Vec<Order>,
    /// Only the threads with orders have been resumed.
    pub is_exclusive: bool,
    is_interrupted: bool,
    is_released: bool,
    /// GDB takes a MIPS watchpoint to fire before the access, and steps over it. This thread has made it already.
    stepped_ahead: Option<ThreadId>,
    /// The instructions that each thread had run when it was last seen at an instruction.
    seen: BTreeMap<usize, u64>,
    /// Stalled threads that GDB must hear of at that same instruction, where the engine's breakpoint has fired already.
    awaited: Vec<ThreadId>,
    /// The signal of a fault that the guest was given at the last pause.
    passed: Option<Signal>,
    here: Here,
}

pub fn tid(thread: ThreadInfo) -> Tid {
    Tid::new(thread.tid as usize).expect("thread ids start above zero")
}

/// GDB cannot go on from there, since the pc is that of the branch.
fn is_in_delay_slot(pause: &mut Pause, thread: ThreadId) -> bool {
    pause.isa().is_mips() && pause.register(thread, Register::Pc) & !1 != pause.address(thread)
}

impl Stops {
    /// For the process of the paused thread.
    pub fn new(pause: &mut Pause) -> Self {
        Self {
            pid: pause.thread_info(pause.thread()).pid,
            space: pause.space(pause.thread()).id(),
            breakpoints: BTreeSet::new(),
            watches: Vec::new(),
            armed: BTreeMap::new(),
            armed_watches: Vec::new(),
            orders: Vec::new(),
            is_exclusive: false,
            is_interrupted: false,
            is_released: false,
            stepped_ahead: None,
            seen: BTreeMap::new(),
            awaited: Vec::new(),
            passed: None,
            here: Here::default(),
        }
    }

    /// The threads that GDB sees.
    pub fn threads(&self, pause: &Pause) -> Vec<ThreadInfo> {
        pause.threads().into_iter().filter(|thread| thread.pid == self.pid).collect()
    }

    /// The paused thread if GDB sees it, or else the first that it does.
    pub fn foremost(&self, pause: &Pause) -> Option<ThreadInfo> {
        self.threads(pause).into_iter().min_by_key(|thread| thread.id != pause.thread())
    }

    pub fn clear_orders(&mut self) {
        self.orders.clear();
        self.is_exclusive = false;
    }

    /// The only signal that can be given is that of the thread's fault.
    pub fn order(&mut self, pause: &Pause, thread: ThreadInfo, is_step: bool, signal: Option<Signal>) {
        self.orders.push(Order { thread, is_step });
        if thread.id == pause.thread() && signal.is_some() && signal == self.here.signal {
            self.here.dismisses_fault = false;
        }
    }

    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    /// Lets the guest go on as it would without GDB.
    pub fn release(&mut self) {
        self.clear_orders();
        self.breakpoints.clear();
        self.watches.clear();
        self.is_released = true;
        self.here.dismisses_fault &= self.here.signal.is_none();
    }

    /// Begins a pause.
    pub fn arrive(&mut self, pause: &Pause, reasons: &[Reason]) {
        let thread = pause.thread_info(pause.thread());
        self.here = Here::default();
        for reason in reasons {
            match reason {
                Reason::Fault(fault) => self.here.fault = Some(*fault),
                Reason::End | Reason::Wanted => {}
                _ => self.here.is_running = true,
            }
            if let Reason::Watchpoint(id, access) = reason {
                let watch = self.armed_watches.iter().find(|(_, armed)| armed == id);
                self.here.access = watch.map(|(watch, _)| (watch.clone(), access.address.max(watch.range.start)));
            }
        }
        if self.here.is_running {
            self.seen.insert(thread.id.index(), thread.instructions);
            self.awaited.retain(|&awaited| awaited != thread.id);
        }
    }

    /// What GDB is to hear now that it has resumed the guest, with any line for the user. None lets the guest run.
    pub fn next(&mut self, pause: &mut Pause) -> Option<(Stop, Option<String>)> {
        let threads = self.threads(pause);
        self.orders.retain(|order| threads.iter().any(|thread| thread.id == order.thread.id));
        self.awaited.retain(|&awaited| threads.iter().any(|thread| thread.id == awaited));
        self.is_exclusive &= !self.orders.is_empty();
        let is_expected = !self.is_exclusive || self.orders.iter().any(|order| order.thread.id == pause.thread());
        let speaker = if is_expected { self.foremost(pause) } else { Some(self.orders[0].thread) };
        if let Some(end) = pause.end() {
            let is_new = !std::mem::replace(&mut self.here.has_shown_end, true);
            return Some(match (signals::before_end(end), speaker) {
                (Some((signal, cause)), Some(thread)) if is_new && self.passed != Some(signal) => {
                    (Stop::SignalWithThread { tid: tid(thread), signal }, Some(cause))
                }
                _ => (signals::of_end(end), None),
            });
        }
        let speaker = speaker?;
        let stop = match self.stepped_ahead.take() {
            Some(thread) if thread == speaker.id && self.is_exclusive => Some(trap(speaker)),
            // This comes before a breakpoint, from which GDB might go on by itself for ever.
            _ if self.is_interrupted && !(self.here.is_running && is_in_delay_slot(pause, pause.thread())) => {
                self.is_interrupted = false;
                Some(Stop::SignalWithThread { tid: tid(speaker), signal: Signal::SIGINT })
            }
            _ if is_expected && speaker.id == pause.thread() => self.own_stop(pause, speaker),
            _ if is_expected => None,
            _ => self.make_way(pause, self.orders[0]),
        };
        stop.map(|stop| (stop, None))
    }

    /// The stop of a thread that is at one of GDB's breakpoints.
    fn breakpoint(&self, pause: &mut Pause, thread: ThreadInfo) -> Option<Stop> {
        let address = pause.address(thread.id);
        let &(_, is_hardware) = self.breakpoints.range((address, false)..=(address, true)).next()?;
        let applies = pause.space(thread.id).id() == self.space && !is_in_delay_slot(pause, thread.id);
        applies.then(|| if is_hardware { Stop::HwBreak(tid(thread)) } else { Stop::SwBreak(tid(thread)) })
    }

    /// Why the paused thread stops. As on hardware, it does so at once if it is resumed at a breakpoint.
    fn own_stop(&mut self, pause: &mut Pause, thread: ThreadInfo) -> Option<Stop> {
        if let Some(fault) = self.here.fault.take() {
            self.here.dismisses_fault = true;
            // A function that GDB calls returns to a breakpoint on the stack, where no code may run.
            let is_fetch = matches!(fault, Fault::Access(bad) if bad.needed == Protection::EXECUTE);
            return self.breakpoint(pause, thread).filter(|_| is_fetch).or_else(|| {
                let signal = *self.here.signal.insert(signals::of_fault(fault));
                Some(Stop::SignalWithThread { tid: tid(thread), signal })
            });
        }
        if let Some((watch, addr)) = self.here.access.take().filter(|(watch, _)| self.watches.contains(watch)) {
            self.stepped_ahead = pause.isa().is_mips().then_some(thread.id);
            return Some(Stop::Watch { tid: tid(thread), kind: watch.kind, addr });
        }
        if !self.here.is_running {
            return None;
        }
        let order = self.orders.iter().find(|order| order.thread.id == thread.id);
        match order {
            Some(&order) => self.arrival(pause, order).or_else(|| self.breakpoint(pause, thread)),
            None => self.breakpoint(pause, thread),
        }
    }

    /// The stop of a thread that has moved since its order, and has come to a breakpoint or the end of its step.
    fn arrival(&self, pause: &mut Pause, Order { thread, is_step }: Order) -> Option<Stop> {
        if pause.thread_info(thread.id).instructions == thread.instructions || is_in_delay_slot(pause, thread.id) {
            return None;
        }
        self.breakpoint(pause, thread).or(is_step.then(|| trap(thread)))
    }

    /// A stop of the resumed thread, if the paused one may have something to report.
    fn make_way(&mut self, pause: &mut Pause, order: Order) -> Option<Stop> {
        let (paused, resumed) = (pause.thread_info(pause.thread()), pause.thread_info(order.thread.id));
        let is_at_breakpoint = self.here.is_running && self.armed.contains_key(&pause.address(paused.id));
        if paused.pid != self.pid || !(is_at_breakpoint || self.here.fault.is_some() || self.here.access.is_some()) {
            return None;
        }
        // If a thread is resumed alone once more, the user has locked the scheduler.
        self.arrival(pause, order).or_else(|| {
            if self.here.stalled.contains(&resumed.id) {
                return None;
            }
            self.here.stalled.push(resumed.id);
            let was_seen_here = self.seen.get(&resumed.id.index()) == Some(&resumed.instructions);
            self.awaited.extend(was_seen_here.then_some(resumed.id));
            Some(Stop::SignalWithThread { tid: tid(resumed), signal: HARMLESS })
        })
    }

    /// Ends a pause, and tells the engine where the next ones are.
    pub fn depart(&mut self, pause: &mut Pause) {
        if self.here.dismisses_fault {
            pause.dismiss_fault();
        }
        self.passed = self.here.signal.filter(|_| !self.here.dismisses_fault);
        self.arm_breakpoints(pause);
        self.arm_watches(pause);
        pause.cancel_step();
        if !self.is_released {
            pause.step(None, if self.is_interrupted || !self.awaited.is_empty() { 0 } else { POLL });
        }
        if let Some(Order { thread, .. }) = self.orders.iter().find(|order| order.is_step) {
            let has_moved = pause.thread_info(thread.id).instructions > thread.instructions;
            pause.step(Some(thread.id), (!has_moved).into());
        }
    }

    fn arm_breakpoints(&mut self, pause: &mut Pause) {
        let wanted = BTreeSet::from_iter(self.breakpoints.iter().map(|&(address, _)| address));
        // While a thread runs alone, a breakpoint that is missing is one that it steps over.
        let unwanted = self.armed.extract_if(.., |address, _| !self.is_exclusive && !wanted.contains(address));
        unwanted.for_each(|(_, id)| pause.remove_breakpoint(id));
        for address in wanted {
            self.armed.entry(address).or_insert_with(|| pause.add_breakpoint(Target::Address(address)));
        }
    }

    fn arm_watches(&mut self, pause: &mut Pause) {
        let unwanted = self.armed_watches.extract_if(.., |(watch, _)| !self.watches.contains(watch));
        unwanted.for_each(|(_, id)| pause.remove_watchpoint(id));
        let Some(thread) = self.foremost(pause) else { return };
        for watch in &self.watches {
            if self.armed_watches.iter().all(|(armed, _)| armed != watch) {
                let (loads, stores) = (watch.kind != WatchKind::Write, watch.kind != WatchKind::Read);
                let id = pause.add_watchpoint(thread.id, Watchpoint { range: watch.range.clone(), loads, stores });
                self.armed_watches.push((watch.clone(), id));
            }
        }
    }
}

fn trap(thread: ThreadInfo) -> Stop {
    Stop::SignalWithThread { tid: tid(thread), signal: Signal::SIGTRAP }
}
