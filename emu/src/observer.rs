//! Lets something outside the guest look at the machine at cycles of its choosing.

use crate::Machine;

/// Looks at a run without changing any of its counts.
pub trait Observer {
    /// Called at the start, and then shortly after each cycle that it returns.
    fn look(&mut self, machine: &mut Machine) -> u64;
}

/// Asking for the cycles waits for the model, so they are asked for only at instruction counts that close in on the goal.
pub(crate) struct Observation {
    observer: Box<dyn Observer>,
    goal: u64,
    next_check: u64,
    /// The instructions and cycles at the last check.
    last_check: (u64, u64),
}

impl Machine {
    /// Sets the run's observer.
    pub fn observe(&mut self, observer: Box<dyn Observer>) {
        self.observation = Some(Observation { observer, goal: 0, next_check: 0, last_check: (0, 0) });
    }

    pub(crate) fn let_observer_look(&mut self) {
        // These are run one instruction at a time. A longer step could hide a stall, and end in whatever follows it.
        const LAST_CYCLES: u64 = 100;
        let instructions = self.instructions;
        let Some(mut observation) = self.observation.take_if(|observation| instructions >= observation.next_check)
        else {
            return;
        };
        let cycles = self.cycles();
        if cycles >= observation.goal {
            observation.goal = observation.observer.look(self);
        }
        let (instructions_before, cycles_before) =
            std::mem::replace(&mut observation.last_check, (instructions, cycles));
        let pace = cycles.saturating_sub(cycles_before).div_ceil((instructions - instructions_before).max(1)).max(1);
        let step = observation.goal.saturating_sub(cycles).saturating_sub(LAST_CYCLES) / pace / 4;
        observation.next_check = instructions.saturating_add(step.max(1));
        self.observation = Some(observation);
    }

    /// How many instructions may run before the next check.
    pub(crate) fn until_observer_looks(&self) -> u64 {
        self.observation.as_ref().map_or(u64::MAX, |observation| observation.next_check - self.instructions)
    }
}
