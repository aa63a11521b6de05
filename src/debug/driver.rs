//! Moves one run as the user asks, and decides where it stops and when another run takes over.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::rc::Rc;

use pwb_counters::ThreadId;
use pwb_debugger::Guest;
use pwb_emu::Fault;
use pwb_emu::inspect::{BreakpointId, Inspector, Pause, Reason, Resume, Target};
use pwb_store::{Moment, Stop};

use super::history::{self, Cause};
use super::prompt::Prompt;
use super::stored::Successor;
use super::{Session, Shared, Tracker, View};
use crate::job::{Loaded, describe_end};
use crate::output;

/// The most instructions between two looks at Ctrl-C.
const LONGEST_GAP: u64 = 1 << 22;

/// What the guest is to do next. Any run can carry on with it where another has left off.
pub enum Motion {
    /// The leader stops where it is, for this reason.
    Stay(&'static str),
    /// Run until so many breakpoints have been hit.
    Continue(u64),
    /// Run until so many functions have been entered or threads switched to.
    Next(u64),
    /// Run until the thread has this count of instructions.
    Step(ThreadId, u64),
    Goto(Box<Destination>),
    /// Let another run lead.
    Follow(Box<Successor>),
    Quit,
}

/// A stop to come back to.
pub struct Destination {
    pub stop: Stop,
    /// What the user calls it.
    pub name: String,
    pub previous: Option<usize>,
}

const FRONTIER: Motion = Motion::Stay("the furthest that the run has come");

/// What is done at a pause.
enum Plan {
    Stop(Cause),
    Run,
    /// Drop this run.
    Leave,
    Replay,
    Follow,
    /// The motion has changed.
    Rethink,
}

pub struct Driver {
    session: Shared,
    /// For a replay, where the leader is.
    frontier: Option<Moment>,
    /// For a leader that follows a stored run: whether that run has shown the output that comes now.
    is_muted: Option<Rc<Cell<bool>>>,
    /// Whether the user has been shown a stop in this run.
    has_stopped: Rc<Cell<bool>>,
    /// It is running towards a [`Destination`].
    is_seeking: bool,
    is_left: bool,
    pub tracker: Tracker,
    /// The session's breakpoints that this run has been given.
    pub armed: BTreeMap<u64, BreakpointId>,
    entries: Option<BreakpointId>,
    /// The instructions until the next look. It starts small, to notice soon that a stepped thread has ended.
    gap: u64,
}

fn is_later(moment: Moment, than: Moment) -> bool {
    (moment.instructions, moment.is_end) > (than.instructions, than.is_end)
}

impl Driver {
    fn new(session: &Shared, frontier: Option<Moment>) -> Self {
        Self {
            session: session.clone(),
            frontier,
            is_muted: None,
            has_stopped: Rc::default(),
            is_seeking: false,
            is_left: false,
            tracker: Tracker::default(),
            armed: BTreeMap::new(),
            entries: None,
            gap: 1,
        }
    }

    /// Runs a leader to its end. One that follows a stored run is given a flag for its output, and may fail to get to
    /// its first stop.
    pub(super) fn lead(session: &Shared, mut loaded: Loaded, is_muted: Option<Rc<Cell<bool>>>) -> bool {
        let mut driver = Self { is_seeking: is_muted.is_some(), is_muted, ..Self::new(session, None) };
        driver.tracker.is_vocal = true;
        if let Some(is_muted) = driver.is_muted.clone() {
            loaded.divert_output(Box::new(move |stream, bytes| {
                // The guest must get the answers that it got before, so it hears of no failure.
                let _ = match stream {
                    _ if is_muted.get() => Ok(()),
                    1 => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
                    _ => io::stderr().write_all(bytes),
                };
            }));
        }
        let has_stopped = driver.has_stopped.clone();
        let is_first = driver.is_muted.is_none();
        loaded.machine.attach(Box::new(driver));
        let result = loaded.run();
        if has_stopped.get() || is_first {
            session.borrow_mut().result.get_or_insert(result);
        }
        has_stopped.get()
    }

    fn replay(&self, frontier: Moment) {
        let loaded = {
            let launcher = &self.session.borrow().launcher;
            launcher.load_repeat(launcher.absent())
        };
        match loaded {
            Ok(mut loaded) => {
                loaded.divert_output(Box::new(|_, _| ()));
                loaded.machine.attach(Box::new(Self { is_seeking: true, ..Self::new(&self.session, Some(frontier)) }));
                loaded.rehearse();
            }
            Err(error) => fail(&mut self.session.borrow_mut(), &format!("cannot replay the run: {error:#}")),
        }
    }

    fn follow(&self) {
        let mut session = self.session.borrow_mut();
        let Motion::Follow(successor) = std::mem::replace(&mut session.motion, FRONTIER) else { return };
        let Successor { loaded, followed, destination } = *successor;
        session.motion = Motion::Goto(destination);
        let followed_before = session.launcher.followed.replace(followed);
        drop(session);
        if !Self::lead(&self.session, loaded, Some(Rc::new(true.into()))) {
            self.session.borrow_mut().launcher.followed = followed_before;
        }
    }

