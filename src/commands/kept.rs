//! `pwb output`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use pwb_store::Output;

use crate::output;

const EXAMPLES: &str = "\
Examples:
  pwb output 12                      What run 12 printed
  pwb output 12 stderr               Its standard error, with pwb's notices
  pwb output 12 out.png > out.png    A file that it wrote";

/// Print what a run of a batch printed, or a file that it wrote
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Kept {
    /// An id or a name [default: the newest run]
    run: Option<String>,

    /// stdout, stderr, or the path of a file
    #[arg(default_value = "stdout")]
    name: String,
}

impl Kept {
    pub fn execute(self, db: &Path) -> anyhow::Result<ExitCode> {
        let (db, run) = pwb_store::open_run(db, self.run.as_deref())?;
        let outputs = db.outputs(run)?;
        ensure!(!outputs.is_empty(), "run {run} is not from a batch, so its output was not kept");
        let name = match &*self.name {
            "stdout" => Output::STDOUT,
            "stderr" => Output::STDERR,
            path => path.trim_start_matches("./"),
        };
        let kept = outputs.iter().find(|output| output.name == name).with_context(|| {
            let names: Vec<_> = outputs.iter().map(|output| &*output.name).take(10).collect();
            format!("run {run} left no file {name}; the view `outputs` lists what it did: {}", names.join(", "))
        })?;
        if kept.size > kept.content.len() as u64 {
            output::warn(&format!("only the first {} of {} bytes were kept", kept.content.len(), kept.size));
        }
        output::print_bytes(&kept.content)
    }
}
