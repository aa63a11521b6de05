//! `pwb cores`.

use std::process::ExitCode;

use pwb_counters::settings::Setting;
use pwb_report::{Cell, Format, Table};

use crate::chip::{Chip, ChipOptions};
use crate::output::{self, FormatOption};

const EXAMPLES: &str = "\
Examples:
  pwb cores                    Every core with its settings
  pwb cores --arch mips74k     One core
  pwb cores --arch board.toml  A chip of your own";

/// List the cores and their settings
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Cores {
    #[command(flatten)]
    chip: ChipOptions,

    #[command(flatten)]
    output: FormatOption,
}

impl Cores {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let chips = self.chip.chips()?;
        chips.iter().try_for_each(|chip| chip.build(chip.core.isas[0]).map(drop))?;
        output::print(&match self.output.format {
            Format::Table => side_by_side(&chips),
            format => one_row_for_each_setting(&chips).render(format, output::style()),
        })
    }
}

fn one_row_for_each_setting(chips: &[Chip]) -> Table {
    let mut table = Table::new(["core", "key", "value", "meaning"]);
    for chip in chips {
        for setting in chip.settings.iter() {
            let value = setting.number().map_or_else(|| setting.to_string().into(), Cell::from);
            table.push([chip.name.as_str().into(), setting.key.into(), value, setting.meaning.into()]);
        }
    }
    table
}

/// The cores, then a table of settings for each family.
fn side_by_side(chips: &[Chip]) -> String {
    let mut overview = Table::new(["core", "description"]);
    chips.iter().for_each(|chip| overview.push([chip.name.as_str().into(), chip.core.summary.into()]));
    let families = chips.chunk_by(|a, b| a.core.isas[0].is_mips() == b.core.isas[0].is_mips()).map(|family| {
        let names = family.iter().map(|chip| chip.name.as_str());
        let mut table = Table::new(["setting"].into_iter().chain(names).chain(["meaning"]));
        let mut settings: Vec<&Setting> = Vec::new();
        for setting in family.iter().flat_map(|chip| chip.settings.iter()) {
            settings.extend(settings.iter().all(|known| known.key != setting.key).then_some(setting));
        }
        for &Setting { key, meaning, .. } in settings {
            let value =
                |chip: &Chip| chip.settings.iter().find(|setting| setting.key == key).map(Setting::to_string).into();
            table.push([key.into()].into_iter().chain(family.iter().map(value)).chain([meaning.into()]));
        }
        table
    });
    let tables = [overview].into_iter().chain(families);
    tables.map(|table| table.render(Format::Table, output::style())).collect::<Vec<_>>().join("\n")
}