    /// Why a motion that the user has asked for ends here, if it does.
    fn cause(&self, session: &mut Session, pause: &mut Pause, reasons: &[Reason]) -> Option<String> {
        let has_hit =
            |id: BreakpointId| reasons.iter().any(|it| matches!(it, Reason::Breakpoint(hit, _) if *hit == id));
        let hit = self.armed.iter().find(|&(_, &id)| has_hit(id)).map(|(number, _)| format!("breakpoint {number}"));
        let count_down = |left: &mut u64| {
            *left -= 1;
            *left == 0
        };
        let fault =
            reasons.iter().find_map(|it| if let Reason::Fault(fault) = it { Some(describe(*fault)) } else { None });
        let end = pause.end().cloned().map(|end| match describe_end(end, pause.instructions()) {
            (_, _, Some(message)) => message,
            (_, code, None) => format!("exited with status {code}"),
        });
        let reached = match &mut session.motion {
            Motion::Continue(left) => hit.filter(|_| count_down(left)),
            Motion::Next(left) => {
                let entry = self.entries.is_some_and(has_hit).then_some("function entry");
                let event = reasons.contains(&Reason::Switched).then_some("thread switch").or(entry);
                hit.or(event.filter(|_| count_down(left)).map(String::from))
            }
            &mut Motion::Step(thread, goal) => {
                let info = pause.thread_info(thread);
                let step = (pause.thread() == thread && info.instructions >= goal).then(|| "step".into());
                let has_ended = pause.threads().iter().all(|live| live.id != thread);
                hit.or(step).or(has_ended.then(|| format!("thread {} has ended", info.tid)))
            }
            _ => return None,
        };
        end.or(fault).or(reached).or(session.terminal.is_interrupted().then(|| "interrupted".into()))
    }

    fn plan(&self, session: &mut Session, pause: &mut Pause, here: Moment) -> Plan {
        let (is_replay, last) = (self.frontier.is_some(), session.history.stops.len().checked_sub(1));
        let is_lost = self.is_muted.is_some() && !self.has_stopped.get();
        match &session.motion {
            Motion::Quit => Plan::Leave,
            Motion::Stay(_) | Motion::Follow(_) if is_replay || is_lost => Plan::Leave,
            Motion::Stay(reason) => Plan::Stop(Cause { text: (*reason).into(), previous: last }),
            Motion::Follow(_) => Plan::Follow,
            Motion::Goto(destination) => {
                let (goal, name) = (destination.stop.moment, destination.name.clone());
                if self
                    .frontier
                    .is_some_and(|frontier| !self.is_seeking && (goal == frontier || is_later(goal, frontier)))
                {
                    Plan::Leave
                } else if goal == here && self.agrees(session, pause) {
                    let previous =
                        if let Motion::Goto(destination) = &session.motion { destination.previous } else { None };
                    Plan::Stop(Cause { text: format!("back at {name}"), previous })
                } else if goal == here || (self.is_seeking && (here.is_end || is_later(here, goal))) {
                    let why = "the replay goes another way, so something that the program depends on has changed";
                    fail(session, &format!("cannot go to {name}: {why}"));
                    Plan::Rethink
                } else if self.is_seeking && session.terminal.is_interrupted() {
                    fail(session, "the replay was interrupted");
                    Plan::Rethink
                } else if self.is_seeking || is_later(goal, here) {
                    Plan::Run
                } else if is_replay {
                    Plan::Leave
                } else {
                    Plan::Replay
                }
            }
            _ if self.frontier.is_some_and(|frontier| here == frontier || is_later(here, frontier)) => Plan::Leave,
            _ => Plan::Run,
        }
    }

    /// Whether the guest is as it was at the destination, at whose moment it is.
    fn agrees(&self, session: &mut Session, pause: &mut Pause) -> bool {
        let Motion::Goto(destination) = &session.motion else { return false };
        let (stop, view) = (&destination.stop, &mut View::new(pause, &mut session.library));
        let is_comparable = stop.watches == history::texts(&session.watches) && !stop.watches.concat().contains('$');
        let is_same =
            !is_comparable || stop.hash == self.tracker.state(view, &session.watches, false).hash(view.is_big_endian());
        is_same && stop.fingerprint == history::fingerprint(view)
    }

    /// Gives this run the session's breakpoints.
    pub(super) fn arm_breakpoints(&mut self, wanted: &BTreeMap<u64, (String, Target)>, pause: &mut Pause) {
        self.armed
            .extract_if(.., |number, _| !wanted.contains_key(number))
            .for_each(|(_, id)| pause.remove_breakpoint(id));
        for (&number, (_, target)) in wanted {
            self.armed.entry(number).or_insert_with(|| pause.add_breakpoint(target.clone()));
        }
    }

