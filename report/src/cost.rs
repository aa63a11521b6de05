//! `pwb cost`: what each call, region or span between two probes cost, within runs and across them.

mod statistics;

use std::collections::BTreeMap;

use pwb_counters::pattern::Pattern;
use pwb_store::{Database, Hit, Probe, ProbeKind, RunId, Span, Status};

use self::statistics::Statistics;
use crate::number::{counted, grouped, rounded};
use crate::subject::outcome;
use crate::{Cell, Error, Format, Label, Style, Table, printable};

const UNITS: [&str; 4] = ["instructions", "cycles", "ns", "elapsed_ns"];
/// The most probes that a summary or a message names.
const MOST_LISTED: usize = 10;

/// What is measured.
pub enum Subjects {
    /// The calls and regions with these names, or all of them.
    Spans(Vec<Pattern>),
    /// From a thread's latest hit of one probe to its next of another.
    Between(String, String),
}

/// The figures of one subject in one run.
struct Measured {
    run: RunId,
    /// By [`UNITS`].
    units: [Statistics; 4],
}

/// The costs in some runs.
pub struct Costs {
    subjects: Subjects,
    measured: BTreeMap<String, Vec<Measured>>,
    /// What the figures leave out.
    pub warnings: Vec<String>,
}

/// The probes that a user means by a label: those that have it, or else those whose names match.
fn named(run: RunId, probes: &[Probe], label: &str) -> Result<Vec<bool>, Error> {
    let fits = |probe: &Probe| {
        let name = label.strip_suffix(probe.kind.suffix());
        name.is_some_and(|name| Pattern::new(name).matches(&probe.name))
    };
    let is_exact = probes.iter().any(|probe| probe.label() == label);
    let chosen: Vec<_> =
        probes.iter().map(|probe| if is_exact { probe.label() == label } else { fits(probe) }).collect();
    chosen.contains(&true).then_some(chosen).ok_or_else(|| {
        let labels: Vec<_> = probes.iter().take(MOST_LISTED).map(Probe::label).collect();
        let known = if labels.is_empty() { "none".into() } else { labels.join(", ") };
        Error::NoMatch { run, noun: "probe", name: label.into(), advice: format!("it has {known}") }
    })
}

/// The spans of each subject.
fn spans(
    db: &Database,
    run: RunId,
    probes: &[Probe],
    subjects: &Subjects,
) -> Result<BTreeMap<String, Vec<Span>>, Error> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    match subjects {
        Subjects::Spans(patterns) => {
            let ends = || probes.iter().filter(|probe| probe.kind.ends_spans());
            let fits =
                |pattern: &Pattern, probe: &Probe| pattern.to_string() == probe.name || pattern.matches(&probe.name);
            let any = [Pattern::new("*")];
            let patterns = if patterns.is_empty() { &any[..] } else { patterns };
            if let Some(name) = patterns.iter().find(|pattern| !ends().any(|probe| fits(pattern, probe))) {
                let name = Some(name.to_string()).filter(|name| name != "*");
                return Err(Error::NoSpans { run, name: name.unwrap_or("FUNCTION".into()) });
            }
            let is_wanted = |probe: &Probe| probe.kind.ends_spans() && patterns.iter().any(|it| fits(it, probe));
            let mut by_probe: Vec<_> = probes.iter().map(|probe| is_wanted(probe).then(Vec::new)).collect();
            db.each_hit(run, |hit| {
                by_probe.get_mut(hit.probe as usize).into_iter().flatten().for_each(|spans| spans.extend(hit.span));
                true
            })?;
            for (probe, spans) in probes.iter().zip(by_probe) {
                // A region may be named after the function that it is in.
                let is_twin = probe.kind == ProbeKind::End && ends().filter(|it| it.name == probe.name).count() > 1;
                found.extend(spans.map(|spans| (if is_twin { probe.label() } else { probe.name.clone() }, spans)));
            }
        }
        Subjects::Between(from, to) => {
            let (starts, ends) = (named(run, probes, from)?, named(run, probes, to)?);
            let (spans, mut open) = (found.entry(format!("{from} to {to}")).or_default(), BTreeMap::new());
            db.each_hit(run, |Hit { probe, tid, clocks, .. }| {
                if ends.get(probe as usize) == Some(&true) {
                    spans.extend(open.remove(&tid).map(|start| clocks.since(start)));
                }
                open.extend((starts.get(probe as usize) == Some(&true)).then_some((tid, clocks)));
                true
            })?;
        }
    }
    Ok(found)
}

impl Costs {
    /// No runs yet.
    pub fn new(subjects: Subjects) -> Self {
        Self { subjects, measured: BTreeMap::new(), warnings: Vec::new() }
    }

    /// Measures one more run.
    pub fn add(&mut self, db: &Database, id: RunId) -> Result<(), Error> {
        let (run, probes) = (db.run(id)?, db.probes(id)?);
        if run.instructions.is_none() {
            return Err(crate::subject::no_counts(&run));
        }
        let megahertz: Option<f64> = db.param(id, "clock.mhz")?.and_then(|text| text.parse().ok());
        let cycle = 1e3 / megahertz.ok_or(Error::NoCounts { run: id, reason: "its core has no clock".into() })?;
        for (name, spans) in spans(db, id, &probes, &self.subjects)?.into_iter().filter(|(_, spans)| !spans.is_empty())
        {
            let of = |count: fn(&Span) -> u64| Statistics::of(spans.iter().map(|span| count(span) as f64).collect());
            let cycles = of(|span| span.cycles);
            let units =
                [of(|span| span.instructions), cycles, cycles.times(cycle), of(|span| span.elapsed).times(cycle)];
            self.measured.entry(name).or_default().push(Measured { run: id, units });
        }
        if probes.iter().any(|probe| probe.kept < probe.hits) {
            let kept = grouped(probes.iter().map(|probe| probe.kept).sum::<u64>());
            self.warnings.push(format!("run {id} kept only its first {kept} hits, so later events are left out"));
        }
        self.warnings.extend(
            (run.status != Status::Exited).then(|| format!("run {id} {}, so its events end there", outcome(&run))),
        );
        Ok(())
    }

