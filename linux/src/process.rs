//! Processes and their threads.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use pwb_counters::ThreadId;

use crate::abi::generic::{RLIMIT_CORE, RLIMIT_NOFILE, RLIMIT_STACK};
use crate::address_space::{AddressSpace, STACK_SIZE};
use crate::call::Pointer;
use crate::file::Descriptors;
use crate::fs::SharedPlace;
use crate::signal::{Actions, ThreadSignals};
use crate::wait::Wait;

/// The id of the first process. Its parent, which is not part of the run, has the one before.
pub const FIRST_PID: u32 = 1000;

/// The user and the group of every guest, and the owner of every file.
pub const USER: u32 = 1000;

pub const UNLIMITED: u64 = u64::MAX;

/// The size of a thread's name, with its terminator.
pub const NAME_SIZE: usize = 16;

/// A limit on a resource.
#[derive(Clone, Copy)]
pub struct Limit {
    pub soft: u64,
    pub hard: u64,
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
    pub umask: u32,
    pub limits: [Limit; 16],
    pub niceness: i32,
    pub actions: Actions,
}

impl Process {
    pub fn first(
        memory: AddressSpace,
        descriptors: Descriptors,
        working_folder: SharedPlace,
        program: SharedPlace,
    ) -> Self {
        let mut limits = [Limit { soft: UNLIMITED, hard: UNLIMITED }; 16];
        limits[RLIMIT_STACK as usize].soft = STACK_SIZE;
        limits[RLIMIT_CORE as usize].soft = 0;
        limits[RLIMIT_NOFILE as usize] = Limit { soft: 1024, hard: 4096 };
        Self {
            pid: FIRST_PID,
            parent: FIRST_PID - 1,
            group: FIRST_PID,
            session: FIRST_PID - 1,
            memory: Rc::new(RefCell::new(memory)),
            descriptors: Rc::new(RefCell::new(descriptors)),
            working_folder,
            program,
            is_static: false,
            umask: 0o022,
            limits,
            niceness: 0,
            actions: Actions::default(),
        }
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

    pub fn name_after(&mut self, program: &Path) {
        self.set_name(program.file_name().unwrap_or_default().as_bytes());
    }
}

/// All processes and threads of a run.
#[derive(Default)]
pub struct Tasks {
    processes: BTreeMap<u32, Process>,
    threads: BTreeMap<ThreadId, Thread>,
}

impl Tasks {
    /// Adds a process whose only thread is `id`.
    pub fn add_process(&mut self, process: Process, id: ThreadId) {
        self.threads.insert(id, Thread { pid: process.pid, tid: process.pid, ..Thread::default() });
        self.processes.insert(process.pid, process);
    }

    pub fn thread(&mut self, id: ThreadId) -> &mut Thread {
        self.threads.get_mut(&id).expect("only live threads make calls")
    }

    pub fn process_of(&mut self, id: ThreadId) -> &mut Process {
        self.processes.get_mut(&self.threads[&id].pid).expect("a process outlives its threads")
    }

    /// The process that a guest names, where 0 stands for that of `caller`.
    pub fn named(&mut self, caller: ThreadId, pid: i32) -> Option<&mut Process> {
        if pid == 0 { Some(self.process_of(caller)) } else { self.processes.get_mut(&(pid as u32)) }
    }

    /// The thread that has this tid.
    pub fn thread_named(&self, tid: i32) -> Option<ThreadId> {
        self.threads.iter().find(|(_, thread)| thread.tid == tid as u32).map(|(&id, _)| id)
    }

    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.values()
    }
}
