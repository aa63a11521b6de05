//! Processes and their threads.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use pwb_counters::ThreadId;
use pwb_emu::Machine;

use crate::abi::generic::{RLIMIT_CORE, RLIMIT_NOFILE, RLIMIT_STACK};
use crate::address_space::{AddressSpace, STACK_SIZE};
use crate::call::Pointer;
use crate::file::Descriptors;
use crate::fs::SharedPlace;
use crate::signal::{Actions, Pending, Signal, ThreadSignals};
use crate::timer::{Timer, TimerId};
use crate::user::{Credentials, USER};
use crate::wait::{Wait, WaitQueue};

/// The id of the first process. Its parent, which is not part of the run, has the one before.
pub const FIRST_PID: u32 = 1000;

/// The parent of a process whose own has ended. It is not part of the run either.
pub const ORPHANAGE: u32 = 1;

pub const UNLIMITED: u64 = u64::MAX;

/// The size of a thread's name, with its terminator.
pub const NAME_SIZE: usize = 16;

/// A limit on a resource.
#[derive(Clone, Copy)]
pub struct Limit {
    pub soft: u64,
    pub hard: u64,
}

/// What has become of a process.
#[derive(Clone, Copy)]
pub enum Change {
    Exited(u8),
    Killed(Signal),
    Stopped(Signal),
    Continued,
}

/// The CPU time of threads that have ended. It is worked out only on request, since that waits for the model.
#[derive(Default)]
pub struct Usage {
    known: Duration,
    pub threads: Vec<ThreadId>,
}

impl Usage {
    pub fn add(&mut self, other: Self) {
        self.known += other.known;
        self.threads.extend(other.threads);
    }

    pub fn total(&mut self, machine: &mut Machine) -> Duration {
        self.known += self.threads.drain(..).map(|thread| machine.thread_time(thread)).sum();
        self.known
    }
}

/// What the threads of a process have in common.
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    pub memory: Rc<RefCell<AddressSpace>>,
    pub descriptors: Rc<RefCell<Descriptors>>,
    pub working_folder: SharedPlace,
    pub program: SharedPlace,
    /// Its program has no dynamic loader.
    pub is_static: bool,
    pub credentials: Credentials,
    pub umask: u32,
    pub limits: [Limit; 16],
    pub niceness: i32,
    pub actions: Actions,
    /// None once it has ended.
    pub threads: BTreeSet<ThreadId>,
    /// The status of its first thread, if that has ended before the others.
    pub leader_status: Option<u8>,
    pub is_stopped: bool,
    /// What its parent has not waited for yet.
    pub change: Option<Change>,
    /// What its parent gets when it ends.
    pub exit_signal: Option<Signal>,
    /// What it gets when its parent ends.
    pub orphan_signal: Option<Signal>,
    pub children: BTreeSet<u32>,
    pub child_changed: Rc<WaitQueue>,
    /// The signals that any of its threads may take.
    pub pending: Pending,
    /// Woken by a signal to the process or to one of its threads.
    pub signal_sent: Rc<WaitQueue>,
    pub timers: BTreeMap<TimerId, Timer>,
    pub usage: Usage,
    /// That of the children that it has waited for.
    pub children_usage: Usage,
}

impl Process {
    pub fn first(
        memory: AddressSpace,
        descriptors: Descriptors,
        working_folder: SharedPlace,
        program: SharedPlace,
    ) -> Self {
        let (memory, descriptors) = (Rc::new(RefCell::new(memory)), Rc::new(RefCell::new(descriptors)));
        let mut first = Self::new(memory, descriptors, working_folder, program);
        first.limits[RLIMIT_STACK as usize].soft = STACK_SIZE;
        first.limits[RLIMIT_CORE as usize].soft = 0;
        first.limits[RLIMIT_NOFILE as usize] = Limit { soft: 1024, hard: 4096 };
        first
    }

    fn new(
        memory: Rc<RefCell<AddressSpace>>,
        descriptors: Rc<RefCell<Descriptors>>,
        working_folder: SharedPlace,
        program: SharedPlace,
    ) -> Self {
        Self {
            pid: FIRST_PID,
            parent: FIRST_PID - 1,
            group: FIRST_PID,
            session: FIRST_PID - 1,
            memory,
            descriptors,
            working_folder,
            program,
            is_static: false,
            credentials: Credentials::of(USER),
            umask: 0o022,
            limits: [Limit { soft: UNLIMITED, hard: UNLIMITED }; 16],
            niceness: 0,
            actions: Actions::default(),
            threads: BTreeSet::new(),
            leader_status: None,
            is_stopped: false,
            change: None,
            exit_signal: None,
            orphan_signal: None,
            children: BTreeSet::new(),
            child_changed: Rc::default(),
            pending: Pending::default(),
            signal_sent: Rc::default(),
            timers: BTreeMap::new(),
            usage: Usage::default(),
            children_usage: Usage::default(),
        }
    }

    /// A process with no thread yet, which shares this one's memory, descriptors and actions.
    pub fn child(&self, pid: u32) -> Self {
        let Self { group, session, is_static, credentials, umask, limits, niceness, .. } = *self;
        let new =
            Self::new(self.memory.clone(), self.descriptors.clone(), self.working_folder.clone(), self.program.clone());
        Self {
            pid,
            parent: self.pid,
            group,
            session,
            is_static,
            credentials,
            umask,
            limits,
            niceness,
            actions: self.actions.clone(),
            ..new
        }
    }

    pub fn has_ended(&self) -> bool {
        self.threads.is_empty()
    }

    /// That of all the threads that it has had.
    pub fn cpu_time(&mut self, machine: &mut Machine) -> Duration {
        self.usage.total(machine) + self.threads.iter().map(|&thread| machine.thread_time(thread)).sum()
    }

    /// Descriptors stay below this number.
    pub fn descriptor_limit(&self) -> usize {
        self.limits[RLIMIT_NOFILE as usize].soft as usize
    }
}

/// What the kernel knows of a thread. The machine has its registers.
#[derive(Default)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    pub name: [u8; NAME_SIZE],
    pub signals: ThreadSignals,
    /// The head of its list of robust mutexes.
    pub robust_list: Pointer,
    /// The futex that is cleared and woken when it ends.
    pub tid_word: Pointer,
    /// The thread that made it with `vfork`, until it starts a program or ends.
    pub vfork_parent: Option<ThreadId>,
    pub awaits_vfork: bool,
    /// How many system calls it has finished.
    pub calls: u64,
    /// The name of the last of them.
    pub last_call: &'static str,
    /// When the call in which it is blocked times out.
    pub deadline: Option<Duration>,
    pub wait: Wait,
}

impl Thread {
    pub fn set_name(&mut self, name: &[u8]) {
        let length = name.len().min(NAME_SIZE - 1);
        self.name = [0; NAME_SIZE];
        self.name[..length].copy_from_slice(&name[..length]);
    }

    /// Its name, quoted for a message.
    pub fn printable_name(&self) -> String {
        format!("{:?}", String::from_utf8_lossy(&self.name).trim_end_matches('\0'))
    }

    pub fn name_after(&mut self, program: &Path) {
        self.set_name(program.file_name().unwrap_or_default().as_bytes());
    }
}
