//! `pwb events`.

use std::process::ExitCode;

use pwb_report::Table;

use crate::chip::{self, ChipOptions};
use crate::output::{self, FormatOption};

const EXAMPLES: &str = "\
Examples:
  pwb events                  What mips34k counts
  pwb events --arch x86-64    What another core counts";

/// List the events that a core counts, with their meanings
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Events {
    #[command(flatten)]
    chip: ChipOptions,

    #[command(flatten)]
    output: FormatOption,
}

impl Events {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let chip = self.chip.chip(chip::cores().next().expect("there are cores"))?;
        let mut table = Table::new(["event", "callgrind", "accuracy", "meaning"]);
        for event in chip.build(chip.core.isas[0])?.model.events() {
            table.push([
                event.name.into(),
                event.callgrind.into(),
                event.accuracy.to_string().into(),
                event.meaning.into(),
            ]);
        }
        output::print(&table.render(self.output.format, output::style()))
    }
}
