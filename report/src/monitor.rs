//! What the counter monitor estimated, beside the exact counts: a block for the processor, one for each TC that ran,
//! and the samples.

use std::cmp::Reverse;

use pwb_counters::monitoring::{Reading, Session};
use pwb_store::{Database, SampleCount, Share};

use crate::number::{counted, grouped, percent, ratio, rounded};
use crate::subject::Subject;
use crate::threads::instructions;
use crate::{Cell, Cutoff, Error, Format, Label, Style, Table};

const DEFAULT_FUNCTIONS: usize = 5;
/// The raw code of the processor's stall cycles.
const STALLS: &str = "r12";

/// The monitor's results for one run.
pub struct Monitor<'a> {
    subject: &'a Subject,
    session: Session,
    readings: Vec<Reading>,
    samples: Vec<SampleCount>,
    tcs: Vec<Share>,
}

impl<'a> Monitor<'a> {
    /// Nothing if the run was made without the monitor.
    pub fn load(db: &Database, subject: &'a Subject) -> Result<Option<Self>, Error> {
        let run = subject.run.id;
        let Some(session) = db.monitor_session(run)? else { return Ok(None) };
        let mut tcs = db.tcs(run)?;
        tcs.retain(|tc| instructions(subject, &tc.counts) != 0);
        Ok(Some(Self { subject, session, readings: db.readings(run)?, samples: db.sample_counts(run)?, tcs }))
    }

    /// The blocks, for people.
    pub fn text(&self, cutoff: Cutoff, style: Style) -> String {
        let render = |table: Table| table.render(Format::Table, style);
        let all = instructions(self.subject, &self.subject.total_counts);
        let mut blocks =
            vec![self.pace(), style.bold(&self.processor(all)) + "\n" + &render(self.events(None, all, cutoff))];
        for Share { key, counts } in &self.tcs {
            let (tc, own) = (key[0], instructions(self.subject, counts));
            let share = percent(ratio(own, all).unwrap_or(0.0));
            let per_cycle = figure(ratio(own, self.session.running_cycles));
            let title = format!("TC {tc}: {} instructions, {share} of all, {per_cycle} per cycle", grouped(own));
            blocks.push(style.bold(&title) + "\n" + &render(self.events(Some(tc), own, cutoff)));
            blocks.extend(self.sampled_functions(tc, cutoff).map(render));
        }
        if cutoff != Cutoff::All {
            let hidden = "Not shown: events that never occurred or are not modelled, and rarely sampled functions.";
            let advice = format!("pwb report {} --monitor --all shows everything.", self.subject.run.id);
            blocks.push(style.faint(&format!("{hidden}\n{advice}")) + "\n");
        }
        blocks.join("\n")
    }

    fn pace(&self) -> String {
        let Session { turns, interval_microseconds, sampled_every, .. } = self.session;
        let rotations = self.readings.iter().map(|reading| reading.turns).min().unwrap_or(0);
        let [turns, whole] =
            [(turns, "turn"), (rotations, "whole rotation")].map(|(n, noun)| counted(n as usize, noun));
        let mut text = format!("Monitor: {turns} of about {} µs, {whole}.\n", grouped(interval_microseconds));
        if rotations < 20 {
            text += "So few rotations make rough estimates; a shorter --monitor-interval gives more.\n";
        }
        if sampled_every > 1 {
            text += &format!("Samples were kept from one turn in {}.\n", grouped(sampled_every));
        }
        text
    }

    fn processor(&self, instructions: u64) -> String {
        let Session { megahertz, running_cycles, elapsed_cycles, .. } = self.session;
        let running = percent(ratio(running_cycles, elapsed_cycles).unwrap_or(0.0));
        let per_cycle = figure(ratio(instructions, running_cycles));
        let stalls = self.readings.iter().find(|reading| reading.code == STALLS);
        let [estimate, exact] =
            stalls.map_or([None; 2], |it| [it.estimate, it.exact]).map(|it| ratio(it?, instructions)).map(figure);
        format!(
            "Processor: {megahertz} MHz, {running} running, {per_cycle} instructions per cycle, \
            {estimate} stalls per instruction (exactly {exact})"
        )
    }

