//! One system call in progress: who makes it, and how it can turn out.

mod arguments;
mod memory;

use std::cell::RefMut;
use std::io;
use std::rc::Rc;
use std::time::Duration;

pub use arguments::{Fd, Pointer, Wide};
use pwb_counters::ThreadId;
use pwb_emu::{BadAccess, Cpu, Halt, Machine, Refusal};
use rustix::io::Errno;

use crate::abi::Abi;
use crate::abi::generic::O_PATH;
use crate::file::{Descriptors, OpenFile};
use crate::kernel::{End, Kernel};
use crate::process::{Process, Thread};
use crate::syscalls::Shown;

/// Why a system call has no result.
#[derive(Debug)]
pub enum Failure {
    /// The guest gets this error.
    Error(Errno),
    /// It has to wait, and is made again when it may get further. See [`crate::wait`].
    Blocked,
    /// The run must end.
    Halted(Halt),
    /// The process is over.
    Ended(End),
    /// The thread is over, with this status.
    ThreadEnded(u8),
    /// The thread goes on somewhere else, and all its registers are set.
    Diverted,
}

/// What a system call, or a step of one, comes to.
pub type Reply<T = u64> = Result<T, Failure>;

impl From<Errno> for Failure {
    fn from(error: Errno) -> Self {
        Self::Error(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Error(Errno::from_io_error(&error).unwrap_or(Errno::IO))
    }
}

impl From<BadAccess> for Failure {
    fn from(access: BadAccess) -> Self {
        if access.cause == Refusal::OutOfMemory { Self::Halted(Halt::OutOfMemory) } else { Self::Error(Errno::FAULT) }
    }
}

/// Fails with `error` unless `condition` holds.
pub fn require(condition: bool, error: Errno) -> Reply<()> {
    if condition { Ok(()) } else { Err(error.into()) }
}

/// The kernel and the machine, on behalf of one thread.
pub struct Call<'a> {
    pub kernel: &'a mut Kernel,
    pub machine: &'a mut Machine,
    pub abi: &'static Abi,
    pub caller: ThreadId,
    /// The positions of the first argument and of the next.
    first_position: usize,
    position: usize,
    /// Where the arguments are, if they are all in memory.
    argument_block: Option<Pointer>,
    /// The arguments so far, while the call is traced.
    pub shown: Option<Vec<Shown>>,
}

impl<'a> Call<'a> {
    pub fn new(kernel: &'a mut Kernel, machine: &'a mut Machine, caller: ThreadId) -> Self {
        Self {
            abi: kernel.abi,
            kernel,
            machine,
            caller,
            first_position: 0,
            position: 0,
            argument_block: None,
            shown: None,
        }
    }

    pub fn cpu(&mut self) -> &mut dyn Cpu {
        self.machine.cpu(self.caller)
    }

    pub fn thread(&mut self) -> &mut Thread {
        self.kernel.tasks.thread(self.caller)
    }

    pub fn process(&mut self) -> &mut Process {
        self.kernel.tasks.process_of(self.caller)
    }

    pub fn descriptors(&mut self) -> RefMut<'_, Descriptors> {
        self.process().descriptors.borrow_mut()
    }

    /// The file behind a descriptor, which may be one that only stands for a path.
    pub fn any_file(&mut self, fd: Fd) -> Reply<Rc<OpenFile>> {
        Ok(self.descriptors().get(fd)?.file.clone())
    }

    /// The file behind a descriptor that was really opened.
    pub fn file(&mut self, fd: Fd) -> Reply<Rc<OpenFile>> {
        let file = self.any_file(fd)?;
        require(!file.has(O_PATH), Errno::BADF)?;
        Ok(file)
    }

    /// The time since the start of the run.
    pub fn now(&mut self) -> Duration {
        self.kernel.clock.elapsed(self.machine)
    }

    /// Gives up if the user or a limit has ended the run. For work on the host that may take long.
    pub fn check_halt(&mut self) -> Reply<()> {
        self.machine.halted().map_or(Ok(()), |halt| Err(Failure::Halted(halt)))
    }

    pub fn notice(&mut self, message: String) {
        self.kernel.notices.give(message);
    }
}
