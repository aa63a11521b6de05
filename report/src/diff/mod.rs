//! `pwb diff`. A [`Comparison`] has the figures, and the other modules judge or show them.

mod comparison;
mod data;
mod differences;
mod gate;
mod limit;
mod matching;
mod names;
mod page;

use std::cmp::Reverse;

pub use comparison::{Change, Comparison, Measure, Side};
pub use differences::Difference;
pub use limit::{Allowance, Limit};
pub use matching::{Costs, Pair};
pub use page::Verdict;
use pwb_store::{Database, RunId};

use self::gate::{Check, Gate, Outcome};
use crate::{Bars, Cutoff, Error, Format, Style};

/// The choices of `pwb diff`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What makes it a gate.
    pub limits: Vec<Limit>,
    /// The event to compare functions by.
    pub sort: Option<String>,
    /// How much to show.
    pub cutoff: Cutoff,
    /// Whether to draw the functions' changes.
    pub bars: Bars,
    /// How to print it.
    pub format: Format,
    /// What the screen can show.
    pub style: Style,
}

/// What `pwb diff` has to say.
#[derive(Clone, Debug)]
pub struct Answer {
    /// For standard output.
    pub text: String,
    /// What the format has no place for, and why a gate failed.
    pub warnings: Vec<String>,
    /// Whether there are limits, and they were not all shown to be met.
    pub has_failed: bool,
    /// The event that the functions were compared by.
    pub event: Option<String>,
    /// What came of the limits, if there are any.
    pub verdict: Option<Verdict>,
}

/// A comparison with all that has been decided about it.
struct Findings {
    comparison: Comparison,
    /// What ranks the functions. There is none if a run has no counts.
    measure: Option<Measure>,
    cautions: Vec<String>,
    checks: Vec<Check>,
}

impl Findings {
    fn has_failed(&self) -> bool {
        self.checks.iter().any(|check| check.outcome != Outcome::Met || !self.cautions.is_empty())
    }

    /// The functions, from the greatest change in their own cost down.
    fn ranked(&self, measure: &Measure) -> Vec<&Pair> {
        let mut pairs: Vec<&Pair> = self.comparison.functions.iter().collect();
        pairs.sort_by_cached_key(|pair| {
            let (own, inclusive) = (pair.own(measure), pair.inclusive(measure));
            Reverse((own.difference().abs(), inclusive.difference().abs(), own.new))
        });
        pairs
    }
}

/// Compares two runs, and applies any limits.
pub fn diff(base: (&Database, RunId), new: (&Database, RunId), options: &Options) -> Result<Answer, Error> {
    let Options { limits, format, .. } = options;
    let comparison = if limits.is_empty() { Comparison::new(base, new) } else { Comparison::of_any(base, new) }?;
    let inlined = if limits.is_empty() { Vec::new() } else { new.0.inlined(new.1)? };
    let gate = Gate { comparison: &comparison, inlined: &inlined };
    let checks = limits.iter().flat_map(|limit| gate.check(limit)).collect();

    let limited = limits.iter().find_map(|limit| comparison.measure(&limit.event).ok());
    let measure = match (&options.sort, comparison.default_measure()) {
        (Some(name), Ok(_)) => Some(comparison.measure(name)?),
        (_, default) => limited.or(default.ok()),
    };
    let findings = Findings { cautions: comparison.cautions(), comparison, measure, checks };

    let has_failed = findings.has_failed();
    let (text, mut warnings) = match format {
        Format::Table => (page::for_terminal(&findings, options)?, Vec::new()),
        Format::Markdown => (page::for_markdown(&findings, options)?, Vec::new()),
        Format::Csv | Format::Json => {
            (data::table(&findings, options.cutoff).render(*format, options.style), data::differences(&findings))
        }
    };
    // A log must say why a job failed, also when the report went to a file.
    if matches!(format, Format::Csv | Format::Json) || (has_failed && *format == Format::Markdown) {
        warnings.extend(findings.cautions.iter().cloned().chain(findings.checks.iter().filter_map(page::failure)));
    }
    let verdict = page::for_html(&findings);
    Ok(Answer { text, warnings, has_failed, event: findings.measure.map(|measure| measure.name), verdict })
}