    /// The rates are those of the estimates, as the chip would give them.
    fn events(&self, tc: Option<u32>, instructions: u64, cutoff: Cutoff) -> Table {
        let mut table = Table::new(["estimate", "exact", "error", "per instr", "per cycle", "missed", "event"]);
        for (reading, missed) in self.with_miss_ratios().filter(|(reading, _)| reading.tc == tc) {
            if reading.exact.unwrap_or(0) == 0 && cutoff != Cutoff::All {
                continue;
            }
            // Adding zero turns -0.0 into 0.0.
            let error = reading.error().map(|error| rounded(error, 4) + 0.0);
            let [per_instruction, per_cycle] =
                [instructions, self.session.running_cycles].map(|whole| ratio(reading.estimate?, whole));
            let note = match reading {
                Reading { exact: None, .. } => "[not modelled]",
                Reading { estimate: None, .. } => "[had no turn]",
                _ => "",
            };
            let name = Label { name: reading.name.clone(), note: note.into(), ..Label::default() };
            let rates = [error, per_instruction, per_cycle, missed].map(|rate| rate.map(Cell::Percent).into());
            table.push([reading.estimate.into(), reading.exact.into()].into_iter().chain(rates).chain([name.into()]));
        }
        table
    }

    /// Each reading, and for one of misses their share of what the other counter counted in the same turns.
    fn with_miss_ratios(&self) -> impl Iterator<Item = (&Reading, Option<f64>)> {
        self.readings.iter().enumerate().map(|(index, reading)| {
            let accesses = self.readings.get(index ^ 1).filter(|_| reading.is_misses).and_then(|other| other.counted);
            (reading, reading.counted.zip(accesses).and_then(|(misses, accesses)| ratio(misses, accesses)))
        })
    }

    /// The functions that a TC was seen in, each with the one that most of its return addresses were in.
    fn sampled_functions(&self, tc: u32, cutoff: Cutoff) -> Option<Table> {
        let samples: Vec<_> = self.samples.iter().filter(|samples| samples.tc == tc).copied().collect();
        let sum = |samples: &[SampleCount]| samples.iter().map(|it| it.count).sum::<u64>();
        let mut functions: Vec<_> = samples.chunk_by(|a, b| a.function == b.function).collect();
        functions.sort_by_key(|function| Reverse(sum(function)));
        let (mut table, total) = (Table::new(["samples", "%", "function"]), sum(&samples));
        for function in functions.into_iter().take(cutoff.limit(DEFAULT_FUNCTIONS)) {
            let (commonest, count) = (function[0], sum(function));
            let unknown = || Label { note: "[unknown]".into(), ..Label::default() };
            let mut label = commonest.function.map_or_else(unknown, |id| self.subject.label(id));
            if let Some(caller) = commonest.caller.filter(|&caller| Some(caller) != commonest.function) {
                label.remark(&format!("(ra in {})", self.subject.label(caller).name));
            }
            table.push([count.into(), ratio(count, total).map(Cell::Percent).into(), label.into()]);
        }
        (total != 0).then_some(table)
    }

    /// A row for each event of the processor, which names no TC, and of each TC.
    pub fn data(&self) -> Table {
        let columns = "tc pair code event turns cycles counted estimate exact error miss_ratio";
        let mut table = Table::new(columns.split(' '));
        for (it, missed) in self.with_miss_ratios() {
            let identity = [it.tc.into(), it.pair.into(), it.code.as_str().into(), it.name.as_str().into()];
            let counts = [Some(it.turns), Some(it.cycles), it.counted, it.estimate, it.exact].map(Cell::from);
            table.push(identity.into_iter().chain(counts).chain([it.error().into(), missed.into()]));
        }
        table
    }
}

fn figure(rate: Option<f64>) -> String {
    rate.map_or("?".into(), |rate| format!("{rate:.3}"))
}
