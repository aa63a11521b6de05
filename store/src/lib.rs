//! The results database: one SQLite file that holds any number of runs.
//!
//! Users query the views of `schema/views.sql`. The tables behind them are this crate's own business.

mod bulk;
mod costs;
mod database;
mod error;
mod experiments;
mod groups;
mod header;
mod inlined;
mod lists;
mod maths;
mod merge;
mod monitoring;
mod outputs;
mod pipeline;
mod probes;
mod query;
mod read;
mod recording;
mod run;
mod schema;
mod select;
mod selection;
mod states;
mod surroundings;
mod tree;
mod write;

pub use database::{Database, announce_waits, files_of};
pub use error::Error;
pub use experiments::{Experiment, ExperimentRun, Membership, Plan, Point, identifier, is_reserved};
pub use merge::Merged;
pub use monitoring::SampleCount;
pub use outputs::Output;
pub use probes::{Clocks, Hit, HitLog, HitWriter, Number, Probe, ProbeKind, Probing, Span};
pub use query::{Rows, Value};
pub use read::{CallCost, ContextCost, FunctionCost, InlinedCost, Share, Total};
pub use recording::{Breakdown, Recording, subtree_counts};
pub use run::{Input, NewRun, Param, Run, RunId, Status, shell_words};
pub use schema::views::{Column, View};
pub use select::open_run;
pub use selection::{Part, ScopeTotal, Selection};
pub use states::{Moment, Session, Stop};
pub use surroundings::Surroundings;
