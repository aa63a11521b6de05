//! Pauses a run for something outside the guest, without changing any of its counts.
//!
//! Leaving a block early would end its record there, and with several hardware contexts that moves the timing. So a
//! pause is a call from translated code, and the block goes on afterwards as if nothing had happened. A block has such a
//! call before its first chosen instruction and before each one after that, since a pause may ask for the next. Other
//! blocks have none. To reach the end of a step, the engine holds back fuel until it is near, and then runs copies of
//! the blocks that have a call before every instruction.

mod arguments;
mod choices;
mod ifuncs;
mod open_record;
mod pause;
mod visit;

use std::ops::Range;
use std::rc::Rc;

use pwb_counters::{ObjectId, PathId, ThreadId};
use pwb_objects::{Site, Spot};

pub(crate) use self::choices::{Choices, Extent};
use self::open_record::OpenRecord;
pub use self::pause::Pause;
pub(crate) use self::visit::{Inspected, Verdict, Visit};
use crate::{End, Fault, Halt, Machine, MappedFile};

/// Is called when the run pauses. It may take as long as it likes.
pub trait Inspector {
    /// One call gives all of this inspector's reasons that fall on one instruction.
    fn paused(&mut self, pause: &mut Pause, reasons: &[Reason]) -> Resume;

    /// Is asked now and then while the guest waits for the host, since no instruction runs that could be paused at.
    fn wants_pause(&mut self) -> bool {
        false
    }
}

/// What happens after a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    /// The run goes on.
    Continue,
    /// The run ends with [`Halt::Abandoned`](crate::Halt::Abandoned). [`Reason::End`] still follows.
    End,
}

/// Why the run has paused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The first instruction is next.
    Start,
    /// A chosen instruction is next. A [`Target::Place`] comes with its site.
    Breakpoint(BreakpointId, Option<Rc<Site>>),
    /// The instructions of [`Pause::step`] have run.
    Stepped,
    /// The thread is about to run on a hardware context that last ran another.
    Switched,
    /// The thread's last instruction made this access.
    Watchpoint(WatchpointId, Access),
    /// The thread has this fault, of which the guest's kernel has yet to hear.
    Fault(Fault),
    /// [`Inspector::wants_pause`] has said so. The thread is the one that ran last, and may have ended.
    Wanted,
    /// The run is over, but its threads and memory are still there.
    End,
}

/// Which instructions a breakpoint is before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// These, in every process and in every object, however late it is loaded. A function's entry counts only when it is
    /// called or tail-called, and not when a loop leads back to it.
    Place(Spot),
    /// The one at this run-time address, in any process.
    Address(u64),
    /// The same, but only when a return leads there.
    ReturnTo(u64),
    /// The last one of a call that would return to this run-time address.
    CallBefore(u64),
    /// The entry of every function but stubs.
    AnyEntry,
    /// No pause, but a note of what each resolver picks from now on. A [`Target::Place`] that is added later needs it.
    Resolvers,
}

/// Names a breakpoint. Ids count up from 0 and are not reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BreakpointId(pub usize);

/// Names a watchpoint. Ids count up from 0 and are not reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchpointId(pub usize);

/// Memory that is watched for the accesses of the guest's instructions, as they are counted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watchpoint {
    /// Its addresses.
    pub range: Range<u64>,
    /// Loads are reported.
    pub loads: bool,
    /// Stores are reported.
    pub stores: bool,
}

/// A load or store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Its first byte.
    pub address: u64,
    /// How many bytes it has.
    pub size: u16,
    /// It writes.
    pub is_store: bool,
}

/// A thread as an inspector sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadInfo {
    /// The machine's name for it.
    pub id: ThreadId,
    /// The guest's process id.
    pub pid: u32,
    /// The guest's thread id.
    pub tid: u32,
    /// The hardware context that it has been given.
    pub context: Option<usize>,
    /// How many instructions it has run.
    pub instructions: u64,
}

/// An instruction in a backtrace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Its program or library.
    pub object: ObjectId,
    /// Its address, as the linker chose it.
    pub address: u64,
    /// The name of its function.
    pub function: String,
}

/// A program or library in an address space.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// Its id in the catalog.
    pub object: ObjectId,
    /// Its file.
    pub file: Rc<MappedFile>,
    /// What to add, with wrapping, to an address that the linker chose.
    pub bias: u64,
}

