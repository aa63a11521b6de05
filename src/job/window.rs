//! The options that choose a window of the pipeline to record.

use anyhow::ensure;
use pwb_counters::Isa;
use pwb_counters::pattern::Pattern;
use pwb_counters::pipeline::{Start, WINDOW_LIMIT, Window};

const HEADING: &str = "Pipeline view (MIPS)";

#[derive(clap::Args, Clone)]
pub struct WindowOptions {
    /// Record the pipeline cycle by cycle, from this cycle or from this function's first entry, for pwb report --pipeline
    #[arg(long, value_name = "CYCLE|FUNCTION", value_parser = start, help_heading = HEADING)]
    pipeline: Option<Start>,

    /// Start this many cycles later, such as when a loop has warmed the caches up
    #[arg(long, value_name = "N", requires = "pipeline", default_value_t = 0, help_heading = HEADING)]
    pipeline_skip: u64,

    /// How many cycles to record, up to 100000
    #[arg(long, value_name = "N", requires = "pipeline", default_value_t = 200, help_heading = HEADING)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=WINDOW_LIMIT))]
    pipeline_cycles: u64,
}

/// A cycle may be written as the reports write it, with commas.
fn start(text: &str) -> Result<Start, &'static str> {
    if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b',') {
        return text.replace(',', "").parse().map(Start::Cycle).map_err(|_| "expected a cycle or a function's name");
    }
    Ok(Start::Entry { function: Pattern::new(text), skip: 0 })
}

impl WindowOptions {
    pub fn window(&self, isa: Isa) -> anyhow::Result<Option<Window>> {
        let start = match self.pipeline.clone() {
            None => return Ok(None),
            Some(Start::Cycle(cycle)) => Start::Cycle(cycle.saturating_add(self.pipeline_skip)),
            Some(Start::Entry { function, .. }) => Start::Entry { function, skip: self.pipeline_skip },
        };
        ensure!(isa.is_mips(), "--pipeline needs a MIPS core; the model of the x86 cores has no pipeline");
        Ok(Some(Window { start, cycles: self.pipeline_cycles }))
    }
}
