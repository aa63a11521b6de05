//! The kernel: it starts the program, lets it run, and answers whenever it stops.

use std::rc::Rc;
use std::time::Duration;

use pwb_counters::ThreadId;
pub use pwb_emu::End;
use pwb_emu::{Machine, Stop};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::abi::Abi;
use crate::address_space::AddressSpace;
use crate::alarms::{Alarms, Purpose};
use crate::call::{Call, Failure, Reply};
use crate::clock::Clock;
use crate::file::{Console, Descriptors};
use crate::fs::FileSystem;
use crate::futex::Futexes;
use crate::idle::GRACE;
use crate::loader;
use crate::notices::Notices;
use crate::options::{Options, StartError};
use crate::perf::Perf;
use crate::process::{Process, Thread};
use crate::scheduler::{Schedule, Scheduler};
use crate::tasks::Tasks;
use crate::user::Credentials;
use crate::wait::{WaitQueue, Woken};

/// The instructions between two looks at standard input, while one thread waits for it and others run.
const GLANCE_GAP: u64 = 1 << 22;

/// How a run went.
#[derive(Debug)]
pub struct Outcome {
    /// How it ended.
    pub end: End,
    /// The guest's path and the hexadecimal BLAKE3 hash of each file that it read. Paths beneath the working folder
    /// are relative to it, and standard input is `/dev/stdin`.
    pub inputs: Vec<(String, String)>,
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
    pub(crate) scheduler: Scheduler,
    pub(crate) alarms: Alarms,
    pub(crate) futexes: Futexes,
    /// The calls that wait for pwb's standard input.
    pub(crate) input: Rc<WaitQueue>,
    /// The count of instructions at which to look for that input next, while other threads run.
    next_glance: u64,
    /// The thread that stopped last.
    pub(crate) last_thread: ThreadId,
    /// How the first process ended, if it has.
    pub(crate) end: Option<End>,
    /// What is left of [`GRACE`].
    pub(crate) grace: Duration,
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
        let console = Console::new(abi, options.tty, options.input.clone());
        let descriptors = Descriptors::starting_with(console.streams());
        let space = machine.memory().create_space();
        let mut tasks = Tasks::default();
        let (pid, mut scheduler) = (tasks.new_id(), Scheduler::new(machine, &options));
        let main = machine.create_thread(space, None, pid, pid);
        tasks.add_process(Process::first(AddressSpace::new(space, abi), descriptors, working_folder, program));
        tasks.process(pid).credentials = Credentials::of(fs.owner());
        tasks.add_thread(main, Thread { pid, tid: pid, ..Thread::default() });
        scheduler.add(main, scheduler.all_cpus());

        // Schedules that are compared must differ in nothing else.
        let seed = if Schedule::of(options.seed).is_some() { 0 } else { options.seed };
        let random = blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof();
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
            scheduler,
            alarms: Alarms::default(),
            futexes: Futexes::default(),
            input: Rc::default(),
            next_glance: 0,
            last_thread: main,
            end: None,
            grace: GRACE,
        };
        loader::load(&mut Call::new(&mut kernel, machine, main), &options)?;
        Ok(kernel)
    }

    /// Runs the program to its end.
    pub fn run(mut self, machine: &mut Machine) -> Outcome {
        let end = loop {
            match self.step(machine) {
                Err(Failure::Ended(end)) => break end,
                Err(Failure::Halted(halt)) => {
                    break End::Halted { halt, backtrace: machine.backtrace(self.last_live_thread()) };
                }
                _ => {}
            }
        };
        machine.announce_end(Some(self.last_live_thread()), &end);
        // This writes shared mappings back to their files, and closes the files.
        for process in self.tasks.processes() {
            process.memory.borrow_mut().clear(machine.memory());
        }
        if let Some(error) = machine.memory().lost_write() {
            self.notices.give(format!("what the program wrote to a shared mapping did not reach its file: {error}"));
        }
        Outcome { end, inputs: self.fs.inputs.into_list().chain(self.console.input_hash()).collect() }
    }

    fn last_live_thread(&self) -> ThreadId {
        let last = Some(self.last_thread).filter(|&thread| self.tasks.get(thread).is_some());
        last.or(self.tasks.thread_ids().next()).unwrap_or(self.last_thread)
    }

    /// Attends to one thread, rings the alarms, or runs guest code until it needs the kernel.
    fn step(&mut self, machine: &mut Machine) -> Reply<()> {
        let woken = self.woken.borrow_mut().pop_front();
        if let Some(thread) = woken {
            if self.tasks.get(thread).is_some() {
                self.serve(machine, thread, |call| {
                    call.check_halt()?;
                    if call.thread().wait.is_blocked && !call.is_held() { call.attempt() } else { Ok(()) }
                })?;
            }
            return Ok(());
        }
        let glance =
            if self.input.is_watched() { self.next_glance.saturating_sub(machine.instructions()) } else { u64::MAX };
        match (self.alarms.gap(machine), glance) {
            (0, _) => self.ring_alarms(machine),
            (_, 0) => {
                self.next_glance = machine.instructions() + GLANCE_GAP;
                self.wait_for_input(machine, Duration::ZERO)?;
            }
            (gap, _) if self.scheduler.dispatch(machine, gap.min(glance)) => self.run_guests(machine)?,
            _ => self.idle(machine)?,
        }
        Ok(())
    }

    fn run_guests(&mut self, machine: &mut Machine) -> Reply<()> {
        let (thread, stop) = machine.run();
        self.scheduler.account(machine);
        self.last_thread = thread;
        match stop {
            Stop::Deferred(..) => unreachable!("only a bare-metal board has instructions deferred to it"),
            Stop::Syscall => self.serve(machine, thread, |call| call.attempt())?,
            Stop::Fault(fault) => self.serve(machine, thread, |call| call.take_fault(fault))?,
            Stop::SliceEnded => {}
            Stop::Alarm => self.perf.end_turn(machine, thread),
            Stop::Notices(lines) => lines.into_iter().for_each(|line| self.notices.give(line)),
            Stop::Halt(halt) => return Err(Failure::Halted(halt)),
        }
        Ok(())
    }

    /// Does some work for a thread, gives it its signals, and then lets it run if it can.
    fn serve(
        &mut self,
        machine: &mut Machine,
        thread: ThreadId,
        work: impl FnOnce(&mut Call) -> Reply<()>,
    ) -> Reply<()> {
        let mut call = Call::new(self, machine, thread);
        match work(&mut call).and_then(|()| call.take_signals()) {
            Ok(()) if call.thread().wait.is_blocked || call.is_held() => self.scheduler.withdraw(thread),
            Ok(()) => {
                call.thread().signals.restore_mask();
                self.scheduler.admit(thread);
            }
            Err(Failure::Ended(end)) => call.exit_process(end),
            Err(Failure::ThreadEnded(status)) => call.exit_thread(status),
            Err(halt) => return Err(halt),
        }
        Ok(())
    }

    pub(crate) fn ring_alarms(&mut self, machine: &mut Machine) {
        for purpose in self.alarms.take_due(machine) {
            match purpose {
                Purpose::Wake(thread) => self.woken.borrow_mut().push_back(thread),
                Purpose::Timer(pid, timer) => self.check_timer(machine, pid, timer),
            }
        }
    }
}
