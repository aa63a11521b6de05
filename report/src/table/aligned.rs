//! A table in aligned columns.

use unicode_width::UnicodeWidthStr;

use super::{Cell, Label, Table};
use crate::name::shorten;
use crate::number::{decimals, grouped, percent, signed};
use crate::{Style, printable};

const GAP: &str = "  ";
/// A name that had to be shorter would say nothing, so its line wraps instead.
const SHORTEST_NAME: usize = 24;
/// A longer text pushes its own row to the right, rather than every row.
const WIDEST_COLUMN: usize = 120;

/// A column with its cells as text. Labels are left for later, when the room for them is known.
struct Column {
    heading: String,
    texts: Vec<String>,
    width: usize,
    is_numeric: bool,
}

impl Column {
    fn new(table: &Table, index: usize) -> Self {
        let reals = table.cells(index).filter_map(|cell| if let Cell::Real(real) = cell { Some(*real) } else { None });
        let decimals = reals.map(decimals).max().unwrap_or(0);
        let heading = printable(&table.columns[index]).into_owned();
        let texts: Vec<String> = table.cells(index).map(|cell| text(cell, decimals)).collect();
        let width = texts.iter().chain([&heading]).map(|text| text.width().min(WIDEST_COLUMN)).max().unwrap_or(0);
        Self { heading, texts, width, is_numeric: table.is_numeric(index) }
    }

    fn pad(&self, text: &str) -> String {
        let padding = " ".repeat(self.width.saturating_sub(text.width()));
        if self.is_numeric { padding + text } else { text.to_owned() + &padding }
    }
}

/// Any cell but a label.
pub fn text(cell: &Cell, decimals: usize) -> String {
    match cell {
        Cell::Null | Cell::Label(_) => String::new(),
        Cell::Integer(integer) => grouped(integer),
        Cell::Change(change) => signed(*change),
        Cell::Id(id) => id.to_string(),
        Cell::Real(real) => grouped(format_args!("{real:.decimals$}")),
        Cell::Percent(fraction) => percent(*fraction),
        Cell::Text(text) | Cell::Figure(text) => printable(text).into_owned(),
    }
}

/// A table whose headings are all empty gets no line for them.
pub fn render(table: &Table, style: Style) -> String {
    let columns: Vec<Column> = (0..table.columns.len()).map(|index| Column::new(table, index)).collect();
    let before_last: usize = columns.iter().rev().skip(1).map(|column| column.width + GAP.len()).sum();
    let room = style.width.map(|width| width.saturating_sub(before_last));

    let headings: Vec<String> = columns.iter().map(|column| column.pad(&column.heading)).collect();
    let mut output = style.bold(headings.join(GAP).trim_end());
    if !output.is_empty() {
        output.push('\n');
    }
    for (index, row) in table.rows.iter().enumerate() {
        let text = |(cell, column): (&Cell, &Column)| match cell {
            Cell::Label(label) => fit(label, room, style),
            _ => column.pad(&column.texts[index]),
        };
        let texts: Vec<String> = row.iter().zip(&columns).map(text).collect();
        output.push_str(texts.join(GAP).trim_end());
        output.push('\n');
    }
    output
}

fn fit(label: &Label, room: Option<usize>, style: Style) -> String {
    let note = if label.note.is_empty() { String::new() } else { format!(" {}", printable(&label.note)) };
    let mut name = printable(&label.name).into_owned();
    if let Some(room) = room {
        name = shorten(&name, room.saturating_sub(label.lead.width() + note.width()).max(SHORTEST_NAME));
    }
    if label.bold {
        name = style.bold(&name);
    }
    style.faint(&label.lead) + &name + &style.faint(&note)
}
