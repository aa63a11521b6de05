//! `pwb events`.

use std::process::ExitCode;

use pwb_counters::Event;
use pwb_counters::pmu::{HardwareEvent, Pmu};
use pwb_report::{Cell, Format, Table};

use crate::chip::{self, ChipOptions};
use crate::output::{self, FormatOption};

const EXAMPLES: &str = "\
Examples:
  pwb events                  What mips34k counts
  pwb events --arch x86-64    What another core counts
  pwb events --format csv     Both kinds of event in one table";

const STORED_COLUMNS: [&str; 4] = ["event", "callgrind", "accuracy", "meaning"];
const HARDWARE_COLUMNS: [&str; 8] = ["counter", "number", "raw", "scope", "accuracy", "meaning", "perf", "equals"];

/// List the events that a core stores, and those that a program can count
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
        let processor = chip.build(chip.core.isas[0])?;
        let (format, style, pmu) = (self.output.format, output::style(), &processor.pmu);
        let stored: Vec<Row> = processor.model.events().iter().map(stored_row).collect();
        let hardware: Vec<Row> = pmu.events.iter().map(|event| hardware_row(event, pmu)).collect();
        if format != Format::Table {
            let others = HARDWARE_COLUMNS.into_iter().filter(|column| !STORED_COLUMNS.contains(column));
            let columns: Vec<_> = STORED_COLUMNS.into_iter().chain(["kind"]).chain(others).collect();
            return output::print(&table(&columns, &[stored, hardware].concat()).render(format, style));
        }
        // perf's names are long and few, so they get a table of their own.
        let names = pmu.events.iter().flat_map(|event| {
            let row = hardware_row(event, pmu);
            event.perf_names.iter().map(move |&name| [vec![("perf", name.into())], row.clone()].concat())
        });
        let columns: Vec<_> = HARDWARE_COLUMNS.into_iter().filter(|&column| column != "perf").collect();
        let sections = [
            ("Stored for every run", table(&STORED_COLUMNS, &stored)),
            ("Hardware events, which a program can count", table(&columns, &hardware)),
            ("perf's names for them", table(&["perf", "raw", "accuracy", "meaning"], &names.collect::<Vec<_>>())),
        ];
        output::print(&sections.map(|(title, table)| format!("{title}:\n{}", table.render(format, style))).join("\n"))
    }
}

/// Cells with the names of their columns.
type Row = Vec<(&'static str, Cell)>;

fn table(columns: &[&str], rows: &[Row]) -> Table {
    let mut table = Table::new(columns.iter().copied());
    for row in rows {
        let cell = |column: &&str| row.iter().find(|cell| cell.0 == *column).map_or(Cell::Null, |cell| cell.1.clone());
        table.push(columns.iter().map(cell));
    }
    table
}

fn stored_row(event: &Event) -> Row {
    vec![
        ("kind", "stored".into()),
        ("event", event.name.into()),
        ("callgrind", event.callgrind.into()),
        ("accuracy", event.accuracy.to_string().into()),
        ("meaning", event.meaning.into()),
    ]
}

fn hardware_row(event: &HardwareEvent, pmu: &Pmu) -> Row {
    vec![
        ("kind", "hardware".into()),
        ("counter", event.counters.name.into()),
        ("number", event.number.into()),
        ("raw", event.raw_name().into()),
        ("scope", event.reach.to_string().into()),
        ("accuracy", pmu.accuracy(event).map_or("not modelled".into(), |accuracy| accuracy.to_string()).into()),
        ("meaning", event.name.into()),
        ("perf", Some(event.perf_names.join(" ")).filter(|names| !names.is_empty()).into()),
        ("equals", event.equals.into()),
    ]
}
