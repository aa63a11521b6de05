//! The table of all processes and threads of a run.

use std::collections::BTreeMap;

use pwb_counters::ThreadId;

use crate::process::{FIRST_PID, Process, Thread};

/// How many there can be at once. A process that has ended counts until it has been waited for.
const MOST_PROCESSES: usize = 2_000;
const MOST_THREADS: usize = 20_000;
/// How many threads a run can make in all. The counts of each are kept to the end.
const MOST_CREATED: u32 = 100_000;

#[derive(Default)]
pub struct Tasks {
    processes: BTreeMap<u32, Process>,
    threads: BTreeMap<ThreadId, Thread>,
    by_tid: BTreeMap<u32, ThreadId>,
    created: u32,
}

impl Tasks {
    /// An id for a thread or a process. None is used twice, so that each has counts of its own.
    pub fn new_id(&mut self) -> u32 {
        self.created += 1;
        FIRST_PID + self.created - 1
    }

    /// The limit that another thread would pass.
    pub fn limit_reached(&self, in_new_process: bool) -> Option<String> {
        if in_new_process && self.processes.len() >= MOST_PROCESSES {
            Some(format!("{MOST_PROCESSES} processes at once"))
        } else if self.threads.len() >= MOST_THREADS {
            Some(format!("{MOST_THREADS} threads at once"))
        } else {
            (self.created >= MOST_CREATED).then(|| format!("{MOST_CREATED} threads and processes in a run"))
        }
    }

    pub fn add_process(&mut self, process: Process) {
        if let Some(parent) = self.processes.get_mut(&process.parent) {
            parent.children.insert(process.pid);
        }
        self.processes.insert(process.pid, process);
    }

    pub fn remove_process(&mut self, pid: u32) -> Process {
        let process = self.processes.remove(&pid).expect("a process is removed once");
        if let Some(parent) = self.processes.get_mut(&process.parent) {
            parent.children.remove(&pid);
        }
        process
    }

    pub fn add_thread(&mut self, id: ThreadId, thread: Thread) {
        self.process(thread.pid).threads.insert(id);
        self.by_tid.insert(thread.tid, id);
        self.threads.insert(id, thread);
    }

    pub fn remove_thread(&mut self, id: ThreadId) {
        let Some(thread) = self.threads.remove(&id) else { return };
        self.by_tid.remove(&thread.tid);
        let process = self.process(thread.pid);
        process.threads.remove(&id);
        process.usage.threads.push(id);
    }

    /// Gives the only thread of a process the id of the process.
    pub fn make_leader(&mut self, id: ThreadId) {
        let thread = self.thread(id);
        let (pid, old) = (thread.pid, std::mem::replace(&mut thread.tid, thread.pid));
        self.by_tid.remove(&old);
        self.by_tid.insert(pid, id);
        self.process(pid).leader_status = None;
    }

    /// A thread, unless it has ended.
    pub fn get(&self, id: ThreadId) -> Option<&Thread> {
        self.threads.get(&id)
    }

    pub fn get_process(&self, pid: u32) -> Option<&Process> {
        self.processes.get(&pid)
    }

    pub fn thread(&mut self, id: ThreadId) -> &mut Thread {
        self.threads.get_mut(&id).expect("only live threads make calls")
    }

    pub fn process(&mut self, pid: u32) -> &mut Process {
        self.processes.get_mut(&pid).expect("a process outlives its threads")
    }

    pub fn process_of(&mut self, id: ThreadId) -> &mut Process {
        self.process(self.threads[&id].pid)
    }

    /// The process that a guest names by its id or by that of a thread, where 0 stands for that of `caller`.
    pub fn named(&mut self, caller: ThreadId, pid: i32) -> Option<&mut Process> {
        match if pid == 0 { Some(caller) } else { self.thread_named(pid) } {
            Some(thread) => Some(self.process_of(thread)),
            None => self.processes.get_mut(&(pid as u32)),
        }
    }

    /// The thread that has this tid.
    pub fn thread_named(&self, tid: i32) -> Option<ThreadId> {
        self.by_tid.get(&(tid as u32)).copied()
    }

    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.values()
    }

    pub fn thread_ids(&self) -> impl Iterator<Item = ThreadId> {
        self.threads.keys().copied()
    }
}
