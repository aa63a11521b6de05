//! The guest's clocks. Its calendar starts at the same moment in every run.

use std::time::Duration;

use pwb_counters::ThreadId;
use pwb_emu::Machine;

use crate::kernel::Kernel;

/// The start of 2030: later than the files that a guest will meet, so that none seems to come from the future, and
/// early enough for a 32-bit `time_t`.
pub const EPOCH: Duration = Duration::from_secs(1_893_456_000);

/// The unit of `times`.
pub const TICKS_PER_SECOND: u64 = 100;

/// A moment as files carry it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamp {
    pub seconds: i64,
    pub nanoseconds: u32,
}

impl Timestamp {
    pub const fn after_start(elapsed: Duration) -> Self {
        let time = EPOCH.saturating_add(elapsed);
        Self { seconds: time.as_secs() as i64, nanoseconds: time.subsec_nanos() }
    }
}

/// What a clock counts.
#[derive(Clone, Copy)]
pub enum Base {
    Calendar,
    Start,
    /// The CPU time of the process with this id.
    Process(u32),
    Thread(ThreadId),
}

impl Base {
    pub fn is_cpu_time(self) -> bool {
        matches!(self, Self::Process(_) | Self::Thread(_))
    }

    pub fn read(self, kernel: &mut Kernel, machine: &mut Machine) -> Duration {
        match self {
            Self::Calendar => kernel.clock.elapsed(machine).saturating_add(EPOCH),
            Self::Start => kernel.clock.elapsed(machine),
            Self::Process(pid) if kernel.tasks.get_process(pid).is_none() => Duration::ZERO,
            Self::Process(pid) => kernel.tasks.process(pid).cpu_time(machine),
            Self::Thread(thread) => machine.thread_time(thread),
        }
    }
}

/// Reads the machine's time, and remembers it for stamping files.
#[derive(Default)]
pub struct Clock {
    latest: Duration,
}

impl Clock {
    /// The time since the start of the run. This waits for the model, so it is only for guests that ask.
    pub fn elapsed(&mut self, machine: &mut Machine) -> Duration {
        let now = machine.now();
        self.latest = self.latest.max(now);
        now
    }

    /// A time for a change to a file that costs no wait: later than any that the guest has seen.
    pub fn stamp(&mut self) -> Timestamp {
        self.latest = self.latest.saturating_add(Duration::from_micros(1));
        Timestamp::after_start(self.latest)
    }
}
