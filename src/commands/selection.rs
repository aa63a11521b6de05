//! The options that narrow a stored run.

use pwb_counters::pattern::Pattern;
use pwb_report::{Cutoff, Filter, Threshold};
use pwb_store::Selection;

use crate::output::CutoffOptions;

/// `--part` and `--thread`.
#[derive(clap::Args)]
pub struct SelectionOptions {
    /// Count only these parts, which `pwb report --parts` lists
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    part: Vec<u32>,

    /// Count only the threads with these ids, which `pwb report --threads` lists
    #[arg(long, value_name = "TID,...", value_delimiter = ',')]
    thread: Vec<u32>,
}

impl SelectionOptions {
    pub fn selection(&self) -> Selection {
        Selection { parts: self.part.clone(), threads: self.thread.clone() }
    }
}

/// Which events and functions a report or an annotation shows.
#[derive(clap::Args)]
pub struct FocusOptions {
    /// The event to show and sort by, in pwb's or Callgrind's spelling [default: cycles]
    #[arg(long, value_name = "EVENT")]
    pub sort: Option<String>,

    /// The events to show beside it, in place of the usual ones
    #[arg(long, value_name = "EVENT,...", value_delimiter = ',')]
    pub show: Vec<String>,

    /// Only these functions: a name, with or without its scopes and parameters; * and ? are wildcards
    #[arg(long, short, value_name = "NAME")]
    function: Vec<Pattern>,

    /// Only the functions of this program or library, such as libc
    #[arg(long, value_name = "NAME")]
    object: Vec<String>,

    /// Show the entries that each have this share of the total; above 50, those that have it together
    #[arg(long, value_name = "PERCENT", conflicts_with_all = ["top", "all"])]
    threshold: Option<Threshold>,

    #[command(flatten)]
    cutoff: CutoffOptions,
}

impl FocusOptions {
    pub fn filter(&self) -> Filter {
        Filter { functions: self.function.clone(), objects: self.object.clone() }
    }

    pub fn cutoff(&self) -> Cutoff {
        self.threshold.map_or_else(|| self.cutoff.cutoff(), Cutoff::Threshold)
    }
}
