//! Tables and reports made from stored runs. Everything here returns text; the caller prints it.

pub mod annotation;
pub mod cost;
mod counters;
mod cutoff;
pub mod diff;
pub mod export;
mod filter;
mod flat;
mod graph;
pub mod html;
mod inlined;
mod list;
mod metric;
mod miss_rates;
mod monitor;
mod name;
mod number;
pub mod pipeline;
mod query;
mod remarks;
mod report;
mod schema;
mod scopes;
mod style;
mod subject;
mod summary;
mod table;
mod text;
mod threads;
mod tree;

pub use cutoff::{Cutoff, Threshold};
pub use filter::Filter;
pub use flat::Order;
pub use list::list;
pub use number::counted;
pub use query::query_results;
pub use report::{Options, View, report};
pub use schema::schema;
pub use style::Style;
pub use subject::file_name;
pub use summary::summary;
pub use table::{Bars, Cell, Format, Label, Table};
pub use text::printable;

/// A report could not be made.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error(transparent)]
    Store(#[from] pwb_store::Error),
    #[error("run {run} has no event '{event}'; {advice}")]
    UnknownEvent { run: pwb_store::RunId, event: String, advice: String },
    #[error("run {run} cannot be written in this format: {reason}")]
    CannotExport { run: pwb_store::RunId, reason: &'static str },
    #[error("run {run} has no {noun} '{name}'; {advice}")]
    NoMatch { run: pwb_store::RunId, noun: &'static str, name: String, advice: String },
    #[error("run {run} has no counts: {reason}")]
    NoCounts { run: pwb_store::RunId, reason: String },
    #[error("experiment {0} has no stored run yet")]
    EmptyExperiment(String),
    #[error("run {run} has no such calls or regions to cost; repeat it with pwb run --probe {name}%return")]
    NoSpans { run: pwb_store::RunId, name: String },
    #[error("run {0} was made without the monitor; repeat it with pwb run --monitor")]
    NotMonitored(pwb_store::RunId),
    #[error("run {0} recorded no window of the pipeline; on a MIPS core, pwb run --pipeline FUNCTION does")]
    NoWindow(pwb_store::RunId),
    #[error("--bars cannot draw '{heading}'; the columns of numbers are {known}")]
    NoSuchBars { heading: String, known: String },
    #[error("--bars needs a column of numbers other than ids")]
    NothingToDraw,
    #[error("there is no view '{name}'; the views are {known}")]
    NoSuchView { name: String, known: String },
}
