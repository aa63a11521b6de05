//! Runs a loaded guest, and says how it ended.

use std::path::Path;
use std::time::Instant;

use pwb_arch_mips::{Board, Monitor};
use pwb_counters::profile::Profile;
use pwb_counters::regions::Collection;
use pwb_emu::{Halt, Machine};
use pwb_linux::{End, Kernel, Listener, Outcome};
use pwb_store::{Input, NewRun, Status};

use super::coverage::{self, Unmet};
use crate::compile::Built;
use crate::probes::Probes;
use crate::progress::Progress;
use crate::{FAILURE, LIMIT_REACHED};

const INSTRUCTION_LIMIT: &str = "--max-instructions";

/// A guest that is loaded and has not run yet.
pub struct Loaded {
    pub machine: Machine,
    pub(super) system: System,
    pub(super) monitor: Option<Monitor>,
    pub(super) collection: Collection,
    pub(super) probes: Option<Probes>,
    pub run: NewRun,
    pub(super) started: Instant,
    pub(super) built: Option<Built>,
}

/// What drives the machine.
pub(super) enum System {
    Linux(Box<Kernel>),
    BareMetal(Box<Board>),
}

impl System {
    fn run(self, machine: &mut Machine) -> Outcome {
        let outcome = match self {
            Self::Linux(kernel) => kernel.run(machine),
            Self::BareMetal(board) => Outcome { end: board.run(machine), inputs: Vec::new() },
        };
        machine.announce_end(None, &outcome.end);
        outcome
    }
}

impl Loaded {
    /// Has the progress line make way whenever the guest uses the terminal.
    pub fn share_terminal(&mut self, progress: Progress) {
        let make_way = Box::new(move |ends_line| progress.make_way(ends_line));
        match &mut self.system {
            System::Linux(kernel) => kernel.share_terminal(make_way),
            System::BareMetal(board) => board.share_terminal(make_way),
        }
    }

    /// Gives the guest's output to `listener`, and shows nothing.
    pub fn divert_output(&mut self, listener: Listener) {
        match &mut self.system {
            System::Linux(kernel) => kernel.divert_output(listener),
            System::BareMetal(board) => board.divert_output(listener),
        }
    }

    pub fn is_bare_metal(&self) -> bool {
        matches!(self.system, System::BareMetal(_))
    }

    /// The hash of what is now at a path that an earlier run has among its inputs.
    pub fn hash_of_input(&mut self, path: &str) -> Option<String> {
        match (self.run.inputs.iter().find(|input| input.path == path), &mut self.system) {
            (Some(source), _) => Some(source.hash.clone()),
            (None, System::Linux(kernel)) => kernel.hash_of_input(&mut self.machine, Path::new(path)),
            (None, System::BareMetal(_)) => None,
        }
    }

    /// Runs the guest to its end for the sake of its inspectors, and makes no profile.
    pub fn rehearse(mut self) -> End {
        self.system.run(&mut self.machine).end
    }

    /// Runs the guest to its end, whatever that is.
    pub fn run(mut self) -> (NewRun, Profile) {
        let outcome = self.system.run(&mut self.machine);
        let (instructions, unmet) = (self.machine.instructions(), Unmet::of(&mut self.machine));
        let is_monitored = self.monitor.is_some();
        let mut profile = match self.monitor {
            Some(monitor) => monitor.finish(self.machine),
            None => self.machine.finish(),
        };
        self.built.iter().for_each(|built| built.note_bundled_sources(&mut profile.code));
        let has_exited = matches!(outcome.end, End::Exited(_));
        let (mut status, mut exit_code, ending) = describe_end(outcome.end, instructions);
        let mut lines = Vec::from_iter(ending);
        match unmet.complaint(&self.collection, &profile, has_exited) {
            Some(complaint) if has_exited => {
                lines.push(complaint);
                lines.extend((exit_code != 0).then(|| format!("the program exited with status {exit_code}")));
                (status, exit_code) = (Status::Failed, FAILURE.into());
            }
            complaint => lines.extend(complaint.or_else(|| coverage::warning(&self.collection, &profile))),
        }
        if is_monitored && profile.monitoring.is_none() {
            lines.push("the monitor's results are left out, since only some of the run was collected".into());
        }
        let message = (!lines.is_empty()).then(|| Vec::from_iter(lines.iter().map(|it| it.trim_end())).join("\n"));
        let inputs = outcome.inputs.into_iter().map(|(path, hash)| Input { path, hash });
        let inputs = inputs.chain(self.run.inputs).collect();
        let mut run = NewRun { status, exit_code, message, inputs, wall_time: self.started.elapsed(), ..self.run };
        self.probes.into_iter().for_each(|probes| probes.finish(&mut run, &mut profile));
        (run, profile)
    }
}

/// Whether a run would end the same way another time, as one that ran out of real time might not.
pub fn ends_alike(run: &NewRun) -> bool {
    let is_at_count = run.message.as_ref().is_some_and(|message| message.starts_with(INSTRUCTION_LIMIT));
    matches!(run.status, Status::Exited | Status::Signaled) || (run.status == Status::Limit && is_at_count)
}

/// The status, exit code and message of a run that has ended after so many instructions.
pub fn describe_end(end: End, instructions: u64) -> (Status, i32, Option<String>) {
    match end {
        End::Exited(code) => (Status::Exited, code.into(), None),
        End::Signaled { signal, message } => (Status::Signaled, 128 + signal, Some(message)),
        End::Halted { halt, backtrace } => {
            let (status, exit_code, reason) = explain(halt, instructions);
            (status, exit_code, Some(format!("{reason}\n{backtrace}")))
        }
    }
}

fn explain(halt: Halt, instructions: u64) -> (Status, i32, String) {
    let limit = |what: String| (Status::Limit, LIMIT_REACHED.into(), format!("{what} ended the run"));
    match halt {
        Halt::Stopped => (Status::Interrupted, 128 + libc::SIGTERM, "stopped by pwb control".into()),
        Halt::Abandoned => (Status::Interrupted, 0, "ended before the program did".into()),
        Halt::InstructionLimit => limit(format!("{INSTRUCTION_LIMIT}, at {instructions},")),
        Halt::Timeout => limit("--timeout".into()),
        Halt::OutOfMemory => limit(crate::memory::describe_limit()),
        Halt::Interrupted(signal) => {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            (Status::Interrupted, 128 + signal, format!("interrupted by {name}"))
        }
        Halt::Unsupported(instruction) => {
            (Status::Failed, FAILURE.into(), format!("the emulator cannot run the instruction `{instruction}`"))
        }
    }
}
