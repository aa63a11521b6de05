//! The options that narrow a stored run.

use pwb_store::Selection;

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
