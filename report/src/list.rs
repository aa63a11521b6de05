//! `pwb list`: the stored runs.

use pwb_store::{Run, Status};

use crate::subject::command_line;
use crate::{Bars, Cell, Error, Format, Label, Style, Table};

/// One line for each run.
pub fn list(runs: &[Run], bars: &Bars, format: Format, style: Style) -> Result<String, Error> {
    let table = if format == Format::Table { for_people(runs) } else { for_programs(runs) };
    Ok(table.with_bars(bars, None, style)?.render(format, style))
}

fn for_people(runs: &[Run]) -> Table {
    let mut table = Table::new(["id", "name", "arch", "status", "instructions", "cycles", "started", "command"]);
    for run in runs {
        let status = match run.status {
            Status::Exited => format!("exited {}", run.exit_code),
            status => status.name().to_owned(),
        };
        table.push([
            Cell::Id(run.id.0),
            run.name.as_str().into(),
            run.arch.as_str().into(),
            status.into(),
            run.instructions.into(),
            run.cycles.into(),
            run.started_local.as_str().into(),
            Label { name: command_line(run), ..Label::default() }.into(),
        ]);
    }
    table
}

fn for_programs(runs: &[Run]) -> Table {
    let texts = ["name", "program", "args", "arch", "status"];
    let figures = ["exit_code", "instructions", "cycles", "started", "wall_seconds"];
    let mut table = Table::new(["id"].into_iter().chain(texts).chain(figures));
    for run in runs {
        let texts = [&*run.name, &run.program, &run.args, &run.arch, run.status.name()].map(Cell::from);
        let figures = [
            Cell::Id(run.exit_code.into()),
            run.instructions.into(),
            run.cycles.into(),
            run.started.as_str().into(),
            run.wall_seconds.into(),
        ];
        table.push([Cell::Id(run.id.0)].into_iter().chain(texts).chain(figures));
    }
    table
}