    /// Asks for the pauses that the motion needs.
    fn arm(&mut self, session: &Session, pause: &mut Pause, here: Moment) {
        let goal = if let Motion::Goto(destination) = &session.motion { Some(destination.stop.moment) } else { None };
        self.is_seeking = goal.is_some();
        self.is_muted.iter().for_each(|is_muted| is_muted.set(self.is_seeking));
        self.arm_breakpoints(if self.is_seeking { const { &BTreeMap::new() } } else { &session.breakpoints }, pause);
        let is_next = matches!(session.motion, Motion::Next(_));
        pause.pause_on_switch(is_next);
        self.entries.take_if(|_| !is_next).into_iter().for_each(|id| pause.remove_breakpoint(id));
        self.entries = self.entries.or_else(|| is_next.then(|| pause.add_breakpoint(Target::AnyEntry)));

        pause.cancel_step();
        self.gap = if matches!(session.motion, Motion::Step(..)) { LONGEST_GAP.min(2 * self.gap) } else { LONGEST_GAP };
        let awaited = goal.or(self.frontier);
        let distance = awaited.map_or(u64::MAX, |moment| moment.instructions.saturating_sub(here.instructions));
        pause.step(None, distance.clamp(1, self.gap));
        match (awaited, &session.motion) {
            // Several threads can be paused at one count, each before an instruction that has to wait.
            (Some(moment), _) if distance == 0 => pause.step(Some(moment.thread), 0),
            (_, &Motion::Step(thread, goal)) => {
                pause.step(Some(thread), goal.saturating_sub(pause.thread_info(thread).instructions))
            }
            _ => {}
        }
    }

    /// Records a stop, and takes commands until one moves the guest.
    fn stop(&mut self, session: &mut Session, pause: &mut Pause, here: Moment, cause: Cause) {
        (self.is_seeking, self.gap) = (false, 1);
        self.has_stopped.set(true);
        let view = &mut View::new(pause, &mut session.library);
        let state = self.tracker.state(view, &session.watches, false);
        super::prompt::say(session.history.add(view, here, cause, state, &session.watches));
        session.motion = Prompt { thread: pause.thread(), driver: self, session, pause, here }.converse();
        session.terminal.note_running(true);
    }
}

fn fail(session: &mut Session, message: &str) {
    output::warn(message);
    session.motion = FRONTIER;
}

fn describe(fault: Fault) -> String {
    let what = match fault {
        Fault::Access(bad) => return format!("fault at the address {:#x}", bad.address),
        Fault::Unaligned(address) => return format!("fault at the unaligned address {address:#x}"),
        Fault::IllegalInstruction => "an illegal instruction",
        Fault::Protection => "general protection",
        Fault::Division => "division",
        Fault::Overflow => "overflow",
        Fault::FloatingPoint => "floating point",
        Fault::Breakpoint => "a trap instruction",
    };
    format!("fault: {what}")
}

impl Inspector for Driver {
    fn paused(&mut self, pause: &mut Pause, reasons: &[Reason]) -> Resume {
        if self.is_left {
            return Resume::Continue;
        }
        if reasons.contains(&Reason::Start) {
            pause.add_breakpoint(Target::Resolvers);
        }
        let (shared, thread) = (self.session.clone(), pause.thread());
        let is_fault = reasons.iter().any(|reason| matches!(reason, Reason::Fault(_)));
        let (address, is_end) = (pause.address(thread), pause.end().is_some());
        let here = Moment { instructions: pause.instructions(), thread, address, is_fault, is_end };
        let mut session = shared.borrow_mut();
        self.tracker.note(&mut View::new(pause, &mut session.library), reasons);
        let previous = session.history.stops.len().checked_sub(1);
        let mut plan =
            self.cause(&mut session, pause, reasons).map_or(Plan::Rethink, |text| Plan::Stop(Cause { text, previous }));
        drop(session);
        // Another run needs the session, so it is borrowed afresh for each step.
        loop {
            match plan {
                Plan::Stop(cause) => self.stop(&mut shared.borrow_mut(), pause, here, cause),
                Plan::Replay => self.replay(here),
                Plan::Follow => self.follow(),
                Plan::Rethink => {}
                Plan::Run => {
                    self.arm(&shared.borrow(), pause, here);
                    return Resume::Continue;
                }
                Plan::Leave => {
                    self.is_left = true;
                    let session = shared.borrow();
                    // The processes that outlive the first go on, as in any run.
                    let goes_on =
                        is_end && self.frontier.is_none() && self.has_stopped.get() && session.result.is_none();
                    goes_on.then(|| session.terminal.note_running(false));
                    return if goes_on { Resume::Continue } else { Resume::End };
                }
            }
            plan = self.plan(&mut shared.borrow_mut(), pause, here);
        }
    }
}
