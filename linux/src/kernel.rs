//! The kernel: it starts the program, lets it run, and answers whenever it stops.

use std::time::Duration;

use pwb_counters::ThreadId;
use pwb_emu::{Halt, Machine, Stop};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::abi::Abi;
use crate::abi::generic::SIGKILL;
use crate::address_space::AddressSpace;
use crate::call::{Call, Failure, Reply};
use crate::clock::Clock;
use crate::file::{Console, Descriptors};
use crate::fs::FileSystem;
use crate::notices::Notices;
use crate::options::{Options, StartError};
use crate::perf::Perf;
use crate::process::{FIRST_PID, Process, Tasks};
use crate::signal::Signal;
use crate::wait::{Wait, Woken};
use crate::{loader, syscalls};

/// How a run went.
#[derive(Debug)]
pub struct Outcome {
    /// How it ended.
    pub end: End,
    /// The guest's path and the hexadecimal BLAKE3 hash of each file that it read. Paths beneath the working folder
    /// are relative to it, and standard input is `/dev/stdin`.
    pub inputs: Vec<(String, String)>,
}

/// How a run ended.
#[derive(Debug, PartialEq, Eq)]
pub enum End {
    /// The program exited with this status.
    Exited(u8),
    /// A signal killed it.
    Signaled {
        /// The signal, in the host's numbering.
        signal: i32,
        /// The signal's name and cause, and then where the program was.
        message: String,
    },
    /// The machine stopped it.
    Halted {
        /// Why.
        halt: Halt,
        /// Where the program was.
        backtrace: String,
    },
}

/// The operating system of one run.
pub struct Kernel {
    pub(crate) abi: &'static Abi,
    pub(crate) tasks: Tasks,
    pub(crate) fs: FileSystem,
    pub(crate) console: Console,
    pub(crate) clock: Clock,
    pub(crate) random: blake3::OutputReader,
    pub(crate) notices: Notices,
    pub(crate) woken: Woken,
    pub(crate) perf: Perf,
    main: ThreadId,
}

impl Kernel {
    /// Loads the program. `notify` gets one-line notices for the user, each once.
    pub fn start(
        machine: &mut Machine,
        abi: &'static Abi,
        options: Options,
        notify: Box<dyn FnMut(&str)>,
    ) -> Result<Self, StartError> {
        // Each file that a guest opens takes one of pwb's descriptors. If this fails, it only gets EMFILE sooner.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });

        let (fs, working_folder, program) = FileSystem::new(&options, abi.isa)?;
        let console = Console::new(abi, options.tty);
        let descriptors = Descriptors::starting_with(console.streams());
        let space = machine.memory().create_space();
        let main = machine.create_thread(space, None, FIRST_PID, FIRST_PID);
        let mut tasks = Tasks::default();
        tasks.add_process(Process::first(AddressSpace::new(space, abi), descriptors, working_folder, program), main);

        let random = blake3::Hasher::new().update(&options.seed.to_le_bytes()).finalize_xof();
        let notices = Notices::new(notify);
        let mut kernel = Self {
            abi,
            tasks,
            fs,
            console,
            clock: Clock::default(),
            random,
            notices,
            woken: Woken::default(),
            perf: Perf::default(),
            main,
        };
        loader::load(&mut Call::new(&mut kernel, machine, main), &options)?;
        Ok(kernel)
    }

    /// Runs the program to its end.
    pub fn run(mut self, machine: &mut Machine) -> Outcome {
        machine.assign(0, Some(self.main), u64::MAX);
        let end = loop {
            let (thread, stop) = machine.run();
            let handled = match stop {
                Stop::Syscall => self.serve(machine, thread),
                Stop::SliceEnded => {
                    machine.assign(0, Some(thread), u64::MAX);
                    Ok(())
                }
                Stop::Alarm => {
                    self.perf.end_turn(machine, thread);
                    Ok(())
                }
                Stop::Notices(lines) => {
                    lines.into_iter().for_each(|line| self.notices.give(line));
                    Ok(())
                }
                Stop::Fault(fault) => Err(Call::new(&mut self, machine, thread).take_fault(fault)),
                Stop::Halt(halt) => Err(Failure::Halted(halt)),
            };
            match handled {
                Err(Failure::Ended(end)) => break end,
                Err(Failure::Halted(halt)) => break End::Halted { halt, backtrace: machine.backtrace(thread) },
                _ => {}
            }
        };
        // This writes shared mappings back to their files, and closes the files.
        for process in self.tasks.processes() {
            process.memory.borrow_mut().clear(machine.memory());
        }
        if let Some(error) = machine.memory().lost_write() {
            self.notices.give(format!("what the program wrote to a shared mapping did not reach its file: {error}"));
        }
        Outcome { end, inputs: self.fs.inputs.into_list().chain(self.console.input_hash()).collect() }
    }

    /// Makes the system call that `thread` asks for, again and again while it is blocked.
    fn serve(&mut self, machine: &mut Machine, thread: ThreadId) -> Reply<()> {
        loop {
            let mut call = Call::new(self, machine, thread);
            let result = match syscalls::dispatch(&mut call) {
                Ok(value) => Ok(value),
                Err(Failure::Error(error)) => Err(error),
                Err(Failure::Blocked) => {
                    idle(&mut call)?;
                    continue;
                }
                Err(end) => return Err(end),
            };
            let thread = call.thread();
            (thread.deadline, thread.wait) = (None, Wait::default());
            thread.signals.blocked = thread.signals.usual_mask.take().unwrap_or(thread.signals.blocked);
            call.finish(result);
            return call.take_signals();
        }
    }
}

/// Passes the time until a blocked call may get further. That takes no time on the host unless it waits for input.
fn idle(call: &mut Call) -> Reply<()> {
    let timeout = call.thread().wait.wake_time.take().map(|deadline| deadline.saturating_sub(call.now()));
    if call.kernel.console.take_awaited() && Console::wait_for_input(call, timeout.unwrap_or(Duration::MAX))? {
        return Ok(());
    }
    let timeout = timeout.ok_or_else(|| call.die(Signal(SIGKILL), "it waits for something that can never happen"))?;
    call.machine.idle(timeout);
    call.check_halt()
}
