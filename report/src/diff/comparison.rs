//! Two runs side by side: their totals, their functions, and what else was not the same.

use std::path::PathBuf;

use pwb_counters::event;
use pwb_store::{Database, Run, RunId, Status, Surroundings, Total};

use super::differences::{Difference, differences};
use super::matching::{self, Pair};
use crate::Error;
use crate::metric::Metric;
use crate::subject::{no_counts, outcome};

/// One of the two runs.
#[derive(Clone, Debug)]
pub struct Side {
    /// The run.
    pub run: Run,
    /// The path of its database.
    pub database: PathBuf,
    /// Its events.
    pub totals: Vec<Total>,
    /// The counts of `totals`.
    pub counts: Vec<u64>,
    /// What it was made with.
    pub surroundings: Surroundings,
    /// When a batch last found it to be up to date.
    planned: Option<i64>,
}

impl Side {
    fn load((db, id): (&Database, RunId)) -> Result<Self, Error> {
        let totals = db.totals(id)?;
        Ok(Self {
            run: db.run(id)?,
            database: db.path().to_owned(),
            counts: totals.iter().map(|total| total.count).collect(),
            surroundings: db.surroundings(id)?,
            planned: db.planned_at(id)?,
            totals,
        })
    }

    /// The total of an event or a sum, if the run has it.
    pub fn total(&self, name: &str) -> Option<u64> {
        Metric::find(&self.totals, name).map(|metric| metric.of(&self.counts))
    }

    fn metric(&self, name: &str) -> Result<Metric, Error> {
        Metric::find(&self.totals, name).ok_or_else(|| Error::UnknownEvent {
            run: self.run.id,
            event: name.to_owned(),
            advice: Metric::advice(&self.totals, name),
        })
    }

    /// Why the counts are not those of a whole program, as the end of a sentence.
    fn flaw(&self) -> Option<String> {
        if self.run.status != Status::Exited {
            Some(format!("{}, so it is incomplete", outcome(&self.run)))
        } else if self.run.instructions.unwrap_or(0) == 0 {
            Some("counted no instructions".into())
        } else {
            self.run.truncated.then(|| "filled its call tree, so its inclusive costs may be too low".into())
        }
    }
}

/// An event, or a sum of events, that both runs have.
#[derive(Clone, Debug)]
pub struct Measure {
    /// pwb's name for it.
    pub name: String,
    /// Where it is in each run's lists of counts.
    pub(super) metrics: [Metric; 2],
}

/// A count in both runs. It is missing from a run that lacks the function or the event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// In the base run.
    pub base: Option<u64>,
    /// In the new run.
    pub new: Option<u64>,
}

impl Change {
    /// By how much it grew, taking what is missing as zero.
    pub fn difference(self) -> i128 {
        i128::from(self.new.unwrap_or(0)) - i128::from(self.base.unwrap_or(0))
    }

    /// The difference as a fraction of the base, unless that is zero or missing.
    pub fn fraction(self) -> Option<f64> {
        self.base.filter(|&base| base != 0).map(|base| self.difference() as f64 / base as f64)
    }
}

/// Two runs, which may come from different databases, programs and architectures.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The run to compare against.
    pub base: Side,
    /// The run to judge.
    pub new: Side,
    /// Every function of either run, by name.
    pub functions: Vec<Pair>,
    /// The settings, libraries and inputs that were not the same.
    pub differences: Vec<Difference>,
}

impl Comparison {
    /// Compares two runs that both have counts.
    pub fn new(base: (&Database, RunId), new: (&Database, RunId)) -> Result<Self, Error> {
        let comparison = Self::of_any(base, new)?;
        let empty = comparison.sides().into_iter().find(|side| side.totals.is_empty()).map(|side| no_counts(&side.run));
        empty.map_or(Ok(comparison), Err)
    }

    /// Compares two runs, either of which may have failed before it counted anything.
    pub(super) fn of_any(base: (&Database, RunId), new: (&Database, RunId)) -> Result<Self, Error> {
        let sides = [Side::load(base)?, Side::load(new)?];
        let functions = matching::pairs([base.0, new.0], &sides)?;
        let [base, new] = sides;
        Ok(Self { differences: differences(&base, &new), base, new, functions })
    }

    /// The base run, then the new one.
    pub fn sides(&self) -> [&Side; 2] {
        [&self.base, &self.new]
    }

    /// The event or sum with this name, pwb's or Callgrind's.
    pub fn measure(&self, name: &str) -> Result<Measure, Error> {
        let metrics = [self.base.metric(name)?, self.new.metric(name)?];
        Ok(Measure { name: metrics[0].name.clone(), metrics })
    }

    /// Cycles if both runs have them, and else instructions.
    pub fn default_measure(&self) -> Result<Measure, Error> {
        self.measure(event::CYCLES.name).or_else(|_| self.measure(event::INSTRUCTIONS.name))
    }

    /// The events and sums that both runs have.
    pub fn events(&self) -> Vec<Measure> {
        Metric::names(&self.new.totals).into_iter().filter_map(|name| self.measure(name).ok()).collect()
    }

    /// The count of the whole run.
    pub fn total(&self, measure: &Measure) -> Change {
        Change { base: self.base.total(&measure.name), new: self.new.total(&measure.name) }
    }

    /// A sentence for each reason not to trust the comparison. Any of them fails a gate.
    pub fn cautions(&self) -> Vec<String> {
        let (base, new) = (&self.base.run, &self.new.run);
        let flaws = [("base", &self.base), ("new", &self.new)].into_iter();
        let mut cautions: Vec<_> =
            flaws.filter_map(|(role, side)| Some(format!("The {role} run {}.", side.flaw()?))).collect();
        if (base.status, new.status) == (Status::Exited, Status::Exited) && base.exit_code != new.exit_code {
            cautions.push(format!("The new run {}, and the base with {}.", outcome(new), base.exit_code));
        }
        // A run that never started has no settings.
        if self.sides().iter().all(|side| !side.totals.is_empty()) {
            let of_method = self.differences.iter().filter(|it| it.is_of_method());
            cautions
                .extend(of_method.map(|it| format!("The runs were not counted alike: they differ in {}.", it.what)));
        }
        // Not by path, id or name: a database may have been copied or merged, and a batch renames the runs that it reuses.
        let is_one_run =
            base.started == new.started && base.wall_seconds == new.wall_seconds && self.base.counts == self.new.counts;
        // A batch that has reused the run since it was copied has shown that nothing changed.
        if is_one_run && self.new.planned <= self.base.planned {
            cautions.push("The base and the new run are the same run: a name means the newest run that has it.".into());
        }
        cautions
    }
}
