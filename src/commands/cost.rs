//! `pwb cost`.

use std::path::Path;
use std::process::ExitCode;

use pwb_counters::pattern::{Pattern, glob};
use pwb_report::cost::{Costs, Subjects};
use pwb_store::Database;

use crate::output::{self, FormatOption};

const EXAMPLES: &str = "\
Examples:
  pwb run --probe parse%return server     Record each call of parse, and then:
  pwb cost                                What each call and each region cost
  pwb cost --of parse                     That function alone
  pwb cost --from accept --to net.c:80    From each hit of one probe to the next of another
  pwb cost 4 5 6                          The same over several runs
  pwb cost --every bench                  Over every run of that name";

/// Show the cost per event: of each call, each region, or the span between two probes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Cost {
    /// Ids or names, or other.db:RUN [default: the newest run]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,

    /// Take every run with this name; * and ? are wildcards
    #[arg(long, value_name = "NAME", conflicts_with = "runs")]
    every: Option<String>,

    /// Only this function or region
    #[arg(long, value_name = "NAME", conflicts_with = "from")]
    of: Vec<Pattern>,

    /// Measure from each hit of this probe
    #[arg(long, value_name = "PROBE", requires = "to")]
    from: Option<String>,

    /// To the same thread's next hit of this one
    #[arg(long, value_name = "PROBE", requires = "from")]
    to: Option<String>,

    #[command(flatten)]
    output: FormatOption,
}

impl Cost {
    pub fn execute(self, path: &Path) -> anyhow::Result<ExitCode> {
        let between = self.from.zip(self.to).map(|(from, to)| Subjects::Between(from, to));
        let mut costs = Costs::new(between.unwrap_or(Subjects::Spans(self.of)));
        if let Some(name) = &self.every {
            let db = Database::open(path)?;
            let runs: Vec<_> = db.runs()?.into_iter().filter(|run| glob(name, &run.name)).collect();
            anyhow::ensure!(
                !runs.is_empty(),
                "{} has no run named '{name}'; `pwb list` shows the runs",
                path.display()
            );
            runs.iter().try_for_each(|run| costs.add(&db, run.id))?;
        } else {
            for run in self.runs.iter().map(|run| Some(run.as_str())).chain(self.runs.is_empty().then_some(None)) {
                let (db, run) = pwb_store::open_run(path, run)?;
                costs.add(&db, run)?;
            }
        }
        costs.warnings.iter().for_each(|warning| output::warn(warning));
        output::print(&costs.text(self.output.format, output::style()))
    }
}
