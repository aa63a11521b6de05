//! `pwb control`.

use std::process::ExitCode;

use anyhow::{bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pwb_report::{Cell, Table, printable};

use crate::control::{self, Identity, Order, Reachable, State};
use crate::output::{self, FormatOption};

const EXAMPLES: &str = "\
Examples:
  pwb control                      List your runs in progress
  pwb control -b                   Show where each thread is
  pwb control -e server            Show the counts so far of the run named server
  pwb control --instr=on           Start counting in a run with --instr-atstart=no
  pwb control --dump=warm-up 4711  End a part of the run with this process id
  pwb control --stop               End the run, keeping what was counted";

/// Look at or steer a run in progress
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Control {
    /// The process id or name of each run [default: all to look at, the only one to steer]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,

    /// Show how far the run has got; this is the default
    #[arg(long, short, aliases = ["stat", "long"], short_alias = 'l', group = "view")]
    status: bool,

    /// Show the call stack of each thread
    #[arg(long, short, alias = "back")]
    backtrace: bool,

    /// Show what each thread has collected for the present part
    #[arg(long, short = 'e', group = "view")]
    counters: bool,

    /// End a part
    #[arg(long, short, value_name = "LABEL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "pwb control --dump")]
    dump: Option<String>,

    /// Drop the counts of the present part
    #[arg(long, short)]
    zero: bool,

    /// Start or stop the model
    #[arg(long, short, value_parser = PossibleValuesParser::new(["on", "off"]).map(|word| word == "on"))]
    instr: Option<bool>,

    /// End the run, and store what was counted
    #[arg(long, short = 'k', alias = "kill")]
    stop: bool,

    #[command(flatten)]
    output: FormatOption,
}

impl Control {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let order = Order { dump: self.dump.clone(), zero: self.zero, instrument: self.instr, stop: self.stop };
        let runs = self.choose(control::runs()?, order != Order::default())?;
        let ask = |run: &Reachable| Ok((run.identity.clone(), run.ask(&order)?));
        let states = runs.iter().map(ask).collect::<anyhow::Result<Vec<_>>>()?;
        let table = if self.counters { counters(&states) } else { status(&states) };
        let table = table.render(self.output.format, output::style());
        match self.backtrace {
            false => output::print(&table),
            true if self.counters || self.status => output::print(&format!("{table}\n{}", backtraces(&states))),
            true => output::print(&backtraces(&states)),
        }
    }

    fn choose(&self, mut runs: Vec<Reachable>, steers: bool) -> anyhow::Result<Vec<Reachable>> {
        ensure!(!runs.is_empty(), "you have no pwb run in progress on this machine");
        let list = |runs: &[Reachable]| {
            Vec::from_iter(runs.iter().map(|run| format!("{} ({})", run.identity.pid, run.identity.name))).join(", ")
        };
        let is_called =
            |run: &Reachable, word: &String| [&run.identity.name, &run.identity.pid.to_string()].contains(&word);
        if let Some(word) = self.runs.iter().find(|word| !runs.iter().any(|run| is_called(run, word))) {
            bail!("no run in progress has the process id or name '{word}'; there is {}", list(&runs));
        }
        runs.retain(|run| self.runs.is_empty() || self.runs.iter().any(|word| is_called(run, word)));
        ensure!(
            !steers || runs.len() <= self.runs.len().max(1),
            "say by its process id which run is meant: {}",
            list(&runs)
        );
        Ok(runs)
    }
}

fn status(states: &[(Identity, State)]) -> Table {
    let mut table =
        Table::new(["pid", "name", "arch", "instructions", "threads", "instrumentation", "part", "command"]);
    for (run, state) in states {
        table.push([
            Cell::Id(run.pid.into()),
            run.name.as_str().into(),
            run.arch.as_str().into(),
            state.instructions.into(),
            (state.threads.len() as u64).into(),
            if state.is_instrumented { "on" } else { "off" }.into(),
            (state.part as u64).into(),
            run.command.as_str().into(),
        ]);
    }
    table
}

fn counters(states: &[(Identity, State)]) -> Table {
    let mut table = Table::new(["pid", "tid", "event", "count"]);
    for (run, state) in states {
        for thread in &state.threads {
            for (event, &count) in state.events.iter().zip(&thread.counts) {
                table.push([
                    Cell::Id(run.pid.into()),
                    Cell::Id(thread.tid.into()),
                    event.as_str().into(),
                    count.into(),
                ]);
            }
        }
    }
    table
}

fn backtraces(states: &[(Identity, State)]) -> String {
    let mut lines = Vec::new();
    for (run, state) in states {
        lines.push(format!("{} ({})", run.pid, run.name));
        for thread in &state.threads {
            let place = thread.tc.map_or("waiting".into(), |tc| format!("on TC {tc}"));
            let collection = if thread.is_collected && state.is_instrumented { "" } else { ", not collected" };
            lines.push(format!("thread {} of process {}, {place}{collection}", thread.tid, thread.pid));
            lines.extend(thread.backtrace.lines().map(str::to_owned));
        }
        lines.extend((!state.is_instrumented).then(|| "Callers are known only while instrumentation is on.".into()));
    }
    lines.iter().map(|line| format!("{}\n", printable(line))).collect()
}