    /// The figures, for people or for programs.
    pub fn text(&self, format: Format, style: Style) -> String {
        if format != Format::Table {
            return self.data().render(format, style);
        }
        if self.measured.is_empty() {
            return "No event was completed, so there is no cost to show.\n".into();
        }
        let sections = self.measured.iter().map(|(name, runs)| {
            let (title, tables) = if let [run] = &runs[..] { within(run) } else { across(runs) };
            let tables: Vec<_> = tables.iter().map(|table| table.render(format, style)).collect();
            format!("{}\n{}", style.bold(&format!("{}: {title}", printable(name))), tables.join("\n"))
        });
        sections.collect::<Vec<_>>().join("\n")
    }

    /// A row for each subject, run and unit. The row with no run is over the runs' means.
    fn data(&self) -> Table {
        let mut table = Table::new(["name", "run_id", "unit", "count"].into_iter().chain(Statistics::HEADINGS));
        for (name, runs) in &self.measured {
            let over_runs = (runs.len() > 1).then(|| (None, std::array::from_fn(|unit| means(runs, unit))));
            for (run, units) in runs.iter().map(|it| (Some(Cell::Id(it.run.0)), it.units)).chain(over_runs) {
                for (unit, statistics) in UNITS.into_iter().zip(units) {
                    let key = [name.as_str().into(), run.clone().into(), unit.into(), statistics.count.into()];
                    table.push(key.into_iter().chain(statistics.figures().map(Cell::Real)));
                }
            }
        }
        table
    }
}

fn means(runs: &[Measured], unit: usize) -> Statistics {
    Statistics::of(runs.iter().map(|run| run.units[unit].mean).collect())
}

/// The units that are worth a row: elapsed time only if a thread waited, or shared the core.
fn shown_units(runs: &[Measured]) -> impl Iterator<Item = (usize, String)> {
    let waited = runs.iter().any(|run| run.units[2] != run.units[3]);
    UNITS.iter().map(|unit| unit.replace('_', " ")).enumerate().take(3 + usize::from(waited))
}

fn figure(value: f64) -> Cell {
    Cell::Figure(grouped(if value.fract() == 0.0 { format!("{value}") } else { format!("{:.2}", rounded(value, 2)) }))
}

fn within(run: &Measured) -> (String, Vec<Table>) {
    let mut table = Table::new([""].into_iter().chain(Statistics::HEADINGS));
    for (unit, name) in shown_units(std::slice::from_ref(run)) {
        table.push([name.into()].into_iter().chain(run.units[unit].figures().map(figure)));
    }
    (format!("{} in run {}", counted(run.units[0].count as usize, "event"), run.run), vec![table])
}

fn across(runs: &[Measured]) -> (String, Vec<Table>) {
    let mut each =
        Table::new(["run".to_owned(), "events".into()].into_iter().chain(shown_units(runs).map(|unit| unit.1)));
    for run in runs {
        let means = shown_units(runs).map(|(unit, _)| figure(run.units[unit].mean));
        each.push([Cell::Id(run.run.0), run.units[0].count.into()].into_iter().chain(means));
    }
    let mut all = Table::new([""].into_iter().chain(Statistics::HEADINGS).chain(["best run", "worst run"]));
    for (unit, name) in shown_units(runs) {
        let means = means(runs, unit);
        let run_with = |mean| runs.iter().find(|run| run.units[unit].mean == mean).map(|run| Cell::Id(run.run.0));
        let extremes =
            [means.best, means.worst].map(|mean| run_with(mean).filter(|_| means.best != means.worst).into());
        all.push([name.into()].into_iter().chain(means.figures().map(figure)).chain(extremes));
    }
    let is_constant = runs.iter().all(|run| run.units == runs[0].units);
    let remark = if is_constant { ", which do not vary; a run differs only with another seed or input" } else { "" };
    (format!("the mean of an event in each of {} runs{remark}", runs.len()), vec![each, all])
}

/// The probes of a run for its summary, the most often hit first.
pub(crate) fn summary(db: &Database, run: RunId, style: Style) -> Result<Option<String>, Error> {
    let mut probes = db.probes(run)?;
    probes.sort_by_key(|probe| std::cmp::Reverse(probe.hits));
    let mut table = Table::new(["hits", "kind", "probe"]);
    for probe in probes.iter().take(MOST_LISTED) {
        table.push([
            probe.hits.into(),
            probe.kind.name().into(),
            Label { name: probe.name.clone(), ..Label::default() }.into(),
        ]);
    }
    let more = probes
        .len()
        .checked_sub(MOST_LISTED + 1)
        .map(|more| format!("The view probes has {} more. ", grouped(more + 1)));
    let cost = probes.iter().any(|probe| probe.kind.ends_spans()).then(|| format!(", and pwb cost {run} their costs"));
    let advice = format!("{}The view probe_events has the hits{}.", more.unwrap_or_default(), cost.unwrap_or_default());
    Ok((!probes.is_empty()).then(|| format!("{}{}\n", table.render(Format::Table, style), style.faint(&advice))))
}
