//! Reports as one HTML file. The page is in `report/page`, and `report/page/src/data.d.ts` describes what is written here.

mod code;
mod comparison;
mod document;
mod experiment;
mod facts;
mod metrics;
mod pipeline;
mod run;
mod time;
mod tree;

pub use comparison::comparison;
pub use experiment::experiment;
pub use run::run;

/// The choices that every kind of page has.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The event to show first.
    pub event: Option<String>,
    /// Leave nothing out, however large the file becomes.
    pub is_complete: bool,
}

impl Options {
    /// The most of something to keep, given its usual limit.
    fn limit(&self, usual: usize) -> usize {
        if self.is_complete { usize::MAX } else { usual }
    }
}

/// A sentence for what a limit left out, given what that is.
fn omission(what: &str) -> String {
    format!("To keep this file small, it leaves out {what}. --all keeps everything.")
}

/// The greatest share that some counts have of any event. What is kept by it is there whichever event is chosen.
fn weight(counts: impl IntoIterator<Item = (usize, u64)>, totals: &[pwb_store::Total]) -> f64 {
    let shares = counts.into_iter().filter_map(|(event, count)| crate::number::ratio(count, totals[event].count));
    shares.fold(0.0, f64::max)
}