/// How a thread came to the start of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// It is the start of the thread, or of a signal handler.
    #[default]
    Fresh,
    /// The thread was stopped there, and goes on.
    Resumed,
    /// By this path.
    By(PathId),
}

/// What the machine keeps of each thread for its inspectors.
#[derive(Default)]
pub(crate) struct Trail {
    pub pid: u32,
    pub tid: u32,
    pub has_ended: bool,
    pub instructions: u64,
    pub arrival: Arrival,
    /// The arrivals that signal handlers have interrupted.
    interrupted: Vec<Arrival>,
    /// The count of instructions and the address at its last visit. An instruction may be started several times.
    last_visit: Option<(u64, u64)>,
}

impl Trail {
    pub fn new(pid: u32, tid: u32) -> Self {
        Self { pid, tid, ..Self::default() }
    }

    pub fn enter_handler(&mut self) {
        // A handler that is left by `siglongjmp` leaves its entry behind.
        const MOST_NESTED: usize = 256;
        if self.interrupted.len() == MOST_NESTED {
            self.interrupted.remove(0);
        }
        self.interrupted.push(std::mem::take(&mut self.arrival));
    }

    pub fn leave_handler(&mut self) {
        self.arrival = self.interrupted.pop().unwrap_or(Arrival::Resumed);
    }
}

/// The inspectors of a run, and what they have asked for.
#[derive(Default)]
pub(crate) struct Inspection {
    inspectors: Vec<Box<dyn Inspector>>,
    pub choices: Choices,
    open: Option<OpenRecord>,
    pub is_abandoned: bool,
    /// Why it was abandoned, if the inspector has said.
    pub cause: Option<Halt>,
    is_fault_dismissed: bool,
    end: Option<End>,
    /// Room that each pause uses again: for all reasons, for one inspector's, and for the open record.
    reasons: Vec<(usize, Reason)>,
    own_reasons: Vec<Reason>,
    lifted: Vec<u64>,
}

impl Machine {
    /// Adds an inspector. The program must be loaded, and must not have run yet.
    pub fn attach(&mut self, inspector: Box<dyn Inspector>) {
        assert_eq!(self.instructions, 0, "code that has been translated has no calls to inspectors");
        let inspection = self.inspection.get_or_insert_default();
        inspection.inspectors.push(inspector);
        inspection.choices.add_owner();
        let space = self.threads[0].space;
        inspection.choices.meet_all(&mut self.translator, &mut self.memory.space(space));
    }

    /// Says that a thread will never run again.
    pub fn end_thread(&mut self, thread: ThreadId) {
        self.threads[thread.index()].trail.has_ended = true;
    }

    /// Tells the inspectors that the run is over, unless they know. `thread` is the one that ended it, or else the
    /// one that ran last.
    pub fn announce_end(&mut self, thread: Option<ThreadId>, end: &End) {
        if let Some(inspection) = self.inspection.as_mut().filter(|inspection| inspection.end.is_none()) {
            inspection.end = Some(end.clone());
            self.announce(thread.unwrap_or(self.loaded), Reason::End);
        }
    }

    /// Tells the inspectors of a thread's fault. Says whether the guest is still to hear of it.
    pub fn announce_fault(&mut self, thread: ThreadId, fault: Fault) -> bool {
        self.announce(thread, Reason::Fault(fault));
        self.inspection.as_mut().is_none_or(|it| !std::mem::take(&mut it.is_fault_dismissed) && !it.is_abandoned)
    }

    /// Pauses for the inspectors that want to.
    pub(crate) fn offer_pause(&mut self) {
        let inspectors = self.inspection.iter_mut().flat_map(|it| &mut it.inspectors).enumerate();
        let wanted = inspectors.filter_map(|(owner, it)| it.wants_pause().then_some((owner, Reason::Wanted)));
        let mut reasons: Vec<_> = wanted.collect();
        if !reasons.is_empty() {
            let (engine, mut guest) = self.guest();
            guest.pause(engine, None, &mut reasons);
        }
    }

    /// Pauses between two runs of the engine.
    pub(crate) fn announce(&mut self, thread: ThreadId, reason: Reason) {
        if self.inspection.is_some() {
            self.load(thread);
            let (engine, mut guest) = self.guest();
            guest.announce(engine, &reason);
        }
    }
}
