//! The results, as Markdown tables. A column whose tools were not run is left out.

use std::collections::HashMap;
use std::iter::once;

use crate::programs::Program;
use crate::tools::*;

/// What each tool did on one program.
pub struct Row {
    program: &'static Program,
    best: HashMap<&'static str, Measurement>,
}

impl Row {
    pub fn new(program: &'static Program) -> Self {
        Self { program, best: HashMap::new() }
    }

    /// Keeps the shortest time and the largest memory.
    pub fn add(&mut self, tool: &Tool, new: Measurement) {
        let best = self.best.entry(tool.name).or_insert(new);
        let peak_bytes = best.peak_bytes.max(new.peak_bytes);
        *best = Measurement { peak_bytes, ..if new.seconds < best.seconds { new } else { *best } };
    }
}

type Quantity = fn(&Measurement) -> f64;
type Summary = fn(&[f64]) -> f64;

const MILLISECONDS: Quantity = |run| run.seconds * 1e3;
const SPEED: Quantity = |run| 1.0 / run.seconds;
const MILLIONS: Quantity = |run| run.instructions as f64 / 1e6;
const MILLIONS_A_SECOND: Quantity = |run| MILLIONS(run) / run.seconds;
const MEBIBYTES: Quantity = |run| run.peak_bytes as f64 / f64::from(1 << 20);

const SUMMARIES: [(&str, Summary); 3] = [
    ("**geometric mean**", |values| (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()),
    ("**minimum**", |values| values.iter().copied().fold(f64::INFINITY, f64::min)),
    ("**maximum**", |values| values.iter().copied().fold(0.0, f64::max)),
];

/// A quantity of one tool's, or its ratio to another's.
struct Column {
    quantity: Quantity,
    tool: Tool,
    over: Option<Tool>,
    show: fn(f64) -> String,
}

impl Column {
    fn title(&self) -> String {
        self.over.map_or(self.tool.name.into(), |over| format!("{} / {}", self.tool.name, over.name))
    }

    fn value(&self, row: &Row) -> Option<f64> {
        let of = |tool: Tool| row.best.get(tool.name).map(self.quantity);
        Some(of(self.tool)? / self.over.map_or(Some(1.0), of)?)
    }
}

pub fn render(rows: &[Row]) -> String {
    let each = |quantity| TOOLS.into_iter().map(move |tool| Column { quantity, tool, over: None, show: plain });
    let times = |(tool, over)| Column { quantity: SPEED, tool, over: Some(over), show: |ratio| format!("{ratio:.2}x") };
    let share = |quantity, tool, over| Column { quantity, tool, over: Some(over), show: percent };

    let rivals = [
        (X86_64, CALLGRIND),
        (X86_64, CACHEGRIND),
        (MIPS_34K, CALLGRIND),
        (MIPS_74K, CALLGRIND),
        (X86_64_BARE, CALLGRIND_BARE),
    ];
    let mips_shares = [MIPS_34K, MIPS_74K].map(|core| share(MILLIONS_A_SECOND, core, X86_64));
    let mips_shares = mips_shares.into_iter().chain([share(MILLIONS_A_SECOND, MIPS_16, MIPS_34K)]);
    let tables = [
        table("Times faster than Valgrind", rivals.map(times), rows),
        table("Million instructions a second", each(MILLIONS_A_SECOND).chain(mips_shares), rows),
        table("Wall time, ms", each(MILLISECONDS), rows),
        table("Peak memory, MiB", each(MEBIBYTES).chain([share(MEBIBYTES, X86_64, CALLGRIND)]), rows),
        table("Million instructions", each(MILLIONS), rows),
    ];
    tables.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

fn plain(value: f64) -> String {
    format!("{value:.*}", if value < 10.0 { 2 } else { 0 })
}

fn percent(ratio: f64) -> String {
    format!("{:.0}%", ratio * 100.0)
}

fn table(title: &str, columns: impl IntoIterator<Item = Column>, rows: &[Row]) -> Option<String> {
    let (counted, apart): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.program.in_means);
    let summaries = if counted.len() > 1 { &SUMMARIES[..] } else { &[] };
    let names = |rows: &[&Row]| rows.iter().map(|row| row.program.name).collect::<Vec<_>>();
    let labels = once("program").chain(names(&counted)).chain(summaries.iter().map(|(label, _)| *label));
    let labels: Vec<_> = labels.chain(names(&apart)).map(String::from).collect();

    let cells = |column: Column| {
        let values = |rows: &[&Row]| rows.iter().map(|row| column.value(row)).collect::<Vec<_>>();
        let (counted, apart) = (values(&counted), values(&apart));
        let known: Vec<_> = counted.iter().copied().flatten().collect();
        let summed = summaries.iter().map(|(_, summary)| (!known.is_empty()).then(|| summary(&known)));
        let cells: Vec<_> = counted.into_iter().chain(summed).chain(apart).collect();
        let texts = cells.iter().map(|cell| cell.map(column.show).unwrap_or_default());
        cells.iter().any(Option::is_some).then(|| once(column.title()).chain(texts).collect())
    };
    let columns: Vec<Vec<String>> = once(labels).chain(columns.into_iter().filter_map(cells)).collect();
    (columns.len() > 1).then(|| format!("### {title}\n\n{}", markdown(&columns, 1)))
}

/// Each column starts with its title. The first `labels` are set to the left and the others to the right.
pub fn markdown(columns: &[Vec<String>], labels: usize) -> String {
    let mut lines = vec![String::from("|"); columns[0].len() + 1];
    for (index, cells) in columns.iter().enumerate() {
        let width = cells.iter().map(String::len).max().unwrap_or(0);
        let pad = |cell| if index < labels { format!("{cell:<width$}") } else { format!("{cell:>width$}") };
        let mut cells: Vec<_> = cells.iter().map(pad).collect();
        cells.insert(1, format!("{:->width$}", if index < labels { "" } else { ":" }));
        for (line, cell) in lines.iter_mut().zip(cells) {
            *line += &format!(" {cell} |");
        }
    }
    lines.join("\n")
}
