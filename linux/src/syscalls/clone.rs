//! Making threads and processes.

use std::cell::RefCell;
use std::rc::Rc;

use rustix::io::Errno;

use super::thread::set_thread_local_storage;
use crate::abi::generic::SIGCHLD;
use crate::call::{Call, Pointer, Reply, require};
use crate::process::{Process, Thread};
use crate::signal::{Signal, SignalStack, ThreadSignals};

const EXIT_SIGNAL: u64 = 0xff;
const VM: u64 = 0x100;
const FS: u64 = 0x200;
const FILES: u64 = 0x400;
const SIGHAND: u64 = 0x800;
const PIDFD: u64 = 0x1000;
const VFORK: u64 = 0x4000;
const PARENT: u64 = 0x8000;
const THREAD: u64 = 0x1_0000;
const SETTLS: u64 = 0x8_0000;
const PARENT_SETTID: u64 = 0x10_0000;
const CHILD_CLEARTID: u64 = 0x20_0000;
const CHILD_SETTID: u64 = 0x100_0000;
const NAMESPACES: u64 = 0x7e02_0080;
const CLEAR_SIGHAND: u64 = 1 << 32;

#[derive(Default)]
struct Request {
    flags: u64,
    exit_signal: Option<Signal>,
    /// Null to keep the caller's stack pointer.
    stack: Pointer,
    parent_word: Pointer,
    child_word: Pointer,
    storage: Pointer,
}

impl Request {
    fn has(&self, flags: u64) -> bool {
        self.flags & flags == flags
    }
}

pub fn fork(call: &mut Call) -> Reply {
    create(call, &Request { exit_signal: Some(Signal(SIGCHLD)), ..Request::default() })
}

pub fn vfork(call: &mut Call) -> Reply {
    create(call, &Request { flags: VM | VFORK, exit_signal: Some(Signal(SIGCHLD)), ..Request::default() })
}

pub fn clone(
    call: &mut Call,
    flags: u32,
    stack: Pointer,
    parent_word: Pointer,
    fourth: Pointer,
    fifth: Pointer,
) -> Reply {
    let (child_word, storage) = if call.abi.word() == 8 { (fourth, fifth) } else { (fifth, fourth) };
    let (flags, exit_signal) = (u64::from(flags) & !EXIT_SIGNAL, call.optional_signal(flags & EXIT_SIGNAL as u32)?);
    create(call, &Request { flags, exit_signal, stack, parent_word, child_word, storage })
}

pub fn clone3(call: &mut Call, from: Pointer, size: u64) -> Reply {
    require(size >= 64, Errno::INVAL)?;
    require(size <= pwb_emu::PAGE_SIZE, Errno::TOOBIG)?;
    let members = call.read_integers(from, 8, size as usize / 8)?;
    let Some((&[flags, _, child, parent, signal, stack, stack_size, storage], rest)) = members.split_first_chunk()
    else {
        return Err(Errno::INVAL.into());
    };
    // The rest chooses ids and a control group.
    require(rest.iter().all(|&member| member == 0), Errno::PERM)?;
    require(flags < 2 * CLEAR_SIGHAND && signal <= EXIT_SIGNAL && (stack == 0) == (stack_size == 0), Errno::INVAL)?;
    let [stack, parent_word, child_word, storage] =
        [stack.wrapping_add(stack_size), parent, child, storage].map(Pointer);
    let exit_signal = call.optional_signal(signal as u32)?;
    create(call, &Request { flags, exit_signal, stack, parent_word, child_word, storage })
}

fn check(call: &mut Call, request: &Request) -> Reply<()> {
    require(request.flags & NAMESPACES == 0, Errno::PERM)?;
    require(!request.has(PIDFD) && (request.has(VM) || !request.has(SIGHAND)), Errno::INVAL)?;
    require(!request.has(THREAD) || request.has(VM | SIGHAND | FS | FILES), Errno::INVAL)?;
    if let Some(limit) = call.kernel.tasks.limit_reached(!request.has(THREAD)) {
        call.notice(format!("the program reached pwb's limit of {limit}, and got EAGAIN"));
        return Err(Errno::AGAIN.into());
    }
    Ok(())
}

fn create(call: &mut Call, request: &Request) -> Reply {
    check(call, request)?;
    let (parent, tid) = (call.caller, call.kernel.tasks.new_id());
    let pid = if request.has(THREAD) { call.process().pid } else { tid };
    if !request.has(THREAD) {
        let process = new_process(call, request, pid);
        call.kernel.tasks.add_process(process);
    }
    let space = call.kernel.tasks.process(pid).memory.borrow().id;
    let child = call.machine.create_thread(space, Some(parent), pid, tid);
    let old = call.thread();
    let shares_stack = request.has(VM) && !request.has(VFORK);
    let stack = if shares_stack { SignalStack::default() } else { old.signals.stack };
    let thread = Thread {
        pid,
        tid,
        name: old.name,
        signals: ThreadSignals { blocked: old.signals.blocked, stack, ..ThreadSignals::default() },
        tid_word: if request.has(CHILD_CLEARTID) { request.child_word } else { Pointer::NULL },
        vfork_parent: request.has(VFORK).then_some(parent),
        calls: old.calls,
        ..Thread::default()
    };
    old.awaits_vfork = request.has(VFORK);
    call.kernel.tasks.add_thread(child, thread);
    call.kernel.perf.inherit(call.machine, parent, child, request.has(THREAD));
    call.kernel.scheduler.add(child, call.kernel.scheduler.affinity(parent));

    // The child exists by now, so a bad pointer fails nothing.
    if request.has(PARENT_SETTID) {
        let _ = call.write_futex(request.parent_word, tid);
    }
    let mut child = Call::new(call.kernel, call.machine, child);
    if request.has(CHILD_SETTID) {
        let _ = child.write_futex(request.child_word, tid);
    }
    if request.has(SETTLS) {
        let _ = set_thread_local_storage(&mut child, request.storage);
    }
    if let Some(stack) = request.stack.given() {
        child.cpu().set(call.abi.convention.stack_pointer, stack.0);
    }
    child.finish(Ok(0));
    Ok(tid.into())
}

fn new_process(call: &mut Call, request: &Request, pid: u32) -> Process {
    let mut child = call.process().child(pid);
    child.exit_signal = request.exit_signal;
    if request.has(PARENT) {
        child.parent = call.process().parent;
    }
    if !request.has(VM) {
        let mut memory = child.memory.borrow().clone();
        memory.id = call.machine.memory().fork_space(memory.id);
        child.memory = Rc::new(RefCell::new(memory));
    }
    if !request.has(FILES) {
        child.descriptors = Rc::new(RefCell::clone(&child.descriptors));
    }
    if request.has(CLEAR_SIGHAND) {
        child.actions = child.actions.without_handlers();
    } else if !request.has(SIGHAND) {
        child.actions = child.actions.copy();
    }
    child
}
