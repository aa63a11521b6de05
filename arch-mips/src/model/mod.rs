//! The model of the MIPS cores.
//!
//! Each record goes through three stages:
//!
//! 1. The caches, TLBs and predictors, which need no clock, say what its fetches and accesses find (`lookup`).
//! 2. The pipeline turns that into cycles. Its answer, a *variant* of the path, is nearly always remembered (`memo`).
//! 3. The variant's counts go to the calling context and the instructions (`ledger`).
//!
//! The first two are the `simulator`, which writes the variant's number over the path's in each header. So the ledger
//! can read each stretch of the trace later, and on another host thread.

mod fixed;
mod incidents;
mod interleave;
mod lanes;
mod ledger;
mod lookup;
mod memo;
mod memory;
mod pipeline;
mod policy;
mod predictor;
mod recorder;
mod simulator;
mod timed_path;
mod timing;
mod units;
mod variants;

use std::sync::mpsc::channel;

use pwb_counters::settings::{SettingError, Settings};
use pwb_counters::usage::Usage;

pub use self::interleave::MOST_CONTEXTS;
pub use self::ledger::Ledger;
pub use self::memory::LONGEST_QUEUE;
pub use self::pipeline::LONGEST_ISSUE_QUEUE;
pub use self::simulator::MipsSimulator;
use crate::decode::MipsDecoder;

/// The two halves of a model.
pub fn build(settings: &Settings, decoder: MipsDecoder) -> Result<(MipsSimulator, Ledger), SettingError> {
    let (sender, receiver) = channel();
    let formulas = lanes::formulas(settings.number("l2.size") > 0, settings.number("dtlb.entries") > 0);
    let usage = Usage::new(settings, Ledger::FIRST_USAGE_LANE)?;
    Ok((MipsSimulator::new(settings, decoder, sender)?, Ledger::new(formulas, usage, decoder, receiver)))
}
